// The list of regions, and the form that names one and says what saving it will do.

import { request } from "./api.js";
import { refresh } from "./connection.js";
import { $, fromTemplate, onPress, onSubmit, setText, syncChildren } from "./dom.js";
import { draft, draftOf, setDraft } from "./draft.js";
import { busy, complain, notify } from "./feedback.js";
import { ask } from "./question.js";
import { WHOLE, toCrop } from "./rectangles.js";
import { imagesOf, render, state, update, watch } from "./state.js";
import { count, percent, quoted } from "./words.js";

const MIDDLE = { left: 0.35, top: 0.35, width: 0.3, height: 0.3 };
const form = $("#region-form");
const nameInput = form.elements.region;
const errorNote = $(".bad", form);

const named = (name) => state.models.find((model) => model.name === name);

const hasMoved = (model) =>
  Boolean(state.size) && toCrop(draft.rectangle) !== toCrop(draftOf(model).rectangle);

function effectOn(model) {
  if (!model) return "A new region starts with no classes. You teach it in Live or in Label.";
  if (!model.classes.size) return "It has learnt nothing yet, so you can move it freely.";
  return (
    `If you move it, it keeps the ${count(imagesOf(model), "image")} that it learnt in the old ` +
    "place. That is right when it follows the same thing, as after the camera was bumped. " +
    "If it will show something else, its answers will be wrong: make a new region instead. " +
    "Undo does not move it back."
  );
}

async function save() {
  const edited = named(draft.name);
  // The model that `run` was started with takes the first rectangle, rather than stay empty.
  const unused = state.models.find(({ crop, classes }) => !crop && !classes.size);
  const inspect = form.elements.inspect.checked;
  const model =
    edited ?? (state.models.length === 1 && unused?.inspect === inspect ? unused : null);
  const name = nameInput.value.trim();
  const crop = edited && !hasMoved(edited) ? null : toCrop(draft.rectangle);
  const changes = { model: model?.name, name: name === model?.name ? null : name, crop };
  if (changes.name !== null || crop) {
    const saved = await (model
      ? request("PATCH", "regions", changes)
      : request("POST", "regions", { name, crop, inspect: inspect || null }));
    update({ selected: saved.name });
    await refresh();
    notify(`Saved ${quoted(saved.name)}.`, {
      name: "Teach it",
      act: () => (location.hash = "live"),
    });
  }
  await close();
}

async function close() {
  await setDraft(null);
  $("#region-add").focus({ preventScroll: true });
}

async function edit(makeDraft) {
  if ($("#frame").hidden) return complain(new Error("A region needs a picture. Choose a source."));
  await setDraft(makeDraft());
  $("#draft").focus();
}

function askToRemove(model) {
  const remove = async () => {
    await request("DELETE", "regions", { model: model.name });
    await refresh();
    notify(`Removed ${quoted(model.name)}.`);
  };
  ask({
    title: `Remove ${quoted(model.name)}?`,
    text: `What it has learnt from ${count(imagesOf(model), "image")} is deleted. This cannot be undone.`,
    confirm: { name: "Remove", act: remove },
    isDangerous: true,
  });
}

function createRow(name) {
  const row = fromTemplate("region");
  setText($(".name", row), name);
  $(".edit", row).ariaLabel = `Edit ${name}`;
  $(".remove", row).ariaLabel = `Remove ${name}`;
  onPress($(".edit", row), () => edit(() => draftOf(named(name))));
  onPress($(".remove", row), () => askToRemove(named(name)));
  return row;
}

function fillRow(row, name) {
  const { crop, classes, removable } = named(name);
  const learnt = classes.size ? count(classes.size, "class", "classes") : "No classes yet";
  setText($(".detail", row), crop ? learnt : `${learnt} · whole frame`);
  $(".remove", row).hidden = !removable;
}

watch(
  () => draft && [draft.name],
  (model) => {
    nameInput.value = draft?.name ?? "";
    form.elements.inspect.checked = model.inspect;
    errorNote.hidden = true;
  },
);

render(() => {
  form.hidden = !draft;
  $("#region-overview").hidden = Boolean(draft);
  syncChildren(
    $("#region-list"),
    state.models.map(({ name }) => name),
    createRow,
    fillRow,
  );
  if (!draft) return;
  const model = named(draft.name);
  const movesLessons = Boolean(model?.classes.size && hasMoved(model));
  const { left, top, width, height } = draft.rectangle;
  setText($("h2", form), model ? `Edit ${quoted(model.name)}` : "New region");
  setText($("#region-effect"), effectOn(model));
  $("#region-effect").classList.toggle("warn", movesLessons);
  setText($("#region-save"), movesLessons ? "Move it" : "Save");
  $("#region-inspect").hidden = Boolean(model);
  $("#region-as-new").hidden = !movesLessons;
  const place = `Left ${percent(left)}, top ${percent(top)}, ${percent(width)} by ${percent(height)}.`;
  setText($("#draft-place"), place);
});

onSubmit(form, () => busy($("#region-save"), save, errorNote));
onPress($("#region-add"), () => edit(() => ({ name: null, rectangle: MIDDLE })));
onPress($("#region-whole"), () => setDraft({ ...draft, rectangle: WHOLE }));
onPress($("#region-cancel"), close);
onPress($("#region-as-new"), () => {
  setDraft({ ...draft, name: null });
  nameInput.focus();
});
$("#draft").addEventListener("keydown", ({ key }) => key === "Enter" && form.requestSubmit());
addEventListener("keydown", ({ key }) => key === "Escape" && draft && close());
