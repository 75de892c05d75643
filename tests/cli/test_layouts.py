"""Traces as people have them: in many directories and files, large, indexed, with losses."""
import random
import resource
import struct

import pytest

from conftest import run
from traces import (
    BARE, EPOCH_NS, MAGIC, ZEPHYR, ctf1, ctf2, event, index_of, note, numbers, packet, packets,
    patched, read, read_numbers, report, tick, write, zephyr_tick)

MIB = 1 << 20
COUNT = 150_000


def test_nested_directories_are_searched_once(tmp_path):
    write(tmp_path / "kernel", s0=packet([1, 4]), empty=b"", **{".hidden": b"x"})
    write(tmp_path / "ust/uid/0/64-bit", ctf1(uuid=2), s0=packet([2, 3], uuid=2))
    (tmp_path / "ust/loop").symlink_to(tmp_path)
    (tmp_path / "dangling").symlink_to("nowhere")
    assert numbers(tmp_path) == numbers(tmp_path / "kernel", tmp_path) == [1, 2, 3, 4]
    assert numbers(tmp_path / "kernel/s0") == numbers(tmp_path / "kernel/metadata") == [1, 4]


@pytest.mark.parametrize("inputs", [
    "t t", "t t/s0", "t t/metadata", "t/metadata ./t/s0", "--metadata t/metadata t t/s0"])
def test_a_stream_that_is_named_twice_is_read_once(tmp_path, inputs):
    write(tmp_path / "t", ZEPHYR, s0=zephyr_tick(1, 1))
    assert numbers(*inputs.split(), cwd=tmp_path) == [1]


def test_ties_go_by_trace_name_then_stream_id(tmp_path):
    write(tmp_path / "x", ctf1(env={"hostname": "b"}), s0=packet([tick(5, 4)]))
    write(tmp_path / "y", ctf1(uuid=2, env={"hostname": "a"}),
          first=packet([tick(5, 3)], 10, uuid=2),
          second=packets([tick(5, 1), tick(5, 2)], 1, stream=9, uuid=2))
    assert numbers(tmp_path) == numbers(tmp_path / "x", tmp_path / "y") == [1, 2, 3, 4]


def test_a_ring_of_files_or_packets_is_put_in_order(tmp_path):
    ring = packets(range(12), 2)
    files = write(tmp_path / "files", c_0_0=ring[4:], c_0_1=ring[:2], c_0_2=ring[2:4])
    assert numbers(files) == numbers(write(tmp_path / "dump", c=ring[4:] + ring[:4])) == [
        *range(12)]
    assert len(report("info", files)["traces"][0]["streams"]) == 1


def test_a_rotated_session_uses_its_fullest_metadata(tmp_path):
    late = 'event { name = "late"; id = 2; fields := struct { u8 n; }; };'
    write(tmp_path / "archives/9", s0=packet([1, 2]))
    write(tmp_path / "archives/10", ctf1(more=late), s0=packet([event(2, 3, b"\3")], sequence=1))
    write(tmp_path / "archives/11", s0=packet([4], sequence=2))
    assert numbers(tmp_path) == [1, 2, 3, 4]
    assert len(report("info", tmp_path)["traces"]) == 1


