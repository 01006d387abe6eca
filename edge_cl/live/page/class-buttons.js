// A model's classes as buttons, each with the same colour and digit key in every view.

import { $, fromTemplate, setText, syncChildren } from "./dom.js";
import { update, watch } from "./state.js";

const DIGITS = [..."1234567890"];
const shelves = new Map();

/** Equal for labels that the model takes for one class. */
const identity = (label) => label.normalize("NFKC").toUpperCase().replace(/\s/g, "");

function shelfOf({ name }) {
  if (!shelves.has(name)) shelves.set(name, { labels: [], untaught: new Set() });
  return shelves.get(name);
}

/** Also those that are only named so far. The order is kept, so no button moves under a finger. */
export function labelsOf(model) {
  const shelf = shelfOf(model);
  const taught = new Map([...model.classes.keys()].map((label) => [identity(label), label]));
  for (const label of shelf.untaught) if (taught.has(identity(label))) shelf.untaught.delete(label);
  const kept = shelf.labels
    .map((label) => (shelf.untaught.has(label) ? label : taught.get(identity(label))))
    .filter(Boolean);
  shelf.labels = [...new Set([...kept, ...taught.values(), ...shelf.untaught])];
  return shelf.labels;
}

export const knownAs = (model, text) =>
  labelsOf(model).find((label) => identity(label) === identity(text));

/** Give a class its button before its first lesson. Returns its label, or null for a blank. */
export function nameClass(model, text) {
  const label = text.normalize("NFC").trim().replace(/\s+/g, " ");
  const known = knownAs(model, label);
  if (label && !known) shelfOf(model).untaught.add(label);
  return known ?? (label || null);
}

export function dropUntaught(model) {
  shelfOf(model).untaught.clear();
  update();
}

/** Whether an inspecting model can be told of defects, which needs a good part first. */
export const takesDefects = (model) => model.inspect && model.classes.size > 0;

/** The `defect` of a lesson. A class's first lesson decides its kind, so later ones leave it out. */
export const defectMark = (model, label, newAreDefects) =>
  (takesDefects(model) && newAreDefects && !model.classes.has(label)) || undefined;

/** Label to key. A class that is named by a digit gets that digit. */
function keysOf(labels) {
  const free = DIGITS.filter((digit) => !labels.includes(digit));
  return new Map(labels.map((label) => [label, DIGITS.includes(label) ? label : free.shift()]));
}

export const buttonForKey = (parent, key) =>
  [...parent.children].find((button) => button.getAttribute("aria-keyshortcuts") === key);

/** Steps of the golden angle keep any number of colours apart. */
export const colour = (element, index) => element.style.setProperty("--hue", 170 - 137.5 * index);

/** `attach(button, label)` is called once for a button, and `fill(button, label)` each time. */
export function syncClassButtons(parent, model, attach, fill) {
  const labels = labelsOf(model);
  const keys = keysOf(labels);
  const create = (label) => {
    const button = fromTemplate("class-button");
    setText($(".name", button), label);
    attach(button, label);
    return button;
  };
  syncChildren(parent, labels, create, (button, label, index) => {
    colour(button, index);
    setText($("kbd", button), keys.get(label) ?? "");
    button.setAttribute("aria-keyshortcuts", keys.get(label) ?? "");
    fill(button, label);
  });
}

watch(labelsOf, (model) =>
  syncChildren($("#known-classes"), labelsOf(model), (label) => new Option(label, label)),
);
