"""What the tests of spur convert share."""
import os

import pytest

from conftest import BUILD, run
from traces import read

DIALECTS = ["ctf1", "ctf2", "ctf2-prop", "ctf1.6"]
MODMED = ["modmed-json", "modmed-tsv", "modmed-xml", "modmed-cbor"]
STORED = [*DIALECTS, "heph", *MODMED]
# An option that leaves nothing out, but has every event encoded afresh.
AFRESH = "--event=*"

each_dialect = pytest.mark.parametrize("dialect", DIALECTS)


def convert(source, output, target, *words, **options):
    """Returns what was said about the output, of which nothing may come twice."""
    done = run(BUILD / "spur", "convert", source, *words, "-o", output, "--to", target, **options)
    lines = [line for line in done.stderr.splitlines() if f" {output}: " in line]
    assert len(set(lines)) == len(lines)
    return lines


def events(*words, **options):
    """All of each event but its trace's name, and its level, which CTF 1.6 lacks."""
    return [{key: value for key, value in item.items() if key not in ("trace", "level")}
            for item in read(*words, **options)[0]]


def losses(*words, **options):
    return [(item["loss"], item["count"], item["time"], item["end"])
            for item in read("--losses", *words, **options)[0] if "loss" in item]


def files_below(path):
    return {str(item.relative_to(path)): item.read_bytes()
            for item in path.rglob("*") if item.is_file()}


def full_pipe():
    """Its two ends. The next write to it blocks."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(writer, bytes(4096))
    os.set_blocking(writer, True)
    return reader, writer
