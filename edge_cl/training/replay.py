"""The replay loop. A method is a choice of its parts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from edge_cl.samples import Samples
from edge_cl.training.batch import Batch, Network
from edge_cl.training.cosine_head import CosineHead
from edge_cl.training.replay_memory import ReplayMemory
from edge_cl.training.trainer import Trainer

Recall = Callable[[Batch], Batch | None]  # Given the new batch, the one to replay beside it.
BatchLoss = Callable[[Batch], Tensor]


class Optimiser(Protocol):
    def step(self) -> None:
        """Apply the gradients, and clear them."""


def together(network: Network, loss: BatchLoss, new: Batch, recall: Recall) -> Batch:
    """Two passes, so that retrieval can see the new embeddings, and one loss over both."""
    both = network.embed(new)
    if old := recall(both.detached()):
        both = both.followed_by(network.embed(old))
    loss(both).backward()
    return both


class InOnePass:
    """New and replayed rows together. Retrieval is a step behind: it sees the last new batch."""

    _last: Batch | None = None

    def __call__(self, network: Network, loss: BatchLoss, new: Batch, recall: Recall) -> Batch:
        if self._last is None:
            with torch.no_grad():
                self._last = network.embed(new)
        old = recall(self._last)
        both = network.embed(new.followed_by(old) if old else new)
        loss(both).backward()
        self._last = new._replace(embeddings=both.embeddings[: new.new].detach())
        return both


def offer_to_reservoir(
    memory: ReplayMemory, rows: Samples, new: Batch, network: Network, rng: np.random.Generator
) -> None:
    memory.offer(rows, new.embeddings)


def refresh_admitted(
    memory: ReplayMemory, rows: Samples, new: Batch, network: Network, rng: np.random.Generator
) -> None:
    """For samples that had their chance at a slot before their step."""
    slots, positions = np.nonzero(memory.reservoir.ids[:, None] == rows["id"])
    memory.refresh(memory.to_device(slots), new.embeddings[memory.to_device(positions)])


@dataclass
class ReplayLoop:
    """Each part gets what it needs and never the loop. Parts may ask more of `network` than
    `Network` has, hence the `Any`."""

    network: Network
    memory: ReplayMemory
    retrieve: Callable[[ReplayMemory, Batch, Any, np.random.Generator, int], Tensor]
    loss: Callable[[Any, Batch, np.random.Generator], Tensor]
    optimiser: Optimiser
    rng: np.random.Generator
    replayed: int
    # Leaves the gradients in the network, and returns the new and replayed rows, embedded.
    backprop: Callable[[Any, BatchLoss, Batch, Recall], Batch] = together
    update: Callable[[ReplayMemory, Samples, Batch, Any, np.random.Generator], None] = (
        offer_to_reservoir
    )
    repeats: int = 1

    @torch.enable_grad()
    def step(self, rows: Samples) -> None:
        new = self.memory.as_batch(rows)
        for _ in range(self.repeats):
            seen = self.backprop(self.network, self.batch_loss, new, self._recall).detached()
            self.optimiser.step()
            if len(seen.slots):
                self.memory.refresh(seen.slots, seen.embeddings[new.new :])
        new = new._replace(embeddings=seen.embeddings[: new.new])
        self.update(self.memory, rows, new, self.network, self.rng)

    def batch_loss(self, batch: Batch) -> Tensor:
        return self.loss(self.network, batch, self.rng)

    def _recall(self, new: Batch) -> Batch | None:
        if not len(self.memory):
            return None
        slots = self.retrieve(self.memory, new, self.network, self.rng, self.replayed)
        return self.memory.fetch(slots) if len(slots) else None


class CosineTrainer(Trainer):
    """The replay loop under a cosine head, which grows with the classes."""

    head: CosineHead
    loop: ReplayLoop

    def learn(self, samples: Samples) -> None:
        self.head.grow(1 + int(self.loop.memory.labels.max(initial=samples["label"].max())))
        self.loop.step(samples)

    def pass_over(self, samples: Samples) -> None:
        self.loop.memory.offer(samples, None)
