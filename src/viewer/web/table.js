// The event table and its filter. It holds only the lines that it shows.
import { Channel, ask } from "./api.js";
import { adoptEvent } from "./choosing.js";
import { announce, find, make, say, swatch } from "./dom.js";
import { rowOf } from "./layout.js";
import { absolute, follows, hasTimes, lengthOf, on, relative, setFollowing, setView, state, tell } from "./state.js";
import { duration, members, moment } from "./words.js";

/** @typedef {import("./state.js").Place} Place */
/** @typedef {Place & {event: import("./api.js").TraceEvent, hex: string[], row: string | null}} Line */

const LINE_HEIGHT = 20;
const THUMB_HEIGHT = 24;
const SLOW_MS = 300;
/** @type {Place} */
const START = { time: null, skip: 0 };
const LAST_TIME = 2n ** 63n - 1n;

const table = find("table", HTMLTableElement),
  frame = find("table-frame", HTMLElement);
const filter = find("filter", HTMLInputElement),
  note = find("table-note", HTMLElement);
const track = find("track", HTMLElement);
/** @param {import("./api.js").Refusal} refusal */
const onRefusal = (refusal) => (refusal.status === 400 ? showFault(refusal.message) : announce(refusal));
const channel = new Channel(onRefusal, 150),
  trial = new Channel(onRefusal);
/** @type {Line[]} */
let lines = [];
/** @type {Line | null} */
let chosen = null;
let wasFollowing = false;
let isMovingView = false;
let isLoadingView = false;
let pendingMove = 0;

const capacity = () => Math.min(Math.max(Math.floor(frame.clientHeight / LINE_HEIGHT) - 1, 1), 400);
/**
 * @param {Line} line
 * @param {Place | null} place
 */
const isAt = (line, place) => place !== null && `${line.time}` === `${place.time}` && line.skip === place.skip;
/** @param {Line} line */
const isChosen = (line) => isAt(line, state.choice);
export const chosenLine = () => (chosen && isChosen(chosen) ? chosen : null);
/** @param {Line} line Its place has a later time than the event, where the clock goes back. */
export const timeOf = (line) => line.event.time ?? line.time;
/** @param {number} time */
const placeAt = (time) => ({ time: absolute(time), skip: 0 });
const end = () =>
  hasTimes() ? { time: LAST_TIME, skip: 0, move: -capacity() } : { time: null, skip: Number.MAX_SAFE_INTEGER };

/** @param {string} message */
function showFault(message) {
  const [, column, cause] = /column (\d+)(?:, at .*)?: (.*)/s.exec(message) ?? [];
  filter.ariaInvalid = "true";
  say(find("filter-fault", HTMLElement), column ? `${" ".repeat(+column - 1)}^ ${cause}` : message);
}

/** @param {Line} line */
function isSelected(line) {
  const time = timeOf(line),
    selection = state.selection;
  return selection !== null && time !== null && relative(time) >= selection.begin && relative(time) < selection.end;
}

/** @param {string} name A long provider is the least telling part. */
const shortened = (name) => (name.length > 26 ? name.replace(/^\w{9,}:(?=.)/, "…:") : name);

function draw() {
  find("lines", HTMLElement).replaceChildren(
    ...lines.map((line) => {
      const { name, message, fields = {}, duration: length } = line.event;
      const text =
        (length === undefined ? "" : `(${duration(Number(length))}) `) +
        (message ?? members(fields, "fields", line.hex));
      const row = make(
        "tr",
        "",
        make("td", "", moment(timeOf(line))),
        make("td", "", swatch(name), shortened(name)),
        make("td", "", rowOf(line.row)?.label ?? line.event.stream ?? ""),
        make("td", "", text.slice(0, 400)),
      );
      row.ariaSelected = `${isChosen(line)}`;
      row.classList.toggle("selected", isSelected(line));
      row.title = name;
      // A click would be lost if a live trace replaced the line before the button is let go.
      row.onpointerdown = (event) => event.button || goTo(line);
      return row;
    }),
  );
  const time = lines[0]?.time ?? null;
  const fraction =
    time === null
      ? (lines[0]?.skip ?? 0) / (state.info.events || 1)
      : (relative(time) - state.whole.begin) / lengthOf(state.whole);
  find("thumb", HTMLElement).style.top = `${Math.min(fraction, 1) * (track.clientHeight - THUMB_HEIGHT)}px`;
}

