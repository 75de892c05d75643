"""Long stretches of events of mixed shapes, which the reader passes by its quickest way."""
import json
import random
import re
import struct

import pytest

METADATA = """/* CTF 1.8 */
trace { major = 1; minor = 8; byte_order = le; };
typealias integer { size = 8; align = 8; } := u8;
typealias integer { size = 64; align = 8; } := u64;
clock { name = c; };
typealias integer { size = 64; align = 8; map = clock.c.value; } := ticks;
stream {
    packet.context := struct { u64 packet_size; u64 content_size; ticks timestamp_begin;
                               ticks timestamp_end; };
    event.header := struct { u8 id; ticks timestamp; };
};
event { name = near; id = 0; fields := struct { string text; u8 last; }; };
event { name = far; id = 1; fields := struct { u8 pad[70]; string text; u8 last; }; };
event { name = list; id = 2; fields := struct { u64 n; u64 items[n]; u8 last; }; };
event { name = short; id = 3; fields := struct { u8 last; }; };
event { name = long; id = 4; fields := struct { u64 n; u8 last; }; };
"""
COUNT = 3000


def make_events():
    """Each is its bytes and its fields."""
    chance, events = random.Random(1), []
    for time in range(COUNT):
        kind, text, items = chance.randrange(3), "x" * chance.randrange(150), [7] * (time % 5)
        body, fields = [
            (text.encode() + b"\0", {"text": text}),
            (bytes(70) + text.encode() + b"\0", {"pad": [0] * 70, "text": text}),
            (struct.pack(f"<{len(items) + 1}Q", len(items), *items),
             {"n": len(items), "items": items})][kind]
        events.append((struct.pack("<BQ", kind, time) + body + b"\1", {**fields, "last": 1}))
    return events


def write(trace, events):
    body = b"".join(data for data, _ in events)
    size_bits = (32 + len(body)) * 8
    (trace / "metadata").write_text(METADATA)
    (trace / "stream").write_bytes(struct.pack("<4Q", size_bits, size_bits, 0, COUNT) + body)
    return trace


def fields_in(done):
    return [json.loads(line)["fields"] for line in done.stdout.splitlines()]


def test_strings_of_every_length_at_every_place(spur, tmp_path):
    events = make_events()
    done = spur("--to=jsonl", write(tmp_path, events))
    assert (fields_in(done), done.stderr) == ([fields for _, fields in events], "")


def test_runs_of_one_class_end_where_another_begins(spur, tmp_path):
    kinds = [3 + run % 2 for run in range(70) for _ in range(run)]
    events = [(struct.pack("<BQ", kind, time) + bytes(8 * (kind - 3)) + b"\1",
               {"last": 1} if kind == 3 else {"n": 0, "last": 1})
              for time, kind in enumerate(kinds)]
    done = spur("--to=jsonl", write(tmp_path, events))
    assert (fields_in(done), done.stderr) == ([fields for _, fields in events], "")


@pytest.mark.parametrize("place", [100, 101])
@pytest.mark.parametrize("time, length", [(None, 2**61 + 1), (5, 1)],
                         ids=["a length that overflows", "a time that goes back"])
def test_a_fault_among_them_is_found(spur, tmp_path, place, time, length):
    events = make_events()
    events[place] = struct.pack("<BQQQB", 2, time or place, length, 7, 1), None
    offset = 32 + sum(len(data) for data, _ in events[:place])
    report = json.loads(spur("check", "--json", write(tmp_path, events), status=None).stdout)
    (said,) = report["errors"] + report["warnings"]
    assert offset <= int(re.search(r"byte (\d+)", said)[1]) < offset + 26
