"""A finished trace proves that it is whole, and any other is incomplete in every answer."""
import csv
import io
import json
import os
import shutil
import socket
import struct

import pytest
import streaming
from conftest import BUILD, run
from converting import AFRESH, DIALECTS, convert, each_dialect
from exports import query
from proofs import (EVENTS, HEADER_BYTES, copy_of, counted, flip, gaps, is_complete, lines,
                    packets_of, record_counts, seconds, stream_of, verdict, without_manifest)
from recording import SPUR, converse, on_one_cpu, program, sessions, unshare, wait_until
from streaming import END, UNIQUE, collect, collect_bytes, frame, metadata_frames, packet_frames
from viewing import viewing


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return record_counts(tmp_path_factory.mktemp("whole") / "trace")


def blank_last_packet(path):
    offset, size, *_ = packets_of(path)[-1]
    path.write_bytes(path.read_bytes()[:offset] + bytes(size))


HARMS = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: os.truncate(path, 0),
    "cut between packets": lambda path: os.truncate(path, packets_of(path)[3][0]),
    "without its last packet": lambda path: os.truncate(path, packets_of(path)[-1][0]),
    "without its first packets":
        lambda path: path.write_bytes(path.read_bytes()[packets_of(path)[2][0]:]),
    "ending in zeros": blank_last_packet,
}
each_harm = pytest.mark.parametrize("harm", HARMS)


def told(path, *keys):
    found = verdict(path)
    return [found[key] for key in keys]


def harmed(whole, path, harm):
    HARMS[harm](stream_of(copy_of(whole, path)))
    return path


def test_a_whole_trace_stays_so_when_it_is_copied_or_its_files_are_renamed(whole, tmp_path):
    bare = copy_of(whole, tmp_path / "bare", bare=True)
    stream_of(bare).rename(bare / "first")
    for path in whole, bare, stream_of(whole), without_manifest(copy_of(whole, tmp_path / "old")):
        assert is_complete(path)
        assert told(path, "events", "errors", "warnings") == [EVENTS, [], []]


@each_harm
@pytest.mark.parametrize("witness", ["manifest", "index"])
def test_missing_packets_are_found(whole, tmp_path, spur, harm, witness):
    trace = harmed(whole, tmp_path / "trace", harm)
    if witness == "index":
        without_manifest(trace)
    else:
        shutil.rmtree(trace / "index")
    [error] = json.loads(spur("check", "--json", trace, status=1).stdout)["errors"]
    assert error.startswith(f"{trace / stream_of(whole).name}: the file ")
    assert ("its index lists" if witness == "index" else "the metadata says") in error
    assert not is_complete(trace)
    assert [gap["message"] for gap in gaps(trace) if gap["loss"] == "damage"] == [error]


@pytest.mark.parametrize("option", ["--limit=1", "--end=+10s", "--begin=+100s", "--shard=0/2",
                                    "--shard=1/2", "--event=none", "--where=number == 1"])
def test_no_selection_hides_them_nor_its_conversion(whole, tmp_path, option):
    trace = harmed(whole, tmp_path / "trace", "cut between packets")
    assert not verdict(trace, option)["complete"]
    convert(trace, tmp_path / "out", "ctf1", option, status=1)
    if option not in ("--begin=+100s", "--event=none"):
        assert not is_complete(tmp_path / "out")


def test_an_index_of_other_packets_proves_nothing(whole, tmp_path):
    trace = without_manifest(record_counts(tmp_path / "short", count=300))
    shutil.copy(next((whole / "index").iterdir()), next((trace / "index").iterdir()))
    assert is_complete(trace) and not verdict(trace)["warnings"]


def test_metadata_from_another_trace_says_nothing_of_bare_streams(whole, tmp_path):
    capture = tmp_path / stream_of(whole).name
    capture.write_bytes(stream_of(whole).read_bytes()[:packets_of(stream_of(whole))[2][0]])
    assert is_complete("--metadata", whole / "metadata", capture)


