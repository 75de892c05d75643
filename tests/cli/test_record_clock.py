"""Every process's events get true times, whatever its own clocks read."""
import time

import pytest
from conftest import run
from recording import SPUR, both_writers, plain_program, program, read_json, unshare

SHIFTS = {"ahead": ["--boottime=86400", "--monotonic=86400"], "behind": ["--boottime=-20"],
          "a-little": ["--boottime=1"]}
each_shift = pytest.mark.parametrize("shift", SHIFTS.values(), ids=SHIFTS)
NO_PROC = ["sh", "-c", 'mount -t tmpfs spur /proc && exec "$@"', "sh"]


def check_dates(path, stdout, count):
    """The command has printed the date before each run of two events, and after the last."""
    dates = list(map(int, stdout.split()))
    times = [event["time"] for event in read_json(path)]
    assert len(times) == 2 * count == 2 * (len(dates) - 1)
    for turn in range(count):
        assert dates[turn] < times[2 * turn] < times[2 * turn + 1] < dates[turn + 1]


@each_shift
@both_writers
@pytest.mark.parametrize("has_proc", [True, False], ids=["proc", "no-proc"])
def test_a_child_in_a_time_namespace(tmp_path, shift, writer, has_proc):
    inside = [*unshare("--time", "--fork", "--mount"), *shift, *([] if has_proc else NO_PROC)]
    done = run(SPUR, "record", "-o", "trace", "sh", "-c",
               'for how in env "$@" env; do date +%s%N; eval "$how $0 count 2"; done; date +%s%N',
               plain_program(tmp_path, "processes"), " ".join(f"'{word}'" for word in inside),
               env=writer, cwd=tmp_path)
    check_dates(tmp_path / "trace", done.stdout, 3)


@each_shift
def test_a_recorder_in_a_time_namespace(tmp_path, shift):
    """The program is in two recordings, of which only the inner shares its namespace."""
    done = run(SPUR, "record", "-o", "outer", *unshare("--time", "--fork"), *shift, SPUR, "record",
               "-o", "inner", "sh", "-c", 'date +%s%N; "$0" count 2; date +%s%N',
               program("processes"), cwd=tmp_path)
    for name in ("outer", "inner"):
        check_dates(tmp_path / name, done.stdout, 1)


def test_a_process_that_enters_a_time_namespace(tmp_path):
    script = """unshare --time --boottime=500 sleep 100 & holder=$!
        until grep -q 500 /proc/$holder/timens_offsets; do sleep 0.01; done
        date +%s%N; "$0" enter-time-namespace 3</proc/$holder/ns/time_for_children; date +%s%N
        kill $holder"""
    done = run(*unshare("--mount"), SPUR, "record", "-o", "trace", "sh", "-c", script,
               plain_program(tmp_path, "crowds"), cwd=tmp_path)
    check_dates(tmp_path / "trace", done.stdout, 1)


@pytest.mark.parametrize("what, later_s", [("suspend", 3600), ("set-date", 0)])
@pytest.mark.parametrize("has_proc", [True, False], ids=["proc", "no-proc"])
def test_a_suspend_counts_and_a_new_date_does_not(tmp_path, what, later_s, has_proc):
    """The program stands in for the kernel's clocks. The guest of test-kernel really sleeps."""
    start_ns = time.time_ns()
    run(SPUR, "record", "-o", "trace", *([] if has_proc else [*unshare("--mount"), *NO_PROC]),
        plain_program(tmp_path, "clocks"), what, 3600, cwd=tmp_path)
    first, second = [event["time"] for event in read_json(tmp_path / "trace")]
    assert start_ns < first < second - later_s * 10**9 < time.time_ns()
