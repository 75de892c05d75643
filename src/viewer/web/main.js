// Starts the parts, keeps the facts of the trace fresh, and takes the keys.
import { Refusal, ask } from "./api.js";
import { jump, startBookmarks } from "./bookmark.js";
import { chooseNothing, startChoosing } from "./choosing.js";
import { find, make, say } from "./dom.js";
import { startDownload } from "./download.js";
import { startLayout } from "./layout.js";
import { startOverview } from "./overview.js";
import { showTab, startPanel } from "./panel.js";
import { startPanes } from "./panes.js";
import {
  fit,
  follows,
  hasTimes,
  isFitted,
  lengthOf,
  on,
  pan,
  placeView,
  relative,
  select,
  setFollowing,
  showWithMargin,
  state,
  tell,
  zoom,
} from "./state.js";
import { showPlace, startTable } from "./table.js";
import { reveal, startTimeline, zoomFraction } from "./timeline.js";
import { counted, duration, missing, moment, size } from "./words.js";

const LIVE_POLL_MS = 50;
const POLL_MS = 200;
// A view of everything would cost more and more.
const LONGEST_LIVE_VIEW_NS = 10e9;
const MOST_PLOTS = 3;
const SHORTEST_GAP_NS = 1000;

const banner = find("banner", HTMLElement);
const showHelp = () => find("help", HTMLDialogElement).showModal();

/** @param {() => void} move */
const jumping = (move) => () => {
  jump();
  move();
};

/** @param {number} length */
const showEnd = (length) => placeView(state.filled.end - length, length);

function follow() {
  if (!state.info.is_live) return;
  chooseNothing();
  setFollowing(true);
  showEnd(lengthOf(state.view));
}

/** @type {Record<string, () => void>} */
const KEYS = {
  w: () => zoom(0.7, zoomFraction()),
  s: () => zoom(1 / 0.7, zoomFraction()),
  a: () => pan(-0.12),
  d: () => pan(0.12),
  0: jumping(fit),
  v: () => hasTimes() && select(state.view),
  z: jumping(() => state.selection && showWithMargin(state.selection)),
  escape: () => (state.selection ? select(null) : chooseNothing()),
  y: () => showTab("why"),
  f: () => showTab("flame"),
  l: follow,
  r: () => find("search", HTMLElement).focus(),
  e: () => find("table", HTMLElement).focus(),
  "/": () => find("filter", HTMLElement).focus(),
  "?": showHelp,
};

/** @param {KeyboardEvent} event */
function press(event) {
  const target = event.target,
    action = KEYS[event.key.toLowerCase()];
  const isTyping = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
  if (isTyping && event.key === "Escape") target.blur();
  const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
  if (!action || isTyping || isShortcut || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  action();
}

function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)"),
    root = document.documentElement;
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
      jump();
      showWithMargin({ begin: relative(begin), end: relative(end ?? begin) + SHORTEST_GAP_NS });
    };
    return make("li", "", link, message);
  });
  find("fault-list", HTMLElement).replaceChildren(...state.info.warnings.map((text) => make("li", "", text)), ...gaps);
  dialog.showModal();
}

function showHeader() {
  const info = state.info,
    isWhole = info.percent === 100;
  document.title = `${info.title} – Spur`;
  document.body.dataset.times = info.begin === null ? "none" : info.time_style;
  document.body.classList.toggle("compares", info.base !== null);
  find("time-title", HTMLElement).textContent = info.in_utc && info.time_style !== "seconds" ? "Time (UTC)" : "Time";
  find("title", HTMLElement).textContent = info.title + (info.base ? `, against ${info.base}` : "");
  find("facts", HTMLElement).textContent = [
    isWhole && counted(info.events, "event"),
    info.begin !== null && duration(lengthOf(state.whole)),
    counted(info.streams, "stream"),
    size(info.bytes),
  ]
    .filter(Boolean)
    .join(" · ");
  find("live", HTMLElement).hidden = !follows();
  find("follow", HTMLElement).hidden = !info.is_live || follows();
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
  startOverview();
  startLayout();
  startTimeline();
  startTable();
  startChoosing({ show: showPlace, reveal });
  startPanel();
  startDownload();
  startPanes();
  find("plot-form", HTMLFormElement).onsubmit = (event) => {
    event.preventDefault();
    if (plot.value.trim()) state.plots = [...new Set([...state.plots, plot.value.trim()])].slice(-MOST_PLOTS);
    plot.value = "";
    tell("plots");
  };
  find("fit", HTMLElement).onclick = jumping(fit);
  find("follow", HTMLElement).onclick = follow;
  on(["following"], showHeader);
  find("missing", HTMLElement).onclick = showFaults;
  addEventListener("keydown", press);
  startBookmarks();
}

/** @param {import("./api.js").Info} info */
const stampOf = (info) => [info.generation, info.percent, info.is_live, info.rows_version].join();

/** @param {import("./api.js").Info} info */
function takeInfo(info) {
  const before = state.info,
    wasFitted = isFitted();
  const wasFollowing = before !== null && follows();
  state.info = info;
  if (before && stampOf(before) === stampOf(info)) return;
  if (info.begin !== null && info.end !== null) {
    if ((before?.begin ?? null) === null) state.origin = BigInt(info.start ?? info.begin);
    const last = info.percent === 100 && info.last_time !== null ? relative(info.last_time) : null;
    // Where the clock goes back, the packets' own times need not cover the events.
    const earliest = Math.min(relative(info.begin), relative(info.first_time ?? info.begin));
    state.whole = { begin: earliest, end: Math.max(relative(info.end), last ?? -Infinity) + 1 };
    state.filled = state.whole;
    if (last !== null && info.first_time !== null) {
      const first = relative(info.first_time),
        margin = Math.ceil((last - first) / 100) + 10;
      const { begin, end } = state.whole;
      state.filled = { begin: Math.max(first - margin, begin), end: Math.min(last + margin, end) };
    }
  }
  showHeader();
  if (!before) startParts();
  // A view of everything stays one, unless the user has stopped a live one.
  if (follows() || wasFollowing) {
    showEnd(wasFitted || !before ? Math.min(lengthOf(state.filled), LONGEST_LIVE_VIEW_NS) : lengthOf(state.view));
  } else if (before && wasFitted && !before.is_live) {
    placeView(state.filled.begin, lengthOf(state.filled));
  }
  tell("trace");
}

/** @param {import("./api.js").Info} info Of a later run of the command. */
function startAgain(info) {
  // The address holds times and rows, which mean nothing in another trace.
  if (info.title !== state.info.title || info.begin !== state.info.begin)
    history.replaceState(null, "", location.pathname);
  location.reload();
}

async function poll() {
  let isWaiting = false;
  try {
    const info = await ask("info", { run: null });
    if (state.info && info.run !== state.info.run) {
      startAgain(info);
      return;
    }
    say(banner, "");
    takeInfo(info);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    isWaiting = error.status === 503;
    say(
      banner,
      error.status === 403
        ? "spur view was started again, with a new address. Open the one that it printed."
        : error.message,
    );
  }
  find("main", HTMLElement).inert = !banner.hidden;
  if (!banner.hidden) find("live", HTMLElement).hidden = find("follow", HTMLElement).hidden = true;
  setTimeout(poll, isWaiting || (banner.hidden && state.info.is_live) ? LIVE_POLL_MS : POLL_MS);
}

startTheme();
find("help-button", HTMLElement).onclick = showHelp;
say(banner, "Opening the trace");
poll();
