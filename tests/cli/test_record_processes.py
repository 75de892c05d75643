"""Children, daemons, deaths and SPUR_OUTPUT."""
import os
import resource
import signal

import pytest
from conftest import run
from recording import SPUR, Trace, both_writers, converse, finished, program, record

both_recorders = pytest.mark.parametrize("standalone", [False, True], ids=["record", "output"])


def launcher(standalone, path):
    return ["env", f"SPUR_OUTPUT={path}"] if standalone else [SPUR, "record", "-o", path, "--"]


def record_with(standalone, folder, *command, **options):
    """The trace's path is relative, which must not mislead a child in another directory."""
    done = run(*launcher(standalone, "trace"), *command, cwd=folder, **options)
    return finished(folder / "trace", done.stderr)


@both_recorders
@both_writers
@pytest.mark.parametrize("how", ["fork", "clone"])
def test_children_are_followed(tmp_path, standalone, writer, how):
    trace = record_with(standalone, tmp_path, program("processes"), how, 40, 300, env=writer)
    assert list(trace.numbers().values()) == 41 * [list(range(300))]
    for event in trace.events:
        assert event.process == event.thread and f"source = {event.thread}," in event.fields
    assert len(list(tmp_path.glob("trace/stream_*"))) <= 5 * os.cpu_count()


@both_recorders
def test_exec_is_followed(tmp_path, standalone):
    trace = record_with(standalone, tmp_path, program("processes"), "exec", 3)
    assert list(trace.numbers().values()) == [list(range(3)), list(range(5))]


def test_programs_under_a_shell_share_one_trace(tmp_path):
    trace = record(tmp_path, "sh", "-c", '"$0" count 9 & "$1" flood 1 4; wait; "$0" count 2',
                   program("processes"), program("writers"))
    assert sorted(map(len, trace.numbers().values())) == [2, 4, 9]
    assert (tmp_path / "trace" / "metadata").read_text().count("test:count") == 1


@both_recorders
def test_a_daemon_is_recorded_to_its_end(tmp_path, standalone):
    with converse(*launcher(standalone, tmp_path), program("processes"), "daemon", 50000) as talk:
        talk.meet()
        if standalone:
            talk.process.wait()
        else:
            assert "the command has ended" in talk.process.stderr.readline()
        assert finished(tmp_path, talk.finish()).numbers() == {0: list(range(50000))}


def test_an_interrupt_ends_the_wait_for_a_daemon(tmp_path):
    with converse(*launcher(False, tmp_path), program("processes"), "daemon", 50000) as talk:
        talk.meet()
        assert "the command has ended" in talk.process.stderr.readline()
        talk.process.send_signal(signal.SIGINT)
        talk.process.wait()
        assert finished(tmp_path, talk.finish()).numbers() == {0: [0]}


@both_recorders
@both_writers
def test_a_killed_program_keeps_its_last_event(tmp_path, standalone, writer):
    trace = record_with(standalone, tmp_path, program("processes"), "die", 20000, 9, env=writer,
                        status=-9 if standalone else 128 + 9)
    assert list(trace.numbers().values()) == [list(range(20000))]


@both_writers
def test_death_in_the_middle_of_an_event(tmp_path, writer):
    trace = record(tmp_path, program("processes"), "kill-children", 40, 600, env=writer,
                   options=["--blocking", "--buffer-size", "32K"])
    numbers = trace.numbers()
    assert len(numbers) == 40
    for line in trace.stdout.splitlines():
        child, emitted = map(int, line.split())
        assert numbers[child] in (list(range(emitted)), list(range(emitted + 1)))


@both_writers
def test_a_program_that_can_open_no_file(tmp_path, writer):
    trace = record(tmp_path, program("processes"), "lose-access", 30000, env=writer)
    assert list(trace.numbers().values()) == [list(range(30000))]


@both_writers
def test_a_program_that_can_map_no_buffer(tmp_path, writer):
    trace = record(tmp_path, program("processes"), "lose-memory", 500, env=writer)
    assert (trace.events, trace.lost) == ([], 500)


@pytest.mark.parametrize("options", [[], ["--flight", "--where=number % 9", "--max-disk=1M"]])
@pytest.mark.parametrize("stride", [1, 30, 900])
def test_a_program_that_overwrites_its_buffers(tmp_path, stride, options):
    for seed in range(8):
        done = run(SPUR, "record", "-o", tmp_path / str(seed), "--buffer-size=64K", *options,
                   program("processes"), "scribble", seed, stride, status=None)
        assert done.returncode == ("overwritten its trace buffers" in done.stderr)
        assert "spur: recorded" in done.stderr


def test_a_full_disk(tmp_path):
    with converse(SPUR, "record", "-o", tmp_path, "--blocking", "--buffer-size=64K", "--",
                  program("writers"), "bursts", 1, 50000) as talk:
        talk.meet()
        resource.prlimit(talk.process.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
        stderr = talk.finish(status=1)
    assert "cannot write the trace: File too large" in stderr
    trace = finished(tmp_path, stderr)
    assert trace.events and trace.lost and len(trace.events) + trace.lost == 50000


def test_the_trace_is_complete_when_the_program_exits(tmp_path):
    with converse(program("processes"), "count", 100000,
                  env={"SPUR_OUTPUT": str(tmp_path), "PATH": ""}) as talk:
        talk.process.wait()
        assert not (tmp_path / ".buffers").exists()
        assert len(Trace(tmp_path).events) == 100000


def test_programs_with_one_output_share_a_recording(tmp_path):
    command = [*launcher(True, tmp_path), program("writers"), "bursts", 1]
    with converse(*command, 3) as first, converse(*command, 4) as second:
        first.meet()
        second.meet()
        second.resume()
        second.meet()
        second.resume()
        assert len(finished(tmp_path, first.finish() + second.finish()).events) == 7


@pytest.mark.parametrize("place, cause", [(".", "not empty"), ("notes/trace", "Not a directory")])
def test_the_program_runs_on_without_its_output(tmp_path, place, cause):
    (tmp_path / "notes").write_text("keep")
    done = run(*launcher(True, place), program("processes"), "count", 5, cwd=tmp_path)
    assert done.stderr.count("\n") == 1 and done.stderr.endswith(f"{cause}; not recording\n")
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]


def test_a_program_that_nobody_records_is_silent(tmp_path):
    done = run(program("processes"), "count", 5, cwd=tmp_path,
               env={"SPUR_SESSION": "ended", "SPUR_OUTPUT": ""})
    assert done.stderr == "" and not list(tmp_path.iterdir())
