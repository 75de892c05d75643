"""Flawed metadata, declarations that do not fit, shared captures, and what converts from them."""
import random
import struct

import pytest

from conftest import BUILD, run
from traces import (
    ALIASES, BARE, CLOCKLESS, EPOCH_NS, Event, ctf1, ctf2, event, packet, packets, read,
    read_numbers, report, structure, tick, unsigned, write)

SPUR = BUILD / "spur"
TICK = 'event { name = "app:tick"; id = 0; loglevel = 4; fields := struct { u32 n; }; };'


def babeltrace_count(path):
    return len(run("babeltrace2", path).stdout.splitlines())


def converted_count(trace, status=0):
    run(SPUR, "convert", trace, "-o", trace.parent / "out", status=status)
    assert report("check", trace.parent / "out")["errors"] == []
    return babeltrace_count(trace.parent / "out")


def stream_block():
    return ctf1()[ctf1().index("stream {"):ctf1().index("event {")]


@pytest.mark.parametrize("metadata, cause", [
    (ctf1().replace("minor = 8", "minor = 3"), "version 1.3"),
    (ctf1().replace("minor = 8;", ""), "lacks 'major' or 'minor'"),
    (ctf1().replace("CTF 1.8", "CTF 1.3"), "version 1.3"),
    (ctf1(more=TICK), "ID 0; the two are the same"),
    (ctf1(more=stream_block()), "stream class with ID 0; the two are the same"),
    (ctf1(more="event { name = stray; id = 5; stream_id = 9; };"), "no stream class with ID 9"),
    (ctf2({"type": "event-record-class", "id": 0, "name": "app:tick",
           "payload-field-class": structure(n=unsigned(32))}), "the two are the same"),
], ids=["minor", "no minor", "signature", "event", "stream", "stray event", "CTF 2"])
def test_a_flaw_that_makes_nothing_doubtful_costs_nothing(tmp_path, metadata, cause):
    trace = write(tmp_path / "in", metadata, s0=packet([1, 2, 3]))
    found, (warning,) = read_numbers(trace)
    assert found == [1, 2, 3] and cause in warning
    checked = report("check", trace, status=1)
    assert (checked["events"], checked["complete"], len(checked["errors"])) == (3, True, 1)
    assert converted_count(trace) == 3


@pytest.mark.parametrize("rival, payloads", [
    ("string other;", [b"abc\0"]), ("u64 a; u16 b;", [b"abc\0", bytes(range(1, 11))])])
def test_an_id_with_two_declarations_costs_only_its_events(tmp_path, rival, payloads):
    events = [tick(n) if n % 3 else event(1, n, payloads[n % len(payloads)]) for n in range(1, 41)]
    metadata = ctf1(more=f"event {{ name = r; id = 1; fields := struct {{ {rival} }}; }};")
    trace = write(tmp_path / "in", metadata, s0=packets(events, 9))
    found, complaints = read_numbers(trace, status=1)
    assert found == [n for n in range(1, 41) if n % 3]
    assert sum("left out an event of ID 1" in line for line in complaints) == 13
    assert converted_count(trace, status=1) == len(found)


@pytest.mark.parametrize("metadata, cause", [
    (ctf1().replace("string text;", "text_t text;"), "that event class is left out"),
    (ctf1(more="event { id = 7; name = a b; };\nevent { id = 8; fields := u8; };"), "and 1 more"),
    (ctf2({"type": "event-record-class", "id": 7, "colour": 1}), "that event class is left out"),
], ids=["unknown type", "two", "CTF 2"])
def test_an_invalid_event_class_costs_no_other(tmp_path, metadata, cause):
    found, (error,) = read_numbers(write(tmp_path, metadata, s0=packet([1, 2, 3])), status=1)
    assert found == [1, 2, 3] and cause in error


def test_its_events_never_pass_for_those_of_another(tmp_path):
    metadata = CLOCKLESS + "event { name = other; id = 1; fields := struct { text_t text; }; };"
    assert read_numbers(write(tmp_path, metadata, s0=b"abc"), status=1)[0] == []


