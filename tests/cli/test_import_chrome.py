"""Reading Chrome's JSON."""
import json
import random

import pytest

from conftest import run
from foreign_files import chrome, outline, read, write_json
from traces import report
from viewing import viewing

EVENTS = [chrome("X", 1, "a", dur=5), chrome("B", 2, "b"), chrome("E", 3.5), chrome("i", 4, "c")]
OUTLINE = [("a", 1000, 5000), ("b", 2000, 1500), ("c", 4000, None)]
LINES = [json.dumps(event) for event in EVENTS]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace"


@pytest.mark.parametrize("text", [
    json.dumps(EVENTS), json.dumps(EVENTS[::-1], indent=2), "[" + ",\n".join(LINES),
    "[" + ",\r\n".join(LINES) + ",\r\n", "[" + "\n".join(LINES) + ",]", "\n".join(LINES),
    json.dumps([{}, *EVENTS, {}]), json.dumps(EVENTS[:2]) + json.dumps(EVENTS[2:]),
    json.dumps({"metadata": {"a": ["x" * 999] * 999}, "traceEvents": EVENTS, "end": [1, {}]})],
    ids=range(9))
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_ways_to_save_it(path, text, encoding):
    path.write_bytes(text.encode(encoding))
    assert outline(path) == OUTLINE
    assert report("check", path)["complete"]


@pytest.mark.parametrize("written, time", [
    ("1.001", 1001), ("1.2999999999", 1300), ("1e3", 10**6), ('"12"', 12000), ("-2.5", -2500),
    ("1700000000000000.123", 1700000000000000123)])
def test_times_are_exact(path, written, time):
    path.write_text(f'[{{"ph":"i","name":"a","ts":{written}}}]')
    assert outline(path) == [("a", time, None)]


def test_values_and_names(path):
    fields = {"n": -2, "big": 2**64 - 1, "wide": 2**70, "f": 0.5, "t": "é\"\n", "no": None,
              "yes": True, "deep": {"a": [1, {"b": []}]}}
    write_json(path, [
        chrome("X", 1, "a", 2, dur=1, cat="gpu", args=fields, sf=3, tts=4),
        chrome("M", 0, "thread_name", 2, args={"name": "render"}),
        chrome("M", 0, "process_name", args={"name": "browser"})])
    event, = read(path, '--where=event.thread_name == "render" && deep.a[0] == 1')
    assert event["fields"] == fields
    assert event["context"] == {"pid": 1, "tid": 2, "thread_name": "render", "category": "gpu",
                                "sf": 3, "thread_time": 4000}


def test_threads_of_one_number_and_threads_with_only_a_name(spur, path, tmp_path):
    write_json(path, [
        chrome("B", 1, "a", pid=1), chrome("B", 2, "a", pid=2), chrome("E", 3, pid=1),
        chrome("E", 9, pid=2), chrome("X", 4, "k", "stream 7", "GPU", dur=1),
        chrome("M", 0, "process_name", pid=2, args={"name": "second"})])
    assert outline(path) == [("a", 1000, 2000), ("a", 2000, 7000), ("k", 4000, 1000)]
    spur("convert", path, "-o", tmp_path / "ctf")
    spur("convert", tmp_path / "ctf", "-o", tmp_path / "out.chrome.json")
    names = {(event["name"], event["args"].get("name")) for event in
             json.loads((tmp_path / "out.chrome.json").read_text())["traceEvents"]}
    assert {("process_name", "second"), ("process_name", "GPU"),
            ("thread_name", "stream 7")} < names


def test_an_end_adds_its_arguments(path):
    write_json(path, [chrome("B", 1, "a", args={"x": 1, "y": 2}), chrome("E", 2, args={"y": "z"})])
    assert read(path)[0]["fields"] == {"x": 1, "y": "z"}


def test_what_does_not_pair_is_counted(path):
    write_json(path, [chrome("E", 0, "early"), chrome("B", 1, "a"), chrome("E", 2, "other"),
                      chrome("B", 3, "b"), chrome("E", 4, "b"), chrome("X", 5, "unfinished")])
    found = report("spans", path)
    assert (found["spans"], found["unmatched_begins"], found["unmatched_ends"]) == (1, 2, 2)
    assert sorted(span["name"] for span in found["open"]) == ["a", "unfinished"]


