"""Reading MODMED: the conceptual model, and what is peculiar to each encoding."""
import json

import cbor2
import pytest
from modmed_files import (ENCODINGS, STAMP, STAMP_NS, cbor_value, encode, event,
                          need_string_references, save, to_json, xml_element, xml_trace)
from traces import read, report

HEADER = "_elapsed_s\t_timestamp\t_format\t_args\n"
each_encoding = pytest.mark.parametrize("encoding", ENCODINGS)


@pytest.fixture
def cat(tmp_path):
    def cat(content, *words):
        events, complaints = read(*words, save(tmp_path, content))
        assert complaints == []
        return events
    return cat


def arguments(events):
    return [list(item["fields"].values()) for item in events]


def xml_event(*args):
    return xml_element(event()).replace('<s name="_args">', '<s name="_args">' + "".join(args))


@each_encoding
def test_items_take_their_places(cat, encoding):
    first, second = cat(encode(encoding, [
        event(0.25, "%s got %d", "ann", 3, _timestamp=STAMP, _severity=4, _category="net", hop=[1],
              gone=None, _arg_names=["who", None], _arg_types=["_Text", None]),
        event(1.5, "own", None, {"a": None, "b": {}}, _severity_id="alert", _message="own words",
              _timestamp="2030-01-01T00:00:00Z", _other_data={"more": True})]))
    del first["trace"], first["stream"], second["trace"], second["stream"]
    assert first == {"time": STAMP_NS, "name": "%s got %d", "level": 4, "message": "ann got 3",
                     "context": {"_category": "net", "hop": [1]},
                     "fields": {"who": "ann", "arg1": 3}}
    assert second == {"time": STAMP_NS + 1_250_000_000, "name": "own", "level": 1,
                      "message": "own words", "context": {"more": True},
                      "fields": {"arg0": None, "arg1": {"b": {}}}}


@each_encoding
def test_every_command_knows_it_by_content(spur, tmp_path, encoding):
    path = save(tmp_path, encode(encoding, [event(0, "a %d", 1), event(2, "b")]))
    save(tmp_path, '{"name": "no trace", "args": [1]}', "package.json")
    save(tmp_path, "<html><p>format, args</p></html>", "page.xml")
    info = report("info", tmp_path)
    assert [trace["format"] for trace in info["traces"]] == [f"modmed-{encoding}"]
    assert (info["begin"], info["end"]) == (STAMP_NS, STAMP_NS + 2 * 10**9)
    assert report("check", "--from", f"modmed-{encoding}", path)["events"] == 2
    assert "a 1" in spur(path).stdout
    assert [item["name"] for item in read("--begin", "+1s", path)[0]] == ["b"]
    assert [item["name"] for item in read("--event", "a*", path)[0]] == ["a %d"]
    assert spur("-", input=path.read_bytes().decode(errors="surrogateescape")).stdout
    for other in set(ENCODINGS) - {encoding}:
        spur("--from", f"modmed-{other}", path, status=1)


def test_traces_merge_by_time(tmp_path):
    later = "2023-11-14T23:13:21+01:00"
    save(tmp_path, encode("xml", [event(0, "a"), event(2, "c")]), "one")
    save(tmp_path, encode("cbor", [event(0.5, "b", _timestamp=later), event(2.5, "d")]), "two")
    events, complaints = read(tmp_path)
    assert ([item["name"] for item in events], complaints) == (list("abcd"), [])


@each_encoding
def test_an_empty_trace(cat, encoding):
    assert cat(encode(encoding, [])) == []


@pytest.mark.parametrize("first, later, growth_ns", [
    ("0.0000000004", "0.0000000008", 0), ("0.0000000004", "0.000000001", 1),
    ("0", "1000000000.000000001", 10**18 + 1), ("1e-3", '"+2.5E0"', 2_499_000_000),
    ("-1", "0.1234567890123456789012345678901234567890", 1_123_456_789)])
def test_time_is_exact_and_rounded_once(cat, first, later, growth_ns):
    events = cat(f'[{{"_elapsed_s":{first},"_timestamp":"{STAMP}","_format":"","_args":[]}},'
                 f'{{"_elapsed_s":{later},"_format":"","_args":[]}}]')
    assert [item["time"] - STAMP_NS for item in events] == [0, growth_ns]


