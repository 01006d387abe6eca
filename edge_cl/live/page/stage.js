// The picture with each region's outline and answer, or the reason why there is no picture.

import { verdictOf } from "./answer.js";
import { $, fromTemplate, setText, syncChildren } from "./dom.js";
import { drawHeatmap } from "./heatmap.js";
import * as photo from "./photo.js";
import { fromCrop, fromPixels, place } from "./rectangles.js";
import { resultOf } from "./sources.js";
import { render, state, update } from "./state.js";

const frame = $("#frame");

/** A title, what to do, and whether the page is waiting for something. */
function obstacle() {
  const { source, size, live } = state;
  if (source === "camera" && !live.camera) {
    return [
      "No camera yet",
      "Choose a source below, or start edge-cl with a camera of its own.",
      false,
    ];
  }
  if (source === "camera" && live.camera.lost) {
    return [
      "The camera is not sending",
      "Check its cable or address. It is tried every second.",
      true,
    ];
  }
  if (size) return null;
  return {
    camera: ["Waiting for the camera", "Its first frame can take a few seconds.", true],
    browser: ["Starting this device’s camera", "If the browser asks, allow it.", true],
    photo: [photo.file?.name, "This browser cannot show the file.", false],
  }[source];
}

function createOutline(name) {
  const outline = fromTemplate("outline");
  outline.dataset.name = name;
  outline.addEventListener("click", () => state.view === "live" && update({ selected: name }));
  return outline;
}

function fillOutline(outline, model, selected) {
  const { answer } = resultOf(model);
  const rectangle = fromCrop(model.crop, state.size);
  const verdict = state.view === "live" && answer?.label ? verdictOf(model, answer) : null;
  const isNamed = model.crop || state.models.length > 1;
  place(outline, rectangle);
  outline.classList.toggle("whole", !model.crop);
  outline.classList.toggle("selected", model === selected);
  outline.classList.toggle("unknown", Boolean(verdict && answer.unknown));
  outline.classList.toggle("at-top", rectangle.top < 0.1);
  outline.classList.toggle("at-right", rectangle.left > 0.6);
  setText($(".tag", outline), [isNamed && model.name, verdict].filter(Boolean).join(": "));
}

render((selected) => {
  const problem = obstacle();
  frame.hidden = Boolean(problem);
  $("#no-picture").hidden = !problem;
  if (problem) {
    setText($("#no-picture h2"), problem[0]);
    setText($("#no-picture p"), problem[1]);
    $("#no-picture .spinner").hidden = !problem[2];
    return;
  }
  $("#video").hidden = state.source !== "browser";
  $("#still").hidden = state.source === "browser";
  frame.style.setProperty("--aspect", state.size.width / state.size.height);
  frame.classList.toggle("teaching", state.teaching !== null);
  const names = state.models.map(({ name }) => name);
  syncChildren($("#outlines"), names, createOutline, (outline, _, index) =>
    fillOutline(outline, state.models[index], selected),
  );
  const { box, heatmap } = (state.view === "live" && resultOf(selected).answer) || {};
  $("#heatmap").hidden = !heatmap;
  if (heatmap) {
    drawHeatmap($("#heatmap"), heatmap.cells);
    place($("#heatmap"), fromPixels(heatmap.region, state.size));
  }
  $("#defect").hidden = !box;
  if (box) place($("#defect"), fromPixels(box, state.size));
});
