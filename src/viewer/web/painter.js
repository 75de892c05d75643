// Draws the parts of the timeline. An answer is drawn where its times now lie, so it follows the
// view until a new one comes.
import { colourOf } from "./dom.js";
import { lengthOf, relative, state } from "./state.js";
import { counted, duration, exactDuration, offset } from "./words.js";

export const LABEL_WIDTH = 170;
export const AXIS_HEIGHT = 22;
export const PLOT_HEIGHT = 56;
const LEVEL_HEIGHT = 18;
const EVENTS_HEIGHT = 16;
const PADDING = 3;

/** @typedef {import("./dom.js").Surface} Surface */
/** @typedef {(time: number) => number} Scale From a time to its place on the canvas. */
/** @typedef {{text: string, target?: import("./table.js").Target}} Picked */
/** @typedef {{view: import("./state.js").Stretch, width: number}} Asked */
/**
 * @typedef {object} Row Each list is flat.
 * @property {string} label
 * @property {number[]} events Pixel, count, name.
 * @property {number[]} slivers Pixel, width, level, name: spans narrower than a pixel.
 * @property {number[]} spans Start, duration, level, name.
 * @property {number[]} open Which of the spans have no end, and are drawn to that of the trace.
 */
/**
 * @typedef {Asked & {first_row: number, levels: number[], rows: Row[], names: string[],
 *   known_until: import("./api.js").Whole | null, has_new_rows: boolean, is_filtered: boolean}} Frame
 */

/** @param {number} levels Or -1 for a row of the state. */
export const heightOf = (levels) =>
  2 * PADDING + (levels < 0 ? LEVEL_HEIGHT : EVENTS_HEIGHT + levels * LEVEL_HEIGHT);
/** @param {number} levels */
const spansTop = (levels) => PADDING + (levels < 0 ? 0 : EVENTS_HEIGHT);

/**
 * @param {Asked} asked
 * @param {number} pixel
 */
const timeOfPixel = ({ view, width }, pixel) => view.begin + (pixel / width) * lengthOf(view);

/**
 * @param {Surface} surface
 * @param {Scale} xOf
 * @param {boolean} isRuler Else it draws the lines below the ruler.
 */
