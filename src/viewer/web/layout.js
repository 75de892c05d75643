// Which rows the timeline has, in what groups and order, and where each lies.
import { Channel, ask } from "./api.js";
import { announce } from "./dom.js";
import { PLOT_HEIGHT, heightOf } from "./painter.js";
import { on, state, tell } from "./state.js";
import { counted } from "./words.js";

/**
 * @typedef {{key: string, kind: "cpu" | "state" | "thread" | "stream", label: string, trace?: string,
 *   program?: string, process?: number, thread?: number, slot?: number, is_traced?: boolean, running?: number,
 *   has_events: boolean, has_states: boolean, levels: number, loose: number}} Row
 */
/** @typedef {{of: string, only?: string}} Plot `only` takes the place of the page's filter. */
/**
 * @typedef {object} Entry A line of the timeline: a row, a plot, a stream's gaps, or a group of those.
 * @property {string} key
 * @property {string} label
 * @property {number} height
 * @property {Row} [row]
 * @property {Plot} [plot]
 * @property {string} [stream] Whose gaps it shows; "" for those of no stream.
 * @property {Entry[]} [members]
 * @property {boolean} [startsFolded]
 * @property {Entry} [group]
 */
/** @typedef {{entry: Entry, top: number, depth: number}} Placed */

const GROUP_HEIGHT = 20;
const GAPS_HEIGHT = 20;
const byName = new Intl.Collator("en", { numeric: true }).compare;

const channel = new Channel(announce);
/** @type {Map<string, Row>} */
let rows = new Map();
/** @type {Entry[]} */
let tree = [];
/** @type {Map<string, Entry>} */
let entries = new Map();
/** @type {Map<string, boolean>} What the user has folded, or unfolded. */
const folds = new Map();

export const layout = {
  /** @type {Placed[]} These stay in sight. */
  fixed: [],
  /** @type {Placed[]} */
  scrolled: [],
  /** @type {Map<string, number>} Each key's place among those that scroll. */
  places: new Map(),
  fixedHeight: 0,
  scrolledHeight: 0,
  search: "",
  isLoaded: false,
};

/** @param {string | null | undefined} key */
export const rowOf = (key) => rows.get(key ?? "");
/** @param {string | null | undefined} key */
export const entryOf = (key) => entries.get(key ?? "");
/** @param {number | null} thread */
export const rowOfThread = (thread) => [...rows.values()].find((row) => row.thread === thread && !row.slot);
/** @param {Entry} entry */
export const isFolded = (entry) => !layout.search && (folds.get(entry.key) ?? entry.startsFolded ?? false);

/**
 * @param {string} key
 * @param {string} label
 * @param {Entry[]} members
 * @returns {Entry[]} Nothing, if it has no members.
 */
const group = (key, label, members, startsFolded = false) =>
  members.length ? [{ key, label, height: GROUP_HEIGHT, members, startsFolded }] : [];

/** @param {Row} row @returns {Entry} */
const entryOfRow = (row) => ({
  key: row.key,
  label: row.label + (row.trace && row.kind !== "thread" ? ` (${row.trace})` : ""),
  height: heightOf(row),
  row,
  stream: row.kind === "stream" && !row.trace ? row.label : undefined,
});

/**
 * A program's own events show that it was traced, and so do system calls, if only some have them.
 * @param {Row} row
 */
const rankOf = (row) => (row.is_traced ? 0 : row.levels || row.loose ? 1 : 2);

/**
 * Threads of no known process, which may be thousands: those with spans first, and then the busiest.
 * @param {Row} a
 * @param {Row} b
 */
const compareLoose = (a, b) =>
  Math.sign(b.levels + b.loose) - Math.sign(a.levels + a.loose) || (b.running ?? 0) - (a.running ?? 0);

