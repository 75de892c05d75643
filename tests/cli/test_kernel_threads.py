"""The kernel's events name no process, and still belong with their thread's own."""
import re

import pytest

import querying
from querying import at
from timelines import READERS
from traces import report
from viewing import STAY, groups, viewing


def call(begin, end, thread):
    return [at(begin, "syscall_entry_read", 3, thread=thread, cpu=1, process=-1),
            at(end, "syscall_exit_read", 0, thread=thread, cpu=1, process=-1)]


def switch(time, before, after, name="", state=1, cpu=0):
    return at(time, "sched_switch", "", before, state, name, after, thread=before, cpu=cpu)


# Thread 101 calls before it has told its process, 100 is its first, and 300 tells none.
CALLS = [*call(1, 2, 100), *call(3, 8, 101), *call(20, 50, 101), *call(60, 67, 300)]
QUERY = [at(10, "shop:query_begin", 1, thread=101), at(110, "shop:query_end", thread=101)]


def pair_of_traces(path, kernel, program, host="box"):
    querying.make(path / "kernel", kernel, has_threads=False,
                  env={"hostname": "box", "domain": "kernel"})
    classes = {name: rest for name, rest in querying.CLASSES.items() if "shop" in name}
    querying.make(path / "ust", program, classes=classes, env={"hostname": host}, uuid=1)
    return path


def two_traces(path, host="box"):
    """As LTTng records them. Only switches tell the threads of the kernel's events."""
    switches = [switch(*words, cpu=1) for words in ((0, 0, 100), (2, 100, 101), (55, 101, 300))]
    return pair_of_traces(path, sorted(CALLS + switches, key=lambda record: record[0]), QUERY, host)


@pytest.fixture(params=["one trace", "two traces"])
def trace(request, tmp_path):
    if request.param == "two traces":
        return two_traces(tmp_path / "trace")
    return querying.make(tmp_path / "trace", CALLS + QUERY, env={"tracer_name": "spur"})


def tree(trace):
    return [(node["name"], node["depth"], node["self"])
            for node in report("spans", trace, "--tree")["tree"]]


def test_calls_nest_under_spans(trace):
    assert tree(trace) == [("shop:query", 0, 70), ("read", 1, 30), ("read", 0, 13)]


@pytest.mark.parametrize("target", ["ctf1", "ctf2", "heph", "modmed-json"])
def test_they_still_do_after_a_conversion(spur, trace, tmp_path, target):
    spur("convert", trace, "--spans", "-o", tmp_path / "out", "--to", target)
    assert tree(tmp_path / "out") == tree(trace)


@pytest.mark.parametrize("target", ["heph", "modmed-json"])
def test_a_copy_of_two_traces_has_their_threads(spur, tmp_path, target):
    trace = two_traces(tmp_path / "trace")
    spur("convert", trace, "-o", tmp_path / "out", "--to", target)
    assert tree(tmp_path / "out") == tree(trace)
    found, wanted = ([(row["thread"], row["process"], row["running"]) for row in report(
        "threads", path, "--end=1700000000.000000067")["threads"]]
        for path in (tmp_path / "out", trace))
    assert found == wanted


def test_another_hosts_kernel_has_other_threads(tmp_path):
    assert tree(two_traces(tmp_path, "other")) == [("shop:query", 0, 100), ("read", 0, 43)]


@pytest.mark.parametrize("target", READERS)
def test_an_export_has_them_on_their_threads(spur, trace, tmp_path, target):
    spur("convert", trace, "-o", tmp_path / "out", "--to", target)
    marks, _ = READERS[target](tmp_path / "out")
    assert [(mark.name, mark.track.pid, mark.track.tid) for mark in marks
            if mark.duration and mark.track.process != "CPUs"] == [
        ("read", 100, 100), ("read", 100, 101), ("shop:query", 100, 101), ("read", 100, 101),
        ("read", 1 << 30, 300)]


