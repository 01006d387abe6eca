// Pressing and holding a button, with a mouse, a finger, a key or a screen reader.

// A finger that lands on a button may be about to scroll, which must not count as a press.
const TOUCH_DELAY_MS = 200;
let held = null;

/** Call `act(isHeld)`. The hold lasts until the key named `code`, or the pointer, comes up. */
export function beginHold(code, act) {
  if (held) return;
  const hold = (held = { code });
  act(() => held === hold);
}

function release(code) {
  if (held?.code === code) held = null;
}

export function onHold(button, act) {
  let waiting = null;
  const tap = () => held || act(() => false);
  const stopWaiting = () => (waiting = clearTimeout(waiting));
  button.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    const begin = () => {
      stopWaiting();
      beginHold(event.pointerId, act);
    };
    if (event.pointerType === "mouse") begin();
    else waiting = setTimeout(begin, TOUCH_DELAY_MS);
  });
  button.addEventListener("pointerup", () => {
    if (waiting) tap();
    stopWaiting();
  });
  button.addEventListener("pointercancel", stopWaiting);
  button.addEventListener("contextmenu", (event) => event.preventDefault());
  const isPressKey = ({ key }) => key === " " || key === "Enter";
  button.addEventListener("keydown", (event) => {
    if (!isPressKey(event)) return;
    event.preventDefault();
    if (!event.repeat) beginHold(event.code, act);
  });
  button.addEventListener("keyup", (event) => isPressKey(event) && event.preventDefault());
  // A screen reader sends a click alone.
  button.addEventListener("click", (event) => event.detail === 0 && tap());
}

addEventListener("keyup", ({ code }) => release(code));
addEventListener("pointerup", ({ pointerId }) => release(pointerId));
addEventListener("pointercancel", ({ pointerId }) => release(pointerId));
// The release would be missed, or the picture no longer seen.
for (const name of ["blur", "visibilitychange", "hashchange"]) {
  addEventListener(name, () => (held = null));
}
