"""Builds small traces, laid out as LTTng's are, with CTF 1.8 or CTF 2 metadata."""
import json
import struct
from collections import namedtuple
from uuid import UUID

from conftest import BUILD, run

MAGIC = 0xC1FC1FC1
EPOCH_S = 1_700_000_000
EPOCH_NS = EPOCH_S * 10**9
HEAD = struct.Struct("<I16sIQ6QI")
# Byte offsets within a packet.
STREAM_CLASS_AT, CONTENT_BITS_AT, TOTAL_BITS_AT = 20, 48, 56
TICK_BYTES = 14

Event = namedtuple("Event", "ticks data")

ALIASES = "/* CTF 1.8 */\n" + "".join(
    f"typealias integer {{ size = {bits}; align = 8; signed = {sign}; }} := {letter}{bits};\n"
    for bits in (8, 16, 32, 64) for letter, sign in (("u", "false"), ("i", "true")))
BARE = ALIASES + "trace { major = 1; minor = 8; byte_order = le; };\n"
ZEPHYR = BARE + """
stream { event.header := struct { u32 timestamp; u16 id; }; };
event { name = tick; id = 0; fields := struct { u32 n; }; };
event { name = idle; id = 1; };
"""
CLOCKLESS = BARE + "event { name = tick; fields := struct { u8 n; }; };\n"


def event(class_id, ticks, payload):
    return Event(ticks, struct.pack("<HQ", class_id, ticks) + payload)


def tick(ticks, n=None):
    return event(0, ticks, struct.pack("<I", ticks if n is None else n))


def note(ticks, text):
    return event(1, ticks, text + b"\0")


def zephyr_tick(ticks, n):
    return struct.pack("<IHI", ticks % 2**32, 0, n)


def packet(events, stream=0, sequence=0, discarded=0, begin=None, end=None, size=0, uuid=1):
    """Numbers among the events stand for ticks that carry their own time."""
    events = [tick(item) if isinstance(item, int) else item for item in events]
    body = b"".join(item.data for item in events)
    content = HEAD.size + len(body)
    head = HEAD.pack(
        MAGIC, UUID(int=uuid).bytes, 0, stream, events[0].ticks if begin is None else begin,
        events[-1].ticks if end is None else end, content * 8, max(size, content) * 8, sequence,
        discarded, stream)
    return (head + body).ljust(size, b"\0")


def packets(times, each, **options):
    """A list of packets in sequence, with `each` events in every one."""
    return [packet(times[at:at + each], sequence=at // each, **options)
            for at in range(0, len(times), each)]


def patched(data, offset, patch):
    return data[:offset] + patch + data[offset + len(patch):]


def index_of(stream_packets):
    entries, offset = [struct.pack(">4I", 0xC1F1DCC1, 1, 1, 72)], 0
    for data in stream_packets:
        stream, begin, end, content, total, sequence, discarded = HEAD.unpack_from(data)[3:10]
        entries.append(struct.pack(
            ">9Q", offset, total, content, begin, end, discarded, 0, stream, sequence))
        offset += len(data)
    return b"".join(entries)


def ctf1(uuid=1, env=None, clock=f"offset_s = {EPOCH_S}; absolute = true;", frequency=10**9,
         more=""):
    entries = "".join(f"{key} = {json.dumps(value)}; " for key, value in (env or {}).items())
    return ALIASES + f"""
trace {{
    major = 1; minor = 8; byte_order = le; uuid = "{UUID(int=uuid)}";
    packet.header := struct {{ u32 magic; u8 uuid[16]; u32 stream_id; u64 stream_instance_id; }};
}};
env {{ {entries} }};
clock {{ name = main; freq = {frequency}; {clock} }};
typealias integer {{ size = 64; align = 8; map = clock.main.value; }} := stamp;
stream {{
    id = 0;
    packet.context := struct {{
        stamp timestamp_begin; stamp timestamp_end; u64 content_size; u64 packet_size;
        u64 packet_seq_num; u64 events_discarded; u32 cpu_id;
    }};
    event.header := struct {{ u16 id; stamp timestamp; }};
}};
event {{ name = "app:tick"; id = 0; loglevel = 4; fields := struct {{ u32 n; }}; }};
event {{ name = "app:note"; id = 1; fields := struct {{ string text; }}; }};
{more}"""


def fixed(kind, bits, **more):
    return {"type": f"fixed-length-{kind}", "length": bits, "byte-order": "little-endian", **more}


def unsigned(bits, *roles):
    return fixed("unsigned-integer", bits, **({"roles": roles} if roles else {}))


def structure(**members):
    return {"type": "structure", "member-classes": [
        {"name": name, "field-class": member} for name, member in members.items()]}


def ctf2(*more):
    """Describes the same data as ctf1(), and any further fragments."""
    fragments = [
        {"type": "preamble", "version": 2, "uuid": list(UUID(int=1).bytes)},
        {"type": "trace-class", "name": "app", "uid": "1", "packet-header-field-class": structure(
            magic=unsigned(32, "packet-magic-number"),
            uuid={"type": "static-length-blob", "length": 16, "roles": ["metadata-stream-uuid"]},
            kind=unsigned(32, "data-stream-class-id"), stream=unsigned(64, "data-stream-id"))},
        {"type": "clock-class", "id": "main", "name": "main", "frequency": 10**9,
         "origin": "unix-epoch", "offset-from-origin": {"seconds": EPOCH_S}},
        {"type": "data-stream-class", "default-clock-class-id": "main",
         "packet-context-field-class": structure(
             begin=unsigned(64, "default-clock-timestamp"),
             end=unsigned(64, "packet-end-default-clock-timestamp"),
             content=unsigned(64, "packet-content-length"),
             total=unsigned(64, "packet-total-length"),
             sequence=unsigned(64, "packet-sequence-number"),
             discarded=unsigned(64, "discarded-event-record-counter-snapshot"),
             cpu_id=unsigned(32)),
         "event-record-header-field-class": structure(
             id=unsigned(16, "event-record-class-id"),
             time=unsigned(64, "default-clock-timestamp"))},
        {"type": "event-record-class", "id": 0, "name": "app:tick",
         "attributes": {"lttng.org,2009": {"log-level": "warning"}},
         "payload-field-class": structure(n=unsigned(32))},
        {"type": "event-record-class", "id": 1, "name": "app:note",
         "payload-field-class": structure(text={"type": "null-terminated-string"})},
        *more]
    return "".join(f"\x1e{json.dumps(fragment)}\n" for fragment in fragments)


def write(directory, metadata=None, **streams):
    """Each stream is bytes or a list of packets."""
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "metadata").write_text(metadata or ctf1())
    for name, data in streams.items():
        (directory / name).write_bytes(data if isinstance(data, bytes) else b"".join(data))
    return directory


def read(*words, **options):
    """The lines of spur cat --to jsonl as objects, and the lines of standard error."""
    done = run(BUILD / "spur", "cat", "--to", "jsonl", *words, **options)
    lines = done.stdout.split("\n")
    assert lines.pop() == ""
    return json.loads(f"[{','.join(lines)}]"), done.stderr.splitlines()


def read_numbers(*words, **options):
    """The same, with only the field n of each event."""
    events, complaints = read(*words, **options)
    return [item["fields"]["n"] for item in events], complaints


def numbers(*words, **options):
    """The field n of each event of a trace that gives no cause for complaint."""
    found, complaints = read_numbers(*words, **options)
    assert complaints == []
    return found


def report(command, *words, **options):
    return json.loads(run(BUILD / "spur", command, "--json", *words, **options).stdout)
