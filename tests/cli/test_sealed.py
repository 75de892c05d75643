"""Packets that are compressed, encrypted or checksummed, in each of the four CTF dialects."""
import bz2
import gzip
import hashlib
import json
import lzma
import os
import struct
import subprocess
import zlib

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from traces import (
    ALIASES, MAGIC, numbers, patched, read, read_numbers, report, structure, unsigned, write)

KEY = bytes(range(32))
BZIP2, GZIP, XZ, ZSTD = 1, 2, 3, 4
MD5, SHA1, CRC32 = 1, 2, 3
MOST_CONTENT_BYTES = 256 << 20
# Up to the checksum, which ends the context.
HEAD = struct.Struct("<I16sI2I2Q3B")
SCHEMES = ["compression_scheme", "encryption_scheme", "checksum_scheme"]


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True,
                          timeout=120).stdout


COMPRESSORS = {0: bytes, BZIP2: bz2.compress, GZIP: gzip.compress, XZ: lzma.compress, ZSTD: zstd}
DIGESTS = {0: lambda data: b"", MD5: lambda data: hashlib.md5(data).digest(),
           SHA1: lambda data: hashlib.sha1(data).digest(),
           CRC32: lambda data: zlib.crc32(data).to_bytes(4, "big")}


def ctf1(checksum="u32 checksum", fields="u32 n;"):
    return ALIASES + f"""
trace {{
    major = 1; minor = 8; byte_order = le;
    packet.header := struct {{ u32 magic; u8 uuid[16]; u32 stream_id; }};
}};
stream {{
    packet.context := struct {{
        u32 content_size, packet_size; u64 timestamp_begin, timestamp_end;
        u8 {", ".join(SCHEMES)}; {checksum};
    }};
    event.header := struct {{ u32 timestamp; }};
}};
event {{ name = tick; fields := struct {{ {fields} }}; }};
"""


CTF16 = f"""
trace {{ major = 1; minor = 6; }};
struct stamp {{ uint32_t timestamp; }};
stream {{
    event {{ header_type = stamp; }};
    packet {{ context_type = struct {{
        uint32_t content_size, packet_size; uint64_t timestamp_begin, timestamp_end;
        uint8_t {", ".join(SCHEMES)}; uint32_t checksum;
    }}; }};
}};
event {{ name = tick; fields = struct {{ uint32_t n; }}; }};
"""

CTF2 = "".join(f"\x1e{json.dumps(fragment)}\n" for fragment in [
    {"type": "preamble", "version": 2},
    {"type": "trace-class", "packet-header-field-class": structure(
        magic=unsigned(32, "packet-magic-number"), rest=unsigned(160))},
    {"type": "clock-class", "id": "main", "frequency": 10**9},
    {"type": "data-stream-class", "default-clock-class-id": "main",
     "packet-context-field-class": structure(
         content=unsigned(32, "packet-content-length"), total=unsigned(32, "packet-total-length"),
         begin=unsigned(64, "default-clock-timestamp"),
         end=unsigned(64, "packet-end-default-clock-timestamp"),
         **dict.fromkeys(SCHEMES, unsigned(8)), checksum=unsigned(32)),
     "event-record-header-field-class": structure(time=unsigned(32, "default-clock-timestamp"))},
    {"type": "event-record-class", "name": "tick",
     "payload-field-class": structure(n=unsigned(32))}])


def integers(**sizes):
    return {"field-type": "struct", "fields": [
        {"name": name, "field-type": {"field-type": "int", "size": size}}
        for name, size in sizes.items()]}


def tag(name, scope, field):
    clock = {"data-stream-clock-class-name": "main"} if "clock" in name else {}
    return {"tag": name, "path": {"scope": scope, "path": [field]}, **clock}


PROPOSAL = json.dumps([
    "CTF 2",
    {"fragment": "trace-class", "default-byte-order": "le",
     "packet-header-field-type": integers(magic=32, rest=160),
     "tags": [tag("magic", "trace-packet-header", "magic")]},
    {"fragment": "data-stream-clock-class", "name": "main", "freq": 10**9},
    {"fragment": "data-stream-class", "event-record-header-field-type": integers(time=32),
     "packet-context-field-type": integers(
         content=32, total=32, begin=64, end=64, **dict.fromkeys(SCHEMES, 8), checksum=32),
     "tags": [tag("packet-content-size", "data-stream-packet-context", "content"),
              tag("packet-total-size", "data-stream-packet-context", "total"),
              tag("update-data-stream-clock-now", "data-stream-packet-context", "begin"),
              tag("update-data-stream-clock-after-packet", "data-stream-packet-context", "end"),
              tag("update-data-stream-clock-now", "data-stream-event-record-header", "time")]},
    {"fragment": "event-record-class", "payload-field-type": integers(n=32)}])