@pytest.mark.parametrize("target", READERS)
def test_a_renumbered_thread_is_read_back_as_the_schedulers(spur, tmp_path, target):
    """The idle thread wakes thread 7, which is the second to have that number."""
    trace = querying.make(tmp_path / "trace", [
        switch(0, 0, 7), at(1, "shop:query_begin", 1), at(2, "shop:query_end"), switch(3, 7, 0),
        at(4, "sched_process_free", 7), switch(5, 0, 7), at(10, "shop:lock_begin"),
        switch(20, 7, 0), at(70, "sched_wakeup", 7), switch(80, 0, 7), at(100, "shop:lock_end"),
        switch(110, 7, 0)], has_threads=False)
    spur("convert", trace, "-o", tmp_path / "out", "--to", target)
    found, wanted = (report("why", path, "--event=shop:lock")["finding"]
                     for path in (tmp_path / "out", trace))
    assert found == wanted and "interrupt" in wanted


def test_the_viewer_has_one_row_for_a_thread(trace, tmp_path):
    with viewing(tmp_path, trace) as viewer:
        viewer.summarised()
        frame = viewer.ask("timeline")
    rows = sorted((row for row in frame["rows"] if re.match("thread [13]", row["label"])),
                  key=lambda row: row["label"])
    assert [row["label"].split()[1] for row in rows] == ["100", "101", "300"]
    assert sorted(span[1:3] for span in groups(rows[1]["spans"], 5) if span[2] < STAY) == [
        (5, 0), (30, 1), (100, 0)]


def claimed_twice(path, in_turn, apart=True):
    """Processes 100 and 200 both have a thread 7, and so has the kernel."""
    second = (200, 300) if in_turn else (20, 120)
    spans = [at(10, "shop:query_begin", 1, thread=7), at(110, "shop:query_end", thread=7),
             at(second[0], "shop:lock_begin", thread=7, process=200, cpu=2),
             at(second[1], "shop:lock_end", thread=7, process=200, cpu=2)]
    kernel = [at(0, "sched_switch", "", 0, 1, "", 7, cpu=1, process=-1), *call(30, 40, 7),
              *call(210, 230, 7)]
    if not apart:
        return querying.make(path, kernel + spans)
    return pair_of_traces(path, kernel, spans)


def self_times(trace, *words):
    answer = report("spans", trace, *words)
    return ({span["name"]: span["self"] for span in answer["names"]},
            any("pid_ns" in line for line in answer["warnings"]))


AT_ONCE = {"shop:query": 100, "shop:lock": 100, "read": 30}


@pytest.mark.parametrize("apart", [True, False])
@pytest.mark.parametrize("words", [(), ("--where", "duration > 0"), ("--begin", "+5ns")])
def test_processes_that_claim_one_thread(tmp_path, apart, words):
    assert self_times(claimed_twice(tmp_path / "a", False, apart), *words) == (AT_ONCE, True)
    assert self_times(claimed_twice(tmp_path / "b", True, apart), *words) == (
        {"shop:query": 90, "shop:lock": 80, "read": 30}, False)


@pytest.mark.parametrize("target", ["ctf2", "heph", "modmed-json", "perfetto", "chrome"])
def test_they_stay_apart_in_a_conversion(spur, tmp_path, target):
    spur("convert", claimed_twice(tmp_path / "in", False), "--spans", "-o", tmp_path / "out",
         "--to", target)
    assert AT_ONCE.items() <= self_times(tmp_path / "out")[0].items()


def test_they_have_rows_of_their_own_in_the_viewer(tmp_path):
    with viewing(tmp_path, claimed_twice(tmp_path / "in", False)) as viewer:
        viewer.summarised()
        rows = viewer.ask("timeline")["rows"]
    assert sorted([span[1:3] for span in groups(row["spans"], 5) if span[2] < STAY]
                  for row in rows if row["label"].startswith("thread 7")) == [
        [(10, 0), (20, 0)], [(100, 0)], [(100, 0)]]


