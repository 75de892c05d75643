"""What the viewer's timeline draws, against traces whose truth is known."""
import random
import signal
import struct

import pytest

import heph_packets
import querying
from following import Live, append
from querying import at
from scheduling import DEAD, Script, Simulation
from traces import EPOCH_NS, HEAD, event, packet, packets, patched, report, write
from viewing import BLOCKED, LOOSE, RUNNABLE, RUNNING, STAY, viewing


def covered(row, lane, pixel_ns):
    """The time for which a lane is painted."""
    return (sum(length for _, length, own, _, _ in row["spans"] if own == lane)
            + sum(width * percent / 100 * pixel_ns
                  for _, width, own, _, percent in row["shares"] if own == lane))


def test_a_pixel_shows_its_true_share(tmp_path):
    script = Script()
    for start in range(0, 2_000_000, 1000):
        script.wake(start, 5).switch(start + 20, 5).switch(start + 90, 0)
    with viewing(tmp_path, script.write(tmp_path / "t")) as viewer:
        viewer.summarised()
        rows = viewer.picture(begin=EPOCH_NS, end=EPOCH_NS + 999_999, width=100)
        assert rows["CPU 0"]["shares"] == [(0, 100, STAY, "t5 5", 7)]
        assert [(lane, percent) for _, _, lane, _, percent in rows["t5 5"]["shares"]] == [
            (RUNNING, 7), (RUNNABLE, 2), (BLOCKED, 91)]


@pytest.mark.parametrize("seed", range(3))
def test_the_states_are_those_of_spur_threads(tmp_path, seed):
    trace = Simulation(seed, steps=400).write(tmp_path / "t")
    expected = report("threads", trace)
    with viewing(tmp_path, trace) as viewer:
        info = viewer.summarised()
        pixel_ns = (info["end"] - info["begin"] + 1) / 8000
        rows = viewer.picture(width=8000)
        for thread in expected["threads"]:
            row = rows[f"{thread['name']} {thread['thread']}"]
            for state, lane in ("running", RUNNING), ("runnable", RUNNABLE), ("blocked", BLOCKED):
                assert covered(row, lane, pixel_ns) == pytest.approx(thread[state], rel=0.01,
                                                                     abs=pixel_ns / 4)
        for cpu in expected["cpus"]:
            assert covered(rows[f"CPU {cpu['cpu']}"], STAY, pixel_ns) == pytest.approx(
                cpu["busy"], rel=0.01)


def test_a_wait_names_its_waker_and_a_thread_takes_its_open_spans_with_it(tmp_path):
    script = Script().switch(0, 5).begin(10).switch(20, 6).wake(50, 5).switch(60, 5)
    script.switch(70, 6, DEAD).switch(900, 0)
    with viewing(tmp_path, script.write(tmp_path / "t")) as viewer:
        viewer.summarised()
        rows = viewer.rows()
        (wait,) = viewer.ask("drawn", row=rows["t5 5"]["key"], lane=BLOCKED)["spans"]
        assert (wait["name"], wait["time"], wait["duration"], wait["end_row"]) == (
            "thread", EPOCH_NS + 20, 30, rows["t6 6"]["key"])
        assert viewer.drawn_spans() == {"t5 5": [(10, 60, 0, "app:job", True)]}


def test_the_recorder_is_not_taken_for_the_traced_program(tmp_path):
    classes = {**querying.CLASSES, "process_tree": ("", [("i32", "pid"), ("i32", "tid")])}
    trace = querying.make(tmp_path / "t", [at(0, "process_tree", 100, 2),
                                           at(9, "shop:lock_begin", thread=2)], classes=classes)
    with viewing(tmp_path, trace) as viewer:
        viewer.summarised()
        assert [row["thread"] for row in viewer.rows().values() if "is_traced" in row] == [2]


def test_spans_that_overlap_get_lanes_of_their_own(tmp_path):
    chance, records = random.Random(1), []
    for number in range(200):
        records += [at(10 * number, "shop:request", number, "/", 0),
                    at(10 * number + chance.randrange(5, 90), "shop:reply", number, 0, 0, thread=2)]
    trace = querying.make(tmp_path / "t", sorted(records))
    with viewing(tmp_path, trace, "--pair=shop:request,shop:reply", "--key=id") as viewer:
        viewer.summarised()
        spans = sorted(viewer.drawn_spans(width=4000)["thread 1"], key=lambda span: span[2])
        assert len(spans) == 200 and spans[0][2] == LOOSE
        assert all(a[2] < b[2] or a[0] + a[1] <= b[0] for a, b in zip(spans, spans[1:]))
        (first,) = viewer.ask("drawn", row=viewer.rows()["thread 1"]["key"], end=EPOCH_NS)["spans"]
        assert first["end_row"] == viewer.rows()["thread 2"]["key"]


