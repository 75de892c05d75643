"""What the viewer's timeline shows and where it leads, in Chromium."""
import json
import re
import threading
import time

import pytest

import querying
from browsing import EVENTS, FIRST_LEVEL, LEVEL, browser
from conftest import run
from following import Live, append
from querying import at
from recording import SPUR
from scheduling import CLASSES, Script
from traces import EPOCH_NS, packet, read, write
from viewing import viewing

MS = 10**6
CUT_CELLS = """return page.locator(selector).evaluateAll((cells) => cells
    .filter((cell) => cell.scrollWidth > cell.clientWidth).map((cell) => cell.textContent))"""


@pytest.fixture(scope="module")
def page():
    with browser() as page:
        yield page


def view_of(address):
    return [int(time) - EPOCH_NS for time in re.search(r"view=(\d+)_(\d+)", address).groups()]


def keep_writing(folder, live, stop):
    """About 2,000 events a second."""
    for number in range(3000):
        append(folder / "s0", packet(range(40 * number, 40 * number + 40), sequence=number))
        live.mark(40 * number + 40)
        if stop.wait(0.02):
            break


def test_a_live_table_follows_until_the_user_moves(page, tmp_path):
    live, stop = Live(tmp_path / "t"), threading.Event()
    writer = threading.Thread(target=keep_writing, args=(write(tmp_path / "t"), live, stop))

    def last_number():
        return int(re.findall(r"n=(\d+)", page.sees("#lines", "n="))[-1])

    def await_more():
        """Returns a number that is well past the table's."""
        count = viewer.ask("info")["events"] + 400
        return viewer.until(lambda info: info["events"] > count) and count

    with viewing(tmp_path, "--follow", tmp_path / "t") as viewer:
        writer.start()
        try:
            page.open(viewer.url)
            for _ in range(5):
                wanted = await_more()
                while last_number() < wanted:
                    time.sleep(0.02)
                box = page.do("return page.locator('#table-frame').boundingBox()")
                page.do("""await page.mouse.move(x, y); await page.mouse.down();
                    await page.waitForTimeout(150); await page.mouse.up()""",
                        x=box["x"] + 300, y=box["y"] + 70)
                page.sees("#lines [aria-selected=true]")
                page.sees("#follow:visible")
                shown, address = page.sees("#lines"), page.address_with("view=.*choice=")
                await_more()
                assert (page.sees("#lines"), view_of(page.address_with("view="))) == (
                    shown, view_of(address))
                page.click("#follow")
                page.sees("#live:visible")
                page.address_with("^(?!.*(view|choice)=)")
        finally:
            stop.set()
            writer.join()


def test_the_unwritten_rest_of_a_live_trace_is_no_loss(page, tmp_path):
    live = Live(tmp_path / "t")
    querying.make(tmp_path / "t", [at(0, "shop:query_begin", 1), at(MS, "shop:query_end")])
    live.mark(2 * MS)
    with viewing(tmp_path, "--follow", tmp_path / "t") as viewer:
        page.open(viewer.url)
        page.sees(".slowest")
        for tab, selector in ("why", ".finding"), ("flame", ".flame"):
            page.click(f"#tab-{tab}")
            page.sees(selector, "shop:query")
            page.sees("#panel", "as it was when")
            assert page.do("return page.locator('#panel .warning').allInnerTexts()") == []


def test_no_figure_is_cut_short(page, tmp_path):
    trace = querying.make(tmp_path / "t", [at(0, "shop:query_begin", 1),
                                           at(10**14, "shop:query_end")])
    with viewing(tmp_path, trace, "--clock-seconds") as viewer:
        spans = viewer.summarised() and viewer.ask("spans")
        spans["names"][0] |= {"count": 123_456_789, "p50": 999_900_000}
        page.open(viewer.url + "icon.svg")
        page.do("""await page.route("**/api/spans?*", (route) => route.fulfill({json: spans}));
            await page.goto(url)""", url=viewer.url, spans=spans)
        assert "1 s" in page.sees(".names", "123,456,789")
        page.sees(".slowest", "Slowest of 123,456,789")
        assert page.do(CUT_CELLS, selector=".figures td") == []


