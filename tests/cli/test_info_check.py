"""spur info and spur check."""
import struct

import pytest

from traces import CLOCKLESS, EPOCH_NS, ZEPHYR, ctf1, ctf2, packet, report, write, zephyr_tick


@pytest.fixture
def trace(tmp_path):
    return write(tmp_path, ctf1(env={"hostname": "box", "vpid": 42}),
                 s0=[packet([10, 20], size=500), packet([30], sequence=2, discarded=4, size=500)],
                 s1=packet([15], 1, begin=5, end=50, size=500))


def test_info_as_text(spur, trace):
    assert spur("info", trace).stdout == f"""{trace}
  format    ctf1
  uid       00000000-0000-0000-0000-000000000001
  time      2023-11-14 22:13:20.000000005 to 2023-11-14 22:13:20.000000050 (0.000000045 s)
  contents  2 streams, 3 packets, 1.5 kB, events discarded: 4, packets lost: 1
  clock     main, 1000000000 Hz, from the Unix epoch
  environment
    hostname = box
    vpid = 42
  streams
    s0  2 packets, 1.0 kB, events discarded: 4, packets lost: 1
    s1  1 packet, 500 B
  event classes
    (context in stream class 0: u32 cpu_id)
    app:tick  u32 n
    app:note  string text
"""


def test_info_as_json(trace):
    whole = report("info", "--event", "*tick", trace)
    (only,) = whole.pop("traces")
    assert whole.pop("selected")["events"] == 4
    assert whole == {
        "begin": EPOCH_NS + 5, "end": EPOCH_NS + 50, "bytes": 1500, "packets": 3,
        "discarded_events": 4, "discarded_packets": 1, "uncounted_losses": 0, "complete": False,
        "errors": [], "warnings": []}
    assert only["environment"] == {"hostname": "box", "vpid": 42}
    assert only["clocks"] == [{"name": "main", "uid": None, "origin": "unix-epoch",
                               "frequency": 10**9, "offset": EPOCH_NS}]
    assert [(item["name"], item["id"], item["end"] - EPOCH_NS) for item in only["streams"]] == [
        ("s0", 0, 30), ("s1", 1, 50)]
    assert only["event_classes"] == [{
        "name": "app:tick", "id": 0, "stream_class_id": 0, "level": 4,
        "context": [{"name": "cpu_id", "type": "u32"}], "fields": [{"name": "n", "type": "u32"}]}]


@pytest.mark.parametrize("options, events, first, last, discarded", [
    ("--begin +5ns", 3, 15, 30, 4), ("--end +5ns", 2, 10, 15, 0), ("--limit 1", 1, 10, 10, 0),
    ("--stream-intersection", 4, 10, 30, 4), ("--event app:note", 0, None, None, 4)])
def test_info_counts_what_options_select(trace, options, events, first, last, discarded):
    whole = report("info", *options.split(), trace)
    assert whole["selected"] == {
        "begin": first and EPOCH_NS + first, "end": last and EPOCH_NS + last, "events": events,
        "discarded_events": discarded, "discarded_packets": int(discarded > 0),
        "uncounted_losses": 0, "damaged_places": 0, "complete": not discarded}
    assert (whole["begin"], whole["packets"], whole["warnings"]) == (EPOCH_NS + 5, 3, [])


def test_the_selection_follows_the_whole_trace(spur, trace):
    assert spur("info", "--limit=2", trace).stdout == spur("info", trace).stdout + """
selected
  contents  2 events
  time      2023-11-14 22:13:20.000000010 to 2023-11-14 22:13:20.000000015 (0.000000005 s)
"""
    assert "selected" not in report("info", trace)
    assert "select events" in spur("info", "--print-metadata", "--limit=2", trace, status=2).stderr


@pytest.mark.parametrize("metadata, expected", [(ZEPHYR, (7, 9)), (CLOCKLESS, (None, None))],
                         ids=["from events", "no clock"])
def test_the_range_without_packet_times(tmp_path, metadata, expected):
    whole = report("info", write(tmp_path, metadata, s0=[zephyr_tick(7, 0), zephyr_tick(9, 0)]))
    assert (whole["begin"], whole["end"]) == expected


@pytest.mark.parametrize("text", [ctf1(), ctf2(), "/* CTF 1.8 */ not valid\n"],
                         ids=["ctf1", "ctf2", "invalid"])
def test_metadata_is_printed_as_it_is(spur, tmp_path, text):
    assert spur("info", "--print-metadata", write(tmp_path, text)).stdout == text


def test_metadata_is_taken_out_of_its_packets(spur, trace):
    text = (trace / "metadata").read_bytes()
    (trace / "metadata").write_bytes(b"".join(
        struct.pack("<I15xB3I3x2B", 0x75D11D57, 1, 0, (37 + len(part)) * 8, 4096 * 8, 1, 8)
        + part.ljust(4096 - 37, b"\0") for part in (text[:99], text[99:])))
    assert spur("info", "--print-metadata", trace).stdout == text.decode()
    assert report("check", trace)["events"] == 4


def test_check_counts(spur, trace):
    assert spur("check", trace).stdout == (
        "4 events in 2 streams; 4 events discarded; 1 packet lost; 0 errors, 2 warnings\n")
    checked = report("check", trace)
    assert len(checked.pop("warnings")) == 2
    assert checked == {"events": 4, "discarded_events": 4, "discarded_packets": 1, "errors": [],
                       "uncounted_losses": 0, "damaged_places": 0, "complete": False}


def test_only_check_minds_events_before_their_packet(spur, tmp_path):
    trace = write(tmp_path, s0=packet([10, 30], begin=15, end=25))
    assert "earlier" not in spur(trace).stderr
    assert report("check", trace)["warnings"] == [
        f"{trace}/s0: byte 84: an event is earlier than the start of its packet",
        f"{trace}/s0: byte 98: an event is later than the end of its packet"]


@pytest.mark.parametrize("command", ["info", "check"])
def test_json_is_printed_even_with_nothing_to_read(tmp_path, command):
    assert report(command, "missing", cwd=tmp_path, status=1)["errors"] == [
        "missing: No such file or directory"]
