"""Seeded random traces in three families of formats, each with the fields that it should give."""
import json
import struct

import heph_packets as heph
from traces import EPOCH_NS, ctf2, event, fixed, packet, structure, unsigned, write

EVENTS = 40
STEP_NS = 1000


def integer(chance, bits, is_signed):
    low = -(1 << bits - 1) * is_signed
    high = low + (1 << bits) - 1
    return chance.choice([low, high, 0, chance.randint(low, high)])


def text(chance):
    return chance.choice(["", "12", "true", "null", "=1", " a ", "".join(
        chance.choices("ab é😀\t\n\"'\\<&%,", k=chance.randrange(12)))])


def double(chance):
    return chance.choice([0.0, 5e-324, -1.7e308, chance.uniform(-9, 9)])


def random_scalar(chance):
    """A CTF 2 field class, and a function that makes a value of it with its bytes."""
    bits, is_signed = chance.choice([8, 16, 24, 32, 64]), chance.random() < 0.5

    def maker(make, encode):
        return lambda: (value := make(), encode(value))

    def labelled():
        number = chance.randrange(3)
        return {"value": number, "labels": ["low"] * (number < 2) + ["one"] * (number == 1)}

    return chance.choice([
        (fixed(f"{'' if is_signed else 'un'}signed-integer", bits),
         maker(lambda: integer(chance, bits, is_signed),
               lambda value: value.to_bytes(bits // 8, "little", signed=is_signed))),
        (fixed("floating-point-number", 64),
         maker(lambda: double(chance), struct.Struct("<d").pack)),
        (fixed("boolean", 8), maker(lambda: chance.random() < 0.5, lambda value: bytes([value]))),
        (fixed("unsigned-integer", 8, mappings={"low": [[0, 1]], "one": [[1, 1]]}),
         maker(labelled, lambda value: bytes([value["value"]]))),
        ({"type": "null-terminated-string"},
         maker(lambda: text(chance), lambda value: value.encode() + b"\0")),
        ({"type": "static-length-blob", "length": 3},
         maker(lambda: "0x" + chance.randbytes(3).hex(), lambda value: bytes.fromhex(value[2:])))])


def random_structure(chance, depth):
    members = {f"f{at}": random_class(chance, depth) for at in range(chance.randint(1, 4))}

    def make():
        made = {name: member[1]() for name, member in members.items()}
        return {name: made[name][0] for name in made}, b"".join(data for _, data in made.values())
    return structure(**{name: member[0] for name, member in members.items()}), make


def random_class(chance, depth):
    form = chance.randrange(5) if depth else None
    if form == 0:
        return random_structure(chance, depth - 1)
    if form != 1:
        return random_scalar(chance)
    (element, make_element), length = random_class(chance, depth - 1), chance.randrange(4)

    def make():
        made = [make_element() for _ in range(length)]
        return [value for value, _ in made], b"".join(data for _, data in made)
    return {"type": "static-length-array", "length": length, "element-field-class": element}, make


def random_ctf(chance, path):
    """It loses 5 events halfway."""
    classes = [random_structure(chance, 3) for _ in range(6)]
    metadata = ctf2(*({
        "type": "event-record-class", "id": 2 + at, "name": f"app:e{at}",
        "attributes": {"lttng.org,2009": {"log-level": "error"}},
        "specific-context-field-class": structure(task=unsigned(8)), "payload-field-class": payload}
        for at, (payload, _) in enumerate(classes)))
    made = [(at, *classes[at][1]()) for at in chance.choices(range(len(classes)), k=EVENTS)]
    events = [event(2 + at, n * STEP_NS, bytes([n]) + data) for n, (at, _, data) in enumerate(made)]
    write(path, metadata, s=[packet(events[:20]), packet(events[20:], sequence=1, discarded=5)])
    return [fields for _, fields, _ in made]


def random_heph(chance, path):
    """No two of its spans begin or end together."""
    makers = {heph.UNSIGNED: lambda: integer(chance, 64, False), heph.STRING: lambda: text(chance),
              heph.SIGNED: lambda: integer(chance, 64, True), heph.FLOAT: lambda: double(chance)}
    spans, expected = [], []
    for n in range(EVENTS):
        kinds = {f"f{at}": chance.choice(list(makers)) for at in range(chance.randrange(4))}
        fields = {name: makers[kind]() if chance.random() < 0.6 else
                  [makers[kind]() for _ in range(chance.randrange(4))]
                  for name, kind in kinds.items()}
        expected.append(fields)
        spans.append(heph.span(
            n * STEP_NS, (n + chance.randrange(5)) * STEP_NS + n + 1,
            *(heph.attribute(name, kinds[name], fields[name]) for name in fields),
            name=chance.choice(["poll", "run task"]), stream=n % 2, substream=n % 3))
    chance.shuffle(spans)
    heph.write_heph(path, heph.epoch(EPOCH_NS), *spans)
    return expected


def random_modmed(chance, path):
    makers = [random_structure(chance, 3)[1] for _ in range(6)]
    expected = [{**chance.choice(makers)()[0], "last": chance.choice([None, 1, "x"])}
                for _ in range(EVENTS)]
    path.write_text(json.dumps([{
        "_elapsed_s": n, **({} if n else {"_timestamp": "2024-01-01T00:00:00+00:00"}),
        "_severity": n % 8, "_format": "saw" + " %s" * len(fields), "task": n,
        "_arg_names": list(fields), "_args": list(fields.values())}
        for n, fields in enumerate(expected)]))
    return expected
