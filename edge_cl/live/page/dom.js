// Small helpers for the document. Text only ever goes in as text, never as HTML.

export const $ = (selector, root = document) => root.querySelector(selector);

export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

export const fromTemplate = (name) =>
  $(`#${name}-template`).content.firstElementChild.cloneNode(true);

/** Writing the same text again would clear a selection, and make a screen reader repeat it. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function showText(element, text) {
  element.hidden = !text;
  setText(element, text || "");
}

/** Fill a `.bar` to a fraction, or hide it for null. */
export function showShare(bar, share) {
  bar.hidden = share === null;
  bar.style.setProperty("--share", share ?? 0);
}

/** Unlike `disabled`, this leaves the keyboard's focus where it is. */
export function setEnabled(button, isEnabled) {
  button.setAttribute("aria-disabled", !isEnabled);
}

export const isEnabled = (button) =>
  button.getAttribute("aria-disabled") !== "true" && !button.hasAttribute("aria-busy");

export function onPress(button, act) {
  button.addEventListener("click", () => isEnabled(button) && act());
}

export function onSubmit(form, act) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}

const keyOf = new WeakMap();

/** One child of `parent` for each key. Children are kept, and with them the focus or a hold. */
export function syncChildren(parent, keys, create, fill = () => {}) {
  const wanted = new Set(keys);
  const children = new Map([...parent.children].map((child) => [keyOf.get(child), child]));
  for (const [key, child] of children) if (!wanted.has(key)) child.remove();
  keys.forEach((key, index) => {
    const child = children.get(key) ?? create(key);
    keyOf.set(child, key);
    if (parent.children[index] !== child)
      parent.insertBefore(child, parent.children[index] ?? null);
    fill(child, key, index);
  });
}

/** The key of an event that is meant for the page as a whole, or null. */
export function shortcutOf(event) {
  const isTyping = event.target.matches?.("select, input:not([type=checkbox], [type=range])");
  if (isTyping || $("dialog[open]") || event.repeat) return null;
  if (event.ctrlKey || event.metaKey || event.altKey) return null;
  // By position, since some keyboards need Shift for their digits.
  return /^Digit(\d)$/.exec(event.code)?.[1] ?? event.key.toLowerCase();
}
