// What the page shows, and its place in the address. Times here count from the trace's first one.

/** @typedef {{begin: number, end: number}} Stretch Its end is not part of it. */
/** @typedef {"trace" | "view" | "selection" | "where" | "plots" | "cursor" | "theme"} Topic */

const SHORTEST_VIEW_NS = 10;

export const state = {
  /** @type {import("./api.js").Info} */
  info: /** @type {any} */ (null),
  origin: 0n,
  /** @type {Stretch} */
  whole: { begin: 0, end: 1 },
  /** @type {Stretch} The part of that which has events; packets often reach further. */
  filled: { begin: 0, end: 1 },
  /** @type {Stretch} */
  view: { begin: 0, end: 1 },
  /** @type {Stretch | null} */
  selection: null,
  where: "",
  /** @type {string[]} */
  plots: [],
  /** @type {number | null} The time of the chosen event. */
  cursor: null,
  /** @type {import("./api.js").Gap[]} */
  gaps: [],
};

/** @type {Map<Topic, (() => void)[]>} */
const listeners = new Map();

/**
 * @param {Topic[]} topics
 * @param {() => void} listener
 */
export function on(topics, listener) {
  for (const topic of topics) listeners.set(topic, [...(listeners.get(topic) ?? []), listener]);
}

/** @param {Topic} topic */
export function tell(topic) {
  for (const listener of listeners.get(topic) ?? []) listener();
}

export const hasTimes = () => state.info.begin !== null;
/** @param {import("./api.js").Whole} time */
export const relative = (time) => Number(BigInt(time) - state.origin);
/** @param {number} time */
export const absolute = (time) => state.origin + BigInt(Math.round(time));
/** @param {Stretch} stretch */
export const lengthOf = (stretch) => stretch.end - stretch.begin;
/** @param {Stretch | null} stretch */
export const bounds = (stretch) =>
  stretch ? { begin: absolute(stretch.begin), end: absolute(stretch.end) - 1n } : {};

export const fit = () => setView(state.filled.begin, lengthOf(state.filled));
export const isFitted = () => state.view.begin === state.filled.begin && state.view.end >= state.filled.end;

/**
 * Keeps the view within the trace.
 * @param {number} begin
 * @param {number} length
 */
export function setView(begin, length) {
  if (!hasTimes()) return;
  const whole = state.whole;
  length = Math.max(Math.min(Math.round(length), lengthOf(whole)), SHORTEST_VIEW_NS);
  begin = Math.max(Math.min(Math.round(begin), whole.end - length), whole.begin);
  if (begin === state.view.begin && begin + length === state.view.end) return;
  state.view = { begin, end: begin + length };
  tell("view");
}

/**
 * @param {number} factor
 * @param {number} fraction Where in the view the time stays put.
 */
export function zoom(factor, fraction) {
  const before = lengthOf(state.view);
  const after = Math.max(before * factor + Math.sign(factor - 1), SHORTEST_VIEW_NS);
  setView(state.view.begin + (before - after) * fraction, after);
}

/** @param {number} fraction Of the view's length. */
export function pan(fraction) {
  const length = lengthOf(state.view);
  setView(state.view.begin + Math.sign(fraction) * Math.ceil(Math.abs(length * fraction)), length);
}

/** @param {Stretch} stretch */
export function showWithMargin(stretch) {
  setView(stretch.begin - lengthOf(stretch) / 4, lengthOf(stretch) * 1.5);
}

/** @param {Stretch | null} stretch */
export function select(stretch) {
  state.selection = stretch;
  tell("selection");
}

/** @param {string | null} text */
function parseStretch(text) {
  const [, begin, end] = /^(-?\d{1,19})_(-?\d{1,19})$/.exec(text ?? "") ?? [];
  return begin && BigInt(begin) < BigInt(end)
    ? { begin: relative(BigInt(begin)), end: relative(BigInt(end)) } : null;
}

export function readAddress() {
  const items = new URLSearchParams(location.hash.slice(1));
  const view = parseStretch(items.get("view")) ?? state.filled;
  state.where = items.get("where") ?? "";
  state.plots = items.getAll("plot");
  state.selection = parseStretch(items.get("select"));
  setView(view.begin, lengthOf(view));
  for (const topic of /** @type {Topic[]} */ (["where", "plots", "selection"])) tell(topic);
}

let addressTimer = 0;

// Browsers limit how often the address may change.
on(["view", "selection", "where", "plots"], () => {
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => {
    const items = new URLSearchParams();
    /** @param {Stretch} stretch */
    const spell = (stretch) => `${absolute(stretch.begin)}_${absolute(stretch.end)}`;
    if (!isFitted()) items.set("view", spell(state.view));
    if (state.selection) items.set("select", spell(state.selection));
    if (state.where) items.set("where", state.where);
    for (const plot of state.plots) items.append("plot", plot);
    history.replaceState(null, "", `${items}` ? `#${items}` : location.pathname);
  }, 150);
});
