"""Flight mode, snapshots, groups, and limits on sizes."""
import json
import re
import signal

import pytest
from recording import (SPUR, Trace, both_writers, converse, counts, finished, is_unbroken,
                       on_one_cpu, program, read_json, record, sessions, wait_until)

FLIGHT = ["--flight", "--buffer-size=64K"]


@both_writers
@pytest.mark.parametrize("death", [0, signal.SIGKILL, signal.SIGSEGV])
def test_the_newest_events_are_written_at_the_end(tmp_path, writer, death):
    trace = record(tmp_path, program("steered"), "flood", 50000, int(death), options=FLIGHT,
                   env={**writer, "ASAN_OPTIONS": "handle_segv=0"}, cwd=tmp_path,
                   status=death and 128 + death, preexec_fn=on_one_cpu)
    [numbers] = trace.numbers().values()
    assert is_unbroken(numbers) and numbers[-1] == 49999 and 2800 < len(numbers) < 3300
    assert len(numbers) + trace.lost == 50001


def test_nothing_is_written_until_a_snapshot(tmp_path, spur):
    def files():
        return {path: path.stat().st_size for path in tmp_path.rglob("*")}

    with converse(SPUR, "record", "-o", tmp_path, *FLIGHT, program("writers"), "bursts", 2, 9000,
                  prepare=on_one_cpu) as talk:
        talk.meet()
        spur("enable", tmp_path)
        before = files()
        talk.advance()
        [session] = sessions(tmp_path)
        assert files() == before
        assert spur("snapshot", tmp_path).stdout == f"{tmp_path}/snapshot-1\n"
        assert finished(tmp_path, talk.finish()).numbers()[0][-1] == 17999
    snapshot = Trace(tmp_path / "snapshot-1")
    assert snapshot.numbers()[0] == list(range(snapshot.lost, 9000))
    [buffer] = session["buffers"]
    assert (buffer["written"], buffer["overwritten"], buffer["lost"]) == (9000, snapshot.lost, 0)
    spur("record", "--force", "-o", tmp_path, "true")
    assert [path.name for path in tmp_path.iterdir()] == ["metadata"]


@both_writers
@pytest.mark.parametrize("size", ["8K", "64K"])
def test_snapshots_of_busy_writers_are_whole(tmp_path, spur, writer, size):
    with converse(SPUR, "record", "-o", tmp_path, "--flight", "--buffer-size", size,
                  program("steered"), "busy", env=writer) as talk:
        talk.meet()
        wait_until(lambda: "flight" in spur("sessions", tmp_path).stdout)
        paths = [spur("snapshot", tmp_path).stdout.strip() for _ in range(6)]
        talk.finish()
    for path in paths:
        trace = Trace(path)
        # A thread that changes CPU leaves part of its events in a ring that forgets sooner.
        for numbers in trace.numbers().values():
            assert is_unbroken(numbers) if writer else numbers == sorted(set(numbers))
    assert trace.events


def test_a_trigger_and_a_call_take_snapshots(tmp_path, spur):
    path = tmp_path / "trace"
    with converse(SPUR, "record", "-o", path, "--flight", "--trigger",
                  'name == "test:count" && number == 2', program("steered"), "rounds") as talk:
        talk.meet()
        for _ in range(3):
            talk.advance()
        wait_until((path / "snapshot-1").exists)
        talk.advance()
        talk.finish()
    assert Trace(path / "snapshot-1").numbers()[1] == [0, 1, 2]
    assert len(list(path.glob("*snapshot*"))) == 1

    spur("record", "--force", "-o", path, "--flight", program("logs"))
    assert read_json(path / "snapshot-1") == [
        {**event, "trace": f"{path}/snapshot-1"} for event in read_json(path)]


def test_only_a_flight_recorder_takes_snapshots(tmp_path, spur):
    with converse(SPUR, "record", "-o", tmp_path, program("steered"), "rounds") as talk:
        talk.meet()
        assert "--flight" in spur("snapshot", tmp_path, status=1).stderr
        talk.finish()


@both_writers
@pytest.mark.parametrize("group", ["init:*", "none,init:ready,size=8K,mode=blocking"])
def test_a_group_outlives_a_flood(tmp_path, writer, group):
    trace = record(tmp_path, program("steered"), "flood", 50000, env=writer,
                   options=[*FLIGHT, "--group", group])
    assert trace.events[0].name == "init:ready" and trace.lost
    assert len(trace.events) + trace.lost == 50001


def test_a_group_has_a_size_of_its_own(tmp_path):
    trace = record(tmp_path, program("steered"), "flood", 50000, preexec_fn=on_one_cpu,
                   options=[*FLIGHT, "--group", "test:*,size=16K"])
    # An event takes 20 bytes, and one packet of 4K may be nearly empty.
    assert (11 << 10) < 20 * len(trace.numbers()[0]) < (16 << 10)


@both_writers
def test_a_thread_keeps_its_order_across_cpus_and_groups(tmp_path, writer):
    trace = record(tmp_path, program("steered"), "wander", 20000, env=writer,
                   options=["--blocking", "--group", "test:detail"])
    assert trace.numbers() == {0: list(range(20000))}


def test_sizes_of_events_and_packets(tmp_path, spur):
    def sizes(name, first, *options):
        done = spur("record", "-o", tmp_path / name, *options, program("writers"), "sizes", first,
                    first + 3)
        assert "too large" in done.stderr
        return [len(event["fields"]["text"]) for event in read_json(tmp_path / name, "--limit=9")]

    # The other fields take 20 bytes.
    assert sizes("limited", 1003, "--max-event-size=1K") == [1003, 1004, 1]
    assert counts(tmp_path / "limited") == (3, 3)
    assert sizes("large", 600000, "--packet-size=1M") == [*range(600000, 600004), 1]


@both_writers
def test_the_oldest_files_make_way(tmp_path, spur, writer):
    done = spur("record", "-o", tmp_path, "--blocking", "--buffer-size=64K", "--max-disk=200K",
                program("steered"), "flood", 100000, env=writer, preexec_fn=on_one_cpu)
    assert 150_000 < sum(p.stat().st_size for p in tmp_path.rglob("*") if p.is_file()) <= 200 << 10
    numbers = [event["fields"]["number"] for event in read_json(tmp_path)]
    assert is_unbroken(numbers) and numbers[-1] == 99999
    assert int(re.search(r"the oldest (\d+)", done.stderr)[1]) + len(numbers) == 100001
    assert json.loads(spur("check", "--json", tmp_path).stdout)["discarded_packets"]


def test_snapshots_keep_to_the_limit(tmp_path, spur):
    with converse(SPUR, "record", "-o", tmp_path, *FLIGHT, "--max-disk=200K", program("writers"),
                  "bursts", 1, 9000, prepare=on_one_cpu) as talk:
        talk.meet()
        talk.advance()
        spur("snapshot", tmp_path)
        assert "--max-disk" in spur("snapshot", tmp_path, status=1).stderr
        assert finished(tmp_path, talk.finish()).numbers()[0][-1] == 8999
