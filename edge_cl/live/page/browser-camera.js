// The camera of the device that shows the page. Its frames go to `run`, and nowhere else.

import { post } from "./api.js";
import { askModels } from "./asking.js";
import { $, sleep } from "./dom.js";
import { complain } from "./feedback.js";
import { state, update } from "./state.js";

const GAP_MS = 200;
const JPEG_QUALITY = 0.92;
const NEEDS_HTTPS =
  "A browser lends its camera only over HTTPS. Start edge-cl run with a certificate, " +
  "or open this page on the machine that runs it.";
const ADVICE = {
  NotAllowedError: "The camera is blocked. Allow it in the browser’s settings for this site.",
  NotFoundError: "This device has no camera. Plug one in, or try a photo.",
  NotReadableError: "Another program is using the camera. Close that, and try again.",
};
const video = $("#video");
const canvas = document.createElement("canvas");
let facingMode = "environment";

export function close() {
  video.srcObject?.getTracks().forEach((track) => track.stop());
  video.srcObject = null;
}

export async function open() {
  if (!navigator.mediaDevices) throw new Error(NEEDS_HTTPS);
  close();
  const stream = await navigator.mediaDevices
    .getUserMedia({ video: { facingMode, width: 1280, height: 720 } })
    .catch((error) => {
      throw new Error(ADVICE[error.name] ?? `The camera did not start: ${error.message}`);
    });
  if (state.source !== "browser") return stream.getTracks().forEach((track) => track.stop());
  video.srcObject = stream;
  stream.getVideoTracks()[0].addEventListener("ended", () => {
    complain(new Error("This device’s camera has stopped. Check it, and choose it again."));
    close();
    update({ source: "camera", size: null });
  });
  keepAsking(stream);
}

export function flip() {
  facingMode = facingMode === "user" ? "environment" : "user";
  return open();
}

export async function hasSeveral() {
  const devices = await navigator.mediaDevices.enumerateDevices();
  return devices.filter(({ kind }) => kind === "videoinput").length > 1;
}

/** At its full size, in which a region may be given. */
function capture() {
  canvas.width = video.videoWidth;
  canvas.height = video.videoHeight;
  canvas.getContext("2d").drawImage(video, 0, 0);
  return new Promise((done) => canvas.toBlob(done, "image/jpeg", JPEG_QUALITY));
}

async function keepAsking(stream) {
  while (video.srcObject === stream) {
    const gap = sleep(GAP_MS);
    const isWanted = state.online && state.size && !state.teaching && !document.hidden;
    const frame = isWanted && (await capture());
    if (frame) await askModels(frame);
    await gap;
  }
}

/** It shows each lesson's own answer. A question would wait until a young model is solved again. */
export async function teach({ model, label, defect }, isHeld) {
  const { answers } = state;
  const others = state.models.filter(({ name }) => name !== model.name);
  do {
    const gap = sleep(GAP_MS);
    const frame = await capture();
    const answer = await post("learn", { model: model.name, label, defect }, frame);
    answers.set(model.name, { answer });
    update();
    await askModels(frame, others);
    await gap;
  } while (isHeld());
}

// Also when a phone is turned.
video.addEventListener("resize", () => {
  if (video.videoWidth) update({ size: { width: video.videoWidth, height: video.videoHeight } });
});
