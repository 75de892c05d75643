"""Reading Heph's format, and what is particular to writing it."""
import math
import struct

import pytest

from converting import convert, losses
from heph_packets import (ARRAY, EVENT_MAGIC, FLOAT, HEAD, SIGNED, STRING, UNSIGNED, attribute,
                          counters_in, epoch, option, span, string, write_heph)
from traces import CLOCKLESS, EPOCH_NS, note, packet, patched, read, report, write

KEYS_SORTED_IN_MEMORY = 1 << 20


@pytest.fixture
def heph(tmp_path):
    return lambda *packets: write_heph(tmp_path / "trace", *packets)


def times(*words, **options):
    events, complaints = read(*words, **options)
    return [item["time"] for item in events], complaints


def test_an_event_has_every_part_of_its_packet(heph):
    path = heph(epoch(EPOCH_NS), span(100, 250, attribute("n", UNSIGNED, 1), name="My évent",
                                      stream=2**32 - 1, substream=2**64 - 1))
    assert read(path) == ([{
        "time": EPOCH_NS + 100, "name": "My évent", "trace": str(path), "stream": "trace",
        "duration": 150, "context": {"stream_id": 2**32 - 1, "substream_id": 2**64 - 1},
        "fields": {"n": 1}}], [])


@pytest.mark.parametrize("kind, values", [
    (UNSIGNED, [0, 2**64 - 1]), (SIGNED, [-2**63, 2**63 - 1]), (FLOAT, [123.456, -5e-324]),
    (STRING, ["", "é\0\n" + "x" * 65531])], ids=["unsigned", "signed", "float", "string"])
def test_every_attribute_type_is_read_and_written(heph, tmp_path, kind, values):
    fields = {"low": values[0], "high": values[1], "both": values, "none": [],
              "most": values[:1] * 65535}
    path = heph(epoch(0), span(1, 2, *(attribute(name, kind, fields[name]) for name in fields)))
    assert read(path)[0][0]["fields"] == fields
    assert convert(path, tmp_path / "out", "heph") == []
    assert (tmp_path / "out").read_bytes() == path.read_bytes()


def test_the_examples_of_the_specification(heph):
    (event,), complaints = read(heph(bytes.fromhex(
        "75d11d4d 00000017 0005 65706f6368 165845e91214ec90"
        "c1fc1fb7 0000005b 00000000 00000000 0000000000000001 0000000000000064 00000000000000c8"
        "0008 4d79206576656e74 0004 54657374 01 000000000000007b"
        "0005 5465737432 83 0002 405edd2f1a9fbe77 4088a80000000000")))
    assert (event["time"], event["duration"]) == (1610113734118010000 + 100, 100)
    assert (event["name"], event["fields"]) == ("My event", {"Test": 123, "Test2": [123.456, 789]})
    assert (event["context"], complaints) == ({"stream_id": 0, "substream_id": 1}, [])


def test_a_repeated_name_gathers_its_values(heph):
    path = heph(span(1, 2, attribute("a", FLOAT, math.inf), attribute("a", STRING, "x")))
    assert read(path)[0][0]["fields"] == {"a": ["Infinity", "x"]}


def test_the_last_epoch_holds_for_the_whole_file(heph):
    assert times(heph(epoch(10), span(1, 1), epoch(500), span(2, 2))) == ([501, 502], [])
    assert times(heph(span(1, 1))) == ([1], [])


def test_an_unknown_option_is_skipped(heph):
    found, [warning] = times(heph(option("colour", b"red"), span(1, 1)))
    assert found == [1] and 'byte 0: skipped the unknown option "colour"' in warning


def test_events_come_by_start_then_longest_then_as_filed(heph):
    path = heph(span(7, 8, name="e"), span(5, 6, name="c"), span(5, 6, name="d"),
                span(5, 9, name="b"), span(1, 20, name="a"))
    assert [item["name"] for item in read(path)[0]] == list("abcde")


def test_start_order_holds_past_the_memory_of_the_sort(spur, heph, tmp_path):
    count = 2 * KEYS_SORTED_IN_MEMORY + 1001
    form = struct.Struct(HEAD.format + "H")
    starts = [*range(0, count, 3), *reversed(range(1, count, 3)), *range(2, count, 3)]
    path = heph(*(form.pack(EVENT_MAGIC, form.size, 0, 0, 0, at, at, 0) for at in starts))
    spur("convert", path, "-o", tmp_path / "sorted.heph")
    assert (tmp_path / "sorted.heph").read_bytes() == b"".join(
        form.pack(EVENT_MAGIC, form.size, 0, at, 0, at, at, 0) for at in range(count))
    done = spur("check", path, env={"TMPDIR": str(tmp_path / "missing")}, status=1)
    assert "temporary file" in done.stderr


@pytest.mark.parametrize("counters, lost", [
    ([7, 8, 9], 0), ([0, 1, 5], 3), ([2**32 - 1, 0], 0), ([2**32 - 2, 1], 2), ([9, 0, 1], 0),
    ([0, 0, 0], 0), ([0, 2**31 - 1], 2**31 - 2), ([0, 2**31], 0)])
