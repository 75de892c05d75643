"""MODMED input that is damaged or hostile, or that breaks a rule of the format."""
import re

import pytest
from conftest import BUILD, run
from modmed_files import (ENCODINGS, STAMP, cbor_value, encode, event, save, to_json, to_tsv,
                          xml_element, xml_trace)
from traces import read, report

HEADER = "_elapsed_s\t_timestamp\t_format\t_args\n"
FIRST_ROW = f'0\t"{STAMP}"\t"e"\n'
FIRST_XML = xml_element(event())
FIRST_CBOR = b"\x9f" + cbor_value(event())
PLACE = r"^spur: (warning: )?\S+trace(:\d+:\d+|: byte \d+): "
each_encoding = pytest.mark.parametrize("encoding", ENCODINGS)


def xml_with(element):
    return xml_trace(FIRST_XML, xml_element(event(1)).replace("</r>", element + "</r>"))


def assert_one_complaint(path, count, cause, status=1):
    events, complaints = read(path, status=status)
    assert len(events) == count
    assert len(complaints) == 1 and re.search(PLACE, complaints[0]), complaints
    assert cause in complaints[0]


@each_encoding
def test_a_file_cut_anywhere_gives_its_whole_events(tmp_path, encoding):
    events = [event(i, "é %s %s", "text", [i]) for i in range(3)]
    data = encode(encoding, events)
    whole = read(save(tmp_path, data))[0]
    counts = set()
    for size in range(len(data) * 6 // 10, len(data.rstrip()), 2):
        done = run(BUILD / "spur", "check", save(tmp_path, data[:size]), status=None)
        found, complaints = read(tmp_path / "trace", status=done.returncode)
        counts.add(len(found))
        if done.returncode == 0:
            assert encoding == "tsv" and (complaints or data[size - 1:size] == b"\n")
        else:
            assert found == whole[:len(found)]
            assert len(complaints) == 1 and re.search(PLACE, complaints[0])
    assert {1, 2} <= counts


@pytest.mark.parametrize("encoding", ["json", "xml", "cbor"])
@pytest.mark.parametrize("items, cause", [
    ({"_elapsed_s": ...}, "no _elapsed_s"), ({"_format": ...}, "no _format"),
    ({"_args": None}, "no _args"), ({"_elapsed_s": "soon"}, "not a number"),
    ({"_elapsed_s": 1e17}, "64 bits"), ({"_format": []}, "not text"),
    ({"_args": 1}, "not a sequence")])
def test_an_event_without_what_is_required_is_skipped(tmp_path, encoding, items, cause):
    data = encode(encoding, [event(), event(1, **items), event(2)])
    assert_one_complaint(save(tmp_path, data), 2, cause)


@pytest.mark.parametrize("content, count, cause", [
    (to_json([event(), 7, event(1)]), 2, ":2:1: an event must be a record"),
    (to_json([event()]) + b"[]", 1, ":2:1: there is more text"),
    (to_json([event()]).replace(b"}]", b"},]"), 1, "expected a JSON value"),
    (to_json([event()])[1:-2], 0, "must be a sequence of events"),
    (b"// saved\n" + to_json([event()]), 1, ":1:1: expected a JSON value"),
    ('{"_events": 1}', 0, "must be a sequence of events"),
    (HEADER.replace("\t", ";") + "0;x;y\n", 0, "save the file with tabs"),
    (HEADER.replace("_timestamp", "when"), 0, "lacks _timestamp"),
    (HEADER.replace("\n", "\tmore\n"), 0, "must end with _args"),
    (HEADER + FIRST_ROW + '1\t\t"two\n2\t\t"e"\n', 2, ":3:4: a cell has no closing quote"),
    (HEADER + FIRST_ROW + "Total\t\t\n", 1, "not a number"),
    (HEADER + FIRST_ROW + "1\t\t%s %s\t1", 1, "cut short"),
    (HEADER + FIRST_ROW + "1\t\t%s\t[1,", 1, "cut short"),
    (xml_with("<t>1</t>"), 1, "has no name"), (xml_with('<b name="x"/>'), 1, "<b> cannot stand"),
    (xml_trace(FIRST_XML, "<b><r/></b>", FIRST_XML), 2, "<b> cannot stand"),
    (xml_with("</s>"), 1, "mismatched tag"),
    (xml_trace(FIRST_XML, head='<?xml version="1.0" encoding="koi8-r"?>'), 0, "as UTF-8"),
    (FIRST_CBOR + b"\xff\x00", 1, "more data"), (FIRST_CBOR + b"\xbf\x01\x01", 1, "must be a text"),
    (FIRST_CBOR + b"\xbf\x61a\xff", 1, "a break stands"), (FIRST_CBOR + b"\x1c", 1, "0x1C"),
    (FIRST_CBOR + b"\xd8\x19\x00", 1, "no earlier string"),
    (b"\xd9\x01\x00" + FIRST_CBOR + b"\xd8\x19\x17", 1, "no earlier string"),
    (FIRST_CBOR + b"\x7f\x41a", 1, "chunk of another type"),
    (FIRST_CBOR + b"\x7b" + b"\xff" * 8, 1, "cut short"),
    (FIRST_CBOR + b"\x9b" + b"\xff" * 9, 1, "a break stands")], ids=lambda value: str(value)[-24:])
def test_damage_is_named_with_its_place(tmp_path, content, count, cause):
    assert_one_complaint(save(tmp_path, content), count, cause)
    assert cause in report("info", tmp_path / "trace", status=1)["errors"][0]


@pytest.mark.parametrize("content, count, cause", [
    ("My trace\n" + HEADER + FIRST_ROW, 1, "before the line of names"),
    (HEADER + FIRST_ROW + "1\t\t%s\t12", 2, "no line end"),
    (HEADER + FIRST_ROW + "1\n", 2, "too few cells"),
    ((HEADER + FIRST_ROW + "1\t\tcafé\n").encode("latin-1"), 2, "not valid UTF-8"),
    (HEADER + "0\t14/11/2023 22:13\te\n", 1, "unknown origin"),
    (to_json([event(_timestamp="2023-11-14T22:13:20")]), 1, "unknown origin"),
    (to_json([event(_timestamp="2023-02-29T00:00:00Z")]), 1, "unknown origin"),
    (to_json([event(_FORMAT="again")]), 1, "repeats _FORMAT"),
    (xml_with('<t name="x" type="integer">1.5</t>'), 2, "what its type says"),
    (xml_with('<t name="x" type="colour">red</t>'), 2, "one of XSD's"),
    (xml_with("stray"), 2, "outside a <t>"),
    (FIRST_CBOR + b"\xa1\x61a\xc6\x01\xff", 2, "unknown tag 6")],
    ids=lambda value: str(value)[-24:])
def test_what_may_be_misread_draws_a_warning(tmp_path, content, count, cause):
    assert_one_complaint(save(tmp_path, content), count, cause, status=0)


def findings(tmp_path, content, status):
    found = report("check", save(tmp_path, content), status=status)
    return "\n".join(found["errors"]), "\n".join(found["warnings"])


@each_encoding
def test_a_trace_with_every_reserved_item_is_clean(tmp_path, encoding):
    texts = dict.fromkeys(["_category", "_function", "_path", "_id", "_computer_id", "_process_id",
                           "_thread_id", "_user_id", "_group_id", "_object_id"], "x")
    full = event(0, "a %s", "12", None, _arg_names=["n", None], _arg_types=["_Integer", "Point"],
                 _message="a 12", _severity=3, _severity_id="ERROR", _line=1, _count=0, **texts)
    assert findings(tmp_path, encode(encoding, [full, event(0.5, "b")]), 0) == ("", "")


@each_encoding
@pytest.mark.parametrize("items, cause", [
    ({"_elapsed_s": -1}, "steps back"), ({"_timestamp": "noon"}, "_timestamp must"),
    ({"_severity": 8}, "from 0 to 7"), ({"_severity_id": "LOUD"}, "name of a severity"),
    ({"_severity": 1, "_severity_id": "DEBUG"}, "agree"), ({"_arg_names": []}, "as long as"),
    ({"_arg_names": ["a b"]}, '"a b" must be'), ({"_arg_names": [[]]}, "only names"),
    ({"_arg_types": []}, "as long as"), ({"_arg_types": ["a b"]}, "only names of types"),
    ({"_arg_types": ["_Integer"]}, "is no _Integer"), ({"_message": {}}, "must be text"),
    ({"_path": []}, "must be text"), ({"_line": "top"}, "integer"), ({"_count": -1}, "integer"),
    ({"inner": {"1st": 1}}, '"1st" must be')])
def test_check_enforces_each_must(tmp_path, encoding, items, cause):
    data = encode(encoding, [event(), event(1, "e", "text", **items)])
    assert cause in findings(tmp_path, data, 1)[0]
    assert len(read(tmp_path / "trace")[0]) == 2


@pytest.mark.parametrize("content, cause", [
    (to_json([event(1)]), "must have a _timestamp"), (xml_with('<n name="x"></n>'), "<n/>"),
    (FIRST_CBOR.replace(b"\xc0", b"") + b"\xff", "tag 0")], ids=["json", "xml", "cbor"])
def test_check_enforces_the_musts_of_a_file(tmp_path, content, cause):
    assert cause in findings(tmp_path, content, 1)[0]


@pytest.mark.parametrize("content, cause", [
    (to_json([event(1, _timestamp=STAMP)]), "first _elapsed_s"),
    (to_json([event(a=1, A=2)]), "unique"), (to_json([event(_mine=1)]), "are reserved"),
    (to_json([event(m_size=1)]), "implementation"),
    (to_json([event(0, "a", _id="1"), event(1, "b", _id="1")]), "differ in _id"),
    (to_json([event(0, "open %s", _message="closed")]), "made from _format"),
    (b'{"log":' + to_json([event()]) + b"}", "called _events"),
    (HEADER + FIRST_ROW, "should have _severity"), (HEADER + FIRST_ROW + "1\t\t\n", "written out"),
    (to_tsv([event(_severity=7), event(1, _severity=7)]), "left empty"),
    (HEADER + FIRST_ROW + "1\t\tbare\n", "should be JSON"),
    (f"<s>{FIRST_XML}</s>", "root element"), (f"<trace><s>{FIRST_XML}</s></trace>", "name _events"),
    (xml_with('<t name="x">1</t>'), "should have a type"),
    (cbor_value([event(), event(1)]), "should be left out"),
    (FIRST_CBOR + b"\xa0\xff", "indefinite length"),
    (FIRST_CBOR + b"\xbf\x7f\x61a\xff\x01\xff\xff", "a definite length")],
    ids=lambda value: str(value)[-24:])
def test_only_check_warns_of_each_should(tmp_path, content, cause):
    assert cause in findings(tmp_path, content, 0)[1]
    assert read(tmp_path / "trace")[1] == []


@each_encoding
@pytest.mark.parametrize("counts, complaint", [
    ("a0 b0 a1 b1 a2", None), ("a5 a6", None), ("a0 a2 a1 a3", None), ("a0 a1 a0 a1 a2", None),
    ("a0 b0 a1 a4 b2", "from 1 to 4; its gaps show 3 events"),
    ("a0 a3 a1", "from 0 to 3; its gaps show 1 event ")])
@pytest.mark.parametrize("item", ["_id", "_process_id"])
def test_check_reports_gaps_in_count(tmp_path, encoding, counts, complaint, item):
    data = encode(encoding, [event(time, _count=int(word[1]), **{item: word[0]})
                             for time, word in enumerate(counts.split())])
    warnings = findings(tmp_path, data, 0)[1]
    assert complaint in warnings if complaint else "_count" not in warnings
    assert read(tmp_path / "trace")[1] == []


@each_encoding
def test_nesting_has_a_limit(spur, tmp_path, encoding):
    value = 1
    for _ in range(256):
        value = [value]
    spur("convert", save(tmp_path, encode(encoding, [event(0, "e", value)])), "-o",
         tmp_path / f"copy.{encoding}")
    assert read(tmp_path / f"copy.{encoding}")[0][0]["fields"]["arg0"] == value
    path = save(tmp_path, encode(encoding, [event(), event(1, "e", [[value]])]))
    assert_one_complaint(path, 1, "deeper than the limit")


def test_references_cannot_blow_an_event_up(tmp_path):
    content = b"\xd9\x01\x00\x9f\xbf\x65_args\x9f" + cbor_value("x" * 2**20) + b"\xd8\x19\x01" * 200
    assert_one_complaint(save(tmp_path, content), 0, "past the limit of 128 MiB")


def test_items_that_are_never_cleared_have_a_limit(tmp_path):
    content = FIRST_CBOR + cbor_value({f"n{i}": 0 for i in range(70_000)})
    assert_one_complaint(save(tmp_path, content), 1, "null clears one")


def test_entities_are_neither_fetched_nor_expanded_without_bound(tmp_path):
    other = save(tmp_path, "from another file", "other")
    laughs = '<!ENTITY e0 "hahahaha">' + "".join(
        f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(11))
    # An Expat that cannot bound them is not given them.
    expat = tuple(map(int, run("pkg-config", "--modversion", "expat").stdout.split(".")))
    bounded = (1, "amplification") if expat >= (2, 4) else (0, "before 2.4")
    for doctype, count, cause in [(f'[<!ENTITY e11 SYSTEM "{other}">]', 0, "never fetched"),
                                  (f'SYSTEM "{other}"', 1, "ever fetched"),
                                  (f"[{laughs}]", *bounded)]:
        content = f"<!DOCTYPE trace {doctype}>" + xml_with('<t name="x">&e11;</t>')
        assert_one_complaint(save(tmp_path, content), count, cause)
