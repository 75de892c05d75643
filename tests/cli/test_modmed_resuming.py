"""MODMED files are read on after damage, from the first event of which all is known."""
import json
import random
from itertools import accumulate

import cbor2
import pytest
from modmed_files import (ENCODINGS, STAMP, as_json, cbor_value, encode, event, save, to_json,
                          xml_element, xml_trace)
from traces import read, report

HEADER = "_elapsed_s\t_timestamp\t_severity\t_format\t_args\n"
LAYOUTS = {
    "json": ("[", ",\n", "]\n", as_json),
    "json on one line": ('{"host":"a","_events":[', ",", '],"later":1}', as_json),
    "indented json": ("[\r\n", "\r\n, ", "\r\n]", lambda items: json.dumps(items, indent=1)),
    "xml": ('<?xml version="1.0"?>\n<trace><s name="_events">\n', "\n", "\n</s></trace>\n",
            xml_element),
    "xml on one line": ('<m:s xmlns:m="x">', "", "</m:s>", xml_element)}
each_layout = pytest.mark.parametrize("layout", LAYOUTS)


def numbered(count, *more):
    return [event(number, "e %s", number, *more) for number in range(count)]


def lay_out(layout, events):
    """The file, and where each event starts and ends in it."""
    head, between, tail, spell = LAYOUTS[layout]
    texts = [spell(items) for items in events]
    starts = accumulate([len(head), *(len(text) + len(between) for text in texts)])
    return ((head + between.join(texts) + tail).encode(),
            [(start, start + len(text)) for start, text in zip(starts, texts)])


def spoil(data, at, size=8):
    return data[:at] + bytes(size) + data[at + size:]


def numbers(path):
    events, complaints = read(path, status=1)
    return [item["fields"]["arg0"] for item in events], complaints


@each_layout
@pytest.mark.parametrize("seed", range(4))
def test_only_the_events_that_bad_bytes_touch_are_lost(tmp_path, layout, seed):
    chance = random.Random(seed)
    # The further arguments look like events, and come later than the one that holds them.
    lures = [[], [event(10**6, "inner", -1)], [[event(10**6, "inner", -1)] * 3, 5],
             [{"a": event(10**6, "inner", -1), "b": as_json(event(10**6))}]][seed]
    data, places = lay_out(layout, numbered(3000, *lures))
    whole = read(save(tmp_path, data))[0]
    hits = [(chance.randrange(*places[number]), chance.choice([1, 8, 700]))
            for number in range(20, 2900, 70)]
    for at, size in hits:
        data = spoil(data, at, size)
    assert read(save(tmp_path, data), status=1)[0] == [
        item for item, (start, end) in zip(whole, places)
        if not any(at < end and start < at + size for at, size in hits)]


# Inside a record, the end of that would make the damaged event a whole one.
@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "json on one line"])
@pytest.mark.parametrize("count", [9, 5000])
def test_an_event_whose_end_is_gone_does_not_swallow_the_rest(tmp_path, layout, count):
    data, places = lay_out(layout, numbered(count))
    gone = data.rindex(b"</s>" if "xml" in layout else b"]", *places[3])
    found, complaints = numbers(save(tmp_path, data[:gone] + data[places[3][1]:]))
    assert found == [number for number in range(count) if number != 3] and len(complaints) == 1


@each_layout
def test_a_cut_does_not_turn_arguments_into_events(tmp_path, layout):
    data, _ = lay_out(layout, [*numbered(2), event(2, "e", 2, [event(9, "inner", -1)] * 3)])
    assert numbers(save(tmp_path, data[:data.rindex(b"inner")]))[0] == [0, 1]


@pytest.mark.parametrize("layout, coding, first_line", [
    ("json", "utf-8", 1), ("json", "utf-16", 1), ("xml", "utf-8", 3), ("xml", "utf-16", 3)])
def test_later_faults_have_their_true_lines(tmp_path, layout, coding, first_line):
    data, places = lay_out(layout, numbered(9))
    for number in 2, 6:
        data = spoil(data, places[number][0] + 20, 1)
    found, complaints = numbers(save(tmp_path, data.decode().encode(coding)))
    assert found == [0, 1, 3, 4, 5, 7, 8] and len(complaints) == 2
    for line, complaint in zip([first_line + 2, first_line + 6], complaints):
        assert f"trace:{line}:21: " in complaint and complaint.endswith(f"at line {line + 1}")


def test_xml_keeps_its_encoding_but_not_its_declarations(tmp_path):
    rows = [xml_element(event(number, "é", number)) for number in range(3)]
    rows[1] = rows[1].replace("</t>", "\0", 1)
    latin = xml_trace(*rows, head='<?xml version="1.0" encoding="ISO-8859-1"?>').encode("latin-1")
    assert [item["name"] for item in read(save(tmp_path, latin), status=1)[0]] == ["é", "é"]
    defaults = xml_trace(*rows, head='<!DOCTYPE trace [<!ATTLIST t type CDATA "string">]>')
    assert numbers(save(tmp_path, defaults))[0] == [0]