@pytest.mark.parametrize("stamp, time_ns", [
    ("1970-01-01T00:00:00Z", 0), ("1969-12-31t23:59:59.5z", -500_000_000),
    ("2023-11-14T15:43:20.0000000015-06:30", STAMP_NS + 2), ("2023-11-14 23:13:20+0100", STAMP_NS),
    ("2000-02-29T24:00:00+00:00", 951_868_800 * 10**9)])
def test_forms_of_a_timestamp(cat, stamp, time_ns):
    assert cat(to_json([event(_timestamp=stamp)]))[0]["time"] == time_ns


@pytest.mark.parametrize("text, values, message", [
    ("%d%% %5s|%-5s|%.2s", [9, "a", "b", "xyz"], "9%     a|b    |xy"),
    ("%04x %#o %X %+d %lu %c", [255, 8, 171, 5, 2**64 - 1, 65], f"00ff 010 AB +5 {2**64 - 1} A"),
    ("%x %hhx %llx %p", [-1, -1, -1, 16], "ffffffff ff ffffffffffffffff 0x10"),
    ("%.2f %e %g %f", [2.126, 1.5, 1e-7, 2], "2.13 1.500000e+00 1e-07 2.000000"),
    ("%*d|%.*f|%2$s", [4, 7, 1, 0.25], "   7|0.2|7"),
    ("%s %s %s %s", [None, True, [1, "a"], {"k": 1.5}], 'null true [1,"a"] {"k":1.5}'),
    ("%d %f %s", ["text", [], 2**70], f"text [] {2**70}"), ("%.2s", ["aé"], "a"),
    ("%s and %s, %n, %y, %", ["one"], "one and %s, %n, %y, %"),
    ("%99999999999d", [1], "1".rjust(4096))])
def test_messages_are_filled_in_as_printf_would(cat, text, values, message):
    assert cat(to_json([event(0, text, *values)]))[0]["message"] == message


@pytest.mark.parametrize("padding", [0, 100])
def test_names_are_the_same_in_any_case(cat, padding):
    others = {f"n{i}": i for i in range(padding)}
    found, = cat(to_json([{"_ELAPSED_S": 0, "_TimeStamp": STAMP, "_Format": "f", "Hop": 1, **others,
                           "hOP": 2, "_arg_names": ["x", "X", "r"],
                           "_ARGS": [1, 2, {"k": 3, "K": 4}]}]))
    assert found["context"] == {"Hop": [1, 2], **others}
    assert found["fields"] == {"x": [1, 2], "r": {"k": [3, 4]}}


@each_encoding
def test_numbers_are_exact(cat, encoding):
    numbers = [2**64 - 1, 2**64, -2**63, -2**63 - 1, -2**64, -2**64 - 1, 2**1024 - 1, 1 - 2**1024,
               0.1, -1.5e300, 5e-324, 0.30000000000000004]
    assert arguments(cat(encode(encoding, [event(0, "n", *numbers)]))) == [numbers]


@pytest.mark.parametrize("dump", [json.dumps, cbor2.dumps])
@pytest.mark.parametrize("name", ["_events", "log"])
def test_events_inside_a_record(cat, tmp_path, dump, name):
    assert len(cat(dump({"model": "urn:a", "list": [{}], name: [event(), event(1)], "z": 1}))) == 2
    assert report("info", tmp_path)["traces"][0]["environment"]["model"] == "urn:a"


def test_empty_cells_repeat_their_column(cat):
    events = cat("# a comment\n_elapsed_s\t_timestamp\t_severity\tuser\t_format\t_args\n"
                 f'0\t"{STAMP}"\t7\t"ann"\t"%s %s"\t1\t2\n'
                 '#0.5\t\t\t\t"filtered out"\n'
                 '1\t\t\t\t\t\t3\n'
                 '\t\tnull\tnull\t"idle"\t\t\t\n'
                 '2\t\t\t""\t"%s %s"\t4\t\t\n')
    assert arguments(events) == [[1, 2], [1, 3], [], [4, 3]]
    assert [item.get("level") for item in events] == [7, 7, None, None]
    assert [item["context"].get("user") for item in events] == ["ann", "ann", None, ""]
    assert events[2]["time"] == events[1]["time"]


