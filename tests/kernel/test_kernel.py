"""spur record --kernel."""
import json
import re
from collections import Counter

import pytest
from conftest import run
from in_guest import SPUR, events


def writes(trace):
    """The numbers of the writes that the program `calls` made."""
    return [event["fields"]["count"]
            for event in events(trace, "--event=syscall_entry_write", "--where=fd == 99")]


def counts(trace):
    report = json.loads(run(SPUR, "check", "--json", trace).stdout)
    assert not report["errors"]
    return report["events"], report["discarded_events"]


def test_counts_and_values_are_those_of_trace_cmd(guest, tmp_path):
    guest("""
        trace-cmd record -B peer -C mono -b 8000 -e sched_switch -e 'sched_process_*' \
            -e sys_enter_write -e sys_exit_write -e sys_enter_openat -e signal_generate \
            spur record -o trace --kernel 'sched_switch,sched:sched_process_*,signal_generate' \
            --kernel 'syscall_*_write,syscalls:sys_enter_openat' -- \
            sh -c 'calls flood 500; ls / >/dev/null; sleep 0.01'
        trace-cmd report -N -R -t >report
        rm trace.dat
    """)
    ours = [event for event in events("trace") if event["name"] != "sched_process_free"]
    threads = {event["fields"]["tid"] for event in ours if event["name"] == "sched_process_exec"}
    assert len(threads) >= 2

    def as_number(key, text):
        if not re.fullmatch(r"-?\d+|0x[0-9a-f]+", text):
            return text
        return int(text, 0) % (1 << (32 if key == "dfd" else 64))

    def key_of(thread, cpu, name, fields):
        return (thread, cpu, name, *((key.replace("pid", "tid"), as_number(key, str(value)))
                                     for key, value in fields if key != "__syscall_nr"))

    # The peer has the whole system. Take the command's own events, from its exec to its exit.
    theirs = [key_of(int(thread), int(cpu),
                     name.replace("sys_enter", "syscall_entry").replace("sys_exit", "syscall_exit"),
                     re.findall(r"(\w+)=(\S*)", rest))
              for thread, cpu, name, rest in re.findall(
                  r"-(\d+) +\[(\d+)\] +[\d.]+: (\w+): +(.*)", (tmp_path / "report").read_text())]
    mine = [key_of(event["context"]["vtid"], event["context"]["cpu_id"], event["name"],
                   event["fields"].items()) for event in ours]

    def life_of(thread, keys):
        own = [key for key in keys if key[0] == thread and key[2] != "sched_process_free"]
        names = [key[2] for key in own]
        return own[names.index("sched_process_exec"):names.index("sched_process_exit") + 1]

    for thread in threads:
        assert life_of(thread, mine) == life_of(thread, theirs)
    names = Counter(event["name"] for event in ours)
    assert names["syscall_entry_write"] > 500 and names["sched_switch"]
    assert -100 in [event["fields"].get("dfd") for event in ours]
    assert counts("trace")[1] == 0


@pytest.mark.parametrize("options", ["", "--layout=aligned --context=procname --to=ctf2"])
def test_a_write_lies_between_the_events_around_it(guest, options):
    guest(f"spur record -o trace {options} --kernel 'syscalls:sys_*_write' -- calls between 3000")
    found = [(event["name"], *map(event["fields"].get, ["count", "ret"]))
             for event in events("trace")]
    # The program prints as it ends.
    assert found[:-2] == [step for i in range(3000) for step in [
        ("calls:before", i, None), ("syscall_entry_write", i, None),
        ("syscall_exit_write", None, -9), ("calls:after", i, None)]]
    assert len({event["context"]["vtid"] for event in events("trace")}) == 1


