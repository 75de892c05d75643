// The tab of the spans: their percentiles, a histogram, the slowest, and those that are open.
import { address, ask } from "./api.js";
import { goToSpan } from "./choosing.js";
import { make } from "./dom.js";
import { rowOf } from "./layout.js";
import { complaints, incomplete, makeRow, makeTable, remark, scope } from "./lists.js";
import { on, state, tell } from "./state.js";
import { counted, duration, grouped, missing, moment } from "./words.js";

/** @typedef {import("./api.js").Span} Span */
/**
 * @typedef {{name: string, count: number, exact: boolean, total: number, max: number,
 *   p50: number, p90: number, p99: number, histogram_edges: number[], histogram: number[]}} Durations
 */
/** @typedef {{count: number, p50: number, p99: number} | null} Side */
/**
 * @typedef {{name: string, verdict: string, base: Side, new: Side, figure: string,
 *   change: Record<string, number | null> | null, child: {path: string} | null}} Change
 */

/** @type {string | null} */
let spanName = null;
/** @type {number | null} */
let bin = null;
let revealsSlowest = false;
let listsOpen = false;
/** @type {Map<string, {key: string, answer: any}>} The latest of each route. */
const kept = new Map();

/**
 * @param {string} route
 * @param {import("./api.js").Query} query
 * @param {AbortSignal} signal
 */
async function askOnce(route, query, signal) {
  const key = address(`${state.info.generation} ${state.info.percent}`, query);
  if (kept.get(route)?.key !== key) kept.set(route, { key, answer: await ask(route, query, signal) });
  return kept.get(route)?.answer;
}

/** @param {Durations} durations */
function makeHistogram({ histogram, histogram_edges: edges }) {
  const highest = Math.max(...histogram);
  const bars = histogram.map((count, number) => {
    const bar = make("span", ""),
      button = make("button", "", bar);
    // On a root scale, and never flat, so that the slow tail shows.
    bar.style.height = count ? `max(${100 * Math.sqrt(count / highest)}%, 3px)` : "0";
    const range = `${duration(Number(edges[number]))} to ${duration(Number(edges[number + 1]))}`;
    button.title = button.ariaLabel = `${range}: ${counted(count, "span")}`;
    button.ariaPressed = `${number === bin}`;
    button.disabled = !count;
    button.onclick = () => {
      bin = bin === number ? null : number;
      revealsSlowest = true;
      tell("tab");
    };
    return button;
  });
  const isNarrow = Number(edges[edges.length - 1]) < 1.1 * Number(edges[0]);
  const ends = [edges[0], edges[edges.length - 1]].map((edge) =>
    make("span", "", isNarrow ? `${grouped(Math.round(Number(edge)))} ns` : duration(Number(edge))),
  );
  return [make("div", "histogram", ...bars), make("div", "edges", ...ends)];
}

/**
 * @param {string} className
 * @param {string[]} titles
 * @param {Span[]} spans
 * @param {(span: Span) => string} label
 */
function makeList(className, titles, spans, label) {
  return makeTable(
    `figures ${className}`,
    titles,
    spans.map((span) => {
      const row = makeRow(span.name, [moment(span.time), `${grouped(span.duration)} ns`], () => goToSpan(span));
      row.title = label(span);
      row.firstElementChild?.replaceChildren(row.title);
      return row;
    }),
  );
}

/**
 * @param {Durations} durations
 * @param {AbortSignal} signal
 */
async function makeSlowest({ name, count: total, histogram, histogram_edges: edges }, signal) {
  const least = bin ? Math.ceil(Number(edges[bin])) : null;
  const below = bin !== null && bin + 1 < histogram.length ? Math.ceil(Number(edges[bin + 1])) : null;
  const { count, spans } = await askOnce("slowest", { ...scope(), name, least, below }, signal);
  // A live trace has grown since the table above was made.
  return makeList(
    "slowest",
    [`Slowest of ${grouped(bin === null ? total : count)}`, "Start", "Duration"],
    spans,
    (span) => span.label,
  );
}

/**
 * @param {boolean} isAlone
 * @param {AbortSignal} signal
 */
