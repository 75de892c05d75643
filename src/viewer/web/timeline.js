// The timeline: what it asks for, and what the pointer does on it.
import { Channel, ask } from "./api.js";
import { announce, find, make, onceAFrame, prepare, say, showTip } from "./dom.js";
import * as painter from "./painter.js";
import { bounds, hasTimes, lengthOf, on, pan, relative, select, state, tell, zoom } from "./state.js";

const { AXIS_HEIGHT, LABEL_WIDTH, PLOT_HEIGHT } = painter;
const MOST_ROWS = 100;

const canvas = find("rows", HTMLCanvasElement), scroller = find("scroller", HTMLElement);
const note = find("timeline-note", HTMLElement);
// The table shows the faults of the filter, in their place.
const channel = new Channel((refusal) => refusal.status === 400 && state.where || announce(refusal), 150);
/** @type {painter.Frame | null} */
let frame = null;
/** Of each row, and last of the end of all. */
let tops = [0];
/** @type {Map<string, painter.Asked & {points: number[], note: string, channel: Channel}>} */
const plots = new Map();
/** @type {{from: number, to: number} | null} */
let drag = null;
/** @type {number | null} */
let pointerX = null;

const room = () => Math.max(canvas.clientWidth - LABEL_WIDTH, 1);
const rowsTop = () => AXIS_HEIGHT + plots.size * PLOT_HEIGHT;
/** @param {number} time */
const xOf = (time) => LABEL_WIDTH + ((time - state.view.begin) / lengthOf(state.view)) * room();
/** @param {number} x */
const fractionAt = (x) => Math.min(Math.max((x - LABEL_WIDTH) / room(), 0), 1);
/** @param {number} x */
const timeAt = (x) => Math.round(state.view.begin + fractionAt(x) * lengthOf(state.view));
/** @param {number} y Within all rows. */
const rowAt = (y) => Math.max(tops.findLastIndex((top) => top <= y), 0);
const asked = () => ({ view: state.view, width: Math.min(room(), 8192) });
const dragged = () => drag && Math.abs(drag.to - drag.from) > 3
  ? { begin: timeAt(Math.min(drag.from, drag.to)), end: timeAt(Math.max(drag.from, drag.to)) + 1 } : null;

/** Where keys zoom: at the pointer, else at the chosen event, else in the middle. */
export function zoomFraction() {
  const x = pointerX ?? (state.cursor === null ? -1 : xOf(state.cursor));
  return x >= LABEL_WIDTH && x <= canvas.clientWidth ? fractionAt(x) : 0.5;
}

export const paintTimeline = onceAFrame(() => {
  const surface = prepare(canvas), { colour, fill, width, height } = surface;
  if (!hasTimes()) return;
  painter.paintAxis(surface, xOf, false);
  for (let number = frame?.first_row ?? 0; frame && number < frame.first_row + frame.rows.length; number++) {
    painter.paintRow(surface, xOf, frame, number, rowsTop() + tops[number] - scroller.scrollTop);
  }
  const known = frame?.known_until ?? null;
  if (frame && state.info.percent < 100) {
    const x = Math.max(known === null ? 0 : xOf(relative(known) + 1), LABEL_WIDTH);
    fill(colour("raised"), x, 0, width - x, height);
  }
  [...plots.values()].forEach((plot, number) =>
    painter.paintPlot(surface, xOf, plot, AXIS_HEIGHT + number * PLOT_HEIGHT));
  painter.paintAxis(surface, xOf, true);
  painter.paintGaps(surface, xOf, AXIS_HEIGHT, height);
  const selection = dragged() ?? state.selection;
  if (selection) painter.paintSelection(surface, xOf, selection);
  if (state.cursor !== null && xOf(state.cursor) >= LABEL_WIDTH) {
    fill(colour("text"), Math.floor(xOf(state.cursor)), AXIS_HEIGHT - 4, 1, height);
  }
  fill(colour("line"), LABEL_WIDTH - 1, 0, 1, height);
});

/** @param {painter.Frame} answer */
function showFrame(answer) {
  frame = answer;
  tops = [0];
  for (const levels of frame.levels) tops.push(tops[tops.length - 1] + painter.heightOf(levels));
  const hidden = tops[tops.length - 1] + rowsTop() - canvas.clientHeight;
  find("spacer", HTMLElement).style.height = `${Math.max(hidden, 0)}px`;
  const isEmpty = frame.rows.every((row) => !row.events.length && !row.spans.length && !row.slivers.length);
  const cause = state.info.percent < 100 ? "Detail is on its way. Zoom in to see it at once." : "No events in view";
  if (!state.where) say(note, isEmpty ? cause : "");
  else if (!frame.is_filtered) say(note, "Too many events to filter. Zoom in to see only those that match.");
  else say(note, frame.rows.some((row) => row.events.length) ? "" : "No event of these rows matches the filter here");
  paintTimeline();
}

