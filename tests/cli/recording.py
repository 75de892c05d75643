"""Builds the programs in tests/programs, records them, and reads the result with Babeltrace."""
import functools
import json
import os
import platform
import re
import signal
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import pytest
from conftest import BUILD, LEFT_BUFFERS, ROOT, lacking, run

SPUR = BUILD / "spur"
PROGRAMS = ROOT / "tests" / "programs"
INCLUDE = f"-I{ROOT / 'include'}"
SHARED_TRACER = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lspur-tracer"]
STATIC_TRACER = [BUILD / "libspur-tracer.a"]
# Before 2.34, dlopen() and timers are not in libc itself.
OLD_GLIBC = ["-ldl", "-lrt"]
PATIENCE_S = 60
TRACER_SOURCES = ['-DSPUR_VERSION="0"', f"-I{ROOT / 'src'}", *(
    path for path in ROOT.glob("src/tracer/*/*.c") if path.parent.name != "bare")]

# SPUR_VARIANT names one of these. The programs then have a tracer of their own, built that way.
VARIANT = os.environ.get("SPUR_VARIANT")
VARIANTS = {
    "aarch64": (["aarch64-linux-gnu-gcc", "-O2"],
                "/usr/bin/qemu-aarch64 -L /usr/aarch64-linux-gnu"),
    "s390x": (["s390x-linux-gnu-gcc", "-O1"], "/usr/bin/qemu-s390x -L /usr/s390x-linux-gnu"),
    "threads": (["gcc", "-O1", "-g", "-fsanitize=thread", "-Wno-tsan"], "setarch -R"),
}

