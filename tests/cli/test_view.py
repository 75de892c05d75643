"""The server of spur view: its guards, and that its answers are those of the commands."""
import io
import os
import random
import socket
import tarfile
import time
from pathlib import Path

import pytest

import heph_packets
import querying
from conftest import ROOT
from converting import STORED
from following import Live, append
from querying import at
from traces import (CLOCKLESS, CONTENT_BITS_AT, EPOCH_NS, HEAD, packet, packets, patched, read,
                    report, tick, write)
from viewing import STAY, groups, viewing


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    chance, records = random.Random(1), []
    for n in range(300):
        start, thread = 1000 * n, 1 + n % 3
        where = {"thread": thread, "cpu": n % 2}
        records += [at(start, "shop:request", n, "/", n % 50, **where),
                    at(start, "shop:query_begin", n, **where),
                    at(start + 10, "shop:lock_begin", **where),
                    at(start + 20, "shop:lock_end", **where),
                    at(start + chance.randrange(30, 900), "shop:query_end", **where),
                    at(start + 950, "sched_switch", "", 7 + n % 2, 0, f"task{n % 4}", 7 + n % 2,
                       **where)]
    folder = tmp_path_factory.mktemp("shop")
    trace = querying.make(folder / "trace", records, discarded=4)
    with viewing(folder, trace) as viewer:
        viewer.trace, viewer.info = trace, viewer.summarised()
        yield viewer


def test_the_page_names_its_modules_and_only_the_icon_is_kept(shop):
    modules = {f"<{path.name}>; rel=modulepreload" for path in ROOT.glob("src/viewer/web/*.js")}
    assert set(shop.fetch("").getheader("Link").split(", ")) == modules
    kept = [path for path in ("", "main.js", "style.css", "icon.svg", "api/info")
            if shop.fetch(path).getheader("Cache-Control") != "no-store"]
    assert kept == ["icon.svg"]


def test_it_answers_only_its_own_page(shop):
    assert shop.parts.hostname == "127.0.0.1" and b"<canvas" in shop.fetch("").data
    assert "default-src 'self'" in shop.fetch("").getheader("Content-Security-Policy")
    wrong = "/" + "0" * 32 + "/"
    for path in "/", "/api/info", wrong, wrong + "api/info", shop.parts.path[:-2] + "/":
        assert shop.fetch(path).status == 403
    for host in "example.org", "127.0.0.1.example.org", "localhost:80@example.org", "":
        assert shop.fetch("api/info", Host=host).status == 403
    assert shop.fetch("api/info", Host="localhost:8080").status == 200
    assert shop.fetch("api/info", "POST").status == 405
    for path in "../metadata", "%2e%2e/metadata", str(shop.trace / "metadata")[1:]:
        assert shop.fetch(path).status == 404


@pytest.mark.parametrize("route, query, cause", [
    ("timeline", {"width": 0}, "width must be"),
    ("timeline", {"begin": 9, "end": 1}, "ends before"),
    ("events", {"at": "1e3"}, "at must be"), ("events", {"where": "id >"}, "column 5"),
    ("plot", {"of": "("}, "column 2"), ("download", {"to": "../x"}, "must name a format")])
def test_wrong_requests(shop, route, query, cause):
    assert cause in shop.ask(route, 400, **query)["error"]


def test_the_facts_and_the_overview(shop):
    assert [shop.info[key] for key in ("events", "spans", "discarded_events")] == [1800, 567, 4]
    assert (shop.info["first_time"], shop.info["last_time"]) == (EPOCH_NS, EPOCH_NS + 299_950)
    overview = shop.ask("overview", width=10)
    assert [sum(lane["activity"]) for lane in overview["lanes"]] == [900, 900]
    assert [gap["message"] for gap in overview["gaps"]] == ["cpu0 lost 4 events"]


def test_the_timeline_has_nested_spans(shop):
    rows = shop.picture(begin=EPOCH_NS + 4015, end=EPOCH_NS + 5014, width=1000)
    (query,), _ = read(shop.trace, "--spans", "--where=rows == 4")
    assert [span for span in rows["thread 2"]["spans"] if span[2] < STAY] == [
        (-15, query["duration"], 0, "shop:query", False), (-5, 10, 1, "shop:lock", False)]
    assert [event[:2] for event in rows["thread 3"]["events"]] == [(985, 2), (995, 1)]


