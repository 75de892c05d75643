"""CTF2-PROP-1.0, the proposal of 2016."""
import json
import struct
from uuid import UUID

import pytest

from bit_packing import Bits
from traces import MAGIC, patched, read, read_numbers, report, write

HEADER, CONTEXT = "trace-packet-header", "data-stream-packet-context"
EVENT_HEADER, COMMON = "data-stream-event-record-header", "data-stream-event-record-context"
SPECIFIC, PAYLOAD = "event-record-context", "event-record-payload"


def spelled(properties):
    return {key.replace("_", "-"): value for key, value in properties.items()}


def kind(name, **properties):
    return {"field-type": name, **spelled(properties)}


def fragment(kind_name, **properties):
    return {"fragment": kind_name, **spelled(properties)}


def integer(size, **properties):
    return kind("int", size=size, **properties)


def members(**types):
    return [{"name": name, "field-type": member} for name, member in types.items()]


def record(**types):
    return kind("struct", fields=members(**types))


def sequence(length, element="u8", **properties):
    return kind("sequence", length=length, element_field_type=element, **properties)


def path(scope, *names):
    return {"scope": scope, "path": names}


def tag(name, scope, *names, **properties):
    return {"tag": name, "path": path(scope, *names), **spelled(properties)}


def update(clock_name, scope, *names, when="now"):
    return tag(f"update-data-stream-clock-{when}", scope, *names,
               data_stream_clock_class_name=clock_name)


def clock(name, freq=10**9, **properties):
    return fragment("data-stream-clock-class", name=name, freq=freq, **properties)


def standard(**attributes):
    return {"diamon.org/ctf/ns/std": spelled(attributes)}


def trace_class(order="le", **properties):
    return fragment("trace-class", default_byte_order=order, **properties)


def stream_class(**properties):
    return fragment("data-stream-class", **properties)


def event_class(payload, **properties):
    return fragment("event-record-class", payload_field_type=payload, **properties)


def metadata(*fragments):
    aliases = [fragment("field-type-alias", name=f"u{size}", field_type=integer(size, alignment=8))
               for size in (8, 16, 32, 64)]
    return json.dumps(["CTF 2", *aliases, *fragments], indent=1)


def one_class(payload, order="le"):
    return metadata(trace_class(order), stream_class(), event_class(payload))


def fields_of(folder, text, data):
    events, complaints = read(write(folder, text, s0=bytes(data)))
    assert complaints == []
    return [event["fields"] for event in events]


def labelled(value, *labels):
    return {"value": value, "labels": list(labels)}


STATES = {"NEW": [0], "GONE": [-1], "BUSY": [{"lower": 19, "upper": 199}, 1000], "ODD": [21]}
CHOICE = kind("enum", size=8, members={"a": [0], "b": [1], "c": [2]})
FUTURE = kind("decimal", digits=3)


