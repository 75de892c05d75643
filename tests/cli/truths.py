"""A machine whose every event is known, a trace of it that has come to harm, and what the options
that select must leave of either."""
import random
import struct
from collections import defaultdict, namedtuple
from fnmatch import fnmatchcase
from functools import lru_cache
from types import SimpleNamespace

from conftest import zip_equal
from querying import FIRST_ID, encode, metadata
from scheduling import CLASSES, Simulation
from traces import EPOCH_NS, HEAD, event, index_of, packet, patched, write

HARMS = ["none", "discarded", "lost packets", "late start", "bad event", "cut packet", "cut file",
         "missing file", "bad file"]
Item = namedtuple("Item", "time name thread cpu fields duration task trace", defaults=[0])
OWN_SPANS = {"app:job": ("app:job_begin", "app:job_end"),
             "app:step": ("app:step_begin", "app:step_end"),
             "read": ("syscall_entry_read", "syscall_exit_read")}


class Machine(Simulation):
    """Its jobs also have steps, and its threads pass messages and take turns at tasks."""

    def __init__(self, seed, steps, has_tasks):
        self.depths, self.messages = defaultdict(int), []
        self.has_tasks, self.tasks = has_tasks, {}
        super().__init__(seed, steps, threads=5)
        self.items = [
            Item(time, name, thread, cpu, dict(zip_equal(
                (field for _, field in CLASSES[name][1]), values)), None, self.tasks.get(at, 0))
            for at, (time, name, values, thread, cpu, _) in enumerate(self.records)]

    def act(self, cpu, cpus):
        own, luck = self.running[cpu], self.chance.random()
        if not own or own in self.in_call or luck > 0.35:
            super().act(cpu, cpus)
        elif luck < 0.2 and (own in self.begun or self.has_tasks):
            task = self.tasks[len(self.records)] = 0 if own in self.begun else 101 + self.now % 2
            # Nested namesakes of a task would look like those of two threads that share a number.
            ends = self.depths[task or own] and (luck < 0.13 or task)
            self.depths[task or own] += -1 if ends else 1
            self.add(self.now, "app:step_end" if ends else "app:step_begin", cpu=cpu)
        elif self.messages and luck > 0.27:
            self.add(self.now, "app:take", self.messages.pop(0), cpu=cpu)
        else:
            self.messages.append(self.now % 7 + 1)
            self.add(self.now, "app:put", self.messages[-1], cpu=cpu)


@lru_cache(maxsize=32)
def machine_of(seed, has_tasks):
    return Machine(seed, 700, has_tasks)


def pack(item, has_threads):
    return event(FIRST_ID + list(CLASSES).index(item.name), item.time,
                 struct.pack("<iiI", 100, item.thread, item.task) * has_threads + b"".join(
                     encode(kind, item.fields[field]) for kind, field in CLASSES[item.name][1]))