def test_a_narrow_timeline_sends_only_its_pixels(shop):
    (row,) = shop.picture(width=20, rows=shop.rows()["thread 1"]["key"]).values()
    assert sum(count for _, count, _ in row["events"]) == 600
    assert row["spans"] == [] and 0 < len(row["shares"]) <= 2 * 20


@pytest.mark.parametrize("where", ["", "id % 7 == 0", "duration > 500ns"])
def test_the_table_pages_both_ways(shop, where):
    expected, _ = read(shop.trace, *[f"--where={where}"] * bool(where))
    chance, number, place = random.Random(2), 0, {}
    for _ in range(25):
        move = chance.choice([1, -1, 3, -3, 200, -90])
        move = min(move, len(expected) - 1 - number)
        page = shop.ask("events", where=where, move=move, count=5, **place)["events"]
        number = max(number + move, 0)
        assert [line["event"] for line in page] == expected[number:number + 5]
        place = {"at": page[0]["time"], "skip": page[0]["skip"]}


@pytest.mark.parametrize("where", ["", "vtid == 2"])
def test_the_figures_of_a_selection(shop, where):
    query = {"begin": EPOCH_NS + 50_000, "end": EPOCH_NS + 200_000, "where": where}
    words = [shop.trace, "--begin=+50us", "--end=+200us", *[f"--where={where}"] * bool(where)]
    assert {item["name"]: item["count"] for item in shop.ask("counts", **query)["names"]} == {
        group["by"]["name"]: group["count"] for group in report("stats", *words)["groups"]}
    expected = report("spans", "--slowest=100", *words)
    names = shop.ask("spans", **query)["names"]
    shared = ["name", "count", "total", "p50", "p90", "p99", "p99.9", "max", "exact"]
    assert [[n[key] for key in shared] for n in names] == [
        [n[key] for key in shared] for n in expected["names"]]
    for n in names:
        assert (sum(n["histogram"]), len(n["histogram"]) + 1) == (
            n["count"], len(n["histogram_edges"]))
    tail = shop.ask("slowest", name="shop:query", least=700, below=850, **query)["spans"]
    assert [(span["time"], span["duration"]) for span in tail] == [
        (span["time"], span["duration"]) for span in expected["slowest"]
        if 700 <= span["duration"] < 850] != []


def test_a_plot(shop):
    points = shop.ask("plot", of="size", begin=EPOCH_NS, end=EPOCH_NS + 99_999, width=4)["points"]
    assert groups(points, 3) == [(0, 0, 24), (1, 25, 49), (2, 0, 24), (3, 25, 49)]


def test_a_download_in_each_format(shop, tmp_path):
    for target in shop.info["formats"]:
        response = shop.fetch(f"api/download?to={target}&end={EPOCH_NS + 2000}&where=id%3E0")
        name = response.getheader("Content-Disposition").split('"')[1]
        (folder := tmp_path / target).mkdir()
        if name.endswith(".tar"):
            tarfile.open(fileobj=io.BytesIO(response.data)).extractall(folder)
        else:
            (folder / name).write_bytes(response.data)
        if target in STORED:
            assert [item["fields"]["id"] for item in read(folder)[0]] == [1, 2], target
        else:
            assert b"shop:request" in response.data, target


def test_the_summary_is_kept_until_the_trace_changes(request, tmp_path):
    trace = querying.make(tmp_path / "t", [at(1, "shop:query_begin", 1), at(9, "shop:query_end")])
    frames, files = [], []
    for turn in range(4):
        with viewing(tmp_path, trace) as viewer:
            viewer.summarised()
            frames.append(viewer.ask("timeline", width=9)["rows"])
        (kept,) = (tmp_path / "spur").glob("state-*")
        # While a file is open, no other gets its number.
        request.addfinalizer(kept.open().close)
        files.append(kept.stat().st_ino)
        if turn == 1:
            kept.write_bytes(patched(kept.read_bytes(), 60, b"\xff"))
        if turn == 2:
            querying.make(trace, [at(1, "shop:query_begin", 1), at(5, "shop:query_end")])
    assert [frame[0]["spans"][1] for frame in frames] == [8, 8, 8, 4] and frames[0] == frames[1]
    assert files[0] == files[1] != files[2] != files[3]


