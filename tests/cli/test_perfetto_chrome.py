"""The two timelines, which show the same tracks and marks."""
import struct

import pytest

from conftest import zip_equal
from converting import convert
from exports import DOUBLE, declare, each_family, nested_trace, random_trace, trace_of
from heph_packets import span, write_heph
from modmed_files import event as logged, save, to_json
from timelines import READERS, UNENDED, Count, Track, read_perfetto
from traces import CLOCKLESS, EPOCH_NS, ctf1, event, note, packet, read, write

OWNER = "context := struct { i32 vpid; i32 vtid; string procname; };"


@pytest.fixture(params=READERS)
def target(request):
    return request.param


@pytest.fixture
def export(target, tmp_path):
    """Gives the marks, the counts and the warnings."""
    def run(source, *words, **options):
        warnings = convert(source, tmp_path / "out", target, "--force", *words, **options)
        return *READERS[target](tmp_path / "out"), warnings
    return run


def owned(number, ticks, pid=10, tid=11, name=b"worker", payload=b""):
    return event(number, ticks, struct.pack("<ii", pid, tid) + name + b"\0" + payload)


def as_shown(value, target, has_labels):
    """Perfetto gets an enumeration as text."""
    if isinstance(value, list):
        return [as_shown(item, target, has_labels) for item in value]
    if not isinstance(value, dict):
        return value
    if "labels" in value and has_labels and target == "perfetto":
        labels = "|".join(value["labels"])
        return f"{labels} ({value['value']})" if labels else str(value["value"])
    return {name: as_shown(item, target, has_labels) for name, item in value.items()}


@each_family
def test_marks_have_the_values_of_the_model(export, target, tmp_path, make):
    source = random_trace(make, tmp_path)
    marks = [mark for mark in export(source)[0] if mark.track.process != "losses"]
    for mark, item in zip_equal(marks, read(source)[0]):
        assert mark[:3] == (item["time"], item.get("duration"), item["name"])
        assert {name: value for name, value in mark.arguments.items() if "." not in name} == (
            as_shown(item["fields"], target, source.is_dir()))
        assert mark.arguments.get("event.level") == item.get("level")
        assert mark.arguments.get("event.message") == item.get("message")
        assert mark.arguments.get("context.task") == item["context"].get("task")


def test_variants_and_long_arguments(export, target, tmp_path):
    source = nested_trace(tmp_path / "in")
    for mark, item in zip_equal(export(source)[0], read(source)[0]):
        assert mark.arguments == as_shown(item["fields"], target, True) | {"context.cpu_id": 0}
    sizes = [*range(100, 135), 16_380, 3_000_000]
    source = write(tmp_path / "long", s=packet([note(size, b"x" * size) for size in sizes]))
    assert [mark.arguments["text"] for mark in export(source)[0]] == ["x" * n for n in sizes]


def test_tracks_are_processes_and_threads_with_their_latest_names(export, tmp_path):
    source = write(tmp_path / "in", ctf1(more=declare("e", "", more=OWNER)), s=packet([
        owned(2, 1, 10, 10, b"sh"), owned(2, 2, 10, 11), owned(2, 3, 10, 10, b"shop"),
        owned(2, 4, 20, 20, b"other"), 5]))
    *threads, stream = [mark.track for mark in export(source)[0]]
    main = Track(10, "shop", 10, "shop")
    assert threads == [main, Track(10, "shop", 11, "worker"), main, Track(20, "other", 20, "other")]
    assert (stream.process, stream.name) == (str(source), "s")


def test_traces_do_not_share_a_process(export, tmp_path):
    for uuid, host in enumerate(["a", "b", "a"]):
        write(tmp_path / f"in/{uuid}",
              ctf1(uuid, env={"hostname": host}, more=declare("e", "", more=OWNER)),
              s=packet([owned(2, uuid)], uuid=uuid))
    first, second, third = [mark.track for mark in export(tmp_path / "in")[0]]
    assert first.pid == 10 and len({first.pid, second.pid, third.pid}) == 3
    assert len({first.tid, second.tid, third.tid}) == 3


