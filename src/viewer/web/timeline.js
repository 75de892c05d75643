// The timeline: what it asks for, how its parts are put together, and what the pointer does on it.
import { Channel, ask } from "./api.js";
import { chooseNothing, wakeUps } from "./choosing.js";
import { announce, find, onceAFrame, prepare, say, showTip } from "./dom.js";
import { showLabels, startLabels } from "./labels.js";
import { entryOf, layout, placeAt, rowOf, uncover } from "./layout.js";
import * as painter from "./painter.js";
import { loadPlots, paintPlot, pickInPlot, rangeOfPlot } from "./plots.js";
import { paintRow, pickInRow } from "./row.js";
import { bounds, hasTimes, lengthOf, on, pan, select, state, stretchOf, tell, zoom } from "./state.js";

/** @typedef {import("./labels.js").Shown} Shown */
/** @typedef {import("./dom.js").Surface} Surface */

const { AXIS_HEIGHT, LABEL_WIDTH, LANE } = painter;
const MOST_ROWS = 200;
const KEPT_PICTURES = 600;
const ARROW_NAME_WIDTH = 200;
const SLOW_MS = 400;

const canvas = find("rows", HTMLCanvasElement),
  scroller = find("scroller", HTMLElement);
const note = find("timeline-note", HTMLElement);
const channel = new Channel(takeRefusal, 150);

/** @type {Map<string, import("./row.js").Picture & {stamp: string}>} */
const pictures = new Map();
/** @type {{from: number, to: number} | null} */
let drag = null;
/** @type {number | null} */
let pointerX = null;
/** @type {string | null} The row that a bookmark asks for, until there is one. */
let awaitedRow = null;
// As it was last painted. To ask the canvas for each of thousands of bars would take most of a frame.
let paintedRoom = 1;
let refusedQuestion = "";

const room = () => Math.max(canvas.clientWidth - LABEL_WIDTH, 1);
const rowsTop = () => AXIS_HEIGHT + layout.fixedHeight;
/** @param {number} time */
const xOf = (time) => LABEL_WIDTH + ((time - state.view.begin) / lengthOf(state.view)) * paintedRoom;
/** @param {number} x */
const fractionAt = (x) => Math.min(Math.max((x - LABEL_WIDTH) / room(), 0), 1);
/** @param {number} x */
const timeAt = (x) => Math.round(state.view.begin + fractionAt(x) * lengthOf(state.view));
const asked = () => ({ view: state.view, width: Math.min(room(), 8192) });
const stampOfQuestion = () => JSON.stringify([asked(), state.where]);
const stampOfView = () => `${stampOfQuestion()} ${state.info.generation} ${state.info.percent}`;
const dragged = () =>
  drag && Math.abs(drag.to - drag.from) > 3
    ? { begin: timeAt(Math.min(drag.from, drag.to)), end: timeAt(Math.max(drag.from, drag.to)) + 1 }
    : null;
/** @param {import("./layout.js").Entry} entry */
const gapsOf = ({ stream, key }) => state.gaps.filter((gap) => gap.stream === stream || key === "gaps");

/** @param {import("./api.js").Refusal} refusal */
function takeRefusal(refusal) {
  // The table shows the faults of the filter, in their place.
  if (refusal.status !== 400 || !state.where) {
    announce(refusal);
    return;
  }
  refusedQuestion = stampOfQuestion();
  pictures.clear();
  paint();
}

/** Where keys zoom: at the pointer, else at the chosen event, else in the middle. */
export function zoomFraction() {
  const x = pointerX ?? (state.cursor === null ? -1 : xOf(state.cursor));
  return x >= LABEL_WIDTH && x <= canvas.clientWidth ? fractionAt(x) : 0.5;
}

/**
 * The entries in sight. Those that are fixed come last, since they cover the others.
 * @param {number} margin How far beyond it to look.
 * @returns {Shown[]}
 */
function inSight(margin = 0) {
  const top = scroller.scrollTop,
    offset = rowsTop() - top;
  const range = layout.scrolled.slice(placeAt(top - margin), placeAt(canvas.clientHeight - offset + margin) + 1);
  return [
    ...range.map(({ entry, top: own, depth }) => ({ entry, y: own + offset, depth, isFixed: false })),
    ...layout.fixed.map(({ entry, top: own }) => ({ entry, y: AXIS_HEIGHT + own, depth: 0, isFixed: true })),
  ];
}

