"""Put alike frames together, so that one key can label them."""

import math

import numpy as np

from edge_cl.labelling.choosing import most_useful
from edge_cl.live.served import ServedModel
from edge_cl.live.web.recent import Frame


def grouped(served: ServedModel, frames: list[Frame]) -> list[list[Frame]]:
    if not frames:
        return []
    features = np.stack([frame.features for frame in frames])
    leaders = most_useful(features, math.ceil(math.sqrt(len(frames))))
    nearest = (features @ features[leaders].T).argmax(1)
    return [[frames[i] for i in np.flatnonzero(nearest == n)] for n in np.unique(nearest)]
