"""spur record and SPUR_OUTPUT as senders."""
import os
import random
import re
import signal
import socket
import threading
from contextlib import contextmanager

import pytest
from conftest import lacking, run
from recording import SPUR, Trace, converse, program, wait_until
from streaming import (END, HEADER, PACKET, collect, losses, mark_of, numbers, terminal, unused_url)


def totals(stderr):
    return tuple(map(int, re.search(r"recorded (\d+) events?, lost (\d+)", stderr).groups()))


def record(url, *scenario, options=(), status=0):
    return run(SPUR, "record", "-o", url, *options, "--", program("writers"), *scenario,
               status=status).stderr


def bursts(url, count, events, *options):
    return converse(SPUR, "record", "-o", url, *options, "--", program("writers"), "bursts", count,
                    events)


def wait_for_events(trace, count):
    wait_until(lambda: mark_of(trace) > 0 and
               len(run(SPUR, "cat", trace, status=None).stdout.splitlines()) == count)


@pytest.fixture
def key(tmp_path):
    (tmp_path / "key").write_bytes(bytes(range(32)))
    return "--key-file", tmp_path / "key"


@pytest.mark.parametrize("scheme", ["tcp", "unix", "udp"])
@pytest.mark.parametrize("is_guarded", [False, True], ids=["plain", "keyed-and-compressed"])
def test_every_event_arrives(tmp_path, key, scheme, is_guarded):
    source = f"unix://{tmp_path}/socket" if scheme == "unix" else f"{scheme}://localhost:0"
    # So few that the socket holds them all, whenever the collector gets to run.
    events = 400 if scheme == "udp" else 8000
    key = key if is_guarded else ()
    with collect(source, tmp_path / "out", "--once", *key) as collector:
        said = record(collector.url, "flood", 2, events,
                      options=[*key, *["--compress=zstd"] * is_guarded])
        assert "lost 0\n" in collector.finish()
    assert totals(said) == (2 * events, 0)
    assert list(Trace(collector.trace()).numbers().values()) == [list(range(events))] * 2
    size, unit = re.search(r"wrote ([\d.]+) (.)iB", said).groups()
    stored = sum(path.stat().st_size for path in collector.trace().iterdir())
    assert (float(size) * 1024 ** " KM".index(unit) < stored / 2) == is_guarded
    assert not (tmp_path / "socket").exists()


@pytest.mark.parametrize("scheme", ["tcp", "udp"])
@pytest.mark.parametrize("has_key", [False, True], ids=["no-key", "wrong-key"])
def test_a_sender_without_the_key_stores_nothing(tmp_path, key, scheme, has_key):
    (tmp_path / "wrong").write_bytes(bytes(32))
    with collect(f"{scheme}://:0", tmp_path / "out", *key) as collector:
        said = record(collector.url, "flood", 1, 10, status=int(scheme == "tcp"),
                      options=["--key-file", tmp_path / "wrong"] * has_key)
        assert collector.stop(1).count("same --key-file") == 1
    assert scheme == "udp" or totals(said) == (0, 10)
    assert not list((tmp_path / "out").iterdir())


def test_programs_with_spur_output_are_one_sender_each_with_their_children(tmp_path):
    with collect("tcp://:0", tmp_path) as collector:
        with converse(program("writers"), "bursts", 1, 5,
                      env={"SPUR_OUTPUT": collector.url}) as first:
            first.meet()
            first.advance()
            wait_for_events(collector.trace(), 5)
            second = run(program("writers"), "old-kernel", 1, 7, env={"SPUR_OUTPUT": collector.url})
            assert totals(first.finish()) == (5, 0) and totals(second.stderr) == (14, 0)
        collector.stop()
    assert [losses(trace) for trace in sorted(tmp_path.iterdir())] == [(5, 0, 0), (14, 0, 0)]


@pytest.mark.parametrize("options", [[], ["--blocking", "--buffer-size", "8K"]], ids=" ".join)
def test_an_absent_collector_costs_only_the_events(options):
    said = record(unused_url(), "flood", 1, 20000, options=options, status=1)
    assert "is spur collect running there?" in said
    assert totals(said) == (0, 20000)


def test_a_collector_that_starts_late_and_restarts(tmp_path):
    url = unused_url()
    with bursts(url, 3, 100) as recording:
        recording.meet()
        recording.advance()
        with collect(url, tmp_path) as collector:
            wait_for_events(collector.trace(), 100)
            assert "its end may be missing" in collector.stop()
        recording.advance()
        with collect(url, tmp_path, "--once") as collector:
            assert totals(recording.finish()) == (300, 0)
            collector.finish()
    assert numbers(collector.trace(1)) == list(range(100))
    assert numbers(collector.trace(2)) == list(range(100, 300))
    assert losses(collector.trace(2))[2] > 0


