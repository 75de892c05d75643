"""The parts of CTF 1.8 that LTTng's traces do not use. test_tsdl.c has its grammar."""
import math
import struct

import pytest

from bit_packing import Bits
from converting import AFRESH, convert
from test_sealed import COMPRESSORS, CRC32, DIGESTS, GZIP, XZ, ZSTD, zstd
from traces import ALIASES, BARE, CLOCKLESS, numbers, patched, read, read_numbers, write

both_orders = pytest.mark.parametrize("order", ["little", "big"])


@both_orders
@pytest.mark.parametrize("id_bits, time_bits", [(5, 27), (16, 32)])
def test_both_event_headers(tmp_path, order, id_bits, time_bits):
    escape, wrap = 2**id_bits - 1, 2**time_bits
    text = ALIASES + f"""
        trace {{ major = 1; minor = 8; byte_order = {order[0]}e; }};
        stream {{ event.header := struct {{
            enum : integer {{ size = {id_bits}; }} {{
                compact = 0 ... {escape - 1}, extended = {escape} }} id;
            variant <id> {{
                struct {{ integer {{ size = {time_bits}; }} timestamp; }} compact;
                struct {{ u32 id; u64 timestamp; }} extended;
            }} v;
        }} align(8); }};
        event {{ name = near; id = 1; }}; event {{ name = far; id = 70000; }};"""
    data = (Bits(order).add(id_bits, 1).add(time_bits, wrap - 1).add(id_bits, 1).add(time_bits, 3)
            .add(id_bits, escape).align(8).add(32, 70000).add(64, 2**40))
    events, complaints = read(write(tmp_path, text, s0=bytes(data)))
    assert [(item["name"], item["time"]) for item in events] == [
        ("near", wrap - 1), ("near", wrap + 3), ("far", 2**40)]
    assert complaints == []


def test_a_payload_is_aligned_at_its_start_and_not_padded_at_its_end(tmp_path):
    text = BARE + """
        stream { event.context := struct { u8 pid; }; };
        event { fields := struct { u8 a; integer { size = 32; align = 32; } b; u8 c; }; };"""
    data = struct.pack("<B3xB3xIB" + "B2xB3xIB", *range(8))
    assert [(item["context"], item["fields"]) for item in read(write(tmp_path, text, s0=data))[0]
            ] == [({"pid": 0}, {"a": 1, "b": 2, "c": 3}), ({"pid": 4}, {"a": 5, "b": 6, "c": 7})]


def test_only_some_events_need_a_time_or_a_context(tmp_path):
    text = BARE + """
        stream {
            event.header := struct {
                enum : u8 { bare, full } form;
                variant <form> { struct { } bare; struct { u32 timestamp; } full; } v;
            };
            event.context := struct {
                variant <stream.event.header.form> { struct { } bare; u16 full; } thread;
            };
        };
        event { fields := struct { u8 n; }; };"""
    data = struct.pack("<BIHB" + "BB" + "BIHB", 1, 50, 7, 1, 0, 2, 1, 90, 8, 3)
    events, _ = read(write(tmp_path, text, s0=data))
    assert [(item["time"], item["context"]["thread"], item["fields"]["n"]) for item in events] == [
        (50, 7, 1), (50, {}, 2), (90, 8, 3)]


def callsite(line, address=0x40096C):
    return (f'callsite {{ name = "tick"; func = "run"; file = "a.c"; line = {line}; '
            f"ip = {address}; }};")


@pytest.mark.parametrize("before, after, line", [
    (callsite(39), "", 39), ("", callsite(39), 39), (callsite(39), callsite(39, 1), 39),
    (callsite(39), callsite(40) + callsite(39), None),
    ('callsite { name = "tock"; file = "a.c"; }; callsite { name = 1; line = "x"; };', "", None),
], ids=["before", "after", "inlined", "two places", "of no event"])
def test_a_callsite_is_the_source_of_its_event(tmp_path, before, after, line):
    trace = write(tmp_path / "trace", CLOCKLESS.replace("event {", before + "event {") + after,
                  s0=b"\7")
    convert(trace, tmp_path / "copied", "ctf2")
    convert(trace, tmp_path / "fresh", "ctf1", AFRESH)
    for path in tmp_path.iterdir():
        (event,), complaints = read(path)
        assert event.get("source") == (line and {"file": "a.c", "line": line, "function": "run"})
        assert complaints == []


