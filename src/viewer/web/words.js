// Numbers, times and values as people read them.
import { state } from "./state.js";

const UNITS = /** @type {const} */ ([
  [3600e9, "h"],
  [60e9, "min"],
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
]);
const NS_PER_S = 1000000000n;

/** @param {number | bigint} number */
export const grouped = (number) => number.toLocaleString("en-US");

/**
 * @param {number} number
 * @param {string} noun
 */
export const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} ns */
export function duration(ns) {
  const [size, unit] = UNITS.find(([least]) => +ns.toPrecision(3) >= least) ?? [1, "ns"];
  return `${+(ns / size).toPrecision(3)} ${unit}`;
}

/** @param {number} ns */
export const exactDuration = (ns) => (ns < 1000 ? `${ns} ns` : `${duration(ns)} (${grouped(ns)} ns)`);

/**
 * A time on an axis, with as many digits as its step needs.
 * @param {number} ns
 * @param {number} stepNs
 */
export function offset(ns, stepNs) {
  const [size, unit] = UNITS.slice(2).find(([least]) => Math.abs(ns) >= least) ?? [1, ""];
  const digits = Math.max(Math.ceil(Math.log10(size / stepNs) - 1e-9), 0);
  return ns ? `${ns > 0 ? "+" : ""}${(ns / size).toFixed(digits)} ${unit}` : "0";
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(+bytes.toPrecision(3), 1)) / 3), 4);
  return `${+(bytes / 1000 ** power).toPrecision(3)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/**
 * As the text format has it: the time of day, or the seconds from the clock's origin.
 * @param {import("./api.js").Whole | null} time
 * @param {boolean} withDate
 */
export function moment(time, withDate = state.info.time_style === "date") {
  if (time === null) return "no time";
  const ns = BigInt(time),
    magnitude = ns < 0n ? -ns : ns;
  const fraction = `${magnitude % NS_PER_S}`.padStart(9, "0");
  if (state.info.time_style === "seconds" || ns < 0n) {
    return `${ns < 0n ? "-" : ""}${magnitude / NS_PER_S}.${fraction}`;
  }
  // The zone is the command's, in which filters are read, and not the browser's.
  const seconds = Number(ns / NS_PER_S),
    zone = state.info.zone;
  const offsetS =
    zone[
      Math.max(
        zone.findLastIndex((since, i) => i % 2 === 0 && since <= seconds),
        0,
      ) + 1
    ];
  const text = new Date((seconds + offsetS) * 1000).toISOString().slice(0, 19).replace("T", " ");
  return `${withDate ? text : text.slice(-8)}.${fraction}`;
}

/**
 * @param {unknown} value
 * @param {string} path Its own, as in "fields.peer".
 * @param {string[]} hex The paths of the integers to show in hexadecimal.
 * @returns {string}
 */
export function spelt(value, path, hex) {
  if (Array.isArray(value)) return `[${value.map((item) => spelt(item, path, hex)).join(", ")}]`;
  if (typeof value === "string") return JSON.stringify(value);
  if (hex.includes(path) && (typeof value === "bigint" || Number.isSafeInteger(value))) {
    return BigInt(`${value}`).toString(16).toUpperCase().replace(/^-?/, "$&0x");
  }
  if (typeof value !== "object" || value === null) return `${value}`;
  if ("labels" in value && "value" in value && Array.isArray(value.labels)) {
    const number = spelt(value.value, path, hex);
    return value.labels.length ? `${value.labels.map((label) => JSON.stringify(label)).join("|")} (${number})` : number;
  }
  return `{${members(value, path, hex)}}`;
}

/**
 * @param {object} object
 * @param {string} path
 * @param {string[]} hex
 */
export const members = (object, path, hex) =>
  Object.entries(object)
    .map(([name, value]) => `${name}=${spelt(value, `${path}.${name}`, hex)}`)
    .join(" ");

/**
 * What an answer lacks, or "".
 * @param {import("./api.js").Tally} tally
 */
export function missing(tally) {
  const least = tally.discarded_packets || tally.uncounted_losses || tally.damaged_places ? "at least " : "";
  return [
    tally.discarded_events && `${least}${counted(tally.discarded_events, "event")} lost`,
    tally.discarded_packets && `${counted(tally.discarded_packets, "packet")} lost`,
    tally.uncounted_losses && "losses of unknown size",
    tally.damaged_places && counted(tally.damaged_places, "damaged place"),
  ]
    .filter(Boolean)
    .join(", ");
}

/**
 * It is 0% or 100% only if that is exact.
 * @param {number} part
 * @param {number} whole
 */
export function share(part, whole) {
  const percent = (100 * part) / (whole || 1);
  return percent > 0 && percent < 0.1 ? "<0.1%" : percent > 99.9 && percent < 100 ? ">99.9%" : `${percent.toFixed(1)}%`;
}

/**
 * A plot's value. One that is rounded says so.
 * @param {number} value
 * @param {number} mostDigits
 */
export function plotted(value, mostDigits = 21) {
  const shown =
    Number.isSafeInteger(value) && `${value}`.length <= mostDigits
      ? value
      : +value.toPrecision(Math.min(mostDigits, 17));
  return `${shown === value && Math.abs(value) <= Number.MAX_SAFE_INTEGER ? "" : "≈"}${shown}`;
}

/** @type {Record<string, string>} As `spur why` words them. */
export const CAUSES = {
  running: "running",
  preempted: "waiting for a CPU",
  thread: "waiting for another thread",
  disk: "waiting for the disk",
  timer: "waiting for a timer",
  network: "waiting for the network",
  other: "blocked",
  unknown: "blocked, for no known cause",
};
