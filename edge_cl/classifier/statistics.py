"""Class means and one shared scatter matrix. They add up and subtract, in any order."""

from copy import copy
from itertools import pairwise

import numpy as np

from edge_cl.store.schema import Arrays, StoredStatistics, decode_statistics, encode_statistics

STRIP = 256
# A class's tallies: its images, their summed weight, and their weighted squared length.
IMAGES, MASS, ENERGY = range(3)
NO_MASS = 1e-4
# A symmetric matrix, by the first row of each strip of rows. A strip starts at the diagonal.
Strips = dict[int, np.ndarray]


class Statistics:
    """Always those of a weighted sample, so that taking an image back leaves a valid scatter.

    An image weighs 1, unless a merge had to count it twice or format 1 thinned it.
    """

    def __init__(self, width: int, tail: int = 0, grid: int = 0) -> None:
        """The last `tail` features, or all of them, are those whose length is tallied.

        The first `grid` are a block of their own: their scatter with the others is not kept.
        """
        self.tail = tail or width
        self.tallies = np.zeros((0, 3))
        self.means = np.zeros((0, width), np.float32)
        self.dropped_mass = 0.0  # Of classes that have gone. Their spread stays in the scatter.
        self.may_be_indefinite = False  # Until it has been checked, after a subtraction.
        self.strips: Strips = {
            start: np.zeros((min(STRIP, end - start), end - start), np.float32)
            for first, end in pairwise([0, grid, width])
            for start in range(first, end, STRIP)
        }

    @classmethod
    def of(cls, features: np.ndarray, labels: np.ndarray) -> "Statistics":
        statistics = cls(features.shape[1])
        for start in range(0, len(labels), STRIP // 2):
            batch = slice(start, start + STRIP // 2)
            statistics.add(features[batch].astype(np.float32), labels[batch])
        return statistics

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Statistics":
        stored = decode_statistics(arrays)
        statistics = cls(0, stored.tail)
        statistics.tallies, statistics.means, _, dropped_mass, statistics.strips = stored
        statistics.dropped_mass = dropped_mass or 0.0
        statistics.may_be_indefinite = dropped_mass is None
        return statistics

    def to_arrays(self) -> Arrays:
        parts = self.tallies, self.means, self.tail, self.dropped_mass, self.strips
        return encode_statistics(StoredStatistics(*parts))

    @property
    def counts(self) -> np.ndarray:
        return np.rint(self.tallies[:, IMAGES]).astype(np.int64)

    @property
    def mass(self) -> np.ndarray:
        return self.tallies[:, MASS]

    @property
    def pooled_mass(self) -> float:
        """Of all the images in the scatter."""
        return float(self.mass.sum()) + self.dropped_mass

    def grow(self, classes: int) -> None:
        if (added := classes - len(self.means)) > 0:
            self.tallies = np.pad(self.tallies, ((0, added), (0, 0)))
            self.means = np.pad(self.means, ((0, added), (0, 0)))

    def add(self, features: np.ndarray, labels: np.ndarray) -> None:
        self._update(features, labels, np.ones(len(labels)), 1)

    def remove(
        self, features: np.ndarray, labels: np.ndarray, weights: np.ndarray | float = 1
    ) -> None:
        self._update(features, labels, np.ones(len(labels)) * weights, -1)

    def discount(self, labels: np.ndarray) -> None:
        """Stop counting images that cannot be removed, because their features are not at hand."""
        np.subtract.at(self.tallies[:, IMAGES], labels, 1)

    @property
    def spans(self) -> list[slice]:
        """The features of each block. The pooled ones are the last."""
        ends = sorted({start + strip.shape[1] for start, strip in self.strips.items()})
        return [slice(first, end) for first, end in pairwise([0, *ends])]

    def block(self, span: slice) -> "Statistics":
        """A view of one block, which is not to be added to."""
        view, starts = copy(self), [n for n in self.strips if span.start <= n < span.stop]
        view.means = self.means[:, span]
        view.strips = {start - span.start: self.strips[start] for start in starts}
        return view

    def emptied(self) -> "Statistics":
        return Statistics(self.means.shape[1], self.tail, self.spans[-1].start)

    def means_only(self) -> "Statistics":
        """A copy that is cheap to keep and to add to."""
        light = Statistics(0, self.tail)
        light.tallies, light.means = self.tallies.copy(), self.means.copy()
        return light

    def absorb(self, other: "Statistics", classes: np.ndarray, sign: int = 1) -> None:
        """Add or subtract `other`, whose classes have these different ids here."""
        self._add_to_scatter(self._pool(classes, sign * other.tallies, other.means), sign)
        self.dropped_mass += sign * other.dropped_mass
        self.may_be_indefinite |= other.may_be_indefinite
        for start, strip in self.strips.items():
            strip += sign * other.strips[start]

    def regroup(self, new_ids: np.ndarray) -> None:
        """Classes that get one id become one class, and those that get -1 go."""
        self.dropped_mass += float(np.maximum(self.mass[new_ids < 0] - 1, 0).sum())
        tallies, means = self.tallies, self.means
        self.tallies, self.means = tallies[:0], means[:0]
        waiting = np.flatnonzero(new_ids >= 0)
        while len(waiting):
            classes, first = np.unique(new_ids[waiting], return_index=True)
            now, waiting = waiting[first], np.delete(waiting, first)
            self._add_to_scatter(self._pool(classes, tallies[now], means[now]), 1)

    def scatter(self) -> np.ndarray:
        width = self.means.shape[1]
        matrix = np.zeros((width, width), np.float32)
        for start, strip in self.strips.items():
            rows, columns = covered(start, strip)
            matrix[columns, rows], matrix[rows, columns] = strip.T, strip
        return matrix

    def replace_scatter(self, matrix: np.ndarray) -> None:
        for start, strip in self.strips.items():
            strip[:] = matrix[covered(start, strip)]

    def _update(
        self, features: np.ndarray, labels: np.ndarray, weights: np.ndarray, sign: int
    ) -> None:
        if not len(labels):
            return
        classes, member = np.unique(labels, return_inverse=True)
        belongs = member == np.arange(len(classes))[:, None]
        energy = weights * np.square(features[:, -self.tail :]).sum(1)
        tallies = belongs @ np.stack([np.ones(len(labels)), weights, energy], 1)
        means = (belongs * weights / tallies[:, [MASS]]).astype(np.float32) @ features
        deviations = (features - means[member]) * np.sqrt(weights, dtype=np.float32)[:, None]
        shifts = self._pool(classes, sign * tallies, means)
        self._add_to_scatter(np.concatenate([deviations, shifts]), sign)

    def _pool(self, classes: np.ndarray, tallies: np.ndarray, means: np.ndarray) -> np.ndarray:
        """Chan's update, which never subtracts two large sums. Returns the scatter's new rows."""
        self.grow(int(classes.max()) + 1)
        before, added = self.mass[classes], tallies[:, MASS]
        self.tallies[classes] += tallies
        after = self.mass[classes]
        share = np.divide(added, after, out=np.zeros_like(after), where=after > NO_MASS)
        shifts = means - self.means[classes]
        self.means[classes] += shifts * share[:, None]
        shifts *= np.sqrt(np.abs(before * share))[:, None]
        return shifts

    def _add_to_scatter(self, rows: np.ndarray, sign: float) -> None:
        self.may_be_indefinite |= sign < 0
        for start, strip in self.strips.items():
            down, across = covered(start, strip)
            strip += (np.float32(sign) * rows[:, down]).T @ rows[:, across]


def covered(start: int, strip: np.ndarray) -> tuple[slice, slice]:
    """The rows and the columns of a strip."""
    return slice(start, start + len(strip)), slice(start, start + strip.shape[1])
