"""Run the replay loop over a lesson, as often as the pacer allows."""

import numpy as np

from edge_cl.budget.pacer import Pacer
from edge_cl.methods.cosine_head import CosineHead
from edge_cl.methods.replay import ReplayLoop
from edge_cl.methods.threads import torch_threads
from edge_cl.rows import Rows, even_batches
from edge_cl.settings import Settings
from edge_cl.stages import stage


class Trainer:
    head: CosineHead
    loop: ReplayLoop

    def __init__(self, settings: Settings, threads: int) -> None:
        self._settings, self._threads = settings, threads

    def learn(self, rows: Rows, classes: int, pacer: Pacer) -> None:
        self.head.grow(classes)
        batches = even_batches(rows, self._settings.batch)
        with torch_threads(self._threads):
            for index, batch in enumerate(batches):
                self._learn_batch(batch, pacer, batches_after=len(batches) - index - 1)

    def state(self) -> tuple[bytes, dict[str, np.ndarray]]:
        """The top's graph, and all else that training needs to go on."""
        raise NotImplementedError

    def _learn_batch(self, batch: Rows, pacer: Pacer, batches_after: int) -> None:
        steps = 0
        # A further step must leave time for as many on each batch that is waiting.
        while steps < self._settings.replay_steps and pacer.allows_steps(1 + steps * batches_after):
            with pacer.stepping(), stage("replay"):
                self.loop.step(batch)
            steps += 1
        if not steps:
            self.loop.memory.offer(batch, None)
