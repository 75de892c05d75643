"""The kernel's events name no process, and still belong with their thread's own."""
import pytest

import querying
from querying import at
from timelines import READERS
from traces import report
from viewing import viewing


@pytest.fixture
def trace(tmp_path):
    def call(begin, end, thread):
        return [at(begin, "syscall_entry_read", 3, thread=thread, cpu=1, process=-1),
                at(end, "syscall_exit_read", 0, thread=thread, cpu=1, process=-1)]

    # Thread 101 calls before it has told its process, 100 is its first, and 300 tells none.
    return querying.make(tmp_path / "trace", [
        *call(1, 2, 100), *call(3, 8, 101), at(10, "shop:query_begin", 1, thread=101),
        *call(20, 50, 101), *call(60, 67, 300), at(110, "shop:query_end", thread=101)],
        env={"tracer_name": "spur"})


def test_calls_nest_under_spans(trace):
    assert [(node["name"], node["depth"], node["self"])
            for node in report("spans", trace, "--tree")["tree"]] == [
        ("shop:query", 0, 70), ("read", 1, 30), ("read", 0, 13)]


@pytest.mark.parametrize("target", READERS)
def test_an_export_has_them_on_their_threads(spur, trace, tmp_path, target):
    spur("convert", trace, "-o", tmp_path / "out", "--to", target)
    marks, _ = READERS[target](tmp_path / "out")
    assert [(mark.name, mark.track.pid, mark.track.tid) for mark in marks] == [
        ("read", 100, 100), ("read", 100, 101), ("shop:query", 100, 101), ("read", 100, 101),
        ("read", 1 << 30, 300)]


def test_the_viewer_has_one_row_for_a_thread(trace, tmp_path):
    with viewing(tmp_path, trace) as viewer:
        viewer.summarised()
        frame = viewer.ask("timeline")
    rows = sorted((row for row in frame["rows"] if row["label"].startswith("thread")),
                  key=lambda row: row["label"])
    assert [row["label"] for row in rows] == ["thread 100", "thread 101", "thread 300"]
    assert sorted(zip(rows[1]["spans"][1::4], rows[1]["spans"][2::4])) == [
        (5, 0), (30, 1), (100, 0)]
