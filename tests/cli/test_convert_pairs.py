"""Every ordered pair of formats keeps what the table in docs/converting.md says."""
import random
import re

import pytest

from converting import DIALECTS, MODMED, STORED, convert
from random_traces import random_ctf, random_heph, random_modmed
from traces import read

WITHOUT_BOOLEANS = ("ctf1", "ctf1.6")
WITHOUT_BLOBS = ("ctf1", "ctf1.6", "ctf2-prop")
WITH_NULLS = ("ctf2-prop", "ctf1.6", *MODMED)
WITH_PLAIN_NAMES = ("ctf1", "ctf1.6", *MODMED)


def is_added_length(name, target):
    return target in DIALECTS and re.fullmatch("_.*_length", name)


def flattened(name, value):
    """An enumeration counts as its number, even where another format made a record of it."""
    if isinstance(value, dict):
        return [leaf for key in value for leaf in flattened(f"{name}.{key}", value[key])]
    if isinstance(value, list):
        return [leaf for at, item in enumerate(value) for leaf in flattened(f"{name}[{at}]", item)]
    return [] if value is None or ".labels" in name else [(name.removesuffix(".value"), value)]


def as_kept(value, target):
    """Takes from a value only what the target may lose."""
    if target == "heph":
        return dict(flattened("", value))
    if isinstance(value, dict):
        return {re.sub(r"\W", "_", name) if target in WITH_PLAIN_NAMES else name:
                as_kept(item, target) for name, item in value.items()
                if (item is not None or target in WITH_NULLS) and not is_added_length(name, target)}
    if isinstance(value, list):
        return [as_kept(item, target) for item in value]
    if isinstance(value, bool):
        is_plain = target not in WITHOUT_BOOLEANS
        return ("bool", value) if is_plain else {"value": value, "labels": [str(value).lower()]}
    if isinstance(value, str) and value.startswith("0x") and target in WITHOUT_BLOBS:
        return list(bytes.fromhex(value[2:]))
    return value


def name_in(target, source, event):
    name, is_span = event["name"], "duration" in event
    if target in DIALECTS:
        return name + "_begin" * is_span
    if target == "heph" or source in MODMED:
        return name
    fields = [] if "%s" in name else as_kept(event["fields"], target)
    if "phase" in event:
        tag = {"begin": "#Start ", "end": "#Stop "}[event["phase"]]
        name = tag + name.removesuffix("_" + event["phase"])
    return "#Start " * is_span + name + "".join(f" {field}=%s" for field in fields)


def check_heph_event(before, after):
    ids = {name: value for name, value in before["context"].items() if name in after["context"]}
    moved = {f"context.{name}": value for name, value in before["context"].items()
             if name not in ids}
    moved |= {f"event.{name}": before[name] for name in ("level", "message") if name in before}
    assert as_kept(after["fields"], "heph") == as_kept(before["fields"] | moved, "heph")
    assert ids.items() <= after["context"].items()
    assert after.get("duration") == before.get("duration")


def check_event(source, target, before, after):
    assert (after["time"], after["name"]) == (before["time"], name_in(target, source, before))
    if target == "heph":
        return check_heph_event(before, after)
    assert as_kept(after["fields"], target) == as_kept(before["fields"], target)
    assert as_kept(before["context"], target).items() <= after["context"].items()
    assert target == "ctf1.6" or after.get("level") == before.get("level")
    if "message" in before:
        shown = after.get("message") or after["context"].get("message", after["name"])
        assert shown == before["message"]


def read_apart(*words):
    """The events, and the count of those that were lost."""
    lines = read("--losses", *words)[0]
    return [line for line in lines if "name" in line], sum(line.get("count", 0) for line in lines)


def check_conversion(source, path, target, output):
    convert(path, output, target)
    before, lost = read_apart(*["--spans"] * (target == "heph"), path)
    after, lost_after = read_apart(output)
    if target != "heph" and "duration" in before[0]:
        ends = [item for item in after if re.search("^#Stop |_end$", item["name"])]
        assert [item["time"] for item in ends] == sorted(
            item["time"] + item["duration"] for item in before)
        after = [item for item in after if item not in ends]
    assert len(after) == len(before)
    for old, new in zip(before, after):
        check_event(source, target, old, new)
    assert lost_after == lost


@pytest.mark.parametrize("first", STORED)
@pytest.mark.parametrize("origin, make", [
    ("ctf2", random_ctf), ("heph", random_heph), ("modmed-json", random_modmed)])
def test_random_events_pass_through_every_pair(tmp_path, origin, make, first):
    expected = make(random.Random(first), tmp_path / "origin")
    assert [item["fields"] for item in read(tmp_path / "origin")[0]] == expected
    check_conversion(origin, tmp_path / "origin", first, tmp_path / "first")
    for second in STORED:
        check_conversion(first, tmp_path / "first", second, tmp_path / second)
    if origin == "heph" and first != "ctf1.6":
        spans = [sorted((item["time"], item["name"], item["duration"]) for item in read(path)[0])
                 for path in (tmp_path / "origin", tmp_path / "heph")]
        assert [span[:2] for span in spans[0]] == [span[:2] for span in spans[1]]
        assert sum(span[2] for span in spans[0]) == sum(span[2] for span in spans[1])