@pytest.mark.parametrize("metadata", [ctf1(), ctf2()], ids=["ctf1", "ctf2"])
@pytest.mark.parametrize("size", [256, MIB // 2])
def test_overlapping_snapshots_give_each_event_once(tmp_path, metadata, size):
    stream = packets(range(24), 3, size=size)
    write(tmp_path / "1", metadata, s0=stream[:3] + [packet([9], sequence=3, size=size)])
    write(tmp_path / "2", metadata, s0=stream[1:6])
    write(tmp_path / "3", metadata, s0=stream[1:6])
    write(tmp_path / "4", metadata, s0=stream[5:])
    assert numbers(tmp_path) == [*range(24)]


@pytest.mark.parametrize("fuller", ["1", "2"])
def test_the_fuller_copy_of_an_unfinished_packet_is_kept(tmp_path, fuller):
    for name in "12":
        last = packet([3, 4] if name == fuller else [3], sequence=1, end=0, size=256)
        write(tmp_path / name, s0=[packet([1, 2], size=256), last])
    assert numbers(tmp_path) == [1, 2, 3, 4]


INDEXED = packets(range(10, 130, 5), 2, size=MIB // 4)


def wrong_word(entry, word, value):
    return patched(index_of(INDEXED), 16 + 72 * entry + 8 * word, struct.pack(">Q", value))


@pytest.mark.parametrize("index", [
    pytest.param(index, id=name) for name, index in {
        "good": index_of(INDEXED), "empty": b"", "stale": index_of(INDEXED[:5]),
        "too long": index_of(INDEXED * 2), "cut": index_of(INDEXED)[:-9],
        "foreign": index_of(packets(range(500, 524), 2, size=MIB // 4)),
        "offset": wrong_word(2, 0, 8), "size": wrong_word(2, 1, 0),
        "early begin": wrong_word(4, 3, 0), "late begin": wrong_word(3, 3, 999),
        "early end": wrong_word(3, 4, 1), "late end": wrong_word(3, 4, 999),
        "discarded": wrong_word(3, 5, 7), "sequence": wrong_word(3, 8, 0),
        "inner discarded": wrong_word(1, 5, 7), "inner sequence": wrong_word(1, 8, 9),
    }.items()])
def test_an_index_changes_nothing(tmp_path, index):
    trace = write(tmp_path, s0=INDEXED)
    without = report("info", trace)
    (trace / "index").mkdir()
    (trace / "index/s0.idx").write_bytes(index)
    assert numbers(trace) == [*range(10, 130, 5)]
    assert numbers("-b", "+35ns", "-e", "+45ns", trace) == [45, 50, 55]
    assert report("info", trace) == without


def test_a_zephyr_capture(spur, tmp_path):
    times = [5, 2**32 - 1, 2**32 + 3, 2**33 + 2]
    capture = b"".join(zephyr_tick(time, 0) for time in times) + struct.pack("<IH", 9, 1)
    trace = write(tmp_path / "trace", ZEPHYR, channel0_0=capture)
    assert [item["time"] for item in read(trace)[0]] == times + [2**33 + 9]
    expected = run("babeltrace2", trace).stdout
    assert spur(trace).stdout == expected
    description = (trace / "metadata").rename(tmp_path / "zephyr.tsdl")
    assert "--metadata FILE" in spur(trace, status=1).stderr
    assert spur("--metadata", description, trace).stdout == expected
    assert spur("--metadata", description, trace / "channel0_0").stdout == expected


def test_losses_have_their_place_and_time(spur, tmp_path):
    trace = write(tmp_path, ctf1(env={"hostname": "box"}), s3=[
        packet([10], 3, end=15), packet([20], 3, 1, discarded=5, end=25),
        packet([40], 3, 4, discarded=6, end=45)])
    assert spur(trace).stderr == run("babeltrace2", trace).stderr.replace("UUID", "UID")
    lines, warnings = read("--losses", trace)
    assert len(warnings) == 3
    assert [(line["time"] - EPOCH_NS, line.get("loss"), line.get("count")) for line in lines] == [
        (10, None, None), (15, "events", 5), (20, None, None), (25, "events", 1),
        (25, "packets", 2), (40, None, None)]
    for command in ("info", "check"):
        totals = report(command, trace)
        assert (totals["discarded_events"], totals["discarded_packets"]) == (6, 2)
    found, (warning,) = read_numbers("-e", "+10ns", trace)
    assert found == [10, 20]
    assert "may have discarded events between [22:13:20.000000015] and [22:13:20.000000020]" in (
        warning)


def test_narrow_counters_wrap(tmp_path):
    metadata = BARE + """
        stream { packet.context := struct {
            u8 packet_size; u8 packet_seq_num; u8 events_discarded; }; };
        event { name = tick; fields := struct { u8 n; }; };"""
    trace = write(tmp_path, metadata, s0=bytes(
        [32, 254, 0, 1, 32, 255, 250, 2, 32, 1, 4, 3, 32, 100, 4, 4, 32, 0, 4, 5]))
    found, warnings = read_numbers(trace)
    assert found == [1, 2, 3, 4, 5]
    assert [line.split(" (unknown time range)")[0] for line in warnings] == [
        "WARNING: Tracer " + loss for loss in (
            "discarded 250 events", "discarded 10 events", "discarded 1 packet",
            "discarded 98 packets", "may have discarded packets")]


def test_packets_that_all_have_another_signature_are_read(tmp_path):
    swapped = patched(packet([1]), 0, struct.pack(">I", MAGIC))
    for name, data in (("UUID", packet([1], uuid=2)), ("byte order", swapped)):
        found, (warning,) = read_numbers(write(tmp_path, s0=data))
        assert found == [1] and "all packets differ" in warning and name in warning


def one_stream(path):
    return write(path, s0=packets(range(COUNT), 5000)), range(COUNT)


def many_streams(path):
    return write(path, **{f"s{i}": packets(range(i, COUNT, 7), 999, stream=i, size=16384)
                          for i in range(7)}), range(COUNT)


def tiny_packets(path):
    return write(path, s0=packets(range(30_000), 1)), range(30_000)


def no_packets(path):
    count = 220_000
    return write(path, ZEPHYR, s0=[zephyr_tick(n * 10**6, n) for n in range(count)]), range(count)


def unequal_packets(path):
    sizes = [4096, 5 * MIB + 1, 300, 12 * MIB, 77_777, 17 * MIB, 200, 4096]
    return write(path, s0=[packet([2 * i, 2 * i + 1], sequence=i, size=size)
                           for i, size in enumerate(sizes)]), range(16)


def equal_packets(path):
    return write(path, s0=packets(range(2800), 10, size=1 << 16)), range(2800)


@pytest.mark.parametrize("make", [
    one_stream, many_streams, tiny_packets, no_packets, unequal_packets, equal_packets])
def test_output_does_not_depend_on_threads(spur, tmp_path, make):
    trace, expected = make(tmp_path)
    text = spur("--threads", 1, trace).stdout
    assert [int(line[line.rindex("=") + 1:-1]) for line in text.splitlines()] == [*expected]
    for threads in (2, 7):
        # A bare comparison would have pytest work out the difference of megabytes.
        is_same = spur("--threads", threads, trace).stdout == text
        assert is_same
        assert report("check", "--threads", threads, trace)["events"] == len(expected)
    limit = len(expected) * 2 // 3
    is_start = spur("--limit", limit, trace).stdout.splitlines() == text.splitlines()[:limit]
    assert is_start


@pytest.mark.parametrize("threads", [1, 3])
def test_events_larger_than_a_window(tmp_path, threads):
    sizes = [1, 3 * MIB, 0, 131_000, 131_072, 200_000, 2]
    trace = write(tmp_path, s0=packet([note(i, b"x" * size) for i, size in enumerate(sizes)]))
    events, _ = read("--threads", threads, trace)
    assert [item["fields"]["text"].count("x") for item in events] == sizes


def test_a_file_of_more_than_ten_gigabytes(tmp_path):
    """It is nearly all holes. With a magic number, that padding would be searched for packets."""
    metadata = BARE + """
        stream {
            packet.context := struct { u64 content_size, packet_size, timestamp_begin; };
            event.header := struct { u8 timestamp; };
        };
        event { name = tick; fields := struct { u8 n; }; };"""
    size, count = 1 << 29, 24
    with open(write(tmp_path, metadata) / "s0", "wb") as file:
        for n in range(count):
            file.seek(n * size)
            file.write(struct.pack("<3Q2B", 8 * 26, 8 * size, n, n, n))
        file.truncate(count * size)
    assert report("info", tmp_path)["bytes"] == count * size
    assert numbers(tmp_path) == [*range(count)]
    assert numbers("--begin", "+22ns", tmp_path) == [22, 23]


def test_packets_of_several_streams_may_share_a_file(tmp_path):
    trace = write(tmp_path, all=[packet([1, 4]), packet([2, 3], stream=1), packet([6], sequence=1),
                                 packet([5], stream=1, sequence=1)])
    assert numbers(trace) == [1, 2, 3, 4, 5, 6]
    assert [item["id"] for item in report("info", trace)["traces"][0]["streams"]] == [0, 1]


def test_more_streams_than_descriptors(tmp_path):
    trace = write(tmp_path, **{f"s{i}": packets([i, 1500 + i], 1, stream=i) for i in range(1500)})
    limited = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))}
    assert numbers("--threads", 4, trace, **limited) == [*range(3000)]
    assert report("check", "--threads", 4, trace, **limited)["events"] == 3000


@pytest.mark.parametrize("name, bits", [("sequence", 64), ("seq_num", 8)])
def test_streams_with_no_clock_merge_by_their_sequence_number(spur, tmp_path, name, bits):
    chance = random.Random(1)
    streams = {"a": [], "b": [], "c": []}
    for n in range(100_000):
        streams[chance.choice("abc")].append(
            (n % 2**bits).to_bytes(bits // 8, "little") + struct.pack("<I", n))
    trace = write(tmp_path / "in", BARE + f"""
        stream {{ event.context := struct {{ u{bits} {name}; }}; }};
        event {{ name = tick; fields := struct {{ u32 n; }}; }};""", **streams)
    assert numbers(trace) == list(range(100_000))
    assert numbers(trace, "--where=n % 999 == 0", "--threads=3") == list(range(0, 100_000, 999))
    spur("convert", trace, "--event=*", "-o", tmp_path / "out")
    assert numbers(tmp_path / "out", "--limit=5000") == list(range(5000))
