// The event table and its filter. It holds only the lines that it shows.
import { Channel, ask } from "./api.js";
import { announce, find, make, say, swatch } from "./dom.js";
import { absolute, bounds, hasTimes, lengthOf, on, relative, setView, state, tell } from "./state.js";
import { duration, members, moment } from "./words.js";

/** @typedef {{time: import("./api.js").Whole | null, skip: number}} Place */
/** @typedef {Place & {event: import("./api.js").TraceEvent, hex: string[]}} Line */
/** @typedef {import("./state.js").Stretch & {row?: number, name?: string}} Target A part of the timeline. */

const LINE_HEIGHT = 20;
const THUMB_HEIGHT = 24;
const SLOW_MS = 300;
/** @type {Place} */
const START = { time: null, skip: 0 };

const table = find("table", HTMLTableElement), frame = find("table-frame", HTMLElement);
const filter = find("filter", HTMLInputElement), note = find("table-note", HTMLElement);
const track = find("track", HTMLElement);
/** @param {import("./api.js").Refusal} refusal */
const onRefusal = (refusal) => (refusal.status === 400 ? showFault(refusal.message) : announce(refusal));
const channel = new Channel(onRefusal, 150), trial = new Channel(onRefusal), locating = new Channel(onRefusal);
/** @type {Line[]} */
let lines = [];
/** @type {Line | null} */
let chosen = null;
let isAtEnd = false;
let isMovingView = false;
let pendingMove = 0;
/** @type {(line: Line, isQuiet: boolean) => void} */
let onChoice = () => {};

const capacity = () => Math.min(Math.max(Math.floor(frame.clientHeight / LINE_HEIGHT) - 1, 1), 400);
/**
 * @param {Line} line
 * @param {Place | null} place
 */
const isAt = (line, place) => line.time === place?.time && line.skip === place.skip;
/** @param {Line} line */
const isChosen = (line) => isAt(line, chosen);
/** @param {Line} line Its place has a later time than the event, where the clock goes back. */
export const timeOf = (line) => line.event.time ?? line.time;
/** @param {number} time */
const placeAt = (time) => ({ time: absolute(time), skip: 0 });
const end = () => (hasTimes() ? placeAt(state.whole.end) : { time: null, skip: Number.MAX_SAFE_INTEGER });

/** @param {string} message */
function showFault(message) {
  const [, column, cause] = /column (\d+)(?:, at .*)?: (.*)/s.exec(message) ?? [];
  filter.ariaInvalid = "true";
  say(find("filter-fault", HTMLElement), column ? `${" ".repeat(+column - 1)}^ ${cause}` : message);
}

/** @param {import("./api.js").TraceEvent} event */
function threadOf({ context = {}, fields = {}, stream = "" }) {
  const number = context.vtid ?? context.tid ?? context._thread_id ?? context.thread_id ??
    context.pthread_id ?? context.stream_id ?? fields.perf_tid;
  return [context.procname, number].filter((part) => part !== undefined).join(" ") || stream;
}

/** @param {string} name A long provider is the least telling part. */
const shortened = (name) => (name.length > 26 ? name.replace(/^\w{9,}:(?=.)/, "…:") : name);

function draw() {
  find("lines", HTMLElement).replaceChildren(...lines.map((line) => {
    const { name, message, fields = {}, duration: length } = line.event;
    const text = (length === undefined ? "" : `(${duration(Number(length))}) `) +
      (message ?? members(fields, "fields", line.hex));
    const row = make("tr", "", make("td", "", moment(timeOf(line))), make("td", "", swatch(name), shortened(name)),
      make("td", "", threadOf(line.event)), make("td", "", text.slice(0, 400)));
    row.ariaSelected = `${isChosen(line)}`;
    row.onclick = () => goTo(line);
    return row;
  }));
  const time = lines[0]?.time ?? null;
  const fraction = time === null ? (lines[0]?.skip ?? 0) / (state.info.events || 1)
    : (relative(time) - state.whole.begin) / lengthOf(state.whole);
  find("thumb", HTMLElement).style.top = `${Math.min(fraction, 1) * (track.clientHeight - THUMB_HEIGHT)}px`;
}

/** @param {Line | undefined} line */
function bringIntoView(line) {
  const own = line ? timeOf(line) : null, time = own === null ? state.view.begin : relative(own);
  if (time >= state.view.begin && time < state.view.end) return;
  isMovingView = true;
  setView(time - lengthOf(state.view) / 4, lengthOf(state.view));
  isMovingView = false;
}

/**
 * @param {Line | undefined} line
 * @param {boolean} isQuiet
 */
function choose(line, isQuiet = false) {
  if (!line) return;
  chosen = line;
  const time = timeOf(line);
  state.cursor = time === null ? null : relative(time);
  draw();
  tell("cursor");
  onChoice(line, isQuiet);
}

/** @param {Line | undefined} line */
function goTo(line) {
  choose(line);
  bringIntoView(line);
}

/**
 * @param {() => Place & {move?: number}} locate Asked when the request's turn has come.
 * @param {() => void} [afterwards]
 */
