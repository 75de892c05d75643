"""Real traces are damaged at random, and every event of every untouched packet must come out.

SPUR_MORE_TRACES may name further directories of LTTng traces, with colons between them.
"""
import json
import os
import random
import shutil
import subprocess
from collections import Counter, namedtuple
from pathlib import Path

import pytest

from conftest import BUILD, run
from converting import MODMED, convert
from random_traces import random_heph, random_modmed
from recording import SPUR, program
from traces import packets, read, write

MORE = [Path(path) for path in os.environ.get("SPUR_MORE_TRACES", "").split(":") if path]
FORMS = {"recorded": None, "ctf2": ["ctf2", "--checksum=crc32"], "ctf2-prop": ["ctf2-prop"],
         "ctf1.6": ["ctf1.6", "--compress=zstd"]}
Packet = namedtuple("Packet", "name begin end events")


def lines_of(trace, status, *words):
    events, complaints = read(trace, *words, status=status)
    return Counter(json.dumps({**item, "trace": 0, "stream": 0}) for item in events), complaints


def find_packets(trace, scratch):
    """Each packet starts with the same magic number and four more bytes, and is read alone."""
    scratch.mkdir()
    for path in sorted(trace.iterdir()):
        data = path.read_bytes() if path.is_file() and path.name != "metadata" else b""
        begin = 0
        for rest in data.split(data[:8])[1:] if data else []:
            (scratch / "packet").write_bytes(data[:8] + rest)
            events, _ = lines_of(scratch, 0, "--metadata", trace / "metadata")
            yield Packet(path.name, begin, begin + 8 + len(rest), events)
            begin += 8 + len(rest)


@pytest.fixture(scope="module", params=[*FORMS, *MORE], ids=lambda form: Path(form).name)
def intact(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("intact")
    if request.param in FORMS:
        trace = folder / "recorded"
        run(SPUR, "record", "-o", trace, "--blocking", "--packet-size=4K", program("writers"),
            "bursts", 1, 2500, input="\n" * 9)
        if FORMS[request.param]:
            convert(trace, trace := folder / "converted", *FORMS[request.param])
    else:
        trace = next(request.param.rglob("metadata")).parent
    found = list(find_packets(trace, folder / "alone"))
    assert sum((packet.events for packet in found), Counter()) == lines_of(trace, 0)[0] != Counter()
    return trace, found


def damage(data, packet, chance):
    """Returns the new bytes, and which of the old ones are gone or changed."""
    at = packet.begin + chance.randrange(
        min(chance.choice([100, 1 << 30]), packet.end - packet.begin))
    size = chance.choice([1, 8, 64, 5000])
    patch = chance.choice([bytes(size), b"\xff" * size, chance.randbytes(size)])
    kind = chance.choice(["patch"] * 3 + ["flip"] * 3 + ["cut", "insert", "drop"])
    if kind == "flip":
        size, patch = 1, bytes([data[at] ^ 1 << chance.randrange(8)])
    if kind == "cut":
        return data[:at], range(at, len(data))
    if kind == "insert":
        return data[:at] + patch + data[at:], range(at, at + 1)
    return data[:at] + patch * (kind != "drop") + data[at + size:], range(at, at + size)


def test_untouched_packets_come_out_unchanged(intact, tmp_path):
    trace, found = intact
    shutil.copytree(trace, tmp_path / "hurt", copy_function=shutil.copyfile)
    for seed in range(int(os.environ.get("SPUR_DAMAGE_ROUNDS", 60))):
        chance = random.Random(seed)
        name = (target := chance.choice(found)).name
        data, hurt = damage((trace / name).read_bytes(), target, chance)
        (tmp_path / "hurt" / name).write_bytes(data)
        lines, _ = lines_of(tmp_path / "hurt", None)
        for packet in found:
            is_touched = packet.name == name and packet.begin < hurt.stop and (
                hurt.start < packet.end)
            assert is_touched or not packet.events - lines, (seed, packet[:3], hurt)
        shutil.copyfile(trace / name, tmp_path / "hurt" / name)


@pytest.mark.parametrize("target", ["heph", *MODMED])
def test_a_file_cut_anywhere_gives_whole_events_only(tmp_path, target):
    chance = random.Random(1)
    (random_heph if target == "heph" else random_modmed)(chance, tmp_path / "source")
    convert(tmp_path / "source", path := tmp_path / "file", target)
    data, whole, count = path.read_bytes(), lines_of(path, 0)[0], 0
    for size in sorted(chance.sample(range(1, len(data) - 2), 40)):
        path.write_bytes(data[:size])
        lines, complaints = lines_of(path, None)
        in_doubt = "may be cut short" in "".join(complaints)
        assert sum((lines - whole).values()) <= in_doubt and sum(lines.values()) >= count, size
        assert complaints or target in ("heph", "modmed-tsv"), size
        count = sum(lines.values())
    assert count > sum(whole.values()) * 0.8


@pytest.mark.parametrize("target", ["ctf1", "heph", "modmed-json", "modmed-cbor"])
@pytest.mark.parametrize("change, said, status", [
    (lambda path: os.truncate(path, path.stat().st_size // 2), "shrank", 1),
    (lambda path: os.truncate(path, path.stat().st_size + 9), "grew", 0),
    (os.unlink, "deleted", 0)], ids=["truncated", "grown", "deleted"])
def test_a_file_that_changes_while_it_is_read(tmp_path, target, change, said, status):
    """The command waits on its full pipe long before it has read half."""
    convert(write(tmp_path / "in", s0=packets(range(150_000), 5000)), tmp_path / "out", target)
    with subprocess.Popen([BUILD / "spur", "--threads=1", tmp_path / "out"], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline()
        change(tmp_path / "out/s0" if target == "ctf1" else tmp_path / "out")
        count, complaints = 1 + len(process.stdout.readlines()), process.stderr.read()
    assert said in complaints and process.returncode == status
    assert count == 150_000 or status == 1 and 60_000 < count < 80_000
