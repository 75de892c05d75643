"""JSON lines from any script, and Spur's own exports read back."""
import json
import shutil

import pytest

import querying
from foreign_files import outline, read
from querying import at
from recording import plain_program
from traces import report

RECORDS = [
    at(1, "shop:request", 7, "/api/x", -3), at(2, "shop:query_begin", 20), at(3, "shop:lock_begin"),
    at(4, "shop:log", 2, "a"), at(5, "shop:lock_end"), at(6, "shop:query_end"),
    at(6, "shop:reply", 7, 3, 0.5, cpu=1, thread=2), at(
        7, "shop:peer", (127, 0, 0, 1, 80), "n", 1.5),
    at(8, "sched_switch", "a", 1, 0, "b", 2), at(9, "syscall_entry_read", 3, thread=2),
    at(12, "syscall_exit_read", 0, thread=2), at(13, "sched_switch", "b", 2, 1, "a", 1),
    at(14, "shop:query_begin", 1), at(15, "shop:lock_end")]
EXTENSIONS = ["jsonl", "chrome.json", "pftrace"]


def export(spur, trace, extension, *words):
    path = trace.with_name(f"out.{extension}")
    spur("convert", trace, "-o", path, *["--losses"] * (extension == "jsonl"), *words)
    return path


def figures(path):
    found = report("spans", path, "--tree")
    return [found[key] for key in ("names", "tree", "open", "unmatched_begins", "unmatched_ends",
                                   "across_losses", "complete")]


@pytest.mark.parametrize("words", [[], ["--time-format=iso"], ["--spans"]])
def test_json_lines_read_back_as_they_were_written(spur, tmp_path, words):
    trace = querying.make(tmp_path / "trace", RECORDS)
    path = export(spur, trace, "jsonl", *words)
    assert spur("cat", "--to=jsonl", path, *words).stdout == path.read_text().replace(
        str(trace), str(path))
    assert len(read(path, '--where=status == "FATAL" && status == 3')) == 1


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_exports_give_the_same_answers(spur, tmp_path, extension):
    trace = querying.make(tmp_path / "trace", RECORDS)
    path = export(spur, trace, extension)
    assert figures(path) == figures(trace)
    assert sorted(outline(path, "--spans")) == sorted(outline(trace, "--spans"))
    log, = read(path, '--where=what == "a" && event.thread == 1 && cpu_id == 0')
    assert (log["message"], log["source"]) == ("retry 2 of a",
                                               {"file": "a.c", "line": 7, "function": "main"})
    assert outline(path, "--where=level == 4") == [("shop:reply", log["time"] + 2, None)]


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_losses_read_back(spur, tmp_path, extension):
    trace = querying.make(tmp_path / "trace", RECORDS, 4, discarded=5)
    path = export(spur, trace, extension)
    losses = [[(line["time"], line["end"], line["count"]) for line in read(each, "--losses")
               if "loss" in line] for each in (trace, path)]
    assert losses[0] == losses[1] != []
    assert figures(path) == figures(trace)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_recording_reads_back(spur, tmp_path, extension):
    spur("record", "-o", tmp_path / "trace", plain_program(tmp_path, "writers"), "flood", 3, 50)
    path = export(spur, tmp_path / "trace", extension)
    words = ["--by=name", "--by=event.thread"]
    assert report("stats", path, *words)["groups"] == report(
        "stats", tmp_path / "trace", *words)["groups"]


@pytest.mark.parametrize("target", ["ctf1", "ctf2", "ctf1.6", "heph", "modmed-json", "modmed-cbor",
                                    "chrome", "perfetto", "jsonl"])
def test_what_a_script_wrote_converts(spur, tmp_path, target):
    path = tmp_path / "script"
    path.write_text(
        '{"time": 30, "name": "step", "duration": 5, "fields": {"n": 1.5, "l": [1, "a"]}}\n\n'
        '{"name": "job", "time": "1970-01-01T00:00:00.00000002Z", "duration": 20, "user": "x"}\r\n'
        '{"time": 3.5e1, "name": "step", "duration": 2, "fields": {"n": 2, "o": {"k": null}}}')
    spur("convert", path, "-o", tmp_path / "out", "--to", target)
    for each in path, tmp_path / "out":
        assert [(row["total"], row["self"]) for row in report("spans", each)["names"]] == [
            (20, 13), (7, 7)]
    assert read(path)[0]["fields"] == {"user": "x"}


