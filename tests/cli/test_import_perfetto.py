"""Reading Perfetto's traces."""
import json
import struct
import zlib

import pytest

from conftest import run
from foreign_files import (BEGIN, CLEARED, COUNTER, END, INSTANT, NEEDS_STATE, message, outline,
                           packet, read, snapshot, thread_track, track_event, varint)
from traces import report

MAIN = thread_track(1, 7, 8, "main")


@pytest.fixture
def make(tmp_path):
    def write(*packets):
        (tmp_path / "trace").write_bytes(b"".join(packets))
        return tmp_path / "trace"
    return write


def names(*texts, sequence=1, cleared=True):
    return packet(*[CLEARED] * cleared, (12, [(2, [(1, number), (2, text)]) for number, text in
                                              enumerate(texts, 1)]), sequence=sequence)


def named(time, kind, name=None, **options):
    return track_event(time, kind, name, outer=[NEEDS_STATE, *options.pop("outer", [])], **options)


def test_each_sequence_interns_its_own_until_it_is_cleared(make):
    assert outline(make(
        MAIN, names("a"), names("b", sequence=2), named(1, BEGIN, 1),
        named(2, INSTANT, 1, sequence=2),
        names("c"), named(3, INSTANT, 1), named(5, END))) == [
        ("a", 1, 4), ("b", 2, None), ("c", 3, None)]


def test_annotations_categories_sources_and_logs(make):
    event, = read(make(MAIN, packet(CLEARED, (12, [
        (1, [(1, 1), (2, "io")]), (3, [(1, 1), (2, "size")]), (29, [(1, 4), (2, "text")]),
        (4, [(1, 2), (2, "a.cc"), (3, "Run"), (4, 9)]), (20, [(1, 1), (2, "hello")])])),
                       track_event(
        1, INSTANT, "a", (3, 1), (22, "net"), (4, [(1, 1), (4, -5)]), (4, [(10, "s"), (17, 4)]),
        (4, [(10, "d"), (11, [(10, "l"), (12, [(5, 0.5)]), (12, [(2, 1)])])]),
        (4, [(10, "j"), (9, '{"k": [1]}')]), (4, [(10, "bad"), (9, "{")]),
        (4, [(10, "n"), (8, [(1, 1), (2, "k"), (3, [(8, "v")])])]),
        (21, [(1, 2), (2, 1), (3, 5)]), (47, struct.pack("<2Q", 3, 4)))))
    assert event["fields"] == {"size": -5, "s": "text", "d": {"l": [0.5, True]}, "j": {"k": [1]},
                               "bad": "{", "n": {"k": "v"}, "flow_ids": [3, 4]}
    assert event["context"] == {"pid": 7, "tid": 8, "thread_name": "main", "category": "io,net"}
    assert (event["message"], event["level"], event["source"]) == (
        "hello", 4, {"file": "a.cc", "line": 9, "function": "Run"})


@pytest.mark.parametrize("is_late", [False, True])
def test_clocks_and_tracks_also_when_they_are_described_last(make, is_late):
    early = [MAIN, snapshot((6, 1000), (3, 0)), snapshot((6, 9000), (3, 5000))]
    events = [track_event(10, INSTANT, "mono", outer=[(58, 3)]), track_event(20, INSTANT, "boot"),
              track_event(5001, INSTANT, "woke", outer=[(58, 3)])]
    path = make(*(events + early if is_late else early + events))
    assert outline(path) == [("boot", 20, None), ("mono", 1010, None), ("woke", 9001, None)]
    assert {event["context"]["tid"] for event in read(path)} == {8}
    assert not report("check", path)["warnings"]


def test_an_incremental_clock_with_defaults(make):
    start = snapshot((3, 4000), (64, 4, (3, 1), (4, 1000)),
                     outer=[CLEARED, (59, [(58, 64), (11, [(11, 1)])])])
    assert outline(make(
        snapshot((6, 100), (3, 0), primary=3), MAIN, start, named(1, BEGIN, "a", track=None),
        named(200, INSTANT, "boot", track=None, outer=[(58, 6)]), named(2, END, track=None))) == [
        ("boot", 100, None), ("a", 5000, 2000)]


def test_clocks_that_nothing_relates(make):
    path = make(MAIN, track_event(1, INSTANT, "a"), track_event(2, INSTANT, "b", outer=[(58, 1)]))
    assert "no snapshot relates clock 1" in report("check", path)["warnings"][0]


