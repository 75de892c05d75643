"""spur convert --to parquet, read back by DuckDB."""
import json
import math
import os
import random
import re
import resource
import struct

from conftest import zip_equal
from converting import convert, files_below
from exports import DOUBLE, declare, each_family, nested_trace, query, random_trace, trace_of
from heph_packets import span, write_heph
from modmed_files import event as logged, save, to_json
from querying import at, make as make_shop
from traces import (CLOCKLESS, EPOCH_NS, ctf1, ctf2, event, note, packet, packets, read, structure,
                    unsigned, write)


def export(source, *words):
    """Returns the output, and what was said of it."""
    out = source.parent / "out.parquet"
    return out, convert(source, out, "parquet", *words)


def is_same(found, expected):
    """A column that an event lacks is null, and one of mixed types is JSON text."""
    if found == json.dumps(expected, ensure_ascii=False):
        return True
    if isinstance(found, str) and not isinstance(expected, str):
        return json.loads(found) == expected
    if isinstance(expected, dict):
        found = found or {}
        return all(is_same(found.get(key), expected.get(key)) for key in {*found, *expected})
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(is_same, found, expected))
    if found != expected and re.fullmatch("0x[0-9a-f]*", str(expected)):
        return found.encode().decode("unicode_escape").encode("latin-1").hex() == expected[2:]
    return found == expected


@each_family
def test_rows_have_the_values_of_the_model(tmp_path, make):
    source = random_trace(make, tmp_path)
    out, _ = export(source)
    tables = query(*(f"SELECT * EXCLUDE timestamp FROM '{path}'" for path in out.glob("events/*")))
    rows = sorted((row for table in tables for row in table), key=lambda row: row["time"])
    events = read(source)[0]
    assert len(tables) == len({item["name"] for item in events})
    for row, item in zip_equal(rows, events):
        assert is_same(row, item), (row, item)


def test_nested_values_keep_their_types(tmp_path):
    out, warnings = export(nested_trace(tmp_path / "in"))
    rows, types = query(f"SELECT fields.* FROM '{out}/events/e.parquet'",
                        f"""SELECT typeof(COLUMNS(*)) FROM (SELECT time, timestamp, fields.single,
                            fields.big, fields.small FROM '{out}/events/e.parquet') LIMIT 1""")
    assert not warnings and list(types[0].values()) == [
        "BIGINT", "TIMESTAMP WITH TIME ZONE", "FLOAT", "UBIGINT", "INTEGER"]
    assert rows == [
        {"tag": {"value": 0, "labels": ["word"]}, "mood": {"value": -1, "labels": ["low"]},
         "choice": {"word": "w\ufffd", "pair": None}, "n": 0, "points": [], "single": 0.5,
         "big": 2**64 - 1, "small": -2**31},
        {"tag": {"value": 1, "labels": ["pair"]}, "mood": {"value": 5, "labels": []},
         "choice": {"word": None, "pair": {"a": 1, "b": -2**63}}, "n": 2,
         "points": [{"x": 7, "y": [1, 2]}, {"x": 8, "y": [3, 4]}], "single": -2, "big": 1,
         "small": 2**31 - 1}]


def test_labels_within_json_values_stay_with_their_numbers(tmp_path):
    numbers = random.Random(1).choices(range(300), k=20000)
    with open(tmp_path / "in", "w") as lines:
        for time, number in enumerate(numbers):
            value = {"value": number, "labels": [f"L{number}"]}
            print(json.dumps({"time": time, "name": "e", "fields": {"r": [value]}}), file=lines)
    out, _ = export(tmp_path / "in")
    rows, = query(f"SELECT fields.r FROM '{out}/events/e.parquet' ORDER BY time")
    assert rows == [[{"value": number, "labels": [f"L{number}"]}] for number in numbers]


def test_optional_and_very_wide_values(tmp_path):
    payload = structure(
        has={"type": "fixed-length-boolean", "length": 8, "byte-order": "little-endian"},
        maybe={"type": "optional", "field-class": structure(x=unsigned(8)),
               "selector-field-location": {"path": ["has"]}},
        wide=unsigned(72), loose={"type": "variable-length-unsigned-integer"},
        short={"type": "variable-length-unsigned-integer"})
    source = write(
        tmp_path / "in",
        ctf2({"type": "event-record-class", "id": 2, "name": "e", "payload-field-class": payload}),
        s=packet([event(2, 1, b"\1\7" + b"\xff" * 9 + b"\5\6"),
                  event(2, 2, b"\0" + bytes(9) + b"\xff" * 10 + b"\1\7")]))
    out, warnings = export(source)
    assert query(f"SELECT fields.* FROM '{out}/events/e.parquet'") == [[
        {"has": True, "maybe": {"x": 7}, "wide": str(2**72 - 1), "loose": "5", "short": 6},
        {"has": False, "maybe": None, "wide": "0", "loose": str(2**71 - 1), "short": 7}]]
    [warning] = warnings
    assert "JSON text" in warning