def test_async_spans_nest_by_id_and_take_no_time_from_their_thread(path):
    write_json(path, [
        chrome("X", 0, "run", dur=10), chrome("b", 1, "get", id=1, cat="n"),
        chrome("b", 2, "get", id=2, cat="n"), chrome("b", 3, "dns", 2, id=1, cat="n"),
        chrome("e", 4, "dns", id=1, cat="n"), chrome("e", 5, "get", 2, 7, id=1, cat="n"),
        chrome("e", 9, "get", id=2, cat="n"), chrome("S", 1, "old", id=1),
        chrome("F", 8, "old", id=1),
        chrome("b", 1, "own", id2={"local": "0x1"}),
        chrome("e", 2, "own", pid=2, id2={"local": "0x1"}),
        chrome("e", 3, "own", id2={"local": "0x1"})])
    assert {row["name"]: (row["total"], row["self"]) for row in report("spans", path)["names"]} == {
        "run": (10000, 10000), "get": (11000, 10000), "dns": (1000, 1000), "old": (7000, 7000),
        "own": (2000, 2000)}


def test_flows_and_counters(spur, path, tmp_path):
    write_json(path, [chrome("s", 1, "ipc", id=5), chrome("f", 4, "ipc", 2, id=5),
                      chrome("s", 50, "ipc", id=5), chrome("f", 51, "ipc", id=5),
                      chrome("C", 2, "heap", args={"used": 7})])
    assert report("spans", path,
                  "--pair=ipc_flow_start,ipc_flow_end", "--key=id")["names"][0]["total"] == 4000
    spur("convert", path, "-o", tmp_path / "out.chrome.json")
    assert [(event["name"], event["args"]) for event in json.loads(
        (tmp_path / "out.chrome.json").read_text())["traceEvents"] if event["ph"] == "C"] == [
        ("heap.used", {"value": 7})]


def pair_plainly(marks):
    stacks, spans = {}, []
    for mark in sorted(marks, key=lambda mark: mark["ts"]):
        stack = stacks.setdefault(mark["tid"], [])
        fitting = [at for at, begin in enumerate(stack)
                   if mark.get("name") in (None, begin["name"])]
        if mark["ph"] == "B":
            stack.append(mark)
        elif fitting:
            begin = stack.pop(fitting[-1])
            spans.append((begin["name"], begin["ts"] * 1000, (mark["ts"] - begin["ts"]) * 1000))
    return sorted(spans)


@pytest.mark.parametrize("seed", range(8))
def test_marks_pair_in_order_of_time_whatever_the_files_order(path, seed):
    chance = random.Random(seed)

    def grow(low, high, tid, is_preorder):
        begin, end = sorted(chance.sample(range(low, high), 2))
        own = [chrome("B", begin, chance.choice("abc"), tid), chrome("E", end, None, tid)]
        inner = grow(begin + 1, end, tid, is_preorder) if end - begin > 4 else []
        later = grow(end + 1, high, tid, is_preorder) if high - end > 4 else []
        return (own + inner if is_preorder else [own[0], *inner, own[1]]) + later

    for _ in range(12):
        marks = [mark for tid in (1, 2) for mark in grow(0, 400, tid, chance.random() < 0.5)]
        for _ in range(chance.choice([0, 1, 1, 3])):
            mark = marks.pop(chance.randrange(len(marks)))
            if chance.random() < 0.5:
                marks.insert(chance.randrange(len(marks)), mark)
        found = outline(write_json(path, marks))
        assert sorted(span for span in found if span[2] is not None) == pair_plainly(marks)


def test_a_cut_file_gives_its_whole_events(spur, path):
    text = json.dumps({"traceEvents": [chrome("X", time, "é", dur=1) for time in range(3)]})
    for size in range(text.index("}") + 1, len(text)):
        path.write_text(text[:size])
        found = json.loads(spur("check", "--json", path, status=1).stdout)
        assert (found["events"], found["complete"]) == (text[:size].count("}"), False)
        assert "cut short" in found["errors"][0]


def test_bad_bytes_cost_their_event_and_the_pairs_across_them(spur, path):
    lines = [json.dumps(event) for event in [
        chrome("B", 1, "a"), chrome("B", 2, "a"), chrome("E", 3, "a", args={"in": {"ts": 1}}),
        chrome("X", 4, "x", dur=1), chrome("E", 9, "a"), chrome("B", 10, "b"), chrome("E", 11)]]
    lines[2] = lines[2].replace('"ts": 3,', '"ts": 3;')
    path.write_text("[" + ",\n".join(lines) + "]")
    done = spur("spans", "--json", path, status=1)
    found = json.loads(done.stdout)
    assert sorted(row["name"] for row in found["names"]) == ["b", "x"]
    assert (found["across_losses"], found["complete"], len(found["errors"])) == (1, False, 1)
    assert f"{path}:3:{lines[2].index(';') + 1}: expected ',' or '}}'" in found["errors"][0]


def test_events_that_lack_something_or_nest_too_deep(spur, path):
    path.write_text('[{"ph":"i","ts":1},\n{"ph":"i"},\n{"ts":2},\n'
                    '{"ph":"i","ts":3,"args":{"a":' + "[" * 9999 + "]" * 9999 + "}}]")
    found = json.loads(spur("check", "--json", path, status=1).stdout)
    assert found["events"] == 1
    for error, words in zip(found["errors"], ['no time "ts"', 'no phase "ph"', "254 levels"]):
        assert words in error


