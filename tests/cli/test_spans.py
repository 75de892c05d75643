"""--spans, --pair and spur spans."""
import random
import struct
from collections import Counter, defaultdict

import pytest

from heph_packets import span, write_heph
from querying import CLASSES, at, make, summary_of, write_modmed
from traces import BARE, EPOCH_NS, read, report, write

ENTRY, EXIT = "lttng_ust_cyg_profile:func_entry", "lttng_ust_cyg_profile:func_exit"


def folded(*words):
    return [(item["time"] - EPOCH_NS, item["name"], item.get("duration"))
            for item in read(*words)[0]]


def rows(found):
    return {row["name"]: (row["count"], row["total"], row["self"]) for row in found["names"]}


def unmatched(found):
    return found["unmatched_begins"], found["unmatched_ends"]


@pytest.fixture
def shop(tmp_path):
    return make(tmp_path / "shop", [
        at(0, "shop:lock_end"),
        at(10, "shop:query_begin", 20),
        at(15, "shop:query_begin", 21, thread=2),
        at(20, "shop:lock_begin"),
        at(25, "shop:request", 1, "/", 1),
        at(50, "shop:lock_end", cpu=1),
        at(60, "shop:query_end", thread=2),
        at(110, "shop:query_end", cpu=1),
        at(120, "shop:query_begin", 22),
    ], each=2)


def test_pairs_fold_in_place_and_the_rest_stays(shop):
    assert folded(shop, "--spans") == [
        (0, "shop:lock_end", None), (10, "shop:query", 100), (15, "shop:query", 45),
        (20, "shop:lock", 30), (25, "shop:request", None), (120, "shop:query_begin", None)]
    query = read(shop, "--spans")[0][1]
    assert query["fields"] == {"rows": 20} and "phase" not in query
    assert len(folded(shop)) == 9


def test_selection_sees_the_folded_events(shop):
    assert folded(shop, "--spans", "--event", "shop:lock") == [(20, "shop:lock", 30)]
    assert read(shop, "--spans", "--event", "shop:lock")[1] == []
    assert folded(shop, "--where", "duration >= 45") == [
        (10, "shop:query", 100), (15, "shop:query", 45)]
    assert folded(shop, "--spans", "--begin", "+12ns", "--end", "+16ns") == [(15, "shop:query", 45)]
    assert report("stats", shop, "--of", "duration")["total"]["sum"] == 175


def test_table_tree_slowest_and_stacks(spur, shop):
    found = report("spans", shop, "--tree", "--slowest", 2)
    assert rows(found) == {"shop:query": (2, 145, 115), "shop:lock": (1, 30, 30)}
    assert (found["spans"], unmatched(found)) == (3, (1, 1))
    assert [(node["name"], node["depth"], node["self"]) for node in found["tree"]] == [
        ("shop:query", 0, 115), ("shop:lock", 1, 30)]
    assert [(item["duration"], item["fields"]["rows"]) for item in found["slowest"]] == [
        (100, 20), (45, 21)]
    stacks = spur("spans", shop, "--folded")
    assert stacks.stdout == "shop:query 115\nshop:query;shop:lock 30\n"
    assert "1 unmatched begins" in stacks.stderr
    text = spur("spans", shop, "--slowest", 1, "--tree").stdout
    assert "rows = 20" in text and "Unmatched begins: 1. Unmatched ends: 1." in text
    assert "    shop:lock\n" in text


@pytest.mark.parametrize("target", ["heph", "ctf1", "ctf2", "ctf2-prop", "modmed-cbor"])
def test_spans_survive_a_conversion(spur, shop, tmp_path, target):
    output = tmp_path / "output"
    spur("convert", shop, "-o", output, "--to", target, "--where", "duration > 0")
    assert folded(output, "--spans") == folded(shop, "--where", "duration > 0")
    assert rows(report("spans", output)) == rows(report("spans", shop))
    assert len(read(output)[0]) == (3 if target == "heph" else 6)


def test_unfolded_records_still_pair_in_modmed(spur, shop, tmp_path):
    spur("convert", shop, "-o", tmp_path / "log.json")
    assert rows(report("spans", tmp_path / "log.json")) == rows(report("spans", shop))