@pytest.mark.parametrize("field, data, expected", [
    (kind("bitarray", size=16), b"\1\2", 0x0201),
    (kind("bitarray", size=128, byte_order="be"), b"\x80" + bytes(15), 2**127),
    (kind("bool", size=16), b"\0\x40", True),
    (kind("bool", size=8), b"\0", False),
    (kind("bool", size=72), bytes(8) + b"\1", True),
    (integer(16, byte_order="be"), b"\1\2", 0x0102),
    (integer(16, byte_order="default", signed=True), b"\xfe\xff", -2),
    (integer(1024, signed=True), bytes(127) + b"\x80", -2**1023),
    (integer({"base": 2, "value": "1000"}), b"\7", 7),
    (kind("float", size=16), struct.pack("<e", -1.5), -1.5),
    (kind("float", size=32), struct.pack("<f", 0.1), 0.1),
    (kind("float", size=64, byte_order="be"), struct.pack(">d", 1e300), 1e300),
    (kind("float", size=128), bytes(13) + b"\x80\x00\x40", 3.0),
    (kind("enum", size=8, signed=True, members=STATES), b"\xff", labelled(-1, "GONE")),
    (kind("enum", size=8, signed=True, members=STATES), b"\x15", labelled(21, "BUSY", "ODD")),
    (kind("enum", size=8, signed=True, members=STATES), b"\1", labelled(1)),
    (kind("enum", size=16, signed=True, members={"": [
        {"lower": {"base": 16, "value": "-Ff"}, "upper": {"base": 8, "value": "-10"}}]}),
     b"\x01\xff", labelled(-255, "")),
    (kind("string"), "é\0".encode(), "é"),
    (kind("varbitarray"), b"\xe5\x8e\x26", 624485),
    (kind("varbool"), b"\x80\x01", True),
    (kind("varbool"), b"\x80\x00", False),
    (kind("varint"), b"\xff" * 9 + b"\1", 2**64 - 1),
    (kind("varint"), b"\x80" * 10 + b"\1", 2**70),
    (kind("varint", signed=True), b"\xc0\xbb\x78", -123456),
    (kind("varenum", signed=True, members=STATES), b"\xe8\x07", labelled(1000, "BUSY")),
    (record(none=kind("null"), empty=kind("struct"), n="u8"), b"\5",
     {"none": None, "empty": {}, "n": 5}),
    (kind("array", length=2, element_field_type=kind("string")), b"a\0b\0", ["a", "b"]),
    (kind("textarray", length=4), b"ab\0c", "ab"),
    (kind("textarray", length=2), b"ab", "ab"),
    (record(n="u8", list=sequence(["n"], "u16")), b"\2\1\0\2\0", {"n": 2, "list": [1, 2]}),
    (record(n=integer(8, signed=True), list=sequence(["n"])), b"\1\7", {"n": 1, "list": [7]}),
    (record(n=CHOICE, list=sequence(["n"])), b"\1\7", {"n": labelled(1, "b"), "list": [7]}),
    (record(n=kind("varint"), text=kind("textsequence", length=["n"])), b"\3a\0b",
     {"n": 3, "text": "a"}),
    (record(t=kind("varenum", members={"a": [0], "b": [300]}),
            v=kind("variant", tag=["t"], choices=members(b="u8", a=kind("null")))),
     b"\xac\2\7", {"t": labelled(300, "b"), "v": 7}),
    (kind("union", fields=members(text=kind("string"), number="u32")), b"abc\0",
     {"text": "abc", "number": 0x636261}),
])
def test_field_types(tmp_path, field, data, expected):
    found = fields_of(tmp_path, one_class(record(x=field, end="u8")), (data + b"\x63") * 2)
    assert json.dumps(found) == json.dumps([{"x": expected, "end": 0x63}] * 2)


@pytest.mark.parametrize("order", ["little", "big"])
def test_fields_and_text_are_packed_by_default(tmp_path, order):
    payload = record(a=integer(3), b=integer(8, signed=True), text=kind("textarray", length=2),
                     single=kind("float", size=32), flag=kind("bool", size=5))
    data = Bits(order).add(3, 5).add(8, -3).raw(b"hi").add(32, 0x3FC00000).add(5, 16)
    assert fields_of(tmp_path, one_class(payload, order[0] + "e"), data) == [
        {"a": 5, "b": -3, "text": "hi", "single": 1.5, "flag": True}]


WIDE = integer(8, alignment=32)


