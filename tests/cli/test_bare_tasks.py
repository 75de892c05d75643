"""<spur/freertos.h>, under a scheduler of our own that calls its hooks as FreeRTOS does."""
import json
import re

import pytest
from conftest import run
from firmware import install, stream_from
from recording import PROGRAMS, SPUR
from traces import read, report

SOURCE, WORKER, SYSTICK, MILLISECOND = 1001, 1002, 15, 10**6


def run_firmware(folder, *options):
    kit = install(folder)
    board = kit / "cortex-m3"
    run("arm-none-eabi-gcc", "-mcpu=cortex-m3", "-mthumb", "-ffreestanding", "-nostdlib", "-Os",
        *options, "-Wall", "-Wextra", "-Werror", f"-I{kit}", f"-I{board}",
        PROGRAMS / "scheduler.c",
        board / "board.c", board / "port.c", *kit.glob("tracer/*/*.c"), f"-L{kit}",
        "-Wl,--build-id=sha1", "-lgcc", "-T", board / "board.ld", "-o", folder / "tasks.elf")
    capture = stream_from(folder / "tasks.elf", folder / "capture")
    run(SPUR, "collect", capture, "--metadata", folder / "tasks.elf", "-o", folder / "trace")
    assert report("check", folder / "trace")["complete"]
    return folder / "trace"


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return run_firmware(tmp_path_factory.mktemp("tasks"))


def spans(trace, name):
    return read(trace, "--spans", f"--event={name}")[0]


def test_a_delay_of_10_ms_reads_as_10_ms(trace):
    pauses = [span["duration"] for span in spans(trace, "test:pause")]
    assert len(pauses) == 20 and all(9.9 < pause / MILLISECOND < 10.1 for pause in pauses)


def test_tasks_are_threads_with_their_names(trace):
    assert {span["context"]["vtid"] for span in spans(trace, "test:pause")} == {SOURCE}
    assert {span["context"]["vtid"] for span in spans(trace, "test:work")} == {WORKER}
    assert len(read(trace, "--where", 'event.thread_name == "worker"', "--event=test:*")[0]) == 40
    rows = json.loads(run(SPUR, "convert", trace, "--to=chrome", "-o", "-").stdout)["traceEvents"]
    names = {row["tid"]: row["args"]["name"] for row in rows if row["name"] == "thread_name"}
    assert (names[SOURCE], names[WORKER]) == ("source", "worker")


def test_who_made_a_task_ready(trace):
    wakers = [(event["fields"]["tid"], event["context"]["vtid"])
              for event in read(trace, "--event=freertos:ready")[0]]
    assert wakers == [(SOURCE, 0), (WORKER, 0), *[(SOURCE, SYSTICK), (WORKER, SOURCE)] * 20]


def test_the_states_of_a_task(trace):
    time = spans(trace, "test:work")[5]["time"] + MILLISECOND // 2
    during = run(SPUR, "state", trace, f"--at={time / 10**9:.9f}").stdout
    assert re.findall(r'thread\[(\d+)]/status +"(\w+)"', during) == [
        (str(SOURCE), "waiting"), (str(WORKER), "running")]


def test_queues_and_interrupts(trace):
    events = read(trace, "--event=freertos:queue_*")[0]
    assert events[0]["fields"]["name"] == "jobs"
    assert [(event["name"], event["fields"]["items"]) for event in events[1:4]] == [
        ("freertos:queue_wait", 0), ("freertos:queue_send", 0), ("freertos:queue_receive", 1)]
    assert len({event["fields"]["queue"] for event in events}) == 1
    ticks = read(trace, "--event=freertos:isr_enter")[0]
    assert {tick["fields"]["irq"] for tick in ticks} == {SYSTICK}
    assert abs((ticks[200]["time"] - ticks[0]["time"]) / MILLISECOND - 200) < 0.1


def test_a_delay_is_due_to_a_timer(trace):
    found = report("why", trace, "--event=test:pause", "--slowest=20")["spans"]
    assert [span["causes"][0]["kind"] for span in found] == ["timer"] * 20
    threads = {row["name"]: row for row in report("threads", trace)["threads"]}
    assert threads["worker"]["wakeups"]["count"] == 21
    assert 40 < threads["worker"]["running"] / MILLISECOND < 61


def test_a_priority_inversion(tmp_path):
    found = report("why", run_firmware(tmp_path, "-DINVERSION"), "--event=test:pause",
                   "--slowest=20")
    assert len(found["spans"]) == 20
    for cause in (span["causes"][0] for span in found["spans"]):
        behind = cause["meanwhile"]["causes"][0]
        assert (cause["kind"], cause["thread_name"]) == ("thread", "logger")
        assert (behind["kind"], behind["thread_name"], behind["in"]) == ("preempted", "radio",
                                                                         "test:work")
    assert ("priority inversion: radio (1002) has a lower priority than control (1001)"
            in found["finding"])
