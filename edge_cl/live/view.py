"""What answers questions between two solves."""

import threading

import numpy as np

from edge_cl.backbones.runtime import Runner
from edge_cl.methods.discriminant import Linear
from edge_cl.methods.familiarity import prototypes
from edge_cl.methods.solving import Solution, side_by_side
from edge_cl.predictor import Prediction
from edge_cl.sources.labels import identity

# With fewer images the covariance changes too much with each, so a question waits for a solve.
FEWEST_TO_GO_ON = 64


class View:
    """A lesson moves its class's means at once, under the covariances of the last solve.

    That takes a millisecond or two, where a solve takes hundreds.
    """

    def __init__(self, top: Runner | None, solution: Solution | None, labels: list[str]) -> None:
        self._top, self._labels = top, list(labels)
        self._class_ids = {identity(label): index for index, label in enumerate(labels)}
        self._readout = solution.readout if solution else None
        self._branches = [
            branch._replace(statistics=branch.statistics.means_only())
            for branch in (solution.branches if solution else ())
        ]
        self._lock = threading.Lock()
        self.images = int(self._branches[0].statistics.distinct.sum()) if self._branches else 0
        self.needs_solving = False

    def inputs(self, features: np.ndarray, latent: np.ndarray) -> np.ndarray:
        return np.concatenate([features, *(self._top.run(latent) if self._top else ())], axis=1)

    def predict(self, path: str, inputs: np.ndarray, top: int) -> Prediction | None:
        with self._lock:
            if self._readout is None:
                return None
            return Prediction.of(path, self._readout.answer(inputs), self._labels, top)

    def teach(self, inputs: np.ndarray, label: str, old_label: str | None) -> None:
        self.needs_solving |= self.images < FEWEST_TO_GO_ON or len(self._labels) < 2
        if not self._branches:
            return
        self._move(inputs, label, 1)
        if old_label and (old := self._class_ids.get(identity(old_label))) is not None:
            if self._branches[0].statistics.mass[old] >= 2:
                self._move(inputs, old_label, -1)
            else:
                self.needs_solving = True

    def _move(self, inputs: np.ndarray, label: str, weight: int) -> None:
        readout = self._readout
        assert readout is not None
        ids = np.array([self._class_ids.setdefault(identity(label), len(self._labels))])
        parts, start = [], 0
        for share, discriminant, statistics in self._branches:
            end = start + statistics.means.shape[1]
            # The top's means are those of the buffer, where a wrong image may have had no slot.
            if weight > 0 or not start:
                statistics.add(inputs[:, start:end], ids, np.array([weight]))
            weights, bias = discriminant.of(statistics.means[ids])
            bias += discriminant.allowance(statistics.mass[ids])
            parts.append(Linear(weights, bias).times(share))
            if end == readout.compared.stop:
                prototype = prototypes(statistics, statistics.means[ids], ids)
            start = end
        weights, bias = side_by_side(parts)
        with self._lock:
            if ids[0] == len(self._labels):
                self._labels.append(label)
                readout.add_class()
            readout.weights[:, ids], readout.bias[ids] = weights, bias
            readout.prototypes[:, ids] = prototype
