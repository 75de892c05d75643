"""Threads, tasks and scheduling in the two timelines."""
import pytest

from converting import convert
from heph_packets import span, write_heph
from querying import CLASSES, at, make
from timelines import READERS, UNENDED, ftrace_events, read_links, read_stays
from traces import EPOCH_NS, ctf1, event, packet, write

pytestmark = pytest.mark.parametrize("target", READERS)

RTOS = {f"thread_switched_{side}": ("", [("u32", "thread_id"), ("string", "name")])
        for side in ("in", "out")}
TASKS = ctf1(more="".join(
    f"""event {{ name = "app:job_{phase}"; id = {number}; model.emf.uri = "spur:1?phase={phase}";
        context := struct {{ u8 vpid; u8 vtid; u8 substream_id; u8 span_id; }}; }};"""
    for number, phase in [(2, "begin"), (3, "end")]))


def export(source, target, *words):
    convert(source, source.parent / "out", target, "--force", *words)
    return source.parent / "out"


def switch(time, before, after, state=1, cpu=0):
    return at(time, "sched_switch", f"t{before}", before, state, f"t{after}", after, cpu=cpu)


def stays(source, target, *words):
    return [(cpu, time - EPOCH_NS, duration, name)
            for cpu, time, duration, name in read_stays(export(source, target, *words), target)]


def jobs(directory, *spans):
    """Each is its begin and end, their threads, and its task."""
    records = []
    for number, (begin, end, first, last, task) in enumerate(spans):
        records += [(begin, 2, bytes([9, first, task, number + 1])),
                    (end, 3, bytes([9, last, task, number + 1]))]
    return write(directory, TASKS,
                 s=packet([event(kind, time, body) for time, kind, body in sorted(records)]))


def test_cpus_show_what_is_known_to_have_run(target, tmp_path):
    source = make(tmp_path / "in", [
        switch(0, 0, 5), at(2, "syscall_entry_read", 3), switch(5, 0, 8, cpu=1), switch(10, 5, 6),
        switch(20, 8, 0, cpu=1), switch(40, 7, 5), at(45, "syscall_exit_read", 0),
        switch(50, 5, 0), switch(60, 0, 6), at(99, "sched_wakeup", 5)], has_threads=False)
    assert stays(source, target) == [(0, 0, 10, "t5"), (0, 40, 10, "t5"), (1, 5, 15, "t8")]
    [call] = [mark for mark in READERS[target](tmp_path / "out")[0] if mark.name == "read"]
    assert (call.duration, call.track.tid, call.track.name) == (43, 5, "t5")
    assert stays(source, target, "--where=next_tid == 5") == [(0, 0, 10, "t5"), (0, 40, 10, "t5")]


def test_a_loss_leaves_a_stay_unknown(target, tmp_path):
    source = make(tmp_path / "in", [switch(0, 0, 5), switch(10, 5, 6), switch(50, 6, 5)],
                  each=2, discarded=3, has_threads=False)
    assert stays(source, target) == [(0, 0, 10, "t5")]


def test_a_recording_of_one_command_tells_only_of_its_threads(target, tmp_path):
    """Every switch fits the one before, and yet others may have run beside thread 9."""
    source = make(tmp_path / "in", [
        switch(0, 0, 50), switch(10, 50, 9), switch(30, 9, 51), switch(40, 51, 0)],
        has_threads=False, env={"tracer_name": "spur", "command_pid": 50})
    assert stays(source, target) == [(0, 0, 10, "t50"), (0, 30, 10, "t51")]


def test_an_rtos_tells_the_halves_of_a_switch(target, tmp_path):
    source = make(tmp_path / "in", [
        at(1, "thread_switched_in", 7, "pump"), at(5, "thread_switched_out", 7, "pump"),
        at(6, "thread_switched_in", 8, "valve"), at(9, "thread_switched_out", 8, "valve")],
        has_threads=False, classes=RTOS)
    assert stays(source, target) == [(0, 1, 4, "pump"), (0, 6, 3, "valve")]


def test_two_kernels_do_not_share_a_cpu(target, tmp_path):
    more = """event { name = "sched_switch"; id = 2;
        fields := struct { u8 prev_tid; u8 next_tid; }; };"""
    for uuid, start in (0, 0), (1, 5):
        write(tmp_path / f"in/{uuid}", ctf1(uuid, more=more),
              s=packet([event(2, start, b"\0\5"), event(2, start + 10, b"\5\0")], uuid=uuid))
    assert stays(tmp_path / "in", target) == [(0, 0, 10, "thread 5"), (1, 5, 10, "thread 5")]


