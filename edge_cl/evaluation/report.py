"""Accuracy overall and by class, and which classes are taken for which."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_cl.errors import EdgeCLError
from edge_cl.evaluation.contact_sheet import MOST_TILES, draw_sheet
from edge_cl.evaluation.inspection import Inspection, Inspector
from edge_cl.model.predictor import Prediction, Predictor
from edge_cl.sources.item import Item, Skipped, nothing_usable
from edge_cl.sources.labels import identity
from edge_cl.store.files import check_target

CONFIDENCE_BINS = 10
PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg")


def check_plot_target(path: Path) -> None:
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise EdgeCLError(f"Cannot draw to {path}. End its name in {', '.join(PLOT_SUFFIXES)}.")
    check_target(path)


@dataclass(frozen=True, slots=True)
class Mistake:
    path: str
    label: str
    predicted: str
    confidence: float


@dataclass(frozen=True)
class Evaluation:
    accuracy: float
    images: int
    per_class: dict[str, float]
    per_class_images: dict[str, int]
    confusion: dict[tuple[str, str], int]  # (true label, predicted label) -> images
    calibration_error: float
    untaught: list[str]  # Labels that the model does not know; their images count as wrong.
    skipped: list[Skipped]
    mistakes: list[Mistake]  # The most confident first.
    inspection: Inspection | None = None  # For a model that inspects.

    @classmethod
    def of(
        cls,
        answers: Iterable[tuple[Item, Prediction]],
        predictor: Predictor,
        skipped: list[Skipped],
        sheet: Path | None = None,
    ) -> "Evaluation":
        """The mistakes are drawn to `sheet`."""
        known, defects = predictor.labels, predictor.defects
        inspector = None if defects is None else Inspector(known, defects)
        wrong: list[tuple[Item, Mistake]] = []
        spelling = {identity(label): label for label in known}
        confusion: Counter[tuple[str, str]] = Counter()
        totals: Counter[str] = Counter()
        overconfidence = np.zeros(CONFIDENCE_BINS)
        for item, prediction in answers:
            if prediction.label is None:
                skipped.append(Skipped(item.path, str(prediction.problem)))
                continue
            truth = spelling.setdefault(identity(str(item.label)), str(item.label))
            predicted = inspector.judge(truth, prediction) if inspector else prediction.label
            if predicted != truth:
                wrong.append((item, Mistake(item.path, truth, predicted, prediction.confidence)))
            confusion[truth, predicted] += 1
            totals[truth] += 1
            level = min(int(prediction.confidence * CONFIDENCE_BINS), CONFIDENCE_BINS - 1)
            overconfidence[level] += prediction.confidence - (truth == predicted)
        if not totals:
            raise nothing_usable(skipped)
        wrong.sort(key=lambda pair: -pair[1].confidence)
        if sheet:
            tiles = [(item, _caption(mistake)) for item, mistake in wrong[:MOST_TILES]]
            how, memory = predictor.preprocessing, predictor.compute.decoding
            draw_sheet(sheet, tiles, how, memory, total=len(wrong))
        return cls(
            accuracy=sum(confusion[label, label] for label in totals) / totals.total(),
            images=totals.total(),
            per_class={label: confusion[label, label] / total for label, total in totals.items()},
            per_class_images=dict(totals),
            confusion=dict(confusion),
            calibration_error=float(np.abs(overconfidence).sum() / totals.total()),
            untaught=[] if inspector else sorted(set(totals) - set(known)),
            skipped=skipped,
            mistakes=[mistake for _, mistake in wrong],
            inspection=inspector.summary() if inspector else None,
        )

    def most_confused(self, limit: int = 10) -> list[tuple[str, str, int]]:
        """(true label, predicted label, images), the most frequent mistake first."""
        mistakes = [
            (*pair, images) for pair, images in self.confusion.items() if pair[0] != pair[1]
        ]
        return sorted(mistakes, key=lambda mistake: -mistake[2])[:limit]

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw the confusion matrix, in the format that the file's extension names."""
        from edge_cl.evaluation.plots import draw_confusion

        draw_confusion(self.confusion, self.accuracy, Path(path))


def _caption(mistake: Mistake) -> list[str]:
    taken_for = f"said {mistake.predicted} ({mistake.confidence:.0%})"
    return [f"is {mistake.label}", taken_for, Path(mistake.path).name]
