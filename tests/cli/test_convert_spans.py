"""What spur spans says of a trace, it says of its conversions."""
import json

import pytest

from heph_packets import counters_in
from querying import at, make
from traces import EPOCH_NS, read, report

MODMED = ["modmed-json", "modmed-tsv", "modmed-xml", "modmed-cbor"]
FORMATS = ["ctf1", "ctf2", "ctf2-prop", "ctf1.6", "heph", *MODMED]
KEYED = ["--pair", "shop:request,shop:reply", "--key", "id"]


@pytest.fixture
def convert(spur, tmp_path):
    def run(source, to, *words):
        output = tmp_path / f"{source.name}-{to}"
        spur("convert", source, "--to", to, "-o", output, *words)
        return output
    return run


def answer(*words):
    found = report("spans", *words)
    return ({row["name"]: (row["count"], row["total"], row["self"], row["max"])
             for row in found["names"]},
            *(found[key] for key in ("unmatched_begins", "unmatched_ends", "across_losses",
                                     "complete")))


def write_tagged(path, *events):
    """Each event is a format and its context. They are a second apart."""
    path.write_text(json.dumps([
        {"_elapsed_s": number, "_timestamp": "2024-01-01T00:00:00+00:00", "_format": form,
         "_args": [], **context} for number, (form, context) in enumerate(events)]))
    return path


@pytest.mark.parametrize("to", FORMATS)
def test_keyed_spans_keep_their_ends_and_take_no_self_time(convert, tmp_path, to):
    trace = make(tmp_path / "t", [
        at(0, "shop:query_begin", 1), at(10, "shop:request", 1, "/", 0),
        at(20, "shop:request", 2, "/", 0), at(30, "shop:reply", 1, 0, 0, thread=2),
        at(70, "shop:reply", 2, 0, 0), at(100, "shop:query_end")])
    expected = answer(trace, *KEYED, "--all-spans")
    assert sorted(expected[0].values()) == [(1, 100, 100, 100), (2, 70, 70, 50)]
    assert answer(convert(trace, to, *KEYED, "--all-spans")) == expected


@pytest.mark.parametrize("to", FORMATS)
def test_a_span_that_ends_on_another_thread_still_does_not_nest(convert, tmp_path, to):
    def context(thread, number):
        return {"tid": thread, "span_id": number, "substream_id": 0}
    trace = write_tagged(
        tmp_path / "t.json", ("#Start outer", context(1, 1)), ("#Start handed", context(1, 2)),
        ("#Stop handed", context(2, 2)), ("#Stop outer", context(1, 1)))
    assert answer(trace)[0]["outer"][2] == 3 * 10**9
    assert answer(convert(trace, to, "--spans")) == answer(trace)


@pytest.mark.parametrize("to", FORMATS)
def test_a_call_keeps_the_thread_that_switches_told(convert, tmp_path, to):
    trace = make(tmp_path / "t", [
        at(0, "sched_switch", "idle", 0, 0, "a", 7), at(1, "sched_switch", "idle", 0, 0, "c", 9,
                                                        cpu=1),
        at(10, "syscall_entry_read", 3), at(20, "sched_switch", "a", 7, 1, "b", 8),
        at(30, "syscall_entry_read", 4), at(40, "sched_switch", "c", 9, 1, "a", 7, cpu=1),
        at(50, "syscall_exit_read", 0, cpu=1), at(90, "syscall_exit_read", 0)], has_threads=False)
    output = convert(trace, to, "--spans")
    assert answer(output)[0]["read"] == answer(trace)[0]["read"] == (2, 100, 100, 60)
    found = read(output, "--spans", "--event", "read", "--where", "event.thread == 7")[0]
    assert [item["duration"] for item in found] == [40]


@pytest.mark.parametrize("to", FORMATS)
def test_a_loss_keeps_its_times_and_its_pairs_stay_doubtful(spur, convert, tmp_path, to):
    trace = make(tmp_path / "t", [
        at(0, "shop:request", 1, "/", 0), at(5, "shop:reply", 1, 0, 0),
        at(10, "shop:peer", (1, 2, 3, 4, 5), "", 0), at(20, "shop:peer", (1, 2, 3, 4, 5), "", 0),
        at(30, "shop:request", 2, "/", 0), at(90, "shop:reply", 3, 0, 0)], each=3, discarded=2)
    output = convert(trace, to)
    pair = ["--pair", "shop:request*,shop:reply*"]
    for path in trace, output, convert(output, "heph"), convert(output, "modmed-json"):
        rows, *counts = answer(path, *pair)
        assert (list(rows.values()), counts[2:]) == ([(1, 5, 5, 5)], [1, False])
        assert report("check", path)["discarded_events"] == 2
        losses = [item for item in read(path, "--losses")[0] if "loss" in item]
        assert [(item["time"] - EPOCH_NS, item["end"] - EPOCH_NS) for item in losses] == [(10, 90)]
    assert "INCOMPLETE" in spur("spans", output, *pair).stdout


@pytest.mark.parametrize("to", FORMATS)
def test_processes_that_share_a_number_stay_apart(convert, tmp_path, to):
    first, second = ({"pid": 1, "tid": 1, "pid_ns": space, "span_id": 1} for space in (5, 6))
    trace = write_tagged(tmp_path / "t.json", ("#Start a", first), ("#Start a", second),
                         ("#Stop a", first), ("#Start b", first), ("#Stop a", second))
    assert answer(trace)[:2] == ({"a": (2, 5 * 10**9, 5 * 10**9, 3 * 10**9)}, 1)
    assert answer(convert(trace, to, "--spans"))[0]["a"] == answer(trace)[0]["a"]


def test_a_task_nests_across_threads_in_heph(convert, tmp_path):
    def context(thread):
        return {"tid": thread, "substream_id": 7}
    trace = write_tagged(
        tmp_path / "t.json", ("#Start outer", context(1)), ("#Start inner", context(2)),
        ("#Stop inner", context(2)), ("#Stop outer", context(1)), ("#Start later", context(3)),
        ("#Stop later", context(3)))
    output = convert(trace, "heph")
    assert answer(output) == answer(trace) and answer(trace)[0]["outer"][2] == 2 * 10**9
    assert [stream for stream, _ in counters_in(output)] == [1, 1, 3]


def test_lone_records_and_instants_are_no_spans_in_heph(convert, tmp_path):
    trace = make(tmp_path / "t", [
        at(0, "shop:lock_end"), at(10, "shop:query_begin", 1), at(20, "shop:lock_begin"),
        at(30, "shop:lock_end"), at(40, "shop:request", 1, "/", 0)])
    output = convert(trace, "heph")
    assert answer(trace) == ({"shop:lock": (1, 10, 10, 10)}, 1, 1, 0, True)
    assert answer(output) == answer(convert(output, "ctf2")) == answer(trace)
    assert report("stats", output, "--of", "duration")["unmatched_begins"] == 1