def test_counters(make):
    found = read(make(
        packet((60, [(1, 5), (3, [(1, 7), (6, "app")])])), MAIN,
        packet((60, [(1, 2), (5, 5), (2, "bytes"), (8, [(4, 1024), (5, 1)])])),
        packet((60, [(1, 3), (2, "load"), (8, [])])), packet((60, [(1, 4), (8, [(1, 1)])])),
        track_event(1, COUNTER, None, (30, 1), track=2),
        track_event(2, COUNTER, None, (44, 0.5), track=3),
        track_event(3, INSTANT, "a", (31, 4), (31, 2), (12, 70), (12, 2))))
    assert [(event["name"], event["fields"].get("value"), event["context"].get("pid"))
            for event in found] == [("bytes", 1024, 7), ("load", 0.5, None), ("a", None, 7),
                                    ("bytes", 3072, 7)]
    assert found[2]["context"]["thread_time"] == 70


def test_other_tracks_are_tasks(make):
    path = make(MAIN, packet((60, [(1, 2), (5, 1), (2, "loads")])), track_event(0, BEGIN, "run"),
                track_event(1, BEGIN, "get", track=2), track_event(2, BEGIN, "dns", track=2),
                track_event(3, END, track=2), track_event(5, END), track_event(9, END, track=2))
    assert {row["name"]: (row["total"], row["self"]) for row in report("spans", path)["names"]} == {
        "run": (5, 5), "get": (8, 7), "dns": (1, 1)}
    assert read(path, "--event=get")[0]["context"]["track"] == "loads"


def test_two_tracks_with_one_threads_numbers(make):
    path = make(MAIN, thread_track(2, 7, 8, "other"), track_event(1, BEGIN, "a"),
                track_event(2, BEGIN, "b", track=2), track_event(3, END),
                track_event(9, END, track=2),
                track_event(4, INSTANT, "remote", outer=[(98, 5)]))
    assert [(event["duration"], event["context"].get("track")) for event in read(path)] == [
        (2, None), (7, "other")]
    assert not report("check", path)["complete"]


def test_events_of_the_old_kind(make):
    def old(step, phase, name, *more):
        return packet((11, [(1, step), (23, name), (6, [(2, ord(phase)), *more])]))

    found = read(make(packet(CLEARED, (44, [(1, 7), (2, 8), (6, 100)])), old(1, "X", "a", (3, 5)),
                      old(1, "b", "b", (6, 9)), old(2, "e", "b", (6, 9), (19, 3))))
    assert [(event["name"], event["time"], event["duration"], event["context"]["tid"])
            for event in found] == [("a", 101000, 5000, 8), ("b", 102000, 2000, 8)]


def test_lost_packets_give_no_wrong_name_or_duration(make):
    path = make(MAIN, thread_track(2, 7, 9), names("a"), named(1, BEGIN, 1, outer=[(42, 1)]),
                track_event(1, BEGIN, "other", track=2, sequence=2),
                named(2, INSTANT, 1, outer=[(42, 1)]),
                names("b"), named(5, END), named(6, BEGIN, 1), named(7, END),
                track_event(8, END, track=2, sequence=2))
    found = report("spans", path)
    assert sorted(row["name"] for row in found["names"]) == ["b", "other"]
    assert (found["across_losses"], found["complete"]) == (1, False)


def bundle(cpu, *fields):
    return packet((1, [(1, cpu), *fields]), sequence=3)


def packed(*numbers):
    return b"".join(map(varint, numbers))


def test_scheduling_and_the_process_tree(spur, make):
    path = make(
        packet((8, 5), (2, [(1, [(1, 7), (2, 1), (3, "app"), (3, "-v")]),
                            (2, [(1, 8), (3, 7), (2, "worker")])])),
        bundle(2, (2, [(1, 10), (2, 0), (4, [(1, "swapper"), (2, 0), (5, "worker"), (6, 8)])])),
        bundle(2, (4, [(5, "worker"), (5, "disk"), (1, packed(30, 20)), (2, packed(1, 0)),
                       (3, packed(9, 8)), (4, packed(100, 120)), (6, packed(1, 0)),
                       (7, packed(40)), (8, packed(8)), (9, packed(2)), (10, packed(120)),
                       (11, packed(0))])))
    assert read(path, "--event=sched_switch")[1]["fields"] == {
        "prev_comm": "worker", "prev_tid": 8, "prev_prio": 0, "prev_state": 1, "next_comm": "disk",
        "next_tid": 9, "next_prio": 100}
    assert outline(path, '--where=event.thread_name == "disk"') == [
        ("sched_waking", 40, None), ("sched_switch", 50, None)]
    spur("convert", path, "-o", path.with_suffix(".chrome.json"))
    rows = json.loads(path.with_suffix(".chrome.json").read_text())["traceEvents"]
    assert {(row["name"], row["dur"]) for row in rows if row["ph"] == "X"} == {
        ("worker", 0.02), ("disk", 0.02)}
    assert (7, 8) in {(row["pid"], row.get("tid")) for row in rows}


