"""Fit a product's threshold to its own good images, each judged as if it had not been taught."""

import math
import statistics
from functools import cache

import numpy as np

from edge_cl.classifier.patch_readout import WORST_PATCHES
from edge_cl.classifier.patches import ROWS_AT_ONCE, Patches
from edge_cl.samples import Samples, batched

# Images show one part if their sketches are within this share of the usual squared distance.
SAME_PART, SKETCH_WIDTH = 0.35, 32
COVERED_SHARE = 0.1
# As shares of the variance of a product's patches. The first is for one with a single part.
FIRST_LIMIT, LEAST_LIMIT = 1.8, 0.05
PRIOR_SPREAD, PRIOR_PARTS = 0.12, 3  # Of the logarithm of a good image's score.
OUTLYING, FEWEST_IN_THE_TAIL = 4, 2
NORMAL = statistics.NormalDist()


def sketch(patches: np.ndarray) -> np.ndarray:
    """A few numbers that roughly keep the distances between images, compared place by place."""
    signed = (patches * _signs(patches.shape)).sum(0)
    return np.bincount(np.arange(len(signed)) % SKETCH_WIDTH, signed).astype(np.float32)


@cache
def _signs(shape: tuple[int, ...]) -> np.ndarray:
    # Sketches are stored, and only this generator stays the same in every release of NumPy.
    return np.random.RandomState(0).choice(np.array([-1, 1], np.int8), shape)


def left_out_scores(patches: Patches, rows: Samples, images: Samples) -> np.ndarray:
    """For each part among `images`, the score that it would get if none of its images were taught.

    `rows` describe the patches. An image's strangest patches are among them, unless they were no
    stranger than the least novel ones that are.
    """
    if not images or not len(images["id"]):
        return np.empty(0)
    sketches = images["sketch"]
    reach = SAME_PART * 2 * sketches.var(0).sum()
    owners, first, owner_of = np.unique(rows["image"], return_index=True, return_inverse=True)
    of_owners = rows["sketch"][first]
    covered = np.quantile(-rows["key"], COVERED_SHARE, method="lower")
    found = {image: [covered] * WORST_PATCHES for image in images["id"].tolist()}
    for some in batched(np.flatnonzero(np.isin(rows["image"], images["id"])), ROWS_AT_ONCE):
        distances = patches.distances(patches.rows[some])
        for owner in np.unique(owner_of[some]):
            is_same = _within(reach, of_owners, of_owners[owner])[owner_of]
            own = distances[owner_of[some] == owner]
            found[owners[owner]].extend(own.min(1, initial=np.inf, where=~is_same))
    scores = np.array([np.sort(each)[-WORST_PATCHES:].mean() for each in found.values()])
    # A part's first frame may have won all its rows, so the one with most stands for the rest.
    of_parts, is_counted = [], ~np.isfinite(scores)
    for index in np.argsort([-len(each) for each in found.values()], kind="stable"):
        if not is_counted[index]:
            of_parts.append(scores[index])
            is_counted |= _within(reach, sketches, sketches[index])
    return np.array(of_parts)


def limit(scores: np.ndarray, variance: float, reject_rate: float) -> float:
    """The score that this share of new good images would exceed."""
    if not len(scores):
        return FIRST_LIMIT * variance
    logs = np.log(scores.clip(LEAST_LIMIT * variance))
    # A false alarm that was taught is no random sample, and must not raise the limit for all.
    deviations = logs - statistics.median_low(logs)
    robust = _spread(float(np.median(np.abs(deviations))) / NORMAL.inv_cdf(0.75), len(logs))
    logs = logs[deviations <= OUTLYING * robust]
    if (len(logs) + 1) * reject_rate >= FEWEST_IN_THE_TAIL:
        return math.exp(np.quantile(logs, 1 - reject_rate, method="weibull"))
    # Too few reach that far into the tail, which is then taken to be log-normal.
    return math.exp(logs.mean() - NORMAL.inv_cdf(reject_rate) * _spread(logs.std(), len(logs)))


def _spread(deviation: float, parts: int) -> float:
    """That of a few parts leans on the prior."""
    return math.sqrt(
        (parts * deviation**2 + PRIOR_PARTS * PRIOR_SPREAD**2) / (parts - 1 + PRIOR_PARTS)
    )


def _within(reach: float, sketches: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return np.square(sketches - centre).sum(1) <= reach