def test_a_stream_class_with_two_declarations_gives_no_event(tmp_path):
    other = stream_block().replace("u16 id;", "u32 id;")
    found, complaints = read_numbers(write(tmp_path, ctf1(more=other), s0=packet([1])), status=1)
    assert found == [] and "they differ" in complaints[0]


CLASSES = """
event {{ name = tick; id = 0x10; fields := struct {{ u32 n; }}; }};
event {{ name = note; id = 0x11; fields := struct {{ u32 n; string text; }}; }};
event {{ name = lock; id = 0x12; fields := struct {{ {} }}; }};
event {{ name = send; id = 0x13; fields := struct {{ {} }}; }};
"""
SOUND_SEND = "u32 n; u16 port;"
# What the declaration says, and what the tracer writes.
MISFITS = {
    "last": ("u32 n;", lambda n: struct.pack("<Ii", n, -1)),
    "zeros": ("u32 n;", lambda n: struct.pack("<IQ", n, 0)),
    "one byte": ("u32 n;", lambda n: struct.pack("<IB", n, 0x10)),
    "surplus": ("u32 n; u32 gone;", lambda n: struct.pack("<I", n)),
    "string": ("u32 n;", lambda n: struct.pack("<I", n) + b"x" * (n % 7) + b"\0"),
    "inner string": ("u32 n; u32 m;", lambda n: b"\1\0\0\0" + b"x" * (n % 7) + b"\0\2\0\0\0"),
    "before a length": ("u32 size; u8 list[size];",
                        lambda n: struct.pack("<iI", -1, n % 5) + b"x" * (n % 5)),
    "before a string": ("string s;", lambda n: b"\5\0\0\0" + b"x" * (n % 7) + b"\0"),
}


def mixed(path, layout, kinds, lock, send=SOUND_SEND):
    declared, make_lock = MISFITS[lock]
    chance = random.Random(1)
    ticks, events = 10**6, []
    for n, kind in enumerate(kinds):
        ticks += chance.randrange(2000, 9000) if n % 50 else 10**7
        number = struct.pack("<I", n)
        payload = [number, number + b"valve\0", make_lock(n), number + b"\x50\0"][kind]
        events.append(Event(ticks, struct.pack("<IB", ticks % 2**32, 0x10 + kind) + payload))
    header, classes = "u32 timestamp; u8 id;", CLASSES.format(declared, send)
    if layout == "packets":
        head = ctf1()[:ctf1().index("event {")].replace("u16 id; stamp timestamp;", header)
        write(path, head + classes, s0=packets(events, 90))
    else:
        write(path, BARE + f"stream {{ event.header := struct {{ {header} }}; }};" + classes,
              s0=[item.data for item in events])
    return [item.ticks + EPOCH_NS * (layout == "packets") for item in events]


@pytest.mark.parametrize("layout", ["packets", "none"])
@pytest.mark.parametrize("share", [2, 14, 60])
@pytest.mark.parametrize("lock", MISFITS)
def test_a_declaration_that_lacks_a_field_costs_only_its_events(tmp_path, layout, share, lock):
    chance = random.Random(share)
    kinds = [2 if chance.randrange(share) == 0 else chance.choice([0, 1, 3]) for _ in range(6000)]
    times = mixed(tmp_path, layout, kinds, lock)
    events, complaints = read(tmp_path, status=1)
    assert [(item["fields"].get("n"), item["time"]) for item in events] == [
        (n, times[n]) for n, kind in enumerate(kinds) if kind != 2]
    assert "left out an event lock, wh" in complaints[0]


