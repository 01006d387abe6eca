"""Score taught images as if neither they nor the images like them had been taught."""

from typing import NamedTuple

import numpy as np

from edge_cl.classifier.discriminant import Discriminant, floored_spread
from edge_cl.classifier.statistics import Statistics

SAMPLE_CAPACITY = 512
FOLDS_A_CLASS, FEWEST_FOLDS = 3, 16


class OutOfFold(NamedTuple):
    scores: np.ndarray  # (images, classes)
    labels: np.ndarray
    folds: np.ndarray

    @property
    def is_right(self) -> np.ndarray:
        return self.scores.argmax(1) == self.labels


def scene_folds(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Cluster by Ward's rule, whatever the label, so that near-duplicates share a fold.

    Random folds would test each frame of a video on its neighbours, and flatter the model.
    """
    folds, sizes = np.arange(len(labels)), np.ones(len(labels), np.float32)
    merges = len(labels) - max(FEWEST_FOLDS, FOLDS_A_CLASS * len(np.unique(labels)))
    if merges <= 0:
        return folds
    standard = features - features.mean(0, np.float32)
    standard /= floored_spread(np.einsum("if,if->f", standard, standard) / len(standard))
    products = standard @ standard.T
    costs = products.diagonal() + products.diagonal()[:, None] - 2 * products
    np.fill_diagonal(costs, np.inf)
    nearest, rows = costs.argmin(1), folds.copy()
    for _ in range(merges):
        kept = costs[rows, nearest].argmin()
        gone = nearest[kept]
        # The Lance-Williams update.
        joined = (sizes + sizes[kept]) * costs[kept] + (sizes + sizes[gone]) * costs[gone]
        joined = (joined - sizes * costs[kept, gone]) / (sizes + sizes[kept] + sizes[gone])
        costs[kept] = costs[:, kept] = joined
        costs[gone] = costs[:, gone] = np.inf
        sizes[kept] += sizes[gone]
        folds[folds == gone] = kept
        stale = (nearest == kept) | (nearest == gone)
        nearest[stale] = costs[stale].argmin(1)
    return folds


def out_of_fold(
    discriminant: Discriminant,
    statistics: Statistics,
    features: np.ndarray,
    labels: np.ndarray,
    *foldings: np.ndarray,
) -> list[OutOfFold]:
    """Take each fold out of the means and the covariance by Woodbury's identity, and score it.

    The images must be in `statistics`. One whose fold holds its whole class stays in, unscored.
    There is a result for each way of folding, all of the same images.
    """
    linear, counts = discriminant.linear, statistics.counts
    residuals = statistics.means[labels]
    np.subtract(features, residuals, out=residuals)
    blocks = np.array_split(residuals, 4)  # A quarter of the memory.
    gram = np.hstack([residuals @ discriminant.whitened(block) for block in blocks], dtype=float)
    toward_means = residuals @ linear.weights
    in_fold = toward_means + linear.scores(statistics.means)[labels]
    in_fold -= discriminant.small_sample_correction(counts)

    def scored(folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, is_scored = in_fold.copy(), np.zeros(len(labels), bool)
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            left = counts - np.bincount(labels[rows], minlength=len(counts))
            rows, left = rows[left[labels[rows]] > 0], np.where(left > 0, left, counts)
            belongs = labels[rows, None] == np.arange(len(counts))
            pull = belongs / left  # Each mean moves back by this share of each residual.
            within, before = gram[np.ix_(rows, rows)], toward_means[rows]
            after, toward_images = before - within @ pull, within + before[:, labels[rows]]
            removed = np.linalg.inv(np.eye(len(rows)) + pull @ belongs.T) / discriminant.image_share
            update = np.linalg.solve(removed - within, after)
            lengthening = (after * update - pull * (before + after)).sum(0)
            scores[rows] += toward_images.T @ (update - pull) - lengthening / 2
            scores[rows] += discriminant.small_sample_correction(left)
            is_scored[rows] = True
        return scores, is_scored

    results, masks = zip(*map(scored, foldings), strict=True)
    kept = np.all(masks, 0)
    pairs = zip(results, foldings, strict=True)
    return [OutOfFold(scores[kept], labels[kept], folds[kept]) for scores, folds in pairs]
