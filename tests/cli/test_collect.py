"""spur collect, with senders that are written here from docs/protocol.md."""
import json
import os
import random
import re
import socket
import struct
import zlib

import pytest
from conftest import ROOT, run
from recording import SPUR, wait_until
from streaming import (COMPRESSED, END, MARK, METADATA, MORE, PACKET, TEXT, UNIQUE, collect,
                       collect_bytes, frame, heph_event, is_locked, losses, mark_of,
                       metadata_frames, numbers, packet, packet_frames, send_datagrams, terminal)

HEADERLESS = b"""/* CTF 1.8 */
trace { major = 1; minor = 8; byte_order = le; };
event { name = tick; fields := struct { integer { size = 32; align = 8; } number; }; };
"""


@pytest.fixture
def given(tmp_path):
    (tmp_path / "given").write_bytes(TEXT)
    return "--metadata", tmp_path / "given"


def test_the_documented_sender_works_with_only_a_hash(tmp_path, given):
    example = re.search(r"```c\n(.*?)```", (ROOT / "docs/protocol.md").read_text(), re.S)[1]
    (tmp_path / "sender.c").write_text(example + """
        #include <stdio.h>
        void uart_put(uint8_t byte) { putchar(byte); }
        int main(void) { for (char p[43]; fread(p, 43, 1, stdin);) send_packet(p, 43); }""")
    run("gcc", "-Wall", "-Werror", f"-I{ROOT / 'src'}", f"-DMETADATA_CRC={zlib.crc32(TEXT)}",
        tmp_path / "sender.c", "-o", tmp_path / "sender")
    (tmp_path / "packets").write_bytes(b"".join(map(packet, range(3))))
    run("sh", "-c", './sender <packets | "$0" collect - -o out "$@"', SPUR, *given, cwd=tmp_path)
    assert numbers(tmp_path / "out") == [0, 1, 2]


def test_other_metadata_is_detected(tmp_path, given):
    frames = packet_frames(range(2), text=TEXT + b" ", sends_text=False)
    assert "give the file that its program was built with" in collect_bytes(
        tmp_path, frames, *given, status=1)
    assert "give it with --metadata" in collect_bytes(tmp_path, frames, status=1)
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize("missing", [[0], [0, 1], [3], [5], [0, 2, 4, 5]])
def test_each_gap_is_a_loss_that_babeltrace_sees_too(tmp_path, missing):
    kept = [number for number in range(6) if number not in missing]
    said = collect_bytes(tmp_path, [*metadata_frames(), *packet_frames(kept),
                                    frame(END, struct.pack("<Q", 9000), 6)])
    trace = tmp_path / "out/sender-1"
    assert f"ended; stored {len(kept)} packets, lost {len(missing)}\n" in said
    assert numbers(trace) == kept
    assert losses(trace) == (len(kept), 0, len(missing))
    ranges = re.findall(r"discarded (\d+) packets? between \[([\d.]+)\] and \[([\d.]+)\]",
                        run("babeltrace2", "--clock-seconds", trace).stderr)
    assert sum(int(count) for count, _, _ in ranges) == len(missing)
    for number in missing:
        assert number < kept[0] or any(float(begin) < number * 1e-6 < float(end)
                                       for _, begin, end in ranges)


@pytest.mark.parametrize("runs, lost", [([(0, 3), (3, 6)], 0), ([(0, 3), (3, 5), (5, 8)], 0),
                                        ([(0, 3), (5, 7), (8, 10)], 3), ([(2, 4), (4, 6)], 2)])
def test_what_an_earlier_collector_has_is_not_lost(tmp_path, runs, lost):
    text = TEXT.replace(b"major = 1;", b'uuid = "11111111-2222-3333-4444-555555555555"; major = 1;')
    for run_range in runs:
        collect_bytes(tmp_path, metadata_frames(text) + packet_frames(range(*run_range), text=text))
    expected = [number for run_range in runs for number in range(*run_range)]
    assert numbers(tmp_path / "out") == expected
    assert losses(tmp_path / "out") == (len(expected), 0, lost)
    assert bool(run(SPUR, "cat", tmp_path / "out").stderr) == bool(lost)


