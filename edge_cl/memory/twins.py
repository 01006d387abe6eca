"""Notice images that nearly repeat a recent one of their class, as in a burst or a video."""

import numpy as np

from edge_cl.rows import Rows, join, take

SKETCH_WIDTH, SKETCHES_KEPT = 32, 4096
TWIN_DISTANCE = 0.1  # As a share of the features' length.
# Repeats still sharpen a mean, where a fixed camera makes all of a class's images alike.
FADING = 0.75


class Twins:
    def __init__(self, recent: Rows | None = None) -> None:
        self.recent = recent or {}

    def weigh(self, new: Rows) -> np.ndarray:
        """1 for a distinct image. A burst of 30 weighs 6 in all, and one of 1,000 weighs 19."""
        seen = join([self.recent, {name: new[name] for name in ("id", "label", "sketch")}])
        arrivals = len(new["id"])
        earlier = np.tril(are_twins(new, seen), len(seen["id"]) - arrivals - 1).sum(1)
        self.recent = take(seen, slice(-SKETCHES_KEPT, None))
        return ((1.0 + earlier) ** -FADING).astype(np.float16)

    def keep(self, wanted: np.ndarray) -> None:
        self.recent = take(self.recent, wanted)


def sketch(features: np.ndarray) -> np.ndarray:
    """A count sketch: a few numbers that roughly keep the distances between features."""
    padded = np.pad(features, ((0, 0), (0, -features.shape[1] % (2 * SKETCH_WIDTH))))
    halves = padded.reshape(len(features), -1, 2, SKETCH_WIDTH).sum(1)
    return halves[:, 0] - halves[:, 1]


def are_twins(samples: Rows, others: Rows) -> np.ndarray:
    """A mask of (samples, others). The samples need their features, and both their sketches."""
    ours, theirs = samples["sketch"], others["sketch"]
    squared = (ours**2).sum(1)[:, None] + (theirs**2).sum(1) - 2 * ours @ theirs.T
    reach = TWIN_DISTANCE**2 * (samples["features"] ** 2).sum(1)
    return (squared <= reach[:, None]) & (samples["label"][:, None] == others["label"])