def test_only_a_forward_gap_is_a_loss(heph, counters, lost):
    path = heph(*(span(at, at, counter=counter) + span(at, at, stream=1, counter=at)
                  for at, counter in enumerate(counters)))
    assert report("check", path)["discarded_events"] == lost


BAD_PACKETS = {
    "an array has no type": span(2, 2, string("a") + bytes([ARRAY, 0, 0])),
    "an attribute has an unknown type": span(2, 2, string("a") + bytes([5])),
    "an attribute's name runs past": span(2, 2, b"\0\x09a"),
    "an attribute's value runs past": span(2, 2, attribute("a", SIGNED, [1, 2])[:-1]),
    "a description runs past": patched(span(2, 2), HEAD.size, b"\xff"),
    "no packet starts here": patched(span(2, 2), 0, b"\0"),
    "a packet's size is too small": patched(span(2, 2), 4, bytes(4)),
    "a packet runs past the end": patched(span(2, 2), 4, b"\1"),
    "the epoch is not 64 bits": option("epoch", b"\1"),
    "an option's name runs past": patched(epoch(1), 8, b"\1"),
    "an event's time does not fit": span(2**63, 2**63),
}


@pytest.mark.parametrize("cause", BAD_PACKETS)
def test_a_bad_packet_costs_only_itself(heph, cause):
    first = span(1, 1)
    found, [error] = times(heph(first, BAD_PACKETS[cause], span(3, 3)), status=1)
    assert found == [1, 3] and f"byte {len(first)}: {cause}" in error


def test_a_file_cut_anywhere_gives_its_whole_events(heph):
    first, second = span(1, 1), span(2, 2)
    for size in range(1, len(second), 3):
        found, [error] = times(heph(first, second[:size]), status=1)
        assert found == [1] and f"byte {len(first)}: " in error


def test_oddities_are_warnings(heph):
    [event], warnings = read(heph(span(5, 4, attribute("s", STRING, b"a\xc3"))))
    assert (event["duration"], event["fields"]) == (0, {"s": "a\ufffd"})
    assert "not valid UTF-8" in warnings[0] and "ends before it starts" in warnings[1]


def test_a_written_loss_stays_with_its_stream(heph, tmp_path):
    path = heph(span(1, 1, stream=4), span(0, 0, stream=9), span(2, 2, stream=9, counter=1),
                span(3, 3, stream=4, counter=6))
    convert(path, tmp_path / "out", "heph")
    assert counters_in(tmp_path / "out") == [(9, 0), (4, 0), (9, 1), (4, 6)]
    assert losses(tmp_path / "out") == [("events", 5, 1, 3)]


def test_streams_of_two_files_stay_apart(heph, tmp_path):
    other = write_heph(tmp_path / "other", epoch(0), span(2, 3), span(4, 5, counter=1))
    [warning] = convert(heph(epoch(0), span(1, 9)), tmp_path / "out", "heph", other)
    assert "same stream_id" in warning
    assert counters_in(tmp_path / "out") == [(0, 0), (1, 0), (1, 1)]


def test_the_epoch_is_written_though_events_with_no_clock_come_first(spur, tmp_path):
    write(tmp_path / "in/a", CLOCKLESS, s=b"\1")
    write(tmp_path / "in/b", s=packet([5]))
    warnings = "".join(convert(tmp_path / "in", tmp_path / "out", "heph"))
    assert "got the time 0" in warnings and "one origin" in warnings
    assert epoch(0) in (tmp_path / "out").read_bytes()


def test_a_long_string_goes_on_in_more_attributes(tmp_path):
    text = "é" * 70000
    source = write(tmp_path / "in", s=packet([note(1, text.encode())]))
    assert "several attributes" in "".join(convert(source, tmp_path / "out", "heph"))
    [event], complaints = read(tmp_path / "out")
    assert ("".join(event["fields"]["text"]), complaints) == (text, [])


@pytest.mark.parametrize("fill", [b"\0", b"\xff"])
def test_a_banner_and_fill(tmp_path, fill):
    write_heph(tmp_path / "t", b"Booting...\r\n", span(1, 2), span(3, 4, counter=1), fill * 5000)
    found, (error, warning) = read(tmp_path / "t", status=1)
    assert len(found) == 2 and "byte 0" in error
    assert "warning" in warning and "5000 bytes of fill" in warning


def test_a_size_that_is_too_large_hides_no_packets(tmp_path):
    spans = [span(n, n + 1, counter=n) for n in range(9)]
    spans[2] = patched(spans[2], 4, struct.pack(">I", len(spans[2]) + 128))
    write_heph(tmp_path / "t", *spans)
    found, complaints = read(tmp_path / "t", status=1)
    assert [item["time"] for item in found] == [0, 1, 3, 4, 5, 6, 7, 8]
    assert f"the next one starts after {len(spans[2])}" in complaints[0]
