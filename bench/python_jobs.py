"""usage: python_jobs.py JOB TRACE|COUNT

Does one job as a user's script would, and prints its seconds and its answer.
"""
import importlib
import itertools
import sys
import time
from typing import Any

# Babeltrace's bindings take half a minute for these.
LOOPED_EVENTS = 1_000_000


def loop_over_messages(bt2: Any, path: str) -> int:
    events = (message for message in bt2.TraceCollectionMessageIterator(path)
              if type(message) is bt2._EventMessageConst)
    total = 0
    for message in itertools.islice(events, LOOPED_EVENTS):
        event = message.event
        total += message.default_clock_snapshot.ns_from_origin % 1000 + len(event.name)
        for name, field in event.payload_field.items():
            if name in ("id", "size", "change"):
                total += int(field)
    return total


def loop_over_events(spurtrace: Any, path: str) -> int:
    total = 0
    for event in itertools.islice(spurtrace.open(path), LOOPED_EVENTS):
        total += event.time % 1000 + len(event.name)
        for name, field in event.fields.items():
            if name in ("id", "size", "change"):
                total += field
    return total


def make_spans(spurtrace: Any, count: str) -> int:
    for number in range(int(count)):
        with spurtrace.span("bench:step", number=number):
            pass
    return int(count)


def read_tables(spurtrace: Any, path: str) -> Any:
    return spurtrace.open(path).tables()


JOBS = {"bt2": ("bt2", loop_over_messages), "old": ("spurtrace.bt2", loop_over_messages),
        "loop": ("spurtrace", loop_over_events), "tables": ("spurtrace", read_tables),
        "spans": ("spurtrace", make_spans)}


def main() -> None:
    name, job = JOBS[sys.argv[1]]
    module = importlib.import_module(name)
    start = time.perf_counter()
    answer = job(module, sys.argv[2])
    print(time.perf_counter() - start, len(answer) if isinstance(answer, dict) else answer)


if __name__ == "__main__":
    main()
