"""The cost of recording one event, beside LTTng-UST, barectf and the floor."""
import os
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import NamedTuple

import lttng
from report import Row

SOURCES = Path(__file__).resolve().with_suffix("")
INCLUDE = SOURCES.parents[1] / "include"
ROUNDS = 11
EVENTS = 10_000_000
KIND_EVENTS = 5_000_000
LTTNG_EVENTS = 2_000_000
EVENTS_WHILE_OFF = 200_000_000
TIMED_EVENTS = 2_000_000
STALLED_EVENTS = 4_000_000
PACED_EVENTS = 600_000_000
TIME_LIMIT_S = 600

LEAST_GAIN_ON_LTTNG = 6
MOST_TIMES_ONE_THREAD = 1.15
MOST_TIMES_COMPILED = 2
MOST_PAIR_INSTRUCTIONS = 65
MOST_BYTES = 20.1
# The tests check the instructions. A load and a branch fit well within this.
MOST_OFF_NS = 2


class Kind(NamedTuple):
    work: str
    kind: str  # see recording/kinds.c
    options: list[str]
    most_floors: float | None = None
    compiled: str | None = None  # the work that it is set against


PAIR, SPAN = "a u32 and a u64", "a span with a u32, both records"
KINDS = [
    Kind(PAIR, "pair", [], 1.35),
    Kind("a u64 and a string of 13 characters", "text", [], 1.8),
    Kind(SPAN, "span", [], 2.8),
    Kind("a log of an integer and that string", "log", [], 2.0),
    Kind("the pair, with --buffers per-thread", "pair", ["--buffers=per-thread"], 1.4),
    Kind("the pair, with --flight", "pair", ["--flight"], 1.5),
    Kind("the pair, with --kernel", "pair", ["--kernel=syscalls:sys_*_write"], 2.0),
    Kind("the pair, declared at run time", "dynamic-pair", [], compiled=PAIR),
    Kind("the span, declared at run time", "dynamic-span", [], compiled=SPAN),
]


def run(*command: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(word) for word in command], check=True, capture_output=True,
                          text=True, timeout=TIME_LIMIT_S)


def compile_program(name: str, folder: Path, *libraries: str) -> Path:
    # Where a loop of a few instructions happens to lie can double its time.
    run(os.environ.get("CC", "cc"), "-O2", "-D_GNU_SOURCE", "-falign-loops=64", f"-I{INCLUDE}",
        f"-I{SOURCES}", SOURCES / f"{name}.c", *libraries, "-o", folder / name)
    return folder / name


def bytes_in(trace: Path) -> int:
    return sum(path.stat().st_size for path in trace.rglob("*") if path.is_file())


def record(build: Path, trace: Path, options: list[str], *command: object) -> tuple[str, str]:
    """Return the command's output and the recorder's."""
    shutil.rmtree(trace, ignore_errors=True)
    done = run(build / "spur", "record", *options, "-o", trace, "--", *command)
    return done.stdout, done.stderr


def time_blocking(build: Path, trace: Path, options: list[str], *command: object) -> float:
    """Return the nanoseconds for each event. Like LTTng's channel here, Spur waits when full."""
    cost_ns, summary = record(build, trace, ["--blocking", *options], *command)
    if f"recorded {EVENTS} events, lost 0," not in summary:
        raise RuntimeError(f"events are missing: {summary}")
    return float(cost_ns)


def sustain(build: Path, trace: Path, workloads: Path) -> Row:
    # The kernel would otherwise be writing the earlier runs' traces meanwhile.
    shutil.rmtree(trace)
    os.sync()
    pace_ns, summary = record(build, trace, ["--max-disk=2G"], workloads, PACED_EVENTS, "paced")
    recorded, lost = map(int, re.findall(r"recorded (\d+) events, lost (\d+)", summary)[0])
    rate = 1000 / float(pace_ns)
    return Row(f"{PACED_EVENTS / 2e7:.0f} s at 20 M events/s, default buffers", f"{lost} lost", "",
               f"{rate:.2f} M/s", "none lost", recorded == PACED_EVENTS and rate > 19.8)