export function paintAxis({ colour, fill, write, width, height }, xOf, isRuler) {
  const room = 70 + 7 * Math.log10(Math.max(Math.abs(state.view.end) / lengthOf(state.view), 1));
  const least = Math.max((lengthOf(state.view) * room) / (width - LABEL_WIDTH), 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  if (isRuler) fill(colour("raised"), 0, 0, width, AXIS_HEIGHT);
  const first = Math.ceil(state.view.begin / step) * step;
  for (let i = 0; i < 100 && first + i * step < state.view.end; i++) {
    const time = first + i * step, x = Math.round(xOf(time));
    fill(colour("line"), x, 0, 1, isRuler ? AXIS_HEIGHT : height);
    if (isRuler && x < width - room * 0.7) write(colour("faint"), offset(time, step), x + 4, 11, 200);
  }
  if (isRuler) write(colour("faint"), `${duration(lengthOf(state.view))} in view`, 10, 11, LABEL_WIDTH - 14);
}

/**
 * @param {Surface} surface
 * @param {Scale} xOf
 * @param {Frame} frame
 * @param {number} number Among all rows.
 * @param {number} top
 */
export function paintRow({ pen, colour, fill, write, width }, xOf, frame, number, top) {
  const { label, events, slivers, spans, open } = frame.rows[number - frame.first_row];
  const levels = frame.levels[number], below = top + spansTop(levels);
  /** @param {string} lightness */
  const palette = (lightness) => {
    /** @type {string[]} */
    const known = [];
    return (/** @type {number} */ name) => (known[name] ??= colourOf(frame.names[name] ?? "", lightness));
  };
  const spanColour = palette(colour("span-light")), tickColour = palette(colour("tick-light"));
  const dense = colour("dense"), spanText = colour("span-text");
  /**
   * @param {number} pixel
   * @param {number} count
   */
  const box = (pixel, count) => {
    const left = xOf(timeOfPixel(frame, pixel));
    return [Math.floor(left), Math.max(Math.ceil(xOf(timeOfPixel(frame, pixel + count)) - left - 0.01), 1)];
  };
  let highest = 1;
  for (let i = 1; i < events.length; i += 3) highest = Math.max(highest, events[i]);
  const isSparse = frame.rows.every((row) => row.events.length < frame.width / 2);
  for (let i = 0; i < events.length; i += 3) {
    const [x, size] = box(events[i], 1);
    const bar = isSparse ? 12 : 3 + 10 * Math.sqrt(Math.max(events[i + 1], 1) / highest);
    const tint = events[i + 2] < 0 || !isSparse ? dense : tickColour(events[i + 2]);
    // The last event of a trace lies on the very edge.
    fill(tint, isSparse && x < width ? Math.min(x, width - 3) : x, below - 2 - bar, isSparse ? 2 : size, bar);
  }
  for (let i = 0; i < slivers.length; i += 4) {
    const [x, size] = box(slivers[i], slivers[i + 1]);
    fill(spanColour(slivers[i + 3]), x, below + slivers[i + 2] * LEVEL_HEIGHT, size, LEVEL_HEIGHT - 1);
  }
  for (let i = 0; i < spans.length; i += 4) {
    const begin = frame.view.begin + Number(spans[i]), y = below + spans[i + 2] * LEVEL_HEIGHT;
    const left = Math.max(xOf(begin), LABEL_WIDTH), right = Math.min(xOf(begin + Number(spans[i + 1])), width);
    if (right < left) continue;
    const isOpen = open.includes(i / 4);
    pen.globalAlpha = isOpen ? 0.45 : 1;
    fill(spanColour(spans[i + 3]), left, y, Math.max(right - left - (right - left > 4 ? 1 : 0), 1), LEVEL_HEIGHT - 1);
    pen.globalAlpha = 1;
    if (right - left <= 28) continue;
    const name = frame.names[spans[i + 3]] + (isOpen ? " (open)" : ""), room = right - left - 8;
    write(spanText, name.length * 6.5 > room ? name.replace(/^\w+:(?=\w{3})/, "") : name, left + 4, y + 9, room);
  }
  fill(colour("page"), 0, top, LABEL_WIDTH, heightOf(levels));
  write(colour("text"), label, 10, top + PADDING + 9, LABEL_WIDTH - 16);
  fill(colour("line"), 0, top + heightOf(levels) - 1, width, 1);
}

/**
 * What lies under a point of a row.
 * @param {Scale} xOf
 * @param {Frame} frame
 * @param {number} number
 * @param {number} x
 * @param {number} y From the row's top.
 * @returns {Picked}
 */
export function pickInRow(xOf, frame, number, x, y) {
  const { label, events, slivers, spans, open } = frame.rows[number - frame.first_row];
  const level = Math.floor((y - spansTop(frame.levels[number])) / LEVEL_HEIGHT);
  if (x < LABEL_WIDTH) return { text: label };
  for (let i = 0; i < spans.length; i += 4) {
    const time = frame.view.begin + Number(spans[i]), length = Number(spans[i + 1]), name = frame.names[spans[i + 3]];
    if (spans[i + 2] === level && x >= xOf(time) - 1 && x <= xOf(time + length) + 1) {
      const target = { begin: time, end: time + 1, row: number, name };
      const extent = open.includes(i / 4) ? "Open: the trace has no end for it" : exactDuration(length);
      return { text: `${name}\n${extent}`, target };
    }
  }
  /**
   * @param {number} pixel
   * @param {string} [name]
   */
  const inPixel = (pixel, name) => {
    const [begin, end] = [pixel, pixel + 1].map((edge) =>
      frame.view.begin + Math.ceil((edge * lengthOf(frame.view)) / frame.width));
    return { begin, end, row: number, name };
  };
  for (let i = 0; i < slivers.length; i += 4) {
    const [left, right] = [slivers[i], slivers[i] + slivers[i + 1]].map((pixel) => xOf(timeOfPixel(frame, pixel)));
    if (slivers[i + 2] === level && x >= left - 1 && x <= right + 1) {
      const along = Math.floor((slivers[i + 1] * (x - left)) / (right - left)), name = frame.names[slivers[i + 3]];
      const pixel = slivers[i] + Math.max(Math.min(along, slivers[i + 1] - 1), 0);
      return { text: `${name}\nZoom in to see each span`, target: inPixel(pixel, name) };
    }
  }
  let distance = 4;
  /** @type {Picked} */
  let nearest = { text: "" };
  for (let i = 0; level < 0 && i < events.length; i += 3) {
    const time = timeOfPixel(frame, events[i]), name = frame.names[events[i + 2]], count = events[i + 1];
    if (Math.abs(xOf(time) - x) >= distance) continue;
    distance = Math.abs(xOf(time) - x);
    const many = name === undefined ? "Zoom in to see each event" : `${counted(count, "event")}, such as ${name}`;
    nearest = { text: count === 1 && name !== undefined ? name : many, target: inPixel(events[i], name) };
  }
  return nearest;
}

/**
 * @param {Surface} surface
 * @param {Scale} xOf
 * @param {Asked & {points: number[], note: string}} plot The points are pixel, least, greatest.
 * @param {number} top
 */
export function paintPlot({ pen, colour, fill, write, width }, xOf, plot, top) {
  const points = plot.points.map(Number), values = points.filter((_, i) => i % 3);
  const lowest = Math.min(...values), highest = Math.max(...values), accent = colour("accent");
  /** @param {number} value */
  const yOf = (value) =>
    top + 6 + (PLOT_HEIGHT - 13) * (highest > lowest ? (highest - value) / (highest - lowest) : 0.5);
  fill(colour("page"), 0, top, width, PLOT_HEIGHT);
  pen.beginPath();
  for (let i = 0; i < points.length; i += 3) {
    const x = Math.floor(xOf(timeOfPixel(plot, points[i]))), [low, high] = [yOf(points[i + 1]), yOf(points[i + 2])];
    const dot = points.length < plot.width / 2 ? 3 : 1;
    pen.lineTo(x + 0.5, (low + high) / 2);
    fill(accent, x - (dot - 1) / 2, high - dot / 2, dot, low - high + dot);
  }
  pen.strokeStyle = accent;
  pen.globalAlpha = 0.45;
  pen.stroke();
  pen.globalAlpha = 1;
  fill(colour("page"), 0, top, LABEL_WIDTH, PLOT_HEIGHT);
  const range = `${+lowest.toPrecision(6)} to ${+highest.toPrecision(6)}`;
  if (values.length) write(colour("faint"), range, 10, top + 32, LABEL_WIDTH - 16);
  else write(colour("faint"), plot.note || "No value in view", LABEL_WIDTH + 6, top + PLOT_HEIGHT / 2, width);
  fill(colour("line"), 0, top + PLOT_HEIGHT - 1, width, 1);
}

/**
 * @param {Scale} xOf
 * @param {import("./api.js").Gap} gap
 */
const edgesOf = (xOf, gap) =>
  [gap.begin, gap.end].map((time) => xOf(time === null ? state.whole.begin : relative(time)));

/**
 * @param {Surface} surface
 * @param {Scale} xOf
 * @param {number} top
 * @param {number} height
 */
export function paintGaps({ pen, colour, fill, width }, xOf, top, height) {
  const colours = [colour("loss"), colour("damage")];
  for (const gap of state.gaps) {
    const [begin, end] = edgesOf(xOf, gap), left = Math.max(begin, LABEL_WIDTH);
    if (end < LABEL_WIDTH || begin > width) continue;
    const size = Math.max(Math.min(end, width) - left, 2);
    fill(colours[+gap.is_damage], left, top, size, 4);
    pen.globalAlpha = size > 4 ? 0.12 : 0.6;
    fill(colours[+gap.is_damage], left, top, size, height);
    pen.globalAlpha = 1;
  }
}

/**
 * @param {Scale} xOf
 * @param {number} x
 */
export function gapAt(xOf, x) {
  return state.gaps.find((gap) => {
    const [begin, end] = edgesOf(xOf, gap);
    return x >= Math.max(begin - 3, LABEL_WIDTH) && x <= end + 3;
  })?.message ?? "";
}

/**
 * @param {Surface} surface
 * @param {Scale} xOf
 * @param {import("./state.js").Stretch} selection
 */
export function paintSelection({ pen, colour, fill, write, width, height }, xOf, selection) {
  const left = Math.max(xOf(selection.begin), LABEL_WIDTH), right = Math.min(xOf(selection.end), width);
  if (right < left) return;
  const text = duration(lengthOf(selection)), size = pen.measureText(text).width + 12;
  const x = Math.max(Math.min((left + right - size) / 2, width - size), LABEL_WIDTH);
  fill(colour("chosen"), left, 0, right - left, height);
  for (const edge of [left, right - 1]) fill(colour("accent"), edge, 0, 1, height);
  fill(colour("accent"), x, 2, size, AXIS_HEIGHT - 4);
  write(colour("page"), text, x + 6, 11, size);
}
