"""Each command with each pair of options, on traces whose truth is known. An answer that says it is
complete must be the truth, and no other may have a span or a time that the truth lacks.

To be quick, each pair gets only some of the commands. SPUR_TRUTH_SEEDS=FIRST:END tries those traces
with all commands, and SPUR_TRUTH_PAIRS=N that many pairs on each."""
import copy
import csv
import itertools
import json
import os
import random
import shutil
from collections import Counter
from functools import partial

import pytest

from conftest import BUILD, run
from exports import query
from following import PATIENCE_S, Live, following
from querying import at
from scheduling import Script, Simulation
from traces import EPOCH_NS, report
from truths import HARMS, Question, Recording, Recordings, seconds

OPTIONS = ["begin", "end", "event", "where", "spans", "pair", "key", "limit", "shard", "threads",
           "intersection", "shift", "strict", "follow"]
PAIRS = list(itertools.combinations(OPTIONS, 2))
FORMATS = ["ctf1", "perfetto", "heph", "modmed-json", "jsonl", "ctf2", "chrome", "modmed-cbor",
           "ctf1.6", "modmed-tsv", "ctf2-prop", "modmed-xml"]
STATES = ["running", "runnable", "blocked"]
SEEDS = range(*map(int, os.environ.get("SPUR_TRUTH_SEEDS", f"0:{len(HARMS)}").split(":")))
PAIRS_A_SEED = int(os.environ.get("SPUR_TRUTH_PAIRS", -(-len(PAIRS) // len(HARMS))))
MOST_CHECKS = 7 if "SPUR_TRUTH_SEEDS" in os.environ else 4


def answer(*words):
    done = run(BUILD / "spur", *words, "--no-cache", status=None)
    assert done.returncode in (0, 1), done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def shards(question):
    return [["--shard", f"{n}/2"] for n in range(2)] if "shard" in question.options else [[]]


def ask(command, recording, question, *words):
    """One answer for each shard, unless --strict has refused the input."""
    words = command, *recording.inputs, *question.words, *words
    if "follow" not in question.options:
        return [found for shard in shards(question) for found in answer(*words, "--json", *shard)]
    live = Live(recording.path)
    live.mark(recording.machine.now)
    with following(*words, "--json", "--follow") as follower:
        first = follower.lines.get(timeout=PATIENCE_S)
        live.end()
        later = follower.finish(status := follower.process.wait(PATIENCE_S))[0] if first else []
    # The last round of --strict gives an error and no answer.
    return [] if not first or (status and not later) else later[-1:] or [json.loads(first)]


def is_exact(question, answers):
    """Which events a shard has is not known, and so neither is what a limit leaves of it."""
    return (answers and all(found["complete"] for found in answers)
            and not (question.limit and len(answers) > 1))


def keys(items):
    return Counter((item.time, item.name, item.duration) for item in items)


def keys_shown(question, lines):
    return Counter((question.time_of(line["time"]), line["name"], line.get("duration"))
                   for line in lines if "name" in line)


def lines_of_rows(rows):
    """As JSON lines have them."""
    return [{key: int(value) if key in ("time", "duration") else value
             for key, value in row.items() if value not in ("", None)} for row in rows]


def follow_lines(recording, question, words):
    """The writer ends only once the follower has shown that it is there."""
    selected = question.select(recording.items)
    if not selected:
        return answer(*words)
    live = Live(recording.path)
    live.mark(selected[len(selected) // 2].time)
    with following(*words, "--follow") as follower:
        first = follower.lines.get(timeout=PATIENCE_S)
        live.mark(recording.machine.now)
        live.end()
        later = follower.finish(status := follower.process.wait(PATIENCE_S))[0] if first else []
    # --strict stops at an error, and only its status tells that.
    return [] if not first or (status and "strict" in question.options) else [
        json.loads(first), *later]


def cat(recording, question, *words):
    words = "cat", "--losses", *recording.inputs, *question.words, *words
    if "follow" in question.options:
        return follow_lines(recording, question, (*words, "--to=jsonl"))
    if recording.chance.random() < 0.5:
        return answer(*words, "--to=jsonl")
    done = run(BUILD / "spur", *words, "--to=csv", "--no-cache", status=None)
    assert done.returncode in (0, 1), done.stderr
    return lines_of_rows(csv.DictReader(done.stdout.splitlines()))


def check_cat(recording, question):
    judge_lines(recording, question,
                [cat(recording, question, *shard) for shard in shards(question)])


def judge_lines(recording, question, parts):
    lines = [line for part in parts for line in part]
    shown, truth = keys_shown(question, lines), question.select(recording.machine.items)
    assert not Counter(key for key in shown.elements() if key[2]) - keys(truth)
    if (question.limit and len(parts) > 1) or (not lines and "strict" in question.options):
        return
    if not question.folds and "strict" not in question.options:
        assert shown == keys(question.select(recording.items)[:question.limit])
    if not any("loss" in line for line in lines) and is_in_sight(recording, question):
        assert shown == keys(truth[:question.limit])


def is_in_sight(recording, question):
    """Counts of events take a flight recording for whole, and spans only from its first event."""
    return "late start" not in recording.harms or question.begin >= recording.common[0]


def check_counts(recording, question):
    truth = question.select(recording.machine.items)[:question.limit]
    answers = ask("stats", recording, question)
    if is_exact(question, answers) and is_in_sight(recording, question):
        assert Counter(item.name for item in truth) == sum(
            (Counter({row["by"]["name"]: row["count"] for row in found["groups"]})
             for found in answers), Counter())
    if "follow" in question.options:
        return
    total = sum(found["events"] for found in answers)
    command, count = recording.chance.choice([
        ("check", lambda found: found["events"]),
        ("info", lambda found: found.get("selected", {}).get("events", total))])
    others = ask(command, recording, question)
    assert sum(map(count, others)) == total, command
    if command == "check" and is_exact(question, others) and is_in_sight(recording, question):
        assert total == len(truth)


def judge_spans(recording, question, answers):
    truth = question.select(recording.machine.items, True, True)
    shown = keys_shown(question, [line for found in answers for line in found["slowest"]])
    assert not shown - keys(truth)
    assert sum(row["total"] for found in answers for row in found["names"]) == sum(
        duration for _, _, duration in shown.elements())
    # Before the first event of all, a flight recording has not begun.
    if is_exact(question, answers) and question.end >= recording.first:
        assert shown == keys([span for span in truth if span.time >= recording.first]
                             [:question.limit])
    return shown


def check_spans(recording, question):
    answers = ask("spans", recording, question, "--slowest=999")
    judge_spans(recording, question, answers)
    if answers and len(recording.inputs) == 1 and not (
            {"follow", "shard", "shift"} & {*question.options}):
        found, = ask("diff", recording, question, recording.path)
        assert found["complete"] <= answers[0]["complete"]
        totals = {row["name"]: row["total"] for row in answers[0]["names"]}
        assert question.limit or all(row["base"]["total"] == row["new"]["total"]
                                     == totals[row["name"]] for row in found["names"])


def judge_threads(recording, found, begin, end):
    for row in found["threads"]:
        truth = recording.machine.times(row["thread"], begin, end)
        assert all(row[state] <= truth[state] for state in STATES), (row, truth)
        # After a late start, a thread is unknown until it is first seen.
        assert not found["complete"] or all(row[state] == truth[state] for state in STATES) or (
            "late start" in recording.harms and begin >= recording.common[0]), (row, truth)


def check_threads(recording, question):
    for found in ask("threads", recording, question):
        judge_threads(recording, found, question.begin, question.end)


def judge_why(recording, question, found):
    truth = question.select(recording.machine.items, True, True)
    shown = keys_shown(question, [entry["span"] for entry in found.get("spans", [])])
    assert not shown - keys(truth)
    for entry in found.get("spans", []):
        begin = question.time_of(entry["span"]["time"])
        times = recording.machine.times(entry["thread"], begin, begin + entry["span"]["duration"])
        causes = recording.machine.causes(entry["thread"], begin, begin + entry["span"]["duration"])
        assert all(entry[state] <= times[state] for state in STATES), (entry, times)
        for cause in entry["causes"]:
            assert cause["kind"] == "unknown" or cause["total"] <= sum(
                time for (kind, other), time in causes.items()
                if kind == cause["kind"] and cause["thread"] in (None, other)), (cause, causes)
    if (found["complete"] and not {"shard", "limit"} & {*question.options}
            and is_in_sight(recording, question)):
        chosen = ([span for span in truth if span.name != "read" or "event" in question.options]
                  or truth)
        assert sorted(key[2] for key in shown.elements()) == sorted(
            span.duration for span in chosen)[-3:]


def check_why(recording, question):
    for found in ask("why", recording, question):
        judge_why(recording, question, found)


def judge_state(recording, question, found):
    shown = {(row["path"], row["value"]): row["total"] for row in found["totals"]}
    for thread, state in itertools.product(recording.machine.states, STATES):
        truth = recording.machine.times(thread, question.begin, question.end)[state]
        time = shown.get((f"thread[{thread}]/status", state.replace("blocked", "waiting")), 0)
        assert time <= truth, (thread, state)
        assert time == truth or not found["complete"] or "late start" in recording.harms


def check_thinned_state(recording, question):
    """The rules see only the events that are left, and those before --begin too."""
    answers = ask("state", recording, question, "--path=last[*]",
                  "--rule=last[section/cpu] = event/time")
    shown = {question.time_of(int(stay["value"])) for found in answers for stay in found["history"]}
    since_start = copy.copy(question)
    since_start.begin = recording.common[0] * ("intersection" in question.options)
    truth = since_start.select(recording.machine.items)
    if question.folds and not is_exact(question, answers):
        return
    assert shown <= {item.time for item in truth}
    if is_exact(question, answers) and is_in_sight(recording, question):
        assert {time for time in shown if time >= question.begin} == {
            item.time for item in question.select(truth[:question.limit])}


def check_state(recording, question):
    if "shard" in question.options:
        return
    if {"event", "where", "limit"} & {*question.options}:
        check_thinned_state(recording, question)
        return
    for found in ask("state", recording, question, "--path=thread[*]/status", "--totals"):
        judge_state(recording, question, found)


def check_conversion(recording, question, target):
    outputs = []
    for shard in shards(question):
        outputs.append(recording.path.with_name(f"{recording.chance.random()}.out"))
        answer("convert", recording.path, *question.words, *shard, "--to", target, "-o",
               outputs[-1], *["--losses"] * (target == "jsonl"))
    if not all(output.exists() for output in outputs):
        assert {*recording.harms} & {*HARMS[HARMS.index("bad event"):]} or (
            question.begin > question.end)
        return
    answers = [found for output in outputs for found in answer("check", "--json", output)]
    folds = question.folds or target in ("perfetto", "chrome", "heph")
    if not folds and is_exact(question, answers) and is_in_sight(recording, question):
        assert sum(found["events"] for found in answers) == len(
            question.select(recording.machine.items)[:question.limit])
    options = {*question.options}
    is_thinned, is_cut = (bool(options & {*names}) for names in (
        ["event", "where", "limit", "shard"], ["begin", "end", "intersection"]))
    # Thinned events make another schedule.
    if not is_thinned:
        for found in answer("threads", "--json", outputs[0]):
            found["complete"] &= not is_cut
            judge_threads(recording, found, question.begin, question.end)
    # The output has spans besides those of --pair, and a limit counts its other events too.
    if options & {"pair", "key", "limit"} or not (
            question.folds or (target != "ctf1.6" and not is_thinned and not is_cut)):
        return
    answers = [found for output in outputs
               for found in answer("spans", "--json", "--slowest=999", output)]
    # In these formats only the losses keep doubtful records apart, and a shard lacks some.
    if "shard" in options and target in ("jsonl", "perfetto", "chrome"):
        answers = [found for found in answers if found["complete"]]
        if len(answers) < len(outputs):
            assert all(not keys_shown(question, found["slowest"])
                       - keys(question.select(recording.machine.items)) for found in answers)
            return
    judge_spans(recording, question, answers)
    if not is_thinned and not is_cut:
        judge_why(recording, question, *answer("why", "--json", outputs[0]))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_answer_is_wrong_and_complete(tmp_path, seed):
    recording = Recording(tmp_path / "trace", seed)
    pairs = random.Random(seed // len(HARMS)).sample(PAIRS, len(PAIRS))
    for turn in range(seed * PAIRS_A_SEED, (seed + 1) * PAIRS_A_SEED):
        question = Question(recording, pairs[turn % len(pairs)])
        target = recording.chance.choice(FORMATS)
        print(recording.harms, question.options, *question.words, target)
        checks = [check_counts, check_spans]
        if "follow" not in question.options:
            checks += [check_cat, check_threads, check_why, check_state,
                       partial(check_conversion, target=target)]
        elif {"shard", "intersection"} & {*question.options}:
            continue
        elif not question.folds:
            checks.append(check_cat)
        for check in recording.chance.sample(checks, min(len(checks), MOST_CHECKS)):
            check(recording, question)


def some_pairs(recording, count, *without):
    return recording.chance.sample([pair for pair in PAIRS if not {*pair} & {*without}], count)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_no_answer_about_two_inputs_is_wrong_and_complete(tmp_path, seed):
    first = Recording(tmp_path / "first", seed, "none" if seed % 2 else None)
    second = Recording(tmp_path / "second", seed + 4, None if seed % 2 else "none", uuid=2)
    both = Recordings(first, second)
    for options in some_pairs(both, PAIRS_A_SEED // 4, "follow", "intersection", "shift"):
        question = Question(both, options)
        print(both.harms, *both.inputs, *question.words)
        for check in check_cat, check_counts, check_spans:
            check(both, question)
        for found in ask("threads", both, question):
            for recording, shift in (first, 0), (second, both.shift):
                rows = [row for row in found["threads"] if row["trace"] == str(recording.path)]
                judge_threads(recording, {**found, "threads": rows}, question.begin - shift,
                              question.end - shift)


def test_no_parquet_table_is_wrong_and_complete(tmp_path):
    """All are read in one go, since DuckDB is slow to start."""
    cases = []
    for seed in SEEDS:
        recording = Recording(tmp_path / str(seed), seed)
        question = Question(recording, *some_pairs(recording, 1, "follow", "shard", "strict"))
        cases.append((recording, question, output := tmp_path / f"{seed}.parquet"))
        answer("convert", recording.path, *question.words, "--to=parquet", "-o", output)
    tables = iter(query(*(statement for _, _, output in cases for statement in (
        f"SELECT COLUMNS('^(time|name|duration)$') FROM read_parquet('{output}/events/*', "
        "union_by_name = true)", f"SELECT loss FROM '{output}/losses.parquet'",
        f"SELECT time, name, duration FROM '{output}/spans.parquet' WHERE duration NOTNULL"))))
    for recording, question, _ in cases:
        print(recording.harms, recording.path, *question.words)
        events, losses, spans = (lines_of_rows(next(tables)) for _ in range(3))
        judge_lines(recording, question, [events + losses])
        truth = keys(question.select(recording.machine.items, True, True))
        assert not keys_shown(question, spans) - truth
        if not losses and not question.limit and is_in_sight(recording, question):
            assert keys_shown(question, spans) == truth


def figures(path, *words):
    found = report("spans", path, *words, status=None)
    return ([(row["name"], row["count"], row["total"]) for row in found["names"]],
            found["complete"])


def convert(source, target, *words):
    output = source.with_name(target)
    answer("convert", source, *words, "--to", target, "-o", output,
           *["--losses"] * (target == "jsonl"))
    return output


@pytest.mark.parametrize("target", FORMATS[:7])
@pytest.mark.parametrize("words", [
    ["--spans"], ["--pair=app:put,app:take", "--key=id", "--all-spans"],
    ["--spans", "--event=read", "--event=app:*"],
    ["--pair=app:put,app:take", "--all-spans"]], ids=["own", "keyed", "thinned", "overlapping"])
def test_spans_keep_their_threads_and_self_times_in_an_output(tmp_path, target, words):
    def shown(*words):
        found = report("spans", *words)
        groups = report("stats", *words, "--where=duration > 0", "--by=name", "--by=event.thread")
        return (sorted((row["name"], row["count"], row["self"]) for row in found["names"]),
                sorted((*row["by"].values(), row["count"]) for row in groups["groups"]))

    for seed in 0, 1, 3:
        recording = Recording(tmp_path / str(seed) / "trace", seed, "none")
        output = convert(recording.path, target, *words)
        assert shown(output) == shown(recording.path, *words), (seed, recording.has_threads)


def test_without_a_stream_only_the_running_on_the_others_is_known(tmp_path):
    recording = Recording(tmp_path / "trace", 0, "missing file")
    found = report("threads", recording.path, status=1)
    assert {(row["runnable"], row["blocked"]) for row in found["threads"]} == {(0, 0)}
    assert [cpu["unknown"] for cpu in found["cpus"]] == [0, 0]
    assert figures(recording.path) == ([], False)


@pytest.mark.parametrize("harm", ["late start", "bad event", "cut file", "missing file"])
def test_an_output_knows_when_events_are_missing(tmp_path, harm):
    recording = Recording(tmp_path / "trace", 1, harm)
    expected = figures(recording.path)
    # Lost packets that have events of their stream among them come only from a merged stream.
    for source, target in [(recording.path, target) for target in FORMATS[:5]] + [
            (tmp_path / "modmed-json", "ctf2")]:
        assert figures(output := convert(source, target)) == expected, target
        judge_threads(recording, *answer("threads", "--json", output), 0, recording.machine.now)


def test_a_range_that_begins_before_a_late_stream_is_incomplete(tmp_path):
    recording = Recording(tmp_path / "trace", 0, "late start")
    # No record lacks its partner at the first instant, so nothing else gives the loss away.
    early = "--begin", seconds(recording.first), "--end", seconds(recording.first)
    for command in "threads", "spans":
        assert not report(command, recording.path, *early)["complete"]
    assert report("threads", recording.path, "--begin", seconds(recording.common[0]))["complete"]


def test_a_cut_tells_that_its_spans_reach_into_a_loss(tmp_path):
    recording = Recording(tmp_path / "trace", 0, "lost packets")
    loss = next(line for line in answer("cat", "--to=jsonl", "--losses", recording.path)
                if "loss" in line)
    words = "--spans", "--end", seconds(loss["time"] - EPOCH_NS - 1)
    expected = figures(recording.path, *words)
    assert not expected[1]
    for target in FORMATS[:5]:
        assert figures(convert(recording.path, target, *words)) == expected, target


@pytest.mark.parametrize("target", ["heph", "modmed-cbor"])
def test_switches_that_come_late_still_tell_the_threads_of_an_output(tmp_path, target):
    machine = Simulation(1)
    machine.records[:0] = [at(time, "app:put", 1) for time in range(900)]
    trace = machine.write(tmp_path / "trace", has_threads=False)
    assert figures(convert(trace, target)) == figures(trace)


@pytest.mark.parametrize("target", ["perfetto", "chrome", "ctf2", "heph", "modmed-json", "jsonl"])
def test_system_calls_stay_known_as_such(tmp_path, target):
    trace = (Script().switch(0, 1).begin(10).end(20).add(30, "syscall_entry_read")
             .add(900, "syscall_exit_read", 0).write(tmp_path / "trace"))
    output = convert(trace, target, "--spans")
    for path in output, convert(output, "ctf1"):
        assert [entry["span"]["name"] for entry in report("why", path)["spans"]] == ["app:job"]


@pytest.mark.parametrize("target, cut", [
    *((target, f"--end={seconds(100)}") for target in ("ctf1", "ctf1.6", "modmed-json", "jsonl")),
    ("ctf2", "--limit=5")])
def test_a_span_that_outlasts_a_cut_does_not_prolong_the_states(tmp_path, target, cut):
    trace = (Script().switch(0, 1).switch(0, 2, cpu=1).begin(10).add(20, "app:put", 1)
             .add(100, "app:put", 1).switch(150, 0, cpu=1).switch(200, 0).wake(700, 1)
             .switch(800, 1).end(900).write(tmp_path / "trace"))
    output = convert(trace, target, "--spans", cut)
    assert [(row["thread"], row["running"]) for row in report("threads", output)["threads"]] == [
        (1, 100), (2, 100)]
    found = report("state", output, "--path=thread[*]/status", "--totals")
    assert [row["total"] for row in found["totals"]] == [100, 100]
    assert figures(output)[0] == [("app:job", 1, 890)]


@pytest.mark.parametrize("first", ["jsonl", "heph", "perfetto", "chrome"])
def test_nor_does_it_when_the_cut_is_converted_on(tmp_path, first):
    trace = (Script().switch(0, 1).begin(10).add(100, "app:put", 1).switch(200, 0).switch(800, 1)
             .end(900).write(tmp_path / "trace"))
    output = convert(convert(trace, first, "--spans", f"--end={seconds(100)}"), "ctf2")
    assert [row["running"] for row in report("threads", output)["threads"]] == [100]
    assert figures(output)[0] == [("app:job", 1, 890)]


@pytest.mark.parametrize("targets", ["ctf1", "ctf1.6", "modmed-json", "ctf2 jsonl ctf1"])
@pytest.mark.parametrize("cut", [f"--end={seconds(100)}", "--limit=3"])
def test_nor_does_it_prolong_what_a_rule_has_set(tmp_path, targets, cut):
    path = (Script().begin(10).add(20, "app:put", 1).add(100, "app:put", 1).add(200, "app:put", 2)
            .end(900).write(tmp_path / "trace"))
    for target in targets.split():
        path = convert(path, target, "--spans", *[cut] * (path.name == "trace"))
    found = report("state", path, "--rule=app:put* => latest = field/id", "--path=latest")
    assert [row["total"] for row in found["totals"]] == [80]


@pytest.mark.parametrize("command", ["stats", "spans"])
@pytest.mark.parametrize("harm", ["none", "cut packet", "cut file", "missing file", "bad file"])
def test_an_answer_while_the_writer_runs_tells_of_harm_to_its_files(tmp_path, command, harm):
    recording = Recording(tmp_path / "trace", 0, harm)
    live = Live(recording.path)
    live.mark(recording.machine.now)
    with following(command, recording.path, "--json", "--follow") as follower:
        first = follower.take(1)[0]
        # The writer has a second to mend what may be its unfinished work.
        answer = follower.take(1)[0] if first["complete"] and harm != "none" else first
        assert answer["complete"] == (harm == "none")
    live.end()


def test_damage_past_a_cut_does_not_hide_the_cut(tmp_path):
    recording = Recording(tmp_path / "trace", 22, "bad event")
    output = convert(recording.path, "ctf2", "--spans", "--end", seconds(95650))
    judge_threads(recording, *answer("threads", "--json", output), 0, 95650)


@pytest.mark.parametrize("harm", ["none", "cut packet", "cut file", "missing file", "bad file"])
def test_following_to_an_end_does_not_trust_a_live_writer_over_its_files(tmp_path, harm):
    recording = Recording(tmp_path / "trace", 0, harm)
    if harm == "cut packet":
        shutil.rmtree(recording.path / "index")
    live = Live(recording.path)
    live.mark(recording.machine.now)
    with following("stats", recording.path, "--json", "--follow", "--end",
                   seconds(recording.machine.now)) as follower:
        found = follower.finish(int(harm != "none"))[0][-1]
    live.end()
    assert (found["events"], found["complete"]) == (len(recording.items), harm == "none")


@pytest.mark.parametrize("harm", ["cut packet", "missing file"])
def test_following_to_a_limit_does_not_trust_a_live_writer_over_its_files(tmp_path, harm):
    recording = Recording(tmp_path / "trace", 0, harm)
    live = Live(recording.path)
    live.mark(recording.machine.now)
    with following("cat", recording.path, "--to=jsonl", "--losses", "--follow", "--limit",
                   len(recording.items) - 1) as follower:
        lines = follower.finish(follower.process.wait(PATIENCE_S))[0]
    live.end()
    assert sum("name" in line for line in lines) == len(recording.items) - 1
    assert any("loss" in line for line in lines)


def test_a_loss_stays_with_the_switches_of_a_stream_that_is_written_as_two(tmp_path):
    trace = Script().switch(0, 1).begin(10).end(20).add(30, "app:put", 1).begin(40).end(50).switch(
        900, 0).write(tmp_path / "trace", each=6, discarded=1)
    output = convert(trace, "ctf1.6", "--spans")
    assert [row["running"] for row in report("threads", output)["threads"]] == [50]


def test_damage_past_the_common_time_does_not_prolong_the_state(tmp_path):
    trace = Script().switch(0, 1).switch(0, 2, cpu=1).switch(50, 0, cpu=1).switch(
        700, 3).switch(800, 0).write(tmp_path / "trace")
    (trace / "cpu0").write_bytes((trace / "cpu0").read_bytes()[:-3])
    found = report("state", trace, "--stream-intersection", "--path=thread[1]/status", status=1)
    assert [stay["end"] - EPOCH_NS for stay in found["history"]] == [50]
