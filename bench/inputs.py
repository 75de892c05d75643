"""The time to sum up the spans of Chrome's JSON beside jq, and of the same in Perfetto's format."""
import json
import os
import random
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import median

from reading import MOST_RESIDENT_MB, output_of, resident_mb, seconds_for, show
from report import Row

SPANS_A_SECOND = 50_000
THREADS = 8
ROUNDS = 7
LEAST_GAIN_OVER_JQ = 10
MOST_WINDOW_S = 1.0


def one_second() -> bytes:
    """As a compiler writes them: each at its end, so a child comes before its parent."""
    chance = random.Random(1)
    names = [f"{verb}{noun}" for verb in ("Parse", "Layout", "Paint", "Run")
             for noun in ("Document", "Function", "StyleSheet", "Layer", "Task")]
    events = []
    requests = SPANS_A_SECOND // THREADS // 5
    for thread in range(THREADS):
        for request in range(requests):
            start = request * (10**9 // requests) + chance.randrange(1000)
            steps = [(start + 1000 + step * 150_000, chance.randrange(140_000))
                     for step in range(4)]
            for begin, length in [*steps, (start, 610_000)]:
                events.append((begin + length, (
                    f'{{"ph":"X","pid":4100,"tid":{4100 + thread},"ts":@{begin / 1000:010.3f},'
                    f'"dur":{length / 1000:.3f},"cat":"engine","name":"{chance.choice(names)}",'
                    f'"args":{{"size":{chance.randrange(9999)},"url":"/{request}"}}}},\n')))
    return "".join(text for _, text in sorted(events)).encode()


def write_chrome(path: Path, seconds: int, block: bytes) -> None:
    with path.open("wb") as file:
        file.write(b'{"traceEvents":[\n')
        for second in range(1, seconds + 1):
            file.write(block.replace(b"@", b"%d" % second))
        file.write(b'{"ph":"M","pid":4100,"name":"process_name","args":{"name":"engine"}}]}\n')


def check_spans(command: list[str], count: int) -> None:
    found = json.loads(output_of([*command, "--json"]))
    if (found["spans"], found["complete"]) != (count, True):
        raise RuntimeError(f"of {count} spans, {' '.join(command)} finds {found['spans']}")


def with_cache(cache: Path, *words: object) -> list[str]:
    return ["env", f"XDG_CACHE_HOME={cache}", *map(str, words)]


def measure(build: Path, scratch: Path) -> list[Row]:
    spur, folder = build / "spur", scratch / "inputs"
    cache, chrome, perfetto = folder / "cache", folder / "trace.json", folder / "trace.pftrace"
    folder.mkdir()
    write_chrome(chrome, 10**6 // SPANS_A_SECOND, one_second())
    output_of(with_cache(cache, spur, "convert", chrome, "-o", perfetto))
    os.sync()
    jobs = {path: with_cache(cache, spur, "spans", path) for path in (chrome, perfetto)}
    times = defaultdict(list)
    for command in jobs.values():
        check_spans(command, 10**6)
    for number in range(ROUNDS):
        for path, command in jobs.items():
            shutil.rmtree(cache)
            times[path.suffix].append(seconds_for(command))
            times[f"{path.suffix} again"].append(seconds_for(command))
        if number % 3 == 0:
            times["jq"].append(seconds_for(["jq", "length", str(chrome)]))
    took = {name: median(seconds) for name, seconds in times.items()}
    size = f"{chrome.stat().st_size / 1e6:.0f} MB"
    shutil.rmtree(folder)
    first, other, jq = took[".json"], took[".pftrace"], took["jq"]
    return [Row(f"`spur spans`, 1 M spans in {size} of Chrome's JSON", show(first),
                f"`jq length`, {show(jq)}", f"{jq / first:.1f}", f"at least {LEAST_GAIN_OVER_JQ}",
                jq / first >= LEAST_GAIN_OVER_JQ),
            Row("the same spans in Perfetto's format", show(other), f"the JSON, {show(first)}",
                f"{other / first:.2f}", "at most 1", other <= first),
            Row("the JSON again, from the cache", show(took[".json again"]),
                f"`jq length`, {show(jq)}", f"{jq / took['.json again']:.0f}", "", True)]


def measure_large(spur: str, scratch: Path) -> list[Row]:
    cache, chrome, block = scratch / "cache", scratch / "large.json", one_second()
    seconds = -(-5 * 10**9 // len(block))
    write_chrome(chrome, seconds, block)
    os.sync()
    whole = with_cache(cache, spur, "spans", chrome)
    resident = resident_mb(whole)
    shutil.rmtree(cache)
    first = seconds_for(whole)
    check_spans(whole, seconds * SPANS_A_SECOND)
    windows = [[*whole, f"--begin={second}", f"--end={second}.999999999"]
               for second in (1, seconds // 2, seconds)]
    window = max(map(seconds_for, windows))
    for command in windows:
        check_spans(command, SPANS_A_SECOND)
    again = seconds_for(whole)
    shutil.rmtree(cache)
    chrome.unlink()
    title = "5 GB of Chrome's JSON"
    return [Row(f"{title}: the first `spur spans`", show(first), "", "", "", True),
            Row(f"{title}: its most resident memory", f"{resident:.0f} MB", "", "",
                f"under {MOST_RESIDENT_MB} MB", resident < MOST_RESIDENT_MB),
            Row(f"{title}: a later one about 1 s, slowest of 3 places", show(window), "", "",
                f"under {show(MOST_WINDOW_S)}", window < MOST_WINDOW_S),
            Row(f"{title}: a later one about all", show(again), "", "", "", True)]
