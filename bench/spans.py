"""The time to sum up recorded spans, beside `spur check`, and what following them costs."""
import json
import os
import shutil
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import recording
import viewing
from reading import output_of, seconds_for, show, windows_of
from report import Row

SPANS = 5_000_000
ROUNDS = 9
MOST_COST = 3
MOST_WINDOW_SHARE = 0.1
LEAST_GAIN_OF_A_THREAD = 1.6
SETTLING_S, WATCHED_S = 9, 3
ENDED_TRACES = 3000
MOST_COST_OF_A_PAST = 1.5


def measure_trace(spur: str, title: str, trace: Path) -> list[Row]:
    jobs = {"check": ["check", "--threads=2"], "spans": ["spans", "--threads=2"],
            "alone": ["spans", "--threads=1"],
            "window": ["spans", "--threads=2"],
            "stats": ["stats", "--threads=2", "--of=duration"]}
    found = json.loads(output_of([spur, "spans", "--json", str(trace)]))
    if (found["spans"], found["complete"]) != (SPANS, True):
        raise RuntimeError(f"of {SPANS} spans, spur spans finds {found['spans']}")
    times = defaultdict(list)
    for bounds in windows_of(spur, trace, ROUNDS):
        for job, words in jobs.items():
            times[job].append(
                seconds_for([spur, *words, *(bounds if job == "window" else []), str(trace)]))
    check, spans, alone, window, stats = (median(times[job]) for job in jobs)
    return [Row(f"`spur spans`, {title}", show(spans), f"`spur check`, {show(check)}",
                f"{spans / check:.2f}", f"at most {MOST_COST}", spans / check <= MOST_COST),
            Row("gain of the second thread", show(spans), f"one thread, {show(alone)}",
                f"{alone / spans:.2f}", f"at least {LEAST_GAIN_OF_A_THREAD}",
                alone / spans >= LEAST_GAIN_OF_A_THREAD),
            Row("a window of 1 ms", show(window), f"the whole, {show(spans)}",
                f"{window / spans:.2f}", f"under {MOST_WINDOW_SHARE}",
                window / spans < MOST_WINDOW_SHARE),
            Row("`spur stats --of duration`", show(stats), f"`spur check`, {show(check)}",
                f"{stats / check:.2f}", "", True)]


def measure_summary(spur: str, trace: Path) -> Row:
    rounds = [[viewing.seconds_to_summarise(spur, trace, f"--threads={threads}")
               for threads in (1, 2)]
              for _ in range(ROUNDS // 2)]
    one, two = (median(seconds[side] for seconds in rounds) for side in (0, 1))
    return Row("the summary of `spur view`, two threads", show(two), f"one thread, {show(one)}",
               f"{one / two:.2f}", f"at least {LEAST_GAIN_OF_A_THREAD}",
               one / two >= LEAST_GAIN_OF_A_THREAD)


def processor_seconds(process: "subprocess.Popen[bytes]") -> float:
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat")) / 1e9


def follow(spur: str, app: Path, folder: Path, spans: int) -> dict[str, float]:
    """The share of a core that each command takes once it has caught up with a slow program."""
    recorder = subprocess.Popen(
        [spur, "record", "--blocking", "-o", str(folder / "live"), "--", str(app), "1", str(spans),
         str(SETTLING_S + WATCHED_S + 2)], stderr=subprocess.DEVNULL)
    followers = {job: subprocess.Popen([spur, job, "--follow", str(folder)],
                                       stdout=subprocess.DEVNULL)
                 for job in ("stats", "spans", "cat")}
    time.sleep(SETTLING_S + 1)
    before = {job: processor_seconds(process) for job, process in followers.items()}
    time.sleep(WATCHED_S)
    shares = {job: (processor_seconds(process) - before[job]) / WATCHED_S
              for job, process in followers.items()}
    if any(process.wait(120) for process in (recorder, *followers.values())):
        raise RuntimeError("following failed")
    shutil.rmtree(folder)
    return shares


def measure_following(build: Path, app: Path, folder: Path) -> list[Row]:
    spur = str(build / "spur")
    for name in "new", "long", "many":
        (folder / name).mkdir()
    recording.record(build, folder / "one", [], app, 1, 5)
    for number in range(ENDED_TRACES):
        copy = shutil.copytree(folder / "one", folder / "many" / f"sender-{number}")
        # With no UUID of their own, copies would be taken for pieces of one trace.
        lines = (copy / "metadata").read_text().splitlines(True)
        (copy / "metadata").write_text("".join(
            line for line in lines if not line.startswith("    uuid = ")))
    new = follow(spur, app, folder / "new", 0)
    return [Row(f"`spur {job} --follow`, after {title}", f"{share:.1%} of a core",
                f"a new trace, {new[job]:.1%}", f"{share / new[job]:.2f}",
                f"at most {MOST_COST_OF_A_PAST}", share / new[job] <= MOST_COST_OF_A_PAST)
            for title, name, spans in (("20 M events", "long", 10_000_000),
                                       (f"{ENDED_TRACES:,} ended traces", "many", 0))
            for job, share in follow(spur, app, folder / name, spans).items()]


def measure(build: Path, scratch: Path) -> list[Row]:
    folder = scratch / "spans"
    folder.mkdir()
    app = recording.compile_program("with_spans", folder, f"-L{build}", f"-Wl,-rpath,{build}",
                                    "-lspur-tracer", "-pthread")
    one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    recording.record(build, folder / "single", ["--blocking"], *one_cpu, app, 1, SPANS)
    recording.record(build, folder / "eight", ["--blocking", "--buffers=per-thread"], app, 8, SPANS)
    recording.record(build, folder / "shared", ["--blocking"], app, 8, SPANS)
    os.sync()
    rows = [row for title, name in (("10 M records in one stream", "single"),
                                    ("eight threads, a stream each", "eight"),
                                    ("eight threads, a stream for each CPU", "shared"))
            for row in measure_trace(str(build / "spur"), title, folder / name)]
    rows.append(measure_summary(str(build / "spur"), folder / "shared"))
    rows += measure_following(build, app, folder)
    shutil.rmtree(folder)
    return rows
