"""A published method as a stored MODEL. Its buffer holds pictures."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from edge_cl.backbones.catalog import FROM_SCRATCH
from edge_cl.backbones.footprint import Footprint
from edge_cl.budget.pacer import Pacer
from edge_cl.compute import Compute
from edge_cl.memory.reservoir import Reservoir
from edge_cl.methods.discriminant import Linear
from edge_cl.methods.readout import save_readout
from edge_cl.methods.threads import torch_threads
from edge_cl.published.classifier import EMBEDDING_GAIN, PretrainedBody
from edge_cl.published.contract import Setup, pixel_rows
from edge_cl.published.learner import Recipe, RecipeLearner
from edge_cl.published.recipes import METHODS
from edge_cl.rows import Rows, even_batches
from edge_cl.settings import Settings
from edge_cl.stages import stage
from edge_cl.store.snapshot import Snapshot

NEAREST_MEAN_SHARPNESS = 10.0
ABSENT_LOGIT = -1e4


class Pixels:
    def __init__(self, settings: Settings, rng: np.random.Generator, footprint: Footprint) -> None:
        self.settings, self.rng, self._footprint = settings, rng, footprint
        self.buffer = Reservoir("buffer", settings.buffer, balanced=False)
        self.counts = np.zeros(0, np.int64)
        self.top = b""
        self._weights: dict[str, np.ndarray] = {}

    def begin(self, compute: Compute, pacer: Pacer, backbone: Path) -> Callable[[np.ndarray], Rows]:
        settings, recipe = self.settings, METHODS[self.settings.method]
        assert isinstance(recipe, Recipe)
        body = None
        if settings.backbone != FROM_SCRATCH:
            body = PretrainedBody(backbone.read_bytes(), self.top, self._footprint, compute.device)
        setup = Setup(
            max(1, len(self.counts)),
            image_size=settings.image_size,
            seed=settings.seed,
            device=compute.device,
        )
        network = setup.network(projects=recipe.projects, body=body)
        if self._weights:
            network.load_state_dict(
                {name: torch.tensor(value) for name, value in self._weights.items()}
            )
            network.taught[:], network.passes = True, int(self.counts.sum()) // recipe.batch
        self._learner = RecipeLearner(recipe, setup, network, self.buffer, self.rng)
        self._threads, self._pacer = compute.threads, pacer
        return pixel_rows

    def learn(self, new: Rows) -> None:
        learner, seen = self._learner, np.bincount(new["label"], minlength=len(self.counts))
        self.counts = seen + np.pad(self.counts, (0, len(seen) - len(self.counts)))
        with torch_threads(self._threads):
            for rows in even_batches(new, learner.batch):
                if self._pacer.allows_steps(1):
                    with self._pacer.stepping(), stage("replay"):
                        learner.step(rows)
                else:
                    learner.pass_over(rows)

    def finish(self) -> None:
        pass

    def save(self, snapshot: Snapshot) -> None:
        network, nearest_mean = self._learner.network, self._learner.recipe.nearest_mean
        self._weights = {
            name: value.cpu().numpy().copy() for name, value in network.state_dict().items()
        }
        self.top = network.body.to_top(normalised=nearest_mean).SerializeToString()  # type: ignore[operator]
        with torch_threads(self._threads):
            weights, bias = self._learner.readout()
        gain = (
            NEAREST_MEAN_SHARPNESS
            if nearest_mean
            else EMBEDDING_GAIN
            if isinstance(network.body, PretrainedBody)
            else 1
        )
        # The backbone's own features have no say.
        readout = Linear(
            np.pad(gain * weights, ((self._footprint.features, 0), (0, 0))), bias.clip(ABSENT_LOGIT)
        )
        snapshot.write("top", self.top)
        save_readout(snapshot, readout)
        snapshot.write_arrays("training", self._weights)
        snapshot.write_arrays("statistics", {"counts": self.counts})
        self.buffer.save(snapshot)
        snapshot.facts["buffer"] = self.buffer.summary()

    def load(self, snapshot: Snapshot) -> None:
        self.top, self._weights = snapshot.read("top"), snapshot.read_arrays("training")
        self.counts = snapshot.read_arrays("statistics")["counts"]
        self.buffer.load(snapshot)
