// Drives Chromium for the tests. Each line of input is the JSON of a function's body, which is run
// with the page; each line of output is its result, or its error, and what the page complained of.
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const browser = await chromium.launch({
  executablePath: process.argv[2],
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});
const AsyncFunction = (async () => {}).constructor;
let page, complaints = [];

async function open(url, options = {}) {
  await page?.context().close();
  page = await browser.newPage({ viewport: { width: 1280, height: 720 }, timezoneId: "UTC", ...options });
  page.setDefaultTimeout(20000);
  page.on("pageerror", (error) => complaints.push(error.stack));
  page.on("dialog", (dialog) => complaints.push(`dialog: ${dialog.message()}`));
  page.on("request", (request) => request.url().startsWith(new URL(url).origin) || complaints.push(request.url()));
  await page.goto(url);
}

for await (const line of createInterface({ input: process.stdin })) {
  let outcome;
  try {
    outcome = { result: await new AsyncFunction("page", "open", JSON.parse(line))(page, open) ?? null };
  } catch (error) {
    outcome = { error: error.message };
  }
  console.log(JSON.stringify({ ...outcome, complaints }));
  complaints = [];
}
await browser.close();
