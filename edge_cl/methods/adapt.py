"""`adapt`: the frozen discriminant, plus a copy of the last blocks trained with replay."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edge_cl.backbones.runtime import Runner, open_graph
from edge_cl.budget.pacer import Pacer
from edge_cl.compute import Compute
from edge_cl.memory import latents
from edge_cl.memory.embeddings import Embeddings
from edge_cl.memory.reservoir import Reservoir
from edge_cl.methods.discriminant import Statistics
from edge_cl.methods.frozen import Frozen
from edge_cl.methods.readout import Branch
from edge_cl.rows import Rows, count, join, take
from edge_cl.settings import Settings
from edge_cl.stages import stage
from edge_cl.store.snapshot import Snapshot

if TYPE_CHECKING:
    from edge_cl.methods.top import TopTrainer

# Fewer images than this wait for their replay, so that a small lesson does not start torch.
MOST_OWED = 48
STATISTICS_BATCH = 512


class Adapt(Frozen):
    def __init__(self, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(settings, rng)
        self.buffer = Reservoir("buffer", settings.buffer)
        self.top = b""
        self.owed: Rows = {}
        self._training_state: dict[str, np.ndarray] = {}
        self._embeddings = {"buffer": Embeddings(), "holdout": Embeddings()}
        self._trainer: TopTrainer | None = None
        self._compute, self._pacer = Compute(), Pacer()

    def encode(self, features: np.ndarray, latent: np.ndarray) -> Rows:
        return {"features": features, **latents.compress(latent)}

    def begin(self, compute: Compute, pacer: Pacer, backbone: Path) -> Callable[[np.ndarray], Rows]:
        self._compute, self._pacer = compute, pacer
        return super().begin(compute, pacer, backbone)

    def learn(self, new: Rows) -> None:
        withheld = self._absorb(new)
        trainable = take({name: new[name] for name in new if name != "features"}, ~withheld)
        self.owed = join([self.owed, trainable])
        if self._trainer is None:
            self.buffer.offer(trainable)
            if not self._is_time_to_train():
                self.owed = take(self.owed, slice(-MOST_OWED, None))
                return
            self._trainer = self._start_training()
        self._trainer.learn(self.owed, len(self.statistics.counts), self._pacer)
        self.owed = {}

    def finish(self) -> None:
        self._collect_training()
        self._trainer = None

    def save(self, snapshot: Snapshot) -> None:
        self._collect_training()
        super().save(snapshot)
        self.buffer.save(snapshot)
        snapshot.write("top", self.top)
        snapshot.write_arrays("training", self._training_state)
        snapshot.write_arrays("owed", self.owed)
        for name, embeddings in self._embeddings.items():
            snapshot.write_arrays(f"{name}-embeddings", embeddings.known)
        snapshot.facts["buffer"] = self.buffer.summary()
        snapshot.facts["replay_owed"] = count(self.owed)

    def load(self, snapshot: Snapshot) -> None:
        super().load(snapshot)
        self.buffer.load(snapshot)
        self.top = snapshot.read("top")
        self._training_state = snapshot.read_arrays("training")
        self.owed = snapshot.read_arrays("owed")
        for name in self._embeddings:
            self._embeddings[name] = Embeddings(snapshot.read_arrays(f"{name}-embeddings"))

    def _is_time_to_train(self) -> bool:
        has_rivals = len(self.statistics.counts) > 1
        is_due = count(self.owed) > MOST_OWED and self.settings.replay_steps > 0
        return has_rivals and is_due and self._pacer.allows_starting()

    @stage("starting torch")
    def _start_training(self) -> "TopTrainer":
        embeddings = self._embed(self.buffer, open_graph(self.top, self._compute.device))
        from edge_cl.methods.top import TopTrainer

        return TopTrainer(
            self.top,
            self._training_state,
            self.buffer,
            embeddings,
            self.settings,
            self.rng,
            self._compute,
        )

    def _collect_training(self) -> None:
        if self._trainer:
            self.top, self._training_state = self._trainer.state()
            self._embeddings = {name: Embeddings() for name in self._embeddings}

    def _embed(self, reservoir: Reservoir, top: Runner) -> np.ndarray:
        return self._embeddings[reservoir.name].of(reservoir, top, self._compute)

    def _branches(self) -> list[Branch]:
        """The top is read by a discriminant of its own, fitted to the buffer.

        Unlike the head that trains it, that has no bias toward recent classes, and knows a new
        class before any replay.
        """
        top = open_graph(self.top, self._compute.device)
        embeddings, labels = self._embed(self.buffer, top), self.buffer.rows["label"]
        if len(np.unique(labels)) < len(self.statistics.counts):
            return super()._branches()  # With more classes than slots, the top cannot vote.
        statistics = Statistics(embeddings.shape[1])
        for start in range(0, len(labels), STATISTICS_BATCH):
            batch = slice(start, start + STATISTICS_BATCH)
            statistics.add(embeddings[batch].astype(np.float32), labels[batch])
        held_out = embeddings[:0]
        if self.holdout.used:
            held_out = self._embed(self.holdout, top).astype(np.float32)
            statistics.add(held_out, self.holdout.rows["label"])
        return [*super()._branches(), Branch(statistics, held_out)]
