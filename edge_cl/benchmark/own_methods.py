"""edge-cl's own methods in a benchmark: what `learn` runs, with a lesson for each task."""

import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edge_cl.backbones import flops
from edge_cl.catalogue import FROM_SCRATCH, METHODS
from edge_cl.errors import EdgeCLError
from edge_cl.model.predictor import Predictor
from edge_cl.model.writer import Writer
from edge_cl.published.contract import Setup
from edge_cl.samples import Samples
from edge_cl.settings import Options
from edge_cl.sources.item import Item
from edge_cl.store.folder import ModelFolder
from edge_cl.system.pacer import Pacer
from edge_cl.training.scratch import Training
from edge_cl.training.trainer import Trainer


@dataclass
class OwnMethod:
    method: str
    retrieval: str | None = None
    replayed: int | None = None

    def build(self, setup: Setup) -> "Lessons":
        return Lessons(self, setup, {})


@dataclass(frozen=True)
class ScratchRecipe(Training):
    """`scratch`, with its trainer's settings open to `--set` and `--search`."""

    def build(self, setup: Setup) -> "Lessons":
        if setup.backbone != FROM_SCRATCH:
            raise EdgeCLError("scratch has a network of its own, so it takes no --backbone.")
        settings = asdict(self)
        return Lessons(OwnMethod("scratch", None, settings.pop("replayed")), setup, settings)


class Lessons(Trainer):
    learns_at_task_end = True

    def __init__(self, recipe: OwnMethod, setup: Setup, hyperparameters: dict[str, Any]) -> None:
        traits, self.rng = METHODS[recipe.method], np.random.default_rng(setup.seed)
        options = Options(
            method=recipe.method,
            retrieval=recipe.retrieval,
            backbone=None if traits.holds_pictures else setup.backbone,
            image_size=setup.image_size,
            buffer=setup.buffer if traits.trains else None,
            replay=recipe.replayed,
            seed=setup.seed,
            device=setup.device,
        )
        self.batch, self._classes = 10 if traits.holds_pictures else 16, setup.classes
        self._folder = tempfile.TemporaryDirectory(prefix="edge-cl-")
        self._writer = Writer(ModelFolder(Path(self._folder.name)), options)
        self._writer.hyperparameters = hyperparameters
        self._items: list[Item] = []
        self._predictor: Predictor | None = None

    def learn(self, samples: Samples) -> None:
        pairs = zip(samples["label"], samples["latent"].transpose(0, 2, 3, 1), strict=True)
        self._items += [Item("", str(label), image) for label, image in pairs]

    def end_task(self) -> None:
        learned = self._writer.learn(self._items, "given", pacer := Pacer()).learned
        self._items, self._predictor, plan = [], None, self._writer.model.plan
        if not plan.settings.traits.holds_pictures:  # A network in torch counts its own.
            settings, sizes = plan.settings, plan.shape.footprint
            training = sizes.training_flops(pacer.steps * (settings.batch + settings.replayed))
            flops.add(int(learned * sizes.backbone_flops + training), trained=False)

    def scores(self, images: np.ndarray) -> np.ndarray:
        model, items = self._writer.model, [Item("", picture=image) for image in images]
        self._predictor = self._predictor or Predictor.load(model.snapshot, model.plan.compute)
        scores = np.full((len(images), self._classes), -np.inf)
        for row, answer in zip(scores, self._predictor.predict(items, self._classes), strict=True):
            for label, probability in answer.top:
                row[int(label)] = probability
        return scores

    def stored_bytes(self) -> int:
        return self._writer.model.snapshot.verify()
