// Photos and folders that are dropped on the page, or chosen with its buttons.

import { $, onPress } from "./dom.js";
import { busy, complain } from "./feedback.js";
import { ask } from "./question.js";
import { usePhoto } from "./sources.js";
import { selectedModel, state } from "./state.js";
import { upload } from "./upload.js";
import { count, listed } from "./words.js";

// What a system leaves among photos, and nobody means to add.
const LITTER = /(^|\/)(\.|__MACOSX\/|Thumbs\.db$|desktop\.ini$)/i;

/** Each file under a dropped entry, as `file` and `path`. */
async function filesIn(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [{ file, path: entry.fullPath.slice(1) }];
  }
  const reader = entry.createReader();
  const found = [];
  for (;;) {
    const some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!some.length) return found.flat();
    found.push(...(await Promise.all(some.map(filesIn))));
  }
}

function add(found) {
  const photos = found.filter(({ path }) => !LITTER.test(path));
  if (!photos.length) return complain(new Error("There are no photos in that. Choose another."));
  location.hash = "label";
  // A photo that lies beside the class folders belongs to none of them.
  const folderOf = ({ path }) => path.split("/").slice(0, -1).join("/");
  const folders = [...new Set(photos.map(folderOf))];
  const isClass = (folder) => folder && !folders.some((other) => other.startsWith(`${folder}/`));
  const labelOf = new Map(
    folders.filter(isClass).map((folder) => [folder, folder.split("/").pop()]),
  );
  const labels = [...new Set(labelOf.values())].sort();
  // A folder's name does not say whether it holds good parts or defects.
  if (labels.length < 2 || selectedModel().inspect) return upload(photos);
  const labelled = photos.map((photo) => ({ ...photo, label: labelOf.get(folderOf(photo)) }));
  ask({
    title: "Are the folders classes?",
    text: `There are ${count(photos.length, "file")}, in the folders ${listed(labels)}.`,
    other: { name: "No, I will label them", act: () => upload(photos) },
    confirm: { name: "Yes, teach them", act: () => upload(labelled) },
  });
}

for (const name of ["photos", "folder"]) {
  const input = $(`#${name}`);
  onPress($(`#add-${name}`), () => input.click());
  input.addEventListener("change", () => {
    add([...input.files].map((file) => ({ file, path: file.webkitRelativePath || file.name })));
    input.value = "";
  });
}

const hasFiles = ({ dataTransfer }) => dataTransfer.types.includes("Files");

addEventListener("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  $("#dropping").hidden = !state.online;
});
addEventListener("dragleave", ({ relatedTarget }) => {
  if (!relatedTarget) $("#dropping").hidden = true;
});
addEventListener("drop", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  $("#dropping").hidden = true;
  if (!state.online || $("dialog[open]")) return;
  // The items can be read only during the event.
  const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
  const entries = items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const [[firstEntry, firstFile]] = entries;
  const isOnePhoto = entries.length === 1 && !firstEntry?.isDirectory;
  if (isOnePhoto && ["live", "regions"].includes(state.view)) return usePhoto(firstFile);
  location.hash = "label";
  busy($("#add-folder"), async () => {
    const read = ([entry, file]) => (entry ? filesIn(entry) : { file, path: file.name });
    add((await Promise.all(entries.map(read))).flat());
  });
});
