"""What is recorded of each event, and of which: selection, filters, contexts and layouts."""
import os
import platform
import re

import pytest
from conftest import BUILD, run
from recording import SPUR, both_writers, program, read_json, record_json

CONTEXTS = "--context=procname,hit_count,vuid"


def essence(events):
    return [(event["name"], event["fields"]) for event in events]


def record_varied(path, *options, **more):
    return record_json(path, *options, program("steered"), "varied", 84, **more)


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    path = tmp_path_factory.mktemp("everything")
    record_varied(path, CONTEXTS)
    return path


@pytest.mark.parametrize("expression", [
    "(small > 0 || number < 9) && (status != 0 || number == 4) || small == -3 && number > 50",
    'path == "/" || load > 0.35 && number < 20.5 || number ~ "1*" || path == 3', "odd == 1",
    "number >= -1 && small != 18446744073709551615 && small <= -2 || number < 0",
    "number > 80", "small < -1", "small >= 0x2 || number == 3", 'path ~ "/api/*" && !odd',
    'status == "FAIL" || status ~ "RE*"', 'status != "OK"', "status == -5", "load == 0.1",
    'tail == "ab"', "_tail_length == 4", "samples[1] > 100", "samples[2] < 0",
    "address[1] % 8 == 1", "small * 2 + 1 < -2 || number - 80 >= 0 && number / 2 != 41",
    "number * 4611686018427387904 > 1e19 && (number >> 1 & 3) == 1 || number / 0 == 0",
    "load * 10 > 2 || (number | 1) == 3 || path + 1 == 2", "number + small == 10",
    'path != "/api/x" && path ~ "*a?t" || path < "/a" && number >> 64 == 0',
    'level <= "error"', 'name == "test:count" && number % 2', 'name ~ "log:*" && i < 5',
    'paths_i_3 == "/"', 'procname == "second" && hit_count < 50', "odd",
    "vpid == vtid && cpu_id >= -1 && vuid >= 0 && number < 2", "event.thread > 0 && small == 3",
])
def test_a_filter_selects_what_it_selects_when_reading(tmp_path, everything, expression):
    expected = essence(read_json(everything, "--where", expression))
    assert 0 < len(expected) < 3 * 84
    contexts = [CONTEXTS] * bool(re.search("procname|vuid", expression))
    assert essence(record_varied(tmp_path, *contexts, "--where", expression)) == expected


@pytest.mark.parametrize("options, names", [
    (["--event=test:*"], {"test:varied", "test:count"}),
    (["--event=log:*", "--event=*:c?unt"], {"log:varied", "test:count"}),
    (["--level=warning"], {"log:varied", "test:varied"}),
    (["--level=4", "--event=test:*"], {"test:varied"}),
])
def test_names_and_levels(tmp_path, options, names):
    assert {event["name"] for event in record_varied(tmp_path, *options)} == names


def test_values_of_an_event_that_is_off_are_not_evaluated(tmp_path, spur):
    spur("record", "-o", tmp_path, "--event=kinds:none", program("fields"), status=0)


@pytest.mark.parametrize("options, warning", [
    (["--event=tset:*"], 'no event matches "tset:*"'),
    (["--group=test:*,innit:*"], 'no event matches "innit:*"'),
    (["--where=numbr > 1"], 'the nearest name is "number"'),
    (["--where=address == samples"], "a whole array cannot be tested"),
])
def test_a_selection_that_cannot_work_is_reported(tmp_path, spur, options, warning):
    done = spur("record", "-o", tmp_path, *options, program("steered"), "varied", 1)
    assert warning in done.stderr


