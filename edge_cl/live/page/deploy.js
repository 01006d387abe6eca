// How to use the model: a command that asks it, and the download of its export.

import { get } from "./api.js";
import { $, onSubmit, setText } from "./dom.js";
import { busy, notify } from "./feedback.js";
import { selectedModel, state, watch } from "./state.js";
import { authorization } from "./token.js";
import { megabytes } from "./words.js";

const form = $("#export");

async function download() {
  const model = selectedModel().name;
  notify("Making the export, and checking it. This can take a minute.");
  const file = await get("export", { model, ...Object.fromEntries(new FormData(form)) });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(file);
  link.download = `${model}.onnx`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000); // Once the browser has saved it.
  notify(`Downloaded ${link.download}, ${megabytes(file.size)}.`);
}

watch(
  (model) => [model.name, state.models.length],
  (model) => {
    // This encodes every quote, so the name cannot end the shell's.
    const query = state.models.length > 1 ? `?${new URLSearchParams({ model: model.name })}` : "";
    const token = authorization().Authorization ? '-H "Authorization: Bearer $TOKEN" ' : "";
    const address = new URL(`predict${query}`, location.href);
    setText($("#curl"), `curl ${token}--data-binary @a.jpg '${address}'`);
  },
);

onSubmit(form, () => busy($("button", form), download));
