"""Writes a trace shaped like LTTng's of a kernel, with its metadata in CTF 1.8 and in CTF 2.

LTTng needs kernel modules to record a real one. This has the same header, hundreds of classes of
which a few are frequent, and a stream for each of several CPUs.
"""
import json
import os
import random
import struct
from pathlib import Path
from typing import Any

CLASSES = 600
CPUS = 4
EVENTS_A_PACKET = 8192
PACKET_HEAD = struct.Struct("<IQQQQQQQI")
EVENT_HEAD = struct.Struct("<HI")
# name: (struct code, bits, signed, base)
INTEGERS = {"u8": ("B", 8, False, 10), "u16": ("H", 16, False, 10), "u32": ("I", 32, False, 10),
            "i32": ("i", 32, True, 10), "u64": ("Q", 64, False, 10), "i64": ("q", 64, True, 10),
            "x64": ("Q", 64, False, 16)}
KINDS = ["i32"] * 4 + ["u32", "u64", "i64", "x64"] * 2 + ["u8", "comm", "string"]
WORDS = [b"swapper/0", b"kworker/u8:2", b"postgres", b"nginx", b"rcu_sched"]
CONTEXT = [("timestamp_begin", "default-clock-timestamp"),
           ("timestamp_end", "packet-end-default-clock-timestamp"),
           ("content_size", "packet-content-length"), ("packet_size", "packet-total-length"),
           ("packet_seq_num", "packet-sequence-number"),
           ("events_discarded", "discarded-event-record-counter-snapshot")]
OFFSET_S = 1_700_000_000

Json = dict[str, Any]


def tsdl(classes: list[list[str]]) -> str:
    text = "/* CTF 1.8 */\n"
    for name, (_, bits, signed, base) in INTEGERS.items():
        text += (f"typealias integer {{ size = {bits}; align = 8; signed = {int(signed)}; "
                 f"base = {base}; }} := {name};\n")
    text += f"""typedef integer {{ size = 8; align = 8; encoding = UTF8; }} comm[16];
trace {{ major = 1; minor = 8; byte_order = le;
    packet.header := struct {{ u32 magic; u64 stream_instance_id; }}; }};
clock {{ name = monotonic; freq = 1000000000; offset_s = {OFFSET_S}; absolute = true; }};
stream {{
    packet.context := struct {{ {" ".join(f"u64 {name};" for name, _ in CONTEXT)} u32 cpu_id; }};
    event.header := struct {{
        enum : u16 {{ compact = 0 ... 65534, extended = 65535 }} id;
        variant <id> {{
            struct {{ u32 timestamp; }} compact;
            struct {{ u32 id; u64 timestamp; }} extended;
        }} v;
    }};
}};
"""
    for number, kinds in enumerate(classes):
        fields = " ".join(f"{kind} field_{i};" for i, kind in enumerate(kinds))
        text += (f'event {{ name = "kernel_event_{number}"; id = {number}; '
                 f"fields := struct {{ {fields} }}; }};\n")
    return text


def field_class(kind: str, role: str = "") -> Json:
    if kind == "string":
        return {"type": "null-terminated-string"}
    if kind == "comm":
        return {"type": "static-length-string", "length": 16}
    _, bits, signed, base = INTEGERS[kind]
    return {"type": f"fixed-length-{'' if signed else 'un'}signed-integer", "length": bits,
            "byte-order": "little-endian", "alignment": 8, "preferred-display-base": base,
            **({"roles": [role]} if role else {})}


def structure(**members: Json) -> Json:
    return {"type": "structure", "member-classes": [
        {"name": name, "field-class": member} for name, member in members.items()]}


def ctf2(classes: list[list[str]]) -> str:
    class_id, clock = "event-record-class-id", "default-clock-timestamp"
    header = structure(id=field_class("u16", class_id), v={
        "type": "variant", "selector-field-location": {"path": ["id"]}, "options": [
            {"selector-field-ranges": [[0, 65534]],
             "field-class": structure(timestamp=field_class("u32", clock))},
            {"selector-field-ranges": [[65535, 65535]],
             "field-class": structure(id=field_class("u32", class_id),
                                      timestamp=field_class("u64", clock))}]})
    fragments: list[Json] = [
        {"type": "preamble", "version": 2},
        {"type": "trace-class", "packet-header-field-class": structure(
            magic=field_class("u32", "packet-magic-number"),
            stream=field_class("u64", "data-stream-id"))},
        {"type": "clock-class", "id": "monotonic", "frequency": 10**9, "origin": "unix-epoch",
         "offset-from-origin": {"seconds": OFFSET_S}},
        {"type": "data-stream-class", "default-clock-class-id": "monotonic",
         "event-record-header-field-class": header,
         "packet-context-field-class": structure(
             **{name: field_class("u64", role) for name, role in CONTEXT},
             cpu_id=field_class("u32"))}]
    for number, kinds in enumerate(classes):
        fields = {f"field_{i}": field_class(kind) for i, kind in enumerate(kinds)}
        fragments.append({"type": "event-record-class", "id": number,
                          "name": f"kernel_event_{number}",
                          "payload-field-class": structure(**fields)})
    return "".join(f"\x1e{json.dumps(fragment)}\n" for fragment in fragments)


def encode(kind: str, chance: random.Random) -> bytes:
    if kind in ("comm", "string"):
        return (chance.choice(WORDS) + b"\0").ljust(16 if kind == "comm" else 0, b"\0")
    code, bits, signed, base = INTEGERS[kind]
    value = chance.getrandbits(47 if base == 16 else chance.randint(1, min(bits - 1, 30)))
    return struct.pack(f"<{code}", -value if signed and chance.random() < 0.1 else value)


def write(ctf1_trace: Path, ctf2_trace: Path, events: int) -> None:
    """The two traces share their stream files."""
    chance = random.Random(1)
    classes = [chance.choices(KINDS, k=chance.randint(1, 7)) for _ in range(CLASSES)]
    ids = chance.choices(range(CLASSES), [1 / (rank + 1) for rank in range(CLASSES)], k=100_000)
    pool = [(number, b"".join(encode(kind, chance) for kind in classes[number])) for number in ids]
    for trace, metadata in ((ctf1_trace, tsdl(classes)), (ctf2_trace, ctf2(classes))):
        trace.mkdir()
        (trace / "metadata").write_text(metadata)
    for cpu in range(CPUS):
        name, now = f"channel0_{cpu}", 0
        with open(ctf1_trace / name, "wb") as stream:
            for sequence, first in enumerate(range(0, events // CPUS, EVENTS_A_PACKET)):
                begin, body = now, bytearray()
                count = min(EVENTS_A_PACKET, events // CPUS - first)
                for number, payload in chance.choices(pool, k=count):
                    now += chance.getrandbits(11)
                    body += EVENT_HEAD.pack(number, now & 0xFFFFFFFF) + payload
                bits = 8 * (PACKET_HEAD.size + len(body))
                stream.write(PACKET_HEAD.pack(0xC1FC1FC1, cpu, begin, now, bits, bits, sequence, 0,
                                              cpu) + body)
        os.link(ctf1_trace / name, ctf2_trace / name)
