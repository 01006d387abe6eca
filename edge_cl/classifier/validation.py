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


class Validated(NamedTuple):
    blend: Blend
    grid_share: float
    boost: np.ndarray  # A further bias for each class.
    inverse_temperature: float
    folds: np.ndarray
    # The sample, scored by the whole model without each fold. If it is only a part of the images,
    # the rest of a fold's scenes still help there, so `alone` has it scored by itself too.
    tested: OutOfFold
    alone: "Alone | None"

    def accuracy(self, gain: float) -> np.ndarray:
        """Of each class on new images, or NaN where too few were tested. `gain` is the top's."""
        classes, tested = len(self.boost), self.tested
        right = _right_by_class(tested._replace(scores=tested.scores + self.boost), classes)
        images = np.bincount(tested.labels, minlength=classes)
        if self.alone:
            helped = self.alone.helped_by_own_scene(classes)
            telling = np.clip(helped.sum() / max(images.sum(), 1) / TELLING_LOSS, 0, 1)
            right = (right - telling * helped).clip(0, images)
        wrong = images - right
        right = right + wrong * min(gain * images.sum() / max(wrong.sum(), 1), 0.5)
        overall = right.sum() / max(images.sum(), 1)
        estimate = (right + TYPICAL_IMAGES * overall) / (images + TYPICAL_IMAGES + WRONG_IMAGES)
        return np.where((images >= FEWEST_TO_ESTIMATE) & (classes > 1), estimate, np.nan)


class Alone(NamedTuple):
    classes: np.ndarray  # The ids of those in the sample. The labels below count among these.
    by_scene: OutOfFold
    by_image: OutOfFold
    gram: np.ndarray
    correction: np.ndarray

    def helped_by_own_scene(self, classes: int) -> np.ndarray:
        """How many images of each class are right only while their scene has been taught."""
        helped, count = np.zeros(classes), len(self.classes)
        helped[self.classes] = _right_by_class(self.by_image, count)
        helped[self.classes] -= _right_by_class(self.by_scene, count)
        return helped


def validate(statistics: Statistics, sample: Samples) -> Validated:
    """`sample` has some of the images in `statistics`."""
    features = sample.get("features", statistics.means[:0])
    labels, spans = sample.get("label", np.empty(0, int)), statistics.spans
    folds = scene_folds(features[:, spans[-1]], labels)
    alone, ceiling = None, np.inf
    if len(np.unique(labels)) < len(labels) < statistics.counts.sum():
        by_block = [_among_themselves(features[:, span], labels, folds) for span in spans]
        shares = _shares([each.by_scene for each in by_block])
        alone = by_block[0]._replace(
            by_scene=_mixed([each.by_scene for each in by_block], shares),
            by_image=_mixed([each.by_image for each in by_block], shares),
            gram=np.average([each.gram for each in by_block], 0, shares),
            correction=np.average([each.correction for each in by_block], 0, shares),
        )
        ceiling = calibration.inverse_temperature(alone.by_scene)
        blend = Blend(statistics, shares)
        tested = scored_without(blend, statistics, features, labels, folds)
    else:
        blend = Blend(statistics, [1.0] * len(spans))
        each = _by_part(blend, statistics, features, labels, folds)
        shares = _shares(each)
        blend.reshare(statistics, shares)
        tested = _mixed(each, shares)
    correction = blend.small_sample_correction(statistics.counts)
    boost = calibration.correction_boost(tested, correction)
    fitted = calibration.inverse_temperature(tested._replace(scores=tested.scores + boost))
    return Validated(blend, 1 - shares[-1], boost, min(fitted, ceiling), folds, tested, alone)


def scored_without(
    blend: Blend,
    statistics: Statistics,
    features: np.ndarray,
    labels: np.ndarray,
    folds: np.ndarray,
) -> OutOfFold:
    """Score these images of `statistics`, each by the blend as it would be without its fold."""
    each = _by_part(blend, statistics, features, labels, folds)
    return _mixed(each, [part.share for part in blend.parts])


def _by_part(
    blend: Blend,
    statistics: Statistics,
    features: np.ndarray,
    labels: np.ndarray,
    folds: np.ndarray,
) -> list[OutOfFold]:
    return [
        out_of_fold(discriminant, statistics.block(span), features[:, span], labels, folds)[0]
        for span, _, discriminant in blend.parts
    ]


def _among_themselves(features: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> Alone:
    classes, labels = np.unique(labels, return_inverse=True)
    statistics = Statistics.of(features, labels)
    discriminant, statistics = Discriminant(statistics), statistics.means_only()
    singly = np.arange(len(labels))
    by_scene, by_image = out_of_fold(discriminant, statistics, features, labels, folds, singly)
    gram = gram_of(discriminant.linear, statistics.means)
    correction = discriminant.small_sample_correction(statistics.counts)
    return Alone(classes, by_scene, by_image, gram, correction)


def _shares(by_block: list[OutOfFold]) -> list[float]:
    if len(by_block) == 1:
        return [1.0]
    grid = calibration.grid_share(*by_block)
    return [grid, 1 - grid]


def _mixed(each: list[OutOfFold], shares: list[float]) -> OutOfFold:
    scores = [np.float32(share) * part.scores for part, share in zip(each, shares, strict=True)]
    return each[0]._replace(scores=np.sum(scores, 0))


def _right_by_class(tested: OutOfFold, classes: int) -> np.ndarray:
    is_right = tested.scores.argmax(1) == tested.labels
    return np.bincount(tested.labels[is_right], minlength=classes)
