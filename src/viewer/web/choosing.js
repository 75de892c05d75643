// What a choice on the timeline or in a list leads to: an event in the table, a span, and their row.
import { Channel, ask } from "./api.js";
import { bookmarkedSpan, jump } from "./bookmark.js";
import { announce } from "./dom.js";
import { rowOf } from "./layout.js";
import { LANE } from "./painter.js";
import { bounds, on, relative, setFollowing, showWithMargin, state, stretchOf, tell } from "./state.js";

/** @typedef {import("./api.js").Span} Span */
/** @typedef {import("./state.js").Stretch} Stretch */
/**
 * @typedef {Stretch & {row?: string | null, name?: string, of?: string, only?: string, value?: string}} Target
 * The last three are for a point of a plot.
 */

const events = new Channel(announce),
  spans = new Channel(announce);

/** The waits of the chosen span's thread that another thread has ended. @type {Span[]} */
export let wakeUps = [];

/**
 * @type {{show: (place: import("./state.js").Place | null, near: number, isQuiet: boolean) => void,
 *   reveal: (key: string) => void}}
 */
const parts = { show: () => {}, reveal: () => {} };

/**
 * @param {string | null} row
 * @param {number | null} lane Or null, for the spans that the row's thread begins in the stretch.
 * @param {Stretch} stretch
 * @param {AbortSignal} [signal]
 * @returns {Promise<Span[]>} The longest first.
 */
export const drawnAt = async (row, lane, stretch, signal) =>
  (await ask("drawn", { ...bounds(stretch), row, lane }, signal)).spans;

/** @param {Stretch} stretch */
export const notEmpty = ({ begin, end }) => ({ begin, end: Math.max(end, begin + 1) });

/**
 * @param {Span | null} span
 * @param {AbortSignal} signal
 */
async function setSpan(span, signal) {
  state.span = span;
  state.mark = null;
  wakeUps = [];
  tell("span");
  const thread = rowOf(span?.end_row ?? span?.begin_row);
  if (!span || !thread?.has_states) return;
  const stretch = notEmpty(stretchOf(span)),
    waits = await drawnAt(thread.key, LANE.blocked, stretch, signal);
  wakeUps = waits.filter((wait) => wait.end_row && stretchOf(wait).end <= stretch.end);
  tell("mark");
}

/**
 * Shows the target's event in the table. If the filter hides it, the table only goes there.
 * @param {Target} target
 * @param {boolean} isQuiet Then it is the event of the chosen span, and its details stay behind.
 */
export function chooseEvent(target, isQuiet = false) {
  setFollowing(false);
  events.run(async (signal) => {
    const { begin, end, ...rest } = target;
    const { place } = await ask("locate", { ...bounds({ begin, end }), ...rest, where: state.where }, signal);
    parts.show(place, begin, isQuiet);
  });
}

/**
 * @param {Span} span
 * @param {AbortSignal} signal
 */
async function take(span, signal) {
  const { begin, end } = stretchOf(span);
  if (span.lane >= LANE.stay) {
    // The event that began a stay is a CPU's, and may be on any row.
    state.row = span.row;
    state.mark = { begin, end, row: span.row };
    tell("mark");
    return;
  }
  parts.reveal(span.row);
  chooseEvent({ begin, end: begin + 1, row: span.begin_row, name: span.name }, true);
  if (state.tab !== "why" && state.tab !== "flame" && state.tab !== "spans") state.tab = "event";
  await setSpan(span, signal);
}

/**
 * @param {string} row
 * @param {number} lane
 * @param {Stretch} stretch
 * @param {boolean} beginsThere
 */
export function chooseSpanAt(row, lane, stretch, beginsThere) {
  setFollowing(false);
  spans.run(async (signal) => {
    const found = await drawnAt(row, lane, stretch, signal);
    const span = found.find((each) => !beginsThere || relative(each.time) === stretch.begin);
    if (span) await take(span, signal);
    if (span && span.lane === LANE.stay)
      chooseEvent({ ...stretch, begin: relative(span.time), end: relative(span.time) + 1 });
  });
}

/**
 * Jumps to a span of a list, which knows only the thread that began it.
 * @param {Span} listed
 */
export function goToSpan(listed) {
  const stretch = stretchOf(listed);
  jump();
  state.tab ??= "spans";
  showWithMargin(stretch);
  spans.run(async (signal) => {
    const found = await drawnAt(listed.begin_row, null, { begin: stretch.begin, end: stretch.begin + 1 }, signal);
    const own = found.find(
      (span) => span.name === listed.name && (span.is_open ? listed.is_open : span.duration === listed.duration),
    );
    await take(own ?? listed, signal);
  });
}

/**
 * Jumps to a stretch of a row, and marks it. The chosen span stays.
 * @param {string} row
 * @param {Stretch} stretch
 */
export function goToStretch(row, stretch) {
  jump();
  showWithMargin(stretch);
  state.mark = { ...stretch, row };
  parts.reveal(row);
}

/**
 * For an event that was chosen in the table: finds the span that it begins, if any.
 * @param {string | null} row
 * @param {string} name
 * @param {number | null} time
 */
export function adoptEvent(row, name, time) {
  spans.run(async (signal) => {
    const found = row && time !== null ? await drawnAt(row, null, { begin: time, end: time + 1 }, signal) : [];
    const span =
      found.find((each) => name === each.name) ??
      found.find((each) => name.includes(each.name) && !name.endsWith("_end")) ??
      null;
    if (span ?? row) parts.reveal(span?.row ?? row ?? "");
    await setSpan(span, signal);
  });
}

export function chooseNothing() {
  events.cancel();
  state.choice = state.cursor = null;
  tell("choice");
  spans.run((signal) => setSpan(null, signal));
}

/** @param {typeof parts} own */
export function startChoosing(own) {
  Object.assign(parts, own);
  /** @type {ReturnType<typeof bookmarkedSpan>} */
  let awaited = null;
  const restore = () =>
    spans.run(async (signal) => {
      const wanted = awaited,
        begin = wanted ? relative(wanted.time) : 0;
      const found = wanted ? await drawnAt(wanted.row, wanted.lane, { begin, end: begin + 1 }, signal) : [];
      const span = found.find((each) => relative(each.time) === begin) ?? null;
      if (state.info.percent === 100 && rowOf(wanted?.row)) awaited = null;
      await setSpan(span, signal);
    });
  on(["address"], () => {
    events.cancel();
    awaited = bookmarkedSpan();
    restore();
  });
  on(["rows"], () => awaited && restore());
}
