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


# Thread 101 calls before it has told its process, 100 is its first, and 300 tells none.
CALLS = [*call(1, 2, 100), *call(3, 8, 101), *call(20, 50, 101), *call(60, 67, 300)]
QUERY = [at(10, "shop:query_begin", 1, thread=101), at(110, "shop:query_end", thread=101)]


def two_traces(path, host="box"):
    """As LTTng records them. Only switches tell the threads of the kernel's events."""
    def switch(time, before, after):
        return at(time, "sched_switch", "", before, 1, "", after, cpu=1)

    switches = [switch(0, 0, 100), switch(2, 100, 101), switch(55, 101, 300)]
    querying.make(path / "kernel", sorted(CALLS + switches, key=lambda record: record[0]),
                  has_threads=False, env={"hostname": "box", "domain": "kernel"})
    classes = {name: rest for name, rest in querying.CLASSES.items() if "shop" in name}
    querying.make(path / "ust", QUERY, classes=classes, env={"hostname": host}, uuid=1)
    return path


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


def test_the_viewer_has_one_row_for_a_thread(trace, tmp_path):
    with viewing(tmp_path, trace) as viewer:
        viewer.summarised()
        frame = viewer.ask("timeline")
    rows = sorted((row for row in frame["rows"] if re.match("thread [13]", row["label"])),
                  key=lambda row: row["label"])
    assert [row["label"].split()[1] for row in rows] == ["100", "101", "300"]
    assert sorted(span[1:3] for span in groups(rows[1]["spans"], 5) if span[2] < STAY) == [
        (5, 0), (30, 1), (100, 0)]


def test_a_thread_number_in_two_processes_is_told_of(tmp_path):
    for processes, count in ((100, 200), 1), ((100, 100), 0):
        trace = querying.make(tmp_path / str(count), [
            querying.at(time + n, name, *values, thread=7, process=process)
            for time, process in zip((10, 20), processes)
            for n, (name, *values) in enumerate([("shop:query_begin", 1), ("shop:query_end",)])])
        assert ["pid_ns" in line for line in report("spans", trace)["warnings"]] == [True] * count