def test_random_nesting_against_a_plain_stack(tmp_path):
    chance, records, stacks = random.Random(7), [], defaultdict(list)
    durations, selves = defaultdict(list), Counter()
    for time in range(0, 400000, 10):
        where = {"thread": chance.randrange(1, 6), "cpu": chance.randrange(3)}
        stack = stacks[where["thread"]]
        if not stack or (len(stack) < 9 and chance.random() < 0.5):
            stack.append((chance.choice(["shop:query", "shop:lock"]), time))
            fields = [1] * (stack[-1][0] == "shop:query")
            records.append(at(time, stack[-1][0] + "_begin", *fields, **where))
            continue
        name, begin = stack.pop()
        records.append(at(time, name + "_end", **where))
        durations[name].append(time - begin)
        selves[name] += time - begin
        selves[stack[-1] if stack else None] -= time - begin
        selves[name] += selves.pop((name, begin), 0)
    trace = make(tmp_path, records, each=100)
    for threads in (1, 3):
        found = report("spans", trace, "--threads", threads, "--slowest", 7)
        assert rows(found) == {name: (len(values), sum(values), selves[name])
                               for name, values in durations.items()}
        assert unmatched(found) == (sum(map(len, stacks.values())), 0)
        for row in found["names"]:
            assert summary_of(durations[row["name"]]).items() <= row.items()
        assert [item["duration"] for item in found["slowest"]] == sorted(
            sum(durations.values(), []), reverse=True)[:7]


def test_any_two_events_pair_by_a_key(spur, tmp_path):
    trace = make(tmp_path, [
        at(0, "shop:request", 1, "/a", 0), at(1, "shop:request", 2, "/b", 0),
        at(2, "shop:query_begin", 1), at(3, "shop:query_end"), at(4, "shop:reply", 9, 0, 0),
        at(5, "shop:reply", 1, 0, 0, thread=7, cpu=1), at(6, "shop:request", 3, "/c", 0),
        at(9, "shop:reply", 2, 0, 0)])
    pair = ("--pair", "shop:request,shop:reply")
    found = report("spans", trace, *pair, "--key", "id", "--slowest", 9)
    assert rows(found) == {"shop:request": (2, 13, 13)} and unmatched(found) == (1, 1)
    assert [(item["fields"]["path"], item["duration"]) for item in found["slowest"]] == [
        ("/b", 8), ("/a", 5)]
    assert rows(report("spans", trace, *pair)) == {"shop:request": (2, 6, 6)}
    assert rows(report("spans", trace, "--pair", "shop:request,shop:request")) == {
        "shop:request": (2, 6, 6)}
    for key, remedy in ("path", "--end-key the end's"), ("id == 1", "once for each value"):
        assert remedy in spur("spans", trace, *pair, "--key", key, status=2).stderr
    assert 'matches "shop:replay"' in spur("spans", trace, "--pair", "x*,shop:replay").stderr
    for wrong in (["--key", "id"], ["--pair", "shop:request"], ["--folded", "--json"]):
        spur("spans", trace, *wrong, status=2)


@pytest.fixture
def messages(tmp_path):
    classes = {**CLASSES, "send": ("", [("i32", "number"), ("string", "topic")]),
               "take": ("", [("u64", "source"), ("string", "topic"), ("i32", "delay")])}
    return make(tmp_path, [
        at(0, "send", 1, "a"), at(1, "send", 1, "b"), at(2, "send", -2, "a"),
        at(10, "take", 1, "a", 7, thread=2, cpu=1), at(11, "shop:lock_begin"),
        at(12, "shop:request", 5, "/", 0), at(13, "shop:query_begin", 1), at(15, "shop:query_end"),
        at(18, "shop:reply", 5, 1, 0), at(19, "shop:lock_end"), at(30, "take", 1, "a", 8, thread=3),
        at(41, "take", 1, "b", 9), at(50, "take", 3, "a", 0)], classes=classes)


SENT = ["--pair=send,take", "--key=number", "--key=topic", "--end-key=source", "--end-key=topic"]


def test_keys_of_several_values_and_fanning_out(messages):
    assert folded(messages, *SENT, "--where=duration") == [(0, "send", 10), (1, "send", 40)]
    assert unmatched(report("spans", messages, *SENT)) == (1, 2)
    assert folded(messages, *SENT, "--fan-out", "--where=duration") == [
        (0, "send", 30), (0, "send", 10), (1, "send", 40)]
    found = report("spans", messages, *SENT, "--fan-out", "--slowest=3")
    assert rows(found) == {"send": (3, 80, 80)} and unmatched(found) == (1, 1)
    assert [item["duration"] for item in found["slowest"]] == [40, 30, 10]
    assert found["open"] == [{"name": "send", "count": 1, "since": EPOCH_NS + 2}]


def test_a_span_has_the_fields_of_its_end(messages):
    assert folded(messages, *SENT, "--fan-out", "--where=delay == 8") == [(0, "send", 30)]
    assert folded(messages, *SENT, '--where=event.end.topic == "b"') == [(1, "send", 40)]
    assert folded(messages, "--pair=*request,*reply", '--where=status == "FAIL" && duration') == [
        (12, "shop:request", 6)]
    figures = report("stats", messages, *SENT, "--fan-out", "--of=delay", "--where=duration")
    assert figures["total"]["sum"] == 24 and unmatched(figures) == (1, 1)
    (complaint,) = read(messages, *SENT, "--where=event.end.dealy")[1]
    assert 'no event has "event.end.dealy"' in complaint


