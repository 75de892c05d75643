"""Streams with no packets, faulty clocks, cut metadata, --strict, and converting damage."""
import random
import struct

import pytest

from conftest import run
from traces import (
    ALIASES, BARE, HEAD, TICK_BYTES, ZEPHYR, ctf1, ctf2, event, packet, packets, patched, read,
    read_numbers, report, tick, write, zephyr_tick)

STEP = 50_000
WIDE = BARE + """
stream { event.header := struct { u64 timestamp; u8 id; }; };
event { name = tick; id = 7; fields := struct { u32 n; }; };
"""
SPARSE_IDS = BARE + """
stream { event.header := struct { u32 timestamp; u8 id; }; };
event { name = tick; id = 0x10; fields := struct { u32 n; }; };
event { name = note; id = 0x11; fields := struct { u32 n; string text; }; };
"""


def serial_events(count, chance, start=2**32 - 100 * STEP):
    """The times of mixed events that cross a wrap, and their bytes."""
    times = [start + n * STEP + chance.randrange(STEP // 2) for n in range(count)]
    return times, [
        struct.pack("<IBI", ticks % 2**32, 0x10 + (n % 3 == 0), n) + b"thread\0" * (n % 3 == 0)
        for n, ticks in enumerate(times)]


def times_by_number(events):
    return {item["fields"]["n"]: item["time"] for item in events}


@pytest.mark.parametrize("seed", range(40))
def test_a_lost_byte_costs_the_events_around_it(tmp_path, seed):
    chance = random.Random(seed)
    times, stream = serial_events(30_000 if seed % 4 == 0 else 300, chance)
    hurt = chance.randrange(20, len(stream) - 10)
    # A string would make up for a byte that the field before it lost, and nothing would show.
    at = chance.randrange(9 if hurt % 3 else 5)
    stream[hurt] = stream[hurt][:at] + stream[hurt][at + 1:]
    events, complaints = read(write(tmp_path, SPARSE_IDS, s0=stream), status=1)
    found = times_by_number(events)
    assert all(found[n] == times[n] for n in range(len(times)) if abs(n - hurt) > 1)
    assert len(events) <= len(times)
    assert len(complaints) == 1 and "which is a guess" in complaints[0]


def test_a_fault_just_after_a_batch_still_takes_back_the_false_event(tmp_path):
    """A batch holds about 4,090 events."""
    for hurt in range(4080, 4096):
        times, stream = serial_events(4200, random.Random(0))
        stream[hurt] = stream[hurt][1:]
        events, _ = read(write(tmp_path, SPARSE_IDS, s0=stream), status=1)
        assert {item["time"] for item in events} <= set(times) and len(events) >= 4198


@pytest.mark.parametrize("every", [2, 3, 50])
def test_events_of_an_undeclared_id_are_stepped_over(tmp_path, every):
    times, stream = serial_events(400, random.Random(1))
    strangers = range(20, 400, every)
    for n in strangers:
        stream[n] = struct.pack("<IB", times[n] % 2**32, 0x42) + b"\x07\x01\x09\x20\x03\x05"
    events, complaints = read(write(tmp_path, SPARSE_IDS, s0=stream), status=1)
    assert times_by_number(events) == {n: times[n] for n in range(400) if n not in strangers}
    assert "ID 66" in complaints[0] and "a guess" in complaints[0]


@pytest.mark.parametrize("step", [10, 3 * 10**9])
def test_a_cut_stream_is_no_cause_for_guessing(tmp_path, step):
    data = b"".join(zephyr_tick(n * step, n) for n in range(1, 8))
    for size in range(1, len(data)):
        found, _ = read_numbers(write(tmp_path, ZEPHYR, s0=data[:size]), status=int(size % 10 > 0))
        assert found == [*range(1, size // 10 + 1)]


def test_a_banner_before_a_stream_with_no_packets(tmp_path):
    times, stream = serial_events(50, random.Random(2), start=1000)
    banner = b"*** Booting the OS, build v3.4.0 ***\r\n"
    events, (error,) = read(write(tmp_path, SPARSE_IDS, s0=[banner, *stream]), status=1)
    assert [item["time"] for item in events] == times and f"to byte {len(banner)}," in error


@pytest.mark.parametrize("fill", [b"\0", b"\xff"])
def test_fill_is_not_read_as_events_even_where_it_decodes(tmp_path, fill):
    trace = write(tmp_path, ZEPHYR, s0=[zephyr_tick(5, 1), zephyr_tick(9, 0), fill * 300_000])
    assert read_numbers(trace) == (
        [1, 0], [f"spur: warning: {trace}/s0: byte 20: ignored 300000 bytes of fill"])


def test_a_hole_in_a_stream_with_no_packets_makes_no_events(tmp_path):
    stream = [zephyr_tick(1000 + 10 * n, n + 1) for n in range(60)]
    stream[30:40] = [bytes(100)]
    found, (error,) = read_numbers(write(tmp_path, ZEPHYR, s0=stream), status=1)
    assert found == [*range(1, 31), *range(41, 61)] and "blank" in error


def test_a_hole_in_a_packet_makes_no_events(tmp_path):
    stream = packets(range(1, 31), 10)
    stream[1] = patched(stream[1], HEAD.size + 3 * TICK_BYTES, bytes(3 * TICK_BYTES))
    found, (error,) = read_numbers(write(tmp_path, s0=stream), status=1)
    assert found == [*range(1, 14), *range(21, 31)] and "blank" in error


def test_bad_bytes_that_decode_are_not_believed_if_more_damage_follows(tmp_path):
    stream = packet([1, 2, tick(10**12, 77), event(99, 4, b"")], end=4) + packet([5], sequence=1)
    found, (error,) = read_numbers(write(tmp_path, s0=stream), status=1)
    assert found == [1, 2, 5] and "out of place" in error


def test_a_late_event_in_a_sound_packet_is_given_with_a_warning(tmp_path):
    found, (warning,) = read_numbers(write(tmp_path, s0=packet([1, 9], end=4)))
    assert found == [1, 9] and "later than the end of its packet" in warning


@pytest.mark.parametrize("lost", [1, 3, TICK_BYTES, 40])
@pytest.mark.parametrize("size", [0, 512])
def test_a_packet_that_lost_bytes_does_not_cost_the_next(tmp_path, lost, size):
    stream = packets(range(1, 31), 10, size=size)
    at = HEAD.size + 5 * TICK_BYTES
    stream[1] = stream[1][:at] + stream[1][at + lost:]
    found, errors = read_numbers(write(tmp_path, s0=stream), status=1)
    assert found[:15] + found[-10:] == [*range(1, 16), *range(21, 31)] and len(found) < 30
    assert f"the next one starts after {len(stream[1])}" in errors[-1]


NO_MAGIC = ALIASES + """
trace { major = 1; minor = 8; byte_order = le; };
stream { packet.context := struct { u32 content_size; u32 packet_size; }; };
event { name = tick; fields := struct { u32 n; }; };
"""


@pytest.mark.parametrize("hurt", [0, 2])
@pytest.mark.parametrize("total_bits, keeps", [(3, False), (1 << 30, True)])
def test_with_no_magic_number_the_next_packet_is_found_by_size(tmp_path, hurt, total_bits, keeps):
    stream = [struct.pack("<III", 96, total_bits if n == hurt else 512, n).ljust(64, b"\0")
              for n in range(5)]
    found, (_,) = read_numbers(write(tmp_path, NO_MAGIC, s0=stream), status=1)
    assert found == [n for n in range(5) if keeps or n != hurt]


def test_a_32_bit_counter_in_a_64_bit_field(tmp_path):
    times = [n * 10**6 for n in range(20_000)]
    trace = write(tmp_path, WIDE, s0=[struct.pack("<QBI", t % 2**32, 7, 1) for t in times])
    events, warnings = read(trace)
    assert [item["time"] for item in events] == [t % 2**32 for t in times]
    assert len(warnings) == 4 and all("32-bit counter" in line for line in warnings)
    events, warnings = read(trace, "--clock-fix")
    assert ([item["time"] for item in events], warnings) == (times, [])
    assert report("check", trace, "--clock-fix", "--begin", "10", "--end", "11")["events"] == 1001


def test_the_same_counter_in_packets(tmp_path):
    times = [n * 10**8 for n in range(200)]
    stream = packets([tick(t % 2**32, n) for n, t in enumerate(times)], 7)
    trace = write(tmp_path, ctf1(clock=""), s0=stream)
    assert "--clock-fix corrects" in read(trace)[1][0]
    events, warnings = read(trace, "--clock-fix", "--begin", "5")
    assert ([item["time"] for item in events], warnings) == (times[50:], [])


@pytest.mark.parametrize("swapped", [5, *range(4064, 4078)])
def test_events_swapped_by_an_interrupt(tmp_path, swapped):
    times = [1000 * (n + 1) for n in range(4200)]
    stream = [zephyr_tick(t, n) for n, t in enumerate(times)]
    stream[swapped:swapped + 2] = stream[swapped + 1], stream[swapped]
    trace = write(tmp_path, ZEPHYR, s0=stream)
    events, (warning,) = read(trace)
    assert [item["time"] for item in events] == times and "an interrupt swapped" in warning
    events, warnings = read(trace, "--clock-fix")
    assert ([item["time"] for item in events], warnings) == (times, [])


@pytest.mark.parametrize("metadata", [ctf1(), ctf2()], ids=["1.8", "2"])
def test_cut_metadata_gives_the_events_of_its_whole_declarations(tmp_path, metadata):
    start = metadata.rindex("\n", 0, metadata.index("app:note")) + 1
    for size in range(start + 2, len(metadata.rstrip()), 7):
        trace = write(tmp_path, metadata[:size], s0=packet([1, 2]))
        found, (error,) = read_numbers(trace, status=1)
        assert found == [1, 2]
        assert f"up to line {metadata.count(chr(10), 0, start)} are used" in error


def test_metadata_cut_anywhere_never_makes_a_false_event(tmp_path):
    for size in range(1, len(ctf1()), 13):
        found, _ = read_numbers(write(tmp_path, ctf1()[:size], s0=packet([1, 2])), status=None)
        assert found in ([], [1, 2])


def test_empty_metadata(tmp_path):
    trace = write(tmp_path, s0=packet([1]))
    (trace / "metadata").write_bytes(b"")
    events, (error,) = read(trace, status=1)
    assert events == [] and "the metadata is empty" in error


@pytest.fixture
def damaged(tmp_path):
    stream = packets(range(1, 13), 3)
    for hurt in 1, 3:
        stream[hurt] = patched(stream[hurt], HEAD.size + TICK_BYTES, b"\x63")
    return write(tmp_path / "damaged", s0=stream,
                 s1=packet([tick(2, 102), tick(20, 120)], stream=1))


def test_strict_stops_at_the_first_fault(spur, damaged, tmp_path):
    found, errors = read_numbers(damaged, "--strict", status=1)
    assert (found, len(errors)) == ([1, 2, 102, 3, 4], 1)
    assert report("check", damaged, "--strict", status=1)["events"] == 5
    assert report("check", damaged, status=1)["events"] == 10
    assert read_numbers(damaged, tmp_path / "missing", "--strict", status=1)[0] == []
    spur("convert", damaged, "--strict", "-o", tmp_path / "out", "--to", "ctf1", status=1)
    assert not (tmp_path / "out").exists()


def test_converting_makes_damage_into_losses(spur, damaged, tmp_path):
    spur("convert", damaged, "-o", tmp_path / "out", "--to", "ctf1", status=1)
    checked = report("check", tmp_path / "out")
    assert (checked["events"], checked["discarded_events"], checked["errors"]) == (10, 0, [])
    # One stream ends with damage: a loss until the trace's end, and one for all later times.
    assert checked["uncounted_losses"] == 3
    shown = run("babeltrace2", tmp_path / "out")
    assert len(shown.stdout.splitlines()) == 10 and shown.stderr.count("discarded 1 event") == 2


@pytest.mark.parametrize("metadata, stream, count", [
    (ZEPHYR, zephyr_tick(5, 1) + zephyr_tick(6, 2) + bytes(99), 2),
    (WIDE, b"".join(struct.pack("<QBI", n * 10**9 % 2**32, 7, n) for n in range(12)), 12),
    (ctf1(), packet([4, 5], sequence=1) + packet([1, 2]) + b"\xff" * 50, 4),
    (ctf1()[:-9], b"boot\n" + packet([1, 2]), 2)], ids=["fill", "wraps", "ring", "cut metadata"])
def test_babeltrace_reads_what_was_converted(spur, tmp_path, metadata, stream, count):
    trace = write(tmp_path / "in", metadata, s0=stream)
    spur("convert", trace, "-o", tmp_path / "out", "--to", "ctf1", status=None)
    assert len(run("babeltrace2", tmp_path / "out").stdout.splitlines()) == count
    assert report("check", tmp_path / "out")["events"] == count
