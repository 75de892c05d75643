"""Iterating, options, reports, errors and interruptions."""
import collections
import datetime
import json
import os
import signal
import threading
import time

import pytest
import spurtrace
from arrow import rows
from conftest import run
from exports import nested_trace
from pythons import endless_trace
from recording import SPUR
from samples import damaged, shop, ticks
from traces import EPOCH_NS, EPOCH_S, read, report

pytestmark = pytest.mark.filterwarnings("error::spurtrace.TraceWarning")


def test_events_are_plain_and_outlive_their_trace(tmp_path):
    request, _, log, _, other, reply, peer, *_ = spurtrace.open(shop(tmp_path))
    assert (request.time, request.name, request.level, request.duration, request.message) == (
        EPOCH_NS + 10, "shop:request", 6, None, None)
    assert (other.process, other.thread, other.cpu, other.stream) == (100, 2, 1, "cpu1")
    assert request.fields == {"id": 2**64 - 1, "path": "/é", "size": -5}
    assert request.context == {"cpu_id": 0, "vpid": 100, "vtid": 1} and request["vtid"] == 1
    assert "size" in request and "x" not in request and request.get("x", 4) == 4
    assert log.message == "retry 2 of it" and peer["peer"] == {"addr": [10, 0, 0, 1], "port": 80}
    assert reply["status"] == 3 and reply["status"] == "FATAL" and reply["status"] != "OK"
    assert json.dumps(reply.fields) == '{"id": 18446744073709551615, "status": 3, "load": 0.5}'
    with pytest.raises(KeyError):
        request["x"]


def test_nested_values(tmp_path):
    first, second = spurtrace.open(nested_trace(tmp_path))
    assert (first["choice"], first["mood"].labels, second["mood"].labels) == ("w\ufffd", ("low",),
                                                                              ())
    assert second["points"] == [{"x": 7, "y": [1, 2]}, {"x": 8, "y": [3, 4]}]


@pytest.mark.parametrize("options, words", [
    ({"where": "size > 0", "event": ["shop:re*", "shop:log"]},
     ["--where=size > 0", "--event=shop:re*", "--event=shop:log"]),
    ({"begin": "+15ns", "end": EPOCH_NS + 50}, ["--begin=+15ns", f"--end={EPOCH_S}.000000050"]),
    ({"end": datetime.datetime(2023, 11, 14, 22, 13, 21), "limit": 2}, ["--limit=2"]),
    ({"spans": True}, ["--spans"]),
    ({"spans": 1, "strict": 0, "limit": True, "pair": None, "shift": None},
     ["--spans", "--limit=1"]),
    ({"pair": "shop:request,shop:reply", "key": "id", "spans": True},
     ["--pair=shop:request,shop:reply", "--key=id"]),
    ({"pair": [spurtrace.Pair("shop:request", "shop:reply", "id", "id", True)], "all_spans": True},
     ["--pair=shop:request,shop:reply", "--key=id", "--fan-out", "--all-spans"]),
    ({"stream_intersection": True, "shift": {"in": -7}},
     ["--stream-intersection", "--shift=in=-7ns"]),
    ({"rule": "shop:request => big[field/id] = field/size", "where": "state(big[id]) > 0"},
     ["--rule=shop:request => big[field/id] = field/size", "--where=state(big[id]) > 0"])])
