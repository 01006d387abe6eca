"""A model in memory: its labels, ledger, knowledge, buffer and top."""

import importlib
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal

import numpy as np

from edge_cl.backbones.runtime import Runner, open_graph
from edge_cl.budget.memory_model import predict_commit_memory
from edge_cl.budget.plan import Plan
from edge_cl.classifier import readouts
from edge_cl.classifier.buffer import Buffer
from edge_cl.classifier.classifier import Classifier
from edge_cl.classifier.patch_bank import PatchBank
from edge_cl.classifier.solving import Embedded, Solution
from edge_cl.errors import EdgeCLError
from edge_cl.model.knowledge import Knowledge
from edge_cl.model.schedule import Schedule
from edge_cl.model.top import Top
from edge_cl.samples import Samples, even_batches, relabelled, take
from edge_cl.sources.labels import identity
from edge_cl.store.ledger import Entry, Ledger
from edge_cl.store.lineage import Lineage
from edge_cl.store.schema import Facts, Role
from edge_cl.store.snapshot import Snapshot
from edge_cl.system.pacer import Pacer
from edge_cl.system.process_memory import release_freed_memory
from edge_cl.system.timing import stage
from edge_cl.training.trainer import Trainer

Outcome = Literal["learned", "corrected", "already_seen"]
Outputs = Callable[[], list[np.ndarray]]  # The backbone's, for a method that needs them.
log = logging.getLogger(__name__)