both_writers = pytest.mark.parametrize(
    "writer", [{}, {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"}], ids=["per-cpu", "per-thread"])

EVENT = re.compile(r"\[(\d+)\] (\S+): \{ cpu_id = (-?\d+), vpid = (\d+) \}, "
                   r"\{ vtid = (\d+) \}, \{ ?(.*) \}")
LOSS = re.compile(r"WARNING: Tracer discarded (\d+) events? between \[([\d.]+)\] and \[([\d.]+)\]")
SUMMARY = re.compile(r"spur: recorded (\d+) events?, lost (\d+), wrote [\d.]+ [KMG]iB to .+\n\Z")
COUNT = re.compile(r"source = (\d+), number = (\d+)")


@functools.cache
def linker():
    """The compiler and options with which a program can be linked to this build's tracer."""
    cache = (BUILD / "CMakeCache.txt").read_text()
    compiler = re.search(r"^CMAKE_C_COMPILER:\w+=(.*)", cache, re.M)[1]
    sanitized = re.search(r"^SPUR_SANITIZE:\w+=(ON|1|TRUE)", cache, re.M | re.I)
    return [compiler, "-pthread", *(["-fsanitize=address,undefined"] if sanitized else [])]


def build(output, *words):
    run(*linker(), "-O2", "-g", "-D_GNU_SOURCE", INCLUDE, *words, *OLD_GLIBC, "-o", output)
    return output


@functools.cache
def variant_tracer(folder):
    run(*VARIANTS[VARIANT][0], "-r", "-fPIC", "-D_GNU_SOURCE", INCLUDE, *TRACER_SOURCES,
        "-o", folder / "tracer.o")
    return folder / "tracer.o"


def variant_program(folder, name):
    compiler, launcher = VARIANTS[VARIANT]
    folder.mkdir(exist_ok=True)
    run(*compiler, "-pthread", "-D_GNU_SOURCE", INCLUDE, PROGRAMS / f"{name}.c",
        variant_tracer(folder), "-o", folder / f"{name}.elf")
    (folder / name).write_text(f'#!/bin/sh\nexec {launcher} "$0.elf" "$@"\n')
    (folder / name).chmod(0o755)
    return folder / name


@functools.cache
def program(name):
    # One for each of pytest's workers, so that none rewrites a program that another is running.
    folder = BUILD / "test-programs" / os.environ.get("PYTEST_XDIST_WORKER", "")
    folder.mkdir(parents=True, exist_ok=True)
    if VARIANT:
        return variant_program(folder / VARIANT, name)
    return build(folder / name, PROGRAMS / f"{name}.c", *SHARED_TRACER)


def plain_program(folder, name):
    """A static program with a tracer of its own, and so with no sanitizer, whatever the build."""
    run("gcc", "-static", "-pthread", "-D_GNU_SOURCE", INCLUDE, PROGRAMS / f"{name}.c",
        plain_tracer(), *OLD_GLIBC, "-o", folder / name)
    return folder / name


@functools.cache
def plain_tracer():
    if "-fsanitize=address,undefined" not in linker():
        return STATIC_TRACER[0]
    path = program("writers").parent / "plain-tracer.o"
    run("gcc", "-r", "-D_GNU_SOURCE", INCLUDE, *TRACER_SOURCES, "-o", path)
    return path


def counts(path):
    """The events and the losses that spur finds in a trace, which must be whole."""
    report = json.loads(run(SPUR, "check", "--json", path).stdout)
    assert not report["errors"] and not report["discarded_packets"]
    return report["events"], report["discarded_events"]


class Event(NamedTuple):
    clock_ns: int
    name: str
    cpu: int
    process: int
    thread: int
    fields: str


class Trace:
    """What Babeltrace reads. It must warn of nothing but losses, and spur must agree."""

    def __init__(self, path):
        options = ["--clock-cycles", "--clock-seconds", "--no-delta", "--fields=emf", path]
        done = run("babeltrace2", *options)
        self.events = []
        for line in done.stdout.splitlines():
            clock_ns, name, cpu, process, thread, fields = EVENT.fullmatch(line).groups()
            self.events.append(
                Event(int(clock_ns), name, int(cpu), int(process), int(thread), fields))
        self.losses = [LOSS.match(line) for line in done.stderr.splitlines()]
        assert all(self.losses), done.stderr
        self.lost = sum(int(loss[1]) for loss in self.losses)

        assert run(SPUR, "cat", *options).stdout.splitlines() == done.stdout.splitlines()
        assert counts(path) == (len(self.events), self.lost)

    def numbers(self):
        """For each source of a scenario, the numbers that were read, in order of time."""
        found = defaultdict(list)
        for event in self.events:
            source, number = COUNT.match(event.fields).groups()
            found[int(source)].append(int(number))
        return found

    def payloads(self):
        return [f"{event.name} {event.fields}".strip() for event in self.events]


def read_json(path, *options):
    """The events as spur reads them. Babeltrace must read as many, and warn only of losses."""
    events = [json.loads(line) for line in
              run(SPUR, "cat", "--to", "jsonl", *options, path).stdout.splitlines()]
    if not options and not (path / "metadata").read_text().startswith("\x1e"):
        done = run("babeltrace2", path)
        assert len(done.stdout.splitlines()) == len(events)
        assert all(line.startswith("WARNING: Tracer discarded")
                   for line in done.stderr.splitlines()), done.stderr
    return events


def record_json(path, *words, **more):
    run(SPUR, "record", "-o", path, *words, **more)
    return read_json(path)


def sessions(*name):
    return json.loads(run(SPUR, "sessions", "--json", *name).stdout)["sessions"]


def is_unbroken(numbers):
    return numbers == list(range(numbers[0], numbers[0] + len(numbers)))


@functools.cache
def unshare(*kinds):
    """The words that run a command in such namespaces of its own."""
    words = ["unshare", *kinds, *(["--map-root-user"] if os.geteuid() else [])]
    probe = ["mount", "-t", "tmpfs", "spur", "/dev/shm"] if "--mount" in kinds else ["true"]
    if run(*words, *probe, status=None).returncode:
        lacking(f"unshare {' '.join(kinds)} is not allowed here")
    return words


def in_room(size, script, *words, **options):
    """Run a script, whose $0 is spur, with a /dev/shm of its own."""
    return run(*unshare("--mount"), "sh", "-c",
               f"mount -t tmpfs -o size={size} spur /dev/shm && {script}", SPUR, *words, **options)


def record_in_room(size, folder, *words, **options):
    return in_room(size, '"$0" record -o trace "$@"', *words, cwd=folder, **options)


def need_buffers_per_cpu():
    glibc = tuple(map(int, platform.libc_ver()[1].split(".")))
    if platform.machine() not in ("x86_64", "aarch64") or glibc < (2, 35):
        pytest.skip("buffers are per thread here")


def on_one_cpu():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def finished(path, stderr):
    """Read a complete trace, and check it against the recorder's closing line."""
    trace = Trace(path)
    summary = SUMMARY.search(stderr)
    assert summary, stderr
    assert (int(summary[1]), int(summary[2])) == (len(trace.events), trace.lost)
    assert not (path / ".buffers").exists()
    assert not buffers_of(path).exists()
    return trace


def buffers_of(path):
    uuid = re.search(r'uuid = "(.+)"', (path / "metadata").read_text())[1]
    return Path(f"/dev/shm/spur-{uuid}")


def noted_buffers(path):
    return Path((path / ".buffers").read_text().removesuffix("\n"))


def record(folder, *command, options=(), **more):
    path = folder / "trace"
    done = run(SPUR, "record", "-o", path, *options, "--", *command, **more)
    trace = finished(path, done.stderr)
    trace.stdout = done.stdout
    return trace


class Conversation:
    """A running command whose scenario stops at each meet_test()."""

    def __init__(self, process):
        self.process = process

    def meet(self):
        """Wait for the next stop, and return the ID of the process that is there."""
        return int(self.process.stdout.readline())

    def resume(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def advance(self):
        self.resume()
        return self.meet()

    def finish(self, status=0):
        """Let the rest run freely, and return the standard error."""
        _, stderr = self.process.communicate(timeout=PATIENCE_S)
        assert self.process.returncode == status and "Sanitizer" not in stderr, stderr
        return stderr


@contextmanager
def converse(*command, env=None, prepare=lambda: None, **options):
    """Start a command in a session of its own, after calling prepare there."""
    def start():
        # A shell's "&" and nohup leave these ignored.
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        prepare()

    def kill():
        if process.returncode is None:
            with suppress(OSError):
                LEFT_BUFFERS.update(
                    link.resolve() for link in Path(f"/proc/{process.pid}/fd").iterdir())
            os.killpg(process.pid, signal.SIGKILL)

    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                          env={**os.environ, **(env or {})}, start_new_session=True,
                          preexec_fn=start, **options) as process:
        watchdog = threading.Timer(PATIENCE_S, kill)
        watchdog.start()
        try:
            yield Conversation(process)
        finally:
            watchdog.cancel()
            kill()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def thread_statuses(process_id):
    return [path.read_text() for path in Path(f"/proc/{process_id}/task").glob("*/status")]


def all_threads_are(state, process_id):
    return all(f"State:\t{state}" in status for status in thread_statuses(process_id))


def await_exit(process_id):
    def has_exited():
        try:
            return all_threads_are("Z", process_id)
        except OSError:
            return False

    wait_until(has_exited)
