"""Builds the programs in tests/programs/unedited, which know nothing of Spur, and records them."""
import functools
import json
import os
import re
from collections import defaultdict

from conftest import BUILD, run
from recording import PROGRAMS, SPUR

SOURCES = PROGRAMS / "unedited"
HOOKS = "-finstrument-functions"


@functools.cache
def built(source, *options, compiler="gcc"):
    folder = BUILD / "test-programs" / os.environ.get("PYTEST_XDIST_WORKER", "") / re.sub(
        r"\W+", "-", " ".join([compiler, *map(str, options)]))[-200:]
    folder.mkdir(parents=True, exist_ok=True)
    if source.endswith(".cpp"):
        compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
    output = folder / source.split(".")[0]
    run(compiler, "-O2", "-g", "-pthread", "-D_GNU_SOURCE", f"-I{SOURCES}", SOURCES / source,
        *options, "-ldl", "-o", output)
    return output


def record(trace, *words, **more):
    return run(SPUR, "record", "-o", trace, *words, **more)


def report(command, *words, **more):
    return json.loads(run(SPUR, command, "--json", *words, **more).stdout)


def events(trace, *options, **more):
    return [json.loads(line) for line in
            run(SPUR, "cat", "--to", "jsonl", *options, trace, **more).stdout.splitlines()]


def call_counts(trace, *options, **more):
    return {row["name"]: row["count"] for row in report("spans", *options, trace, **more)["names"]}


def bare_name(name):
    """Without the result, the template's arguments and the parameters that C++ gives it."""
    return re.sub(r"^void |<.*|\(.*", "", name)


def replay(trace, **more):
    """The calls under way at each call of here(), and those that each thread or task left open."""
    stacks, seen = defaultdict(list), []
    for event in events(trace, **more):
        context = event["context"]
        stack = stacks[context["vpid"], context.get("substream_id") or context["vtid"]]
        name = bare_name(event["name"].rsplit("_", 1)[0])
        if event["phase"] == "begin":
            if name == "here":
                seen.append(" ".join(name for name, _ in stack))
            stack.append((name, context["span_id"]))
        elif stack or name not in ("main", "forks"):  # A child of fork() returns from those too.
            assert stack.pop() == (name, context["span_id"])
    return seen, sorted(" ".join(name for name, _ in stack) for stack in stacks.values() if stack)
