"""Damage shows as a loss in every output, and makes up no figure."""
import pytest

from conftest import run
from converting import convert, each_dialect, losses
from exports import query
from heph_packets import span, write_heph
from modmed_files import ENCODINGS, encode, event, save, to_tsv
from timelines import READERS
from traces import HEAD, ctf1, event as event_of, packet, packets, read, report, write


def cut_heph(folder):
    spans = [span(10 * n, 10 * n + 5, counter=n) for n in range(1, 4)]
    return write_heph(folder / "in", *spans[:2], spans[2][:-9]), "past the end of the file"


def cut_metadata(folder):
    return write(folder / "in", ctf1() + "event { name = la", s=packets(range(6), 3)), "cut short"


def ruined_stream(folder):
    return write(folder / "in", s=packets(range(6), 3), t=b"\x01" * 300), "magic number"


each_fault = pytest.mark.parametrize("make", [cut_heph, cut_metadata, ruined_stream])


def damage_in(tables):
    return query(f"SELECT loss, message FROM '{tables}/losses.parquet'")[0]


@each_fault
def test_an_error_on_opening_is_a_row_of_losses_in_each_shard(spur, tmp_path, make):
    trace, cause = make(tmp_path)
    done = spur("convert", trace, "-o", tmp_path / "all.parquet", status=1)
    *edges, row = rows = damage_in(tmp_path / "all.parquet")
    assert len(edges) == (make is ruined_stream)
    assert "damage" in str(row) and cause in str(row) and done.stderr.count(cause) == 1
    for shard in range(2):
        convert(trace, tmp_path / str(shard), "parquet", f"--shard={shard}/2", status=1)
    assert damage_in(tmp_path / "0") == damage_in(tmp_path / "1") == rows


@each_fault
@pytest.mark.parametrize("target", READERS)
def test_an_error_on_opening_is_a_mark_in_a_timeline(tmp_path, make, target):
    trace, cause = make(tmp_path)
    convert(trace, tmp_path / "out", target, status=1)
    [mark] = [mark for mark in READERS[target](tmp_path / "out")[0] if mark.name == "damaged input"]
    assert cause in mark.arguments["message"]


@each_fault
@each_dialect
def test_an_error_on_opening_is_a_loss_of_a_conversion(tmp_path, make, dialect):
    trace, _ = make(tmp_path)
    convert(trace, tmp_path / "out", dialect, status=1)
    assert [loss[:2] for loss in losses(tmp_path / "out")] == [
        *[("packets", None)] * (make is ruined_stream), ("events", None)]
    assert len(read(tmp_path / "out")[0]) == (4 if make is cut_heph else 6)
    if dialect == "ctf1":
        assert "discarded 1 event" in run("babeltrace2", tmp_path / "out").stderr


@pytest.mark.parametrize("start", [20, 2**64 - 9])
def test_a_heph_time_that_cannot_be_true_leaves_a_conversion_readable(tmp_path, start):
    trace = write_heph(tmp_path / "in", span(10, 15), span(start, 2**64 - 5, counter=1),
                       span(30, 35, counter=2))
    convert(trace, tmp_path / "out", "ctf1", status=1)
    done = run("babeltrace2", tmp_path / "out")
    assert len(done.stdout.splitlines()) == 4 and "discarded 1 event" in done.stderr


@pytest.mark.parametrize("garbled", [77_777, 0xC000_0000])
def test_a_garbled_heph_counter_makes_up_no_loss(tmp_path, garbled):
    trace = write_heph(tmp_path / "in", *(
        span(n, n + 1, counter=counter) for n, counter in enumerate([0, 1, garbled, 3, 4, 8])))
    found = report("check", trace)
    assert (found["events"], found["discarded_events"]) == (6, 3)
    assert "does not fit between" in found["warnings"][0]


def test_a_count_of_losses_that_cannot_be_true_is_unknown(tmp_path):
    trace = write(tmp_path / "in", s=[
        packet([10 * n], sequence=n, discarded=(2**64 - 1) * (n == 1)) for n in range(3)])
    assert [loss[:2] for loss in losses(trace)] == [("events", None)]


def test_a_packet_time_that_cannot_be_true_leaves_a_conversion_readable(tmp_path):
    trace = write(tmp_path / "in", s=[
        packet([10]), packet([event_of(99, 20, b"")], sequence=1, begin=2**64 - 9, end=2**64 - 5)])
    convert(trace, tmp_path / "out", "ctf1", status=1)
    done = run("babeltrace2", tmp_path / "out")
    assert len(done.stdout.splitlines()) == 1 and "discarded 1 event" in done.stderr


@pytest.mark.parametrize("damaged", [1, 3])
@pytest.mark.parametrize("lost_at", [HEAD.size - 18, HEAD.size - 10])
def test_a_byte_lost_in_a_head_makes_up_no_loss(tmp_path, lost_at, damaged):
    """The bytes lie in the sequence number and in the count of discarded events."""
    stream = [packet([10 * n, 10 * n + 1], stream=0xE0, sequence=n, discarded=5 * (n > 0), size=256)
              for n in range(4)]
    stream[damaged] = stream[damaged][:lost_at] + stream[damaged][lost_at + 1:]
    trace = write(tmp_path, s=stream)
    found = report("check", trace, status=1)
    assert (found["discarded_events"], found["discarded_packets"]) == (5, 0)


@pytest.mark.parametrize("fill", [b"\0", b"\xff"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_fill_after_modmed(tmp_path, encoding, fill):
    path = save(tmp_path, encode(encoding, [event(0), event(1)]) + fill * 5000)
    may_hide_a_cut = (encoding, fill) == ("cbor", b"\xff")
    events, [complaint] = read(path, status=int(may_hide_a_cut))
    assert len(events) == 2
    assert ("more data" if may_hide_a_cut else "ignored 5000 bytes of fill") in complaint


@pytest.mark.parametrize("noise", [b"\0", b"\x01\xf7"])
def test_bad_bytes_in_tsv_do_not_pass_into_later_events(tmp_path, noise):
    data = to_tsv([event(0, "%s", "sound"), event(1, "%s", "spoilt"), event(2, "%s", "spoilt")])
    events, errors = read(save(tmp_path, data.replace(b"poi", noise)), status=1)
    assert [item["message"] for item in events] == ["sound"]
    assert ["no text" in error for error in errors] == [True, True]
