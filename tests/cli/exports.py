"""What the tests of tables and timelines share."""
import functools
import json
import random
import struct

import pytest

from conftest import ROOT, lacking, run
from random_traces import random_ctf, random_heph, random_modmed
from traces import ctf1, event, packet, write

each_family = pytest.mark.parametrize("make", [random_ctf, random_heph, random_modmed])


def random_trace(make, folder, seed=1):
    make(random.Random(seed), folder / f"in{seed}")
    return folder / f"in{seed}"


@functools.cache
def node_release():
    return int(run("node", "-p", "parseInt(process.versions.node)").stdout)


def query(*statements):
    """The rows of each statement, from DuckDB. scripts/need-node-packages installs it."""
    if node_release() < 16:
        lacking("this Node.js is too old for DuckDB")
    done = run("node", ROOT / "tests/node/query.mjs", input=json.dumps(statements))
    return json.loads(done.stdout)


def declare(name, fields, number=2, more=""):
    return f'event {{ name = "{name}"; id = {number}; {more} fields := struct {{ {fields} }}; }};\n'


def trace_of(path, fields, payloads, name="e"):
    """One class, with an event for each payload."""
    events = [event(2, at, payload) for at, payload in enumerate(payloads)]
    return write(path, ctf1(more=declare(name, fields)), s=packet(events))


DOUBLE = "floating_point { exp_dig = 11; mant_dig = 53; align = 8; }"
SINGLE = "floating_point { exp_dig = 8; mant_dig = 24; align = 8; }"
NESTED = f"""
    enum : u8 {{ word, pair }} tag; enum : i8 {{ low = -9 ... -1 }} mood;
    variant <tag> {{ string word; struct {{ u8 a; i64 b; }} pair; }} choice;
    u8 n; struct {{ u16 x; u8 y[n]; }} points[n]; {SINGLE} single; u64 big; i32 small;"""


def nested_trace(path):
    return trace_of(path, NESTED, [
        b"\0\xffw\xff\0\0" + struct.pack("<fQi", 0.5, 2**64 - 1, -2**31),
        b"\1\5" + struct.pack("<BqBH2BH2BfQi", 1, -2**63, 2, 7, 1, 2, 8, 3, 4, -2, 1, 2**31 - 1)])