@pytest.mark.parametrize("leaves, blocked", [(50_000, 0), (210_000, 900_000), (190_000, 910_000)])
def test_a_span_is_not_explained_by_a_thread_that_slept_as_it_began(tmp_path, leaves, blocked):
    """The last case is within the error of two clocks."""
    querying.make(tmp_path / "kernel", [switch(0, 0, 7), switch(leaves, 7, 9),
                                        switch(1_110_000, 9, 7), switch(2 * 10**6, 7, 0)],
                  has_threads=False, env={"hostname": "box", "domain": "kernel"})
    classes = {name: rest for name, rest in querying.CLASSES.items() if "shop" in name}
    querying.make(tmp_path / "ust", [at(200_000, "shop:query_begin", 1, thread=7),
                                     at(1_200_000, "shop:query_end", thread=7)],
                  classes=classes, env={"hostname": "box"}, uuid=1)
    answer = report("why", tmp_path)
    assert answer["complete"] == bool(blocked)
    assert answer["spans"][0]["blocked"] == blocked


LIVES = querying.CLASSES | {
    "sched_process_fork": ("", [("i32", "parent_tid"), ("i32", "child_tid"), ("i32", "child_pid")]),
    "sched_process_exec": ("", [("i32", "tid"), ("i32", "old_tid")])}


def test_each_thread_of_a_reused_number_has_its_own_process(tmp_path):
    """Nothing tells the process of the first, which is older than the trace."""
    records = []
    for time, name, process in (0, "first", None), (100, "second", 200), (200, "third", 300):
        records += [at(time, "sched_process_fork", 1, 7, process)] * bool(process)
        records += [switch(time + 1, 1, 7, name), switch(time + 9, 7, 1, state=16)]
    trace = querying.make(tmp_path / "trace", records, has_threads=False, classes=LIVES)
    assert {row["name"]: row["process"] for row in report("threads", trace)["threads"]
            if row["thread"] == 7} == {"first": None, "second": 200, "third": 300}


@pytest.mark.parametrize("has_threads", [True, False])
def test_an_exec_gives_a_thread_its_first_threads_number(tmp_path, has_threads):
    trace = querying.make(tmp_path / "trace", [
        switch(0, 0, 7), at(1, "syscall_entry_read", 1, thread=7), switch(2, 7, 8, state=32),
        at(3, "sched_process_exec", 7, 8, thread=7), at(4, "syscall_exit_read", 0, thread=7),
        at(10, "syscall_entry_read", 2, thread=7), switch(11, 7, 0), switch(30, 0, 7),
        at(31, "syscall_exit_read", 0, thread=7)], has_threads=has_threads, classes=LIVES)
    answer = report("spans", trace)
    assert [(row["count"], row["total"]) for row in answer["names"]] == [(1, 21)]
    assert answer["unmatched_begins"] == answer["unmatched_ends"] == 1
    assert {(item["path"], item["value"]) for item in report(
        "state", trace, "--at=+10ns", "--path=thread*/s*")["state"]} == {
        ("thread[7]/status", "running"), ("thread[7]/syscall", "syscall_entry_read")}


def query(begin, end, cpu=0):
    return [at(begin, "shop:query_begin", 1, thread=7, cpu=cpu),
            at(end, "shop:query_end", thread=7, cpu=cpu)]


@pytest.mark.parametrize("cpu", [0, 1])
def test_a_span_on_another_cpu_is_not_the_kernels_threads(tmp_path, cpu):
    trace = pair_of_traces(tmp_path, [switch(0, 0, 7), switch(10**7, 7, 0)],
                           query(10**6, 2 * 10**6, cpu))
    assert report("why", trace)["spans"][0]["running"] == (0 if cpu else 10**6)


