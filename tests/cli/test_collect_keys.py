"""--key-file on one-way links: nothing in the clear, and nothing stored twice."""
import os
import socket
import struct

import pytest
from conftest import run
from recording import SPUR, converse, program, wait_until
from streaming import (END, PACKET, UNIQUE, collect, collect_bytes, decrypted, encrypted, frame,
                       losses, mark_of, metadata_frames, numbers, packet, packet_frames,
                       send_datagrams, signed, with_checksum)

KEY = bytes(range(32))
SERIES = b"sixteen bytes..."
RUN = {"sender": 7, "flags": UNIQUE}
WHOLE = [*metadata_frames(**RUN), *packet_frames(range(3), **RUN), frame(END, b"", 3, **RUN)]


@pytest.fixture
def key(tmp_path):
    (tmp_path / "key").write_bytes(KEY)
    return "--key-file", tmp_path / "key"


def series_of(frames, series=SERIES, first=0):
    return [encrypted(plain, KEY, series, number) for number, plain in enumerate(frames, first)]


def split(data):
    while data:
        size = 36 + struct.unpack_from("<H", data, 6)[0]
        yield data[:size]
        data = data[size:]


def stored(directory):
    return [numbers(trace) for trace in sorted(directory.glob("sender-*"))]


def capture(tmp_path, link, key):
    words = [SPUR, "record", *key, program("fields")]
    if link == "serial":
        (tmp_path / "line").write_bytes(b"")
        run(*words[:2], "-o", f"serial://{tmp_path}/line", *words[2:], status=None)
        return list(split((tmp_path / "line").read_bytes()))
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        run(*words[:2], "-o", f"udp://127.0.0.1:{server.getsockname()[1]}", *words[2:], status=None)
        server.setblocking(False)
        frames = []
        with pytest.raises(BlockingIOError):
            while True:
                frames.append(server.recv(1 << 16))
        return frames


@pytest.mark.parametrize("link", ["udp", "serial"])
def test_frames_are_encrypted_and_no_nonce_repeats(tmp_path, key, link):
    first, second = capture(tmp_path, link, key), capture(tmp_path, link, key)
    opened = [decrypted(whole, KEY) for whole in first + second]
    assert len({(series, number) for series, number, _ in opened}) == len(opened)
    for text in b"kinds:hex", b"(null)", opened[0][2][8:16]:
        assert text in b"".join(plain for *_, plain in opened)
        assert text not in b"".join(first + second)
    collect_bytes(tmp_path, first, *key)
    assert "kinds:hex" in run(SPUR, tmp_path / "out").stdout


def test_a_frame_with_any_byte_changed_is_refused(tmp_path, key):
    frames = series_of(WHOLE)
    victim = frames.pop(-3)
    changed = [with_checksum(victim[:at] + bytes([victim[at] ^ 1]) + victim[at + 1:-4])
               for at in (4, 5, *range(8, len(victim) - 4))]
    said = collect_bytes(tmp_path, [*frames[:-2], *changed, *frames[-2:]], *key, status=1)
    assert "same --key-file" in said and stored(tmp_path / "out") == [[0, 2]]


def test_a_collector_without_the_key_says_so(tmp_path):
    assert "they are encrypted" in collect_bytes(tmp_path, series_of(WHOLE), status=1)
    assert stored(tmp_path / "out") == []


@pytest.mark.parametrize("is_killed", [False, True], ids=["stopped", "killed"])
def test_a_restarted_collector_stores_only_what_is_new(tmp_path, key, is_killed):
    out = tmp_path / "out"
    start = series_of(WHOLE[:-2])
    with collect("udp://:0", out, *key) as collector:
        send_datagrams(collector, start)
        stream = collector.trace() / "stream_0"
        wait_until(lambda: stream.exists() and stream.stat().st_size == 2 * len(packet(0)))
        if is_killed:
            collector.process.kill()
            collector.process.wait()
        else:
            collector.stop()
    rest = series_of([*metadata_frames(**RUN), *WHOLE[-2:]], first=len(start))
    for _ in range(2):
        with collect("udp://:0", out, *key) as collector:
            send_datagrams(collector, start + rest)
            collector.process.terminate()
            assert collector.process.communicate()[1].count("they are replayed") == 1
        assert sorted(path.name for path in out.glob("*/stream_0")) == 2 * ["stream_0"]
        assert stream.stat().st_size == 2 * len(packet(0)) and numbers(out / "sender-2") == [2]
    assert (out / ".received").stat().st_mode & 0o777 == 0o600


