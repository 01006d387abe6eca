"""Order a pool of images by how much a label for each would teach.

It is greedy facility location: each pick is the image that best stands for those which no earlier
pick and no learnt image resembles. An image counts for more, the less sure the model is of it.
"""

import heapq

import numpy as np

from edge_cl.classifier.calibration import log_softmax
from edge_cl.classifier.discriminant import floored_spread
from edge_cl.classifier.novelty import unit

SKETCH_WIDTH, ROWS_AT_ONCE = 512, 128
LEAST_DOUBT = 0.02  # A model can be sure and wrong, and one with a single class is always sure.
DOUBT_OF_UNKNOWN = 1.0
LEAST_USUAL_LEAD = 2.0  # Of the likeliest class over the next, in logits.
FAR_OUT = 2  # Times the usual distance from the pool's centre. Beyond it, an image counts for more.


def most_useful(
    features: np.ndarray,
    count: int,
    *,
    probabilities: np.ndarray | None = None,
    familiarity: np.ndarray | None = None,
    taught: np.ndarray | None = None,
    weights: np.ndarray | float = 1.0,
) -> np.ndarray:
    """The numbers of up to `count` rows, the most useful first. Memory is 4 bytes for each pair.

    `taught` has the features of learnt images, and `weights` says how much each row counts.
    """
    if not len(features):
        return np.empty(0, int)
    sketcher = Sketcher(features)
    points = sketcher.sketch(features)
    # Directions alone would let a still scene's noise outweigh the few frames that really differ.
    lengths = np.linalg.norm(points, axis=1)
    need = np.square(lengths / (FAR_OUT * np.median(lengths) + 1e-6)).clip(1)
    points = directions = unit(points)
    covered = np.full(len(points), -1, np.float32)
    if taught is not None and len(taught):
        covered = (directions @ unit(sketcher.sketch(taught)).T).max(1)
    if probabilities is not None:
        # Two images are more alike if the model hesitates between the same classes for both.
        roots = np.sqrt(_decisive(probabilities))
        points, covered = np.hstack([directions, roots]), covered + roots.max(1)
    need *= weights * doubt(probabilities, familiarity)
    return _greedy_cover(points @ points.T, covered, need, min(count, len(points)))


def doubt(probabilities: np.ndarray | None, familiarity: np.ndarray | None) -> np.ndarray | float:
    """High where the two likeliest classes are close, and where an image is like nothing taught."""
    total: np.ndarray | float = LEAST_DOUBT
    if probabilities is not None and probabilities.shape[1] > 1:
        second, best = _two_highest(_decisive(probabilities))
        total = total + 1 - (best - second)
    if familiarity is not None:
        total = total + DOUBT_OF_UNKNOWN * (familiarity < 1)
    return total


def _decisive(probabilities: np.ndarray) -> np.ndarray:
    """A young model is unsure of everything. Sharpened, it still tells what it is least sure of."""
    logits = np.log(np.maximum(probabilities, 1e-30, dtype=np.float32))
    if logits.shape[1] > 1:
        second, best = _two_highest(logits)
        logits *= max(1, LEAST_USUAL_LEAD / (float(np.median(best - second)) + 1e-4))
    return np.exp(log_softmax(logits))


def _two_highest(rows: np.ndarray) -> np.ndarray:
    return np.partition(rows, -2, axis=1)[:, -2:].T


class Sketcher:
    """Standardises features by a pool's own spread, and shortens them by a count sketch."""

    def __init__(self, pool: np.ndarray) -> None:
        self._centre = pool.mean(0, np.float32)
        squares = sum(np.square(rows - self._centre).sum(0) for rows in _pieces(pool))
        signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), pool.shape[1])
        self._scale = signs / floored_spread(np.asarray(squares) / len(pool))

    def sketch(self, features: np.ndarray) -> np.ndarray:
        sketches = np.zeros((len(features), SKETCH_WIDTH), np.float32)
        for rows, sums in zip(_pieces(features), _pieces(sketches), strict=True):
            standard = (rows - self._centre) * self._scale
            for start in range(0, standard.shape[1], SKETCH_WIDTH):
                part = standard[:, start : start + SKETCH_WIDTH]
                sums[:, : part.shape[1]] += part
        return sketches


def _pieces(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE)]


def _greedy_cover(
    likeness: np.ndarray, covered: np.ndarray, need: np.ndarray, count: int
) -> np.ndarray:
    """A gain can only fall, so only the leader's is ever worked out again (Minoux's lazy rule)."""
    queue = [(-np.inf, row) for row in range(len(likeness))]
    picks: list[int] = []
    while len(picks) < count:
        _, row = heapq.heappop(queue)
        gain = float(np.maximum(likeness[row] - covered, 0) @ need)
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, row))
        else:
            picks.append(row)
            covered = np.maximum(covered, likeness[row])
    return np.array(picks, int)
