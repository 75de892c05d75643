"""spur why. tests/kernel has it on a real kernel, and test_bare_tasks.py on firmware."""
from collections import Counter

import pytest
from conftest import run
from recording import SPUR
from scheduling import CLASSES, RUNNABLE, UNINTERRUPTIBLE, Script, Simulation
from traces import report

STATES = ["running", "runnable", "blocked", "unknown"]


def causes_of(account):
    return Counter({(cause["kind"], cause["thread"]): cause["total"]
                    for cause in account["causes"]})


def explain(script, path, *options, **more):
    return report("why", script.write(path / "trace", **more), *options)


def first_cause(script, path, **more):
    return explain(script, path, **more)["spans"][0]["causes"][0]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("options", [[], ["--where=size == 1"]], ids=["direct", "folded"])
def test_against_a_simulation(tmp_path, seed, options):
    truth = Simulation(seed, steps=3000)
    count = 3 if seed % 2 else 1000
    found = explain(truth, tmp_path, f"--slowest={count}", *options, has_threads=seed < 2)
    jobs = sorted(truth.jobs, key=lambda job: (job[0] - job[1], job[0]))[:count]
    assert len(found["spans"]) == len(jobs) and found["complete"]
    for span, (begin, end, thread) in zip(found["spans"], jobs):
        totals = [cause["total"] for cause in span["causes"]]
        assert (span["span"]["time"] % 10**9, span["thread"]) == (begin, thread)
        assert causes_of(span) == truth.causes(thread, begin, end)
        assert sum(span[state] for state in STATES) == sum(totals) == span["span"]["duration"]
        assert totals == sorted(totals, reverse=True)
        for cause in span["causes"]:
            waits = [piece for piece in truth.pieces[thread]
                     if piece[2:] == ("thread", cause["thread"]) and begin <= piece[0] < end]
            if cause["kind"] == "thread":
                behind = causes_of(cause["meanwhile"])
                del behind["unknown", None]
                assert behind == sum((truth.causes(cause["thread"], *wait[:2]) for wait in waits),
                                     Counter())
                assert {child["name"]
                        for child in cause["meanwhile"]["children"] if child["depth"]} <= {"read"}


def chain():
    """1 waits for 2, which waits in a step for 3, which sleeps."""
    return (Script().switch(0, 3).switch(1, 2).add(2, "app:step_begin").switch(3, 1).begin(10)
            .add(11, "syscall_entry_read").switch(12, 0).wake(900, 3, by="timer").switch(900, 3)
            .wake(910, 2).switch(910, 2).add(915, "app:step_end").wake(920, 1).switch(920, 1)
            .add(921, "syscall_exit_read", 0).end(1010))


def test_a_chain_of_wakers_in_words(tmp_path):
    assert run(SPUR, "why", chain().write(tmp_path / "trace")).stdout.splitlines()[:3] == [
        "app:job took 1 us. For 90.8% of that time its thread was waiting for t2 (2), in read.",
        "For 98.9% of that time t2 (2) was waiting for t3 (3), in app:step.",
        "For 98.9% of that time t3 (3) was waiting for a timer."]


def test_children(tmp_path):
    span = explain(chain(), tmp_path, "--event=app:job")["spans"][0]
    assert span["children"] == [{"name": "read", "total": 910, "self": 910, "depth": 0}]
    assert span["causes"][0]["meanwhile"]["children"][0]["total"] == 903


def interrupted(*handler):
    """2 is running when an interrupt wakes 1."""
    script = Script().switch(0, 1).begin(1).switch(2, 2, UNINTERRUPTIBLE)
    for name, *values in handler:
        script.add(90, name, *values)
    return script.wake(91, 1).switch(92, 1, RUNNABLE).end(100)


@pytest.mark.parametrize("kind, handler", [
    ("other", [("irq_handler_entry", 5, "i8042")]),
    ("disk", [("irq_handler_entry", 5, "nvme0q1")]),
    ("disk", [("irq_handler_entry", 5, "odd"), ("block_rq_complete",)]),
    ("other", [("irq_softirq_entry", 9)]),
    ("network", [("irq_softirq_entry", 3)]),
    ("network",
     [("irq_softirq_entry", 3), ("irq_handler_entry", 5, "odd"), ("irq_handler_exit", 5)]),
    ("timer", [("irq_softirq_entry", 3), ("timer_hrtimer_expire_entry",)])])
