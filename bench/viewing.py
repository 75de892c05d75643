"""The time that spur view takes to draw its page in Chromium, and the memory that it needs."""
import json
import random
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any
from urllib.request import ProxyHandler, build_opener

import large_traces
from reading import seconds_for, show
from report import Row

MOST_FIRST_S, MOST_JUMP_S, MOST_MOVE_S = 1.0, 0.2, 0.1
MOST_CHECKS_TO_SUMMARISE = 2.5
MOST_COST_OF_MANY_ROWS = 1.2
MOST_RESIDENT_MB = 512
# About 2% of the events begin a span, and more than that can end one.
PAIR = "kernel_event_1?,kernel_event_2*"
EXPECTED_WARNING = "do not name their thread"

# Both run in the page. This gives the seconds until the timeline and the table are drawn.
MOVE = """async (hash) => {
  const start = performance.now();
  location.hash = hash;
  do await new Promise(requestAnimationFrame);
  while (performance.now() - start < 20 || document.querySelector("[aria-busy=true]"));
  return (performance.now() - start) / 1000;
}"""
# This gives the mean seconds between frames, while the rows move by two of them in each.
SCROLL = """async () => {
  const scroller = document.getElementById("scroller"), start = performance.now(), frames = 240;
  for (let frame = 0; frame < frames; frame++) {
    scroller.scrollTop = (40 * frame) % (scroller.scrollHeight - scroller.clientHeight);
    await new Promise(requestAnimationFrame);
  }
  return (performance.now() - start) / frames / 1000;
}"""

Driver = Callable[[str], Any]


@contextmanager
def browser() -> Iterator[Driver]:
    """Gives a function that runs a script for Playwright."""
    driver = Path(__file__).parent.parent / "tests/node/browse.mjs"
    with subprocess.Popen(["node", driver, shutil.which("chromium") or "chromium"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        def drive(script: str) -> Any:
            assert process.stdout
            print(json.dumps(script), file=process.stdin, flush=True)
            outcome = json.loads(process.stdout.readline())
            if "error" in outcome or outcome["complaints"]:
                raise RuntimeError(f"the page fails: {outcome}")
            return outcome["result"]

        drive("await open('about:blank')")
        yield drive


@contextmanager
def serving(*command: str) -> Iterator[tuple[str, int]]:
    """Gives the address, and the process."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                          text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip(), process.pid
        finally:
            process.terminate()


def await_summary(url: str, pause_s: float = 0.02) -> Any:
    """Returns the facts of the trace. The server refuses until that is open."""
    while True:
        try:
            with build_opener(ProxyHandler({})).open(f"{url}api/info") as response:
                if (info := json.load(response))["percent"] == 100:
                    return info
        except OSError:
            pass
        time.sleep(pause_s)


def seconds_to_summarise(spur: str, trace: Path, *options: str) -> float:
    start = time.perf_counter()
    with serving(spur, "view", "--no-cache", *options, str(trace)) as (url, _):
        await_summary(url)
        return time.perf_counter() - start


def open_page(drive: Driver, url: str, height: int = 720) -> None:
    drive(f"await open({json.dumps(url)}, {{viewport: {{width: 1280, height: {height}}}}})")
    drive("""await page.locator("#lines tr").first().waitFor();
        await page.locator("#rows[aria-busy=false]").waitFor()""")


def seconds_to_show(drive: Driver, begin: int, length: int) -> float:
    return float(drive(f"return page.evaluate({MOVE}, 'view={begin}_{begin + length}')"))


def row(work: str, took: float, most: float) -> Row:
    return Row(f"20 GB, `spur view`: {work}", show(took), "", "", f"under {show(most)}",
               took < most)


def use(drive: Driver, url: str, start: float) -> list[Row]:
    open_page(drive, url)
    rows = [row("the first picture", time.perf_counter() - start, MOST_FIRST_S)]
    chance = random.Random(1)
    begin, end = map(int, drive("""return page.evaluate(async () => {
        const { info } = (await import("./state.js")).state;
        return [`${info.begin}`, `${info.end}`];
    })"""))
    rows.append(row("a jump while it summarises, slowest of 10", max(
        seconds_to_show(drive, chance.randrange(begin, end - 10**10), 10**9) for _ in range(10)),
        MOST_JUMP_S))
    info = await_summary(url, 0.2)
    if any(EXPECTED_WARNING not in warning for warning in info["warnings"]):
        raise RuntimeError(f"the viewer warns: {info['warnings']}")
    drive("await page.locator('#working').waitFor({state: 'hidden'})")
    lengths = [(end - begin) >> shift for shift in range(1, 37)]
    return [*rows, row("pan or zoom, at the slowest of 36 scales", max(
        median(seconds_to_show(drive, chance.randrange(begin, end - length), length)
               for _ in range(5)) for length in lengths), MOST_MOVE_S)]


def measure(spur: str, trace: Path) -> list[Row]:
    with browser() as drive:
        start = time.perf_counter()
        with serving(spur, "view", "--no-cache", f"--pair={PAIR}", str(trace)) as (url, process):
            rows = use(drive, url, start)
            peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    resident = int(peak[0]) * 1024 / 1e6
    runs = [(seconds_for([spur, "check", str(trace)]),
             seconds_to_summarise(spur, trace, f"--pair={PAIR}")) for _ in range(3)]
    check_s, own_s = median(run[0] for run in runs), median(run[1] for run in runs)
    return [*rows,
            Row("20 GB, `spur view`: summarising", show(own_s), f"`spur check`, {show(check_s)}",
                f"{own_s / check_s:.2f}", f"at most {MOST_CHECKS_TO_SUMMARISE}",
                own_s / check_s <= MOST_CHECKS_TO_SUMMARISE),
            Row("20 GB, `spur view`: most resident memory", f"{resident:.0f} MB", "", "",
                f"under {MOST_RESIDENT_MB} MB", resident < MOST_RESIDENT_MB)]


def measure_scrolling(spur: str, scratch: Path, classes: int) -> Row:
    """Both have as many events, and a row for each stream. In a low window even ten scroll."""
    frames_s = []
    with browser() as drive:
        for streams in 10, 10_000:
            large_traces.write(trace := scratch / f"rows-{streams}", streams, 20_000 // streams,
                               4096, classes)
            with serving(spur, "view", "--no-cache", str(trace)) as (url, _):
                await_summary(url)
                open_page(drive, url, 400)
                frames_s.append(median(drive(f"return page.evaluate({SCROLL})") for _ in range(3)))
    few_s, many_s = frames_s
    return Row("`spur view`: a frame, while 10,000 rows scroll", show(many_s),
               f"10 rows, {show(few_s)}",
               f"{many_s / few_s:.2f}", f"at most {MOST_COST_OF_MANY_ROWS}",
               many_s / few_s <= MOST_COST_OF_MANY_ROWS)