def record_stream(chance, items, cpu, harm, size, has_threads, uuid):
    """Returns the file or None, its index, the items that it has, and its range of time."""
    chunks = [items[at:at + 16] for at in range(0, len(items), 16)]
    at = chance.randrange(2, len(chunks) - 2)
    lost = chunks[at][:8] * (harm == "discarded")
    chunks[at] = [item for item in chunks[at] if not any(item is other for other in lost)]
    packets = [packet([pack(item, has_threads) for item in chunk], stream=cpu, sequence=number,
                      size=size, uuid=uuid, discarded=len(lost) * (number >= at))
               for number, chunk in enumerate(chunks)]
    index = index_of(packets)
    # Nothing could tell of an event that is lost at the very instant of a late start.
    start = next(number for number in range(at // 2, len(chunks))
                 if harm != "late start" or chunks[number - 1][-1].time < chunks[number][0].time)
    gone = {"lost packets": slice(at, at + 2), "late start": slice(start),
            "cut file": slice(at, None), "cut packet": slice(at + 1, None),
            "missing file": slice(None), "bad file": slice(None)}.get(harm, slice(0))
    del chunks[gone], packets[gone]
    times = chunks and (chunks[0][0].time, chunks[-1][-1].time)
    if harm in ("bad event", "cut packet"):
        del chunks[at][5:]
        offset = HEAD.size + sum(len(pack(item, has_threads).data) for item in chunks[at])
        packets[at] = (patched(packets[at], offset, b"\x77\x77") if harm == "bad event"
                       else packets[at][:offset + 3])
    if harm in ("lost packets", "late start"):
        index = index_of(packets)
    data = {"missing file": None, "bad file": b"\xc1\x1f\xfc\xc1\x07" * 99}.get(
        harm, b"".join(packets))
    return data, index, [item for chunk in chunks for item in chunk], times


class Recording:
    def __init__(self, path, seed, harm=None, uuid=0):
        self.chance = chance = random.Random(seed)
        self.harms = [harm or HARMS[seed % len(HARMS)], "none", "none"]
        if seed >= len(HARMS) and chance.random() < 0.4:
            self.harms[1] = chance.choice(HARMS)
        chance.shuffle(self.harms)
        # Without a context, only the switches tell an event's thread.
        self.has_threads = chance.random() < 0.6
        self.machine = machine_of(seed, self.has_threads and seed % 2 == 1)
        self.path = write(path, metadata(CLASSES, self.has_threads, {"domain": "kernel"}, uuid)
                          .replace("i32 vtid;", "i32 vtid; u32 substream_id;"))
        self.inputs = [self.path]
        (path / "index").mkdir()
        # Padded packets make a stream of several parts.
        size, self.items, ranges = chance.choice([0, 0, 150_000]), [], []
        for cpu, harm in enumerate(self.harms):
            own = [item for item in self.machine.items if item.cpu == cpu]
            data, index, kept, times = record_stream(
                chance, own, cpu, harm, size, self.has_threads, uuid)
            if data is not None:
                (path / f"cpu{cpu}").write_bytes(data)
            (path / "index" / f"cpu{cpu}.idx").write_bytes(index)
            self.items += kept
            ranges += [times] * bool(times)
        self.items.sort(key=lambda item: item.time)
        self.first = self.items[0].time
        self.common = max(begin for begin, _ in ranges), min(end for _, end in ranges)


class Recordings:
    """Two that are read together, the second of them shifted."""

    def __init__(self, first, second):
        def merged(own, others):
            return sorted(own + [item._replace(time=item.time + self.shift, trace=1)
                                 for item in others], key=lambda item: item.time)

        self.chance, self.path, self.first = first.chance, first.path, first.first
        self.shift = self.chance.randrange(first.machine.now)
        self.inputs = [first.path, second.path, "--shift", f"{second.path}={self.shift}ns"]
        self.harms = first.harms + second.harms
        self.has_threads = first.has_threads and second.has_threads
        self.items = merged(first.items, second.items)
        self.machine = SimpleNamespace(items=merged(first.machine.items, second.machine.items),
                                       now=max(first.machine.now, second.machine.now + self.shift))
        self.common = max(first.common[0], second.common[0] + self.shift), self.machine.now


def fold(items, pairs, key):
    """Last in, first out, by task, thread or key. What has no partner stays as it is."""
    folded, waiting = [], defaultdict(list)
    roles = {record: (name, is_end) for name, records in pairs.items()
             for is_end, record in enumerate(records)}
    for item in items:
        name, is_end = roles.get(item.name, (None, False))
        begins = waiting[name, item.fields[key] if name and key
                         else (item.trace, item.task or item.thread)]
        if is_end and begins:
            begin = folded[at := begins.pop()]
            folded[at] = begin._replace(name=name, duration=item.time - begin.time)
        else:
            begins += [len(folded)] * bool(name and not is_end)
            folded.append(item)
    return folded


def seconds(time):
    return f"{(EPOCH_NS + time) // 10**9}.{(EPOCH_NS + time) % 10**9:09}"


class Question:
    """Some options with random values. A shard's option is left to whoever asks."""

    def __init__(self, recording, options):
        chance, now = recording.chance, recording.machine.now
        self.options, self.shift = options, chance.randrange(10**6) * ("shift" in options)
        begin, end = sorted(chance.sample(range(1000, now), 2))
        self.begin = max(begin * ("begin" in options),
                         recording.common[0] * ("intersection" in options))
        self.end = min(end if "end" in options else now,
                       recording.common[1] if "intersection" in options else now)
        self.glob = chance.choice(["app:*", "app:[jp]*", "*read"]) if "event" in options else "*"
        self.owner, context = ("thread", "vtid") if recording.has_threads else ("cpu", "cpu_id")
        self.owners = chance.sample(range(3), 2) if "where" in options else range(6)
        self.limit = chance.choice([1, 9, 40]) if "limit" in options else None
        self.pairs, self.key = OWN_SPANS, None
        if "key" in options:
            self.pairs, self.key = {"app:put": ("app:put", "app:take")}, "id"
        elif "pair" in options:
            self.pairs = {"app:step": OWN_SPANS["app:step"]}
        self.folds = bool({"spans", "pair", "key"} & {*options})
        words = {
            "begin": ["--begin", seconds(begin + self.shift)],
            "end": ["--end", seconds(end + self.shift)],
            "event": ["--event", self.glob], "limit": ["--limit", self.limit],
            "where": ["--where", " || ".join(f"{context} == {owner}" for owner in self.owners)],
            "spans": ["--spans"], "strict": ["--strict"], "shard": [], "follow": [],
            "pair": ["--pair", "app:step_begin,app:step_end"] * ("key" not in options),
            "key": ["--pair", "app:put,app:take", "--key", "id"],
            "threads": ["--threads", chance.choice([1, 3])],
            "intersection": ["--stream-intersection"],
            "shift": ["--shift", f"{recording.path}={self.shift}ns"]}
        self.words = [word for option in options for word in words[option]]

    def select(self, items, folds=False, only_spans=False):
        """All but the limit."""
        return [item for item in (fold(items, self.pairs, self.key) if folds or self.folds
                                  else items)
                if self.begin <= item.time <= self.end and fnmatchcase(item.name, self.glob)
                and getattr(item, self.owner) in self.owners and (item.duration or not only_spans)]

    def time_of(self, time_ns):
        return time_ns - EPOCH_NS - self.shift