def test_androids_marks_and_a_loss_of_the_kernel(make):
    def marks(*items):
        return [(2, [(1, time), (2, 8), (3, [(2, text + "\n")])]) for time, text in items]

    path = make(bundle(0,
                       *marks((1, "B|7|draw"), (3, "C|7|fps|60"), (4, "S|7|a|b|1"), (10, "B|7|x"))),
                bundle(1, *marks((5, "E|7"), (6, "plain"), (8, "F|7|a|b|1"), (20, "E"))),
                bundle(0, (3, 1), *marks((15, "I|7|late"))))
    assert outline(path) == [
        ("draw", 1, 4), ("fps", 3, None), ("a|b", 4, 4), ("ftrace_print", 6, None),
        ("x_begin", 10, None), ("late", 15, None), ("x_end", 20, None)]
    assert not report("check", path)["complete"]


def test_other_kinds_are_counted_once(make):
    path = make(MAIN, *[packet((8, 1), (66, []))] * 3, packet((999, [])),
                track_event(1, INSTANT, "a"))
    warning, = report("check", path)["warnings"]
    assert "perf_sample (3), packets of kind 999 (1)" in warning


STEPS = [track_event(time, INSTANT, f"step {time}") for time in range(1, 60)]


@pytest.mark.parametrize("field", [50, 133])
def test_compressed_packets(make, tmp_path, field):
    (tmp_path / "plain").write_bytes(MAIN + b"".join(STEPS))
    run("zstd", tmp_path / "plain")
    packed_steps = (zlib.compress((tmp_path / "plain").read_bytes()) if field == 50
                    else (tmp_path / "plain.zst").read_bytes())
    assert len(read(make(message((1, [(field, packed_steps)]))))) == len(STEPS)


def test_a_cut_file_gives_its_whole_events(make):
    for size in range(1, len(STEPS[-1])):
        assert len(read(make(MAIN, *STEPS[:-1], STEPS[-1][:size]), status=1)) == len(STEPS) - 1
    whole = message((1, [(50, zlib.compress(b"".join(STEPS), 0))]))
    assert len(read(make(MAIN, whole[:-10]), status=1)) == len(STEPS) - 1


@pytest.mark.parametrize("damage", [b"\n\xff\xff\x03", b"garbage", b"\n\x02\x0f\x0f"])
def test_it_goes_on_after_damage(spur, make, damage):
    path = make(MAIN, *STEPS[:9], damage, *STEPS[9:])
    found = json.loads(spur("check", "--json", path, status=1).stdout)
    assert found["events"] == len(STEPS)
    assert f"byte {len(MAIN + b''.join(STEPS[:9]))}: " in found["errors"][0]
    assert f"skipped {len(damage)} bytes" in found["errors"][0]


def test_text_that_starts_with_a_line_end_is_not_taken_for_one(spur, make):
    assert "no trace found" in spur("cat", make(b"\n" + b"some words " * 99), status=1).stderr


def ftrace_stats(phase, *cpus):
    return packet((34, [(1, phase),
                        *((2, [(1, cpu), *counts]) for cpu, counts in enumerate(cpus))]))


def buffer_stats(*counts):
    return packet((35, [(1, [(2, 100), *counts])]))


PRINTED = (2, [(1, 5), (2, 8), (3, [(2, "text")])])
AFTER_LOSS = track_event(2, INSTANT, "b", outer=[(42, 1)])


@pytest.mark.parametrize("packets, counted, uncounted", [
    ([ftrace_stats(1, [(3, 10)], []), ftrace_stats(2, [(3, 15)], [(4, 20), (8, 300)])] * 2, 325, 0),
    ([ftrace_stats(1, [(3, 10)]), ftrace_stats(2, [(3, 10), (9, 50)])], 0, 0),
    ([ftrace_stats(2, [(3, 10)])], 0, 0),
    ([ftrace_stats(1, [], []), bundle(0, (3, 1), PRINTED), bundle(1, PRINTED),
      ftrace_stats(2, [(3, 40)], [(3, 2)])], 2, 1),
    *(([buffer_stats((field, 2))] * 2, 0, 1) for field in (3, 6, 9, 18, 19)),
    ([buffer_stats((3, 0), (8, 4))], 0, 0),
    ([AFTER_LOSS, buffer_stats((19, 1))], 0, 1),
    ([AFTER_LOSS, buffer_stats((19, 2))], 0, 2)], ids=range(12))
def test_statistics_tell_of_each_loss_once(make, packets, counted, uncounted):
    found = report("check", make(MAIN, track_event(1, INSTANT, "a"), *packets))
    assert (found["discarded_events"], found["uncounted_losses"], found["complete"]) == (
        counted, uncounted, not counted + uncounted)
