"""`adapt`'s recipe for the replay loop: a stored graph, a cosine head and Adam."""

import math

import numpy as np
import torch
from torch import Tensor

from edge_cl.backbones.torch_graph import TorchGraph
from edge_cl.memory import retrieval
from edge_cl.memory.replay_memory import Batch, Embedded, ReplayMemory
from edge_cl.memory.reservoir import Reservoir
from edge_cl.methods.adam import Adam
from edge_cl.methods.cosine_head import CosineHead
from edge_cl.methods.losses import prior_adjusted
from edge_cl.methods.replay import ReplayLoop
from edge_cl.rows import Rows, count, take

NEW, REPLAYED = 16, 16
TOP_RATE, HEAD_RATE = 1e-4, 3e-3


class TopTrainer:
    def __init__(
        self,
        top: bytes,
        state: dict[str, np.ndarray],
        buffer: Reservoir,
        embeddings: np.ndarray,
        retrieval_name: str,
        rng: np.random.Generator,
        device: str,
    ) -> None:
        self._graph = TorchGraph(top, device)
        self._weights = {
            name: weight.requires_grad_() for name, weight in self._graph.dense_weights().items()
        }
        no_rows = np.zeros((0, embeddings.shape[1]), np.float32)
        self.head = CosineHead(torch.tensor(state.get("head", no_rows), device=device))
        self._top_adam = Adam(TOP_RATE, "top-adam", state)
        self._head_adam = Adam(HEAD_RATE, "head-adam", state)
        self._loop = ReplayLoop(
            network=self,
            memory=ReplayMemory(buffer, embeddings, self._graph.device),
            retrieve=retrieval.BY_NAME[retrieval_name],
            loss=prior_adjusted,
            optimiser=self,
            rng=rng,
            replayed=REPLAYED,
        )

    def learn(self, rows: Rows, classes: int) -> None:
        self.head.grow(classes)
        if not count(rows):
            return
        with torch.enable_grad():
            for batch in np.array_split(np.arange(count(rows)), math.ceil(count(rows) / NEW)):
                self._loop.step(take(rows, batch))

    def embed(self, batch: Batch) -> Embedded:
        with self._graph.mixed_precision(training=True):
            embedded = Embedded(self._graph(batch.inputs)[0].float(), batch.labels)
        self.head.imprint(embedded)
        return embedded

    def minimise(self, loss: Tensor) -> None:
        *top, head = torch.autograd.grad(loss, [*self._weights.values(), self.head.weight])
        self._top_adam.step(self._weights, top)
        self._head_adam.step({"weight": self.head.weight}, [head])

    def state(self) -> tuple[bytes, dict[str, np.ndarray]]:
        head = {"head": self.head.weight.detach().cpu().numpy()}
        return self._graph.to_onnx(), head | self._top_adam.state() | self._head_adam.state()