/** @param {Row[]} threads */
function groupProcesses(threads) {
  /** @type {Map<string, Row[]>} */
  const processes = new Map();
  for (const row of threads) {
    const key = `process ${row.process ?? ""} ${row.trace ?? ""}`;
    if (!processes.get(key)?.push(row)) processes.set(key, [row]);
  }
  return [...processes]
    .map(([key, members]) => {
      members.sort(
        (a, b) =>
          (a.process === undefined ? compareLoose(a, b) : 0) ||
          (a.thread ?? Infinity) - (b.thread ?? Infinity) ||
          (a.slot ?? 0) - (b.slot ?? 0) ||
          byName(a.label, b.label),
      );
      const { process, trace } = members[0],
        main = members.find((row) => row.thread === process);
      const name = members.find((row) => row.program)?.program ?? main?.label.replace(/^thread \d+$| \d+$/, "");
      const label =
        (process === undefined ? "Threads" : `${name || "Process"} ${process}`) + (trace ? ` (${trace})` : "");
      const rank = members.reduce((best, row) => Math.min(best, rankOf(row)), 2);
      return { key, label, members, process, rank, running: members.reduce((sum, row) => sum + (row.running ?? 0), 0) };
    })
    .sort(
      (a, b) =>
        a.rank - b.rank ||
        b.running - a.running ||
        (a.process ?? Infinity) - (b.process ?? Infinity) ||
        byName(a.key, b.key),
    );
}

function buildTree() {
  const isKnown = state.info.percent === 100;
  const all = [...rows.values()].filter(
    (row) => !isKnown || row.has_events || row.has_states || row.levels || row.loose,
  );
  /** @param {Row["kind"]} kind */
  const ofKind = (kind) =>
    all
      .filter((row) => row.kind === kind)
      .map(entryOfRow)
      .sort((a, b) => byName(a.label, b.label));
  const threads = all.filter((row) => row.kind === "thread"),
    streams = ofKind("stream");
  const best = threads.reduce((rank, row) => Math.min(rank, rankOf(row)), 2);
  const hasKernel = all.some((row) => row.has_events && !row.is_traced);
  // A thread whose process is not known is a bystander, or not, by itself.
  const wanted = new Set(
    threads.filter((row) => !hasKernel || rankOf(row) === best).map((row) => row.process ?? row.key),
  );
  /** @param {boolean} isWanted */
  const processes = (isWanted) =>
    groupProcesses(threads.filter((row) => wanted.has(row.process ?? row.key) === isWanted)).flatMap(
      ({ key, label, members, process }) =>
        members.length === 1 && members[0].thread === process && !members[0].trace
          ? members.map(entryOfRow)
          : group(`${key}${isWanted ? "" : " other"}`, label, members.map(entryOfRow)),
    );
  const others = processes(false),
    otherCount = others.reduce((sum, each) => sum + (each.members?.length ?? 1), 0);
  const gapped = [...new Set(state.gaps.filter((gap) => gap.begin !== null).map((gap) => gap.stream))]
    .filter((stream) => !streams.some((entry) => entry.stream === stream))
    .sort(byName);
  const cpus = group("cpus", "CPUs", ofKind("cpu"));
  const programs = processes(true),
    isKernelFirst = best === 2 || programs.length > 8 || wanted.size > 64;
  tree = [
    ...group(
      "gaps",
      "Losses and damage",
      gapped.map((stream) => ({ key: `gaps ${stream}`, label: stream || "All streams", height: GAPS_HEIGHT, stream })),
      gapped.length > 4,
    ),
    ...(isKernelFirst ? [...cpus, ...programs] : programs),
    ...group("streams", "Streams", streams),
    ...group(
      "counters",
      "Counters",
      state.info.counters.map(({ name, field }) => ({
        key: `counter ${name} ${field}`,
        label: field === "value" ? name : `${name} ${field}`,
        height: PLOT_HEIGHT,
        plot: { of: `fields[${JSON.stringify(field)}]`, only: `event.name == ${JSON.stringify(name)}` },
      })),
    ),
    ...group("state", "State", ofKind("state")),
    ...(isKernelFirst ? [] : cpus),
    ...group("others", `${counted(otherCount, "other thread")}`, others, true),
  ];
  entries = new Map();
  /** @param {Entry} entry */
  const enter = (entry) => {
    entries.set(entry.key, entry);
    for (const member of entry.members ?? []) enter(Object.assign(member, { group: entry }));
  };
  tree.forEach(enter);
}

