"""Attaching, parallel sessions and steering."""
import os
import re
import shutil
import signal
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from conftest import lacking, run
from recording import (PROGRAMS, SHARED_TRACER, SPUR, STATIC_TRACER, Trace, all_threads_are,
                       both_writers, build, converse, counts, finished, is_unbroken, noted_buffers,
                       program, read_json, sessions, wait_until)
from test_macros import compile_object
from test_record_processes import both_recorders, launcher

NOBODY = 65534


@contextmanager
def attached(process_id, path, *options):
    with converse(SPUR, "record", "--pid", process_id, "-o", path, *options) as recording:
        assert "recording process" in recording.process.stderr.readline()
        yield recording


def traits(process_id):
    """What tracing might leave behind in a process."""
    folder = Path(f"/proc/{process_id}")
    return (sorted(os.listdir(folder / "fd")), os.listdir(folder / "task"),
            re.findall(r"/dev/shm/\S+", (folder / "maps").read_text()),
            re.findall(r"Sig[BIC].*", (folder / "status").read_text()),
            (folder / "coredump_filter").read_text())


@both_writers
def test_attaching_leaves_the_process_as_it_was(tmp_path, spur, writer):
    with converse(program("steered"), "rounds", env=writer) as talk:
        process_id = talk.meet()
        before = traits(process_id)
        for turn in range(3):
            path = tmp_path / str(turn)
            with attached(process_id, path) as recording:
                talk.advance()
                talk.advance()
                if turn:
                    spur("stop", path)
                else:
                    recording.process.send_signal(signal.SIGINT)
                numbers = finished(path, recording.finish()).numbers()
            assert list(numbers.values()) == 3 * [[3 * turn, 3 * turn + 1]]
            talk.advance()
            assert traits(process_id) == before
        talk.finish()


def test_children_of_an_attached_process_are_followed_to_its_end(tmp_path):
    with converse(program("steered"), "rounds", 1) as talk:
        with attached(talk.meet(), tmp_path) as recording:
            talk.advance()
            talk.advance()
            talk.finish()
            trace = finished(tmp_path, recording.finish())
    assert trace.numbers()[0] == [0, 1] and len({event.process for event in trace.events}) == 2


@pytest.mark.parametrize("compiler", ["clang", "g++"])
def test_a_plug_in_that_is_loaded_while_attached(tmp_path, compiler):
    code = compile_object(tmp_path, compiler, PROGRAMS / "logs.c", "-O2", "-Dmain=visit")
    plugin = build(tmp_path / "plugin.so", "-shared", code, *SHARED_TRACER, "-lstdc++")
    with converse(program("steered"), "load", env={"PLUGIN": str(plugin)}) as talk:
        with attached(talk.meet(), tmp_path / "trace", "--where=order_id == 12") as recording:
            talk.finish()
            recording.finish()
    assert [event["message"] for event in read_json(tmp_path / "trace")] == 2 * [
        "retry 12 of /cart, 0 12 a,b"]


def test_many_sessions_at_once(tmp_path):
    outer, inner = tmp_path / "outer", tmp_path / "inner"
    with converse(SPUR, "record", "-o", outer, "--event=init:*", SPUR, "record", "-o", inner,
                  "--level=info", "--flight", program("steered"), "rounds") as talk, \
            ExitStack() as stack:
        process_id = talk.meet()
        talk.advance()
        recordings = [stack.enter_context(attached(
            process_id, tmp_path / str(n), "--where", f"number == {n} && source == {n % 3}"))
            for n in range(1, 9)]
        for _ in range(8):
            talk.advance()
        talk.finish()
        for n, recording in enumerate(recordings, 1):
            assert finished(tmp_path / str(n), recording.finish()).numbers() == {n % 3: [n]}
    assert Trace(outer).numbers() == {0: list(range(9))}
    assert Trace(inner).numbers() == {0: list(range(9)), 1: list(range(9))}