/**
 * The middle of a row's lane. One that is out of sight is at the edge, or at its folded group.
 * @param {string | null} key
 * @param {number} lane
 */
function locate(key, lane) {
  const row = rowOf(key),
    band = row && painter.bandOf(row, lane),
    within = band ? band.top + band.height / 2 : 9;
  const fixed = layout.fixed.find(({ entry }) => entry.key === key);
  if (fixed) return { y: AXIS_HEIGHT + fixed.top + within, isSeen: true };
  let entry = entryOf(key);
  while (entry && !layout.places.has(entry.key)) entry = entry.group;
  const placed = layout.scrolled[layout.places.get(entry?.key ?? "") ?? -1];
  const y = placed ? rowsTop() + placed.top - scroller.scrollTop + (entry?.key === key ? within : 10) : Infinity;
  const kept = Math.min(Math.max(y, rowsTop() + 8), canvas.clientHeight - 8);
  return { y: kept, isSeen: entry?.key === key && y >= rowsTop() && y <= canvas.clientHeight };
}

/** @param {Surface} surface */
function paintChosenSpan(surface) {
  const span = state.span,
    row = rowOf(span?.row),
    band = span && row && painter.bandOf(row, span.lane);
  if (!span || !band) return;
  const { begin, end } = stretchOf(span),
    own = locate(span.row, span.lane);
  const left = Math.max(xOf(begin), -9),
    right = Math.min(xOf(span.is_open ? Math.max(end, state.whole.end) : end), surface.width + 9);
  surface.pen.strokeStyle = surface.colour("text");
  surface.pen.lineWidth = 1.5;
  if (own.isSeen) surface.pen.strokeRect(left, own.y - band.height / 2, Math.max(right - left, 1), band.height);
  /**
   * @param {number} time
   * @param {{y: number}} from
   * @param {{y: number}} to
   */
  const arrow = (time, from, to, text = "") =>
    from.y !== to.y && painter.paintArrow(surface, xOf(time), from.y, to.y, text);
  /** @type {number[]} */
  const named = [];
  // Where names would overlap, the longest wait has its own, and is drawn last.
  const waits = wakeUps.map((wait) => {
    const from = locate(wait.end_row, LANE.running),
      time = stretchOf(wait).end;
    const isNamed = !from.isSeen && named.every((x) => Math.abs(x - xOf(time)) > ARROW_NAME_WIDTH);
    if (isNamed) named.push(xOf(time));
    return { wait, time, from, text: isNamed ? `woken by ${rowOf(wait.end_row)?.label}` : "" };
  });
  for (const { wait, time, from, text } of waits.reverse()) arrow(time, from, locate(wait.row, LANE.running), text);
  if (span.begin_row !== span.row) arrow(begin, locate(span.begin_row, LANE.running), own);
  if (span.end_row && span.end_row !== span.row && !span.is_open) {
    const to = locate(span.end_row, LANE.running);
    arrow(end, own, to, to.isSeen ? "" : `ends on ${rowOf(span.end_row)?.label}`);
  }
  surface.pen.lineWidth = 1;
}

/**
 * @param {Surface} surface
 * @param {Shown} shown
 */
function paintEntry(surface, { entry, y, isFixed }) {
  const { colour, fill, width } = surface,
    picture = pictures.get(entry.key),
    mark = state.mark;
  if (isFixed || entry.members) fill(colour(entry.members ? "raised" : "page"), 0, y, width, entry.height);
  if (mark?.row === entry.key) {
    const left = Math.max(xOf(mark.begin), 0);
    fill(colour("marked"), left, y, Math.max(Math.min(xOf(mark.end), width) - left, 2), entry.height);
  }
  const isInView = picture && picture.view.begin < state.view.end && picture.view.end > state.view.begin;
  if (entry.row && isInView) paintRow(surface, xOf, entry.row, picture, y);
  if (entry.plot) paintPlot(surface, xOf, entry, y);
  if (entry.stream !== undefined || entry.key === "gaps")
    painter.paintGaps(surface, xOf, gapsOf(entry), y, entry.height - 1);
  fill(colour("line"), 0, y + entry.height - 1, width, 1);
}