def test_an_interrupt_is_never_blamed_on_the_running_thread(tmp_path, kind, handler):
    cause = first_cause(interrupted(*handler), tmp_path)
    assert (cause["kind"], cause["thread"], cause["total"]) == (kind, None, 89)


def test_time_that_interrupts_take_from_a_thread(tmp_path):
    script = Script().switch(0, 1).add(5, "irq_softirq_entry", 3).add(9, "irq_softirq_exit", 3)
    script.begin(10)
    for start in range(10, 1010, 10):
        script.add(start + 1, "irq_softirq_entry", 3).add(start + 2, "irq_handler_entry", 5, "odd")
        script.add(start + 3, "irq_handler_exit", 5).add(start + 7, "irq_softirq_exit", 3)
    script.switch(1010, 2).wake(1050, 1).switch(1050, 1).end(1060)
    script.add(1070, "irq_softirq_entry", 3).add(1071, "app:step_begin").add(1078, "app:step_end")
    answer = explain(script.add(1080, "irq_softirq_exit", 3).switch(1090, 0), tmp_path)
    assert [(span["running"], span["interrupted"])
            for span in answer["spans"]] == [(1010, 600), (7, 0)]
    words = "interrupts had its CPU, mostly those of the network"
    assert f"For 600 ns of the 1.01 us in which it counts as running, {words}." in answer["finding"]
    assert f"600 ns  57.1%    {words}" in run(SPUR, "why", tmp_path / "trace").stdout


def test_a_soft_interrupt_goes_on_after_its_thread_was_preempted(tmp_path):
    script = Script().switch(0, 3).add(3, "app:step_begin")
    script.switch(5, 1).begin(10).add(20, "irq_softirq_entry", 3)
    script.switch(120, 2, RUNNABLE).switch(220, 1).wake(300, 3).add(420, "irq_softirq_exit", 3)
    script.end(430).switch(440, 3).add(450, "app:step_end").switch(460, 0)
    step, job = explain(script, tmp_path)["spans"]
    assert (job["running"], job["interrupted"]) == (320, 300)
    assert causes_of(step)["network", None] == 295


@pytest.mark.parametrize("lacking", ["nothing", "irq_handler", "irq_softirq"])
def test_a_waker_is_sure_only_with_every_kind_of_interrupt(tmp_path, lacking):
    script = Script().switch(0, 1).begin(1).switch(2, 2).add(3, "timer_hrtimer_expire_entry")
    script.add(4, "timer_hrtimer_expire_exit")
    script.wake(91, 1).switch(92, 1, RUNNABLE).end(100)
    classes = {name: rest for name, rest in CLASSES.items() if not name.startswith(lacking)}
    assert first_cause(script, tmp_path, classes=classes)["sure"] == (lacking == "nothing")


def test_a_waker_is_not_sure_if_the_trace_has_no_interrupts(tmp_path):
    found = explain(interrupted(), tmp_path)
    assert not found["spans"][0]["causes"][0]["sure"] and "or for an interrupt" in found["finding"]


def test_the_journal_stands_for_the_disk(tmp_path):
    script = (Script().switch(0, 1).begin(1).switch(2, 90, UNINTERRUPTIBLE)
              .switch(3, 0, UNINTERRUPTIBLE)
              .wake(80, 90, by="disk").switch(81, 90).wake(82, 1).switch(83, 1).end(90))
    assert first_cause(script, tmp_path)["kind"] == "disk"


def test_time_under_a_loss_is_unknown(tmp_path):
    script = (Script().switch(0, 1, cpu=1).switch(0, 2).begin(5, cpu=1).switch(10, 0, cpu=1)
              .add(20, "app:put", 0)
              .wake(80, 1, target=1).switch(90, 1, cpu=1).end(100, cpu=1))
    kernel, program = ({name: rest for name, rest in CLASSES.items() if ("job" in name) == is_own}
                       for is_own in (False, True))
    script.write(tmp_path / "kernel", "app:job", each=2, discarded=3, classes=kernel,
                 env={"hostname": "box"})
    script.write(tmp_path / "app", ("sched", "app:put"), uuid=1, classes=program,
                 env={"hostname": "box"})
    found = report("why", tmp_path)
    assert [found["spans"][0][state] for state in STATES] == [5, 10, 10, 70]
    assert not found["complete"]
    assert causes_of(found["spans"][0])["unknown", None] == 80


