"""Predict a learner's speed from a short measurement on this machine."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean

import numpy as np

from edge_cl.backbones.runtime import open_graph
from edge_cl.catalogue import Footprint
from edge_cl.errors import UnreadableImageError
from edge_cl.settings import Preprocessing
from edge_cl.sources.item import Item, load
from edge_cl.system.compute import Compute
from edge_cl.system.process_memory import release_freed_memory

TIMED_RUNS, TIMED_IMAGES, GPU_TIMED_BATCH = 5, 6, 16
# As multiples of the backbone's time for the same number of FLOPs, in ONNX Runtime.
TRAINING_COST, EMBEDDING_COST = 1.5, 1.1
STATISTICS_COST = 5.0
STREAM_OVERHEAD = 1.03
SOLVING_FLOPS_PER_CUBED_FEATURE = 7


@dataclass(frozen=True)
class Speeds:
    """Seconds of wall time for one image, with all the threads at work."""

    decode: float
    backbone: float
    footprint: Footprint

    @property
    def statistics(self) -> float:
        return STATISTICS_COST * self._seconds_for(2 * sum(n**2 for n in self._blocks))

    @property
    def stream(self) -> float:
        """What every image costs, replay aside."""
        return STREAM_OVERHEAD * (self.decode + self.backbone) + self.statistics

    @property
    def replay(self) -> float:
        """A usual step's share: the image and those replayed with it, forward and back."""
        return self.training(1 + self.footprint.replayed_for_each)

    def training(self, latents: float) -> float:
        return TRAINING_COST * self._seconds_for(self.footprint.training_flops(latents))

    def commit(self, slots: int) -> float:
        """Seconds for a whole commit, which embeds `slots` samples again."""
        solving = SOLVING_FLOPS_PER_CUBED_FEATURE * sum(n**3 for n in self._blocks)
        return self._seconds_for(solving + EMBEDDING_COST * slots * self.footprint.top_flops)

    @property
    def _blocks(self) -> tuple[int, int]:
        return self.footprint.grid, self.footprint.features - self.footprint.grid

    def _seconds_for(self, flops: float) -> float:
        return self.backbone * flops / self.footprint.backbone_flops


def time_backbone(graph: Path, size: int, compute: Compute) -> float:
    batch = 1 if compute.device == "cpu" else GPU_TIMED_BATCH
    run = partial(
        open_graph(graph, compute.device).run, np.full((batch, size, size, 3), 128, np.uint8)
    )
    run()
    fastest = min(_seconds(run) for _ in range(TIMED_RUNS))
    del run
    release_freed_memory()
    return fastest / (compute.threads if compute.device == "cpu" else batch)


def time_decoding(items: Sequence[Item], size: int, compute: Compute) -> float:
    times = []
    for item in items[:: max(1, len(items) // TIMED_IMAGES)]:
        with suppress(UnreadableImageError):
            times.append(
                min(
                    _seconds(partial(load, item, Preprocessing(size), compute.decoding))
                    for _ in range(2)
                )
            )
    return mean(times or [0.0]) / compute.threads


def _seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started
