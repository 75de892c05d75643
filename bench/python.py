"""The Python package, beside Babeltrace's bindings."""
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

import reading_traces
from python_jobs import LOOPED_EVENTS
from reading import seconds_for, show
from recording import check_count
from report import Row

ROUNDS = 7
SPANS = 2_000_000
MOST_COST_OF_TABLES = 4
MOST_SPAN_NS = 500
LEAST_GAINS = {"tables": ("all events into Arrow tables", 400),
               "loop": ("a loop over events and fields", 30),
               "old": ("the same through `spurtrace.bt2`", 10)}


def do(build: Path, job: str, operand: object, *before: object) -> tuple[float, int]:
    command = [*before, sys.executable, Path(__file__).with_name("python_jobs.py"), job, operand]
    done = subprocess.run(list(map(str, command)), check=True, capture_output=True,
                          env={**os.environ, "PYTHONPATH": str(build / "python")})
    seconds, answer = done.stdout.split()
    return float(seconds), int(answer)


def measure(build: Path, scratch: Path) -> list[Row]:
    trace, recorded = reading_traces.make(scratch)[0], scratch / "python"
    peer_s, expected = do(build, "bt2", trace.path)
    times = defaultdict(list)
    for _ in range(ROUNDS):
        for job in LEAST_GAINS:
            seconds, answer = do(build, job, trace.path)
            times[job].append(seconds)
            if answer != (4 if job == "tables" else expected):
                raise RuntimeError(f"{job} gives {answer}, and the bindings {expected}")
        times["check"].append(seconds_for([str(build / "spur"), "check", str(trace.path)]))
        times["off"].append(do(build, "spans", SPANS)[0])
        times["on"].append(do(build, "spans", SPANS, build / "spur", "record", "-o", recorded,
                              "--")[0])
        check_count(recorded, 2 * SPANS)
        shutil.rmtree(recorded)
    took = {job: median(values) for job, values in times.items()}
    peer_rate, rows = LOOPED_EVENTS / peer_s, []
    for job, (title, least) in LEAST_GAINS.items():
        rate = (trace.events if job == "tables" else LOOPED_EVENTS) / took[job]
        rows.append(Row(title, f"{rate / 1e6:.2f} M/s", f"bt2, {peer_rate / 1e6:.3f} M/s",
                        f"{rate / peer_rate:.0f}", f"at least {least}", rate / peer_rate >= least))
    cost = took["tables"] / took["check"]
    on_ns, off_ns = (took[job] / SPANS * 1e9 for job in ("on", "off"))
    return [*rows,
            Row("those tables", show(took["tables"]), f"`spur check`, {show(took['check'])}",
                f"{cost:.2f}", f"at most {MOST_COST_OF_TABLES}", cost <= MOST_COST_OF_TABLES),
            Row("a span with a field, recorded", f"{on_ns:.0f} ns",
                f"not recorded, {off_ns:.0f} ns",
                "", f"under {MOST_SPAN_NS} ns", on_ns < MOST_SPAN_NS)]
