"""Class means and one shared scatter matrix. They add up and subtract, in any order."""

from copy import deepcopy

import numpy as np

STRIP = 256
IMAGES, MASS, DISTINCT, ENERGY = range(4)
NO_MASS = 1e-6


class Statistics:
    """A sample weighs 1 if it is distinct, and less if it repeats another or its class is ample."""

    def __init__(self, width: int, tail: int = 0) -> None:
        """The last `tail` features, or all of them, are those whose length is tallied."""
        self.tail = tail or width
        self.tallies = np.zeros((0, 4))
        self.means = np.zeros((0, width), np.float32)
        # The scatter is symmetric, so each strip of rows is kept from the diagonal onward.
        self._strips = {
            start: np.zeros((min(STRIP, width - start), width - start), np.float32)
            for start in range(0, width, STRIP)
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Statistics":
        statistics = cls(arrays["means"].shape[1], int(arrays["tail"]))
        statistics.tallies, statistics.means = arrays["tallies"], arrays["means"]
        statistics._strips = {start: arrays[f"scatter/{start}"] for start in statistics._strips}
        return statistics

    def to_arrays(self) -> dict[str, np.ndarray]:
        strips = {f"scatter/{start}": strip for start, strip in self._strips.items()}
        return {"tallies": self.tallies, "means": self.means, "tail": np.array(self.tail), **strips}

    @property
    def counts(self) -> np.ndarray:
        return np.rint(self.tallies[:, IMAGES]).astype(np.int64)

    @property
    def mass(self) -> np.ndarray:
        return self.tallies[:, MASS]

    @property
    def distinct(self) -> np.ndarray:
        return np.maximum(self.tallies[:, DISTINCT], self.counts > 0)

    def grow(self, classes: int) -> None:
        if (added := classes - len(self.means)) > 0:
            self.tallies = np.pad(self.tallies, ((0, added), (0, 0)))
            self.means = np.pad(self.means, ((0, added), (0, 0)))

    def add(
        self, features: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        """Negative weights, for all the samples, take back what was added with positive ones."""
        weights = np.ones(len(labels)) if weights is None else weights.astype(float)
        sign, weights = np.sign(weights[0]), np.abs(weights)
        classes, member = np.unique(labels, return_inverse=True)
        belongs = member == np.arange(len(classes))[:, None]
        energy = weights * np.square(features[:, -self.tail :]).sum(1)
        tallies = belongs @ np.stack([np.ones(len(labels)), weights, weights == 1, energy], 1)
        means = (belongs * weights / tallies[:, [MASS]]).astype(np.float32) @ features
        deviations = (features - means[member]) * np.sqrt(weights, dtype=np.float32)[:, None]
        shifts = self._pool(classes, sign * tallies, means)
        self._add_to_scatter(np.concatenate([deviations, shifts]), sign)

    def without(self, features: np.ndarray, labels: np.ndarray) -> "Statistics":
        """As if these distinct samples had never been added."""
        rest = deepcopy(self)
        rest.add(features, labels, -np.ones(len(labels)))
        return rest

    def means_only(self) -> "Statistics":
        """A copy that is cheap to keep and to add to."""
        copy = Statistics(0, self.tail)
        copy.tallies, copy.means = self.tallies.copy(), self.means.copy()
        return copy

    def absorb(self, other: "Statistics", classes: np.ndarray, sign: int = 1) -> None:
        """Add or subtract `other`, whose classes have these different ids here."""
        self._add_to_scatter(self._pool(classes, sign * other.tallies, other.means), sign)
        for start, strip in self._strips.items():
            strip += sign * other._strips[start]

    def scale(self, shares: np.ndarray) -> None:
        """Keep this share of each class. The scatter is pooled, so it can only shrink evenly."""
        before = self._freedom()
        self.tallies *= shares[:, None]
        for strip in self._strips.values():
            strip *= self._freedom() / before if before else 0

    def regroup(self, new_ids: np.ndarray) -> None:
        """Classes that get one id become one class, and those that get -1 go."""
        self.scale(new_ids >= 0)
        tallies, means = self.tallies, self.means
        self.tallies, self.means = tallies[:0], means[:0]
        waiting = np.flatnonzero(new_ids >= 0)
        while len(waiting):
            classes, first = np.unique(new_ids[waiting], return_index=True)
            now, waiting = waiting[first], np.delete(waiting, first)
            self._add_to_scatter(self._pool(classes, tallies[now], means[now]), 1)

    def scatter(self) -> np.ndarray:
        width = self.means.shape[1]
        matrix = np.empty((width, width), np.float32)
        for start, strip in self._strips.items():
            matrix[start:, start : start + STRIP] = strip.T
            matrix[start : start + STRIP, start:] = strip
        return matrix

    def _freedom(self) -> float:
        return float(np.maximum(self.mass - 1, 0).sum())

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
        for start, strip in self._strips.items():
            strip += (np.float32(sign) * rows[:, start : start + STRIP]).T @ rows[:, start:]
