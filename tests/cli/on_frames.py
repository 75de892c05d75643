"""What make test-python runs with pyarrow, Polars, pandas and DuckDB, which FRAMES_ENV has."""
import os
import re
import textwrap
from pathlib import Path

import pytest
from conftest import ROOT, run
from exports import nested_trace, random_trace
from pythons import endless_trace, python
from querying import at, make
from random_traces import random_ctf, random_heph, random_modmed
from recording import SHARED_TRACER, SPUR, build, program, read_json
from traces import EPOCH_NS, ctf1, packets, write

PYTHON = python(Path(os.environ["FRAMES_ENV"]) / "bin/python")
PRELUDE = "import sys, duckdb, pandas, polars, pyarrow, spurtrace\n"


def script(folder, text, *words):
    (folder / "script.py").write_text(PRELUDE + textwrap.dedent(text))
    return run(*PYTHON, "script.py", *words, cwd=folder).stdout


def test_values_arrive_exactly(tmp_path):
    script(tmp_path, f"""
        table = spurtrace.open(sys.argv[1]).events("e")
        rows = pyarrow.table(table).drop_columns("time").to_pylist()
        assert (rows[0]["big"], rows[0]["mood"]) == (2**64 - 1, {{"value": -1, "labels": ["low"]}})
        assert rows[1]["choice"] == {{"word": None, "pair": {{"a": 1, "b": -2**63}}}}
        assert polars.DataFrame(table).drop("time").to_dicts() == rows
        assert duckdb.sql("SELECT * EXCLUDE time FROM 'table'").fetchall() == [
            tuple(row.values()) for row in rows]
        frame = pandas.DataFrame.from_arrow(table)
        assert frame["big"].tolist() == [2**64 - 1, 1] and frame["mood"][0]["labels"] == ["low"]
        times = [{EPOCH_NS}, {EPOCH_NS + 1}]
        assert [time.value for time in frame["time"]] == times
        assert polars.DataFrame(table)["time"].cast(polars.Int64).to_list() == times
        assert [*sum(duckdb.sql("SELECT epoch_ns(time) FROM 'table'").fetchall(), ())] == times
        second = spurtrace.open(sys.argv[1], begin=frame["time"][1])
        assert [event.time for event in second] == times[1:]
    """, nested_trace(tmp_path / "in"))


def test_every_table_suits_every_library(tmp_path):
    sources = [random_trace(maker, tmp_path, 10 * seed + number) for seed in range(4)
               for number, maker in enumerate([random_ctf, random_heph, random_modmed])]
    assert int(script(tmp_path, """
        count = 0
        for trace in map(spurtrace.open, sys.argv[1:]):
            for each in (trace.events(), trace.spans(), trace.spans("*"), trace.threads(),
                         trace.losses(), *trace.tables().values()):
                whole = pyarrow.table(each)
                whole.validate(full=True)
                assert (len(polars.DataFrame(each)) == len(pandas.DataFrame.from_arrow(each))
                        == len(duckdb.sql("FROM each").fetchall()) == len(whole))
                count += len(whole)
        print(count)
    """, *sources)) > 2 * 40 * len(sources)


def test_sql_joins_a_table_to_itself_over_many_batches(tmp_path):
    script(tmp_path, """
        ticks = spurtrace.open(sys.argv[1]).events()
        assert duckdb.sql("SELECT count(*), max(a.name) FROM ticks a JOIN ticks b ON a.n = b.n + 1"
                          ).fetchall() == [(199_999, "app:tick")]
        assert duckdb.sql("SELECT n FROM ticks WHERE n > 150000 LIMIT 1").fetchall() == [(150_001,)]
        unread = pyarrow.RecordBatchReader.from_stream(ticks)
        unread.read_next_batch()
    """, write(tmp_path / "in", ctf1(), s=packets(range(200_000), 1000)))


def test_sql_takes_an_enumeration_that_most_rows_lack(tmp_path):
    script(tmp_path, """
        events = spurtrace.open(sys.argv[1]).events()
        assert duckdb.sql("SELECT status FROM events").fetchall() == [
            *[(None,)] * 5000, ({"value": 0, "labels": ["OK"]},)]
    """, make(tmp_path / "in", [*(at(time, "shop:query_end") for time in range(5000)),
                                at(5000, "shop:reply", 1, 0, 0)]))


