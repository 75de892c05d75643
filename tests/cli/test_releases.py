"""Programs and files from each release work with this build. See tests/releases/README.md."""
import json
import re

import pytest

from conftest import BUILD, ROOT, run
from recording import SPUR
from releases import RELEASES, answer, build_program, build_with, events_of
from surface import surface, symbols

FOLDERS = sorted(path.parent for path in RELEASES.glob("*/program.c"))
each_release = pytest.mark.parametrize("release", FOLDERS, ids=lambda folder: folder.name)
# Building again from source, and running an old binary. The second path is within what was stored.
each_header = pytest.mark.parametrize("headers", [ROOT / "include", "include"],
                                      ids=["source", "binary"])


def unpack(release, folder):
    run("tar", "-xf", release / "stored.tar.xz", cwd=folder)
    return json.loads((folder / "answers.json").read_text())


def test_nothing_that_a_release_offered_is_gone(tmp_path):
    pinned = {line for folder in FOLDERS
              for line in (folder / "surface.txt").read_text().splitlines()}
    assert {line.split()[0] for line in pinned} == {
        "symbol", "function", "constant", "member", "size", "macro", "command", "option", "choice",
        "key", "route"}
    assert sorted(pinned - surface(tmp_path)) == []


@each_release
def test_what_a_release_stored_opens_whole(tmp_path, release):
    for words, expected in unpack(release, tmp_path):
        found = answer(tmp_path, words)
        if (release.name, words[1]) == ("1.0", "ram"):
            # That release did not tell of the packets that the firmware had overwritten.
            expected.insert(0, {"loss": "packets", "count": 6})
        assert len(found) == len(expected) > 2, words
        # Later releases may add keys.
        assert [{key: item.get(key) for key in old}
                for item, old in zip(found, expected)] == expected, words


@each_release
@each_header
def test_a_program_of_a_release_records_what_it_did(tmp_path, release, headers):
    def lasting(events):
        return [{key: value for key, value in event.items()
                 if key in ("name", "level", "phase", "message", "source", "fields")}
                for event in events]

    [expected] = [events for words, events in unpack(release, tmp_path)
                  if words == ["cat", "recorded"]]
    program = build_program(release, tmp_path, tmp_path / headers)
    run(SPUR, "record", "-o", tmp_path / "new", program)
    assert lasting(events_of("new", cwd=tmp_path)) == lasting(expected)


@each_release
@each_header
def test_a_program_of_a_release_starts_reads_and_writes_traces(tmp_path, release, headers):
    unpack(release, tmp_path)
    program = build_with(tmp_path / headers, tmp_path / "library", release / "library.c", "-lspur")
    assert run(program, SPUR, cwd=tmp_path).stdout == "old:count 7\n"
    [event] = events_of("written", cwd=tmp_path)
    assert (event["name"], event["level"], event["fields"]) == ("old:count", 6, {"value": 7})


def test_the_libraries_export_the_headers_functions_and_no_others():
    def declared(*headers):
        return {name for header in headers for name in re.findall(
            r"^(?!SPUR_INLINE_)\w[^(\n]*\b(spur_\w+)(?:\(|(?<=_watch);)",
            (ROOT / "include/spur" / header).read_text(), re.M)}

    exported = [re.fullmatch(r"symbol (\S+) (\w+)@@SPUR_[\d.]+", line).groups()
                for line in symbols()]
    assert set(exported) == {
        *(("libspur.so.1", name) for name in declared("spur.h", "arrow.h")),
        *(("libspur-tracer.so.1", name)
          for name in declared("control.h", "dynamic.h", "tracer-abi.h"))}

    def defined(archive):
        listing = run("nm", "-g", "--defined-only", BUILD / archive).stdout
        return set(re.findall(r"^\w+ \w ([a-z]\w*)$", listing, re.M))

    assert defined("libspur.a") == declared("spur.h", "arrow.h")
    assert [name for name in defined("libspur-tracer.a") if not name.startswith("spur_")] == []