function loadRows() {
  const isEmpty = state.info.percent === 100 && !state.info.events;
  const cause = isEmpty ? "There are no events to show." : "These events have no times, so there is no timeline.";
  if (!hasTimes()) return say(note, cause);
  channel.run(async (signal) => {
    const first = Math.max(rowAt(scroller.scrollTop) - 2, 0), question = asked();
    const count = Math.min(Math.ceil(canvas.clientHeight / painter.heightOf(0)) + 5, MOST_ROWS);
    const query = { ...bounds(question.view), width: question.width, first_row: first, count, where: state.where };
    const answer = await ask("timeline", query, signal);
    showFrame({ ...answer, ...question });
    if (answer.has_new_rows) loadRows();
  });
}

function loadPlots() {
  for (const [text, plot] of hasTimes() ? plots : []) {
    plot.channel.run(async (signal) => {
      const question = asked();
      const query = { ...bounds(question.view), width: question.width, of: text, where: state.where };
      const answer = await ask("plot", query, signal);
      Object.assign(plot, question, answer, { note: answer.points.length ? "" : answer.warnings.join(" ") });
      paintTimeline();
    });
  }
}

function changePlots() {
  for (const [text, plot] of plots) {
    if (state.plots.includes(text)) continue;
    plot.channel.cancel();
    plots.delete(text);
  }
  for (const text of state.plots.filter((each) => !plots.has(each))) {
    // A plot's first pass over a large trace serves all later views, so it is left to finish.
    const own = new Channel((refusal) => {
      Object.assign(plots.get(text) ?? {}, { note: refusal.message });
      paintTimeline();
    }, Infinity);
    plots.set(text, { ...asked(), points: [], note: "Reading…", channel: own });
  }
  find("plots", HTMLElement).replaceChildren(...[...plots.keys()].map((text) => {
    const button = make("button", "link", "✕");
    button.ariaLabel = `Remove the plot of ${text}`;
    button.onclick = () => {
      state.plots = state.plots.filter((each) => each !== text);
      tell("plots");
    };
    return make("li", "", make("span", "", text), button);
  }));
}

/**
 * @param {MouseEvent} event
 * @returns {painter.Picked}
 */
function pick({ offsetX: x, offsetY }) {
  const y = offsetY - rowsTop() + scroller.scrollTop, number = rowAt(y);
  const found = frame && offsetY >= rowsTop() && frame.rows[number - frame.first_row]
    ? painter.pickInRow(xOf, frame, number, x, y - tops[number]) : { text: "" };
  return found.text ? found : { text: painter.gapAt(xOf, x) };
}

/** @param {WheelEvent} event */
function turnWheel(event) {
  // Over the labels it scrolls the rows.
  if (event.offsetX < LABEL_WIDTH) return;
  event.preventDefault();
  const scale = event.deltaMode ? 30 : 1;
  if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    pan(((event.deltaX || event.deltaY) * scale) / room());
  } else {
    zoom(2 ** ((event.deltaY * scale) / 200), fractionAt(event.offsetX));
  }
}

/** @param {number} number */
export function scrollToRow(number) {
  const top = tops[number] ?? 0, bottom = (tops[number + 1] ?? top) + rowsTop() - canvas.clientHeight;
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, bottom), top);
}

/** @param {(target: import("./table.js").Target) => void} onChoice */
export function startTimeline(onChoice) {
  const refresh = () => {
    paintTimeline();
    loadRows();
    loadPlots();
  };
  new ResizeObserver(refresh).observe(canvas);
  on(["plots"], changePlots);
  on(["where"], () => plots.forEach((plot) => plot.channel.cancel()));
  on(["trace", "view", "plots", "where"], refresh);
  on(["selection", "cursor", "theme"], paintTimeline);
  scroller.onscroll = () => {
    paintTimeline();
    loadRows();
  };
  canvas.addEventListener("wheel", turnWheel, { passive: false });
  canvas.onpointerdown = (event) => {
    if (event.button || event.offsetX < LABEL_WIDTH || !hasTimes()) return;
    canvas.setPointerCapture(event.pointerId);
    drag = { from: event.offsetX, to: event.offsetX };
  };
  canvas.onpointermove = (event) => {
    pointerX = event.offsetX;
    showTip(drag ? "" : pick(event).text, event);
    if (!drag) return;
    drag.to = event.offsetX;
    paintTimeline();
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
    else onChoice(pick(event).target ?? { begin: timeAt(event.offsetX), end: state.whole.end });
  };
}
