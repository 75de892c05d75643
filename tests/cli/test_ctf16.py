"""The CTF 1.6 proposal of 2011."""
import struct
from uuid import UUID

import pytest

from bit_packing import Bits
from conftest import BUILD, run
from exports import query
from querying import at, make
from timelines import read_perfetto
from traces import MAGIC, numbers, patched, read, read_numbers, report, write

HEAD_BYTES = 32
both_orders = pytest.mark.parametrize("order", ["little", "big"])


def metadata(fields="uint8_t n;", types="", event="", context="", more="", trace=""):
    return f"""{types}
trace {{ major = 1; minor = 6; uuid = "{UUID(int=1)}"; {trace} }};
stream {{
    id = 0;
    event {{ {event} }};
    packet {{ context_type = struct {{ uint32_t content_size, packet_size; {context} }}; }};
}};
event {{ name = first; id = 0; stream = 0; fields = struct {{ {fields} }}; }};
{more}"""


def packet(body, order="little", stream=0, padding=3):
    """The body starts with whatever the context has after its two sizes."""
    content = HEAD_BYTES + len(bytes(body))
    head = Bits(order).add(32, MAGIC).raw(UUID(int=1).bytes)
    return bytes(head.add(32, stream, content, content + padding)) + bytes(body) + b"\xff" * padding


def events_of(folder, text, *stream_packets):
    events, complaints = read(write(folder, text, s0=stream_packets))
    assert complaints == []
    return events


def labelled(value, *labels):
    return {"value": value, "labels": list(labels)}


LETTERS = 'enum <int8_t> letter { A = -3 ... -2, B, "c d" = 5, };'


@pytest.mark.parametrize("types, field, data, expected", [
    ("", "char x", b"\xff", -1),
    ("", "unsigned char x", b"\xff", 255),
    ("", "short x", b"\xfe\xff", -2),
    ("", "unsigned short x", b"\xfe\xff", 65534),
    ("", "int x", b"\xff" * 4, -1),
    ("", "uint x", b"\xff" * 4, 2**32 - 1),
    ("", "unsigned int x", b"\xff" * 4, 2**32 - 1),
    ("", "long x", b"\xff" * 8, -1),
    ("", "unsigned long x", b"\xff" * 8, 2**64 - 1),
    ("", "int24_t x", b"\0\0\x80", -2**23),
    ("", "float x", struct.pack("<f", 0.1), 0.1),
    ("", "double x", struct.pack("<d", -1e300), -1e300),
    ("", "integer { size = 16; byte_order = network; signed = true; } x", b"\xff\0", -256),
    ("", "integer { size = 8; align = 32; byte_order = native; } x", b"\7", 7),
    ("", "floating_point { exp_dig = 8; mant_dig = 24; byte_order = be; } x", b"\x3f\xc0\0\0", 1.5),
    ("typedef integer { size = 8; } uint16_t;", "uint16_t x", b"\7", 7),
    ("typedef integer { size = 16; } my own type;", "my own type x", b"\1\2", 0x0201),
    ("typedef unsigned short new name; typedef new name port;", "port x", b"\1\2", 0x0201),
    ("", "string x", "é\0".encode(), "é"),
    ("typedef string { encoding = ASCII; } text;", "text x", b"a\0", "a"),
    (LETTERS, "enum letter x", b"\xfd", labelled(-3, "A")),
    (LETTERS, "enum letter x", b"\xff", labelled(-1, "B")),
    (LETTERS + "typedef enum letter mark;", "mark x", b"\5", labelled(5, "c d")),
    ("", "enum { ZERO, TEN = 10, ELEVEN } x", b"\x0b\0\0\0", labelled(11, "ELEVEN")),
    ("", "enum <integer { size = 8; }> { ZERO } x", b"\1", labelled(1)),
    ("struct pair { uint8_t a; string b; };", "struct pair x", b"\1b\0", {"a": 1, "b": "b"}),
    ("", "uint8_t x[2][3]", bytes(range(6)), [[0, 1, 2], [3, 4, 5]]),
    ("", "array { length = 2; elem_type = string; } x", b"a\0b\0", ["a", "b"]),
    ("typedef array { length = 1; elem_type = short; } one;", "one x", b"\7\0", [7]),
    ("typedef uint8_t two[2];", "two x", b"\1\2", [1, 2]),
    ("", "short x[unsigned char]", b"\2\1\0\2\0", [1, 2]),
    ("", "sequence { length_type = int; elem_type = char; } x", b"\1\0\0\0\7", [7]),
    ("typedef string list[uint8_t];", "list x[uint8_t]", b"\2\0\1a\0", [[], ["a"]]),
])
def test_types(tmp_path, types, field, data, expected):
    events = events_of(tmp_path, metadata(f"{field}; uint8_t end;", types), packet(data + b"\x63"))
    assert [event["fields"] for event in events] == [{"x": expected, "end": 0x63}]


