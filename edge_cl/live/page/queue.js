// The Label view: one group of alike frames at a time, labelled with one key.

import { get, post } from "./api.js";
import {
  buttonForKey,
  defectMark,
  nameClass,
  syncClassButtons,
  takesDefects,
} from "./class-buttons.js";
import { askToCorrect } from "./correct.js";
import { $, onPress, onSubmit, setEnabled, setText, shortcutOf } from "./dom.js";
import { endUndoStep } from "./edits.js";
import { busy, complain, notify } from "./feedback.js";
import { FrameGrid } from "./frames.js";
import { render, selectedModel, state, update, watch } from "./state.js";
import { resumeUpload } from "./upload.js";
import { count, quoted } from "./words.js";

const REASONS = {
  unsure: "the model was unsure",
  unknown: "like nothing taught",
  changed: "the scene changed",
  added: "added as photos",
};
const buttons = $("#label-classes");
const form = $("#label-new");
const grid = new FrameGrid($("#group-frames"), () => update());
// The groups change only when the user asks, so a key never labels frames that have just arrived.
let groups = null;
let position = 0;
let isWorking = false;
let latestLoad = 0;
let queuedAtLoad = 0;

const idsOf = (frames) => frames.map(({ id }) => id);
const isSettled = () => Boolean(groups?.length) && !isWorking && !grid.isLoading && state.online;
const canLabel = () => isSettled() && grid.ticked.length > 0;

async function showGroup(index) {
  position = index;
  update();
  await grid.show(groups[index]?.frames ?? []).catch(complain);
}

/** `leftOut` are frames that the user has just set apart. They come first, as a group. */
async function load(leftOut = []) {
  const turn = ++latestLoad;
  const apart = new Set(idsOf(leftOut));
  queuedAtLoad = selectedModel().queued;
  isWorking = true;
  update();
  let queued = [];
  try {
    queued = (await get("queue", { model: selectedModel().name })).groups;
  } catch (error) {
    complain(error);
  }
  if (turn !== latestLoad) return;
  const others = queued.map((group) => ({
    ...group,
    frames: group.frames.filter(({ id }) => !apart.has(id)),
  }));
  groups = [{ frames: leftOut, wasLeftOut: true }, ...others].filter(({ frames }) => frames.length);
  isWorking = false;
  await showGroup(0);
}

/** Send the ticked frames to `act(model, ids)`, and go on to the next group. */
function settle(button, act) {
  if (!canLabel()) return;
  const { ticked, unticked } = grid;
  const turn = latestLoad;
  busy(button, async () => {
    isWorking = true;
    update();
    try {
      await act(selectedModel(), idsOf(ticked));
    } finally {
      isWorking = false;
      update();
    }
    resumeUpload();
    if (turn !== latestLoad) return; // The user has gone on to something else.
    await load(unticked);
    scrollTo({ top: 0 });
  });
}

function labelAs(button, label) {
  settle(button, async (model, frames) => {
    const defect = defectMark(model, label, $("#label-defect input").checked);
    const { gone } = await post("queue/label", { model: model.name }, { frames, label, defect });
    endUndoStep(model.name);
    const lost = gone ? ` ${count(gone, "other")} had already left the queue.` : "";
    notify(`Taught ${count(frames.length - gone, "frame")} as ${quoted(label)}.${lost}`, {
      name: "Correct",
      act: () => askToCorrect(model, label, frames).catch(complain),
    });
  });
}

function dismiss() {
  settle($("#group-dismiss"), async (model, frames) => {
    await post("queue/dismiss", { model: model.name }, { frames });
    notify(`Dismissed ${count(frames.length, "frame")}. Nothing was taught.`);
  });
}

function noteOn({ frames, wasLeftOut }) {
  if (!grid.isLoading && !grid.ticked.length && !grid.unticked.length) {
    return "These frames have left the queue. Press Refresh.";
  }
  const reasons = [...new Set(frames.map(({ reason }) => REASONS[reason]))].join(", ");
  const why = wasLeftOut ? "left out of the last group" : reasons;
  return `${count(frames.length, "frame")}: ${why}. Untick any that do not belong.`;
}

function labelTitle() {
  if (isWorking || grid.isLoading) return isWorking ? "Working…" : "Loading the frames…";
  const [ticked, unticked] = [grid.ticked.length, grid.unticked.length];
  return `Label ${unticked ? `${ticked} of ` : ""}${count(ticked + unticked, "frame")} as`;
}

// After a restart of `run`, the same ids name other frames.
watch(
  (model) => [state.view, state.online, state.isAdding, state.live.started, model.name, model.crop],
  () => {
    groups = null;
    latestLoad++;
    if (state.view === "label" && state.online && !state.isAdding) load();
  },
);

render((model) => {
  if (state.view !== "label") return;
  if (groups?.length === 0 && !isWorking && model.queued !== queuedAtLoad) load();
  const group = groups?.[position];
  $("#queue-loading").hidden = groups !== null || !state.online || state.isAdding;
  $("#queue-empty").hidden = groups?.length !== 0;
  $("#queue").hidden = !group;
  if (!group) return;
  setText($("#group-title"), `Group ${position + 1} of ${groups.length}`);
  setText($("#group-note"), noteOn(group));
  setText($("#label-title"), labelTitle());
  setEnabled($("#group-previous"), !isWorking && position > 0);
  setEnabled($("#group-next"), !isWorking && position < groups.length - 1);
  const isReady = canLabel();
  for (const button of [$("button", form), $("#group-dismiss")]) setEnabled(button, isReady);
  $("#label-defect").hidden = !takesDefects(model);
  const attach = (button, label) => onPress(button, () => labelAs(button, label));
  syncClassButtons(buttons, model, attach, (button, label) => {
    const isGuess = label === group.guess && model.classes.size > 1;
    setText($(".detail", button), isGuess ? "its guess" : "");
    button.style.setProperty("--share", Number(isGuess));
    setEnabled(button, isReady);
  });
});

onSubmit(form, () => {
  const label = canLabel() && nameClass(selectedModel(), form.elements.label.value);
  if (!label) return;
  form.reset();
  $("#group-frames input")?.focus({ preventScroll: true }); // The digit keys work there.
  labelAs($("button", form), label);
});
onPress($("#group-dismiss"), dismiss);
onPress($("#group-previous"), () => showGroup(position - 1));
onPress($("#group-next"), () => showGroup(position + 1));
onPress($("#queue-refresh"), () => busy($("#queue-refresh"), load));
$("#frame-size").addEventListener("input", ({ target }) => {
  $("#group-frames").style.setProperty("--size", `${target.value}px`);
});

addEventListener("keydown", (event) => {
  const key = state.view === "label" && !$("#queue").hidden ? shortcutOf(event) : null;
  if (!key) return;
  const own = { p: $("#group-previous"), n: $("#group-next"), d: $("#group-dismiss") };
  (own[key] ?? buttonForKey(buttons, key))?.click();
});