def test_one_of_thousands_of_threads_is_found_and_its_spans_chosen(page, tmp_path):
    script = Script()
    for thread in range(1, 8001):
        script.switch(100 * thread, thread).add(100 * thread + 10, "syscall_entry_read")
        script.add(100 * thread + 90, "syscall_exit_read", thread)
    trace = script.switch(800_100, 0).write(tmp_path / "t", has_threads=False, each=5000)
    with viewing(tmp_path, trace) as viewer:
        page.open(f"{viewer.url}#view={EPOCH_NS + 700_000}_{EPOCH_NS + 700_100}")
        page.label("CPU 0")
        page.press("r", *"t7000", "Enter")
        page.tip_at("t7000 7000", 0.9, EVENTS, "syscall_exit_read")
        assert page.labels() == ["Threads", "t7000 7000"]
        assert page.tip_at("t7000 7000", 0.5, FIRST_LEVEL, "80 ns") == "read\n80 ns"
        page.click_there()
        page.sees("#lines [aria-selected=true]:has-text('t7000 7000')", "syscall_entry_read")
        page.do("await page.fill('#search', '')")
        page.click("#lines tr", "t7001 7001")
        page.sees(".labels [aria-current=true]", "t7001 7001")


def test_lines_get_their_threads_though_a_choice_cancels_the_news(page, tmp_path):
    script = Script().switch(0, 5).add(10, "syscall_entry_read").add(90, "syscall_exit_read", 5)
    with viewing(tmp_path, script.switch(100, 0).write(tmp_path / "t")) as viewer:
        viewer.summarised()
        page.open(viewer.url + "icon.svg")
        page.do("""
            const events = "**/api/events?*";
            await page.route(events, async (route) => route.fulfill({
              body: (await (await route.fetch()).text()).replace(/"row":"\\w+"/g, '"row":null')}));
            await page.goto(url);
            await page.locator("#lines tr", {hasText: "cpu0"}).first().waitFor();
            await page.unrouteAll({behavior: "wait"});
            await page.evaluate(async (time) => {
              const { tell } = await import("./state.js");
              const { showPlace } = await import("./table.js");
              tell("trace");
              showPlace({time: BigInt(time), skip: 0}, 0, true);
            }, time)""", url=viewer.url, time=str(EPOCH_NS + 10))
        page.sees("#lines [aria-selected=true]", "t5 5")


def test_a_cpu_is_painted_as_busy_as_it_was(page, tmp_path):
    script = Script()
    for start in range(0, 20 * MS, 1000):
        script.switch(start, 5).switch(start + 70, 0)
    script.switch(20 * MS, 5).switch(40 * MS, 0)
    with viewing(tmp_path, script.write(tmp_path / "t", each=5000)) as viewer:
        page.open(viewer.url)
        assert page.tip_at("CPU 0", 0.2, 10, "t5 5").startswith("7% of this pixel")
        light, full = (page.ink(*page.point("CPU 0", fraction, 2), 80, 16)
                       for fraction in (0.15, 0.77))
        assert light / full == pytest.approx(0.07, abs=0.02)


def test_a_hung_request_is_drawn_and_listed(page, tmp_path):
    trace = querying.make(tmp_path / "t", [
        at(0, "shop:query_begin", 1), at(MS, "shop:query_end"),
        at(2 * MS, "shop:lock_begin", thread=2),
        at(10 * MS, "shop:reply", 1, 1, 0)])
    with viewing(tmp_path, trace) as viewer:
        page.open(viewer.url)
        page.tip_at("thread 2", 0.9, FIRST_LEVEL, "no end")
        page.click("summary", "1 span has no end")
        page.click(".open tbody tr", "8,000,000 ns")
        page.sees("#lines [aria-selected=true]", "shop:lock_begin")
        assert "Incomplete" not in page.sees("#panel")
        label = re.search('status=(".*")', page.sees("#lines", "status="))[1]
        page.enter("#filter", f"status == {label}")
        page.click("#tab-counts")
        page.sees("#panel", "1 event in all")


