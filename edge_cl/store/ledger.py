"""Which images were learnt, by content digest, and as which class."""

import numpy as np

from edge_cl.store.segments import Segments
from edge_cl.store.snapshot import Snapshot

RECENT_LIMIT = 4096


class Ledger:
    """Twelve bytes an image: sorted arrays, with the newest entries in a dictionary.

    Decoding threads look digests up while the learning thread adds them.
    """

    def __init__(self) -> None:
        self._sorted = (np.empty(0, np.int64), np.empty(0, np.int32))
        self._recent: dict[int, int] = {}
        self._segments = Segments("ledger")

    def __contains__(self, sample_id: object) -> bool:
        return isinstance(sample_id, int) and self.class_of(sample_id) is not None

    def class_of(self, sample_id: int) -> int | None:
        if (class_id := self._recent.get(sample_id)) is not None:
            return class_id
        ids, classes = self._sorted
        position = ids.searchsorted(sample_id)
        return (
            int(classes[position]) if position < len(ids) and ids[position] == sample_id else None
        )

    def add(self, sample_id: int, class_id: int) -> None:
        self._recent[sample_id] = class_id
        if len(self._recent) >= RECENT_LIMIT:
            self._absorb_recent()

    def load(self, snapshot: Snapshot) -> None:
        for rows in self._segments.load(snapshot):
            self._insert(rows["id"], rows["label"])

    def save(self, snapshot: Snapshot) -> None:
        self._absorb_recent()
        self._segments.save(snapshot, dict(zip(("id", "label"), self._sorted, strict=True)))

    def _absorb_recent(self) -> None:
        self._insert(
            np.fromiter(self._recent, np.int64), np.fromiter(self._recent.values(), np.int32)
        )
        self._recent = {}

    def _insert(self, new_ids: np.ndarray, new_classes: np.ndarray) -> None:
        ids, classes = self._sorted
        order = np.argsort(new_ids)
        places = ids.searchsorted(new_ids[order])
        self._sorted = (
            np.insert(ids, places, new_ids[order]),
            np.insert(classes, places, new_classes[order]),
        )
