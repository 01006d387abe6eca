"""Read the images of one `learn`, and sort them into new ones, corrections and the rest."""

from array import array
from collections.abc import Callable, Container, Iterator
from contextlib import closing

import numpy as np

from edge_cl.backbones.pipeline import process
from edge_cl.model.model import Model
from edge_cl.model.reports import LessonReport
from edge_cl.model.schedule import CHUNK
from edge_cl.samples import Samples, join, marked
from edge_cl.sources.item import Item, Skipped, split_unlabelled
from edge_cl.sources.shuffling import shuffled
from edge_cl.system.pacer import Pacer
from edge_cl.system.progress import with_bar

ORDERS = ("shuffled", "given")
Chunk = tuple[Samples, list[str]]


class Lesson:
    def __init__(
        self,
        model: Model,
        pacer: Pacer,
        is_stopped: Callable[[], bool],
        *,
        progress: bool,
        action: str = "Learning",
    ) -> None:
        self.report = LessonReport(plan=model.plan.summary())
        self._model, self._pacer = model, pacer
        self._is_stopped, self._progress, self._action = is_stopped, progress, action
        self._pending: dict[int, tuple[Samples, str]] = {}
        self._settled = array("q")  # The pictures whose label this lesson gave or confirmed.
        self._disputed: list[tuple[int, Item]] = []

    def chunks(self, items: list[Item], order: str) -> Iterator[Chunk]:
        """Each must be added to the model before the next is asked for."""
        model = self._model
        items, self.report.skipped = split_unlabelled(items)
        if order == "shuffled":
            items = shuffled(items, model.plan.settings.seed, model.images)
        _ = model.backbone  # Opened once, before the threads need it.
        yield from self._read(items, model.ledger, self._is_new)
        if not self._is_stopped():
            learned = self.report.learned
            yield from self._read(self._corrections(), (), lambda *_: True)
            self.report.corrected = self.report.learned - learned

    def _read(
        self, items: list[Item], known: Container[int], is_wanted: Callable[[int, Item], bool]
    ) -> Iterator[Chunk]:
        model, settings, compute = self._model, self._model.plan.settings, self._model.plan.compute
        overlap = compute.device != "cpu" or not settings.replay_steps
        reading = process(items, settings.preprocessing, model.encode, compute, known, overlap)
        with closing(reading):
            for item, sample_id, samples, problem in with_bar(
                reading, len(items), self._action, show=self._progress
            ):
                if samples is None:
                    self._pacer.earn(1)
                if problem:
                    self.report.skipped.append(Skipped(item.path, problem))
                elif is_wanted(sample_id, item) and samples:
                    samples = marked(samples) if item.defect else samples
                    samples["id"] = np.array([sample_id])
                    self._pending[sample_id] = samples, str(item.label)
                if len(self._pending) == CHUNK:
                    yield self._chunk()
                if self._is_stopped():
                    break
        if self._pending:
            yield self._chunk()

    def _chunk(self) -> Chunk:
        samples, labels = zip(*self._pending.values(), strict=True)
        self._pending = {}
        self.report.learned += len(labels)
        self._pacer.earn(len(labels))
        return join(samples), list(labels)

    def _is_new(self, sample_id: int, item: Item) -> bool:
        _, pending = self._pending.get(sample_id, (None, None))
        outcome = self._model.outcome(sample_id, str(item.label), pending)
        if outcome == "corrected":
            self._disputed.append((sample_id, item))
        else:
            self._settled.append(sample_id)
        self.report.already_seen += outcome == "already_seen"
        return outcome == "learned"

    def _corrections(self) -> list[Item]:
        """A picture under another label is a correction, unless this lesson gives it both."""
        is_settled = np.isin([sample_id for sample_id, _ in self._disputed], self._settled)
        chosen: dict[int, Item] = {}
        for (sample_id, item), settled in zip(self._disputed, is_settled, strict=True):
            rival = self._model.label_of(sample_id)
            rival = rival if settled else chosen.setdefault(sample_id, item).label
            if self._model.outcome(sample_id, str(item.label), rival) == "corrected":
                reason = f"the same picture was learnt as {rival!r}, not as {item.label!r}"
                self.report.skipped.append(Skipped(item.path, reason))
            elif chosen.get(sample_id) is not item:
                self.report.already_seen += 1
        return list(chosen.values())
