// The strip that shows the whole trace, and where in it the timeline is.
import { Channel, ask } from "./api.js";
import { announce, find, onceAFrame, prepare, showTip } from "./dom.js";
import { jump } from "./bookmark.js";
import { LABEL_WIDTH, gapAt, paintGaps } from "./painter.js";
import { bounds, hasTimes, lengthOf, on, setView, state, tell } from "./state.js";
import { counted, duration } from "./words.js";

const canvas = find("overview", HTMLCanvasElement);
const channel = new Channel(announce, 500);
/** @type {{label: string, streams: number, activity: number[]}[]} */
let lanes = [];
/** @type {{from: number, to: number} | null} */
let drag = null;

const room = () => Math.max(canvas.clientWidth - LABEL_WIDTH, 1);
/** @param {number} time */
const xOf = (time) => LABEL_WIDTH + ((time - state.whole.begin) / lengthOf(state.whole)) * room();
/** @param {number} x */
const timeAt = (x) => state.whole.begin + ((x - LABEL_WIDTH) / room()) * lengthOf(state.whole);

/** @param {number} lane */
const gapsOf = (lane) => state.gaps.filter((gap) => gap.lane === lane || gap.lane < 0);

const paint = onceAFrame(() => {
  const surface = prepare(canvas),
    { colour, fill, write, width, height } = surface;
  const laneHeight = (height - 6) / Math.max(lanes.length, 1);
  const highest = lanes.reduce((most, lane) => Math.max(most, ...lane.activity), 1);
  const accent = colour("accent"),
    step = room() / (lanes[0]?.activity.length ?? 1);
  lanes.forEach(({ label, streams, activity }, number) => {
    const bottom = 4 + (number + 1) * laneHeight;
    activity.forEach((amount, x) => {
      const bar = Math.max(Math.sqrt(amount / highest) * (laneHeight - 1), 1);
      if (amount) fill(accent, LABEL_WIDTH + x * step, bottom - bar, step, bar);
    });
    if (lanes.length <= 4) {
      write(colour("faint"), label + (streams > 1 ? " …" : ""), 10, bottom - laneHeight / 2, LABEL_WIDTH - 16);
    }
  });
  if (lanes.length > 4) write(colour("faint"), counted(state.info.streams, "stream"), 10, height / 2, LABEL_WIDTH);
  const left = Math.min(xOf(state.view.begin), width - 2),
    right = Math.max(xOf(state.view.end), left + 2);
  surface.pen.globalAlpha = 0.62;
  fill(colour("page"), LABEL_WIDTH, 0, left - LABEL_WIDTH, height);
  fill(colour("page"), right, 0, width - right, height);
  surface.pen.globalAlpha = 1;
  lanes.forEach((_, number) => paintGaps(surface, xOf, gapsOf(number), 4 + number * laneHeight, laneHeight));
  if (lengthOf(state.view) < lengthOf(state.whole)) {
    surface.pen.strokeStyle = colour("text");
    surface.pen.strokeRect(Math.round(left) - 0.5, 0.5, Math.round(right - left) + 1, height - 1);
  }
  if (drag) fill(colour("chosen"), drag.from, 0, drag.to - drag.from, height);
});

/** @type {import("./api.js").Job} */
async function load(signal) {
  canvas.hidden = !hasTimes();
  const width = Math.min(Math.ceil(room() / 2), 8192),
    before = JSON.stringify(state.gaps.map((gap) => gap.stream));
  ({ lanes, gaps: state.gaps } = await ask("overview", { ...bounds(state.whole), width }, signal));
  paint();
  tell(before === JSON.stringify(state.gaps.map((gap) => gap.stream)) ? "mark" : "rows");
}

/** @param {PointerEvent} event */
function tipAt({ offsetX, offsetY }) {
  const number = Math.floor(((offsetY - 4) * lanes.length) / (canvas.clientHeight - 6)),
    lane = lanes[number];
  const others = lane?.streams > 1 ? ` and ${counted(lane.streams - 1, "more stream")}` : "";
  return lane ? gapAt(xOf, gapsOf(number), offsetX) || lane.label + others : "";
}

export function startOverview() {
  new ResizeObserver(() => channel.run(load)).observe(canvas);
  on(["trace"], () => channel.refresh(load));
  on(["view", "theme"], paint);
  canvas.onpointerdown = (event) => {
    if (event.offsetX < LABEL_WIDTH) return;
    canvas.setPointerCapture(event.pointerId);
    drag = { from: event.offsetX, to: event.offsetX };
  };
  canvas.onpointermove = (event) => {
    if (drag) drag.to = event.offsetX;
    showTip(drag ? duration(Math.abs(timeAt(drag.to) - timeAt(drag.from))) : tipAt(event), event);
    if (drag) paint();
  };
  canvas.onpointerleave = () => showTip("");
  canvas.onpointerup = () => {
    if (!drag) return;
    const [begin, end] = [timeAt(drag.from), timeAt(drag.to)].sort((a, b) => a - b);
    jump();
    if (Math.abs(drag.to - drag.from) > 3) setView(begin, end - begin);
    else setView(begin - lengthOf(state.view) / 2, lengthOf(state.view));
    drag = null;
    paint();
  };
}
