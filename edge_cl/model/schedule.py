"""When a model's top trains, on which images, and for how long."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from edge_cl.samples import Samples, count, join, take
from edge_cl.system.pacer import Pacer
from edge_cl.system.progress import with_bar

if TYPE_CHECKING:
    from edge_cl.model.model import Model

CHUNK = 64  # The most images that are added, or trained on, at once.
WORTH_STARTING_TORCH = 49  # Fewer images wait for their training, so a small lesson is quick.


class Schedule:
    """Every image gets one step. Those with a slot get more, until the trainer has settled."""

    def __init__(
        self,
        model: "Model",
        pacer: Pacer,
        may_go_on: Callable[[], bool] = lambda: True,
        *,
        progress: bool = False,
    ) -> None:
        """`may_go_on` is called between chunks, and may add images."""
        self._model, self._pacer = model, pacer
        self._may_go_on, self._progress = may_go_on, progress
        self._stepped: list[np.ndarray] = []  # The ids that have had only their first step.

    def keep_up(self) -> None:
        """After a chunk of a lesson that goes on. Under a rate, time not used now is lost."""
        if self._pacer.is_timed:
            self.finish()
        elif not self._can_wait:
            self._first_steps(show=False)

    def finish(self) -> None:
        self._first_steps(show=self._progress and not self._pacer.is_timed)
        self._further_steps()

    def one_batch(self) -> bool:
        """Train on a batch of the slots that await it. Return whether there were enough."""
        model, batch = self._model, self._model.plan.settings.batch
        if not (model.can_train and len(slots := model.buffer.awaiting) >= batch):
            return False
        self._step(take(model.buffer.slots.rows, model.rng.permutation(slots)[:batch]))
        self._further_steps()
        return True

    @property
    def _can_wait(self) -> bool:
        """While the buffer has room. The steps then see the lesson shuffled, however it came."""
        slots = self._model.buffer.slots
        return self._model.traits.holds_latents and slots.used < slots.capacity

    @property
    def _has_settled(self) -> bool:
        trainer = self._model.top.trainer
        return trainer is None or trainer.has_settled

    def _first_steps(self, *, show: bool) -> None:
        model, pacer, buffer = self._model, self._pacer, self._model.buffer
        arrived = model.take_arrivals()
        if model.traits.steps_on_arrival:
            model.train_on(arrived, pacer)
            return
        awaiting = buffer.slots.ids[buffer.awaiting]
        if model.traits.holds_latents and arrived:
            arrived = take(arrived, ~np.isin(arrived["id"], awaiting))
        else:
            awaiting = awaiting[~np.isin(awaiting, arrived.get("id", ()))]
        images = count(arrived) + len(awaiting)
        is_worth_it = images >= WORTH_STARTING_TORCH and pacer.allows_starting()
        if not (images and model.can_train and (model.top.trainer or is_worth_it)):
            return
        chunks = self._chunks(model.rng.permutation(awaiting), "Training", show=show)
        self._step(join([next(chunks, {}), arrived]))
        for chunk in chunks:
            self._step(chunk)

    def _further_steps(self) -> None:
        model, stepped = self._model, np.concatenate([np.empty(0, np.int64), *self._stepped])
        self._stepped, held = [], stepped[np.isin(stepped, model.buffer.slots.ids)]
        if self._has_settled:  # A draw with no step would leave the saved generator behind.
            return
        rounds = [model.rng.permutation(held) for _ in range(1, model.plan.settings.replay_steps)]
        show = self._progress and not self._pacer.is_timed
        for chunk in self._chunks(np.concatenate([held[:0], *rounds]), "Refining", show=show):
            if self._has_settled:
                break
            model.train_on(chunk, self._pacer)

    def _step(self, samples: Samples) -> None:
        if count(samples):
            self._model.train_on(samples, self._pacer)
            self._stepped.append(samples["id"])

    def _chunks(self, ids: np.ndarray, action: str, *, show: bool) -> Iterator[Samples]:
        """The slots with these ids. They are looked up late, since lessons may move them."""
        starts = range(0, len(ids), CHUNK)
        for start in with_bar(starts, len(starts), action, show=show, unit="chunks"):
            if start and not (self._pacer.allows_steps(1) and self._may_go_on()):
                return
            slots = self._model.buffer.slots
            yield take(slots.rows, np.nonzero(ids[start : start + CHUNK, None] == slots.ids)[1])