def test_threads_get_their_states_and_one_wakeup(target, tmp_path):
    source = make(tmp_path / "in", [
        switch(0, 0, 5), switch(10, 5, 6, state=2), at(12, "sched_wakeup", 5),
        at(13, "sched_wakeup", 5), switch(20, 6, 5, state=256), switch(30, 5, 6, state=32)],
        has_threads=False)
    assert stays(source, target) == [(0, 0, 10, "t5"), (0, 10, 10, "t6"), (0, 20, 10, "t5")]
    if target == "perfetto":
        assert [(item.prev_pid, item.prev_state) for *_, item in ftrace_events(
            tmp_path / "out", "sched_switch")] == [(0, 1), (5, 2), (6, 0), (5, 16)]
        assert [(each.timestamp - EPOCH_NS, each.pid, item.pid) for _, each, item in ftrace_events(
            tmp_path / "out", "sched_waking")] == [(12, 6, 5)]


def test_a_reused_number_is_another_thread(target, tmp_path):
    classes = CLASSES | {"sched_process_fork": ("", [("i32", "parent_tid"), ("i32", "child_tid")])}
    source = make(tmp_path / "in", [
        switch(0, 0, 5), at(1, "shop:reply", 1, 0, 0), switch(2, 5, 6),
        at(3, "sched_process_fork", 6, 5), switch(4, 6, 5), at(5, "shop:reply", 1, 0, 0)],
        has_threads=False, classes=classes)
    old, new = [mark.track for mark in READERS[target](export(source, target))[0]
                if mark.name == "shop:reply"]
    assert old.tid == 5 != new.tid and old.name == new.name == "t5"


def test_tasks_nest_across_threads_and_are_linked(target, tmp_path):
    path = export(jobs(tmp_path / "in", (0, 50, 1, 3, 7), (10, 20, 2, 2, 7), (15, 70, 1, 1, 8),
                       (60, 65, 2, 2, 9), (80, 90, 1, 2, 0)), target)
    assert [(mark.time - EPOCH_NS, mark.duration, mark.track.name,
             task if (task := mark.arguments["context.substream_id"]) < 2**52 else "lone",
             mark.arguments.get("context.vtid"))
            for mark in READERS[target](path)[0] if mark.name == "app:job"] == [
        (0, 50, "tasks 1", 7, 1), (10, 10, "tasks 1", 7, 2), (15, 55, "tasks 2", 8, 1),
        (60, 5, "tasks 1", 9, 2), (80, 10, "thread 1, overlap 1", "lone", None)]
    assert [(first, begin - EPOCH_NS, last, end - EPOCH_NS)
            for first, begin, last, end in read_links(path, target)] == [
        (1, 0, 2, 10), (2, 20, 3, 50), (1, 80, 2, 90)]


def test_tasks_in_a_row_share_a_track(target, tmp_path):
    count = 70_000  # more than are remembered
    source = write_heph(tmp_path / "in", *(
        span(2 * n, 2 * n + 3, substream=n + 1, counter=n) for n in range(count)))
    marks = READERS[target](export(source, target))[0]
    assert [mark.duration for mark in marks] == [3] * count
    assert len({mark.track for mark in marks}) == 2


def test_deep_spans_keep_their_lengths(target, tmp_path):
    depth = 10_000
    source = write_heph(tmp_path / "in", *(span(n, 2 * depth - n, counter=n) for n in range(depth)))
    marks = READERS[target](export(source, target))[0]
    assert [mark.duration for mark in marks] == [2 * (depth - n) for n in range(depth)]
    assert len({mark.track for mark in marks}) == depth // 250


def test_a_doubtful_pair_is_no_slice(target, tmp_path):
    source = make(tmp_path / "in", [
        at(0, "shop:lock_begin", thread=2), at(1, "shop:query_begin", 1), at(9, "shop:query_end")],
        each=2, discarded=3)
    assert [(mark.name, mark.duration) for mark in READERS[target](export(source, target))[0]
            if mark.track.process != "losses"] == [
        ("shop:lock", UNENDED), ("shop:query_begin", None), ("shop:query_end", None)]
