"""Real tasks in the viewer's page, which Playwright does in Chromium."""
import json
import re
import sys

import pytest

import heph_packets as heph
import querying
from browsing import EVENTS, FIRST_LEVEL, LEVEL, browser
from conftest import ROOT, run
from recording import SPUR, converse, program
from traces import BARE, EPOCH_NS, packet, read, write
from viewing import viewing

sys.path.append(str(ROOT / "bench"))
import lttng  # noqa: E402


@pytest.fixture(scope="module")
def page():
    with browser() as page:
        yield page


def test_find_the_slowest_request_in_a_trace_of_lttng(page, tmp_path):
    (tmp_path / "app.c").write_text("""
        #include <lttng/tracef.h>
        #include <lttng/tracelog.h>
        #include <unistd.h>
        int main(void) {
            for (int id = 0; id < 400; id++) {
                lttng_ust_tracef("request %d", id);
                usleep(id == 271 ? 600000 : 20);
                lttng_ust_tracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_INFO, "reply %d", id);
            }
        }""")
    run("gcc", tmp_path / "app.c", "-o", tmp_path / "app", "-llttng-ust", "-ldl")
    with lttng.daemon(tmp_path) as daemon:
        daemon.record(tmp_path / "trace", [str(tmp_path / "app")], "lttng_ust_trace*", ["vtid"])
    begin, end = read(tmp_path / "trace", '--where=msg ~ "* 271"')[0]
    with viewing(tmp_path, tmp_path / "trace", "--pair=*tracef:*,*tracelog:*") as viewer:
        page.open(viewer.url)
        page.sees(".slowest", "Slowest of 400")
        page.do("await page.locator('.histogram button:enabled').last().click()")
        page.do("await page.getByText('Slowest of 1', {exact: true}).waitFor()")
        page.click(".slowest tbody tr", f"{end['time'] - begin['time']:,} ns")
        page.sees("#lines [aria-selected=true]", "request 271")
        page.click("#tab-event")
        assert f".{begin['time'] % 10**9:09}" in page.sees("#panel", "request 271")


def test_open_the_nested_spans_of_heph(page, tmp_path):
    heph.write_heph(tmp_path / "t", heph.epoch(EPOCH_NS), *(
        heph.span(n * 1000, 9000 - n * 1000, heph.attribute("depth", heph.UNSIGNED, 2**64 - 1 - n),
                  name=name, counter=2 - n)
        for n, name in reversed([*enumerate(["task", "poll", "read"])])))
    with viewing(tmp_path, tmp_path / "t") as viewer:
        page.open(viewer.url, colorScheme="dark")
        for level, name in enumerate(["task", "poll", "read"]):
            assert f"({9000 - 2000 * level:,} ns)" in page.tip_at("thread 0", 0.5,
                                                                  FIRST_LEVEL + LEVEL * level, name)
        page.click_there()
        assert str(2**64 - 3) in page.sees("#panel", "Fields")
        assert page.do("return page.getAttribute('html', 'data-theme')") == "dark"


def test_filter_the_logs_of_modmed(page, tmp_path):
    (tmp_path / "log.json").write_text(json.dumps([{
        "_elapsed_s": n, **({} if n else {"_timestamp": "2024-01-01T00:00:00Z"}),
        "_severity": 3 if n % 100 == 42 else 6, "_format": "sample %s", "_arg_names": ["n"],
        "_args": [n]} for n in range(300)]))
    with viewing(tmp_path, tmp_path / "log.json") as viewer:
        page.open(viewer.url)
        page.sees("#lines", "sample 0")
        page.enter("#filter", "level <= && n")
        assert page.sees("#filter-fault", "expected").startswith(" " * 9 + "^")
        page.enter("#filter", "level <= 3")
        shown = page.sees("#lines", "sample 242")
        assert re.findall(r"sample (\d+)", shown) == ["42", "142", "242"]
        page.sees("#panel", "3 events in all")
        assert [json.loads(line)["fields"]["n"]
                for line in page.download(tmp_path / "saved").open()] == [42, 142, 242]
        page.enter("#filter", "n < 0")
        page.sees("#table-note", "No event matches")
        page.do("await page.fill('#filter', '')")
        page.sees("#panel", "300 events in all")


