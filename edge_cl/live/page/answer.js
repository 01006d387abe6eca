// The selected model's answer for the picture on screen.

import { $, setText, showText } from "./dom.js";
import { hasPicture, resultOf } from "./sources.js";
import { render, state } from "./state.js";
import { clock, percent, quoted } from "./words.js";

export function verdictOf(model, { label, unknown }) {
  if (!unknown) return label;
  return model.inspect ? "Defect" : "Unknown";
}

function noteOn(model, answer) {
  const held = state.source === "camera" ? model.state : null;
  if (!answer) {
    if (!model.classes.size) return "It answers from its first lesson on.";
    return hasPicture() || !state.online ? "" : "It answers once there is a picture.";
  }
  if (answer.unknown && model.inspect)
    return `Unlike the good parts. Nearest: ${quoted(answer.label)}.`;
  if (answer.unknown && held?.label && held.last_seen) {
    return `Like nothing taught. Last known: ${quoted(held.label)} at ${clock(held.last_seen)}.`;
  }
  if (answer.unknown) return `Like nothing taught. Nearest: ${quoted(answer.label)}.`;
  if (model.inspect) return "No defect seen.";
  if (model.classes.size < 2) return "The only class so far.";
  return held?.state === answer.label ? `Since ${clock(held.time)}.` : "The likeliest class.";
}

render((model) => {
  const result = resultOf(model);
  const answer = result.answer?.label ? result.answer : null;
  // With one class the confidence is always 1, and for an unknown image it means nothing.
  const hasConfidence = answer && !answer.unknown && model.classes.size > 1;
  $("#answer").dataset.kind = answer ? (answer.unknown ? "unknown" : "known") : "none";
  setText($("#answer-label"), answer ? verdictOf(model, answer) : "No answer yet");
  setText($("#answer-confidence"), hasConfidence ? `${percent(answer.confidence)} sure` : "");
  setText($("#answer-note"), noteOn(model, answer));
  showText($("#answer-error"), result.error);
});
