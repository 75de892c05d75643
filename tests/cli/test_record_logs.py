"""SPUR_LOG, spans and state rules, from the source to each reader."""
import json
import re
import signal

import pytest
from conftest import run
from recording import (INCLUDE, PROGRAMS, SHARED_TRACER, build, program, read_json, record_json)
from test_macros import COMPILERS, STRICT, compile_object, every_compiler, snippet

SOURCE = PROGRAMS / "logs.c"


def spans(path):
    return [(event["name"], event["fields"].get("table"))
            for event in read_json(path, "--spans") if "duration" in event]


@every_compiler
def test_messages_read_as_printf_prints_them(tmp_path, spur, compiler):
    app = build(tmp_path / "app", compile_object(tmp_path, compiler, SOURCE, "-O2"), *SHARED_TRACER,
                "-lstdc++")
    path = tmp_path / "trace"
    printed = spur("record", "-o", path, app).stdout.splitlines()
    assert [event["message"] for event in read_json(path) if "message" in event] == printed
    in_templates = 3 * ("++" in compiler)
    assert sorted(spans(path), key=str) == sorted(
        [("shop:query", table) for table in ["outer", "inner", "first", "second"]]
        + (1 + in_templates) * [("shop:wait", None)], key=str)
    assert ("never%20reached" in (path / "metadata").read_text()) == bool(in_templates)

    code = compile_object(tmp_path, compiler, SOURCE, "-O0", "-DSPUR_DISABLE")
    assert b"spur_tracer" not in code.read_bytes() and b"shop:" not in code.read_bytes()


@pytest.mark.parametrize("compiler", ["gcc", "clang++"])
@pytest.mark.parametrize("mode", ["-USPUR_DISABLE", "-DSPUR_DISABLE"])
def test_formats_and_spans_are_checked(tmp_path, compiler, mode):
    def compiles(call):
        source = snippet(tmp_path, "SPUR_SPAN_EVENT(a, b, SPUR_INFO, SPUR_U8(n))", call)
        return run(*COMPILERS[compiler], *STRICT, INCLUDE, mode, "-fsyntax-only", source,
                   status=None).returncode == 0

    assert compiles('SPUR_LOG(SPUR_INFO, "%d", 1); SPUR_SPAN(a, b, 1)')
    for call in ['SPUR_LOG(SPUR_INFO, "%s", 1)', 'SPUR_LOG(8, "x")', "SPUR_SPAN(a, b)"]:
        assert not compiles(call)


@pytest.mark.parametrize("dialect", ["ctf1", "ctf2"])
def test_what_the_metadata_carries(tmp_path, spur, dialect):
    path = tmp_path / "trace"
    events = record_json(path, "--to", dialect, "--context=hit_count", program("logs"))
    line = 1 + next(i for i, text in enumerate(SOURCE.read_text().splitlines()) if "retry" in text)
    [event] = [event for event in events if event["level"] == 4]
    assert event["name"] == "log:logs"
    assert event["source"] == {"file": str(SOURCE), "line": line, "function": "logs"}
    assert event["message"] in spur("cat", path).stdout
    assert re.search(r"shop/seen +5 .*\nshop/stock +5 ", spur("state", path).stdout)

    spur("convert", path, "--where=level == 4", "--to=modmed-json", "-o", tmp_path / "log.json")
    [item] = json.loads((tmp_path / "log.json").read_text())["_events"]
    assert item.items() >= {
        "_format": "retry %d of %s, %d %d %s", "_args": [12, "/cart", 0, 12, "a,b"], "_count": 0,
        "_arg_names": ["order_id", "path", "count", "arg3", "arg4"], "_severity": 4, "_line": line,
        "_function": "logs", "_path": str(SOURCE), "_id": f"{SOURCE}:{line}"}.items()


def test_spans_need_no_options(tmp_path, spur):
    spur("record", "-o", tmp_path / "trace", program("logs"))
    assert "shop:query" in spur("spans", tmp_path / "trace").stdout
    spur("convert", tmp_path / "trace", "--to=heph", "-o", tmp_path / "heph")
    names = [json.loads(line)["name"] for line in
             spur("cat", "--to=jsonl", tmp_path / "heph").stdout.splitlines()]
    assert names.count("shop:query") == 4
    spur("convert", tmp_path / "trace", "--to=perfetto", "-o", tmp_path / "perfetto")
    written = (tmp_path / "perfetto").read_bytes()
    assert b"shop:query" in written and b"shop:query_begin" not in written


def test_a_span_ends_only_where_it_began(tmp_path):
    events = record_json(tmp_path, "--event=shop:query", "--where=rows % 2", program("logs"))
    assert [(event["phase"], event["context"]["substream_id"]) for event in events] == [
        ("begin", 0), ("begin", 7), ("end", 7), ("end", 0)]


def test_a_span_that_is_open_at_a_crash_shows(tmp_path):
    events = record_json(tmp_path / "trace", program("logs"), "fatal", cwd=tmp_path,
                         status=128 + signal.SIGABRT)
    assert (events[-1]["phase"], events[-1]["fields"]["table"]) == ("begin", "fatal")
