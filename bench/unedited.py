"""Programs that nobody has edited, beside uftrace and LTTng."""
import json
import os
import re
import shutil
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import lttng
from recording import bytes_in, check_count, compile_program, record, run
from report import Row

SOURCE = Path(__file__).resolve().with_suffix("") / "calls.c"
ROUNDS = 9
CALLS = 4_000_000
EVENTS = 2_000_000
MOST_CALL_BYTES = 28
MOST_LEFT_OUT_NS = 5


def timed(*command: object) -> tuple[float, str]:
    start = time.perf_counter()
    output = run(*command).stdout
    return time.perf_counter() - start, output


def measure(build: Path, scratch: Path) -> list[Row]:
    folder = scratch.resolve() / "unedited"
    folder.mkdir(parents=True, exist_ok=True)
    calls, ours, theirs = folder / "calls", folder / "spur", folder / "peer"
    run(os.environ.get("CC", "cc"), "-O2", "-g", "-finstrument-functions", SOURCE, "-o", calls)
    tracepoints = compile_program("with_lttng", folder, "-llttng-ust", "-ldl")
    figures: dict[str, list[float]] = defaultdict(list)
    for _ in range(ROUNDS):
        figures["alone"].append(float(run(calls, CALLS).stdout))
        figures["left out"].append(float(record(build, ours, ["--function=main"], calls, CALLS)[0]))
        figures["call"].append(float(record(build, ours, ["--functions"], calls, CALLS)[0]))
        shutil.rmtree(theirs, ignore_errors=True)
        figures["their call"].append(float(
            run("uftrace", "record", "-d", theirs, calls, CALLS).stdout))
        our_s, our_table = timed(build / "spur", "spans", "--json", ours)
        their_s, their_table = timed("uftrace", "report", "-d", theirs)
        figures["table"].append(our_s)
        figures["their table"].append(their_s)
        their_counts = {name: int(count)
                        for count, name in re.findall(r"s +(\d+) +(\w+)$", their_table, re.M)}
        if any(their_counts[row["name"]] != row["count"] for row in json.loads(our_table)["names"]):
            raise RuntimeError(f"the tables differ:\n{our_table}\n{their_table}")
    our_bytes, their_bytes = bytes_in(ours) / CALLS, bytes_in(theirs) / CALLS
    with lttng.daemon(scratch) as daemon:
        for _ in range(ROUNDS):
            figures["their event"].append(float(
                daemon.record(theirs, [str(tracepoints), str(EVENTS)], "bench:*", [])))
            figures["event"].append(float(record(build, ours, ["--lttng"], tracepoints, EVENTS)[0]))
            check_count(ours, EVENTS)
    shutil.rmtree(folder)
    figure = {name: median(values) for name, values in figures.items()}

    def beside(work: str, name: str, peer: str, least: float, unit: str = "ns",
               scale: int = 1) -> Row:
        own, other = figure[name], figure[f"their {name}"]
        return Row(work, f"{own * scale:.1f} {unit}", f"{peer} {other * scale:.1f} {unit}",
                   f"{other / own:.1f}x as fast", f"at least {least}x", other / own >= least)

    left_out_ns = figure["left out"] - figure["alone"]
    return [
        beside("a traced call", "call", "uftrace", 3.5),
        Row("that call on disk", f"{our_bytes:.1f} B", f"uftrace {their_bytes:.1f} B", "",
            f"at most {MOST_CALL_BYTES} B", our_bytes <= MOST_CALL_BYTES),
        Row("a call that is left out", f"{figure['left out']:.1f} ns",
            f"with no recording {figure['alone']:.1f} ns", f"{left_out_ns:.1f} ns more",
            f"at most {MOST_LEFT_OUT_NS} ns more", left_out_ns <= MOST_LEFT_OUT_NS),
        beside("a table of 4 M calls by function", "table", "uftrace report", 5, "ms", 1000),
        beside("an LTTng tracepoint (u32, u64)", "event", "LTTng", 3),
    ]