/** @param {Entry[]} list */
function stack(list) {
  let top = 0;
  return list.map((entry) => ({ entry, top: (top += entry.height) - entry.height, depth: 0 }));
}

export function arrange() {
  const words = layout.search.toLowerCase().split(/\s+/).filter(Boolean),
    away = new Set([...state.hidden, ...state.pinned]);
  /** @type {Placed[]} */
  const scrolled = [];
  let top = 0;
  /**
   * @param {Entry} entry
   * @param {number} depth
   * @param {string} context The labels of its groups.
   */
  const add = (entry, depth, context) => {
    const text = words.length ? `${context} ${entry.label.toLowerCase()}` : "",
      before = scrolled.length,
      topBefore = top;
    if (away.has(entry.key) || (!entry.members && !words.every((word) => text.includes(word)))) return;
    scrolled.push({ entry, top, depth });
    top += entry.height;
    if (!entry.members || isFolded(entry)) return;
    for (const member of entry.members) add(member, depth + 1, entry.key === "others" ? "" : text);
    if (scrolled.length > before + 1) return;
    scrolled.pop();
    top = topBefore;
  };
  for (const entry of tree) add(entry, 0, "");
  layout.fixed = stack([
    ...state.plots.map((of) => ({ key: `plot ${of}`, label: of, height: PLOT_HEIGHT, plot: { of } })),
    ...state.pinned.flatMap((key) => entries.get(key) ?? []),
  ]);
  layout.fixedHeight = layout.fixed.reduce((sum, { entry }) => sum + entry.height, 0);
  layout.scrolled = scrolled;
  layout.scrolledHeight = top;
  layout.places = new Map(scrolled.map(({ entry }, place) => [entry.key, place]));
  tell("layout");
}

/**
 * The place of the entry at that height, among those that scroll.
 * @param {number} y
 */
export function placeAt(y) {
  let low = 0;
  for (let high = layout.scrolled.length; high - low > 1;) {
    const middle = (low + high) >> 1;
    if (layout.scrolled[middle].top <= y) low = middle;
    else high = middle;
  }
  return low;
}

/** @param {Entry} entry */
export function toggleFold(entry) {
  folds.set(entry.key, !isFolded(entry));
  arrange();
}

/**
 * @param {"pinned" | "hidden"} list
 * @param {string} key
 */
export function toggle(list, key) {
  state[list] = state[list].includes(key) ? state[list].filter((each) => each !== key) : [...state[list], key];
  arrange();
}

/**
 * Undoes whatever keeps a row out of the list.
 * @param {string} key
 */
export function uncover(key) {
  if (layout.places.has(key) || state.pinned.includes(key) || !entries.has(key)) return;
  for (let entry = entries.get(key); entry; entry = entry.group) {
    const own = entry.key;
    state.hidden = state.hidden.filter((each) => each !== own);
    if (entry.members) folds.set(own, false);
  }
  arrange();
  if (layout.places.has(key)) return;
  layout.search = "";
  arrange();
}

export function startLayout() {
  let known = "";
  const rebuild = () => {
    buildTree();
    arrange();
  };
  /** @type {import("./api.js").Job} */
  const load = async (signal) => {
    const version = `${state.info.rows_version} ${state.info.percent === 100} ${state.info.counters.length}`;
    if (version === known) return;
    /** @type {{rows: Row[]}} */
    const answer = await ask("rows", {}, signal);
    rows = new Map(answer.rows.map((row) => [row.key, row]));
    known = version;
    layout.isLoaded = true;
    tell("rows");
  };
  on(["trace"], () => channel.refresh(load));
  on(["rows"], rebuild);
  on(["plots", "address"], arrange);
}
