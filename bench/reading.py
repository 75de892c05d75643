"""The time to read traces, beside Babeltrace."""
import hashlib
import json
import re
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import reading_traces
from reading_traces import Trace
from report import Row

ROUNDS = 3
OUR_RUNS_A_ROUND = 5
TIME_LIMIT_S = 600
START_ROUNDS = 300
LONGEST_START_MS = 3
MOST_RESIDENT_MB = 256
LEAST_GAIN_OF_TWO_THREADS = 1.6
# For each job: what it is called, the peer's job that it is set against, and the least ratio.
JOBS = {"check": ("`spur check`", "dummy", 60), "cat": ("`spur cat`", "text", 30),
        "sum": ("API, sum of all fields", "dummy", 20), "window": ("1 ms window", "trimmed", 200)}
HEADLINE_GAINS = {("LTTng mixed", "check"): 140, ("LTTng mixed", "cat"): 60,
                  ("LTTng mixed", "sum"): 25}

Command = list[str]
# One of our jobs, and another program's command for it.
Peer = tuple[str, Command]


def output_of(command: Command) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True,
                          timeout=TIME_LIMIT_S).stdout


def digest_of(command: Command) -> str:
    digest = hashlib.sha256()
    limited = ["timeout", str(TIME_LIMIT_S), *command]
    with subprocess.Popen(limited, stdout=subprocess.PIPE) as process:
        assert process.stdout
        while chunk := process.stdout.read(1 << 20):
            digest.update(chunk)
    if process.returncode != 0:
        raise RuntimeError(f"{' '.join(command)} failed")
    return digest.hexdigest()


def seconds_for(command: Command) -> float:
    """A timer keeps the limit, since waiting with a time-out polls, which blurs short times."""
    children: list[subprocess.Popen[bytes]] = []
    watchdog = threading.Timer(TIME_LIMIT_S, lambda: children[0].kill())
    watchdog.start()
    try:
        start = time.perf_counter()
        children.append(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        if children[0].wait() != 0:
            raise RuntimeError(f"{' '.join(command)} failed, or ran out of time")
        return time.perf_counter() - start
    finally:
        watchdog.cancel()


def resident_mb(command: Command) -> float:
    done = subprocess.run(["time", "--format=%M", *command], check=True, text=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return int(done.stderr.split()[-1]) * 1024 / 1e6


def bound(side: str, ns: int) -> str:
    return f"--{side}={ns // 10**9}.{ns % 10**9:09}"


def windows_of(spur: str, trace: Path, count: int) -> list[Command]:
    """Of 1 ms, spread evenly. Each starts at an event, since the program may wait."""
    # The range of `spur info` is that of the packets, which go on after the last event.
    span = json.loads(output_of([spur, "stats", "--json", str(trace)]))
    windows = []
    for step in range(1, count + 1):
        place = bound("begin", span["begin"] + (span["end"] - span["begin"]) * step // (count + 1))
        first = json.loads(output_of([spur, "cat", "--to=jsonl", "--limit=1", place, str(trace)]))
        windows.append([bound("begin", first["time"]), bound("end", first["time"] + 10**6)])
    return windows


def commands_for(build: Path, trace: Trace) -> tuple[dict[str, Command], dict[str, Command]]:
    spur, path = str(build / "spur"), str(trace.path)
    window, = windows_of(spur, trace.path, 1)
    peer = ["babeltrace2", str(trace.peer_path)]
    return ({"check": [spur, "check", "--threads=2", path],
             "cat": [spur, "cat", "--threads=2", path],
             "cat1": [spur, "cat", "--threads=1", path],
             "sum": [str(build / "example-sum"), path],
             "window": [spur, "cat", "--threads=2", *window, path]},
            {"dummy": [*peer, "-o", "dummy"], "text": peer, "trimmed": [*peer, *window]})


def check_agreement(trace: Trace, ours: dict[str, Command], theirs: dict[str, Command]) -> None:
    for job, peer_job in (("cat", "text"), ("window", "trimmed")):
        if digest_of(ours[job]) != digest_of(theirs[peer_job]):
            raise RuntimeError(f"{trace.name}: {job} prints other text than Babeltrace")
    if not output_of(ours["window"]):
        raise RuntimeError(f"{trace.name}: the window is empty")
    for job in ("check", "sum"):
        if not re.match(f"{trace.events} events", output_of(ours[job])):
            raise RuntimeError(f"{trace.name}: {job} does not count {trace.events} events")


def show(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def measure_trace(build: Path, trace: Trace, peers: Sequence[Peer]) -> list[Row]:
    ours, theirs = commands_for(build, trace)
    check_agreement(trace, ours, theirs)
    for number, (_, words) in enumerate(peers):
        theirs[f"peer {number}"] = [str(trace.path) if word == "{}" else word for word in words]
    times = defaultdict(list)
    # Turn by turn, so that a slow spell of the machine falls on both sides.
    for _ in range(ROUNDS):
        for job, command in [*theirs.items(), *[*ours.items()] * OUR_RUNS_A_ROUND]:
            times[job].append(seconds_for(command))
    took = {job: median(values) for job, values in times.items()}

    rows = []
    for job, (title, peer_job, least) in JOBS.items():
        least = least if trace.is_tuned_for else least // 2
        least = HEADLINE_GAINS.get((trace.name, job), least)
        ratio = took[peer_job] / took[job]
        rows.append(Row(f"{trace.name}: {title}", show(took[job]),
                        f"Babeltrace {peer_job}, {show(took[peer_job])}", f"{ratio:.0f}",
                        f"at least {least}", ratio >= least))
    for number, (job, words) in enumerate(peers):
        peer_s = took[f"peer {number}"]
        rows.append(Row(f"{trace.name}: {JOBS[job][0]}", show(took[job]),
                        f"`{' '.join([Path(words[0]).name, *words[1:]])}`, {show(peer_s)}",
                        f"{peer_s / took[job]:.0f}", "", True))
    gain = took["cat1"] / took["cat"]
    rows.append(Row(f"{trace.name}: `spur cat`, two threads", show(took["cat"]),
                    f"one thread, {show(took['cat1'])}", f"{gain:.2f}",
                    f"at least {LEAST_GAIN_OF_TWO_THREADS}", gain >= LEAST_GAIN_OF_TWO_THREADS))
    resident = max(map(resident_mb, ours.values()))
    rows.append(Row(f"{trace.name}: most resident memory", f"{resident:.0f} MB", "", "",
                    f"under {MOST_RESIDENT_MB} MB", resident < MOST_RESIDENT_MB))
    return rows


def measure_start(build: Path) -> Row:
    commands = [str(build / "spur"), "--version"], ["true"]
    times = [[seconds_for(command) for command in commands] for _ in range(START_ROUNDS)]
    ours, least = (median(column) for column in zip(*times))
    return Row("`spur --version`", f"{ours * 1000:.1f} ms", f"`true`, {least * 1000:.1f} ms",
               f"{ours / least:.1f}", f"under {LONGEST_START_MS} ms",
               ours * 1000 < LONGEST_START_MS)


def measure(build: Path, scratch: Path, peers: Sequence[Peer] = ()) -> list[Row]:
    """The further peers read the first trace."""
    rows: list[Row] = []
    for trace in [*reading_traces.make(scratch), reading_traces.record_with_spur(build, scratch)]:
        print(f"  {trace.name}", file=sys.stderr)
        rows += measure_trace(build, trace, () if rows else peers)
    return [*rows, measure_start(build)]
