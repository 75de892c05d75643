"""The model of spans against a plain reference, under random losses, cuts, windows and threads,
and through conversions."""
import random
import struct
from collections import Counter, defaultdict, namedtuple

import pytest

from conftest import zip_equal
from traces import EPOCH_NS, ctf1, event, packet, read, report, write

FORMATS = ["ctf1", "heph", "modmed-json", "ctf2", "modmed-cbor", "ctf1.6", "modmed-tsv"]
COUNTS = ["unmatched_begins", "unmatched_ends", "across_losses"]
NAMES = ["a", "b", "c"]
Record = namedtuple("Record", "time cpu thread task name is_end number")
Span = namedtuple("Span", "begin end name lane number")


def metadata(has_numbers):
    context = "i32 vtid; u64 substream_id;" + "u32 span_id;" * has_numbers
    return ctf1(more="".join(
        f'event {{ name = "{name}_{phase}"; id = {10 + 2 * at + is_end};'
        f' model.emf.uri = "spur:1?phase={phase}"; context := struct {{ {context} }};'
        f' fields := struct {{ {"u32 result;" if is_end else "u32 n;"} }}; }};\n'
        for at, name in enumerate(NAMES) for is_end, phase in enumerate(["begin", "end"])))


def run_program(chance, count, may_jump):
    """Threads move between CPUs, tasks between threads, and a few spans are never ended."""
    cpus, stacks, records = {}, defaultdict(list), []
    restless = chance.choice([0.001, 0.05, 0.5])
    for step in range(count):
        thread = chance.randrange(1, 6)
        if thread not in cpus or chance.random() < restless:
            cpus[thread] = chance.randrange(3)
        task = chance.randrange(1, 4) * (chance.random() < 0.2)
        stack = stacks[-task or thread]
        if may_jump and stack and chance.random() < 0.002:
            stack.pop()
        if not stack or (len(stack) < 7 and chance.random() < 0.5):
            stack.append((chance.choice(NAMES), step))
            (name, number), is_end = stack[-1], False
        else:
            at = chance.randrange(len(stack)) if chance.random() < 0.02 else -1
            (name, number), is_end = stack.pop(at), True
        records.append(Record(10 * step + 10, cpus[thread], thread, task, name, is_end, number))
    return records


