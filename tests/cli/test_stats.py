"""spur stats, --shard, and what long work shows and does on Ctrl-C."""
import math
import os
import pty
import random
import signal
import struct
import subprocess
from collections import Counter

import pytest

from conftest import BUILD
from heph_packets import span, write_heph
from querying import at, make, summary_of, write_modmed
from traces import BARE, CLOCKLESS, EPOCH_NS, ZEPHYR, read, report, write, zephyr_tick


def random_records(count):
    chance = random.Random(count)
    for number in range(count):
        where = {"thread": chance.randrange(3), "cpu": chance.randrange(2)}
        if chance.random() < 0.6:
            yield at(1000 * number, "shop:request", number, chance.choice(["/", "/a", "/b"]),
                     chance.randrange(-50, 5000), **where)
        else:
            yield at(1000 * number, "shop:peer", (1, 2, 3, 4, 5), "x" * 150,
                     chance.uniform(-1, 1) * 10**chance.randrange(-9, 9), **where)


RECORDS = list(random_records(30000))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return make(tmp_path_factory.mktemp("shop"), RECORDS, each=200)


def test_counts_rates_and_chart_by_name(shop):
    found = report("stats", shop)
    length_s = RECORDS[-1][0] / 1e9
    assert (found["events"], found["begin"], found["end"]) == (
        len(RECORDS), EPOCH_NS, EPOCH_NS + RECORDS[-1][0])
    assert [(group["by"]["name"], group["count"]) for group in found["groups"]] == Counter(
        record[1] for record in RECORDS).most_common()
    for group in found["groups"]:
        assert group["rate"] == pytest.approx(group["count"] / length_s)
        columns = Counter((EPOCH_NS + time - found["chart_begin"]) // found["chart_step"]
                          for time, name, *_ in RECORDS if name == group["by"]["name"])
        assert group["chart"] == [columns[number] for number in range(max(columns) + 1)]
        assert 20 <= len(group["chart"]) <= 40
    assert found["complete"] and found["warnings"] == []


def test_groups_have_exact_summaries(shop):
    found = report("stats", shop, "--by", "path", "--by", "vtid", "--of", "size")
    assert len(found["groups"]) == 12
    for group in found["groups"]:
        path, thread = group["by"]["path"], group["by"]["vtid"]
        values = [fields[2] for _, name, fields, owner, *_ in RECORDS
                  if name == "shop:request" and (fields[1], owner) == (path, thread)]
        assert (group["values"], group["sum"]) == (len(values), sum(values))
        if path is None:
            assert group["count"] > 0 and group["mean"] is group["p50"] is None
            continue
        assert summary_of(values).items() <= group.items() and group["exact"]
        assert group["mean"] == pytest.approx(sum(values) / len(values), rel=1e-15)
        edges = found["histogram_edges"]
        assert group["histogram"] == [sum(low <= value < high for value in values)
                                      for low, high in zip(edges, edges[1:])]
        assert sum(group["histogram"]) == len(values)


def test_floats_sum_exactly_whatever_the_threads(spur, shop):
    values = [fields[2] for _, name, fields, *_ in RECORDS if name == "shop:peer"]
    total = report("stats", shop, "--of", "weight")["total"]
    assert total["sum"] == math.fsum(values) and summary_of(values).items() <= total.items()
    outputs = {spur("stats", shop, "--of", "weight", "--by", "vtid", "--json", "--threads",
                    threads).stdout for threads in (1, 2, 5)}
    assert len(outputs) == 1


@pytest.mark.parametrize("values, expected", [
    ([5], {"sum": 5, "p50": 5, "p99.9": 5}),
    ([1, 2, 3, 4], {"p50": 2, "p90": 4, "mean": 2.5}),
    ([2**64 - 1] * 3, {"sum": 3 * (2**64 - 1), "p50": 2**64 - 1}),
    ([-2**63, 2**63 - 1, 0], {"sum": -1, "min": -2**63, "p50": 0, "max": 2**63 - 1}),
    ([-1, 2**64 - 1], {"sum": 2**64 - 2, "min": -1, "p50": -1, "max": 2**64 - 1}),
    ([1, 2.5, "3", "text", None, "NaN", [1]], {"values": 3, "sum": 6.5, "min": 1, "p50": 2.5}),
    ([1, "Infinity"], {"sum": "Infinity", "max": "Infinity", "p50": 1}),
    ([0, 1e-300, 1e300], {"p50": 1e-300, "sum": 1e300}),
])
def test_odd_numbers(tmp_path, values, expected):
    path = write_modmed(tmp_path / "log", *[("v", [value]) for value in values])
    total = report("stats", path, "--of", "arg0")["total"]
    assert expected.items() <= total.items() and sum(total["histogram"]) == total["values"]


@pytest.mark.parametrize("count", [1_000_000, 1_000_001])
def test_percentiles_are_exact_up_to_a_million(spur, tmp_path, count):
    values = [number * 2654435761 % 2**31 for number in range(count)]
    trace = write(tmp_path, BARE + "event { name = n; fields := struct { u32 n; }; };",
                  stream=struct.pack(f"<{count}I", *values))
    total = report("stats", trace, "--of", "n")["total"]
    assert total["exact"] == (count == 1_000_000) and total["sum"] == sum(values)
    for name, value in summary_of(values).items():
        is_exact = total["exact"] or name in ("min", "max")
        assert total[name] == (value if is_exact else pytest.approx(value, rel=1 / 2048))
    assert ("within 0.05%" in spur("stats", trace, "--of", "n").stdout) != total["exact"]


