"""A loop of system calls, recorded and printed by Spur and by trace-cmd.

It is recorded in the QEMU guest of the tests, whose emulator weighs on those times, because
trace-cmd changes the tracing of the whole kernel that it runs on. The traces are printed outside.
"""
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from report import Row

ROOT = Path(__file__).resolve().parents[1]
ROUNDS = 5
CALLS = 200_000

# Both get buffers of 16 MiB for each CPU, the same clock, and only the command's events.
SCRIPT = """
for round in $(seq $ROUNDS); do
    rm -rf trace
    echo "alone $(calls flood $CALLS)"
    echo "ours $(spur record -o trace --kernel 'syscalls:sys_*_write' -- \
        calls flood $CALLS 2>said)"
    echo "ours_kept $(sed -n 's/.*recorded \\([0-9]*\\) events.*/\\1/p' said)"
    echo "peer $(trace-cmd record -B spur-bench-$$ -C mono -b 16384 -e sys_enter_write \
        -e sys_exit_write -c -F calls flood $CALLS 2>said | grep -x '[0-9][0-9]*')"
    mv trace.dat trace-$round.dat
done
"""


def run_script(build: Path, folder: Path) -> str:
    subprocess.run([sys.executable, ROOT / "tests/kernel/guest.py", build, folder],
                   input=f"ROUNDS={ROUNDS} CALLS={CALLS}\n{SCRIPT}", text=True, check=True)
    return (folder / "stdout").read_text()


def time_printing(*command: str | Path) -> float:
    start = time.monotonic()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.monotonic() - start


def measure(build: Path, scratch: Path) -> list[Row]:
    folder = scratch / "kernel"
    folder.mkdir()
    output = run_script(build, folder)
    for number in range(1, ROUNDS + 1):
        report: list[str | Path] = ["trace-cmd", "report", "-i", folder / f"trace-{number}.dat"]
        kept = len(re.findall(rb" sys_e\w+_write:", subprocess.check_output(report)))
        output += (f"peer_kept {kept}\npeer_print {time_printing(*report):f}\n"
                   f"ours_print {time_printing(build / 'spur', 'cat', folder / 'trace'):f}\n")
    shutil.rmtree(folder)

    def figures(name: str) -> list[float]:
        found = re.findall(rf"^{name} ([\d.]+)$", output, re.M)
        if len(found) != ROUNDS:
            raise RuntimeError(f"no figure for {name} in:\n{output}")
        return list(map(float, found))

    alone, ours, peer = (median(figures(name)) / CALLS for name in ("alone", "ours", "peer"))
    ours_lost, peer_lost = (int(sum(max(2 * CALLS - kept, 0) for kept in figures(name)))
                            for name in ("ours_kept", "peer_kept"))
    ours_rate = figures("ours_kept")[-1] / median(figures("ours_print"))
    peer_rate = median(kept / seconds
                       for kept, seconds in zip(figures("peer_kept"), figures("peer_print")))
    return [
        Row(f"a recorded system call of {alone:.0f} ns (emulated)", f"{ours:.0f} ns",
            f"trace-cmd {peer:.0f} ns", f"{ours / peer:.2f}x", "1.1x at most", ours <= 1.1 * peer),
        Row(f"kernel events lost, of {2 * CALLS * ROUNDS} (emulated)", str(ours_lost),
            f"trace-cmd {peer_lost}", "", "no more", ours_lost <= peer_lost),
        Row("print kernel events", f"{ours_rate / 1e6:.2f} M/s",
            f"trace-cmd report {peer_rate / 1e6:.2f} M/s", f"{ours_rate / peer_rate:.1f}x faster",
            "5x", ours_rate >= 5 * peer_rate)]
