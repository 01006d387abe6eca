"""Linear discriminant analysis, solved from streamed statistics."""

from typing import NamedTuple

import numpy as np

from edge_cl.classifier.factors import Factors
from edge_cl.classifier.statistics import Statistics, Strips, covered

VARIANCE_FLOOR = 0.1  # As a share of the median; keeps nearly constant features from dominating.
# The least is well above 0, because many alike frames say no more than a few of them.
LEAST_SHRINKAGE, MOST_SHRINKAGE = 0.1, 0.5
ABSENT_LOGIT = -1e4
TRACE_PROBES = 32
PRIOR_IMAGES = 0.7  # Tempers the small-sample correction for a class of one or two images.
HARMLESS_EIGENVALUE = 0.01  # How far below 0 rounding may take the standardised covariance.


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
    the temperature is alike for most data, however many images and classes there are.
    """

    def __init__(self, statistics: Statistics) -> None:
        means, counts = statistics.means, statistics.counts
        width, freedom = means.shape[1], max(counts.sum() - len(means), 0)
        shrinkage = float(np.clip(width / (width + 4 * freedom), LEAST_SHRINKAGE, MOST_SHRINKAGE))
        gain = float((1 - shrinkage) * counts.sum() / max(freedom, 1))
        self._spread = _spread(statistics)
        covariance = _covariance(statistics, self._spread, gain, shrinkage)
        trace = float(_diagonal(covariance).sum(dtype=float)) - width * shrinkage
        self.factors, self._centre, self._gap = Factors(covariance), means.mean(0), 1.0
        unscaled = self.of(means)
        self._gap = typical_gap(unscaled.scores(means))
        self._noise = self._typical_distance(shrinkage, trace, freedom) / 2 / self._gap
        weights, bias = unscaled.times(1 / self._gap)
        self.linear = Linear(weights, bias + self.small_sample_correction(counts))
        # What one image adds to the covariance, on the scale of `whitened`.
        self.image_share = gain * self._gap / statistics.pooled_mass

    def small_sample_correction(self, images: np.ndarray) -> np.ndarray:
        """A mean of few images is noisy, and so lies further from every new image, its own too.

        Added to its score, this cancels that, and a new class holds its own beside old ones.
        """
        return (self._noise / (images + PRIOR_IMAGES)).astype(np.float32)

    def of(self, means: np.ndarray) -> Linear:
        """The uncorrected scores of classes with these means, under the same covariance."""
        offsets = means - self._centre
        weights = self.whitened(offsets)
        return Linear(weights, -np.einsum("cf,fc->c", self._centre + offsets / 2, weights))

    def whitened(self, vectors: np.ndarray) -> np.ndarray:
        """The inverse covariance times each row, as columns, on the scale of the scores."""
        columns = self.factors.solve((vectors / self._spread).T)
        columns /= (self._spread * np.float32(self._gap))[:, None]
        return columns

    def _typical_distance(self, shrinkage: float, trace: float, freedom: float) -> float:
        """Squared, of a new image from its class's true mean, by generalised cross-validation."""
        width = len(self._spread)
        probes = np.random.default_rng(0).choice([-1, 1], (width, TRACE_PROBES))
        fitted = max(width - shrinkage * (probes * self.factors.solve(probes)).sum(0).mean(), 0)
        unfitted = max(1 - fitted / max(freedom, 1), 1e-3)
        return float(min(fitted / unfitted, max(trace, 0) / shrinkage) / (1 - shrinkage))


def clip_negative_eigenvalues(statistics: Statistics) -> None:
    """Subtracting what a scatter does not hold in full would make classes swap.

    Format 1 scaled its scatters down, and a merge without digests can subtract an image twice.
    """
    statistics.may_be_indefinite = False
    for block in map(statistics.block, statistics.spans):
        spread = _spread(block)
        try:
            Factors(_covariance(block, spread, 1, HARMLESS_EIGENVALUE))
        except np.linalg.LinAlgError:
            values, vectors = np.linalg.eigh(block.scatter() / spread / spread[:, None])
            vectors *= spread[:, None] * np.sqrt(values.clip(0))
            block.replace_scatter(vectors @ vectors.T)


def floored_spread(variance: np.ndarray) -> np.ndarray:
    return np.sqrt(variance + VARIANCE_FLOOR * np.median(variance) + 1e-12).astype(np.float32)


def _spread(statistics: Statistics) -> np.ndarray:
    """Each feature's, within and between the classes."""
    means, shares = statistics.means, statistics.mass / statistics.mass.sum()
    between = shares @ np.square(means - (shares @ means).astype(np.float32))
    return floored_spread(_diagonal(statistics.strips).clip(0) / statistics.pooled_mass + between)


def _covariance(statistics: Statistics, spread: np.ndarray, gain: float, ridge: float) -> Strips:
    """Within classes, in units of `spread`, times `gain`, and with `ridge` on its diagonal."""
    strips, scale = {}, np.float32(gain / statistics.pooled_mass) / spread
    for start, scatter in statistics.strips.items():
        rows, columns = covered(start, scatter)
        strips[start] = scatter * scale[columns]
        strips[start] /= spread[rows, None]
        strips[start][np.diag_indices(len(scatter))] += ridge
    return strips


def _diagonal(strips: Strips) -> np.ndarray:
    return np.concatenate([strips[start].diagonal() for start in sorted(strips)])


def margins(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """By how much each row's own class beats its best rival."""
    rows, rivals = np.arange(len(labels)), scores.copy()
    rivals[rows, labels] = -np.inf
    return scores[rows, labels] - rivals.max(1)


def typical_gap(scores: np.ndarray) -> float:
    nearest = margins(scores, np.arange(len(scores)))
    nearest = nearest[np.isfinite(nearest) & (nearest > 0)]
    return float(np.median(nearest)) if len(nearest) else 1.0
