"""Makes the traces that the benchmarks of reading and converting share."""
import functools
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import kernel_like
import lttng

SOURCES = Path(__file__).resolve().parent / "reading"
EVENTS = 10_000_000
OTHER_EVENTS = 5_000_000
COMPILER = [os.environ.get("CC", "cc"), "-O2", "-D_GNU_SOURCE"]


@dataclass
class Trace:
    name: str
    path: Path
    events: int
    is_tuned_for: bool
    # Babeltrace 2.0 cannot read CTF 2, so it reads the same streams as CTF 1.8.
    peer_path: Path


def record_with_barectf(trace: Path, folder: Path) -> None:
    trace.mkdir()
    subprocess.run(["barectf", "generate", f"--metadata-dir={trace}", SOURCES / "firmware.yaml"],
                   cwd=folder, check=True)
    subprocess.run([*COMPILER, "-I.", SOURCES / "firmware.c", "barectf.c", "-o", "firmware"],
                   cwd=folder, check=True)
    with open(trace / "stream", "wb") as stream:
        subprocess.run([folder / "firmware", str(OTHER_EVENTS)], stdout=stream, check=True)


@functools.cache
def make(scratch: Path) -> list[Trace]:
    """Makes them once, for all the parts of a run."""
    folder = scratch / "reading"
    folder.mkdir()
    mixed, small, single, packed, kernel, kernel2 = (
        folder / name for name in ("mixed", "small", "single", "packed", "kernel", "kernel2"))
    server = folder / "server"
    subprocess.run([*COMPILER, f"-I{SOURCES}", SOURCES / "server.c", "-llttng-ust", "-ldl",
                    "-pthread", "-o", server], check=True)
    contexts = ["vtid", "vpid", "procname"]
    with lttng.daemon(scratch) as daemon:
        daemon.record(mixed, [str(server), "mixed", str(EVENTS), "2"], "server:*", contexts)
        daemon.record(small, [str(server), "small", str(EVENTS), "2"], "server:*", [])
        daemon.record(single, [str(server), "mixed", str(OTHER_EVENTS), "1"], "server:*", contexts)
    record_with_barectf(packed, folder)
    kernel_like.write(kernel, kernel2, OTHER_EVENTS)
    # Writing back would take a core from the measurements.
    os.sync()
    return [Trace("LTTng mixed", mixed, EVENTS, True, mixed),
            Trace("LTTng small", small, EVENTS, True, small),
            Trace("one stream", single, OTHER_EVENTS, True, single),
            Trace("barectf packed", packed, OTHER_EVENTS, False, packed),
            Trace("600 classes", kernel, OTHER_EVENTS, False, kernel),
            Trace("600 classes, CTF 2", kernel2, OTHER_EVENTS, False, kernel)]


def record_with_spur(build: Path, scratch: Path) -> Trace:
    """The events of LTTng mixed in Spur's own layout. It needs the program that make() builds."""
    folder = scratch / "reading"
    subprocess.run([str(build / "spur"), "record", "--lttng", "--blocking", "-o", folder / "own",
                    "--", folder / "server", "mixed", str(OTHER_EVENTS), "2"],
                   check=True, capture_output=True)
    os.sync()
    return Trace("Spur mixed", folder / "own", OTHER_EVENTS, True, folder / "own")