@pytest.mark.parametrize("where", ["n == 0", "n == 1"])
def test_sql_stops_at_ctrl_c(tmp_path, where):
    """DuckDB has pyarrow read the stream, on threads of its own."""
    (tmp_path / "in").mkdir()
    assert script(tmp_path, """
        import os, signal, threading, time, pyarrow.dataset
        signal.signal(signal.SIGINT, signal.default_int_handler)
        events = spurtrace.open(sys.argv[1], where=sys.argv[2]).events()
        query = duckdb.sql("SELECT sum(n) FROM events")
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            try:
                query.fetchall()
            finally:
                time.sleep(0.01)
        except (KeyboardInterrupt, RuntimeError):
            print("stopped")
    """, endless_trace(tmp_path / "in"), where) == "stopped\n"


def test_python_exits_during_a_query(tmp_path):
    (tmp_path / "in").mkdir()
    assert script(tmp_path, """
        events = spurtrace.open(sys.argv[1]).events()
        query = duckdb.sql("SELECT n FROM events")
        print(query.fetchone())
    """, endless_trace(tmp_path / "in")) == "(0,)\n"


def test_numpys_values(tmp_path):
    script(tmp_path, f"""
        import numpy
        trace = spurtrace.open(sys.argv[1], limit=numpy.int64(1),
                               begin=numpy.datetime64({EPOCH_NS + 1}, "ns"))
        assert [event.time for event in trace] == [{EPOCH_NS + 1}]
    """, nested_trace(tmp_path / "in"))
    (tmp_path / "app.py").write_text(textwrap.dedent("""
        import numpy, spurtrace
        spurtrace.event("a", yes=numpy.True_, half=numpy.float32(0.5), three=numpy.uint8(3),
                        day=numpy.datetime64("2020-01-01"), root=numpy.complex64(1j))
    """))
    run(SPUR, "record", "-o", "own", "--", *PYTHON, "app.py", cwd=tmp_path)
    fields = read_json(tmp_path / "own")[0]["fields"]
    assert repr(fields.pop("yes")) == "1"
    assert fields == {"half": 0.5, "three": 3, "day": "2020-01-01", "root": "1j"}


def test_the_manual(tmp_path):
    """Its last block is a program to record."""
    recorded, *blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(),
                                   re.S)[::-1]
    run(SPUR, "record", "-o", tmp_path / "trace", program("documented"))
    printed = script(tmp_path, "".join(blocks[::-1]))
    assert "/api/cart" in printed and "db:query took" in printed
    (tmp_path / "app.py").write_text(recorded)
    run(SPUR, "record", "-o", "own", "--", *PYTHON, "app.py", cwd=tmp_path)
    assert "web:request;__main__:render" in run(SPUR, "spans", "--folded", tmp_path / "own").stdout


def test_the_guide(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/guides/python.md").read_text(), re.S)
    server = build(tmp_path / "server", ROOT / "examples/server.c", "-pthread", *SHARED_TRACER)
    run(SPUR, "record", "-o", tmp_path / "trace", server)
    printed = script(tmp_path, "".join(blocks))
    assert "median_us" in printed and re.search(r"/price +│ +\d{5,} │ refresher", printed)
    assert re.search(r"^\d+ /price \d{8,}$", printed, re.M)


@pytest.mark.parametrize("create, publish, handle", [
    ("ros2:rcl_publisher_init", "ros2:rmw_publish", "rmw_publisher_handle"),
    ("dds:create_writer", "dds:write", "writer")])
def test_latencies_by_topic(tmp_path, create, publish, handle):
    """Three publishers have one address, two of them in turn, and one topic has two subscribers."""
    classes = {create: ("", [("u64", handle), ("string", "topic_name")]),
               publish: ("", [("u64", handle), ("i64", "timestamp")]),
               "ros2:rmw_take": ("", [("i64", "source_timestamp")])}
    records = [at(0, create, 64, "/gone", process=1), at(1, create, 64, "/scan", process=1),
               at(2, create, 64, "/odom", process=2, thread=2)]
    for time in range(100_000, 1_000_000, 100_000):
        records += [at(time, publish, 64, time, process=1),
                    at(time + 1000, publish, 64, time + 1, process=2, thread=2),
                    at(time + 5000, "ros2:rmw_take", time + 1, process=3, thread=3),
                    at(time + 20_000, "ros2:rmw_take", time, process=3, thread=3),
                    at(time + 40_000, "ros2:rmw_take", time, process=4, thread=4)]
    printed = run(*PYTHON, ROOT / "examples/ros2_latency.py",
                  make(tmp_path / "in", records, classes=classes), tmp_path / "plot.png").stdout
    assert re.findall(r"(/\w+)\D+(\d+)\D+([\d.]+)\D+([\d.]+)", printed) == [
        ("/odom", "9", "4.0", "4.0"), ("/scan", "18", "30.0", "40.0")]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
