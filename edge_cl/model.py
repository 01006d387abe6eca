"""Everything that learning needs to go on, and how it maps to a snapshot."""

import logging

import numpy as np

from edge_cl.backbones.cache import converted
from edge_cl.budget.plan import Plan
from edge_cl.methods.adapt import Adapt
from edge_cl.methods.frozen import Frozen
from edge_cl.methods.method import Method
from edge_cl.settings import OWN_METHODS
from edge_cl.sources.labels import identity
from edge_cl.store.folder import ModelFolder
from edge_cl.store.ledger import Ledger
from edge_cl.store.lineage import record_origin
from edge_cl.store.snapshot import Snapshot

log = logging.getLogger(__name__)


class Model:
    def __init__(self, plan: Plan, snapshot: Snapshot) -> None:
        self.plan, self.snapshot = plan, snapshot
        self.rng = np.random.default_rng(plan.settings.seed)
        self.method = _method(plan, self.rng)
        self.ledger = Ledger()
        self.labels = snapshot.labels  # A class's id is its position.
        self._class_ids = {identity(label): index for index, label in enumerate(self.labels)}
        self._respelt: set[str] = set()

    @classmethod
    def create(cls, folder: ModelFolder, plan: Plan) -> "Model":
        graphs, snapshot = converted(plan.spec), Snapshot(folder.root)
        snapshot.write("backbone", graphs.backbone.read_bytes())
        model = cls(plan, snapshot)
        if hasattr(model.method, "top"):
            model.method.top = graphs.top.read_bytes()
        return model

    @classmethod
    def load(cls, snapshot: Snapshot, plan: Plan) -> "Model":
        model = cls(plan, snapshot)
        if plan.settings.seed == snapshot.facts["settings"]["seed"]:
            model.rng.bit_generator.state = snapshot.facts["random_state"]
        model.ledger.load(snapshot)
        model.method.load(snapshot)
        return model

    @property
    def images(self) -> int:
        return int(self.method.counts.sum())

    @property
    def has_new_plan(self) -> bool:
        return any(
            self.snapshot.facts.get(name) != part for name, part in self.plan.facts().items()
        )

    def known_class(self, label: str) -> int | None:
        return self._class_ids.get(identity(label))

    def class_id(self, label: str) -> int:
        """The class of this label, which is added if it is new."""
        class_id = self._class_ids.setdefault(identity(label), len(self.labels))
        if class_id == len(self.labels):
            self.labels.append(label)
        elif label != self.labels[class_id] and label not in self._respelt:
            self._respelt.add(label)
            log.warning(
                "Teaching %r as the known class %r: they differ only by case or spacing.",
                label,
                self.labels[class_id],
            )
        return class_id

    def commit(self, folder: ModelFolder) -> None:
        snapshot = self.snapshot.copy()
        record_origin(snapshot)
        self.method.save(snapshot)
        self.ledger.save(snapshot)
        counts = self.method.counts.tolist()
        snapshot.facts |= self.plan.facts() | {
            "classes": [
                {"id": index, "label": label, "images": counts[index]}
                for index, label in enumerate(self.labels)
            ],
            "random_state": self.rng.bit_generator.state,
        }
        folder.commit(snapshot, parent=self.snapshot)
        self.snapshot = snapshot


def _method(plan: Plan, rng: np.random.Generator) -> Method:
    if plan.settings.method in OWN_METHODS:
        return (Adapt if plan.settings.method == "adapt" else Frozen)(plan.settings, rng)
    from edge_cl.methods.pixels import Pixels

    return Pixels(plan.settings, rng, plan.shape.footprint)