def test_dates_stay_true_across_a_suspend(guest, tmp_path):
    guest("""
        spur record -o trace --kernel syscalls:sys_enter_write -- sh -c '
            calls between 1; date +%s >before
            echo +5 >/sys/class/rtc/rtc0/wakealarm; echo mem >/sys/power/state
            date +%s >after; calls between 1; date +%s >end'
    """)
    before, after, end = (int((tmp_path / name).read_text()) for name in ("before", "after", "end"))
    first, second = (event["time"] // 10**9 for event in events("trace", "--event=calls:before"))
    kernel_s = events("trace", "--where=fd == 99")[-1]["time"] // 10**9
    assert first <= before < after - 2 and after <= second <= kernel_s <= end


def test_spans_and_state_know_the_events(guest):
    said = guest("spur record -o trace --kernel 'sched:*,syscalls:*' -- sh -c 'sleep 0.1; true'")
    assert re.fullmatch(r"spur: recorded \d+ events, lost 0, .*\n", said)
    assert events("trace", "--event=syscall_*")[0]["name"] == "syscall_entry_execve"
    sleep, = events("trace", "--spans", '--where=name ~ "*nanosleep"')
    assert sleep["duration"] >= 100_000_000
    state = json.loads(run(SPUR, "state", "--json", "--no-cache", "trace", "--path",
                           f"thread[{sleep['context']['vtid']}]").stdout)
    assert {"waiting", "running", "syscall_entry_clock_nanosleep"} <= {
        stay["value"] for stay in state["history"]}


def test_every_event_of_the_kernel_has_a_class(guest, tmp_path):
    # The filter leaves most of them off, since the emulator takes long to patch the kernel.
    said = guest("""
        spur record --kernel-list >list
        spur record --kernel-list --kernel sched_switch >one
        refused spur record --kernel-list --kernel 'shed:*' 2>none
        wc -l <$T/available_events >count
        spur record -o trace --kernel '*' --where 'event.name ~ "raw_sys*"' -- ls
    """)
    assert len(said.splitlines()) == 1
    listed = dict(line.split() for line in (tmp_path / "list").read_text().splitlines())
    assert len(set(listed.values())) == int((tmp_path / "count").read_text()) > 1000
    assert (tmp_path / "one").read_text().split() == ["sched:sched_switch", "sched_switch"]
    assert listed["irq:softirq_entry"] == "irq_softirq_entry"
    assert "no event matches" in (tmp_path / "none").read_text()
    assert set(re.findall(r'^    name = "(.*)"', (tmp_path / "trace/metadata").read_text(),
                          re.M)) == set(listed.values())
    assert run("babeltrace2", "trace").stdout.count("\n") == counts("trace")[0] > 10
    assert len(events("trace", "--event=*sys_enter")[0]["fields"]["args"]) == 6


def test_only_the_command_is_followed_unless_system_wide(guest):
    guest("""
        converse -o own --kernel $WRITES
        spur record -o all --kernel $WRITES --system-wide -- \
            sh -c 'touch /tmp/go; until test -e /tmp/done; do sleep 0.05; done' 6>&- &
        await 'test -e /tmp/go'
        calls flood 3
        tell 'sh -c "calls flood 2; true"'
        touch /tmp/done
        wait $!
        finish
    """)
    assert writes("own") == [0, 1]
    assert writes("all") == [0, 1, 2, 0, 1]


FILTERS = {
    'fd == 99 && !(count < 7 || count & 1)': True,
    'filename ~ "/usr/*" || ret < 0 && ret != -2 || name == "calls:after" && count == 3': True,
    'filename != "/bin/sh" && vtid > 1 && cpu_id <= 1 || count > -1 && count == 1 << 40': False,
    'fd == 99 && count % 3 == 1 || filename ~ "*lls"': False,
    '!(count * 2 > 9 && fd == 99)': False,
}


def test_filters_select_what_they_do_when_reading(guest, tmp_path):
    nested = "".join(f"spur record -o {number} $CHOSEN --where '{text}' -- "
                     for number, text in enumerate(FILTERS))
    said = guest(f"""
        CHOSEN='--buffer-size=1M --kernel sys_enter_write,sys_exit_write,sched_process_exec'
        {nested} spur record -o all $CHOSEN -- sh -c \
            'calls between 20; cat $0/instances/*/events/syscalls/sys_enter_write/filter' $T
    """)
    assert said.count("spur does that afterwards") == list(FILTERS.values()).count(False)
    assert "(!(count < 7) && !(count & 1))" in (tmp_path / "stdout").read_text()
    program = events("all", "--event=calls:*")[0]["context"]["vtid"]

    def of_program(*words):
        return [(event["name"], event["fields"]) for event in events(*words)
                if event["context"]["vtid"] == program]

    for number, text in enumerate(FILTERS):
        assert [] != of_program(number) == of_program("all", "--where", text) != of_program("all")


def greeting(number, who):
    return {"debt": -number, "number": number, "initials": who[:3],
            "neighbours": [number - 2, number + 2], "who": who, "_letters_length": len(who),
            "letters": list(who.encode())}


def test_a_module_that_comes_and_goes(guest):
    said = guest("""
        is_on() { grep -q example $T/instances/*/set_event; }
        converse -o late --kernel 'example:*,nothing:*'
        for name in world x; do
            insmod /spur_example.ko
            await is_on
            tell "printf $name >$GREET"
            spur enable late --event 'example_*'
            rmmod spur_example
        done
        finish
        insmod /spur_example.ko
        spur record -o early --layout=aligned --kernel example --where 'letters[1] != 111' -- \
            sh -c "for name in Ada Bob Grace; do printf \\$name >$GREET; done"
        rmmod spur_example
    """)
    assert [event["fields"] for event in events("late")] == [greeting(1, "world"), greeting(1, "x")]
    assert [event["fields"] for event in events("early")] == [greeting(1, "Ada"),
                                                              greeting(3, "Grace")]
    assert 'who = "Grace"' in run("babeltrace2", "early").stdout
    assert said.count("recorded from now on") == said.count("its module was unloaded") == 2
    verdict = json.loads(run(SPUR, "check", "--json", "late").stdout)
    assert (verdict["complete"], verdict["discarded_events"]) == (False, 0)
    assert re.findall(r'no event matches "(.*)"', said) == [
        "example:*", "nothing:*"]


def test_probes(guest):
    said = guest("""
        spur record -o trace --kprobe ksys_write --kprobe ksys_write -- \
            dd if=/dev/zero of=/dev/null count=40 status=none
        refused spur record -o none --kprobe ksys_write --kprobe no_such_thing -- touch ran
        test ! -e none -a ! -e ran
    """)
    assert Counter(event["name"] for event in events("trace")) == {"kprobe_ksys_write": 40}
    assert "--kprobe no_such_thing: the kernel has no such function" in said


def test_overruns_are_located_losses(guest):
    guest("""
        converse -o trace --kernel $WRITES --where 'fd == 99' --buffer-size=64K
        for _ in 1 2 3; do
            kill -STOP $recorder
            await "grep -q stopped /proc/$recorder/status"
            tell 'taskset 1 calls flood 9000'
            kill -CONT $recorder
            spur enable trace
        done
        finish
    """)
    kept = events("trace")
    assert counts("trace") == (len(kept), 27000 - len(kept)) and len(kept) < 9000
    numbers = [event["fields"]["count"] for event in kept]
    resumed = [event["time"] for event, before in zip(kept, [-1, *numbers])
               if event["fields"]["count"] != (before + 1) % 9000]
    ranges = [[int(time.replace(".", "")) for time in found] for found in re.findall(
        r"between \[([\d.]+)\] and \[([\d.]+)\]",
        run("babeltrace2", "--clock-seconds", "trace").stderr)]
    assert len(resumed) == len(ranges) == 3 and numbers[-1] == 8999
    assert all(begin < time <= end for time, (begin, end) in zip(resumed, ranges))


def test_flight_mode_snapshots_and_triggers(guest):
    guest("""
        converse -o trace --kernel $WRITES,sched_process_exec --flight --buffer-size=32K \
            --group 'sched_*' --trigger 'fd == 99 && count == 4000'
        tell 'taskset 1 calls flood 3000'
        spur snapshot trace
        mv trace/snapshot-1 asked
        tell 'taskset 1 calls flood 8000'
        finish
        mv trace/snapshot-2 triggered
    """)
    for trace, last in ("asked", 2999), ("trace", 7999):
        numbers = writes(trace)
        assert 500 < len(numbers) < 2000 and numbers == list(range(numbers[0], last + 1))
    assert writes("triggered")[-1] == 4000
    assert events("trace", "--event=sched_*")[0]["fields"]["filename"] == "/bin/sh"


def test_steering(guest):
    guest("""
        converse -o trace --kernel $WRITES --event 'other:*'
        tell 'calls flood 2'
        spur disable trace --event 'syscall_*'
        tell 'calls flood 9'
        spur enable trace --event 'syscall_*'
        spur enable trace --where 'count >= 5'
        tell 'calls flood 7'
        spur enable trace --where 1
        tell 'calls flood 1'
        spur stop trace
        test -z "$(ls $T/instances)"
        tell 'calls flood 9'
        finish
    """)
    assert writes("trace") == [0, 1, 5, 6, 0]


def test_streaming(guest):
    guest("""
        spur collect tcp://127.0.0.1:5400 --once -o traces 2>said &
        collector=$!
        await 'grep -q listening said'
        converse -o tcp://127.0.0.1:5400 --kernel $WRITES
        tell 'calls flood 2000'
        await 'test "$(spur --where "fd == 99" traces 2>/dev/null | wc -l)" = 2000'
        finish
        wait $collector
    """)
    assert writes("traces/sender-1") == list(range(2000))


def test_events_for_an_absent_collector_are_all_counted(guest):
    said = guest("""
        refused spur record -o unix:///tmp/nobody --kernel $WRITES --where 'fd == 99' \
            --buffer-size=64K -- calls flood 9000
    """)
    assert "recorded 0 events, lost 9000," in said


def test_live(guest, tmp_path):
    guest("""
        converse -o trace --live --kernel $WRITES --where 'fd == 99' >shown
        for count in 2 4; do
            tell 'calls flood 2 >/dev/null'
            await 'test $(wc -l <shown) = $count'
        done
        finish
    """)
    assert re.findall(r"count = (\d+)", (tmp_path / "shown").read_text()) == list("0101")


def test_nothing_is_left_or_changed(guest):
    guest("""
        mkdir $T/instances/spur_mine
        echo 'p:mine/own ksys_read' >>$T/kprobe_events
        look() { (cd $T; ls instances; cat kprobe_events tracing_on trace_clock trace_options \
                  buffer_size_kb current_tracer set_event set_event_notrace_pid); }
        look >before
        converse -o ended --kernel $WRITES --kprobe ksys_write
        kill -TERM $recorder
        refused wait $recorder
        look | cmp before
        refused spur record -o none --kprobe ksys_write -- /no/such/command
        look | cmp before

        rm /tmp/in$$ /tmp/out$$
        converse -o killed --kernel $WRITES --kprobe ksys_write
        tell 'calls flood 5'
        spur enable killed
        kill -KILL $recorder
        refused finish
        grep -q spur_ $T/kprobe_events
        await 'grep -qx 0 $T/instances/spur_????????????/tracing_on'
        spur recover killed -o recovered
        spur record -o next --kernel $WRITES -- true
        look | cmp before
        rmdir $T/instances/spur_mine
        echo '-:mine/own' >>$T/kprobe_events
    """)
    assert writes("recovered") == list(range(5))


def test_refusals_say_what_to_do(guest):
    said = guest("""
        refused su user -c "/usr/bin/spur record -o /tmp/none --kernel $WRITES -- true"
        refused unshare -pf spur record -o none --kernel $WRITES -- true
        refused unshare -m sh -c "umount -a -t tracefs; spur record --kernel-list"
        test ! -e none
    """).splitlines()
    assert len(said) == 3
    for line, remedy in zip(said, ["under sudo", "outside the container", "mount -t tracefs"]):
        assert remedy in line


def test_system_calls_nest_under_the_spans_of_their_thread(guest):
    guest("spur record -o trace --kernel 'syscalls:sys_*_write' -- calls within 200")
    tree = json.loads(run(SPUR, "spans", "--json", "--tree", "trace").stdout)["tree"]
    assert [(node["name"], node["count"]) for node in tree if node["depth"]] == [("write", 200)]
    run(SPUR, "convert", "trace", "-o", "out.chrome.json")
    with open("out.chrome.json") as file:
        marks = [item for item in json.load(file)["traceEvents"] if item["ph"] == "X"]
    context = events("trace", "--event=calls:*")[0]["context"]
    assert {(item["pid"], item["tid"]) for item in marks} == {(context["vpid"], context["vtid"])}


def test_system_wide_leaves_out_the_showing_of_its_own_events(guest, tmp_path):
    guest("""
        converse -o trace --live --system-wide --kernel syscalls:sys_enter_waitid,$WRITES >shown
        tell 'calls flood 2 >/dev/null'
        await 'grep -q "fd = 99" shown'
        for status in /proc/[0-9]*/task/*/status; do
            grep -q '^Name:.\\(spur\\|exe\\)$' $status 2>/dev/null && basename ${status%/*}
        done >own || true
        finish
    """)
    own = set(map(int, (tmp_path / "own").read_text().split()))
    assert len(own) >= 3 and writes("trace") == [0, 1]
    assert not own & {event["context"]["vtid"] for event in events("trace")}


def test_an_address_in_a_long_shows_in_hexadecimal(guest):
    guest("spur record -o trace --kernel kmem:kmalloc -- true")
    assert re.search(r"call_site = 0xFFFF\w+, ptr = 0x\w+, bytes_req = \d+,",
                     run(SPUR, "trace").stdout)


@pytest.mark.parametrize("options", ["", "--layout=aligned --to=ctf2"])
def test_a_wake_up_tells_whether_an_interrupt_made_it(guest, options):
    guest(f"""
        spur record -o trace {options} --system-wide --kernel sched_waking,sys_enter_write -- \
            sh -c 'sleep 0.05; calls flood 1'
        spur record -o some {options} --system-wide --kernel sched_waking,sys_enter_write \
            --where 'execution_mode == "hardirq"' -- sh -c 'sleep 0.05; calls flood 1'
    """)

    def modes(trace, where):
        return {event["context"]["execution_mode"]["labels"][0]
                for event in events(trace, "--where", where)}

    assert "hardirq" in modes("trace", 'comm == "sleep"')
    assert modes("trace", "fd == 99") == {"thread"} and modes("some", "1") == {"hardirq"}


def test_nobody_wakes_while_there_are_no_events(guest, tmp_path):
    guest("""
        converse -o trace --flight --trigger 'count == 2' --kernel $WRITES --where 'fd == 99'
        switches() { cat /proc/$recorder/task/*/status | grep ^voluntary; }
        await 'before=$(switches); sleep 2; test "$before" = "$(switches)"'
        tell 'calls flood 3'
        await 'grep -q closed trace/snapshot-1/metadata'
        finish
    """)
    assert writes("trace/snapshot-1") == [0, 1, 2]


@pytest.mark.parametrize("user", ["root", "user"])
def test_attaching_follows_the_threads_that_are_there_and_that_come(guest, tmp_path, user):
    said = guest(f"""
        mkfifo /tmp/go$$
        su {user} -c 'exec calls threads 5' </tmp/go$$ >/dev/null &
        app=$!
        exec 6>/tmp/go$$
        await 'test $(ls /proc/$app/task | wc -l) = 2'
        spur record -o trace --pid $app --kernel $WRITES 2>said 6>&- &
        await 'grep -q "recording process" said'
        calls flood 7
        exec 6>&-
        wait
    """)
    assert not said
    threads = Counter(event["context"]["vtid"] for event in events("trace", "--where=fd == 99"))
    assert list(threads.values()) == [5, 5, 5]
    assert threads == Counter(event["context"]["vtid"]
                              for event in events("trace", "--event=calls:before"))


def test_attaching_needs_no_tracer_in_the_process(guest):
    guest("""
        mkfifo /tmp/go$$
        sh -c 'read -r _; calls flood 4' </tmp/go$$ &
        exec 6>/tmp/go$$
        spur record -o trace --pid $! --kernel $WRITES 2>said 6>&- &
        await 'grep -q "recording process" said'
        exec 6>&-
        wait $!
    """)
    assert writes("trace") == [0, 1, 2, 3] and counts("trace")[1] == 0


def test_another_users_process_cannot_read_the_kernels_events(guest):
    guest("""
        mkfifo /tmp/go$$
        su user -c 'exec calls threads 1' </tmp/go$$ >/dev/null &
        app=$!
        exec 6>/tmp/go$$
        await 'test $(ls /proc/$app/task | wc -l) = 2'
        spur record -o trace --flight --pid $app --system-wide --kernel sched_process_exec \
            2>said 6>&- &
        await 'grep -q "recording process" said'
        ln -s /bin/busybox /tmp/secret$$
        /tmp/secret$$ 2>/dev/null || true
        spur snapshot trace
        refused grep -q /tmp/secret /dev/shm/spur-*[0-9a-f]
        exec 6>&-
        wait $!
    """)
    assert events("trace/snapshot-1", '--where=filename ~ "/tmp/secret*"')


def test_static_probes_and_entries_with_their_arguments(guest, tmp_path):
    guest("""
        spur record --usdt-list probes >list
        probes 100000 >/dev/null & other=$!
        spur record -o trace --usdt 'shop:order(id,item:string)' --usdt costly \\
            --uprobe 'probes:weigh(grams:s32,item:string)' -- probes 3 >watched
        kill $other
        probes 3 >unwatched
    """)
    assert [line.split()[0] for line in (tmp_path / "list").read_text().splitlines()] == [
        "shop:order", "shop:costly"]
    found = events("trace")
    assert {event["context"]["execution_mode"]["labels"][0] for event in found} == {"thread"}
    assert [(event["name"], *list(event["fields"].values())[1:]) for event in found] == [
        row for n in range(3) for row in
        [("shop:order", -n, "tea", 7, 2**40), ("uprobe:weigh", -5 * n, "tea"), ("shop:costly", n)]]
    assert [(tmp_path / name).read_text() for name in ["watched", "unwatched"]] == ["3\n", "0\n"]


def test_the_static_probes_of_python(guest):
    guest("""
        spur record -o trace --usdt 'python:gc__*' --usdt 'audit(event:string)' -- python3 -IS -c \\
            'import gc, sys; sys.audit("shop.open"); gc.collect(1); sys.audit("shop.close")'
    """)
    seen = [event["fields"].get("event", event["name"]) for event in events("trace")]
    assert seen[seen.index("shop.open"):seen.index("shop.close")] == [
        "shop.open", "python:gc__start", "python:gc__done"]


def test_no_probe_outlives_a_killed_recorder(guest):
    guest("""
        converse -o trace --uprobe probes:weigh
        test -n "$(cat $T/uprobe_events)"
        kill -9 $recorder
        exec 6>&-
        await 'test -z "$(cat $T/uprobe_events)$(ls $T/instances)"'
    """)
