// Rows that plot a number: those that the user asks for, and the trace's counters.
import { Channel, ask } from "./api.js";
import { chooseEvent } from "./choosing.js";
import { LABEL_WIDTH, PLOT_HEIGHT, stretchOfPixel, timeOfPixel } from "./painter.js";
import { bounds, state } from "./state.js";
import { plotted } from "./words.js";

/** @typedef {import("./layout.js").Entry} Entry */
/** @typedef {import("./painter.js").Scale} Scale */
/**
 * @typedef {import("./painter.js").Asked & {points: number[], note: string, stamp: string, channel: Channel}} Curve
 * The points are pixel, least, greatest.
 */

const NEAR = 6;
const LABEL_DIGITS = 12;
/** @type {Map<string, Curve>} */
const curves = new Map();

/**
 * Asks for the plots among the entries, and forgets all others.
 * @param {Entry[]} entries
 * @param {() => import("./painter.js").Asked} asked
 * @param {boolean} isNews
 * @param {() => void} repaint
 */
export function loadPlots(entries, asked, isNews, repaint) {
  for (const [key, curve] of curves) {
    if (entries.some((entry) => entry.key === key)) continue;
    curve.channel.cancel();
    curves.delete(key);
  }
  for (const { key, plot } of entries) {
    if (!plot) continue;
    // A plot's first pass over a large trace serves all later views, so it is left to finish.
    const curve = curves.get(key) ?? {
      ...asked(),
      points: [],
      note: "Reading…",
      stamp: "",
      channel: new Channel((refusal) => {
        Object.assign(curves.get(key) ?? {}, { points: [], note: refusal.message });
        repaint();
      }, Infinity),
    };
    const where = plot.only ?? state.where,
      stamp = JSON.stringify([where, asked(), state.info.generation]);
    curves.set(key, curve);
    if (stamp === curve.stamp) continue;
    if (!curve.stamp.startsWith(JSON.stringify([where]).slice(0, -1))) curve.channel.cancel();
    curve.stamp = stamp;
    curve.channel[isNews ? "refresh" : "run"](async (signal) => {
      const question = asked();
      const answer = await ask("plot", { ...bounds(question.view), width: question.width, of: plot.of, where }, signal);
      Object.assign(curve, question, {
        points: answer.points.map(Number),
        note: answer.points.length ? "" : answer.warnings.join(" "),
      });
      repaint();
    });
  }
}

/** @param {number[]} points */
function scaleOf(points) {
  const values = points.filter((_, i) => i % 3),
    lowest = Math.min(...values),
    highest = Math.max(...values);
  /** @param {number} value */
  const yOf = (value) => 6 + (PLOT_HEIGHT - 13) * (highest > lowest ? (highest - value) / (highest - lowest) : 0.5);
  return { lowest, highest, yOf };
}

/**
 * What the label's column says of the plot.
 * @param {Entry} entry
 */
export function rangeOfPlot(entry) {
  const points = curves.get(entry.key)?.points ?? [],
    { lowest, highest } = scaleOf(points);
  return points.length ? `${plotted(lowest, LABEL_DIGITS)} to ${plotted(highest, LABEL_DIGITS)}` : "";
}

/**
 * @param {import("./dom.js").Surface} surface
 * @param {Scale} xOf
 * @param {Entry} entry
 * @param {number} top
 */
export function paintPlot({ pen, colour, fill, write, width }, xOf, entry, top) {
  const curve = curves.get(entry.key),
    accent = colour("accent");
  if (!curve) return;
  const points = curve.points,
    { yOf } = scaleOf(points),
    dot = points.length < curve.width / 2 ? 3 : 1;
  if (!points.length)
    write(colour("faint"), curve.note || "No value in view", LABEL_WIDTH + 6, top + PLOT_HEIGHT / 2, width);
  pen.beginPath();
  for (let i = 0, before = NaN; i < points.length; i += 3) {
    const x = Math.floor(xOf(timeOfPixel(curve, points[i])) + 0.01),
      [low, high] = [top + yOf(points[i + 1]), top + yOf(points[i + 2])];
    // A counter keeps its value until the next.
    if (entry.plot?.only && i) pen.lineTo(x + 0.5, before);
    pen.lineTo(x + 0.5, (before = (low + high) / 2));
    fill(accent, x - (dot - 1) / 2, high - dot / 2, dot, low - high + dot);
  }
  pen.strokeStyle = accent;
  pen.globalAlpha = 0.45;
  pen.stroke();
  pen.globalAlpha = 1;
}

/**
 * @param {Scale} xOf
 * @param {Entry} entry
 * @param {number} x
 * @param {number} y From the plot's top.
 * @returns {import("./painter.js").Picked | undefined}
 */
export function pickInPlot(xOf, { key, label, plot }, x, y) {
  const curve = curves.get(key);
  if (!curve) return undefined;
  const points = curve.points,
    { yOf } = scaleOf(points);
  let distance = Infinity,
    nearest = -1;
  for (let i = 0; i < points.length; i += 3) {
    const across = Math.abs(xOf(timeOfPixel(curve, points[i] + 0.5)) - x);
    const own = Math.hypot(across, Math.max(yOf(points[i + 2]) - y, y - yOf(points[i + 1]), 0) / 2);
    if (across < NEAR && own < distance) [distance, nearest] = [own, i];
  }
  if (nearest < 0) return undefined;
  const [pixel, low, high] = points.slice(nearest, nearest + 3);
  const value = Math.abs(yOf(low) - y) < Math.abs(yOf(high) - y) ? low : high;
  return {
    text:
      low === high
        ? `${label} = ${plotted(low)}`
        : `${label}: ${plotted(low)} to ${plotted(high)} here\nClick for ${plotted(value)}`,
    // A wide view is drawn from cells, which may reach into the next pixel.
    choose: () =>
      chooseEvent({
        begin: stretchOfPixel(curve, pixel).begin,
        end: stretchOfPixel(curve, pixel + 1).end,
        ...plot,
        value: `${value}`,
      }),
  };
}