@pytest.mark.parametrize("cell, value", [
    ("bare text", "bare text"), ("TRUE", True), ("False", False), ("-1,5", -1.5),
    ("1,02E+08", 1.02e8), ('"1,5"', "1,5"), ("1,2,3", "1,2,3"),
    ('"say ""hi"""', 'say "hi"'), ('"""12"""', "12"),
    ('"{""a"": [1]}"', {"a": [1]}), ('"C:\\dir"', "C:\\dir"), ("[main] up", "[main] up"),
    ('"a" or "b"', '"a" or "b"'), ("null", None), ('""', ""), ("0x79", "0x79")])
def test_cells_as_a_spreadsheet_saves_them(cat, cell, value):
    found, = cat(f"Elapsed_S\ttimestamp\tformat\targs\t\t\r\n0,5\t{STAMP}\t1.50\t{cell}\t\t\r\n")
    assert (found["time"], found["name"], found["fields"]) == (STAMP_NS, "1.50", {"arg0": value})


def test_a_table_with_every_cell_in_quotes(cat):
    rows = [HEADER.split(), ["0,5", STAMP, "%s %s", "7", '""x""'], ["1", "", "", "null", ""]]
    events = cat("".join("\t".join(f'"{cell}"' for cell in row) + "\n" for row in rows))
    assert arguments(events) == [[7, "x"], [None, "x"]]