const paint = onceAFrame(() => {
  const surface = prepare(canvas),
    { colour, fill, write, height } = surface,
    shown = inSight();
  paintedRoom = room();
  if (!hasTimes()) return;
  painter.paintAxis(surface, xOf, false);
  for (const each of shown) paintEntry(surface, each);
  paintChosenSpan(surface);
  fill(colour("page"), 0, 0, LABEL_WIDTH, height);
  for (const { entry, y } of shown) {
    if (entry.plot && (y >= rowsTop() - 24 || layout.fixed.some((each) => each.entry === entry))) {
      write(colour("faint"), rangeOfPlot(entry), 8, y + 32, LABEL_WIDTH - 12);
    }
  }
  painter.paintAxis(surface, xOf, true);
  const selection = dragged() ?? state.selection;
  if (selection) painter.paintSelection(surface, xOf, selection);
  if (state.cursor !== null && xOf(state.cursor) >= LABEL_WIDTH) {
    fill(colour("text"), Math.floor(xOf(state.cursor)), AXIS_HEIGHT - 4, 1, height);
  }
  fill(colour("line"), LABEL_WIDTH - 1, 0, 1, height);
  showLabels(shown, rowsTop());
  // For those who wait for the picture: screen readers, and the benchmark.
  const stamp = stampOfQuestion();
  const isStale = shown.some(({ entry }) => entry.row && !pictures.get(entry.key)?.stamp.startsWith(stamp));
  canvas.ariaBusy = `${!layout.isLoaded || (isStale && stamp !== refusedQuestion)}`;
});

/** @param {boolean} hasAllEvents */
function showNote(hasAllEvents) {
  const shown = inSight().flatMap(({ entry }) => (entry.row && pictures.get(entry.key)) || []);
  const hasEvents = shown.some((picture) => picture.events.length);
  const isEmpty = !hasEvents && shown.every((picture) => !picture.spans.length && !picture.shares.length);
  if (layout.search && !layout.scrolled.length) say(note, "No row has that name");
  else if (!hasAllEvents || state.info.percent < 100) say(note, isEmpty ? "Detail is on its way" : "");
  else if (state.where) say(note, hasEvents || !shown.length ? "" : "No event of these rows matches the filter here");
  else say(note, isEmpty && (shown.length || !layout.scrolled.length) ? "No events in view" : "");
}

/** @type {import("./api.js").Job} */
async function loadRows(signal) {
  const question = asked(),
    stamp = stampOfView();
  /** @param {Shown[]} shown */
  const lacking = (shown) =>
    shown.flatMap(({ entry }) => (entry.row && pictures.get(entry.key)?.stamp !== stamp ? entry.key : []));
  // Once the rows in sight are there, those around them are fetched, for scrolling.
  const urgent = lacking(inSight()),
    keys = (urgent.length ? urgent : lacking(inSight(canvas.clientHeight))).slice(0, MOST_ROWS);
  let hasAllEvents = true;
  if (keys.length) {
    const timer = setTimeout(() => urgent.length && say(note, state.where ? "Filtering…" : "Reading…"), SLOW_MS);
    const query = { ...bounds(question.view), width: question.width, rows: keys.join(), where: state.where };
    const { rows, ...rest } = await ask("timeline", query, signal).finally(() => clearTimeout(timer));
    for (const row of rows) {
      pictures.delete(row.key);
      pictures.set(row.key, { ...row, ...rest, ...question, stamp });
    }
    for (const key of pictures.keys()) if (pictures.size > KEPT_PICTURES) pictures.delete(key);
    hasAllEvents = rest.has_all_events;
    if (urgent.length && rows.length && !state.info.is_live) channel.refresh(loadRows);
  }
  if (layout.isLoaded && (urgent.length || !keys.length)) showNote(hasAllEvents);
  paint();
}

function load(isNews = false) {
  paint();
  if (!hasTimes()) {
    const isEmpty = state.info.percent === 100 && !state.info.events;
    say(note, isEmpty ? "There are no events to show." : "These events have no times, so there is no timeline.");
    return;
  }
  channel[isNews ? "refresh" : "run"](loadRows);
  loadPlots(
    inSight().map(({ entry }) => entry),
    asked,
    isNews,
    paint,
  );
}

/**
 * @param {MouseEvent} event
 * @returns {painter.Picked}
 */
