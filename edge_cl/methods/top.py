"""`adapt`'s recipe for the replay loop: a stored graph, a cosine head and Adam."""

import numpy as np
import torch

from edge_cl.backbones.torch_graph import TorchGraph
from edge_cl.budget.pacer import Pacer
from edge_cl.compute import Compute
from edge_cl.memory import retrieval
from edge_cl.memory.batch import Batch
from edge_cl.memory.replay_memory import ReplayMemory
from edge_cl.memory.reservoir import Reservoir
from edge_cl.methods.adam import Adam
from edge_cl.methods.cosine_head import CosineHead
from edge_cl.methods.losses import prior_adjusted
from edge_cl.methods.replay import ReplayLoop
from edge_cl.methods.threads import torch_threads
from edge_cl.rows import Rows, even_batches
from edge_cl.settings import Settings
from edge_cl.stages import stage


class TopTrainer:
    rates = 1e-4, 3e-3  # Of the top, and of the head.

    def __init__(
        self,
        top: bytes,
        state: dict[str, np.ndarray],
        buffer: Reservoir,
        embeddings: np.ndarray,
        settings: Settings,
        rng: np.random.Generator,
        compute: Compute,
    ) -> None:
        self._settings, self._threads, device = settings, compute.threads, compute.device
        self._graph = TorchGraph(top, device)
        self._weights = {
            name: weight.requires_grad_() for name, weight in self._graph.dense_weights().items()
        }
        no_rows = np.zeros((0, embeddings.shape[1]), np.float32)
        self.head = CosineHead(torch.tensor(state.get("head", no_rows), device=device))
        self._top_adam = Adam(self.rates[0], "top-adam", state)
        self._head_adam = Adam(self.rates[1], "head-adam", state)
        self._loop = ReplayLoop(
            network=self,
            memory=ReplayMemory(buffer, embeddings, self._graph.device),
            retrieve=retrieval.BY_NAME[settings.retrieval],
            loss=prior_adjusted,
            optimiser=self,
            rng=rng,
            replayed=settings.batch,
        )

    def learn(self, rows: Rows, classes: int, pacer: Pacer) -> None:
        self.head.grow(classes)
        batches = even_batches(rows, self._settings.batch)
        with torch_threads(self._threads):
            for index, batch in enumerate(batches):
                self._learn_batch(batch, pacer, batches_after=len(batches) - index - 1)

    def _learn_batch(self, batch: Rows, pacer: Pacer, batches_after: int) -> None:
        steps = 0
        # A further step must leave time for as many on each batch that is waiting.
        while steps < self._settings.replay_steps and pacer.allows_steps(1 + steps * batches_after):
            with pacer.stepping(), stage("replay"):
                self._loop.step(batch)
            steps += 1
        if not steps:
            self._loop.memory.offer(batch, None)

    def embed(self, batch: Batch) -> Batch:
        with self._graph.mixed_precision(training=True):
            embedded = batch._replace(embeddings=self._graph(batch.inputs)[0].float())
        self.head.imprint(embedded)
        return embedded

    def step(self) -> None:
        self._top_adam.step(self._weights)
        self._head_adam.step({"weight": self.head.weight})

    def state(self) -> tuple[bytes, dict[str, np.ndarray]]:
        head = {"head": self.head.weight.detach().cpu().numpy()}
        return self._graph.to_onnx(), head | self._top_adam.state() | self._head_adam.state()
