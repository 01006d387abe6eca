"""The replay loop. A method is a choice of network, retrieval, loss and optimiser."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from torch import Tensor

from edge_cl.memory.replay_memory import Batch, Embedded, ReplayMemory
from edge_cl.memory.retrieval import Head, Retrieval
from edge_cl.rows import Rows


class Network(Protocol):
    @property
    def head(self) -> Head: ...

    def embed(self, batch: Batch) -> Embedded: ...


class Optimiser(Protocol):
    def minimise(self, loss: Tensor) -> None: ...


@dataclass
class ReplayLoop:
    network: Network
    memory: ReplayMemory
    retrieve: Retrieval
    loss: Callable[[Head, Embedded, Embedded], Tensor]
    optimiser: Optimiser
    rng: np.random.Generator
    replayed: int

    def step(self, rows: Rows) -> None:
        head = self.network.head
        new = self.network.embed(self.memory.as_batch(rows))
        query = Embedded(new.embeddings.detach(), new.labels)
        slots = self.retrieve(self.memory, query, head, self.rng, self.replayed)
        old = self.network.embed(self.memory.fetch(slots))
        self.optimiser.minimise(self.loss(head, new, old))
        self.memory.refresh(slots, old.embeddings)
        self.memory.offer(rows, new.embeddings)