def test_the_table_and_the_filter_keep_up_with_quick_moves(page, tmp_path):
    (tmp_path / "a").write_text("".join(
        json.dumps({"time": n * 1000, "name": "a", "fields": {"n": n}}) for n in range(1, 3000)))
    settled = """await page.evaluate(() => new Promise(requestAnimationFrame));
        await page.locator("[aria-busy=true]").first().waitFor({state: "detached"})"""
    with viewing(tmp_path, tmp_path / "a") as viewer:
        page.open(viewer.url + "#view=1000000_1010000")
        page.sees("#lines tr:first-child", "1000")
        page.do("""await page.evaluate(async () => {
            const { pan } = await import("./state.js");
            pan(-5);
            await null;
            pan(5);
        })""")
        page.do(settled)
        assert "1000" in page.sees("#lines tr:first-child")
        page.do("await page.evaluate(() => { location.hash = 'view=2000000_2010000'; })")
        page.enter("#filter", "n > 2990")
        page.sees("#lines", "2995")
        page.do("await page.goBack()")
        page.sees("#lines tr:first-child", "1000")
        assert page.do("return page.inputValue('#filter')") == ""
        page.do("await page.evaluate(() => { location.hash += '&where=n%3E%3E'; })")
        page.sees("#filter-fault", "^")
        page.do(settled)
        assert page.do("return page.locator('#lines tr').count()") == 0


def test_follow_a_recording(page, tmp_path):
    command = program("writers"), "bursts", 2, 40
    with converse(SPUR, "record", "-o", tmp_path / "t", *command) as talk:
        talk.meet()
        with viewing(tmp_path, "--follow", tmp_path / "t") as viewer:
            page.open(viewer.url)
            page.sees("#banner", "Waiting")
            talk.advance()
            page.sees("#lines", "number=39")
            page.sees("#live:visible")
            talk.advance()
            page.sees("#lines", "number=79")
            talk.finish()
            page.sees("#facts", "80 events")
            page.do("await page.locator('#live').waitFor({state: 'hidden'})")
        page.sees("#banner", "spur view has ended")