def test_plots_and_counters_are_exact_and_lead_to_their_events(page, tmp_path):
    classes = {"gauge": ('model.emf.uri = "spur:1?meanings=0:counter";', [("u64", "depth")]),
               "other": ("", [("f64", "size")])}
    records = [record for n in range(11) for record in (
        at(n * MS, "other", 1 + n / 3), at(n * MS, "gauge", 1_234_567_890 + n))]
    with viewing(tmp_path, querying.make(tmp_path / "t", records, classes=classes)) as viewer:
        page.open(viewer.url + "#plot=size")
        assert page.tip_at("size", 0.1, 38, "size") == "size = 1.3333333333333333"
        assert page.tip_at("gauge depth", 0.5, 24, "gauge") == "gauge depth = 1234567895"
        page.click_there()
        page.sees("#lines [aria-selected=true]", "depth=1234567895")
        page.do("await page.mouse.click(...place)", place=page.point("thread 1", 0.55, EVENTS))
        page.do("await page.locator('#lines [aria-selected=true]').waitFor({state: 'detached'})")
        assert page.do("""return page.evaluate(async () => {
            const { plotted } = await import("./words.js");
            return [plotted(1234567890, 12), plotted(1 / 3, 4), plotted(2 ** 60)];
        })""") == ["1234567890", "≈0.3333", "≈1152921504606847000"]


def test_a_download_shows_its_warnings_and_why_it_failed(page, tmp_path):
    trace = querying.make(tmp_path / "t",
                          [at(1, "syscall_entry_read", 3), at(5, "syscall_exit_read", 9)])
    with viewing(tmp_path, trace) as viewer:
        page.open(viewer.url + '#where=name=="read"||fdd')
        page.sees("#lines", "(4 ns)")
        page.do("await page.selectOption('#format', 'chrome')")
        assert [item["name"]
                for item in read(page.download(tmp_path / "saved.json"))[0]] == ["read"]
        page.sees("#notice", 'no event has "fdd"')
        (trace / "metadata").write_text("/* CTF 1.8 */ oops")
        page.click("#download")
        assert "metadata" in page.sees("#notice", "The download failed")


def test_the_page_outlives_the_command_and_never_mixes_traces(page, tmp_path):
    options = "--address-file", tmp_path / "address"
    with viewing(tmp_path, write(tmp_path / "a", s0=packet([1, 2, 3])), *options) as viewer:
        page.open(viewer.url + "#where=n>1")
        page.sees("#panel", "2 events in all")
    page.sees("#banner", "spur view has ended")
    assert page.do("return page.locator('main').evaluate((main) => main.inert)")
    with viewing(tmp_path, write(tmp_path / "b", s0=packet([0, 50, 60, 70])), *options):
        page.sees("#panel", "4 events in all")
        assert page.sees("h1").endswith("b") and not page.do("return page.isVisible('#banner')")


def locked_trace(folder):
    """Thread 5's jobs are quick, but for one that waits for thread 6, which waits for a timer."""
    script = Script().switch(0, 6).switch(MS, 9).switch(2 * MS, 5)
    for start in range(3 * MS, 13 * MS, MS):
        script.begin(start).add(start + 10, "app:step_begin").add(start + 900, "app:step_end")
        script.end(start + 1000)
    script.begin(20 * MS).add(21 * MS, "app:step_begin").switch(22 * MS, 0)
    script.wake(60 * MS, 6, by="timer").switch(61 * MS, 6).wake(62 * MS, 5).switch(63 * MS, 5)
    script.add(64 * MS, "app:step_end").end(65 * MS).switch(100 * MS, 0)
    script.records = [(*record[:5], 100 + (record[3] != 5)) for record in script.records]
    return script.write(folder, classes=CLASSES)


