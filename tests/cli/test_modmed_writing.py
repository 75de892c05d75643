"""Writing MODMED, from itself and from other formats, as other programs read it."""
import itertools
import json
import random
import struct
import xml.etree.ElementTree as ElementTree

import cbor2
import pytest
import traces
from conftest import BUILD, run, zip_equal
from modmed_files import (ENCODINGS, STAMP, STAMP_NS, decode, encode, event,
                          need_string_references, plain, save, to_json)
from traces import read, report

WORDS = ["", " ", "null", "true", "12", "1,5", "-1", "=1+1", "@x", "NaN", "0xff", "é😀", '"',
         "\\u0041", "<a>&", "a\tb\r\n", "#", "[", "{}", "%s", STAMP, "a longer text that repeats"]
each_encoding = pytest.mark.parametrize("encoding", ENCODINGS)


@pytest.fixture
def convert(spur, tmp_path):
    """Gives the output's path. Its warnings must be just those that have the given words."""
    numbers = itertools.count()

    def convert(source, extension, *words, warns=()):
        path = tmp_path / f"{next(numbers)}.{extension}"
        lines = spur("convert", source, "-o", path, *words).stderr.splitlines()
        if warns is not None:
            assert len(lines) == len(warns), lines
            assert all(any(cause in line for line in lines) for cause in warns), lines
        return path
    return convert


def shown(path, *words):
    events, complaints = read(path, *words)
    assert complaints == []
    return [{key: value for key, value in item.items() if key not in ("trace", "stream")}
            for item in events]


def exactly(value):
    """Tells 1 from 1.0 and true, which == does not."""
    return json.dumps(value, sort_keys=True)


def random_value(chance, depth=0):
    kind = chance.randrange(8 if depth < 3 else 6)
    if kind >= 6:
        values = [random_value(chance, depth + 1) for _ in range(chance.randrange(4))]
        return values if kind == 6 else dict(zip(chance.sample("abcdef", 4), values))
    return [chance.choice([None, True, False]), chance.choice(WORDS) + chance.choice(["", *WORDS]),
            chance.choice([1, -1]) * chance.getrandbits(chance.choice([3, 8, 63, 64, 65, 200])),
            chance.uniform(-1, 1) * 10.0**chance.randrange(-30, 30),
            chance.randbytes(chance.randrange(1, 6)), chance.choice(WORDS)][kind]


def random_events(seed):
    chance, elapsed_ns, events = random.Random(seed), 0, []
    for number in range(150):
        elapsed_ns += chance.choice([0, 1, 999, 123_456_789])
        args = [random_value(chance) for _ in range(chance.randrange(4))]
        optional = {
            "_timestamp": STAMP, "_severity": chance.choice([3, 7]), "_line": chance.randrange(2),
            "_arg_names": [chance.choice([None, f"n{i}"]) for i in range(len(args))],
            "_arg_types": [chance.choice([None, "Mine"]) for _ in args],
            "user": random_value(chance), "Other": chance.randrange(2),
            **{name: chance.choice(WORDS[:6])
               for name in ("_category", "_id", "_path", "_message")}}
        items = {name: value for name, value in optional.items()
                 if chance.random() < 0.6 or (name == "_timestamp" and number == 0)}
        events.append({"_elapsed_s": elapsed_ns / 1e9, "_format": chance.choice(WORDS),
                       "_args": args, **items})
    return events


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("source, target", itertools.product(ENCODINGS, repeat=2))
def test_every_item_survives(tmp_path, convert, source, target, seed):
    events = random_events(f"{source} {target} {seed}")
    first = save(tmp_path, encode(source, events))
    second = convert(first, target)
    assert exactly(decode(target, second.read_bytes())) == exactly({"_events": plain(events)})
    for copy in (second, convert(second, source)):
        assert exactly(shown(copy)) == exactly(shown(first))
    assert report("check", second)["errors"] == []
    if target == "xml":
        run("xmllint", "--noout", "--nonet", second)


