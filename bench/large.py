"""Measure Spur on traces that are large in bytes, in streams and in classes."""
import argparse
import json
import os
import resource
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

import inputs
import large_traces
import viewing
from reading import MOST_RESIDENT_MB, output_of, resident_mb, seconds_for, show
from report import Row, table

PACKET_BYTES = 512 << 10
STREAMS = 4
CLASSES = 600
MOST_OPENING_S = {"with": 0.1, "without": 1.0}
MOST_COST_AT_SCALE = 1.2
MOST_DESCRIPTORS = 1024


def make(trace: Path, size_bytes: int) -> int:
    packets = -(-size_bytes // (STREAMS * PACKET_BYTES))
    return large_traces.write(trace, STREAMS, packets, PACKET_BYTES, CLASSES)


def check_count(spur: str, trace: Path, events: int) -> None:
    found = json.loads(output_of([spur, "check", "--json", str(trace)]))
    if (found["events"], found["errors"], found["warnings"]) != (events, [], []):
        raise RuntimeError(f"{trace.name} has {events} events, but spur check gives {found}")


def memory_row(title: str, commands: list[list[str]]) -> Row:
    resident = max(map(resident_mb, commands))
    return Row(f"{title}: most resident memory", f"{resident:.0f} MB", "", "",
               f"under {MOST_RESIDENT_MB} MB", resident < MOST_RESIDENT_MB)


def measure_opening(spur: str, trace: Path, index: str) -> list[Row]:
    info = json.loads(output_of([spur, "info", "--json", str(trace)]))
    times = []
    for percent in 0, 13, 50, 87, 99:
        wanted = info["begin"] + (info["end"] - info["begin"]) * percent // 100
        command = [spur, "cat", "--to=jsonl", "--limit=1", str(trace),
                   f"--begin={wanted // 10**9}.{wanted % 10**9:09}"]
        if not 0 <= json.loads(output_of(command))["time"] - wanted < 10**7:
            raise RuntimeError(f"--begin at {percent}% gives another event than the first")
        times.append(median(seconds_for(command) for _ in range(5)))
    most = MOST_OPENING_S[index]
    return [Row(f"20 GB, {index} index files: {job}", show(took), "", "", f"under {show(most)}",
                took < most) for job, took in (
        ("`spur info`", median(seconds_for([spur, "info", str(trace)]) for _ in range(9))),
        ("first event at `--begin`, slowest of 5 places", max(times)))]


def measure_pass(command: list[str], rounds: int, traces: list[tuple[Path, int]]) -> Row:
    """Runs on the small trace stand before and after each on the large one."""
    small, large = ([*command, str(trace)] for trace, _ in traces)
    small_s, large_s = [seconds_for(small) for _ in range(3)], []
    for _ in range(rounds):
        large_s.append(seconds_for(large))
        small_s += [seconds_for(small) for _ in range(3)]
    small_ns, large_ns = (median(took) * 1e9 / events
                          for took, (_, events) in zip((small_s, large_s), traces))
    return Row(f"20 GB: `spur {command[1]}`, for each event", f"{large_ns:.1f} ns",
               f"500 MB, {small_ns:.1f} ns", f"{large_ns / small_ns:.2f}",
               f"at most {MOST_COST_AT_SCALE}", large_ns / small_ns <= MOST_COST_AT_SCALE)


def measure_bytes(spur: str, scratch: Path) -> list[Row]:
    traces = [(scratch / name, make(scratch / name, size))
              for name, size in (("small", 500 * 10**6), ("large", 20 * 10**9))]
    os.sync()
    for trace, events in traces:
        check_count(spur, trace, events)
    large = traces[1][0]
    rows = [measure_pass([spur, "check"], 3, traces), measure_pass([spur, "cat"], 1, traces),
            *measure_opening(spur, large, "with"), *viewing.measure(spur, large)]
    pairing = [spur, "spans", f"--pair={viewing.PAIR}", "--key=event.cpu", "--fan-out"]
    rows.append(memory_row("20 GB, `spur spans`", [[*pairing, str(large)]]))
    shutil.rmtree(large / "index")
    rows += measure_opening(spur, large, "without")
    rows.append(memory_row("20 GB", [[spur, job, str(large)] for job in ("check", "cat")]))
    shutil.rmtree(large)
    return rows


def measure_shape(spur: str, title: str, trace: Path, events: int) -> list[Row]:
    check_count(spur, trace, events)
    commands = [[spur, job, str(trace)] for job in ("info", "check", "cat")]
    return [*(Row(f"{title}, {events / 1e6:.0f} M events: `spur {command[1]}`",
                  show(median(seconds_for(command) for _ in range(3))), "", "", "", True)
              for command in commands), memory_row(title, commands)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    spur = str(parser.parse_args().build.resolve() / "spur")
    if shutil.disk_usage("/var/tmp").free < 22 * 10**9:
        sys.exit("this needs 22 GB in /var/tmp, and as much memory for a warm cache")
    resource.setrlimit(resource.RLIMIT_NOFILE, (MOST_DESCRIPTORS, MOST_DESCRIPTORS))
    with tempfile.TemporaryDirectory(prefix="spur-bench-", dir="/var/tmp") as folder:
        streams, classes = Path(folder, "streams"), Path(folder, "classes")
        rows = measure_bytes(spur, Path(folder))
        rows.append(viewing.measure_scrolling(spur, Path(folder), CLASSES))
        rows += inputs.measure_large(spur, Path(folder))
        rows += measure_shape(spur, "10,000 streams", streams,
                              large_traces.write(streams, 10_000, 12, 4096, CLASSES))
        rows += measure_shape(spur, "50,000 classes", classes,
                              large_traces.write(classes, 16, 60, PACKET_BYTES, 50_000))
    print(table(rows))


if __name__ == "__main__":
    main()