/** @param {Line | undefined} line */
function bringIntoView(line) {
  const own = line ? timeOf(line) : null,
    time = own === null ? state.view.begin : relative(own);
  if (time >= state.view.begin && time < state.view.end) return;
  isMovingView = true;
  setView(time - lengthOf(state.view) / 4, lengthOf(state.view));
  isMovingView = false;
}

/**
 * @param {Line | undefined} line
 * @param {boolean} isQuiet Then its span and its row are known already.
 */
function choose(line, isQuiet = false) {
  const time = line ? timeOf(line) : null;
  chosen = line ?? null;
  state.choice = line ? { time: line.time, skip: line.skip } : null;
  state.cursor = time === null ? null : relative(time);
  if (line && !isQuiet) {
    adoptEvent(line.row, line.event.name, state.cursor);
    if (state.tab !== "why") state.tab = "event";
  }
  tell("choice");
}

/** @param {Line | undefined} line */
function goTo(line) {
  if (!line) return;
  setFollowing(false);
  choose(line);
  bringIntoView(line);
}

/**
 * @param {() => Place & {move?: number}} locate Asked when the request's turn has come.
 * @param {() => void} [afterwards]
 * @param {boolean} isNews
 */
function load(locate, afterwards, isNews = false) {
  isLoadingView &&= isNews;
  channel[isNews ? "refresh" : "run"](async (signal) => {
    const { time, skip, move = 0 } = locate(),
      count = capacity();
    const query = { at: time, skip, where: state.where, count };
    table.ariaBusy = "true";
    const timer = setTimeout(() => isNews || say(note, "Searching…"), SLOW_MS);
    try {
      let answer = await ask("events", { ...query, move }, signal);
      // Near the end, the table is filled from before.
      if (answer.events.length < count && time !== LAST_TIME && (time !== null || skip + move > 0)) {
        const back = answer.last
          ? { at: answer.last.time, skip: answer.last.skip, move: 1 - count }
          : { skip: 0, move: -count };
        answer = await ask("events", { ...query, ...back }, signal);
      }
      lines = answer.events;
      if (filter.value.trim() === state.where.trim()) {
        filter.ariaInvalid = "false";
        say(find("filter-fault", HTMLElement), answer.warnings.join("\n"));
      }
      say(note, lines.length ? "" : state.where ? "No event matches the filter" : "No events");
    } catch (error) {
      if (!signal.aborted) say(note, "");
      throw error;
    } finally {
      clearTimeout(timer);
      if (!signal.aborted) {
        draw();
        table.ariaBusy = "false";
      }
    }
    afterwards?.();
    if (!channel.waiting && !signal.aborted && count !== capacity()) refill();
  });
}

/** After a change of height. */
function refill() {
  if (lines.length && lines.length !== capacity()) load(() => (follows() ? end() : (lines[0] ?? START)));
}

/**
 * @param {number} count
 * @param {() => void} [afterwards]
 */
function scroll(count, afterwards = () => bringIntoView(lines[0])) {
  setFollowing(false);
  pendingMove += count;
  load(() => {
    const move = Math.trunc(pendingMove);
    pendingMove -= move;
    return { ...(lines[0] ?? START), move: Math.max(Math.min(move, 100000), -100000) };
  }, afterwards);
}

/** @param {number} step */
function moveChoice(step) {
  const from = lines.findIndex(isChosen),
    to = from < 0 ? 0 : from + step;
  const kept = Math.min(Math.max(to, 0), lines.length - 1);
  if (to === kept) goTo(lines[to]);
  else scroll(to - kept, () => goTo(lines[kept]));
}

/** @param {KeyboardEvent} event */
function press(event) {
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: capacity(), PageUp: -capacity() }[event.key];
  if (step) moveChoice(step);
  else if (event.key === "Home")
    load(
      () => START,
      () => goTo(lines[0]),
    );
  else if (event.key === "End") load(end, () => goTo(lines.at(-1)));
  else return;
  event.preventDefault();
}