def write_large(folder):
    """One packet of spans is repeated; its 32-bit times serve for each multiple of 2^32."""
    metadata = querying.ctf1(more="".join(
        f'event {{ name = "s_{phase}"; id = {2 + n}; model.emf.uri = "spur:1?phase={phase}"; '
        "fields := struct { u8 v; }; };" for n, phase in enumerate(["begin", "end"]))).replace(
            "stamp timestamp;",
            "integer { size = 32; align = 8; map = clock.main.value; } timestamp;")
    body = b"".join(bytes([2 + n % 2, 0, *(n << 16).to_bytes(4, "little"), n % 251])
                    for n in range(1 << 16))
    return write(folder, metadata, s0=[
        packet([tick(0)._replace(data=body)], sequence=n, begin=n << 32, end=((n + 1) << 32) - 1)
        for n in range(50)])


def test_a_filter_on_a_live_trace_reads_only_the_view(tmp_path):
    """Counts of the whole trace would serve for only one round."""
    with viewing(tmp_path, "--follow", write_large(tmp_path / "t")) as viewer:
        info = viewer.summarised()
        query = {"begin": info["begin"] + (10 << 32), "width": 100, "where": "v == 7"}
        assert viewer.ask("timeline", **query)["is_exact"]
        assert viewer.event_counts(**query) == {"s0": 40 * 262}


def test_a_trace_too_large_to_read_for_one_view(tmp_path):
    with viewing(tmp_path, write_large(tmp_path / "t"), "--no-cache") as viewer:
        viewer.summarised()
        (row,) = viewer.picture(width=100).values()
        assert sum(count for _, count, _ in row["events"]) == 50 << 16
        assert row["shares"] == [(0, 100, 0, "s", 50)] and row["spans"] == []
        assert viewer.event_counts(width=100, where="v == 7") == {"s0": 50 * 262}
        assert groups(viewer.ask("plot", of="v", width=2)["points"], 3) == [
            (0, 0, 250), (1, 0, 250)]
        assert viewer.ask("plot", of="v", width=1, where="v < 9")["points"] == [0, 0, 8]
        assert viewer.ask("spans")["names"][0]["count"] == 25 << 16


def test_damage_is_marked_and_events_with_no_time_are_listed(tmp_path):
    stream = packets(range(9), 3)
    write(tmp_path / "t/a", s0=[stream[0], patched(stream[1], HEAD.size, b"c"), stream[2]])
    with viewing(tmp_path, tmp_path / "t") as viewer:
        assert viewer.summarised()["damaged_places"] == 1
        (gap,) = viewer.ask("overview")["gaps"]
        assert gap["is_damage"] and "ID 99" in gap["message"]
    with viewing(tmp_path, write(tmp_path / "b", CLOCKLESS, s0=bytes(range(9)))) as viewer:
        assert viewer.summarised()["begin"] is None
        page = viewer.ask("events", skip=5, move=-1, count=2)["events"]
        assert [line["event"]["fields"]["n"] for line in page] == [4, 5]


def test_the_options_of_reading_narrow_all_views(shop, tmp_path):
    words = "--event=shop:request", "--where=id > 9", "--limit=5"
    with viewing(tmp_path, shop.trace, *words) as own:
        assert own.summarised()["events"] == 5
        page = own.ask("events", where="id != 11")["events"]
        assert [line["event"]["fields"]["id"] for line in page] == [10, 12, 13, 14]


