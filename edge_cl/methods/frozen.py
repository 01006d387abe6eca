"""`frozen`: a discriminant on the frozen backbone's features. It never imports torch."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from edge_cl.backbones.runtime import open_graph
from edge_cl.budget.pacer import Pacer
from edge_cl.compute import Compute
from edge_cl.memory.holdout import Holdout
from edge_cl.methods.discriminant import Statistics
from edge_cl.methods.readout import Branch, fit_readout, save_readout
from edge_cl.rows import Rows
from edge_cl.settings import Settings
from edge_cl.stages import stage
from edge_cl.store.snapshot import Snapshot


class Frozen:
    def __init__(self, settings: Settings, rng: np.random.Generator) -> None:
        self.settings, self.rng = settings, rng
        self.statistics = Statistics(0)
        self.holdout = Holdout()

    @property
    def counts(self) -> np.ndarray:
        return self.statistics.counts

    def begin(self, compute: Compute, pacer: Pacer, backbone: Path) -> Callable[[np.ndarray], Rows]:
        runner = open_graph(backbone, compute.device)
        return lambda pixels: self.encode(*runner.run(pixels))

    def encode(self, features: np.ndarray, latent: np.ndarray) -> Rows:
        """What to keep of the backbone's outputs."""
        return {"features": features}

    def learn(self, new: Rows) -> None:
        self._absorb(new)

    def finish(self) -> None:
        pass

    def save(self, snapshot: Snapshot) -> None:
        snapshot.write_arrays("statistics", self.statistics.to_arrays())
        self.holdout.save(snapshot)
        readout = fit_readout(self._branches(), self.holdout.rows["label"])
        save_readout(snapshot, readout)

    def load(self, snapshot: Snapshot) -> None:
        self.statistics = Statistics.from_arrays(snapshot.read_arrays("statistics"))
        self.holdout.load(snapshot)

    @stage("statistics")
    def _absorb(self, new: Rows) -> np.ndarray:
        """Add `new` to the statistics, and return the mask of what the holdout took."""
        labels = new["label"]
        if not len(self.statistics.counts):
            self.statistics = Statistics(new["features"].shape[1])
        self.statistics.add(new["features"], labels)
        later_in_batch = np.triu(labels[:, None] == labels, 1).sum(1)
        return self.holdout.withhold(new, self.statistics.counts[labels] - later_in_batch)

    def _branches(self) -> list[Branch]:
        return [Branch(self.statistics, self.holdout.rows["features"])]
