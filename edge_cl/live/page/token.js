// The token that `run` asks for on any address but this machine's own.

import { $ } from "./dom.js";

const KEY = "edge-cl token";
const dialog = $("#token");
let token = null;

/** A browser may forbid storage. The token then lasts until the page is closed. */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function keep(text) {
  token = text;
  stored((storage) => storage.setItem(KEY, text));
}

const tokenIn = (address) => new URLSearchParams(address.split("#")[1]).get("token");

function takeFromAddress() {
  const given = tokenIn(location.hash);
  if (!given) return;
  keep(given);
  history.replaceState(null, "", location.pathname + location.search);
  dialog.close();
}

/** A header cannot carry every character. One that it cannot is no token's, and is refused. */
export const authorization = () =>
  token ? { Authorization: `Bearer ${token.replace(/[^ -~]/g, "?")}` } : {};

export async function askForToken() {
  const form = $("form", dialog);
  $(".bad", form).hidden = !token;
  form.reset();
  dialog.showModal();
  await new Promise((closed) => dialog.addEventListener("close", closed, { once: true }));
}

$("form", dialog).addEventListener("submit", ({ target }) => {
  const text = target.elements.token.value.trim();
  keep(tokenIn(text) ?? text);
});
token = stored((storage) => storage.getItem(KEY));
takeFromAddress();
addEventListener("hashchange", takeFromAddress);
