"""--trigger on a span's duration."""
import pytest
from conftest import run
from recording import SPUR, both_writers, converse, on_one_cpu, program, read_json, wait_until

FLIGHT = ["--flight", "--buffer-size=64K"]
SLOW = "duration > 250ms"


def slow_spans(*paths):
    return [(span["fields"]["id"], span["fields"]["path"])
            for span in read_json(*paths, "--spans", "--event=web:request", f"--where={SLOW}")]


def snapshots(trace):
    return sorted(path.name for path in trace.glob("snapshot-*"))


def with_snapshots(trace):
    return [trace, *trace.glob("snapshot-*")]


def count_begins(*paths):
    return len(read_json(*paths, "--event=web:request_begin", "--where=id == 5000"))


def is_closed(snapshot):
    return (snapshot / "metadata").exists() and '"closed"' in (snapshot / "metadata").read_text()


@both_writers
@pytest.mark.parametrize("options", [[], ["--layout=aligned", "--context=procname", "--to=ctf2"]],
                         ids=["usual", "aligned"])
@pytest.mark.parametrize("events_within", [10, 100000])
def test_the_span_is_in_its_snapshot_however_much_came_within(tmp_path, writer, options,
                                                              events_within):
    trace = tmp_path / "trace"
    with converse(SPUR, "record", "-o", trace, *FLIGHT, *options, "--trigger", SLOW, "--",
                  program("slow_spans"), "slow", events_within, 1, env=writer) as recording:
        recording.finish()
    assert snapshots(trace) == ["snapshot-1"]
    assert slow_spans(trace / "snapshot-1") == [(5000, "/slow")]
    assert slow_spans(*with_snapshots(trace)) == [(5000, "/slow")]
    assert count_begins(*with_snapshots(trace)) == 1
    if not options:
        read_json(trace / "snapshot-1")


@pytest.mark.parametrize("trigger, wanted", [
    (f"{SLOW} && id == 5001", [5001]), (f'{SLOW} && path == "/slow"', [5000, 5001]),
    (f'{SLOW} && name == "web:request"', [5000, 5001]), ("duration > 100s", [])])
def test_it_is_tested_with_the_fields_of_the_begin(tmp_path, trigger, wanted):
    trace = tmp_path / "trace"
    with converse(SPUR, "record", "-o", trace, *FLIGHT, "--trigger", trigger, "--",
                  program("slow_spans"), "slow", 100000, 2) as recording:
        recording.finish()
    assert [slow_spans(trace / name)[-1][0] for name in snapshots(trace)] == wanted


@pytest.mark.parametrize("group", ["web:request", "*"])
def test_a_span_of_a_group_that_is_not_overwritten_is_read_once(tmp_path, group):
    trace = tmp_path / "trace"
    with converse(SPUR, "record", "-o", trace, *FLIGHT, f"--group={group},mode=discard",
                  "--trigger", SLOW, "--", program("slow_spans"), "slow", 10, 1) as recording:
        recording.finish()
    assert slow_spans(trace / "snapshot-1") == [(5000, "/slow")]
    assert count_begins(*with_snapshots(trace)) == count_begins(*with_snapshots(trace)[::-1]) == 1


def test_a_begin_that_an_earlier_snapshot_has_is_read_once(tmp_path):
    trace = tmp_path / "trace"
    with converse(SPUR, "record", "-o", trace, *FLIGHT, "--trigger", SLOW, "--",
                  program("slow_spans"), "slow", 4000, 1, prepare=on_one_cpu) as recording:
        recording.meet()
        run(SPUR, "snapshot", trace)
        recording.advance()
        wait_until(lambda: is_closed(trace / "snapshot-2"))
        recording.finish()
    assert count_begins(trace / "snapshot-1") == count_begins(trace / "snapshot-2") == 1
    assert count_begins(*with_snapshots(trace)) == 1
    assert list((trace / "snapshot-2").glob("stream_8192"))
    assert slow_spans(*with_snapshots(trace)) == [(5000, "/slow")]


@pytest.mark.parametrize("open_count", [0, 200000])
def test_spans_that_never_end_do_not_hide_a_later_one(tmp_path, open_count):
    trace = tmp_path / "trace"
    said = run(SPUR, "record", "-o", trace, *FLIGHT, "--trigger", SLOW, "--",
               program("slow_spans"), "crowded", open_count).stderr
    assert slow_spans(trace / "snapshot-1") == [(5000, "/slow")]
    assert ("too many were open" in said) == bool(open_count)