@pytest.mark.parametrize("dialect", ["ctf1", "ctf2"])
def test_metadata_that_is_cut_anywhere_in_its_closing_record_is_no_proof(tmp_path, dialect):
    path = record_counts(tmp_path / "trace", f"--to={dialect}") / "metadata"
    text = path.read_bytes()
    assert is_complete(path.parent)
    for size in range(text.rindex(b"\n", 0, -1) + 1, len(text) - 1, 7):
        path.write_bytes(text[:size])
        found = verdict(path.parent)
        assert (found["events"], found["complete"]) == (EVENTS, False), size


@pytest.mark.parametrize("old, new", [("]]", "]"), ('[["', '[["../'), ('"closed"', '"shut"'),
                                      ("]]", ',[1,"all"]]]'), ('"files":[[', '"files":[7,[')])
def test_a_damaged_record_is_named(whole, tmp_path, old, new):
    path = copy_of(whole, tmp_path / "trace") / "metadata"
    *start, last = path.read_text().splitlines(True)
    path.write_text("".join(start) + last.replace(old, new))
    found = verdict(path.parent)
    assert found["events"] == EVENTS and not found["complete"]
    assert f"{path}: line {len(start) + 1}: a record of the manifest" in found["errors"][0]


@each_dialect
@pytest.mark.parametrize("words", [[], [AFRESH]], ids=["copied", "afresh"])
def test_a_conversion_has_a_proof_of_its_own(whole, tmp_path, dialect, words):
    convert(whole, tmp_path / "first", dialect, *words)
    convert(tmp_path / "first", tmp_path / "second", dialect)
    for trace in tmp_path / "first", tmp_path / "second":
        assert is_complete(trace) and verdict(trace)["warnings"] == []
        assert (trace / "metadata").read_text().count('{"manifest":') == 5
    shutil.rmtree(trace / "index")
    stream_of(trace).unlink()
    assert not is_complete(trace)


@pytest.mark.parametrize("dialect", ["ctf2", "ctf2-prop"])
@pytest.mark.parametrize("layout", [{}, {"indent": 2, "sort_keys": True}, {"separators": ",:"}],
                         ids=["spaced", "sorted", "tight"])
