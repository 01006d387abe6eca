"""How well a model that inspects tells defects from good parts."""

from array import array
from dataclasses import dataclass

import numpy as np

from edge_cl.catalogue import DEFECT_LABEL, GOOD_LABEL
from edge_cl.model.predictor import Prediction
from edge_cl.sources.labels import identity


@dataclass(frozen=True)
class Inspection:
    """A figure is None without the images that it needs."""

    auroc: float | None  # How often a defect is less familiar than a good part.
    caught: float | None  # The share of the defects that are unknown...
    false_alarms: float | None  # ...and that of the good images.
    good_images: int
    defect_images: int


class Inspector:
    """An image is good if its label is a product's or `good`. Any other label is a defect."""

    def __init__(self, labels: list[str], defects: list[str]) -> None:
        self._taught, self._defects = set(labels), set(defects)
        self._good, self._bad = array("f"), array("f")

    def judge(self, truth: str, prediction: Prediction) -> str:
        """Count the image. Return what it was taken for, which is `truth` if that is right."""
        is_taught, label = truth in self._taught, str(prediction.label)
        is_good = truth not in self._defects if is_taught else identity(truth) == GOOD_LABEL
        (self._good if is_good else self._bad).append(prediction.familiarity)
        if not is_taught and is_good != prediction.unknown:
            return truth  # The model cannot know that name.
        if prediction.unknown and label not in self._defects:
            return truth if identity(truth) == DEFECT_LABEL else DEFECT_LABEL
        return label

    def summary(self) -> Inspection:
        good, bad = np.sort(self._good), np.array(self._bad)
        auroc = None
        if len(good) and len(bad):  # Ties count half.
            below = (good.searchsorted(bad, "left") + good.searchsorted(bad, "right")) / 2
            auroc = float(1 - below.mean() / len(good))
        caught, false_alarms = (
            float((each < 1).mean()) if len(each) else None for each in (bad, good)
        )
        return Inspection(auroc, caught, false_alarms, len(good), len(bad))
