"""The one contract of whatever learns by gradients. A stored model and `bench` both step it."""

import numpy as np

from edge_cl.backbones import latents
from edge_cl.samples import Samples
from edge_cl.store.schema import Arrays


class Trainer:
    """Labels are integers from 0, and images are uint8 (N, side, side, 3)."""

    rng: np.random.Generator
    batch = 10  # The samples that it takes in one step.
    learns_at_task_end = False  # Until then it only collects the samples.
    is_full = True  # Whether its steps now cost what they will go on costing.
    is_for_one_task = False  # Where the task is known at test time, each gets its own.
    _offered = 0

    @property
    def has_settled(self) -> bool:
        """Whether it predicts its samples so well that further steps on them would be wasted."""
        return False

    def learn(self, samples: Samples) -> None:
        """Take one step."""
        raise NotImplementedError

    def pass_over(self, samples: Samples) -> None:
        """Give these their chance at a slot, without a step."""
        raise NotImplementedError

    def state(self) -> tuple[bytes, Arrays]:
        """For a stored model: the top's graph, and all else that training needs to go on."""
        raise NotImplementedError

    def scores(self, images: np.ndarray) -> np.ndarray:
        """For `bench`: (N, classes), with minus infinity for a class that was never taught."""
        raise NotImplementedError

    def stored_bytes(self) -> int:
        raise NotImplementedError

    # Only `bench` has tasks.
    def begin_task(self, classes: np.ndarray) -> None: ...

    def end_task(self) -> None: ...

    def end_stream(self) -> None: ...

    def prepare(self) -> None:
        """Do whatever training is owed before it can answer."""

    def samples_of(self, images: np.ndarray, labels: np.ndarray) -> Samples:
        """For images that come from no model, and so have no digest."""
        ids, self._offered = self._offered + np.arange(len(labels)), self._offered + len(labels)
        keys = self.rng.random(len(labels))
        return latents.of_pixels(images) | {"id": ids, "label": labels.astype(int), "key": keys}
