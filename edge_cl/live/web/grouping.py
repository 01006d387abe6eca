"""Put alike frames together, so that one key can label them."""

import math
import time
from collections import defaultdict

import numpy as np

from edge_cl.classifier.novelty import unit
from edge_cl.labelling.choosing import Sketcher, most_useful
from edge_cl.live.served import ServedModel
from edge_cl.live.web.frame import Frame

# Groups for the root of the frames' number. More leave fewer misfits, but take more keys.
GROUPS_A_ROOT = 1.5
LOOKING_SECONDS = 0.5


def grouped(served: ServedModel, frames: list[Frame]) -> list[list[Frame]]:
    """Each frame that `suggest` would pick leads those most like it that get the same guess.

    In a group, the least typical frames come last.
    """
    if not frames:
        return []
    probabilities = _guess_again(served, frames)
    features = np.stack([frame.features for frame in frames])
    leaders = most_useful(
        features,
        math.ceil(GROUPS_A_ROOT * math.sqrt(len(frames))),
        probabilities=probabilities,
        familiarity=np.array([frame.guess is not None for frame in frames], float),
    )
    directions = unit(Sketcher(features).sketch(features))
    likeness = directions @ directions[leaders].T
    nearest, groups = likeness.argmax(1), defaultdict(list)
    for row in np.lexsort((-likeness.max(1), nearest)):
        groups[nearest[row], frames[row].guess].append(frames[row])
    return list(groups.values())


def _guess_again(served: ServedModel, frames: list[Frame]) -> np.ndarray | None:
    """Bring the guesses up to date. Return the probabilities, if every frame has them.

    That is quick for a frame whose inputs the read-out still takes. One that a retrained top has
    left behind must pass through the network again, for which there is only a moment.
    """
    predictor, deadline = served.worker.current_predictor(), time.monotonic() + LOOKING_SECONDS
    if not predictor.solution:
        return None
    for frame in sorted(frames, key=lambda frame: frame.answered):
        if not frame.suits(predictor) and time.monotonic() < deadline:
            frame.note(served.handler.look(frame.image._replace(label=None)))
        if frame.guess not in predictor.labels:
            frame.guess = frame.confidence = None
    if not (current := [frame for frame in frames if frame.suits(predictor)]):
        return None
    answers = predictor.read_out(np.stack([frame.inputs for frame in current]))
    probabilities, is_known = answers["probabilities"], answers["familiarity"] >= 1
    for frame, chances, known in zip(current, probabilities, is_known, strict=True):
        frame.guess = predictor.labels[chances.argmax()] if known else None
        frame.confidence = min(float(chances.max()), 1.0) if known else None
    return probabilities if len(current) == len(frames) else None