class Model:
    """One thread changes it. Others may call `encode` and `outcome` meanwhile."""

    knowledge: Knowledge
    buffer: Buffer
    _arrived: Samples  # The last added, also those that won no slot, so each can have one step.

    def __init__(self, plan: Plan, snapshot: Snapshot) -> None:
        """An empty model, whose first commit will follow `snapshot`."""
        self.plan, self.traits = plan, plan.settings.traits
        self.hyperparameters: dict[str, Any] = {}  # What `bench --set` changes in the trainer.
        self._parts = importlib.import_module(f"{__package__}.methods.{self.traits.file}")
        self._renumbering = threading.RLock()
        self._respelt: set[str] = set()
        self._empty(snapshot)

    def load(self, snapshot: Snapshot) -> "Model":
        with self._renumbering:
            self._empty(snapshot)
            if self.plan.settings.seed == snapshot.facts.settings.seed:
                self.rng.bit_generator.state = snapshot.facts.random_state
            self._name(snapshot.labels)
            self.lineage = Lineage(snapshot)
            self.ledger.load(snapshot)
            self.knowledge.load(snapshot)
            if self.traits.trains:
                self.buffer.load(snapshot)
                self.top = Top.load(snapshot)
        return self

    def save(self, snapshot: Snapshot, solution: Solution) -> Facts:
        """Write the model's files, and return the facts for its manifest."""
        if self.is_changed:
            self.lineage.advance(snapshot)
        ancestry = self.lineage.save(snapshot)
        readouts.save(solution.readout, snapshot)
        self.ledger.save(snapshot)
        self.knowledge.save(snapshot)
        if self.traits.trains:
            self.buffer.save(snapshot)
            self.top.save(snapshot)
        return replace(
            self.plan.facts(),
            accuracy={
                label: round(float(share), 3)
                for label, share in zip(self.labels, solution.accuracy, strict=False)
                if np.isfinite(share)
            },
            classes=dict(zip(self.labels, self.counts.tolist(), strict=True)),
            random_state=dict(self.rng.bit_generator.state),
            ancestry=ancestry,
            buffer=self.buffer.use(),
            defects=self.defects,
            replay_owed=len(self.buffer.awaiting),
        )

    @cached_property
    def backbone(self) -> Runner:
        runner = open_graph(self.snapshot.path(Role.BACKBONE), self.plan.compute.device)
        release_freed_memory()
        return runner

    @property
    def classifier(self) -> Classifier:
        """The knowledge of a method that has statistics."""
        assert isinstance(self.knowledge, Classifier)
        return self.knowledge

    @property
    def defects(self) -> list[str]:
        """The labels that name one."""
        is_defect = self.knowledge.is_defect if isinstance(self.knowledge, PatchBank) else ()
        return list(compress(self.labels, is_defect))

    @property
    def counts(self) -> np.ndarray:
        """Images learnt, by class."""
        if self.traits.has_statistics:  # Which may hold images that the ledger lacks.
            return self.classifier.statistics.counts
        return np.bincount(self.ledger.rows["label"], minlength=len(self.labels))

    @property
    def images(self) -> int:
        return int(self.counts.sum())

    @property
    def can_train(self) -> bool:
        return (
            len(self.labels) > 1
            and min(self.plan.settings.replay_steps, self.buffer.slots.used) > 0
        )

    def pin_white_level(self, level: int | None) -> None:
        self.plan = replace(self.plan, settings=replace(self.plan.settings, white_level=level))

    def label_of(self, sample_id: int) -> str | None:
        with self._renumbering:
            entry = self.ledger.entry(sample_id)
            return entry and self.labels[entry.label]

    def outcome(self, sample_id: int, label: str, pending: str | None = None) -> Outcome:
        """What teaching this image would do. `pending` is a label that it is about to get."""
        if known := pending or self.label_of(sample_id):
            return "already_seen" if identity(known) == identity(label) else "corrected"
        return "learned"

    def check_defect(self, label: str) -> None:
        """Raise unless images can be taught as a defect of this name."""
        if not self.traits.inspects:
            raise EdgeCLError(
                "Only a model that was created with --inspect knows defects. Teach these images as "
                "a class like any other, or name a new MODEL folder."
            )
        with self._renumbering:
            products = [name for name in self.labels if name not in self.defects]
        if not products:
            raise EdgeCLError("A defect is what differs from the good parts. Teach those first.")
        if identity(label) in map(identity, products):
            raise EdgeCLError(
                f"{label!r} is a good part in this model, so it cannot be a defect. Give the "
                "defect another label, and leave the good images out."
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

    def encode(self, pixels: np.ndarray, outputs: list[np.ndarray] | None = None) -> Samples:
        """What the model keeps of these images. `outputs` are the backbone's, if they are known."""
        return self._parts.encode(pixels, lambda: outputs or self.backbone.run(pixels))

    def add(self, samples: Samples, labels: list[str]) -> int:
        """Learn different images, moving any that are known. Return how many are near-duplicates.

        It is cheap, and the images count at once. Call `train` next, if there is time.
        """
        self.is_changed = True
        ids = samples["id"].tolist()
        before = [self.ledger.entry(sample_id) for sample_id in ids]
        is_known = np.array([entry is not None for entry in before])
        if is_known.any():
            self.remove(take(samples, is_known))
        classes = np.array([self.class_id(label) for label in labels])
        # The lowest key makes sure that a correction gets its slot.
        samples = samples | {"label": classes, "key": self.rng.random(len(ids)) * ~is_known}
        for sample_id, label, old in zip(ids, classes.tolist(), before, strict=True):
            self.ledger.add(sample_id, Entry(label, 1, old.edits + 1 if old else 0))
        near_duplicates = self._admit(samples)
        if is_known.any():
            self.drop_empty_classes()
        return near_duplicates

    def remove(self, samples: Samples) -> None:
        """Take known images out of the knowledge and the buffer."""
        entries = np.array([self.ledger.entry(each) for each in samples["id"].tolist()])
        labels, weights, _ = entries.T
        self.knowledge.remove(samples | {"label": labels.astype(int), "weight": weights})
        self.discard(samples["id"])

    def discard(self, ids: np.ndarray) -> None:
        self.top.stop_training()  # The trainer knows the slots by position.
        self.knowledge.discard(ids)
        self.buffer.discard(ids)

    def take_arrivals(self) -> Samples:
        arrived, self._arrived = self._arrived, {}
        return arrived

    def train(self, pacer: Pacer) -> None:
        """Train on the last images added, and on the other slots that await it."""
        Schedule(self, pacer).finish()

    def train_on(self, samples: Samples, pacer: Pacer) -> None:
        """A step for each batch, as far as the plan and the pacer allow."""
        settings = self.plan.settings
        with self.training() as trainer:
            for batch in even_batches(samples, settings.batch):
                if settings.replay_steps and pacer.allows_steps(1):
                    with pacer.stepping(), stage("replay"):
                        trainer.learn(batch)
                    self.top.is_behind_trainer = True
                    self.buffer.note_trained(batch["id"])
                elif self.traits.steps_on_arrival:
                    trainer.pass_over(batch)

    def retrain(self, pacer: Pacer) -> None:
        """Start the trained weights afresh, and train them on the buffer alone."""
        self.top.stop_training()
        if self.top.state:
            self.top = Top(untrained(self.top.graph, self.snapshot))
        slots, self._arrived = self.buffer.slots, {}
        if self.traits.steps_on_arrival:
            self._arrived = take(slots.rows, self.rng.permutation(slots.used))
            slots.discard(slots.ids.copy())
        else:
            self.buffer.await_training(slots.ids)
        if self.traits.holds_pictures:
            self.train_on({}, pacer)  # Only a trainer can make their untrained graph.
        self.train(pacer)

    def import_torch(self) -> None:
        """Ahead of the first step, if there will be any."""
        if self.plan.settings.replay_steps:
            import edge_cl.training.top  # noqa: F401

    @contextmanager
    def training(self) -> Iterator[Trainer]:
        """The trainer, started if need be, with torch kept to the plan's threads."""
        if self.top.trainer is None:
            with stage("starting torch"):
                self.top.trainer = self._parts.trainer(self)
            self.top.is_behind_trainer = self.traits.holds_pictures
        from edge_cl.training.threads import torch_threads

        with torch_threads(self.plan.compute.threads):
            yield self.top.trainer

    def solve(self) -> Solution:
        needed = predict_commit_memory(self.plan.shape, self.plan.work)
        with self.plan.compute.decoding.lend(needed):
            release_freed_memory()
            self.top.catch_up()
            solution: Solution = self._parts.read_out(self)
            self.top.catch_up()  # The read-out may have started the trainer.
            return solution

    def embedded(self) -> Embedded | None:
        """The buffer as the top sees it, or None while a class has no slot."""
        slots, holdout = self.buffer.slots, self.buffer.holdout
        of_slots, of_holdout = self.top.embed([slots, holdout], self.plan.compute)
        if len(np.unique(slots.rows.get("label", ()))) < len(self.labels):
            return None
        return Embedded(
            slots.rows | {"embedding": of_slots}, holdout.rows | {"embedding": of_holdout}
        )

    def drop_empty_classes(self) -> None:
        if not (counts := self.counts).all():
            self.relabel([name if n else None for name, n in zip(self.labels, counts, strict=True)])

    def relabel(self, labels: list[str | None]) -> None:
        """Give each class a label. Those that get the same become one, and None drops a class."""
        kept = list(dict.fromkeys(filter(None, labels)))
        new_ids = np.array([kept.index(label) if label else -1 for label in labels])
        with self._renumbering:
            if len(kept) < len(labels):
                self.knowledge.regroup(new_ids)  # First, since it may refuse.
                self.top.regroup(new_ids)
                self.buffer.regroup(new_ids)
                self.ledger.regroup(new_ids)
                self._arrived = relabelled(self._arrived, new_ids)
            self._name(kept)
        self.is_changed = True

    def _admit(self, samples: Samples) -> int:
        is_duplicate = self.knowledge.add(samples)
        if self.traits.steps_on_arrival:
            self._arrived = samples  # Their trainer gives out the slots.
        elif self.traits.trains:
            self._arrived = self.buffer.withhold(samples, ~is_duplicate, self.counts)
            self.buffer.await_training(self._arrived["id"])
            trainer = self.top.trainer  # A running one mirrors the slots.
            (trainer.pass_over if trainer else self.buffer.slots.offer)(self._arrived)
            if self.traits.holds_latents:
                self.top.note_untrained(samples, self.buffer, self.plan.shape.footprint.embedding)
        return int(is_duplicate.sum())

    def _empty(self, snapshot: Snapshot) -> None:
        settings = self.plan.settings
        self.snapshot, self.is_changed = snapshot, False
        self.rng = np.random.default_rng(settings.seed)
        self.ledger, self.lineage = Ledger(), Lineage()
        self.knowledge, self.top = self._parts.knowledge(self), Top()
        self.buffer = Buffer(settings.buffer, balanced=not self.traits.steps_on_arrival)
        self._arrived = {}
        self._name([])

    def _name(self, labels: list[str]) -> None:
        self.labels = labels  # A class's id is its position.
        self._class_ids = {identity(label): index for index, label in enumerate(labels)}


def untrained(top: bytes, snapshot: Snapshot) -> bytes:
    """The top with its pretrained weights, which the backbone still has."""
    from edge_cl.backbones.graphs import with_weights_of

    return with_weights_of(top, snapshot.read(Role.BACKBONE))
