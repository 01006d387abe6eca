// Keeps `state.live` up to date, through a lost network or a restart of `run`.

import { get } from "./api.js";
import { $, sleep } from "./dom.js";
import { state, update } from "./state.js";
import { askForToken } from "./token.js";

const UNAUTHORIZED = 401;
const PATIENCE_MS = 10_000;
const RETRY_MS = 1000;
let asked = 0;
let shown = 0;

async function poll(after) {
  const turn = ++asked;
  const live = await get("live", { after }, AbortSignal.timeout(PATIENCE_MS));
  if (turn < shown) return; // A later request has overtaken it.
  shown = turn;
  const models = live.models.map((model) => ({
    ...model,
    classes: new Map(Object.entries(model.classes)),
  }));
  update({ live, models });
}

/** Show the effect of a change at once. A failure is left to `stayConnected`. */
export const refresh = () => poll().catch(() => {});

function setOnline(online) {
  $("#connecting").hidden = true;
  $("#offline").hidden = online;
  $("main").hidden = !state.live;
  document.body.classList.toggle("offline", !online);
  if (online !== state.online) update({ online });
}

const visible = () =>
  new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));

export async function stayConnected() {
  for (;;) {
    if (document.hidden && state.live) await visible();
    try {
      await poll(state.online ? state.live.tick : null);
      setOnline(true);
    } catch (error) {
      if (error.status === UNAUTHORIZED) {
        $("#connecting").hidden = $("#offline").hidden = true;
        await askForToken();
      } else {
        setOnline(false);
        await sleep(RETRY_MS);
      }
    }
  }
}
