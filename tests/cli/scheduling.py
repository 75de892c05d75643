"""Traces of a scheduler, written out by hand or played by a simulation that knows the truth."""
import random
from collections import Counter, defaultdict

from querying import at, make

BEGIN, END = (f'model.emf.uri = "spur:1?phase={phase}";' for phase in ("begin", "end"))
THREAD = [("string", "comm"), ("i32", "tid")]
CLASSES = {
    "sched_switch": ("", [("string", "prev_comm"), ("i32", "prev_tid"), ("i64", "prev_state"),
                          ("string", "next_comm"), ("i32", "next_tid")]),
    "sched_waking": ("", [*THREAD, ("i32", "target_cpu")]),
    "sched_wakeup": ("", [*THREAD, ("i32", "target_cpu")]),
    "sched_migrate_task": ("", [*THREAD, ("i32", "dest_cpu")]),
    "sched_process_fork": ("", [("i32", "parent_tid"), ("i32", "child_tid")]),
    "irq_handler_entry": ("", [("i32", "irq"), ("string", "name")]),
    "irq_handler_exit": ("", [("i32", "irq")]),
    "irq_softirq_entry": ("", [("u32", "vec")]),
    "irq_softirq_exit": ("", [("u32", "vec")]),
    "timer_hrtimer_expire_entry": ("", []),
    "timer_hrtimer_expire_exit": ("", []),
    "block_rq_complete": ("", []),
    "syscall_entry_read": ("", []),
    "syscall_exit_read": ("", [("i64", "ret")]),
    "app:job_begin": (BEGIN, [("string", "path"), ("u32", "size")]),
    "app:job_end": (END, []),
    "app:step_begin": (BEGIN, []),
    "app:step_end": (END, []),
    "app:put": ("", [("u32", "id")]),
    "app:take": ("", [("u32", "id")]),
}
RUNNABLE, ASLEEP, UNINTERRUPTIBLE, DEAD = 0, 1, 2, 16
INTERRUPTS = {"timer": ("timer_hrtimer_expire",), "network": ("irq_softirq", 3),
              "disk": ("irq_softirq", 4)}


def name_of(thread):
    return {0: "swapper", 90: "jbd2/vda-8"}.get(thread, f"t{thread}")


class Script:
    """Events in order of time. Each is of the thread that has its CPU."""

    def __init__(self):
        self.records, self.running = [], defaultdict(int)

    def add(self, time, name, *values, cpu=0):
        self.records.append(at(time, name, *values, thread=self.running[cpu], cpu=cpu))
        return self

    def switch(self, time, thread, state=ASLEEP, cpu=0):
        before = self.running[cpu]
        self.add(time, "sched_switch", name_of(before), before, state if before else RUNNABLE,
                 name_of(thread), thread, cpu=cpu)
        self.running[cpu] = thread
        return self

    def wake(self, time, thread, cpu=0, target=0, by=None):
        stem, *values = INTERRUPTS.get(by, [None])
        if stem:
            self.add(time, f"{stem}_entry", *values, cpu=cpu)
        for name in "sched_waking", "sched_wakeup":
            self.add(time, name, name_of(thread), thread, target, cpu=cpu)
        return self.add(time, f"{stem}_exit", *values, cpu=cpu) if stem else self

    def begin(self, time, cpu=0, path="/", size=1):
        return self.add(time, "app:job_begin", path, size, cpu=cpu)

    def end(self, time, cpu=0):
        return self.add(time, "app:job_end", cpu=cpu)

    def write(self, path, without=(), **more):
        return make(path, [record for record in self.records if not record[1].startswith(without)],
                    **{"classes": CLASSES, "env": {"domain": "kernel"}, **more})


class Simulation(Script):
    """Threads that work in jobs, take turns on CPUs, sleep, and wake each other."""

    def __init__(self, seed, steps=1500, cpus=3, threads=7):
        super().__init__()
        self.chance = random.Random(seed)
        self.now = 1000
        self.states = dict.fromkeys(range(1, threads + 1), "unknown")
        self.queues, self.since, self.woken, self.begun = {}, {}, {}, {}
        self.in_call = set()
        # Each is (begin, end, kind, the other thread).
        self.pieces = defaultdict(list)
        self.latencies, self.jobs, self.switches = defaultdict(list), [], Counter()
        for cpu in range(cpus):
            self.switch(self.now, 0, cpu=cpu)
        for thread in self.states:
            self.since[thread] = self.now
        for _ in range(steps):
            self.pass_time()
            self.act(self.chance.randrange(cpus), cpus)
        self.pass_time()
        self.add(self.now, "app:put", 0)
        for thread, state in self.states.items():
            if state == "blocked":
                self.pieces[thread].append((self.since[thread], self.now, "unended", None))

    def pass_time(self):
        before, self.now = self.now, self.now + self.chance.randint(1, 1000)
        for thread, state in self.states.items():
            if state in ("running", "runnable"):
                self.pieces[thread].append((before, self.now, *(
                    ("running", None) if state == "running"
                    else ("preempted", self.running[self.queues[thread]]))))

    def some(self, *states):
        found = [thread for thread, state in self.states.items() if state in states]
        return self.chance.choice(found) if found else 0

    def act(self, cpu, cpus):
        own, luck = self.running[cpu], self.chance.random()
        if luck < 0.3 and (thread := self.some("blocked", "unknown")):
            by = self.chance.choice([*INTERRUPTS, *[None] * 3 * bool(own)])
            if self.states[thread] == "blocked":
                self.pieces[thread].append((self.since[thread], self.now, by or "thread", None if by
                                            else own))
            self.states[thread], self.woken[thread] = "runnable", self.now
            self.queues[thread] = self.chance.randrange(cpus)
            self.wake(self.now, thread, cpu, self.queues[thread], by)
        elif luck < 0.35 and (thread := self.some("runnable")):
            self.queues[thread] = cpu
            self.add(self.now, "sched_migrate_task", name_of(thread), thread, cpu, cpu=cpu)
        elif luck < 0.7 and ((thread := self.some("runnable")) or own):
            self.change(cpu, own, thread)
        elif own in self.in_call or (own and luck < 0.85):
            self.in_call ^= {own}
            self.add(self.now, *(["syscall_entry_read"] if own in self.in_call
                                 else ["syscall_exit_read", 0]), cpu=cpu)
        elif own in self.begun:
            self.jobs.append((self.begun.pop(own), self.now, own))
            self.end(self.now, cpu)
        elif own:
            self.begun[own] = self.now
            self.begin(self.now, cpu)

    def change(self, cpu, own, thread):
        sleeps = not thread or self.chance.random() < 0.6
        self.switch(self.now, thread, ASLEEP if sleeps else RUNNABLE, cpu)
        if own:
            self.states[own] = "blocked" if sleeps else "runnable"
            self.since[own], self.queues[own] = self.now, cpu
            self.switches[own] += 1
        if thread:
            self.states[thread] = "running"
        if thread in self.woken:
            self.latencies[thread].append(self.now - self.woken.pop(thread))

    def causes(self, thread, begin, end):
        found = Counter()
        for first, last, kind, other in self.pieces[thread]:
            found[kind, other] += max(min(last, end) - max(first, begin), 0)
        return +found

    def times(self, thread, begin=0, end=2**62):
        found = dict.fromkeys(["running", "runnable", "blocked"], 0)
        for (kind, _), time in self.causes(thread, begin, end).items():
            found[{"running": "running", "preempted": "runnable"}.get(kind, "blocked")] += time
        return found