@pytest.mark.parametrize("words", [
    ["--where=a >"], ["--where=duration > 1ms"], ["--where=a", "--where=b"], ["--trigger=a"],
    ["--context=sequence", "--where=sequence"], ["--context=pid"], ["--level=loud"], ["--pid=1"],
    ["--flight", "--blocking"], ["--group=size=1M"], ["--group=a,mode=x"], ["--group=a,b=c"],
    8 * ["--group=a"], ["--packet-size=1M", "--buffer-size=1M"], ["--max-disk=64K"],
    ["--max-event-size=8"], ["--event=" + 200 * "x"],
])
def test_wrong_usage(tmp_path, spur, words):
    assert spur("record", *words, "true", cwd=tmp_path, status=2).stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


@both_writers
def test_contexts(tmp_path, writer):
    events = record_varied(tmp_path, "--context=cpu,numa_node,vgid,sequence", "--where=number % 2",
                           CONTEXTS, "--event=test:count", env=writer)
    for i, event in enumerate(events):
        context = event["context"]
        assert context["procname"] == ("first" if i < 21 else "second")
        assert (context["hit_count"], context["sequence"]) == (2 * i + 1, i)
        assert (context["vuid"], context["vgid"]) == (os.geteuid(), os.getegid())
        assert context["cpu"] in os.sched_getaffinity(0) and context["numa_node"] < 1024
    assert len(events) == 42


def test_the_sequence_runs_through_all_processes(tmp_path):
    events = record_json(tmp_path, "--context=sequence", program("processes"), "fork", 8, 500)
    assert sorted(event["context"]["sequence"] for event in events) == list(range(9 * 500))


@pytest.mark.parametrize("counter", ["task_clock", "instructions"])
def test_a_counter_counts_or_the_message_says_why_not(tmp_path, spur, counter):
    done = spur("record", "-o", tmp_path / "trace", "--context", counter, program("processes"),
                "fork", 3, 20, status=None)
    if done.returncode:
        assert re.fullmatch(f"spur: --context {counter}: .*performance counter.*\n", done.stderr)
        assert not list(tmp_path.iterdir())
        return
    events = read_json(tmp_path / "trace")
    for thread in {event["context"]["vtid"] for event in events}:
        values = [e["context"][counter] for e in events if e["context"]["vtid"] == thread]
        assert len(values) == 20 and 0 <= values[0] and values == sorted(set(values))


@pytest.mark.parametrize("dialect", ["ctf1", "ctf2"])
def test_the_metadata_describes_the_machine(tmp_path, spur, dialect):
    [event] = record_json(tmp_path, "--to", dialect, program("processes"), "count", 1)
    found = dict(re.findall(r'(\w+)"? ?[=:] ?"?([^",;{}]+)', (tmp_path / "metadata").read_text()))
    assert found.items() >= {
        "hostname": platform.node(), "kernel_release": platform.release(), "command": "processes",
        "architecture_bit_width": "64", "command_pid": str(event["context"]["vpid"]),
        "tracer_version": run(SPUR, "--version").stdout.split()[1]}.items()


@pytest.mark.parametrize("dialect", ["ctf1", "ctf2"])
@pytest.mark.parametrize("contexts", [[], ["--context=procname,cpu,vuid,hit_count"]])
def test_aligned_fields_read_as_packed_ones(tmp_path, dialect, contexts):
    for name, status, *words in [("fields", 1), ("steered", 0, "varied", 200), ("logs", 0)]:
        packed, aligned = [
            essence(record_json(tmp_path / f"{name}-{layout}", "--layout", layout, "--to", dialect,
                                *contexts, "--buffer-size=8K", "--blocking", "--where",
                                '!(name == "log:logs" && void_letters)', program(name), *words,
                                status=status)) for layout in ["packed", "aligned"]]
        assert packed == aligned and packed


def test_a_filter_on_the_threads_name_needs_its_context(tmp_path, spur):
    where = '--where=event.thread_name ~ "*"'
    assert "--context procname" in spur("record", "-o", tmp_path, where, "true", status=2).stderr
    done = spur("record", "-o", tmp_path, where, "--context=procname", BUILD / "example-shop")
    assert "recorded 0 events" not in done.stderr
