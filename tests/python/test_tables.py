"""Events, spans, threads and losses as Arrow streams."""
import json
import os
import random
import struct
import warnings

import pytest
import spurtrace
from arrow import Reading, formats, rows
from conftest import zip_equal
from exports import declare, each_family, nested_trace, random_trace, trace_of
from querying import at, make
from samples import damaged, shop, ticks
from scheduling import Script
from test_kernel_threads import two_traces
from traces import CLOCKLESS, EPOCH_NS, ctf1, event, packet, read, report, write

pytestmark = pytest.mark.filterwarnings("error::spurtrace.TraceWarning")


def test_the_columns_of_one_name(tmp_path):
    table = spurtrace.open(shop(tmp_path)).events("shop:request")
    assert formats(table) == {"time": "tsn:", "process": "l", "thread": "l", "cpu": "l", "id": "L",
                              "path": "u", "size": "i"} and table.columns == [*formats(table)]
    assert [[*row.values()] for row in rows(table)] == [
        [EPOCH_NS + 10, 100, 1, 0, 2**64 - 1, "/é", -5], [EPOCH_NS + 45, 100, 2, 1, 2, "/", 9000]]


def test_a_name_narrows_what_was_opened_beside_a_scheduler(tmp_path):
    trace = spurtrace.open(two_traces(tmp_path), event="shop:*")
    assert [row["rows"] for row in rows(trace.events("shop:query_begin"))] == [1]


def test_all_names_share_one_table(tmp_path):
    trace = spurtrace.open(shop(tmp_path))
    found = rows(trace.events())
    assert [(row["time"], row["name"]) for row in found] == [(item.time, item.name)
                                                             for item in trace]
    assert [row["fields.name"] for row in found] == [None] * 6 + ["db", None, None]
    assert [row["status"] for row in found if row["status"]] == [
        {"value": 3, "labels": ["FAIL", "FATAL"]}, {"value": 9, "labels": []}]
    assert found[2]["message"] == "retry 2 of it"
    assert {name: rows(table) for name, table in trace.tables().items()} == {
        name: rows(trace.events(name)) for name in {row["name"] for row in found}}


def test_only_the_columns_asked_for(tmp_path):
    trace = spurtrace.open(shop(tmp_path), where="size > 0")
    assert rows(trace.events("shop:request", columns=[
        "size", "event.name", "context.vtid", "stream", "level", "thread_name"])) == [
            {"size": 9000, "event.name": "shop:request", "context.vtid": 2, "stream": "cpu1",
             "level": 6, "thread_name": None}]
    assert rows(trace.events("shop:reply")) == [] and "load" in trace.events("shop:reply").columns
    for columns, words in (["sise"], 'nearest is "size"'), (["id", "fields.id"], "the same"):
        with pytest.raises(spurtrace.UsageError, match=words):
            trace.events(columns=columns)
    with pytest.warns(spurtrace.TraceWarning, match='nearest is "shop:reply"'):
        trace.events("shop:repl")


def test_names_that_are_taken(tmp_path):
    source = trace_of(tmp_path, "u8 time; u8 CPU; u8 name; u8 a; u8 A;", [bytes(range(5))])
    [row] = rows(spurtrace.open(source).events("e"))
    assert [*row.items()][4:] == [("fields.time", 0), ("fields.CPU", 1), ("name", 2), ("a", 3),
                                  ("A_2", 4)]
    assert row["process"] is row["thread"] is None


def test_nested_values(tmp_path):
    first, second = rows(spurtrace.open(nested_trace(tmp_path)).events("e"))
    assert (first["choice"], first["mood"], first["points"], first["big"]) == (
        {"word": "w\ufffd", "pair": None}, {"value": -1, "labels": ["low"]}, [], 2**64 - 1)
    assert (second["choice"]["pair"], second["points"]) == (
        {"a": 1, "b": -2**63}, [{"x": 7, "y": [1, 2]}, {"x": 8, "y": [3, 4]}])


