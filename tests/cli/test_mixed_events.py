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


def write(trace, events, end=COUNT):
    body = b"".join(data for data, _ in events)
    size_bits = (32 + len(body)) * 8
    (trace / "metadata").write_text(METADATA)
    (trace / "stream").write_bytes(struct.pack("<4Q", size_bits, size_bits, 0, end) + body)
    return trace


def fields_in(done):
    return [json.loads(line)["fields"] for line in done.stdout.splitlines()]


def test_strings_of_every_length_at_every_place(spur, tmp_path):
    events = make_events()
    done = spur("--to=jsonl", write(tmp_path, events))
    assert (fields_in(done), done.stderr) == ([fields for _, fields in events], "")


def lay_out(kind, chance, bits):
    """A field's value, and its parts as numbers and sizes. `bits` is where the last one ended."""
    if kind == "string":
        text = "x" * chance.choice([0, 1, 15, 31, 32, 33, chance.randrange(150)])
        return text, [(0, -bits % 8), (int.from_bytes(text.encode(), "little"), 8 * len(text) + 8)]
    number = chance.getrandbits(kind)
    return number, [(number, kind)]


@pytest.mark.parametrize("seed", range(6))
def test_headers_that_end_within_a_byte_and_several_strings(spur, tmp_path, seed):
    chance = random.Random(seed)
    kinds = ["string", "string", "list", 8, 32] + [3, 13] * (seed % 2)
    classes = [[22] + chance.choices(kinds, k=chance.randrange(2 + seed // 2, 4 + seed // 2))
               for _ in range(4)] + [[22, "string", 8, "string"], [22, "list", "string"]]
    events = []
    for time in range(COUNT):
        number = chance.randrange(len(classes))
        parts, fields = [(number, 15), (time, 27)], {}
        for at, kind in enumerate(classes[number]):
            if kind == "list":
                count = fields[f"n{at}"] = chance.randrange(4)
                fields[f"f{at}"] = [at] * count
                parts += [(count, 8)] + [(at, 16)] * count
            else:
                fields[f"f{at}"], more = lay_out(kind, chance, sum(size for _, size in parts))
                parts += more
        whole = bits = 0
        for value, size in parts:
            whole, bits = whole | value << bits, bits + size
        events.append((whole.to_bytes((bits + 7) // 8, "little"), fields))
    # It ends on a byte, as the packet's content does.
    events.append(((4 | COUNT << 15).to_bytes(11, "little"), {"f1": "", "f2": 0, "f3": ""}))
    write(tmp_path, events)

    def declare(at, kind):
        integer = "integer {{ size = {}; align = 1; }}".format
        return (f"string f{at};" if kind == "string" else
                f"{integer(8)} n{at}; {integer(16)} f{at}[n{at}];" if kind == "list" else
                f"{integer(kind)} f{at};")

    (tmp_path / "metadata").write_text(METADATA[:METADATA.index("    event.header")] + """
        event.header := struct {
            integer { size = 15; align = 1; } id;
            integer { size = 27; align = 1; map = clock.c.value; } timestamp; } align(8);
        };""" + "".join(
        f"event {{ name = e{number}; id = {number}; context := struct {{ {declare(0, 22)} }};"
        f"fields := struct {{ {''.join(map(declare, range(1, 9), layout[1:]))} }}; }};"
        for number, layout in enumerate(classes)))
    done = spur("--to=jsonl", tmp_path)
    assert done.stderr == "" and fields_in(done) == [
        {name: value for name, value in fields.items() if name != "f0"} for _, fields in events]


def test_values_that_look_like_events_are_not_taken_for_them(spur, tmp_path):
    chance, events = random.Random(2), []
    for time in range(COUNT):
        decoys = (struct.pack("<BQB", 3, time, 1) * 4) * chance.randrange(3)
        items = list(struct.unpack(f"<{len(decoys) // 8}Q", decoys))
        events.append((struct.pack("<BQQ", 2, time, len(items)) + decoys + b"\1",
                       {"n": len(items), "items": items, "last": 1}))
    done = spur("--to=jsonl", write(tmp_path, events))
    assert (fields_in(done), done.stderr) == ([fields for _, fields in events], "")


def test_text_follows_each_change_of_time_and_context(spur, tmp_path):
    chance, time, lines, events = random.Random(3), 0, [], []
    for _ in range(COUNT):
        time += (step := chance.choice([0, 1, 999, 999_999, 10**6, 10**9]) * chance.randrange(2))
        thread, name = chance.choice([(1, "a"), (1, "a"), (1, "b" * 23), (2**56 + 1, "a")])
        events.append((struct.pack("<BQQ23sB", 3, time, thread, name.encode(), 1), None))
        delta = f"{step // 10**9}.{step % 10**9:09}" if lines else "?.?????????"
        lines.append(f"[{time // 10**9}.{time % 10**9:09}] (+{delta}) short: "
                     f'{{ thread = {thread}, name = "{name}" }}, {{ last = 1 }}')
    write(tmp_path, events, time)
    (tmp_path / "metadata").write_text(METADATA.replace("    event.header", """
        event.context := struct { u64 thread; integer { size = 8; encoding = UTF8; } name[23]; };
        event.header"""))
    assert spur("--clock-seconds", tmp_path).stdout.splitlines() == lines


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