@pytest.mark.parametrize("encoding", ["json", "xml", "cbor"])
@pytest.mark.parametrize("has_start", [True, False])
def test_a_second_run_never_gets_the_times_of_the_first(tmp_path, encoding, has_start):
    later = [event(0, "a", 10, _timestamp="2023-11-14T23:13:20+00:00"), event(1, "b", 11),
             event(7, "c", 12)]
    first = encode(encoding, numbered(4))
    second = encode(encoding, later[not has_start:])
    events, _ = read(save(tmp_path, first[:first.rindex(b"_args") + 2] + b"\0" + second), status=1)
    assert [(item["time"] - events[0]["time"]) // 10**9 for item in events] == [
        0, 1, 2, *[3600, 3601, 3607] * (has_start and encoding != "cbor")]


def test_text_around_a_trace_costs_no_event(tmp_path):
    for layout in "json", "json on one line":
        data, _ = lay_out(layout, numbered(3))
        found, complaints = numbers(save(tmp_path, b"```json\n" + data + b"\n```\n"))
        assert found == [0, 1, 2] and len(complaints) == 2
        assert numbers(save(tmp_path, data + data))[0] == [0, 1, 2] * 2


def test_damage_before_the_events_costs_none(tmp_path):
    for layout in "json on one line", "xml":
        data, _ = lay_out(layout, numbered(3))
        assert numbers(save(tmp_path, spoil(data, 8, 2)))[0] == [0, 1, 2]


def test_tsv_goes_on_where_no_cell_repeats_a_lost_one(tmp_path):
    rows = [f'0\t{STAMP}\t3\t"a"\t0', "1\t\t4\0\0\0", '"b"\t7\t7\t"b"\t7', '2\t\t\t"c"\t2',
            '3\t\t5\t"c"\t3', '4\t\t\t"c"\t4', '5\t\t\t"%s %s"\t5\t', '6\t\t\t"%s %s"\t6\t"x"',
            '7\t\t\t"%s %s"\t7\t']
    events, complaints = read(save(tmp_path, HEADER + "\n".join(rows) + "\n"), status=1)
    assert [(item["level"], *item["fields"].values()) for item in events] == [
        (3, 0), (5, 3), (5, 4), (5, 6, "x"), (5, 7, "x")]
    assert [complaint.split(":")[2] for complaint in complaints] == ["3", "5", "8"]


@pytest.mark.parametrize("inside", "\t\n")
def test_a_cell_that_is_split_spoils_no_later_line(tmp_path, inside):
    path = save(tmp_path, HEADER + f'0\t{STAMP}\t3\te\t0\n1\t\t\t"a{inside}b"\t\t1\t1\n'
                '2\t\t\t%s\t\n3\t\t\te\t3\n')
    assert [(item["level"], item["fields"]) for item in read(path, status=1)[0]] == [
        (3, {"arg0": 0}), (3, {"arg0": 3})]


@pytest.mark.parametrize("head, tail", [(b"\x9f", b"\xff"), (b"\x86", b""),
                                        (b"\xbf\x67_events\x9f", b"\xff\x61a\x01\xff")])
def test_cbor_goes_on_where_no_item_repeats_a_lost_one(tmp_path, head, tail):
    changes = [event(0, "a", 0, user="x"), None, {"_elapsed_s": 2, "_args": [2]},
               {"_elapsed_s": 3, "_format": "b", "_args": [3]},
               {"_elapsed_s": 4, "user": "y", "_args": [4]}, {"_elapsed_s": 5}]
    body = b"".join(cbor_value(items) if items else b"\xbf\0\0\0" for items in changes)
    events, complaints = read(save(tmp_path, head + body + tail), status=1)
    assert [(item["name"], item["context"]["user"], item["fields"]["arg0"])
            for item in events] == [("a", "x", 0), ("b", "y", 4), ("b", "y", 4)]
    assert len(complaints) == 2


def test_cbor_trusts_only_the_strings_numbered_before_the_damage(tmp_path):
    def refer(elapsed, number):
        return cbor_value({"_elapsed_s": elapsed, "_format": cbor2.CBORTag(25, number),
                           "_args": [elapsed]})

    # The first event's format gets the number 4, and the lost one's 6.
    data = (b"\xd9\x01\x00\x9f" + cbor_value(event(0, "first", 0)) + b"\xbf\0\0"
            + cbor_value("lost") + cbor_value(event(2, "third", 2)) + refer(3, 6) + refer(4, 4)
            + b"\xff")
    assert [(item["name"], item["fields"]["arg0"])
            for item in read(save(tmp_path, data), status=1)[0]] == [
        ("first", 0), ("third", 2), ("first", 4)]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_what_spur_writes_recovers_within_256_events(spur, tmp_path, encoding):
    source = save(tmp_path, to_json([event(number, "e %s", number, _category="c", _severity=7,
                                           _function="f") for number in range(3000)]))
    path = tmp_path / f"out.{encoding}"
    spur("convert", source, "-o", path)
    assert not [line for line in report("check", path)["warnings"] if "repeats" in line]
    whole, data = read(path)[0], path.read_bytes()
    path.write_bytes(spoil(data, len(data) // 5, 64))
    found = read(path, status=1)[0]
    assert found[:500] == whole[:500] and found[-2232:] == whole[-2232:]
    assert len(found) >= 3000 - 256 and not report("check", path, status=1)["complete"]