def test_tasks_need_no_more_rows_than_are_open_at_once(tmp_path):
    spans = [(100 * n + 10 * child, 100 * n + (250 if not child else 10 * child + 5), n + 1)
             for n in range(3000) for child in range(3)]
    trace = heph_packets.write_heph(tmp_path / "t", *(
        heph_packets.span(begin, end, substream=task, counter=number)
        for number, (begin, end, task) in enumerate(sorted(spans, key=lambda span: span[1]))))
    with viewing(tmp_path, trace) as viewer:
        viewer.summarised()
        assert [(row["levels"], row["loose"]) for row in viewer.rows().values()
                if "slot" in row] == [(2, 0)] * 3


def test_begins_whose_ends_were_lost_do_not_bury_the_nesting(tmp_path):
    records = [at(time, "shop:lock_begin") for time in range(60)]
    records += [at(100, "shop:query_begin", 1), at(110, "shop:query_begin", 2),
                at(120, "shop:query_end"), at(130, "shop:query_end"), at(140, "sched_wakeup", 1),
                at(150, "sched_wakeup", 1)]
    with viewing(tmp_path, querying.make(tmp_path / "t", records, each=65, discarded=9)) as viewer:
        assert viewer.summarised()["open"] == 60
        assert [span[:3] for span in viewer.drawn_spans()["thread 1"] if not span[4]] == [
            (100, 30, 0), (110, 10, 1)]


def test_damage_has_its_own_stream_and_its_whole_length(tmp_path):
    stream = packets(range(0, 900, 100), 3)
    trace = write(tmp_path / "t", s0=packet([1, 2], stream=1),
                  s1=[stream[0], patched(stream[1], HEAD.size, b"c"), stream[2]])
    with viewing(tmp_path, trace) as viewer:
        viewer.summarised()
        answer = viewer.ask("overview")
        (gap,) = answer["gaps"]
        assert answer["lanes"][gap["lane"]]["label"] == gap["stream"] == "s1"
        assert gap["begin"] <= EPOCH_NS + 300 and gap["end"] >= EPOCH_NS + 500


def test_paths_of_the_state_are_rows(tmp_path):
    trace = querying.make(tmp_path / "t", [at(0, "shop:login", 1, "ann"),
                                           at(50, "shop:login", 1, "bo"), at(90, "shop:lock_end")])
    with viewing(tmp_path, trace, "--path=user*") as viewer:
        viewer.summarised()
        assert [span[:4] for span in viewer.picture()["user[1]/name"]["spans"]] == [
            (0, 50, STAY, "ann"), (50, 40, STAY, "bo")]


def grow(folder, live, rounds):
    """Gives the count of events after each round. A lock stays open, and queries straddle."""
    classes = {name: form for name, form in querying.CLASSES.items() if "shop" in name}
    ids = {name: querying.FIRST_ID + number for number, name in enumerate(classes)}
    write(folder, querying.metadata(classes, True))
    for number in range(rounds):
        start, owner = 1000 * number, struct.pack("<ii", 100, 1)
        events = [event(ids["shop:query_end" if number else "shop:lock_begin"], start + 1, owner)]
        for time in range(start + 10, start + 900, 100):
            events += [event(ids["shop:query_begin"], time, owner + bytes(4)),
                       event(ids["shop:query_end"], time + 20 + number, owner)]
        events.append(event(ids["shop:query_begin"], start + 950, owner + bytes(4)))
        append(folder / "cpu0", packet(events, sequence=number, uuid=0))
        live.mark(start + 999)
        yield 20 * (number + 1)


def test_a_trace_that_grew_looks_as_it_does_when_whole(tmp_path):
    live, versions = Live(tmp_path / "t"), []
    with viewing(tmp_path, "--follow", tmp_path / "t") as viewer:
        for count in grow(tmp_path / "t", live, 8):
            info = viewer.until(lambda info: info["events"] == count and info["percent"] == 100
                                and info["end"] > EPOCH_NS + 50 * count - 100)
            assert (info["open"], info["complete"]) == (2, True)
            versions.append(info["rows_version"])
        followed = viewer.picture(width=4000), viewer.ask("spans")
        viewer.process.send_signal(signal.SIGINT)
        viewer.process.wait()
    # A summary that is made afresh has rows of another version.
    assert len({*versions[2:]}) == 1 and viewer.complaints.count("\n") == 1
    live.end()
    with viewing(tmp_path, tmp_path / "t") as viewer:
        viewer.summarised()
        assert viewer.picture(width=4000)["thread 1"] == followed[0]["thread 1"]
        assert viewer.ask("spans") == followed[1]
