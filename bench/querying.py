"""The time to filter, count and pair events, beside `spur check` and Babeltrace's bindings."""
import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

import reading_traces
from reading import MOST_RESIDENT_MB, output_of, resident_mb, seconds_for, show
from report import Row

ROUNDS = 9
MOST_COSTS = {"stats": 1.6, "cat": 2}
LEAST_GAIN_OF_PAIRING = 300
PAIR = ("server:request", "server:reply")
KEY = "id"
# A quarter of the events have a size, which is below 65,536.
ONE_IN_A_HUNDRED = "size >= 62915"
QUERIES = {"`spur stats`": ["stats"],
           "`spur stats --by vtid`": ["stats", "--by=vtid"],
           "`spur stats --of size`": ["stats", "--of=size"],
           "`spur cat --where`, 1% kept": ["cat", f"--where={ONE_IN_A_HUNDRED}"]}


def measure_queries(spur: list[str], trace: Path, events: int) -> list[Row]:
    commands = {title: [spur[0], *words, *spur[1:], str(trace)]
                for title, words in {"check": ["check"], **QUERIES}.items()}
    counted = json.loads(output_of([spur[0], "stats", "--json", str(trace)]))["events"]
    kept = output_of(commands["`spur cat --where`, 1% kept"]).count("\n")
    if counted != events or not 0.009 < kept / events < 0.011:
        raise RuntimeError(f"of {events} events, stats counts {counted} and the filter {kept}")
    times: dict[str, list[float]] = defaultdict(list)
    for title, command in [*commands.items()] * ROUNDS:
        times[title].append(seconds_for(command))
    took = {title: median(values) for title, values in times.items()}
    return [Row(title, show(took[title]), f"`spur check`, {show(took['check'])}",
                f"{took[title] / took['check']:.2f}", f"at most {MOST_COSTS[words[0]]}",
                took[title] / took["check"] <= MOST_COSTS[words[0]])
            for title, words in QUERIES.items()]


def measure_pairing(spur: list[str], trace: Path, folder: Path) -> list[Row]:
    """The peer takes minutes, so it runs once."""
    ours = [spur[0], "spans", *spur[1:], "--json", f"--pair={','.join(PAIR)}", f"--key={KEY}",
            str(trace)]
    answer = folder / "pairs.json"
    script = Path(__file__).with_name("pair_with_bindings.py")
    before = [seconds_for(ours) for _ in range(ROUNDS // 2)]
    peer = seconds_for([sys.executable, str(script), str(trace), *PAIR, KEY, str(answer)])
    took = median(before + [seconds_for(ours) for _ in range(ROUNDS - len(before))])
    expected, found = json.loads(answer.read_text()), json.loads(output_of(ours))["names"][0]
    if not expected.items() <= found.items():
        raise RuntimeError(f"spur spans gives {found}, and the bindings {expected}")
    resident = resident_mb(ours)
    return [Row("`spur spans --pair --key`", show(took),
                f"Babeltrace's Python bindings, {show(peer)}",
                f"{peer / took:.0f}", f"at least {LEAST_GAIN_OF_PAIRING}",
                peer / took >= LEAST_GAIN_OF_PAIRING),
            Row("`spur spans --pair --key`: resident memory", f"{resident:.0f} MB", "", "",
                f"under {MOST_RESIDENT_MB} MB", resident < MOST_RESIDENT_MB)]


def measure(build: Path, scratch: Path) -> list[Row]:
    trace = reading_traces.make(scratch)[0]
    spur = [str(build / "spur"), "--threads=2"]
    return (measure_queries(spur, trace.path, trace.events)
            + measure_pairing(spur, trace.path, scratch))
