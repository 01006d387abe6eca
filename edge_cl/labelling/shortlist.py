"""A pool of any size in bounded memory: images that are alike let one of them stand for all."""

import heapq
from itertools import zip_longest

import numpy as np

from edge_cl.labelling.choosing import ROWS_AT_ONCE, SKETCH_WIDTH, Sketcher, doubt, most_useful
from edge_cl.labelling.spots import SIDE, frames_with_spots
from edge_cl.samples import Samples, take

CAPACITIES = (2048, 1024, 512, 256)
PICKS_FOR_A_SPOT = 3  # At most every third pick.


def bytes_needed(capacity: int, features: int, classes: int) -> int:
    """For the rows, and for thinning or ordering them."""
    row = 2 * features + 4 * classes + 3 * SIDE**2
    working = 4 * (capacity + 2 * SKETCH_WIDTH + 4 * classes)
    return capacity * (row + working) + 12 * ROWS_AT_ONCE * features


class Shortlist:
    """A row has its `place` in the pool, `features`, a `thumbnail` and the number of its `scene`.

    Where there is a model, it also has `probabilities` and `familiarity`.
    """

    def __init__(self, capacity: int, pool: int) -> None:
        self._capacity, self._used = capacity, 0
        self._columns: Samples = {}
        self._losses = np.full(pool, np.nan, np.float32)  # By place: what its leaving cost.

    def add(self, row: Samples) -> None:
        row = row | {"weight": np.ones(1, np.float32)}
        self._columns = self._columns or {
            name: np.zeros((self._capacity, *cell.shape[1:]), cell.dtype)
            for name, cell in row.items()
        }
        if self._used == self._capacity:
            self._halve()
        for name, column in self._columns.items():
            column[self._used] = row[name][0]
        self._used += 1

    def best(self, count: int, taught: np.ndarray | None) -> list[int]:
        """Places, the most useful first. Those that have left follow, the most missed first."""
        rows = take(self._columns, slice(self._used))
        spots = frames_with_spots(rows["thumbnail"], rows["scene"])
        spread = most_useful(
            rows["features"],
            count,
            probabilities=rows.get("probabilities"),
            familiarity=rows.get("familiarity"),
            taught=taught,
            weights=np.sqrt(rows["weight"]),  # The hundredth image of a kind adds little.
        ).tolist()
        turns = PICKS_FOR_A_SPOT - 1
        rounds = zip_longest(*(spread[turn::turns] for turn in range(turns)), spots)
        picks = dict.fromkeys(row for each in rounds for row in each if row is not None)
        gone = np.flatnonzero(~np.isnan(self._losses))
        gone = gone[np.argsort(-self._losses[gone], kind="stable")]
        return [*rows["place"][list(picks)].tolist(), *gone[:count].tolist()][:count]

    def _halve(self) -> None:
        """The row that is least missed hands its weight to its nearest neighbour, over and over."""
        rows, weights = self._columns, self._columns["weight"]
        doubts = np.ones_like(weights) * doubt(rows.get("probabilities"), rows.get("familiarity"))
        points = Sketcher(rows["features"]).sketch(rows["features"])
        products = points @ points.T
        lengths = products.diagonal().copy()  # Infinite for a row that has left.
        np.fill_diagonal(products, -np.inf)
        queue = [(-np.inf, row) for row in range(self._capacity)]
        while len(queue) > self._capacity // 2:
            _, row = heapq.heappop(queue)
            distances = lengths[row] + lengths - 2 * products[row]
            nearest = distances.argmin()
            loss = float(weights[row] * doubts[row] * distances[nearest])
            if loss > queue[0][0]:
                heapq.heappush(queue, (loss, row))
            else:
                weights[nearest] += weights[row]
                lengths[row], self._losses[rows["place"][row]] = np.inf, loss
        del points, products
        kept = np.flatnonzero(np.isfinite(lengths))
        self._used = len(kept)
        for column in rows.values():
            column[: self._used] = column[kept]
