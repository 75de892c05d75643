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
 * @typedef {Tally & {title: string, run: string, generation: number, rows_version: number,
 *   start: Whole | null, begin: Whole | null, end: Whole | null, base: string | null,
 *   bytes: number, streams: number, percent: number, is_live: boolean, download_bytes: number,
 *   time_style: "day" | "date" | "seconds", zone: number[], in_utc: boolean,
 *   events: number, spans: number, open: number, unmatched: number, doubtful: number,
 *   fields: string[], counters: {name: string, field: string}[], formats: string[],
 *   warnings: string[], first_time: Whole | null, last_time: Whole | null}} Info
 */
/**
 * @typedef {{begin: Whole | null, end: Whole | null, lane: number, stream: string,
 *   is_damage: boolean, message: string}} Gap
 */
/**
 * @typedef {{name: string, time: Whole, duration: Whole, lane: number, is_open: boolean, label: string,
 *   row: string, begin_row: string | null, end_row: string | null}} Span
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
  const marked = text.replace(TOKENS, (token) => (/^-?\d{16,}$/.test(token) ? `"${WIDE}${token}"` : token));
  return JSON.parse(marked, (_, value) =>
    typeof value === "string" && value[0] === WIDE ? BigInt(value.slice(1)) : value,
  );
}

/**
 * @param {string} route
 * @param {Query} query
 */
export function address(route, query) {
  // The server refuses a page that an earlier run has served, so two traces are never mixed.
  const pairs = Object.entries({ run: state.info?.run, ...query }).filter(([, value]) => (value ?? "") !== "");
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
    throw new Refusal("spur view has ended. This page goes on by itself if it comes back at this address.", 0);
  }
  if (!response.ok) throw new Refusal(parse(text).error, response.status);
  return parse(text);
}

// What a growing trace outdates is asked for again, but for only this share of the time.
const BUSY_SHARE = 0.25;

/** @typedef {(signal: AbortSignal) => Promise<void>} Job */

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
    this.restedMs = 0;
    this.isUrgent = false;
    this.runsUrgent = false;
    this.timer = 0;
    /** @type {AbortController | null} */
    this.running = null;
    /** @type {Job | null} */
    this.waiting = null;
  }

  /** @param {Job} job */
  run(job) {
    this.waiting = job;
    this.restedMs = 0;
    this.isUrgent = true;
    const leftMs = this.running && this.runsUrgent ? this.startedMs + this.patienceMs - performance.now() : 0;
    clearTimeout(this.timer);
    if (leftMs > 0) {
      this.timer = setTimeout(() => this.start(), leftMs);
      return;
    }
    this.running?.abort();
    this.running = null;
    // One action may change several things, and each asks again.
    queueMicrotask(() => this.waiting === job && !this.running && this.start());
  }

  /**
   * For news of the trace, which cancel nothing, and come after what the user has asked for.
   * @param {Job} job
   */
  refresh(job) {
    if (this.isUrgent) return;
    this.waiting = job;
    if (!this.running) this.startWhenRested();
  }

  isBusy() {
    return this.running !== null || this.waiting !== null;
  }

  startWhenRested() {
    clearTimeout(this.timer);
    const leftMs = this.restedMs - performance.now();
    if (leftMs > 0) this.timer = setTimeout(() => this.start(), leftMs);
    else queueMicrotask(() => this.waiting && !this.running && this.start());
  }

  cancel() {
    clearTimeout(this.timer);
    this.running?.abort();
    this.running = this.waiting = null;
    this.isUrgent = false;
  }

  async start() {
    const job = this.waiting;
    this.runsUrgent = this.isUrgent;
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
        this.restedMs = this.startedMs + (performance.now() - this.startedMs) / BUSY_SHARE;
        if (this.isUrgent) this.start();
        else if (this.waiting) this.startWhenRested();
      }
    }
  }
}
