"""Counters, fixed-point and complex fields, and what only C++ has."""
import json

import pytest
from conftest import run
from recording import (INCLUDE, PROGRAMS, SHARED_TRACER, SPUR, linker, program, read_json,
                       record_json)

WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]


def build_cplusplus(folder, compiler, source):
    """A sanitized tracer can be linked only by its own compiler."""
    run(compiler, "-x", "c++", "-std=c++20", "-O2", *WARNINGS, INCLUDE, "-c", PROGRAMS / source,
        "-o", folder / "app.o")
    run(*linker(), folder / "app.o", *SHARED_TRACER, "-lstdc++", "-o", folder / "app")
    return folder / "app"


def check_samples(trace):
    samples = [event["fields"] for event in read_json(trace, "--event=radio:sample")]
    assert [(sample["gain"], sample["phase"]) for sample in samples] == [
        (gain, 0.25) for gain in (-0.5, -0.25, 0, 0.25)]
    assert "gain = -0.25, phase = 0.25, signal = 1.5-1i, exact = 0+0.25i" in run(SPUR, trace).stdout


@pytest.mark.parametrize("options", [[], ["--layout=aligned"], ["--to=ctf2"]], ids=str)
def test_they_are_shown_as_such_also_after_a_conversion(tmp_path, options):
    record_json(tmp_path / "trace", *options, "--", program("meanings"))
    check_samples(tmp_path / "trace")
    for name in "ctf1", "ctf2":
        run(SPUR, "convert", tmp_path / "trace", "--to", name, "-o", tmp_path / name,
            "--where=gain != 9")
        check_samples(tmp_path / name)


def test_a_filter_takes_the_value_that_is_shown(tmp_path):
    where = "--where=gain < -0.1 && signal[1] < 0"
    recorded = record_json(tmp_path / "some", where, "--", program("meanings"))
    record_json(tmp_path / "all", "--", program("meanings"))
    assert [event["fields"]["gain"] for event in recorded] == [-0.25]
    assert [event["fields"] for event in read_json(tmp_path / "all", where)] == [
        recorded[0]["fields"]]


def test_counters_become_plots_whatever_their_names(tmp_path):
    record_json(tmp_path / "trace", "--event=radio:queue", "--", program("meanings"))
    rows = json.loads(run(SPUR, "convert", tmp_path / "trace", "--to=chrome", "-o", "-").stdout)
    plotted = [value for row in rows["traceEvents"] if row["ph"] == "C"
               for value in row["args"].values()]
    assert sorted(plotted) == sorted([0, 10, 20, 30, 0, 0.5, 1, 1.5])


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_std_complex(tmp_path, compiler):
    record_json(tmp_path / "trace", "--", build_cplusplus(tmp_path, compiler, "meanings.c"))
    check_samples(tmp_path / "trace")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_strings_and_guards_of_cplusplus(tmp_path, compiler):
    trace = tmp_path / "trace"
    events = record_json(trace, "--", build_cplusplus(tmp_path, compiler, "coroutines.cpp"))
    assert [tuple(event["fields"].values()) for event in events[:7]] == [
        ("an owned string", 1), ("owned", 2), ("an owned string" + 300 * "!", 3), ("a#b", 4),
        ("a literal", 5), ("(null)", 6), ("", 7)]
    assert len(events) == 7 + 8 and len({event["context"]["vtid"] for event in events}) == 2
    spans = read_json(trace, "--spans", "--event=web:[rq]*")
    assert [(span["name"], span["fields"]["path"]) for span in spans] == [
        (name, path) for path in ("/a", "/b") for name in ("web:request", "web:query")]
    tasks = [span["context"]["substream_id"] for span in spans]
    assert tasks[0] == tasks[1] != tasks[2] == tasks[3]
    rows = {row["name"]: row
            for row in json.loads(run(SPUR, "spans", "--json", trace).stdout)["names"]}
    assert rows["web:request"]["self"] == rows["web:request"]["total"] - rows["web:query"]["total"]
