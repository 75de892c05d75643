"""MODMED's four encodings, written and read with Python's own parsers and cbor2."""
import base64
import json
import xml.etree.ElementTree as ElementTree
from datetime import datetime
from itertools import accumulate
from xml.sax.saxutils import escape

import cbor2

from conftest import lacking

ENCODINGS = ("json", "tsv", "xml", "cbor")
STAMP = "2023-11-14T22:13:20+00:00"
STAMP_NS = 1_700_000_000 * 10**9
COLUMNS = ("_elapsed_s", "_timestamp", "_severity", "_category", "_function", "_format",
           "_arg_names")


def event(elapsed=0, text="e", *args, **items):
    """An event at 0 s carries the timestamp. An item set to ... is left out."""
    made = {"_elapsed_s": elapsed, **({"_timestamp": STAMP} if elapsed == 0 else {}),
            "_format": text, "_args": list(args), **items}
    return {name: value for name, value in made.items() if value is not ...}


def as_json(value):
    return json.dumps(value, default=lambda data: "0x" + data.hex(), ensure_ascii=False)


def to_json(events):
    return ("[" + ",\n".join(map(as_json, events)) + "]\n").encode()


def to_tsv(events):
    rows, before = [[*COLUMNS, "_other_data", "_args"]], {}
    for items in events:
        other = {name: value for name, value in items.items() if name not in (*COLUMNS, "_args")}
        cells = {name: as_json(items.get(name)) for name in COLUMNS}
        rows.append([*("" if name == "_function" and cell == before.get(name) else cell
                       for name, cell in cells.items()),
                     as_json(other), *map(as_json, items["_args"])])
        before = cells
    return "".join("\t".join(row) + "\n" for row in rows).encode()


def xml_element(value, name=None):
    named = f' name="{name}"' if name else ""
    if value is None:
        return f"<n{named}/>"
    if isinstance(value, dict):
        return f"<r{named}>{''.join(xml_element(item, key) for key, item in value.items())}</r>"
    if isinstance(value, list):
        return f"<s{named}>{''.join(map(xml_element, value))}</s>"
    kind = {bool: "boolean", int: "integer", float: "precisionDecimal", str: "string",
            bytes: "base64Binary"}[type(value)]
    text = (escape(value, {"\r": "&#13;", "\n": "&#10;"}) if kind == "string" else
            base64.b64encode(value).decode() if kind == "base64Binary" else json.dumps(value))
    return f'<t{named} type="{kind}">{text}</t>'


def xml_trace(*events, head=""):
    return f'{head}<trace><s name="_events">\n' + "\n".join(events) + "\n</s></trace>\n"


def to_xml(events):
    head = '<?xml version="1.0" encoding="utf-8"?>'
    return xml_trace(*map(xml_element, events), head=head).encode()


def cbor_value(value):
    if isinstance(value, dict):
        return b"\xbf" + b"".join(
            cbor_value(name) + (b"\xc0" if name == "_timestamp" and item else b"")
            + cbor_value(item) for name, item in value.items()) + b"\xff"
    if isinstance(value, list):
        return b"\x9f" + b"".join(map(cbor_value, value)) + b"\xff"
    return cbor2.dumps(value)


def to_cbor(events):
    changes = [{**{name: None for name in before if name not in items},
                **{name: value for name, value in items.items()
                   if name == "_timestamp" or name not in before
                   or repr(before[name]) != repr(value)}}
               for before, items in zip([{}, *events], events)]
    return b"\xd9\xd9\xf7" + cbor_value(changes)


def encode(encoding, events):
    return {"json": to_json, "tsv": to_tsv, "xml": to_xml, "cbor": to_cbor}[encoding](events)


def save(directory, content, name="trace"):
    path = directory / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def plain(value):
    """What every encoding agrees on: bytes are text, and a null item is absent."""
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, datetime):
        return value.isoformat()
    return "0x" + value.hex() if isinstance(value, bytes) else value


def unwrap(trace):
    return trace if isinstance(trace, dict) else {"_events": trace}


def from_tsv(data):
    lines = data.decode().split("\n")
    assert lines.pop() == ""
    trace, latest = {"_events": []}, {}
    for line in lines:
        if line.startswith("# {"):
            trace.update(json.loads(line[2:]))
    names, *rows = [line.split("\t") for line in lines if not line.startswith("#")]
    assert names.pop() == "_args"
    for row in rows:
        latest["_timestamp"] = None
        latest.update((name, json.loads(cell)) for name, cell in zip(names, row) if cell)
        items = {**latest, "_args": [json.loads(cell) for cell in row[len(names):]]}
        trace["_events"].append({**items.pop("_other_data"), **plain(items)})
    return trace


def from_element(element):
    if element.tag == "r" or element.tag == "trace":
        return {child.get("name"): from_element(child) for child in element}
    if element.tag == "s":
        return [from_element(child) for child in element]
    read = {"boolean": json.loads, "integer": int, "precisionDecimal": float,
            "hexBinary": bytes.fromhex}.get(element.get("type"), str)
    return None if element.tag == "n" else read(element.text or "")


def need_string_references():
    if cbor2.loads(bytes.fromhex("d9010080")) != []:
        lacking("this cbor2 is too old for references to strings")


def from_cbor(data):
    need_string_references()
    trace = unwrap(cbor2.loads(data))
    trace["_events"] = list(accumulate(trace["_events"], lambda old, new: {**old, **new}))
    return trace


def decode(encoding, data):
    """The items beside the events, and the events as _events."""
    return plain({"json": lambda data: unwrap(json.loads(data)), "tsv": from_tsv, "cbor": from_cbor,
                  "xml": lambda data: from_element(ElementTree.fromstring(data))}[encoding](data))
