// The side panel and its tabs, of which the counts and the chosen event are made here.
import { Channel, ask } from "./api.js";
import { button, find, make, swatch } from "./dom.js";
import { makeFlame } from "./flame.js";
import { rowOf } from "./layout.js";
import { incomplete, makeRow, makeTable, remark, scope } from "./lists.js";
import { makeSpans } from "./spans.js";
import { absolute, lengthOf, on, select, state, tell } from "./state.js";
import { chosenLine, timeOf } from "./table.js";
import { makeWhy } from "./why.js";
import { counted, exactDuration, grouped, missing, moment, share, spelt } from "./words.js";

/** @type {Record<string, (signal: AbortSignal) => Promise<Node[]>>} */
const TABS = { spans: makeSpans, why: makeWhy, flame: makeFlame, counts: makeCounts, event: async () => makeDetails() };
const LEVELS = ["emergency", "alert", "critical", "error", "warning", "notice", "info", "debug"];
// The whole of a larger trace is read only on request.
const MOST_BYTES_UNASKED = 1e9;
const SLOW_MS = 300;

const panel = find("panel", HTMLElement);
const channel = new Channel(
  (refusal) => refusal.status && panel.replaceChildren(make("p", "warning", refusal.message)),
);
/** @type {Node[] | null} What waits for the end of a click, which new elements would lose. */
let held = null;
let isPressed = false;
let wantsWhole = false;

const shownTab = () =>
  (Object.hasOwn(TABS, state.tab ?? "") && state.tab) ||
  (state.info.spans || state.info.open || state.info.base ? "spans" : "counts");

/** @param {string} tab */
export function showTab(tab) {
  state.tab = tab;
  tell("tab");
}

/** @param {AbortSignal} signal */
async function makeCounts(signal) {
  /** @type {import("./api.js").Tally & {events: number, name_count: number, names: {name: string, count: number}[]}} */
  const answer = await ask("counts", scope(), signal);
  const rows = answer.names.map(({ name, count }) => makeRow(name, [grouped(count), share(count, answer.events)]));
  const rest = answer.name_count > rows.length ? `, of ${grouped(answer.name_count)} names` : "";
  return [
    ...incomplete(missing(answer)),
    makeTable("figures", ["Event", "Count", "Share"], rows),
    remark(`${counted(answer.events, "event")} in all${rest}`),
  ];
}

function makeDetails() {
  const line = chosenLine(),
    span = state.span;
  const ofSpan = span
    ? [
        make(
          "h2",
          "",
          swatch(span.name),
          span.name,
          " ",
          span.is_open ? "(open)" : exactDuration(Number(span.duration)),
          ...(span.is_open ? [] : [button("link", "Why?", () => showTab("why"))]),
        ),
      ]
    : [];
  if (!line) return span ? ofSpan : [remark("Choose an event in the table or on the timeline.")];
  const { name, level, duration: length, message, source, trace, stream, fields = {}, context = {} } = line.event;
  const hex = line.hex;
  /** @param {[string, unknown][]} pairs */
  const list = (pairs) =>
    make(
      "dl",
      "",
      ...pairs.flatMap(([key, value]) =>
        value === undefined ? [] : [make("dt", "", key), make("dd", "", `${value}`)],
      ),
    );
  /**
   * @param {string} title
   * @param {object} values
   */
  const section = (title, values) =>
    Object.keys(values).length
      ? [
          make("h2", "", title),
          list(Object.entries(values).map(([key, value]) => [key, spelt(value, `${title.toLowerCase()}.${key}`, hex)])),
        ]
      : [];
  return [
    ...ofSpan,
    make("h2", "", swatch(name), name),
    list([
      ["time", moment(timeOf(line), true)],
      ["duration", length === undefined ? length : exactDuration(Number(length))],
      ["thread", rowOf(line.row)?.label],
      ["message", message],
      ["level", level === undefined ? level : LEVELS[level]],
    ]),
    ...section("Fields", fields),
    ...section("Context", context),
    ...section("Source", { ...source, trace, stream }),
  ];
}

function showScope() {
  const selection = state.selection,
    tab = shownTab();
  const range = selection
    ? `${exactDuration(lengthOf(selection))} from ${moment(absolute(selection.begin))}`
    : "The whole trace";
  find("scope", HTMLElement).hidden =
    tab === "event" || (tab === "why" && state.span !== null) || (!selection && !state.where);
  find("scope-text", HTMLElement).textContent = range + (state.where ? ", filtered" : "");
  find("clear", HTMLElement).hidden = !selection;
}

/** @param {Node[]} content */
function fill(content) {
  held = isPressed ? content : null;
  if (held) return;
  const controls = () => [...panel.querySelectorAll("button, summary, [tabindex]")];
  const focused = controls().indexOf(/** @type {Element} */ (document.activeElement));
  const scrolled = panel.querySelector(".names")?.scrollTop ?? 0;
  panel.replaceChildren(...content);
  panel.querySelector(".names")?.scrollTo(0, scrolled);
  panel.querySelector(".revealed")?.scrollIntoView({ block: "nearest" });
  /** @type {HTMLElement | undefined} */ (controls()[focused])?.focus({ preventScroll: true });
}

function refresh(isNews = false) {
  const tab = shownTab();
  for (const each of Object.keys(TABS)) find(`tab-${each}`, HTMLElement).ariaSelected = `${each === tab}`;
  if (document.body.dataset.tab !== tab) panel.scrollTop = 0;
  document.body.dataset.tab = tab;
  showScope();
  const isOfChoice = tab === "event" || (tab === "why" && state.span);
  if (!isOfChoice && !wantsWhole && !state.selection && state.info.bytes > MOST_BYTES_UNASKED) {
    channel.cancel();
    fill([
      remark("Drag over the timeline to get the figures of a range, or press V for all in view."),
      make(
        "p",
        "",
        button("", "Read the whole trace", () => {
          wantsWhole = true;
          refresh();
        }),
      ),
    ]);
    return;
  }
  channel[isNews ? "refresh" : "run"](async (signal) => {
    const timer = setTimeout(() => (!isNews || !panel.firstChild) && fill([remark("Reading…")]), SLOW_MS);
    try {
      const content = await TABS[tab](signal);
      if (!signal.aborted) fill(content);
    } finally {
      clearTimeout(timer);
    }
  });
}

export function startPanel() {
  find("clear", HTMLElement).onclick = () => select(null);
  for (const each of Object.keys(TABS)) find(`tab-${each}`, HTMLElement).onclick = () => showTab(each);
  panel.addEventListener("pointerdown", () => (isPressed = true));
  for (const kind of ["pointerup", "pointercancel"]) {
    addEventListener(kind, () =>
      setTimeout(() => {
        isPressed = false;
        if (held) fill(held);
      }),
    );
  }
  on(["selection"], () => {
    if (state.tab === "event" && state.selection) state.tab = null;
    refresh();
  });
  on(["where", "tab"], () => refresh());
  on(["address"], () => state.info.percent === 100 && refresh());
  on(["choice"], () => shownTab() === "event" && refresh());
  on(["span"], () => ["event", "why"].includes(shownTab()) && refresh());
  // The commands behind these two tabs read the whole trace, so they do not follow it.
  on(
    ["trace", "rows"],
    () => state.info.percent === 100 && (!["why", "flame"].includes(shownTab()) || !panel.firstChild) && refresh(true),
  );
}
