"""spur state gives no time to what the events do not show."""
import random

import pytest

from querying import CLASSES, at, make
from traces import EPOCH_NS, report

THREAD = [("u32", "thread_id"), ("string", "name")]
LINUX = {**CLASSES, "sched_process_exit": ("", [("i32", "tid")]),
         "sched_process_fork": ("", [("i32", "parent_tid"), ("i32", "child_tid")])}
PERF = {"sched:sched_switch": ("", [
    ("string", "prev_comm"), ("i32", "prev_pid"), ("i64", "prev_state"), ("string", "next_comm"),
    ("i32", "next_pid")])}
ZEPHYR = {name: ("", THREAD) for name in (
    "thread_switched_in", "thread_switched_out", "thread_ready", "thread_abort")}


def switch(time, before, after, state=1, cpu=0, name="sched_switch"):
    return at(time, name, f"t{before}", before, state, f"t{after}", after, cpu=cpu)


@pytest.fixture
def trace(tmp_path):
    def save(*records, classes=LINUX, **options):
        return make(tmp_path / "trace", records, has_threads=False, classes=classes, **options)
    return save


def ask(*words):
    return report("state", "--no-cache", *words)


def stays(trace, path, *words):
    return [(item["value"], item["begin"] - EPOCH_NS, item["end"] - EPOCH_NS)
            for item in ask(trace, "--path", path, *words)["history"]]


def unknown(trace, path, *words):
    return {item["path"]: item["total"]
            for item in ask(trace, "--path", path, "--totals", *words)["unknown"]}


def tree(trace, *words):
    return {item["path"]: item["value"] for item in ask(trace, *words)["state"]}


def test_a_switch_that_does_not_fit_makes_the_stay_unknown(spur, trace):
    path = trace(switch(0, 0, 5), switch(10, 5, 6), switch(40, 7, 5), switch(100, 5, 0))
    assert stays(path, "cpu[0]/thread") == [(5, 0, 10), (5, 40, 100), (0, 100, 100)]
    assert stays(path, "thread[6]/status") == []
    assert unknown(path, "*") == {"cpu[0]/name": 30, "cpu[0]/thread": 30,
                                  "thread[6]/status": 100, "thread[7]/status": 40}
    assert unknown(path, "cpu[0]/name", "--begin", "+30ns") == {"cpu[0]/name": 10}
    assert tree(path, "--at", "+20ns", "--path", "cpu[0]") == {}
    assert ["cpu[0]/name", "unknown", "1", "30", "ns", "30.0%"] in [
        line.split() for line in spur(
            "state", "--no-cache", path, "--path", "cpu[0]/name", "--totals").stdout.splitlines()]


def test_a_recording_of_one_command_tells_only_of_its_threads(trace):
    """Every switch fits the one before, and yet others may have run in between."""
    path = trace(
        switch(0, 0, 50), at(5, "sched_process_fork", 50, 51), at(6, "sched_wakeup", 51),
        at(8, "sched_wakeup", 9), switch(10, 50, 9), switch(30, 9, 51),
        at(35, "sched_process_exit", 51), switch(40, 51, 0, state=64), at(80, "sched_wakeup", 50),
        switch(90, 0, 50), at(100, "sched_wakeup", 9),
        env={"tracer_name": "spur", "command_pid": 50})
    assert stays(path, "cpu[0]/thread") == [(50, 0, 10), (51, 30, 40), (50, 90, 100)]
    assert stays(path, "thread[50]/status") == [
        ("running", 0, 10), ("waiting", 10, 80), ("runnable", 80, 90), ("running", 90, 100)]
    assert stays(path, "thread[51]/status") == [("runnable", 6, 30), ("running", 30, 40)]
    assert unknown(path, "*/status") == {"thread[9]/status": 100}
    assert tree(path, "--at", "+100ns", "--path", "*/status") == {"thread[50]/status": "running"}


@pytest.mark.parametrize("target", [
    "ctf1.6", "heph", "modmed-json", "jsonl", "chrome", "perfetto"])
def test_so_does_its_copy(spur, trace, tmp_path, target):
    path = trace(switch(0, 0, 50), switch(10, 50, 9), switch(30, 9, 50), switch(40, 50, 0),
                 env={"tracer_name": "spur", "command_pid": 50})
    spur("convert", path, "--to", target, "-o", tmp_path / "copy")
    assert stays(tmp_path / "copy", "cpu[0]/thread") == [(50, 0, 10), (50, 30, 40)]


