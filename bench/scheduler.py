"""`spur threads` and `spur why`, beside `spur check` and `perf sched latency`.

The scheduler's events are those of a whole machine, so they are recorded in the QEMU guest of the
tests. They are read on this machine.
"""
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

from reading import Command, output_of, resident_mb, seconds_for, show
from report import Row

ROOT = Path(__file__).resolve().parents[1]
ROUNDS = 9
MOST_COSTS = {"threads": 4, "why": 6}
LEAST_GAIN_OVER_PERF = 10
MOST_GROWTH_OF_MEMORY = 2
# The first run makes about 10 M events.
SCRIPT = """
spur record --scheduler --buffer-size 64M -o large -- server 54000
spur record --scheduler --buffer-size 64M -o small -- server 5000
perf sched record -m 64M -o perf.data -- server 5000
"""


def record(build: Path, folder: Path) -> None:
    server = folder / "server"
    subprocess.run([os.environ.get("CC", "cc"), "-O2", f"-I{ROOT / 'include'}", "-pthread",
                    ROOT / "bench/scheduler/server.c", build / "libspur-tracer.a", "-o", server],
                   check=True)
    subprocess.run([sys.executable, ROOT / "tests/kernel/guest.py", build, folder, server],
                   input=SCRIPT, text=True, check=True)


def measure(build: Path, scratch: Path) -> list[Row]:
    folder = scratch / "scheduler"
    folder.mkdir()
    record(build, folder)
    spur, large, small = str(build / "spur"), str(folder / "large"), str(folder / "small")
    checked = json.loads(output_of([spur, "check", "--json", large]))
    if not checked["complete"]:
        raise RuntimeError(f"the recording is incomplete: {checked}")
    jobs: dict[str, Command] = {
        **{job: [spur, job, "--threads=2", large] for job in ("check", *MOST_COSTS)},
        "small": [spur, "threads", "--threads=2", small],
        "perf": ["perf", "sched", "latency", "-f", "-i", str(folder / "perf.data")]}
    rounds = [{job: seconds_for(command) for job, command in jobs.items()} for _ in range(ROUNDS)]
    seconds = {job: median(times[job] for times in rounds) for job in jobs}
    rows = []
    for job, most in MOST_COSTS.items():
        cost = seconds[job] / seconds["check"]
        much, little = (resident_mb([spur, job, "--threads=2", trace]) for trace in (large, small))
        rows += [Row(f"`spur {job}`, {checked['events'] / 1e6:.1f} M events", show(seconds[job]),
                     f"`spur check`, {show(seconds['check'])}", f"{cost:.2f}", f"at most {most}",
                     cost <= most),
                 Row("its memory", f"{much:.0f} MB", f"on a tenth of them, {little:.0f} MB",
                     f"{much / little:.2f}", f"at most {MOST_GROWTH_OF_MEMORY}",
                     much / little <= MOST_GROWTH_OF_MEMORY)]
    gain = seconds["perf"] / seconds["small"]
    shutil.rmtree(folder)
    return [*rows, Row("`spur threads`, 40,000 requests", show(seconds["small"]),
                       f"`perf sched latency`, {show(seconds['perf'])}", f"{gain:.1f}x as fast",
                       f"at least {LEAST_GAIN_OVER_PERF}x", gain >= LEAST_GAIN_OVER_PERF)]
