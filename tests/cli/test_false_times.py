"""No event is given at a false time: bad packet times, bad timestamps, and faulty clocks."""
import random
import struct

import pytest

from conftest import BUILD, run
from traces import (
    BARE, EPOCH_NS, HEAD, Event, ctf1, index_of, packet, packets, patched, read,
    read_numbers, report, tick, write)

SPUR = BUILD / "spur"
BEGIN_AT = 32
START = 5000 * 10**9
NARROW = ctf1().replace("u16 id; stamp timestamp;", "u16 id; u32 timestamp;")
UNPACKETED = BARE + """
stream { event.header := struct { u32 timestamp; u8 id; }; };
event { name = tick; id = 0x10; fields := struct { u32 n; }; };
event { name = call; id = 0x11; fields := struct { u32 n; u32 address; }; };
event { name = note; id = 0x12; fields := struct { u32 n; string text; }; };
"""
WIDTHS = {32: UNPACKETED, 64: UNPACKETED.replace("u32 timestamp", "u64 timestamp")}


def spread(count, step, start=START, seed=0):
    chance = random.Random(seed)
    return [start + n * step + chance.randrange(step // 2) for n in range(count)]


def narrow_ticks(times):
    return [Event(t, struct.pack("<HII", 0, t % 2**32, n)) for n, t in enumerate(times)]


def wide_ticks(times):
    return [tick(t, n) for n, t in enumerate(times)]


def unpacketed(times, bits=32):
    tails = [b"", struct.pack("<I", 0x20001110), b"valve\0"]
    return [(t % 2**bits).to_bytes(bits // 8, "little") + struct.pack("<BI", 0x10 + n % 3, n)
            + tails[n % 3] for n, t in enumerate(times)]


def timed(*words, origin=EPOCH_NS, status=None):
    events, complaints = read(*words, status=status)
    return {item["fields"]["n"]: item["time"] - origin for item in events}, complaints


def all_but(times, *numbers):
    return {n: t for n, t in enumerate(times) if n not in numbers}


DAMAGE = {
    "noise": lambda begin, end: (0x1234567890123456, 0x2234567890123456),
    "reversed noise": lambda begin, end: (0x7234567890123456, 0x2234567890123456),
    "zeros": lambda begin, end: (0, 0),
    "zero begin": lambda begin, end: (0, end),
    "late begin": lambda begin, end: (begin + 2**40, end),
    "begin past the end": lambda begin, end: (begin + 2**31, end),
    "late end": lambda begin, end: (begin, end + 2**60),
}


@pytest.mark.parametrize("has_index", [False, True])
@pytest.mark.parametrize("hurt", [0, 1, 4, 7])
@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize("is_narrow", [True, False])
def test_false_packet_times_move_no_event(tmp_path, is_narrow, kind, hurt, has_index):
    times = spread(80, 10**6)
    stream = packets((narrow_ticks if is_narrow else wide_ticks)(times), 10)
    index = index_of(stream)
    stream[hurt] = patched(stream[hurt], BEGIN_AT, struct.pack(
        "<QQ", *DAMAGE[kind](times[10 * hurt], times[10 * hurt + 9])))
    trace = write(tmp_path, NARROW if is_narrow else None, s0=stream)
    if has_index:
        (trace / "index").mkdir()
        (trace / "index/s0.idx").write_bytes(index)
    has_bound = hurt and (hurt < 7 or "begin" in kind)
    is_lost = is_narrow and not has_bound and kind != "late end"
    found, complaints = timed(trace, status=int(is_lost))
    assert found == all_but(times, *range(10 * hurt, 10 * hurt + 10 * is_lost))
    assert complaints or (hurt == 0 and kind.startswith("zero"))
    whole = report("info", trace, status=None)
    assert whole["begin"] - EPOCH_NS == min(found.values())
    assert max(found.values()) <= whole["end"] - EPOCH_NS <= times[-1]
    assert (whole["discarded_events"], whole["discarded_packets"]) == (0, 0)
    assert timed(trace, "--begin", f"{EPOCH_NS + times[45]}"[:-9] + "." + f"{times[45]}"[-9:])[
        0] == {n: t for n, t in found.items() if n >= 45}


def test_events_that_could_be_a_wrap_later_are_left_out(tmp_path):
    times = [t for pause in (0, 10**10, 10**11) for t in spread(10, 10**6, START + pause)]
    stream = packets(narrow_ticks(times), 10)
    stream[1] = patched(stream[1], BEGIN_AT, bytes(8))
    found, complaints = timed(write(tmp_path, NARROW, s0=stream), status=1)
    assert found == all_but(times, *range(10, 20)) and "is not known" in complaints[-1]


def test_a_slow_first_packet_whose_begin_was_left_at_0(tmp_path):
    times = spread(60, 10**8, start=1000 * 10**9)
    stream = packets(narrow_ticks(times), 20)
    stream[0] = patched(stream[0], BEGIN_AT, bytes(8))
    found, (error,) = timed(write(tmp_path, NARROW, s0=stream), status=1)
    assert found == all_but(times, *range(20)) and "is not known" in error


@pytest.mark.parametrize("second, end", [(0, 0), (100, START)])
def test_a_first_packet_that_really_begins_at_0(tmp_path, second, end):
    times = [0, second, *spread(10, 100)]
    events = narrow_ticks(times)
    trace = write(tmp_path, NARROW,
                  s0=[packet(events[:2], end=end), packet(events[2:], sequence=1)])
    assert timed(trace) == (all_but(times), [])
    assert timed(trace, "--end", f"{EPOCH_NS // 10**9 + 1}.0")[0] == {0: 0, 1: second}


@pytest.mark.parametrize("error", [2**30, 2**31, 2**32 - 2**29])
@pytest.mark.parametrize("hurt", [19, 20, 39])
def test_a_bad_timestamp_at_the_edge_of_a_packet_with_no_times(tmp_path, hurt, error):
    times = spread(60, 1000, start=10**9)
    events = unpacketed([t + error * (n == hurt) for n, t in enumerate(times)])
    bodies = [b"".join(events[at:at + 20]) for at in (0, 20, 40)]
    metadata = UNPACKETED.replace("stream {", "stream { packet.context := struct {"
                                  " u32 content_size; u32 packet_size; };")
    write(tmp_path, metadata,
          s0=[struct.pack("<II", *[8 * (8 + len(body))] * 2) + body for body in bodies])
    assert timed(tmp_path, origin=0, status=1)[0] == all_but(times, hurt)


@pytest.mark.parametrize("is_narrow", [True, False])
@pytest.mark.parametrize("each", [10, 60])
def test_packet_times_that_were_all_left_at_0(tmp_path, is_narrow, each):
    times = spread(60, 10**9, start=10**8)
    events = (narrow_ticks if is_narrow else wide_ticks)(times)
    trace = write(tmp_path / "in", NARROW if is_narrow else None,
                  s0=packets(events, each, begin=0, end=0))
    assert timed(trace, "--stream-intersection") == (all_but(times), [])
    assert timed(trace, "--begin=+40s")[0] == {
        n: t for n, t in enumerate(times) if t >= times[0] + 40 * 10**9}
    whole = report("info", trace)
    assert (whole["begin"] - EPOCH_NS, whole["end"] - EPOCH_NS) == (times[0], times[-1])
    run(SPUR, "convert", trace, "-o", tmp_path / "out")
    assert len(run("babeltrace2", tmp_path / "out").stdout.splitlines()) == 60


@pytest.mark.parametrize("layout", ["short packets", "long packets", "no packets"])
@pytest.mark.parametrize("seed", range(12))
def test_one_bad_timestamp_costs_one_event(tmp_path, layout, seed):
    chance = random.Random(seed)
    count = 9000 if layout != "short packets" else 300
    times = spread(count, 2 * 10**6, start=START if "no" not in layout else 10**9)
    hurt = 4060 + 4 * seed if count > 300 and seed % 2 else chance.randrange(1, count - 1)
    stamps = list(times)
    stamps[hurt] += chance.randrange(2**29, 2**32 - 2**29)
    if layout == "no packets":
        trace, origin = write(tmp_path, WIDTHS[32], s0=unpacketed(stamps)), 0
    else:
        events = [Event(t, item.data) for t, item in zip(times, narrow_ticks(stamps))]
        stream = packets(events, 100 if count == 300 else count)
        trace, origin = write(tmp_path, NARROW, s0=stream), EPOCH_NS
    found, (error,) = timed(trace, origin=origin, status=1)
    assert found == all_but(times, hurt) and "timestamp does not fit" in error


@pytest.mark.parametrize("has_packets", [True, False])
@pytest.mark.parametrize("error", [3 * 10**8, 2**31, 2**32 - 3 * 10**8, 2**32 - 17 * 10**7])
def test_also_among_events_that_are_few_and_steady(tmp_path, has_packets, error):
    times = [n * 10**8 for n in range(1, 101)]
    for hurt in 2, 42, 43, 97:
        stamps = [t + error * (n == hurt) for n, t in enumerate(times)]
        if has_packets:
            events = [Event(t, item.data) for t, item in zip(times, narrow_ticks(stamps))]
            write(tmp_path, NARROW, s0=packet(events))
        else:
            write(tmp_path, WIDTHS[32], s0=unpacketed(stamps))
        assert timed(tmp_path, origin=EPOCH_NS * has_packets, status=1)[0] == all_but(times, hurt)


@pytest.mark.parametrize("has_packets", [True, False])
@pytest.mark.parametrize("hurt", [0, 9, 15, 29])
@pytest.mark.parametrize("bit", [42, 56, 63])
def test_one_bad_wide_timestamp_too(tmp_path, has_packets, hurt, bit):
    times = spread(30, 10**6)
    stamps = [t ^ (n == hurt) << bit for n, t in enumerate(times)]
    if has_packets:
        events = [Event(t, item.data) for t, item in zip(times, wide_ticks(stamps))]
        trace = write(tmp_path, s0=packets(events, 10))
    else:
        # At either end of such a stream, only a time that is ages off stands out.
        stamps[hurt] |= (hurt in (0, 29)) << 57
        trace = write(tmp_path, WIDTHS[64], s0=unpacketed(stamps, 64))
    found, _ = timed(trace, origin=EPOCH_NS * has_packets, status=1)
    assert found == all_but(times, hurt)


@pytest.mark.parametrize("seed", range(5))
def test_long_pauses_are_not_taken_for_bad_timestamps(tmp_path, seed):
    chance = random.Random(seed)
    times = [10**6]
    for _ in range(3000):
        longest = 2**32 - 2**28 if chance.random() < 0.1 else 10**5
        times.append(times[-1] + chance.randrange(1, longest))
    assert timed(write(tmp_path / "bare", WIDTHS[32], s0=unpacketed(times)),
                 origin=0) == (all_but(times), [])
    assert timed(write(tmp_path / "packets", NARROW, s0=packets(narrow_ticks(times), 500))) == (
        all_but(times), [])


@pytest.mark.parametrize("bits", [32, 64])
def test_a_capture_that_starts_within_an_event(tmp_path, bits):
    times = spread(60, 50_000, start=0x10111210)
    stream = unpacketed(times, bits)
    for first in range(6):
        for cut in range(1, len(stream[first])):
            data = b"".join(stream[first:])[cut:]
            found, (error,) = timed(write(tmp_path, WIDTHS[bits], s0=data), origin=0, status=1)
            assert found == all_but(times, *range(first + 1)) and "a guess" in error


@pytest.mark.parametrize("bits", [32, 64])
def test_also_if_its_events_decode_some_bytes_early(tmp_path, bits):
    times = spread(60, 50_000, start=0x10111210)
    metadata = BARE + f"""
        stream {{ event.header := struct {{ u8 id; u{bits} timestamp; }}; }};
        event {{ name = tick; id = 0; fields := struct {{ u32 n; }}; }};"""
    data = b"".join(b"\0" + t.to_bytes(bits // 8, "little") + struct.pack("<I", n)
                    for n, t in enumerate(times))
    for cut in range(1, len(data) // len(times)):
        found, _ = timed(write(tmp_path, metadata, s0=data[cut:]), origin=0, status=1)
        assert found == all_but(times, 0)


@pytest.mark.parametrize("step", [1, 256, 10**8])
def test_a_whole_stream_that_also_decodes_some_bytes_late_is_believed(tmp_path, step):
    times = [n * step for n in range(1, 60)]
    metadata = BARE + """
        stream { event.header := struct { u8 id; u64 timestamp; }; };
        event { name = tick; id = 0; fields := struct { u16 zero; u32 n; }; };"""
    write(tmp_path, metadata, s0=[struct.pack("<BQHI", 0, t, 0, n) for n, t in enumerate(times)])
    assert timed(tmp_path, origin=0) == (all_but(times), [])


def test_a_capture_with_no_clock_that_starts_within_an_event(tmp_path):
    metadata = BARE + """
        stream { event.header := struct { u8 id; }; };
        event { name = enter; id = 0; fields := struct { u32 n; }; };
        event { name = leave; id = 1; fields := struct { u32 n; }; };"""
    data = b"".join(struct.pack("<BI", n % 2, n) for n in range(60))
    for cut in 2, 3, 4:
        assert read_numbers(write(tmp_path, metadata, s0=data[cut:]), status=1)[0] == list(
            range(1, 60))


def test_a_cut_stream_with_no_clock_loses_only_its_last_event(tmp_path):
    write(tmp_path, BARE + "event { name = e; fields := struct { u16 n; }; };",
          s0=struct.pack("<900H", *range(900))[:-1])
    events, (error,) = read(tmp_path, status=1)
    assert [item["fields"]["n"] for item in events] == list(range(899))
    assert "past the end of the file" in error


@pytest.mark.parametrize("rate", [64_000_000, 168_000_000, 16_777_216, 19_200_000, 32_768])
def test_a_32_bit_counter_that_was_scaled(tmp_path, rate):
    counts = spread(3000, 2**32 // 1000, start=2**31)
    stream = unpacketed([count % 2**32 * 10**9 // rate for count in counts], 64)
    trace = write(tmp_path, WIDTHS[64], s0=stream)
    assert "32-bit counter" in read(trace)[1][0]
    found, complaints = timed(trace, "--clock-fix", origin=0)
    assert complaints == []
    assert all(abs(found[n] - count * 10**9 // rate) <= 1 for n, count in enumerate(counts))


@pytest.mark.parametrize("env", [{"tracer_name": "perf"}, {}])
def test_records_stamped_0_are_not_the_start(tmp_path, env):
    times = [700 * 10**9 + n * 10**6 for n in range(101)]
    trace = write(tmp_path, ctf1(env=env), s0=packet([tick(0, 999)] * 3 + wide_ticks(times)),
                  s1=packet([tick(0, 999)], stream=1))
    assert read_numbers(trace)[0] == [999] * 4 + [*range(101)]
    assert read_numbers(trace, "--begin=+10ms", "--end=+12ms")[0] == [10, 11, 12]
    stats, whole = report("stats", trace), report("info", trace)
    assert (stats["events"], stats["end"] - stats["begin"]) == (105, 10**8)
    assert sum(stats["groups"][0]["chart"]) == 101
    assert (whole["begin"], whole["end"]) == (stats["begin"], stats["end"])


def test_a_trace_may_really_start_at_0(tmp_path):
    trace = write(tmp_path, s0=packet(wide_ticks([n * 20 * 10**9 for n in range(9)])))
    assert read_numbers(trace, "--end=+30s")[0] == [0, 1]


def test_relative_times_count_from_the_first_event_that_can_be_read(tmp_path):
    stream = [packet([10, 20], begin=1), packet([130, 140, 150], sequence=1, begin=100)]
    assert read_numbers(write(tmp_path, s0=stream), "--end=+5ns")[0] == [10]
    stream[0] = patched(stream[0], HEAD.size, b"\x63")
    assert read_numbers(write(tmp_path, s0=stream), "--end=+10ns", status=1)[0] == [130, 140]


def of_one_boot(path, number, offset_ns, domain):
    clock = (f'uuid = "11111111-2222-4333-8444-555555555555"; absolute = true; '
             f"offset = {EPOCH_NS + offset_ns};")
    return write(path / domain, ctf1(number, {"domain": domain}, clock),
                 s0=packet([tick(1000 * number, number)], uuid=number))


@pytest.mark.parametrize("apart_ns", [-4 * 10**9, 10**6 + 1, 10**6])
def test_traces_of_one_clock_are_put_on_one_offset(tmp_path, apart_ns):
    traces = [of_one_boot(tmp_path, 1, 0, "kernel"), of_one_boot(tmp_path, 2, apart_ns, "ust")]
    is_moved = apart_ns != 10**6
    expected = {1: 1000, 2: 2000 + apart_ns * (not is_moved)}
    for inputs in traces, traces[::-1]:
        found, warnings = timed(*inputs)
        assert (found, len(warnings)) == (expected, is_moved)
    run(SPUR, "convert", *traces, "-o", tmp_path / "out")
    assert timed(tmp_path / "out") == (expected, [])
