"""All that a model learns from the frozen backbone's features."""

import numpy as np

from edge_cl.catalogue import Footprint
from edge_cl.classifier.cross_validation import SAMPLE_CAPACITY
from edge_cl.classifier.discriminant import clip_negative_eigenvalues
from edge_cl.classifier.near_duplicates import NearDuplicates
from edge_cl.classifier.reservoir import Reservoir
from edge_cl.classifier.solving import Embedded, Solution, solve
from edge_cl.classifier.statistics import Statistics
from edge_cl.classifier.sub_prototypes import SubPrototypes
from edge_cl.samples import Samples, relabelled
from edge_cl.store.schema import Role
from edge_cl.store.snapshot import Snapshot
from edge_cl.system.timing import stage

HALF_MOST = float(np.finfo(np.half).max)


class Classifier:
    def __init__(self, sizes: Footprint) -> None:
        # The last map's features, which end the list, tell best what is familiar.
        tail = min(sizes.embedding, sizes.features)
        self.statistics = Statistics(sizes.features, tail, sizes.grid)
        self.sub_prototypes, self.near_duplicates = SubPrototypes(), NearDuplicates()
        self.sample = Reservoir(Role.SAMPLE, SAMPLE_CAPACITY)  # Features, to cross-validate on.

    @stage("statistics")
    def add(self, new: Samples) -> np.ndarray:
        """Return the mask of the near-duplicates."""
        features, labels = _rounded(new["features"]), new["label"]
        pooled = features[:, self.statistics.spans[-1]]
        is_duplicate = self.near_duplicates.note(new | {"features": pooled})
        self.statistics.add(features, labels)
        self.sample.offer(new | {"features": features.astype(np.half)})
        self.sub_prototypes.add(features[~is_duplicate], labels[~is_duplicate])
        return is_duplicate

    def remove(self, old: Samples) -> None:
        for features, label in zip(old["features"], old["label"].tolist(), strict=True):
            self.sub_prototypes.take_back(features, label, self.statistics.means[label])
        self.statistics.remove(_rounded(old["features"]), old["label"], old["weight"])

    def discard(self, ids: np.ndarray) -> None:
        """Drop what is kept of these images one by one."""
        self.near_duplicates.discard(ids)
        self.sample.discard(ids)

    def regroup(self, new_ids: np.ndarray) -> None:
        """Classes that get one id become one class, and those that get -1 go."""
        before, self.sub_prototypes = self.sub_prototypes, SubPrototypes()
        self.sub_prototypes.absorb(before, new_ids)
        counts, means = self.statistics.counts, self.statistics.means
        for label, new_id in enumerate(new_ids.tolist()):
            if new_id >= 0 and (new_ids == new_id).sum() > 1:
                self.sub_prototypes.keep(new_id, int(counts[label]), means[label])
        self.statistics.regroup(new_ids)
        self.near_duplicates = NearDuplicates(relabelled(self.near_duplicates.recent, new_ids))
        self.sample.regroup(new_ids)

    def solve(self, reject_rate: float, embedded: Embedded | None = None) -> Solution:
        if self.statistics.may_be_indefinite:
            clip_negative_eigenvalues(self.statistics)
        extra = self.sub_prototypes.finished()
        return solve(self.statistics, self.sample.rows, extra, embedded, reject_rate)

    def save(self, snapshot: Snapshot) -> None:
        snapshot.write_arrays(Role.STATISTICS, self.statistics.to_arrays())
        snapshot.write_columns(Role.SUB_PROTOTYPES, self.sub_prototypes.columns().values())
        snapshot.write_arrays(Role.SKETCHES, self.near_duplicates.recent)
        self.sample.save(snapshot)

    def load(self, snapshot: Snapshot) -> None:
        self.statistics = Statistics.from_arrays(snapshot.read_arrays(Role.STATISTICS))
        self.sub_prototypes = SubPrototypes(*snapshot.read_columns(Role.SUB_PROTOTYPES))
        self.near_duplicates = NearDuplicates(snapshot.read_arrays(Role.SKETCHES))
        self.sample.load(snapshot)


def _rounded(features: np.ndarray) -> np.ndarray:
    """To what the sample can hold, so that its rows can be taken out of the statistics exactly."""
    return features.clip(-HALF_MOST, HALF_MOST).astype(np.half).astype(np.float32)
