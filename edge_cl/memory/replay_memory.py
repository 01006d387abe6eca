"""A reservoir as the replay loop sees it: tensors on the training device."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edge_cl.memory.reservoir import Reservoir
from edge_cl.rows import Rows

REPLAYED = ("latent", "scale", "label")


class Batch(NamedTuple):
    inputs: Tensor
    labels: Tensor


class Embedded(NamedTuple):
    embeddings: Tensor
    labels: Tensor


class ReplayMemory:
    """On the CPU the tensors share the reservoir's memory; on a GPU they mirror it."""

    def __init__(self, reservoir: Reservoir, embeddings: np.ndarray, device: torch.device) -> None:
        self.reservoir, self.device = reservoir, device
        self._columns = {name: self.to_device(reservoir.columns[name]) for name in REPLAYED}
        # Each slot's embedding when it was last seen, which is what retrieval scores.
        self._embeddings = torch.empty(reservoir.capacity, embeddings.shape[1], device=device)
        self._embeddings[: len(embeddings)] = self.to_device(embeddings)

    def __len__(self) -> int:
        return self.reservoir.used

    @property
    def labels(self) -> np.ndarray:
        return self.reservoir.columns["label"][: len(self)]

    def to_device(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def as_batch(self, rows: Rows) -> Batch:
        return _expand({name: self.to_device(rows[name]) for name in REPLAYED})

    def fetch(self, slots: Tensor) -> Batch:
        return _expand({name: column[slots] for name, column in self._columns.items()})

    def cached(self, slots: Tensor) -> Embedded:
        return Embedded(self._embeddings[slots], self._columns["label"][slots])

    def refresh(self, slots: Tensor, embeddings: Tensor) -> None:
        self._embeddings[slots] = embeddings.detach()

    def offer(self, rows: Rows, embeddings: Tensor | None) -> None:
        """Rows that had no step have no embedding, and score as zero until they are replayed."""
        admitted, slots = self.reservoir.offer(rows)
        device_slots = self.to_device(slots)
        if embeddings is None:
            self._embeddings[device_slots] = 0
        else:
            self.refresh(device_slots, embeddings[self.to_device(admitted)])
        if self.device.type != "cpu":
            for name, column in self._columns.items():
                column[device_slots] = self.to_device(rows[name][admitted])


def _expand(columns: dict[str, Tensor]) -> Batch:
    inputs = columns["latent"] * columns["scale"].float()
    if inputs.ndim == 4:
        inputs = inputs.contiguous(memory_format=torch.channels_last)
    return Batch(inputs, columns["label"])