def metadata_packet(text, compression=0, checksum=0, order="little", stored=None):
    stored = stored or COMPRESSORS[compression](text.encode())
    bits = 8 * (37 + len(stored))
    digest = int.from_bytes(DIGESTS[checksum](stored)[:4], "big")
    head = Bits(order).add(32, 0x75D11D57).raw(bytes(16)).add(32, digest, bits, bits + 24)
    return bytes(head.add(8, compression, 0, checksum, 1, 8)) + stored + bytes(3)


def with_metadata(folder, *metadata_packets):
    write(folder, s0=b"\7")
    (folder / "metadata").write_bytes(b"".join(metadata_packets))
    return folder


@both_orders
def test_metadata_packets_may_be_compressed_and_checksummed(spur, tmp_path, order):
    seals = [(compression, checksum) for compression in COMPRESSORS for checksum in DIGESTS]
    each = len(CLOCKLESS) // len(seals) + 1
    trace = with_metadata(tmp_path, *(metadata_packet(CLOCKLESS[i * each:][:each], *seal, order)
                                      for i, seal in enumerate(seals)))
    assert numbers(trace) == [7]
    assert spur("info", "--print-metadata", trace).stdout == CLOCKLESS


WRONG = "event { name = wrong; };"


@pytest.mark.parametrize("second, cause", [
    (patched(metadata_packet(WRONG, checksum=CRC32), 52, b"x"), "checksum does not match"),
    (metadata_packet(WRONG, checksum=CRC32)[:-4], "the file ends after"),
    (metadata_packet("", GZIP, stored=COMPRESSORS[GZIP](WRONG.encode())[:-1]), "gzip data is"),
    (metadata_packet(WRONG, XZ)[:-9], "the file ends after"),
], ids=["changed", "cut", "damaged", "cut and compressed"])
def test_a_sealed_metadata_packet_that_is_damaged_gives_no_text(tmp_path, second, cause):
    first = metadata_packet(CLOCKLESS + "stream { };", GZIP, CRC32)
    found, (error,) = read_numbers(with_metadata(tmp_path, first, second), status=1)
    assert found == [7] and f"metadata: byte {len(first)}: " in error and cause in error


def test_compressed_metadata_keeps_to_the_limit(tmp_path):
    blanks = metadata_packet("", ZSTD, stored=zstd(b" " * (1 << 20)) * 65)
    found, (error,) = read_numbers(with_metadata(tmp_path, blanks, blanks), status=1)
    assert found == [] and "past the limit of 128 MiB" in error


@pytest.mark.parametrize("exponent_bits, size, order", [
    (64, 16, "le"), (32, 12, "le"), (16, 10, "le"), (15, 10, "le"), (16, 10, "be")])
def test_the_long_double_of_x86(tmp_path, exponent_bits, size, order):
    # A sign and an exponent, then 64 bits with their leading 1. The padding may hold anything.
    values = {(0x3FFF, 3 << 62): 1.5, (0xC000, 0xC90FDAA22168C235): -math.pi, (0, 0): 0,
              (0x3FFB, 0xCCCCCCCCCCCCCCCD): 0.1, (0x3FFF - 1074, 1 << 63): 5e-324,
              (0x7FFE, 1 << 63): "Infinity", (0xFFFF, 1 << 63): "-Infinity",
              (0x7FFF, 3 << 62): "NaN", (0x3FFF, 1): "NaN"}
    data = b"".join((head << 64 | bits).to_bytes(10, {"le": "little", "be": "big"}[order])
                    + b"\xAA" * (size - 10) + b"\7" for head, bits in values)
    trace = write(tmp_path / "in", BARE + f"""event {{ name = e; fields := struct {{
        floating_point {{ exp_dig = {exponent_bits}; mant_dig = 64; byte_order = {order}; }} x;
        u8 n; }}; }};""", s=data)
    for dialect in "ctf2", "ctf2-prop":
        convert(trace, tmp_path / dialect, dialect)
    for path in trace, tmp_path / "ctf2", tmp_path / "ctf2-prop":
        assert [item["fields"] for item in read(path)[0]] == [
            {"x": value, "n": 7} for value in values.values()]
