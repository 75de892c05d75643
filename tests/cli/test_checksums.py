"""No changed bit of a recording passes for sound, on any way through the reader."""
import json
import os
import random
import struct

import pytest
from conftest import run
from converting import AFRESH, convert, each_dialect
from proofs import (EVENTS, HEADER_BYTES, copy_of, counted, flip, is_complete, lines, packets_of,
                    record_counts, seconds, stream_of, verdict)
from recording import SPUR, converse, on_one_cpu, program
from streaming import collect
from viewing import viewing


def crc32c(data):
    state = 0xFFFFFFFF
    for byte in data:
        state ^= byte
        for _ in range(8):
            state = state >> 1 ^ (0x82F63B78 if state & 1 else 0)
    return state ^ 0xFFFFFFFF


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return record_counts(tmp_path_factory.mktemp("whole") / "trace")


@pytest.fixture
def damaged(whole, tmp_path):
    """The top bit of one event's number is set."""
    path = stream_of(copy_of(whole, tmp_path / "damaged"))
    offset, size, *_ = packets_of(path)[5]
    flip(path, offset + size - 1, 7)
    return path.parent


def without_trace(events):
    return [{**event, "trace": None} for event in events if "fields" in event]


def check_flips(trace, path, count, seed):
    """Each is an error, and what is still given is right."""
    chance, size = random.Random(seed), path.stat().st_size
    sound = {json.dumps(event) for event in without_trace(lines(trace))}
    for _ in range(count):
        offset, bit = chance.randrange(size), chance.randrange(8)
        flip(path, offset, bit)
        found = lines(trace)
        assert any(line.get("loss") == "damage" for line in found), (offset, bit)
        assert {json.dumps(event) for event in without_trace(found)} < sound, (offset, bit)
        flip(path, offset, bit)


def test_the_layout_is_as_documented(whole):
    data = stream_of(whole).read_bytes()
    for offset, size, *_ in packets_of(stream_of(whole))[:3]:
        packet = data[offset:offset + size]
        assert struct.unpack_from("<II", packet, 24) == (
            crc32c(packet[:24] + packet[28:HEADER_BYTES]), crc32c(packet[HEADER_BYTES:]))


