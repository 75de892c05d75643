"""The cost of recording one event, beside LTTng-UST and the floor."""
import os
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import median

import lttng
from report import Row

SOURCES = Path(__file__).resolve().with_suffix("")
INCLUDE = SOURCES.parents[1] / "include"
ROUNDS = 11
EVENTS = 10_000_000
LTTNG_EVENTS = 2_000_000
EVENTS_WHILE_OFF = 200_000_000
TIME_LIMIT_S = 600

LEAST_GAIN_ON_LTTNG = 6
MOST_TIMES_FLOOR = 1.4
MOST_BYTES = 20.1
# The tests check the instructions. A load and a branch fit well within this.
MOST_OFF_NS = 2


def run(*command: object, **variables: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(word) for word in command], check=True, capture_output=True,
                          text=True, env={**os.environ, **variables}, timeout=TIME_LIMIT_S)


def compile_program(name: str, folder: Path, *libraries: str) -> Path:
    # Where a loop of a few instructions happens to lie can double its time.
    run(os.environ.get("CC", "cc"), "-O2", "-falign-loops=64", f"-I{INCLUDE}", f"-I{SOURCES}",
        SOURCES / f"{name}.c", *libraries, "-o", folder / name)
    return folder / name


def bytes_in(trace: Path) -> int:
    return sum(path.stat().st_size for path in trace.rglob("*") if path.is_file())


def record_with_spur(build: Path, app: Path, trace: Path, **variables: str) -> float:
    """Return the nanoseconds for each event. Like LTTng's channel here, Spur waits when full."""
    shutil.rmtree(trace, ignore_errors=True)
    done = run(build / "spur", "record", "--blocking", "-o", trace, "--", app, EVENTS, **variables)
    if f"recorded {EVENTS} events, lost 0," not in done.stderr:
        raise RuntimeError(f"events are missing: {done.stderr}")
    return float(done.stdout)


def check_count(trace: Path, expected: int) -> None:
    counts = run("babeltrace2", trace, "-c", "sink.utils.counter", "-p", "step=+0").stdout
    if not re.search(rf"^ *{expected} Event messages", counts, re.M):
        raise RuntimeError(f"{trace} should have {expected} events:\n{counts}")


def measure(build: Path, scratch: Path) -> list[Row]:
    build = build.resolve()
    folder = scratch.resolve() / "recording"
    folder.mkdir(parents=True, exist_ok=True)
    floor = compile_program("floor", folder)
    ours = compile_program("with_spur", folder, f"-L{build}", f"-Wl,-rpath,{build}",
                           "-lspur-tracer")
    peer = compile_program("with_lttng", folder, "-llttng-ust", "-ldl")
    our_trace, peer_trace = folder / "spur", folder / "lttng"

    # The contestants take turns, so that a slow spell of the machine falls on all of them.
    times: dict[str, list[float]] = defaultdict(list)
    with lttng.daemon(scratch) as daemon:
        for _ in range(ROUNDS):
            times["lttng"].append(float(
                daemon.record(peer_trace, [str(peer), str(LTTNG_EVENTS)], "bench:*", [])))
            times["per thread"].append(
                record_with_spur(build, ours, our_trace, GLIBC_TUNABLES="glibc.pthread.rseq=0"))
            times["floor"].append(float(run(floor, EVENTS).stdout))
            times["per CPU"].append(record_with_spur(build, ours, our_trace))
            times["off"].append(float(run(ours, EVENTS_WHILE_OFF).stdout))
            times["lttng off"].append(float(run(peer, EVENTS_WHILE_OFF).stdout))
        our_bytes = bytes_in(our_trace) / EVENTS
        check_count(our_trace, EVENTS)
        check_count(peer_trace, LTTNG_EVENTS)
        # LTTng is timed without contexts, which favours it, but sized with what Spur records.
        daemon.record(peer_trace, [str(peer), str(LTTNG_EVENTS)], "bench:*", ["vpid", "vtid"])
        peer_bytes = bytes_in(peer_trace) / LTTNG_EVENTS
    shutil.rmtree(folder)
    ns = {name: median(values) for name, values in times.items()}

    def against_floor(work: str, cost_ns: float) -> Row:
        ratio = cost_ns / ns["floor"]
        return Row(work, f"{cost_ns:.1f} ns", f"floor {ns['floor']:.1f} ns",
                   f"{ratio:.2f}x the cost", f"at most {MOST_TIMES_FLOOR}x",
                   ratio <= MOST_TIMES_FLOOR)

    gain = ns["lttng"] / ns["per CPU"]
    return [
        Row("record an event (u32, u64)", f"{ns['per CPU']:.1f} ns", f"LTTng {ns['lttng']:.1f} ns",
            f"{gain:.1f}x cheaper", f"at least {LEAST_GAIN_ON_LTTNG}x",
            gain >= LEAST_GAIN_ON_LTTNG),
        against_floor("the same, beside the floor", ns["per CPU"]),
        against_floor("the same, without rseq", ns["per thread"]),
        Row("that event on disk", f"{our_bytes:.2f} B", f"LTTng {peer_bytes:.2f} B",
            f"{peer_bytes / our_bytes:.2f}x smaller", f"at most {MOST_BYTES} B",
            our_bytes <= MOST_BYTES),
        Row("an event that is off", f"{ns['off']:.2f} ns", f"LTTng {ns['lttng off']:.2f} ns",
            f"{ns['off'] / ns['lttng off']:.2f}x the cost", f"at most {MOST_OFF_NS} ns",
            ns["off"] <= MOST_OFF_NS),
    ]
