// The timeline's measures, and the drawing of what is no row: the axis, gaps, arrows and the selection.
import { lengthOf, relative, state } from "./state.js";
import { duration, offset } from "./words.js";

export const LABEL_WIDTH = 190;
export const AXIS_HEIGHT = 24;
export const PLOT_HEIGHT = 48;
const LEVEL_HEIGHT = 17;
const LOW_LEVEL_HEIGHT = 12;
const MOST_HIGH_LEVELS = 10;
export const EVENTS_HEIGHT = 13;
export const STATES_HEIGHT = 8;
const PADDING = 2;

// As in the server's enum lane.
export const LANE = { loose: 40, stay: 80, running: 81, runnable: 82, blocked: 83 };

/** @typedef {import("./dom.js").Surface} Surface */
/** @typedef {import("./layout.js").Row} Row */
/** @typedef {(time: number) => number} Scale From a time to its place on the canvas. */
/**
 * @typedef {object} Asked An answer is drawn where its times now lie, so it follows the view until a new one comes.
 * @property {import("./state.js").Stretch} view
 * @property {number} width
 */
/** @typedef {{text: string, choose?: () => void}} Picked */

/** @param {Row} row */
export const hasStays = (row) => row.has_states && row.kind !== "thread";

/** @param {Row} row */
const levelHeight = (row) => (row.levels + row.loose > MOST_HIGH_LEVELS ? LOW_LEVEL_HEIGHT : LEVEL_HEIGHT);

/** @param {Row} row */
const eventsHeight = (row) => (row.has_events || !(row.levels || row.loose || row.has_states) ? EVENTS_HEIGHT : 0);

/**
 * A lane's top within its row, and its height; or null if the row does not show it.
 * @param {Row} row
 * @param {number} lane
 */
export function bandOf(row, lane) {
  const top = PADDING + eventsHeight(row),
    below = top + (row.levels + row.loose) * levelHeight(row);
  const level = lane < LANE.loose ? lane : row.levels + lane - LANE.loose;
  if (lane >= LANE.stay) {
    return row.has_states ? { top: below, height: (hasStays(row) ? LEVEL_HEIGHT : STATES_HEIGHT) - 1 } : null;
  }
  const isThere = lane < LANE.loose ? lane < row.levels : lane - LANE.loose < row.loose;
  return isThere ? { top: top + level * levelHeight(row), height: levelHeight(row) - 1 } : null;
}

/** @param {Row} row */
export const heightOf = (row) =>
  Math.max(
    2 * PADDING +
      eventsHeight(row) +
      (row.levels + row.loose) * levelHeight(row) +
      (hasStays(row) ? LEVEL_HEIGHT : row.has_states ? STATES_HEIGHT : 0),
    20,
  );

/**
 * @param {Asked} asked
 * @param {number} pixel
 */
export const timeOfPixel = ({ view, width }, pixel) => view.begin + (pixel / width) * lengthOf(view);

/**
 * The times that the server puts into a pixel.
 * @param {Asked} asked
 * @param {number} pixel
 */
export function stretchOfPixel({ view, width }, pixel) {
  const [begin, end] = [pixel, pixel + 1].map((edge) => view.begin + Math.ceil((edge * lengthOf(view)) / width));
  return { begin, end: Math.max(end, begin + 1) };
}

/**
 * @param {Surface} surface
 * @param {Scale} xOf
 * @param {boolean} isRuler Else it draws the lines below the ruler.
 */
export function paintAxis({ colour, fill, write, width, height }, xOf, isRuler) {
  const room = 76 + 7 * Math.log10(Math.max(Math.abs(state.view.end) / lengthOf(state.view), 1));
  const least = Math.max((lengthOf(state.view) * room) / (width - LABEL_WIDTH), 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  if (isRuler) fill(colour("raised"), 0, 0, width, AXIS_HEIGHT);
  const first = Math.ceil(state.view.begin / step) * step;
  for (let i = 0; i < 100 && first + i * step < state.view.end; i++) {
    const time = first + i * step,
      x = Math.round(xOf(time));
    fill(colour("line"), x, 0, 1, isRuler ? AXIS_HEIGHT : height);
    if (isRuler && x < width - room * 0.7) write(colour("faint"), offset(time, step), x + 4, 11, 200);
  }
}

/**
 * @param {Scale} xOf
 * @param {import("./api.js").Gap} gap
 */
const edgesOf = (xOf, { begin, end }) =>
  begin === null ? [-1, -1] : [begin, end ?? begin].map((time) => xOf(relative(time)));

/**
 * @param {Surface} surface
 * @param {Scale} xOf
 * @param {import("./api.js").Gap[]} gaps
 * @param {number} top
 * @param {number} height
 */
export function paintGaps({ pen, colour, fill, width }, xOf, gaps, top, height) {
  for (const gap of gaps) {
    const [begin, end] = edgesOf(xOf, gap),
      left = Math.min(Math.max(begin, LABEL_WIDTH), width - 2);
    if (end < LABEL_WIDTH || begin > width) continue;
    const size = Math.max(Math.min(end, width) - left, 2),
      tint = colour(gap.is_damage ? "damage" : "loss");
    fill(tint, left, top, size, Math.min(3, height));
    pen.globalAlpha = size > 4 ? 0.3 : 0.9;
    fill(tint, left, top, size, height);
    pen.globalAlpha = 1;
  }
}

/**
 * @param {Scale} xOf
 * @param {import("./api.js").Gap[]} gaps
 * @param {number} x
 */
export function gapAt(xOf, gaps, x) {
  return (
    gaps.find((gap) => {
      const [begin, end] = edgesOf(xOf, gap);
      return x >= Math.max(begin - 3, LABEL_WIDTH) && x <= end + 3;
    })?.message ?? ""
  );
}

/**
 * @param {Surface} surface
 * @param {number} x
 * @param {number} from
 * @param {number} to
 * @param {string} text For its tail.
 */
export function paintArrow({ pen, colour, dip, fill, write, width }, x, from, to, text) {
  const back = to < from ? 7 : -7,
    size = pen.measureText(text).width + 8;
  dip((pen.strokeStyle = colour("text")));
  pen.beginPath();
  pen.moveTo(x, from);
  pen.lineTo(x, to + back);
  pen.stroke();
  pen.beginPath();
  pen.arc(x, from, 2.5, 0, 2 * Math.PI);
  pen.moveTo(x, to);
  pen.lineTo(x - 4, to + back);
  pen.lineTo(x + 4, to + back);
  pen.fill();
  if (!text) return;
  const left = x + 5 + size > width ? x - 5 - size : x + 5;
  fill(colour("text"), left, from - 7, size, 14);
  write(colour("page"), text, left + 4, from, size);
}

/**
 * @param {Surface} surface
 * @param {Scale} xOf
 * @param {import("./state.js").Stretch} selection
 */
export function paintSelection({ pen, colour, fill, write, width, height }, xOf, selection) {
  const left = Math.max(xOf(selection.begin), LABEL_WIDTH),
    right = Math.min(xOf(selection.end), width);
  if (right < left) return;
  const text = duration(lengthOf(selection)),
    size = pen.measureText(text).width + 12;
  const x = Math.max(Math.min((left + right - size) / 2, width - size), LABEL_WIDTH);
  fill(colour("chosen"), left, 0, right - left, height);
  for (const edge of [left, right - 1]) fill(colour("accent"), edge, 0, 1, height);
  fill(colour("accent"), x, 2, size, AXIS_HEIGHT - 4);
  write(colour("page"), text, x + 6, 11, size);
}
