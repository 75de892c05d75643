"""What a recording's checksums cost those who read it."""
import json
import os
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import median

import recording
from reading import output_of, seconds_for, show
from report import Row

EVENTS = 40_000_000
ROUNDS = 15
MOST_COST = 1.3


def without_checksums(trace: Path, path: Path) -> Path:
    """The very same files, with metadata that calls their checksums padding."""
    shutil.copytree(trace, path, copy_function=os.link, ignore=shutil.ignore_patterns("metadata"))
    lines = (trace / "metadata").read_text().splitlines(True)
    kept = [line for line in lines if '{"manifest":"checksums"' not in line]
    if kept == lines:
        raise RuntimeError(f"{trace} has no checksums")
    (path / "metadata").write_text("".join(kept))
    return path


def measure(build: Path, scratch: Path) -> list[Row]:
    folder = scratch / "checksums"
    folder.mkdir()
    app = recording.compile_program("with_spur", folder, f"-L{build}", f"-Wl,-rpath,{build}",
                                    "-lspur-tracer", "-pthread")
    recording.record(build, folder / "with", ["--blocking"], app, EVENTS)
    commands = [[str(build / "spur"), "check", "--json", "--threads=2", str(trace)]
                for trace in (folder / "with", without_checksums(folder / "with", folder / "bare"))]
    for command in commands:
        if json.loads(output_of(command))["events"] != EVENTS:
            raise RuntimeError(f"{command[-1]} does not have {EVENTS} events")
    times = defaultdict(list)
    for _ in range(ROUNDS):
        for number, command in enumerate(commands):
            times[number].append(seconds_for(command))
    shutil.rmtree(folder)
    checked, plain = median(times[0]), median(times[1])
    return [Row(f"`spur check` of {EVENTS // 10**6} M recorded events", show(checked),
                f"without checksums, {show(plain)}", f"{checked / plain:.2f}",
                f"at most {MOST_COST}", checked / plain <= MOST_COST)]
