"""--follow on files and pipes that grow."""
import os
import random
import socket
import subprocess
import time

import pytest

import heph_packets as heph
import querying
from converting import MODMED, convert
from following import Live, append, following
from test_spans_random import metadata, record_trace, run_program
from traces import (
    EPOCH_NS, HEAD, ZEPHYR, ctf1, event, packet, packets, patched, read, report, write, zephyr_tick)

CAT = ["cat", "--follow", "--to=jsonl"]


def numbers_of(events):
    return [item["fields"]["n"] for item in events]


def test_events_wait_for_the_mark_and_come_in_order(tmp_path):
    live = Live(tmp_path)
    write(tmp_path, s0=packet([1, 4, 7]))
    live.mark(1)
    with following(*CAT, tmp_path) as follower:
        assert follower.numbers(1) == [1]
        append(tmp_path / "s1", packet([2, 5], stream=1))
        live.mark(5)
        assert follower.numbers(3) == [2, 4, 5]
        append(tmp_path / "metadata", b"event { name = new; id = 2; fields := struct { u8 n; }; };")
        append(tmp_path / "s1", packet([event(2, 6, b"\6"), 9], stream=1, sequence=1))
        live.mark(7)
        assert [item["name"] for item in follower.take(2)] == ["new", "app:tick"]
        live.end()
        rest, complaints = follower.finish()
    assert (numbers_of(rest), complaints) == ([9], [])


