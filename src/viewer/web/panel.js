// The side panel: the spans and counts of the selection, the chosen event, and the download.
import { Channel, address, ask } from "./api.js";
import { find, make, swatch } from "./dom.js";
import { absolute, bounds, lengthOf, on, relative, select, state } from "./state.js";
import { timeOf } from "./table.js";
import { counted, duration, exactDuration, grouped, missing, moment, spelt } from "./words.js";

/**
 * @typedef {{name: string, count: number, exact: boolean, total: number, max: number,
 *   p50: number, p90: number, p99: number, histogram_edges: number[], histogram: number[]}} Durations
 */
/** @typedef {{name: string, label: string, row: number, time: import("./api.js").Whole, duration: number}} Span */

const TABS = /** @type {const} */ (["spans", "counts", "event"]);
const LEVELS = ["emergency", "alert", "critical", "error", "warning", "notice", "info", "debug"];
// The whole of a larger trace is read only on request.
const MOST_BYTES_UNASKED = 1e9;
const SLOW_MS = 300;

const panel = find("panel", HTMLElement), format = find("format", HTMLSelectElement);
const channel = new Channel((refusal) => panel.replaceChildren(remark(refusal.message)), 300);
/** @type {typeof TABS[number] | null} */
let tab = null;
/** @type {import("./table.js").Line | null} */
let line = null;
/** @type {string | null} */
let spanName = null;
/** @type {number | null} */
let bin = null;
let revealsSlowest = false;
/** @type {(stretch: import("./state.js").Stretch, span: Span) => void} */
let onSpan = () => {};

const scope = () => ({ ...bounds(state.selection), where: state.where });
/** @param {string} text */
const remark = (text) => make("p", "", text);

/** @param {string} lack */
const warnings = (lack) => (lack ? [make("p", "warning", `Incomplete: ${lack}.`)] : []);

/**
 * @param {string} className
 * @param {string[]} titles
 * @param {HTMLElement[]} rows
 */
function makeTable(className, titles, rows) {
  const head = make("tr", "", ...titles.map((title) => make("th", "", title)));
  // Tab stops once in a list, and the arrows move within it.
  const stop = rows.find((row) => row.ariaSelected === "true") ?? rows[0];
  if (stop?.onclick) stop.tabIndex = 0;
  return make("table", className, make("thead", "", head), make("tbody", "", ...rows));
}

/**
 * @param {string} name
 * @param {string[]} cells
 * @param {() => void} [action]
 */
