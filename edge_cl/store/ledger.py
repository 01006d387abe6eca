"""Which images were learnt, by content digest, and how."""

from typing import NamedTuple

import numpy as np

from edge_cl.samples import Samples, relabelled, take
from edge_cl.store.schema import LEDGER_COLUMNS, Role
from edge_cl.store.segments import Segments
from edge_cl.store.snapshot import Snapshot

RECENT_LIMIT = 4096


class Entry(NamedTuple):
    label: int
    weight: float  # In the statistics.
    edits: int = 0  # How often its label has changed. In a merge, the most edited label wins.


class Ledger:
    """Sixteen bytes an image: sorted arrays, with the newest entries in a dictionary.

    Decoding threads look digests up while the learning thread adds them.
    """

    def __init__(self) -> None:
        self._sorted: Samples = {name: np.empty(0, kind) for name, kind in LEDGER_COLUMNS.items()}
        self._recent: dict[int, Entry] = {}
        self._segments = Segments(Role.LEDGER)

    def __contains__(self, sample_id: object) -> bool:
        return isinstance(sample_id, int) and self.entry(sample_id) is not None

    @property
    def rows(self) -> Samples:
        """In the order of their ids."""
        if self._recent:
            columns = list(self._recent), *zip(*self._recent.values(), strict=True)
            self.put(dict(zip(LEDGER_COLUMNS, map(np.array, columns), strict=True)))
            self._recent = {}
        return self._sorted

    def entry(self, sample_id: int) -> Entry | None:
        if entry := self._recent.get(sample_id):
            return entry
        rows = self._sorted
        position = rows["id"].searchsorted(sample_id)
        if position < len(rows["id"]) and rows["id"][position] == sample_id:
            return Entry(*(rows[name][position].item() for name in Entry._fields))
        return None

    def add(self, sample_id: int, entry: Entry) -> None:
        self._recent[sample_id] = entry
        if len(self._recent) >= RECENT_LIMIT:
            _ = self.rows

    def put(self, new: Samples) -> None:
        """Add these rows, in place of any with the same ids."""
        rows, new = self._sorted, take(new, np.argsort(new["id"]))
        places = rows["id"].searchsorted(new["id"])
        is_held = places < len(rows["id"])
        is_held[is_held] = rows["id"][places[is_held]] == new["id"][is_held]
        if is_held.any():
            self._segments.outdate(new["id"][is_held])
            for name, column in rows.items():
                column[places[is_held]] = new[name][is_held]
        self._sorted = {
            name: np.insert(column, places[~is_held], new[name][~is_held])
            for name, column in rows.items()
        }

    def discard(self, ids: np.ndarray) -> None:
        """Also from the disk, at the next save."""
        self._sorted = take(self.rows, ~np.isin(self.rows["id"], ids))
        self._segments.outdate(ids)

    def regroup(self, new_ids: np.ndarray) -> None:
        self._sorted = relabelled(self.rows, new_ids)
        self._segments.outdate()

    def note_edit(self, label: int) -> None:
        rows = self.rows
        rows["edits"][rows["label"] == label] += 1
        self._segments.outdate(rows["id"][rows["label"] == label])

    def load(self, snapshot: Snapshot) -> None:
        for rows in self._segments.load(snapshot):
            self.put(rows)

    def save(self, snapshot: Snapshot) -> None:
        self._segments.save(snapshot, self.rows)
