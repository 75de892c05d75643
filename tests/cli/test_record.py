"""The command line of spur record."""
import fcntl
import json
import os
import re
import signal
import struct
import termios

import pytest
from conftest import run
from recording import SPUR, Trace, converse, counts, finished, program, record


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_exits_as_the_command_did(tmp_path, spur):
    done = spur("record", "-o", tmp_path / "a" / "b", "sh", "-c", "cat; exit 7", input="through",
                status=7)
    assert done.stdout == "through" and "sh declared no events" in done.stderr
    assert finished(tmp_path / "a" / "b", done.stderr).events == []


@pytest.mark.parametrize("command, status", [("./missing", 127), ("/", 126)])
def test_a_command_that_cannot_run_leaves_nothing(tmp_path, spur, command, status):
    done = spur("record", "--", command, cwd=tmp_path, status=status)
    assert re.fullmatch(f"spur: cannot run {command}: .*\n", done.stderr)
    assert not contents(tmp_path)


@pytest.mark.parametrize("words", [
    [], ["--"], ["--to", "text", "true"], ["-o", "ctf", "true"], ["-o", "-", "true"],
    *(["--buffer-size", size, "true"] for size in ["4K", "2G", "-1", "1MB", "", "17179869185G"])
])
def test_wrong_usage(tmp_path, spur, words):
    assert spur("record", *words, cwd=tmp_path, status=2).stderr.count("\n") == 1
    assert not contents(tmp_path)


def test_the_default_directory_is_new_each_time(tmp_path, spur):
    for _ in range(3):
        spur("record", "--", program("processes"), "count", 1, cwd=tmp_path)
    assert len(list(tmp_path.glob("trace-processes-20*/metadata"))) == 3


def test_ctf2_describes_the_same_events(tmp_path, spur):
    def read(dialect):
        spur("record", "-o", tmp_path / dialect, "--to", dialect, program("fields"), status=1)
        done = spur("cat", "--to", "jsonl", tmp_path / dialect)
        events = [json.loads(line) for line in done.stdout.splitlines()]
        assert not done.stderr and all(e["context"]["vpid"] == e["context"]["vtid"] for e in events)
        return [(event["name"], event["level"], event["fields"]) for event in events]

    old, new = read("ctf1"), read("ctf2")
    assert (tmp_path / "ctf2" / "metadata").read_text().startswith("\x1e")
    # CTF 2 has types of its own for booleans and bytes.
    assert new[4][2]["a"] is True and (new[5][2]["d"], new[6][2]["d"]) == ("0x00ff", "0x")
    new[5][2]["d"], new[6][2]["d"] = [0, 255], []
    assert new == old


def test_ctf2_describes_long_headers_and_losses(tmp_path, spur):
    spur("record", "-o", tmp_path, "--to", "ctf2", "--buffer-size=16K", "--blocking", "sh", "-c",
         '"$0" clocks 1 && "$0" sizes 5000 5001', program("writers"))
    assert counts(tmp_path) == (7, 3)


@pytest.mark.parametrize("dialect", ["ctf1", "ctf2"])
def test_only_force_replaces_a_trace(tmp_path, spur, dialect):
    command = [program("processes"), "count"]
    spur("record", "-o", tmp_path / "trace", "--to", dialect, *command, 3)
    before = contents(tmp_path)
    assert "--force" in spur("record", "-o", tmp_path / "trace", *command, 4, status=1).stderr
    assert contents(tmp_path) == before
    assert len(record(tmp_path, *command, 4, options=["--force"]).events) == 4


@pytest.mark.parametrize("name", ["notes", ".hidden", "index/notes", "more/metadata", "metadata",
                                  "stream_0"])
def test_force_deletes_nothing_but_a_trace(tmp_path, spur, name):
    spur("record", "-o", tmp_path, program("processes"), "count", 3)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("precious")
    before = contents(tmp_path)
    assert "never deletes" in spur("record", "--force", "-o", tmp_path, "true", status=1).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_the_output_cannot_be_a_file_or_in_use(tmp_path, spur, force):
    (tmp_path / "file").write_text("precious")
    done = spur("record", *force, "-o", tmp_path / "file", "true", status=1)
    assert "Not a directory" in done.stderr and (tmp_path / "file").read_text() == "precious"

    path = tmp_path / "trace"
    with converse(SPUR, "record", "-o", path, program("writers"), "bursts", 1, 5) as talk:
        talk.meet()
        assert "another recording" in spur("record", *force, "-o", path, "true", status=1).stderr
        assert len(finished(path, talk.finish()).events) == 5


@pytest.mark.parametrize("number", [None, signal.SIGINT, signal.SIGTERM, signal.SIGHUP,
                                    signal.SIGUSR1], ids=["Ctrl-C", "INT", "TERM", "HUP", "USR1"])
def test_an_interrupted_recording_is_complete(tmp_path, number):
    keyboard, terminal = os.openpty()
    with converse(SPUR, "record", "-o", tmp_path, program("writers"), "bursts", 1, 500,
                  prepare=lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)) as talk:
        talk.meet()
        talk.resume()
        talk.meet()
        if number:
            talk.process.send_signal(number)
        else:
            os.write(keyboard, b"\x03")
        talk.process.wait()
        stderr = talk.finish(status=128 + (number or signal.SIGINT))
    os.close(keyboard)
    os.close(terminal)
    assert finished(tmp_path, stderr).numbers() == {0: list(range(500))}


@pytest.mark.parametrize("script, status, said", [
    ("kill -KILL $$", 137, ["spur: sh was killed by signal 9 (Killed)"]),
    ("exit 137", 137, []), ("kill -PIPE $$", 141, [])])
def test_a_signal_that_kills_the_command_is_named(tmp_path, script, status, said):
    done = run(SPUR, "record", "-o", tmp_path, "sh", "-c", script, status=status)
    assert [line for line in done.stderr.splitlines() if "killed" in line] == said


def test_closed_standard_streams_do_not_reach_the_trace(tmp_path):
    run("sh", "-c", '"$@" <&- >&- 2>&-', "sh", SPUR, "record", "-o", tmp_path,
        program("processes"), "count", 5)
    assert len(Trace(tmp_path).events) == 5


def test_the_index_matches_the_packets(tmp_path):
    record(tmp_path, program("processes"), "count", 5000,
           options=["--blocking", "--buffer-size=8K"])
    streams = list(tmp_path.glob("trace/stream_*"))
    assert streams
    for stream in streams:
        index = (stream.parent / "index" / f"{stream.name}.idx").read_bytes()
        data = stream.read_bytes()
        end = 0
        for offset, size, content, first, last, lost, _, instance, number in struct.iter_unpack(
                ">9Q", index[16:]):
            assert offset == end
            assert struct.unpack_from("=I4x6Q", data, offset + 32) == (
                instance, first, last, content, size, number, lost)
            end += size // 8
        assert end == len(data)
