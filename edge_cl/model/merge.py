"""`merge`: one model of what several devices learnt."""

import logging
from dataclasses import replace

import numpy as np

from edge_cl.catalogue import LIGHTEST_METHOD
from edge_cl.classifier.classifier import Classifier
from edge_cl.errors import EdgeCLError
from edge_cl.model.joining import join_into
from edge_cl.model.matching import choose_template, common_white_level
from edge_cl.model.model import Model
from edge_cl.model.opening import Opener
from edge_cl.model.reports import Merged
from edge_cl.model.top import Top
from edge_cl.sources.labels import identity
from edge_cl.store.folder import ModelFolder
from edge_cl.store.ledger import Ledger
from edge_cl.store.lineage import MOST_BASES, Lineage, as_base
from edge_cl.store.schema import Base, Role, name_of
from edge_cl.store.snapshot import Snapshot
from edge_cl.system.pacer import Pacer

log = logging.getLogger(__name__)


def require_models(sources: list[ModelFolder]) -> None:
    if not sources:
        raise EdgeCLError("No models were given. Name the ones to merge.")
    for source in sources:
        source.require_model()


def open_sources(
    out: ModelFolder, sources: list[ModelFolder], statistics_only: bool
) -> list[Snapshot]:
    is_a_source = any(out.root.samefile(source.root) for source in sources)
    if out.holds_model() and (statistics_only or not is_a_source):
        remedy = "" if statistics_only else ", or name it among the models too"
        raise EdgeCLError(
            f"{out.root} is a model already. Name a new folder for the result{remedy}."
        )
    snapshots = [source.open(Snapshot.verified) for source in sources]
    if statistics_only and any(each.facts.settings.traits.inspects for each in snapshots):
        raise EdgeCLError(
            "A model that inspects holds patches, and no statistics. Leave --statistics-only out."
        )
    return snapshots


def empty_model(
    out: ModelFolder, snapshots: list[Snapshot], opener: Opener, statistics_only: bool
) -> Model:
    """With the settings of `out` if that exists, and otherwise those of the sources."""
    template = choose_template(snapshots).copy()
    settings = template.facts.settings
    if out.holds_model():
        start = out.open(Snapshot.verified)
        if start.facts.settings.method != settings.method:
            raise EdgeCLError(
                f"{out.root} holds statistics alone. Name a new folder for the result."
            )
        return Model(opener.plan([], start), start)
    if statistics_only:
        template.facts = replace(template.facts, settings=replace(settings, method=LIGHTEST_METHOD))
    return opener.create(out, [], template)


def merge_into(
    model: Model, snapshots: list[Snapshot], pacer: Pacer, statistics_only: bool
) -> Merged:
    model.pin_white_level(common_white_level(snapshots))
    bases = [(base, each) for each in snapshots for base in each.facts.ancestry.bases]
    bases += [(as_base(each), each) for each in snapshots if Role.STATISTICS in each.files]
    exact = [
        join_into(model, Model(replace(model.plan, settings=s.facts.settings), s).load(s), bases)
        for s in snapshots
    ]
    _keep_bases(model, bases)
    if statistics_only:
        _strip(model)
    elif model.traits.trains:
        _settle_top(model, snapshots, pacer)
    model.is_changed = False  # Its history is that of its parts, and no more.
    shared = sum(snapshot.images for snapshot in snapshots) - model.images
    return Merged(model.images, len(model.labels), shared, all(exact), _restored(model, snapshots))


def _keep_bases(model: Model, bases: list[tuple[Base, Snapshot]]) -> None:
    """Each device may learn on, and be merged in again. The last in the list matter most."""
    model.snapshot = snapshot = model.snapshot.copy()
    for base, holder in bases[-MOST_BASES:]:
        if base.name != name_of(model.lineage.history):
            snapshot.write(Role.BASE, holder.read(base.role), "safetensors")
            model.lineage.keep_base(base, snapshot.files.pop(Role.BASE), snapshot)


def _restored(model: Model, snapshots: list[Snapshot]) -> list[str]:
    """`forget` keeps no trace of a label, so name every class that may be the forgotten one."""
    histories = [Lineage(snapshot) for snapshot in snapshots]
    suspects = {
        model.known_class(label)
        for forgetter, ours in zip(snapshots, histories, strict=True)
        if ours.has_forgotten
        for bringer, theirs in zip(snapshots, histories, strict=True)
        if not np.isin(ours.history, theirs.history).any()
        for label in bringer.labels
        if identity(label) not in map(identity, forgetter.labels)
    }
    restored = [label for class_id, label in enumerate(model.labels) if class_id in suspects]
    if restored:
        log.warning(
            "One of the models has forgotten a class, which this merge may have brought back. It "
            "lacked %s. Forget again what must stay out.",
            ", ".join(map(repr, restored)),
        )
    return restored


def _strip(model: Model) -> None:
    """Keep nothing that is of one image: no digest, sketch, sample or unfinished run."""
    whole, model.knowledge = model.classifier, Classifier(model.plan.shape.footprint)
    model.classifier.statistics = whole.statistics
    model.classifier.sub_prototypes.absorb(whole.sub_prototypes, np.arange(len(model.labels)))
    model.ledger, model.lineage.has_all_digests = Ledger(), False


def _settle_top(model: Model, snapshots: list[Snapshot], pacer: Pacer) -> None:
    trained = [snapshot for snapshot in snapshots if Role.TOP in snapshot.files]
    whole = [s for s in trained if s.labels == model.labels and s.images == model.images]
    # The top of an earlier OUT has the layer names of the backbone that stays.
    donor = (whole or sorted(trained, key=lambda s: not s.root.samefile(model.snapshot.root)))[0]
    model.top = Top(donor.read(Role.TOP), donor.read_arrays(Role.TRAINING))
    if slotless := len(model.labels) - len(np.unique(model.buffer.slots.rows.get("label", ()))):
        log.warning(
            "%d classes have no slot in the buffer, so the top has no vote until they get photos.",
            slotless,
        )
    if whole:
        model.buffer.await_training(*donor.read_columns(Role.AWAITING))
    else:
        model.retrain(pacer)