@pytest.mark.parametrize("layout", ["packets", "none"])
@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("share", [3, 30])
@pytest.mark.parametrize("extra", [1, 2, 4, 8, "an event"])
def test_also_where_the_missing_bytes_decode(tmp_path, layout, bits, share, extra):
    """Zeros pass for the ID 0, and events of one size then go on decoding from a wrong byte."""
    chance = random.Random(share)
    zeros = bytes(5 + bits // 8 if extra == "an event" else extra)
    kinds = [int(n > 3 and chance.randrange(share) == 0) for n in range(300)]
    times = [10**6 + 1000 * n + chance.randrange(500) for n in range(300)]
    events = [Event(t, bytes([kind]) + t.to_bytes(bits // 8, "little") + struct.pack("<I", n)
                    + zeros * kind) for n, (t, kind) in enumerate(zip(times, kinds))]
    header = f"u8 id; u{bits} timestamp;"
    classes = """event { name = tick; id = 0; fields := struct { u32 n; }; };
                 event { name = lock; id = 1; fields := struct { u32 n; }; };"""
    if layout == "packets":
        head = ctf1()[:ctf1().index("event {")].replace("u16 id; stamp timestamp;", header)
        write(tmp_path, head + classes, s0=packets(events, 150))
    else:
        write(tmp_path, BARE + f"stream {{ event.header := struct {{ {header} }}; }};" + classes,
              s0=[item.data for item in events])
    found, complaints = read(tmp_path, status=1)
    origin = EPOCH_NS * (layout == "packets")
    assert [(item["fields"]["n"], item["time"] - origin) for item in found] == [
        (n, t) for n, t in enumerate(times) if not kinds[n]]
    assert f"an event lock, which has {len(zeros)} byte" in complaints[0]


@pytest.mark.parametrize("layout", ["packets", "none"])
def test_two_such_declarations(tmp_path, layout):
    kinds = random.Random(3).choices(range(4), k=900)
    mixed(tmp_path, layout, kinds, "last", send="u32 n;")
    assert read_numbers(tmp_path, status=1)[0] == [n for n, kind in enumerate(kinds) if kind < 2]


@pytest.mark.parametrize("layout", ["packets", "none"])
@pytest.mark.parametrize("old, new", [
    ("u8 id;", "u16 id;"), ("u32 timestamp;", "u64 timestamp;"), ("u8 id;", "u8 id; u8 cpu;"),
    ("{ u32 n;", "{ u64 n;")])
def test_metadata_of_another_release_gives_no_event(tmp_path, layout, old, new):
    mixed(tmp_path, layout, random.Random(3).choices([0, 1, 3], k=900), "last")
    (tmp_path / "metadata").write_text((tmp_path / "metadata").read_text().replace(old, new))
    events, (error,) = read(tmp_path, status=1)
    assert events == [] and "the metadata does not fit" in error
    assert not report("stats", tmp_path, status=1)["complete"]


def capture(path, rows, has_numbers):
    """Each row is a packet's CPU, its first tick, its count of losses and its number."""
    metadata = ALIASES + f"""
        trace {{ major = 1; minor = 8; byte_order = le;
                 packet.header := struct {{ u32 magic; }}; }};
        stream {{
            packet.context := struct {{
                u64 timestamp_begin; u64 timestamp_end; u32 packet_size; u32 events_discarded;
                u32 {"packet_seq_num" if has_numbers else "unused"}; u32 cpu_id;
            }};
            event.header := struct {{ u64 timestamp; }};
        }};
        event {{ name = tick; fields := struct {{ u32 n; }}; }};"""
    return write(path, metadata, capture=[
        struct.pack("<IQQ4IQIQI", 0xC1FC1FC1, t, t + 15, 60 * 8, lost, number, cpu,
                    t, t, t + 15, t + 15)
        for cpu, t, lost, number in rows])


@pytest.mark.parametrize("has_numbers", [True, False])
def test_packets_of_several_cpus_become_a_stream_each(tmp_path, has_numbers):
    rows = [(0, 10, 0, 0), (1, 12, 0, 0), (1, 32, 3, 1),
            (0, 30, 0, 1), (0, 70, 2, 3), (1, 52, 3, 2)]
    trace = capture(tmp_path / "in", rows, has_numbers)
    assert read_numbers(trace)[0] == sorted(row[1] + more for row in rows for more in (0, 15))
    whole = report("info", trace)
    assert len(whole["traces"][0]["streams"]) == 2
    assert (whole["discarded_events"], whole["discarded_packets"]) == (5, has_numbers)
    assert converted_count(trace) == 12


def test_cpus_that_share_packet_numbers_and_count_their_own_losses(tmp_path):
    trace = capture(tmp_path / "in", [(n % 2, 20 * n + 10, 5 * (n in (2, 4, 6)), n)
                                      for n in range(8)], True)
    run(SPUR, "convert", trace, "-o", tmp_path / "out")
    for path in trace, tmp_path / "out":
        for whole in report("info", path), report("check", path):
            assert (whole["discarded_events"], whole["discarded_packets"]) == (5, 0)


@pytest.mark.parametrize("has_numbers", [True, False])
def test_a_writer_that_moves_between_cpus_stays_one_stream(tmp_path, has_numbers):
    rows = [(0, 10, 0, 0), (1, 30, 3, 1), (0, 50, 3, 2), (1, 70, 3, 3)]
    whole = report("info", capture(tmp_path, rows, has_numbers))
    assert len(whole["traces"][0]["streams"]) == 1
    assert (whole["discarded_events"], whole["discarded_packets"]) == (3, 0)


@pytest.mark.parametrize("metadata", [
    BARE + "stream { id = 0; }; event { name = e; stream_id = 0; fields := struct { u8 n; }; };",
    BARE + "clock { name = c; }; event { name = e; fields := struct { u8 n; }; };",
    BARE + "event { name = e; fields := struct { u8 long; }; };",
    CLOCKLESS.replace("/* CTF 1.8 */", ""),
    BARE + "event { name = e; context := struct { u8 size; u8 list[size]; }; };",
], ids=["stream ID", "no frequency", "keyword", "no signature", "sequence in a context"])
def test_babeltrace_opens_the_conversion_of_what_it_refuses(tmp_path, metadata):
    trace = write(tmp_path / "in", metadata, s0=b"\1\2\1\4")
    assert converted_count(trace) == len(read(trace)[0]) >= 2


@pytest.mark.parametrize("second", [
    packet([6, 9], sequence=1, begin=3), packet([6], sequence=1, begin=7, end=9),
], ids=["overlap", "early event"])
def test_and_that_of_packets_whose_times_it_refuses(tmp_path, second):
    trace = write(tmp_path / "in", s0=[packet([1, 2], end=5), second])
    assert converted_count(trace) == len(read(trace)[0])


@pytest.mark.parametrize("options", [
    ["--shift=board=1700000000s"], ["--clock-force-correlate"], []])
@pytest.mark.parametrize("host_clock", [{}, {"clock": "offset_s = 1700000000;"}])
def test_a_merge_opens_as_it_was_lined_up(tmp_path, monkeypatch, options, host_clock):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "host", ctf1(**host_clock), s0=packet([10, 30]))
    write(tmp_path / "board", ctf1(2, clock=""), s0=packet([20], uuid=2))
    before, _ = read("host", "board", *options)
    run(SPUR, "convert", "host", "board", *options, "-o", "out")
    after, warnings = read("out")
    assert [item["time"] for item in after] == [item["time"] for item in before]
    assert ["no origin in common" in line for line in warnings] == [True] * (not options)
    assert babeltrace_count("out") == 3


def test_a_merge_with_and_without_a_clock_opens_trace_by_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "host", s0=packet([10, 30]))
    write(tmp_path / "board", CLOCKLESS, s0=b"\1\2\1\4")
    assert "only apart" in run(SPUR, "convert", "host", "board", "-o", "out").stderr
    assert [babeltrace_count(f"out/{name}") for name in ("host", "board")] == [
        2, len(read("board")[0])]
