"""`scratch`'s recipe for the replay loop: augmented replay, distilled from its own average."""

import math
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edge_cl.backbones import flops
from edge_cl.backbones.precision import training_precision
from edge_cl.backbones.recording import Recorded
from edge_cl.backbones.small_net import SmallNet
from edge_cl.backbones.untrained import as_top, seeded
from edge_cl.classifier.reservoir import Reservoir
from edge_cl.settings import SCRATCH_REPLAYED, scratch_updates
from edge_cl.store.schema import AVERAGE_HEAD, BODY_ADAM, HEAD, Arrays
from edge_cl.training.adam import Adam
from edge_cl.training.augment import random_views, unmirrored
from edge_cl.training.backprop import Joint
from edge_cl.training.batch import Batch, Embedded
from edge_cl.training.cosine_head import CosineHead
from edge_cl.training.distillation import distillation
from edge_cl.training.losses import expected_counts
from edge_cl.training.muon import Muon
from edge_cl.training.replay import CosineTrainer, ReplayLoop, refresh_admitted
from edge_cl.training.replay_memory import ReplayMemory
from edge_cl.training.retrieval import Uniform

BODIES = ("student", "average")


@dataclass(frozen=True)
class Training:
    replayed: int = SCRATCH_REPLAYED
    rate: float = 2e-3  # Adam's, for the head, the first layer and batch norm.
    muon_rate: float = 0.01
    weight_decay: float = 0.05
    smoothing: float = 0.1
    distillation: float = 2.0
    averaging: float = 0.006  # How far the average moves toward the student at each update.


class ScratchTrainer(CosineTrainer):
    """The student trains. Its moving average teaches it, and gives the answers."""

    def __init__(
        self,
        training: Training,
        state: Arrays,
        buffer: Reservoir,
        rng: np.random.Generator,
        *,
        seed: int,
        image_size: int,
        device: str,
    ) -> None:
        self._training, self._image_size, self.rng = training, image_size, rng
        with seeded(seed):
            self.student = SmallNet().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        flops.count_layers(self.student)
        self.average = deepcopy(self.student).requires_grad_(False)
        no_rows = np.zeros((0, SmallNet.width), np.float32)
        self.head, self._average_head = (
            CosineHead(torch.tensor(state.get(name, no_rows), device=device))
            for name in (HEAD, AVERAGE_HEAD)
        )
        for name in BODIES if state else ():
            body = getattr(self, name)
            body.load_state_dict({k: torch.tensor(state[f"{name}/{k}"]) for k in body.state_dict()})
        self._student_pass, self._average_pass = (
            Recorded(partial(_embeddings, body), list(body.parameters()), list(body.buffers()))
            for body in (self.student, self.average)
        )
        self._adam = Adam(training.rate, BODY_ADAM, state, training.weight_decay)
        self._muon = Muon(training.muon_rate, "body-muon", state, training.weight_decay)
        self._head_adam = Adam(training.rate, "head-adam", state, training.weight_decay)
        memory = ReplayMemory(buffer, no_rows, torch.device(device))
        updates, replayed = scratch_updates(self._training.replayed)
        self._views = partial(random_views, rng=rng, stronger=updates > 1)
        self.loop = ReplayLoop(
            self, memory, Uniform(), _loss, self, rng, replayed, Joint(), refresh_admitted, updates
        )

    def embed(self, batch: Batch) -> Batch:
        views, self._mirrored = self._views(batch.inputs)
        embeddings = unmirrored(self._student_pass(views), self._mirrored)
        embedded = batch._replace(inputs=views, embeddings=embeddings)
        self.head.imprint(Embedded(embedded.embeddings, embedded.labels))
        return embedded

    def loss(self, batch: Batch) -> Tensor:
        """Of the batch that `embed` last returned."""
        logits = self.head.logits(batch.embeddings, self.head.weight)
        expected = expected_counts(batch, self.head.has_met())
        # Smoothing toward the expected classes, or it would undo the adjustment for them.
        targets = functional.one_hot(batch.labels, logits.shape[1]).float()
        targets = targets.lerp(expected / expected.sum(), self._training.smoothing)
        loss = functional.cross_entropy(logits + expected.clamp(min=1e-3).log(), targets)
        with torch.no_grad():
            head = self._average_head
            head.grow(logits.shape[1])
            head.weight.lerp_(self.head.weight, self._share())
            half = math.ceil(len(logits) / 2)  # Halves the average's pass.
            averaged = unmirrored(self._average_pass(batch.inputs[:half]), self._mirrored[:half])
            taught = head.logits(averaged, head.weight)
        return loss + self._training.distillation * distillation(logits[:half], taught)

    @torch.no_grad()
    def step(self) -> None:
        share, weights = self._share(), dict(self.student.named_parameters())
        hidden = {name: w for name, w in weights.items() if w.ndim == 4 and w.shape[1] > 3}
        self._muon.step(hidden)
        self._adam.step({name: w for name, w in weights.items() if name not in hidden})
        self._head_adam.step({"weight": self.head.weight})
        torch._foreach_lerp_(list(self.average.parameters()), list(weights.values()), share)

    def state(self) -> tuple[bytes, Arrays]:
        tensors = {HEAD: self.head.weight, AVERAGE_HEAD: self._average_head.weight} | {
            f"{name}/{key}": tensor
            for name in BODIES
            for key, tensor in getattr(self, name).state_dict().items()
        }
        arrays = {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}
        top = as_top(self.average, self._image_size, SmallNet.width, normalised=True)
        return (
            top.SerializeToString(),
            arrays | self._muon.state() | self._adam.state() | self._head_adam.state(),
        )

    def _share(self) -> float:
        return max(self._training.averaging, 1 / (1 + self._adam.steps))  # A plain mean at first.


def _embeddings(body: SmallNet, images: Tensor) -> Tensor:
    with training_precision(images.device):
        pooled = body(images)
    return functional.normalize(pooled.float())


def _loss(network: ScratchTrainer, batch: Batch, rng: np.random.Generator) -> Tensor:
    return network.loss(batch)
