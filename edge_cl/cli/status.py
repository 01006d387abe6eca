from dataclasses import asdict
from pathlib import Path

import click

from edge_cl.cli import shared
from edge_cl.learner import Learner
from edge_cl.system.units import format_size


@click.command()
@shared.model_argument
@shared.json_option
def status(model: Path, as_json: bool) -> None:
    """Check MODEL's files, and show what it knows and holds.

    \b
    edge-cl status shop/
    """
    state = Learner(model).status()
    if as_json:
        shared.print_json(asdict(state))
        return
    lines = {
        "Method": state.method + (f", {state.retrieval} retrieval" if state.retrieval else ""),
        "Backbone": f"{state.backbone} at {state.image_size} px"
        + (f", on the region {state.crop}" if state.crop else "")
        + f", fit by {state.fit}",
        "Holds": state.holds,
        "Size": shared.megabytes(state.disk_bytes),
    }
    if state.buffer["capacity"]:
        used, capacity, size = (state.buffer[key] for key in ("used", "capacity", "bytes"))
        lines["Buffer"] = f"{used:,} of {capacity:,} slots, {shared.megabytes(size)}"
    budget = state.budget
    limits = [
        budget["profile"],
        budget["memory"] and format_size(budget["memory"]),
        budget["rate"] and f"{budget['rate']:g} images a second",
    ]
    if any(limits):
        lines["Budget"] = ", ".join(filter(None, limits))
    if state.replay_paused:
        lines["Replay"] = "paused, since torch does not fit in the budget"
    elif state.replay_owed:
        lines["Replay"] = f"owed for {shared.counted(state.replay_owed, 'image')}"
    if state.defects:
        lines["Defects"] = ", ".join(sorted(state.defects))
    if state.undo:
        lines["Undo"] = f"takes back the last {state.undo}"
    images = shared.counted(sum(state.classes.values()), "image")
    lines["Learnt"] = f"{images} in {shared.counted(len(state.classes), 'class')}"
    if any(share is not None for share in state.accuracy.values()):
        lines["Accuracy"] = "estimated for new images from the cameras and places that taught it"
    shared.print_fields(lines)
    for label, seen in sorted(state.classes.items()):
        share = "" if state.accuracy[label] is None else f"{state.accuracy[label]:.0%}"
        advice = "  (needs more images)" if label in state.needs_more else ""
        click.echo(f"{seen:8,} {share:>4}  {shared.printable(label)}{advice}")
