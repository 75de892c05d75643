"""Programs that the command starts at some remove are recorded, or named with the cause."""
import os
import re
import signal

import pytest
from conftest import lacking, run
from recording import (SPUR, Trace, converse, counts, plain_program, program, record, unshare,
                       wait_until)
from traces import report


@pytest.mark.parametrize("script", [
    '"$0" count 7 &',
    'setsid -f sh -c \'sleep 0.3; exec "$0" count 7\' "$0"',
    '(for n in 1 2 4; do sleep 1.2; "$0" count $n; done) &',
], ids=["at-once", "detached", "again-and-again"])
@pytest.mark.parametrize("options", [[], ["--live"]], ids=["quiet", "live"])
def test_a_program_in_the_background_is_recorded(tmp_path, script, options):
    done = run(SPUR, "record", "-o", tmp_path, *options, "sh", "-c", script, program("processes"))
    assert counts(tmp_path) == (7, 0) and "still running" not in done.stderr


@pytest.mark.parametrize("standalone", [False, True], ids=["record", "output"])
@pytest.mark.parametrize("pause_ms", [0, 300])
def test_a_daemon_that_runs_another_program_is_recorded(tmp_path, standalone, pause_ms):
    words = ["env", f"SPUR_OUTPUT={tmp_path}"] if standalone else [SPUR, "record", "-o", tmp_path]
    run(*words, program("processes"), "daemon-exec", pause_ms)
    assert list(Trace(tmp_path).numbers().values()) == [[0], list(range(5))]


def test_a_descendant_that_stays_is_named(tmp_path):
    done = run(SPUR, "record", "-o", tmp_path, "sh", "-c", "sleep 100 >&- 2>&- & echo $!; exit 3",
               status=3)
    os.kill(int(done.stdout), signal.SIGKILL)
    assert f"not recorded from now on: sleep ({int(done.stdout)})" in done.stderr
    assert "is it built with" not in done.stderr
    assert not report("stats", tmp_path)["complete"]


def test_the_children_of_the_shell_before_are_not_waited_for(tmp_path):
    done = run("sh", "-c", 'sleep 100 >&- 2>&- & echo $!; exec "$@"', "sh", SPUR, "record", "-o",
               tmp_path, program("processes"), "count", 2)
    os.kill(int(done.stdout), signal.SIGKILL)
    assert re.fullmatch(r"spur: recorded 2 events.*\n", done.stderr)


def test_orphans_do_not_stay_as_zombies(tmp_path):
    with converse(SPUR, "record", "-o", tmp_path, "sh", "-c",
                  "sh -c 'sleep 0.1 & echo $!'; read line") as talk:
        orphan = talk.meet()
        wait_until(lambda: not os.path.exists(f"/proc/{orphan}"))
        talk.resume()
        talk.finish()


OWN_ROOM = ["sh", "-c", 'mount -t tmpfs spur /dev/shm && exec "$@"', "sh"]
NO_LIMIT = ["bash", "-c", 'ulimit -x unlimited; "$@"; true', "bash"]


@pytest.mark.parametrize("how, cause", [
    ("cleared", "without SPUR_SESSION in its environment"),
    ("cleared-and-closed", "without SPUR_SESSION in its environment"),
    ("cleared-and-unlimited", "without SPUR_SESSION in its environment"),
    ("cleared-unlimited-and-detached", "without SPUR_SESSION in its environment"),
    ("other-user-and-unlimited", "runs as another user"),
    ("container", "does not see the recorder's /dev/shm"),
    ("other-user", "runs as another user"),
])
def test_a_program_that_cannot_join_is_named(tmp_path, how, cause):
    if how.startswith("other-user") and os.geteuid():
        lacking("only root can change its user")
    app = plain_program(tmp_path, "processes")
    words = {
        "cleared": lambda: ["env", "-i"],
        "cleared-and-closed": lambda: [
            "python3", "-c", "import subprocess, sys; subprocess.run(sys.argv[1:], env={})"],
        "cleared-and-unlimited": lambda: [*NO_LIMIT, "env", "-i"],
        "cleared-unlimited-and-detached": lambda: [*NO_LIMIT, "setsid", "-f", "env", "-i"],
        "other-user-and-unlimited": lambda: [*NO_LIMIT, "setpriv", "--reuid=65534"],
        "container": lambda: [*unshare("--mount", "--pid", "--fork"), *OWN_ROOM],
        "other-user": lambda: ["setpriv", "--reuid=65534"],
    }[how]()
    tmp_path.chmod(0o755)
    for recorded in (0, 3):
        done = run(SPUR, "record", "-o", recorded, "sh", "-c", '$0; "$@"; "$@"',
                   f"{app} count 3" if recorded else "true", *words, "./processes", "count", 5,
                   cwd=tmp_path)
        [line] = re.findall(r"spur: processes \(\d+\) was not recorded: .*", done.stderr)
        assert cause in line and "is it built with" not in done.stderr
        found = report("stats", tmp_path / str(recorded))
        assert (found["events"], found["complete"]) == (recorded, False)


@pytest.mark.parametrize("words, cause", [(["env", "-i"], "without SPUR_SESSION"),
                                          (OWN_ROOM, "does not see the recorder's /dev/shm")])
def test_a_program_with_a_network_of_its_own_is_not_missed_in_silence(tmp_path, words, cause):
    done = run(SPUR, "record", "-o", tmp_path, "sh", "-c", '"$@"; true', "sh",
               *unshare("--mount", "--net"), *words, program("processes"), "count", 5)
    assert re.search(rf"a program \(\d+\) was not recorded: .*{cause}", done.stderr)
    assert "is it built with" not in done.stderr and not report("stats", tmp_path)["complete"]


def test_a_program_that_cannot_even_tell_says_so_itself(tmp_path):
    done = run(SPUR, "record", "-o", tmp_path, *unshare("--mount", "--net", "--pid", "--fork"),
               *OWN_ROOM, plain_program(tmp_path.parent, "processes"), "count", 5)
    assert "processes is not recorded: it does not see the recorder's /dev/shm" in done.stderr


def test_a_program_that_starts_after_the_recording_is_silent(tmp_path):
    done = run(SPUR, "record", "-o", tmp_path, "sh", "-c",
               '"$0" count 2; "$1" stop "$2"; "$0" count 3; env -i "$0" count 3',
               program("processes"), SPUR, tmp_path)
    assert counts(tmp_path) == (2, 0) and "not recorded" not in done.stderr


def test_a_new_program_in_an_attached_process_is_named(tmp_path):
    with converse(program("processes"), "exec-later") as talk:
        process_id = talk.meet()
        with converse(SPUR, "record", "-o", tmp_path, "--pid", process_id) as recording:
            assert "recording process" in recording.process.stderr.readline()
            talk.finish()
            assert f"process {process_id} ran another program" in recording.finish()
    found = report("stats", tmp_path)
    assert (found["events"], found["complete"]) == (1, False)


def test_a_program_without_the_tracer_gets_a_hint(tmp_path):
    assert record(tmp_path, "true").events == []
    assert "is it built with" in run(SPUR, "record", "-o", tmp_path / "again", "true").stderr
