"""Reads Perfetto's and Chrome's traces as a viewer would, into one form."""
import json
from collections import defaultdict, namedtuple
from decimal import Decimal

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# A duration is None for an instant, and UNENDED for a slice with no end.
Mark = namedtuple("Mark", "time duration name track arguments")
Count = namedtuple("Count", "time name pid value")
Track = namedtuple("Track", "pid process tid name")
# A thread's time on a CPU, and a link between two marks named "hand-over".
Stay = namedtuple("Stay", "cpu time duration name")
Link = namedtuple("Link", "from_tid from_time to_tid to_time")
UNENDED = -1

# From protos/perfetto/trace in Perfetto's repository. A star marks a repeated field.
MESSAGES = {
    "Trace": "*TracePacket packet 1",
    "TracePacket": """FtraceEventBundle ftrace_events 1,
        uint64 timestamp 8, uint32 trusted_packet_sequence_id 10,
        TrackEvent track_event 11, InternedData interned_data 12, uint32 sequence_flags 13,
        TrackDescriptor track_descriptor 60, bool first_packet_on_sequence 87""",
    "TrackEvent": """*DebugAnnotation debug_annotations 4, int32 type 9, uint64 name_iid 10,
        uint64 track_uuid 11, string name 23, int64 counter_value 30,
        double double_counter_value 44, *fixed64 flow_ids 47, *fixed64 terminating_flow_ids 48""",
    "DebugAnnotation": """uint64 name_iid 1, bool bool_value 2, uint64 uint_value 3,
        int64 int_value 4, double double_value 5, string string_value 6, uint64 pointer_value 7,
        string legacy_json_value 9, string name 10, *DebugAnnotation dict_entries 11,
        *DebugAnnotation array_values 12""",
    "InternedData": "*Name event_names 2, *Name debug_annotation_names 3",
    "Name": "uint64 iid 1, string name 2",
    "TrackDescriptor": """uint64 uuid 1, string name 2, ProcessDescriptor process 3,
        ThreadDescriptor thread 4, uint64 parent_uuid 5, CounterDescriptor counter 8,
        string description 14""",
    "ProcessDescriptor": "int32 pid 1, string process_name 6",
    "ThreadDescriptor": "int32 pid 1, int64 tid 2, string thread_name 5",
    "CounterDescriptor": "int32 type 1",
    "FtraceEventBundle": "uint32 cpu 1, *FtraceEvent event 2",
    "FtraceEvent": """uint64 timestamp 1, uint32 pid 2, SchedSwitch sched_switch 4,
        SchedWaking sched_waking 20""",
    "SchedSwitch": """string prev_comm 1, int32 prev_pid 2, int32 prev_prio 3, int64 prev_state 4,
        string next_comm 5, int32 next_pid 6, int32 next_prio 7""",
    "SchedWaking": "string comm 1, int32 pid 2, int32 prio 3, int32 target_cpu 5",
}
BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4
STATE_CLEARED, NEEDS_STATE = 1, 2


def make_trace_message():
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="trace.proto")
    for message_name, fields in MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for kind, name, number in map(str.split, fields.split(",")):
            label = field.LABEL_REPEATED if kind[0] == "*" else field.LABEL_OPTIONAL
            kind = kind.lstrip("*")
            message.field.add(name=name, number=int(number), label=label, **(
                {"type": field.TYPE_MESSAGE, "type_name": kind} if kind in MESSAGES else
                {"type": getattr(field, f"TYPE_{kind.upper()}")}))
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    descriptor = pool.FindMessageTypeByName("Trace")
    if hasattr(message_factory, "GetMessageClass"):
        return message_factory.GetMessageClass(descriptor)()
    return message_factory.MessageFactory(pool).GetPrototype(descriptor)()


def value_of(annotation, names):
    [(field, value)] = [pair for pair in annotation.ListFields() if "name" not in pair[0].name]
    if field.name == "dict_entries":
        return arguments_of(value, names)
    if field.name == "array_values":
        return [value_of(item, names) for item in value]
    return json.loads(value) if field.name == "legacy_json_value" else value


def arguments_of(annotations, names):
    return {names[item.name_iid] if item.name_iid else item.name: value_of(item, names)
            for item in annotations}


def perfetto_track(descriptors, uuid):
    own = thread = descriptors[uuid]
    while not thread.HasField("thread") and not thread.HasField("process"):
        thread = descriptors[thread.parent_uuid]
    process = descriptors[thread.parent_uuid or thread.uuid].process
    assert thread.HasField("process") or thread.thread.pid == process.pid
    return Track(process.pid, process.process_name, thread.thread.tid,
                 own.name or own.thread.thread_name)


def parse_perfetto(path):
    trace = make_trace_message()
    trace.ParseFromString(path.read_bytes())
    return trace


