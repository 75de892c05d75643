// Draws one row of the timeline, and tells what lies under a point of it.
import { chooseEvent, chooseSpanAt } from "./choosing.js";
import { colourOf } from "./dom.js";
import { EVENTS_HEIGHT, LABEL_WIDTH, LANE, bandOf, hasStays, stretchOfPixel, timeOfPixel } from "./painter.js";
import { state } from "./state.js";
import { CAUSES, counted, exactDuration } from "./words.js";

/** @typedef {import("./painter.js").Scale} Scale */
/** @typedef {import("./layout.js").Row} Row */
/**
 * @typedef {object} RowAnswer Each list is flat.
 * @property {string} key
 * @property {number[]} events Pixel, count, name.
 * @property {number[]} shares Pixel, width, lane, name, percent: what short spans cover of pixels.
 * @property {number[]} spans Start, duration, lane, name, and whether it is open.
 */
/** @typedef {import("./painter.js").Asked & RowAnswer & {names: string[], is_exact: boolean}} Picture */

const STATES = ["running", "runnable", "blocked"];
const NEAR = 4;
/** @type {Record<string, Map<string, string>>} By lightness and name. */
const colours = {};

/**
 * @param {string} name
 * @param {string} lightness
 */
function tint(name, lightness) {
  const known = (colours[lightness] ??= new Map());
  let found = known.get(name);
  if (!found) known.set(name, (found = colourOf(name, lightness)));
  return found;
}

/**
 * @param {import("./dom.js").Surface} surface
 * @param {Scale} xOf
 * @param {Picture} picture
 * @param {number} bottom
 */
function paintEvents({ colour, fill, width }, xOf, picture, bottom) {
  const { events, names } = picture,
    isSparse = picture.is_exact && events.length < picture.width / 2;
  const size = Math.max(xOf(timeOfPixel(picture, 1)) - xOf(timeOfPixel(picture, 0)), 1);
  let highest = 1;
  for (let i = 1; i < events.length; i += 3) highest = Math.max(highest, events[i]);
  for (let i = 0; i < events.length; i += 3) {
    const x = Math.floor(xOf(timeOfPixel(picture, events[i])) + 0.01);
    const bar = isSparse ? EVENTS_HEIGHT - 3 : 2 + (EVENTS_HEIGHT - 5) * Math.sqrt(events[i + 1] / highest);
    // The last event of a trace lies on the very edge.
    if (isSparse)
      fill(
        tint(names[events[i + 2]] ?? "", colour("tick-light")),
        x < width ? Math.min(x, width - 2) : x,
        bottom - bar,
        2,
        bar,
      );
    else fill(colour("dense"), x, bottom - bar, size, bar);
  }
}

/**
 * @param {import("./dom.js").Surface} surface
 * @param {Scale} xOf
 * @param {Row} row
 * @param {Picture} picture
 * @param {number} top
 */
export function paintRow(surface, xOf, row, picture, top) {
  const { pen, colour, fill, write, width } = surface,
    { shares, spans, names } = picture;
  /**
   * @param {number} lane
   * @param {number} name
   */
  const fillOf = (lane, name) =>
    lane > LANE.stay ? colour(STATES[lane - LANE.running]) : tint(names[name] ?? "", colour("span-light"));
  paintEvents(surface, xOf, picture, top + EVENTS_HEIGHT);
  // The states of a thread share one band, so their shares lie on each other.
  const filled = new Float32Array(row.has_states && !hasStays(row) ? picture.width : 0);
  for (let i = 0; i < shares.length; i += 5) {
    const lane = shares[i + 2],
      band = bandOf(row, lane),
      part = Math.max(shares[i + 4], 1) / 100;
    for (let x = shares[i], end = x + shares[i + 1], next = x; band && x < end; x = next) {
      const below = lane > LANE.stay ? filled[x] : 0;
      do if (lane > LANE.stay) filled[next] += part;
      while (++next < end && (lane <= LANE.stay || filled[next] === below));
      const left = xOf(timeOfPixel(picture, x)),
        bar = Math.max(part * band.height, lane > LANE.stay ? 0 : 1);
      fill(
        fillOf(lane, shares[i + 3]),
        left,
        top + band.top + band.height * (1 - below) - bar,
        xOf(timeOfPixel(picture, next)) - left,
        bar,
      );
    }
  }
  for (let i = 0; i < spans.length; i += 5) {
    const begin = picture.view.begin + Number(spans[i]),
      lane = spans[i + 2],
      band = bandOf(row, lane),
      isOpen = spans[i + 4];
    const left = Math.max(xOf(begin), LABEL_WIDTH),
      right = Math.min(xOf(begin + Number(spans[i + 1])), width);
    if (!band || right < left) continue;
    const y = top + band.top,
      size = right - left,
      own = fillOf(lane, spans[i + 3]);
    pen.globalAlpha = isOpen ? 0.4 : 1;
    fill(
      own,
      isOpen ? Math.min(left, width - 3) : left,
      y,
      isOpen ? Math.max(size, 3) : size - (size > 16 && lane <= LANE.stay ? 0.7 : 0),
      band.height,
    );
    pen.globalAlpha = 1;
    if (isOpen) {
      pen.strokeStyle = tint(names[spans[i + 3]], colour("tick-light"));
      pen.setLineDash([4, 3]);
      pen.strokeRect(left + 0.5, y + 0.5, size + (right < width ? -1 : 2), band.height - 1);
      pen.setLineDash([]);
    }
    if (size <= 28 || lane > LANE.stay) continue;
    const name = names[spans[i + 3]] + (isOpen ? " (open)" : "");
    write(
      colour("span-text"),
      name.length * 6.5 > size - 8 ? name.replace(/^\w+:(?=\w{3})/, "") : name,
      left + 4,
      y + band.height / 2 + 0.5,
      size - 8,
    );
  }
}

