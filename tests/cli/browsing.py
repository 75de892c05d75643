"""Drives the viewer's page with Playwright."""
import json
import shutil
import subprocess
from contextlib import contextmanager

from conftest import ROOT

LABEL_WIDTH = 190
# Heights within a row that has events.
EVENTS, FIRST_LEVEL, LEVEL = 9, 23, 17


class Page:
    def __init__(self, process):
        self.process = process

    def do(self, script, **values):
        """Runs JavaScript that has `page`, and the values by their names."""
        constants = "".join(f"const {name} = {json.dumps(value)};" for name, value
                            in values.items())
        print(json.dumps(constants + script), file=self.process.stdin, flush=True)
        outcome = json.loads(self.process.stdout.readline())
        assert "error" not in outcome and outcome["complaints"] == [], outcome
        return outcome["result"]

    def open(self, url, **options):
        self.do("await open(url, options)", url=url, options=options)

    def sees(self, selector, text=""):
        """Waits for it, and returns all its text."""
        return self.do("return page.locator(selector, {hasText: text}).first().innerText()",
                       selector=selector, text=text)

    def click(self, selector, text=""):
        self.do("await page.locator(selector, {hasText: text}).first().click()",
                selector=selector, text=text)

    def enter(self, selector, text):
        self.do("await page.fill(selector, text); await page.press(selector, 'Enter')",
                selector=selector, text=text)

    def press(self, *keys):
        self.do("for (const key of keys) await page.keyboard.press(key)", keys=keys)

    def label(self, text):
        """Waits for the row of that name, and returns its label's box."""
        return self.do("""
            const label = page.locator(".labels li", {has: page.getByText(text, {exact: true})});
            await label.first().waitFor();
            await page.locator("#rows[aria-busy=false]").waitFor();
            return label.first().boundingBox()""", text=text)

    def labels(self):
        """Those in sight, from the top."""
        return self.do("""
            await page.evaluate(() => new Promise(requestAnimationFrame));
            return page.locator(".labels li").evaluateAll((items) => items
              .sort((a, b) => a.getBoundingClientRect().top - b.getBoundingClientRect().top)
              .map((item) => item.firstChild.textContent))""")

    def point(self, label, fraction, y):
        """The place in the window of that share of the view's width, and that height in a row."""
        top = self.label(label)["y"]
        width = self.do("return page.locator('#rows').evaluate((canvas) => canvas.clientWidth)")
        return LABEL_WIDTH + fraction * (width - LABEL_WIDTH), top + y

    def tip_at(self, label, fraction, y, text):
        """Points at a place of a row until its tip has the text."""
        x, y = self.point(label, fraction, y)
        return self.do("""
            const tip = page.locator("#tip", {hasText: text});
            for (let turn = 0; turn < 200 && !await tip.isVisible(); turn++) {
              await page.mouse.move(x + turn % 2, y);
            }
            return tip.innerText()""", x=x, y=y, text=text)

    def click_there(self):
        self.do("await page.mouse.down(); await page.mouse.up()")

    def ink(self, left, top, width, height):
        """How far from white a box of the window is on the timeline, on average."""
        return self.do("""
            await page.evaluate(() => new Promise(requestAnimationFrame));
            return page.locator("#rows").evaluate((canvas, [left, top, width, height]) => {
              const { data } = canvas.getContext("2d").getImageData(
                left, top - canvas.getBoundingClientRect().top, width, height);
              let sum = 0;
              for (let i = 0; i < data.length; i += 4) {
                sum += data[i + 3] / 255 * (765 - data[i] - data[i + 1] - data[i + 2]);
              }
              return sum / width / height;
            }, box)""", box=[int(left), int(top), int(width), int(height)])

    def download(self, path):
        self.do("""const [saved] = await Promise.all([
            page.waitForEvent("download"), page.click("#download")]); await saved.saveAs(path)""",
                path=str(path))
        return path

    def address_with(self, pattern):
        return self.do("await page.waitForURL(new RegExp(pattern)); return page.url()",
                       pattern=pattern)


@contextmanager
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "scripts/need-packages browser installs Chromium"
    with subprocess.Popen(["node", ROOT / "tests/node/browse.mjs", chromium], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Page(process)
