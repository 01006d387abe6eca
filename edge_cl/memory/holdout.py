"""A small class-balanced sample that the top never trains on, for calibrating the read-out."""

import numpy as np

from edge_cl.memory.reservoir import Reservoir
from edge_cl.rows import Rows, take
from edge_cl.store.snapshot import Snapshot

CAPACITY = 256
FIRST, EVERY = 4, 8  # The 4th image of a class is a candidate, and then every 8th.
SKETCH_WIDTH, SKETCHES_KEPT = 32, 4096
TWIN_DISTANCE = 0.1  # As a share of the features' length.


class Holdout(Reservoir):
    """A sample with a near-identical twin outside would flatter the model, so it is left out."""

    def __init__(self) -> None:
        super().__init__("holdout", CAPACITY)
        self._recent = np.empty((0, SKETCH_WIDTH), np.float32)

    def withhold(self, new: Rows, place_in_class: np.ndarray) -> np.ndarray:
        """Admit some of `new`, and return the mask of those."""
        sketches = _sketch(new["features"])
        if self.used:
            self.remove(_twins(self.rows["sketch"], self.rows["features"], sketches) > 0)
        self._recent = np.concatenate([self._recent, sketches])[-SKETCHES_KEPT:]
        candidates = np.flatnonzero(place_in_class % EVERY == FIRST)
        # Each candidate finds itself among the recent ones.
        candidates = candidates[
            _twins(sketches[candidates], new["features"][candidates], self._recent) <= 1
        ]
        admitted, _ = self.offer(take(new | {"sketch": sketches}, candidates))
        return np.isin(np.arange(len(sketches)), candidates[admitted])

    def save(self, snapshot: Snapshot) -> None:
        super().save(snapshot)
        snapshot.write_arrays("sketches", {"recent": self._recent})

    def load(self, snapshot: Snapshot) -> None:
        super().load(snapshot)
        self._recent = snapshot.read_arrays("sketches")["recent"]


def _sketch(features: np.ndarray) -> np.ndarray:
    """A count sketch: a few numbers that roughly keep the distances between features."""
    padded = np.pad(features, ((0, 0), (0, -features.shape[1] % (2 * SKETCH_WIDTH))))
    halves = padded.reshape(len(features), -1, 2, SKETCH_WIDTH).sum(1)
    return halves[:, 0] - halves[:, 1]


def _twins(sketches: np.ndarray, features: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How many of `others` are near-identical to each sketch."""
    squared = (sketches**2).sum(1)[:, None] + (others**2).sum(1) - 2 * sketches @ others.T
    return (squared <= TWIN_DISTANCE**2 * (features**2).sum(1)[:, None]).sum(1)