def record_trace(chance, records, has_numbers, loss_rate, padding):
    """Returns the streams, the records that are in them, and when some are missing."""
    streams, kept, gaps = {}, [], []
    for cpu in range(3):
        own = [record for record in records if record.cpu == cpu]
        chunks = [own[at:at + 40] for at in range(0, len(own), 40)]
        first = chance.randrange(len(chunks) // 4 + 1) * (loss_rate and chance.random() < 0.3)
        packets, reached, is_after_loss = [], None, False
        for sequence, chunk in list(enumerate(chunks))[first:]:
            if packets and sequence + 1 < len(chunks) and chance.random() < loss_rate:
                is_after_loss = True
                continue
            if is_after_loss or (first and not packets):
                gaps.append((reached or 0, chunk[0].time))
            reached, is_after_loss = chunk[-1].time, False
            kept += chunk
            packets.append(packet(
                [event(10 + 2 * NAMES.index(record.name) + record.is_end, record.time,
                       struct.pack("<iQ", record.thread, record.task)
                       + struct.pack("<I", record.number) * (1 + has_numbers))
                 for record in chunk], stream=cpu, sequence=sequence, size=padding))
        streams[f"cpu{cpu}"] = packets
    return streams, sorted(kept), gaps


def pair(records, gaps, has_numbers):
    """Returns the spans, the times of the other records by the name of their count, and whether a
    pair is a guess."""
    waiting, spans, left = defaultdict(list), [], defaultdict(list)
    passed_namesake = has_moved = False
    for record in records:
        lane = -record.task or record.thread
        begins = waiting[lane, record.name, record.number * has_numbers]
        if not record.is_end:
            begins.append(record)
        elif not begins:
            left["unmatched_ends"].append(record.time)
        else:
            own = [begin for begin in begins if begin.thread == record.thread]
            begin = (own or begins)[-1]
            passed_namesake |= begin != begins[-1]
            has_moved |= not own
            begins.remove(begin)
            meets_gap = any(low < record.time and high > begin.time for low, high in gaps)
            if meets_gap and not has_numbers:
                left["across_losses"].append(begin.time)
            else:
                spans.append(Span(begin.time, record.time, record.name, lane, begin.number))
    left["unmatched_begins"] = [begin.time for begins in waiting.values() for begin in begins]
    return sorted(spans), left, passed_namesake and has_moved


def nest(spans):
    """Each moment belongs to the span that began last, of those that are open in its lane."""
    edges = sorted([(span.begin, span) for span in spans] + [(span.end, span) for span in spans])
    stacks, reached, selves, paths = defaultdict(list), {}, Counter(), {}
    for time, span in edges:
        stack = stacks[span.lane]
        if stack:
            selves[stack[-1]] += time - reached[span.lane]
        reached[span.lane] = time
        if time == span.begin:
            paths[span] = (*(paths[stack[-1]] if stack else ()), span.name)
            stack.append(span)
        else:
            stack.remove(span)
    return selves, paths


def sums(spans, selves, key):
    groups = defaultdict(list)
    for span in spans:
        groups[key(span)].append(span)
    return {name: (len(group), sum(span.end - span.begin for span in group),
                   sum(selves[span] for span in group)) for name, group in groups.items()}


def table(found):
    return {row["name"]: (row["count"], row["total"], row["self"]) for row in found["names"]}


def tree(found):
    path, nodes = (), {}
    for node in found["tree"]:
        path = (*path[:node["depth"]], node["name"])
        nodes[path] = node["count"], node["total"], node["self"]
    return nodes


@pytest.mark.parametrize("seed", range(24))
def test_against_a_plain_reference(spur, tmp_path, seed):
    chance = random.Random(seed)
    has_numbers, loss_rate = seed % 2, [0, 0.02, 0.2][seed % 3]
    # Padded packets make a stream of many parts.
    streams, records, gaps = record_trace(
        chance, run_program(chance, chance.choice([300, 6000]), seed % 8 > 3), has_numbers,
        loss_rate, chance.choice([0, 200_000]))
    trace = write(tmp_path / "trace", metadata(has_numbers), **streams)
    spans, left, is_guessed = pair(records, gaps, has_numbers)
    selves, paths = nest(spans)

    def ask(*words):
        return report("spans", trace, "--threads", chance.choice([1, 2, 5]), *words)

    whole = ask("--tree", "--slowest", 5)
    assert table(whole) == sums(spans, selves, lambda span: span.name)
    assert tree(whole) == sums(spans, selves, paths.get)
    assert [(item["time"] - EPOCH_NS, item["duration"], item["fields"]["n"])
            for item in whole["slowest"]] == [
        (span.begin, span.end - span.begin, span.number)
        for span in sorted(spans, key=lambda span: span.begin - span.end)[:5]]
    assert sum(row["count"] for row in whole["open"]) == len(left["unmatched_begins"])
    assert whole["complete"] != is_guessed or (gaps and not whole["complete"])

    for _ in range(6):
        begin = chance.randrange(records[-1].time)
        end = begin + chance.choice([50, 2000, 40000])
        window = [f"--{side}={(EPOCH_NS + time) // 10**9}.{time:09}"
                  for side, time in (("begin", begin), ("end", end))]
        inside = [span for span in spans if begin <= span.begin <= end]
        found = ask(*window, *chance.choice([[], ["--where", "n >= 0"]]))
        assert table(found) == sums(inside, selves, lambda span: span.name)
        figures = report("stats", trace, *window, "--of", "duration", "--where", "duration > 0")
        assert figures["total"]["count"] == len(inside)
        for key in COUNTS:
            assert found[key] == figures[key] == sum(begin <= time <= end for time in left[key])
        if any(low < span.end and high > span.begin for span in inside for low, high in gaps):
            assert not found["complete"] and not figures["complete"]

    limit = chance.randrange(len(spans) + 1)
    assert table(ask("--limit", limit)) == sums(spans[:limit], selves, lambda span: span.name)
    shards = [table(ask("--shard", f"{index}/3")) for index in range(3)]
    assert table(whole) == {
        name: tuple(map(sum, zip_equal(*(shard[name] for shard in shards if name in shard))))
        for name in table(whole)}
    results = {record.time: record.number for record in records}
    folded = read(trace, "--where", "event.end.result % 2 == 0")[0]
    assert [(item["time"] - EPOCH_NS, item["duration"]) for item in folded] == [
        (span.begin, span.end - span.begin) for span in spans if results[span.end] % 2 == 0]

    def summary(found):
        return (table(found), tree(found), found["open"], found["complete"],
                *(found[key] for key in COUNTS))

    keyed = ["--pair", "a_begin,?_end", "--key", "n % 50", "--end-key", "result % 50"]
    to = FORMATS[seed % len(FORMATS)]
    ways = {"folded": ["--spans"],
            "keyed": [*keyed, *["--fan-out"] * (seed % 4 > 1), "--all-spans"]}
    # Only a number marks a span's record in CTF 1.6.
    if has_numbers or to != "ctf1.6":
        ways["plain"] = ["--event=*"]
    for way, words in ways.items():
        spur("convert", trace, "--to", to, "-o", tmp_path / way, *words)
        expected = ask("--tree", *words) if way == "keyed" else whole
        assert summary(report("spans", tmp_path / way, "--tree")) == summary(expected), way
