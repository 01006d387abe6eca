// The choice between the three sources of the picture.

import * as browser from "./browser-camera.js";
import { $, onPress } from "./dom.js";
import { busy } from "./feedback.js";
import * as photo from "./photo.js";
import * as camera from "./run-camera.js";
import { render, state, update } from "./state.js";

const SOURCES = { camera, browser, photo };

/** Teach the picture on screen: at least once, and for as long as `isHeld()`. */
export const teachPicture = (lesson, isHeld) => SOURCES[state.source].teach(lesson, isHeld);

export function hasPicture() {
  const { online, source, size, live } = state;
  if (!online) return false;
  return (
    source === "photo" || Boolean(size && (source === "browser" || live.camera?.lost === false))
  );
}

/** The model's `answer` or `error` for the picture on screen. An outdated one is not given. */
export function resultOf(model) {
  if (!hasPicture()) return {};
  return state.source === "camera" ? model : (state.answers.get(model.name) ?? {});
}

function switchTo(source) {
  browser.close();
  update({ source, size: null, answers: new Map() });
}

async function useBrowser(open) {
  switchTo("browser");
  try {
    await open();
    $("#flip-camera").hidden = !(await browser.hasSeveral());
  } catch (error) {
    switchTo("camera");
    throw error;
  }
}

export function usePhoto(file) {
  browser.close();
  return busy($("#use-photo"), () => photo.open(file));
}

onPress($("#use-camera"), () => switchTo("camera"));
onPress($("#use-browser"), () => {
  if (state.source === "browser") switchTo("camera");
  else busy($("#use-browser"), () => useBrowser(browser.open));
});
onPress($("#flip-camera"), () => busy($("#flip-camera"), () => useBrowser(browser.flip)));
onPress($("#use-photo"), () => $("#photo").click());
$("#photo").addEventListener("change", ({ target }) => {
  if (target.files.length) usePhoto(target.files[0]);
  target.value = "";
});

render(() => {
  $("#use-camera").hidden = !state.live.camera;
  $("#sources").className =
    state.source === "camera" && !state.live.camera ? "actions" : "segments";
  if (state.source !== "browser") $("#flip-camera").hidden = true;
  for (const name in SOURCES) $(`#use-${name}`).setAttribute("aria-pressed", name === state.source);
});
