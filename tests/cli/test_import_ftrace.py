"""Reading trace-cmd's files, beside trace-cmd itself."""
import json
import re
import struct

import pytest

from conftest import run
from foreign_files import Kernel, as_version_7, outline, read
from traces import report

KERNELS = [Kernel(), Kernel("<", 4), Kernel(">", 8), Kernel(">", 4)]
OUTLINE = [("sched_switch", 1000, None), ("sched_switch", 1200, None),
           ("sched_process_exec", 1500, None), ("ftrace_bprint", 2 * 10**9, None),
           ("sched_switch", 3 * 10**9, None), ("sched_switch", 4 * 10**9, None)]


@pytest.fixture
def make(tmp_path):
    def write(data, compression=None):
        (tmp_path / "6.dat").write_bytes(data)
        return (as_version_7(tmp_path / "6.dat", tmp_path / "7.dat", compression) if compression
                else tmp_path / "6.dat")
    return write


def reported(path):
    """The CPU, time and thread of each event."""
    text = run("trace-cmd", "report", "-t", path).stdout
    return [(int(cpu), int(time.replace(".", "")), int(thread))
            for thread, cpu, time in re.findall(r"-(\d+) +\[(\d+)\] +([\d.]+):", text)]


def places(path):
    return [(event["context"]["cpu_id"], event["time"], event["context"]["vtid"])
            for event in read(path)]


@pytest.mark.parametrize("kernel, compression", [
    *((kernel, None) for kernel in KERNELS), (KERNELS[0], "none"), (KERNELS[0], "zstd")])
def test_events_have_the_names_of_a_recording(make, kernel, compression):
    path = make(kernel.sample(), compression)
    assert outline(path) == OUTLINE
    assert places(path) == reported(path)
    events = read(path)
    assert events[1]["fields"] == {"prev_comm": "t0", "prev_tid": 0, "prev_prio": 120,
                                   "prev_state": 1, "next_comm": "t11", "next_tid": 11,
                                   "next_prio": 120}
    assert events[2]["fields"] == {"filename": "/bin/" + "x" * 200, "tid": 9}
    assert events[3]["message"] == "got -3 of five"
    assert report("check", path)["complete"]


@pytest.mark.parametrize("option", [
    (1, b"0x3b9aca00\0"), (7, b"-500\0"), (14, struct.pack("<IIQ", 3, 1, 0))])
def test_options_that_move_the_times(make, option):
    path = make(Kernel().sample(options=[option]))
    assert places(path) == reported(path) != places(make(Kernel().sample()))


def test_threads_have_names_with_no_switches(make):
    kernel = Kernel()
    path = make(kernel.file([[kernel.page((5, kernel.exec(9, b"a")))]]))
    assert len(read(path, '--where=event.thread_name == "worker"')) == 1


def test_lost_events(make):
    kernel = Kernel()
    path = make(kernel.file([
        [kernel.page((10, kernel.switch(0, 9))), kernel.page((50, kernel.switch(9, 0)), lost=7)],
        [kernel.page((30, kernel.switch(0, 8)), lost=2)]]))
    assert [(line["time"], line["end"], line["count"]) for line in read(path, "--losses")
            if "loss" in line] == [(10, 50, 7), (10, 30, 2)]
    path = make(kernel.file([[kernel.page((10, kernel.exec(9, b"a")), (20, kernel.switch(9, 0)))],
                             [kernel.page((30, kernel.switch(0, 8)), lost=2)]]))
    assert report("spans", path, "--pair=sched_process_exec,sched_switch")["across_losses"] == 1


@pytest.mark.parametrize("compression", [None, "none", "zstd"])
def test_a_cut_file_gives_its_whole_events(spur, make, compression):
    path = make(Kernel().sample(), compression)
    whole = path.read_bytes()
    last_page = whole.rindex(b"\x28\xb5\x2f\xfd", 0, len(whole) // 4096 * 4096 + 20) if (
        compression == "zstd") else whole.index(struct.pack("<Q", 1200))
    for size, count in (last_page, 4), (last_page + 100, 6 if compression == "zstd" else 5):
        path.write_bytes(whole[:size])
        found = json.loads(spur("check", "--json", path, status=1).stdout)
        assert found["events"] >= count - (compression == "zstd") * 2 and not found["complete"]
        assert set(outline(path, status=1)) <= set(OUTLINE)
        assert compression == "zstd" or found["events"] == count
    path.write_bytes(whole[:300])
    assert "headers are cut short" in spur("check", path, status=1).stderr


def test_a_damaged_page_costs_only_itself(make):
    whole = Kernel().sample()
    at = whole.index(struct.pack("<Q", 3 * 10**9)) + 8
    assert outline(make(whole[:at] + b"\xff\xff" + whole[at + 2:]), status=1) == [
        *OUTLINE[:4], OUTLINE[5]]


def test_another_version(spur, make):
    path = make(Kernel().sample().replace(b"tracing6", b"tracing9"))
    assert "version 9" in spur("check", path, status=1).stderr
