// The dialog that gives recently taught frames another label.

import { get, post } from "./api.js";
import { defectMark, knownAs } from "./class-buttons.js";
import { refresh } from "./connection.js";
import { endUndoStep } from "./edits.js";
import { complain, notify } from "./feedback.js";
import { FrameGrid } from "./frames.js";
import { ask } from "./question.js";
import { state } from "./state.js";
import { count, quoted } from "./words.js";

/** Show the frames that were taught as `label`, with those in `ids` ticked. */
export async function askToCorrect(model, label, ids = []) {
  const { started } = state.live;
  const query = { model: model.name };
  const frames = (await get("taught", query)).frames.filter((frame) => frame.label === label);
  if (!frames.length) {
    return notify(
      `No recent picture of ${quoted(label)} is left in memory. To correct a photo, choose ` +
        "“Try a photo” in Live, and teach it the right class.",
    );
  }
  const content = Object.assign(document.createElement("div"), { className: "frames" });
  const grid = new FrameGrid(content);
  const correct = async (right) => {
    if (state.live.started !== started) {
      throw new Error("edge-cl has restarted, and no longer has these frames. Press Cancel.");
    }
    const ticked = grid.ticked.map(({ id }) => id);
    if (!ticked.length) throw new Error("Tick the frames whose label is wrong.");
    const named = knownAs(model, right) ?? right;
    const { corrected } = await post("queue/label", query, {
      frames: ticked,
      label: named,
      defect: defectMark(model, named, true),
    });
    endUndoStep(model.name);
    await refresh();
    notify(`Moved ${count(corrected, "frame")} to ${quoted(named)}.`);
  };
  ask({
    title: `Correct ${quoted(label)}`,
    text: "These are its most recent lessons. Tick those that show something else.",
    content,
    field: { name: "Their right class", list: "known-classes" },
    confirm: { name: "Correct", act: correct },
  });
  grid.show(frames, ({ id }) => ids.includes(id)).catch(complain);
}
