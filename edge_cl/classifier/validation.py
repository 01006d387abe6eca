"""Let the user's own images choose the frozen discriminant's free numbers, and mark it."""

from typing import NamedTuple

import numpy as np

from edge_cl.classifier import calibration
from edge_cl.classifier.blend import Blend
from edge_cl.classifier.cross_validation import OutOfFold, out_of_fold, scene_folds
from edge_cl.classifier.discriminant import Discriminant
from edge_cl.classifier.novelty import gram_of
from edge_cl.classifier.statistics import Statistics
from edge_cl.samples import Samples

FEWEST_TO_ESTIMATE = 4
# A class's few tested images are joined by this many at the overall accuracy, and by a part of a
# wrong one, so that five right answers do not read as perfection.
TYPICAL_IMAGES, WRONG_IMAGES = 2, 0.2
# A fold takes away an image's nearest neighbours, which costs a little even where no two images
# share a scene. So a loss of accuracy counts in full only from here on.
TELLING_LOSS = 0.2


class Trial(NamedTuple):
    """The sample's scores by one model, without each image's scene and without just that image."""

    by_scene: OutOfFold
    by_image: OutOfFold
    gram: np.ndarray
    correction: np.ndarray

    @property
    def scenes_matter(self) -> float:
        """From 0 to 1: how far the images are right only because their like were taught."""
        helped = self.by_image.is_right.sum() - self.by_scene.is_right.sum()
        return float(np.clip(helped / max(len(self.by_scene.labels), 1) / TELLING_LOSS, 0, 1))


class Validated(NamedTuple):
    blend: Blend
    grid_share: float
    boost: np.ndarray  # A further bias for each class.
    inverse_temperature: float
    folds: np.ndarray
    whole: Trial
    # If the sample is only a part of the images, the rest of a scene still helps in the whole
    # model. So this is a model of the sample alone, which numbers only the classes that it has.
    alone: Trial
    sampled_classes: np.ndarray

    def accuracy(self, gain: float) -> np.ndarray:
        """Of each class on new images, or NaN where too few were tested. `gain` is the top's."""
        classes, tested, alone = len(self.boost), self.whole.by_image, self.alone
        is_right = tested._replace(scores=tested.scores + self.boost).is_right
        images = np.bincount(tested.labels, minlength=classes)
        right = np.bincount(tested.labels, is_right, classes).astype(float)
        helped = alone.by_image.is_right.astype(float) - alone.by_scene.is_right
        helped = np.bincount(self.sampled_classes[alone.by_scene.labels], helped, classes)
        right = (right - alone.scenes_matter * helped).clip(0, images)
        wrong = images - right
        right += wrong * min(gain * images.sum() / max(wrong.sum(), 1), 0.5)
        overall = right.sum() / max(images.sum(), 1)
        estimate = (right + TYPICAL_IMAGES * overall) / (images + TYPICAL_IMAGES + WRONG_IMAGES)
        return np.where((images >= FEWEST_TO_ESTIMATE) & (classes > 1), estimate, np.nan)


def validate(statistics: Statistics, sample: Samples) -> Validated:
    """`sample` has some of the images in `statistics`."""
    features = sample.get("features", statistics.means[:0])
    labels, spans = sample.get("label", np.empty(0, int)), statistics.spans
    folds = scene_folds(features[:, spans[-1]], labels)

    def trials(blend: Blend) -> list[Trial]:
        return [
            _trial(discriminant, statistics.block(span), features[:, span], labels, folds)
            for span, _, discriminant in blend.parts
        ]

    classes, renumbered = np.unique(labels, return_inverse=True)
    if len(classes) < len(labels) < statistics.counts.sum():
        by_block = [_among_themselves(features[:, span], renumbered, folds) for span in spans]
        blend = Blend(statistics, shares := _shares(by_block))
        alone, whole = _mixed(by_block, shares), _mixed(trials(blend), blend.shares)
        ceiling = calibration.inverse_temperature(alone.by_scene)
    else:
        blend = Blend(statistics, [1.0] * len(spans))
        by_block, classes, ceiling = trials(blend), np.arange(len(statistics.means)), np.inf
        blend.reshare(statistics, shares := _shares(by_block))
        alone = whole = _mixed(by_block, shares)
    tested = whole.by_scene
    boost = calibration.correction_boost(tested, whole.correction)
    fitted = calibration.inverse_temperature(tested._replace(scores=tested.scores + boost))
    factor = min(fitted, ceiling)
    return Validated(blend, 1 - shares[-1], boost, factor, folds, whole, alone, classes)


def scored_without(
    blend: Blend,
    statistics: Statistics,
    features: np.ndarray,
    labels: np.ndarray,
    folds: np.ndarray,
) -> OutOfFold:
    """Score these images of `statistics`, each by the blend as it would be without its fold."""
    each = [
        out_of_fold(discriminant, statistics.block(span), features[:, span], labels, folds)[0]
        for span, _, discriminant in blend.parts
    ]
    return each[0]._replace(scores=_weighted([part.scores for part in each], blend.shares))


def _trial(
    discriminant: Discriminant,
    statistics: Statistics,
    features: np.ndarray,
    labels: np.ndarray,
    folds: np.ndarray,
) -> Trial:
    singly = np.arange(len(labels))
    by_scene, by_image = out_of_fold(discriminant, statistics, features, labels, folds, singly)
    gram = gram_of(discriminant.linear, statistics.means)
    return Trial(by_scene, by_image, gram, discriminant.small_sample_correction(statistics.counts))


def _among_themselves(features: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> Trial:
    statistics = Statistics.of(features, labels)
    discriminant, statistics = Discriminant(statistics), statistics.means_only()
    return _trial(discriminant, statistics, features, labels, folds)


def _shares(by_block: list[Trial]) -> list[float]:
    if len(by_block) == 1:
        return [1.0]
    grid = calibration.grid_share(*(trial.by_scene for trial in by_block))
    return [grid, 1 - grid]


def _mixed(trials: list[Trial], shares: list[float]) -> Trial:
    by_scene, by_image, grams, corrections = map(list, zip(*trials, strict=True))
    scene, image = (
        each[0]._replace(scores=_weighted([part.scores for part in each], shares))
        for each in (by_scene, by_image)
    )
    return Trial(scene, image, _weighted(grams, shares), _weighted(corrections, shares))


def _weighted(arrays: list[np.ndarray], shares: list[float]) -> np.ndarray:
    return np.tensordot(np.array(shares, np.float32), arrays, 1)
