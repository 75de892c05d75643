"""The large buffers that take a busy thread's events while the recorder is held up."""
import json
import os
import signal
from pathlib import Path

import pytest
from conftest import run
from recording import (SPUR, all_threads_are, await_exit, both_writers, converse, counts, in_room,
                       on_one_cpu, plain_program, program, record_in_room, unshare, wait_until)

ROOM = "4g"
# A default buffer holds about 380,000 of these spans, or 830,000 counts.
STALLED_SPANS, LATER_SPANS = 500_000, 100_000
COUNTS = 1_000_000


def stall(folder, stalled, *options, room=ROOM, **more):
    """Return how many events were lost."""
    record_in_room(room, folder, *options, program("spans"), "stalling", stalled, LATER_SPANS,
                   preexec_fn=on_one_cpu, **more)
    kept, lost = counts(folder / "trace")
    assert kept + lost == 2 * (stalled + LATER_SPANS + 1)
    return lost


def answer(*words):
    return json.loads(run(SPUR, *words, "--json").stdout)


def check_counts(path):
    (group,) = answer("stats", path, "--of=number")["groups"]
    assert (group["count"], group["sum"]) == (COUNTS, sum(range(COUNTS)))


@both_writers
def test_spans_are_whole_across_both_buffers(tmp_path, writer):
    assert stall(tmp_path, STALLED_SPANS, env=writer) == 0
    assert len(list(tmp_path.glob("trace/stream_*"))) == 2
    found = answer("spans", tmp_path / "trace")
    outer, parts = found["names"]
    assert found["complete"] and parts["count"] == STALLED_SPANS + LATER_SPANS
    assert outer["total"] - outer["self"] == parts["total"] == parts["self"]


def test_what_the_reserve_cannot_hold_is_counted(tmp_path):
    assert 0 < stall(tmp_path, 4_000_000) < 2 * (1_000_000 + LATER_SPANS)
    assert not answer("spans", tmp_path / "trace")["complete"]


@pytest.mark.parametrize("room, options", [(ROOM, ["--buffer-size=16M"]), ("200m", [])],
                         ids=["size-given", "little-room"])
def test_there_is_no_reserve(tmp_path, room, options):
    assert stall(tmp_path, STALLED_SPANS, *options, room=room) > 200_000
    assert len(list(tmp_path.glob("trace/stream_*"))) == 1


def test_the_reserve_gives_its_memory_back(tmp_path):
    """A request is answered before a drain, so the second answer follows one."""
    done = in_room(ROOM, '''"$0" record -o trace -- sh -c '
        kill -STOP $PPID; "$1" count 3000000; du -m /dev/shm; kill -CONT $PPID
        "$0" enable trace; "$0" enable trace; du -m /dev/shm' "$0" "$1"''',
                   program("processes"), cwd=tmp_path, preexec_fn=on_one_cpu)
    full_mib, drained_mib = (int(line.split()[0]) for line in done.stdout.splitlines())
    assert counts(tmp_path / "trace") == (3_000_000, 0) and full_mib > 55 and drained_mib < 20


def test_each_process_has_its_own(tmp_path):
    in_room(ROOM, '''"$0" record -o trace -- sh -c '
        kill -STOP $PPID; "$0" live-together 6 "$1"; kill -CONT $PPID' "$1" "$2"''',
            program("crowds"), COUNTS, cwd=tmp_path, preexec_fn=on_one_cpu)
    assert len(list(tmp_path.glob("trace/stream_*"))) == 2 * 6
    assert counts(tmp_path / "trace") == (6 * COUNTS, 0)


def test_it_is_recovered_from_the_buffers_and_from_a_core_file(tmp_path):
    mounted = ["sh", "-c", f'mount -t tmpfs -o size={ROOM} spur /dev/shm && "$@"; '
               'exec "$0" recover left -o whole', SPUR]
    with converse(*unshare("--mount"), *mounted, SPUR, "record", "-o", "left",
                  plain_program(tmp_path, "writers"), "bursts", 1, COUNTS, prepare=on_one_cpu,
                  cwd=tmp_path) as talk:
        process_id = talk.meet()
        recorder_id = int(Path(f"/proc/{process_id}/stat").read_text().split()[3])
        os.kill(recorder_id, signal.SIGSTOP)
        wait_until(lambda: all_threads_are("T", recorder_id))
        talk.advance()
        run("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "--readnever", "-p",
            process_id, "-ex", f"gcore {tmp_path / 'core'}")
        os.kill(process_id, signal.SIGKILL)
        await_exit(process_id)
        os.kill(recorder_id, signal.SIGKILL)
        talk.finish()
    check_counts(tmp_path / "whole")
    run(SPUR, "recover", tmp_path / "core", "-o", tmp_path / "from-core")
    check_counts(tmp_path / "from-core")