def read_perfetto(path):
    trace = parse_perfetto(path)
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert len(trace.SerializeToString()) == size == path.stat().st_size
    assert trace.packet[0].sequence_flags == STATE_CLEARED
    descriptors, event_names, argument_names, events = {}, {}, {}, []
    for packet in trace.packet:
        assert packet.trusted_packet_sequence_id == 1
        event_names |= {item.iid: item.name for item in packet.interned_data.event_names}
        for item in packet.interned_data.debug_annotation_names:
            argument_names[item.iid] = item.name
        if packet.HasField("track_descriptor"):
            descriptors[packet.track_descriptor.uuid] = packet.track_descriptor
        if packet.HasField("track_event"):
            event = packet.track_event
            assert event.track_uuid in descriptors
            assert not event.name_iid or packet.sequence_flags == NEEDS_STATE
            events.append((packet.timestamp, event, event.name or event_names.get(event.name_iid)))
    marks, counts, stacks = [], [], defaultdict(list)
    for time, event, name in sorted(events, key=lambda item: item[0]):
        track, stack = perfetto_track(descriptors, event.track_uuid), stacks[event.track_uuid]
        assert descriptors[event.track_uuid].HasField("counter") == (event.type == COUNTER)
        if event.type == COUNTER:
            counts.append(Count(time, track.name, track.pid,
                                event.counter_value or event.double_counter_value))
        elif event.type == END:
            at = stack.pop()
            marks[at] = marks[at]._replace(duration=time - marks[at].time)
        else:
            assert len(stack) < 255, "Perfetto drops what is deeper"
            stack += [len(marks)] * (event.type == BEGIN)
            marks.append(Mark(time, {BEGIN: UNENDED, INSTANT: None}[event.type], name, track,
                              arguments_of(event.debug_annotations, argument_names)))
    return marks, counts


def read_chrome(path):
    text = path.read_text(encoding="utf-8")
    trace, exact = json.loads(text), json.loads(text, parse_float=Decimal)["traceEvents"]
    origin, events = int(trace["otherData"]["origin_ns"]), trace["traceEvents"]
    names = {(item["pid"], item.get("tid")): item["args"].get("name")
             for item in events if item["ph"] == "M"}
    marks, counts, stacks = [], [], defaultdict(list)
    for item, times in zip(events, exact):
        if item["ph"] in "Msf":
            continue
        assert round(item["ts"] * 1000) == times["ts"] * 1000
        time, pid = origin + int(times["ts"] * 1000), item["pid"]
        if item["ph"] == "C":
            counts.append(Count(time, item["name"], pid, item["args"]["value"]))
            continue
        track = Track(pid, names[pid, None], item["tid"], names[pid, item["tid"]])
        duration = {"X": int(times.get("dur", 0) * 1000), "B": UNENDED, "I": None}[item["ph"]]
        marks.append(Mark(time, duration, item["name"], track, item["args"]))
        if item["ph"] == "X":
            stacks[track] = [end for end in stacks[track] if end > time] + [time + duration]
            assert time + duration == min(stacks[track]), "the slices of a thread must nest"
    return sorted(marks, key=lambda mark: mark.time), counts


READERS = {"perfetto": read_perfetto, "chrome": read_chrome}


def ftrace_events(path, kind):
    """Gives the CPU, the event and its details."""
    return [(packet.ftrace_events.cpu, event, getattr(event, kind))
            for packet in parse_perfetto(path).packet for event in packet.ftrace_events.event
            if event.HasField(kind)]


def read_stays(path, target):
    """Without those of idle and unknown threads, and those of no length."""
    if target == "chrome":
        return sorted(Stay(int(mark.track.name.split()[1]), *mark[:3])
                      for mark in read_chrome(path)[0] if mark.track.process == "CPUs")
    stays, running = [], {}
    for cpu, event, switch in ftrace_events(path, "sched_switch"):
        if cpu in running:
            time, last = running[cpu]
            assert last.next_pid == switch.prev_pid, "Perfetto takes this for an error"
            if event.timestamp > time and last.next_pid and last.next_comm != "unknown":
                stays.append(Stay(cpu, time, event.timestamp - time, last.next_comm))
        running[cpu] = event.timestamp, switch
    assert all(last.next_comm == "unknown" for _, last in running.values())
    return sorted(stays)


def read_links(path, target):
    ends = defaultdict(tuple)
    if target == "chrome":
        trace = json.loads(path.read_text())
        for item in trace["traceEvents"]:
            if item["ph"] in "sf":
                time = int(trace["otherData"]["origin_ns"]) + round(item["ts"] * 1000)
                ends[item["id"]] += item["tid"], time
    else:
        packets = parse_perfetto(path).packet
        tids = {item.track_descriptor.uuid: item.track_descriptor.thread.tid for item in packets}
        for packet in packets:
            for number in [*packet.track_event.flow_ids, *packet.track_event.terminating_flow_ids]:
                ends[number] += tids[packet.track_event.track_uuid], packet.timestamp
    return sorted((Link(*both) for both in ends.values()), key=lambda link: link.from_time)
