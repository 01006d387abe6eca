"""Pictures of results."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from edge_cl.evaluation.report import check_plot_target
from edge_cl.store.files import write_target

MOST_NAMED_CLASSES, MOST_COUNTED_CLASSES = 150, 25


def save(figure: Figure, path: Path) -> None:
    check_plot_target(path)
    content = io.BytesIO()
    figure.savefig(content, format=path.suffix[1:].lower(), dpi=120, bbox_inches="tight")
    write_target(path, content.getvalue())


def draw_confusion(confusion: Mapping[tuple[str, str], int], accuracy: float, path: Path) -> None:
    labels = sorted({label for pair in confusion for label in pair})
    position = {label: index for index, label in enumerate(labels)}
    counts = np.zeros((len(labels), len(labels)), int)
    for (truth, predicted), images in confusion.items():
        counts[position[truth], position[predicted]] = images
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)

    side = 4.5 + 0.13 * min(len(labels), MOST_NAMED_CLASSES)
    figure = Figure(figsize=(side, side))
    axes = figure.subplots()
    cells = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    figure.colorbar(cells, shrink=0.6, label="Share of the true class")
    axes.set(xlabel="Predicted", ylabel="True", title=f"{accuracy:.1%} of {counts.sum():,} images")
    if len(labels) <= MOST_NAMED_CLASSES:
        # Without parse_math, a label such as "$5 note" is read as a formula.
        axes.set_xticks(range(len(labels)), labels, rotation=90, fontsize=8, parse_math=False)
        axes.set_yticks(range(len(labels)), labels, fontsize=8, parse_math=False)
    if len(labels) <= MOST_COUNTED_CLASSES:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(
                column, row, counts[row, column], color=colour, ha="center", va="center", fontsize=8
            )
    save(figure, path)
