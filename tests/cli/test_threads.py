"""spur threads. tests/kernel has it on a real kernel, beside perf."""
import json
import math

import pytest
from conftest import run
from querying import at, make
from recording import SPUR
from scheduling import ASLEEP, DEAD, RUNNABLE, Script, Simulation
from traces import report

STATES = ["running", "runnable", "blocked"]


def rows_of(trace, *options, **more):
    found = report("threads", trace, *options, **more)
    return {row["thread"]: row for row in found["threads"]}, found


def times(row, states=(*STATES, "unknown")):
    return [row[state] for state in states]


def seconds(time):
    return f"1700000000.{time:09}"


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("has_threads", [True, False], ids=["named", "inferred"])
def test_against_a_simulation(tmp_path, seed, has_threads):
    truth = Simulation(seed)
    trace = truth.write(tmp_path / "trace", has_threads=has_threads)
    rows, found = rows_of(trace, f"--threads={1 + seed}")
    assert found["complete"] and set(rows) == set(truth.states)
    for thread, row in rows.items():
        latencies = sorted(truth.latencies[thread])
        assert {state: row[state] for state in STATES} == truth.times(thread)
        assert sum(times(row)) == truth.now - 1000
        assert (row["name"], row["switches"]) == (f"t{thread}", truth.switches[thread])
        assert [row["wakeups"][key] for key in ("count", "p50", "p99", "max")] == [
            len(latencies),
            *(latencies[math.ceil(share * len(latencies)) - 1] for share in (0.5, 0.99, 1))]
    assert sum(cpu["busy"] for cpu in found["cpus"]) == sum(row["running"] for row in rows.values())
    assert {cpu["busy"] + cpu["idle"] for cpu in found["cpus"]} == {truth.now - 1000}
    begin, end = truth.now // 3, truth.now // 2
    for thread, row in rows_of(trace, "-b", seconds(begin), "-e", seconds(end))[0].items():
        assert {state: row[state] for state in STATES} == truth.times(thread, begin, end)


@pytest.mark.parametrize("target", ["heph", "modmed-cbor"])
@pytest.mark.parametrize("has_threads", [True, False], ids=["named", "inferred"])
def test_a_copy_keeps_the_schedule(tmp_path, target, has_threads):
    trace = Simulation(1, steps=300).write(tmp_path / "trace", has_threads=has_threads)
    copy = tmp_path / "copy"
    run(SPUR, "convert", trace, "--to", target, "-o", copy)
    for part in "threads", "processes", "cpus":
        found, wanted = ([{**row, "trace": None} for row in report("threads", path)[part]]
                         for path in (copy, trace))
        assert found == wanted
    assert report("why", copy)["finding"] == report("why", trace)["finding"]
    for path in "--path=cpu*", "--path=*/status":
        assert report("state", copy, path, "--totals") == report("state", trace, path, "--totals")
    assert [item["path"] for item in report("state", copy)["state"]] == [
        item["path"] for item in report("state", trace)["state"]]


@pytest.mark.parametrize("target", ["heph", "modmed-cbor", "jsonl"])
def test_one_file_of_two_schedulers_is_incomplete(tmp_path, target):
    traces = [Simulation(n, steps=20).write(tmp_path / str(n), uuid=n) for n in range(2)]
    done = run(SPUR, "convert", *traces, "--to", target, "-o", tmp_path / "copy")
    assert "under one scheduler" in done.stderr
    assert not report("threads", tmp_path / "copy")["complete"]


def test_the_state_agrees(tmp_path):
    trace = Simulation(9).write(tmp_path / "trace")
    totals = report("state", trace, "--path=thread[3]/status", "--totals")["totals"]
    words = {"running": "running", "runnable": "runnable", "waiting": "blocked"}
    row = rows_of(trace)[0][3]
    assert {words[item["value"]]: item["total"] for item in totals} == {state: row[state]
                                                                        for state in STATES}