def test_slices_that_overlap_get_tracks_of_their_own(export, tmp_path):
    spans = [(0, 100), (10, 50), (20, 70), (30, 40), (50, 100), (60, 120), (100, 100), (100, 130)]
    spans += [(200 + n, 400 + n) for n in range(100)]
    source = write_heph(tmp_path / "in", *(
        span(*pair, counter=at) for at, pair in enumerate(spans)),
        span(600, 700, substream=7, counter=len(spans)))
    marks = export(source)[0]
    assert sorted((mark.time, mark.time + mark.duration) for mark in marks) == [*spans, (600, 700)]
    assert [mark.track.name.removeprefix("thread 0") for mark in [*marks[:6], marks[-1]]] == [
        "", "", ", overlap 1", "", "", ", overlap 2", ", tasks 1"]
    assert marks[-1].arguments["context.substream_id"] == 7


def test_pairs_fold_and_a_begin_may_never_end(export, tmp_path):
    classes = "".join(
        declare(f"app:job_{phase}", "", number, f'model.emf.uri = "spur:1?phase={phase}"; {OWNER}')
        for number, phase in [(2, "begin"), (3, "end")])
    classes += declare("syscall_entry_read", "", 4, OWNER)
    classes += declare("syscall_exit_read", "u8 ret;", 5, OWNER)
    source = write(tmp_path / "in", ctf1(more=classes), s=packet([
        owned(3, 1), owned(2, 2), owned(2, 3), owned(4, 4), owned(5, 6, payload=b"\1"),
        owned(3, 9), owned(4, 10)]))
    marks, _, warnings = export(source)
    assert [(mark.time - EPOCH_NS, mark.duration, mark.name) for mark in marks] == [
        (1, None, "app:job_end"), (2, UNENDED, "app:job"), (3, 6, "app:job"), (4, 2, "read"),
        (10, UNENDED, "read")]
    assert {mark.track.name for mark in marks} == {"worker"} and "end spans" in warnings[0]


def test_only_measurements_become_counters(export, tmp_path):
    classes = declare("app:reply", f"u8 size; {DOUBLE} load; i8 queue_depth;", 2, OWNER)
    classes += declare("app:gauge", "u8 task_id; u64 free; enum : u8 { a } state;", 3, OWNER)
    source = write(tmp_path / "in", ctf1(more=classes), s=packet([
        owned(2, 1, payload=struct.pack("<Bdb", 1, 0.5, -3)),
        owned(2, 2, pid=20, payload=struct.pack("<Bdb", 1, float("nan"), 4)),
        owned(3, 3, payload=struct.pack("<BQB", 1, 2**63, 0))]))
    marks, counts, _ = export(source)
    assert len(marks) == 3 and counts == [
        Count(EPOCH_NS + 1, "app:reply.load", 10, 0.5),
        Count(EPOCH_NS + 1, "app:reply.queue_depth", 10, -3),
        Count(EPOCH_NS + 2, "app:reply.queue_depth", 20, 4),
        Count(EPOCH_NS + 3, "app:gauge.free", 10, 2**63)]


def test_counters_and_interned_names_are_limited(tmp_path):
    names = [f"e{at} %s" for at in range(300)] + ["long " * 60 + "%s"]
    source = save(tmp_path, to_json([logged(at, name, 0.5) for at, name in enumerate(names)]))
    [warning] = convert(source, tmp_path / "out", "perfetto")
    marks, counts = read_perfetto(tmp_path / "out")
    assert [mark.name for mark in marks] == names and len(counts) == 256 and "256" in warning


def test_losses_and_damage_are_marked(export, tmp_path):
    source = write(tmp_path / "in", s=[
        packet([1, 2]), packet([7, event(9, 8, b"")], sequence=1, discarded=5)])
    lost, damage = [mark for mark in export(source, status=1)[0] if mark.track.process == "losses"]
    assert lost[:3] == (EPOCH_NS + 2, 6, "lost events") and lost.arguments["count"] == 5
    assert lost.track.name == "s" and damage.name == "damaged input"


def test_times_that_are_missing_or_negative(export, target, tmp_path):
    marks, _, [warning] = export(write(tmp_path / "in", CLOCKLESS, s=b"\1\2"))
    assert [mark.time for mark in marks] == [0, 1000] and "no clock" in warning
    source = trace_of(tmp_path / "early", "", [b"", b""])
    marks, _, warnings = export(source, "--clock-offset=-1700000001")
    first = 0 if target == "perfetto" else -10**9
    assert [mark.time for mark in marks] == [first, first + 1]
    assert len(warnings) == (target == "perfetto")