def test_it_follows(tmp_path):
    live = Live(tmp_path / "t")
    with viewing(tmp_path, "--follow", tmp_path / "t") as viewer:
        assert "Waiting" in viewer.ask("info", 503)["error"]
        write(tmp_path / "t", s0=packet([1, 2]))
        live.mark(1)
        assert viewer.until(lambda info: info["events"] == 1)["is_live"]
        append(tmp_path / "t/s1", packet([3], stream=1))
        live.end()
        assert viewer.until(lambda info: not info["is_live"])["events"] == 3


def await_threads(viewer, condition):
    deadline = time.monotonic() + 60
    while not condition(len(list(Path(f"/proc/{viewer.process.pid}/task").iterdir()))):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_requests_that_wait_for_the_pairing_are_cancelled(tmp_path):
    vast = patched(packet([], begin=0, end=9), CONTENT_BITS_AT, (8 << 38).to_bytes(8, "little") * 2)
    os.truncate(write(tmp_path / "t", s0=vast) / "s0", 1 << 38)
    with viewing(tmp_path, tmp_path / "t", "--threads=1", "--pair=app:note,x") as viewer:
        viewer.until(lambda info: info["streams"])
        await_threads(viewer, lambda count: count == 4)
        connections = [viewer.connect() for _ in range(2)]
        for connection in connections:
            connection.request("GET", viewer.parts.path + "api/spans")
        await_threads(viewer, lambda count: count == 6)
        for connection in connections:
            connection.close()
        # One may have been quicker than the summary, and then does the pairing for all.
        await_threads(viewer, lambda count: count <= 5)


def test_a_request_that_nobody_waits_for_is_cancelled(tmp_path):
    os.truncate(write(tmp_path / "t", CLOCKLESS, s0=b"") / "s0", 1 << 38)
    with viewing(tmp_path, tmp_path / "t", "--threads=1") as viewer:
        viewer.until(lambda info: info["events"])
        await_threads(viewer, lambda count: count == 4)
        connection = viewer.connect()
        connection.request("GET", viewer.parts.path + "api/events?where=n%3E0")
        await_threads(viewer, lambda count: count == 5)
        connection.close()
        await_threads(viewer, lambda count: count == 4)
    assert not list((tmp_path / "spur").iterdir())


def test_it_does_not_start_without_a_trace_or_a_port(spur, shop, tmp_path):
    assert spur("view", tmp_path, status=1).stdout == ""
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in spur(
            "view", shop.trace, "--no-cache", f"--port={taken.getsockname()[1]}", status=1).stderr


def test_a_plot_of_an_unknown_name_says_so(shop):
    answer = shop.ask("plot", of="sizr")
    assert answer["points"] == [] and "size" in answer["warnings"][0]
    assert shop.ask("plot", of="size")["warnings"] == []


def test_the_filter_takes_times_and_names_mistakes(tmp_path):
    trace = querying.make(tmp_path / "trace", [at(n, "sched_wakeup", n) for n in (5, 6, 7)])
    with viewing(tmp_path, trace) as viewer:
        viewer.summarised()
        for bound in "+1ns", "22:13:20.000000006":
            page = viewer.ask("events", where=f'time == "{bound}"')["events"]
            assert [line["event"]["fields"]["tid"] for line in page] == [6]
        [warning] = viewer.ask("events", where='event.name == "sched_wakup"')["warnings"]
        assert 'the nearest is "sched_wakeup"' in warning


def test_rows_have_the_part_of_the_name_that_tells_their_trace(tmp_path):
    for number, name in enumerate(["front", "back"]):
        (tmp_path / "all" / name / "ust").mkdir(parents=True)
        trace = querying.make(tmp_path / "all" / name / "ust/64-bit", [at(5, "sched_wakeup", 1)])
        text = (trace / "metadata").read_text()
        (trace / "metadata").write_text(text.replace("uuid = ", f"x{number} = "))
    with viewing(tmp_path, tmp_path / "all") as viewer:
        viewer.summarised()
        assert sorted((row["label"], row["trace"]) for row in viewer.ask("rows")["rows"]) == [
            ("thread 1", "back"), ("thread 1", "front")]


