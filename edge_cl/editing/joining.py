"""Add one model's knowledge to another's, counting once what both have."""

from collections.abc import Callable
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from edge_cl.errors import EdgeCLError
from edge_cl.memory.twins import SKETCHES_KEPT, Twins
from edge_cl.methods.frozen import Frozen
from edge_cl.methods.statistics import Statistics
from edge_cl.model import Model
from edge_cl.rows import Rows, join, relabelled, take
from edge_cl.store.lineage import History, shared_history

ROWS_AT_ONCE = 256


class Base(NamedTuple):
    history: History
    labels: list[str]
    read: Callable[[], Statistics]


def join_into(model: Model, other: Model, bases: list[Base]) -> bool:
    """Return whether the statistics are exact."""
    ours, theirs = model.method, other.method
    assert isinstance(ours, Frozen) and isinstance(theirs, Frozen)
    lineage, incoming = model.lineage, other.lineage
    shared = shared_history(lineage.history, incoming.history)
    if shared == lineage.history:  # What is here so far is the other's own past.
        bases = [Base(shared, list(model.labels), lambda: ours.statistics), *bases]
    base = next((base for base in bases if shared and base.history == shared), None)
    is_related = not set(lineage.family).isdisjoint(incoming.family)
    can_check = lineage.has_all_digests and incoming.has_all_digests

    new_ids = np.array([model.class_id(label) for label in other.labels])
    base_ids = np.array([model.class_id(label) for label in base.labels] if base else [])
    ours.statistics.grow(len(model.labels))
    owned, given, overruled = _join_ledgers(model, relabelled(other.ledger.rows, new_ids))
    total = deepcopy(ours.statistics)
    total.absorb(theirs.statistics, new_ids)
    if base:
        total.absorb(base.read(), base_ids, -1)
    if can_check:
        is_exact = np.array_equal(total.counts, owned + given)
    else:
        is_exact = bool(base or not is_related) and total.counts.min() >= 0
    if is_exact:
        ours.statistics = total
    elif can_check:
        # The digests say how many images both have, but not what their features were.
        ours.statistics.scale(owned / np.maximum(ours.counts, 1))
        theirs.statistics.scale(given[new_ids] / theirs.counts)
        ours.statistics.absorb(theirs.statistics, new_ids)
    else:
        raise EdgeCLError(
            f"{other.snapshot.root} shares a past with another of the models, and without digests "
            "that cannot be counted once. Merge the whole models, not their statistics alone."
        )

    ours.discard(overruled)
    _join_samples(model, ours, theirs, new_ids)
    lineage.history = {
        origin: max(lineage.history.get(origin, 0), incoming.history.get(origin, 0))
        for origin in lineage.history | incoming.history
    }
    lineage.family, lineage.has_all_digests = sorted({*lineage.family, *incoming.family}), can_check
    model.drop_empty_classes()
    return is_exact


def _join_ledgers(model: Model, theirs: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return by class how many images each side is to count, and our ids whose label lost."""
    ours, classes = model.ledger.rows, len(model.labels)
    _, here, there = np.intersect1d(ours["id"], theirs["id"], True, return_indices=True)
    our_labels, their_labels = ours["label"][here], theirs["label"][there]
    sizes = [np.bincount(rows["label"], minlength=classes) for rows in (ours, theirs)]
    # The larger class keeps what both have: if it contains the other, its mean is then exact.
    wins = np.where(
        our_labels == their_labels,
        sizes[1][their_labels] > sizes[0][our_labels],
        theirs["edits"][there] > ours["edits"][here],
    )
    is_taken = np.ones(len(theirs["id"]), bool)
    is_taken[there] = wins
    overruled = ours["id"][here[wins & (our_labels != their_labels)]]
    owned = sizes[0] - np.bincount(our_labels[wins], minlength=classes)
    model.ledger.put(take(theirs, is_taken))
    return owned, np.bincount(theirs["label"][is_taken], minlength=classes), overruled


def _join_samples(model: Model, ours: Frozen, theirs: Frozen, new_ids: np.ndarray) -> None:
    def admissible(rows: Rows) -> Rows:
        rows = relabelled(rows, new_ids)
        entries = map(model.ledger.entry, rows["id"].tolist())
        agrees = np.array([entry.label if entry else -1 for entry in entries]) == rows["label"]
        held = np.concatenate(
            [r.rows.get("id", rows["id"][:0]) for r in (ours.holdout, ours.buffer)]
        )
        return take(rows, agrees & ~np.isin(rows["id"], held))

    ours.looks.absorb(theirs.looks, new_ids)
    if theirs.twins.recent:
        recent = join([ours.twins.recent, relabelled(theirs.twins.recent, new_ids)])
        once = np.sort(np.unique(recent["id"], return_index=True)[1])
        ours.twins = Twins(take(recent, once[-SKETCHES_KEPT:]))
    if type(ours) is type(theirs):
        for target, source in ((ours.holdout, theirs.holdout), (ours.buffer, theirs.buffer)):
            for start in range(0, source.used, ROWS_AT_ONCE):
                target.offer(admissible(take(source.rows, slice(start, start + ROWS_AT_ONCE))))
