"""Add one model's knowledge to another's, counting once what both have."""

from copy import deepcopy

import numpy as np

from edge_cl.classifier.classifier import Classifier
from edge_cl.classifier.near_duplicates import SKETCHES_KEPT, NearDuplicates
from edge_cl.classifier.patch_bank import PatchBank
from edge_cl.classifier.statistics import Statistics
from edge_cl.errors import EdgeCLError
from edge_cl.model.model import Model
from edge_cl.samples import Samples, join, relabelled, take
from edge_cl.store.schema import Base, name_of
from edge_cl.store.snapshot import Snapshot

ROWS_AT_ONCE = 256


def join_into(model: Model, other: Model, bases: list[tuple[Base, Snapshot]]) -> bool:
    """Return whether the statistics are exactly those of one model that was taught everything."""
    lineage, incoming = model.lineage, other.lineage
    new_ids = np.array([model.class_id(label) for label in other.labels])
    ledgers = _Ledgers(model.ledger.rows, relabelled(other.ledger.rows, new_ids))
    # Only sums can count an image twice.
    is_exact = not model.traits.has_statistics or _join_statistics(
        model, other, new_ids, ledgers, bases
    )
    model.discard(ledgers.overruled)
    model.ledger.put(ledgers.taken())
    _join_samples(model, other, new_ids)
    lineage.history = np.union1d(lineage.history, incoming.history)
    lineage.founders = sorted({*lineage.founders, *incoming.founders})
    lineage.has_all_digests &= incoming.has_all_digests
    model.drop_empty_classes()
    return is_exact


def _join_statistics(
    model: Model,
    other: Model,
    new_ids: np.ndarray,
    ledgers: "_Ledgers",
    bases: list[tuple[Base, Snapshot]],
) -> bool:
    ours, theirs = model.classifier, other.classifier
    lineage, incoming = model.lineage, other.lineage
    shared = np.intersect1d(lineage.history, incoming.history)
    can_check = lineage.has_all_digests and incoming.has_all_digests
    if len(shared) == len(incoming.history):  # The other is part of this model's past.
        total, is_exact = ours.statistics, True
    elif len(shared) == len(lineage.history):
        total, is_exact = ours.statistics.emptied(), True
        total.absorb(theirs.statistics, new_ids)
    else:
        total = deepcopy(ours.statistics)
        total.absorb(theirs.statistics, new_ids)
        is_exact = not len(shared) and set(lineage.founders).isdisjoint(incoming.founders)
        for base, holder in bases:
            if base.name == name_of(shared):
                past = Statistics.from_arrays(holder.read_arrays(base.role))
                total.absorb(past, np.array([model.class_id(name) for name in base.labels]), -1)
                # A picture that both have relabelled would leave its old class twice.
                is_exact = not can_check or base.edits in (None, ledgers.edits_of_both)
                break
        else:
            is_exact |= can_check
    for statistics in (total, ours.statistics):
        statistics.grow(len(model.labels))
    if can_check:
        is_exact &= np.array_equal(total.counts, ledgers.counts(len(model.labels)))
    if is_exact and total.counts.min() >= 0:
        ours.statistics = total
    elif can_check:
        ours.statistics.absorb(theirs.statistics, new_ids)
        _count_once(ours, join([ours.sample.rows, theirs.sample.rows]), ledgers)
    else:
        raise EdgeCLError(
            f"{other.snapshot.root} shares a past with another of the models, and without digests "
            "that cannot be counted once. Merge the whole models, not their statistics alone."
        )
    return is_exact


class _Ledgers:
    """Of an image in both, the entry with more edits wins, and otherwise ours."""

    def __init__(self, ours: Samples, theirs: Samples) -> None:
        _, here, there = np.intersect1d(ours["id"], theirs["id"], True, return_indices=True)
        self._labels = np.concatenate([ours["label"], theirs["label"]])
        self._new = take(theirs, ~np.isin(theirs["id"], ours["id"]))
        ours, theirs = take(ours, here), take(theirs, there)
        wins = theirs["edits"] > ours["edits"]
        self.winners = {name: np.where(wins, theirs[name], ours[name]) for name in ours}
        self.losers = {name: np.where(wins, ours[name], theirs[name]) for name in ours}
        self.overruled = ours["id"][wins & (ours["label"] != theirs["label"])]
        self.edits_of_both = int(self.losers["edits"].sum())

    def counts(self, classes: int) -> np.ndarray:
        twice = np.bincount(self.losers["label"], minlength=classes)
        return np.bincount(self._labels, minlength=classes) - twice

    def taken(self) -> Samples:
        return join([self._new, self.winners])


def _count_once(classifier: Classifier, sample: Samples, ledgers: _Ledgers) -> None:
    """Remove each second copy whose features are in the sample. The others weigh double."""
    losers, winners = ledgers.losers, ledgers.winners
    sampled = sample.get("id", losers["id"][:0])
    _, known, rows = np.intersect1d(losers["id"], sampled, return_indices=True)
    if len(known):
        features = sample["features"][rows].astype(np.float32)
        classifier.statistics.remove(features, losers["label"][known], losers["weight"][known])
    stays = ~np.isin(losers["id"], sampled)
    classifier.statistics.discount(losers["label"][stays])
    doubled = stays & (losers["label"] == winners["label"])
    winners["weight"][doubled] += losers["weight"][doubled]


def _join_samples(model: Model, other: Model, new_ids: np.ndarray) -> None:
    def agreeing(rows: Samples) -> Samples:
        rows = relabelled(rows, new_ids)
        entries = map(model.ledger.entry, rows.get("image", rows["id"]).tolist())
        return take(rows, np.array([e.label if e else -1 for e in entries]) == rows["label"])

    if isinstance(model.knowledge, PatchBank) and isinstance(other.knowledge, PatchBank):
        model.knowledge.absorb(other.knowledge, new_ids, agreeing)
        return
    ours, theirs = model.classifier, other.classifier
    ours.sub_prototypes.absorb(theirs.sub_prototypes, new_ids)
    if theirs.near_duplicates.recent:
        recent = join([ours.near_duplicates.recent, agreeing(theirs.near_duplicates.recent)])
        once = np.sort(np.unique(recent["id"], return_index=True)[1])
        ours.near_duplicates = NearDuplicates(take(recent, once[-SKETCHES_KEPT:]))
    pairs = [(ours.sample, theirs.sample, np.empty(0))]
    if model.traits.trains:  # An image is in the buffer or in the holdout, and never in both.
        pairs += [
            (model.buffer.holdout, other.buffer.holdout, model.buffer.slots.ids.copy()),
            (model.buffer.slots, other.buffer.slots, model.buffer.holdout.ids.copy()),
        ]
    for target, source, barred in pairs:
        for start in range(0, source.used, ROWS_AT_ONCE):
            rows = agreeing(take(source.rows, slice(start, start + ROWS_AT_ONCE)))
            target.offer(take(rows, ~np.isin(rows["id"], barred)))