function makeRow(name, cells, action) {
  const row = make("tr", "", make("td", "", swatch(name), name), ...cells.map((cell) => make("td", "", cell)));
  row.title = name;
  if (!action) return row;
  row.tabIndex = -1;
  row.onclick = action;
  row.onkeydown = (event) => {
    const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
    if (event.key === "Enter") action();
    if (!(next instanceof HTMLElement)) return;
    event.preventDefault();
    [row.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  };
  return row;
}

/** @param {AbortSignal} signal */
async function makeCounts(signal) {
  /** @type {import("./api.js").Tally & {events: number, name_count: number, names: {name: string, count: number}[]}} */
  const answer = await ask("counts", scope(), signal);
  const rows = answer.names.map(({ name, count }) =>
    makeRow(name, [grouped(count), `${((100 * count) / answer.events).toFixed(1)}%`]));
  const rest = answer.name_count > rows.length ? `, of ${grouped(answer.name_count)} names` : "";
  return [...warnings(missing(answer)), makeTable("figures few", ["Event", "Count", "Share"], rows),
    remark(`${counted(answer.events, "event")} in all${rest}`)];
}

/** @param {Durations} durations */
function makeHistogram({ histogram, histogram_edges: edges }) {
  const highest = Math.max(...histogram);
  const bars = histogram.map((count, number) => {
    const bar = make("span", ""), button = make("button", "", bar);
    // On a root scale, and never flat, so that the slow tail shows.
    bar.style.height = count ? `max(${100 * Math.sqrt(count / highest)}%, 3px)` : "0";
    const range = `${duration(Number(edges[number]))} to ${duration(Number(edges[number + 1]))}`;
    button.title = button.ariaLabel = `${range}: ${counted(count, "span")}`;
    button.ariaPressed = `${number === bin}`;
    button.disabled = !count;
    button.onclick = () => {
      bin = bin === number ? null : number;
      revealsSlowest = true;
      refresh();
    };
    return button;
  });
  const ends = [edges[0], edges[edges.length - 1]].map((edge) => make("span", "", duration(Number(edge))));
  return [make("div", "histogram", ...bars), make("div", "edges", ...ends)];
}

/**
 * @param {Durations} durations
 * @param {AbortSignal} signal
 */
async function makeSlowest({ name, histogram, histogram_edges: edges }, signal) {
  const least = bin ? Math.ceil(Number(edges[bin])) : null;
  const below = bin !== null && bin + 1 < histogram.length ? Math.ceil(Number(edges[bin + 1])) : null;
  /** @type {{count: number, spans: Span[]}} */
  const { count, spans } = await ask("slowest", { ...scope(), name, least, below }, signal);
  const rows = spans.map((span) => {
    const begin = relative(span.time), length = Number(span.duration);
    const row = makeRow(span.name, [moment(span.time), `${grouped(length)} ns`],
      () => onSpan({ begin, end: begin + length }, span));
    row.firstElementChild?.replaceChildren(span.label);
    return row;
  });
  return makeTable("figures few slowest", [`Slowest of ${grouped(count)}`, "Start", "Duration"], rows);
}

/** @type {{key: string, name_count: number, names: Durations[]} | null} */
let keptSpans = null;

/** @param {AbortSignal} signal */
async function makeSpans(signal) {
  const key = address(`${state.info.generation}`, scope());
  /** @type {NonNullable<typeof keptSpans>} */
  const kept = keptSpans?.key === key ? keptSpans : { key, ...await ask("spans", scope(), signal) };
  keptSpans = kept;
  const names = kept.names, shown = names.find(({ name }) => name === spanName) ?? names[0];
  if (!shown) {
    return [remark(state.info.spans ? "No span begins here."
      : "This trace has no spans. To make them of any two events, start spur view with --pair BEGIN,END.")];
  }
  const rows = names.map((each) => {
    const figures = [each.p50, each.p90, each.p99, each.max].map((ns) => duration(Number(ns)));
    const row = makeRow(each.name, [grouped(each.count), ...figures], () => {
      [spanName, bin] = [each.name, null];
      refresh();
    });
    row.ariaSelected = `${each === shown}`;
    return row;
  });
  if (bin !== null && !shown.histogram[bin]) bin = null;
  const unmatched = state.info.unmatched && counted(state.info.unmatched, "unmatched record");
  const doubtful = state.info.doubtful && `${counted(state.info.doubtful, "span")} left out for a loss`;
  const lack = [missing(state.info), unmatched, doubtful].filter(Boolean).join(", ");
  return [...warnings(lack && `the whole trace has ${lack}`),
    make("div", "names", makeTable("figures", ["Span", "Count", "p50", "p90", "p99", "Max"], rows)),
    ...(kept.name_count > names.length
      ? [remark(`The ${names.length} that took longest in all, of ${grouped(kept.name_count)} names.`)] : []),
    ...makeHistogram(shown), await makeSlowest(shown, signal),
    ...(shown.exact ? [] : [remark("Past a million spans, percentiles are within 0.05%.")])];
}

function makeDetails() {
  if (!line) return [remark("Choose an event in the table or on the timeline.")];
  const { name, level, duration: length, message, source, trace, stream, fields = {}, context = {} } = line.event;
  const hex = line.hex;
  /** @param {[string, unknown][]} pairs */
  const list = (pairs) => make("dl", "", ...pairs.flatMap(([key, value]) =>
    (value === undefined ? [] : [make("dt", "", key), make("dd", "", `${value}`)])));
  /**
   * @param {string} title
   * @param {object} values
   */
  const section = (title, values) => (Object.keys(values).length
    ? [make("h2", "", title), list(Object.entries(values).map(([key, value]) =>
      [key, spelt(value, `${title.toLowerCase()}.${key}`, hex)]))] : []);
  return [make("h2", "", swatch(name), name),
    list([["time", moment(timeOf(line), true)],
      ["duration", length === undefined ? length : exactDuration(Number(length))],
      ["message", message], ["level", level === undefined ? level : LEVELS[level]]]),
    ...section("Fields", fields), ...section("Context", context), ...section("Source", { ...source, trace, stream })];
}

function showScope() {
  const selection = state.selection;
  const range = selection ? `${exactDuration(lengthOf(selection))} from ${moment(absolute(selection.begin))}`
    : "The whole trace";
  find("scope-text", HTMLElement).textContent = range + (state.where ? ", filtered" : "");
  find("clear", HTMLElement).hidden = !selection;
  find("download", HTMLAnchorElement).href = address("download", { ...scope(), to: format.value });
}

/** @param {Node[]} content */
function fill(content) {
  const controls = () => [...panel.querySelectorAll("button, [tabindex]")];
  const focused = controls().indexOf(/** @type {Element} */ (document.activeElement));
  const scrolled = panel.querySelector(".names")?.scrollTop ?? 0;
  panel.replaceChildren(...content);
  panel.querySelector(".names")?.scrollTo(0, scrolled);
  // On a low screen, the list that a bar has chosen would be out of sight.
  const slowest = panel.querySelector(".slowest tbody tr");
  if (revealsSlowest) slowest?.scrollIntoView({ block: "nearest" });
  revealsSlowest &&= !slowest;
  /** @type {HTMLElement | undefined} */ (controls()[focused])?.focus({ preventScroll: true });
}

function refresh() {
  const shown = tab ?? (state.info.spans ? "spans" : "counts");
  for (const each of TABS) find(`tab-${each}`, HTMLElement).ariaSelected = `${each === shown}`;
  showScope();
  const isUnasked = !state.selection && state.info.bytes > MOST_BYTES_UNASKED;
  if (shown === "event" || isUnasked) {
    channel.cancel();
    fill(shown === "event" ? makeDetails()
      : [remark("Drag over the timeline to get the figures of a range, or press V for all in view.")]);
    return;
  }
  channel.run(async (signal) => {
    const timer = setTimeout(() => fill([remark("Reading…")]), SLOW_MS);
    try {
      fill(await (shown === "spans" ? makeSpans : makeCounts)(signal));
    } finally {
      clearTimeout(timer);
    }
  });
}

/**
 * @param {import("./table.js").Line} chosen
 * @param {boolean} isQuiet
 */
export function showEvent(chosen, isQuiet) {
  line = chosen;
  if (isQuiet) return;
  tab = "event";
  refresh();
}

/** @param {typeof onSpan} listener */
export function startPanel(listener) {
  onSpan = listener;
  format.replaceChildren(...state.info.formats.map((name) => new Option(name, name, false, name === "jsonl")));
  format.onchange = showScope;
  find("clear", HTMLElement).onclick = () => select(null);
  for (const each of TABS) {
    find(`tab-${each}`, HTMLElement).onclick = () => {
      tab = each;
      refresh();
    };
  }
  on(["selection", "where"], () => {
    [tab, bin] = [tab === "event" && state.selection ? null : tab, null];
    refresh();
  });
  on(["trace"], () => {
    if (state.info.percent === 100 && tab !== "event") refresh();
  });
}
