"""Every committed event survives: the death of the program, of the recorder, and of both."""
import json
import os
import random
import signal
from collections import defaultdict

import pytest
from conftest import run
from recording import (SPUR, Trace, await_exit, both_writers, converse, counts, is_unbroken,
                       noted_buffers, on_one_cpu, plain_program, program, read_json, sessions,
                       wait_until)


def is_abandoned(path):
    return sessions(path)[0]["state"] == "abandoned"


@both_writers
def test_death_at_a_thousand_moments(tmp_path, spur, writer):
    """Half of them fall to each writer."""
    done = spur("record", "-o", tmp_path, "--blocking", "--buffer-size=32K", program("steered"),
                "kill-at-moments", 500, 1 + len(writer), env=writer)
    numbers = defaultdict(list)
    for line in spur("cat", "--fields=emf", tmp_path).stdout.splitlines():
        _, source, number = line.rstrip("} ").rsplit(" = ", 2)
        numbers[int(source.split(",")[0])].append(int(number))
    deaths = [tuple(map(int, line.split())) for line in done.stdout.splitlines()]
    for child, emitted in deaths:
        assert numbers[child] in (list(range(emitted)), list(range(emitted + 1)))
    assert len(deaths) == 500 and counts(tmp_path)[1] == 0


@both_writers
@pytest.mark.parametrize("options", [["--blocking"], ["--flight"],
                                     ["--blocking", "--max-disk=64K"]],
                         ids=["streaming", "flight", "rotating"])
def test_both_are_killed_between_events(tmp_path, spur, writer, options):
    left, whole = tmp_path / "left", tmp_path / "whole"
    with converse(SPUR, "record", "-o", left, "--buffer-size=32K", *options, program("writers"),
                  "bursts", 1, 9000, env=writer, prepare=on_one_cpu) as talk:
        talk.meet()
        process_id = talk.advance()
        assert "still running" in spur("recover", left, "-o", whole, status=1).stderr
    await_exit(process_id)
    assert is_abandoned(left) and "spur recover" in spur("check", left).stderr
    buffers = noted_buffers(left)
    spur("recover", "--force", left, "-o", left, status=2)
    spur("recover", left, "-o", whole)
    numbers = [event["fields"]["number"] for event in read_json(whole)]
    assert is_unbroken(numbers) and numbers[-1] == 8999 and not buffers.exists()
    assert len(options) > 1 or sum(counts(whole)) == 9000


def test_both_are_killed_while_they_work(tmp_path, spur):
    chance = random.Random(1)
    for turn in range(6):
        left, whole = tmp_path / f"left-{turn}", tmp_path / f"whole-{turn}"
        size = chance.randrange(200_000)
        with converse(SPUR, "record", "-o", left, "--blocking", "--buffer-size=8K",
                      "--buffers=per-thread", program("steered"), "busy") as talk:
            process_id = talk.meet()
            wait_until(lambda: sum(path.stat().st_size for path in left.glob("stream_*")) > size)
        await_exit(process_id)
        [session] = sessions(left)
        spur("recover", left, "-o", whole)
        assert counts(whole) == (sum(buffer["written"] for buffer in session["buffers"]), 0)
        assert spur("cat", "--where=number > 1e15 || source > 2", whole).stdout == ""


def test_a_stream_that_rotation_emptied_reports_its_loss(tmp_path, spur):
    left, whole = tmp_path / "left", tmp_path / "whole"
    with converse(SPUR, "record", "-o", left, "--blocking", "--buffer-size=8K", "--max-disk=64K",
                  "--buffers=per-thread", "--group=test:varied", "--event=test:[vc]*", "sh", "-c",
                  '"$0" varied 300; exec "$1" bursts 1 9000', program("steered"),
                  program("writers")) as talk:
        talk.meet()
        process_id = talk.advance()
    await_exit(process_id)
    spur("recover", left, "-o", whole)
    # The stream of the other events may have been emptied too.
    lines = [*map(json.loads, spur("cat", "--to=jsonl", "--losses", whole).stdout.splitlines())]
    kept = [line["stream"] for line in lines if line.get("name") == "test:varied"]
    lost = sum(line["count"] for line in lines if "loss" in line and line["stream"] == kept[0])
    assert lost and lost + len(kept) == 300


def test_the_recorder_of_spur_output_is_killed_too(tmp_path, spur):
    left = tmp_path / "left"
    with converse(program("writers"), "bursts", 1, 20000, env={"SPUR_OUTPUT": str(left)}) as talk:
        talk.meet()
        process_id = talk.advance()
        [recorder_id] = [session["recorder_pid"] for session in sessions(left)]
        os.kill(recorder_id, signal.SIGKILL)
    await_exit(process_id)
    wait_until(lambda: is_abandoned(left))
    spur("recover", left, "-o", tmp_path / "whole")
    assert Trace(tmp_path / "whole").numbers() == {0: list(range(20000))}


def test_buffers_alone_and_their_removal(tmp_path, spur):
    left = tmp_path / "left"
    with converse(SPUR, "record", "-o", left, program("steered"), "rounds") as talk:
        talk.meet()
        talk.advance()
        talk.process.kill()
        wait_until(lambda: is_abandoned(left))
        talk.advance()
        buffers = noted_buffers(left)
        assert "still writes" in spur("recover", buffers, "-o", tmp_path / "whole").stderr
        assert "spur recover" in spur("stop", left, status=1).stderr
        spur("stop", "--force", left)
        assert not buffers.exists()
        talk.advance()
    assert Trace(tmp_path / "whole").numbers()[0] == [0, 1]


@pytest.mark.parametrize("mode", ["--flight", "--blocking", "--no-core"])
def test_a_core_file(tmp_path, spur, mode):
    """The debugger writes it, since where the kernel would is for the machine to say."""
    app = plain_program(tmp_path, "writers")
    with converse(SPUR, "record", "-o", tmp_path / "trace", "--buffer-size=64K", mode, app,
                  "bursts", 1, 9000, prepare=on_one_cpu) as talk:
        talk.meet()
        run("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "--readnever", "-p",
            talk.advance(), "-ex", f"gcore {tmp_path / 'core'}")
        talk.finish()
    app.unlink()
    done = spur("recover", tmp_path / "core", "-o", tmp_path / "whole",
                status=int(mode == "--no-core"))
    if done.returncode:
        assert "no trace buffers" in done.stderr and not (tmp_path / "whole").exists()
        return
    trace = Trace(tmp_path / "whole")
    assert trace.numbers() == {0: list(range(trace.lost, 9000))} and trace.events


def test_a_core_file_has_no_other_shared_files(tmp_path):
    secret = random.Random(1).randbytes(4096)
    (tmp_path / "shared").write_bytes(secret)
    with converse(SPUR, "record", "-o", "trace", plain_program(tmp_path, "processes"), "map-shared",
                  cwd=tmp_path) as talk:
        run("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "--readnever", "-p",
            talk.meet(), "-ex", f"gcore {tmp_path / 'core'}")
        talk.finish()
    assert secret not in (tmp_path / "core").read_bytes()
    run(SPUR, "recover", tmp_path / "core", "-o", tmp_path / "whole")
    assert counts(tmp_path / "whole") == (3, 0)