@pytest.mark.parametrize("target", READERS)
def test_a_timeline_whose_last_span_outlasts_the_kernels_trace(spur, tmp_path, target):
    trace = pair_of_traces(tmp_path / "in", [switch(0, 0, 7), switch(20, 7, 8)], query(5, 10**7))
    spur("convert", trace, "-o", tmp_path / "out", "--to", target)
    assert not report("threads", tmp_path / "out")["complete"]


@pytest.mark.parametrize("target", READERS)
def test_another_hosts_thread_stays_apart_in_a_timeline(spur, tmp_path, target):
    kernel = [switch(2, 0, 7, cpu=1), *call(30, 40, 7), switch(200, 7, 0, cpu=1)]
    trace = pair_of_traces(tmp_path / "in", kernel, query(1, 101), "other")
    spur("convert", trace, "-o", tmp_path / "out", "--to", target)
    assert tree(tmp_path / "out") == tree(trace)


def outlasted(path):
    return pair_of_traces(path, [switch(0, 0, 7), switch(10, 7, 8), switch(20, 8, 7)],
                          [at(time, "shop:lock_end") for time in (5, 10**7)])


def test_the_state_is_unknown_once_the_kernels_trace_has_ended(tmp_path):
    totals = report("state", outlasted(tmp_path), "--path=thread[7]/status", "--totals")["totals"]
    assert {row["value"]: row["total"] for row in totals} == {"running": 10, "waiting": 10}


@pytest.mark.parametrize("target", ["ctf1", "heph", "modmed-json", "jsonl", "perfetto"])
def test_one_file_that_outlasts_its_kernels_trace_is_incomplete(spur, tmp_path, target):
    spur("convert", outlasted(tmp_path / "in"), "-o", tmp_path / "out", "--to", target)
    assert report("threads", tmp_path / "out")["complete"] == (target == "ctf1")


@pytest.mark.parametrize("target", READERS)
def test_a_timeline_invents_no_process(spur, tmp_path, target):
    trace = two_traces(tmp_path / "in")
    spur("convert", trace, "-o", tmp_path / "out", "--to", target)
    assert {row["thread"]: row["process"] for row in report("threads", tmp_path / "out")["threads"]
            } == {100: 100, 101: 100, 300: None}


@pytest.mark.parametrize("target", ["ctf1", "heph", "jsonl", "perfetto"])
def test_a_shards_copy_does_not_pass_for_whole(spur, trace, tmp_path, target):
    spur("convert", trace, "--shard=0/2", "-o", tmp_path / "out", "--to", target)
    assert not report("spans", tmp_path / "out")["complete"]


@pytest.mark.parametrize("words, is_whole", [
    (["--where=event.cpu == 1"], False), (["--event=syscall_*"], False),
    (["--where=fd == 3"], False), (["--event=s[yc]*"], True), (["--event=sched_*"], True),
    (["--event=shop:*", "--where=vtid == 101"], True), (["--where=name ~ \"sched_*\""], True),
    (["--spans", "--where=duration > 3"], True), (["--spans", "--where=event.cpu == 1"], False)])
@pytest.mark.parametrize("target", ["ctf1", "jsonl"])
def test_a_selection_that_could_pair_wrongly(spur, tmp_path, target, words, is_whole):
    spur("convert", two_traces(tmp_path / "in"), *words, "-o", tmp_path / "out", "--to", target)
    assert report("stats", tmp_path / "out")["complete"] == is_whole


def test_a_shard_with_no_spans_or_switches_is_whole(spur, tmp_path):
    trace = querying.make(tmp_path / "in", [at(1, "shop:login", 1, "ann")],
                          classes={"shop:login": querying.CLASSES["shop:login"]})
    spur("convert", trace, "--shard=0/2", "-o", tmp_path / "out")
    assert report("stats", tmp_path / "out")["complete"]


def test_the_state_has_no_shards(spur, trace):
    assert "earlier events" in spur("state", trace, "--shard=0/2", status=2).stderr