@pytest.mark.parametrize("seed", range(40))
def test_the_losses_of_restarted_collectors_are_true_or_unknown(tmp_path, seed):
    chance = random.Random(seed)
    text = TEXT.replace(b"major = 1;", b'uuid = "11111111-2222-3333-4444-555555555555"; major = 1;')
    streams = [chance.randrange(5) for _ in range(15)]
    arrived = [number for number in range(15) if seed % 2 or chance.random() < 0.8 or number == 14]
    cuts = [0, *sorted(chance.sample(range(1, len(arrived)), chance.choice([1, 2]))), None]
    for begin, end in zip(cuts, cuts[1:]):
        collect_bytes(tmp_path, metadata_frames(text) + [
            frame(PACKET, packet(n + 1, streams[:n].count(streams[n]), streams[n]), n, text=text,
                  stream=streams[n]) for n in arrived[begin:end]])
    assert numbers(tmp_path / "out") == [number + 1 for number in arrived]
    found = json.loads(run(SPUR, "check", "--json", tmp_path / "out").stdout)
    lost = 15 - len(arrived)
    assert found["complete"] == (lost == 0) and found["discarded_packets"] <= lost
    said = run(SPUR, "cat", tmp_path / "out").stderr
    assert ("unknown number" in said) == (found["discarded_packets"] < lost)


def test_a_stream_that_is_lost_whole_is_reported(tmp_path):
    collect_bytes(tmp_path, [*metadata_frames(), frame(PACKET, packet(0), 0),
                             frame(PACKET, packet(2, 1), 2),
                             frame(PACKET, packet(3, 0, stream=7), 3, stream=7)])
    assert losses(tmp_path / "out") == (3, 0, 1)


def test_a_loss_that_the_layout_cannot_show_is_told(tmp_path):
    text = TEXT.replace(b"packet_seq_num", b"other")
    said = collect_bytes(tmp_path, metadata_frames(text) + packet_frames([0, 2], text=text))
    assert "cannot show the loss of 1 packet" in said


