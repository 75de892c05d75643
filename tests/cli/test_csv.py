"""spur --to csv, read back by Python and by DuckDB."""
import csv
import json
import os
import pty
import subprocess

from conftest import BUILD, zip_equal
from converting import convert
from exports import each_family, query, random_trace, trace_of
from modmed_files import event as logged, save, to_json
from traces import EPOCH_NS, note, packet, packets, read, write


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file, strict=True)
    assert len(set(header)) == len(header) and all(len(row) == len(header) for row in rows)
    return [{name: cell for name, cell in zip(header, row) if cell} for row in rows]


def check_cell(cell, value):
    if isinstance(value, str):
        assert cell.removeprefix("'") == value
    else:
        assert (json.loads(cell) if cell else None) == value


@each_family
def test_cells_have_the_values_of_the_model(tmp_path, make):
    source = random_trace(make, tmp_path)
    convert(source, tmp_path / "out.csv", "csv")
    rows, events = rows_of(tmp_path / "out.csv"), read(source)[0]
    assert len(rows) == len(events)
    for row, item in zip(rows, events):
        for group in ("context", "fields"):
            item |= {f"{group}.{name}": value for name, value in item.pop(group).items()}
        assert row.keys() <= item.keys()
        for name, value in item.items():
            check_cell(row.get(name, ""), value)
    assert query(f"SELECT time, name FROM '{tmp_path}/out.csv'") == [
        [{"time": item["time"], "name": item["name"]} for item in events]]


def test_a_field_shadows_no_column(tmp_path):
    source = trace_of(tmp_path / "in", "i8 time; string name; u8 cpu_id;", [b"\xfbx\0\7"])
    convert(source, tmp_path / "out", "csv")
    [row] = rows_of(tmp_path / "out")
    assert (row["time"], row["name"], row["context.cpu_id"]) == (str(EPOCH_NS), "e", "0")
    assert (row["fields.time"], row["fields.name"], row["fields.cpu_id"]) == ("-5", "x", "7")


def test_text_cannot_become_a_formula(tmp_path):
    texts = ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", "\r=1", " \n=1", "'quoted"]
    source = save(tmp_path, to_json([logged(at, "=name %s", text, **{"=key": -1.5})
                                     for at, text in enumerate(texts)]))
    [warning] = convert(source, tmp_path / "out", "csv")
    rows = rows_of(tmp_path / "out")
    assert "formula" in warning and all(name[0].isalpha() for name in rows[0])
    for row, text in zip_equal(rows, texts):
        assert f"'{text}" in row.values() and row["name"] == "'=name %s"
        assert row["context.=key"] == "-1.5"


def test_control_characters_are_not_raw(spur, tmp_path):
    source = write(tmp_path / "in", s=packet([note(1, b'a\x1b[2J\x7f\xc2\x9b\xff,"\r\n')]))
    [warning] = convert(source, tmp_path / "out", "csv")
    assert "control characters" in warning
    assert rows_of(tmp_path / "out")[0]["fields.text"] == 'a\\x1b[2J\\x7f\\x9b\ufffd,"\r\n'
    screen, terminal = pty.openpty()
    subprocess.run([BUILD / "spur", "--to=csv", source], stdout=terminal, check=True, timeout=60)
    os.close(terminal)
    shown = b""
    while b'""' not in shown:
        shown += os.read(screen, 4096)
    os.close(screen)
    assert b"\\x0d" in shown and b"\x1b" not in shown


def test_losses_are_rows_and_warnings(spur, tmp_path):
    source = write(tmp_path / "in", s=[packet([1, 2]), packet([7], sequence=1, discarded=5)])
    done = spur("convert", source, "--losses", "-o", tmp_path / "out.csv")
    [loss] = [row for row in rows_of(tmp_path / "out.csv") if "loss" in row]
    assert "discarded 5 events" in done.stderr
    assert loss == {"time": str(EPOCH_NS + 2), "trace": str(source), "stream": "s",
                    "loss": "events", "count": "5", "end": str(EPOCH_NS + 7)}


def test_duckdb_takes_quotes_that_come_late(tmp_path):
    source = write(tmp_path / "in", s=[
        *packets(range(30_000), 10_000), packet([note(30_000, b'a,"b"\nc')], sequence=3)])
    convert(source, tmp_path / "out.csv", "csv")
    assert query(f"""SELECT sum("fields.n") AS n, max("fields.text") AS text
                     FROM '{tmp_path}/out.csv'""") == [
        [{"n": sum(range(30_000)), "text": 'a,"b"\nc'}]]


def test_too_many_columns_are_refused(tmp_path):
    source = save(tmp_path, to_json([logged(at, **{f"k{at}": 1}) for at in range(4097)]))
    [error] = convert(source, tmp_path / "out", "csv", status=1)
    assert "more than 4096 columns" in error and os.listdir(tmp_path) == ["trace"]
