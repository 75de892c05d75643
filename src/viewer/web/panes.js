// The two dividers between the panes, which the pointer and the arrow keys move.
import { find } from "./dom.js";

const LEAST_PERCENT = 15;
const STEP_PERCENT = 5;

/**
 * @param {string} id Also of the style's variable: the share of the pane that follows the divider.
 * @param {boolean} isUpright
 */
function startDivider(id, isUpright) {
  const divider = find(id, HTMLElement),
    main = find("main", HTMLElement);
  /** @param {number} at In the window. */
  const percentAt = (at) => {
    const box = main.getBoundingClientRect();
    return 100 * (isUpright ? (box.right - at) / box.width : (box.bottom - at) / box.height);
  };
  /** @param {number} percent */
  const resize = (percent) => {
    const kept = Math.min(Math.max(percent, LEAST_PERCENT), 100 - LEAST_PERCENT);
    main.style.setProperty(`--${id}`, `${kept}%`);
    divider.ariaValueNow = kept.toFixed(0);
  };
  divider.onpointerdown = (event) => {
    event.preventDefault();
    divider.setPointerCapture(event.pointerId);
  };
  divider.onpointermove = (event) =>
    divider.hasPointerCapture(event.pointerId) && resize(percentAt(isUpright ? event.clientX : event.clientY));
  divider.onkeydown = (event) => {
    const step = { ArrowLeft: 1, ArrowUp: 1, ArrowRight: -1, ArrowDown: -1 }[event.key],
      box = divider.getBoundingClientRect();
    if (step) resize(percentAt(isUpright ? box.left + box.width / 2 : box.top + box.height / 2) + step * STEP_PERCENT);
  };
}

export function startPanes() {
  startDivider("lower", false);
  startDivider("side", true);
}