def test_text_has_a_table_a_chart_and_a_histogram(spur, shop):
    plain = spur("stats", shop, env={"LC_ALL": "C"}).stdout
    assert plain.isascii() and plain.split()[:6] == "name count share rate/s over time".split()
    assert plain.splitlines()[3].split()[:3] == ["(all)", "30000", "100.0%"]
    drawn = spur("stats", shop, "--of", "size", env={"LC_ALL": "C.UTF-8"}).stdout
    assert "p99.9" in drawn and "█" * 40 in drawn


def test_keys_stay_text_and_show_labels(spur, tmp_path):
    trace = make(tmp_path, [at(0, "shop:request", 1, "a\x1b[2J\nb", 0),
                            at(1, "shop:reply", 1, 3, 0)])
    text = spur("stats", trace, "--by", "path", "--by", "status").stdout
    assert "\x1b" not in text and "a\\x1B[2J\\x0Ab" in text.replace("\\x1b", "\\x1B").replace(
        "\\x0a", "\\x0A")
    assert "FAIL|FATAL (3)" in text
    assert [group["by"] for group in report("stats", trace, "--by", "status")["groups"]] == [
        {"status": None}, {"status": {"value": 3, "labels": ["FAIL", "FATAL"]}}]


def test_nothing_selected_and_no_clock(spur, shop, tmp_path):
    assert report("stats", shop, "--where", "false", "--of", "size")["groups"] == []
    assert "none of the selected" in spur("stats", shop, "--of", "path").stderr
    found = report("stats", write(tmp_path, CLOCKLESS, stream=b"\1\2\3"), "--of", "n")
    assert (found["begin"], found["total"]["rate"], found["total"]["sum"]) == (None, None, 6)


def test_limit_takes_the_first_in_time(shop):
    assert report("stats", shop, "--limit", 10)["end"] == EPOCH_NS + 9000


@pytest.mark.parametrize("command", [
    ["stats", "--of", "size", "--where", "id < 5"], ["state"],
    ["spans", "--pair", "shop:request,shop:peer"]])
def test_answer_says_what_is_missing(spur, tmp_path, command):
    trace = make(tmp_path / "lossy", RECORDS[:30], each=5, discarded=970)
    cache = {"XDG_CACHE_HOME": str(tmp_path)}
    for _ in ("read", "cached"):
        assert "970 events were lost, 97.0% of all" in spur(*command, trace, env=cache).stdout
        found = report(*command, trace, env=cache)
        assert (found["complete"], found["discarded_events"]) == (False, 970)
    stream = trace / "cpu1"
    stream.write_bytes(stream.read_bytes()[:-3])
    for _ in ("read", "not cached"):
        assert "could not be read" in spur(*command, trace, env=cache, status=1).stdout


def sharded(*words, count):
    shares = [read(*words, "--losses", f"--shard={index}/{count}", f"--threads={1 + index % 3}")[0]
              for index in range(count)]
    whole = read(*words, "--losses")[0]
    assert Counter(str(line) for share in shares for line in share) == Counter(map(str, whole))
    return [len(share) for share in shares]


@pytest.mark.parametrize("count", [1, 2, 5])
def test_shards_are_even_shares_that_make_up_the_whole(tmp_path, count):
    sizes = sharded(make(tmp_path, RECORDS, each=200, discarded=4), count=count)
    assert max(sizes) < 1.2 * min(sizes)


def test_shards_of_other_kinds_of_stream(tmp_path):
    wrapping = b"".join(zephyr_tick(number << 20, number) for number in range(20000))
    heph = [span(number, number + 5, counter=2 * number) for number in range(9000)]
    spans = [at(number, ("shop:query_begin", "shop:query_end")[number % 2], *[1][number % 2:])
             for number in range(20000)]
    for words in ([write(tmp_path / "wrapping", ZEPHYR, stream=wrapping)],
                  [write_heph(tmp_path / "heph", *heph)],
                  [make(tmp_path / "spans", spans), "--spans"]):
        assert min(sharded(*words, count=2)) > 0
    assert sorted(sharded(make(tmp_path / "small", RECORDS[:1]), count=3)) == [0, 0, 1]


@pytest.mark.parametrize("text", ["2/2", "1", "-1/2", "0/0", "a/b", "0/2x"])
def test_wrong_shard(spur, shop, text):
    assert "0/4" in spur("stats", shop, f"--shard={text}", status=2).stderr


def test_long_work_shows_a_bar_and_stops_cleanly(tmp_path):
    trace = write(tmp_path, CLOCKLESS, stream=b"")
    os.truncate(trace / "stream", 1 << 38)
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": ""}
    with subprocess.Popen([BUILD / "spur", "stats", trace], stdout=subprocess.PIPE, stderr=theirs,
                          env=environment, preexec_fn=lambda: (
                              signal.signal(signal.SIGINT, signal.SIG_DFL),
                              signal.alarm(60))) as process:
        os.close(theirs)
        shown = b""
        while b"%" not in shown:
            shown += os.read(ours, 100)
        process.send_signal(signal.SIGINT)
        while b"\n" not in shown:
            shown += os.read(ours, 100)
        assert process.stdout.read() == b"" and process.wait() == -signal.SIGINT
    os.close(ours)
    assert shown.startswith(b"\r[") and shown.endswith(b"\r\x1b[Kspur: stopped before the end\r\n")
