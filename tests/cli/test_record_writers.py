"""Both writers under load: nothing torn, nothing out of order, and every loss counted."""
import os
import re
import signal
import time
from pathlib import Path

import pytest
from conftest import run
from migrating import THREADS, build_migrating, check_migrating
from recording import (SPUR, Trace, all_threads_are, both_writers, converse, finished,
                       need_buffers_per_cpu, noted_buffers, program, read_json, record,
                       thread_statuses, wait_until)

TEXT = re.compile(r'source = \d+, number = (\d+), text = "(x*)", _tail_length = \d, tail = "(\w*)"')
SMALL = ["--buffer-size", "16K"]


def check_mixed(trace):
    for event in trace.events:
        if event.name == "test:text":
            number, text, tail = TEXT.fullmatch(event.fields).groups()
            assert (len(text), tail) == (1 + int(number) // 8 % 700, "abc")


def stop(process_id):
    os.kill(process_id, signal.SIGSTOP)
    wait_until(lambda: all_threads_are("T", process_id))


@both_writers
def test_events_read_and_lost_add_up(tmp_path, writer):
    trace = record(tmp_path, program("writers"), "flood", 64, 10000, options=SMALL, env=writer)
    assert len(trace.events) + trace.lost == 64 * 10000
    for numbers in trace.numbers().values():
        assert numbers == sorted(set(numbers))
    check_mixed(trace)


@both_writers
def test_blocking_loses_nothing(tmp_path, writer):
    trace = record(tmp_path, program("writers"), "flood", 64, 2500, options=["--blocking", *SMALL],
                   env=writer)
    assert list(trace.numbers().values()) == 64 * [list(range(2500))]
    assert all(event.fields.startswith(f"source = {event.thread},") for event in trace.events)
    assert len({event.process for event in trace.events}) == 1
    assert not writer or {event.cpu for event in trace.events} == {-1}
    check_mixed(trace)


@both_writers
def test_losses_are_reported_where_they_happened(tmp_path, writer):
    path = tmp_path / "trace"
    one_cpu = {min(os.sched_getaffinity(0))}
    with converse(SPUR, "record", "-o", path, *SMALL, "--", program("writers"), "bursts", 2, 5000,
                  env=writer, prepare=lambda: os.sched_setaffinity(0, one_cpu)) as recording:
        recording.meet()
        for _ in range(2):
            stop(recording.process.pid)
            recording.resume()
            recording.meet()
            os.kill(recording.process.pid, signal.SIGCONT)
            wait_until(lambda: all_threads_are("S", recording.process.pid))
        trace = finished(path, recording.finish())

    numbers = trace.numbers()[0]
    times = re.findall(r"^\[([\d.]+)\]", run("babeltrace2", "--clock-seconds", path).stdout, re.M)
    gaps = [(after - number - 1, moment) for number, after, moment
            in zip(numbers, numbers[1:] + [10000], times) if after != number + 1]
    assert len(gaps) == len(trace.losses) == 2
    for (missing, moment), loss in zip(gaps, trace.losses):
        assert int(loss[1]) == missing and loss[2] <= moment <= loss[3]


def test_each_cpu_has_a_stream_of_its_own(tmp_path):
    need_buffers_per_cpu()
    cpus = sorted(os.sched_getaffinity(0))[:4]
    trace = record(tmp_path, "sh", "-c", 'for cpu; do taskset -c "$cpu" "$0" flood 3 10; done',
                   program("writers"), *cpus)
    assert [event.cpu for event in trace.events] == [cpu for cpu in cpus for _ in range(30)]
    assert len({(event["stream"], event["context"]["cpu_id"])
                for event in read_json(tmp_path / "trace")}) == len(cpus)


@both_writers
def test_signal_handlers_may_emit(tmp_path, writer):
    trace = record(tmp_path, program("writers"), "interrupt", 500, 150000,
                   options=["--blocking", "--buffer-size", "1M"], env=writer)
    own, handled = map(int, trace.stdout.split())
    assert trace.numbers() == {0: list(range(own)), 1: list(range(handled))}
    check_mixed(trace)


@both_writers
def test_an_event_larger_than_a_packet_is_lost(tmp_path, writer):
    trace = record(tmp_path, program("writers"), "sizes", 3900, 4100,
                   options=["--blocking", *SMALL], env=writer)
    *kept, last = [TEXT.fullmatch(event.fields).groups() for event in trace.events]
    assert [len(text) for _, text, _ in kept] == list(range(3900, 3900 + len(kept)))
    assert len(kept) > 50 and last[0] == "4102" and len(trace.events) + trace.lost == 203


@both_writers
def test_time_follows_the_boot_clock(tmp_path, writer):
    start_s = time.time()
    events = record(tmp_path, program("writers"), "clocks", 8000, env=writer).events
    readings = [int(event.fields.removeprefix("before_ns = ")) for event in events]
    assert len(events) == 6 * 8000 and readings == sorted(readings)
    for event, before_ns, after_ns in zip(events, readings, readings[1:]):
        assert before_ns - 10_000 <= event.clock_ns <= after_ns + 10_000
    text = run("babeltrace2", "--clock-seconds", tmp_path / "trace").stdout
    assert start_s <= float(text[1:text.index("]")]) <= time.time()


@both_writers
def test_an_ordinary_event_makes_no_system_call(tmp_path, writer):
    trace = record(tmp_path, program("writers"), "forbid-system-calls", 3000, env=writer)
    assert trace.numbers() == {0: list(range(3000))}


@both_writers
def test_threads_that_come_and_go_share_streams(tmp_path, writer):
    trace = record(tmp_path, program("writers"), "churn", 200, 50, env=writer)
    assert len(trace.events) == 10000
    assert len(list(tmp_path.glob("trace/stream_*"))) <= 400 + os.cpu_count()


@both_writers
def test_a_kernel_that_can_neither_populate_nor_wipe(tmp_path, writer):
    trace = record(tmp_path, program("writers"), "old-kernel", 2, 3000, env=writer,
                   options=["--blocking", "--buffer-size=64K"])
    assert list(trace.numbers().values()) == 4 * [list(range(3000))]
    assert len({event.process for event in trace.events}) == 2


@both_writers
@pytest.mark.parametrize("options", [[], ["--layout=aligned"], ["--context=procname"]],
                         ids=["packed", "aligned", "context"])
def test_a_string_that_is_shortened_spoils_only_itself(tmp_path, writer, options):
    sizes = [*range(1, 40), 127, 128, 129, 255, 300, 5000]
    run(SPUR, "record", "-o", tmp_path, *options, program("shortened"), *sizes, env=writer)
    assert [(event["fields"]["raw"], event["fields"]["text"], event["fields"]["size"])
            for event in read_json(tmp_path)[1:]] == [
        ([0], "x" * cut + "#" + "x" * (size - cut - 1), size)
        for size in sizes for cut in (0, size // 2, size - 1) for _ in range(2)]


def test_more_classes_than_a_short_header_numbers(tmp_path):
    trace = record(tmp_path, program("writers"), "many-classes", 32800)
    assert trace.payloads() == [f"many:e{i} number = {i}" for i in range(32800)]


def test_a_small_event_takes_twenty_bytes(tmp_path):
    run(SPUR, "record", "-o", tmp_path, "--blocking", "--", program("processes"), "count", 10**6)
    assert 20 < sum(path.stat().st_size for path in tmp_path.rglob("*")) / 10**6 <= 20.1


@pytest.mark.parametrize("options", [[], ["--flight", "--trigger=number < 0"]])
def test_nothing_wakes_while_idle(tmp_path, options):
    def switches():
        return re.findall(r"ctxt_switches:\t\d+", "".join(
            status for process_id in processes for status in thread_statuses(process_id)))

    def a_second_passes_quietly():
        before = switches()
        time.sleep(1)
        return switches() == before

    with converse(SPUR, "record", "-o", tmp_path, *options, program("writers"), "bursts", 1,
                  50000) as recording:
        processes = [recording.process.pid, recording.meet()]
        recording.resume()
        recording.meet()
        wait_until(lambda: all(all_threads_are("S", process_id) for process_id in processes[::-1]))
        # On a busy machine the last of the work may come late, but a timer would never stop.
        wait_until(a_second_passes_quietly)
        assert len(thread_statuses(processes[1])) == 1
        recording.finish()


@both_writers
@pytest.mark.parametrize("mode", [[], ["--blocking"]], ids=["dropping", "blocking"])
def test_the_program_outlives_a_killed_recorder(tmp_path, writer, mode):
    with converse(SPUR, "record", "-o", tmp_path, *mode, *SMALL, "--", program("writers"),
                  "bursts", 2, 5000, env=writer) as recording:
        recording.meet()
        recording.resume()
        program_id = recording.meet()
        wait_until(lambda: all_threads_are("S", recording.process.pid))
        recording.process.kill()
        recording.resume()
        assert recording.meet() == program_id
        recording.finish(status=-signal.SIGKILL)
    assert Trace(tmp_path).events

    buffers = noted_buffers(tmp_path)
    assert buffers.stat().st_mode & 0o777 == 0o600
    run(SPUR, "record", "--force", "-o", tmp_path, "--", "true")
    assert not buffers.exists()


def test_threads_migrate_and_take_signals_and_seldom_read_the_clock(tmp_path):
    need_buffers_per_cpu()
    app = build_migrating("gcc", tmp_path / "migrating")
    sources = Path("/sys/devices/system/clocksource/clocksource0/available_clocksource")
    for has_rseq in 1, 0:
        trace = tmp_path / f"trace-{has_rseq}"
        done = run(SPUR, "record", "-o", trace, "--blocking", "--", app, THREADS, 20000,
                   env={"GLIBC_TUNABLES": f"glibc.pthread.rseq={has_rseq}"})
        _, readings = check_migrating(trace, 20000, done.stdout, has_rseq)
        assert (readings < 0.5) == bool(re.search("tsc|arch_sys_counter", sources.read_text()))
