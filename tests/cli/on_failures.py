"""Each allocation and each write fails in turn: an error or the right result, and nothing left."""
import itertools
import random
import shutil

import pytest

import querying
from conftest import BUILD, run
from converting import STORED, convert, events, files_below
from foreign_files import Kernel, perfetto_sample
from proofs import HEADER_BYTES, flip, packets_of, record_counts, stream_of
from random_traces import random_heph
from traces import HEAD, ZEPHYR, index_of, packets, patched, write, zephyr_tick

FOREIGN = ["a.jsonl", "a.chrome.json", "pftrace", "dat", "dat.gz"]
# Reading is tried on each format, so the other commands may pass over the calls that open a trace.
READING = [["cat", source] for source in [*STORED, "damaged", "serial", "sealed", "recorded",
                                          *FOREIGN]]
ASKING = [
    ["info", "--json", "ctf"], ["check", "--json", "--threads=2", "ctf"],
    ["cat", "--to=jsonl", "--threads=2", '--where=id > 1 || path ~ "/*"', "ctf"],
    ["stats", "--by=name", "--of=id", "ctf"], ["spans", "--slowest=2", "ctf"], ["state", "ctf"],
    ["stats", "--rule=* => a[field/id] = 1", "--by=state(a[id])", "--sort=count:asc", "ctf"]]
WRITING = [["convert", "ctf", "-o", "out", f"--to={target}", *more] for target, *more in [
    ["ctf2"], ["ctf1", "--event=*", "--compress=zstd"], ["heph"], ["modmed-json"], ["modmed-cbor"],
    ["modmed-tsv"], ["modmed-xml"], ["csv"], ["parquet"], ["perfetto"], ["chrome"]]]
WRITING.append(["convert", "recorded", "-o", "out"])


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, at = tmp_path_factory.mktemp("inputs"), querying.at
    querying.make(folder / "ctf", [
        at(1, "shop:request", 7, "/api/x", -3), at(2, "shop:query_begin", 20),
        at(3, "shop:log", 2, "a"), at(4, "shop:query_end"), at(5, "shop:reply", 7, 3, 0.5, cpu=1),
        at(7, "shop:login", 1, "u")], 2, 2)
    for target in STORED:
        convert(folder / "ctf", folder / target, target)
    convert(folder / "ctf", folder / "sealed", "ctf1", "--compress=gzip", "--checksum=md5")
    for name in FOREIGN[:2]:
        run(BUILD / "spur", "convert", folder / "ctf", "-o", folder / name)
    (folder / "pftrace").write_bytes(perfetto_sample())
    (folder / "dat").write_bytes(Kernel().sample())
    run("gzip", "-k", folder / "dat")
    (folder / "heph").unlink()
    random_heph(random.Random(1), folder / "heph")
    stream = packets(range(9), 3, size=256)
    write(folder / "damaged", s0=[stream[0], patched(stream[1], HEAD.size, b"c"), b"x", stream[2]])
    (folder / "damaged/index").mkdir()
    (folder / "damaged/index/s0.idx").write_bytes(index_of(stream))
    ticks = [zephyr_tick(1000 + n, n) for n in range(30)]
    write(folder / "serial", ZEPHYR[:-5], s0=[*ticks[:20], b"\7\7\7", *ticks[20:]])
    path = stream_of(record_counts(folder / "recorded", count=700))
    flip(path, packets_of(path)[1][0] + HEADER_BYTES)
    path.write_bytes(path.read_bytes()[:packets_of(path)[-1][0]])
    return folder


def attempt(folder, words, **failing):
    """What came of it, and what it left in its directory."""
    done = run(BUILD / "spur-failing", *words, *["--threads=1"] * ("--threads=2" not in words),
               cwd=folder, status=None,
               env={"XDG_CACHE_HOME": "/dev/null", **{k: str(v) for k, v in failing.items()}})
    out = folder / "out"
    made = out.exists() and (
        (events(out) if (out / "metadata").exists() else files_below(out))
        if out.is_dir() else out.read_bytes())
    shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)
    return done, made


def fail_each(inputs, folder, words, kind, first=1):
    for item in inputs.iterdir():
        (folder / item.name).symlink_to(item)
    before = sorted(folder.iterdir())
    clean, expected = attempt(folder, words)
    for number in itertools.count(first):
        done, made = attempt(folder, words, **{kind: number})
        if "injected\n" not in done.stderr:
            return number - first
        assert done.returncode in (0, 1) and sorted(folder.iterdir()) == before, (number, done)
        is_same = (done.returncode, done.stdout, made) == (clean.returncode, clean.stdout, expected)
        assert is_same or (done.returncode == 1 and made in (False, expected) and any(
            cause in done.stderr for cause in ("memory", "No space left"))), (number, done)


@pytest.fixture(scope="module")
def opening_allocations(inputs):
    """Nearly as many as it takes to open the trace."""
    return next(number for number in itertools.count(5, 5) if "injected" not in attempt(
        inputs, ["check", "--limit=0", "ctf"], FAIL_ALLOCATION=number + 25)[0].stderr)


@pytest.mark.parametrize("words", READING, ids=" ".join)
def test_allocations_of_reading(inputs, tmp_path, words):
    assert fail_each(inputs, tmp_path, words, "FAIL_ALLOCATION") > 10


@pytest.mark.parametrize("words", ASKING + WRITING, ids=" ".join)
def test_allocations_of_the_other_commands(inputs, opening_allocations, tmp_path, words):
    assert fail_each(inputs, tmp_path, words, "FAIL_ALLOCATION", opening_allocations) > 3


@pytest.mark.parametrize("words", [["cat", "ctf"], *ASKING, *WRITING], ids=" ".join)
def test_writes(inputs, tmp_path, words):
    assert fail_each(inputs, tmp_path, words, "FAIL_WRITE") > 0
