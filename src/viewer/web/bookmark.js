// The page's state in its address, and the browser's history of jumps.
import { absolute, follows, isFitted, lengthOf, on, placeView, relative, setFollowing, state, tell } from "./state.js";

/** @typedef {import("./state.js").Stretch} Stretch */

// Browsers limit how often the address may change.
const PAUSE_MS = 150;
let timer = 0;

function dropTimer() {
  clearTimeout(timer);
  timer = 0;
}

/** @param {string | null} text */
function parseStretch(text) {
  const [, begin, end] = /^(-?\d{1,19})_(-?\d{1,19})$/.exec(text ?? "") ?? [];
  return begin && BigInt(begin) < BigInt(end) ? { begin: relative(BigInt(begin)), end: relative(BigInt(end)) } : null;
}

/** @param {string | null} text */
function parsePlace(text) {
  const [whole, time, skip] = /^(-?\d{1,19})?_(\d{1,15})$/.exec(text ?? "") ?? [];
  return whole ? { time: time ? BigInt(time) : null, skip: +skip } : null;
}

/** Where the address says that the chosen span is, for it to be asked for again. */
export function bookmarkedSpan() {
  const text = new URLSearchParams(location.hash.slice(1)).get("span") ?? "";
  const [whole, row, lane, time] = /^([\da-f]+)_(\d+)_(-?\d{1,19})$/.exec(text) ?? [];
  return whole ? { row, lane: +lane, time: BigInt(time) } : null;
}

export function readAddress() {
  const items = new URLSearchParams(location.hash.slice(1)),
    view = parseStretch(items.get("view"));
  dropTimer();
  state.where = items.get("where") ?? "";
  state.plots = items.getAll("plot");
  state.selection = parseStretch(items.get("select"));
  state.choice = parsePlace(items.get("choice"));
  state.row = items.get("row");
  state.top = items.get("top");
  state.pinned = items.getAll("pin");
  state.hidden = items.getAll("hide");
  state.tab = items.get("tab");
  state.cursor = state.mark = null;
  setFollowing(!view && !state.choice && !state.selection);
  placeView((view ?? state.filled).begin, lengthOf(view ?? state.filled));
  tell("address");
}

function writeAddress() {
  const items = new URLSearchParams(),
    { choice, span } = state;
  /** @param {Stretch} stretch */
  const spell = (stretch) => `${absolute(stretch.begin)}_${absolute(stretch.end)}`;
  dropTimer();
  if (!isFitted() && !follows()) items.set("view", spell(state.view));
  if (state.selection) items.set("select", spell(state.selection));
  if (state.where) items.set("where", state.where);
  for (const plot of state.plots) items.append("plot", plot);
  if (choice) items.set("choice", `${choice.time ?? ""}_${choice.skip}`);
  if (span) items.set("span", `${span.row}_${span.lane}_${span.time}`);
  for (const name of /** @type {const} */ (["row", "top", "tab"])) {
    const value = state[name];
    if (value) items.set(name, value);
  }
  for (const key of state.pinned) items.append("pin", key);
  for (const key of state.hidden) items.append("hide", key);
  const hash = `${items}` ? `#${items}` : "";
  if (hash !== location.hash) history.replaceState(null, "", hash || location.pathname);
}

/** It comes before a move that Back should undo. */
export function jump() {
  writeAddress();
  history.pushState(null, "", location.href);
}

export function startBookmarks() {
  addEventListener("popstate", readAddress);
  const writeSoon = () => {
    clearTimeout(timer);
    timer = setTimeout(writeAddress, PAUSE_MS);
  };
  on(["selection", "where", "plots", "choice", "span", "scroll", "following", "tab"], writeSoon);
  // A live trace brings these without a pause, which must not put the writing off for ever.
  on(["view"], () => follows() || writeSoon());
  on(["layout"], () => timer || writeSoon());
  readAddress();
}
