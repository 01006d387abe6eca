// Messages, and the spinner on a button whose work is under way.

import { $, setText, showText } from "./dom.js";

const NOTICE_MS = 8000;
const toast = $("#toast");
let timer;

function show(text, isError, action) {
  clearTimeout(timer);
  toast.hidden = false;
  toast.classList.toggle("bad", isError);
  setText($("p", toast), text);
  showText($("#toast-action"), action?.name);
  $("#toast-action").onclick = () => {
    toast.hidden = true;
    action.act();
  };
  if (!isError) timer = setTimeout(() => (toast.hidden = true), NOTICE_MS);
}

/** `action`, if any, has the `name` of a button and its `act`. */
export const notify = (text, action) => show(text, false, action);

/** An error stays until it is closed, or another message takes its place. */
export const complain = (error) => show(error.message, true);

/** Await `work` with a spinner on `button`. Its error goes to `errorNote`, or else to a message. */
export async function busy(button, work, errorNote) {
  if (button.hasAttribute("aria-busy")) return;
  button.setAttribute("aria-busy", true);
  if (errorNote) errorNote.hidden = true;
  try {
    await work();
  } catch (error) {
    if (errorNote) showText(errorNote, error.message);
    else complain(error);
  } finally {
    button.removeAttribute("aria-busy");
  }
}

$("#toast-close").addEventListener("click", () => (toast.hidden = true));