def test_samples_are_said_to_be_left_out(path):
    write_json(path, {"traceEvents": EVENTS, "samples": [{"sf": 1}] * 3})
    assert "samples (3)" in report("check", path)["warnings"][0]


def test_more_names_than_there_are_classes(spur, path, tmp_path):
    write_json(path, [chrome("X", time, f"n{time}", dur=1) for time in range(33000)] +
               [chrome("B", 40000, "last", args={"k": 1}), chrome("E", 40002, args={"e": 2})])
    assert report("spans", path)["spans"] == 33001
    assert read(path, "--event=last")[0]["fields"] == {"k": 1, "e": 2}


def test_a_large_file_is_sorted_once(spur, path, tmp_path):
    times = list(range(300_000))
    random.Random(1).shuffle(times)
    path.write_text("[" + "".join(
        f'{{"ph":"X","name":"a","ts":{time},"dur":1,"args":{{"n":{time},"pad":"{"." * 60}"}}}},\n'
        for time in times))
    cache = tmp_path / "cache/spur"
    options = {"env": {"XDG_CACHE_HOME": str(cache.parent)}}
    window = ["--begin=0.2", "--end=0.200002"]
    expected = [("a", 200_000_000 + step * 1000, 1000) for step in range(3)]
    assert outline(path, *window, **options) == expected
    stored, = cache.glob("state-*")
    before = stored.stat()
    assert outline(path, *window, **options) == expected
    assert (stored.stat().st_mtime_ns, before.st_mode & 0o77) == (before.st_mtime_ns, 0)

    with stored.open("r+b") as file:
        file.write(b"damage")
    assert "is now deleted" in spur("check", path, status=1, **options).stderr
    assert json.loads(spur("check", "--json", path, **options).stdout)["events"] == len(times)
    with path.open("r+b") as file:
        file.write(b'[{"ph":"X","name":"b"')
    assert len(read(path, "--event=b", **options)) == 1
    assert len(read(path, "--event=b", env={"XDG_CACHE_HOME": "/dev/null"})) == 1
    path.unlink()
    spur("--version", **options)
    assert not list(cache.iterdir())


def test_a_compilers_own_trace(tmp_path):
    (tmp_path / "a.c").write_text("#include <stdio.h>\nint main(void) { return puts(\"\"); }\n")
    run("clang", "-ftime-trace", "-ftime-trace-granularity=0", "-c", "a.c", cwd=tmp_path)
    (tmp_path / "compile_commands.json").write_text("[]")
    totals = {}
    for event in json.loads((tmp_path / "a.json").read_text())["traceEvents"]:
        if event["ph"] == "X":
            totals[event["name"]] = totals.get(event["name"], 0) + event["dur"] * 1000
    found = {row["name"]: row["total"] for row in report("spans", tmp_path)["names"]}
    assert len(totals) > 5 and totals.items() <= found.items()


def test_the_viewer_and_a_pipe(spur, path, tmp_path):
    with viewing(tmp_path / "cache", write_json(path, EVENTS)) as viewer:
        viewer.summarised()
        assert len(viewer.fetch("api/download?to=jsonl").data.splitlines()) == 3
    assert outline("-", input=path.read_text()) == OUTLINE
    assert "cannot follow" in spur("cat", "--follow", path, status=1).stderr


@pytest.mark.parametrize("step", [1, -1], ids=["in-order", "sorted"])
def test_infinities_go_by_the_name_of_their_span(path, step):
    events = [chrome("B", 1, "sum"), chrome("E", 2, args={"x": "Infinity"}),
              chrome("B", 3, "say"), chrome("E", 4, args={"x": "NaN"}),
              chrome("X", 5, "say", dur=1, args={"x": "hello"}),
              chrome("B", 7, "ask", args={"x": "NaN"}), chrome("E", 8),
              chrome("B", 9, "ask"), chrome("E", 10, args={"x": "why"}),
              chrome("X", 11, "sum", dur=1, args={"x": "Infinity"})]
    # As in Chrome's own files, "args" comes before "name".
    path.write_text(json.dumps(events[::step], sort_keys=True))
    for where, found in ("x > 9", {"sum": 2}), ('x == "NaN"', {"say": 1, "ask": 1}):
        assert {group["by"]["name"]: group["count"] for group in report(
            "stats", path, "--by=name", f"--where={where}")["groups"]} == found


def statistics(**members):
    return {"metadata": {"trace_processor_stats": members}}


OVERFLOWED = chrome("M", 0, "trace_buffer_overflowed", args={"overflowed_at_ts": 4})


