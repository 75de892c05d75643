"""Measure Spur beside its peers, in one run, and print the ratios."""
import argparse
import sys
import tempfile
from pathlib import Path

import bare
import converting
import exports
import kernel
import modmed
import querying
import reading
import recording
import streaming
from report import Row, table

PARTS = {"reading": reading.measure, "converting": converting.measure,
         "recording": recording.measure, "modmed": modmed.measure,
         "exports": exports.measure, "querying": querying.measure,
         "streaming": streaming.measure, "bare": bare.measure, "kernel": kernel.measure}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("--only", choices=PARTS, help="run one part")
    arguments = parser.parse_args()
    rows: list[Row] = []
    with tempfile.TemporaryDirectory(prefix="spur-bench-", dir="/var/tmp") as scratch:
        Path(scratch).chmod(0o755)
        for name, measure in PARTS.items():
            if arguments.only in (None, name):
                print(f"measuring {name}", file=sys.stderr)
                rows += measure(arguments.build.resolve(), Path(scratch))
    print(table(rows))


if __name__ == "__main__":
    main()
