"""Measure Spur beside its peers, in one run, and print the ratios."""
import argparse
import functools
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import bare
import checksums
import converting
import exports
import inputs
import kernel
import modmed
import python
import querying
import reading
import recording
import scheduler
import spans
import streaming
import unedited
from report import Row, table

PARTS: dict[str, Callable[[Path, Path], list[Row]]] = {
    "reading": reading.measure, "checksums": checksums.measure, "converting": converting.measure,
    "recording": recording.measure, "modmed": modmed.measure,
    "exports": exports.measure, "querying": querying.measure, "spans": spans.measure,
    "inputs": inputs.measure, "streaming": streaming.measure, "bare": bare.measure,
    "kernel": kernel.measure, "unedited": unedited.measure, "scheduler": scheduler.measure,
    "python": python.measure}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="run these parts")
    parser.add_argument("--walker", action="append", default=[], metavar="COMMANDS",
                        help="more peers for spur check, parted by ';'. {} stands for the trace")
    parser.add_argument("--printer", action="append", default=[], metavar="COMMANDS",
                        help="the same for spur cat")
    arguments = parser.parse_args()
    peers = [(job, shlex.split(command))
             for job, given in (("check", arguments.walker), ("cat", arguments.printer))
             for command in ";".join(given).split(";") if command.strip()]
    for _, words in peers:
        if "{}" not in words or not shutil.which(words[0]):
            parser.error(f"a peer needs a program that exists, and {{}}: {shlex.join(words)}")
    parts = dict(PARTS)
    parts["reading"] = functools.partial(reading.measure, peers=peers)
    with tempfile.TemporaryDirectory(prefix="spur-bench-", dir="/var/tmp") as scratch:
        Path(scratch).chmod(0o755)
        for name in arguments.only:
            print(f"measuring {name}", file=sys.stderr)
            rows = parts[name](arguments.build.resolve(), Path(scratch))
            print(table(rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
