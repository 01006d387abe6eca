// The canvas that shows a frame of `run`'s camera, or a photo.

import { $ } from "./dom.js";

const LONGEST_SIDE = 1600;
const canvas = $("#still");

/** Draw an ImageBitmap, and free it. */
export function drawStill(picture) {
  const scale = Math.min(1, LONGEST_SIDE / Math.max(picture.width, picture.height));
  canvas.width = Math.ceil(picture.width * scale);
  canvas.height = Math.ceil(picture.height * scale);
  canvas.getContext("2d").drawImage(picture, 0, 0, canvas.width, canvas.height);
  picture.close();
}