def is_same(found, expected):
    """A column of mixed types is JSON text."""
    if isinstance(found, str) and found != expected:
        return json.loads(found) == expected
    if isinstance(expected, dict):
        found = found or {}
        return all(is_same(found.get(key), expected.get(key)) for key in {*found, *expected})
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(is_same, found, expected))
    return (f"0x{found.hex()}" if isinstance(found, bytes) else found) == expected


@each_family
@pytest.mark.parametrize("seed", range(4))
def test_rows_have_the_values_of_the_command(tmp_path, make, seed):
    warnings.simplefilter("ignore", spurtrace.LossWarning)
    source = random_trace(make, tmp_path, seed)
    events, trace = read(source)[0], spurtrace.open(source)
    by_name = [row for table in trace.tables().values() for row in rows(table)]
    for found in rows(trace.events()), sorted(by_name, key=lambda row: row["time"]):
        for row, item in zip_equal(found, events):
            assert row["time"] == item["time"] and row.get("duration") == item.get("duration")
            for name, value in item["fields"].items():
                assert is_same(row.get(f"fields.{name}", row.get(name)), value), (name, row, item)


@pytest.mark.parametrize("threads", [1, 3])
def test_classes_of_one_name_keep_their_order_over_many_batches(tmp_path, threads):
    chance, expected, events = random.Random(1), [], []
    for time in range(150_000):
        number, text = chance.randrange(3) * (time > 70_000), "x" * chance.randrange(40)
        events.append(event(2 + number, time, [struct.pack("<I", time) + b"same\0",
                                               text.encode() + b"\0", b"\2\7\0\1\0"][number]))
        expected.append([(time, "same", None), (None, text, None), (None, None, [7, 1])][number])
    classes = (declare("e", "u32 n; string text;") + declare("e", "string text;", 3)
               + declare("e", "u8 count; u16 list[count];", 4))
    source = write(tmp_path, ctf1(more=classes), s=[
        packet(events[first:first + 5000], sequence=first // 5000)
        for first in range(0, len(events), 5000)])
    table = spurtrace.open(source, threads=threads).events("e", columns=["n", "text", "list"])
    assert [tuple(row.values()) for row in rows(table)] == expected


def test_events_with_no_clock(tmp_path):
    table = spurtrace.open(write(tmp_path, CLOCKLESS, s=b"\1\2")).events("tick",
                                                                         columns=["time", "n"])
    assert rows(table) == [{"time": None, "n": 1}, {"time": None, "n": 2}]


def test_spans(tmp_path):
    trace = spurtrace.open(shop(tmp_path))
    assert [(row["name"], row["duration"], row["rows"], row["end_thread"])
            for row in rows(trace.spans("shop:query"))] == [("shop:query", 20, 3, 1),
                                                            ("shop:query", None, 4, None)]
    assert "rows" not in trace.spans().columns and len(rows(trace.spans())) == 2
    pairs = spurtrace.open(tmp_path, pair=("shop:request", "shop:reply"), key="id")
    assert rows(pairs.spans(columns=["duration", "path", "event.end.load"])) == [
        {"duration": 40, "path": "/é", "event.end.load": 0.5},
        {"duration": 35, "path": "/", "event.end.load": 0.25}]


def test_threads_that_only_the_scheduler_tells(tmp_path):
    script = Script().switch(0, 1).begin(5).end(8).switch(10, 2).wake(20, 1).switch(30, 1).begin(40)
    script.write(tmp_path / "in")
    trace, figures = spurtrace.open(tmp_path / "in"), ["running", "runnable", "blocked", "unknown"]
    assert {row["thread"]: [row[key] for key in ["name", *figures]]
            for row in rows(trace.threads()) if row["thread"]} == {
        row["thread"]: [row[key] for key in ["name", *figures]]
        for row in report("threads", tmp_path / "in")["threads"]} != {}
    source = make(tmp_path / "bare", [at(0, "sched_switch", "idle", 0, 0, "make", 7),
                                      at(1, "shop:reply", 1, 0, 0)], has_threads=False)
    assert rows(spurtrace.open(source).events("shop:reply", columns=["thread", "thread_name"])) == [
        {"thread": 7, "thread_name": "make"}]
    assert [item.thread for item in spurtrace.open(source, event="shop:reply")] == [7]


def test_losses_and_damage(tmp_path):
    trace = spurtrace.open(shop(tmp_path / "lossy", each=2, discarded=3))
    for table in trace.events("shop:peer"), trace.losses(columns=["loss", "count", "stream"]):
        with pytest.warns(spurtrace.LossWarning, match="3 events"):
            found = rows(table)
    assert found == [{"loss": "events", "count": 3, "stream": "cpu0"}]
    with pytest.warns(spurtrace.DamageWarning, match="cut"):
        assert len(rows(spurtrace.open(damaged(tmp_path / "cut")).events())) == 2992
    with pytest.raises(OSError, match="cut/s"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        rows(spurtrace.open(tmp_path / "cut", strict=True).events())
    with pytest.raises(OSError, match="LossWarning"), warnings.catch_warnings():
        warnings.simplefilter("error")
        rows(trace.events())


def test_streams_are_independent_and_outlive_all_else(tmp_path, monkeypatch):
    monkeypatch.chdir(ticks(tmp_path / "in", 200_000).parent)
    tasks = len(os.listdir("/proc/self/task"))
    table = spurtrace.open("in").events("app:tick", columns="n")
    readings = [Reading(table) for _ in range(3)]
    del table
    monkeypatch.chdir("/")
    arrays = [reading.next_array() for reading in readings[:2]]
    for reading in readings:
        reading.stream.release(reading.stream)
    assert len(os.listdir("/proc/self/task")) <= tasks + 2
    first, second = map(readings[0].rows_in, arrays)
    assert first == second == [{"n": number} for number in range(len(first))] != []


def test_a_child_process_cannot_go_on_with_a_stream(tmp_path):
    table = spurtrace.open(ticks(tmp_path, 200_000)).events(columns="n")
    reading = Reading(table)
    count = len(reading.rows_in(reading.next_array()))
    if not os.fork():
        try:
            with pytest.raises(OSError, match="before fork"):
                reading.next_array()
            reading.stream.release(reading.stream)
            os._exit(len(rows(table)) != 200_000)
        finally:
            os._exit(1)
    assert os.wait()[1] == 0
    assert count + sum(len(reading.rows_in(array))
                       for array in iter(reading.next_array, None)) == 200_000


def test_labels_are_plain_text(tmp_path):
    reading = Reading(spurtrace.open(nested_trace(tmp_path)).events(columns="mood"))
    label = reading.schema.children[0][0].children[1][0].children[0][0]
    assert label.format == b"u" and not label.dictionary


def test_each_span_has_the_process_that_it_tells(tmp_path):
    trace = spurtrace.open(make(tmp_path / "t", [
        at(time + n, name, *values, thread=7, process=process)
        for time, process in ((10, 100), (20, 200))
        for n, (name, *values) in enumerate([("shop:query_begin", 1), ("shop:query_end",)])]))
    assert [row["process"] for row in rows(trace.spans())] == [100, 200]
    assert [event.process for event in trace] == [100, 100, 200, 200]


def test_numbers_in_text_and_enumerations_of_either_sign(tmp_path):
    (tmp_path / "a").write_text("".join(json.dumps(
        {"time": 1, "name": "a", "pid": "12", "tid": "34", "thread_name": "NaN",
         "fields": {"s": {"value": value, "labels": ["X"]}}}) for value in (-1, 2**64 - 1)))
    found = rows(spurtrace.open(tmp_path / "a").events(
        columns=["process", "thread", "context.thread_name", "s"]))
    assert [[*row.values()] for row in found] == [
        [12, 34, "NaN", {"value": str(value), "labels": ["X"]}] for value in (-1, 2**64 - 1)]


def test_shards_make_up_the_whole(tmp_path):
    ticks(tmp_path, 9000)
    shares = [rows(spurtrace.open(tmp_path, shard=(index, 3)).events(columns="n"))
              for index in range(3)]
    assert all(shares) and sorted(row["n"] for share in shares for row in share) == [*range(9000)]
