// The download of the selection, with its progress, its warnings, and why it failed.
import { Channel, address, ask } from "./api.js";
import { find, make, notify } from "./dom.js";
import { scope } from "./lists.js";
import { state } from "./state.js";
import { size } from "./words.js";

const PROGRESS_MS = 250;

const format = find("format", HTMLSelectElement);
const channel = new Channel((refusal) => notify([`The download failed: ${refusal.message}`], { isFault: true }));

/** @type {import("./api.js").Job} */
async function download(signal) {
  const to = format.value;
  const showProgress = () =>
    notify([`Converting to ${to}… ${size(state.info.download_bytes)} so far`], { onDismiss: () => channel.cancel() });
  showProgress();
  const timer = setInterval(showProgress, PROGRESS_MS);
  /** @type {{name: string, directory: string, bytes: number, ticket: number, messages: string[]}} */
  const { name, directory, bytes, ticket, messages } = await ask(
    "download",
    { ...scope(), to, keep: 1 },
    signal,
  ).finally(() => clearInterval(timer));
  notify(
    [`Saving ${name}, ${size(bytes)}.`, ...messages.map((text) => text.replaceAll(`${directory}/selection`, name))],
    { isFault: messages.length > 0 },
  );
  Object.assign(make("a", ""), { href: address("download", { ticket }), download: name }).click();
}

export function startDownload() {
  format.replaceChildren(...state.info.formats.map((name) => new Option(name, name, false, name === "jsonl")));
  find("download", HTMLElement).onclick = () => channel.run(download);
}