def test_integers_of_every_width_and_runs_of_text_survive(tmp_path):
    chance = random.Random(1)
    rows = [(chance.getrandbits(at // 128), chance.getrandbits(min(at // 128, 32)) - 2**31,
             f"t{at // 50 if at // 200 % 2 else chance.randrange(300)}") for at in range(65 * 128)]
    out, _ = export(trace_of(tmp_path / "in", "u64 a; i32 b; string c;", [
        struct.pack("<Qi", a, b) + c.encode() + b"\0" for a, b, c in rows]))
    [found] = query(f"SELECT fields.* FROM '{out}/events/e.parquet'")
    assert [tuple(row.values()) for row in found] == rows


def test_statistics_bound_the_values(tmp_path):
    texts = ["a" + "é" * 40, "z" + "é" * 20 + "y" + "é" * 40]
    out, _ = export(trace_of(
        tmp_path / "in", f"u64 u; i64 i; {DOUBLE} zero; {DOUBLE} odd; string text;", [
            struct.pack("<Qqdd", *numbers) + text.encode() + b"\0"
            for numbers, text in zip([(2**63 + 1, -5, 0, math.nan), (3, 4, 0, 1)], texts)]))
    table = f"'{out}/events/e.parquet'"
    bounds, found = query(
        f"""SELECT stats_min_value, stats_max_value, compression FROM parquet_metadata({table})
            WHERE path_in_schema LIKE 'fields%' ORDER BY column_id""",
        f"""SELECT count(*) AS n FROM {table}
            WHERE fields.odd > 9 OR fields.text = '{texts[1]}'""")
    assert [tuple(row.values()) for row in bounds] == [(*pair, "ZSTD") for pair in [
        ("3", str(2**63 + 1)), ("-5", "4"), ("-0.0", "0.0"), (None, None),
        ("a" + "é" * 31, "z" + "é" * 20 + "z")]]
    assert found == [{"n": 2}]


def test_many_row_groups_make_one_table(tmp_path):
    """Each event has 20 KiB of columns, so that few of them fill enough groups to spill."""
    source = trace_of(tmp_path / "in", "u32 n; u8 zeros[4096];",
                      [struct.pack("<I", n) + bytes(4096) for n in range(5000)])
    out, _ = export(source)
    rows, groups = query(f"SELECT fields.n FROM '{out}/events/e.parquet'",
                         f"FROM parquet_file_metadata('{out}/events/e.parquet')")
    assert [row["n"] for row in rows] == list(range(5000)) and groups[0]["num_row_groups"] > 5
    assert os.listdir(out / "events") == ["e.parquet"]


def test_events_of_one_name_share_a_table(tmp_path):
    source = save(tmp_path, to_json([
        logged(0, a=1, b=1, c=[]), logged(1, a=2.5, b="x", d={"k": 1}),
        logged(2, c=[1, None], d={"K": True})]))
    out, warnings = export(source)
    assert query(f"SELECT context.* FROM '{out}/events/e.parquet'") == [[
        {"a": 1, "b": "1", "c": [], "d": None},
        {"a": 2.5, "b": '"x"', "c": None, "d": {"k": 1, "K_2": None}},
        {"a": None, "b": None, "c": [1, None], "d": {"k": None, "K_2": True}}]]
    assert "JSON text" in warnings[0] and "renamed" in warnings[1]


def test_traces_that_declare_a_name_differently_share_a_table(tmp_path):
    trace_of(tmp_path / "in/a", "u8 n; u8 m;", [b"\1\2"])
    write(tmp_path / "in/b", ctf1(uuid=2, more=declare("e", "i64 n;")),
          s=packet([event(2, 5, struct.pack("<q", -7))], uuid=2))
    out, _ = export(tmp_path / "in")
    assert query(f"SELECT fields.* FROM '{out}/events/e.parquet'") == [
        [{"n": 1, "m": 2}, {"n": -7, "m": None}]]


def test_names_choose_no_path(tmp_path):
    names = ["../../up", "/root", "a:b", "A/b", "_hidden", "x" * 300]
    out, _ = export(save(tmp_path, to_json([logged(at, name) for at, name in enumerate(names)])))
    assert sorted(files_below(tmp_path)) == sorted([
        "trace", *(f"out.parquet/{stem}.parquet" for stem in ["losses", "spans", "threads"]),
        *(f"out.parquet/events/{stem}.parquet" for stem in [
            "event______up", "event_root", "a_b", "A_b-2", "event_hidden", "x" * 100])])
    assert query(f"SELECT name FROM '{out}/events/*.parquet' ORDER BY time") == [
        [{"name": name} for name in names]]


def test_losses_and_damage_have_a_table(tmp_path):
    source = write(tmp_path / "in", s=[
        packet([1, 2]), packet([7, event(9, 8, b"")], sequence=1, discarded=5)])
    convert(source, tmp_path / "out", "parquet", status=1)
    [(lost, damage)] = query(f"FROM '{tmp_path}/out/losses.parquet'")
    assert lost == {"time": EPOCH_NS + 2, "end": EPOCH_NS + 8, "loss": "events", "count": 5,
                    "trace": str(source), "stream": "s", "message": None}
    assert damage["loss"] == "damage" and "byte" in damage["message"]


def test_a_trace_with_no_clock_and_no_losses(tmp_path):
    out, _ = export(write(tmp_path / "in", CLOCKLESS, s=b"\7"))
    assert query(f"SELECT time, timestamp, fields FROM '{out}/events/tick.parquet'",
                 f"FROM '{out}/losses.parquet'") == [
        [{"time": None, "timestamp": None, "fields": {"n": 7}}], []]


def test_tables_need_no_open_files_and_have_a_limit(tmp_path):
    source = save(tmp_path, to_json([logged(at, f"e{at}") for at in range(10_001)]))
    [error] = convert(source, tmp_path / "out", "parquet", status=1)
    assert "10000 event names" in error and os.listdir(tmp_path) == ["trace"]
    convert(source, tmp_path / "out", "parquet", "--limit=200",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))
    assert len(os.listdir(tmp_path / "out/events")) == 200


