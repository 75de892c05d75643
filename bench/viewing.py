"""The time that spur view takes to answer its page, and the memory that it needs."""
import json
import random
import re
import subprocess
import time
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from reading import show
from report import Row

WIDTH = 1110
MOST_FIRST_S, MOST_JUMP_S, MOST_MOVE_S = 1.0, 0.2, 0.1
MOST_RESIDENT_MB = 512
# About 2% of the events begin a span, and more than that can end one.
PAIR = "kernel_event_1?,kernel_event_2*"
EXPECTED_WARNING = "do not name their thread"


def ask(url: str, route: str, **query: int | str) -> Any:
    with build_opener(ProxyHandler({})).open(f"{url}api/{route}?{urlencode(query)}") as response:
        return json.load(response)


def ask_first(url: str) -> Any:
    """The server refuses until the trace is open."""
    while True:
        try:
            return ask(url, "info")
        except OSError:
            time.sleep(0.005)


def seconds_to_show(url: str, begin: int, length: int) -> float:
    """What the page asks for when its view has changed: the timeline, and the table."""
    start = time.perf_counter()
    ask(url, "timeline", begin=begin, end=begin + length, width=WIDTH, count=20)
    events = ask(url, "events", at=begin, count=14)["events"]
    took = time.perf_counter() - start
    if not 0 <= events[0]["time"] - begin < 10**8:
        raise RuntimeError(f"the table starts at {events[0]['time']}, not at {begin}")
    return took


def row(work: str, took: float, most: float) -> Row:
    return Row(f"20 GB, `spur view`: {work}", show(took), "", "", f"under {show(most)}",
               took < most)


def seconds_to_summarise(spur: str, trace: Path, threads: int) -> float:
    start = time.perf_counter()
    with subprocess.Popen([spur, "view", "--no-cache", f"--threads={threads}", str(trace)],
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            assert process.stdout
            url = process.stdout.readline().strip()
            ask_first(url)
            while ask(url, "info")["percent"] < 100:
                time.sleep(0.02)
            return time.perf_counter() - start
        finally:
            process.terminate()


def use(url: str, start: float) -> list[Row]:
    info = ask_first(url)
    ask(url, "overview", width=WIDTH // 2)
    ask(url, "events", count=14)
    rows = [row("the first picture's data", time.perf_counter() - start, MOST_FIRST_S)]
    chance, begin, whole = random.Random(1), info["begin"], info["end"] - info["begin"]
    rows.append(row("a jump while it summarises, slowest of 10", max(
        seconds_to_show(url, begin + chance.randrange(whole - 10**10), 10**9) for _ in range(10)),
        MOST_JUMP_S))
    while (info := ask(url, "info"))["percent"] < 100:
        time.sleep(0.2)
    if any(EXPECTED_WARNING not in warning for warning in info["warnings"]):
        raise RuntimeError(f"the viewer warns: {info['warnings']}")
    rows.append(Row(f"20 GB, `spur view`: summarising, with {info['spans'] / 1e6:.0f} M spans",
                    show(time.perf_counter() - start), "", "", "", True))
    lengths = [whole >> shift for shift in range(1, 44)]
    rows.append(row("pan or zoom, at the slowest of 43 scales", max(
        median(seconds_to_show(url, begin + chance.randrange(whole - length - 10**10), length)
               for _ in range(5)) for length in lengths), MOST_MOVE_S))
    return rows


def measure(spur: str, trace: Path, scratch: Path) -> list[Row]:
    start = time.perf_counter()
    with subprocess.Popen([spur, "view", f"--pair={PAIR}", str(trace)], stdout=subprocess.PIPE,
                          env={"XDG_CACHE_HOME": str(scratch)}, text=True) as process:
        try:
            assert process.stdout
            rows = use(process.stdout.readline().strip(), start)
            peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        finally:
            process.terminate()
    resident = int(peak[0]) * 1024 / 1e6
    return [*rows, Row("20 GB, `spur view`: most resident memory", f"{resident:.0f} MB", "", "",
                       f"under {MOST_RESIDENT_MB} MB", resident < MOST_RESIDENT_MB)]
