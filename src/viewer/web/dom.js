// Elements, colours and canvases. Text from a trace only ever becomes a text node or canvas text.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function find(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new TypeError(`there is no ${type.name} #${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * Shows the text, or hides the element if there is none.
 * @param {HTMLElement} element
 * @param {string} text
 */
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
  element.hidden = !text;
}

/**
 * @param {string} className
 * @param {string} text
 * @param {() => void} action
 * @param {string} [title]
 */
export function button(className, text, action, title) {
  const element = make("button", className, text);
  element.onclick = action;
  if (title) element.title = element.ariaLabel = title;
  return element;
}

/**
 * Shows lines under the header until they are dismissed, or replaced.
 * @param {string[]} lines
 * @param {{isFault?: boolean, onDismiss?: () => void}} [options]
 */
export function notify(lines, { isFault = false, onDismiss } = {}) {
  const notice = find("notice", HTMLElement);
  notice.hidden = !lines.length;
  notice.classList.toggle("fault", isFault);
  say(find("notice-text", HTMLElement), lines.join("\n"));
  find("dismiss", HTMLElement).onclick = () => {
    notice.hidden = true;
    onDismiss?.();
  };
}

/**
 * That the server has gone or changed is for the banner to say.
 * @param {import("./api.js").Refusal} refusal
 */
export function announce(refusal) {
  if (![0, 403, 409, 503].includes(refusal.status)) notify([refusal.message], { isFault: true });
}

/**
 * @param {string} text
 * @param {MouseEvent} [at]
 */
export function showTip(text, at) {
  const tip = find("tip", HTMLElement);
  say(tip, text.slice(0, 600));
  tip.style.left = `${Math.min((at?.clientX ?? 0) + 14, innerWidth - tip.offsetWidth - 4)}px`;
  const y = at?.clientY ?? 0;
  tip.style.top = `${y + 20 + tip.offsetHeight > innerHeight ? y - tip.offsetHeight - 8 : y + 16}px`;
}

const HUES = [215, 152, 28, 275, 188, 340, 95, 48, 248, 8, 310, 170];

/**
 * The two records of a span have its colour.
 * @param {string} name
 * @param {string} lightness
 */
export function colourOf(name, lightness) {
  let hash = 0;
  for (const letter of name.replace(/_(begin|end)$/, "")) {
    hash = (Math.imul(hash, 31) + letter.charCodeAt(0)) >>> 0;
  }
  return `hsl(${HUES[hash % HUES.length]} 62% ${lightness})`;
}

/** @param {string} name */
export function swatch(name) {
  const element = make("span", "swatch");
  element.style.background = colourOf(name, "55%");
  return element;
}

/** @typedef {ReturnType<typeof prepare>} Surface */

/**
 * Clears a canvas at the screen's own resolution, and gives the colours of the theme.
 * @param {HTMLCanvasElement} canvas
 */
export function prepare(canvas) {
  const width = canvas.clientWidth,
    height = canvas.clientHeight;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const style = getComputedStyle(canvas);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${style.fontFamily}`;
  pen.textBaseline = "middle";
  /** @type {Record<string, string>} */
  const known = {};
  /** @param {string} name */
  const colour = (name) => (known[name] ??= style.getPropertyValue(`--${name}`));
  let current = "";
  /** @param {string} fill It is parsed whenever it is set. */
  const dip = (fill) => {
    if (fill !== current) pen.fillStyle = current = fill;
  };
  /**
   * @param {string} fill
   * @param {number} x
   * @param {number} y
   * @param {number} across
   * @param {number} down
   */
  const fill = (fill, x, y, across, down) => {
    dip(fill);
    pen.fillRect(x, y, across, down);
  };
  /**
   * Writes as much of the text as fits.
   * @param {string} fill
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {number} room
   */
  const write = (fill, text, x, y, room) => {
    let shown = text.slice(0, 200);
    for (let needed; shown && (needed = pen.measureText(shown).width) > room;) {
      const count = Math.min(Math.floor((shown.length * room) / needed), shown.length - 1) - 1;
      shown = count > 1 ? `${text.slice(0, count)}…` : "";
    }
    dip(fill);
    pen.fillText(shown, x, y);
  };
  return { pen, width, height, colour, dip, fill, write };
}

/**
 * Gives a function that has the work done once, before the next frame.
 * @param {() => void} work
 */
export function onceAFrame(work) {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      work();
    });
  };
}
