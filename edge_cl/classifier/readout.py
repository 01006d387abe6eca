"""The solved classifier: from the networks' outputs, side by side, to an answer."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from edge_cl.classifier.calibration import log_softmax
from edge_cl.classifier.discriminant import Linear
from edge_cl.classifier.novelty import STEEPNESS, lifted, unit
from edge_cl.errors import EdgeCLError
from edge_cl.samples import Samples

absent = partial(np.empty, 0, np.float32)


class Columns(NamedTuple):
    """What the read-out holds for each class and sub-prototype."""

    weights: np.ndarray
    bias: np.ndarray
    prototypes: np.ndarray
    centres: np.ndarray
    centre_bias: np.ndarray


@dataclass
class Readout:
    """Each class has a column, in order. The sub-prototypes follow."""

    weights: np.ndarray  # (inputs, columns), to calibrated logits
    bias: np.ndarray
    classes: np.ndarray  # Of each column.
    prototypes: np.ndarray  # (compared inputs, columns)
    first_compared: np.ndarray  # One number: where those inputs start.
    # From the features to a place among the class means, and from that to its distances.
    # Empty where the cosine alone says what is familiar.
    axes: np.ndarray = field(default_factory=absent)
    origin: np.ndarray = field(default_factory=absent)
    centres: np.ndarray = field(default_factory=absent)
    centre_bias: np.ndarray = field(default_factory=absent)

    def __post_init__(self) -> None:
        # Every learnt number flows into the read-out, so this keeps a diverged state off the disk.
        if not all(np.isfinite(part).all() for part in vars(self).values()):
            raise EdgeCLError(
                "Training diverged, so this lesson was not saved. Teach it again with another "
                "--seed."
            )

    @property
    def compared(self) -> slice:
        return slice(int(self.first_compared), int(self.first_compared) + len(self.prototypes))

    def reads_top(self, features: int) -> bool:
        return len(self.weights) > features

    def set_column(self, class_id: int, column: Columns) -> None:
        """The class may be the next new one."""
        is_new = class_id > self.classes.max()
        for name, values in column._asdict().items():
            if values.size:
                if is_new:
                    setattr(self, name, np.insert(getattr(self, name), class_id, 0, -1))
                getattr(self, name)[..., [class_id]] = values
        if is_new:
            self.classes = np.insert(self.classes, class_id, class_id)

    def answer(self, inputs: np.ndarray) -> Samples:
        logits = inputs[:, : len(self.weights)] @ self.weights + self.bias
        by_column = np.exp(log_softmax(logits.astype(np.float64)))
        return {
            "probabilities": np.stack([np.bincount(self.classes, row) for row in by_column]),
            "familiarity": self._familiarity(inputs),
        }

    def _familiarity(self, inputs: np.ndarray) -> np.ndarray:
        cosine = (unit(inputs[:, self.compared]) @ self.prototypes).max(1)
        if not self.axes.size:
            return cosine
        places = Linear(self.axes, self.origin).scores(inputs[:, : len(self.axes)])
        # Squared, as a share of its limit.
        distance = Linear(self.centres, self.centre_bias).scores(lifted(places)).min(1)
        return np.minimum(cosine.clip(0) ** STEEPNESS, 2 / (1 + distance.clip(0)))
