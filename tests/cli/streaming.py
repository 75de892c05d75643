"""Runs collectors on loopback, and speaks docs/protocol.md without any of Spur's code."""
import fcntl
import hmac
import json
import os
import re
import signal
import socket
import struct
import subprocess
import threading
import zlib
from contextlib import contextmanager

from conftest import run
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from recording import PATIENCE_S, SPUR

PACKET, METADATA, MARK, END, ECHO = range(1, 6)
MORE, UNIQUE, HEAD_CHECKED, COMPRESSED, SIGNED = (1 << bit for bit in range(5))
ENCRYPTED = 0x40
HEADER = struct.Struct("<3sBBBHQIIIHH")

TEXT = b"""/* CTF 1.8 */
typealias integer { size = 8; align = 8; } := u8;
typealias integer { size = 16; align = 8; } := u16;
typealias integer { size = 32; align = 8; } := u32;
typealias integer { size = 64; align = 8; map = clock.c.value; } := time;
trace {
    major = 1; minor = 8; byte_order = be;
    packet.header := struct { u32 magic; u8 stream_instance_id; };
};
clock { name = c; freq = 1000000000; };
stream {
    packet.context := struct {
        time timestamp_begin; time timestamp_end;
        u32 content_size; u32 packet_size; u16 packet_seq_num;
    };
    event.header := struct { time timestamp; };
};
event { name = tick; fields := struct { u32 number; }; };
/*""" + b" so that it takes several blocks" * 100 + b"*/\n"


def packet(number, sequence=None, stream=0, padding=0):
    """A packet of TEXT, without its padding. Its one event has that number, at 1000 times it."""
    time = 1000 * number
    sequence = number if sequence is None else sequence
    return struct.pack(">IBQQIIHQI", 0xC1FC1FC1, stream, time, time + 1, 43 * 8, (43 + padding) * 8,
                       sequence, time, number)


def frame(kind, payload=b"", sequence=0, *, text=TEXT, sends_text=True, sender=0, flags=0, stream=0,
          part=0, version=1):
    body = HEADER.pack(b"\xf5SP", version, kind, flags, len(payload), sender, sequence,
                       zlib.crc32(text), len(text) * sends_text, stream, part) + payload
    return with_checksum(body)


def derived(key, *labels):
    for label in labels:
        key = hmac.digest(key, label, "sha256")
    return key


def with_start(plain, flag, more_bytes):
    """A frame's header and payload, with that flag and a size that is so much greater."""
    size = len(plain) - 36 + more_bytes
    return plain[:5] + struct.pack("<BH", plain[5] | flag, size) + plain[8:-4]


def with_checksum(body):
    return body + struct.pack("<I", zlib.crc32(body))


def signed(plain, key):
    body = with_start(plain, SIGNED, 16)
    return with_checksum(body + derived(key, b"spur frame", body)[:16])


def encrypted(plain, key, series, number):
    body = with_start(plain, ENCRYPTED, 40)
    hidden = AESGCM(derived(key, b"spur encrypt", series)).encrypt(
        struct.pack("<Q4x", number), body[8:], body[:8])
    trailer = struct.pack("<16sQ16s", series, number, hidden[-16:])
    return with_checksum(body[:8] + hidden[:-16] + trailer)


def decrypted(whole, key):
    """Its series, its number, and its header and payload."""
    series, number, tag = struct.unpack("<16sQ16s", whole[-44:-4])
    return series, number, whole[:8] + AESGCM(derived(key, b"spur encrypt", series)).decrypt(
        struct.pack("<Q4x", number), whole[8:-44] + tag, whole[:8])


def metadata_frames(text=TEXT, **more):
    return [frame(METADATA, text[at:at + 1024], text=text, part=at // 1024, **more)
            for at in range(0, len(text), 1024)]


def packet_frames(numbers, **more):
    return [frame(PACKET, packet(number), number, **more) for number in numbers]


def heph_event(counter):
    body = struct.pack(">IIQQQH4sH6sBQ", 1, counter, 0, counter, counter + 1, 4, b"tick", 6,
                       b"number", 1, counter)
    return struct.pack(">II", 0xC1FC1FB7, 8 + len(body)) + body


class Collector:
    def __init__(self, process, directory):
        self.process = process
        self.directory = directory
        self.url = re.fullmatch(r"spur: listening on (.+)\n", process.stderr.readline())[1]

    def address(self):
        return "127.0.0.1", int(self.url.rsplit(":", 1)[1])

    def trace(self, number=1):
        return self.directory / f"sender-{number}"

    def finish(self, status=0):
        """Wait for it to end by itself, and return its messages."""
        stderr = self.process.stderr.read()
        assert self.process.wait() == status and "Sanitizer" not in stderr, stderr
        assert not list(self.directory.glob("**/.live"))
        return stderr

    def stop(self, status=0):
        self.process.send_signal(signal.SIGTERM)
        return self.finish(status)


@contextmanager
def collect(source, directory, *options):
    with subprocess.Popen([str(word) for word in (SPUR, "collect", source, "-o", directory,
                                                  *options)],
                          stderr=subprocess.PIPE, text=True) as process:
        watchdog = threading.Timer(PATIENCE_S, process.kill)
        watchdog.start()
        try:
            yield Collector(process, directory)
        finally:
            watchdog.cancel()
            process.kill()


def collect_bytes(folder, pieces, *options, status=0):
    """Collect from standard input into folder/out, and return the messages."""
    (folder / "capture").write_bytes(b"".join(pieces))
    with open(folder / "capture", "rb") as capture:
        return run(SPUR, "collect", "-", "-o", folder / "out", *options, stdin=capture,
                   status=status).stderr


def send_datagrams(collector, datagrams):
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for datagram in datagrams:
            sender.sendto(datagram, collector.address())


@contextmanager
def terminal():
    """The descriptor of a pseudo-terminal's far end, and the path of its near one."""
    far, near = os.openpty()
    try:
        yield far, os.ttyname(near)
    finally:
        os.close(far)
        os.close(near)


def unused_url():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


def numbers(trace):
    lines = run(SPUR, "cat", "--to", "jsonl", trace).stdout.splitlines()
    return [json.loads(line)["fields"]["number"] for line in lines]


def losses(trace):
    """The counts of events, of lost events and of lost packets, in a trace with no damage."""
    report = json.loads(run(SPUR, "check", "--json", trace).stdout)
    assert not report["errors"]
    return report["events"], report["discarded_events"], report["discarded_packets"]


def mark_of(trace):
    try:
        return int((trace / ".live").read_text() or -1)
    except FileNotFoundError:
        return -1


def is_locked(path):
    with open(path) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
