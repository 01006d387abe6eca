// The rectangle that is being drawn or moved, by a pointer or by the arrow keys.

import { $ } from "./dom.js";
import { between, fromCrop, moved, place, resized } from "./rectangles.js";
import { render, state, update, watch } from "./state.js";

const KEY_STEP = 0.01;
const DRAG_PIXELS = 5;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const frame = $("#frame");
const outline = $("#draft");

/** Null, or the `rectangle` and the `name` of its model, which is null for a new region. */
export let draft = null;

export function setDraft(next) {
  draft = next;
  return update(next?.name ? { selected: next.name } : {});
}

export const draftOf = (model) => ({
  name: model.name,
  rectangle: fromCrop(model.crop, state.size),
});

function pointOf({ clientX, clientY }) {
  const { left, top, width, height } = frame.getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height];
}

/** A function from where the pointer is to the rectangle that its drag then makes. */
function dragFrom(event) {
  const start = pointOf(event);
  const { corner } = event.target.dataset;
  const name = event.target.closest("#outlines .outline:not(.whole)")?.dataset.name;
  if (name && !draft) setDraft(draftOf(state.models.find((model) => model.name === name)));
  else if (!outline.contains(event.target)) return (point) => between(start, point);
  const { rectangle } = draft;
  if (!corner) return ([x, y]) => moved(rectangle, x - start[0], y - start[1]);
  const opposite = [
    rectangle.left + (corner.includes("left") ? rectangle.width : 0),
    rectangle.top + (corner.includes("top") ? rectangle.height : 0),
  ];
  return (point) => between(opposite, point);
}

frame.addEventListener("pointerdown", (down) => {
  if (state.view !== "regions" || down.button !== 0) return;
  const rectangleAt = dragFrom(down);
  let isDragging = false;
  frame.setPointerCapture(down.pointerId);
  frame.onpointermove = (move) => {
    const distance = Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY);
    isDragging ||= distance > DRAG_PIXELS;
    if (isDragging) setDraft({ name: draft?.name ?? null, rectangle: rectangleAt(pointOf(move)) });
  };
  frame.onlostpointercapture = () => {
    frame.onpointermove = null;
    // On a phone, the keyboard would cover the rectangle.
    if (draft?.name === null && down.pointerType === "mouse") $("#region-form input").focus();
  };
});

outline.addEventListener("keydown", (event) => {
  if (!Object.hasOwn(ARROWS, event.key)) return;
  event.preventDefault();
  const steps = ARROWS[event.key].map((sign) => sign * KEY_STEP);
  setDraft({ ...draft, rectangle: (event.shiftKey ? resized : moved)(draft.rectangle, ...steps) });
});

watch(
  () => [state.view, state.source],
  () => setDraft(null),
);

render(() => {
  outline.hidden = !draft;
  if (draft) place(outline, draft.rectangle);
});
