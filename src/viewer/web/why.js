// The tab with the answer of spur why, for the chosen span or else the slowest.
import { ask } from "./api.js";
import { drawnAt, goToSpan, goToStretch, notEmpty } from "./choosing.js";
import { announce, button, make } from "./dom.js";
import { rowOf, rowOfThread } from "./layout.js";
import { caveats, makeRow, makeTable, remark, scope } from "./lists.js";
import { LANE } from "./painter.js";
import { bounds, state, stretchOf } from "./state.js";
import { CAUSES, duration, share } from "./words.js";

/** @typedef {import("./api.js").Span} Span */
/** @typedef {{row: string | null, stretch: import("./state.js").Stretch}} Spot */
/**
 * @typedef {{kind: string, total: number, thread: number | null, thread_name: string | null, sure: boolean,
 *   in?: string, meanwhile?: Account}} Cause
 */
/**
 * @typedef {{thread: number | null, running: number, runnable: number, blocked: number, unknown: number,
 *   causes: Cause[], children: {name: string, total: number, depth: number}[]}} Account
 */

// As in the command's text, what is less than this share of the span is left out.
const SMALL_SHARE = 0.01;
const STATES = /** @type {const} */ (["running", "runnable", "blocked", "unknown"]);

/** @param {Cause} cause */
function wordsOf({ kind, thread, thread_name: name, sure, in: place }) {
  const who = `${name ?? "thread"} ${thread}`;
  const words =
    kind === "unknown"
      ? "not accounted for"
      : thread === null
        ? CAUSES[kind]
        : kind === "preempted"
          ? thread
            ? `waiting for a CPU that ${who} had`
            : "waiting for an idle CPU to take it up"
          : `waiting for ${who}${sure ? "" : ", or for an interrupt"}`;
  return words + (place ? `, in ${place}` : "");
}

/**
 * The longest time for which the cause held within a spot, on the row of whoever is to blame.
 * @param {Cause} cause
 * @param {Spot} within
 * @returns {Promise<Spot>}
 */
async function findSpot({ kind, thread }, { row, stretch }) {
  const lane = kind === "running" ? LANE.running : kind === "preempted" ? LANE.runnable : LANE.blocked;
  const spots = (await drawnAt(row, lane, notEmpty(stretch)))
    .filter((each) => each.name === kind && (kind !== "thread" || (rowOf(each.end_row)?.thread ?? thread) === thread))
    .map((each) => {
      const { begin, end } = stretchOf(each),
        other = kind === "preempted" && thread ? rowOfThread(thread)?.key : each.end_row;
      return { row: other ?? row, stretch: { begin: Math.max(begin, stretch.begin), end: Math.min(end, stretch.end) } };
    });
  return (
    spots.sort((a, b) => b.stretch.end - b.stretch.begin - (a.stretch.end - a.stretch.begin))[0] ?? { row, stretch }
  );
}

/**
 * @param {Account} account
 * @param {number} whole
 * @param {() => Promise<Spot>} findOuter
 * @param {number} depth
 * @returns {HTMLElement[]}
 */
function makeCauses(account, whole, findOuter, depth = 0) {
  return account.causes
    .filter((cause) => cause.total >= SMALL_SHARE * whole)
    .flatMap((cause) => {
      const find = async () => findSpot(cause, await findOuter()),
        words = (depth ? "which was " : "") + wordsOf(cause);
      const row = makeRow(words, [duration(Number(cause.total)), share(Number(cause.total), whole)], () =>
        find().then((spot) => spot.row && goToStretch(spot.row, spot.stretch), announce),
      );
      const mark = make(
        "span",
        `swatch ${{ running: "running", preempted: "runnable", unknown: "unknown" }[cause.kind] ?? "blocked"}`,
      );
      mark.style.marginLeft = `${12 * depth}px`;
      row.firstElementChild?.replaceChildren(mark, words);
      return [row, ...(cause.meanwhile ? makeCauses(cause.meanwhile, whole, find, depth + 1) : [])];
    });
}

/**
 * @param {Account} account
 * @param {Span} span
 */
function makeChildren(account, span) {
  const whole = Number(span.duration),
    stretch = notEmpty(stretchOf(span));
  return account.children
    .filter((child) => child.total >= SMALL_SHARE * whole)
    .map(({ name, total, depth }) => {
      const row = makeRow(name, [duration(Number(total)), share(Number(total), whole)], async () => {
        const found = await drawnAt(span.row, span.lane + depth + 1, stretch).catch(announce);
        const own = found?.find((each) => each.name === name);
        goToStretch(span.row, own ? stretchOf(own) : stretch);
      });
      /** @type {HTMLElement} */ (row.querySelector(".swatch")).style.marginLeft = `${12 * depth}px`;
      return row;
    });
}

/**
 * @param {Account} account
 * @param {number} whole
 */
function makeBar(account, whole) {
  return make(
    "div",
    "states",
    ...STATES.filter((name) => account[name]).map((name) => {
      const part = make("span", name);
      part.style.flexGrow = `${Number(account[name]) / whole}`;
      part.title = `${name}: ${duration(Number(account[name]))}`;
      return part;
    }),
  );
}

/** @param {AbortSignal} signal */
export async function makeWhy(signal) {
  const chosen = state.span;
  if (chosen?.is_open)
    return [
      remark(`${chosen.name} has no end, so there is no duration to explain. Its thread's states are drawn under it.`),
    ];
  const wasLive = state.info.is_live;
  const report = await ask("why", chosen ? { at: chosen.time, name: chosen.name } : scope(), signal);
  /** @type {(Account & {finding: string, span: {name: string, time: bigint, duration: number}})[]} */
  const accounts = report.spans.filter(
    (/** @type {any} */ each) => !chosen || (each.span.name === chosen.name && each.span.duration === chosen.duration),
  );
  const account = accounts.find((each) => each.thread === rowOf(chosen?.end_row)?.thread) ?? accounts[0];
  if (!account) return [remark("There is no span here to explain."), ...caveats(report, wasLive)];
  const { name, time } = account.span,
    whole = Number(account.span.duration),
    begin = stretchOf(/** @type {any} */ (account.span)).begin;
  /** @type {Span | undefined} */
  const listed = chosen ?? (await ask("slowest", { ...bounds({ begin, end: begin + 1 }), name }, signal)).spans[0];
  const span =
    chosen ??
    (listed &&
      (await drawnAt(listed.begin_row, null, { begin, end: begin + 1 }, signal)).find(
        (each) => each.name === name && each.time === time,
      )) ??
    listed;
  const finding = account === report.spans[0] ? report.finding : account.finding;
  const children = span ? makeChildren(account, span) : [];
  const outer = async () => ({ row: span?.end_row ?? null, stretch: { begin, end: begin + whole } });
  return [
    ...(chosen || !span
      ? []
      : [
          make(
            "p",
            "",
            "The slowest span. ",
            button("link", "Go to it", () => goToSpan(span)),
          ),
        ]),
    make("p", "finding", finding),
    ...(report.has_switches
      ? [
          makeBar(account, whole),
          makeTable("figures causes", ["Cause", "Time", "Share"], makeCauses(account, whole, outer)),
        ]
      : []),
    ...(children.length
      ? [makeTable("figures children", ["Child span or system call", "Time", "Share"], children)]
      : []),
    ...caveats(report, wasLive),
  ];
}
