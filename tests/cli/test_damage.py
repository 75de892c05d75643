"""Bad input: one line that says where, status 1, and every event that can be read."""
import random
import struct

import pytest

from traces import (
    BARE, CONTENT_BITS_AT, HEAD, STREAM_CLASS_AT, TICK_BYTES, TOTAL_BITS_AT, ZEPHYR, ctf1, ctf2,
    index_of, note, packet, packets, patched, read, read_numbers, report, write, zephyr_tick)

MIB = 1 << 20
STREAM = b"".join(packets(range(9), 3, size=256))
SECOND_EVENT_AT = HEAD.size + TICK_BYTES
WITHOUT_MIDDLE = [0, 1, 2, 6, 7, 8]


def word(number):
    return struct.pack("<Q", number)


def errors_of(complaints):
    return [line for line in complaints if not line.startswith(("WARNING:", "spur: warning:"))]


@pytest.mark.parametrize("offset, patch, expected, place, cause", [
    (0, b"\0", WITHOUT_MIDDLE, 0, "magic number is 0xC1FC1F00"),
    (4, b"\1", WITHOUT_MIDDLE, 0, "UUID is not the metadata's"),
    (STREAM_CLASS_AT, b"\7", WITHOUT_MIDDLE, 0, "stream class 7"),
    (TOTAL_BITS_AT, word(2047), WITHOUT_MIDDLE, 0, "not whole bytes"),
    (TOTAL_BITS_AT, word(0), WITHOUT_MIDDLE, 0, "larger than the packet"),
    (TOTAL_BITS_AT, word(1 << 60), [*range(9)], 0, "the next one starts after 256"),
    (CONTENT_BITS_AT, word(8), WITHOUT_MIDDLE, 0, "smaller than its header"),
    (CONTENT_BITS_AT, word(SECOND_EVENT_AT * 8 + 9), [0, 1, 2, 3, 6, 7, 8], SECOND_EVENT_AT,
     "runs past the end of its packet"),
    (SECOND_EVENT_AT, b"\x63", [0, 1, 2, 3, 6, 7, 8], SECOND_EVENT_AT, "ID 99"),
    (SECOND_EVENT_AT + 2, word(2**63), [0, 1, 2, 3, 5, 6, 7, 8], SECOND_EVENT_AT, "does not fit"),
])
def test_a_bad_packet_costs_only_its_remainder(tmp_path, offset, patch, expected, place, cause):
    trace = write(tmp_path, s0=patched(STREAM, 256 + offset, patch))
    found, complaints = read_numbers(trace, status=1)
    (error,) = errors_of(complaints)
    assert found == expected
    assert error.startswith(f"spur: {trace}/s0: byte {256 + place}: ") and cause in error
    checked = report("check", trace, status=1)
    assert (checked["events"], checked["errors"]) == (len(expected), [error[len("spur: "):]])


@pytest.mark.parametrize("kept, count", [
    (1, 6), (HEAD.size - 1, 6), (HEAD.size, 6), (SECOND_EVENT_AT, 7), (SECOND_EVENT_AT + 13, 7),
    (255, 9)])
def test_a_cut_file(spur, tmp_path, kept, count):
    trace = write(tmp_path, s0=STREAM[:512 + kept])
    found, (error,) = read_numbers(trace, status=1)
    assert found == [*range(count)] and "the file ends inside" in error
    assert "spur check lists all damage" in spur("info", trace, status=1).stderr


def test_the_error_comes_after_the_events_before_it(tmp_path):
    trace = write(tmp_path, ZEPHYR, s0=zephyr_tick(1, 1) + zephyr_tick(2, 2)[:-1])
    assert read_numbers(trace, status=1) == (
        [1], [f"spur: {trace}/s0: byte 10: an event runs past the end of the file; "
              "skipped the file's last 9 bytes"])