/** @param {PointerEvent} event */
function dragThumb(event) {
  if (!event.buttons) return;
  setFollowing(false);
  track.setPointerCapture(event.pointerId);
  const offset = event.clientY - track.getBoundingClientRect().top - THUMB_HEIGHT / 2;
  const fraction = Math.min(Math.max(offset / (track.clientHeight - THUMB_HEIGHT), 0), 1);
  const place =
    hasTimes() && fraction
      ? placeAt(state.whole.begin + fraction * lengthOf(state.whole))
      : { time: null, skip: Math.floor(fraction * state.info.events) };
  load(
    () => place,
    () => bringIntoView(lines[0]),
  );
}

function followView() {
  const times = lines.flatMap((line) => (line.time === null ? [] : relative(line.time)));
  const isInView = times.some((time) => time >= state.view.begin && time < state.view.end);
  // Lines that are on their way will replace those that are shown.
  const isStale = !isInView || (isLoadingView && channel.isBusy());
  if (isMovingView || !isStale || !hasTimes() || follows()) return;
  load(() => placeAt(state.view.begin));
  isLoadingView = true;
}

/**
 * Chooses the event at that place. With none, the table only goes near.
 * @param {Place | null} place
 * @param {number} near
 * @param {boolean} isQuiet
 */
export function showPlace(place, near, isQuiet) {
  const found = lines.find((line) => isAt(line, place));
  if (found) {
    channel.cancel();
    choose(found, isQuiet);
    // That may have cancelled the news.
    if (state.info.percent === 100) complete();
    return;
  }
  load(
    () => ({ ...(place ?? placeAt(near)), move: state.where ? 0 : -2 }),
    () =>
      choose(
        lines.find((line) => isAt(line, place)),
        isQuiet,
      ),
  );
}

function reload() {
  const from = state.selection ?? state.view;
  // What was typed after the box was emptied must stay.
  if (state.where) filter.value = state.where;
  lines = [];
  channel.cancel();
  if (state.choice) showPlace(state.choice, 0, true);
  else load(() => (follows() ? end() : from.begin > state.filled.begin ? placeAt(from.begin) : START));
}

/** Asks again for lines that came before their threads were known, or before the trace had grown. */
function complete() {
  if (lines.length < capacity() || lines.some((line) => !line.row)) load(() => lines[0] ?? START, undefined, true);
}

function takeNews() {
  // The last events of a trace come with the news that it has ended.
  if (follows() || wasFollowing) load(end, undefined, true);
  else complete();
  wasFollowing = follows();
}

/** @param {string} where */
function applyFilter(where) {
  // Nothing is read this late, so only the filter's form is tried.
  trial.run(async (signal) => {
    await ask("events", { where, at: LAST_TIME }, signal);
    state.where = where;
    // Places count only the events that match, so the old one may now be another event's.
    state.choice = state.cursor = null;
    tell("where");
    tell("choice");
  });
}

export function startTable() {
  new ResizeObserver(() => channel.running || refill()).observe(frame);
  on(["view"], followView);
  on(["address"], () => (filter.value = state.where));
  on(["where", "address"], reload);
  on(["choice", "rows"], draw);
  on(["trace"], () => (state.info.percent === 100 ? takeNews() : (wasFollowing = follows())));
  on(["following"], () => {
    wasFollowing = follows();
    if (follows()) load(end);
    else if (state.info.is_live && lines.length) channel.cancel();
  });
  on(["selection"], () => {
    const selection = state.selection;
    draw();
    if (selection) load(() => placeAt(selection.begin));
  });
  find("filter-form", HTMLFormElement).onsubmit = (event) => {
    event.preventDefault();
    applyFilter(filter.value.trim() && filter.value);
  };
  filter.oninput = () => filter.value.trim() || applyFilter("");
  frame.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      scroll(event.deltaMode ? event.deltaY : event.deltaY / LINE_HEIGHT);
    },
    { passive: false },
  );
  table.onkeydown = press;
  track.onpointerdown = track.onpointermove = dragThumb;
}
