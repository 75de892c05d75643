"""state(...) in expressions."""
import json
import random
from collections import Counter

import pytest

from querying import at, make
from traces import report

USER = "state(user[id]/name)"


def counts(*words):
    return {[*group["by"].values()][0]: group["count"]
            for group in report("stats", *words)["groups"]}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A trace, and the time and the user of each request."""
    chance, users, records, requests = random.Random(5), {}, [], []
    for time in range(6000):
        number, cpu = chance.randrange(40), chance.randrange(3)
        if chance.random() < 0.05:
            users[number] = chance.choice(["ann", "bob", "cy"])
            records.append(at(time, "shop:login", number, users[number], cpu=cpu))
        else:
            requests.append((time, users.get(number)))
            records.append(at(time, "shop:request", number, "/", 1, cpu=cpu))
    return make(tmp_path_factory.mktemp("lookups") / "shop", records), requests


@pytest.mark.parametrize("threads", [1, 3])
def test_the_value_is_that_of_the_event_s_time(shop, threads):
    trace, requests = shop
    words = (trace, "--event=shop:request", f"--threads={threads}")
    assert counts(*words, "--by", USER) == Counter(user for _, user in requests)
    assert counts(*words, "--by", USER, "--begin=+3000ns", "--end=+3100ns") == Counter(
        user for time, user in requests if 3000 <= time <= 3100)
    assert counts(*words, "--where", f'size && {USER} ~ "b*"') == {
        "shop:request": sum(user == "bob" for _, user in requests)}


@pytest.fixture
def small(tmp_path):
    return make(tmp_path / "small", [
        at(0, "shop:query_begin", 4), at(1, "shop:request", 4, "/a", -10),
        at(2, "shop:reply", 4, 3, 0.5), at(3, "shop:query_end"), at(4, "shop:query_begin", 4),
        at(5, "shop:login", 4, "ann"), at(9, "shop:query_end"), at(10, "shop:query_begin", 4),
        at(11, "shop:query_end")])


RULES = ["--rule=shop:request => path[field/id] = field/path",
         "--rule=shop:request => size[field/path] = field/size",
         "--rule=shop:reply => last/status = field/status",
         "--rule=shop:reply => last/load = field/load", "--rule=shop:login => last = null"]


def test_values_keep_their_kinds(spur, small):
    def found(expression):
        return [*report("stats", small, *RULES, "--event=shop:reply", "--by",
                        expression)["groups"][0]["by"].values()][0]

    assert found("state(size[state(path[id - 1 + 1])]) * 2") == -20
    assert found("state(last/load) + 1") == 1.5
    assert found("state(last/status)") == {"value": 3, "labels": ["FAIL", "FATAL"]}
    assert found('state(last/status) == "FATAL"') is True
    assert found("state(path[5])") is None


def test_a_span_has_the_state_of_its_start(spur, small):
    lines = spur(small, *RULES, "--spans", "--to=jsonl", "--where",
                 "duration && state(last/load) > 0").stdout.splitlines()
    assert [json.loads(line)["duration"] for line in lines] == [5]


def test_mistakes_are_named(spur, small):
    assert "never has a value for state(usr[id])" in spur(small, "--where=state(usr[id])").stderr
    assert 'no event has "idd"' in spur(small, "--where=state(user[idd]/name)").stderr
    assert "expected '/'" in spur(small, "--where=state(user[id].name)", status=2).stderr
    assert "--follow" in spur(small, "--follow", f"--where={USER}", status=2).stderr
    assert "--rule:1:7" in spur(small, "--rule=a => b", status=2).stderr
    assert "bare path" in spur(small, "--rule=a => b = (state(c))", status=2).stderr


def json_lines(path, *items):
    path.write_text("".join(json.dumps(item) + "\n" for item in items))
    return path


def named(time, name, **fields):
    return {"time": time, "name": name, "fields": fields}


def test_a_loss_before_the_range_makes_the_answer_incomplete(tmp_path):
    path = json_lines(tmp_path / "a", named(10, "set", k=1, v="A"),
                      {"time": 20, "end": 25, "loss": "events", "count": 3}, named(30, "use", k=1))
    words = ["stats", path, "--begin=0.000000029", "--rule=set => t[field/k] = field/v"]
    assert report(*words)["complete"] and not report(*words, "--by=state(t[k])")["complete"]


def test_the_state_keeps_infinities_and_wide_integers(tmp_path):
    limits = [float("inf"), 100.5, 2**64 + 1, 3]
    path = json_lines(tmp_path / "a", *(named(n + 1, "set", id=n, limit=limit)
                                        for n, limit in enumerate(limits)))
    for where in "5 < state(t[id])", "state(t[id]) - 5 > 0":
        assert counts(path, "--rule=set => t[field/id] = field/limit", "--by=id",
                      f"--where={where}") == {0: 1, 1: 1, 2: 1}


def test_whole_floats_equal_integers_in_rules(tmp_path):
    path = json_lines(tmp_path / "a", named(1, "open", id=2, load=0.0),
                      named(2, "open", id=3.0, load=-0.0), named(3, "open", id=4, load=0.5),
                      named(4, "close", id=2.0))
    assert [item["path"] for item in report(
        "state", path, "--rule=open => idle[field/id] = true if field/load == 0",
        "--rule=close => idle[field/id] = null")["state"]] == ["idle[3]"]


def test_a_key_with_a_nul_is_a_key_of_its_own(tmp_path):
    keys = ["a\0b", "a?b", "a", "a\x1a0b"]
    path = json_lines(tmp_path / "a", *(named(n + 1, "set", k=k, v=n) for n, k in enumerate(keys)),
                      *(named(9, "use", k=k) for k in keys))
    assert counts(path, "--rule=set => t[field/k] = field/v", "--event=use",
                  "--by=state(t[k])") == {0: 1, 1: 1, 2: 1, 3: 1}


def test_a_float_of_32_bits_stays_one(tmp_path):
    trace = make(tmp_path / "t", [at(1, "shop:reply", 7, 0, 0.1)])
    rules = ["--rule=shop:reply => t = field/load",
             "--rule=shop:reply => same = true if t == (load * 1)",
             "--rule=shop:reply => near = true if t == 0.1"]
    assert counts(trace, *rules, "--by=state(t)", "--where=state(t) == load && state(t) == 0.1 && "
                  "state(t) - load == 0 && state(same) && state(near)") == {0.1: 1}