def test_trace_text_stays_text(page, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    heph.write_heph(path := tmp_path / "<b>", heph.span(
        1, 900, heph.attribute(markup, heph.STRING, markup), name="<script>"))
    with viewing(tmp_path, path) as viewer:
        page.open(viewer.url)
        page.sees(".names", "<script>")
        page.tip_at("thread 0", 0.5, FIRST_LEVEL, "<script>")
        page.click("#lines tr", "<script>")
        assert page.sees("#panel", "Fields").count(markup) == 2 and page.sees("h1", "<b>")
        assert page.do("return page.locator('body :is(script, b, [onerror])').count()") == 0


def test_keys_dragging_and_the_address(page, tmp_path):
    trace = querying.make(tmp_path / "t", [
        querying.at(n * 10**6, "shop:request", n, "/", n) for n in range(2001)], discarded=7)
    with viewing(tmp_path, trace) as viewer:
        page.open(viewer.url)
        page.sees("#missing", "7 events lost")
        page.do("await page.locator('#lines tr').first().waitFor()")
        page.press(*"w" * 70)
        begin, end = map(int, re.search(r"view=(\d+)_(\d+)", page.address_with("view=")).groups())
        assert end - begin == 10 and abs(begin - EPOCH_NS - 10**9) < 100
        page.sees("#lines", "id=1001")
        page.press("e", "End")
        page.sees("#lines [aria-selected=true]", "id=2000")
        page.address_with(f"view={(EPOCH_NS + 2 * 10**9) // 100 - 1}")
        page.press("ArrowUp", "0")
        page.sees("#panel", "1999")
        page.enter("#plot", "size")
        page.do("""await page.mouse.move(190 + 109, 300); await page.mouse.down();
            await page.mouse.move(190 + 327, 300); await page.mouse.up()""")
        assert page.sees("#scope", "from").startswith("400 ms")
        counts = page.sees("#panel", "events in all")
        page.open(page.address_with("select=.*plot=size"))
        assert page.sees("#panel", counts.split("\n")[-1]) and page.label("size")


def test_an_empty_trace_says_so(page, tmp_path):
    with viewing(tmp_path, write(tmp_path / "t", s0=packet([], begin=1, end=9))) as viewer:
        page.open(viewer.url)
        page.sees("#timeline-note", "No events in view")
        page.sees("#table-note", "No events")
    with viewing(tmp_path, write(tmp_path / "u", s0=b"")) as viewer:
        page.open(viewer.url)
        page.sees("#timeline-note", "no events to show")


def test_a_click_chooses_an_event_of_its_own_row(page, tmp_path):
    crowd = [querying.at(10**9 + n, "shop:request", n, "/", 0) for n in range(100)]
    trace = querying.make(tmp_path / "t", [
        querying.at(0, "sched_wakeup", 1), *crowd,
        querying.at(10**9 + 100, "shop:request", 100, "/alone", 0, thread=2),
        querying.at(2 * 10**9, "sched_wakeup", 1)])
    with viewing(tmp_path, trace) as viewer:
        viewer.summarised()
        page.open(viewer.url)
        page.tip_at("thread 2", 0.5, EVENTS, "shop:request")
        page.click_there()
        assert "/alone" in page.sees("#lines [aria-selected=true]")


def test_times_follow_the_clock_options(page, tmp_path):
    trace = write(tmp_path / "t", s0=packet([7]))
    for options, text in [([], "07:13:20."), (["--clock-seconds"], "1700000000."),
                          (["--clock-gmt", "--clock-date"], "2023-11-14 22:13:20.")]:
        with viewing(tmp_path, trace, *options, TZ="JST-9") as viewer:
            page.open(viewer.url, timezoneId="America/Lima")
            assert page.sees("#lines td") == text + "000000007"
            page.enter("#filter", f"time == {text}000000007")
            page.sees("#scope", "filtered")
            page.sees("#panel", "1 event in all")


def test_hexadecimal_fields_stay_so(page, tmp_path):
    trace = write(tmp_path / "t", BARE + """
        typealias integer { size = 64; base = 16; } := x64;
        typealias integer { size = 8; signed = true; base = 16; } := x8;
        event { name = e; fields := struct { x64 ip; struct { x8 a[2]; u8 ip; } s; }; };
        """, s0=b"\xfe" * 8 + b"\x1f\xff\x10")
    with viewing(tmp_path, trace) as viewer:
        page.open(viewer.url)
        page.click("#lines td", "ip=0xFEFEFEFEFEFEFEFE s={a=[0x1F, -0x1] ip=16}")
        assert "0xFEFEFEFEFEFEFEFE" in page.sees("#panel", "Fields")


def test_events_with_no_times(page, tmp_path):
    trace = write(tmp_path / "t", BARE + "event { name = e; fields := struct { u16 n; }; };",
                  s0=b"".join(n.to_bytes(2, "little") for n in range(900)) + b"\0")
    with viewing(tmp_path, trace) as viewer:
        page.open(viewer.url + "#where=n<100")
        page.click("#lines td", "n=1")
        page.press("v", "End")
        page.sees("#lines [aria-selected=true]", "n=99")
        page.click("#tab-counts")
        assert page.sees("#scope:visible").startswith("The whole trace")
        page.click("#missing", "1 damaged place")
        assert "s0" in page.sees("#fault-list li")


def test_a_loss_leads_to_its_place(page, tmp_path):
    trace = querying.make(tmp_path / "t", [
        querying.at(n * 10**6, "sched_wakeup", n) for n in range(1000)], discarded=7)
    with viewing(tmp_path, trace) as viewer:
        viewer.summarised()
        page.open(viewer.url)
        page.tip_at("cpu0", 0.98, EVENTS, "lost 7 events")
        assert page.ink(*page.point("cpu0", 0.96, 5), 30, 5) > 30
        assert "lost" not in page.tip_at("thread 1", 0.98, EVENTS, "sched_wakeup")
        page.click("#missing")
        page.click("#fault-list button", "22:13:20.949000000")
        page.sees("#lines", "tid=930")


def test_slow_answers_are_shown_while_a_trace_grows(page, tmp_path):
    with viewing(tmp_path, write(tmp_path / "t", s0=packet([1, 2]))) as viewer:
        info = viewer.summarised()
        page.open(viewer.url + "icon.svg")
        page.do("""
            let generation = 0;
            await page.route("**/api/info?*", (route) => route.fulfill({
              body: info.replace("GENERATION", ++generation)}));
            await page.route("**/api/counts?*", (route) => setTimeout(() => route.continue(), 500));
            await page.goto(url)""", url=viewer.url, info=json.dumps(
                {**info, "is_live": True, "generation": "?"}).replace('"?"', "GENERATION"))
        assert page.sees("#panel", "2 events in all")


def test_the_keys_alone_lead_to_a_slow_span(page, tmp_path):
    heph.write_heph(tmp_path / "t", *(
        heph.span(n * 1000, n * 1000 + 900 - n, name=f"task{n}", counter=n) for n in range(30)))
    with viewing(tmp_path, tmp_path / "t") as viewer:
        page.open(viewer.url)
        page.do("await page.locator('.names tbody tr').first().focus()")
        page.press("ArrowDown", "ArrowDown", "Enter")
        page.sees(".slowest", "898 ns")
        page.press("Tab", "Tab", "Enter")
        assert "task2" in page.sees("#lines [aria-selected=true]")
