// The column of the rows' names, with their search, and the keys that move among them.
import { button, find, make } from "./dom.js";
import { arrange, entryOf, isFolded, layout, toggle, toggleFold } from "./layout.js";
import { on, state, tell } from "./state.js";

/** @typedef {import("./layout.js").Entry} Entry */
/** @typedef {{entry: Entry, y: number, depth: number, isFixed: boolean}} Shown */

const search = find("search", HTMLInputElement),
  unhide = find("unhide", HTMLElement);
const lists = [find("labels", HTMLElement), find("fixed-labels", HTMLElement)];
/** @type {Map<string, HTMLElement>} They are kept, since a click needs its element to last. */
let kept = new Map();

/** @param {Entry} entry */
const isPlotOfUser = (entry) => entry.plot && !entry.plot.only;

/** @param {Entry} entry */
function remove(entry) {
  state.plots = state.plots.filter((each) => each !== entry.label);
  tell("plots");
}

/** @param {Shown} shown */
function makeLabel({ entry, depth, isFixed }) {
  const { key, label } = entry,
    text = make("span", "", label),
    item = make("li", entry.members ? "group" : "", text);
  text.title = label;
  item.style.paddingLeft = `${8 + 8 * depth}px`;
  item.style.height = `${entry.height}px`;
  item.dataset.key = key;
  if (entry.members) item.ariaExpanded = `${!isFolded(entry)}`;
  const actions = isPlotOfUser(entry)
    ? [button("link", "✕", () => remove(entry), `Remove the plot of ${label}`)]
    : [
        ...(entry.members ? [] : [button("link", isFixed ? "Unpin" : "Pin", () => toggle("pinned", key))]),
        ...(isFixed ? [] : [button("link", "Hide", () => toggle("hidden", key))]),
      ];
  for (const action of actions) action.tabIndex = isPlotOfUser(entry) ? 0 : -1;
  item.append(make("span", "actions", ...actions));
  item.onclick = (event) => {
    if (event.target instanceof HTMLButtonElement) return;
    state.row = key;
    const current = entryOf(key);
    if (current?.members) toggleFold(current);
    else tell("choice");
  };
  return item;
}

/**
 * @param {Shown[]} shown
 * @param {number} top Of the rows that scroll.
 */
export function showLabels(shown, top) {
  const old = kept;
  kept = new Map();
  lists[0].style.top = `${top}px`;
  for (const each of shown) {
    const { entry, isFixed } = each;
    const form = [entry.key, entry.label, entry.height, each.depth, isFixed, isFolded(entry)].join();
    const item = old.get(form) ?? lists[+isFixed].appendChild(makeLabel(each));
    old.delete(form);
    kept.set(form, item);
    item.style.top = `${each.y - (isFixed ? 0 : top)}px`;
    item.ariaCurrent = `${entry.key === state.row}`;
  }
  for (const item of old.values()) item.remove();
}

/**
 * @param {KeyboardEvent} event
 * @param {(key: string) => void} reveal
 */
function press(event, reveal) {
  const list = [...layout.fixed, ...layout.scrolled],
    from = list.findIndex(({ entry }) => entry.key === state.row);
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Home: -Infinity, End: Infinity }[event.key];
  const entry = list[from]?.entry,
    key = event.key.toLowerCase();
  if (event.target !== event.currentTarget || event.ctrlKey || event.metaKey || event.altKey || !list.length) return;
  if (step) reveal(list[Math.min(Math.max(from + step, 0), list.length - 1)].entry.key);
  else if (entry?.members && (key === "enter" || key === " ")) toggleFold(entry);
  else if (entry && isPlotOfUser(entry) && key === "h") remove(entry);
  else if (entry && !entry.members && key === "p") toggle("pinned", entry.key);
  else if (entry && key === "h") toggle(state.pinned.includes(entry.key) ? "pinned" : "hidden", entry.key);
  else return;
  event.preventDefault();
}

/**
 * @param {HTMLElement} scroller
 * @param {(key: string) => void} reveal
 */
export function startLabels(scroller, reveal) {
  scroller.onkeydown = (event) => press(event, reveal);
  search.oninput = () => {
    layout.search = search.value.trim();
    state.top = null;
    scroller.scrollTop = 0;
    arrange();
  };
  search.onkeydown = (event) => {
    const first = layout.scrolled.find(({ entry }) => !entry.members);
    if (event.key !== "Enter" || !first) return;
    reveal(first.entry.key);
    scroller.focus();
  };
  unhide.onclick = () => {
    state.hidden = [];
    arrange();
  };
  on(["layout"], () => {
    if (search.value.trim() !== layout.search) search.value = layout.search;
    unhide.hidden = !state.hidden.length;
    unhide.textContent = `Show ${state.hidden.length} hidden`;
  });
}