def test_options_mean_what_the_commands_do(tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(shop(tmp_path / "in").parent)
    trace = spurtrace.open("in", **options)
    assert [(event.time, event.name, event.duration) for event in trace] == [
        (item["time"], item["name"], item.get("duration")) for item in read("in", *words)[0]] != []
    assert trace.stats(by="event.name") == report("stats", "in", "--by=event.name", *words)


def test_reports_are_the_commands_json(tmp_path):
    trace = spurtrace.open(shop(tmp_path / "a"))
    assert trace.why(slowest=1) == report("why", tmp_path / "a", "--slowest=1")
    assert trace.stats(by=["path", "id"], of="size", top=1) == report(
        "stats", tmp_path / "a", "--by=path", "--by=id", "--of=size", "--top=1")
    found = spurtrace.diff([tmp_path / "a"] * 2, tmp_path / "a", fail="max > 1ns")
    assert found["failures"] and found == report(
        "diff", *[tmp_path / "a"] * 2, "--vs", tmp_path / "a", "--fail=max > 1ns", status=3)
    assert trace.complete and "shop:lock_end" in trace.names


def test_losses_and_damage_warn_and_show(tmp_path):
    lossy = spurtrace.open(shop(tmp_path / "lossy", each=2, discarded=3))
    assert (lossy.complete, lossy.discarded_events, lossy.errors) == (False, 3, [])
    for use in list, spurtrace.Trace.stats, spurtrace.Trace.tables:
        with pytest.warns(spurtrace.LossWarning, match="3 events") as heard:
            use(lossy)
        assert [warning.filename for warning in heard] == [__file__]
    with pytest.warns(spurtrace.DamageWarning):
        cut = spurtrace.open(damaged(tmp_path / "cut"))
        assert len(list(cut)) == 2992 and not cut.complete and len(cut.errors) == 1
        with pytest.raises(spurtrace.Error, match="cut/s"):
            list(spurtrace.open(tmp_path / "cut", strict=True))


def test_errors_have_the_commands_message(tmp_path):
    with pytest.raises(spurtrace.Error) as caught:
        spurtrace.open(tmp_path / "none")
    assert f"spur: {caught.value}\n" == run(SPUR, "cat", tmp_path / "none", status=1).stderr
    shop(tmp_path)
    for options in ({"where": "size >"}, {"begin": "soon"}, {"pair": "a"}, {"key": "id"},
                    {"shard": (2, 2)}, {"limit": 0}, {"from_": "csv"}, {"shift": {"x": 1}},
                    {"shard": "1/2"}, {"limit": "3"}, {"limit": 2**64}, {"threads": 2**32},
                    {"begin": 1.5}, {"shift": {tmp_path: 2**63}}):
        with pytest.raises(spurtrace.UsageError):
            spurtrace.open(tmp_path, **options)
    with pytest.raises(spurtrace.UsageError, match="--of"):
        spurtrace.open(tmp_path).stats(of="(")
    with pytest.raises(ValueError, match="null"):
        spurtrace.open(tmp_path, where="id\0 > 1")
    with pytest.raises(TypeError, match="wehre"):
        spurtrace.open(tmp_path, wehre="id")


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    return endless_trace(tmp_path_factory.mktemp("endless"))


@pytest.mark.parametrize("work", [
    list, spurtrace.Trace.tables, spurtrace.Trace.threads, spurtrace.Trace.stats,
    lambda trace: rows(trace.events())], ids=["loop", "tables", "threads", "stats", "stream"])
def test_long_work_lets_others_run_and_stops_at_ctrl_c(endless, work):
    trace = spurtrace.open(endless, where="n == 1")
    # The timer's thread needs the interpreter's lock.
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        try:
            work(trace)
        finally:
            time.sleep(0.01)


def test_a_consumer_in_c_stops_at_once(endless):
    events = iter(spurtrace.open(endless))
    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    start = time.thread_time()
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        collections.deque(events, 0)
    signal.signal(signal.SIGALRM, usual)
    assert time.thread_time() - start < 0.3


def test_a_loop_goes_on_after_an_exception(tmp_path):
    events, found = iter(spurtrace.open(shop(tmp_path, each=2, discarded=3))), []
    with pytest.raises(spurtrace.LossWarning):
        found.extend(events)
    assert len([*found, *events]) == 9


def test_threads_can_each_have_a_loop(tmp_path):
    trace, sums = spurtrace.open(ticks(tmp_path, 50_000)), []
    threads = [threading.Thread(target=lambda: sums.append(sum(event["n"] for event in trace)))
               for _ in range(4)]
    for action in threading.Thread.start, threading.Thread.join:
        for thread in threads:
            action(thread)
    assert sums == [sum(range(50_000))] * 4
