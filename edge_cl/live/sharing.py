"""What the models of one process share: each backbone, and one memory budget."""

import math
import threading
from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakValueDictionary

import numpy as np

from edge_cl.backbones.runtime import Runner
from edge_cl.budget.fitting import CLASSES_TO_GROW_TO, MARGIN, ROOM_FOR_A_PHOTO
from edge_cl.budget.memory_model import (
    MB,
    Shape,
    Workload,
    predict_commit_memory,
    predict_memory,
    predict_streaming_memory,
)
from edge_cl.budget.plan import Plan
from edge_cl.errors import BudgetError
from edge_cl.model.model import Model
from edge_cl.model.opening import STEADY_IMAGES
from edge_cl.store.folder import ModelFolder
from edge_cl.store.schema import Role
from edge_cl.system.compute import DecodingMemory
from edge_cl.system.machine import detect
from edge_cl.system.process_memory import stop_hoarding
from edge_cl.system.units import format_size

NEW_MODEL = 45 * MB  # Kept free for one that has no plan yet. It is enough for `frozen`.
SPARE_SHARE = 0.25


class SharedBackbone:
    """Takes no more images at once than the plan has memory for, however many are sent."""

    def __init__(self, runner: Runner, most_at_once: int) -> None:
        self._runner, self._turns = runner, threading.Semaphore(most_at_once)

    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        with self._turns:
            return self._runner.run(batch)


class Share:
    """Bytes for something that can do with few. It gets more of what the models leave over."""

    def __init__(self, least: int, most: int) -> None:
        self.least, self.most, self.size = least, most, least


class Sharing:
    def __init__(self, adapters: int, shares: Sequence[Share]) -> None:
        """`adapters` is the bytes that a server and the like take, beside their `shares`."""
        self.decoding = DecodingMemory(0)
        self._adapters, self._shares = adapters + sum(share.least for share in shares), shares
        self._models: list[Model] = []
        self._backbones: WeakValueDictionary[str, SharedBackbone] = WeakValueDictionary()

    @property
    def budget(self) -> int | None:
        """The lowest that the user gave any of the models."""
        return min(filter(None, (model.plan.budget.memory for model in self._models)), default=None)

    @property
    def taken(self) -> int:
        """The bytes that the next model's plan must leave to what is here already."""
        return self._adapters + sum(
            _own_bytes(model.plan.shape, model.plan.work) for model in self._models
        )

    def join(self, model: Model) -> None:
        """Raises BudgetError if the models together would pass the lowest of their budgets."""
        models = [*self._models, model]
        spare, plans = self._spare(models), [each.plan for each in models]
        commits = (MARGIN * predict_commit_memory(plan.shape, plan.work) for plan in plans)
        short = max(ROOM_FOR_A_PHOTO, self._set_aside + max(commits)) - spare
        if self._models and short > 0:
            limit = _limit(plans) or 0
            raise BudgetError(
                f"{len(models)} models do not fit in {format_size(limit)} together. Start edge-cl "
                f"run with --memory {math.ceil((limit + short) / MB)}MB or more."
            )
        self._become(models)
        if len(models) > 1:  # Each model's thread would keep what its last solve freed.
            stop_hoarding(training=any(plan.settings.replay_steps for plan in plans))
        compute, name = model.plan.compute, _backbone_of(model)
        # One core stays free for answers.
        threads = max(1, compute.threads - 1)
        model.plan = replace(
            model.plan, compute=replace(compute, threads=threads, decoding=self.decoding)
        )
        backbone = self._backbones.get(name) or SharedBackbone(model.backbone, threads + 1)
        model.backbone = self._backbones[name] = backbone

    def leave(self, model: Model) -> None:
        self._become([each for each in self._models if each is not model])

    @property
    def _set_aside(self) -> float:
        """What a camera has taken from the memory for decoding."""
        lent = sum(share.size - share.least for share in self._shares)
        return self._spare(self._models) - lent - self.decoding.allowance

    def _become(self, models: list[Model]) -> None:
        spare, taken = self._spare(models), 0
        for share in self._shares:
            size = int(
                min(share.least + SPARE_SHARE * max(0, spare - 2 * ROOM_FOR_A_PHOTO), share.most)
            )
            taken, share.size = taken + size - share.size, size
        self.decoding.adjust(spare - self._spare(self._models) - taken)
        self._models = models

    def _spare(self, models: Sequence[Model]) -> float:
        """What the budget leaves for decoding and for commits, which take turns at it."""
        if not models:
            return 0
        plans = [model.plan for model in models]
        parts = [predict_memory(plan.shape, plan.work._replace(beside=0)) for plan in plans]
        held = self._adapters + sum(_own_bytes(plan.shape, plan.work) for plan in plans)
        held += sum(max(each[name] for each in parts) for name in ("runtime", "torch"))
        held += sum(
            {_backbone_of(model): _backbone_bytes(model.plan.shape) for model in models}.values()
        )
        return (_limit(plans) or detect().memory) - MARGIN * held


def expected_bytes(folder: ModelFolder) -> int:
    """What a model will add once it is open, so that those before it do not take that."""
    if not folder.holds_model():
        return NEW_MODEL
    snapshot = folder.open(lambda snapshot: snapshot)
    settings, threads = snapshot.facts.settings, detect().cores
    batch = settings.batch if settings.replay_steps else 0
    shape = Shape(snapshot.facts.footprint, settings.buffer, batch, threads, "cpu")
    classes = max(len(snapshot.labels), CLASSES_TO_GROW_TO)
    return _own_bytes(
        shape, Workload(0, max(snapshot.images, STEADY_IMAGES), classes, is_live=True)
    )


def _limit(plans: Sequence[Plan]) -> int | None:
    return min(filter(None, (plan.memory_limit for plan in plans)), default=None)


def _own_bytes(shape: Shape, work: Workload) -> int:
    """What a model holds apart from the interpreter, torch and its backbone."""
    parts = predict_memory(shape, work)
    shared = parts["runtime"] + parts["torch"] + _backbone_bytes(shape)
    return predict_streaming_memory(shape, work) - shared


def _backbone_bytes(shape: Shape) -> int:
    """Its weights, and the activations of the images that are in it."""
    return predict_memory(replace(shape, slots=0), Workload(0, 0, 0))["networks"]


def _backbone_of(model: Model) -> str:
    """A file is named by its checksum, so equal names are equal networks."""
    return f"{model.snapshot.files[Role.BACKBONE]} on {model.plan.compute.device}"
