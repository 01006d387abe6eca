// One photo on screen, to ask about, to teach, or to draw regions on.

import { post } from "./api.js";
import { askModels } from "./asking.js";
import { state, update, watch } from "./state.js";
import { drawStill } from "./still.js";

export let file = null;

export async function open(chosen) {
  file = chosen;
  // `run` reads formats that a browser cannot show, such as HEIC. Those still get their answer.
  const picture = await createImageBitmap(chosen).catch(() => null);
  const size = picture && { width: picture.width, height: picture.height };
  if (picture) drawStill(picture);
  update({ source: "photo", size, answers: new Map() });
  await askModels(chosen);
}

export const teach = ({ model, label, defect }) =>
  post("learn", { model: model.name, label, defect }, file);

watch(
  () => [state.online, state.models.map(({ name, crop, classes }) => [name, crop, ...classes])],
  () => state.source === "photo" && state.online && askModels(file),
);