def test_a_switch_between_older_threads_shows_a_recording_of_all(trace):
    path = trace(switch(0, 0, 50), switch(10, 50, 9), switch(30, 9, 0), switch(90, 0, 50),
                 env={"tracer_name": "spur", "command_pid": 50})
    assert stays(path, "cpu[0]/thread") == [(50, 0, 10), (9, 10, 30), (0, 30, 90), (50, 90, 90)]


def test_perf_on_one_command_has_only_its_departures(trace):
    path = trace(*(switch(*words, name="sched:sched_switch") for words in (
        (0, 5, 0), (10, 5, 6), (25, 6, 9), (40, 5, 9), (50, 6, 0))), classes=PERF)
    assert stays(path, "cpu[0]/thread") == [(6, 10, 25)]
    assert stays(path, "*/status") == [("running", 10, 25)]


def test_a_loss_ends_what_its_stream_could_have_changed(trace):
    path = trace(
        switch(0, 0, 5), switch(0, 0, 7, cpu=1), switch(10, 5, 6), switch(20, 7, 8, cpu=1),
        switch(50, 6, 5), switch(60, 5, 0), switch(70, 8, 0, cpu=1), each=2, discarded=3)
    assert stays(path, "cpu[0]/thread") == [(5, 0, 10), (6, 10, 10), (5, 50, 60), (0, 60, 70)]
    assert stays(path, "cpu[1]/thread") == [(7, 0, 20), (8, 20, 70), (0, 70, 70)]
    assert stays(path, "thread[5]/status") == [
        ("running", 0, 10), ("waiting", 10, 10), ("running", 50, 60), ("waiting", 60, 70)]
    assert stays(path, "thread[7]/status") == [("running", 0, 20)]


def test_a_loss_leaves_no_stale_value_of_any_rule(trace):
    path = trace(at(0, "shop:login", 1, "ann"), at(10, "shop:login", 2, "bob"),
                 at(30, "shop:login", 2, "bob"), at(40, "shop:login", 3, "cy"),
                 each=2, discarded=1)
    assert tree(path) == {"user[2]/name": "bob", "user[3]/name": "cy"}
    assert unknown(path, "*") == {"user[1]/name": 30, "user[2]/name": 20}


def test_time_after_a_streams_end_is_unknown_in_an_unfinished_trace(trace):
    path = trace(switch(0, 0, 5), switch(0, 0, 7, cpu=1), switch(10, 5, 6),
                 switch(70, 7, 0, cpu=1))
    assert stays(path, "cpu[0]/thread") == [(5, 0, 10), (6, 10, 70)]
    (path / ".live").touch()
    assert stays(path, "cpu[0]/thread") == [(5, 0, 10), (6, 10, 10)]
    assert stays(path, "cpu[1]/thread") == [(7, 0, 70), (0, 70, 70)]


def test_zephyr(trace):
    path = trace(*(at(time, f"thread_{what}", thread, f"t{thread}") for time, what, thread in (
        (0, "switched_in", 1), (10, "switched_out", 1), (12, "switched_in", 2), (15, "ready", 1),
        (20, "switched_out", 2), (20, "switched_in", 1), (25, "abort", 2),
        (30, "switched_out", 1), (31, "switched_in", 3), (50, "switched_in", 1))), classes=ZEPHYR)
    assert stays(path, "cpu[0]/name") == [
        ("t1", 0, 10), ("t2", 12, 20), ("t1", 20, 30), ("t1", 50, 50)]
    assert stays(path, "thread[1]/status")[:4] == [
        ("running", 0, 10), ("off-cpu", 10, 15), ("runnable", 15, 20), ("running", 20, 30)]
    assert stays(path, "thread[2]/status") == [("running", 12, 20), ("off-cpu", 20, 25)]


@pytest.mark.parametrize("seed", range(3))
def test_what_is_said_of_a_followed_command_is_true(trace, seed):
    chance, running, records, truth = random.Random(seed), [0, 0], [], []
    for time in range(2000):
        cpu = chance.randrange(2)
        after = chance.choice([n for n in (0, 3, 4, 5, 50, 51, 52) if n not in running] or [0])
        if max(running[cpu], after) >= 50:
            records.append(switch(time, running[cpu], after, cpu=cpu))
        running[cpu] = after
        truth.append([*running])
    path = trace(*records, env={"tracer_name": "spur", "command_pid": 50})
    for cpu in range(2):
        said = {time: thread for thread, begin, end in stays(path, f"cpu[{cpu}]/thread")
                for time in range(begin, end)}
        assert said == {time: truth[time][cpu] for time in range(records[-1][0])
                        if truth[time][cpu] >= 50}
    for status, begin, end in stays(path, "thread[51]/status"):
        assert all((51 in truth[time]) == (status == "running") for time in range(begin, end))
