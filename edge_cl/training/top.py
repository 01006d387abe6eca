"""`adapt`'s replay loop: a stored graph, a cosine head, Adam and a moving average."""

import math
from functools import partial

import numpy as np
import torch
from torch.nn import functional

from edge_cl.backbones.precision import training_precision
from edge_cl.backbones.recording import Recorded
from edge_cl.backbones.torch_graph import TorchGraph
from edge_cl.backbones.uploading import upload
from edge_cl.backbones.windows import draw_positions
from edge_cl.classifier.reservoir import Reservoir
from edge_cl.samples import Samples
from edge_cl.settings import Settings
from edge_cl.store.schema import HEAD, TOP_ADAM
from edge_cl.system.compute import Compute
from edge_cl.training import retrieval
from edge_cl.training.adam import Adam
from edge_cl.training.batch import Batch, Embedded, Network
from edge_cl.training.cosine_head import CosineHead
from edge_cl.training.data_parallel import DataParallel
from edge_cl.training.losses import prior_adjusted
from edge_cl.training.replay import CosineTrainer, InOnePass, ReplayLoop, refresh_admitted
from edge_cl.training.replay_memory import ReplayMemory
from edge_cl.training.threads import torch_threads

AVERAGING = 0.02  # Of the weights, at each step. A short lesson averages faster.
LOSS_AVERAGING = 0.1
SETTLED_LOSS = 0.05  # Further steps add nothing below this.
WARM_UP_STEPS = 10
# Only the last layers learn at the full rate. At that rate, earlier ones lose what they know.
LAST_LAYERS, EARLY_GAIN = 7, 0.2
# Each step goes this far back to the pretrained weights, or a long stream would wear them away.
# It sets in between these steps, since a short one needs all that it can learn.
ANCHORING, ANCHORING_STEPS = 0.007, (400, 800)


def random_windows(latents: torch.Tensor, share: float, rng: np.random.Generator) -> torch.Tensor:
    count, *shape = latents.shape
    positions = upload(draw_positions(tuple(shape), share, count, rng), latents.device)
    samples = torch.arange(count, device=latents.device)[:, None]
    if latents.ndim == 3:
        return latents[samples, positions]
    picked = latents.flatten(2).mT[samples, positions]
    return picked.mT.unflatten(2, (math.isqrt(positions.shape[1]), -1))


def _embeddings(top: TorchGraph, latents: torch.Tensor) -> torch.Tensor:
    with training_precision(top.device):
        return top(latents)[0].float()


class TopTrainer(CosineTrainer):
    """It answers from the average, and the next lesson starts from there."""

    rates = 3e-4, 3e-3  # Of the top, and of the head.

    def __init__(
        self,
        top: bytes,
        pretrained: bytes,
        state: dict[str, np.ndarray],
        buffer: Reservoir,
        embeddings: np.ndarray,
        settings: Settings,
        rng: np.random.Generator,
        compute: Compute,
        *,
        window_share: float,
    ) -> None:
        self._window_share, self.rng, device = window_share, rng, compute.device
        self._anchors = list(TorchGraph(pretrained, device).dense_weights().values())
        layers = np.cumsum([weight.ndim > 1 for weight in self._anchors])
        self._gains = np.where(layers > layers[-1] - LAST_LAYERS, 1, EARLY_GAIN)
        self._graph = TorchGraph(top, device)
        self._weights = {
            name: weight.requires_grad_() for name, weight in self._graph.dense_weights().items()
        }
        weights, threads = list(self._weights.values()), compute.threads if device == "cpu" else 1
        network = DataParallel(partial(_embeddings, self._graph), weights, threads)
        self._recorded = Recorded(network, weights)
        no_rows = np.zeros((0, embeddings.shape[1]), np.float32)
        self.head = CosineHead(torch.tensor(state.get(HEAD, no_rows), device=device))
        self._top_adam = Adam(self.rates[0], TOP_ADAM, state)
        self._head_adam = Adam(self.rates[1], "head-adam", state)
        self.loop = ReplayLoop(
            network=self,
            memory=ReplayMemory(buffer, embeddings, self._graph.device),
            retrieve=retrieval.BY_NAME[settings.retrieval],
            loss=self._loss,
            optimiser=self,
            rng=rng,
            replayed=settings.replayed,
            backprop=InOnePass(),
            update=refresh_admitted,
        )
        self.head.grow(1 + int(buffer.rows["label"].max()))
        self.head.imprint(self.loop.memory.cached(torch.arange(buffer.used, device=device)))
        self._averages = {name: weight.detach().clone() for name, weight in self._weights.items()}
        self._average_head, self._steps = self.head.weight.detach().clone(), 0
        self._recent_loss = torch.zeros((), device=device)

    @property
    def has_settled(self) -> bool:
        return float(self._recent_loss) < SETTLED_LOSS

    def learn(self, samples: Samples) -> None:
        with torch_threads(1):  # Idle threads would spin on the cores that the passes need.
            super().learn(samples)

    def embed(self, batch: Batch) -> Batch:
        seen, share = batch.inputs, self._window_share
        embeddings = self._recorded(random_windows(seen, share, self.rng) if share < 1 else seen)
        self.head.imprint(Embedded(embeddings, batch.labels))
        return batch._replace(embeddings=embeddings)

    @torch.no_grad()
    def step(self) -> None:
        warmth = min(1, (1 + self._top_adam.steps) / WARM_UP_STEPS)
        self._top_adam.step(self._weights, (warmth * self._gains).tolist())
        if back := float(np.interp(self._top_adam.steps, ANCHORING_STEPS, (0, ANCHORING))):
            torch._foreach_lerp_(list(self._weights.values()), self._anchors, back)
        self._head_adam.step({"weight": self.head.weight})
        pull, self._steps = max(AVERAGING, 4 / (4 + self._steps)), self._steps + 1
        torch._foreach_lerp_(list(self._averages.values()), list(self._weights.values()), pull)
        rows, before = self.head.weight, self._average_head
        before = functional.pad(before, (0, 0, 0, len(rows) - len(before)))
        self._average_head = before.lerp(rows, pull).where(before.any(1, keepdim=True), rows)

    def state(self) -> tuple[bytes, dict[str, np.ndarray]]:
        head = {HEAD: self._average_head.cpu().numpy().copy()}
        optimisers = self._top_adam.state() | self._head_adam.state()
        return self._graph.to_onnx(self._averages), head | optimisers

    def _loss(self, network: Network, batch: Batch, rng: np.random.Generator) -> torch.Tensor:
        loss = prior_adjusted(network, batch, rng)
        self._recent_loss.lerp_(loss.detach(), max(LOSS_AVERAGING, 1 / (1 + self._steps)))
        return loss