def test_a_span_that_ends_on_another_thread(tmp_path):
    script = (Script().switch(0, 1).switch(0, 3, cpu=1).wake(1, 2, target=1).add(5, "app:put", 7)
              .switch(80, 2, cpu=1).add(85, "app:take", 7, cpu=1))
    for number, options in enumerate([[], ["--where=id == 7"]]):
        found = explain(script, tmp_path / str(number), "--pair=app:put,app:take", "--key=id",
                        *options)
        assert causes_of(found["spans"][0]) == {("preempted", 3): 75, ("running", None): 5}
        assert "began on t1 (1) and ended on t2 (2)" in found["finding"]


@pytest.mark.parametrize("running, without", [(2, ()), (0, ()), (0, "irq")])
def test_a_span_that_an_interrupt_ends_is_not_blamed_on_a_thread(tmp_path, running, without):
    script = (Script().switch(0, 1).add(5, "app:put", 7).switch(6, running)
              .add(80, "irq_softirq_entry", 4).add(85, "app:take", 7)
              .add(90, "irq_softirq_exit", 4))
    found = explain(script, tmp_path, "--pair=app:put,app:take", "--key=id", without=without)
    span, = found["spans"]
    assert (span["thread"], span["unknown"]) == (None, 80) and found["complete"]
    assert "began on t1 (1) and ended in an interrupt" in found["finding"]


def test_time_that_the_trace_does_not_show_in_words(tmp_path):
    script = (Script().switch(0, 1).begin(0).switch(10, 2).wake(20, 1, target=1).wake(920, 1)
              .switch(930, 1).end(1000))
    assert explain(script, tmp_path)["finding"].endswith(
        "For 90.0% of that time the trace does not show what its thread was doing.")


def test_slow_spans_are_not_typical_though_they_are_many(tmp_path):
    script = Script()
    for n in range(20):
        script.begin(n * 10000).add(n * 10000 + 10, "app:step_begin")
        end = n * 10000 + (5010 if n % 5 < 2 else 50)
        script.add(end, "app:step_end").end(end + 10)
    child = explain(script, tmp_path, "--event=app:job")["names"][0]["child"]
    assert (child["typical"], child["slow"]) == (40, 5000)


def requests(count, slow_path):
    """Every tenth of the first hundred is slow, in a step."""
    script = Script()
    for n in range(count):
        start, is_slow = n * 10000, n < 100 and n % 10 == 0
        script.begin(start, path="/login" if (is_slow and n and slow_path) or n % 55 == 54 else "/",
                     size=(5000 if is_slow and not slow_path else 100) + n % 7)
        script.add(start + 10, "app:step_begin").add(start + (5000 if is_slow else 50),
                                                     "app:step_end")
        script.end(start + (5100 if is_slow else 150) + n % 9)
    return script


def test_without_a_scheduler_it_gives_children_and_fields(tmp_path):
    found = explain(requests(1010, True), tmp_path, "--event=app:job")
    assert found["finding"].splitlines() == [
        "app:job took 5.108 us, mostly in app:step.",
        "Of 1010 spans app:job, a typical one takes 154 ns. On average the 3 slowest spend "
        "4.95 us more in app:step.",
        "9 of the 10 slowest have path = /login, and 1.8% of the rest.",
        "The trace has no scheduling events, so it cannot tell running from waiting. To have "
        "them, record with: sudo spur record --scheduler"]
    assert [span["unknown"] for span in found["spans"]] == [5108, 5107, 5106]
    assert found["names"][0]["child"] == {"name": "app:step", "path": "app:step", "typical": 40,
                                          "slow": 4990}


def test_a_number_that_sets_the_slow_apart(tmp_path):
    field, = explain(requests(5000, False), tmp_path, "--event=app:job")["names"][0]["fields"]
    assert field["name"] == "size" and field["slow_median"] >= 5000 > 107 > field["rest_median"]


def test_equal_durations_set_no_field_apart(tmp_path):
    script = Script()
    for n in range(1000):
        script.begin(n * 100, path="/early" if n < 10 else "/", size=n).end(n * 100 + 50)
    assert explain(script, tmp_path, "--event=app:job")["names"][0]["fields"] == []