@pytest.mark.parametrize("more, losses", [
    ({"traceEvents": [*EVENTS, OVERFLOWED]}, 1),
    ({"viztracer_metadata": {"version": "1", "overflow": True}}, 1),
    (statistics(traced_buf=[{"chunks_discarded": 0}, {"chunks_discarded": 5}]), 1),
    (statistics(ftrace_cpu_overrun_delta=[0, 3]), 1),
    ({"traceEvents": [OVERFLOWED, *EVENTS, {**OVERFLOWED, "pid": 2}],
      **statistics(traced_buf=[{"chunks_overwritten": 5}])}, 1),
    ({"viztracer_metadata": {"overflow": False}, "otherData": {"overflow": True}}, 0),
    (statistics(traced_buf=[{"chunks_written": 9, "chunks_overwritten": 0}, {}, None], none=[],
                traced_chunks_discarded=2, ftrace_cpu_overrun_end=[7]), 0)])
def test_a_full_buffer_is_one_loss(path, more, losses):
    path.write_text(json.dumps({"traceEvents": EVENTS, **more}, indent=1))
    found = report("spans", path)
    assert (found["spans"], found["uncounted_losses"], found["complete"]) == (2, losses, not losses)


def job(phase, time, tid, pid=1):
    return chrome(phase, time, "job", tid, pid, id="0x0", cat="node")


@pytest.mark.parametrize("marks, spans, is_certain", [
    ([("b", 0, 1), ("b", 2, 2), ("e", 6, 1), ("e", 12, 2)], [(0, 6), (2, 12)], True),
    ([("b", 0, 1), ("b", 2, 1, 2), ("e", 6, 1), ("e", 12, 1, 2)], [(0, 6), (2, 12)], True),
    ([("b", 0, 1), ("b", 2, 1, 2), ("e", 6, 2), ("e", 12, 2, 2)], [(0, 6), (2, 12)], True),
    ([("b", 0, 1), ("b", 2, 2), ("e", 6, 1)], [(0, 6)], True),
    ([("b", 0, 1), ("b", 2, 1), ("e", 6, 2), ("e", 12, 3, 2)], [(0, 12), (2, 6)], True),
    ([("b", 0, 1), ("b", 2, 2), ("e", 6, 3), ("e", 12, 1)], [(0, 12), (2, 6)], True),
    ([("b", 0, 1), ("b", 0, 2), ("e", 6, 3), ("e", 12, 3)], [(0, 6), (0, 12)], True),
    ([("b", 0, 1), ("b", 2, 2), ("e", 6, 3), ("e", 6, 3)], [(0, 6), (2, 6)], True),
    ([("b", 0, 1), ("b", 2, 2), ("e", 6, 3), ("e", 12, 3)], [(0, 12), (2, 6)], False),
    ([("b", 0, 1), ("b", 2, 2), ("e", 6, 3)], [(2, 6)], False),
    ([("b", 0, 1), ("b", 2, 2), ("e", 6, 1), ("e", 12, 1)], [(0, 6), (2, 12)], False)])
@pytest.mark.parametrize("key", ["ts", "pid", "tid"])
def test_an_async_end_takes_the_nearest_begin(path, marks, spans, is_certain, key):
    write_json(path, sorted((job(*mark) for mark in marks), key=lambda event: event[key]))
    assert sorted((time // 1000, (time + duration) // 1000)
                  for _, time, duration in outline(path) if duration is not None) == spans
    found = report("spans", path)
    assert found["complete"] == is_certain
    assert is_certain or "a guess" in json.dumps(found)


@pytest.mark.parametrize("phases", ["BE", "be"])
@pytest.mark.parametrize("seed", range(4))
def test_equal_times_go_by_the_files_order(path, phases, seed):
    chance = random.Random(seed)

    def grow(low, high, depth):
        times = sorted(chance.choices(range(low, high + 1), k=4))
        for begin, end in (times[:2], times[2:]) if depth else ():
            yield begin, end
            yield from grow(begin, end, depth - 1)

    spans = [(10, 25), (0, 10),
             *(span for low in range(30, 90, 6) for span in grow(low, low + 6, 3))]
    chance.shuffle(spans)
    write_json(path, [mark for number, (begin, end) in enumerate(spans) for mark in (
        chrome(phases[0], begin, str(number), id=1),
        chrome(phases[1], end, id=1, args={"n": number}))])
    assert {event["name"]: (event["time"], event["duration"], event["fields"]["n"])
            for event in read(path)} == {
        str(number): (begin * 1000, (end - begin) * 1000, number)
        for number, (begin, end) in enumerate(spans)}


def test_an_end_that_comes_before_its_begin_leaves_a_whole_pair_alone(path):
    write_json(path, [chrome("B", 10, "b"), chrome("E", 25), chrome("E", 10), chrome("B", 0, "a")])
    assert outline(path) == [("a", 0, 10000), ("b", 10000, 15000)]
