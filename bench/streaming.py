"""Events a second over loopback TCP, from the first emitted to the last stored, beside LTTng."""
import json
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

import lttng
from recording import check_count, compile_program, run
from report import Row

ROUNDS = 3
EVENTS = 20_000_000
LTTNG_EVENTS = 5_000_000
PACED_EVENTS = 50_000_000
LEAST_RATE = 5e6


def send(build: Path, folder: Path, shared: list[str], options: list[str],
         *command: object) -> tuple[float, int]:
    """Return the rate at which events were stored, and how many those are."""
    traces = folder / "collected"
    shutil.rmtree(traces, ignore_errors=True)
    with subprocess.Popen([str(build / "spur"), "collect", "tcp://localhost:0", "--once", "-o",
                           str(traces), *shared], stderr=subprocess.PIPE, text=True) as collector:
        try:
            assert collector.stderr
            url = collector.stderr.readline().split()[-1]
            start = time.monotonic()
            # It returns when the collector has confirmed the last event.
            run(build / "spur", "record", "-o", url, *shared, *options, "--", *command)
            seconds = time.monotonic() - start
        finally:
            collector.terminate()
    events = json.loads(run(build / "spur", "check", "--json", traces).stdout)["events"]
    return events / seconds, events


def measure(build: Path, scratch: Path) -> list[Row]:
    folder = scratch.resolve() / "streaming"
    folder.mkdir(parents=True, exist_ok=True)
    tracer = [f"-L{build}", f"-Wl,-rpath,{build}", "-lspur-tracer", "-pthread"]
    ours = compile_program("workloads", folder, *tracer)
    flood = compile_program("with_spur", folder, *tracer)
    peer = compile_program("with_lttng", folder, "-llttng-ust", "-ldl")
    (folder / "key").write_bytes(bytes(32))
    variants: dict[str, tuple[list[str], list[str]]] = {
        "stream over loopback TCP": ([], []),
        "the same, with TLS": (["--key-file", str(folder / "key")], []),
        "the same, compressed": ([], ["--compress=zstd"])}

    results: dict[str, list[tuple[float, int]]] = {work: [] for work in variants}
    peer_rates = []
    with lttng.daemon(scratch) as daemon, lttng.relay(daemon) as (url, _):
        for _ in range(ROUNDS):
            daemon.record(folder / "lttng", [str(peer), str(LTTNG_EVENTS)], "bench:*", [], url)
            peer_rates.append(LTTNG_EVENTS / daemon.seconds)
            for work, (shared, options) in variants.items():
                results[work].append(
                    send(build, folder, shared, ["--blocking", *options], flood, EVENTS))
        check_count(folder / "lttng", LTTNG_EVENTS)
    paced_rate, paced_events = send(build, folder, [], ["--buffer-size=256M"], ours,
                                    PACED_EVENTS, "paced")
    shutil.rmtree(folder)

    rows = []
    peer_rate = median(peer_rates)
    for work, rounds in results.items():
        rate = median(rate for rate, _ in rounds)
        rows.append(Row(work, f"{rate / 1e6:.1f} M/s", f"LTTng, relayed {peer_rate / 1e6:.1f} M/s",
                        f"{rate / peer_rate:.1f}x faster", "5 M/s, none lost",
                        rate >= LEAST_RATE and all(events == EVENTS for _, events in rounds)))
    return [*rows, Row("stream 20 M events/s, 256M buffers", f"{PACED_EVENTS - paced_events} lost",
                       "", f"{paced_rate / 1e6:.1f} M/s", "5 M/s, none lost",
                       paced_rate >= LEAST_RATE and paced_events == PACED_EVENTS)]