def test_long_has_the_word_size(tmp_path):
    text = metadata("word n;", "typedef long word;", trace="word_size = 32;")
    assert numbers(write(tmp_path, text, s0=packet(struct.pack("<2i", -1, 2)))) == [-1, 2]


@both_orders
def test_the_magic_number_gives_the_byte_order(tmp_path, order):
    text = metadata("uint3_t a; int7_t b; uint16_t c[uint16_t]; uint1_t d;")
    data = Bits(order).add(3, 5).add(7, -9).align(8).add(16, 1, 0x0102).add(1, 1)
    assert [event["fields"] for event in events_of(tmp_path, text, packet(data, order))] == [
        {"a": 5, "b": -9, "c": [0x0102], "d": 1}]


@pytest.mark.parametrize("order, expected", [("big", [2]), ("little", [])])
def test_one_byte_cannot_hold_two_byte_orders(tmp_path, order, expected):
    text = metadata("uint4_t a; integer { size = 4; byte_order = be; } n;")
    trace = write(tmp_path, text, s0=packet(b"\x12", order))
    assert read_numbers(trace, status=0 if expected else 1)[0] == expected


@both_orders
@pytest.mark.parametrize("members", [
    "short a:12; short b:5; short c:3;", "short a:12, :0, b:5, c:3;",
    " ".join(f"gcc_bitfield {{ unit_type = short; size = {size}; }} {name};"
             for name, size in (("a", 12), ("b", 5), ("c", 3)))])
def test_a_bitfield_stays_within_its_unit(tmp_path, order, members):
    text = metadata(f"uint8_t first; struct {{ {members} }} x;")
    data = Bits(order).add(8, 1).align(16).add(12, -2).align(16).add(5, 9).add(3, -4)
    assert [event["fields"] for event in events_of(tmp_path, text, packet(data, order))] == [
        {"first": 1, "x": {"a": -2, "b": 9, "c": -4}}]


def test_a_sequence_aligns_its_structure_but_pads_only_for_elements(tmp_path):
    text = metadata("wide list[uint8_t]; uint8_t end;",
                    "typedef integer { size = 8; align = 32; } wide;")
    events = events_of(tmp_path, text, packet(b"\0\1.." + b"\1...\7\2"))
    assert [event["fields"] for event in events] == [
        {"list": [], "end": 1}, {"list": [7], "end": 2}]


def header(form, order, id, ticks, missing=None):
    """With the bits of missing fields, it is an extended one."""
    bits = Bits(order)
    if form == 1:
        bits.add(5, id if missing is None else 31).add(27, ticks)
        return bits if missing is None else bits.add(32, id).add(64, ticks).add(1, *missing)
    bits.add(32, ticks).add(16, id if missing is None else 65535)
    return bits if missing is None else bits.add(64, ticks).add(32, id).add(1, *missing)


def header_types(form):
    return f"header_type = event_header_{form}; header_type_ext = event_header_{form}_ext;"


@both_orders
@pytest.mark.parametrize("form, wrap", [(1, 2**27), (2, 2**32)])
def test_event_headers(tmp_path, order, form, wrap):
    text = metadata(event=header_types(form), more="""
        event { name = "far away"; id = 70000; stream = 0; fields = struct { uint3_t a, b; }; };
        event { name = bare; id = 2; stream = 0; };""")
    body = [header(form, order, 0, wrap - 1).add(8, 1), header(form, order, 2, 3),
            header(form, order, 70000, 2**40, [0, 1]).add(3, 5, 7),
            header(form, order, 0, 2**40 + 9, [0]).align(8).add(8, 2)]
    events = events_of(tmp_path, text, packet(b"".join(map(bytes, body)), order),
                       packet(header(form, order, 2, 4), order))
    assert [(event["time"], event["name"], event["fields"]) for event in events] == [
        (wrap - 1, "first", {"n": 1}), (wrap + 3, "bare", {}),
        (2**40, "far away", {"a": 5, "b": None}), (2**40 + 9, "first", {"n": 2}),
        (2**40 + wrap + 4, "bare", {})]