def test_several_pairs_nest_with_the_own_spans(messages):
    pairs = ["--pair=shop:request,shop:reply", *SENT]
    assert rows(report("spans", messages, *pairs)) == {
        "shop:request": (1, 6, 6), "send": (2, 50, 50)}
    found = report("spans", messages, *pairs, "--all-spans", "--tree")
    assert [(node["name"], node["depth"], node["self"]) for node in found["tree"]] == [
        ("send", 0, 50), ("shop:lock", 0, 2), ("shop:request", 1, 4), ("shop:query", 2, 2)]
    found = report("spans", messages, *pairs, "--all-spans", "--sort=self:asc", "--top=3")
    assert [*rows(found)] == ["shop:lock", "shop:query", "shop:request"]
    assert found["omitted_names"] == 1


@pytest.mark.parametrize("words, cause", [
    (["--fan-out"], "goes with --pair"), (["--pair=send,take", "--fan-out"], "needs a --key"),
    (["--pair=send,take", "--end-key=source"], "one --key for each"),
    (["--pair=send,take", "--key=duration"], "cannot use duration"),
    (["--where=event.end"], "name of a field"), (["--pair=a,b"] * 17, "at most 16")])
def test_wrong_pairing_options(spur, messages, words, cause):
    assert cause in spur("spans", messages, *words, status=2).stderr


@pytest.mark.parametrize("begin, end, name", [
    ("srv:req_begin", "srv:req_end", "srv:req"), ("db:start", "db:stop", "db"),
    ("shop:request", "shop:reply", "shop:request"), ("open", "close", "open"),
    ("a:load", "a:load_done", "a:load")])
def test_name_of_a_pair(tmp_path, begin, end, name):
    trace = make(tmp_path, [at(0, begin), at(4, end)], classes={begin: ("", []), end: ("", [])})
    assert folded(trace, "--pair", f"{begin},{end}") == [(0, name, 4)]


def test_functions_go_by_address_and_a_long_jump_leaves_begins(tmp_path):
    found = report("spans", make(tmp_path, [
        at(0, ENTRY, 0xA0), at(1, ENTRY, 0xB0), at(3, EXIT, 0xB0), at(4, ENTRY, 0xC0),
        at(10, EXIT, 0xA0), at(11, EXIT, 0xC0)]))
    assert rows(found) == {"0xA0": (1, 10, 8), "0xB0": (1, 2, 2)} and unmatched(found) == (1, 1)


def test_system_calls_follow_their_thread_across_cpus(tmp_path):
    trace = make(tmp_path, [
        at(0, "sched_switch", "idle", 0, 0, "a", 5), at(10, "syscall_entry_read", 3),
        at(11, "sched_switch", "a", 5, 1, "b", 6), at(12, "syscall_entry_read", 4),
        at(14, "syscall_exit_read", 0), at(20, "sched_switch", "idle", 0, 0, "a", 5, cpu=1),
        at(30, "syscall_exit_read", 0, cpu=1)], has_threads=False)
    assert folded(trace, "--where", "duration && event.thread == 5") == [(10, "read", 20)]
    assert rows(report("spans", trace)) == {"read": (2, 22, 22)}


def test_switches_tell_each_events_thread_and_its_name(tmp_path):
    trace = make(tmp_path, [
        at(0, "shop:request", 0, "", 0), at(1, "sched_switch", "idle", 0, 0, "a", 5),
        at(2, "shop:request", 1, "", 0), at(3, "sched_switch", "a", 5, 1, "b", 6),
        at(4, "shop:request", 2, "", 0), at(5, "sched_switch", "idle", 0, 0, "a2", 5, cpu=1),
        at(6, "shop:reply", 1, 0, 0, cpu=1), at(9, "shop:reply", 2, 0, 0)], has_threads=False)
    found = report("stats", trace, "--event=shop:*", "--by=event.thread", "--by=event.thread_name")
    assert {(*row["by"].values(),): row["count"] for row in found["groups"]} == {
        (None, None): 1, (5, "a"): 1, (5, "a2"): 1, (6, "b"): 2}
    assert folded(trace, "--pair=*request,*reply", "--where=duration") == [
        (2, "shop:request", 4), (4, "shop:request", 5)]
    assert read(trace, "--where=event.thread || 1")[0] == read(trace)[0]


