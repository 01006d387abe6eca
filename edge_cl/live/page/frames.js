// A grid of thumbnails, each with a tick. It is one stop for Tab, and the arrow keys move in it.

import { forEachFew, get } from "./api.js";
import { $, fromTemplate } from "./dom.js";
import { clock } from "./words.js";

const GONE = 404;

export class FrameGrid {
  #element;
  #onChange;
  #tiles = new Map();
  isLoading = false;

  constructor(element, onChange = () => {}) {
    this.#element = element;
    this.#onChange = onChange;
    element.addEventListener("change", onChange);
    element.addEventListener("keydown", (event) => this.#moveFocus(event));
    element.addEventListener("focusin", ({ target }) => this.#makeTabStop(target));
  }

  get ticked() {
    return this.#frames(true);
  }

  get unticked() {
    return this.#frames(false);
  }

  /** A frame whose picture does not arrive is dropped, so that none is labelled unseen. */
  async show(frames, isTicked = () => true) {
    const hadFocus = this.#element.contains(document.activeElement);
    const tiles = new Map(frames.map((frame) => [frame, createTile(frame, isTicked(frame))]));
    this.#tiles = tiles;
    this.#element.replaceChildren(...tiles.values());
    this.isLoading = true;
    this.#onChange();
    let failure = null;
    await forEachFew([...tiles], async ([frame, tile]) => {
      if (this.#tiles !== tiles) return;
      await loadThumbnail($("img", tile), frame.id).catch((error) => {
        if (error.status !== GONE) failure = error;
        tiles.delete(frame);
        tile.remove();
      });
    });
    if (this.#tiles !== tiles) return;
    this.isLoading = false;
    const [first] = this.#boxes();
    if (!this.#element.contains(document.activeElement)) this.#makeTabStop(first);
    if (hadFocus) first?.focus({ preventScroll: true });
    this.#onChange();
    if (failure) throw failure;
  }

  #frames(isTicked) {
    const tiles = [...this.#tiles].filter(([, tile]) => $("input", tile).checked === isTicked);
    return tiles.map(([frame]) => frame);
  }

  #boxes() {
    return [...this.#element.querySelectorAll("input")];
  }

  #makeTabStop(stop) {
    for (const box of this.#boxes()) box.tabIndex = box === stop ? 0 : -1;
  }

  #moveFocus(event) {
    const columns = getComputedStyle(this.#element).gridTemplateColumns.split(" ").length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (!step) return;
    event.preventDefault();
    const boxes = this.#boxes();
    boxes[boxes.indexOf(event.target) + step]?.focus();
  }
}

function createTile(frame, isTicked) {
  const tile = fromTemplate("frame");
  const box = $("input", tile);
  box.checked = isTicked;
  box.tabIndex = -1;
  tile.title = box.ariaLabel = frame.name ?? `Frame of ${clock(frame.time)}`;
  return tile;
}

/** Fetched rather than linked, since the request must carry the token. */
async function loadThumbnail(image, id) {
  image.src = URL.createObjectURL(await get("thumbnail", { id }));
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
}
