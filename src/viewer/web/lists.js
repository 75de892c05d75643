// The small tables and remarks that the side panel is made of.
import { make, swatch } from "./dom.js";
import { bounds, state } from "./state.js";
import { missing } from "./words.js";

/** What the panel's figures are of. */
export const scope = () => ({ ...bounds(state.selection), where: state.where });

/** @param {string} text */
export const remark = (text) => make("p", "", text);

/** @param {string} lack */
export const incomplete = (lack) => (lack ? [make("p", "warning", `Incomplete: ${lack}.`)] : []);

/**
 * What a command has said beside its answer.
 * @param {{errors: string[], warnings: string[]}} report
 */
export const complaints = ({ errors, warnings }) =>
  [...errors, ...warnings].slice(0, 5).map((text) => make("p", "warning", text));

/**
 * What a command's answer lacks. It takes the unwritten rest of a live trace for a loss, and warns of
 * each file that grows, so the viewer's own count stands in; the header has the other warnings.
 * @param {import("./api.js").Tally & {errors: string[], warnings: string[]}} report
 * @param {boolean} wasLive
 */
export const caveats = (report, wasLive) =>
  wasLive
    ? [
        ...incomplete(missing(state.info)),
        ...complaints({ errors: report.errors, warnings: [] }),
        remark("This is of the trace as it was when you opened the tab."),
      ]
    : [...incomplete(missing(report)), ...complaints(report)];

/**
 * @param {string} className
 * @param {string[]} titles
 * @param {HTMLElement[]} rows
 */
export function makeTable(className, titles, rows) {
  const head = make("tr", "", ...titles.map((title) => make("th", "", title)));
  // A figure that is cut short is of no use, so its column takes room from the names.
  [...head.cells].forEach((cell, column) => {
    const lengths = rows.map((row) => row.children[column].textContent?.replace(/[.,:]/g, "").length ?? 0);
    cell.style.setProperty("--digits", `${Math.max(0, ...lengths)}`);
  });
  // Tab stops once in a list, and the arrows move within it.
  const stop = rows.find((row) => row.ariaSelected === "true") ?? rows[0];
  if (stop?.onclick) stop.tabIndex = 0;
  return make("table", className, make("thead", "", head), make("tbody", "", ...rows));
}

/**
 * @param {string} name
 * @param {(string | Node)[]} cells
 * @param {() => void} [action]
 */
export function makeRow(name, cells, action) {
  const row = make("tr", "", make("td", "", swatch(name), name), ...cells.map((cell) => make("td", "", cell)));
  row.title = name;
  if (!action) return row;
  row.tabIndex = -1;
  row.onclick = action;
  row.onkeydown = (event) => {
    const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
    if (event.key === "Enter") action();
    if (!(next instanceof HTMLElement)) return;
    event.preventDefault();
    [row.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  };
  return row;
}
