"""Reads execution traces into data frames and scripts, and records spans and events of Python.

    trace = spurtrace.open("trace", where="size > 4096")
    polars.DataFrame(trace.events("shop:request"))
    for event in trace:
        print(event.time, event.name, event["size"])

    with spurtrace.span("shop:checkout", items=3):
        spurtrace.event("shop:paid", amount=12.5)
"""
from ._errors import DamageWarning, Error, LossWarning, TraceWarning, UsageError
from ._logs import Handler, Level
from ._query import Pair
from ._reading import VERSION, Event, Table
from ._trace import Enumeration, Trace, diff, open
from ._tracing import Span, counter, event, span

__version__: str = VERSION
__all__ = ["DamageWarning", "Enumeration", "Error", "Event", "Handler", "Level", "LossWarning",
           "Pair", "Span", "Table", "Trace", "TraceWarning", "UsageError", "counter", "diff",
           "event", "open", "span"]
