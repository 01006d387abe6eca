"""Streaming linear discriminant analysis: class means and one shared covariance."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np

STRIP = 256
VARIANCE_FLOOR = 0.1  # As a share of the median; keeps nearly constant features from dominating.
LEAST_SHRINKAGE, MOST_SHRINKAGE = 0.01, 0.5


class Linear(NamedTuple):
    weights: np.ndarray  # (features, classes)
    bias: np.ndarray

    def scores(self, features: np.ndarray) -> np.ndarray:
        return features @ self.weights + self.bias


class Statistics:
    """Raw counts, means and within-class scatter. They add up, in any order."""

    def __init__(self, width: int) -> None:
        self.counts = np.zeros(0, np.int64)
        self.means = np.zeros((0, width), np.float32)
        # The scatter is symmetric, so each strip of rows is kept from the diagonal onward.
        self._strips = {
            start: np.zeros((min(STRIP, width - start), width - start), np.float32)
            for start in range(0, width, STRIP)
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Statistics":
        statistics = cls(arrays["means"].shape[1])
        statistics.counts, statistics.means = arrays["counts"], arrays["means"]
        statistics._strips = {start: arrays[f"scatter/{start}"] for start in statistics._strips}
        return statistics

    def to_arrays(self) -> dict[str, np.ndarray]:
        strips = {f"scatter/{start}": strip for start, strip in self._strips.items()}
        return {"counts": self.counts, "means": self.means, **strips}

    def add(self, features: np.ndarray, labels: np.ndarray) -> None:
        if (new_classes := int(labels.max()) + 1 - len(self.counts)) > 0:
            self.counts = np.pad(self.counts, (0, new_classes))
            self.means = np.pad(self.means, ((0, new_classes), (0, 0)))
        self._update(features, labels, 1)

    def without(self, features: np.ndarray, labels: np.ndarray) -> "Statistics":
        """As if these samples had never been added. Each class must keep at least one."""
        rest = deepcopy(self)
        rest._update(features, labels, -1)
        return rest

    def scatter(self) -> np.ndarray:
        width = self.means.shape[1]
        matrix = np.empty((width, width), np.float32)
        for start, strip in self._strips.items():
            matrix[start:, start : start + STRIP] = strip.T
            matrix[start : start + STRIP, start:] = strip
        return matrix

    def solve(self) -> Linear:
        """All classes are equally likely a priori.

        Scores are scaled so that a class's mean typically beats its nearest rival by 1. On that
        scale one sharpness suits most data, however many images and classes there are.
        """
        width, images = self.means.shape[1], int(self.counts.sum())
        freedom = images - len(self.counts)
        centre = self.means.mean(0)
        offsets = self.means - centre
        covariance = self.scatter()
        between = self.counts @ np.square(offsets - self.counts @ offsets / images)
        variance = (np.maximum(covariance.diagonal(), 0) + between) / images
        spread = np.sqrt(variance + VARIANCE_FLOOR * np.median(variance) + 1e-12).astype(np.float32)
        shrinkage = float(np.clip(width / (width + 4 * freedom), LEAST_SHRINKAGE, MOST_SHRINKAGE))
        covariance *= (1 - shrinkage) / max(freedom, 1) / spread
        covariance /= spread[:, None]
        covariance.flat[:: width + 1] += shrinkage
        weights = _solve_in_place(covariance, (offsets / spread).T) / spread[:, None]
        at_means = offsets @ weights
        bias = -0.5 * at_means.diagonal()
        gap = _typical_gap(at_means + bias)
        return Linear(weights / gap, (bias - centre @ weights) / gap)

    def _update(self, features: np.ndarray, labels: np.ndarray, sign: int) -> None:
        """Chan's pairwise update, which never subtracts two large sums."""
        classes, member, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        averaging = (member == np.arange(len(classes))[:, None]) / sizes[:, None]
        batch_means = averaging.astype(np.float32) @ features
        shifts = batch_means - self.means[classes]
        before = self.counts[classes]
        after = before + sign * sizes
        self.counts[classes] = after
        self.means[classes] += shifts * (sign * sizes / after)[:, None]
        shifts *= np.sqrt(before * sizes / after)[:, None]
        deviations = np.concatenate([features - batch_means[member], shifts])
        for start, strip in self._strips.items():
            strip += (sign * deviations[:, start : start + STRIP]).T @ deviations[:, start:]


def _solve_in_place(matrix: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Block elimination of a positive-definite matrix, which it overwrites.

    `np.linalg.solve` would make two double-precision copies: the largest allocation in learning.
    """
    solution = np.array(targets, order="C")
    blocks = [slice(start, start + STRIP) for start in range(0, len(matrix), STRIP)]
    for index, block in enumerate(blocks):
        rest = slice(block.stop, None)
        inverse = np.linalg.inv(matrix[block, block])
        factors = inverse @ matrix[block, rest]
        for lower in blocks[index + 1 :]:
            coupling = matrix[block, lower].T
            matrix[lower, lower.start :] -= coupling @ factors[:, lower.start - block.stop :]
        solution[rest] -= factors.T @ solution[block]
        solution[block] = inverse @ solution[block]
        matrix[block, rest] = factors
    for block in reversed(blocks):
        solution[block] -= matrix[block, block.stop :] @ solution[block.stop :]
    return solution


def _typical_gap(scores: np.ndarray) -> float:
    gaps = scores.diagonal()[:, None] - scores
    np.fill_diagonal(gaps, np.inf)
    nearest = gaps.min(1)
    nearest = nearest[np.isfinite(nearest) & (nearest > 0)]
    return float(np.median(nearest)) if len(nearest) else 1.0