@pytest.mark.parametrize("seed", range(3))
def test_time_under_a_loss_is_unknown(tmp_path, seed):
    truth = Simulation(seed)
    own = [record for record in truth.records if record[4] == 0]
    lost = own[len(own) // 50 * 50 - 100:][:60]
    whole = truth.records
    truth.records = [record for record in whole if not any(record is other for other in lost)]
    rows, found = rows_of(truth.write(tmp_path / "trace", each=len(own) // 50 * 50 - 100,
                                      discarded=60))
    assert not found["complete"]
    for thread, row in rows.items():
        assert all(truth.times(thread, 0, lost[0][0] - 10**4)[state] <= row[state]
                   <= truth.times(thread)[state]
                   for state in STATES)
    assert sum(row["unknown"] for row in rows.values()) > 4 * (lost[-1][0] - lost[0][0])


def test_a_missing_switch_makes_its_time_unknown(tmp_path):
    script = Script().switch(0, 1).switch(100, 2, RUNNABLE).switch(300, 3).switch(600,
                                                                                  1).switch(1000, 0)
    del script.records[2]
    rows, found = rows_of(script.write(tmp_path / "trace"))
    assert times(rows[1]) == [500, 500, 0, 0] and rows[2]["running"] == rows[3]["running"] == 0
    assert not found["complete"] and found["cpus"][0]["unknown"] == 500


@pytest.mark.parametrize("without, latency", [((), 30), ("sched_wakeup", 50), ("sched_waking", 30)])
def test_latency_runs_from_the_second_event_of_a_wakeup(tmp_path, without, latency):
    script = Script().switch(0, 1).switch(10, 2).add(100, "sched_waking", "t1", 1, 0).add(
        120, "sched_wakeup", "t1", 1, 0).switch(150, 1)
    row = rows_of(script.write(tmp_path / "trace", without))[0][1]
    assert times(row) == [10, latency, 140 - latency, 0] and row["wakeups"]["max"] == latency


def test_a_wakeup_that_overtakes_the_switch(tmp_path):
    script = Script().switch(0, 1).switch(0, 2, cpu=1).add(8, "sched_waking", "t1", 1, 0,
                                                           cpu=1).switch(
        10, 0).add(12, "sched_wakeup", "t1", 1, 0).switch(20, 1)
    assert times(rows_of(script.write(tmp_path / "a"))[0][1]) == [10, 8, 2, 0]
    assert times(rows_of(script.write(tmp_path / "b", "sched_wakeup"))[0][1]) == [10, 10, 0, 0]


def test_a_number_that_is_used_again_is_another_thread(tmp_path):
    script = Script().switch(0, 1)
    for start in 100, 1000:
        script.add(start, "sched_process_fork", 1, 5).wake(start, 5).switch(start + 10, 5, RUNNABLE)
        script.switch(start + start // 2, 1, DEAD)
    found = report("threads", script.write(tmp_path / "trace"))["threads"]
    assert [times(row) for row in found if row["thread"] == 5] == [[490, 10, 0, 0], [40, 10, 0, 0]]


def test_without_wakeups(tmp_path):
    rows, found = rows_of(Script().switch(0, 1).switch(10, 0, ASLEEP).switch(50, 1)
                          .write(tmp_path / "a"))
    assert times(rows[1]) == [10, 0, 40, 0] and "no wake-ups" in found["warnings"][0]
    assert "--scheduler" in run(SPUR, "threads", Script().begin(1).write(tmp_path / "b")).stderr


def test_zephyr(tmp_path):
    thread = [("u32", "thread_id"), ("string", "name")]
    classes = {f"thread_{name}": ("", thread) for name in ("switched_in", "switched_out", "ready")}

    def switch(time, before, after):
        return [at(time, "thread_switched_out", *before), at(time, "thread_switched_in", *after)]

    idle, low, high = (7, "idle"), (8, "low"), (9, "high")
    trace = make(tmp_path / "trace", [
        at(0, "thread_ready", *low), *switch(5, idle, low), at(20, "thread_ready", *high),
        *switch(22, low, high), *switch(50, high, low), *switch(60, low, idle),
        at(90, "thread_ready", *high), *switch(100, idle, high)], has_threads=False,
                 classes=classes)
    rows, found = rows_of(trace)
    assert (times(rows[8]), times(rows[9])) == ([27, 33, 0, 40], [28, 12, 40, 20])
    assert 7 not in rows and (found["cpus"][0]["busy"], found["cpus"][0]["idle"]) == (55, 40)


def test_a_thread_that_is_woken_twice_has_run_unseen(tmp_path):
    script = (Script().switch(0, 1).switch(10, 2).wake(20, 1, target=1).wake(900, 1).switch(930, 1)
              .switch(1000, 0))
    row = rows_of(script.write(tmp_path / "trace"))[0][1]
    assert times(row) == [80, 30, 10, 880] and row["wakeups"]["max"] == 30


def test_cpus_that_share_a_stream(tmp_path):
    trace = Simulation(2, threads=3).write(tmp_path / "trace")
    run(SPUR, "convert", trace, "-o", tmp_path / "one.pftrace")
    apart, together = ([(cpu["cpu"], cpu["busy"], cpu["idle"], cpu["unknown"])
                        for cpu in report("threads", path)["cpus"]]
                       for path in (trace, tmp_path / "one.pftrace"))
    assert together == apart and report("threads", tmp_path / "one.pftrace")["complete"]


def test_no_thread_lives_outside_the_trace(tmp_path):
    assert rows_of(Simulation(1).write(tmp_path / "trace"), "--begin=+1h")[0] == {}


def test_selecting_and_sorting(tmp_path):
    truth = Simulation(1)
    trace = truth.write(tmp_path / "trace")
    assert rows_of(trace, '--where=event.thread_name == "t4"')[0] == {4: rows_of(trace)[0][4]}
    worst = max(truth.states, key=lambda thread: truth.times(thread)["runnable"])
    text = run(SPUR, "threads", trace, "--sort=runnable", "--top=1").stdout
    assert text.splitlines()[1].split()[0] == str(worst) and "(6 more rows)" in text
    process, = report("threads", trace)["processes"]
    assert (process["process"], process["threads"]) == (100, 7)
    assert process["running"] == sum(truth.times(thread)["running"] for thread in truth.states)


def test_a_switch_tells_the_process_of_the_thread_that_leaves(tmp_path):
    (tmp_path / "a").write_text("".join(json.dumps({
        "time": 10 * n, "name": "sched_switch",
        "context": {"cpu_id": 0, "vpid": 10 * bool(before), "vtid": before},
        "fields": {"prev_comm": "a", "prev_tid": before, "prev_state": 1, "next_comm": "a",
                   "next_tid": after}}) for n, (before, after) in enumerate([(0, 11), (11, 0)], 1)))
    assert [row["process"] for row in report("threads", tmp_path / "a")["threads"]] == [10]


@pytest.mark.parametrize("wakeups, runnable", [([], 0), ([3000, 8000], 1000), ([3000], 6000)])
def test_the_state_agrees_on_what_is_unknown(tmp_path, wakeups, runnable):
    script = Script().switch(0, 0).wake(1000, 1, by="timer").switch(1000, 1).switch(2000, 0)
    for time in wakeups:
        script.wake(time, 1, by="timer")
    trace = script.switch(9000, 1).add(9500, "app:put", 0).write(tmp_path / "t")
    thread, = report("threads", trace)["threads"]
    totals = {row["value"]: row["total"] for row in report(
        "state", trace, "--path=thread[1]/status", "--totals")["totals"]}
    assert thread["runnable"] == totals.get("runnable", 0) == runnable
    assert thread["blocked"] == totals.get("waiting", 0) == 1000 * bool(wakeups)
