"""--begin in long files that have no index."""
import json
import random
import re
import struct

import pytest

from conftest import BUILD, run
from test_spans_random import metadata as span_metadata
from traces import ctf1, event, note, packet, read, read_numbers, report, tick, write

COUNT = 50_000


def stream(sizes, discards=None):
    lost, packets = 0, []
    for n in range(COUNT):
        lost += (discards or {}).get(n, 0)
        events = [tick(100 * n), tick(100 * n + 50)] + [note(100 * n + 50, b"x" * sizes(n))]
        packets.append(packet(events, sequence=n, discarded=lost))
    return packets


def at(ticks):
    return ["--begin", f"+{ticks}ns", "--event", "app:tick"]


@pytest.fixture(scope="module", params=["even", "uneven", "no magic"])
def trace(request, tmp_path_factory):
    chance = random.Random(1)
    sizes = (lambda n: chance.randrange(8000) % 997) if request.param == "uneven" else lambda n: 700
    metadata = ctf1().replace("u32 magic", "u32 other") if request.param == "no magic" else None
    return write(tmp_path_factory.mktemp("long"), metadata, s0=stream(sizes, {30_000: 7}))


def reads_of(name, folder, *words):
    """Returns what the command prints, and the size of each of its reads of that file."""
    done = run("strace", "-f", "-y", "-o", folder / "calls", "-e", "trace=read,pread64",
               BUILD / "spur", *words, "--threads=1", env={"ASAN_OPTIONS": "detect_leaks=0"})
    calls = (folder / "calls").read_text()
    return done.stdout, [int(size) for size in re.findall(rf"/{name}>.* = (\d+)$", calls, re.M)]


def test_few_heads_are_read(trace, tmp_path):
    output, sizes = reads_of("s0", tmp_path, "cat", "--to=jsonl", "--limit=1", *at(4_123_456),
                             trace)
    assert '"n":4123500' in output
    assert 0 < len(sizes) < COUNT / 100
    assert sum(sizes) < (trace / "s0").stat().st_size / 50


def test_any_time_gives_the_events_and_losses_from_there(trace):
    chance = random.Random(2)
    for begin in [0, 1, 204_800, 204_950, 4_999_950, *chance.sample(range(100 * COUNT - 500), 25)]:
        first = -(-begin // 50) * 50
        assert read_numbers(trace, *at(begin), "--limit=3")[0] == [
            n for n in range(first, first + 150, 50) if n < 100 * COUNT]
    assert report("stats", trace, *at(2_999_900))["discarded_events"] == 7
    assert not report("stats", trace, *at(3_000_020))["complete"]
    assert report("stats", trace, *at(3_000_060))["complete"]


@pytest.mark.parametrize("turn", [3, 20_000, COUNT - 3])
def test_packets_out_of_order_are_all_looked_at(tmp_path, turn):
    packets = stream(lambda n: 10)
    trace = write(tmp_path, s0=packets[turn:] + packets[:turn])
    events, _ = read(trace, *at(100 * turn - 100), "--limit=4")
    assert [item["fields"]["n"] for item in events] == [100 * turn + n for n in (-100, -50, 0, 50)]


def test_a_window_of_spans_looks_back_only_where_a_begin_can_be(tmp_path):
    """One thread wakes in the window and ends a span from the start, while another is busy."""
    def record(time, is_end, thread, number):
        return event(10 + is_end, time, struct.pack("<iQII", thread, 0, number, 0))

    busy = [packet([record(1000 * n + 10 * i, i % 2, 1, 100 * n + i // 2) for i in range(100)],
                   sequence=n, size=100_000) for n in range(400)]
    asleep = [packet([record(time, is_end, 2, 1 << 30)], stream=1, sequence=is_end, size=2_000_000)
              for is_end, time in enumerate([5, 390_500])]
    trace = write(tmp_path / "trace", span_metadata(True), busy=busy, asleep=asleep)
    output, sizes = reads_of("busy", tmp_path, "spans", "--json", "--begin=+390000ns",
                             "--end=+390995ns", trace)
    assert (json.loads(output)["spans"], json.loads(output)["unmatched_ends"]) == (50, 0)
    assert 0 < sum(sizes) < (trace / "busy").stat().st_size / 10
