// The choice of view and of region, the memory in use, and whether all is saved.

import { $, setText, showShare, showText, syncChildren } from "./dom.js";
import { render, state, update } from "./state.js";
import { megabytes } from "./words.js";

const links = [...document.querySelectorAll("nav a")];
const chooser = $("#model");

function showView() {
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  const view = current.hash.slice(1);
  for (const link of links) link.setAttribute("aria-current", link === current ? "page" : false);
  for (const part of document.querySelectorAll("[data-view]")) {
    part.hidden = !part.dataset.view.split(" ").includes(view);
  }
  document.body.dataset.showing = view;
  update({ view });
}

export function memoryInUse() {
  const { used, limit } = state.live.memory;
  return limit ? `${Math.round(used / 1e6)} of ${megabytes(limit)}` : megabytes(used);
}

render((model) => {
  const names = state.models.map(({ name }) => name);
  syncChildren(chooser, names, (name) => new Option(name, name));
  if (chooser.value !== model.name) chooser.value = model.name;
  chooser.hidden = names.length < 2;
  showText($("#queued"), model.queued && String(model.queued));

  const { used, limit } = state.live.memory;
  $("#health").hidden = !state.online;
  showShare($("#memory .bar"), limit && used / limit);
  setText($("#memory span"), memoryInUse());
  const isSaved = state.models.every(({ saved }) => saved);
  setText($("#saved"), isSaved ? "All saved" : "Saving…");
  $("#saved").classList.toggle("done", isSaved);
});

chooser.addEventListener("change", () => update({ selected: chooser.value }));
addEventListener("hashchange", showView);
showView();
