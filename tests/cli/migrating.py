"""Builds tests/programs/migrating.c, and checks what it recorded."""
from collections import defaultdict

from conftest import run
from recording import INCLUDE, PROGRAMS, TRACER_SOURCES, counts, read_json

THREADS, HANDLER_SOURCES, LONGEST_TEXT = 3, 100, 400


def build_migrating(compiler, path):
    run(compiler, "-O2", "-static", "-pthread", "-D_GNU_SOURCE", INCLUDE, *TRACER_SOURCES,
        PROGRAMS / "migrating.c", "-Wl,--wrap=clock_gettime", "-o", path)
    return path


def check_migrating(trace, events_each, printed, is_per_cpu):
    """Returns the CPUs that the events name, and the readings of the clock for each event."""
    handled, readings = map(int, printed.split())
    events = read_json(trace)
    assert counts(trace) == (len(events), 0)
    numbers, threads = defaultdict(list), defaultdict(set)
    for event in events:
        fields = event["fields"]
        if not fields:
            continue
        source = fields["source"]
        numbers[source].append(fields["number"])
        threads[source % HANDLER_SOURCES].add(event["context"]["vtid"])
        if "text" in fields:
            assert fields["text"] == "x" * (LONGEST_TEXT - fields["number"] // 8 % LONGEST_TEXT)
    assert all(found == list(range(len(found))) for found in numbers.values())
    assert [len(numbers[source + 1]) for source in range(THREADS)] == [events_each] * THREADS
    assert sum(map(len, numbers.values())) == THREADS * events_each + handled
    assert handled >= 2 * THREADS and all(len(found) == 1 for found in threads.values())
    # An event comes after the reading that it holds, and most come just after it.
    lags = sorted(event["time"] - event["fields"]["before_ns"] for event in events
                  if "before_ns" in event["fields"])
    assert lags[len(lags) // 2] - lags[0] < 50_000
    assert len(read_json(trace, "--spans", "--event=test:job")) == sum(
        event["name"] == "test:job_begin" for event in events)
    cpus = {event["context"]["cpu_id"] for event in events}
    assert (-1 not in cpus) if is_per_cpu else cpus == {-1}
    return cpus, readings / len(events)