def test_a_clock_that_goes_back_hides_no_event_from_the_table(tmp_path):
    times = [10, 20, 30, 5, 15, 25, 40, 7]
    trace = querying.make(tmp_path / "trace", [at(time, "sched_wakeup", number)
                                               for number, time in enumerate(times)])
    for _ in "made", "cached":
        with viewing(tmp_path, trace) as viewer:
            assert sum("time goes back" in text for text in viewer.summarised()["warnings"]) == 2
            place, shown = {}, []
            for move in [0] + [1] * 7 + [-1] * 7:
                (line,) = viewer.ask("events", move=move, count=1, **place)["events"]
                place = {"at": line["time"], "skip": line["skip"]}
                shown.append(line["event"]["time"] - EPOCH_NS)
            assert shown == times + times[-2::-1]


def test_doubts_about_the_pairing_are_shown(tmp_path):
    trace = querying.make(tmp_path / "trace", [
        at(1, "shop:lock_begin"), at(2, "shop:lock_end"), at(3, "sched_wakeup", 1, cpu=1)],
        has_threads=False)
    for _ in "made", "cached":
        with viewing(tmp_path, trace) as viewer:
            viewer.summarised()
            viewer.ask("spans", where="duration > 0")
            (message,) = viewer.ask("info")["warnings"]
            assert "do not name their thread" in message


def test_the_table_goes_back_into_events_with_no_time(tmp_path):
    write(tmp_path / "t/a", CLOCKLESS, s0=bytes(range(9)))
    write(tmp_path / "t/b", s0=packet([20, 21]))
    with viewing(tmp_path, tmp_path / "t") as viewer:
        viewer.summarised()
        page = viewer.ask("events", at=EPOCH_NS + 21, move=-3, count=4)["events"]
        assert [line["event"]["fields"]["n"] for line in page] == [7, 8, 20, 21]
        assert viewer.ask("events", where="n < 4", skip=99)["last"] == {"time": None, "skip": 3}


def test_a_part_of_the_timeline_leads_to_its_own_event(shop):
    def located(**query):
        place = shop.ask("locate", **query)["place"]
        (line,) = shop.ask("events", at=place["time"], skip=place["skip"], count=1)["events"]
        return line["event"]["time"] - EPOCH_NS, line["event"]["name"]

    wide = {"begin": EPOCH_NS, "end": EPOCH_NS + 9000}
    assert located(**wide) == (0, "shop:request")
    second, third = (shop.rows()[f"thread {number}"]["key"] for number in (2, 3))
    assert located(**wide, row=third, name="shop:lock_end") == (2020, "shop:lock_end")
    assert located(**wide, row=second, name="shop:query") == (1000, "shop:query_begin")
    assert located(**wide, of="size * 2", value=14) == (7000, "shop:request")
    assert located(begin=EPOCH_NS + 500, end=EPOCH_NS + 9000, of="duration", value=10) == (
        1010, "shop:lock_begin")
    assert shop.ask("locate", **wide, row=second, where="vtid == 1")["place"] is None


def test_the_timeline_and_the_plots_obey_the_filter(shop):
    assert {label: count for label, count in shop.event_counts(where="size == 7").items()
            if count} == {"thread 1": 2, "thread 2": 2, "thread 3": 2}
    assert shop.ask("plot", of="id", where="size == 7", width=1)["points"] == [0, 7, 257]


@pytest.mark.parametrize("option", ["--event=*_end", "--where=rows > 5", "--where=duration > 500ns",
                                    "--begin=+4015ns", "--spans", "--limit=0"])
def test_the_summary_counts_the_events_that_an_option_selects(shop, tmp_path, option):
    count = len(read(shop.trace, option)[0])
    with viewing(tmp_path, shop.trace, option) as viewer:
        assert viewer.summarised()["events"] == viewer.ask("counts")["events"] == count


def test_options_that_have_no_effect_are_named(shop, tmp_path):
    with viewing(tmp_path, shop.trace, "--pair=shop:request,repl", "--event=query") as viewer:
        assert [text.split('"')[1]
                for text in viewer.summarised()["warnings"][:2]] == ["repl", "query"]
    with viewing(tmp_path, write(tmp_path / "t", CLOCKLESS, s0=b"abc"), "--limit=1") as viewer:
        assert "--limit is not applied" in viewer.summarised()["warnings"][0]