def test_a_slow_span_leads_to_its_cause_and_back(page, tmp_path):
    with viewing(tmp_path, trace := locked_trace(tmp_path / "t")) as viewer:
        page.open(viewer.url)
        page.sees(".slowest", "45,000,000 ns")
        assert "t6 6" not in page.labels() and "other thread" in page.labels()[-1]
        page.tip_at("t5 5", 0.4, FIRST_LEVEL + 2 * LEVEL - 4, "waiting for another thread")
        below = page.point("t5 5", 0.615, FIRST_LEVEL + 2 * LEVEL + 10)
        blank = page.ink(*below, 12, 14)
        page.tip_at("t5 5", 0.4, FIRST_LEVEL, "app:job")
        page.click_there()
        page.sees("#lines [aria-selected=true]", "app:job_begin")
        page.press("y")
        finding = json.loads(run(SPUR, "why", trace, "--json", "--slowest=1").stdout)["finding"]
        assert page.sees(".finding").split("\n")[:2] == finding.split("\n")[:2]
        assert page.ink(*below, 12, 14) > blank + 10
        start = page.address_with("span=.*tab=why")
        page.click(".causes tr", "which was waiting for a timer")
        page.sees(".labels [aria-current=true]", "t6 6")
        begin, end = view_of(bookmark := page.address_with("view="))
        assert begin < 22 * MS and 60 * MS < end < 75 * MS
        page.do("await page.goBack()")
        page.sees(".labels [aria-current=true]", "t5 5")
        assert page.do("return page.url()") == start
        page.open(bookmark)
        page.sees(".labels [aria-current=true]", "t6 6")
        page.sees("#lines [aria-selected=true]", "app:job_begin")
        page.sees(".finding", "This one")


def test_the_flame_graph_zooms_and_leads_to_the_timeline(page, tmp_path):
    with viewing(tmp_path, locked_trace(tmp_path / "t")) as viewer:
        page.open(viewer.url + "#tab=flame")

        def width(name):
            return page.do("return page.locator('.flame button', {hasText: name}).boundingBox()",
                           name=name)["width"]

        assert width("app:step") / width("app:job") == pytest.approx(43 / 45, abs=0.005)
        page.click(".flame button", "app:step")
        page.click("#panel button", "Go to the slowest app:step")
        assert width("app:step") == width("app:job")
        assert ".021000000" in page.sees("#lines [aria-selected=true]", "app:step_begin")


def test_two_runs_side_by_side(page, tmp_path):
    base, new = (querying.make(tmp_path / name, [record for n in range(100) for record in (
        at(1000 * n, "shop:query_begin", n), at(1000 * n + length + n % 9, "shop:query_end"))])
        for name, length in (("base", 100), ("new", 200)))
    with viewing(tmp_path, new, "--base", base) as viewer:
        page.open(viewer.url, viewport={"width": 800, "height": 650})
        assert page.sees(".compared tbody tr").split("\t") == [
            "shop:query", "104 ns", "204 ns", "108 ns", "208 ns", "slower +96%"]
        assert page.do(CUT_CELLS, selector=".compared td") == []


@pytest.mark.parametrize("width, scheme", [(1366, "light"), (800, "dark")])
def test_the_keys_arrange_rows_and_panes_on_a_small_screen(page, tmp_path, width, scheme):
    trace = querying.make(tmp_path / "t", [
        at(n * MS, "shop:request", n, "/", 0, thread=1 + n % 3) for n in range(100)])
    with viewing(tmp_path, trace) as viewer:
        page.open(viewer.url, viewport={"width": width, "height": 650}, colorScheme=scheme)
        page.label("thread 3")
        assert page.do("""return page.locator("header > :visible, #tabs > *").evaluateAll(
            (items) => items.every((item) => item.getBoundingClientRect().right <= innerWidth))""")
        page.do("await page.focus('#scroller')")
        page.press("End", "p", "End", "h")
        assert page.labels() == ["thread 3", "Process 100", "thread 1"]
        page.open(page.address_with("pin=.*hide="), viewport={"width": width, "height": 650})
        page.click("#unhide", "1 hidden")
        assert page.label("thread 2") and page.labels()[0] == "thread 3"
        count = page.do("return page.locator('#lines tr').count()")
        page.do("await page.focus('#lower')")
        page.press("ArrowUp", "ArrowUp")
        page.sees(f"#lines tr:nth-child({count + 2})")
        (left, y), (right, _) = (page.point("thread 1", part, EVENTS) for part in (0.5, 0.53))
        page.do("""await page.mouse.move(left, y); await page.mouse.down();
            await page.mouse.move(right, y); await page.mouse.up()""", left=left, right=right, y=y)
        page.sees("#lines .selected", "id=51")
        assert page.do("return page.locator('#lines .selected').count()") == 3