def test_the_manifest_holds_after_a_formatter(tmp_path, dialect, layout):
    trace = tmp_path / "trace"
    run(SPUR, "convert", record_counts(tmp_path / "recorded"), "--to", dialect, "-o", trace)
    pieces = (trace / "metadata").read_text().split("\x1e")
    (trace / "metadata").write_text("\x1e".join(
        piece and json.dumps(json.loads(piece), **layout) + "\n" for piece in pieces))
    run(SPUR, "convert", trace, "--to", dialect, "--limit=9", "-o", tmp_path / "cut")
    run(SPUR, "convert", trace, "--to", dialect, "-o", tmp_path / "copy")
    for path, count in (trace, EVENTS), (tmp_path / "cut", 9), (tmp_path / "copy", EVENTS):
        assert is_complete(path)
        assert counted(path, '--where=event.thread_name == "writers"') == list(range(count))
    flip(stream_of(trace), stream_of(trace).stat().st_size // 2)
    assert "checksum" in run(SPUR, "check", trace, status=1).stderr
    stream_of(trace).unlink()
    assert not is_complete(trace)


def test_rotated_files_and_snapshots_are_listed(tmp_path):
    trace = record_counts(tmp_path / "rotated", "--max-disk=1M", count=20000)
    assert is_complete(trace)
    max(trace.glob("stream_*_*"), key=lambda path: int(path.name.split("_")[2])).unlink()
    assert "is missing" in verdict(trace)["errors"][0]
    assert verdict(record_counts(tmp_path / "small", "--max-disk=64K"))["errors"] == []

    with converse(SPUR, "record", "-o", tmp_path / "flight", "--flight", program("writers"),
                  "bursts", 1, 100, prepare=on_one_cpu) as talk:
        talk.meet()
        talk.advance()
        run(SPUR, "snapshot", tmp_path / "flight")
        snapshot = tmp_path / "flight" / "snapshot-1"
        assert is_complete(snapshot) and len(counted(snapshot)) == 100
        talk.finish()
    stream_of(snapshot).unlink()
    assert not is_complete(snapshot)


def killed_recording(path):
    """Its files have all but the latest events."""
    with converse(SPUR, "record", "-o", path, "--blocking", "--buffer-size=8K", program("writers"),
                  "bursts", 1, EVENTS, prepare=on_one_cpu) as talk:
        talk.meet()
        talk.advance()
        running = verdict(path)
        assert not running["complete"] and not running["errors"]
        assert "still being written" in running["warnings"][0]
    wait_until(lambda: sessions(path)[0]["state"] == "abandoned")
    return path


def test_a_killed_recorder_leaves_a_loss_that_only_recovery_mends(tmp_path, spur):
    left = killed_recording(tmp_path / "left")
    bare = copy_of(left, tmp_path / "bare", bare=True)
    old = without_manifest(copy_of(left, tmp_path / "old"))
    (old / ".buffers").unlink()
    for trace in left, bare, old:
        assert not is_complete(trace)
        assert told(trace, "discarded_events", "uncounted_losses", "errors") == [0, 1, []]
        last = spur("stats", "--json", "--follow", trace).stdout.splitlines()[-1]
        assert not json.loads(last)["complete"]
        assert [gap["count"] for gap in gaps("--follow", trace)] == [None]
    with viewing(tmp_path / "cache", bare) as viewer:
        assert viewer.summarised()["complete"] is False
        download = viewer.fetch("api/download?to=jsonl").data.splitlines()
        assert "no closing record" in json.loads(download[-1])["message"]
    spur("convert", bare, "-o", tmp_path / "lines.jsonl")
    assert not is_complete(tmp_path / "lines.jsonl")
    spur("recover", left, "-o", tmp_path / "whole")
    assert is_complete(tmp_path / "whole") and counted(tmp_path / "whole") == list(range(EVENTS))


@pytest.mark.parametrize("harm", ["deleted", "cut between packets", "event", "header"])
def test_recovery_does_not_vouch_for_what_it_could_not_read(tmp_path, spur, harm):
    path = stream_of(killed_recording(tmp_path / "left"))
    if harm in HARMS:
        HARMS[harm](path)
    else:
        flip(path, packets_of(path)[2][0] + (HEADER_BYTES + 12 if harm == "event" else 44))
    spur("recover", tmp_path / "left", "-o", tmp_path / "saved")
    numbers = counted(tmp_path / "saved")
    assert not is_complete(tmp_path / "saved")
    assert numbers == sorted(set(numbers)) and numbers[-1] == EVENTS - 1 and len(numbers) < EVENTS


def test_packets_that_release_1_0_wrote_are_recovered(tmp_path, spur):
    """Their headers have no checksums and no process instance."""
    path = stream_of(without_manifest(killed_recording(tmp_path / "left")))
    data, old = path.read_bytes(), b""
    for offset, size, *_ in packets_of(path):
        packet = bytearray(data[offset:offset + 24] + data[offset + 32:offset + size])
        struct.pack_into("=Q", packet, 24, *struct.unpack_from("=I", packet, 24))
        struct.pack_into("=QQ", packet, 48, 8 * len(packet), 8 * len(packet))
        old += packet
    path.write_bytes(old)
    spur("recover", tmp_path / "left", "-o", tmp_path / "whole")
    assert is_complete(tmp_path / "whole") and counted(tmp_path / "whole") == list(range(EVENTS))


def test_a_full_disk_is_told_of(tmp_path):
    (tmp_path / "disk").mkdir()
    run(*unshare("--mount"), "sh", "-c", """
        mount -t tmpfs -o size=1m spur disk
        "$0" record -o disk/trace sh -c '"$0" bursts 1 1; cat /dev/zero >disk/rest
                                         "$0" flood 2 500' "$1"
        cp -r disk/trace .""", SPUR, program("writers"), cwd=tmp_path, input="")
    found = verdict(tmp_path / "trace")
    assert found["events"] < 1001 and not is_complete(tmp_path / "trace")
    assert found["uncounted_losses"] or found["events"] + found["discarded_events"] == 1001


def test_a_disk_little_larger_than_the_limit_never_fills(tmp_path):
    (tmp_path / "disk").mkdir()
    done = run(*unshare("--mount"), "sh", "-ec", """
        mount -t tmpfs -o size=4300k spur disk
        "$0" record -o disk/trace --blocking --max-disk=4M "$1" flood 1 2000000
        """, SPUR, program("writers"), cwd=tmp_path, input="")
    assert "deleted again" in done.stderr and "recorded 2000000 events, lost 0" in done.stderr


def test_what_the_recorder_knows_to_be_missing_reaches_a_collector(tmp_path, spur):
    command = ["sh", "-c", '"$0" flood 1 5; env -i "$0" flood 1 5', program("writers")]
    spur("record", "-o", tmp_path / "trace", *command)
    with collect("tcp://localhost:0", tmp_path / "out", "--once") as collector:
        spur("record", "-o", collector.url, *command)
        collector.finish()
    for trace in tmp_path / "trace", collector.trace():
        assert told(trace, "events", "uncounted_losses", "errors") == [5, 1, []]


def test_a_collected_trace_is_complete_only_with_its_senders_end(tmp_path, spur):
    with collect("tcp://localhost:0", tmp_path / "out") as collector:
        record_counts(collector.url)
        with converse(SPUR, "record", "-o", collector.url, program("writers"), "bursts", 1,
                      10) as talk:
            talk.meet()
            talk.advance()
            wait_until(lambda: len(counted(collector.trace(2))) == 10)
            collector.stop()
            talk.finish(status=1)
    assert is_complete(collector.trace()) and not is_complete(collector.trace(2))
    assert not verdict(collector.trace(2))["errors"]
    stream_of(collector.trace()).unlink()
    assert not is_complete(collector.trace())


@pytest.mark.parametrize("flags, ends, complete", [(UNIQUE, True, True), (UNIQUE, False, False),
                                                   (0, False, True)])
def test_only_firmware_may_end_without_saying_so(tmp_path, flags, ends, complete):
    collect_bytes(tmp_path, [*metadata_frames(flags=flags), *packet_frames(range(3), flags=flags),
                             *[frame(END, bytes(8), 3, flags=flags)] * ends])
    found = verdict(tmp_path / "out")
    assert (found["events"], found["complete"]) == (3, complete)


def test_an_end_whose_metadata_never_came_is_no_proof(tmp_path):
    longer = streaming.TEXT + b"/* what it knows to be missing */"
    collect_bytes(tmp_path, [*metadata_frames(flags=UNIQUE), *packet_frames(range(3), flags=UNIQUE),
                             frame(END, bytes(8), 3, flags=UNIQUE, text=longer)])
    assert "did not arrive" in verdict(tmp_path / "out")["warnings"][0]


def test_a_heph_sender_that_is_cut_off(tmp_path):
    with collect("tcp://localhost:0", tmp_path / "out", "--once") as collector:
        with socket.create_connection(collector.address()) as sender:
            sender.sendall(streaming.heph_event(0) + streaming.heph_event(1)[:-3])
        collector.finish()
    found = verdict(collector.trace())
    assert (found["events"], found["uncounted_losses"]) == (1, 1)


# Losses of unknown size


@pytest.fixture(scope="module")
def damaged(whole):
    trace = copy_of(whole, whole.parent / "damaged")
    flip(stream_of(trace), packets_of(stream_of(trace))[5][0] + HEADER_BYTES + 12)
    return trace


def time_inside_damage(whole, damaged):
    missing = sorted(set(range(EVENTS)) - set(counted(damaged)))
    return lines(whole)[missing[len(missing) // 2]]["time"]


@pytest.mark.parametrize("target", [*DIALECTS, "heph"])
def test_they_stay_unknown_through_conversions_and_cuts(whole, damaged, tmp_path, spur, target):
    first, second, cut = (tmp_path / name for name in ("first", "second", "cut"))
    convert(damaged, first, target, status=1)
    convert(first, second, target)
    middle = time_inside_damage(whole, damaged)
    convert(second, cut, target, f"--begin={seconds(middle)}")
    for trace in first, second, cut:
        assert told(trace, "discarded_events", "uncounted_losses", "errors") == [0, 1, []]
        assert json.loads(spur("info", "--json", trace).stdout)["discarded_events"] == 0
        assert spur("stats", trace).stdout.endswith(
            "INCOMPLETE: 1 loss is of an unknown size. This answer is from the rest.\n")
    assert counted(second) == counted(damaged)
    if target == "ctf1":
        assert len(run("babeltrace2", second).stdout.splitlines()) == len(counted(damaged))
        assert verdict(second, "--end=+1us")["complete"]


@each_dialect
def test_damage_at_a_streams_start_keeps_its_length(whole, tmp_path, dialect):
    trace = copy_of(whole, tmp_path / "trace")
    flip(stream_of(trace), HEADER_BYTES + 12)
    convert(trace, tmp_path / "out", dialect, status=1)
    moment = seconds(lines(whole)[100]["time"])
    found = verdict(tmp_path / "out", f"--begin={moment}", f"--end={moment}")
    assert (found["events"], found["uncounted_losses"]) == (0, 1)


def test_damage_at_a_streams_end_bears_on_all_later_times(whole, tmp_path):
    trace = without_manifest(copy_of(whole, tmp_path / "trace", bare=True))
    os.truncate(stream_of(trace), packets_of(stream_of(whole))[4][0] + 500)
    convert(trace, tmp_path / "first", "ctf1", status=1)
    convert(tmp_path / "first", tmp_path / "second", "ctf2")
    for name in "first", "second":
        found = verdict(tmp_path / name, "--begin=+10s")
        assert (found["discarded_events"], found["uncounted_losses"]) == (0, 1)
        assert "ends inside the packet" in found["warnings"][0]


def test_no_count_passes_for_exact_beside_one(tmp_path, spur):
    trace = tmp_path / "trace"
    spur("record", "-o", trace, "--flight", "--buffer-size=32K", "--packet-size=4K",
         program("writers"), "bursts", 1, EVENTS, input="", preexec_fn=on_one_cpu)
    lost = verdict(trace)["discarded_events"]
    assert f"INCOMPLETE: {lost} events were lost, " in spur("stats", trace).stdout
    flip(stream_of(trace), packets_of(stream_of(trace))[-3][0] + HEADER_BYTES + 12)
    convert(trace, tmp_path / "out", "ctf1", status=1)
    assert spur("stats", tmp_path / "out").stdout.splitlines()[-1] == (
        f"INCOMPLETE: at least {lost} events were lost; 1 loss is of an unknown size. "
        "This answer is from the rest.")
    assert f"at least {lost} events discarded" in spur("check", tmp_path / "out").stdout


def test_the_exports_have_damage_and_what_is_missing(whole, damaged, tmp_path, spur):
    trace = copy_of(damaged, tmp_path / "trace")
    text = (trace / "metadata").read_text()
    (trace / "metadata").write_text(text[:text.rindex("/*")])
    damage, missing = gaps(trace)
    assert damage["time"] <= time_inside_damage(whole, damaged) <= damage["end"]
    assert (damage["loss"], damage["stream"], damage["count"]) == (
        "damage", stream_of(trace).name, None)
    assert [missing[key] for key in ("loss", "trace", "stream", "time", "count")] == [
        "events", str(trace), None, None, None]

    rows = csv.DictReader(io.StringIO(spur("cat", "--to=csv", "--losses", trace, status=1).stdout))
    assert [(row["time"], row["trace"], row["stream"], row["loss"], row["count"], row["message"])
            for row in rows if row["loss"]] == [
        (str(damage["time"]), str(trace), damage["stream"], "damage", "", damage["message"]),
        ("", str(trace), "", "events", "", missing["message"])]
    convert(trace, tmp_path / "tables", "parquet", status=1)
    assert query(f"SELECT loss, count FROM '{tmp_path}/tables/losses.parquet'")[0] == [
        {"loss": "damage", "count": None}, {"loss": "events", "count": None}]
    convert(trace, tmp_path / "timeline", "chrome", status=1)
    assert all(words in (tmp_path / "timeline").read_text()
               for words in ("damaged input", "no closing record"))


def test_a_trace_that_has_lost_its_metadata_does_not_vanish(tmp_path, spur):
    for day in "monday", "tuesday":
        spur("record", "-o", tmp_path / day, BUILD / "example-shop")
    (tmp_path / "tuesday/metadata").unlink()
    found = verdict(tmp_path)
    assert not found["complete"] and "tuesday: it has CTF streams" in found["errors"][0]