def test_lines_with_no_time_keep_their_order(tmp_path):
    (tmp_path / "a").write_text('{"time":null,"name":"b"}\n{"time":null,"name":"a","duration":1}\n')
    assert outline(tmp_path / "a") == [("b", None, None), ("a", None, 1)]


def test_a_bad_line_costs_itself_and_the_spans_across_it(spur, tmp_path):
    (tmp_path / "a").write_text(
        '{"time":1,"name":"a","phase":"begin"}\n{"time":2,"name":"a","phase":"begin"}\n'
        '{"time":3,"name":"a,"fields":{"time":4,"name":"inner"}}\n'
        '{"time":9,"name":"a","phase":"end"}\n'
        '{"time":"soon","name":"b"}\n{"time":10,"name":"c"}\n{"time":11,"na')
    found = json.loads(spur("spans", "--json", tmp_path / "a", status=1).stdout)
    assert (found["spans"], found["across_losses"]) == (0, 1)
    assert [error.split(":")[1] for error in found["errors"]] == ["3", "5", "7"]
    assert [event["name"] for event in read(tmp_path / "a", status=1)] == ["a", "a", "a", "c"]


def test_the_calls_of_an_old_kernel_tracer(tmp_path):
    (tmp_path / "a").write_text('{"time":1,"name":"sys_read"}\n{"time":4,"name":"exit_syscall"}')
    assert outline(tmp_path / "a", "--spans") == [("read", 1, 3)]


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_cut_or_damaged_export_has_only_true_spans(spur, tmp_path, extension):
    trace = querying.make(tmp_path / "trace", [
        at(1, "shop:query_begin", 1), at(2, "shop:lock_begin"), at(4, "shop:lock_end"),
        at(50, "shop:query_end"), at(60, "shop:lock_begin"), at(61, "shop:lock_end"),
        *(at(time, "shop:login", 1, "u") for time in range(70, 75))])
    path, true = export(spur, trace, extension), set(outline(trace, "--spans"))
    whole, sizes = path.read_bytes(), set()
    for size in range(len(whole) // 5, len(whole), 1 + len(whole) // 90):
        for data in whole[:size], whole[:size] + bytes(12) + whole[size + 12:]:
            path.write_bytes(data)
            spans = {span for span in outline(path, "--spans", status=None) if span[2] is not None}
            assert {span[2] for span in spans} <= {span[2] for span in true}
            assert len(data) > size or spans <= true
            sizes.add(len(spans))
    assert sizes >= {1, 3}


@pytest.mark.parametrize("key, values", [("tid", (1, 2)), ("span_id", (2**32 + 1, 2**33 + 1))])
def test_what_keeps_a_scripts_spans_apart(tmp_path, key, values):
    (tmp_path / "a").write_text("".join(json.dumps({
        "time": time, "name": "a", "phase": phase, "ph": 7,
        **({key: value} if key == "tid" else {"context": {key: value}})}) for time, phase,
                                        value in zip(
            (1, 2, 3, 9), ("begin", "begin", "end", "end"), values * 2)))
    assert outline(tmp_path / "a", "--spans") == [("a", 1, 2), ("a", 2, 7)]


def test_chrome_exports_that_were_joined(spur, tmp_path):
    trace = querying.make(tmp_path / "trace", RECORDS[:1] + RECORDS[6:8])
    parts = [export(spur, trace, "chrome.json", "--force", word).read_bytes()
             for word in ("--end=+1ns", "--begin=+2ns")]
    (tmp_path / "joined").write_bytes(b"".join(parts))
    assert sorted(outline(tmp_path / "joined")) == sorted(outline(trace))
    assert len(read(tmp_path / "joined", '--where=status == "FATAL"')) == 1


@pytest.mark.parametrize("target", ["ctf1", "heph", "modmed-json"])
def test_calls_and_the_processes_of_two_traces_survive_conversion(spur, tmp_path, target):
    (tmp_path / "a").write_text("".join(json.dumps({
        "time": time, "name": name, "trace": trace, "pid": 1, "tid": 1.0, "fields": {"addr": 5}})
        for time, name, trace in [
            (1, "syscall_entry_read", "x"), (2, "lttng_ust_cyg_profile:func_entry", "y"),
            (4, "lttng_ust_cyg_profile:func_exit", "y"), (9, "syscall_exit_read", "x")]))
    spur("convert", tmp_path / "a", "-o", tmp_path / "out", "--to", target)
    for path in tmp_path / "a", tmp_path / "out":
        assert [(row["name"], row["self"]) for row in report("spans", path)["names"]] == [
            ("read", 8), ("0x5", 2)]


def test_a_number_never_gets_another_events_labels(tmp_path):
    values = [{"value": 1, "labels": [label]} for label in ("OK", "FAIL")]
    (tmp_path / "a").write_text("".join(
        json.dumps({"time": 1, "name": "a", "fields": {"s": value}}) for value in values))
    assert [event["fields"]["s"] for event in read(tmp_path / "a")] == values


@pytest.mark.parametrize("extension", ["jsonl", "chrome.json"])
@pytest.mark.parametrize("scope", ["fields", "context"])
def test_every_value_of_an_enumeration_is_one(spur, tmp_path, extension, scope):
    """Also before any label or the event's name, beyond 63 bits, and with other labels."""
    values = [{"value": number, "labels": labels} for number, labels in [
        (-7, []), (0, ["OK"]), (-7, []), (2**64 - 1, ["TOP"]), (2**63, []), (0, ["NONE"]), (0, [])]]
    (tmp_path / "a").write_text("".join(
        json.dumps({scope: {"s": value}, "name": "a", "time": 1}) + "\n" for value in values))
    path = export(spur, tmp_path / "a", extension)
    for where, places in {"s < 0": [0, 2], "s == 0": [1, 5, 6], "s > 5": [3, 4], 's == "TOP"': [3],
                          's == "OK"': [1], 's == "NONE"': [5]}.items():
        assert [event[scope]["s"] for event in read(path, "--where", where)] == [
            values[place] for place in places]


def test_very_many_meanings_of_a_number(tmp_path):
    values = [{"value": 1, "labels": [f"L{n}"]} for n in range(49)]
    (tmp_path / "a").write_text("".join(
        json.dumps({"time": 1, "name": "a", "fields": {"s": value}}) for value in values))
    assert [event["fields"]["s"] for event in read(tmp_path / "a", "--where", 's == "L48"')] == [
        values[48]]
    assert len(read(tmp_path / "a", "--where", "s == 1")) == 49


@pytest.mark.parametrize("extension", ["jsonl", "chrome.json"])
def test_enumerations_within_others_and_with_sorted_keys(spur, tmp_path, extension):
    values = [{"value": 0, "labels": ["OK"]}, {"value": 2, "labels": ["FAIL", "BAD"]}]
    fields = [{"s": value, "p": {"s": value}, "r": [value]} for value in values]
    (tmp_path / "a").write_text("".join(
        json.dumps({"time": 1, "name": "a", "fields": each}, sort_keys=True) for each in fields))
    path = export(spur, tmp_path / "a", extension)
    for field in "s", "fields.p.s", "fields.r[0]":
        for test in '== "BAD"', "== 2", '!= "OK"':
            assert [event["fields"] for event in read(path, "--where", f"{field} {test}")] == [
                fields[1]]
    assert 'p = { s = ( "FAIL", "BAD" : container = 2 ) }' in spur("cat", path).stdout
    for target in "ctf1", "ctf2", "perfetto", "parquet", "csv", "heph", "modmed-cbor":
        done = spur("convert", path, "--to", target, "-o", tmp_path / target)
        assert "plain numbers" in done.stderr or not target.startswith("ctf")
    assert len(read(tmp_path / "ctf2", "--where", "fields.p.s == 2")) == 1


@pytest.mark.parametrize("first, begin", [({}, 700 * 10**9), ({"duration": 5}, 0)])
def test_an_event_at_zero_long_before_the_rest(tmp_path, first, begin):
    events = [{"time": 0, **first}, *({"time": 700 * 10**9 + n} for n in range(9))]
    (tmp_path / "a").write_text("".join(json.dumps({**event, "name": "a"}) for event in events))
    found = report("stats", tmp_path / "a")
    assert (found["events"], found["begin"]) == (10, begin)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_fields_that_are_named_like_a_timelines_own_arguments(spur, tmp_path, extension):
    fields = {"context.tid": 99, "event.phase": "begin", "event.level": 3, "event.message": "m",
              "fields.x": 1, "x": 2, "fields.": 3}
    (tmp_path / "a").write_text(json.dumps(
        {"time": 1, "name": "a", "context": {"pid": 1, "tid": 2}, "fields": fields}))
    event, = read(export(spur, tmp_path / "a", extension))
    assert event["fields"] == fields and event["context"]["tid"] == 2
    assert not {"phase", "level", "message"} & set(event)


def test_another_tools_arguments_are_only_fields(tmp_path):
    fields = {"context.tid": 99, "event.message": "m", "fields.x": 1}
    (tmp_path / "a").write_text(json.dumps(
        [{"ph": "I", "ts": 1, "pid": 1, "tid": 2, "name": "a", "args": fields}]))
    event, = read(tmp_path / "a")
    assert event["fields"] == fields and event["context"]["tid"] == 2


@pytest.mark.parametrize("size", [64, 65])
def test_a_threads_name_that_is_cut_is_told(spur, tmp_path, size):
    (tmp_path / "a").write_text(json.dumps(
        {"time": 1, "name": "a", "pid": 1, "tid": 2, "thread_name": "n" * size}))
    done = spur("convert", tmp_path / "a", "-o", tmp_path / "out.pftrace")
    assert ("cut to 64 bytes" in done.stderr) == (size > 64)
    assert read(tmp_path / "out.pftrace")[0]["context"]["thread_name"] == "n" * 64


@pytest.mark.parametrize("target", ["ctf1", "ctf2", "ctf2-prop", "ctf1.6"])
def test_a_clock_that_was_set_is_not_taken_for_damage_afterwards(spur, tmp_path, target):
    (tmp_path / "a").write_text("".join(
        json.dumps({"time": time, "name": "a"}) for time in (1030, 17 * 10**17, 17 * 10**17 + 1)))
    spur("convert", tmp_path / "a", "-o", tmp_path / "out", "--to", target)
    assert outline(tmp_path / "out") == outline(tmp_path / "a")
    assert not report("check", tmp_path / "out")["warnings"]


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_floats_that_are_not_finite_come_back(spur, tmp_path, extension):
    classes = {"m": ("", [("f64", "x"), ("string", "word")])}
    values = [(float("inf"), "NaN"), (1.5, "a"), (float("nan"), "Infinity"), (-float("inf"), "b")]
    trace = querying.make(tmp_path / "t", [at(n + 1, "m", *pair) for n, pair in enumerate(values)],
                          classes=classes)
    back = export(spur, trace, extension)
    for where, count in ("x > 1", 2), ("x < 0", 1), ('word == "NaN"', 1), ('word ~ "Inf*"', 1):
        done = spur("cat", back, "--where", where)
        assert (len(done.stdout.splitlines()), done.stderr) == (count, "")


def test_floats_that_are_not_finite_at_any_depth(spur, tmp_path):
    (tmp_path / "a").write_text(
        '{"time":1,"name":"a","context":{"p":{"v":"x"}},'
        '"fields":{"p":{"w":["x","NaN"],"v":[1.5,"Infinity"]}}}')
    assert spur("cat", tmp_path / "a", '--where=p.v[1] > 9 && p.w[1] == "NaN"').stdout


@pytest.mark.parametrize("where, holds", [
    ('p.id == "007"', True), ('p.id == "7"', False), ("p.id == 7", False), ('p.id < "1"', True),
    ('p.on == "TRUE"', False), ("p.Id", False), ("P.id", False), ("p == q", False),
    ("p == p", True), ("list[0] == 1000", False), ("list[0] + 1", False)])
def test_nested_text_is_no_number(spur, tmp_path, where, holds):
    (tmp_path / "a").write_text(json.dumps({"time": 1, "name": "a", "fields": {
        "p": {"id": "007", "on": "true"}, "q": {"id": "7", "on": "true"}, "list": ["1e3"]}}))
    assert bool(spur("cat", tmp_path / "a", "--where", where, status=None).stdout) == holds


def with_values(path, values):
    path.write_text("".join(json.dumps({"time": n + 1, "name": "a", "fields": {"x": x}}) + "\n"
                            for n, x in enumerate(values)))
    return path


def test_integers_of_over_64_bits_are_numbers(spur, tmp_path):
    path = with_values(tmp_path / "a", [5, 10**20, -2 * 10**19])
    for measure, most in ("x * 1", 1e20), ("1 + x", 1e20), ("-x", 2e19):
        total = report("stats", path, f"--of={measure}")["total"]
        assert (total["values"], total["max"]) == (3, most)
    groups = report("stats", path, "--by=x", "--sort=x:desc")["groups"]
    assert [int(group["by"]["x"]) for group in groups] == [10**20, 5, -2 * 10**19]
    assert "64 bits became text" in spur("convert", path, "-o", tmp_path / "b.pftrace").stderr


def test_a_nul_does_not_cut_a_key_short(spur, tmp_path):
    lines = spur("stats", with_values(tmp_path / "a", ["a\0x", "a\0y"]), "--by=x").stdout
    assert [line.split()[0][-1] for line in lines.splitlines()[1:3]] == ["x", "y"]


def test_equal_compounds_are_one_key(tmp_path):
    path = with_values(tmp_path / "a", [
        {"a": 3, "b": [4]}, {"b": [4.0], "a": 3}, {"a": 3, "b": [4], "c": None}, [[1], 2],
        [[1.0], 2], [[1, 2]], {"a": "3", "b": [4]}, [], {}])
    assert [group["count"] for group in report("stats", path, "--by=x")["groups"]] == [
        3, 2, 1, 1, 1, 1]


def test_seconds_are_not_taken_for_nanoseconds(spur, tmp_path):
    (tmp_path / "a").write_text('{"time":1.7e18,"name":"a","duration":0.25}')
    assert "whole nanoseconds" in spur("cat", tmp_path / "a", status=1).stderr


def test_an_export_beside_its_trace_is_not_counted_twice(spur, tmp_path):
    trace = querying.make(tmp_path / "all/trace", RECORDS)
    path = export(spur, trace, "jsonl")
    found = report("check", trace.parent)
    assert found["events"] == len(RECORDS) and f"left out {path}" in found["warnings"][0]
    shutil.rmtree(trace)
    assert report("check", trace.parent)["events"] == len(RECORDS)


@pytest.mark.parametrize("name, start, command", [
    ("perf.data", b"PERFILE2", "perf data convert"), ("dir/info", b"Ftrace!\0", "uftrace dump")])
def test_a_format_that_is_not_read_gets_its_converter(spur, tmp_path, name, start, command):
    (tmp_path / "dir").mkdir()
    (tmp_path / name).write_bytes(start + bytes(99))
    assert command in spur("cat", tmp_path / name.split("/")[0], status=1).stderr


@pytest.mark.parametrize("key, value", [
    ("trace", {"id": 1}), ("trace", 7), ("stream", ["out"]), ("stream", True),
    ("source", {"file": "a.c", "host": "db"}), ("source", {"file": ["a.c"]}),
    ("source", {"line": "top"}), ("source", {"line": 1.5}), ("source", {"line": 2**32}),
    ("spur_followed_pid", "none")])
def test_a_reserved_key_of_another_form_is_a_field(tmp_path, key, value):
    (tmp_path / "a").write_text(json.dumps({"time": 1, "name": "a", key: value}))
    event, = read(tmp_path / "a")
    assert event["fields"] == {key: value} and "source" not in event


def test_a_number_keeps_streams_apart_and_an_object_does_not(tmp_path):
    (tmp_path / "a").write_text("\n".join(
        json.dumps({"time": 1, "name": "a", "stream": stream}) for stream in (1, 2, {"id": 3})))
    assert sorted(event["stream"] for event in read(tmp_path / "a")) == ["1", "2", "a"]