@pytest.mark.parametrize("field, data, expected", [
    (kind("null", alignment=32), b"...", None),
    (kind("string", alignment=16), b".a\0", "a"),
    (kind("varint", alignment=32), b"...\7", 7),
    (record(a="u8", b=WIDE), b"...\1...\2", {"a": 1, "b": 2}),
    (kind("struct", alignment=16), b".", {}),
    (kind("array", length=2, element_field_type=WIDE), b"...\1...\2", [1, 2]),
    (kind("array", length=0, element_field_type=WIDE), b"", []),
    (sequence(["first"], WIDE), b"", []),
    (sequence(["first"], alignment=16), b".", []),
    (kind("textsequence", length=["first"], alignment=16), b".", ""),
    (kind("variant", tag=["first"], choices=members(a="u8", b=WIDE)), b"\1", 1),
    (kind("variant", tag=["first"], alignment=16, choices=members(a="u8")), b".\1", 1),
    (record(a="u8", b=kind("union", fields=members(c=WIDE))), b"\1..\2", {"a": 1, "b": {"c": 2}}),
    (kind("union", alignment=16, fields=members(a="u8")), b".\1", {"a": 1}),
])
def test_alignment(tmp_path, field, data, expected):
    text = one_class(record(first=CHOICE, x=field, end="u8"))
    assert fields_of(tmp_path, text, b"\0" + data + b"\x63") == [
        {"first": labelled(0, "a"), "x": expected, "end": 0x63}]


def test_relative_paths_start_at_the_innermost_field_already_begun(tmp_path):
    payload = record(n="u8", outer=record(
        before=sequence(["n"]), n="u8", inner=record(
            m="u8", near=sequence(["n"]), around=sequence(["outer", "inner", "m"]))))
    assert fields_of(tmp_path, one_class(payload), b"\1\7\2\0\x08\x09") == [
        {"n": 1, "outer": {"before": [7], "n": 2, "inner": {"m": 0, "near": [8, 9], "around": []}}}]


def test_paths_pass_through_variants_and_unions(tmp_path):
    payload = record(
        t=CHOICE, v=kind("variant", tag=["t"], choices=members(
            a=record(n="u8"), b=record(pad="u8", n="u16"), c=kind("string"))),
        u=kind("union", fields=members(n="u8", flag=kind("bool", size=8))),
        first=sequence(["v", "n"]), second=sequence(["u", "n"]))
    trace = write(tmp_path, one_class(payload), s0=b"\0\1\0\7" + b"\1.\2\0\1\7\7\x08" + b"\2\0\0")
    events, (complaint,) = read(trace, status=1)
    assert [(item["fields"]["first"], item["fields"]["second"]) for item in events] == [
        ([7], []), ([7, 7], [8])]
    assert "s0: byte 12: cannot decode an event" in complaint


@pytest.mark.parametrize("length, scope", enumerate(
    [HEADER, CONTEXT, EVENT_HEADER, COMMON, SPECIFIC, PAYLOAD]))
def test_absolute_paths_reach_every_scope(tmp_path, length, scope):
    counted = record(n="u8")
    text = metadata(
        trace_class(packet_header_field_type=counted),
        stream_class(packet_context_field_type=counted, event_record_header_field_type=counted,
                     event_record_context_field_type=counted),
        event_class(record(n="u8", list=sequence(path(scope, "n"))), context_field_type=counted))
    assert fields_of(tmp_path, text, bytes(range(6)) + b"\7" * length) == [
        {"n": 5, "list": [7] * length}]


def test_a_scope_need_not_be_a_structure(tmp_path):
    text = metadata(
        trace_class(),
        stream_class(event_record_header_field_type="u8",
                     tags=[tag("event-record-class-id", EVENT_HEADER)]),
        event_class(kind("null")),
        event_class(sequence(path(SPECIFIC)), id=1, context_field_type="u8"))
    events, _ = read(write(tmp_path, text, s0=b"\0\1\2\7\x08"))
    assert [(item["name"], item["time"], item["context"], item["fields"]) for item in events] == [
        ("event_0", None, {}, {}), ("event_1", None, {"value": 2}, {"value": [7, 8]})]


def test_an_alias_may_name_another(tmp_path):
    text = metadata(fragment("field-type-alias", name="port", field_type="u16"), trace_class(),
                    stream_class(), event_class(record(n="port")))
    assert fields_of(tmp_path, text, b"\1\2") == [{"n": 0x0201}]


