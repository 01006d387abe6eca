"""The solved classifier: one linear map from the branches' outputs to calibrated logits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_cl.errors import EdgeCLError
from edge_cl.methods.calibration import branch_weights
from edge_cl.methods.discriminant import Linear, Statistics
from edge_cl.store.snapshot import Snapshot


class Branch(NamedTuple):
    statistics: Statistics  # These include the holdout: no labelled image is dropped.
    held_out: np.ndarray


def fit_readout(branches: Sequence[Branch], held_out_labels: np.ndarray) -> Linear:
    """Its input is the branches' outputs side by side."""
    scores = [_honest_scores(branch, held_out_labels) for branch in branches]
    weights = branch_weights(scores, held_out_labels, int(branches[0].statistics.counts.sum()))
    solved = [branch.statistics.solve() for branch in branches]
    scaled = [
        Linear(w * part.weights, w * part.bias) for w, part in zip(weights, solved, strict=True)
    ]
    return Linear(
        np.concatenate([part.weights for part in scaled]).astype(np.float32),
        np.stack([part.bias for part in scaled]).sum(0).astype(np.float32),
    )


def save_readout(snapshot: Snapshot, readout: Linear) -> None:
    """Every learnt number flows into the read-out, so this keeps a diverged state off the disk."""
    if not all(np.isfinite(part).all() for part in readout):
        raise EdgeCLError(
            "Training diverged, so this lesson was not saved. Teach it again with another --seed."
        )
    snapshot.write_arrays("readout", readout._asdict())


def _honest_scores(branch: Branch, labels: np.ndarray) -> np.ndarray:
    if not len(labels):
        return np.zeros((0, len(branch.statistics.counts)), np.float32)
    return branch.statistics.without(branch.held_out, labels).solve().scores(branch.held_out)
