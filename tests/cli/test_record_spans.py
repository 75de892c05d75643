"""Each end in a recording finds its own begin or none."""
import json
import os
import shlex
import signal

import pytest
from conftest import lacking, run
from recording import (SPUR, all_threads_are, both_writers, converse, need_buffers_per_cpu,
                       on_one_cpu, program, read_json, unshare, wait_until)


def check_shapes(events, count):
    begins = [event for event in events if event["phase"] == "begin"]
    assert [(event["context"]["substream_id"], event["fields"]) for event in begins] == [
        pair for i in range(count) for pair in (
            (2**64 - 1 - i, {"part": i}),
            (0, {"part": i, "text": "x" * (3 if i % 2 else 399), "size": 2**64 - 1 - i}))]
    assert len({event["context"]["span_id"] for event in begins}) == 2 * count

    def identities(phase):
        return [(event["context"]["span_id"], event["context"]["substream_id"])
                for event in events if event["phase"] == phase]

    assert identities("end") == identities("begin")


@both_writers
@pytest.mark.parametrize("options", [[], ["--context=procname,vuid"], ["--layout=aligned"],
                                     ["--layout=aligned", "--context=procname"],
                                     ["--to=ctf2"],
                                     ["--where=part < 200"]], ids=" ".join)
def test_both_events_of_a_span_have_its_number(tmp_path, writer, options):
    run(SPUR, "record", "-o", tmp_path, *options, program("spans"), "shapes", 100, env=writer)
    check_shapes(read_json(tmp_path), 100)


@pytest.mark.parametrize("count", [2, 5])
def test_numbers_in_several_recordings_at_once(tmp_path, count):
    paths = [tmp_path / str(i) for i in range(count)]
    run(*(word for path in paths for word in (SPUR, "record", "-o", path, "--")),
        program("spans"), "shapes", 100)
    for path in paths:
        check_shapes(read_json(path), 100)


def pairs(path):
    """The parts that `spur spans` pairs. Each must end with the record after its `ending`."""
    events = read_json(path)
    endings = {event["fields"]["part"]: event for event in events if event["name"] == "test:ending"}

    def true_end(part):
        ending = endings[part]
        return next(event["time"] for event in events[events.index(ending):]
                    if event.get("phase") == "end" and event["stream"] == ending["stream"])

    spans = [event for event in read_json(path, "--spans") if "duration" in event]
    for span in spans:
        assert span["time"] + span["duration"] == true_end(span["fields"]["part"])
    assert json.loads(run(SPUR, "spans", "--json", path).stdout)["spans"] == len(spans)
    return sorted(span["fields"]["part"] for span in spans)


@pytest.mark.parametrize("count", [1, 1500])
def test_a_long_jump_leaves_only_its_own_spans_open(tmp_path, count):
    run(SPUR, "record", "-o", tmp_path, program("spans"), "jumps", count)
    assert pairs(tmp_path) == [0]


def test_no_span_is_made_of_two_across_a_loss(tmp_path):
    with converse(SPUR, "record", "-o", tmp_path, "--buffer-size=16K", program("spans"), "lossy",
                  5000, prepare=on_one_cpu) as talk:
        talk.meet()
        os.kill(talk.process.pid, signal.SIGSTOP)
        wait_until(lambda: all_threads_are("T", talk.process.pid))
        talk.advance()
        os.kill(talk.process.pid, signal.SIGCONT)
        # A request is answered before a drain, so the second answer follows one.
        for _ in range(2):
            run(SPUR, "enable", tmp_path)
        talk.finish()
    assert [event["phase"] for event in read_json(tmp_path) if "phase" in event] == [
        "begin", "begin", "end", "end"]
    assert pairs(tmp_path) == [2]


def test_flight_buffers_that_reach_back_unequally(tmp_path):
    need_buffers_per_cpu()
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        lacking("two CPUs are needed")
    run(SPUR, "record", "-o", tmp_path, "--flight", "--buffer-size=16K", program("spans"),
        "migrating", *cpus)
    assert [event["phase"] for event in read_json(tmp_path) if "phase" in event] == [
        "begin", "begin", "end", "end"]
    assert pairs(tmp_path) == [2]


