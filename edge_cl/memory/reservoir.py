"""A fixed-size, class-balanced, uniform sample of a stream."""

import numpy as np

from edge_cl.rows import Rows, count, take
from edge_cl.store.segments import Segments
from edge_cl.store.snapshot import Snapshot


def balanced_order(labels: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Every class's lowest key, then every class's second lowest, and so on."""
    by_class = np.lexsort((keys, labels))
    sorted_labels = labels[by_class]
    rank = np.arange(len(labels)) - np.searchsorted(sorted_labels, sorted_labels)
    return by_class[np.lexsort((keys[by_class], rank))]


class Reservoir:
    """Keeps the first `capacity` samples in `balanced_order`.

    Each row has an `id`, a `label` and a random `key`. The keys alone decide what is kept, so the
    content does not depend on the order of arrival, and shrinking it adds no bias.
    """

    def __init__(self, name: str, capacity: int) -> None:
        self.name, self.capacity, self.used = name, capacity, 0
        self.columns: Rows = {}  # All slots; the unused ones take no physical memory.
        self._segments = Segments(name)

    @property
    def rows(self) -> Rows:
        return take(self.columns, slice(self.used))

    def offer(self, new: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions in `new` that were admitted, and their slots."""
        if not self.columns:
            self.columns = _blank(new, self.capacity)
        held = self.rows
        fresh = np.flatnonzero(~np.isin(new["id"], held["id"]))
        kept = np.ones(self.used + len(fresh), bool)
        if len(kept) > self.capacity:
            labels, keys = (np.concatenate([held[n], new[n][fresh]]) for n in ("label", "key"))
            kept[balanced_order(labels, keys)[self.capacity :]] = False
        admitted = fresh[kept[self.used :]]
        filled = int(kept.sum())
        slots = np.concatenate([np.flatnonzero(~kept[: self.used]), np.arange(self.used, filled)])
        for name, column in self.columns.items():
            column[slots] = new[name][admitted]
        self.used = filled
        return admitted, slots

    def remove(self, unwanted: np.ndarray) -> None:
        """`unwanted` is a mask over the used slots. The last rows move into the gaps."""
        self.used -= int(unwanted.sum())
        gaps = np.flatnonzero(unwanted[: self.used])
        movers = self.used + np.flatnonzero(~unwanted[self.used :])
        for column in self.columns.values():
            column[gaps] = column[movers]

    def save(self, snapshot: Snapshot) -> None:
        if self.columns:
            rows = self.rows
            self._segments.save(snapshot, rows)
            snapshot.write_arrays(
                f"{self.name}-slots", {n: rows[n] for n in ("id", "label", "key")}
            )

    def load(self, snapshot: Snapshot) -> None:
        """If the capacity is now smaller, load only what a reservoir of that size would hold."""
        if f"{self.name}-slots" not in snapshot.files:
            return
        index = snapshot.read_arrays(f"{self.name}-slots")
        kept = np.sort(balanced_order(index["label"], index["key"])[: self.capacity])
        slot_of = {sample_id: slot for slot, sample_id in enumerate(index["id"][kept].tolist())}
        self.used = len(kept)
        for segment in self._segments.load(snapshot):
            self.columns = self.columns or _blank(segment, self.capacity)
            slots = np.fromiter(
                (slot_of.get(i, -1) for i in segment["id"].tolist()), int, count(segment)
            )
            for name, column in self.columns.items():
                column[slots[slots >= 0]] = segment[name][slots >= 0]


def _blank(like: Rows, capacity: int) -> Rows:
    return {
        name: np.zeros((capacity, *column.shape[1:]), column.dtype) for name, column in like.items()
    }
