"""`frozen`: a discriminant on the frozen backbone's features. It never imports torch."""

import numpy as np

from edge_cl.backbones.footprint import Footprint
from edge_cl.budget.pacer import Pacer
from edge_cl.compute import Compute
from edge_cl.memory.holdout import Holdout
from edge_cl.memory.reservoir import Reservoir
from edge_cl.memory.twins import Twins, sketch
from edge_cl.methods.looks import Looks
from edge_cl.methods.method import BackboneOutputs
from edge_cl.methods.solving import Branch, Solution, solve
from edge_cl.methods.statistics import Statistics
from edge_cl.rows import Rows, relabelled
from edge_cl.settings import Settings
from edge_cl.stages import stage
from edge_cl.store.snapshot import Snapshot

AMPLE_IMAGES, AMPLE_TIMES_MEDIAN = 200, 3
LEAST_WEIGHT = 1e-3


class Frozen:
    is_pretrained = True

    def __init__(self, settings: Settings, rng: np.random.Generator, sizes: Footprint) -> None:
        self.settings, self.rng, self.top = settings, rng, b""
        # The last map's features, which end the list, tell best what is familiar.
        self.statistics = Statistics(sizes.features, min(sizes.embedding, sizes.features))
        self.looks, self.twins, self.holdout = Looks(), Twins(), Holdout()
        self.buffer = Reservoir("buffer", settings.buffer)

    @property
    def counts(self) -> np.ndarray:
        return self.statistics.counts

    def begin(self, compute: Compute, snapshot: Snapshot) -> None:
        pass

    def encode(self, pixels: np.ndarray, outputs: BackboneOutputs) -> Rows:
        return {"features": outputs()[0]}

    def learn(self, new: Rows, pacer: Pacer) -> Rows:
        return self._absorb(new)[0]

    def unlearn(self, old: Rows, weights: np.ndarray) -> None:
        for sample, label in zip(old["features"], old["label"].tolist(), strict=True):
            self.looks.take_back(sample, label, self.statistics.means[label])
        self.statistics.add(old["features"], old["label"], -weights)
        self.discard(old["id"])

    def discard(self, ids: np.ndarray) -> None:
        """Drop what is kept of these samples one by one."""
        self.holdout.discard(ids)
        self.buffer.discard(ids)
        if self.twins.recent:
            self.twins.keep(~np.isin(self.twins.recent["id"], ids))

    def regroup(self, new_ids: np.ndarray) -> None:
        looks, self.looks = self.looks, Looks()
        self.looks.absorb(looks, new_ids)
        for label, new_id in enumerate(new_ids.tolist()):
            if new_id >= 0 and (new_ids == new_id).sum() > 1:  # Two classes, so two looks.
                size = int(self.statistics.distinct[label])
                self.looks.keep(new_id, size, self.statistics.means[label])
        self.statistics.regroup(new_ids)
        self.twins = Twins(relabelled(self.twins.recent, new_ids))
        self.holdout.regroup(new_ids)
        self.buffer.regroup(new_ids)

    def retrain(self, pacer: Pacer) -> None:
        pass

    def finish(self) -> None:
        pass

    def solve(self) -> Solution:
        labels = self.holdout.rows["label"] if self.holdout.used else np.empty(0, int)
        return solve(
            self._branches(), labels, self.looks.finished(), self.top, pretrained=self.is_pretrained
        )

    def save(self, snapshot: Snapshot) -> None:
        snapshot.write_arrays("statistics", self.statistics.to_arrays())
        snapshot.write_arrays("looks", self.looks.to_arrays())
        snapshot.write_arrays("sketches", self.twins.recent)
        self.holdout.save(snapshot)

    def load(self, snapshot: Snapshot) -> None:
        self.statistics = Statistics.from_arrays(snapshot.read_arrays("statistics"))
        self.looks = Looks(snapshot.read_arrays("looks"))
        self.twins = Twins(snapshot.read_arrays("sketches"))
        self.holdout.load(snapshot)

    @stage("statistics")
    def _absorb(self, new: Rows) -> tuple[Rows, np.ndarray]:
        """Return each image's weight, and the mask of those that are free to train on."""
        features, labels = new["features"], new["label"]
        new = new | {"sketch": sketch(features)}
        weights = self.twins.weigh(new)
        is_repeat = weights < 1
        weights = np.maximum(weights * self._fading(labels), LEAST_WEIGHT).astype(np.float16)
        self.statistics.add(features, labels, weights)
        self.looks.add(features[~is_repeat], labels[~is_repeat])
        later_in_batch = np.triu((labels[:, None] == labels) & (weights == 1), 1).sum(1)
        places = np.rint(self.statistics.distinct[labels] - later_in_batch) * (weights == 1)
        is_trainable = ~is_repeat & ~self.holdout.withhold(new, places)
        return {"weight": weights, "is_repeat": is_repeat}, is_trainable

    def _fading(self, labels: np.ndarray) -> np.ndarray:
        """A class far larger than most weighs ever less, or the covariance would be its alone."""
        self.statistics.grow(int(labels.max()) + 1)
        mass = self.statistics.mass
        if not mass.any():
            return np.ones(len(labels))
        ample = max(AMPLE_IMAGES, AMPLE_TIMES_MEDIAN * float(np.median(mass[mass > 0])))
        return np.clip(2 - mass[labels] / ample, 0, 1)

    def _branches(self) -> list[Branch]:
        return [Branch(self.statistics, self.holdout.rows.get("features", np.empty(0)))]
