"""Fit the two tests of `novelty` to the user's images, so that a set share of new ones fails."""

from dataclasses import dataclass, field

import numpy as np

from edge_cl.classifier import novelty
from edge_cl.classifier.cross_validation import OutOfFold
from edge_cl.classifier.discriminant import Linear
from edge_cl.classifier.readout import absent
from edge_cl.classifier.statistics import Statistics
from edge_cl.classifier.validation import Trial, Validated
from edge_cl.samples import Samples
from edge_cl.settings import USUAL_REJECT_RATE

COSINE_PART = 0.25  # The most of the reject rate that the cosine may use, beside the distance.
# Squared distances, where the nearest class typically lies at 2. However alike the taught frames
# are, the light will change, and a frame that drifts less than halfway is still of its class.
LEAST_USUAL_LIMIT, UNTESTED_LIMIT = 0.4, 2.0
NO_PLACE = Linear(absent(), absent())
# Beyond the furthest tested image, the limit grows as this power of the rarity that is asked for.
TAIL_POWER = 0.25


@dataclass(frozen=True)
class Familiar:
    """What turns a mean into its columns for both tests. By default it is the usual cosine."""

    cosine_threshold: float = 1.0
    place: Linear = NO_PLACE  # Scaled so that the limit of the distance is 1.
    limit: float = 1.0
    least_correction: float = 0.0  # The limit allows for this much already.
    leeways: np.ndarray = field(default_factory=absent)  # By class.

    def prototypes(self, statistics: Statistics, means: np.ndarray, ids: np.ndarray) -> np.ndarray:
        return novelty.prototypes(statistics, means, ids) / np.float32(self.cosine_threshold)

    def centres(self, means: np.ndarray, ids: np.ndarray, correction: np.ndarray) -> Linear:
        if not self.place.weights.size:
            return self.place
        further = (correction - np.float32(self.least_correction)) / np.float32(self.limit)
        leeways = np.append(self.leeways, np.float32(1))[ids.clip(max=len(self.leeways))]
        return novelty.distances_from(self.place.scores(means), further, leeways)


def fit(statistics: Statistics, sample: Samples, validated: Validated, rate: float) -> Familiar:
    blend, cosines = validated.blend, _cosines(statistics, sample, validated.folds)
    axes = novelty.axes_of(validated.whole.gram)
    if not axes.size:  # One class, so the cosine has the whole rate, once it can be measured.
        return Familiar(float(np.quantile(cosines, rate)) if rate * len(cosines) >= 1 else 1.0)
    is_measured = COSINE_PART * rate * len(cosines) >= 1
    threshold = float(np.quantile(cosines, COSINE_PART * rate)) if is_measured else 1.0
    limit, correction = _limit(validated.whole, validated.alone, rate), validated.whole.correction
    weights = blend.linear.weights @ (axes / np.float32(limit**0.5))
    place = Linear(weights, -statistics.means.mean(0) @ weights)
    threshold = float(np.clip(threshold, novelty.LEAST_LIKENESS, 1))
    leeways = novelty.leeways(validated.whole.gram)
    return Familiar(threshold, place, limit, correction.min(), leeways)


def _limit(whole: Trial, alone: Trial, rate: float) -> float:
    def furthest(trial: Trial, tested: OutOfFold) -> float:
        distances = novelty.squared_distances(tested.scores, trial.gram, trial.correction)
        return float(np.quantile(distances, 1 - rate, method="higher"))

    if not (images := len(whole.by_image.labels)):
        return UNTESTED_LIMIT
    limit = furthest(whole, whole.by_image)
    if weight := alone.scenes_matter:
        # The whole model has seen the rest of each scene, and that of the sample has seen little.
        new_scene = furthest(alone, alone.by_scene)
        in_whole = furthest(whole, whole.by_scene) + new_scene - furthest(alone, alone.by_image)
        limit += weight**2 * max((new_scene + in_whole) / 2 - limit, 0)
    limit *= max(1 / (rate * (images + 1)), 1) ** TAIL_POWER
    return max(limit, LEAST_USUAL_LIMIT * min(USUAL_REJECT_RATE / rate, 1))


def _cosines(statistics: Statistics, sample: Samples, folds: np.ndarray) -> np.ndarray:
    """The usual cosine test of each sampled image, with its fold taken out of its class's mean."""
    if not len(folds):
        return absent()
    labels, counts = sample["label"], statistics.counts
    tails = sample["features"][:, -statistics.tail :].astype(np.float32)
    known = novelty.prototypes(statistics, statistics.means, np.arange(len(counts)))
    together = (folds[:, None] == folds) & (labels[:, None] == labels)
    sums = statistics.means[labels, -statistics.tail :] * counts[labels, None].astype(np.float32)
    sums -= together.astype(np.float32) @ tails
    directions = novelty.unit(tails)
    cosines = directions @ known
    own = (directions * novelty.unit(sums)).sum(1) * np.linalg.norm(known, axis=0)[labels]
    cosines[np.arange(len(labels)), labels] = own
    return cosines.max(1)[together.sum(1) < counts[labels]]