function pick({ offsetX: x, offsetY: y }) {
  const found = inSight().findLast((shown) => y >= shown.y && y < shown.y + shown.entry.height);
  if (!found || y < AXIS_HEIGHT) return { text: "" };
  const { entry } = found,
    picture = pictures.get(entry.key);
  const picked = entry.plot
    ? pickInPlot(xOf, entry, x, y - found.y)
    : entry.row && picture && pickInRow(xOf, entry.row, picture, x, y - found.y);
  const gap = painter.gapAt(xOf, gapsOf(entry), x);
  return { ...picked, text: [picked?.text, gap].filter(Boolean).join("\n") };
}

/** @param {WheelEvent} event */
function turnWheel(event) {
  event.preventDefault();
  const scale = event.deltaMode ? 30 : 1;
  if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    pan(((event.deltaX || event.deltaY) * scale) / room());
  } else {
    zoom(2 ** ((event.deltaY * scale) / 200), fractionAt(event.offsetX));
  }
}

/**
 * Makes a row the current one, and brings it into sight.
 * @param {string} key
 */
export function reveal(key) {
  state.row = key;
  uncover(key);
  const placed = layout.scrolled[layout.places.get(key) ?? -1],
    sight = canvas.clientHeight - rowsTop();
  const isSeen =
    !placed ||
    (placed.top + Math.min(placed.entry.height, 20) <= scroller.scrollTop + sight &&
      placed.top + placed.entry.height > scroller.scrollTop);
  if (placed && (!isSeen || placed.entry.height <= sight)) {
    const margin = isSeen ? 0 : Math.max((sight - placed.entry.height) / 3, 0);
    scroller.scrollTop = Math.min(
      Math.max(scroller.scrollTop, placed.top + placed.entry.height - sight + margin),
      placed.top - margin,
    );
  }
  noteTop();
  tell("mark");
}

function noteTop() {
  state.top = scroller.scrollTop ? (layout.scrolled[placeAt(scroller.scrollTop)]?.entry.key ?? null) : null;
  tell("scroll");
}

/** The uppermost row stays where it is while others come and go. */
function followLayout() {
  find("spacer", HTMLElement).style.height =
    `${Math.max(layout.scrolledHeight + rowsTop() - canvas.clientHeight, 0)}px`;
  const top = layout.scrolled[layout.places.get(state.top ?? "") ?? -1];
  if (top && (scroller.scrollTop < top.top || scroller.scrollTop >= top.top + top.entry.height))
    scroller.scrollTop = top.top;
  const awaited = awaitedRow;
  if (awaited && entryOf(awaited) && !state.hidden.includes(awaited)) {
    awaitedRow = null;
    uncover(awaited);
    if (!state.top) reveal(awaited);
  }
  load();
}

export function startTimeline() {
  startLabels(scroller, reveal);
  new ResizeObserver(followLayout).observe(canvas);
  on(["address"], () => {
    awaitedRow = state.row;
    if (!state.top) scroller.scrollTop = 0;
    followLayout();
  });
  on(["layout"], followLayout);
  on(["trace"], () => load(true));
  on(["view"], () => load(state.isFollowing && state.info.is_live));
  on(["where"], () => load());
  on(["selection", "choice", "span", "mark", "theme"], paint);
  scroller.onscroll = () => {
    if (layout.isLoaded) noteTop();
    load();
  };
  canvas.addEventListener("wheel", turnWheel, { passive: false });
  canvas.onpointerdown = (event) => {
    if (event.button || event.offsetX < LABEL_WIDTH || !hasTimes()) return;
    canvas.setPointerCapture(event.pointerId);
    drag = { from: event.offsetX, to: event.offsetX };
    // A live view must hold still under the pointer.
    pan(0);
  };
  canvas.onpointermove = (event) => {
    const picked = drag ? { text: "" } : pick(event);
    pointerX = event.offsetX;
    canvas.style.cursor = picked.choose ? "pointer" : "";
    showTip(picked.text, event);
    if (!drag) return;
    drag.to = event.offsetX;
    paint();
  };
  canvas.onpointerleave = () => {
    pointerX = null;
    showTip("");
  };
  canvas.onpointerup = (event) => {
    if (!drag) return;
    const selection = dragged();
    drag = null;
    if (selection) select(selection);
    else (pick(event).choose ?? chooseNothing)();
  };
}