@both_writers
def test_sessions_come_and_go_under_busy_writers(tmp_path, spur, writer):
    with converse(program("steered"), "busy", env=writer) as talk:
        process_id = talk.meet()
        for turn in range(8):
            path = tmp_path / str(turn)
            options = ["--where=number % 64 == 0"] if turn % 2 else ["--flight", "--buffer-size=8K"]
            with attached(process_id, path, "--buffers=per-thread" if turn % 4 < 2 else
                          "--buffers=per-cpu", *options) as recording:
                wait_until(lambda: "written" in spur("sessions", path).stdout)
                spur("stop", path)
                recording.finish()
            counts(path)
        talk.finish()
    for numbers in Trace(tmp_path / "1").numbers().values():
        assert is_unbroken([number // 64 for number in numbers])


@both_recorders
def test_starting_wide_and_narrowing_down(tmp_path, spur, standalone):
    with converse(*launcher(standalone, tmp_path), program("steered"), "close-everything") as talk:
        talk.meet()
        for words in [["enable"], ["disable", "--level=debug"], ["disable", "--event=init:*"],
                      ["disable"], ["enable", "--event=test:d*"], ["enable", "--level=5"]]:
            assert not spur(*words, tmp_path).stderr
            talk.advance()
        assert 'no event matches "net:*"' in spur("enable", tmp_path, "--event=net:*").stderr
        spur("enable", tmp_path, "--where", "source == 0", status=int(standalone))
        talk.advance()
        spur("stop", tmp_path)
        numbers = Trace(tmp_path).numbers()
        talk.advance()
        talk.finish()
    assert numbers == {0: [0, 1, 5, 6], 1: [0, 1, 2], 2: [0, 4, 5] + [6] * standalone}


def test_the_control_api(tmp_path, spur):
    done = spur("record", "-o", "trace", "--flight", program("steered"), "steer", cwd=tmp_path)
    assert Trace(done.stdout.strip()).numbers() == {0: [0, 1, 2, 6, 8]}
    assert Trace(tmp_path / "trace").numbers() == {0: [0, 1, 2, 6, 8, 9]}


def starting(folder, process_id):
    return converse(program("steered"), "start", process_id, cwd=folder,
                    env={"PATH": f"{SPUR.parent}:{os.environ['PATH']}"})


def test_a_program_starts_its_own_recording(tmp_path):
    with starting(tmp_path, 0) as talk:
        stderr = talk.finish()
    assert stderr.startswith("trace: another recording is writing there\n")
    assert finished(tmp_path / "trace", stderr).numbers() == {0: [2, 4]}


@pytest.mark.parametrize("ends_first", [False, True])
def test_a_program_attaches_to_another(tmp_path, ends_first):
    with converse(program("steered"), "rounds") as other, starting(tmp_path, other.meet()) as talk:
        talk.meet()
        for _ in range(5):
            other.advance()
        if ends_first:
            other.finish()
            wait_until(lambda: not (tmp_path / "trace" / ".buffers").exists())
        assert finished(tmp_path / "trace", talk.finish()).numbers() == {1: [0, 1, 2, 4]}


@both_recorders
@pytest.mark.parametrize("size", [0, 4096, 1 << 17, "rings"])
def test_truncated_buffers_are_reported(tmp_path, standalone, size):
    with converse(*launcher(standalone, tmp_path), program("steered"), "rounds") as talk:
        process_id = talk.meet()
        talk.advance()
        buffers = noted_buffers(tmp_path)
        if size == "rings":
            size = max(int(offset, 16) for offset in re.findall(
                rf"rw-s (\w+) .*{buffers}", Path(f"/proc/{process_id}/maps").read_text()))
        os.truncate(buffers, size)
        os.kill(process_id, signal.SIGKILL)
        stderr = talk.finish(status=-signal.SIGKILL if standalone else 128 + signal.SIGKILL)
    assert "has overwritten its trace buffers" in stderr
    assert not finished(tmp_path, stderr).events


def test_deleted_buffers_are_reported(tmp_path, spur):
    script = '"$0" flood 2; rm "$SPUR_SESSION"; "$0" flood 5'
    done = spur("record", "-o", tmp_path, "sh", "-c", script, program("steered"), status=1)
    assert "was deleted while recording" in done.stderr
    assert finished(tmp_path, done.stderr).numbers() == {1: [0], 0: [0, 1]}


def test_counts_buffer_by_buffer(tmp_path, spur):
    with converse(SPUR, "record", "-o", tmp_path, "--buffer-size=16K", "--buffers=per-thread",
                  program("writers"), "bursts", 1, 5000) as talk:
        process_id = talk.meet()
        talk.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: all_threads_are("T", talk.process.pid))
        talk.advance()

        def session():
            [found] = [item for item in sessions() if item["directory"] == str(tmp_path)]
            return found

        [buffer] = session()["buffers"]
        assert (buffer["pid"], buffer["cpu"], buffer["read"]) == (process_id, -1, 0)
        assert buffer["lost"] and buffer["written"] + buffer["lost"] == 5000
        assert re.search(rf"discard +{buffer['written']} +0 +0 +{buffer['lost']}\n",
                         spur("sessions", session()["id"][:13]).stdout)
        talk.process.send_signal(signal.SIGCONT)
        wait_until(lambda: session()["buffers"][0]["read"] > 0)
        assert finished(tmp_path, talk.finish()).lost == buffer["lost"]
    assert "no recording" in spur("stop", tmp_path, status=1).stderr


@pytest.mark.parametrize("scenario, reason", [(None, "no tracepoints"),
                                              ("close-everything", "closed its tracer's")])
def test_a_refusal_to_attach_says_why(tmp_path, spur, scenario, reason):
    command = [program("steered"), scenario] if scenario else ["sh", "-c", "echo $$; read line; :"]
    with converse(*command) as talk:
        assert reason in spur("record", "--pid", talk.meet(), cwd=tmp_path, status=1).stderr
        talk.finish()
    assert not list(tmp_path.iterdir())


def test_users_and_privileges():
    if os.geteuid() != 0:
        lacking("only root can be two users")
    as_nobody = {"user": NOBODY, "group": NOBODY, "extra_groups": [],
                 "env": {"ASAN_OPTIONS": "detect_leaks=0"}}
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        os.chown(folder, NOBODY, NOBODY)
        own_spur = shutil.copy(SPUR, folder)
        app = build(folder / "app", PROGRAMS / "steered.c", *STATIC_TRACER)
        app.chmod(0o755)

        run(own_spur, "record", "-o", folder / "own", app, "flood", 5, **as_nobody)
        assert len(read_json(folder / "own")) == 6

        with converse(app, "rounds", **as_nobody) as talk:
            with attached(talk.meet(), folder / "by-root") as recording:
                talk.advance()
                talk.finish()
                assert len(finished(folder / "by-root", recording.finish()).events) == 3

        with converse(SPUR, "record", "-o", folder / "roots", app, "rounds") as talk:
            assert "only its owner and root" in run(
                own_spur, "record", "--pid", talk.meet(), status=1, **as_nobody).stderr
            assert "no recording" in run(own_spur, "stop", folder / "roots", status=1,
                                         **as_nobody).stderr
            talk.finish()

        os.chown(app, NOBODY, NOBODY)
        app.chmod(0o4755)
        run(SPUR, "record", "-o", folder / "guarded", "env", f"SPUR_OUTPUT={folder / 'stray'}",
            "sh", "-c", '"$0" flood 5 9; :', app)
        assert not read_json(folder / "guarded") and not (folder / "stray").exists()
