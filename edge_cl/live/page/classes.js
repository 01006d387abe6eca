// The Classes view: counts, estimated accuracy, what to teach next, and the budget.

import { get, post } from "./api.js";
import { colour, labelsOf } from "./class-buttons.js";
import { askToCorrect } from "./correct.js";
import { $, fromTemplate, onPress, setEnabled, setText, showShare, syncChildren } from "./dom.js";
import { askToForget, askToRename, askToUndo } from "./edits.js";
import { busy, complain } from "./feedback.js";
import { memoryInUse } from "./header.js";
import { imagesOf, render, selectedModel, state, update, watch } from "./state.js";
import { count, listed, percent, quoted } from "./words.js";

const GOOD_ACCURACY = 0.9;
let status = null;
let isLoading = false;
let isStale = false;

/** The estimates are those of the last save, so it saves first. */
async function loadStatus() {
  isStale = true;
  if (isLoading) return;
  isLoading = true;
  while (isStale) {
    isStale = false;
    const { name, classes } = selectedModel();
    try {
      if (classes.size) await post("save", { model: name });
      const reply = await get("status", { model: name });
      status = { ...reply, name, accuracy: new Map(Object.entries(reply.accuracy ?? {})) };
    } catch (error) {
      complain(error);
    }
  }
  isLoading = false;
  update();
}

const statusOf = (model) => (status?.name === model.name ? status : null);

function advice(model, { accuracy, needs_more: needsMore = [] }) {
  if (model.inspect)
    return "Teach any good part that is flagged by mistake, and it stops being so.";
  if (model.classes.size < 2)
    return "Teach a second class next. With one, there is nothing to tell apart.";
  const more = "at other times, in other light, or from other angles";
  const untested = [...model.classes.keys()].filter(
    (label) => (accuracy.get(label) ?? null) === null,
  );
  const wanted = needsMore.length ? needsMore : untested;
  if (wanted.length) return `Teach more of ${listed(wanted)} next: ${more}.`;
  const weak = [...accuracy].filter(([, share]) => share !== null && share < GOOD_ACCURACY);
  if (weak.length) {
    const [[weakest]] = weak.sort(([, a], [, b]) => a - b);
    return `Teach more of ${quoted(weakest)} next, and check its lessons with Correct.`;
  }
  return "No class needs more for now. Look in Label from time to time, for what it is unsure of.";
}

function createRow(label) {
  const row = fromTemplate("class");
  setText($(".name", row), label);
  const verbs = {
    correct: () => busy($(".correct", row), () => askToCorrect(selectedModel(), label)),
    rename: () => askToRename(selectedModel(), label),
    forget: () => askToForget(selectedModel(), label),
  };
  for (const [verb, act] of Object.entries(verbs)) {
    const button = $(`.${verb}`, row);
    button.ariaLabel = `${button.textContent} ${label}`;
    onPress(button, act);
  }
  return row;
}

function fillRow(row, label, model) {
  const known = statusOf(model);
  const accuracy = known?.accuracy.get(label) ?? null;
  const images = count(model.classes.get(label), "image");
  setText(
    $(".detail", row),
    known?.needs_more?.includes(label) ? `${images} · needs more` : images,
  );
  const estimate = accuracy === null ? "Too few to tell" : `${percent(accuracy)} right`;
  const kind = known?.defects?.includes(label) ? "A defect" : "A good part";
  setText($(".accuracy span", row), known ? (model.inspect ? kind : estimate) : "");
  showShare($(".bar", row), accuracy);
  $(".bar", row).classList.toggle("warn", accuracy < GOOD_ACCURACY);
}

function factsOf({ budget, buffer, method, backbone, image_size: size } = {}) {
  const facts = [
    ["Memory", memoryInUse() + (state.live.memory.limit ? "" : ", with no limit")],
    ["Profile", budget?.profile],
    ["Rate", budget?.rate && `${budget.rate} images a second`],
    ["Threads", budget?.threads],
    ["Replay buffer", buffer?.capacity && `${buffer.used} of ${count(buffer.capacity, "slot")}`],
    ["Method", method],
    ["Backbone", backbone && `${backbone}, ${size} px`],
  ];
  return new Map(facts.filter(([, value]) => value));
}

watch(
  (model) =>
    state.view === "classes" && [state.online, state.live.started, model.name, ...model.classes],
  () => state.view === "classes" && state.online && loadStatus(),
);

render((model) => {
  if (state.view !== "classes") return;
  const known = statusOf(model);
  const { size } = model.classes;
  $("#classes").hidden = !size;
  $("#classes-empty").hidden = size > 0;
  $("#accuracy-note").hidden = model.inspect;
  $("#estimating").hidden = !isLoading || !size;
  const total = `${count(imagesOf(model), "image")} in ${count(size, "class", "classes")}.`;
  setText($("#classes-total"), size ? total : "What the model has learnt.");
  setText($("#advice"), known ? advice(model, known) : "Working out what to teach next…");
  setEnabled($("#undo"), Boolean(known?.undo) && !isLoading);
  const labels = labelsOf(model);
  const colours = new Map(labels.map((label, index) => [label, index]));
  const taught = labels.filter((label) => model.classes.has(label));
  syncChildren($("#class-list"), taught, createRow, (row, label) => {
    colour(row, colours.get(label));
    fillRow(row, label, model);
  });
  const facts = factsOf(known ?? {});
  syncChildren(
    $("#budget"),
    [...facts.keys()],
    () => fromTemplate("fact"),
    (fact, name) => {
      setText($("dt", fact), name);
      setText($("dd", fact), String(facts.get(name)));
    },
  );
});

onPress($("#undo"), () => askToUndo(selectedModel(), status.undo));
