"""Many processes and threads in a small /dev/shm, and what happens when it is full."""
import os
import resource

import pytest
from conftest import lacking, run
from recording import (SPUR, both_writers, counts, finished, in_room, noted_buffers, plain_program,
                       program, record, record_in_room)

CONTAINER = "64m"


def use_kib(done):
    """Of /dev/shm, and of the program's memory."""
    return tuple(map(int, done.stdout.split()))


@both_writers
def test_two_hundred_busy_processes_fit_a_container(tmp_path, writer):
    """Their events would fill it twice. It waits for the recorder, but never for memory."""
    done = record_in_room(CONTAINER, tmp_path, "--blocking", program("crowds"), "live-together",
                          200, 30000, env=writer)
    assert counts(tmp_path / "trace") == (200 * 30000, 0) and use_kib(done)[0] <= 32 << 10


@both_writers
def test_two_hundred_processes_lose_nothing_by_default(tmp_path, writer):
    record_in_room(CONTAINER, tmp_path, program("crowds"), "live-together", 200, 2000, env=writer)
    assert counts(tmp_path / "trace") == (200 * 2000, 0)


def test_threads_start_small(tmp_path):
    done = record_in_room("8g", tmp_path, "--buffers=per-thread", program("crowds"), "threads",
                          2000)
    # Each ring has three pages, and the first few a whole packet.
    assert counts(tmp_path / "trace") == (2000, 0) and use_kib(done)[0] < 2000 * 16


@both_writers
def test_children_that_can_open_no_file_share_buffers(tmp_path, writer):
    record_in_room(CONTAINER, tmp_path, plain_program(tmp_path, "crowds"), "serve-confined", 5000,
                   3, env=writer)
    assert counts(tmp_path / "trace") == (15000, 0)
    assert len(list(tmp_path.glob("trace/stream_*"))) < 100


@both_writers
def test_such_children_do_not_share_while_they_live(tmp_path, writer):
    done = record_in_room(CONTAINER, tmp_path, plain_program(tmp_path, "crowds"),
                          "keep-confined-apart", 5000, env=writer)
    trace = finished(tmp_path / "trace", done.stderr)
    assert trace.numbers() == {source: list(range(5000)) for source in range(4)}
    assert all(event.process == event.thread for event in trace.events)


@pytest.mark.parametrize("order", [0, 1, 2], ids=["first", "later", "without-files"])
def test_locked_memory_leaves_the_buffers_small(tmp_path, order):
    if os.geteuid():
        lacking("only root may lock that much memory")
    done = record_in_room(CONTAINER, tmp_path, plain_program(tmp_path, "crowds"), "lock-memory",
                          order, 1000)
    assert counts(tmp_path / "trace") == (1000 + 2 * (order == 1), 0)
    shared_kib, resident_kib = use_kib(done)
    assert shared_kib < 2 << 10 and resident_kib < 6 << 10


def test_small_processes_take_one_buffer_when_there_are_few(tmp_path):
    """The limit on a file's size leaves room for 8 buffers. One for each CPU would take 10."""
    most_bytes = (8 * 16 + 10) << 20
    trace = record(tmp_path, program("crowds"), "live-together", 5, 10,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, [most_bytes] * 2))
    assert trace.numbers() == {source: list(range(10)) for source in range(5)}


def test_a_buffer_goes_on_when_the_room_is_taken(tmp_path):
    done = record_in_room("800k", tmp_path, "--blocking", "--buffers=per-thread",
                          program("crowds"), "fill-the-room", 20000)
    trace = finished(tmp_path / "trace", done.stderr)
    assert trace.numbers() == {0: list(range(20000))} and trace.lost == 1
    assert "/dev/shm needs more room" in done.stderr


@pytest.mark.parametrize("scenario", ["flood-twice", "old-kernel"])
def test_too_little_shared_memory(tmp_path, scenario):
    done = record_in_room("480k", tmp_path, "--buffers=per-thread", program("writers"), scenario, 8,
                          500)
    trace = finished(tmp_path / "trace", done.stderr)
    assert "is /dev/shm full?" in done.stderr
    assert trace.events and trace.lost and len(trace.events) + trace.lost == 8000


def test_buffers_that_were_left_are_named_when_they_take_the_room(tmp_path):
    done = in_room("700k", """
        "$0" record -o left -- sh -c '"$0" count 9; kill -9 $PPID' "$1"
        "$0" record -o refused -- "$1" count 9
        echo; "$0" stop --force left && "$0" record -o trace -- "$1" count 9""",
                   program("processes"), cwd=tmp_path)
    before, _, after = done.stderr.partition("No space left on device")
    assert "1 killed recorder" in before and "spur stop --force" in before
    assert "killed recorder take" not in after and counts(tmp_path / "trace") == (9, 0)


def test_a_trace_has_no_link_for_a_copier_to_follow(tmp_path):
    run(SPUR, "record", "-o", "trace", "--", "cp", "-rL", "trace", "copy", cwd=tmp_path)
    assert sum(path.stat().st_size for path in (tmp_path / "copy").iterdir()) < 1 << 20
    assert noted_buffers(tmp_path / "copy").match("/dev/shm/spur-*")