# The metadata, and how many of its units of size make a byte.
DIALECTS = {"ctf1": (ctf1(), 8), "ctf2": (CTF2, 8), "ctf2-prop": (PROPOSAL, 8),
            "ctf1.6": (CTF16, 1)}
every_dialect = pytest.mark.parametrize("text, unit", DIALECTS.values(), ids=DIALECTS)


def ticks(times):
    return b"".join(struct.pack("<2I", time, time) for time in times)


def as_integer(size_bytes):
    return lambda digest: digest[:size_bytes][::-1].ljust(size_bytes, b"\0")


def packet(times, compression=0, key=None, checksum=0, unit=8, stored=None, field=as_integer(4)):
    """Stored, if given, stands for the events after compression and encryption."""
    if stored is None:
        stored = COMPRESSORS[compression](ticks(times))
        if key:
            nonce = os.urandom(12)
            stored = nonce + AESGCM(key).encrypt(nonce, stored, None)
    rest = field(DIGESTS[checksum](stored)) + stored
    size = HEAD.size + len(rest)
    return HEAD.pack(MAGIC, bytes(16), 0, size * unit, (size + 5) * unit, min(times, default=0),
                     max(times, default=0), compression, bool(key), checksum) + rest + bytes(5)


@pytest.fixture
def key_option(tmp_path):
    (tmp_path / "key").write_bytes(KEY)
    return f"--key-file={tmp_path / 'key'}"


@every_dialect
def test_each_packet_has_its_own_schemes(tmp_path, key_option, text, unit):
    seals = [(compression, key, checksum) for compression in COMPRESSORS for key in (None, KEY)
             for checksum in DIGESTS]
    trace = write(tmp_path / "trace", text, s0=[
        packet(range(3 * i, 3 * i + 3), *seal, unit) for i, seal in enumerate(seals)])
    assert numbers(key_option, trace) == list(range(3 * len(seals)))
    assert report("check", key_option, trace)["warnings"] == []


@every_dialect
def test_the_scheme_fields_of_a_sealed_trace_are_hidden(tmp_path, text, unit):
    events, _ = read(write(tmp_path, text, s0=packet([1], GZIP, checksum=MD5, unit=unit)))
    assert [event["context"] for event in events] == [{}]


def second_of_three(folder, text, unit, second):
    """Returns the trace, and how a message about its second packet starts."""
    first = packet([1], unit=unit)
    trace = write(folder / "trace", text, s0=[first, second, packet([3], unit=unit)])
    return trace, f"spur: {trace}/s0: byte {len(first)}: skipped a packet: "


@every_dialect
@pytest.mark.parametrize("checksum", [MD5, SHA1, CRC32])
def test_a_wrong_checksum_names_the_packet(tmp_path, text, unit, checksum):
    changed = patched(packet([2], checksum=checksum, unit=unit), HEAD.size + 8, b"\x55")
    trace, place = second_of_three(tmp_path, text, unit, changed)
    assert read_numbers(trace, status=1) == (
        [1, 3], [place + "its checksum does not match its content"])


@every_dialect
def test_a_wrong_or_missing_key_names_the_packet(tmp_path, key_option, text, unit):
    trace, place = second_of_three(tmp_path, text, unit, packet([2], key=KEY[::-1], unit=unit))
    assert read_numbers(key_option, trace, status=1) == (
        [1, 3], [place + "the key is wrong, or the packet was changed"])
    assert read_numbers(trace, status=1) == (
        [1, 3], [place + "it is encrypted, and no key was given (use --key-file)"])


@pytest.mark.parametrize("compression, name", [
    (BZIP2, "bzip2"), (GZIP, "gzip"), (XZ, "xz"), (ZSTD, "zstd")])
@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: b"x" + data[1:],
                                    lambda data: data + b"x"], ids=["cut", "changed", "extended"])
def test_damaged_compressed_data_names_the_packet(tmp_path, compression, name, damage):
    stored = damage(COMPRESSORS[compression](ticks([2])))
    trace, place = second_of_three(tmp_path, ctf1(), 8, packet([2], compression, stored=stored))
    assert read_numbers(trace, status=1) == (
        [1, 3], [place + f"its {name} data is damaged or cut short"])


@pytest.mark.parametrize("second, cause", [
    (patched(packet([2]), HEAD.size - 3, b"\5"), "compression scheme 5 is not known"),
    (patched(packet([2]), HEAD.size - 2, b"\2"), "encryption scheme 2 is not known"),
    (patched(packet([2]), HEAD.size - 1, b"\4"), "checksum scheme 4 is not known"),
    (packet([2], key=KEY, stored=bytes(27)), "it is too short to hold a nonce and a tag"),
], ids=["compression", "cipher", "checksum", "short"])
def test_a_seal_that_cannot_be_undone(tmp_path, key_option, second, cause):
    trace, place = second_of_three(tmp_path, ctf1(), 8, second)
    assert read_numbers(key_option, trace, status=1) == ([1, 3], [place + cause])