def test_a_file_keeps_the_address_for_later_runs(spur, shop, tmp_path):
    path, urls = tmp_path / "address", []
    for _ in range(2):
        with viewing(tmp_path, shop.trace, "--address-file", path) as viewer:
            assert viewer.summarised()["events"] == 1800
            urls.append(viewer.url + "\n")
    assert urls == [path.read_text()] * 2 and path.stat().st_mode & 0o777 == 0o600
    for mode, cause in (0o644, "only you"), (0o600, "no address"):
        path.write_text("notes")
        path.chmod(mode)
        assert cause in spur("view", shop.trace, "--address-file", path, status=1).stderr
        assert path.read_text() == "notes"


def test_open_spans_are_drawn_and_doubtful_ones_only_counted(tmp_path):
    trace = querying.make(tmp_path / "t", [
        at(0, "shop:lock_begin"), at(10, "shop:query_begin", 1), at(20, "shop:query_end"),
        at(30, "shop:query_begin", 1), at(90, "shop:query_end")], each=4, discarded=2)
    with viewing(tmp_path, trace) as viewer:
        viewer.summarised()
        assert viewer.drawn_spans() == {
            "thread 1": [(0, 90, 0, "shop:lock", True), (10, 10, 1, "shop:query", False)]}
        info = viewer.ask("info")
        assert [info[key] for key in ("events", "spans", "open", "doubtful")] == [5, 1, 1, 1]
        assert [span["duration"] for span in viewer.ask("slowest")["spans"]] == [10]
        assert [(span["name"], span["duration"]) for span in viewer.ask("open")["spans"]] == [
            ("shop:lock", 90)]


def test_tasks_take_turns_on_their_rows(tmp_path):
    trace = heph_packets.write_heph(tmp_path / "t", *(
        heph_packets.span(10 * n, 10 * n + 15, substream=n + 1, counter=n) for n in range(4)))
    with viewing(tmp_path, trace) as viewer:
        viewer.summarised()
        assert {label: [span[0] for span in spans]
                for label, spans in viewer.drawn_spans().items()} == {
            "thread 0, tasks 1": [0, 20], "thread 0, tasks 2": [10, 30]}


def test_switches_give_events_their_rows_and_filters_their_threads(tmp_path):
    trace = querying.make(tmp_path / "t", [
        at(0, "sched_switch", "idle", 0, 0, "a", 5), at(10, "syscall_entry_read", 3),
        at(20, "sched_switch", "a", 5, 1, "b", 6), at(30, "syscall_entry_read", 4),
        at(40, "syscall_exit_read", -1), at(50, "sched_switch", "b", 6, 1, "a", 5),
        at(90, "syscall_exit_read", 7)], has_threads=False)
    with viewing(tmp_path, trace) as viewer:
        viewer.summarised()
        spans = viewer.drawn_spans()
        assert (spans["a 5"], spans["b 6"]) == (
            [(10, 80, 0, "read", False)], [(30, 10, 0, "read", False)])
        assert viewer.event_counts() == {"CPU 0": 0, "idle 0": 1, "a 5": 3, "b 6": 3}
        keys = {row["key"]: label for label, row in viewer.rows().items()}
        assert "".join(keys[line["row"]][0] for line in viewer.ask("events")["events"]) == "iaabbba"
        for where, count in [("event.thread == 6", 3), ('event.thread_name == "idle"', 1),
                             ("event.end.ret < 0", 1)]:
            assert viewer.ask("counts", where=where)["events"] == count


def test_the_scheduler_names_the_threads(tmp_path):
    trace = querying.make(tmp_path / "t", [
        at(1, "sched_switch", "sh", 1, 0, "make", 2, thread=1),
        at(5, "sched_switch", "cc", 2, 0, "sh", 1, thread=2), at(9, "sched_wakeup", 1, thread=3)])
    with viewing(tmp_path, trace) as viewer:
        viewer.summarised()
        assert {*viewer.rows()} == {"CPU 0", "sh 1", "cc 2", "thread 3"}
