// Requests to the server, and the shapes of its answers.
import { state } from "./state.js";

/** @typedef {number | bigint} Whole An integer; a bigint where a number would round it. */
/** @typedef {Record<string, Whole | string | null | undefined>} Query */
/**
 * @typedef {object} Tally
 * @property {number} discarded_events
 * @property {number} discarded_packets
 * @property {number} uncounted_losses
 * @property {number} damaged_places
 */
/**
 * @typedef {Tally & {title: string, generation: number, begin: Whole | null, end: Whole | null,
 *   bytes: number, streams: number, percent: number, is_live: boolean,
 *   time_style: "day" | "date" | "seconds", in_utc: boolean,
 *   events: number, spans: number, unmatched: number, doubtful: number,
 *   fields: string[], formats: string[],
 *   warnings: string[], first_time: Whole | null, last_time: Whole | null}} Info
 */
/**
 * @typedef {{begin: Whole | null, end: Whole | null, lane: number, is_damage: boolean,
 *   message: string}} Gap
 */
/**
 * @typedef {{name: string, time?: Whole | null, trace?: string, stream?: string, level?: number,
 *   duration?: Whole, message?: string, source?: Record<string, unknown>,
 *   context?: Record<string, unknown>, fields?: Record<string, unknown>}} TraceEvent
 */

const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const MAY_ROUND = /\d{16}/;
// No string of an answer starts so, since the server sends only valid Unicode.
const WIDE = "\ud800";

/**
 * As JSON.parse, but large integers stay exact.
 * @param {string} text
 */
function parse(text) {
  if (!MAY_ROUND.test(text)) return JSON.parse(text);
  const marked = text.replace(TOKENS, (token) =>
    /^-?\d{16,}$/.test(token) ? `"${WIDE}${token}"` : token);
  return JSON.parse(marked, (_, value) =>
    typeof value === "string" && value[0] === WIDE ? BigInt(value.slice(1)) : value);
}

/**
 * @param {string} route
 * @param {Query} query
 */
export function address(route, query) {
  const pairs = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return `api/${route}?${pairs.map(([key, value]) => `${key}=${encodeURIComponent(`${value}`)}`).join("&")}`;
}

export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if the server could not be reached
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} route
 * @param {Query} query
 * @param {AbortSignal} [signal]
 */
export async function ask(route, query, signal) {
  let response, text;
  try {
    response = await fetch(address(route, query), { signal });
    text = await response.text();
  } catch {
    throw new Refusal("The viewer has ended, or cannot be reached. Start spur view again.", 0);
  }
  if (!response.ok) throw new Refusal(parse(text).error, response.status);
  return parse(text);
}

// A growing trace outdates every job at once. Were each cancelled, a slow one would never be shown.
const LIVE_PATIENCE_MS = 3000;

/** Runs one job at a time, and cancels a job that a newer one has outdated. */
export class Channel {
  /**
   * @param {(refusal: Refusal) => void} onRefusal
   * @param {number} patienceMs A job this young may finish, so that a moving view still fills in.
   */
  constructor(onRefusal, patienceMs = 0) {
    this.onRefusal = onRefusal;
    this.patienceMs = patienceMs;
    this.startedMs = 0;
    this.timer = 0;
    /** @type {AbortController | null} */
    this.running = null;
    /** @type {((signal: AbortSignal) => Promise<void>) | null} */
    this.waiting = null;
  }

  /** @param {(signal: AbortSignal) => Promise<void>} job */
  run(job) {
    this.waiting = job;
    const patienceMs = Math.max(this.patienceMs, this.patienceMs && state.info.is_live ? LIVE_PATIENCE_MS : 0);
    const leftMs = this.running ? this.startedMs + patienceMs - performance.now() : 0;
    clearTimeout(this.timer);
    if (leftMs <= 0) this.start();
    else if (leftMs < Infinity) this.timer = setTimeout(() => this.start(), leftMs);
  }

  cancel() {
    clearTimeout(this.timer);
    this.running?.abort();
    this.running = this.waiting = null;
  }

  async start() {
    const job = this.waiting;
    this.cancel();
    if (!job) return;
    const own = (this.running = new AbortController());
    this.startedMs = performance.now();
    try {
      await job(own.signal);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (!own.signal.aborted) this.onRefusal(error);
    } finally {
      if (this.running === own) {
        this.running = null;
        this.start();
      }
    }
  }
}