def measure_kinds(build: Path, trace: Path, program: Path, floor: Path) -> list[Row]:
    """Each run is set against a run of the floor just after it, since the machine's pace drifts."""
    kinds = [kind for kind in KINDS if os.access("/sys/kernel/tracing/instances", os.W_OK) or
             not any(option.startswith("--kernel") for option in kind.options)]
    times: dict[str, list[tuple[float, float]]] = defaultdict(list)
    lossy: dict[str, int] = defaultdict(int)
    for _ in range(ROUNDS):
        for kind in kinds:
            cost_ns, summary = record(build, trace, kind.options, program, kind.kind, KIND_EVENTS)
            lossy[kind.work] += "lost 0," not in summary and "--flight" not in kind.options
            times[kind.work].append((float(cost_ns), float(run(floor, KIND_EVENTS).stdout)))
    floors = {work: median(own / base for own, base in pairs) for work, pairs in times.items()}
    rows = []
    for kind in kinds:
        count = int(record(build, trace, kind.options, program, kind.kind, 1, "instructions")[0])
        own_ns, floor_ns = map(median, zip(*times[kind.work]))
        ratio = floors[kind.work] / (floors[kind.compiled] if kind.compiled else 1)
        most = kind.most_floors or MOST_TIMES_COMPILED
        most_count = MOST_PAIR_INSTRUCTIONS if kind.work == PAIR else count
        rows.append(Row(
            kind.work + (f" ({lossy[kind.work]} runs lost events)" if lossy[kind.work] else ""),
            f"{own_ns:.1f} ns, {count} instructions",
            "compiled" if kind.compiled else f"floor {floor_ns:.1f} ns", f"{ratio:.2f}x the cost",
            f"at most {most}x" + (f", {most_count} instructions" if kind.work == PAIR else ""),
            ratio <= most and count <= most_count and not lossy[kind.work]))
    return rows


def check_count(trace: Path, expected: int) -> None:
    counts = run("babeltrace2", trace, "-c", "sink.utils.counter", "-p", "step=+0").stdout
    if not re.search(rf"^ *{expected} Event messages", counts, re.M):
        raise RuntimeError(f"{trace} should have {expected} events:\n{counts}")


