"""The time to export tables and timelines, beside Babeltrace merely reading."""
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import median

import reading_traces
from reading import MOST_RESIDENT_MB, resident_mb, seconds_for, show
from reading_traces import Trace
from report import Row

ROUNDS = 3
OUR_RUNS_A_ROUND = 3
LEAST_GAINS = {"parquet": 15, "perfetto": 10}
LEAST_GAIN_OF_TWO = 1.6
FORMATS = {"parquet": "Parquet", "perfetto": "Perfetto"}
# They take hundreds of bytes for an event, so they get a fifth of the trace.
WORDY_FORMATS = ("chrome", "heph", "modmed-json", "modmed-cbor")


def remove(output: Path) -> None:
    if output.is_dir():
        shutil.rmtree(output)
    else:
        output.unlink()


def export_command(spur: str, trace: Trace, target: str, output: Path) -> list[str]:
    return [spur, "convert", str(trace.path), "--threads=2", "--to", target, "-o", str(output)]


def measure_speed(spur: str, trace: Trace, output: Path) -> list[Row]:
    times = defaultdict(list)
    for _ in range(ROUNDS):
        times["peer"].append(seconds_for(["babeltrace2", str(trace.peer_path), "-o", "dummy"]))
        for target in [*FORMATS] * OUR_RUNS_A_ROUND:
            times[target].append(seconds_for(export_command(spur, trace, target, output)))
            remove(output)
    took = {job: median(values) for job, values in times.items()}
    return [Row(f"{trace.name}: to {title}", show(took[target]),
                f"Babeltrace dummy, {show(took['peer'])}", f"{took['peer'] / took[target]:.1f}",
                f"at least {LEAST_GAINS[target]}",
                took["peer"] / took[target] >= LEAST_GAINS[target])
            for target, title in FORMATS.items()]


def measure_second_thread(spur: str, trace: Trace, target: str, output: Path) -> Row:
    times = defaultdict(list)
    limit = [f"--limit={trace.events // 5}"] if target in WORDY_FORMATS else []
    for threads in (1, 2) * ROUNDS:
        times[threads].append(seconds_for(
            [*export_command(spur, trace, target, output), f"--threads={threads}", *limit]))
        remove(output)
    one, two = median(times[1]), median(times[2])
    return Row(f"{trace.name}: to {target}, two threads", show(two), f"one thread, {show(one)}",
               f"{one / two:.1f}", f"at least {LEAST_GAIN_OF_TWO}", one / two >= LEAST_GAIN_OF_TWO)


def measure_memory(spur: str, trace: Trace, target: str, output: Path) -> Row:
    command = export_command(spur, trace, target, output)
    half = resident_mb([*command, f"--limit={trace.events // 2}"])
    remove(output)
    whole = resident_mb(command)
    remove(output)
    return Row(f"{trace.name}: memory, to {FORMATS[target]}", f"{whole:.0f} MB",
               f"half of the events, {half:.0f} MB", f"{whole / half:.2f}",
               f"at most {MOST_RESIDENT_MB} MB", whole <= MOST_RESIDENT_MB)


def measure(build: Path, scratch: Path) -> list[Row]:
    spur, output = str(build / "spur"), scratch / "exported"
    traces = {trace.name: trace for trace in reading_traces.make(scratch)}
    return measure_speed(spur, traces["LTTng mixed"], output) + [
        measure_second_thread(spur, traces["LTTng mixed"], target, output)
        for target in (*FORMATS, "ctf2", *WORDY_FORMATS)] + [
        measure_memory(spur, traces[name], target, output)
        for name in ("LTTng mixed", "600 classes") for target in FORMATS]