def test_missing_thread_and_losses_are_told(tmp_path):
    records = [at(0, ENTRY, 1), at(1, ENTRY, 2, cpu=1), at(2, EXIT, 1)]
    found = report("spans", make(tmp_path, records, each=1, discarded=5, has_threads=False))
    assert found["across_losses"] == 1
    assert all(any(words in line for line in found["warnings"])
               for words in ("do not name their thread", "left out 1 of the spans"))
    assert found["spans"] == 0 and not found["complete"]


def test_in_heph_a_span_that_starts_inside_another_is_its_child(spur, tmp_path):
    path = write_heph(tmp_path / "spans", *[
        span(start, end, name=name, counter=counter, **more)
        for counter, (start, end, name, more) in enumerate([
            (11, 14, "inner;\x1b", {}), (5, 15, "first", {}), (10, 21, "second", {}),
            (0, 30, "outer", {}), (6, 7, "other", {"substream": 1})])])
    assert rows(report("spans", path)) == {
        "outer": (1, 30, 14), "second": (1, 11, 8), "first": (1, 10, 5), "inner;\x1b": (1, 3, 3),
        "other": (1, 1, 1)}
    assert "outer;first;second;inner:\\x1b 3\n" in spur("spans", path, "--folded").stdout.lower()


def test_tagged_modmed_events_pair_within_their_thread(tmp_path):
    path = write_modmed(
        tmp_path / "log", ("#Start loading %s", ["a"], {"_thread_id": "main"}),
        ("#Start other", [], {"_thread_id": "side"}), ("#Starter", []),
        ("done #STOP", [], {"_thread_id": "main"}))
    events = read(path, "--spans")[0]
    assert [(item["name"], item.get("duration")) for item in events] == [
        ("loading %s", 3 * 10**9), ("#Start other", None), ("#Starter", None)]
    assert events[0]["message"] == "#Start loading a"


def test_one_span_around_millions_goes_through_a_file(spur, tmp_path):
    count = 1_200_000
    trace = write(tmp_path, BARE + """
        stream { event.header := struct { u8 timestamp; u8 id; }; };
        event { name = a_begin; id = 0; model.emf.uri = "spur:1?phase=begin"; };
        event { name = a_end; id = 1; model.emf.uri = "spur:1?phase=end"; };
        event { name = b_begin; id = 2; model.emf.uri = "spur:1?phase=begin"; };
        event { name = b_end; id = 3; model.emf.uri = "spur:1?phase=end"; };
        """, stream=b"".join(
        struct.pack("<6B", 0, 2, 0, 0, 1, 1) + b"".join(
            struct.pack("<4B", time, 0, time + 1, 1) for time in range(2, 254, 2))
        + b"\xff\3" for _ in range(1)) * (count // 127))
    rounds = count // 127
    nowhere = {"TMPDIR": str(tmp_path / "none")}
    for words, env in ([], nowhere), (["--where=duration"], {}):
        assert rows(report("spans", trace, *words, env=env)) == {
            "b": (rounds, 255 * rounds, 128 * rounds), "a": (127 * rounds,) * 3}
    assert "TMPDIR" in spur("spans", trace, "--where=duration", env=nowhere, status=1).stderr


@pytest.mark.parametrize("words, name", [
    (["--event=shop:query_begin"], "shop:query"), (["--event=*y_end"], "shop:query"),
    (["--event=syscall_entry_read"], "read"), (["--event=syscall_exit_read"], "read"),
    (["--event=shop:reply", "--pair=shop:request,shop:reply"], "shop:request"),
    (["--event=shop:query*"], None), (["--event=shop:log"], None)], ids=str)
def test_the_name_of_a_record_is_answered_with_that_of_its_span(spur, tmp_path, words, name):
    trace = make(tmp_path, [at(0, "shop:query_begin", 1), at(5, "shop:query_end")])
    complaint = spur("spans", trace, *words).stderr
    assert f'the span\'s name is "{name}"' in complaint if name else "name is" not in complaint
    assert not spur("cat", trace, words[0]).stderr


@pytest.mark.parametrize("more", [[], ["--key=0 + 1"]], ids=["one", "two"])
def test_keys_in_modmed_pair_as_they_compare(tmp_path, more):
    equal = [("12", 12), (-3, "-3.0"), ("0.5", 0.5), ("TRUE", True), (str(2**70), 2**70),
             ("2024-01-01T01:00:00+01:00", "2024-01-01T00:00:00Z"),
             ({"A": ["7"], "b": 1}, {"B": 1, "a": [7]})]
    path = write_modmed(tmp_path / "a.json", *(
        (f"{name} %s", [key], {"_arg_names": ["id"]})
        for pair in [*equal, ("13", 14), ("x", "X")]
        for name, key in zip(("ask", "tell"), pair)))
    found = report("spans", path, "--pair=ask*,tell*", "--key=id", *more)
    assert (found["spans"], *unmatched(found)) == (len(equal), 2, 2)
