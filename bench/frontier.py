"""Draw docs/frontier.svg, accuracy against time, from the rows in bench/results."""

import json
from pathlib import Path

import common
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

GROCERY_IMAGES, CIFAR_STEPS = 2640, 5000
PUBLISHED = {"er": 17.0, "mir": 18.2, "scr": 37.4}
NAMES = {
    "avalanche": "Avalanche SLDA",
    "adapt": "default",
    "dinov2": "DINOv2-S",
    "scratch-114": "--replay 114",
    "scratch-114-48px": "and 48 px",
}
OURS, PEER = "#0b6e99", "#b5541c"


def rows(name: str) -> list[dict]:
    return json.loads((common.RESULTS / f"{name}.json").read_text())["rows"]


def mark(axes, name: str, seconds: float, accuracy: float, colour: str, *, hollow=False) -> None:
    axes.scatter(seconds, accuracy, 45, edgecolor=colour, facecolor="white" if hollow else colour)
    offset = (0, -14) if colour == PEER or name.startswith("--r") else (0, 7)
    axes.annotate(
        name, (seconds, accuracy), offset, textcoords="offset points", ha="center", color=colour
    )


def main() -> None:
    figure = Figure((10, 3.8), layout="constrained")
    pretrained, scratch = figure.subplots(1, 2)
    for row in rows("learning"):
        if row.get("data") == "grocery":
            is_peer = row["method"] == "avalanche"
            name = NAMES.get(row["method"], row["method"].replace("rate-", "--rate "))
            seconds = GROCERY_IMAGES / row["images_per_second"]
            mark(pretrained, name, seconds, 100 * row["accuracy"], PEER if is_peer else OURS)
    accuracies = {row["run"]: 100 * row["accuracy"] for row in rows("published")}
    for row in rows("step_time"):
        name = row["case"]
        if name in accuracies and (name in PUBLISHED or name.startswith("scratch")):
            seconds = CIFAR_STEPS * row["step_ms"] / 1000
            mark(scratch, NAMES.get(name, name), seconds, accuracies[name], OURS)
        if name in PUBLISHED:
            seconds = CIFAR_STEPS * row["peer_step_ms"] / 1000
            mark(scratch, f"Avalanche {name}", seconds, PUBLISHED[name], PEER, hollow=True)
    pretrained.set(
        title="Pretrained: grocery", ylabel="Accuracy, %", xlabel="Seconds to learn, on two cores"
    )
    scratch.set(
        title="From scratch: Split CIFAR-100, 5,000 slots",
        xlabel="5,000 median steps, in seconds. Hollow: published accuracy",
    )
    for axes in (pretrained, scratch):
        axes.set_xscale("log")
        axes.margins(0.17)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(Path(__file__).parents[1] / "docs/frontier.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