def test_force_spares_a_directory_with_other_files(tmp_path):
    source = write(tmp_path / "in", s=[*packets(range(4), 2), packet([note(5, b"x")], sequence=2)])
    out, _ = export(source)
    export(source, "--force", "--event=app:note")
    assert os.listdir(out / "events") == ["app_note.parquet"]
    for stranger in (out / "mine.parquet", out / "events/notes.txt"):
        stranger.touch()
        assert "not even --force" in convert(source, out, "parquet", "--force", status=1)[0]
        stranger.unlink()


def rows_of(out, table, columns):
    return [tuple(row.values()) for row in query(f"SELECT {columns} FROM '{out}/{table}'")[0]]


def test_spans_and_threads_have_tables_beside_the_records(tmp_path):
    source = make_shop(tmp_path / "in", [
        at(1, "sched_switch", "idle", 0, 0, "a", 5), at(2, "shop:query_begin", 1),
        at(3, "syscall_entry_read", 0), at(5, "syscall_exit_read", 0), at(8, "shop:query_end"),
        at(9, "sched_switch", "a", 5, 1, "b", 6), at(10, "shop:lock_begin")], has_threads=False)
    for words, records in ([], 7), (["--spans"], 5), (["--where=event.thread_name"], 7):
        out, warnings = export(source, "--force", *words)
        assert rows_of(out, "spans.parquet",
                       f"time - {EPOCH_NS}, duration, name, thread, thread_name, end_thread") == [
            (2, 6, "shop:query", 5, "a", 5), (3, 2, "read", 5, "a", 5),
            (10, None, "shop:lock", 6, "b", None)]
        assert rows_of(out, "threads.parquet", f"thread, name, last_time - {EPOCH_NS}") == [
            (0, "idle", 1), (5, "a", 9), (6, "b", 10)]
        assert query(f"SELECT count(*) AS n FROM read_parquet('{out}/events/*', "
                     "union_by_name = true)") == [[{"n": records}]] and not warnings


def test_a_doubtful_pair_is_in_no_table_of_spans(tmp_path):
    out, _ = export(make_shop(tmp_path / "in", [
        at(0, "shop:lock_begin"), at(1, "shop:lock_end"), at(2, "shop:query_begin", 1),
        at(9, "shop:query_end")], each=3, discarded=3))
    assert rows_of(out, "spans.parquet", "name, process, thread") == [("shop:lock", 100, 1)]
    assert rows_of(out, "losses.parquet", "count") == [(3,)]


def test_whole_spans_are_listed_with_their_tasks(tmp_path):
    out, _ = export(write_heph(tmp_path / "in", span(0, 9), span(2, 5, substream=7, counter=1)))
    assert rows_of(out, "spans.parquet", "duration, task") == [(9, None), (3, 7)]


def test_an_empty_selection_can_be_read(tmp_path):
    out, _ = export(make_shop(tmp_path / "in", [at(0, "shop:lock_begin")]), "--begin=+1s")
    for table in "events/*.parquet", "spans.parquet", "threads.parquet":
        assert rows_of(out, table, "count(name), max(trace)") == [(0, None)]
