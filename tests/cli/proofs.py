"""What the tests of a trace's manifest, checksums, files and modes share."""
import json
import os
import shutil
import stat
import struct

from conftest import run
from recording import SPUR, on_one_cpu, program
from traces import report

EVENTS = 5000
HEADER_BYTES = 96


def record_counts(path, *options, count=EVENTS, **more):
    """One stream, of small packets whose events count from 0."""
    run(SPUR, "record", "-o", path, "--blocking", "--packet-size=4K", *options, program("writers"),
        "bursts", 1, count, input="", preexec_fn=more.pop("preexec_fn", on_one_cpu), **more)
    return path


def stream_of(trace):
    [path] = trace.glob("stream_*")
    return path


def packets_of(path):
    """The offset, size, start and end in ticks of each, by the file's index."""
    entries = (path.parent / "index" / f"{path.name}.idx").read_bytes()[16:]
    return [(offset, bits // 8, begin, end)
            for offset, bits, _, begin, end, *_ in struct.iter_unpack(">9Q", entries)]


def flip(path, offset, bit=0):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1 << bit]))


def copy_of(trace, path, bare=False):
    """A bare one is as `cp trace/*` makes it, with no directories and no hidden files."""
    left_out = shutil.ignore_patterns("index", ".*") if bare else None
    return shutil.copytree(trace, path, ignore=left_out)


def without_manifest(trace):
    """As release 1.0 wrote it, where the checksums are only padding."""
    path = trace / "metadata"
    path.write_text("\n".join(line for line in path.read_text().split("\n")
                              if '{"manifest":' not in line))
    return trace


def verdict(*words):
    return report("check", *words, status=None)


def is_complete(*words):
    """Every command that answers must agree."""
    answers = {command: report(command, *words, status=None)["complete"]
               for command in ("check", "stats", "spans", "info")}
    answers["state"] = report("state", "--no-cache", *words, status=None)["complete"]
    assert len(set(answers.values())) == 1, answers
    return answers["check"]


def lines(*words):
    return [json.loads(line) for line in
            run(SPUR, "cat", "--to=jsonl", "--losses", *words, status=None).stdout.splitlines()]


def gaps(*words):
    return [line for line in lines(*words) if "loss" in line]


def counted(*words):
    return [line["fields"]["number"] for line in lines(*words) if "fields" in line]


def seconds(time_ns):
    return f"{time_ns // 10**9}.{time_ns % 10**9:09}"


def modes_below(path):
    return {stat.S_IMODE(item.lstat().st_mode) for item in [path, *path.rglob("*")]}


def with_umask(mask):
    def prepare():
        os.umask(mask)
        on_one_cpu()
    return prepare
