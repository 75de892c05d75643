"""What spur spans says of a trace, it says of its conversions."""
import json

import pytest

from heph_packets import counters_in
from querying import at, make
from traces import EPOCH_NS, ctf1, event, packet, read, report, write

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


def answer(*words, **options):
    found = report("spans", *words, **options)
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


def open_spans(*words):
    return [(row["name"], row["count"], row["since"]) for row in report("spans", *words)["open"]]


@pytest.mark.parametrize("to", FORMATS)
@pytest.mark.parametrize("words, counts", [
    (KEYED, (1, 2, 2, False)), ([*KEYED, "--fan-out"], (1, 1, 3, False)),
    (KEYED[:2], (1, 2, 2, False))], ids=["keyed", "fanning", "nested"])
def test_records_that_did_not_pair_still_count(convert, tmp_path, to, words, counts):
    def request(time, key):
        return at(time, "shop:request", key, "/", 0)

    def reply(time, key):
        return at(time, "shop:reply", key, 0, 0)

    trace = make(tmp_path / "t", [
        reply(0, 9), request(1, 1), reply(2, 1), request(3, 2), request(4, 3), request(5, 4),
        reply(6, 4), at(7, "sched_wakeup", 1),
        reply(20, 1), reply(21, 2), reply(22, 3), request(23, 5)], each=8, discarded=2)
    expected = answer(trace, *words)
    output = convert(trace, to, *words)
    assert answer(output) == expected
    assert open_spans(output) == open_spans(trace, *words)
    assert answer(convert(output, "heph")) == answer(convert(output, "ctf2", "--spans")) == expected
    assert expected[1:] == counts


@pytest.mark.parametrize("to", FORMATS)
def test_calls_and_tags_that_did_not_pair_still_count(convert, tmp_path, to):
    calls = make(tmp_path / "t", [
        at(0, "syscall_exit_read", 7), at(1, "syscall_entry_read", 3),
        at(2, "syscall_entry_read", 4), at(5, "syscall_exit_read", 0),
        at(6, "lttng_ust_cyg_profile:func_entry", 0x10),
        at(7, "lttng_ust_cyg_profile:func_exit", 0x20)])
    tags = write_tagged(tmp_path / "t.json", ("#Stop a", {"tid": 1}), ("#Start b", {"tid": 1}))
    for trace, counts in (calls, (2, 2, 0, True)), (tags, (1, 1, 0, True)):
        output = convert(trace, to, "--spans")
        assert answer(output) == answer(trace) and answer(trace)[1:] == counts
        assert open_spans(output) == open_spans(trace)
    assert read(tmp_path / f"t-{to}")[0][0]["fields"]["ret"] == 7


STEPS = ["--pair", "up*,down*"]


def steps(directory, **streams):
    return write(directory, ctf1(more="".join(
        f'event {{ name = "{name}"; id = {number}; context := struct {{ u8 vtid; }}; }};'
        for number, name in [(10, "up"), (11, "down"), (12, "tick")])), **streams)


def step(name, time):
    return event(10 + ["up", "down", "tick"].index(name), time, b"\1")


def up_and_down(*times):
    return [step(["up", "down"][place % 2], time) for place, time in enumerate(times)]


@pytest.mark.parametrize("to", FORMATS)
@pytest.mark.parametrize("first, counts", [
    (up_and_down(10, 20), (1, False)), ([step("tick", 10)], (0, False)), ([], (0, True))],
    ids=["span", "event", "nothing"])
def test_buffers_that_reach_back_unequally(convert, tmp_path, to, first, counts):
    trace = steps(tmp_path / "t", a=packet(first + up_and_down(60, 70)),
                  b=packet([step("tick", 50)], stream=1, sequence=7))
    rows, *rest = answer(trace, *STEPS)
    assert (list(rows.values()), tuple(rest[2:])) == ([(1, 10, 10, 10)], counts)
    assert answer(convert(trace, to, *STEPS)) == answer(trace, *STEPS)
    assert answer(convert(trace.rename(tmp_path / "u"), to, "--event=*"), *STEPS) == (rows, *rest)


@pytest.mark.parametrize("to", FORMATS)
@pytest.mark.parametrize("goes_on, sure", [(True, 2), (False, 1)], ids=["within", "at the end"])
def test_damage_lasts_until_its_stream_goes_on(spur, tmp_path, to, goes_on, sure):
    trace = steps(
        tmp_path / "t", a=packet(up_and_down(1, 2, 20, 21, 30, 31, 60, 61)),
        b=[packet([step("tick", 10), event(99, 11, b"")], stream=1),
           *[packet([step("tick", 50)], stream=1, sequence=1)] * goes_on])
    rows, *rest = answer(trace, *STEPS, status=1)
    assert (list(rows.values()), rest) == ([(sure, sure, sure, 1)], [0, 0, 4 - sure, False])
    for name, words, later in ("plain", [], STEPS), ("folded", STEPS, []):
        spur("convert", trace, "--to", to, "-o", tmp_path / name, *words, status=1)
        assert answer(tmp_path / name, *later) == (rows, *rest)


@pytest.mark.parametrize("to", FORMATS)
@pytest.mark.parametrize("context", [{"pid": 5, "tid": 5}, {"pid": 5, "tid": 5, "pid_ns": 9},
                                     {"tid": 5, "substream_id": 3}], ids=" ".join)
def test_processes_of_several_traces_stay_apart(spur, tmp_path, to, context):
    own = context | {"span_id": 1}
    inputs = [write_tagged(tmp_path / f"{number}.json", *((form, own) for form in forms))
              for number, forms in enumerate([["#Start a", "idle", "idle", "#Stop a", "#Start c"],
                                              ["idle", "#Start b", "#Stop b"],
                                              [*["idle"] * 5, "#Stop c"]])]
    expected = answer(*inputs)
    assert (expected[0]["a"][2], expected[1:3]) == (3 * 10**9, (1, 1))
    spur("convert", *inputs[:2], "-o", tmp_path / "two", "--to", to)
    spur("convert", tmp_path / "two", inputs[2], "-o", tmp_path / "all", "--to", to)
    assert answer(tmp_path / "all") == expected
