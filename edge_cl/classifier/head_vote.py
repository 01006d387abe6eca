"""A trained top's read-out: its trained head and a discriminant on the buffer, voting together.

The head has seen the whole stream, and each image in many views. The discriminant knows a class
before any training, and has no bias toward recent ones.
"""

from typing import NamedTuple

import numpy as np

from edge_cl.classifier.discriminant import Discriminant, Linear, typical_gap
from edge_cl.classifier.novelty import unit
from edge_cl.classifier.statistics import Statistics


class Vote(NamedTuple):
    head: np.ndarray | None  # A row for each class, of zeros where training has not met it.
    shares: tuple[float, float]  # The head's, with the fewest and the most SLOTS_A_CLASS.
    trust: float  # From 0 to 1, as training goes on.


SLOTS_A_CLASS = 10, 50  # The fewer a class has, the less the discriminant knows.


class HeadAndDiscriminant(Discriminant):
    def __init__(self, statistics: Statistics, vote: Vote) -> None:
        self._share = self._gain = self._level = 0.0
        super().__init__(statistics)
        means, head = statistics.means, np.zeros_like(statistics.means)
        if vote.head is not None:
            head[: len(vote.head)] = vote.head
        met = head.any(1)
        if met.sum() > 1:
            scores = means[met] @ unit(head[met]).T
            share = float(np.interp(statistics.counts.mean(), SLOTS_A_CLASS, vote.shares))
            self._share = share * vote.trust
            self._gain = self._share / typical_gap(scores)
            self._level = float(np.median(scores.diagonal()))
            weights, bias = self._stand_ins(means)
            weights[:, met], bias[met] = unit(head[met]).T, 0
            self.linear = self._mixed(self.linear, Linear(weights, bias))

    def of(self, means: np.ndarray) -> Linear:
        return self._mixed(super().of(means), self._stand_ins(means))

    def small_sample_correction(self, images: np.ndarray) -> np.ndarray:
        return np.float32(1 - self._share) * super().small_sample_correction(images)

    def _stand_ins(self, means: np.ndarray) -> Linear:
        """Head rows for untrained classes, scaled to score their means as trained rows do."""
        rows = unit(means - self._centre)
        return Linear(rows.T, self._level - (rows * means).sum(1))

    def _mixed(self, discriminant: Linear, head: Linear) -> Linear:
        parts = zip(discriminant.times(1 - self._share), head.times(self._gain), strict=True)
        return Linear(*(ours + theirs for ours, theirs in parts))