def test_content_past_the_limit_is_refused(tmp_path):
    stored = zstd(bytes(1 << 20)) * ((MOST_CONTENT_BYTES >> 20) + 1)
    trace, place = second_of_three(tmp_path, ctf1(), 8, packet([2], ZSTD, stored=stored))
    assert read_numbers(trace, status=1) == (
        [1, 3], [place + "its content is past the limit of 256 MiB for a sealed packet"])


@pytest.mark.parametrize("compression", [BZIP2, GZIP, XZ, ZSTD])
def test_frames_may_follow_each_other_or_be_empty(tmp_path, compression):
    stored = b"".join(COMPRESSORS[compression](ticks(part)) for part in ([1], [], [2]))
    trace = write(tmp_path, ctf1(), s0=[
        packet([], compression), packet([], compression, stored=b""),
        packet([1, 2], compression, stored=stored)])
    assert numbers(trace) == [1, 2]


@pytest.mark.parametrize("checksum", [MD5, SHA1, CRC32])
@pytest.mark.parametrize("declaration, field", [
    ("u16 checksum", as_integer(2)), ("u64 checksum", as_integer(8)),
    ("integer { size = 128; } checksum", as_integer(16)),
    ("u8 checksum[3]", lambda digest: digest[:3]),
    ("u8 checksum[24]", lambda digest: digest.ljust(24, b"\0"))])
def test_a_checksum_field_holds_the_leading_bytes(tmp_path, checksum, declaration, field):
    trace = write(tmp_path, ctf1(declaration), s0=[
        packet([1], checksum=checksum, field=field),
        patched(packet([2], checksum=checksum, field=field), HEAD.size, b"\x55\x55")])
    found, (complaint,) = read_numbers(trace, status=1)
    assert found == [1] and "checksum does not match" in complaint


def test_alignment_counts_from_the_start_of_the_packet(tmp_path):
    text = ctf1(fields="integer { size = 8; align = 128; } n;")
    content = struct.pack("<I", 1).ljust(-(HEAD.size + 4) % 16, b"\xff") + b"\7"
    assert numbers(write(tmp_path, text, s0=packet([1], XZ, stored=lzma.compress(content)))) == [7]


def test_a_fault_in_restored_content_names_both_places(tmp_path):
    stored = gzip.compress(ticks([2, 2])[:-1])
    trace, place = second_of_three(tmp_path, ctf1(), 8, packet([2], GZIP, stored=stored))
    found, (complaint,) = read_numbers(trace, status=1)
    assert found == [1, 2, 3]
    assert complaint.startswith(place.replace(
        "skipped a packet", f"at byte {HEAD.size + 12} of the restored packet"))


@pytest.mark.parametrize("seal, least", [
    ((GZIP,), 9000), ((GZIP, None, CRC32), 9000), ((XZ,), 5000), ((ZSTD,), 9000),
    ((0, None, CRC32), 14000), ((0, KEY), 0)])
def test_a_sealed_packet_that_is_cut_gives_what_it_holds(tmp_path, key_option, seal, least):
    last = packet(range(2, 60_000), *seal)
    trace = write(tmp_path / "trace", ctf1(), s0=[packet([1]), last[:len(last) * 3 // 4]])
    found, complaints = read_numbers(key_option, trace, status=1)
    assert found == [*range(1, len(found) + 1)] and "the file ends inside" in complaints[-1]
    assert least < len(found) < 59_000 if least else found == [1]
    assert len(complaints) == (1 if least else 2)


def test_seeking_and_threads(tmp_path, key_option):
    each = 50_000
    trace = write(tmp_path / "trace", ctf1(), s0=[
        packet(range(i * each, (i + 1) * each), GZIP * (i % 2), KEY, CRC32) for i in range(8)])
    for threads in (1, 3):
        assert report("check", key_option, f"--threads={threads}", trace)["events"] == 8 * each
        assert numbers(key_option, f"--threads={threads}", "--begin=0.000299998",
                       "--end=0.000300001", trace) == list(range(299_998, 300_002))


def test_info_needs_no_key(tmp_path):
    whole = report("info", write(tmp_path, ctf1(), s0=packet([4, 9], XZ, KEY)))
    assert (whole["begin"], whole["end"], whole["errors"]) == (4, 9, [])


@pytest.mark.parametrize("key, cause", [(None, "No such file"), (KEY.hex().encode(), "32 raw")])
def test_a_bad_key_file_is_named(spur, tmp_path, key, cause):
    if key:
        (tmp_path / "key").write_bytes(key)
    trace = write(tmp_path / "trace", ctf1(), s0=packet([1], key=KEY))
    done = spur("--key-file", tmp_path / "key", trace, status=1)
    assert done.stdout == "" and f"{tmp_path}/key: " in done.stderr and cause in done.stderr
