"""How much an image is like anything taught. There are two tests, and it must pass both.

Its cosine to the nearest mean catches another kind of scene. Its distance from the nearest mean,
along just the directions that tell the classes apart, catches a look-alike of an untaught class:
that is the relative Mahalanobis distance (Ren and others, 2021) in a low-rank form.
"""

import numpy as np

from edge_cl.classifier.discriminant import Linear
from edge_cl.classifier.statistics import ENERGY, Statistics

FAMILIAR_SHARE = 0.8  # Of the cosine that a new image of the class would usually have.
# With few images, the class is taken to be as varied as one of everyday objects.
PRIOR_LIKENESS, PRIOR_IMAGES = 0.5, 2
LEAST_LIKENESS = 0.05
# The cosine's ratio is raised to this power, so that it decides only near its own threshold.
STEEPNESS = 8
MOST_DIRECTIONS, LEAST_SPREAD = 256, 0.01
MOST_LEEWAY, LEEWAY_POWER = 4, 0.75


def gram_of(linear: Linear, means: np.ndarray) -> np.ndarray:
    """The products of the centred class means, under the discriminant that has these weights."""
    return (means - means.mean(0)) @ linear.weights


def axes_of(gram: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh((gram + gram.T).astype(float) / 2)
    kept = np.flatnonzero(values > LEAST_SPREAD)[-MOST_DIRECTIONS:]
    return (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)


def leeways(gram: np.ndarray) -> np.ndarray:
    """How far an image may lie from each class, against the usual: less where a rival is close."""
    apart = gram.diagonal() + gram.diagonal()[:, None] - 2 * gram
    np.fill_diagonal(apart, np.inf)
    nearest = apart.min(1).clip(LEAST_SPREAD, 1 / LEAST_SPREAD)
    return (nearest / np.median(nearest)).clip(1 / MOST_LEEWAY, MOST_LEEWAY) ** LEEWAY_POWER


def squared_distances(scores: np.ndarray, gram: np.ndarray, correction: np.ndarray) -> np.ndarray:
    """From the nearest mean, of images with these scores. The scores include `correction`."""
    axes, products = axes_of(gram), scores - correction + gram.diagonal() / 2
    from_each = distances_from(gram @ axes, correction - correction.min(), leeways(gram))
    return from_each.scores(lifted(products @ axes)).min(1)


def lifted(places: np.ndarray) -> np.ndarray:
    """With their squared length as one more coordinate, which makes squared distances linear."""
    return np.hstack([places, np.square(places).sum(1, keepdims=True)])


def distances_from(centres: np.ndarray, correction: np.ndarray, leeway: np.ndarray) -> Linear:
    """Of lifted places: squared, less twice the correction, and as a share of the leeway."""
    weights = np.vstack([-2 * centres.T, np.ones_like(leeway)])
    return Linear(weights / leeway, (np.square(centres).sum(1) - 2 * correction) / leeway)


def prototypes(statistics: Statistics, means: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A column for each mean. A unit vector is familiar if its product with one reaches 1."""
    tail, images = statistics.tail, statistics.counts[labels]
    energy = statistics.tallies[labels, ENERGY] / np.maximum(statistics.mass[labels], 1e-12)
    coherence = np.square(statistics.means[labels, -tail:]).sum(1) / np.maximum(energy, 1e-12)
    images = np.maximum(images, 1)
    # The mean cosine between two images of the class, and between a new one and their mean.
    likeness = (images * coherence - 1 + PRIOR_IMAGES * PRIOR_LIKENESS) / (
        images - 1 + PRIOR_IMAGES
    )
    likeness = likeness.clip(LEAST_LIKENESS, 1)
    usual = likeness / np.sqrt((1 + (images - 1) * likeness) / images)
    return (unit(means[:, -tail:]).T / (FAMILIAR_SHARE * usual)).astype(np.float32)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
