// Asks the models about an image that this page has: a frame of its own camera, or a photo.

import { post } from "./api.js";
import { state, update } from "./state.js";

const NO_CLASSES = 409;
const TOP = 5;

export async function askModels(image, models = state.models) {
  const { answers } = state; // A change of source replaces the map, so late answers go nowhere.
  for (const { name, inspect } of models) {
    try {
      const query = { model: name, top: TOP, heatmap: inspect || null };
      answers.set(name, { answer: await post("predict", query, image) });
    } catch (error) {
      answers.set(name, error.status === NO_CLASSES ? {} : { error: error.message });
    }
    update();
  }
}
