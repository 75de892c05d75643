"""Snapshots of one flight recording, and copies of one trace, give each event once."""
import itertools
import re
import shutil

import pytest
from recording import SPUR, both_writers, converse, on_one_cpu, program, wait_until
from traces import read, report


def take_snapshots(spur, path, count, burst, *options, env=None):
    """One after each burst of events but the last, which only the recording itself has."""
    with converse(SPUR, "record", "-o", path, "--flight", "--buffer-size=64K", *options,
                  program("writers"), "bursts", count + 1, burst, prepare=on_one_cpu,
                  env=env) as talk:
        talk.meet()
        for _ in range(count):
            talk.advance()
            spur("snapshot", path)
        talk.advance()
        talk.finish()
    return [*(path / f"snapshot-{number + 1}" for number in range(count)), path]


def numbers(*words):
    events, complaints = read(*words)
    assert all("discarded" in line for line in complaints), complaints
    return [event["fields"]["number"] for event in events]


@both_writers
@pytest.mark.parametrize("burst", [10, 1200, 9000])
def test_each_event_is_given_once_or_lost_once(spur, tmp_path, writer, burst):
    paths = take_snapshots(spur, tmp_path / "t", 3, burst, env=writer)
    own = {path: numbers(path) for path in paths}
    for chosen in [*itertools.combinations(paths, 2), paths, paths[::-1]]:
        expected = sorted({number for path in chosen for number in own[path]})
        assert numbers(*chosen) == expected
        lost = expected[-1] + 1 - len(expected)
        for found in (report("check", *chosen), report("stats", *chosen)):
            assert (found["events"], found["discarded_events"], found["discarded_packets"],
                    found["complete"]) == (len(expected), lost, 0, not lost)
        assert report("info", *chosen)["discarded_events"] == lost
    assert sorted(number for shard in range(3)
                  for number in numbers(*paths, "--shard", f"{shard}/3")) == expected
    middle = read(*paths)[0][len(expected) // 2]
    assert numbers(*paths, f"--begin={middle['time'] // 10**9}.{middle['time'] % 10**9:09}") == [
        number for number in expected if number >= middle["fields"]["number"]]
    spur("convert", *paths, "-o", tmp_path / "joined")
    assert numbers(tmp_path / "joined") == expected
    assert report("check", tmp_path / "joined")["discarded_events"] == lost


@pytest.mark.parametrize("options", [[], ["--to=ctf2"]])
def test_moved_snapshots_and_their_copies(spur, tmp_path, options):
    paths = take_snapshots(spur, tmp_path / "t", 2, 2000, *options)
    for name, path in zip("cab", [paths[0], paths[1], paths[0]], strict=True):
        shutil.copytree(path, tmp_path / "kept" / name)
    assert numbers(tmp_path / "kept") == numbers(tmp_path / "kept", paths[1]) == list(range(4000))


@both_writers
def test_snapshots_of_busy_writers(spur, tmp_path, writer):
    with converse(SPUR, "record", "-o", tmp_path, "--flight", "--buffer-size=64K",
                  program("steered"), "busy", env=writer) as talk:
        talk.meet()
        wait_until(lambda: "flight" in spur("sessions", tmp_path).stdout)
        paths = [tmp_path, *(spur("snapshot", tmp_path).stdout.strip() for _ in range(3))]
        talk.finish()

    def counts(*inputs):
        return [tuple(event["fields"].values()) for event in read(*inputs)[0]]

    assert sorted(counts(*paths)) == sorted({each for path in paths for each in counts(path)})
    joined, last = report("check", *paths), report("check", tmp_path)
    assert (joined["events"] + joined["discarded_events"]
            == last["events"] + last["discarded_events"])
    assert all("discarded" in warning for warning in joined["warnings"])


def test_a_loss_lies_between_the_snapshots(spur, tmp_path):
    first, second = take_snapshots(spur, tmp_path / "t", 1, 9000)
    before, after = read(first)[0][-1], read(second)[0][0]
    loss = [item for item in read(first, second, "--losses")[0] if "loss" in item][-1]
    assert before["time"] <= loss["time"] < loss["end"] <= after["time"]
    assert loss["count"] == after["fields"]["number"] - 9000


def test_two_recordings_stay_apart_though_their_metadata_is_alike(spur, tmp_path):
    """As it can be for two sessions of one process."""
    one, other = (take_snapshots(spur, tmp_path / name, 0, 10)[0] for name in "ab")
    text = (other / "metadata").read_text()
    for pattern in r"command_pid = \d+", r"offset_s = \d+", r"offset = \d+":
        text = re.sub(pattern, re.search(pattern, (one / "metadata").read_text())[0], text)
    (other / "metadata").write_text(text)
    assert len(report("info", one, other)["traces"]) == 2
    assert numbers(one, other) == 2 * list(range(10))


def test_a_whole_snapshot_does_not_vouch_for_an_unfinished_recording(spur, tmp_path):
    snapshot, trace = take_snapshots(spur, tmp_path / "t", 1, 10)
    lines = (trace / "metadata").read_text().splitlines(keepends=True)
    (trace / "metadata").write_text("".join(line for line in lines if '"closed"' not in line))
    assert not report("check", snapshot, trace)["complete"]


def test_spans_count_once(spur, tmp_path):
    with converse(SPUR, "record", "-o", tmp_path, "--flight", program("spans"), "held", 0) as talk:
        talk.meet()
        for _ in range(2):
            spur("snapshot", tmp_path)
        talk.finish()
    found = report("spans", tmp_path, *tmp_path.glob("snapshot-*"))
    assert (found["spans"], found["unmatched_begins"], found["complete"]) == (1, 0, True)
