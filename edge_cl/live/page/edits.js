// The dialogs that rename a class, forget one, or undo.

import { post } from "./api.js";
import { refresh } from "./connection.js";
import { notify } from "./feedback.js";
import { ask } from "./question.js";
import { count, quoted } from "./words.js";

async function edit(verb, model, query, describe) {
  const report = await post(verb, { model: model.name, ...query });
  await refresh();
  notify(describe(report));
}

/** Save, and let the next lesson start a new step of undo. Nothing needs to wait for it. */
export const endUndoStep = (name) => post("save", { model: name, end_step: true }).catch(() => {});

export function askToRename(model, old) {
  const describe = ({ merged, new: name }) =>
    merged ? `Merged ${quoted(old)} into ${quoted(name)}.` : `Renamed it to ${quoted(name)}.`;
  ask({
    title: `Rename ${quoted(old)}`,
    text: "If you give it the name of another class, the two become one.",
    field: { name: "New name", value: old },
    confirm: { name: "Rename", act: (name) => edit("rename", model, { old, new: name }, describe) },
  });
}

export function askToForget(model, label) {
  const images = count(model.classes.get(label), "image");
  const describe = () => `Forgot ${quoted(label)}.`;
  ask({
    title: `Forget ${quoted(label)}?`,
    text: `The class and its ${images} are removed for good. This cannot be undone.`,
    confirm: { name: "Forget", act: () => edit("forget", model, { label }, describe) },
    isDangerous: true,
  });
}

export function askToUndo(model, command) {
  const scope = {
    run: "the last hold, group, folder or correction, with any lessons that programs sent since",
    undo: "the last undo",
  };
  const describe = ({ images }) => `Undone. The model now has ${count(images, "image")}.`;
  ask({
    title: "Undo?",
    text: `This takes back ${scope[command] ?? `the last ${command}`}. A second undo restores it.`,
    confirm: { name: "Undo", act: () => edit("undo", model, {}, describe) },
  });
}
