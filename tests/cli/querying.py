"""Traces for the tests of filters, statistics, spans and state."""
import json
import struct

from conftest import zip_equal
from traces import ctf1, event, packet, write

# name: (attributes, fields as (type, name)). Every class has the context that CONTEXT gives.
CLASSES = {
    "shop:request": ("loglevel = 6;", [("u64", "id"), ("string", "path"), ("i32", "size")]),
    "shop:reply": ("loglevel = 4;", [("u64", "id"), ("status", "status"), ("f32", "load")]),
    "shop:query_begin": ('model.emf.uri = "spur:1?phase=begin";', [("u32", "rows")]),
    "shop:query_end": ('model.emf.uri = "spur:1?phase=end";', []),
    "shop:lock_begin": ('model.emf.uri = "spur:1?phase=begin";', []),
    "shop:lock_end": ('model.emf.uri = "spur:1?phase=end";', []),
    "shop:log": ('model.emf.uri = "spur:1?format=retry%20%25d%20of%20%25s&file=a.c&line=7'
                 '&function=main&later=1";', [("i32", "count"), ("string", "what")]),
    "shop:peer": ("", [("address", "peer"), ("string", "name"), ("f64", "weight")]),
    "shop:login": ('model.emf.uri = "spur:1?state=user%5Bfield/id%5D/name%3Dfield/name";',
                   [("u64", "id"), ("string", "name")]),
    "sched_switch": ("", [("string", "prev_comm"), ("i32", "prev_tid"), ("i64", "prev_state"),
                          ("string", "next_comm"), ("i32", "next_tid")]),
    "sched_wakeup": ("", [("i32", "tid")]),
    "sched_process_free": ("", [("i32", "tid")]),
    "syscall_entry_read": ("", [("i32", "fd")]),
    "syscall_exit_read": ("", [("i64", "ret")]),
    "lttng_ust_cyg_profile:func_entry": ("", [("u64", "addr")]),
    "lttng_ust_cyg_profile:func_exit": ("", [("u64", "addr")]),
}
TYPES = """
typealias floating_point { exp_dig = 8; mant_dig = 24; align = 8; } := f32;
typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := f64;
typealias enum : u8 { OK = 0, FAIL = 1 ... 3, FATAL = 3 } := status;
typealias struct { u8 addr[4]; u16 port; } := address;
"""
CODES = {"u32": "I", "i32": "i", "u64": "Q", "i64": "q", "f32": "f", "f64": "d", "status": "B"}
CONTEXT = "context := struct { i32 vpid; i32 vtid; };"
FIRST_ID = 10


def metadata(classes, has_threads, env=None, uuid=0):
    return ctf1(uuid, env=env, more=TYPES + "".join(
        f'event {{ name = "{name}"; id = {FIRST_ID + number}; {attributes} '
        f"{CONTEXT * has_threads} fields := struct {{ "
        + "".join(f"{kind} {field}; " for kind, field in fields) + "}; };\n"
        for number, (name, (attributes, fields)) in enumerate(classes.items())))


def encode(kind, value):
    if kind == "string":
        return value.encode() + b"\0"
    if kind == "address":
        return struct.pack("<4BH", *value)
    return struct.pack("<" + CODES[kind], value)


def at(time, name, *values, thread=1, cpu=0, process=100):
    return time, name, values, thread, cpu, process


def make(directory, records, each=50, discarded=0, has_threads=True, classes=CLASSES, env=None,
         uuid=0):
    """The last packet of CPU 0 reports the discarded events."""
    ids = {name: FIRST_ID + number for number, name in enumerate(classes)}
    streams = {}
    for time, name, values, thread, cpu, process in records:
        body = struct.pack("<ii", process, thread) * has_threads + b"".join(
            encode(kind, value) for (kind, _), value in zip_equal(classes[name][1], values))
        streams.setdefault(cpu, []).append(event(ids[name], time, body))
    return write(directory, metadata(classes, has_threads, env, uuid), **{
        f"cpu{cpu}": [
            packet(events[start:start + each], stream=cpu, sequence=start // each, uuid=uuid,
                   discarded=discarded * (cpu == 0 and start + each >= len(events)))
            for start in range(0, len(events), each)]
        for cpu, events in streams.items()})


def write_modmed(path, *events):
    """Each event is its format, its arguments and any more items. They are a second apart."""
    path.write_text(json.dumps([
        {"_elapsed_s": number, "_timestamp": "2024-01-01T00:00:00+00:00", "_format": form,
         "_args": arguments, **(more[0] if more else {})}
        for number, (form, arguments, *more) in enumerate(events)]))
    return path


def nearest_rank(values, tenths_of_percent):
    return sorted(values)[-(-len(values) * tenths_of_percent // 1000) - 1]


def summary_of(values):
    ranks = {"p50": 500, "p90": 900, "p99": 990, "p99.9": 999}
    return {"min": min(values), "max": max(values),
            **{name: nearest_rank(values, rank) for name, rank in ranks.items()}}