@pytest.mark.parametrize("seed", range(3))
def test_following_gives_what_reading_afterwards_does(tmp_path, seed):
    """Files grow by arbitrary pieces, with losses and damage among them."""
    chance, live = random.Random(seed), Live(tmp_path)
    write(tmp_path)
    with following(*CAT, "--losses", "--where=n % 5 != 0", tmp_path) as follower:
        for turn in range(25):
            for stream in range(3):
                times = sorted(chance.sample(range(turn * 300 + stream + 3, turn * 300 + 300, 3),
                                             9))
                data = packet(times, stream, turn, discarded=turn // 7, size=256)
                if (turn, stream) == (11, 1):
                    data = patched(data, HEAD.size + 28, b"\x63")
                cut = chance.randrange(len(data))
                for piece in data[:cut], data[cut:]:
                    append(tmp_path / f"s{stream}", piece)
                    time.sleep(chance.choice([0, 0, 0, 0.02]))
            live.mark(turn * 300 + chance.randrange(300))
        live.end()
        lines, complaints = follower.finish(1)
    expected, said = read("--losses", "--where=n % 5 != 0", tmp_path, status=1)
    assert [item for item in lines if "name" in item] == [i for i in expected if "name" in i]
    assert len(lines) == len(expected) and sorted(map(str.strip, complaints)) == sorted(said)


def test_text_goes_on_from_the_event_before(spur, tmp_path):
    live = Live(tmp_path)
    write(tmp_path, s0=packet([10, 25]))
    live.mark(10)
    with following("cat", "--follow", "--clock-gmt", tmp_path) as follower:
        first = follower.lines.get(timeout=60)
        live.end()
        assert (first + follower.lines.get(timeout=60)).decode() == spur(tmp_path).stdout


def test_rotated_files_that_are_deleted_behind_the_reader(tmp_path):
    live = Live(tmp_path)
    write(tmp_path)
    with following(*CAT, tmp_path) as follower:
        for turn in range(5):
            append(tmp_path / f"s0_{turn}", packet([2 * turn, 2 * turn + 1], sequence=turn))
            live.mark(2 * turn + 1)
            assert follower.numbers(2) == [2 * turn, 2 * turn + 1]
            (tmp_path / f"s0_{turn - 1}").unlink(missing_ok=True)
        (tmp_path / "s0_4").unlink()
        append(tmp_path / "s0_9", packet([50], sequence=9))
        live.end()
        rest, (warning,) = follower.finish()
    assert numbers_of(rest) == [50] and "events may be missing" in warning


def test_packets_that_were_read_are_not_counted_as_lost_once_they_are_deleted(tmp_path):
    live = Live(tmp_path)
    write(tmp_path, s0=packet([], begin=1, end=1),
          s0_1=b"".join(packet([10 * n], sequence=n) for n in range(1, 6)))
    live.mark(50)
    with following(*CAT, "--losses", tmp_path) as follower:
        assert follower.numbers(5) == [10, 20, 30, 40, 50]
        (tmp_path / "s0_1").unlink()
        append(tmp_path / "s0_3", packet([80], sequence=8))
        live.end()
        loss, last = follower.finish()[0]
    assert (loss["loss"], loss.get("count") or 0, last["fields"]["n"]) == ("packets", 0, 80)


def test_an_idle_writer_does_not_hold_up_another(tmp_path):
    idle, busy = Live(tmp_path / "a"), Live(tmp_path / "b")
    write(tmp_path / "a", ctf1(uuid=2), s0=packet([2], uuid=2))
    write(tmp_path / "b", s0=packet([1, 3, 90]))
    idle.mark(2), busy.mark(90)
    with following(*CAT, tmp_path) as follower:
        assert follower.numbers(4) == [1, 2, 3, 90]
        idle.end(), busy.end()
        assert follower.finish() == ([], [])


def test_a_writer_with_no_mark_is_shown_at_once_and_late_events_are_told(tmp_path):
    with following(*CAT, tmp_path / "later") as follower:
        assert "No such file or directory; still following" in follower.complaint()
        write(tmp_path / "later", s0=packet([5]))
        assert follower.numbers(1) == [5]
        append(tmp_path / "later/s1", packet([3], stream=1))
        assert follower.numbers(1) == [3] and "out of order" in follower.complaint()


@pytest.mark.parametrize("words, expected", [
    (["--limit=3"], [10, 20, 30]), (["--begin=+15ns", "--end=+35ns"], [30, 40])], ids=str)
def test_it_ends_once_it_has_all_that_was_asked_for(tmp_path, words, expected):
    live = Live(tmp_path)
    write(tmp_path, s0=packets([10, 20, 30], 1))
    live.mark(30)
    with following(*CAT, *words, tmp_path) as follower:
        append(tmp_path / "s0", packet([40, 50], sequence=3))
        live.mark(50)
        assert numbers_of(follower.finish()[0]) == expected


@pytest.mark.parametrize("target", MODMED)
def test_modmed_that_grows_by_pieces(tmp_path, target):
    convert(write(tmp_path / "in", s0=packet(range(100_001, 100_021))), tmp_path / "whole", target)
    data = (tmp_path / "whole").read_bytes()
    append(tmp_path / "log", data[:len(data) // 2])
    with following(*CAT, tmp_path / "log") as follower:
        first = follower.numbers(1)
        for at in range(len(data) // 2, len(data), 61):
            append(tmp_path / "log", data[at:at + 61])
            time.sleep(0.01)
        assert first + follower.numbers(19) == [*range(100_001, 100_021)]
        assert follower.interrupt() == ([], [])


def test_heph_events_come_as_they_end(tmp_path):
    outer = heph.span(1, 9, name="outer", counter=3)
    append(tmp_path / "t", heph.epoch(EPOCH_NS), heph.span(2, 3, name="inner"), outer[:20])
    with following(*CAT, tmp_path / "t") as follower:
        assert follower.take(1)[0]["time"] == EPOCH_NS + 2
        append(tmp_path / "t", outer[20:])
        assert follower.take(1)[0]["time"] == EPOCH_NS + 1
        assert "discarded 2 events" in follower.complaint()


def test_a_pipe_with_no_packets(tmp_path):
    (tmp_path / "metadata").write_text(ZEPHYR)
    (tmp_path / "tmp").mkdir()
    with following(*CAT, "--metadata", tmp_path / "metadata", "-", stdin=subprocess.PIPE, bufsize=0,
                   env={"TMPDIR": tmp_path / "tmp"}) as follower:
        data = b"".join(zephyr_tick(n * 3 * 10**9, n) for n in range(1, 5))
        for n in range(3):
            follower.process.stdin.write(data[(10 * n + 3) * (n > 0):10 * n + 13])
            assert follower.take(1)[0]["time"] == (n + 1) * 3 * 10**9
        follower.process.stdin.close()
        rest, (error,) = follower.finish(1)
    assert rest == [] and "past the end of the file" in error
    assert not list((tmp_path / "tmp").iterdir())


def test_stats_and_spans_give_whole_answers(spur, tmp_path):
    at, live = querying.at, Live(tmp_path)
    querying.make(tmp_path, [at(10, "shop:query_begin", 1), at(30, "shop:query_end"),
                             at(40, "shop:query_begin", 1), at(90, "shop:query_end")], each=3)
    live.mark(40)
    with following("stats", "--follow", "--json", tmp_path) as stats, \
            following("spans", "--follow", "--json", tmp_path) as spans:
        assert stats.take(1)[0]["events"] == 3
        assert [(a["spans"], a["unmatched_begins"]) for a in spans.take(1)] == [(1, 1)]
        live.mark(90)
        assert stats.take(1)[0]["events"] == 4
        assert spans.take(1)[0]["names"][0]["total"] == 70
        live.end()
        assert stats.finish()[1] == spans.finish()[1] == []


def test_a_begin_that_was_given_up_stays_among_the_open(tmp_path):
    live = Live(tmp_path)
    querying.make(tmp_path, [querying.at(time, "shop:request", 1, "", 0) for time in range(1, 7)])
    live.mark(3)
    with following("spans", "--follow", "--json", "--pair=shop:request,shop:reply", "--key=id",
                   "--fan-out", tmp_path) as spans:
        assert spans.take(1)[0]["open"][0]["count"] == 3
        live.mark(6)
        assert spans.take(1)[0]["open"][0]["count"] == 6
        live.end()


def figures_of(answer):
    return {key: value for key, value in answer.items() if key != "warnings"}


@pytest.mark.parametrize("seed", range(4))
def test_answers_that_build_on_each_other_equal_fresh_ones(tmp_path, seed):
    chance, whole, grown = random.Random(seed), tmp_path / "whole", tmp_path / "grown"
    streams, records, _ = record_trace(
        chance, run_program(chance, 2000, seed > 1), seed % 2, 0.05, 0)
    write(whole, metadata(seed % 2), **streams)
    write(grown, metadata(seed % 2), **streams)
    live, words = Live(grown), ["--by=name", "--by=vtid", "--of=n"]
    slowest = ["--slowest=4"] * (seed % 4 in (1, 2))
    live.mark(records[0].time)
    with following("stats", "--follow", "--json", *words, grown) as stats, \
            following("spans", "--follow", "--json", *slowest, grown) as spans:
        for count in [*range(100, len(records), 250), len(records)]:
            live.mark(records[count - 1].time)
            answer = stats.until(lambda found, count=count: found["events"] == count)
            fresh = report("stats", *words, whole, "--limit", count)
            assert (answer["groups"], answer["total"]) == (fresh["groups"], fresh["total"])
        live.end()
        assert figures_of([answer, *stats.finish()[0]][-1]) == figures_of(
            report("stats", *words, whole))
        assert figures_of(spans.finish()[0][-1]) == figures_of(report("spans", *slowest, grown))


def test_an_answer_does_not_read_again_what_it_has(tmp_path):
    at, live = querying.at, Live(tmp_path)
    querying.make(tmp_path, [at(10 * n, ("shop:lock_begin", "shop:lock_end")[n % 2])
                             for n in range(100)], each=3)
    live.mark(900)
    with following("stats", "--follow", "--json", tmp_path) as stats, \
            following("spans", "--follow", "--json", "--slowest=2", tmp_path) as spans:
        assert (stats.take(1)[0]["events"], spans.take(1)[0]["spans"]) == (91, 45)
        with open(tmp_path / "cpu0", "r+b") as file:
            file.write(bytes(1000))
        live.mark(990)
        assert (stats.take(1)[0]["events"], spans.take(1)[0]["spans"]) == (100, 50)


def test_ended_traces_are_left_alone_until_they_change(tmp_path):
    def sender(name, uuid, *times):
        trace = write(tmp_path / name, ctf1(uuid, env={"tracer_name": "spur"}),
                      s0=[packet(times, uuid=uuid)])
        os.utime(trace, ns=(10**18 + 1,) * 2)
        return trace

    live, old, _ = Live(tmp_path), sender("old", 1, 1, 2), sender("older", 2, 3)
    with following("cat", "--follow", "--to=jsonl", tmp_path) as cat, \
            following("stats", "--follow", "--json", tmp_path) as stats:
        assert cat.numbers(3) == [1, 2, 3] and stats.take(1)[0]["events"] == 3
        for n in 4, 5:
            sender(f".new{n}", n, n).rename(tmp_path / f"new{n}")
            assert cat.numbers(1) == [n] and stats.take(1)[0]["events"] == n
        # Rewriting a file in place leaves its directory's time as it is.
        text = (old / "metadata").read_text()
        (old / "metadata").write_text("/* CTF 1.8 */ nonsense")
        sender(".new6", 6, 6).rename(tmp_path / "new6")
        assert cat.numbers(1) == [6] and stats.take(1)[0]["events"] == 6
        (old / "metadata").write_text(text)
        append(old / "s0", packet([7], sequence=1))
        Live(old).end()
        os.utime(old)
        assert cat.numbers(1) == [7] and stats.take(1)[0]["events"] == 7
        live.end()
        assert cat.finish() == ([], []) and stats.finish()[0][-1]["events"] == 7


@pytest.mark.parametrize("words", [["--to=csv"], ["--spans"], ["-o", "f"], ["--shard=0/2"]])
def test_what_cannot_follow(spur, tmp_path, words):
    assert "--follow" in spur("cat", "--follow", *words, tmp_path, status=2).stderr


def test_heph_over_tcp_is_shown_as_it_arrives():
    with following("cat", "--to=jsonl", "tcp://127.0.0.1:0") as follower:
        port = int(follower.complaint().rsplit(":", 1)[1])
        with socket.create_connection(("127.0.0.1", port)) as sender:
            for n in range(3):
                sender.sendall(heph.span(n, n + 5, counter=n))
                assert follower.take(1)[0]["time"] == n
        assert follower.finish() == ([], [])
