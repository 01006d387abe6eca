// The camera of `run --camera`: its frames on screen, and teaching from them.

import { get, post } from "./api.js";
import { sleep } from "./dom.js";
import { drawStill } from "./still.js";
import { imagesOf, render, state, update } from "./state.js";

// A lesson lapses unless it is renewed, so a page that is closed in mid-hold stops teaching.
const LEASE_SECONDS = 1.5;
const RENEW_MS = 500;
const CHECK_MS = 20;
let shownFrame = null;
let isFetching = false;

render(async () => {
  const { camera, started } = state.live;
  if (state.source !== "camera" || !camera?.frame) shownFrame = null;
  const isWanted = state.source === "camera" && ["live", "regions"].includes(state.view);
  const frame = `${started} ${camera?.frame}`;
  if (!isWanted || !camera?.frame || isFetching || frame === shownFrame) return;
  isFetching = true;
  shownFrame = frame;
  try {
    const picture = await createImageBitmap(await get("frame"));
    if (state.source !== "camera") return picture.close();
    drawStill(picture);
    update({ size: { width: camera.width, height: camera.height } });
  } catch {
    // The next frame is tried in its turn, and a lost connection has its own banner.
  } finally {
    isFetching = false;
  }
});

export async function teach({ model, label, defect }, isHeld) {
  const taught = () => imagesOf(state.models.find(({ name }) => name === model.name) ?? model);
  const renew = () => post("teach", { model: model.name, label, defect, seconds: LEASE_SECONDS });
  await renew();
  const firstFrame = state.live.camera.frame;
  const began = performance.now();
  // A tap teaches one frame. One that is known already adds no image, so frames are counted too.
  const awaitsFirst = () =>
    taught() === imagesOf(model) &&
    state.live.camera?.frame < firstFrame + 2 &&
    performance.now() < began + LEASE_SECONDS * 1000;
  for (let renewed = began; isHeld() || awaitsFirst(); await sleep(CHECK_MS)) {
    if (performance.now() < renewed + RENEW_MS) continue;
    renewed = performance.now();
    await renew();
  }
  await post("teach", { model: model.name });
}
