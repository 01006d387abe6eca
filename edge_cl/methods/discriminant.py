"""Linear discriminant analysis, solved from streamed statistics."""

from typing import NamedTuple

import numpy as np

from edge_cl.methods.statistics import STRIP, Statistics

VARIANCE_FLOOR = 0.1  # As a share of the median; keeps nearly constant features from dominating.
LEAST_SHRINKAGE, MOST_SHRINKAGE = 0.01, 0.5
ABSENT_LOGIT = -1e4
TRACE_PROBES = 32
PRIOR_IMAGES = 0.7  # Tempers the allowance for a class of one or two images.


class Linear(NamedTuple):
    weights: np.ndarray  # (features, classes)
    bias: np.ndarray

    def scores(self, features: np.ndarray) -> np.ndarray:
        return features @ self.weights + self.bias

    def times(self, factor: float) -> "Linear":
        return Linear(np.float32(factor) * self.weights, np.float32(factor) * self.bias)


class Discriminant:
    """All classes are equally likely a priori.

    Scores are scaled so that a class's mean typically beats its nearest rival by 1. On that scale
    one sharpness suits most data, however many images and classes there are.
    """

    def __init__(self, statistics: Statistics) -> None:
        means, mass = statistics.means, statistics.mass
        width, total, distinct = means.shape[1], max(mass.sum(), 0.1), statistics.distinct.sum()
        freedom = max(distinct - len(means), 0)
        self._centre = means.mean(0)
        offsets = means - self._centre
        covariance = statistics.scatter()
        between = mass @ np.square(offsets - mass @ offsets / total)
        variance = (np.maximum(covariance.diagonal(), 0) + between) / total
        spread = np.sqrt(variance + VARIANCE_FLOOR * np.median(variance) + 1e-12).astype(np.float32)
        shrinkage = float(np.clip(width / (width + 4 * freedom), LEAST_SHRINKAGE, MOST_SHRINKAGE))
        covariance *= float((1 - shrinkage) * distinct / total / max(freedom, 1)) / spread
        covariance /= spread[:, None]
        trace = float(covariance.trace())
        covariance.flat[:: width + 1] += shrinkage
        self._spread, self._factors, self._gap = spread, Factors(covariance), 1.0
        unscaled = self.of(means)
        self._gap = typical_gap(unscaled.scores(means))
        self._noise = self._typical_distance(shrinkage, trace, total - len(means)) / 2 / self._gap
        weights, bias = unscaled.times(1 / self._gap)
        self.linear = Linear(weights, bias + self.allowance(mass))

    def allowance(self, images: np.ndarray) -> np.ndarray:
        """A mean of few images is noisy, and so lies further from every new image, its own too.

        Added to its score, this cancels that, and a new class holds its own beside old ones.
        """
        return (self._noise / (images + PRIOR_IMAGES)).astype(np.float32)

    def of(self, means: np.ndarray) -> Linear:
        """The scores of classes with these means, under the same covariance, before allowance."""
        offsets = means - self._centre
        weights = self._factors.solve((offsets / self._spread).T)
        weights /= (self._spread * np.float32(self._gap))[:, None]
        return Linear(weights, -np.einsum("cf,fc->c", self._centre + offsets / 2, weights))

    def _typical_distance(self, shrinkage: float, trace: float, freedom: float) -> float:
        """Squared, of a new image from its class's true mean, by generalised cross-validation."""
        width = len(self._spread)
        probes = np.random.default_rng(0).choice([-1, 1], (width, TRACE_PROBES))
        fitted = max(width - shrinkage * (probes * self._factors.solve(probes)).sum(0).mean(), 0)
        unfitted = max(1 - fitted / max(freedom, 1), 1e-3)
        return float(min(fitted / unfitted, trace / shrinkage) / (1 - shrinkage))


class Factors:
    """Block elimination of a positive-definite matrix, which it overwrites.

    `np.linalg.solve` would make two double-precision copies: the largest allocation in learning.
    """

    def __init__(self, matrix: np.ndarray) -> None:
        self._matrix = matrix
        self._blocks = [slice(start, start + STRIP) for start in range(0, len(matrix), STRIP)]
        for index, block in enumerate(self._blocks):
            matrix[block, block] = np.linalg.inv(matrix[block, block])
            factors = matrix[block, block] @ matrix[block, block.stop :]
            for lower in self._blocks[index + 1 :]:
                coupling = matrix[block, lower].T
                matrix[lower, lower.start :] -= coupling @ factors[:, lower.start - block.stop :]
            matrix[block, block.stop :] = factors

    def solve(self, targets: np.ndarray) -> np.ndarray:
        matrix, solution = self._matrix, np.array(targets, np.float32, order="C")
        for block in self._blocks:
            solution[block.stop :] -= matrix[block, block.stop :].T @ solution[block]
            solution[block] = matrix[block, block] @ solution[block]
        for block in reversed(self._blocks):
            solution[block] -= matrix[block, block.stop :] @ solution[block.stop :]
        return solution


def margins(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """By how much each row's own class beats its best rival."""
    rows, rivals = np.arange(len(labels)), scores.copy()
    rivals[rows, labels] = -np.inf
    return scores[rows, labels] - rivals.max(1)


def typical_gap(scores: np.ndarray) -> float:
    nearest = margins(scores, np.arange(len(scores)))
    nearest = nearest[np.isfinite(nearest) & (nearest > 0)]
    return float(np.median(nearest)) if len(nearest) else 1.0