def measure(build: Path, scratch: Path) -> list[Row]:
    build = build.resolve()
    folder = scratch.resolve() / "recording"
    folder.mkdir(parents=True, exist_ok=True)
    floor = compile_program("floor", folder)
    tracer = [f"-L{build}", f"-Wl,-rpath,{build}", "-lspur-tracer", "-pthread"]
    ours = compile_program("with_spur", folder, *tracer)
    workloads = compile_program("workloads", folder, *tracer)
    subprocess.run(["barectf", "generate", SOURCES / "pair.yaml"], cwd=folder, check=True)
    barectf = compile_program("with_barectf", folder, f"-I{folder}", str(folder / "pair.c"))
    peer = compile_program("with_lttng", folder, "-llttng-ust", "-ldl")
    our_trace, peer_trace = folder / "spur", folder / "lttng"

    variants = [["flight", "--flight", str(ours)],
                ["two threads", "--flight", str(workloads), "threads"],
                ["rejected", "--where=large == 1", str(ours)],
                ["left out", "--event=bench:aaaaa", str(ours)]]

    # The contestants take turns, so that a slow spell of the machine falls on all of them.
    times: dict[str, list[float]] = defaultdict(list)
    with lttng.daemon(scratch) as daemon:
        for _ in range(ROUNDS):
            times["lttng"].append(float(
                daemon.record(peer_trace, [str(peer), str(LTTNG_EVENTS)], "bench:*", [])))
            for name, option, app, *more in variants:
                cost_ns, _ = record(build, our_trace, [option], app, EVENTS, *more)
                times[name].append(float(cost_ns))
            cost_ns, summary = record(build, our_trace, [], workloads, STALLED_EVENTS, "stalled")
            if "lost 0," not in summary:
                raise RuntimeError(f"the reserve did not hold the events: {summary}")
            times["reserve"].append(float(cost_ns))
            times["barectf"].append(float(run(barectf, EVENTS).stdout))
            times["per CPU"].append(time_blocking(build, our_trace, [], ours, EVENTS))
            times["off"].append(float(run(ours, EVENTS_WHILE_OFF).stdout))
            times["lttng off"].append(float(run(peer, EVENTS_WHILE_OFF).stdout))
        our_bytes = bytes_in(our_trace) / EVENTS
        check_count(our_trace, EVENTS)
        check_count(peer_trace, LTTNG_EVENTS)
        # LTTng is timed without contexts, which favours it, but sized with what Spur records.
        daemon.record(peer_trace, [str(peer), str(LTTNG_EVENTS)], "bench:*", ["vpid", "vtid"])
        peer_bytes = bytes_in(peer_trace) / LTTNG_EVENTS
        each = [str(TIMED_EVENTS), "each"]
        peer_tails = daemon.record(peer_trace, [str(peer), *each], "bench:*", []).split()
    tails = {mode: record(build, our_trace, [mode], ours, *each)[0].split()
             for mode in ["--blocking", "--flight"]}
    sustained = sustain(build, our_trace, workloads)
    kinds = measure_kinds(build, our_trace, compile_program("kinds", folder, *tracer), floor)
    shutil.rmtree(folder)
    ns = {name: median(values) for name, values in times.items()}

    def beside(work: str, name: str, other: str, most: float) -> Row:
        ratio = ns[name] / ns[other]
        return Row(work, f"{ns[name]:.1f} ns", f"{other} {ns[other]:.1f} ns",
                   f"{ratio:.2f}x the cost", f"at most {most}x", ratio <= most)

    gain = ns["lttng"] / ns["per CPU"]
    return [
        Row("record an event (u32, u64)", f"{ns['per CPU']:.1f} ns", f"LTTng {ns['lttng']:.1f} ns",
            f"{gain:.1f}x cheaper", f"at least {LEAST_GAIN_ON_LTTNG}x",
            gain >= LEAST_GAIN_ON_LTTNG),
        Row("the same, beside barectf undrained", f"{ns['per CPU']:.1f} ns",
            f"barectf {ns['barectf']:.1f} ns", f"{ns['per CPU'] / ns['barectf']:.2f}x the cost",
            "", True),
        *kinds,
        beside("flight mode, beside LTTng", "flight", "lttng", round(1 / LEAST_GAIN_ON_LTTNG, 3)),
        beside("flight mode, two threads", "two threads", "flight", MOST_TIMES_ONE_THREAD),
        beside("an event that --where rejects", "rejected", "per CPU", 1),
        Row("an event that --event leaves out", f"{ns['left out']:.2f} ns", "", "",
            f"under {MOST_OFF_NS} ns", ns["left out"] < MOST_OFF_NS),
        *(Row(f"median / 99.9% / maximum, {mode}", f"{' / '.join(costs)} ns",
              f"LTTng {' / '.join(peer_tails)} ns", "", "99.9% below LTTng's",
              float(costs[1]) < float(peer_tails[1])) for mode, costs in tails.items()),
        Row("an event in the reserve", f"{ns['reserve']:.1f} ns", f"LTTng {ns['lttng']:.1f} ns",
            f"{ns['reserve'] / ns['lttng']:.2f}x the cost", "", True),
        sustained,
        Row("that event on disk", f"{our_bytes:.2f} B", f"LTTng {peer_bytes:.2f} B",
            f"{peer_bytes / our_bytes:.2f}x smaller", f"at most {MOST_BYTES} B",
            our_bytes <= MOST_BYTES),
        Row("an event that is off", f"{ns['off']:.2f} ns", f"LTTng {ns['lttng off']:.2f} ns",
            f"{ns['off'] / ns['lttng off']:.2f}x the cost", f"at most {MOST_OFF_NS} ns",
            ns["off"] <= MOST_OFF_NS),
    ]
