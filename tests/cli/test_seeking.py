"""--begin in long files that have no index."""
import random
import re

import pytest

from conftest import BUILD, run
from traces import ctf1, note, packet, read, read_numbers, report, tick, write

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


def test_few_heads_are_read(trace, tmp_path):
    done = run("strace", "-f", "-y", "-o", tmp_path / "calls", "-e", "trace=read,pread64",
               BUILD / "spur", "cat", "--to=jsonl", "--threads=1", "--limit=1", *at(4_123_456),
               trace, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert '"n":4123500' in done.stdout
    sizes = re.findall(r"/s0>.* = (\d+)$", (tmp_path / "calls").read_text(), re.M)
    assert 0 < len(sizes) < COUNT / 100
    assert sum(map(int, sizes)) < (trace / "s0").stat().st_size / 50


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
