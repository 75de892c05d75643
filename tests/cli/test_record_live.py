"""What a recorder does for those who follow its trace."""
import os
import re
import signal
import time

import pytest
from conftest import run
from following import following
from recording import (SPUR, Trace, all_threads_are, both_writers, converse, program,
                       thread_statuses, wait_until)
from streaming import collect, is_locked, losses, mark_of, numbers


def wakings(process_id):
    return [re.search(r"^voluntary_ctxt_switches:.*", status, re.M)[0]
            for status in thread_statuses(process_id)]


def falls_asleep(process_id):
    before = wakings(process_id)
    time.sleep(0.15)
    return wakings(process_id) == before and all_threads_are("S", process_id)


@both_writers
def test_the_mark_passes_each_event_and_then_everyone_sleeps(tmp_path, writer):
    with collect("tcp://:0", tmp_path, "--once") as collector, \
            converse(SPUR, "record", "-o", collector.url, "--", program("writers"), "bursts", 2, 3,
                     env=writer) as recording:
        recording.meet()
        for count in (3, 6):
            wait_until(lambda: falls_asleep(recording.process.pid))
            recording.advance()
            trace = collector.trace()
            wait_until(lambda: run(SPUR, "cat", trace, status=None).stdout.count("\n") == count)
            latest = Trace(trace).events[-1].clock_ns
            wait_until(lambda: mark_of(trace) >= latest)
        wait_until(lambda: falls_asleep(collector.process.pid))
        recording.finish()
        collector.finish()


@pytest.mark.parametrize("layout", ["packed", "aligned"])
def test_packets_that_are_cut_into_pieces_keep_their_times(tmp_path, layout):
    with collect("tcp://:0", tmp_path, "--once") as collector:
        run(SPUR, "record", "-o", collector.url, "--layout", layout, "--context", "cpu", "--",
            program("writers"), "clocks", 50)
        collector.finish()
    lines = run("babeltrace2", "--clock-cycles", collector.trace()).stdout.splitlines()
    times = [tuple(map(int, re.match(r"\[(\d+)\].*before_ns = (\d+)", line).groups()))
             for line in lines]
    assert len(times) == 300
    # Each lies between two readings of the clock, give or take the tracer's scaling.
    for (stamp, before), (_, after) in zip(times, times[1:]):
        assert before - 50000 <= stamp <= after + 50000


def test_pieces_of_busy_buffers_add_up(tmp_path):
    with collect("tcp://:0", tmp_path, "--once") as collector:
        run(SPUR, "record", "-o", collector.url, "--blocking", "--", program("writers"), "flood", 2,
            300000)
        collector.finish()
    assert losses(collector.trace()) == (600000, 0, 0)


def test_a_recording_says_that_it_is_being_written(tmp_path):
    trace = tmp_path / "trace"
    with converse(program("writers"), "bursts", 1, 3, env={"SPUR_OUTPUT": str(trace)}) as recording:
        recording.meet()
        assert is_locked(trace / ".live") and (trace / ".live").read_text() == ""
        recording.finish()
    assert not (trace / ".live").exists()


def test_a_followed_recording_that_is_killed_is_recovered_whole(tmp_path):
    trace = tmp_path / "trace"
    with converse(SPUR, "record", "--live", "-o", trace, "--", "sh", "-c", '"$0" bursts 2 5 >&2',
                  program("writers")) as recording:
        recording.process.stderr.readline()
        recording.resume()
        wait_until(lambda: run(SPUR, "cat", trace, status=None).stdout.count("\n") == 5)
        assert re.fullmatch(r"\d{20}\n", (trace / ".live").read_text())
        os.kill(recording.process.pid, signal.SIGKILL)
        recording.finish(-signal.SIGKILL)
    assert not is_locked(trace / ".live")
    run(SPUR, "recover", trace, "-o", tmp_path / "whole")
    assert numbers(tmp_path / "whole") == list(range(10))
    run(SPUR, "record", "--force", "-o", trace, "--", "true")


def test_live_prints_events_while_the_command_runs(tmp_path):
    with converse(SPUR, "record", "--live", "--", program("writers"), "bursts", 2, 1,
                  env={"TMPDIR": str(tmp_path)}) as recording:
        recording.meet()
        for number in range(2):
            recording.resume()
            lines = recording.process.stdout.readline() + recording.process.stdout.readline()
            assert f"number = {number} " in lines
        said = recording.finish()
        assert "recorded 2 events" in said and "warning" not in said
    assert not list(tmp_path.iterdir())


def test_a_follower_waits_for_all_flight_buffers(tmp_path):
    trace = tmp_path / "trace"
    with converse(SPUR, "record", "--flight", "-o", trace, "--", program("writers"), "bursts", 1,
                  3) as recording:
        recording.meet()
        with following("cat", "--follow", "--to", "jsonl", trace) as follower:
            assert (trace / ".live").read_text() == 20 * "0" + "\n"
            recording.finish()
            events, complaints = follower.finish()
    assert [item["fields"]["number"] for item in events] == [0, 1, 2] and not complaints
