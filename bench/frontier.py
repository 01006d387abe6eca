"""The README's picture: accuracy against time, from the rows in bench/results."""

import json
from pathlib import Path
from typing import NamedTuple

import records
from tables import PUBLISHED

CIFAR_STEPS = 5000
OURS, PEER = "#0b6e99", "#b5541c"


class Point(NamedTuple):
    name: str
    seconds: float
    percent: float
    is_peer: bool = False
    is_published: bool = False


def pretrained() -> list[Point]:
    return [
        Point(
            row["case"].removeprefix("grocery-"),
            row["images"] / row["images_per_second"],
            100 * row["accuracy"],
            is_peer=not row["learner"].startswith("`edge-cl"),
        )
        for row in records.rows("learning")
        if row["data"] == "grocery"
    ]


def from_scratch() -> list[Point]:
    points = [
        Point("scratch", row["train_seconds"], 100 * row["accuracy"])
        for row in records.rows("scratch")
        if row["case"] == "5000"
    ]
    percents = {row["case"]: 100 * row["accuracy"] for row in records.rows("published")}
    for row in records.rows("step_time"):
        if (name := row["case"]) == row.get("peer") and name in percents:
            ours, theirs = (CIFAR_STEPS * row[key] / 1000 for key in ("step_ms", "peer_step_ms"))
            points.append(Point(name, ours, percents[name]))
            points.append(Point(f"avalanche {name}", theirs, PUBLISHED[name], True, True))
    return points


def draw(path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    panels = {
        "Pretrained: grocery": pretrained(),
        "From scratch: Split CIFAR-100, 5,000 slots\nHollow: published accuracy": from_scratch(),
    }
    panels = {title: points for title, points in panels.items() if points}
    figure = Figure((5 * len(panels), 3.8), layout="constrained")
    for column, (title, points) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), column)
        for name, seconds, percent, is_peer, is_published in points:
            colour = PEER if is_peer else OURS
            # Under a rate the point lies close to frozen's, so its name goes below.
            offset = (0, -14) if is_peer or name.startswith("rate") else (0, 7)
            fill = "white" if is_published else colour
            axes.scatter(seconds, percent, 45, edgecolor=colour, facecolor=fill)
            axes.annotate(
                name, (seconds, percent), offset, "data", "offset points", ha="center", color=colour
            )
        axes.set(title=title, xlabel="Seconds to learn", ylabel="Accuracy, %", xscale="log")
        axes.margins(0.17)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    # The drawing differs between releases of matplotlib, so a test compares this description.
    metadata = {"Date": None, "Description": json.dumps(panels)}
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(path, metadata=metadata)