@each_encoding
def test_what_it_writes_follows_each_should(tmp_path, convert, encoding):
    events = [event(i // 2, "e %s", i % 3, _severity=i // 4 + 5, _function="f", _id="1")
              for i in range(1, 12)]
    found = report("check", convert(save(tmp_path, to_json(events)), encoding))
    assert (found["errors"], found["warnings"]) == ([], [])


@each_encoding
def test_odd_items_survive(tmp_path, convert, encoding):
    source = save(tmp_path, to_json([
        event(0, "\x1b[1m\\u0041\0\uffff", "\x01\\", hop=1, HOP=2, _path="a", _PATH="b"),
        event(1, hop=1, _path="a", _severity_id="DEBUG"), event(2, hop=1, HOP=2),
        event("1000000000.000000001"), event("1000000000.000000002")]))
    written = convert(source, encoding)
    assert shown(written) == shown(source)
    assert '"_severity_id":"DEBUG"' in convert(written, "json").read_text()


@each_encoding
def test_items_beside_the_events_survive(tmp_path, convert, encoding):
    trace = {"model": "urn:a", "deep": {"a": [1, None]}, "_events": [event(0.0)], "after": "x\ny"}
    written = convert(save(tmp_path, json.dumps(trace)), encoding)
    assert decode(encoding, written.read_bytes()) == trace
    assert json.loads(convert(written, "json").read_text()) == trace


@each_encoding
def test_comments_survive(tmp_path, convert, encoding):
    source = save(tmp_path, b"# first\n# a\tb\n" + encode("tsv", [event()]) + b"#last\n")
    lines = convert(convert(source, encoding), "tsv").read_text().splitlines()
    assert lines[:2] + lines[-1:] == ["# first", "# a\tb", "# last"]


@each_encoding
def test_a_cut_or_a_shift_keeps_the_times(tmp_path, convert, encoding):
    source = save(tmp_path, to_json([event(), event(1.5, _timestamp=STAMP), event(2.25)]))
    cut = shown(convert(source, encoding, "--begin=+1s"))
    assert [item["time"] - STAMP_NS for item in cut] == [1_500_000_000, 2_250_000_000]
    assert shown(convert(source, encoding, "--clock-offset=7")) == shown(source, "--clock-offset=7")
    assert shown(convert(source, encoding, "--event=none", warns=None)) == []


def test_no_cell_is_a_formula(tmp_path, convert):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)"]
    trace = {"comments": ["a\t=1+1"], "_events": [event(0, "=e", *formulas, _category="=c")]}
    source = save(tmp_path, json.dumps(trace))
    written = convert(source, "tsv")
    for cell in written.read_text().replace("\n", "\t").split("\t"):
        assert not cell.lstrip('"').startswith(("=", "+", "-", "@"))
    assert shown(written) == shown(source)


def test_tsv_leaves_out_repeats_and_has_a_timestamp_a_minute(tmp_path, convert):
    events = [event(25 * i, "e %s", "same", _severity=[7, 7, 3, 3][i], _function="f")
              for i in range(4)]
    names, *rows = [line.split("\t") for line in
                    convert(save(tmp_path, to_json(events)), "tsv").read_text().splitlines()]
    columns = dict(zip(names, zip(*rows)))
    assert columns["_timestamp"] == (f'"{STAMP}"', "", "", '"2023-11-14T22:14:35+00:00"')
    assert columns["_severity"] == ("7", "", "3", "3")
    assert columns["_function"] == ('"f"', "", "", "")
    assert columns["_format"] == ('"e %s"',) * 4 and columns["_args"] == ('"same"',) * 4


def test_cbor_leaves_out_repeats_and_refers_to_strings(tmp_path, convert):
    events = [event(0, "first format", a=1), event(1, "second format"), event(2, "first format")]
    data = convert(save(tmp_path, to_json(events)), "cbor").read_bytes()
    assert data.startswith(b"\xd9\xd9\xf7") and data.count(b"first format") == 1
    need_string_references()
    assert cbor2.loads(data)[1:] == [
        {"_elapsed_s": 1, "_format": "second format", "_timestamp": None, "a": None},
        {"_elapsed_s": 2, "_format": "first format"}]


def test_base_types_have_their_own_forms(tmp_path, convert):
    source = save(tmp_path, encode("cbor", [event(0.0, "e", True, -7, 1.5, b"\xfb\0", "12", None)]))
    [record] = ElementTree.parse(convert(source, "xml")).find("s")
    assert record.find("t[@name='_timestamp']").get("type") == "dateTimeStamp"
    assert [(item.tag, item.get("type")) for item in record.find("s[@name='_args']")] == [
        ("t", "boolean"), ("t", "integer"), ("t", "precisionDecimal"), ("t", "hexBinary"),
        ("t", "string"), ("n", None)]
    data = convert(source, "cbor").read_bytes()
    assert b"\xc0" + cbor2.dumps(STAMP) in data
    assert bytes.fromhex("9f f5 26 fb3ff8000000000000 42fb00 623132 f6 ff") in data


def test_cbor_numbers_strings_past_its_own_table(tmp_path, convert):
    events = [event(float(i), "e", [f"{j:x}" for j in range(i * 900, i * 900 + 1000)])
              for i in range(110)]
    written = convert(save(tmp_path, to_json(events)), "cbor")
    assert decode("cbor", written.read_bytes())["_events"] == events
    assert shown(written) == shown(tmp_path / "trace")


RICH = """
event { name = "app:50%"; id = 2; loglevel = 13; context := struct { u32 vtid; }; fields := struct {
    enum : u8 { OFF, ON } state; variant <state> { u8 OFF; i16 ON; } choice; u8 size; u8 SIZE;
    floating_point { exp_dig = 8; mant_dig = 24; align = 8; } load; struct { u8 pair[2]; } inner;
}; };"""


