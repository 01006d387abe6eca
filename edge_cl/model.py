"""Everything that learning needs to go on, and how it maps to a snapshot."""

import logging
from dataclasses import asdict

import numpy as np

from edge_cl.backbones.cache import converted
from edge_cl.methods.adapt import Adapt
from edge_cl.methods.frozen import Frozen
from edge_cl.settings import Options, Settings
from edge_cl.sources.labels import identity
from edge_cl.store.folder import ModelFolder
from edge_cl.store.ledger import Ledger
from edge_cl.store.lineage import record_origin
from edge_cl.store.snapshot import Snapshot, checksum

METHOD_CLASSES = {"adapt": Adapt, "frozen": Frozen}
log = logging.getLogger(__name__)


class Model:
    def __init__(self, settings: Settings, snapshot: Snapshot) -> None:
        self.settings, self.snapshot = settings, snapshot
        self.rng = np.random.default_rng(settings.seed)
        self.method = METHOD_CLASSES[settings.method](settings, self.rng)
        self.ledger = Ledger()
        self.labels = stored_labels(snapshot)  # A class's id is its position.
        self._class_ids = {identity(label): index for index, label in enumerate(self.labels)}
        self._respelt: set[str] = set()
        self._unsaved_backbone: bytes | None = None

    @classmethod
    def create(cls, folder: ModelFolder, options: Options) -> "Model":
        settings = options.for_new_model()
        graphs = converted(options.backbone_spec())
        model = cls(settings, Snapshot(folder.root, {"fingerprint": checksum(graphs.backbone)}))
        model._unsaved_backbone = graphs.backbone
        if isinstance(model.method, Adapt):
            model.method.top = graphs.top
        return model

    @classmethod
    def load(cls, snapshot: Snapshot, options: Options) -> "Model":
        snapshot.verify()  # Also the files that learning only passes on, or only rewrites.
        stored = Settings(**snapshot.facts["settings"])
        model = cls(options.for_stored_model(stored), snapshot)
        if model.settings.seed == stored.seed:
            model.rng.bit_generator.state = snapshot.facts["random_state"]
        model.ledger.load(snapshot)
        model.method.load(snapshot)
        return model

    @property
    def images(self) -> int:
        return int(self.method.statistics.counts.sum())

    @property
    def has_new_settings(self) -> bool:
        return self.snapshot.facts.get("settings") != asdict(self.settings)

    def backbone(self) -> bytes:
        return self._unsaved_backbone or self.snapshot.read("backbone")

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
        if self._unsaved_backbone:
            snapshot.write("backbone", self._unsaved_backbone)
            self._unsaved_backbone = None
        self.method.save(snapshot)
        self.ledger.save(snapshot)
        counts = self.method.statistics.counts.tolist()
        snapshot.facts |= {
            "settings": asdict(self.settings),
            "classes": [
                {"id": index, "label": label, "images": counts[index]}
                for index, label in enumerate(self.labels)
            ],
            "random_state": self.rng.bit_generator.state,
        }
        folder.commit(snapshot, parent=self.snapshot)
        self.snapshot = snapshot


def stored_labels(snapshot: Snapshot) -> list[str]:
    return [entry["label"] for entry in snapshot.facts.get("classes", ())]
