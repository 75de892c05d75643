"""spur diff."""
import json
import random
from collections import Counter

import pytest
from conftest import run
from querying import at, make
from recording import SPUR
from scheduling import BEGIN, END, RUNNABLE, Script
from traces import report

SHAPES = {
    "lognormal": lambda chance: chance.lognormvariate(12, 0.6),
    "two humps": lambda chance: chance.gauss(*chance.choice([(1e5, 2e4), (1e5, 2e4), (1e6, 1e5)])),
    "heavy tail": lambda chance: 1e5 * chance.paretovariate(1.5),
}


def spans(path, named, **more):
    """Takes the durations for each name."""
    classes, records, now = {}, [], 0
    for name, durations in named.items():
        classes.update({f"{name}_begin": (BEGIN, [("u32", "size")]), f"{name}_end": (END, [])})
        for duration in map(int, durations):
            records += [at(now, f"{name}_begin", duration // 10), at(now + duration, f"{name}_end")]
            now += duration + 1
    return make(path, records, classes=classes, **{"each": 5000, **more})


def draw(seed, count=1000, scale=1, shape="lognormal"):
    chance = random.Random(seed)
    return [max(SHAPES[shape](chance), 1) * scale for _ in range(count)]


def verdicts(*words, **more):
    return {row["name"]: row["verdict"] for row in report("diff", *words, **more)["names"]}


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    tail = [value * (30 if n % 50 == 0 else 1) for n, value in enumerate(draw(8))]
    return (spans(folder / "base",
                  {"a:up": draw(1), "a:down": draw(2), "a:same": draw(3), "a:tail": draw(4),
                                    "b:gone": [5], "b:few": [100, 300]}),
            spans(folder / "new",
                  {"a:up": draw(5, scale=1.3), "a:down": draw(6, scale=0.7), "a:same": draw(7),
                   "a:tail": tail, "b:new": [7], "b:few": [200, 900]}))


def test_verdicts_and_figures(pair):
    assert verdicts(*pair) == {"a:up": "slower", "a:down": "faster", "a:same": "same",
                               "a:tail": "slower",
                               "b:gone": "gone", "b:new": "new", "b:few": "unsure"}
    rows = {row["name"]: row for row in report("diff", *pair)["names"]}
    for side, trace in zip(["base", "new"], pair):
        for own in report("spans", trace)["names"]:
            assert rows[own["name"]][side] == {key: own[key]
                                               for key in own if key not in ("name", "self")}
    assert (rows["a:up"]["figure"], rows["a:tail"]["figure"]) == ("p50", "p99")
    assert rows["b:few"]["change"]["max"] == 2
    assert verdicts(*pair, "--of=size", "--event=a:up_begin") == {"a:up_begin": "slower"}
    assert verdicts(*pair, "--by=size > 5", "--event=b:few") == {"true": "unsure"}


@pytest.mark.parametrize("drift_ns", [0, 100, 200, 400])
def test_a_slow_tail_is_found_among_many_names(tmp_path, drift_ns):
    """With some drift, a wider share of the tail is odd too, but only just."""
    usual = [10**6 + n * 7919 % 2000 * 20 for n in range(2000)]
    worse = [value + drift_ns + 10**8 * (n % 50 == 0) for n, value in enumerate(usual)]
    others = {f"other{n}": usual[:200] for n in range(9)}
    found = verdicts(spans(tmp_path / "base", {"tail": usual, **others}),
                     spans(tmp_path / "new", {"tail": worse, **others}))
    assert found == {"tail": "slower", **dict.fromkeys(others, "same")}


def test_a_slow_tail_is_found_though_luck_moves_the_median(tmp_path):
    runs = [spans(tmp_path / str(run_number), {"a": [
        value * (100 if run_number >= 3 and n % 50 == 0 else 1)
        for n, value in enumerate(draw(run_number, 2000, luck))]})
        for run_number, luck in enumerate([0.9, 1.2, 1, 1.3, 1, 1.15])]
    row, = report("diff", *runs[:3], "--vs", *runs[3:])["names"]
    assert (row["verdict"], row["figure"]) == ("slower", "p99")


@pytest.mark.parametrize("figure, base, new", [
    ("p99.9", [1000] * 30000, [1000] * 29940 + [10**5] * 60),
    ("mean", [1000] * 400 + [10**4] * 600, [5000] * 400 + [10**4] * 600)], ids=["rare", "between"])
def test_a_change_that_the_usual_percentiles_miss(tmp_path, figure, base, new):
    sides = [spans(tmp_path / side, {"a": [value + n * 7 % 50 for n, value in enumerate(values)]})
             for side, values in (("base", base), ("new", new))]
    row, = report("diff", *sides)["names"]
    assert (row["verdict"], row["figure"]) == ("slower", figure)


def lines(path, fields):
    path.write_text("".join(json.dumps({"time": n + 1, "name": "a", "fields": own}) + "\n"
                            for n, own in enumerate(fields)))
    return path


@pytest.mark.parametrize("count, stalls, verdict", [(50000, 15, "slower"), (1000, 4, "unsure")])
def test_rare_stalls_are_not_excused_as_noise(tmp_path, count, stalls, verdict):
    base = spans(tmp_path / "base", {"a": draw(1, count)})
    new = spans(tmp_path / "new", {"a": draw(2, count - stalls) + [10**9] * stalls})
    assert verdicts(base, new) == {"a": verdict}
    run(SPUR, "diff", base, new, "--fail=mean > 10%", status=3)


def test_a_few_stalls_that_raise_p99_tenfold_fail_the_gate(tmp_path):
    base = spans(tmp_path / "base", {"a": draw(1, 500)})
    new = spans(tmp_path / "new", {"a": draw(2, 493) + [10 * max(draw(1, 500))] * 7})
    assert verdicts(base, new) == {"a": "unsure"}
    run(SPUR, "diff", base, new, "--fail=p99 > 10%", status=3)


@pytest.mark.parametrize("rare, usual", [((200, 1), ("200", 1)), (("p, q", "r"), ("p", "q, r")),
                                         ((None, 1), ("<none>", 1))])
def test_groups_that_are_written_alike_stay_apart(tmp_path, rare, usual):
    base, new = (lines(tmp_path / name, [{"a": a, "b": b, "x": x} for (a, b), x
                                         in [(rare, value)] * 50 + [(usual, 5)] * 500])
                 for name, value in (("base", 5), ("new", 15)))
    done = run(SPUR, "diff", base, new, "--of=x", "--by=a", "--by=b", "--fail=p50 > 10%", "--json",
               status=3)
    assert [row["verdict"] for row in json.loads(done.stdout)["names"]] == ["slower", "same"]
    assert [row["by"] for row in json.loads(done.stdout)["names"]] == [
        {"a": a, "b": b} for a, b in (rare, usual)]


def test_values_that_are_no_numbers_do_not_pass_in_silence(tmp_path):
    base = lines(tmp_path / "base", [{"x": 5}] * 200)
    new = lines(tmp_path / "new", [{"x": 5}] * 10 + [{"x": "500"}] * 190)
    assert "for lack of a number: 190 of a, against 0" in run(
        SPUR, "diff", base, new, "--of=x", "--fail=p99 > 10%").stdout


def test_one_long_span_does_not_hide_what_moved_the_median(tmp_path):
    for side, query_ns, stall_ns in ("base", 700, 0), ("new", 900, 10**7):
        events, now = [], 0
        for n in range(200):
            lengths = {"query": query_ns + n % 7, "render": 300 + stall_ns * (n == 50)}
            events.append({"time": now, "name": "request", "duration": sum(lengths.values())})
            for name, length in lengths.items():
                events.append({"time": now, "name": name, "duration": length})
                now += length
            now += 10
        (tmp_path / side).write_text("".join(
            json.dumps({**event, "pid": 1, "tid": 1}) + "\n" for event in events))
    assert "A typical one spends 200 ns more in query." in run(
        SPUR, "diff", tmp_path / "base", tmp_path / "new").stdout


@pytest.mark.parametrize("shape", SHAPES)
def test_noise_is_seldom_a_change_and_a_change_is_caught(tmp_path, shape):
    """The pairs lie one after another in two traces, and each is compared by itself."""
    count = 200 if shape == "lognormal" else 40
    for side, scale in ("base", 1), ("equal", 1), ("worse", 1.2):
        for group in range(count // 20):
            spans(tmp_path / f"{side}{group}", {f"s{n}": draw(f"{side} {group} {n}", scale=scale,
                                                              shape=shape) for n in range(20)})
    found = {side: Counter(verdict for group in range(count // 20) for n in range(20)
                           for verdict in verdicts(
        tmp_path / f"base{group}", tmp_path / f"{side}{group}", f"--event=s{n}", "--by=name",
        "--threads=1").values())
        for side in ("equal", "worse")}
    assert found["equal"]["slower"] + found["equal"]["faster"] <= 0.05 * count
    assert found["equal"]["same"] >= 0.9 * count and found["worse"]["slower"] >= 0.95 * count


def test_runs_that_differ_among_themselves(tmp_path):
    def runs(name, *scales):
        return [spans(tmp_path / f"{name}{n}", {"job": draw(f"{name}{n}", scale=scale)})
                for n, scale in enumerate(scales)]

    base = runs("base", 1, 1.5, 0.8)
    assert verdicts(*base, "--vs", *runs("noisy", 1.7, 1, 1.2)) == {"job": "unsure"}
    assert verdicts(*base, "--vs", *runs("worse", 3, 4, 2.5, 3)) == {"job": "slower"}
    run(SPUR, "diff", *base, "--vs", base[0], "--fail=count < -1%", "--fail=count > 1000")


@pytest.mark.parametrize("rule, status, words", [
    ("a:up p50 > 10%", 3, "is broken by a:up: p50 went from"),
    ("a:up p50 > 60%", 0, "No rule is broken"),
    ("a:same p99 > 0.1%", 0, "No rule is broken"), ("a:tail p99 > 50%", 3, "is broken"),
    ("a:down mean < -10%", 3, "is broken"), ("a:* max > 5ms", 3, "broken by a:tail"),
    ("a:same max>1s", 0, "No rule"), ("a:up p50 > +10us", 3, "is broken"),
    ("a:up p50 > +1ms", 0, "No rule"),
    ("b:few p50 > 10%", 3, "it would take more data"), ("p50 > 900%", 3, "b:gone, which is gone"),
    ("a:upp p50 > 10%", 3, "matches nothing"), ("b:new p50 > 10%", 3, "matches nothing"),
    ("b:new max > 5ns", 3, "max is 7 ns")])
def test_rules(pair, rule, status, words):
    assert words in run(SPUR, "diff", *pair, "--fail", rule, status=status).stdout


def test_an_incomplete_or_empty_trace_fails_the_gate(tmp_path):
    whole = spans(tmp_path / "whole", {"job": draw(1)})
    lossy = spans(tmp_path / "lossy", {"job": draw(1)}, each=100, discarded=4)
    found = report("diff", whole, lossy, "--fail=p50 > 50%", status=3)
    assert not found["complete"]
    assert found["failures"] == [f"{lossy} is incomplete, so the slowest may be missing"]
    assert "INCOMPLETE" in run(SPUR, "diff", whole, lossy).stdout
    run(SPUR, "diff", whole, whole, "--event=other", "--fail=p50 > 50%", status=3)
    run(SPUR, "diff", whole, tmp_path / "absent", "--fail=p50 > 50%", status=1)


def test_noise_does_not_excuse_a_change_that_a_rule_asks_for(pair):
    for rule in "a:same p50 > -10%", "a:same p50 < +50us":
        assert "is broken" in run(SPUR, "diff", *pair, "--fail", rule, status=3).stdout


def test_a_name_that_one_new_run_lacks(tmp_path):
    both = spans(tmp_path / "both", {"job": draw(1), "step": draw(2)})
    one = spans(tmp_path / "one", {"job": draw(1)})
    words = ["step is missing from 1 of the 2 new runs"]
    assert report("diff", both, "--vs", both, one, "--fail=p50 > 9%", status=3)["failures"] == words
    assert report("diff", both, one, "--vs", both, one, "--fail=p50 > 9%")["notes"] == words
    assert not report("diff", both, "--vs", both, one, "--fail=job p50 > 9%")["notes"]


def test_a_span_that_hangs_does_not_pass_in_silence(tmp_path):
    script = Script().begin(1).end(5)
    base = script.write(tmp_path / "base")
    new = script.begin(6).add(10**10, "app:put", 0).write(tmp_path / "new")
    assert report("diff", base, new, "--fail=max > 1s")["notes"] == [
        "Not tested, for lack of an end: 1 of app:job, against 0 in the base"]
    assert not report("diff", new, new, "--fail=max > 1s")["notes"]


@pytest.mark.parametrize("words", [
    ["a"], ["a", "b", "c"], ["a", "b", "--vs"], ["a", "b", "--json", "--folded"],
    *(["a", "b", "--fail", rule]
      for rule in ["p99", "p98 > 1%", "p99 > 5", "count < 10%", "p99 > fast", "count > 1ms"])])
def test_wrong_usage(words):
    run(SPUR, "diff", *words, status=2)


def queued(path, wait):
    script = Script().switch(0, 1)
    for n in range(1, 41):
        start = n * 10000
        script.begin(start).add(start + 10, "app:step_begin").switch(start + 20, 2, RUNNABLE)
        script.switch(start + 20 + wait, 1,
                      RUNNABLE).add(start + 30 + wait, "app:step_end").end(start + 500 + wait + n)
    return script.write(path)


def test_the_child_and_the_wait_that_grew(tmp_path):
    traces = queued(tmp_path / "base", 100), queued(tmp_path / "new", 900)
    row = report("diff", *traces, "--event=app:job")["names"][0]
    assert row["child"] == {"name": "app:step", "path": "app:step", "base": 120, "new": 920}
    assert row["wait"] == {"kind": "preempted", "base": 100, "new": 900}
    assert "800 ns more in app:step, and 800 ns more waiting for a CPU." in run(SPUR, "diff",
                                                                                *traces).stdout
    assert run(SPUR, "diff", "--folded",
               *traces).stdout == "app:job 20020 20020\napp:job;app:step 4800 36800\n"


def test_markdown_keeps_names_text(tmp_path):
    name = "1. <b>a|b</b> @all [x](y) `c` www.example.com std::thread::join"
    traces = [spans(tmp_path / side, {name: draw(side, scale=scale)})
              for side, scale in (("a", 1), ("b", 2))]
    lines = run(SPUR, "diff", "--markdown", *traces).stdout.splitlines()
    assert {line.count("|") for line in lines[:3]} == {11} and lines[4].startswith("- ")
    assert not set("".join(lines)) & set("<@[`") and " slower " in lines[2]
    assert not [word for word in ("www.", ":thread:", "- 1.") if word in "".join(lines)]
    assert json.loads(run(SPUR, "diff", "--json", *traces).stdout)["names"][0]["name"] == name
