"""The part of a model that keeps what is learnt from each image. Its method supplies it."""

from typing import Protocol

import numpy as np

from edge_cl.samples import Samples, count
from edge_cl.store.snapshot import Snapshot


class Knowledge(Protocol):
    def add(self, new: Samples) -> np.ndarray:
        """Return the mask of the near-duplicates."""

    def remove(self, old: Samples) -> None:
        """Subtract these images from whatever is summed."""

    def discard(self, ids: np.ndarray) -> None:
        """Drop what is kept of these images one by one."""

    def regroup(self, new_ids: np.ndarray) -> None:
        """Classes that get one id become one class, and those that get -1 go."""

    def save(self, snapshot: Snapshot) -> None: ...

    def load(self, snapshot: Snapshot) -> None: ...


class InTheWeights(Knowledge):
    """Keeps nothing, for a method whose trained network is all that it knows."""

    def add(self, new: Samples) -> np.ndarray:
        return np.zeros(count(new), bool)

    def remove(self, old: Samples) -> None: ...

    def discard(self, ids: np.ndarray) -> None: ...

    def regroup(self, new_ids: np.ndarray) -> None: ...

    def save(self, snapshot: Snapshot) -> None: ...

    def load(self, snapshot: Snapshot) -> None: ...
