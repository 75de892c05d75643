"""<spur/dynamic.h>"""
import sys
from collections import Counter

import pytest
from conftest import BUILD, run
from recording import (INCLUDE, SPUR, TRACER_SOURCES, both_writers, converse, linker, program,
                       read_json, record_json)

LAYOUTS = [[], ["--layout=aligned"], ["--to=ctf2"], ["--context=procname"]]


@both_writers
@pytest.mark.parametrize("options", LAYOUTS, ids=str)
def test_it_records_what_the_macros_do(tmp_path, writer, options):
    events = record_json(tmp_path / "trace", *options, "--", program("dynamic"), "twins", 60,
                         env=writer)

    def story(provider):
        return [(event["name"].split(":")[1], event.get("level"), event["fields"],
                 event["context"].get("substream_id"))
                for event in events if event["name"].startswith(provider)]

    assert len(events) == 60 * 8 and story("dynamic") == story("compiled")
    assert events[1]["fields"]["gain"] == -1.5
    assert len(read_json(tmp_path / "trace", "--spans", "--event=dynamic:job")) == 60


@pytest.mark.parametrize("all_strings", [0, 1])
@pytest.mark.parametrize("options", [*LAYOUTS[:2], ['--where=f127 == "f127"']], ids=str)
def test_128_fields(tmp_path, all_strings, options):
    events = record_json(tmp_path / "trace", *options, "--", program("dynamic"), "widest",
                         all_strings)
    fields = {f"f{i}": f"f{i}" if all_strings or i % 2 else i for i in range(128)}
    assert [event["fields"] for event in events] == [fields, fields, {}]


def test_it_is_on_only_if_wanted(tmp_path):
    assert run(program("dynamic"), "widest").stdout == "0 0\n"
    done = run(SPUR, "record", "-o", tmp_path / "trace", "--event=dynamic:wide", "--",
               program("dynamic"), "widest")
    assert (done.stdout, len(read_json(tmp_path / "trace"))) == ("1 0\n", 1)


@pytest.mark.parametrize("options", [[], ["--to=ctf2"]], ids=str)
def test_labels_have_ranges_and_names_are_text(tmp_path, options):
    events = record_json(tmp_path / "trace", *options, "--", program("dynamic"), "ranges")
    assert {event["name"] for event in events} == {'a "name" é'}
    assert [event["fields"]["size"] for event in events] == [
        {"value": 2**64 - 1, "labels": ["top"]}, {"value": 6, "labels": ['low, "or" (none']},
        {"value": 13, "labels": []}, {"value": 20, "labels": ["top"]}]


def test_a_wrong_declaration_says_why():
    lines = run(program("dynamic"), "mistakes").stdout.splitlines()
    causes = ["control characters", "level is 8", "up to 128", "field 0: its name", "is taken",
              "is taken", "do not go together", "an array has 1", "label 0 has a range"]
    assert len(lines) == len(causes) and all(cause in line for cause, line in zip(causes, lines))


def test_threads_may_declare_the_same_events(tmp_path):
    events = record_json(tmp_path / "trace", "--", program("dynamic"), "race", 4)
    assert Counter((event["name"], event["fields"]["small"]) for event in events) == {
        (f"race:e{i}", i % 100): 4 for i in range(200)}


def test_a_recording_may_attach_later(tmp_path):
    with converse(program("dynamic"), "bursts", 3) as app:
        process_id = app.meet()
        app.advance()
        with converse(SPUR, "record", "-o", tmp_path / "trace", "--pid", process_id) as recording:
            assert "recording process" in recording.process.stderr.readline()
            app.finish()
            recording.finish()
    assert [event["fields"]["small"] for event in read_json(tmp_path / "trace")] == [1, 2]


SCRIPT = """
import ctypes, sys
tracer = ctypes.CDLL(sys.argv[1])
class Field(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("kinds", ctypes.c_uint8 * 4),
                ("count", ctypes.c_uint32), ("labels", ctypes.c_void_p)]
tracer.spur_dynamic_event.restype = ctypes.c_void_p
event = tracer.spur_dynamic_event(b"python:hello", 6, ctypes.byref(Field(b"who", (2,))), 1)
tracer.spur_dynamic_emit(ctypes.c_void_p(event), ctypes.byref(ctypes.c_char_p(b"world")))
"""


def test_another_language_needs_no_compiler(tmp_path):
    is_sanitized = len(linker()) > 2
    library = BUILD / "libspur-tracer.so"
    if is_sanitized:
        library = tmp_path / "plain.so"
        run("gcc", "-shared", "-fPIC", "-D_GNU_SOURCE", INCLUDE, *TRACER_SOURCES, "-o", library)
    (event,) = record_json(tmp_path / "trace", "--", sys.executable, "-c", SCRIPT, library)
    assert (event["name"], event["fields"]) == ("python:hello", {"who": "world"})