@pytest.mark.parametrize("first, end", [(1, 2), (2, 3), (3, 4), (31, 33), (32, 33), (32, 65)])
def test_a_hole_is_an_error_wherever_it_lies(tmp_path, first, end):
    """Files are read in pieces of 1 MiB and indexed in pieces of 16, so holes meet their edges."""
    stream = packets(range(end + 2), 1, size=MIB // 2)
    stream[first:end] = [bytes(MIB // 2)] * (end - first)
    trace = write(tmp_path, s0=stream)
    found, complaints = read_numbers(trace, status=1)
    assert found == [*range(first), end, end + 1]
    assert errors_of(complaints) == [
        f"spur: {trace}/s0: byte {first * MIB // 2}: a packet's magic number is 0x00000000, "
        f"not 0xC1FC1FC1; skipped {(end - first) * MIB // 2} bytes"]


def test_padding_is_not_read_as_events_when_both_sizes_are_wrong(tmp_path):
    stream = packets([1, 2, 3], 1, size=MIB)
    stream[1] = patched(stream[1], CONTENT_BITS_AT, word(1 << 40) * 2)
    found, complaints = read_numbers(write(tmp_path, s0=stream), status=1)
    assert found == [1, 3] and "the next one starts after" in errors_of(complaints)[0]


def test_harmless_leftovers_are_warnings(tmp_path):
    trace = write(tmp_path, s0=STREAM + b"\xff" * 999, README=b"Taken on the test rig.\n")
    found, warnings = read_numbers(trace)
    assert found == [*range(9)]
    assert warnings == [
        f"spur: warning: {trace}/README: ignored, since it is text and not a stream",
        f"spur: warning: {trace}/s0: byte 768: ignored 999 bytes of fill"]


def test_bad_inputs_do_not_stop_good_ones(tmp_path):
    write(tmp_path / "good", s0=packet([1]))
    write(tmp_path / "bad", "/* CTF 1.8 */\ntrace {\n  major = ;\n};", s0=b"x")
    (tmp_path / "empty").mkdir()
    found, errors = read_numbers("missing", "empty", "bad", "good", cwd=tmp_path, status=1)
    assert found == [1] and len(errors) == 3
    assert errors[0] == "spur: missing: No such file or directory"
    assert errors[1].startswith("spur: empty: no trace found")
    assert errors[2].startswith("spur: bad/metadata:3:11: ")


@pytest.mark.parametrize("fields, cause", [
    ("", "size of 0 bits"), ("u64 n; u64 a[n];", "past the end of the file"),
    ("u64 n; struct { } a[n];", "past the limit"), ("string s;", "past the end of the file"),
    ("enum : i8 { a } t; variant <t> { u8 a; } v;", "no option for the value -1")])
def test_events_that_cannot_end(tmp_path, fields, cause):
    metadata = BARE + f"event {{ name = e; fields := struct {{ {fields} }}; }};"
    events, (error,) = read(write(tmp_path, metadata, s0=b"\xff" * 16), status=1)
    assert events == [] and cause in error


@pytest.mark.parametrize("command", ["cat", "check"])
def test_repeats_are_summed_up(spur, tmp_path, command):
    trace = write(tmp_path, s0=[patched(data, HEAD.size, b"\7") for data in packets(range(50), 1)])
    errors = spur(command, trace, status=1).stderr.splitlines()
    assert len(errors) == 21 and errors[-1].startswith("spur: and 30 more like this: ")


@pytest.mark.parametrize("seed", range(60))
def test_random_damage_is_survived_and_counted_alike(tmp_path, seed):
    chance = random.Random(seed)
    stream = packets([note(n, b"text") if n % 3 else n for n in range(40)], 5, size=192)
    trace = write(tmp_path, ctf2() if seed % 2 else ctf1(), s0=stream[:5], s1=stream[3:])
    (trace / "index").mkdir()
    (trace / "index/s0.idx").write_bytes(index_of(stream[:5]))
    for _ in range(chance.randint(1, 8)):
        path = trace / chance.choices(["s0", "s1", "index/s0.idx", "metadata"], [9, 9, 3, 1])[0]
        data = path.read_bytes()
        at = chance.randrange(len(data))
        patch = chance.choice([chance.randbytes(1), chance.randbytes(8), bytes(8), b"\xff" * 8])
        path.write_bytes(data[:at + 1] if chance.random() < 0.1 else patched(data, at, patch))
    events, complaints = read(trace, status=None)
    checked = report("check", trace, status=1 if errors_of(complaints) else 0)
    assert checked["events"] == len(events)
    assert "traces" in report("info", trace, status=None)