@pytest.mark.parametrize("encoding", ["json", "tsv", "xml"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\n\n \n"])
@pytest.mark.parametrize("charset, mark", [
    ("utf-8", "\ufeff"), ("utf-16-le", "\ufeff"), ("utf-16-be", "\ufeff"),
    ("utf-32-le", "\ufeff"), ("utf-32-be", "\ufeff")])
def test_text_as_editors_save_it(cat, encoding, line_end, charset, mark):
    # Long enough that windows end inside characters and line ends.
    data = encode(encoding, [event(i, "é %s", "😀" * (i % 97)) for i in range(1500)])
    assert cat((mark + data.decode().replace("\n", line_end)).encode(charset)) == cat(data)


@pytest.mark.parametrize("element, value", [
    ("<t>+7</t>", 7), ("<t>-1.5e-2</t>", -0.015), ("<t>TRUE</t>", True), ("<t>null</t>", "null"),
    ("<t> 7</t>", " 7"), ("<t>0xFB</t>", "0xfb"), ("<t>-INFINITY</t>", "-Infinity"), ("<t/>", ""),
    ('<t type="string">7</t>', "7"), ('<t type="xs:unsignedByte"> 7 </t>', 7), ("<n/>", None),
    ('<t type="boolean">0</t>', False), ('<t type="double">INF</t>', "Infinity"),
    ('<t type="hexBinary">FB00</t>', "0xfb00"), ('<t type="base64Binary">+/8\nA</t>', "0xfbff00"),
    ("<t><![CDATA[<a>]]>&amp;<!-- c -->&#233;</t>", "<a>&é"), ("<s> </s>", []), ("<R></R>", {})])
def test_xml_values(cat, element, value):
    assert arguments(cat(xml_trace(xml_event(element)))) == [[value]]


def test_xml_with_its_own_entities_and_charset(cat):
    head = '<?xml version="1.0" encoding="iso-8859-1"?><!DOCTYPE trace [<!ENTITY who "Zoé">]>'
    content = xml_trace(xml_event("<t>&who;</t>"), head=head).encode("latin-1")
    assert arguments(cat(content)) == [["Zoé"]]


def test_missing_cbor_items_repeat_the_event_before(cat):
    twice = b"\xbf\x61a\x01\x61A\x02\xff"
    changes = [cbor_value(event(0, "f", 1, a=0, b=0)), twice, cbor_value({"_elapsed_s": 1}),
               cbor_value({"A": 3, "b": None}), b"\xa1\x61a\xf7"]
    events = cat(b"\x9f" + b"".join(changes + [b"\xa0"] * 9000) + b"\xff")
    assert [item["context"] for item in events[:5]] == [
        {"a": 0, "b": 0}, {"a": [1, 2], "b": 0}, {"a": [1, 2], "b": 0}, {"a": 3}, {}]
    assert arguments(events) == [[1]] * 9005


@pytest.mark.parametrize("data, value", [
    ("f9be00", -1.5), ("fa42c88000", 100.25), ("f97c00", "Infinity"), ("f7", None),
    ("1a00000005", 5), ("7f6161606162ff", "ab"), ("5f41004101ff", "0x0001"), ("7fff", ""),
    ("d9d9f701", 1), ("c2420100", 256), ("820180", [1, []]),
    ("8263616263d9010082637a7a7ad81900", ["abc", ["zzz", "zzz"]]),
    ("d90100847f63787878ff626162d9010081637a7a7a8263616263d81900",
     ["xxx", "ab", ["zzz"], ["abc", "abc"]])])
def test_cbor_values(cat, data, value):
    content = cbor_value([event(0, "f", "HERE")]).replace(b"\x64HERE", bytes.fromhex(data))
    assert arguments(cat(content)) == [[value]]


def test_references_to_strings_that_are_no_longer_in_memory(cat):
    need_string_references()
    words = [f"word number {i}" for i in range(80_000)]
    groups = [words[at:at + 1000] for at in range(0, len(words), 1000)] + [words[::97]]
    content = cbor2.dumps([event(i, "w", group) for i, group in enumerate(groups)],
                          string_referencing=True)
    assert content.count(words[97 * 800].encode()) == 1
    assert arguments(cat(content)) == [[group] for group in groups]


@pytest.mark.parametrize("elapsed, other, cell, value", [
    ("0.5", "1", "1,007", 1007), ("1", "2.5", "-1,007", -1007), ("0.5", "1", "1,234,567", 1234567),
    ("0.5", "1", "1,234.5", 1234.5), ("0.5", "1", "1.007", 1.007), ("1", "1", "1.007", 1.007),
    ("0,5", "1", "1,007", 1.007), ("1", "2,5", "1,007", 1.007), ("0,5", "1", "1.234,5", 1234.5),
    ("0.5", "1", "0,007", 0.007), ("0,5", "1", "10.100.200.201", "10.100.200.201"),
    ("0.5", "1", "01.002", "01.002"), ("1", "1", "1,007", None), ("0.5", "2,5", "1,007", None),
    ("0,5", "1", "1.007", None), ("0,5", "2,5", "1.007", 1007), ("1", "2,5", "1.234.567", 1234567),
    ("0.5", "1", "1.234.567", "1.234.567"), ("1", "1", "\u22122\u00A0500", -2500),
    ("1", "1", "1\u202F234,25", 1234.25), ("0.5", "1", "\u22121.125", -1.125),
    ("1", "1", "1 007", "1 007"), ("1", "1", "007", "007")])
def test_other_numbers_tell_thousands_from_decimals(tmp_path, elapsed, other, cell, value):
    events, complaints = read(save(tmp_path, "_elapsed_s\t_timestamp\t_format\t_args\n"
                                   f"0\t{STAMP}\te\t{cell}\n{elapsed}\t\te\t{other}\n"))
    assert events[0]["fields"] == {"arg0": value or cell}
    assert [f":2:31: {cell} is not read as a number" in line for line in complaints] == [
        True] * (value is None)


@pytest.mark.parametrize("last, after_ns", [("2000.5", [1007 * 10**9]), ("2,5", [1007 * 10**6]),
                                            ("2000", [])])
def test_other_times_tell_what_a_comma_in_one_means(tmp_path, last, after_ns):
    path = save(tmp_path, f"_elapsed_s\t_timestamp\t_format\t_args\n0\t{STAMP}\te\n1,007\t\te\n"
                          f"{last}\t\te\n")
    events = read(path, status=0 if after_ns else 1)[0]
    assert [item["time"] - STAMP_NS for item in events[1:-1]] == after_ns
