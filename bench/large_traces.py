"""Writes traces that are large in bytes, streams or classes, shaped as in kernel_like.py.

Each packet starts at a multiple of 2^32 ticks, so one body with 32-bit times serves a whole stream.
"""
import random
import struct
from pathlib import Path

from kernel_like import EVENT_HEAD, KINDS, PACKET_HEAD, encode, tsdl

INDEX_HEAD = struct.pack(">4I", 0xC1F1DCC1, 1, 1, 72)
INDEX_ENTRY = struct.Struct(">9Q")
PACKET_TICKS = 1 << 32


def make_body(classes: list[list[str]], room: int, chance: random.Random) -> tuple[bytes, int]:
    """The events of one packet, and their number."""
    events: list[tuple[int, bytes]] = []
    while True:
        number = chance.randrange(len(classes))
        payload = b"".join(encode(kind, chance) for kind in classes[number])
        room -= EVENT_HEAD.size + len(payload)
        if room < 0:
            break
        events.append((number, payload))
    times = sorted(chance.sample(range(PACKET_TICKS - 1), len(events)))
    return b"".join(EVENT_HEAD.pack(number, ticks) + payload
                    for (number, payload), ticks in zip(events, times)), len(events)


def write(trace: Path, streams: int, packets: int, packet_bytes: int, class_count: int) -> int:
    """Returns the number of events. There are `packets` in each stream, and index files."""
    chance = random.Random(1)
    classes = [chance.choices(KINDS, k=chance.randint(3, 12)) for _ in range(class_count)]
    bodies = [make_body(classes, packet_bytes - PACKET_HEAD.size, chance)
              for _ in range(min(streams, 64))]
    (trace / "index").mkdir(parents=True)
    (trace / "metadata").write_text(tsdl(classes))
    events = 0
    for cpu in range(streams):
        body, count = bodies[cpu % len(bodies)]
        content_bits, total_bits = 8 * (PACKET_HEAD.size + len(body)), 8 * packet_bytes
        padded = body.ljust(packet_bytes - PACKET_HEAD.size, b"\0")
        index = [INDEX_HEAD]
        with open(trace / f"channel0_{cpu}", "wb") as stream:
            for sequence in range(packets):
                begin, end = sequence * PACKET_TICKS, (sequence + 1) * PACKET_TICKS - 1
                stream.write(PACKET_HEAD.pack(0xC1FC1FC1, cpu, begin, end, content_bits, total_bits,
                                              sequence, 0, cpu) + padded)
                index.append(INDEX_ENTRY.pack(sequence * packet_bytes, total_bits, content_bits,
                                              begin, end, 0, 0, cpu, sequence))
        (trace / "index" / f"channel0_{cpu}.idx").write_bytes(b"".join(index))
        events += count * packets
    return events
