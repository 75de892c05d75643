"""spur record --scheduler, spur threads and spur why, on programs with a planted cause."""
import re
from collections import Counter, defaultdict

import pytest
from in_guest import events
from traces import report

TRIALS = 20
# For each, the chain of causes: a kind, a thread and where it waited.
PLANTED = {
    "lock": [("thread", "sleeper", "shop:step > futex"),
             ("timer", None, "helper:refresh > clock_nanosleep")],
    "chain": [("thread", "middle", "shop:step > futex"), ("thread", "sleeper", "futex"),
              ("timer", None, "helper:refresh > clock_nanosleep")],
    "hog": [("preempted", "hog", "shop:step")],
    "sleep": [("timer", None, "shop:step > clock_nanosleep")],
    "pipe": [("thread", "peer", "shop:step > read"), ("timer", None, "clock_nanosleep")],
    "socket": [("network", None, "shop:step > read")],
    "fsync": [("disk", None, "shop:step > fsync")],
    "compute": [("running", None, None)],
}


def chain_of(account):
    cause = account["causes"][0]
    return [(cause["kind"], cause["thread_name"], cause.get("in")),
            *(chain_of(cause["meanwhile"]) if "meanwhile" in cause else [])]


@pytest.mark.parametrize("cause", PLANTED)
def test_the_planted_cause_comes_first(guest, cause):
    guest(f"""
        mkdir -p /mnt && mount /dev/vdb /mnt
        (cd /mnt && spur record --scheduler -o /work/trace -- planted {cause} {5 * TRIALS})
        umount /mnt
    """)
    found = report("why", "trace", "--event=shop:request", '--where=path == "/login"',
                   f"--slowest={TRIALS}")
    wanted = PLANTED[cause]
    # A host that is busy can hold the whole guest up for longer than the planted wait.
    chains = [chain_of(span)[:len(wanted)] for span in found["spans"]
              if span["span"]["duration"] < 1.5 * found["spans"][-1]["span"]["duration"]
              or cause in ("hog", "fsync")]
    assert found["complete"] and len(found["spans"]) == TRIALS and chains == [wanted] * len(chains)
    assert all(span["unknown"] == 0 for span in found["spans"])
    if cause == "fsync":
        names = Counter(event["name"] for event in events("trace", "--event=block_rq_*"))
        assert names["block_rq_complete"] >= 0.95 * names["block_rq_issue"] > 3 * TRIALS


def test_only_the_commands_system_calls_are_recorded(guest):
    guest("""
        (while :; do calls flood 10 >/dev/null; done) & other=$!
        spur record --scheduler --kernel 'sched:*' --where 'id == 4' -o trace -- planted lock 10
        kill $other
    """)
    found = report("threads", "trace")
    process = next(row for row in found["processes"] if row["name"] == "planted")
    own = {row["thread"] for row in found["threads"] if row["process"] == process["process"]}
    assert found["complete"] and process["threads"] == len(own) == 4
    assert {event["context"]["vtid"] for event in events("trace", "--event=syscall_*")} == own
    assert "calls" in {row["name"] for row in found["threads"]}


def test_a_running_process(guest):
    guest("""
        planted lock 100000 & app=$!
        await "test \\$(ls /proc/$app/task | wc -l) -gt 1"
        spur record --scheduler -o trace --pid $app & recorder=$!
        await 'test -n "$(cat $T/instances/*/set_event_pid 2>/dev/null)"'
        sleep 1
        kill $recorder; wait $recorder; kill $app
    """)
    spans = report("why", "trace", "--event=shop:request", "--slowest=5")["spans"]
    assert ("thread", "sleeper", "shop:step > futex") in [chain_of(span)[0] for span in spans]


def test_threads_agrees_with_perf(guest, tmp_path):
    """On perf's own events the times must be the same. Ours are stamped a little apart."""
    guest("""
        perf sched record -o perf.data -- spur record --scheduler -o trace -- planted chain 30
        perf sched timehist -i perf.data >timehist
        perf data convert -i perf.data --to-ctf converted
    """)
    # perf no longer knows a thread that is exiting, so the comparison ends before those switches.
    running_ns, switches, last = defaultdict(float), Counter(), {}
    for time, thread, run_ms in re.findall(r"([\d.]+) \[\d+\] +server\[(\d+)/\d+\] +[\d.]+ "
                                           r"+[\d.]+ +([\d.]+)",
                                           (tmp_path / "timehist").read_text()):
        running_ns[int(thread)] += float(run_ms) * 1e6
        switches[int(thread)] += 1
        last[int(thread)] = time
    (thread, count), = switches.most_common(1)

    def row_of(*words):
        return next(row for row in report("threads", *words)["threads"] if row["thread"] == thread)

    theirs, ours = row_of("converted"), row_of("trace")
    assert count < theirs["switches"] == ours["switches"] < count + 10
    assert ours["blocked"] == pytest.approx(theirs["blocked"], rel=0.05)
    until_last = row_of("converted", f"--end={last[thread]}999")
    assert until_last["running"] == pytest.approx(running_ns[thread], abs=1000 * count)