@pytest.mark.parametrize("seed", range(4))
def test_flipped_bits(tmp_path, seed):
    options = ["--to=ctf2"] * (seed % 2) + ["--layout=aligned"] * (seed // 2)
    trace = record_counts(tmp_path / "trace", *options, count=700)
    check_flips(trace, stream_of(trace), 60, seed)


@pytest.mark.parametrize("packet", [0, 1, -1])
@pytest.mark.parametrize("bare", [False, True], ids=["indexed", "bare"])
def test_each_byte_of_a_header(whole, tmp_path, packet, bare):
    offset = packets_of(stream_of(whole))[packet][0]
    path = stream_of(copy_of(whole, tmp_path / "trace", bare))
    for at in range(offset, offset + HEADER_BYTES):
        flip(path, at, at % 7)
        found = verdict(path.parent)
        assert found["errors"] and found["discarded_events"] == 0, at
        assert found["discarded_packets"] <= 1 and EVENTS - 210 < found["events"] < EVENTS, at
        flip(path, at, at % 7)


@pytest.mark.parametrize("size", ["64K", "256K", "4M"])
def test_packets_that_outgrow_a_window(tmp_path, size):
    trace = record_counts(tmp_path / "trace", f"--packet-size={size}", "--buffer-size=16M",
                          count=300_000)
    total = run(SPUR, "stats", "--of=number", "--json", trace).stdout
    assert str(sum(range(300_000))) in total and json.loads(total)["complete"]
    chance, path = random.Random(size), stream_of(trace)
    for _ in range(12):
        offset = chance.randrange(path.stat().st_size)
        flip(path, offset)
        assert verdict(trace)["errors"], offset
        flip(path, offset)


def test_no_command_or_selection_passes_a_failed_packet(whole, damaged, tmp_path, spur):
    given = counted(damaged)
    missing = sorted(set(range(EVENTS)) - set(given))
    assert len(given) + len(missing) == EVENTS and 0 < len(missing) == missing[-1] - missing[0] + 1
    assert not is_complete(damaged)
    moment = seconds(lines(whole)[missing[3]]["time"])
    assert not is_complete(damaged, f"--begin={moment}", f"--end={moment}")
    shards = [verdict(damaged, f"--shard={i}/3") for i in range(3)]
    assert sum(shard["events"] for shard in shards) == len(given)
    assert sum(len(shard["errors"]) for shard in shards) == 1
    assert counted("--follow", damaged) == given
    assert "checksum" in spur("info", damaged, status=1).stderr
    convert(damaged, tmp_path / "out", "ctf1", status=1)
    assert counted(tmp_path / "out") == given and not is_complete(tmp_path / "out")
    with viewing(tmp_path / "cache", damaged) as viewer:
        info = viewer.summarised()
        assert (info["events"], info["damaged_places"]) == (len(given), 1)


def test_its_events_can_be_seen_anyway(damaged):
    numbers = counted("--keep-damaged", damaged)
    assert [number % 2**63 for number in numbers] == list(range(EVENTS)) != numbers
    assert "may be wrong" in verdict("--keep-damaged", damaged)["errors"][0]
    flip(stream_of(damaged), packets_of(stream_of(damaged))[9][0] + 25)
    found = verdict("--keep-damaged", damaged)
    assert (found["events"], len(found["errors"])) == (EVENTS, 2)


def test_info_does_not_vouch_for_what_it_has_not_read(tmp_path, spur):
    trace = record_counts(tmp_path / "trace", "--packet-size=1M", count=3_500_000)
    assert json.loads(spur("info", "--json", trace).stdout)["complete"] is None
    stream_of(trace).unlink()


@each_dialect
@pytest.mark.parametrize("words", [[], [AFRESH], ["--compress=zstd"]],
                         ids=["copied", "afresh", "compressed"])
def test_they_survive_conversions(tmp_path, dialect, words):
    source = record_counts(tmp_path / "source", count=300)
    convert(source, tmp_path / "first", dialect, *words)
    convert(tmp_path / "first", tmp_path / "second", "ctf1")
    for trace in tmp_path / "first", tmp_path / "second":
        assert [event["context"] for event in lines(trace)] == [
            event["context"] for event in lines(source)]
        check_flips(trace, stream_of(trace), 10, 1)


def test_every_kind_of_recording_has_them(tmp_path, spur):
    run(program("writers"), "bursts", 1, 300, env={"SPUR_OUTPUT": str(tmp_path / "own")}, input="",
        preexec_fn=on_one_cpu)
    with collect("tcp://localhost:0", tmp_path / "out", "--once") as collector:
        record_counts(collector.url, count=300)
        collector.finish()
    with converse(SPUR, "record", "-o", tmp_path / "flight", "--flight", program("writers"),
                  "bursts", 1, 300, prepare=on_one_cpu) as talk:
        talk.meet()
        talk.advance()
        spur("snapshot", tmp_path / "flight")
        talk.finish()
    for trace in tmp_path / "own", collector.trace(), tmp_path / "flight" / "snapshot-1":
        assert is_complete(trace)
        check_flips(trace, stream_of(trace), 10, 2)


def test_a_cut_file_still_gives_its_whole_events(whole, tmp_path):
    path = stream_of(copy_of(whole, tmp_path / "trace"))
    os.truncate(path, path.stat().st_size - 30)
    assert counted(path.parent) == list(range(EVENTS - 2)) and not is_complete(path.parent)


def test_babeltrace_shows_nothing_of_them(whole, spur):
    done = run("babeltrace2", whole)
    assert done.stdout == spur("cat", whole).stdout and "crc" not in done.stdout + done.stderr
