"""Which of the learners that fit in memory is best, also at a given rate."""

import math
from collections.abc import Callable
from typing import NamedTuple

from edge_cl.budget.candidates import Candidate
from edge_cl.budget.fitting import USEFUL_SLOT_SHARE
from edge_cl.budget.memory_model import Shape
from edge_cl.budget.speeds import Speeds
from edge_cl.catalogue import BackboneSpec
from edge_cl.system.pacer import START_SECONDS, TORCH_START_SECONDS

# With a smaller share of its steps, or a smaller gain, replay is not worth torch.
LEAST_REPLAY_SHARE, LEAST_REPLAY_GAIN = 0.25, 0.003
# The table is noisy, and a backbone that takes twice the work must gain this much.
LEAST_GAIN_A_DOUBLING = 0.01
TYPICAL_LESSON = 2000  # A first lesson of three photos says nothing about the ones to come.


class Option(NamedTuple):
    candidate: Candidate
    shape: Shape
    wanted_slots: int

    def worth(self, replay_share: float = 1) -> float:
        doublings = math.log2(self.shape.footprint.backbone_flops or 1)
        return self._accuracy(replay_share) - LEAST_GAIN_A_DOUBLING * doublings

    def _accuracy(self, replay_share: float) -> float:
        if not self.shape.batch:
            return self.candidate.accuracy(0)
        # More memory may go to threads before slots, so the slots beyond these must not count.
        share = replay_share if self.shape.slots >= USEFUL_SLOT_SHARE * self.wanted_slots else 0
        return self.candidate.accuracy(share) - LEAST_REPLAY_GAIN


class Merit(NamedTuple):
    """Any learner that keeps up beats all that do not; among those, the fastest wins."""

    keeps_up: bool
    score: float


def merit(option: Option, speeds: Speeds, rate: float, images: int) -> Merit:
    replays, images = bool(option.shape.batch), max(images, TYPICAL_LESSON)
    starting = START_SECONDS + replays * TORCH_START_SECONDS
    spare = (
        1 / rate
        - speeds.stream
        - (starting + speeds.commit(min(option.shape.slots, images))) / images
    )
    needed = replays * LEAST_REPLAY_SHARE * speeds.replay
    if spare < needed:
        return Merit(False, spare - needed)
    return Merit(True, option.worth(spare / speeds.replay))


def best_at_rate(
    options: list[Option],
    first: Option,
    measure: Callable[[Option], Speeds],
    rate: float,
    images: int,
) -> Option:
    """Time one learner, scale the table's speeds by it, and go on until the best has been timed."""
    measured: dict[BackboneSpec, Speeds] = {}
    best = first
    while best.candidate.spec not in measured:
        timed = best.candidate
        measured[timed.spec] = measure(best)
        merits = [
            merit(
                option,
                measured.get(option.candidate.spec)
                or _scaled(option.candidate, timed, measured[timed.spec]),
                rate,
                images,
            )
            for option in options
        ]
        best = options[merits.index(max(merits))]
    return best


def _scaled(candidate: Candidate, timed: Candidate, speeds: Speeds) -> Speeds:
    if candidate.backbone_seconds and timed.backbone_seconds:
        ratio = candidate.backbone_seconds / timed.backbone_seconds
    else:
        ratio = candidate.footprint.backbone_flops / timed.footprint.backbone_flops
    return Speeds(speeds.decode, speeds.backbone * ratio, candidate.footprint)
