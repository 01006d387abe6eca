"""Take single images out of a model, so that nothing which was made from them stays."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from edge_cl.backbones.pipeline import process
from edge_cl.classifier.classifier import Classifier
from edge_cl.classifier.cross_validation import scene_folds
from edge_cl.classifier.sub_prototypes import RUN, SubPrototypes
from edge_cl.errors import EdgeCLError
from edge_cl.model.model import Model
from edge_cl.model.schedule import CHUNK
from edge_cl.samples import Samples, batched, join, take
from edge_cl.sources.item import Item, Skipped, nothing_usable
from edge_cl.store.ledger import Ledger
from edge_cl.system.progress import with_bar


@dataclass(frozen=True)
class ForgottenImages:
    images: int
    classes: dict[str, int]  # Of those, how many each label had.
    emptied: list[str]  # Classes that lost their last image, and have gone too.
    skipped: list[Skipped]


def remove_images(model: Model, items: list[Item], *, progress: bool) -> ForgottenImages:
    """The caller must then train the top afresh, and commit without the earlier states."""
    plan, labels, undone = model.plan, list(model.labels), _undone(model)
    forgotten: dict[int, str] = {}
    skipped: list[Skipped] = []
    touched: set[int] = set()  # The classes whose sub-prototypes may hold one of the images.
    _ = model.backbone  # Opened once, before the threads need it.
    reading = process(items, plan.settings.preprocessing, model.encode, plan.compute)
    with closing(reading):
        for chunk in batched(with_bar(reading, len(items), "Forgetting", show=progress), CHUNK):
            learnt: list[Samples] = []
            for item, sample_id, row, problem in chunk:
                if row is None:
                    skipped.append(Skipped(item.path, str(problem)))
                elif sample_id in forgotten:
                    continue
                elif entry := model.ledger.entry(sample_id):
                    forgotten[sample_id] = labels[entry.label]
                    learnt.append(row | {"id": np.array([sample_id])})
                    # A corrected image has been in other classes too, and which is not recorded.
                    touched.update(range(len(labels)) if entry.edits else [entry.label])
                elif entry := undone[0].entry(sample_id):
                    forgotten[sample_id] = undone[1][entry.label]
                else:
                    skipped.append(Skipped(item.path, _why_not_found(model)))
            if learnt:
                model.remove(join(learnt))
    if not forgotten:
        raise nothing_usable(skipped)
    model.ledger.discard(np.array(list(forgotten)))
    if not model.images:
        raise EdgeCLError(
            f"These are all the images that the model has. Delete the folder {model.snapshot.root}."
        )
    if model.traits.has_statistics:
        _renew_sub_prototypes(model.classifier, touched)
    model.drop_empty_classes()
    model.is_changed = True
    emptied = [label for label in labels if model.known_class(label) is None]
    return ForgottenImages(len(forgotten), dict(Counter(forgotten.values())), emptied, skipped)


def _undone(model: Model) -> tuple[Ledger, list[str]]:
    """The ledger and labels of the state for `undo`, which still has any lesson that was undone."""
    ledger, before = Ledger(), model.snapshot.before_last_command()
    if before:
        ledger.load(before)
    return ledger, before.labels if before else []


def _why_not_found(model: Model) -> str:
    if model.plan.settings.is_moved or not model.lineage.has_all_digests:
        cause = "another region" if model.plan.settings.is_moved else "a merge of statistics alone"
        return f"the model has no record of it; if it came through {cause}, forget its whole class"
    return "the model has not learnt it; a copy that was edited or saved again is another picture"


def _renew_sub_prototypes(classifier: Classifier, touched: set[int]) -> None:
    """Which of them hold an image is not known, so these classes get new ones, from the sample."""
    held, sample = classifier.sub_prototypes.columns(), classifier.sample.rows
    renewed = SubPrototypes(*take(held, ~np.isin(held["label"], list(touched))).values())
    for label in sorted(touched) if sample else ():
        features = sample["features"][sample["label"] == label].astype(np.float32)
        if len(features) >= RUN:
            scenes = scene_folds(features, np.zeros(len(features), int))
            for scene in np.unique(scenes):
                renewed.keep(label, int((scenes == scene).sum()), features[scenes == scene].mean(0))
    classifier.sub_prototypes = renewed
