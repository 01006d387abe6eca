"""Fit one candidate into a memory limit, by giving up threads, batch, slots and then replay."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace

from edge_cl.budget.memory_model import (
    MB,
    Shape,
    Workload,
    predict_memory,
    predict_streaming_memory,
)
from edge_cl.catalogue import METHODS, Footprint
from edge_cl.settings import SCRATCH_REPLAYED, USUAL_SLOTS, scratch_updates

BATCHES, PUBLISHED_BATCH = (16, 8, 4), 10
FEWEST_SLOTS, SLOT_STEP, USEFUL_SLOT_SHARE = 200, 50, 0.25
USUAL_BUFFER_BYTES = 60 * MB
MARGIN = 1.06
ROOM_FOR_A_PHOTO = 52 * MB  # Decodes 12 megapixels of PNG or progressive JPEG.
CLASSES_TO_GROW_TO = 100


def budget_needed(shape: Shape, work: Workload) -> int:
    """The budget that this shape keeps to, also once its buffer is full."""
    full = work._replace(
        known_images=max(work.known_images, shape.slots),
        classes=max(work.classes, CLASSES_TO_GROW_TO),
    )
    decoding = MARGIN * predict_streaming_memory(shape, full) + ROOM_FOR_A_PHOTO
    return int(max(MARGIN * sum(predict_memory(shape, full).values()), decoding))


@dataclass(frozen=True)
class Fitter:
    limit: int | None
    work: Workload
    threads: int
    slots: int | None  # None for the default.
    slots_are_explicit: bool
    replay: int | None = None

    def wanted_slots(self, footprint: Footprint) -> int:
        affordable = USUAL_BUFFER_BYTES // footprint.latent_bytes // SLOT_STEP * SLOT_STEP
        return self.slots or min(max(affordable, USUAL_SLOTS[0]), USUAL_SLOTS[1])

    def fit(
        self, footprint: Footprint, method: str, device: str, *, may_pause: bool
    ) -> Shape | None:
        """The first shape that keeps a useful share of its slots, or else the first that fits."""
        shapes = self._shapes(footprint, method, device, may_pause)
        fitting = [shape for shape in map(self._with_most_slots, shapes) if shape]
        useful = USEFUL_SLOT_SHARE * self.wanted_slots(footprint)
        roomy = [shape for shape in fitting if shape.batch and shape.slots >= useful]
        return next(iter(roomy or fitting), None)

    def least_need(self, footprint: Footprint, method: str, device: str, *, may_pause: bool) -> int:
        shapes = self._shapes(footprint, method, device, may_pause)
        return min(
            self.need(replace(shape, slots=self._slot_choices(shape)[0])) for shape in shapes
        )

    def leanest(self, footprint: Footprint, method: str, slots: int) -> Shape:
        """The shape that takes least memory with these slots, whether or not it fits."""
        *_, last = self._shapes(footprint, method, "cpu", may_pause=True)
        return replace(last, slots=slots)

    def need(self, shape: Shape) -> int:
        return budget_needed(shape, self.work)

    def _with_most_slots(self, shape: Shape) -> Shape | None:
        choices = self._slot_choices(shape)
        fitting = bisect_right(
            choices,
            self.limit or float("inf"),
            key=lambda slots: self.need(replace(shape, slots=slots)),
        )
        return replace(shape, slots=choices[fitting - 1]) if fitting else None

    def _shapes(
        self, footprint: Footprint, method: str, device: str, may_pause: bool
    ) -> Iterator[Shape]:
        batches = self._batches(method, may_pause)
        slots = self.wanted_slots(footprint) if METHODS[method].trains else 0
        for batch in batches:
            for halvings in range(self.threads.bit_length()):
                yield Shape(footprint, slots, batch, self.threads >> halvings, device)

    def _batches(self, method: str, may_pause: bool) -> list[int]:
        """Half of the images in a step, the most first."""
        traits = METHODS[method]
        if traits.steps_on_arrival or not traits.trains:
            return [traits.memory_batch]
        if traits.holds_pictures:
            choices = (
                [scratch_updates(self.replay)[1]] if self.replay else [SCRATCH_REPLAYED, 22, 6]
            )
            return [math.ceil((PUBLISHED_BATCH + replayed) / 2) for replayed in choices]
        batches = [math.ceil((BATCHES[0] + self.replay) / 2)] if self.replay else BATCHES
        return [*batches, 0] if may_pause else list(batches)

    def _slot_choices(self, shape: Shape) -> list[int]:
        if self.slots_are_explicit or not shape.slots:
            return [shape.slots]
        return [
            *range(FEWEST_SLOTS if shape.batch else SLOT_STEP, shape.slots, SLOT_STEP),
            shape.slots,
        ]
