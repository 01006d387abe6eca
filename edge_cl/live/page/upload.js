// Sends photos to `run`: as lessons if they have a label, and otherwise to the queue.

import { forEachFew, post } from "./api.js";
import { $, onPress, setText, showShare, syncChildren } from "./dom.js";
import { endUndoStep } from "./edits.js";
import { notify } from "./feedback.js";
import { render, selectedModel, state, update, watch } from "./state.js";
import { count } from "./words.js";

const QUEUE_FULL = 409;
// The request never reached a model, so the photo is not at fault.
const INTERRUPTED = [0, 401, 503];
const MOST_NAMED = 100;
const card = $("#upload");
let job = null;

/** Each photo has a `file`, a `path` and perhaps a `label`. */
export function upload(photos) {
  if (!job?.waiting.size) {
    job = { waiting: new Set(), total: 0, queued: 0, taught: 0, known: 0, skipped: [] };
  }
  const model = selectedModel().name;
  for (const photo of photos) job.waiting.add({ ...photo, model });
  job.total += photos.length;
  update({ isAdding: true });
  resumeUpload();
}

async function send({ file, path, label, model }, tally) {
  if (file.type.startsWith("video/")) throw new Error("Give a video to edge-cl run as its camera.");
  if (file.type && !file.type.startsWith("image/")) throw new Error("It is not a photo.");
  // Reading it first tells a file that has vanished from a lost connection.
  const image = new Blob([await file.arrayBuffer()]);
  if (label) {
    const { outcome } = await post("learn", { model, label }, image);
    tally[outcome === "already_seen" ? "known" : "taught"]++;
  } else {
    const frame = await post("queue", { model, name: path }, image);
    tally[frame.label === null ? "queued" : "known"]++;
  }
}

/** Send what waits. Photos that do not fit stay in the browser until labelling makes room. */
export async function resumeUpload() {
  const current = job;
  if (!current?.waiting.size || current.isSending) return;
  const taughtModels = new Set();
  Object.assign(current, { isSending: true, pause: null });
  update();
  await forEachFew(current.waiting, async (photo) => {
    if (current.pause === "offline" || (current.pause === "full" && !photo.label)) return;
    try {
      await send(photo, current);
      if (photo.label) taughtModels.add(photo.model);
    } catch (error) {
      if (error.status === QUEUE_FULL && !photo.label) return (current.pause = "full");
      if (INTERRUPTED.includes(error.status)) return (current.pause = "offline");
      current.skipped.push(`${photo.path}: ${error.message}`);
    }
    current.waiting.delete(photo);
    update();
  });
  taughtModels.forEach(endUndoStep);
  current.isSending = false;
  if (current.waiting.size && !current.pause) return resumeUpload(); // More came meanwhile.
  update({ isAdding: job?.isSending ?? false });
}

function summary({ waiting, total, queued, taught, known, isSending, pause }) {
  const left = count(waiting.size, "photo");
  if (isSending) return `Sending ${total - waiting.size} of ${count(total, "photo")}…`;
  if (waiting.size && pause === "full")
    return `${left} will follow as you label. Keep this page open.`;
  if (waiting.size) return `${left} will follow once edge-cl answers. Keep this page open.`;
  const parts = [
    taught && `Taught ${count(taught, "photo")}.`,
    queued && `Added ${count(queued, "photo")} to label.`,
    known && `The model knew ${count(known, "photo")} already.`,
  ];
  return parts.filter(Boolean).join(" ") || "No photo was added.";
}

render(() => {
  card.hidden = !job;
  if (!job) return;
  if (job.pause === "offline" && state.online) setTimeout(resumeUpload, 1000);
  setText($("p", card), summary(job));
  setText($("button", card), job.waiting.size ? "Stop" : "Close");
  showShare($(".bar", card), job.waiting.size ? 1 - job.waiting.size / job.total : null);
  $("details", card).hidden = !job.skipped.length;
  setText($("summary", card), `${count(job.skipped.length, "file")} could not be used`);
  syncChildren($("ul", card), [...new Set(job.skipped.slice(0, MOST_NAMED))], (line) =>
    Object.assign(document.createElement("li"), { textContent: line }),
  );
});

watch(
  () => state.live.started,
  () => {
    if (job?.queued) notify("The restart emptied the queue. Add any unlabelled photos again.");
    resumeUpload();
  },
);
onPress($("button", card), () => {
  if (job.waiting.size) job.waiting.clear();
  else job = null;
  update();
});
addEventListener("beforeunload", (event) => job?.waiting.size && event.preventDefault());
