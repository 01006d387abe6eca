// The dialog that asks before a change.

import { $, onPress, onSubmit, setText, showText } from "./dom.js";
import { busy } from "./feedback.js";

const dialog = $("#question");
const input = $("input[name=text]", dialog);
const [cancel, other, confirm] = $(".actions", dialog).children;
const errorNote = $(".bad", dialog);
let asked;

/**
 * `confirm` and the optional `other` each have the `name` of a button and its `act(text)`. The
 * dialog stays open while that works, and shows its error. `field` asks for the text, with a
 * `name`, a first `value`, and perhaps the id of a `list` of suggestions.
 */
export function ask(question) {
  const { title, text, content, field, isDangerous } = (asked = question);
  setText($("h2", dialog), title);
  setText($("#question-text"), text);
  $("#question-content").replaceChildren(...(content ? [content] : []));
  input.parentElement.hidden = input.disabled = !field;
  setText(input.previousElementSibling, field?.name ?? "");
  input.value = field?.value ?? "";
  input.setAttribute("list", field?.list ?? "");
  showText(other, question.other?.name);
  setText(confirm, question.confirm.name);
  confirm.className = isDangerous ? "danger" : "primary";
  errorNote.hidden = true;
  dialog.showModal();
  if (field && !content) input.select();
}

function choose(button, { act }) {
  if ($("[aria-busy]", dialog)) return;
  const work = async () => {
    await act(input.value);
    dialog.close();
  };
  busy(button, work, errorNote);
}

onSubmit($("form", dialog), () => choose(confirm, asked.confirm));
onPress(other, () => choose(other, asked.other));
onPress(cancel, () => $("[aria-busy]", dialog) || dialog.close());
// A request that has been sent cannot be called back, so its outcome must be seen.
dialog.addEventListener("cancel", (event) => $("[aria-busy]", dialog) && event.preventDefault());
