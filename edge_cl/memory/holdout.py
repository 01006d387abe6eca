"""A small class-balanced sample that the top never trains on, for calibrating the read-out."""

import numpy as np

from edge_cl.memory.reservoir import Reservoir
from edge_cl.memory.twins import are_twins
from edge_cl.rows import Rows, take

CAPACITY = 256
FIRST, EVERY = 4, 8  # The 4th image of a class is a candidate, and then every 8th.


class Holdout(Reservoir):
    """A sample with a near-identical twin outside would flatter the model, so it is left out."""

    def __init__(self) -> None:
        super().__init__("holdout", CAPACITY)

    def withhold(self, new: Rows, place_in_class: np.ndarray) -> np.ndarray:
        """Admit some of `new`, and return the mask of those. A repeat's place is 0."""
        if self.used:
            self.remove(are_twins(self.rows, new).sum(1) > 0)
        candidates = np.flatnonzero(place_in_class % EVERY == FIRST)
        # Each candidate finds itself.
        candidates = candidates[are_twins(take(new, candidates), new).sum(1) <= 1]
        admitted, _ = self.offer(take(new, candidates))
        return np.isin(np.arange(len(place_in_class)), candidates[admitted])
