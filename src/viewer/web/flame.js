// The tab with a flame graph of the selected spans, from the tree of spur spans.
import { address, ask } from "./api.js";
import { goToSpan } from "./choosing.js";
import { announce, button, colourOf, make, showTip } from "./dom.js";
import { caveats, remark, scope } from "./lists.js";
import { state, tell } from "./state.js";
import { counted, duration, share } from "./words.js";

/**
 * @typedef {{name: string, count: number, total: number, self: number, weight: number, depth: number,
 *   parent: Frame | null, children: Frame[]}} Frame Its weight is its own time and that of all below it.
 */

const FRAME_HEIGHT = 17;
const MOST_ANCESTORS = 4;
const CHAIN_SHARE = 0.9;
const NARROWEST_PERCENT = 0.25;

/** @type {{key: string, root: Frame, focus: Frame, report: any} | null} */
let kept = null;

/** @param {{name: string, count: number, total: number, self: number, depth: number}[]} tree Depth first. */
function buildFrames(tree) {
  /** @type {Frame} */
  const root = { name: "All spans", count: 0, total: 0, self: 0, weight: 0, depth: -1, parent: null, children: [] };
  const path = [root],
    frames = [];
  for (const { name, count, total, self, depth } of tree) {
    const parent = path[depth];
    /** @type {Frame} */
    const frame = {
      name,
      count,
      total: Number(total),
      self: Number(self),
      weight: Number(self),
      depth,
      parent,
      children: [],
    };
    parent.children.push((path[depth + 1] = frame));
    frames.push(frame);
  }
  for (const { parent, weight } of frames.reverse()) if (parent) parent.weight += weight;
  return root;
}

/**
 * @param {Frame} frame
 * @param {number} whole
 */
const describe = (frame, whole) =>
  `${frame.name}\n${duration(frame.weight)}, ${share(frame.weight, whole)} of all` +
  (frame.parent ? `\n${counted(frame.count, "span")}; ${duration(frame.self)} outside their children` : "");

/**
 * @param {NonNullable<typeof kept>} graph
 * @param {Frame} frame
 * @param {{left: number, width: number, line: number}} place The first two are in percent.
 */
function makeFrame(graph, frame, { left, width, line }, text = frame.name) {
  const element = button(frame.depth < graph.focus.depth ? "above" : "", text, () => {
    graph.focus = frame;
    showTip("");
    tell("tab");
  });
  Object.assign(element.style, { left: `${left}%`, width: `${width}%`, top: `${line * FRAME_HEIGHT}px` });
  if (frame.parent) element.style.backgroundColor = colourOf(frame.name, "var(--span-light)");
  element.ariaLabel = describe(frame, graph.root.weight);
  element.onpointermove = (event) => showTip(describe(frame, graph.root.weight), event);
  element.onpointerleave = () => showTip("");
  return element;
}

/**
 * The frames above the focus. Many would push it out of sight, so the parent's line names them all.
 * @param {NonNullable<typeof kept>} graph
 */
function makeAncestors(graph) {
  const path = [];
  for (let frame = graph.focus.parent; frame; frame = frame.parent) path.unshift(frame);
  if (path.length <= MOST_ANCESTORS)
    return path.map((frame, line) => makeFrame(graph, frame, { left: 0, width: 100, line }));
  const parent = path[path.length - 1],
    text = `${path[1].name} > ${path.length - 3} more > ${parent.name}`;
  return [
    makeFrame(graph, path[0], { left: 0, width: 100, line: 0 }),
    makeFrame(graph, parent, { left: 0, width: 100, line: 1 }, text),
  ];
}

/** @param {NonNullable<typeof kept>} graph */
function makeGraph(graph) {
  const elements = makeAncestors(graph),
    scale = 100 / (graph.focus.weight || 1);
  const waiting = [{ frame: graph.focus, left: 0, line: elements.length }];
  for (const { frame, left, line } of waiting) {
    elements.push(makeFrame(graph, frame, { left, line, width: frame === graph.focus ? 100 : frame.weight * scale }));
    let next = left;
    for (const child of frame.children) {
      if (child.weight * scale >= NARROWEST_PERCENT) waiting.push({ frame: child, left: next, line: line + 1 });
      next += child.weight * scale;
    }
  }
  const element = make("div", "flame", ...elements);
  element.style.height = `${(waiting[waiting.length - 1].line + 1) * FRAME_HEIGHT}px`;
  return element;
}

/**
 * A program's calls often start with a long chain that has nearly all the time.
 * @param {Frame} root
 */
function firstFocus(root) {
  let frame = root;
  for (let child; (child = frame.children.find(({ weight }) => weight >= CHAIN_SHARE * root.weight));) frame = child;
  return frame.depth >= MOST_ANCESTORS ? frame : root;
}

/** @param {string} name */
async function goToSlowest(name) {
  const { spans } = await ask("slowest", { ...scope(), name });
  if (spans.length) goToSpan(spans[0]);
}

/** @param {AbortSignal} signal */
export async function makeFlame(signal) {
  // A live trace keeps its graph while the user zooms in it.
  const key = address("", scope()),
    isZoomed = kept && kept.focus !== firstFocus(kept.root);
  if (kept?.key !== key || (!isZoomed && kept.report.generation !== state.info.generation)) {
    const { generation, is_live: wasLive } = state.info,
      report = await ask("flame", scope(), signal),
      root = buildFrames(report.tree ?? []);
    kept = { key, root, focus: firstFocus(root), report: { ...report, generation, wasLive, tree: null } };
  }
  const { root, focus, report } = kept;
  if (!root.children.length) return [remark("No span that has ended begins here."), ...caveats(report, report.wasLive)];
  const head =
    focus === root
      ? remark("Width is time. Click a frame to zoom to it.")
      : make(
          "p",
          "",
          `${duration(focus.weight)}, ${share(focus.weight, root.weight)} of all. `,
          button("link", `Go to the slowest ${focus.name}`, () => goToSlowest(focus.name).catch(announce)),
        );
  return [head, makeGraph(kept), ...caveats(report, report.wasLive)];
}