async function makeOpen(isAlone, signal) {
  if (!state.info.open) return [];
  /** @type {{count: number, spans: Span[]}} */
  const { count, spans } = await ask("open", scope(), signal);
  const words = state.info.is_live ? "not ended yet" : "no end",
    have = count === 1 ? "has" : "have";
  const summary = make(
    "summary",
    "",
    `${counted(count, "span")} ${have} ${words}, and ${count === 1 ? "is" : "are"} in no figure` +
      (state.where ? " (unfiltered)" : ""),
  );
  const details = make(
    "details",
    "",
    summary,
    makeList(
      "open",
      ["Open span", "Start", "At least"],
      spans,
      (span) => `${span.name}, ${rowOf(span.begin_row)?.label ?? ""}`,
    ),
  );
  details.open = listsOpen || isAlone;
  summary.onclick = () => (listsOpen = !details.open);
  return count ? [details] : [];
}

/**
 * @param {string} name
 * @param {(string | Node)[]} cells
 * @param {boolean} isShown
 */
function makeNameRow(name, cells, isShown) {
  const row = makeRow(name, cells, () => {
    [spanName, bin] = [name, null];
    tell("tab");
  });
  row.ariaSelected = `${isShown}`;
  return row;
}

/**
 * @param {Change[]} changes
 * @param {string} shown
 */
function makeComparison(changes, shown) {
  const rows = changes.slice(0, 100).map(({ name, verdict, base, new: own, change, figure, child }) => {
    /** @param {"p50" | "p99"} key */
    const sides = (key) => [base, own].map((side) => (side?.count ? duration(Number(side[key])) : "–"));
    const part = change?.[figure],
      hasMoved = verdict === "slower" || verdict === "faster";
    const amount = hasMoved && typeof part === "number" ? ` ${part > 0 ? "+" : ""}${(100 * part).toFixed(0)}%` : "";
    const row = makeNameRow(
      name,
      [...sides("p50"), ...sides("p99"), make("span", verdict, verdict + amount)],
      name === shown,
    );
    row.title =
      `${name}: ${grouped(base?.count ?? 0)} in the base, ${grouped(own?.count ?? 0)} here` +
      (hasMoved ? `. Its ${figure} has changed${child ? `, mostly in ${child.path}` : ""}` : "");
    return row;
  });
  return makeTable("figures compared", ["Span", "p50 was", "p50", "p99 was", "p99", "Verdict"], rows);
}

/** @param {AbortSignal} signal */
export async function makeSpans(signal) {
  const info = state.info;
  /** @type {{name_count: number, names: Durations[]}} */
  const { name_count: nameCount, names } = await askOnce("spans", scope(), signal);
  // A range of time has no counterpart in another run.
  const diff = info.base && !state.selection ? await askOnce("diff", { where: state.where }, signal) : null;
  const shown = names.find(({ name }) => name === (spanName ?? diff?.names[0]?.name)) ?? names[0];
  const open = await makeOpen(!shown, signal);
  const lack = [missing(info), info.doubtful && `${counted(info.doubtful, "span")} left out for a loss`]
    .filter(Boolean)
    .join(", ");
  const head = [...incomplete(lack && `the whole trace has ${lack}`), ...open];
  const compared = diff
    ? [
        make("div", "names", makeComparison(diff.names, shown?.name)),

        ...incomplete(diff.complete ? "" : "one of the runs lacks events"),
        ...complaints(diff),
      ]
    : null;
  if (!shown) {
    return [
      ...head,
      ...(compared ?? []),
      remark(
        info.spans || info.open
          ? "No span that has ended begins here."
          : "This trace has no spans. To make them of any two events, start spur view with --pair BEGIN,END.",
      ),
    ];
  }
  const rows = names.map((each) =>
    makeNameRow(
      each.name,
      [grouped(each.count), ...[each.p50, each.p90, each.p99, each.max].map((ns) => duration(Number(ns)))],
      each === shown,
    ),
  );
  if (bin !== null && !shown.histogram[bin]) bin = null;
  const slowest = await makeSlowest(shown, signal);
  // On a low screen, the list that a bar has chosen would be out of sight.
  slowest.querySelector("tbody tr")?.classList.toggle("revealed", revealsSlowest);
  revealsSlowest = false;
  return [
    ...head,
    ...(compared ?? [make("div", "names", makeTable("figures", ["Span", "Count", "p50", "p90", "p99", "Max"], rows))]),
    ...(nameCount > names.length
      ? [remark(`The ${names.length} that took longest in all, of ${grouped(nameCount)} names.`)]
      : []),
    ...makeHistogram(shown),
    slowest,
    ...(info.unmatched > info.open
      ? [remark(`The whole trace has ${counted(info.unmatched, "record")} of spans with no partner.`)]
      : []),
    ...(shown.exact ? [] : [remark("Past a million spans, percentiles are within 0.05%.")]),
  ];
}

on(["selection", "where"], () => (bin = null));