@pytest.mark.parametrize("host", ["localhost", "[::1]"])
@pytest.mark.parametrize("scheme", ["tcp", "udp"])
def test_names_of_loopback(tmp_path, scheme, host):
    if host == "[::1]":
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            lacking("IPv6 is off")
    with collect(f"{scheme}://{host}:0", tmp_path, "--once") as collector:
        record(f"{scheme}://{host}:{collector.address()[1]}", "flood", 1, 10)
        assert ("from " + collector.url.rsplit(":", 1)[0]) in collector.finish()
    assert numbers(collector.trace()) == list(range(10))


def test_a_slow_collector_never_holds_the_program_up(tmp_path):
    with collect(f"unix://{tmp_path}/socket", tmp_path / "out", "--once") as collector, \
            bursts(collector.url, 1, 200000, "--buffer-size", "256K") as recording:
        recording.meet()
        collector.process.send_signal(signal.SIGSTOP)
        recording.advance()
        collector.process.send_signal(signal.SIGCONT)
        kept, lost = totals(recording.finish())
        collector.finish()
    assert lost and kept + lost == 200000
    assert losses(collector.trace()) == (kept, lost, 0)


def test_what_a_killed_collector_had_not_stored_counts_as_lost(tmp_path):
    with collect("tcp://:0", tmp_path) as collector, bursts(collector.url, 2, 100) as recording:
        recording.meet()
        recording.advance()
        wait_for_events(collector.trace(), 100)
        collector.process.send_signal(signal.SIGSTOP)
        recording.advance()
        assert totals(recording.finish(1)) == (100, 100)


def test_snapshots_are_senders_of_their_own(tmp_path):
    with collect("tcp://:0", tmp_path, "--once") as collector, \
            bursts(collector.url, 2, 10, "--flight") as recording:
        recording.meet()
        recording.advance()
        run(SPUR, "snapshot", collector.url)
        assert numbers(collector.trace(2)) == list(range(10))
        recording.finish()
        collector.finish()
    assert numbers(collector.trace(1)) == list(range(20))


def spoil(frames, chance):
    """Loses, damages, repeats and swaps frames. Returns them, and how many packets that costs."""
    kept, hit = [], set()
    for data in frames:
        kind, sequence = HEADER.unpack_from(data)[2:7:4]
        luck = chance.random() if kind == PACKET else 1
        if luck < 0.1:
            hit.add(sequence)
        if luck < 0.05:
            at = chance.randrange(len(data))
            kept.append(data[:at] + bytes([data[at] ^ 4]) + data[at + 1:])
        elif luck >= 0.1:
            kept.insert(len(kept) - (luck < 0.3), data)
            kept += [data] * (0.3 < luck < 0.4)
    return kept, len(hit)


@contextmanager
def captured(receive):
    """Gathers the frames that receive() gives in pieces, up to the end."""
    frames = []

    def gather():
        data = b""
        while not frames or frames[-1][4] != END:
            data += receive()
            while len(data) >= (size := 36 + int.from_bytes(data[6:8], "little")):
                frames.append(data[:size])
                data = data[size:]

    thread = threading.Thread(target=gather, daemon=True)
    thread.start()
    yield frames
    thread.join(10)
    assert frames[-1][4] == END


def check_survivors(trace, lost_packets):
    found = numbers(trace)
    assert found and found == sorted(set(found)) and found[-1] < 2000
    assert lost_packets and losses(trace) == (len(found), 0, lost_packets)


def test_through_a_lossy_relay(tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as relay, \
            collect("udp://:0", tmp_path, "--once") as collector:
        relay.bind(("127.0.0.1", 0))
        with captured(lambda: relay.recv(2000)) as frames:
            with bursts(f"udp://:{relay.getsockname()[1]}", 1, 2000, "--packet-size", "4K") as sent:
                sent.finish()
        assert max(map(len, frames)) <= 1232
        datagrams, lost_packets = spoil(frames, random.Random(3))
        # Stopped, so that no pause of ours looks like a loss.
        collector.process.send_signal(signal.SIGSTOP)
        for datagram in datagrams:
            relay.sendto(datagram, collector.address())
        collector.process.send_signal(signal.SIGCONT)
        collector.finish()
    check_survivors(collector.trace(), lost_packets)


def test_through_pseudo_terminals_with_console_text(tmp_path):
    with terminal() as (far, path), captured(lambda: os.read(far, 4096)) as frames:
        with bursts(f"serial://{path}?baud=921600", 1, 2000) as sent:
            assert totals(sent.finish()) == (2000, 0)
    pieces, lost_packets = spoil(frames, random.Random(3))
    with terminal() as (far, path), collect(f"serial://{path}", tmp_path, "--once") as collector:
        with open(far, "wb", closefd=False) as line:
            line.write(b"login: \r\n".join(pieces))
        collector.finish()
    check_survivors(collector.trace(), lost_packets)


@pytest.mark.parametrize("words, cause", [
    (["-o", "tcp://localhost"], "needs a port"),
    (["--live", "-o", "unix://socket"], "need a directory")])
def test_wrong_usage(spur, tmp_path, words, cause):
    assert cause in spur("record", *words, "--", "true", status=2, cwd=tmp_path).stderr