def test_parts_repeats_disorder_padding_and_late_metadata(tmp_path):
    frames = []
    for number in range(40):
        whole = packet(number, padding=21)
        frames += [frame(PACKET, whole[at:at + 10], number, part=at // 10, flags=MORE * (at < 40))
                   for at in range(0, 43, 10)] * 2
    random.Random(1).shuffle(frames)
    collect_bytes(tmp_path, frames + metadata_frames()[::-1])
    assert numbers(tmp_path / "out") == list(range(40))
    assert (tmp_path / "out/sender-1/stream_0").stat().st_size == 40 * 64


def test_packets_wait_for_the_metadata_that_they_name(tmp_path):
    longer = TEXT + b"/* more */"
    said = collect_bytes(tmp_path, [*metadata_frames(), *packet_frames([0]),
                                    *packet_frames([1], text=longer)], status=1)
    assert "their metadata did not arrive" in said
    assert losses(tmp_path / "out") == (1, 0, 1)


def test_a_sender_that_restarts_gets_a_new_trace(tmp_path):
    other = TEXT[:-50] + b"*/"
    collect_bytes(tmp_path, [*metadata_frames(), *packet_frames(range(3)),
                             frame(PACKET, packet(7, 0), 0), frame(PACKET, packet(8, 1), 1),
                             *metadata_frames(other), *packet_frames([0], text=other)])
    traces = sorted((tmp_path / "out").iterdir())
    assert [numbers(trace) for trace in traces] == [[0, 1, 2], [7, 8], [0]]
    assert (traces[2] / "metadata").read_bytes().startswith(other + b"\n/* ")


def test_a_restart_on_a_line_is_no_repeat_even_with_the_same_packets(tmp_path):
    collect_bytes(tmp_path, [*metadata_frames(), *packet_frames(range(3))] * 3)
    assert [numbers(trace) for trace in sorted((tmp_path / "out").iterdir())] == [[0, 1, 2]] * 3


@pytest.mark.parametrize("bad, cause", [
    (frame(PACKET, packet(1), 1, version=2), "later protocol"),
    (frame(PACKET, packet(1), 1, flags=0x20), "later protocol"),
    (frame(PACKET, packet(1)[:-1], 1), "gives its size as 43"),
    (frame(PACKET, packet(1, padding=1 << 25), 1), "no size up to 16 MiB"),
    (frame(PACKET, b"junk" * 20, 1), "magic number"),
    (frame(PACKET, packet(1), 1, flags=COMPRESSED), "compressed packet is damaged")],
    ids=["version", "flag", "short", "huge", "junk", "compressed"])
def test_a_packet_that_is_refused_counts_as_lost(tmp_path, bad, cause):
    assert cause in collect_bytes(
        tmp_path, [*metadata_frames(), *packet_frames([0]), bad, frame(99, b"a later kind"),
                   frame(PACKET, packet(2), 2, flags=0x80)], status=1)
    assert losses(tmp_path / "out") == (2, 0, 1)


def test_disk_use_is_bounded(tmp_path):
    frames = [frame(PACKET, packet(number, padding=4000), number) for number in range(100)]
    assert "--max-disk" in collect_bytes(tmp_path, metadata_frames() + frames, "--max-disk", "64K",
                                         status=1)
    assert sum(path.stat().st_size for path in tmp_path.glob("out/*/*")) <= 64 << 10
    events, _, lost = losses(tmp_path / "out")
    assert events and events + lost == 100


def test_senders_are_bounded(tmp_path):
    text = TEXT[:TEXT.rindex(b"/*")]
    frames = [frame(METADATA, text, text=text, sender=number) for number in range(260)]
    assert "256 senders already" in collect_bytes(tmp_path, frames, status=1)
    assert len(list((tmp_path / "out").iterdir())) == 256


def test_a_serial_line_with_text_and_damage(tmp_path):
    frames = packet_frames(range(8))
    frames[2] = frames[2][:50] + b"?" + frames[2][51:]
    frames[4] = frames[4][:40]
    # A size that has grown, and that nothing will ever fill.
    frames[6] = frames[6][:7] + b"\x70" + frames[6][8:]
    frames.append(frame(MARK, struct.pack("<Q", 7500), 8))
    with terminal() as (far, path), \
            collect(f"serial://{path}?baud=115200", tmp_path / "out") as collector:
        os.write(far, b"\xf5S booting\r\n\x03\x13".join([b"", *metadata_frames(), *frames]))
        wait_until(lambda: mark_of(collector.trace()) == 7500)
        assert is_locked(collector.trace() / ".live") and is_locked(tmp_path / "out/.live")
        assert numbers(collector.trace()) == [0, 1, 3, 5, 7]
        assert "bytes of noise" in collector.stop()
    assert losses(collector.trace()) == (5, 0, 3)


def test_a_unique_sender_goes_on_after_reconnecting_and_others_stay_apart(tmp_path):
    unique = {"sender": 5, "flags": UNIQUE}
    with collect("tcp://:0", tmp_path) as collector:
        for frames, mark in [
                (metadata_frames(**unique) + packet_frames([0], **unique), 1),
                (packet_frames([2], **unique), 3)]:
            with socket.create_connection(collector.address()) as link:
                link.sendall(b"".join(frames))
                link.sendall(frame(MARK, struct.pack("<Q", mark), mark, **unique))
            wait_until(lambda: mark_of(collector.trace()) == mark)
        with socket.create_connection(collector.address()) as first, \
                socket.create_connection(collector.address()) as second:
            for link in (first, second):
                link.sendall(b"".join(metadata_frames() + packet_frames([0, 1])))
            wait_until(collector.trace(3).exists)
        collector.stop()
    assert [losses(collector.trace(n)) for n in (1, 2, 3)] == [(2, 0, 1), (2, 0, 0), (2, 0, 0)]


def test_heph_over_tcp(tmp_path):
    with collect("tcp://:0", tmp_path, "--once") as collector:
        with socket.create_connection(collector.address()) as link:
            link.sendall(b"".join(map(heph_event, range(5))) + heph_event(5)[:20])
        assert "skipped 20 bytes" in collector.finish()
    assert numbers(collector.trace()) == list(range(5))


def test_heph_over_udp_is_put_in_order(tmp_path):
    with collect("udp://:0", tmp_path) as collector:
        send_datagrams(collector, [b"stray", *map(heph_event, [0, 2, 1, 1, 5, 3, 0])])
        collector.stop()
    assert numbers(collector.trace()) == [0, 1, 2, 3, 5]
    assert losses(collector.trace()) == (5, 1, 0)


@pytest.mark.parametrize("kind, count", [("tcp", 20_000), ("unix", 20_000), ("udp", 50)])
def test_a_conversion_sends_heph_to_a_url(tmp_path, kind, count):
    (tmp_path / "in").write_bytes(b"".join(map(heph_event, [0, *range(3, count)])))
    run(SPUR, "convert", tmp_path / "in", "-o", tmp_path / "out.heph")
    source = f"unix://{tmp_path}/socket" if kind == "unix" else f"{kind}://:0"
    with collect(source, tmp_path) as collector:
        url = source if kind == "unix" else "{}://{}:{}".format(kind, *collector.address())
        run(SPUR, "convert", tmp_path / "in", "-o", url)
        collector.stop()
    assert (collector.trace() / "trace.heph").read_bytes() == (tmp_path / "out.heph").read_bytes()


def test_each_heph_packet_is_a_datagram_and_a_failure_is_told(tmp_path):
    description = bytes(2 * [0xFF]) + b"x" * 0xFFFF
    large = struct.pack(">4I3Q", 0xC1FC1FB7, 40 + len(description), 1, 2, 0, 2, 3) + description
    (tmp_path / "in").write_bytes(heph_event(0) + heph_event(1) + large)
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        done = run(SPUR, "convert", tmp_path / "in", "-o",
                   "udp://{}:{}".format(*receiver.getsockname()), status=1)
        receiver.setblocking(False)
        assert [receiver.recv(1000) for _ in range(2)] == [heph_event(0), heph_event(1)]
        assert receiver.recv(1000).endswith(b"spur.missing")
    assert "does not fit a datagram" in done.stderr


def test_sending_heph_fails_where_nothing_takes_it(tmp_path):
    (tmp_path / "in").write_bytes(heph_event(0))
    (tmp_path / "key").write_bytes(bytes(range(32)))
    url = f"unix://{tmp_path}/socket"
    for words, status, cause in [([], 1, "cannot send"), (["--to=ctf1"], 2, "only heph"),
                                 (["--key-file", tmp_path / "key"], 2, "--no-encrypt")]:
        done = run(SPUR, "convert", tmp_path / "in", "-o", url, *words, status=status)
        assert cause in done.stderr


def test_raw_packets_between_text(tmp_path, given):
    said = collect_bytes(tmp_path, [b"hello\n", packet(0), b"text\n", packet(1), packet(3),
                                    packet(4, 0, stream=1), packet(5)[:30]], *given)
    assert "stored 4 packets, lost 1" in said
    assert numbers(tmp_path / "out") == [0, 1, 3, 4]


def test_a_frame_that_was_joined_halfway_is_not_raw(tmp_path, given):
    frames = packet_frames(range(3), sends_text=False)
    collect_bytes(tmp_path, [frames[0][9:], *frames[1:]], *given)
    assert [losses(trace) for trace in (tmp_path / "out").iterdir()] == [(2, 0, 1)]


def test_raw_events_with_no_packets(tmp_path):
    (tmp_path / "given").write_bytes(HEADERLESS)
    collect_bytes(tmp_path, [struct.pack("<3I", 0xF5, 8, 9)], "--metadata", tmp_path / "given")
    assert numbers(tmp_path / "out") == [0xF5, 8, 9]


def test_input_that_is_no_trace_is_an_error(tmp_path):
    assert "found no trace in 43 bytes" in collect_bytes(tmp_path, [packet(0)], status=1)


# That address is reserved for documentation, so nothing can come to listen on it.
@pytest.mark.parametrize("words, status, cause", [
    (["tcp://192.0.2.1:5400"], 2, "--key-file FILE, or --insecure"),
    (["udp://192.0.2.1:5400"], 2, "--key-file FILE, or --insecure"),
    (["tcp://192.0.2.1:5400", "--insecure"], 1, "cannot listen there"),
    (["tcp://localhost"], 2, "needs a port"),
    (["ftp://localhost:1"], 2, "no such kind of link"),
    (["serial:///dev/null?baud=7"], 2, "standard speed")])
def test_wrong_sources(spur, tmp_path, words, status, cause):
    assert cause in spur("collect", *words, "-o", tmp_path / "out", status=status).stderr
    assert not (tmp_path / "out").exists()