@both_writers
def test_spans_that_end_on_another_thread(tmp_path, writer):
    run(SPUR, "record", "-o", tmp_path, program("spans"), "relay", 40, env=writer,
        preexec_fn=on_one_cpu)
    assert pairs(tmp_path) == list(range(41))


def test_a_child_does_not_end_its_own_span_with_an_inherited_one(tmp_path):
    run(SPUR, "record", "-o", tmp_path, program("spans"), "forking", preexec_fn=on_one_cpu)
    assert pairs(tmp_path) == [0, 1]


def test_an_inherited_span_is_no_unmatched_end(tmp_path):
    def counts(*words):
        found = json.loads(run(SPUR, "spans", "--json", *words).stdout)
        return found["spans"], found["unmatched_begins"], found["unmatched_ends"]

    trace = tmp_path / "trace"
    run(SPUR, "record", "-o", trace, program("spans"), "forking", preexec_fn=on_one_cpu)
    assert counts(trace) == counts(trace, "--where=true") == (2, 0, 0)
    assert counts(trace, "--begin=+1ns")[1:] == (0, 0)
    assert "end" not in {event.get("phase") for event in read_json(trace, "--spans")}
    run(SPUR, "convert", trace, "-o", tmp_path / "out.heph")
    assert counts(tmp_path / "out.heph") == (2, 0, 0)
    # A cut may lack the child's own begin.
    run(SPUR, "convert", trace, "--event=*_end", "-o", tmp_path / "cut")
    assert counts(tmp_path / "cut") == (0, 0, 3)


@pytest.mark.parametrize("form", ["jsonl", "text", "csv", "chrome", "perfetto", "heph"])
def test_a_folded_span_has_no_number(tmp_path, form):
    run(SPUR, "record", "-o", tmp_path / "trace", program("spans"), "shapes", 2)
    run(SPUR, "convert", tmp_path / "trace", "--spans", "--where=part == 1 || substream_id > 0",
        "--to", form, "-o", tmp_path / "out")
    assert b"span_id" not in (tmp_path / "out").read_bytes()
    spans = read_json(tmp_path / "trace", "--spans", "--where=part == 1 && substream_id == 0")
    assert [(list(span["context"]), span["fields"]) for span in spans if "duration" in span] == [
        (["cpu_id", "vpid", "vtid", "substream_id"], {"part": 1, "text": "xxx", "size": 2**64 - 2})]


def durations(path):
    return [(event["time"], event["duration"]) for event in read_json(path, "--spans")
            if "duration" in event]


@pytest.mark.parametrize("options", [[], ["--spans"], ["--where=true"]], ids=" ".join)
@pytest.mark.parametrize("form", ["ctf1", "ctf2", "ctf2-prop", "modmed-json"])
def test_a_conversion_pairs_alike(tmp_path, form, options):
    run(SPUR, "record", "-o", tmp_path / "trace", program("spans"), "relay", 5)
    run(SPUR, "convert", tmp_path / "trace", *options, "--to", form, "-o", tmp_path / "copy")
    assert durations(tmp_path / "copy") == durations(tmp_path / "trace")
    assert len(durations(tmp_path / "copy")) == 6


def test_processes_with_one_number_in_two_namespaces(tmp_path):
    """Both are 1 and give their span one number, and the first ends while the second is open."""
    path = tmp_path / "trace"
    held = shlex.join([*unshare("--pid", "--fork"), str(program("spans")), "held"])
    script = f"""mkfifo go-0 go-1 here-0 here-1
        {held} 0 <go-0 >here-0 & first=$!; exec 3>go-0; read -r _ <here-0
        {held} 1 <go-1 >here-1 & exec 4>go-1; read -r _ <here-1
        echo >&3; wait $first; echo >&4; wait"""
    run(SPUR, "record", "-o", path, "sh", "-c", script, cwd=tmp_path, preexec_fn=on_one_cpu)
    assert {tuple(event["context"][name] for name in ("vpid", "vtid", "span_id"))
            for event in read_json(path) if "phase" in event} == {(1, 1, 0)}
    assert pairs(path) == [0, 1]
    for form in ("ctf1", "ctf2", "ctf2-prop"):
        for options in ([], ["--where=true"], ["--spans"]):
            run(SPUR, "convert", path, *options, "--to", form, "--force", "-o", tmp_path / form)
            assert durations(tmp_path / form) == durations(path), (form, options)