def test_a_running_collector_stores_a_sender_once_even_after_it_has_forgotten_it(tmp_path, key):
    others = [encrypted(frame(END, sender=100 + i, flags=UNIQUE, sends_text=False), KEY,
                        i.to_bytes(16, "big"), 0) for i in range(600)]
    collect_bytes(tmp_path, [*series_of(WHOLE), *others, *series_of(WHOLE)], *key, status=1)
    assert stored(tmp_path / "out") == [[0, 1, 2]]


@pytest.mark.parametrize("lead, expected", [(1, [0, 1, 2]), (8190, [0, 1, 2]), (8191, [0, 2])])
def test_a_frame_may_be_overtaken_within_the_window(tmp_path, key, lead, expected):
    *start, late, last, end = WHOLE
    frames = [*series_of(start), *series_of([last], first=10000 + lead + 1),
              *series_of([late], first=10000), *series_of([end], first=30000)]
    collect_bytes(tmp_path, frames, *key)
    assert stored(tmp_path / "out") == [expected]


def test_a_record_that_was_cut_short_costs_no_other(tmp_path, key):
    collect_bytes(tmp_path, series_of(WHOLE), *key)
    with open(tmp_path / "out/.received", "ab") as file:
        file.write(b"cut")
    for _ in range(2):
        collect_bytes(tmp_path, series_of(WHOLE) + series_of(WHOLE, bytes(range(16))), *key)
        assert stored(tmp_path / "out") == 2 * [[0, 1, 2]]


def test_a_collector_that_cannot_read_what_it_has_had_does_not_start(tmp_path, key):
    (tmp_path / "out/.received").mkdir(parents=True)
    assert "cannot read which frames" in collect_bytes(tmp_path, series_of(WHOLE), *key, status=1)
    assert stored(tmp_path / "out") == []


def test_a_recording_goes_on_through_a_restart(tmp_path, key):
    out = tmp_path / "out"
    with collect("udp://:0", out, *key) as first, converse(
            SPUR, "record", "-o", first.url, *key, program("writers"), "bursts", 2,
            100) as recording:
        recording.meet()
        recording.advance()
        wait_until(lambda: mark_of(first.trace()) > 0 and len(
            run(SPUR, first.trace(), status=None).stdout.splitlines()) == 100)
        first.stop()
        with collect(first.url, out, "--once", *key) as second:
            recording.finish()
            second.finish()
    assert stored(out) == [list(range(100)), list(range(100, 200))]


def test_signed_frames_are_taken_from_a_link_only_when_asked_for(tmp_path, key):
    frames = [signed(plain, KEY) for plain in WHOLE]
    out = tmp_path / "out"
    with collect("udp://:0", out, *key) as collector:
        send_datagrams(collector, frames)
        assert "--accept-signed" in collector.stop(1)
    source, sink = os.pipe()
    os.write(sink, b"".join(frames))
    os.close(sink)
    said = run(SPUR, "collect", "-", "-o", out, *key, stdin=source, status=1).stderr
    assert "only signed" in said
    os.close(source)
    assert stored(out) == []
    for _ in range(2):
        with collect("udp://:0", out, *key, "--accept-signed") as collector:
            send_datagrams(collector, frames)
            collector.stop()
        assert stored(out) == [[0, 1, 2]]


def test_a_signed_capture_opens_and_a_forged_frame_in_it_does_not(tmp_path, key):
    frames = [signed(plain, KEY) for plain in WHOLE]
    frames[-3] = signed(frame(PACKET, packet(1), 1, **RUN), bytes(32))
    collect_bytes(tmp_path, frames, *key, status=1)
    assert losses(tmp_path / "out") == (2, 0, 1)
