"""usage: pair_with_bindings.py TRACE BEGIN END KEY OUT

Pairs two events by the value of a field, as a user of Babeltrace would.
"""
import json
import sys
from collections import defaultdict
from pathlib import Path

import bt2  # type: ignore[import]


def main() -> None:
    trace, begin, end, key, output = sys.argv[1:]
    stacks: dict[int, list[int]] = defaultdict(list)
    durations = []
    for message in bt2.TraceCollectionMessageIterator(trace):
        if type(message) is not bt2._EventMessageConst:
            continue
        event = message.event
        name = event.name
        if name != begin and name != end:
            continue
        stack = stacks[int(event.payload_field[key])]
        time = message.default_clock_snapshot.ns_from_origin
        if name == begin:
            stack.append(time)
        elif stack:
            durations.append(time - stack.pop())
    Path(output).write_text(json.dumps({"count": len(durations), "total": sum(durations),
                                        "min": min(durations), "max": max(durations)}))


if __name__ == "__main__":
    main()