/**
 * @param {Scale} xOf
 * @param {Row} row
 * @param {Picture} picture
 * @param {number} x
 * @returns {import("./painter.js").Picked | undefined}
 */
function pickEvent(xOf, row, picture, x) {
  const { events, names } = picture;
  let distance = NEAR,
    nearest = -1;
  for (let i = 0; i < events.length; i += 3) {
    const own = Math.abs(xOf(timeOfPixel(picture, events[i] + 0.5)) - x);
    if (own < distance) [distance, nearest] = [own, i];
  }
  if (nearest < 0) return undefined;
  const name = names[events[nearest + 2]],
    count = events[nearest + 1];
  const many = picture.is_exact
    ? counted(count, "event")
    : count
      ? `About ${counted(count, "event")}`
      : "Events near here";
  const stretch = stretchOfPixel(picture, events[nearest]);
  return {
    text: count === 1 && picture.is_exact ? name : `${many}, such as ${name}`,
    choose: () => chooseEvent({ ...stretch, row: row.key, name }),
  };
}

/**
 * @param {Scale} xOf
 * @param {Row} row
 * @param {Picture} picture
 * @param {number} x
 * @param {number} y From the row's top.
 * @returns {import("./painter.js").Picked | undefined}
 */
export function pickInRow(xOf, row, picture, x, y) {
  const { shares, spans, names } = picture;
  /** @param {number} lane */
  const isUnder = (lane) => {
    const band = bandOf(row, lane);
    return band && y >= band.top && y <= band.top + band.height + (lane > LANE.stay ? 3 : 0.99);
  };
  /**
   * @param {number} lane
   * @param {number} name
   */
  const words = (lane, name) => (lane > LANE.stay ? CAUSES[names[name]] : names[name]);
  for (let i = spans.length - 5; i >= 0; i -= 5) {
    const begin = picture.view.begin + Number(spans[i]),
      length = Number(spans[i + 1]),
      lane = spans[i + 2];
    const isOpen = spans[i + 4];
    if (!isUnder(lane) || x < xOf(begin) - (isOpen ? 3 : 0) || x > xOf(begin + length)) continue;
    const extent = !isOpen
      ? exactDuration(length)
      : state.info.is_live
        ? "Open: it has not ended yet"
        : "Open: the trace has no end for it";
    return {
      text: `${words(lane, spans[i + 3])}\n${extent}`,
      choose: () => chooseSpanAt(row.key, lane, { begin, end: begin + 1 }, true),
    };
  }
  const pixel = Math.floor(
    (picture.width * (x - xOf(picture.view.begin))) / (xOf(picture.view.end) - xOf(picture.view.begin)),
  );
  for (const near of [pixel, pixel - 1, pixel + 1, pixel - 2, pixel + 2]) {
    const found = [];
    for (let i = 0; i < shares.length; i += 5) {
      if (near >= shares[i] && near < shares[i] + shares[i + 1] && isUnder(shares[i + 2])) found.push(i);
    }
    if (!found.length) continue;
    const lane = shares[found.sort((a, b) => shares[b + 4] - shares[a + 4])[0] + 2];
    const lines = found.map(
      (i) =>
        `${shares[i + 4] || "<1"}% of this pixel: ` +
        (lane > LANE.stay ? STATES[shares[i + 2] - LANE.running] : `${names[shares[i + 3]]}, and any others`),
    );
    return {
      text: [...lines, "Click for the longest, or zoom in"].join("\n"),
      choose: () => chooseSpanAt(row.key, lane, stretchOfPixel(picture, near), false),
    };
  }
  const hasBands = row.levels || row.loose || row.has_states;
  return !hasBands || (row.has_events && y < EVENTS_HEIGHT + 2) ? pickEvent(xOf, row, picture, x) : undefined;
}
