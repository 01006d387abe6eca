// Hold a class's button to teach it the picture, and the steps to a model's first two classes.

import {
  buttonForKey,
  defectMark,
  dropUntaught,
  labelsOf,
  nameClass,
  syncClassButtons,
  takesDefects,
} from "./class-buttons.js";
import { $, onPress, onSubmit, setEnabled, setText, shortcutOf, showText } from "./dom.js";
import { endUndoStep } from "./edits.js";
import { complain } from "./feedback.js";
import { beginHold, onHold } from "./hold.js";
import { hasPicture, resultOf, teachPicture } from "./sources.js";
import { render, selectedModel, state, update } from "./state.js";
import { count, quoted } from "./words.js";

const buttons = $("#teach-classes");
const form = $("#teach-new");
let lessons = Promise.resolve();

function teach(label, isHeld) {
  if (!state.online) return;
  if (!hasPicture()) return complain(new Error("There is no picture to teach. Choose a source."));
  const model = selectedModel();
  const lesson = {
    model,
    label,
    defect: defectMark(model, label, $("#teach-defect input").checked),
  };
  const { source } = state;
  // In turn, so that the end of one hold cannot stop the next.
  lessons = lessons.then(async () => {
    update({ teaching: label });
    await teachPicture(lesson, () => isHeld() && state.source === source).catch(complain);
    update({ teaching: null });
    endUndoStep(model.name);
  });
}

function nextStep(model) {
  const untaught = labelsOf(model).find((label) => !model.classes.has(label));
  const taught = model.classes.size;
  if (!state.online || taught >= (model.inspect ? 1 : 2)) return null;
  const step = (number, text) => (model.inspect ? text : `Step ${number} of 4. ${text}`);
  if (!hasPicture()) return "Teaching starts once there is a picture.";
  if (untaught) {
    const press =
      state.source === "photo" ? "press its button" : "hold its button for a few seconds";
    return step(2 + 2 * taught, `While the picture shows ${quoted(untaught)}, ${press}.`);
  }
  if (model.inspect) return "Show a good part, and name it below.";
  return taught
    ? step(3, "Now show something else, and name that too.")
    : step(1, "Name what the picture shows now, such as “closed” or “empty”.");
}

render((model) => {
  if (state.view !== "live") return;
  const { answer } = resultOf(model);
  const top = answer && !answer.unknown ? (answer.top ?? [answer]) : [];
  const attach = (button, label) => onHold(button, (isHeld) => teach(label, isHeld));
  syncClassButtons(buttons, model, attach, (button, label) => {
    const images = model.classes.get(label);
    const isTaught = label === (state.teaching ?? model.teaching);
    const total = images ? count(images, "image") : "not taught yet";
    setText($(".detail", button), isTaught ? `teaching… ${images ?? ""}` : total);
    setEnabled(button, hasPicture());
    button.classList.toggle("teaching", isTaught);
    button.style.setProperty("--share", top.find((each) => each.label === label)?.confidence ?? 0);
  });
  showText($("#next-step"), nextStep(model));
  $("#drop-untaught").hidden = labelsOf(model).length === model.classes.size;
  $("#teach-defect").hidden = !takesDefects(model);
  $("#first-hints").hidden = model.classes.size > 0 || Boolean(model.crop);
});

onSubmit(form, async () => {
  const label = nameClass(selectedModel(), form.elements.label.value);
  form.reset();
  await update();
  buttons.children[labelsOf(selectedModel()).indexOf(label)]?.focus();
});

onPress($("#drop-untaught"), () => {
  dropUntaught(selectedModel());
  form.elements.label.focus();
});

addEventListener("keydown", (event) => {
  const button = state.view === "live" && buttonForKey(buttons, shortcutOf(event));
  if (button) beginHold(event.code, (isHeld) => teach($(".name", button).textContent, isHeld));
});