@each_encoding
def test_from_ctf(tmp_path, convert, encoding):
    rich = traces.event(2, 9, struct.pack("<IBhBBf2B", 77, 1, -3, 4, 5, 0.5, 6, 7))
    source = traces.write(
        tmp_path / "ctf", traces.ctf1(env={"hostname": "box", "vpid": 42}, more=RICH),
        one=[traces.packet([5, traces.note(7, b"\xff")]), traces.packet([rich], 0, 1, discarded=2)],
        two=traces.packet([traces.tick(10**17 + 1, 6)], stream=1))
    written = convert(source, encoding, warns=[
        "discarded 2", "spur:lost", "schema", "merged", "debug", "U+FFFD", "position",
        "enumeration"])
    assert report("check", written)["errors"] == []
    trace = decode(encoding, written.read_bytes())
    assert (trace["hostname"], trace["vpid"]) == ("box", 42)
    assert trace["_events"][3]["_arg_types"] == [
        "_Record", "_Integer", "_Integer", "_Integer", "_Decimal", "_Record"]
    before, (after, complaints) = read(source)[0], read(written)
    assert len(complaints) == 1 and "discarded 2" in complaints[0]
    before[2]["fields"]["SIZE_3"] = before[2]["fields"].pop("SIZE")
    for old, new in zip_equal(before, after):
        assert [new.get(key) for key in ("time", "level", "fields")] == [
            old.get(key) for key in ("time", "level", "fields")]
        thread = {"_thread_id": "77"} if "vtid" in old["context"] else {}
        assert new["context"] == {**old["context"], "_category": "app", "_computer_id": "box",
                                  "_process_id": "42", **thread}
    assert (after[0]["name"], after[0]["message"]) == ("app:tick n=%s", "app:tick n=5")
    assert after[2]["message"].startswith('app:50% state={"value":1,"labels":["ON"]} choice=-3')


@each_encoding
def test_a_log_event_of_lttng_has_its_source_location(tmp_path, convert, encoding):
    log = """event { name = "lttng_ust_tracelog:INFO"; id = 2;
                     fields := struct { i32 line; string file; string func; }; };"""
    data = traces.packet([traces.event(2, 1, struct.pack("<i", 7) + b"a.c\0main\0")])
    source = traces.write(tmp_path / "ctf", traces.ctf1(more=log), one=data)
    context = shown(convert(source, encoding, warns=["schema"]))[0]["context"]
    assert [context[name] for name in ("_path", "_line", "_function")] == ["a.c", 7, "main"]


@each_encoding
def test_a_span_becomes_two_events(tmp_path, convert, encoding):
    def span(counter, start, end, name):
        body = struct.pack(f">IIQQQH{len(name)}sH3sBQ", 3, counter, 4, start, end, len(name), name,
                           3, b"a.b", 1, 9)
        return struct.pack(">II", 0xC1FC1FB7, 8 + len(body)) + body

    source = save(tmp_path, span(0, 20, 30, b"inner") + span(1, 10, 40, b"outer"))
    events = shown(convert(source, encoding, warns=["unknown origin", "became _"]))
    assert [(item["time"], item["name"], item["fields"]) for item in events] == [
        (10, "#Start outer a_b=%s", {"a_b": 9}), (20, "#Start inner a_b=%s", {"a_b": 9}),
        (30, "#Stop inner", {}), (40, "#Stop outer", {})]
    outer, inner, *ends = (item["context"].pop("span_id") for item in events)
    assert ends == [inner, outer] and inner != outer
    assert all(item["context"] == {"stream_id": 3, "substream_id": 4} for item in events)


@each_encoding
def test_a_trip_through_ctf_keeps_the_format(tmp_path, convert, encoding):
    source = save(tmp_path, to_json([event(0, "%s: %d%%", "disk", 9, _severity=4, _path="a.c")]))
    back, = shown(convert(convert(source, "ctf", warns=None), encoding, warns=["schema"]))
    back["context"].pop("message")
    assert [back] == shown(source)


def test_events_with_no_clock(tmp_path, convert):
    source = traces.write(tmp_path / "ctf", traces.CLOCKLESS, data=b"\1\2")
    events = shown(convert(source, "json", warns=["no clock", "schema"]))
    assert [(item["time"], item["fields"]["n"]) for item in events] == [(0, 1), (0, 2)]


@each_encoding
def test_memory_does_not_grow_with_different_names(tmp_path, encoding):
    def peak_kib(*words):
        done = run("time", "--format=%M", BUILD / "spur", *words, "--threads=1",
                   env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
        return int(done.stderr.split()[-1])

    peaks = []
    for count in (50_000, 150_000):
        source = save(tmp_path, to_json(
            event(i, f"format {i}", i, _id=f"id {i}", **{f"name_{i}": 1}) for i in range(count)))
        written = tmp_path / f"{count}.{encoding}"
        peaks.append(max(peak_kib("convert", source, "-o", written), peak_kib("check", written)))
    assert peaks[1] < peaks[0] + 4096
