"""Files in the formats of Chrome, Perfetto and trace-cmd, made byte by byte."""
import json
import struct

from conftest import BUILD, run


def read(path, *words, status=0, **options):
    """The events, as JSON lines has them."""
    done = run(BUILD / "spur", "cat", "--to=jsonl", path, *words, status=status, **options)
    return [json.loads(line) for line in done.stdout.split("\n") if line]


def outline(path, *words, **options):
    return [(event["name"], event["time"], event.get("duration"))
            for event in read(path, *words, **options)]


def chrome(phase, time, name=None, tid=1, pid=1, **more):
    return {"ph": phase, "pid": pid, "tid": tid, "ts": time, **({"name": name} if name else {}),
            **more}


def write_json(path, value):
    path.write_text(json.dumps(value))
    return path


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Each field is its number and a value. A list is a message, and a float a double."""
    out = b""
    for number, value in fields:
        value = message(*value) if isinstance(value, list) else value
        value = value.encode() if isinstance(value, str) else value
        out += (varint(number << 3 | 2) + varint(len(value)) + value if isinstance(value, bytes)
                else varint(number << 3 | 1) + struct.pack("<d", value) if isinstance(value, float)
                else varint(number << 3) + varint(value))
    return out


def packet(*fields, sequence=1):
    return message((1, [*fields, (10, sequence)]))


BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4
CLEARED, NEEDS_STATE = (13, 1), (13, 2)


def thread_track(uuid, pid, tid, name=""):
    return packet((60, [(1, uuid), (4, [(1, pid), (2, tid), (5, name)])]))


def track_event(time, kind, name=None, *more, track=1, outer=(), sequence=1):
    named = [] if name is None else [(23 if isinstance(name, str) else 10, name)]
    return packet((8, time), (11, [(9, kind), *[(11, track)] * (track is not None), *named, *more]),
                  *outer, sequence=sequence)


def snapshot(*clocks, primary=None, sequence=1, outer=()):
    """Each clock is its ID, its reading and any more fields."""
    return packet((6, [*((1, [(1, number), (2, time), *more]) for number, time, *more in clocks),
                       *[(2, primary)] * (primary is not None)]), *outer, sequence=sequence)


def perfetto_sample():
    return b"".join([
        snapshot((6, 1000), (3, 0)), thread_track(1, 7, 8, "main"),
        packet((60, [(1, 2), (2, "depth"), (8, [(5, 1)])])),
        packet(CLEARED, (12, [(2, [(1, 1), (2, "load")]), (3, [(1, 1), (2, "size")])])),
        track_event(10, BEGIN, 1, (4, [(1, 1), (4, -5)]), (4, [(10, "j"), (9, '{"a":[1]}')]),
                    outer=[NEEDS_STATE, (58, 3)]),
        track_event(1020, COUNTER, None, (30, 4), track=2), track_event(1030, END),
        packet((8, 1040), (2, [(1, [(1, 7), (3, "app")]), (2, [(1, 8), (3, 7), (2, "main")])])),
        packet((1, [(1, 0), (2, [(1, 1050), (2, 8), (3, [(2, "B|7|draw\n")])]), (4, [
            (5, "main"), (1, varint(1060)), (2, b"\1"), (3, b"\10"), (4, b"\170"), (6, b"\0")])]))])


class Kernel:
    """What a machine of some byte order and size of long writes."""
    PAGE_BYTES = 4096

    def __init__(self, order="<", long_bytes=8):
        self.order, self.long_bytes = order, long_bytes
        self.long = "Q" if long_bytes == 8 else "I"

    def pack(self, codes, *values):
        return struct.pack(self.order + codes, *values)

    def sized(self, code, text):
        return self.pack(code, len(text)) + text.encode()

    def format(self, name, number, fields, printing='""'):
        lines, offset = [], 0
        for declaration, size, signed in [
                ("unsigned short common_type", 2, 0), ("unsigned char common_flags", 1, 0),
                ("unsigned char common_preempt_count", 1, 0), ("int common_pid", 4, 1), *fields]:
            lines.append(f"\tfield:{declaration};\toffset:{offset};\tsize:{size};"
                         f"\tsigned:{signed};\n" + "\n" * ("common_pid" in declaration))
            offset += size
        return self.sized("Q", f"name: {name}\nID: {number}\nformat:\n{''.join(lines)}\n"
                               f"print fmt: {printing}\n")

    def switch(self, before, after, state=1):
        return self.pack(f"HBBi16sii{self.long}16sii", 20, 0, 0, before, b"t%d" % before, before,
                         120, state, b"t%d" % after, after, 120)

    def exec(self, thread, path):
        return self.pack("HBBiIi", 21, 0, 0, thread, len(
            path) + 1 << 16 | 16, thread) + path + b"\0"

    def printk(self, thread, number, text):
        return self.pack(f"HBBi{self.long * 2}i", 6, 0, 0, thread,
                         0x10, 0xABC, number) + text + b"\0"

    def head(self, kind, step):
        return self.pack("I", step << 5 | kind if self.order == "<" else kind << 27 | step)

    def page(self, *records, lost=None):
        """Each record has its time before it."""
        data, latest = b"", records[0][0]
        for time, record in records:
            step, latest = time - latest, time
            if step >> 27:
                data, step = data + self.head(30, step % 2**27) + self.pack("I", step >> 27), 0
            record += bytes(-len(record) % 4)
            data += (self.head(len(record) // 4, step) if len(record) <= 112 else
                     self.head(0, step) + self.pack("I", len(record) + 4)) + record
        flags = 0 if lost is None else 3 << 30
        return (self.pack("Q" + self.long, records[0][0], len(data) | flags) + data +
                self.pack(self.long, lost or 0)).ljust(self.PAGE_BYTES, b"\0")

    def file(self, cpus, options=()):
        """Version 6. Each CPU is a list of pages."""
        long, text = self.long_bytes, "char {}_comm[16]"
        start = b"".join([
            b"\x17\x08Dtracing6\0", bytes([self.order == ">", long]),
            self.pack("I", self.PAGE_BYTES), b"header_page\0", self.sized("Q", (
                "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                f"\tfield: local_t commit;\toffset:8;\tsize:{long};\tsigned:1;\n"
                "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
                f"\tfield: char data;\toffset:{8 + long};\tsize:{4088 - long};\tsigned:1;\n")),
            b"header_event\0", self.sized("Q", "# compressed entry header\n"), self.pack("I", 1),
            self.format("bprint", 6, [("unsigned long ip", long, 0), ("const char * fmt", long, 0),
                                      ("u32 buf[]", 0, 0)], '"%ps: %s", (void *)REC->ip, REC->fmt'),
            self.pack("I", 1), b"sched\0", self.pack("I", 2),
            self.format("sched_switch", 20, [
                (text.format("prev"), 16, 0), ("pid_t prev_pid", 4, 1), ("int prev_prio", 4, 1),
                ("long prev_state", long, 1), (text.format("next"), 16, 0),
                ("pid_t next_pid", 4, 1), ("int next_prio", 4, 1)]),
            self.format("sched_process_exec", 21, [("__data_loc char[] filename", 4, 0),
                                                   ("pid_t pid", 4, 1)],
                        '"filename=%s", __get_str(filename)'),
            self.sized("I", ""), self.sized("I", '0xabc : "got %d of %s\\n"\n'),
            self.sized("Q", "9 worker\n"), self.pack("I", len(cpus)), b"options  \0",
            *(self.pack("HI", number, len(data)) + data for number, data in options), bytes(2),
            b"flyrecord\0"])
        offset = first = -(-(len(start) + 16 * len(cpus)) // self.PAGE_BYTES) * self.PAGE_BYTES
        for pages in cpus:
            start += self.pack("QQ", offset, len(pages) * self.PAGE_BYTES)
            offset += len(pages) * self.PAGE_BYTES
        return start.ljust(first, b"\0") + b"".join(b"".join(pages) for pages in cpus)

    def sample(self, **options):
        return self.file([
            [self.page((1000, self.switch(0, 9)), (1500, self.exec(9, b"/bin/" + b"x" * 200)),
                       (2 * 10**9, self.printk(9, -3, b"five"))),
             self.page((3 * 10**9, self.switch(9, 0)))],
            [], [self.page((1200, self.switch(0, 11)), (4 * 10**9, self.switch(11, 0, 0)))]],
            **options)


def as_version_7(source, target, compression):
    run("trace-cmd", "convert", "-i", source, "-o", target, "--file-version=7",
        f"--compression={compression}")
    return target
