// Starts the parts, keeps the facts of the trace fresh, and takes the keys.
import { Refusal, ask } from "./api.js";
import { announce, find, make, say } from "./dom.js";
import { startOverview } from "./overview.js";
import { showEvent, startPanel } from "./panel.js";
import {
  fit, hasTimes, isFitted, lengthOf, pan, readAddress, relative, select, setView, showWithMargin, state, tell, zoom,
} from "./state.js";
import { chooseAt, startTable } from "./table.js";
import { paintTimeline, scrollToRow, startTimeline, zoomFraction } from "./timeline.js";
import { counted, duration, missing, moment, size } from "./words.js";

const LIVE_POLL_MS = 50;
const POLL_MS = 200;
const MOST_PLOTS = 3;
const SHORTEST_GAP_NS = 1000;

const banner = find("banner", HTMLElement);
const showHelp = () => find("help", HTMLDialogElement).showModal();

/** @type {Record<string, () => void>} */
const KEYS = {
  w: () => zoom(0.7, zoomFraction()),
  s: () => zoom(1 / 0.7, zoomFraction()),
  a: () => pan(-0.12),
  d: () => pan(0.12),
  0: fit,
  v: () => hasTimes() && select(state.view),
  z: () => state.selection && showWithMargin(state.selection),
  escape: () => select(null),
  e: () => find("table", HTMLElement).focus(),
  "/": () => find("filter", HTMLElement).focus(),
  "?": showHelp,
};

/** @param {KeyboardEvent} event */
function press(event) {
  const target = event.target, action = KEYS[event.key.toLowerCase()];
  const isTyping = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
  if (isTyping && event.key === "Escape") target.blur();
  const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
  if (!action || isTyping || isShortcut || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  action();
}

function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)"), root = document.documentElement;
  const apply = () => {
    root.dataset.theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
    tell("theme");
  };
  system.onchange = apply;
  find("theme", HTMLElement).onclick = () => {
    localStorage.setItem("theme", root.dataset.theme === "dark" ? "light" : "dark");
    apply();
  };
  apply();
}

function showFaults() {
  const dialog = find("faults", HTMLDialogElement);
  const gaps = state.gaps.map(({ begin, end, message }) => {
    if (begin === null) return make("li", "", message);
    const link = make("button", "link", moment(begin));
    link.onclick = () => {
      dialog.close();
      showWithMargin({ begin: relative(begin), end: relative(end ?? begin) + SHORTEST_GAP_NS });
    };
    return make("li", "", link, message);
  });
  find("fault-list", HTMLElement).replaceChildren(...state.info.warnings.map((text) => make("li", "", text)), ...gaps);
  dialog.showModal();
}

function showHeader() {
  const info = state.info, isWhole = info.percent === 100;
  document.title = `${info.title} – Spur`;
  document.body.dataset.times = info.begin === null ? "none" : info.time_style;
  find("title", HTMLElement).textContent = info.title;
  find("facts", HTMLElement).textContent = [
    isWhole && counted(info.events, "event"), info.begin !== null && duration(lengthOf(state.whole)),
    counted(info.streams, "stream"), size(info.bytes)].filter(Boolean).join(" · ");
  find("live", HTMLElement).hidden = !info.is_live;
  find("working", HTMLElement).hidden = isWhole;
  find("progress", HTMLProgressElement).value = info.percent;
  find("working-text", HTMLElement).textContent = `Reading, ${info.percent}%`;
  const warnings = info.warnings.length && counted(info.warnings.length, "warning");
  say(find("missing", HTMLElement), [missing(info), warnings].filter(Boolean).join(", "));
}

function startParts() {
  const plot = find("plot", HTMLInputElement);
  find("main", HTMLElement).hidden = false;
  find("fields", HTMLElement).replaceChildren(...state.info.fields.map((name) => new Option(`fields.${name}`)));
  startOverview(paintTimeline);
  startTimeline(chooseAt);
  startTable(showEvent);
  startPanel((stretch, span) => {
    showWithMargin(stretch);
    scrollToRow(span.row);
    chooseAt({ begin: stretch.begin, end: stretch.begin + 1, row: span.row, name: span.name }, true);
  });
  find("plot-form", HTMLFormElement).onsubmit = (event) => {
    event.preventDefault();
    if (plot.value.trim()) state.plots = [...new Set([...state.plots, plot.value.trim()])].slice(-MOST_PLOTS);
    plot.value = "";
    tell("plots");
  };
  find("fit", HTMLElement).onclick = fit;
  find("missing", HTMLElement).onclick = showFaults;
  addEventListener("keydown", press);
  addEventListener("hashchange", readAddress);
  readAddress();
}

/** @param {import("./api.js").Info} info */
function takeInfo(info) {
  const before = state.info, { view, filled } = state, wasFitted = isFitted();
  const isSame = before?.generation === info.generation && before.percent === info.percent;
  if (isSame && before.is_live === info.is_live) return;
  state.info = info;
  if (info.begin !== null && info.end !== null) {
    if ((before?.begin ?? null) === null) state.origin = BigInt(info.begin);
    const last = info.percent === 100 && info.last_time !== null ? relative(info.last_time) : null;
    // Where the clock goes back, the packets' own times need not cover the events.
    const earliest = Math.min(relative(info.begin), relative(info.first_time ?? info.begin));
    state.whole = { begin: earliest, end: Math.max(relative(info.end), last ?? -Infinity) + 1 };
    state.filled = state.whole;
    if (last !== null && info.first_time !== null) {
      const first = relative(info.first_time), margin = Math.ceil((last - first) / 100) + 10;
      const { begin, end } = state.whole;
      state.filled = { begin: Math.max(first - margin, begin), end: Math.min(last + margin, end) };
    }
  }
  const hasGrown = info.generation !== before?.generation;
  showHeader();
  // A view of everything stays one, and a view of the end stays at the end.
  if (!before) startParts();
  else if (wasFitted) fit();
  else if (hasGrown && view.end >= filled.end) setView(state.filled.end - lengthOf(view), lengthOf(view));
  tell("trace");
}

async function poll() {
  try {
    const info = await ask("info", {});
    say(banner, "");
    takeInfo(info);
    if (info.is_live || info.percent < 100) setTimeout(poll, info.is_live ? LIVE_POLL_MS : POLL_MS);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    announce(error);
    if (error.status === 503) setTimeout(poll, LIVE_POLL_MS);
  }
}

startTheme();
find("help-button", HTMLElement).onclick = showHelp;
say(banner, "Opening the trace");
poll();