def test_a_field_may_have_two_tags(tmp_path):
    text = metadata(
        trace_class(), stream_class(packet_context_field_type="u8", tags=[
            tag("packet-total-size", CONTEXT), tag("packet-content-size", CONTEXT)]),
        event_class(record(n="u8")))
    assert fields_of(tmp_path, text, b"\x10\1" + b"\x18\2\3") == [{"n": 1}, {"n": 2}, {"n": 3}]


def test_an_unknown_type_is_skipped_as_a_view(tmp_path):
    payload = record(u=kind("union", fields=members(new=FUTURE, old="u8")))
    (event,), (warning,) = read(write(tmp_path, one_class(payload), s0=b"\7"))
    assert event["fields"] == {"u": {"old": 7}}
    assert '"decimal" is not known' in warning


@pytest.mark.parametrize("field, data, cause", [
    (FUTURE, b"\0", "type"),
    (kind("union", fields=members(new=FUTURE)), b"\0", "type"),
    (kind("union", fields=members(a="u8", b=kind("string"))), b"ab\0", "union"),
    (record(n=integer(8, signed=True), list=sequence(["n"])), b"\xff" + bytes(300), "negative"),
    (record(t=CHOICE, v=kind("variant", tag=["t"], choices=members(a="u8"))), b"\1\0", "option"),
    (record(a=integer(4), b=integer(4, byte_order="be")), b"\x12", "byte order"),
])
def test_a_field_that_cannot_be_decoded_ends_the_packet(tmp_path, field, data, cause):
    payload = record(t=CHOICE, v=kind("variant", tag=["t"], choices=members(a="u8", b=field)))
    events, complaints = read(write(tmp_path, one_class(payload), s0=b"\0\7\1" + data), status=1)
    assert [event["fields"]["v"] for event in events] == [7]
    assert cause in complaints[-1].partition("s0: byte 2: cannot decode an event")[2]


def test_standard_attributes(spur, tmp_path):
    text = metadata(
        trace_class(user_attrs={**standard(env={"hostname": "box"}), "": -17.22}), stream_class(),
        event_class(record(n=integer(8, user_attrs=standard(base=16))),
                    user_attrs=standard(name="tick", log_level=4)))
    trace = write(tmp_path, text, s0=b"\x1f")
    assert spur(trace).stdout == "box tick: { n = 0x1F }\n"
    assert read(trace)[0][0]["level"] == 4
    assert report("info", trace)["traces"][0]["format"] == "ctf2-prop"


TAGGED = metadata(
    trace_class(
        uuid=str(UUID(int=1)),
        packet_header_field_type=record(
            m="u32", u=kind("array", length=16, element_field_type="u8"),
            ids=record(kind="u8", stream="u8")),
        tags=[tag("magic", HEADER, "m"), tag("uuid", HEADER, "u"),
              tag("data-stream-class-id", HEADER, "ids", "kind"),
              tag("data-stream-id", HEADER, "ids", "stream")]),
    clock("main", 1000, offset_seconds=5, offset_cycles=500, is_absolute=True, error_cycles=1,
          uuid=str(UUID(int=2))),
    stream_class(
        id=3,
        packet_context_field_type=record(
            sizes=record(total="u16", content="u16"), number="u8", lost="u8", begin="u64",
            end="u64", cpu="u8"),
        event_record_header_field_type=record(
            id=kind("enum", size=3, members={"short": [{"lower": 0, "upper": 6}], "long": [7]}),
            rest=kind("variant", tag=["id"], choices=members(
                short=record(time=integer(5)), long=record(id="u16", time="u64")))),
        tags=[tag("packet-total-size", CONTEXT, "sizes", "total"),
              tag("packet-content-size", CONTEXT, "sizes", "content"),
              tag("packet-sequence-number", CONTEXT, "number"),
              tag("discarded-event-record-count", CONTEXT, "lost", reason="legacy"),
              update("main", CONTEXT, "begin"), update("main", CONTEXT, "end", when="after-packet"),
              tag("event-record-class-id", EVENT_HEADER, "id"),
              tag("event-record-class-id", EVENT_HEADER, "rest", "id"),
              update("main", EVENT_HEADER, "rest", "time")]),
    *(event_class(record(n="u8"), id=id, parent_data_stream_class_id=3) for id in (1, 900)))
