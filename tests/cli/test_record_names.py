"""Each thread of a recording has its name, which is in no event."""
import json
import signal

import pytest
from conftest import run
from recording import (SPUR, Trace, all_threads_are, both_writers, converse, program, read_json,
                       unshare, wait_until)
from streaming import collect
from traces import read

VARIOUS = {0: "main-0", 1: "late-1", 2: "by parent", 3: '"*/}%41\\\n\xe9'}
DIALECTS = ["ctf1", "ctf2", "ctf2-prop", "ctf1.6"]


def names(path, *options):
    """By source, each of which has two events."""
    report = json.loads(run(SPUR, "stats", "--json", "--by=source", "--by=event.thread_name",
                            *options, path).stdout)
    assert {group["count"] for group in report["groups"]} == {2}
    return dict(group["by"].values() for group in report["groups"])


def has_written(path, name):
    return f'"{name}"' in (path / "metadata").read_text()


@both_writers
@pytest.mark.parametrize("options", [[], ["--flight"], ["--to=ctf2"], ["--where=number < 2"],
                                     ["--context=vuid"], ["--max-disk=1M"]], ids=" ".join)
def test_the_last_name_is_that_of_all_its_events(tmp_path, writer, options):
    run(SPUR, "record", "-o", tmp_path, *options, program("names"), "various", env=writer)
    assert names(tmp_path) == VARIOUS
    assert len(read_json(tmp_path)) == 8


def test_a_program_that_records_itself(tmp_path):
    run(program("names"), "various", env={"SPUR_OUTPUT": str(tmp_path / "trace")})
    assert names(tmp_path / "trace") == VARIOUS
    assert len(Trace(tmp_path / "trace").events) == 8


def test_a_snapshot_of_threads_that_run(tmp_path):
    with converse(SPUR, "record", "-o", tmp_path, "--flight", program("names"), "various",
                  1) as talk:
        talk.meet()
        run(SPUR, "snapshot", tmp_path)
        talk.finish()
    assert names(tmp_path / "snapshot-1") == VARIOUS


def test_a_collector_gets_them(tmp_path):
    with collect("tcp://localhost:0", tmp_path, "--once") as collector:
        run(SPUR, "record", "-o", collector.url, program("names"), "various")
        collector.finish()
    assert names(collector.trace()) == VARIOUS


def test_a_recorder_that_stops_before_the_program(tmp_path):
    with converse(SPUR, "record", "-o", tmp_path, program("names"), "various", 1) as talk:
        talk.meet()
        run(SPUR, "stop", tmp_path)
        assert names(tmp_path) == VARIOUS


def test_a_program_that_is_killed(tmp_path):
    with converse(SPUR, "record", "-o", tmp_path, program("names"), "various", 1, 1) as talk:
        talk.meet()
        wait_until(lambda: run(SPUR, "enable", tmp_path) and has_written(tmp_path, "main-0"))
        talk.finish(128 + signal.SIGKILL)
    assert names(tmp_path) == VARIOUS


def test_a_recovery_has_what_was_written_and_what_was_not(tmp_path):
    left = tmp_path / "left"
    with converse(SPUR, "record", "-o", left, program("names"), "various", 1) as talk:
        process_id = talk.meet()
        wait_until(lambda: run(SPUR, "enable", left) and has_written(left, "main-0"))
    wait_until(lambda: all_threads_are("Z", process_id))
    run(SPUR, "recover", left, "-o", tmp_path / "whole")
    assert names(tmp_path / "whole") == VARIOUS

    left = tmp_path / "flight"
    with converse(SPUR, "record", "-o", left, "--flight", program("names"), "various", 1) as talk:
        process_id = talk.meet()
    wait_until(lambda: all_threads_are("Z", process_id))
    run(SPUR, "recover", left, "-o", tmp_path / "flown")
    assert names(tmp_path / "flown")[1] == "late-1"


@pytest.mark.parametrize("options", [[], ["--where=number < 2"], ["--compress=zstd"]], ids=" ".join)
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_conversion_keeps_them(tmp_path, dialect, options):
    run(SPUR, "record", "-o", tmp_path / "trace", program("names"), "various")
    run(SPUR, "convert", tmp_path / "trace", *options, "--to", dialect, "-o", tmp_path / "copy")
    assert names(tmp_path / "copy") == VARIOUS


def test_more_threads_than_the_log_holds(tmp_path):
    run(SPUR, "record", "-o", tmp_path, "--blocking", "--buffer-size=16K", program("names"),
        "many", 5000)
    assert names(tmp_path) == {source: f"late-{source}" for source in range(5000)}


def test_threads_and_processes_that_reuse_a_number(tmp_path):
    path = tmp_path / "trace"
    run(SPUR, "record", "-o", path, *unshare("--pid", "--fork"), program("names"), "reuse",
        env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert {event["context"]["vtid"] for event in read_json(path)} == {100}
    expected = {source: f"late-{source}" for source in range(4)}
    assert names(path) == names(path, "--clock-offset=-5") == expected
    for dialect in DIALECTS:
        run(SPUR, "convert", path, "--clock-offset=5", "--to", dialect, "-o", tmp_path / dialect)
        assert names(tmp_path / dialect) == expected


@pytest.mark.parametrize("to", ["heph", "modmed-json", "modmed-cbor"])
def test_formats_with_no_metadata_get_them_in_each_event(tmp_path, to):
    run(SPUR, "record", "-o", tmp_path / "trace", program("names"), "various")
    run(SPUR, "convert", tmp_path / "trace", "--to", to, "-o", tmp_path / "out")
    assert names(tmp_path / "out") == VARIOUS
    key = "fields" if to == "heph" else "context"
    assert all(any(name.endswith("pid_ns") for name in item[key])
               for item in read(tmp_path / "out")[0])