@pytest.mark.parametrize("begin", ["+0s", "+1s", "+1999ms"])
def test_a_window_long_after_the_threads_birth(tmp_path, begin):
    script = Script().switch(0, 1).add(5, "sched_process_fork", 1, 2).switch(10, 2)
    for time in range(10**5, 2001 * 10**6, 10**5):
        script.begin(time).switch(time + 10, 1, RUNNABLE).switch(time + 40, 2, RUNNABLE)
        script.end(time + 50 + (time == 2 * 10**9))
    found = explain(script, tmp_path, "--slowest=1", "--begin", begin, each=500)
    span, = found["spans"]
    assert found["complete"] and span["thread"] == 2
    assert causes_of(span) == {("running", None): 21, ("preempted", 1): 30}


def test_system_calls_count_only_if_asked_for(tmp_path):
    script = Script().switch(0, 1).add(1, "syscall_entry_read").add(900, "syscall_exit_read", 0)

    def names(path, *options):
        return [span["span"]["name"]
                for span in explain(script, tmp_path / path, *options)["spans"]]

    assert names("a") == ["read"]
    assert "add --event NAME" in report("why", tmp_path / "a/trace")["finding"]
    assert "add --event NAME" not in report("why", tmp_path / "a/trace", "--event=read")["finding"]
    script.begin(901).end(910).begin(920)
    assert names("b") == ["app:job"] and names("c", "--event=*") == ["read", "app:job"]
    assert "for lack of an end: 1 of app:job" in run(SPUR, "why", tmp_path / "b/trace").stdout


def at_time(time):
    return f"--at=1700000000.{time:09}"


@pytest.mark.parametrize("options", [[], ["--where=duration > 0"]], ids=["direct", "folded"])
def test_the_spans_that_begin_at_a_time(tmp_path, options):
    trace = requests(5000, True).write(tmp_path / "trace")
    found = report("why", trace, at_time(100000), *options)
    span, = found["spans"]
    assert span["finding"].splitlines() == found["finding"].splitlines()[:2] == [
        "app:job took 5.101 us, mostly in app:step.",
        "Of 5000 spans app:job, a typical one takes 154 ns. This one spends 4.95 us more in "
        "app:step."]
    assert "slowest" not in found["finding"] and found["names"][0]["fields"] == []
    assert "This one is typical." in run(SPUR, "why", trace, at_time(40000), *options).stdout
    assert report("why", trace, "--at=+100us", *options)["spans"] == [span]


def test_several_spans_begin_at_a_time_or_none(tmp_path):
    trace = (Script().switch(0, 1).begin(1).add(1, "syscall_entry_read")
             .add(5, "syscall_exit_read", 0).end(9).begin(10).end(900).begin(910)
             .add(920, "app:put", 0).write(tmp_path / "trace"))

    def names(*options):
        return [span["span"]["name"] for span in report("why", trace, *options)["spans"]]

    assert names(at_time(1)) == ["app:job", "read"]
    assert names(at_time(1), "--slowest=1") == ["app:job"]
    assert names(at_time(1), "--event=read") == ["read"]
    assert names(at_time(2)) == names(at_time(910)) == []
    assert report("why", trace, at_time(2))["finding"].startswith("No selected span begins at ")
    assert "has no sure end" in run(SPUR, "why", trace, at_time(910)).stdout


def test_each_span_has_its_own_finding(tmp_path):
    found = explain(requests(1010, True), tmp_path, "--event=app:job")
    assert found["spans"][1]["finding"].splitlines() == [
        "app:job took 5.107 us, mostly in app:step.",
        "Of 1010 spans app:job, a typical one takes 154 ns. This one spends 4.95 us more in "
        "app:step."]


def test_names_stay_text(tmp_path):
    script = chain()
    script.records = [(*record[:2],
                       tuple(value.replace("t2", "\x1b[2J") if isinstance(value, str) else value
                             for value in record[2]), *record[3:])
                      for record in script.records]
    trace = script.write(tmp_path / "trace")
    for command in "why", "threads":
        text = run(SPUR, command, trace).stdout
        assert "\x1b" not in text and "[2J" in text
