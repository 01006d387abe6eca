"""Distances between the features of patches."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

ROWS_AT_ONCE = 256
VARIANCE_FLOOR, TINY = 0.05, 1e-4


@dataclass(frozen=True)
class Patches:
    """Stored patches, ready to be measured against. Distances are squared."""

    rows: np.ndarray
    metric: np.ndarray  # The weight of each channel.

    @classmethod
    def evened(cls, rows: np.ndarray) -> "Patches":
        """With a metric that evens out the channels, and leaves the usual one as it is."""
        rows = rows.astype(np.float32)
        variances = _variances(rows)
        variances += VARIANCE_FLOOR * np.median(variances) + TINY
        return cls(rows, np.exp(np.log(variances).mean()) / variances)

    @property
    def variance(self) -> float:
        return float(_variances(self.rows) @ self.metric) + TINY

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.einsum("ij,ij,j->i", self.rows, self.rows, self.metric)

    def distances(self, patches: np.ndarray) -> np.ndarray:
        """From each of `patches` to each row."""
        weighted = patches * self.metric
        distances = (-2 * weighted) @ self.rows.T
        distances += self.lengths
        distances += (weighted * patches).sum(1, keepdims=True)
        return distances

    def nearest(self, patches: np.ndarray) -> np.ndarray:
        """From each of `patches` to its nearest row."""
        strips = np.split(patches, range(ROWS_AT_ONCE, len(patches), ROWS_AT_ONCE))
        nearest = [self.distances(strip.astype(np.float32)).min(1) for strip in strips]
        return np.concatenate(nearest).clip(0)


def _variances(rows: np.ndarray) -> np.ndarray:
    return (np.einsum("ij,ij->j", rows, rows) / len(rows) - rows.mean(0) ** 2).clip(0)
