// What the page shows. Times here count from the trace's first one.

/** @typedef {{begin: number, end: number}} Stretch Its end is not part of it. */
/** @typedef {{time: import("./api.js").Whole | null, skip: number}} Place In the table. */
/**
 * @typedef {"trace" | "view" | "selection" | "where" | "plots" | "choice" | "span" | "mark" | "rows" |
 *   "layout" | "scroll" | "following" | "tab" | "theme" | "address"} Topic
 */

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
  /** @type {Place | null} The chosen event. */
  choice: null,
  /** @type {import("./api.js").Span | null} The chosen span. */
  span: null,
  /** @type {string | null} The key of the current row. */
  row: null,
  /** @type {string | null} The key of the uppermost row in sight, unless that is the first. */
  top: null,
  /** @type {(Stretch & {row: string}) | null} Where a cause has led. */
  mark: null,
  /** @type {string[]} */
  pinned: [],
  /** @type {string[]} */
  hidden: [],
  /** @type {string | null} */
  tab: null,
  /** Whether the view and the table keep to the end of a live trace. */
  isFollowing: true,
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
export const bounds = (stretch) => (stretch ? { begin: absolute(stretch.begin), end: absolute(stretch.end) - 1n } : {});

export const fit = () => setView(state.filled.begin, lengthOf(state.filled));
export const isFitted = () => state.view.begin === state.filled.begin && state.view.end >= state.filled.end;

export const follows = () => state.info.is_live && state.isFollowing;

/** @param {boolean} isFollowing */
export function setFollowing(isFollowing) {
  if (state.isFollowing === isFollowing) return;
  state.isFollowing = isFollowing;
  tell("following");
}

/** @param {import("./api.js").Span} span */
export const stretchOf = (span) => ({ begin: relative(span.time), end: relative(span.time) + Number(span.duration) });

/**
 * A move of the user's.
 * @param {number} begin
 * @param {number} length
 */
export function setView(begin, length) {
  setFollowing(false);
  placeView(begin, length);
}

/**
 * Keeps the view within the trace.
 * @param {number} begin
 * @param {number} length
 */
export function placeView(begin, length) {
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
  if (stretch) setFollowing(false);
  tell("selection");
}