TAGGED_BYTES = 64


def short_event(ticks, n):
    return bytes(Bits().add(3, 1).add(5, ticks).add(8, n))


def tagged_packet(body, begin, end, number=0, lost=0):
    head = struct.Struct("<I16s2B2H2B2QB")
    return (head.pack(MAGIC, UUID(int=1).bytes, 3, 9, 8 * TAGGED_BYTES, 8 * (head.size + len(body)),
                      number, lost, begin, end, 2) + body).ljust(TAGGED_BYTES, b"\xff")


def test_every_tag(tmp_path):
    long_event = struct.pack("<BHQB", 7, 900, 1000, 3)
    trace = write(tmp_path, TAGGED, s0=[
        tagged_packet(short_event(30, 1) + short_event(33, 2) + long_event, 20, 1000),
        tagged_packet(short_event(2001, 4), 2000, 2001, number=3, lost=6)])
    events, _ = read(trace)
    assert [(item["time"] // 10**6, item["name"], item["fields"]["n"]) for item in events] == [
        (5530, "event_1", 1), (5533, "event_1", 2), (6500, "event_900", 3), (7501, "event_1", 4)]
    assert events[0]["context"] == {"cpu": 2}
    (described,) = report("info", trace)["traces"]
    assert (described["discarded_events"], described["discarded_packets"]) == (6, 2)
    assert [(item["stream_class_id"], item["id"]) for item in described["streams"]] == [(3, 9)]
    assert described["clocks"] == [{"name": "main", "uid": str(UUID(int=2)), "frequency": 1000,
                                    "origin": "unix-epoch", "offset": 5_500_000_000}]


@pytest.mark.parametrize("offset, cause", [(0, "magic"), (4, "UUID"), (20, "stream class")])
def test_a_wrong_header_costs_one_packet(tmp_path, offset, cause):
    stream = b"".join(tagged_packet(short_event(n, n), n, n, number=n) for n in range(3))
    trace = write(tmp_path, TAGGED, s0=patched(stream, TAGGED_BYTES + offset, b"\x55"))
    found, complaints = read_numbers(trace, status=1)
    assert found == [0, 2]
    assert f"s0: byte {TAGGED_BYTES}: " in complaints[0] and cause in complaints[0]


def test_a_cut_packet_gives_its_whole_events(tmp_path):
    data = tagged_packet(short_event(1, 1) + short_event(2, 2), 1, 2)
    assert read_numbers(write(tmp_path, TAGGED, s0=data[:48]), status=1)[0] == [1]


def test_with_no_total_size_the_packet_fills_the_file(tmp_path):
    text = metadata(
        trace_class(), stream_class(packet_context_field_type="u8",
                                    tags=[tag("packet-content-size", CONTEXT)]),
        event_class(record(n=integer(4))))
    assert fields_of(tmp_path, text, b"\x14\x21\xf3\xff\xff") == [{"n": 1}, {"n": 2}, {"n": 3}]


def times_of(folder, text, data):
    events, complaints = read(write(folder, text, s0=data))
    assert complaints == []
    return [event["time"] for event in events]


def test_the_first_declared_clock_gives_the_time(tmp_path):
    text = metadata(
        trace_class(), clock("unused"), clock("first"), clock("second", 1),
        stream_class(event_record_context_field_type=record(other="u8"),
                     event_record_header_field_type=record(time="u8"),
                     tags=[update("second", COMMON, "other"),
                           update("first", EVENT_HEADER, "time")]),
        event_class(kind("null")))
    events, _ = read(write(tmp_path, text, s0=b"\xf0\x09\x01\x08"))
    assert [(item["time"], item["context"]) for item in events] == [
        (240, {"other": 9}), (257, {"other": 8})]


def test_a_variable_length_time_wraps_at_seven_bits_a_byte(tmp_path):
    text = metadata(
        trace_class(), clock("main"),
        stream_class(event_record_header_field_type=kind("varint"),
                     tags=[update("main", EVENT_HEADER)]),
        event_class(kind("null")))
    assert times_of(tmp_path, text, b"\x7f" + b"\x01" + b"\x80\x01") == [127, 129, 2**14 + 128]


def test_a_payload_updates_the_clock_for_later_events(tmp_path):
    text = metadata(
        trace_class(), clock("main"),
        stream_class(event_record_header_field_type="u8", tags=[update("main", EVENT_HEADER)]),
        event_class(record(finished="u16"), tags=[update("main", PAYLOAD, "finished")]))
    assert times_of(tmp_path, text, struct.pack("<BHBH", 1, 0x300, 2, 0x400)) == [1, 0x302]
    assert read(tmp_path)[0][0]["fields"] == {}


def test_the_clock_carries_over_with_the_update_after_a_packet(tmp_path):
    text = metadata(
        trace_class(), clock("main"),
        stream_class(packet_context_field_type=record(size="u8", end="u16"),
                     event_record_header_field_type="u8",
                     tags=[tag("packet-total-size", CONTEXT, "size"), update("main", EVENT_HEADER),
                           update("main", CONTEXT, "end", when="after-packet")]),
        event_class(kind("null")))
    data = b"".join(struct.pack("<BHB", 32, end, 5) for end in (0xFF00, 0x0100, 0x0200))
    assert times_of(tmp_path, text, data) == [5, 0xFF05, 0x10105]


def test_the_trace_class_may_tag_a_clock_and_a_discard_count(tmp_path):
    text = metadata(
        clock("main"),
        trace_class(packet_header_field_type=record(time="u16", lost="u8"), tags=[
            update("main", HEADER, "time"),
            tag("discarded-event-record-count", HEADER, "lost", reason="legacy")]),
        stream_class(), event_class("u8"))
    trace = write(tmp_path, text, s0=struct.pack("<HBB", 700, 4, 1))
    assert read(trace)[0][0]["time"] == 700
    assert report("check", trace)["discarded_events"] == 4


PLAIN = """["CTF 2",
{"fragment": "trace-class", "default-byte-order": "le"},
{"fragment": "data-stream-class", "packet-context-field-type": {"field-type": "int", "size": 8},
 "tags": [{"tag": "discarded-event-record-count", "reason": "legacy",
           "path": {"scope": "data-stream-packet-context", "path": []}}]},
{"fragment": "event-record-class", "payload-field-type": {"field-type": "struct", "fields": [
 {"name": "the count", "field-type": {"field-type": "int", "size": 8}},
 {"name": "list", "field-type": {"field-type": "sequence", "length": ["the count"],
  "element-field-type": {"field-type": "int", "size": 8}}}]}}]
"""


@pytest.mark.parametrize("right, slip, line, warning", [
    ('"le"}', '"le",}', 2, "trailing comma"),
    ('"int"', '"integer"', 3, '"integer"'),
    ('"size": 8', '"size": 8, "align": 32', 3, "did you mean 'alignment'"),
    ('"reason": "legacy",', "", 4, "'reason'"),
    ('["the count"]', '"the count"', 8, "should be an array"),
    ('"the count"', '"the\ncount"', 7, "line break"),
    ('"element-field-type"', '"field-type"', 9, "second 'field-type'"),
    ('"CTF 2",', '"CTF 2", {"fragment": "new"},', 1, "unknown fragment"),
    ('"tags": [', '"tags": [{"tag": "new"}, ', 4, "unknown tag"),
])
def test_slips_and_novelties_are_warnings(tmp_path, right, slip, line, warning):
    (event,), (complaint,) = read(write(tmp_path, PLAIN.replace(right, slip, 1), s0=b"\0\1\7"))
    assert event["fields"] == {"the count": 1, "list": [7]}
    assert f"metadata:{line}:" in complaint and warning in complaint


def with_tags(context, *tags):
    return metadata(trace_class(), stream_class(packet_context_field_type=context, tags=tags))


REFUSALS = [
    ('["CTF 3"]', '"CTF 2"'),
    (metadata(), "no trace class"),
    (metadata(trace_class(), trace_class()), "already a trace class"),
    (metadata(stream_class(), trace_class()), "must come before"),
    (metadata(trace_class(), event_class("u8"), stream_class()), "stream class 0"),
    (metadata(trace_class(), stream_class(), stream_class()), "already"),
    (metadata(trace_class(), stream_class(), event_class("u8"), event_class("u8")), "already"),
    (metadata(fragment("field-type-alias", name="u8", field_type="u16")), "already"),
    (metadata(clock("a"), clock("a")), "already a clock class"),
    (metadata(clock("a", 0)), "above 0"),
    (metadata(fragment("data-stream-clock-class", name="a")), "'freq'"),
    (metadata(trace_class(uuid="1234")), "hexadecimal digits"),
    (metadata(fragment("trace-class", packet_header_field_type="u16")), "'default-byte-order'"),
    (one_class("u7"), "u7"),
    (one_class(integer(0)), "size"),
    (one_class(integer(1025)), "limit"),
    (one_class(integer({"base": 8, "value": "8"})), "digits of its base"),
    (one_class(integer(8, alignment=3)), "power of two"),
    (one_class(integer(8, user_attrs=[])), "an object"),
    (one_class(kind("string", alignment=4)), "8 or more"),
    (one_class(kind("float", size=24)), "16, 32, 64 or 128"),
    (one_class(kind("enum", members={"": [0]})), "'size'"),
    (one_class(kind("enum", size=8, members={"a": [{"lower": 2, "upper": 1}]})), "above 'upper'"),
    (one_class(kind("array", element_field_type="u8")), "'length'"),
    (one_class(kind("union", fields=[])), "not empty"),
    (one_class(kind("struct", fields=members(a="u8") * 2)), "already"),
    (one_class(record(list=sequence(["n"]), n="u8")), "'n'"),
    (one_class(record(n=kind("string"), list=sequence(["n"]))), "integer"),
    (one_class(record(t="u8", v=kind("variant", tag=["t"], choices=members(a="u8")))), "enum"),
    (one_class(record(t=CHOICE, v=kind("variant", tag=["t"], choices=members(z="u8")))), "label"),
    (with_tags("u32", tag("magic", CONTEXT)), "cannot lead into"),
    (with_tags(record(a="u8"), tag("packet-total-size", CONTEXT, "b")), "leads to no field"),
    (with_tags(integer(8, signed=True), tag("packet-total-size", CONTEXT)), "unsigned"),
    (with_tags(record(a="u8"), {"tag": "packet-total-size", "path": ["a"]}), "absolute"),
    (with_tags("u8", update("main", CONTEXT)), 'clock class "main"'),
    (metadata(trace_class(packet_header_field_type=record(a="u8", m="u32"),
                          tags=[tag("magic", HEADER, "m")])), "the first field"),
]


@pytest.mark.parametrize("text, cause", REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_invalid_metadata_is_refused_with_its_place(tmp_path, text, cause):
    (error,) = report("check", write(tmp_path, text), status=1)["errors"]
    line, column, message = error.removeprefix(f"{tmp_path}/metadata:").split(":", 2)
    assert line.isdigit() and column.isdigit() and cause in message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_metadata_as_editors_save_it(tmp_path, encoding):
    write(tmp_path, s0=b"\0\1\7")
    (tmp_path / "metadata").write_text(("\n" + PLAIN).replace("\n", "\r\n"), encoding)
    assert read(tmp_path)[0][0]["fields"] == {"the count": 1, "list": [7]}
