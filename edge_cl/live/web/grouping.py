"""Put alike frames together, so that one key can label them."""

import math
from collections import defaultdict

import numpy as np

from edge_cl.classifier.novelty import unit
from edge_cl.labelling.choosing import Sketcher, most_useful
from edge_cl.live.served import ServedModel
from edge_cl.live.web.recent import Frame

# Groups for the root of the frames' number. More leave fewer misfits, but take more keys.
GROUPS_A_ROOT = 1.5


def grouped(served: ServedModel, frames: list[Frame]) -> list[list[Frame]]:
    """Each frame that `suggest` would pick leads those most like it that get the same guess.

    The guesses are first brought up to date. In a group, the least typical frames come last.
    """
    if not frames:
        return []
    inputs, predictor = (
        np.stack([frame.inputs for frame in frames]),
        served.worker.current_predictor(),
    )
    features, answers = inputs[:, : served.model.plan.shape.footprint.features], {}
    if predictor.solution:
        answers = predictor.read_out(inputs)
        for frame, chances, familiarity in zip(
            frames, answers["probabilities"], answers["familiarity"], strict=True
        ):
            frame.guess = predictor.labels[chances.argmax()] if familiarity >= 1 else None
            frame.confidence = min(float(chances.max()), 1.0) if frame.guess else None
    leaders = most_useful(
        features,
        math.ceil(GROUPS_A_ROOT * math.sqrt(len(frames))),
        probabilities=answers.get("probabilities"),
        familiarity=answers.get("familiarity"),
    )
    directions = unit(Sketcher(features).sketch(features))
    likeness = directions @ directions[leaders].T
    nearest, groups = likeness.argmax(1), defaultdict(list)
    for row in np.lexsort((-likeness.max(1), nearest)):
        groups[nearest[row], frames[row].guess].append(frames[row])
    return list(groups.values())