function load(locate, afterwards) {
  channel.run(async (signal) => {
    const { time, skip, move = 0 } = locate(), count = capacity();
    const query = { at: time, skip, where: state.where, count };
    const timer = setTimeout(() => say(note, "Searching…"), SLOW_MS);
    try {
      let answer = await ask("events", { ...query, move }, signal);
      isAtEnd = answer.events.length < count;
      // Near the end, the table is filled from before.
      if (isAtEnd && (time !== null || skip + move > 0)) {
        const back = answer.last ? { at: answer.last.time, skip: answer.last.skip, move: 1 - count }
          : { skip: 0, move: -count };
        answer = await ask("events", { ...query, ...back }, signal);
      }
      lines = answer.events;
      if (filter.value.trim() === state.where.trim()) {
        filter.ariaInvalid = "false";
        say(find("filter-fault", HTMLElement), answer.warnings.join("\n"));
      }
    } finally {
      clearTimeout(timer);
      if (!signal.aborted) say(note, lines.length ? "" : state.where ? "No event matches the filter" : "No events");
    }
    draw();
    afterwards?.();
    if (!channel.waiting && !signal.aborted && count !== capacity()) refill();
  });
}

/** After a change of height. */
function refill() {
  if (lines.length && lines.length !== capacity()) load(() => lines[0] ?? START);
}

/**
 * @param {number} count
 * @param {() => void} [afterwards]
 */
function scroll(count, afterwards = () => bringIntoView(lines[0])) {
  pendingMove += count;
  load(() => {
    const move = Math.trunc(pendingMove);
    pendingMove -= move;
    return { ...(lines[0] ?? START), move: Math.max(Math.min(move, 100000), -100000) };
  }, afterwards);
}

/** @param {number} step */
function moveChoice(step) {
  const from = lines.findIndex(isChosen), to = from < 0 ? 0 : from + step;
  const kept = Math.min(Math.max(to, 0), lines.length - 1);
  if (to === kept) goTo(lines[to]);
  else scroll(to - kept, () => goTo(lines[kept]));
}

/** @param {KeyboardEvent} event */
function press(event) {
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: capacity(), PageUp: -capacity() }[event.key];
  if (step) moveChoice(step);
  else if (event.key === "Home") load(() => START, () => goTo(lines[0]));
  else if (event.key === "End") load(end, () => goTo(lines.at(-1)));
  else return;
  event.preventDefault();
}

/** @param {PointerEvent} event */
function dragThumb(event) {
  if (!event.buttons) return;
  track.setPointerCapture(event.pointerId);
  const offset = event.clientY - track.getBoundingClientRect().top - THUMB_HEIGHT / 2;
  const fraction = Math.min(Math.max(offset / (track.clientHeight - THUMB_HEIGHT), 0), 1);
  const place = hasTimes() && fraction ? placeAt(state.whole.begin + fraction * lengthOf(state.whole))
    : { time: null, skip: Math.floor(fraction * state.info.events) };
  load(() => place, () => bringIntoView(lines[0]));
}

function followView() {
  const times = lines.flatMap((line) => (line.time === null ? [] : relative(line.time)));
  const isInView = times.some((time) => time >= state.view.begin && time < state.view.end);
  if (!isMovingView && !isInView && hasTimes()) load(() => placeAt(state.view.begin));
}

/**
 * Chooses the target's event. If it has none to show, the table only goes there.
 * @param {Target} target
 * @param {boolean} [isQuiet] Then its details are not brought to the front.
 */
export function chooseAt(target, isQuiet = false) {
  locating.run(async (signal) => {
    const { row, name } = target, stretch = { begin: target.begin, end: Math.max(target.end, target.begin + 1) };
    /** @type {{place: Place | null}} */
    const { place } = await ask("locate", { ...bounds(stretch), row, name, where: state.where }, signal);
    load(() => ({ ...(place ?? placeAt(target.begin)), move: state.where ? 0 : -2 }), () => {
      choose(lines.find((line) => isAt(line, place)), isQuiet);
    });
  });
}

/** @param {(line: Line, isQuiet: boolean) => void} listener */
export function startTable(listener) {
  onChoice = listener;
  const viewStart = () => (state.view.begin > state.filled.begin ? placeAt(state.view.begin) : START);
  let generation = state.info.generation;
  new ResizeObserver(() => channel.running || refill()).observe(frame);
  on(["view"], followView);
  on(["where"], () => {
    filter.value = state.where;
    // Places count only the events that match, so the old one may now be another event's.
    chosen = null;
    locating.cancel();
    channel.cancel();
    load(state.info.is_live && state.view.end >= state.filled.end ? end : viewStart);
  });
  on(["trace"], () => {
    if (generation !== state.info.generation && isAtEnd) load(end);
    generation = state.info.generation;
  });
  find("filter-form", HTMLFormElement).onsubmit = (event) => {
    event.preventDefault();
    const where = filter.value.trim() && filter.value;
    // Nothing is read this late, so only the filter's form is tried.
    trial.run(async (signal) => {
      await ask("events", { where, at: 2n ** 63n - 1n }, signal);
      state.where = where;
      tell("where");
    });
  };
  frame.addEventListener("wheel", (event) => {
    event.preventDefault();
    scroll(event.deltaMode ? event.deltaY : event.deltaY / LINE_HEIGHT);
  }, { passive: false });
  table.onkeydown = press;
  track.onpointerdown = track.onpointermove = dragThumb;
}
