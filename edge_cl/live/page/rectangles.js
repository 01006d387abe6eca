// A rectangle has `left`, `top`, `width` and `height`, as shares of the frame.

const SMALLEST = 0.02;
export const WHOLE = { left: 0, top: 0, width: 1, height: 1 };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const fromPixels = ([left, top, width, height], size) => ({
  left: left / size.width,
  top: top / size.height,
  width: width / size.width,
  height: height / size.height,
});

/** A model's `crop` is in pixels if any of its numbers is above 1. */
export function fromCrop(crop, size) {
  if (!crop) return WHOLE;
  const numbers = crop.split(",").map(Number);
  return fromPixels(numbers, numbers.some((number) => number > 1) ? size : WHOLE);
}

/** The edges are rounded, rather than the sides, so that no sum passes 1. */
export function toCrop({ left, top, width, height }) {
  const [x, y, right, bottom] = [left, top, left + width, top + height].map((edge) =>
    Math.round(edge * 1000),
  );
  return [x, y, right - x, bottom - y].map((number) => number / 1000).join(",");
}

export function between([x1, y1], [x2, y2]) {
  const [left, width] = span(x1, x2);
  const [top, height] = span(y1, y2);
  return { left, top, width, height };
}

function span(from, to) {
  const [start, end] = [Math.min(from, to), Math.max(from, to)].map((edge) => clamp(edge, 0, 1));
  const length = Math.max(end - start, SMALLEST);
  return [Math.min(start, 1 - length), length];
}

export const moved = (rectangle, x, y) => ({
  ...rectangle,
  left: clamp(rectangle.left + x, 0, 1 - rectangle.width),
  top: clamp(rectangle.top + y, 0, 1 - rectangle.height),
});

export const resized = ({ left, top, width, height }, x, y) =>
  between([left, top], [left + Math.max(width + x, 0), top + Math.max(height + y, 0)]);

export function place(element, rectangle) {
  for (const [side, share] of Object.entries(rectangle)) element.style[side] = `${share * 100}%`;
}