def test_a_key_is_read_from_an_event_that_lacks_another_field(tmp_path):
    text = metadata("uint8_t key; uint8_t other;", event=header_types(1), more="""
        event { name = last; id = 2; stream = 0; fields = struct { uint8_t key, other; }; };""")
    trace = write(tmp_path, text, s0=packet(b"".join(
        bytes(header(1, "little", time % 2 * 2, time, [0, 1] if time > 3 else None))
        + bytes([time // 2, 0]) for time in range(8))))
    found = report("spans", trace, "--pair=first,last", "--key=key")
    assert [(row["count"], row["total"]) for row in found["names"]] == [(4, 4)]


def test_any_field_may_be_missing(spur, tmp_path, tmp_path_factory):
    text = metadata("uint8_t a; string b; float c; enum <char> { X } d; struct { char e; } f; "
                    "char g[uint8_t]; uint8_t h;",
                    event=header_types(1) + "context_type = struct { uint8_t payload_size; };")
    stored = b"\x0c" + b"\1b\0" + bytes(4) + b"\0\2\1\3\4"
    trace = write(tmp_path, text, s0=packet(
        bytes(header(1, "little", 0, 5, [1] * 6 + [0])) + stored
        + bytes(header(1, "little", 0, 6)) + stored))
    lacking, whole = read(trace)[0]
    assert lacking["context"] == {"payload_size": 12}
    assert lacking["fields"] == {**dict.fromkeys("abcdfg"), "h": 4}
    assert whole["fields"] == {
        "a": 1, "b": "b", "c": 0, "d": labelled(0, "X"), "f": {"e": 2}, "g": [3], "h": 4}
    assert spur(trace).stdout.splitlines()[0].endswith(
        "{ " + "".join(f"{name} = <none>, " for name in "abcdfg") + "h = 4 }")
    assert run(BUILD / "example-sum", trace).stdout == (
        "2 events; integers 38, floats 0, bytes of text 1\n")
    for target in ("csv", "parquet", "perfetto"):
        spur("convert", trace, "-o", exported := tmp_path_factory.mktemp("out") / f"a.{target}")
        if target == "perfetto":
            assert read_perfetto(exported)[0][0].arguments.items() >= lacking["fields"].items()
        elif target == "csv":
            assert exported.read_text().splitlines()[1].endswith(",12,,,,,,,4")
        else:
            assert query(f"SELECT fields.* FROM '{exported}/events/*.parquet'") == [
                [lacking["fields"], whole["fields"]]]


def test_metadata_may_define_aligned_headers(tmp_path):
    text = metadata(event=header_types(2), types="""
        typedef integer { size = 32; align = 32; } uint32_t;
        typedef integer { size = 64; align = 64; } uint64_t;
        struct event_header_2 { uint32_t timestamp; uint16_t id; };
        struct event_header_2_ext {
            uint64_t timestamp; uint32_t id; uint1_t missing_fields[NR_FIELDS];
        };""")
    body = struct.pack("<IHBx" + "IH2xQIBB", 5, 0, 1, 0, 65535, 2**40, 0, 1, 2)
    assert [(item["time"], item["fields"]) for item in events_of(tmp_path, text, packet(body))] == [
        (5, {"n": 1}), (2**40, {"n": None})]


COUNTED = metadata(event="header_type = event_header_1;", context="""
    uint64_t timestamp_begin; uint64_t timestamp_end; uint32_t stream_packet_count;
    uint32_t events_discarded; uint32_t cpu_id; uint8_t stream_packet_count_bits;""")


def counted(ticks, count, discarded=0):
    context = struct.pack("<2Q3IB", ticks, ticks + 1, count, discarded, 6, 4)
    return packet(context + bytes(header(1, "little", 0, ticks + 1).add(8, count)))


def test_the_packet_context(tmp_path):
    trace = write(tmp_path, COUNTED, s0=[
        counted(2**40, 14), counted(2**41, 15), counted(2**42, 0), counted(2**43, 3, discarded=5)])
    events, _ = read(trace)
    assert [event["time"] for event in events] == [2**power + 1 for power in range(40, 44)]
    assert events[0]["context"] == {"cpu_id": 6}
    whole = report("info", trace)
    assert (whole["discarded_events"], whole["discarded_packets"]) == (5, 2)
    assert whole["traces"][0]["format"] == "ctf1.6"
    losses = [item for item in read("--losses", trace)[0] if "loss" in item]
    assert [(loss["time"], loss["end"]) for loss in losses] == [(2**42 + 1, 2**43)] * 2


def test_a_packet_count_that_falls_has_wrapped(tmp_path):
    trace = write(tmp_path, COUNTED, s0=[counted(10, 9), counted(20, 8)])
    assert report("check", trace)["discarded_packets"] == 14


def test_a_second_checksum_is_the_scheme(tmp_path):
    text = metadata(context="uint32_t checksum; uint8_t checksum;")
    trace = write(tmp_path, text, s0=packet(struct.pack("<IB", 0xCBF43926, 3) + b"123456789"))
    events, (warning,) = read(trace)
    assert len(events) == 9 and events[0]["context"] == {}
    assert "metadata:6:" in warning and "'checksum_scheme'" in warning


def test_each_stream_has_its_own_classes(tmp_path):
    text = metadata(event=header_types(1), more=f"""
        stream {{
            id = 7; event {{ {header_types(2)} }};
            packet {{ context_type = struct {{ uint32_t content_size; uint32_t packet_size; }}; }};
        }};
        event {{ name = other; id = 0; stream = 7; fields = struct {{ short n; }}; }};""")
    trace = write(tmp_path, text, s0=packet(header(1, "little", 0, 20).add(8, 1)),
                  s1=packet(header(2, "little", 0, 10).add(16, -2), stream=7))
    assert numbers(trace) == [-2, 1]


@pytest.mark.parametrize("offset, cause", [
    (0, "magic"), (4, "UUID"), (20, "stream class"), (24, "larger than the packet")])
def test_a_wrong_header_costs_one_packet(tmp_path, offset, cause):
    size = len(packet(b"\1"))
    stream = patched(packet(b"\1") + packet(b"\2") + packet(b"\3"), size + offset, b"\x55")
    found, (complaint,) = read_numbers(write(tmp_path, metadata(), s0=stream), status=1)
    assert found == [1, 3]
    assert f"s0: byte {size}: " in complaint and cause in complaint


def test_a_cut_packet_gives_its_whole_events(tmp_path):
    trace = write(tmp_path, metadata("short n;"), s0=packet(b"\1\0\2\0")[:HEAD_BYTES + 3])
    assert read_numbers(trace, status=1)[0] == [1]


@both_orders
def test_metadata_in_packets(spur, tmp_path, order):
    text = metadata("short n;").encode()
    write(tmp_path, s0=packet(Bits(order).add(16, 7), order))
    (tmp_path / "metadata").write_bytes(
        packet(text[:5] + b"\0" + text[5:99] + b"\0", order) + packet(text[99:] + b"\0", order))
    assert numbers(tmp_path) == [7]
    assert spur("info", "--print-metadata", tmp_path).stdout == text.decode()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_metadata_as_editors_save_it(tmp_path, encoding):
    write(tmp_path, s0=packet(b"\7"))
    (tmp_path / "metadata").write_text(("// A title\n" + metadata()).replace("\n", "\r\n"),
                                       encoding)
    assert numbers(tmp_path) == [7]


def test_the_syntax_alone_tells_the_dialect(tmp_path):
    text = metadata().replace("major = 1; minor = 6;", "")
    assert numbers(write(tmp_path, text, s0=packet(b"\7"))) == [7]


REFUSALS = [
    (metadata("uint65_t n;"), "'uint65_t' is not defined"),
    (metadata("struct absent n;"), "'struct absent' is not defined"),
    (metadata("uint8_t n; uint8_t list[n];"), "'n' is not defined"),
    (metadata("uint8_t list[float];"), "must be an integer"),
    (metadata("uint8_t n, n;"), "already"),
    (metadata("char n:9;"), "bit"),
    (metadata("array { length = 2; } n;"), "elem_type"),
    (metadata("variant { char a; } n;"), "not a class of types"),
    (metadata("uint1_t n[NR_FIELDS];"), "NR_FIELDS"),
    (metadata(types="typedef char a; typedef short a;"), "already defined"),
    (metadata(event="header_type = absent;"), "no structure 'absent'"),
    (metadata(event="header_type_ext = event_header_1_ext;"), "needs a 'header_type'"),
    (metadata(context="string timestamp_begin;"), "must be an integer"),
    (metadata().replace("content_size, ", ""), "lacks 'content_size'"),
    (metadata(more="event { name = b; id = 1; stream = 0; };"), "needs an 'id'"),
    (metadata(more="event { name = b; id = 0; stream = 4; };"), "4"),
    (metadata(more="trace { };"), "already a trace block"),
]


@pytest.mark.parametrize("text, cause", REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_invalid_metadata_is_refused_with_its_place(tmp_path, text, cause):
    (error,) = report("check", write(tmp_path, text), status=1)["errors"]
    line, column, message = error.removeprefix(f"{tmp_path}/metadata:").split(":", 2)
    assert line.isdigit() and column.isdigit() and cause in message


def test_a_copy_keeps_the_environment(spur, tmp_path):
    wanted = {"hostname": "a */ b \\\\ c", "vpid": -7}
    make(tmp_path / "in", [at(1, "shop:query_end")], env=wanted)
    spur("convert", tmp_path / "in", "--to=ctf1.6", "-o", tmp_path / "copy")
    found, wanted = (report("info", tmp_path / name)["traces"][0]["environment"]
                     for name in ("copy", "in"))
    assert found == wanted and "*/" in found["hostname"]
