"""Solve the branches' statistics into a read-out, calibrated on the holdout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge_cl.methods.calibration import branch_weights, log_softmax
from edge_cl.methods.discriminant import Discriminant, Linear
from edge_cl.methods.familiarity import prototypes
from edge_cl.methods.readout import Readout
from edge_cl.methods.statistics import Statistics
from edge_cl.rows import Rows, take

# A look gets a column once it stands out both from chance and on the scale of the classes.
LEAST_SURPRISE, LEAST_LOOK_GAIN = 1.5, 0.1


class Branch(NamedTuple):
    statistics: Statistics  # These include the holdout: no labelled image is dropped.
    held_out: np.ndarray
    reader: Callable[[Statistics], Discriminant] = Discriminant


class Solved(NamedTuple):
    weight: float
    discriminant: Discriminant
    statistics: Statistics


class Marks(NamedTuple):
    """On the holdout, by a read-out that was fitted without it."""

    accuracy: float
    losses: np.ndarray


@dataclass
class Solution:
    readout: Readout
    top: bytes
    branches: Sequence[Solved] = ()
    marks: Marks | None = None


def solve(
    branches: Sequence[Branch],
    held_out_labels: np.ndarray,
    looks: Rows,
    top: bytes,
    *,
    pretrained: bool = True,
) -> Solution:
    """Without `pretrained` features, the last branch decides alone."""
    scores = [_honest_scores(branch, held_out_labels) for branch in branches]
    images = int(branches[0].statistics.distinct.sum())
    silent = 0 if pretrained else len(branches) - 1
    weights = [0.0] * silent + branch_weights(scores[silent:], held_out_labels, images)
    solved = [
        Solved(weight, branch.reader(branch.statistics), branch.statistics)
        for weight, branch in zip(weights, branches, strict=True)
    ]
    linear = side_by_side([part.discriminant.linear.times(part.weight) for part in solved])
    leader, classes = solved[silent].statistics, np.arange(len(linear.bias))
    known = prototypes(leader, leader.means, classes)
    if looks and pretrained:
        looks, changes = _distinct_looks(looks, solved[0])
        # The top has too few slots to know a look, so it is taken to gain as the backbone does.
        gains, further = changes.times(sum(weights)), looks["label"]
        columns = linear.weights[:, further]
        columns[: len(gains.weights)] += gains.weights
        linear = Linear(
            np.hstack([linear.weights, columns]),
            np.append(linear.bias, linear.bias[further] + gains.bias),
        )
        classes = np.append(classes, further)
        known = np.hstack([known, prototypes(leader, looks["mean"], further)])
    end = sum(part.statistics.means.shape[1] for part in solved[: silent + 1])
    readout = Readout(*linear, classes, known, np.array(end - leader.tail))
    return Solution(readout, top, solved, _marks(scores, weights, held_out_labels))


def side_by_side(parts: Sequence[Linear]) -> Linear:
    return Linear(
        np.concatenate([part.weights for part in parts]),
        np.stack([part.bias for part in parts]).sum(0),
    )


def _distinct_looks(looks: Rows, frozen: Solved) -> tuple[Rows, Linear]:
    """Those that their class's mean does not stand for, and how their scores differ from its."""
    labels, means = looks["label"], looks["mean"].astype(np.float32)
    own, usual = frozen.discriminant.of(means), frozen.discriminant.linear
    own.weights[:] -= usual.weights[:, labels]
    own.bias[:] -= usual.bias[labels]
    allowance = frozen.discriminant.allowance
    gains = np.einsum("lf,fl->l", means, own.weights) + own.bias
    gains += allowance(frozen.statistics.mass[labels])
    own.bias[:] += allowance(looks["size"])
    by_chance = 1 / looks["size"] - 1 / frozen.statistics.distinct[labels]
    surprise = gains / np.maximum(by_chance, 0.25 / looks["size"])
    typical = np.quantile(surprise, 0.5, method="lower")
    kept = (gains > LEAST_LOOK_GAIN) & (surprise > LEAST_SURPRISE * typical)
    changes = Linear(own.weights[:, kept], own.bias[kept])
    return take({"label": labels, "mean": means}, kept), changes


def _honest_scores(branch: Branch, labels: np.ndarray) -> np.ndarray:
    if not len(labels):
        return np.zeros((0, len(branch.statistics.counts)), np.float32)
    rest = branch.statistics.without(branch.held_out, labels)
    return branch.reader(rest).linear.scores(branch.held_out)


def _marks(scores: Sequence[np.ndarray], weights: list[float], labels: np.ndarray) -> Marks | None:
    if not len(labels):
        return None
    mixed = log_softmax(np.tensordot(weights, np.stack(scores), 1))
    right = mixed[np.arange(len(labels)), labels]
    return Marks(float((mixed.argmax(1) == labels).mean()), -right)
