"""A committed model, loaded for answering only."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edge_cl.backbones.pipeline import Outcome, process
from edge_cl.backbones.runtime import open_graph
from edge_cl.compute import Compute
from edge_cl.methods.calibration import log_softmax
from edge_cl.methods.discriminant import Linear
from edge_cl.rows import Rows
from edge_cl.sources.item import Item
from edge_cl.store.snapshot import Snapshot


@dataclass(frozen=True)
class Prediction:
    path: str
    label: str | None  # None for an unreadable image, with the reason in `problem`.
    confidence: float
    top: tuple[tuple[str, float], ...] = ()
    problem: str | None = None


class Predictor:
    def __init__(self, snapshot: Snapshot, compute: Compute) -> None:
        self.labels = snapshot.labels
        self.image_size: int = snapshot.facts["settings"]["image_size"]
        self.compute, device = compute, compute.device
        self._readout = Linear(**snapshot.read_arrays("readout"))
        self._backbone = open_graph(snapshot.verified_path("backbone"), device)
        self._top = open_graph(snapshot.read("top"), device) if "top" in snapshot.files else None

    def probabilities(self, pixels: np.ndarray) -> np.ndarray:
        features, latent = self._backbone.run(pixels)
        if self._top and features.shape[1] < len(self._readout.weights):
            features = np.concatenate([features, *self._top.run(latent)], axis=1)
        return np.exp(log_softmax(self._readout.scores(features).astype(np.float64)))

    def predict(self, items: list[Item], top: int) -> Iterator[Prediction]:
        def transform(pixels: np.ndarray) -> Rows:
            return {"probabilities": self.probabilities(pixels)}

        for outcome in process(items, self.image_size, transform, self.compute):
            yield self._prediction(outcome, top)

    def _prediction(self, outcome: Outcome, top: int) -> Prediction:
        if outcome.rows is None:
            return Prediction(outcome.item.path, None, 0.0, problem=outcome.problem)
        probabilities = outcome.rows["probabilities"][0]
        best = np.argsort(-probabilities, kind="stable")[:top]
        ranked = tuple((self.labels[index], float(probabilities[index])) for index in best)
        return Prediction(outcome.item.path, *ranked[0], top=ranked)
