"""Spans, events, counters and logs of Python code."""
import textwrap

import pytest
import spurtrace
from arrow import rows
from conftest import run
from pythons import python
from recording import INCLUDE, SHARED_TRACER, SPUR, read_json
from traces import report


def record(folder, script, *options):
    (folder / "script.py").write_text(
        "import asyncio, logging, os, threading, time\nfrom spurtrace import *\n"
        + textwrap.dedent(script))
    run(SPUR, "record", "-o", folder / "trace", *options, "--", *python(), folder / "script.py")
    return folder / "trace"


def stacks(trace):
    return {line.rsplit(" ", 1)[0]
            for line in run(SPUR, "spans", "--folded", trace).stdout.splitlines()}


def test_values_keep_their_types(tmp_path):
    trace = record(tmp_path, """
        event("a:all", Level.ERROR, yes=True, low=-2**63, high=2**64 - 1, huge=2**64, half=0.5,
              text="é\\0\\udc80", data=b"\\0\\1", nothing=None, other=[1])
        for value in 1, "one":
            event("plain", value=value)
        for value in 0, 0.5:
            counter("a:depth", value)
    """)
    events = read_json(trace)
    assert events[0]["level"] == 3 and events[0]["fields"] == {
        "yes": True, "low": -2**63, "high": 2**64 - 1, "huge": str(2**64), "half": 0.5,
        "text": "é\\x00\\udc80", "_data_length": 2, "data": [0, 1], "other": "[1]"}
    assert [(item["name"], item["fields"]["value"]) for item in events[1:]] == [
        ("plain", 1), ("plain", "one"), ("a:depth", 0), ("a:depth", 0.5)]
    assert '"a:depth.value"' in run(SPUR, "convert", trace, "--to=chrome", "-o", "-").stdout
    assert all(event.process == event.thread for event in spurtrace.open(trace))


def test_other_numbers_are_text_but_in_counters(tmp_path):
    assert [item["fields"] for item in read_json(record(tmp_path, """
        from decimal import Decimal
        from fractions import Fraction
        event("a:odd", price=Decimal("1.10"), vast=Fraction(10**400))
        counter("a:depth", Decimal("0.5"))
    """))] == [{"price": "1.10", "vast": str(10**400)}, {"value": 0.5}]


def test_decorators_cover_the_whole_work(tmp_path):
    trace = record(tmp_path, """
        @span
        def fails():
            time.sleep(0.01)
            raise KeyError
        @span("a:items", size=2)
        def items():
            assert (yield 1) == 5
            time.sleep(0.01)
        @span("a:stream")
        async def stream():
            try:
                yield 1
            except KeyError:
                await asyncio.sleep(0.01)
                yield 2
        @span("a:main")
        async def main():
            inner = stream()
            assert [await inner.asend(None), await inner.athrow(KeyError())] == [1, 2]
            await inner.aclose()
        generator = items()
        for step in fails, generator.__next__, lambda: generator.send(5):
            try:
                step()
            except (KeyError, StopIteration):
                pass
        asyncio.run(main())
        assert fails.__name__ == "fails" and asyncio.iscoroutinefunction(main)
    """)
    assert stacks(trace) == {"__main__:fails", "a:items", "a:main", "a:main;a:stream"}
    assert all(row["duration"] >= 10**7 for row in rows(spurtrace.open(trace).spans()))


def test_partials_and_callable_objects_are_decorated_as_what_they_call(tmp_path):
    trace = record(tmp_path, """
        import functools
        class Job:
            async def __call__(self):
                await asyncio.sleep(0.01)
        asyncio.run(span(Job())())
        span(functools.partial(time.sleep, 0.01))()
    """)
    assert stacks(trace) == {"__main__:Job.__call__", "time:sleep"}
    assert all(row["duration"] >= 10**7 for row in rows(spurtrace.open(trace).spans()))


def test_threads_tasks_and_processes_each_nest_by_themselves(tmp_path):
    trace = record(tmp_path, """
        @span("a:job")
        async def job(number):
            for _ in range(3):
                with span("a:step", number=number):
                    await asyncio.sleep(0.001 * (number % 3))
        async def jobs():
            await asyncio.gather(*map(job, range(10)))
        def serve():
            with span("a:serve"):
                asyncio.run(jobs())
        threads = [threading.Thread(target=serve) for _ in range(3)]
        for action in threading.Thread.start, threading.Thread.join:
            for thread in threads:
                action(thread)
        if os.fork():
            os.wait()
        else:
            serve()
            os._exit(0)
    """)
    found = report("spans", trace)
    assert found["complete"] and stacks(trace) == {"a:serve", "a:job", "a:job;a:step"}
    assert {row["name"]: row["count"] for row in found["names"]} == {
        "a:serve": 4, "a:job": 40, "a:step": 120}


def test_c_spans_nest_in_pythons(tmp_path):
    (tmp_path / "native.c").write_text(
        "#include <spur/tracer.h>\nSPUR_SPAN_EVENT(c, work, SPUR_INFO);\n"
        "void work(void) { SPUR_SPAN(c, work); }\n")
    run("cc", "-shared", "-fPIC", INCLUDE, "native.c", *SHARED_TRACER, "-o", "native.so",
        cwd=tmp_path)
    assert stacks(record(tmp_path, f"""
        import ctypes
        with span("py:call"):
            ctypes.CDLL("{tmp_path}/native.so").work()
    """)) == {"py:call", "py:call;c:work"}


def test_logs(tmp_path):
    [log] = read_json(record(tmp_path, """
        class Costly:
            def __str__(self):
                os._exit(1)
        logging.basicConfig(handlers=[Handler()], format="%(message)s", level=logging.DEBUG)
        logging.getLogger("db").warning("%d rows", 3)
        logging.getLogger("db").debug("%s", Costly())
        event("other", text=Costly())
    """, "--level=info", "--event=log:*"))
    assert (log["name"], log["level"], log["fields"]["text"], log["fields"]["line"]) == (
        "log:db", 4, "3 rows", 8)


def test_misuse_is_the_same_with_no_recording():
    for kind, use in [(ValueError, lambda: spurtrace.event("")), (TypeError, spurtrace.span),
                      (ValueError, lambda: spurtrace.event("a\0b")),
                      (ValueError, lambda: spurtrace.span("a", 8)),
                      (ValueError, lambda: spurtrace.event("a", **{"a b": 1})),
                      (ValueError,
                       lambda: spurtrace.event("a", **{f"f{n}": n for n in range(129)})),
                      (TypeError, lambda: spurtrace.event(1)),
                      (TypeError, lambda: spurtrace.span(int)),
                      (TypeError, lambda: spurtrace.counter("a", "1"))]:
        with pytest.raises(kind):
            use()
    with spurtrace.span("a") as span, pytest.raises(RuntimeError), span:
        pass
