"""spur record --compress zstd, to disk."""
import os
import signal

import pytest
from conftest import run
from proofs import is_complete
from recording import SPUR, converse, counts, on_one_cpu, program, read_json, wait_until
from traces import report

ZSTD = "--compress=zstd"


def numbers(*words):
    return [event["fields"]["number"] for event in read_json(*words, "--event=test:*")]


def size_of(trace):
    return sum(path.stat().st_size for path in trace.glob("stream_*"))


@pytest.mark.parametrize("options", [[], ["--to=ctf2"], ["--layout=aligned"]], ids=str)
def test_it_is_smaller_and_reads_the_same(tmp_path, options):
    for name, more in ("plain", []), ("packed", [ZSTD]):
        run(SPUR, "record", "-o", tmp_path / name, "--blocking", "--packet-size=64K", *options,
            *more, "--", program("writers"), "flood", 1, 30000)
    assert size_of(tmp_path / "packed") < size_of(tmp_path / "plain") / 3
    assert numbers(tmp_path / "packed") == list(range(30000)) and is_complete(tmp_path / "packed")
    first, plain = (read_json(tmp_path / name, "--where=number == 7")[0]
                    for name in ("packed", "plain"))
    assert first["context"].keys() == plain["context"].keys()
    middle = read_json(tmp_path / "packed", "--where=number == 20000")[0]["time"]
    begin = f"--begin={middle // 10**9}.{middle % 10**9:09}"
    assert numbers(tmp_path / "packed", begin)[0] == 20000
    run(SPUR, "convert", tmp_path / "packed", "--to=ctf1", "-o", tmp_path / "again")
    assert len(read_json(tmp_path / "again")) == 30000


def test_a_changed_byte_costs_its_packet(tmp_path):
    run(SPUR, "record", "-o", tmp_path / "trace", "--blocking", "--packet-size=16K", ZSTD, "--",
        program("writers"), "bursts", 1, 20000, input="", preexec_fn=on_one_cpu)
    path = tmp_path / "trace" / "stream_0"
    data = bytearray(path.read_bytes())
    data[300] ^= 1
    path.write_bytes(data)
    found = report("check", tmp_path / "trace", status=1)
    assert 19000 < found["events"] < 20000 and not found["complete"]


def test_snapshots_and_a_limit_on_disk(tmp_path):
    with converse(SPUR, "record", "-o", tmp_path / "flight", "--flight", ZSTD, "--",
                  program("writers"), "bursts", 2, 1000, prepare=on_one_cpu) as recording:
        recording.meet()
        recording.advance()
        run(SPUR, "snapshot", tmp_path / "flight")
        recording.finish()
    assert counts(tmp_path / "flight" / "snapshot-1") == (1000, 0)
    assert size_of(tmp_path / "flight" / "snapshot-1") < 10000
    assert numbers(tmp_path / "flight") == list(range(2000))
    run(SPUR, "record", "-o", tmp_path / "limited", "--blocking", "--packet-size=16K", ZSTD,
        "--max-disk=1M", "--", program("writers"), "bursts", 1, 10**6, input="",
        preexec_fn=on_one_cpu)
    kept = numbers(tmp_path / "limited")
    assert kept == list(range(kept[0], 10**6)) and len(kept) > 100000
    assert size_of(tmp_path / "limited") < 1 << 20


def test_following_and_recovery(tmp_path):
    trace = tmp_path / "trace"
    with converse(SPUR, "record", "-o", trace, "--blocking", "--packet-size=16K", ZSTD, "--",
                  program("writers"), "bursts", 2, 5000, prepare=on_one_cpu) as recording:
        recording.meet()
        app = recording.advance()
        with converse(SPUR, "--follow", trace, "--where=number == 4999") as follower:
            assert "number = 4999" in follower.process.stdout.readline()
        os.kill(recording.process.pid, signal.SIGKILL)
        recording.advance()
        os.kill(app, signal.SIGKILL)
        recording.process.wait()
    wait_until(lambda: run(SPUR, "recover", trace, "--force", "-o", tmp_path / "saved",
                           status=None).returncode == 0)
    assert numbers(tmp_path / "saved") == list(range(10000))
    assert size_of(tmp_path / "saved") < 100000
