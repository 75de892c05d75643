"""The time to convert CTF, beside Babeltrace, and to read the older dialects, beside CTF 1.8."""
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import median

import reading_traces
from reading import Command, digest_of, output_of, seconds_for, show
from reading_traces import Trace
from report import Row

ROUNDS = 3
OUR_RUNS_A_ROUND = 3
LEAST_GAIN = 20
MOST_COST_OF_A_DIALECT = 1.3
OLDER_DIALECTS = ("ctf2-prop", "ctf1.6")
# It leaves nothing out, but no packet can be copied.
AFRESH = "--event=*"


def digest_of_events(spur: str, trace: Path) -> str:
    return digest_of([spur, "cat", str(trace)])


def measure_conversion(spur: str, trace: Trace, folder: Path) -> list[Row]:
    output = folder / "converted"
    ours = [spur, "convert", str(trace.path), "--threads=2", "-o", str(output)]
    commands = {"unfiltered": ours, "every event encoded": [*ours, AFRESH]}
    peer = ["babeltrace2", str(trace.peer_path), "-o", "ctf", "-w", str(output)]
    expected = digest_of_events(spur, trace.path)
    times: dict[str, list[float]] = defaultdict(list)
    for _ in range(ROUNDS):
        for job, command in [("peer", peer), *[*commands.items()] * OUR_RUNS_A_ROUND]:
            times[job].append(seconds_for(command))
            if len(times[job]) == 1 and digest_of_events(spur, output) != expected:
                raise RuntimeError(f"{trace.name}: {' '.join(command)} changes the events")
            shutil.rmtree(output)
    took = {job: median(values) for job, values in times.items()}
    return [Row(f"{trace.name}: CTF to CTF, {job}", show(took[job]),
                f"Babeltrace ctf, {show(took['peer'])}", f"{took['peer'] / took[job]:.0f}",
                f"at least {LEAST_GAIN}", took["peer"] / took[job] >= LEAST_GAIN)
            for job in commands]


def measure_dialects(spur: str, add_up: str, trace: Trace, folder: Path) -> list[Row]:
    """All three are encoded afresh, so that their packets are of one size."""
    # CTF 1.6 has no host and no display bases, so values are compared, and no host is printed.
    expected = output_of([add_up, str(trace.path)])
    commands: dict[tuple[str, str], Command] = {}
    for dialect in ("ctf1", *OLDER_DIALECTS):
        path = str(folder / dialect)
        output_of([spur, "convert", str(trace.path), AFRESH, "-o", path, "--to", dialect])
        if output_of([add_up, path]) != expected:
            raise RuntimeError(f"{trace.name}: {dialect} has other events than its source")
        commands["check", dialect] = [spur, "check", "--threads=2", path]
        commands["cat", dialect] = [spur, "cat", "--threads=2", "--fields=emf", path]
    times = defaultdict(list)
    for _ in range(ROUNDS * OUR_RUNS_A_ROUND):
        for key, command in commands.items():
            times[key].append(seconds_for(command))
    rows = []
    for job, dialect in commands:
        took, base = median(times[job, dialect]), median(times[job, "ctf1"])
        if dialect in OLDER_DIALECTS:
            rows.append(Row(f"{trace.name}: `spur {job}`, {dialect}", show(took),
                            f"ctf1, {show(base)}", f"{took / base:.2f}",
                            f"at most {MOST_COST_OF_A_DIALECT}",
                            took / base <= MOST_COST_OF_A_DIALECT))
    return rows


def measure(build: Path, scratch: Path) -> list[Row]:
    spur, folder = str(build / "spur"), scratch / "converting"
    traces = {trace.name: trace for trace in reading_traces.make(scratch)}
    folder.mkdir()
    # Both have the same mix of events. The peer, which is slow, gets the shorter one.
    rows = measure_conversion(spur, traces["one stream"], folder)
    rows += measure_dialects(spur, str(build / "example-sum"), traces["LTTng mixed"], folder)
    shutil.rmtree(folder)
    return rows
