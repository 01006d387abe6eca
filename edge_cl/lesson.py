"""One call of `learn`: images go through the backbone into the method, with commits on the way."""

import logging
import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edge_cl.backbones.pipeline import Outcome, process
from edge_cl.budget.pacer import Pacer
from edge_cl.budget.process_memory import release_freed_memory
from edge_cl.interrupts import deferred_interrupts
from edge_cl.model import Model
from edge_cl.progress import with_bar
from edge_cl.rows import Rows, join
from edge_cl.sources.item import Item, Skipped, nothing_usable, split_unlabelled
from edge_cl.stages import stage
from edge_cl.store.folder import ModelFolder

ORDERS = ("shuffled", "given")
CHUNK = 64
# Commits start early, so that little is at risk, and grow rare, so that SD cards last.
FIRST_COMMIT_SECONDS, LONGEST_COMMIT_SECONDS = 10.0, 300.0
log = logging.getLogger(__name__)


def next_commit_interval(seconds: float) -> float:
    return min(3 * seconds, LONGEST_COMMIT_SECONDS)


@dataclass
class LessonReport:
    learned: int = 0
    already_seen: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    seconds: float = 0.0
    new_classes: list[str] = field(default_factory=list)
    rate_shortfall: float = 0.0  # Images a second.
    plan: dict[str, Any] = field(default_factory=dict)


class Lesson:
    def __init__(self, model: Model, folder: ModelFolder, pacer: Pacer) -> None:
        self._model, self._folder, self._pacer = model, folder, pacer
        self._report = LessonReport(plan=model.plan.summary())
        self._chunk: list[Rows] = []

    def teach(self, items: list[Item], order: str, *, progress: bool) -> LessonReport:
        model, report = self._model, self._report
        settings, compute = model.plan.settings, model.plan.compute
        classes_before = len(model.labels)
        items, report.skipped = split_unlabelled(items)
        if order == "shuffled":
            np.random.default_rng([settings.seed, model.images]).shuffle(items)
        encode = model.method.begin(compute, self._pacer, model.snapshot.path("backbone"))
        release_freed_memory()
        outcomes = process(
            items,
            settings.image_size,
            encode,
            compute,
            known=model.ledger,
            overlap=compute.device != "cpu" or not settings.replay_steps,
        )
        with deferred_interrupts() as interrupts:
            with closing(outcomes):
                self._consume(with_bar(outcomes, len(items), "Learning", show=progress), interrupts)
            self._learn_chunk()
            model.method.finish()
            if report.learned or (model.images and model.has_new_plan):
                self._commit()
            if interrupts:
                log.warning(
                    "Stopped. Saved %d images; the same command learns the rest.", report.learned
                )
        if not (report.learned or report.already_seen):
            raise nothing_usable(report.skipped)
        report.new_classes = model.labels[classes_before:]
        return report

    def _consume(self, outcomes: Iterable[Outcome], interrupts: list[int]) -> None:
        interval, last_commit = FIRST_COMMIT_SECONDS, time.monotonic()
        for outcome in outcomes:
            self._admit(outcome)
            if interrupts:
                return
            if len(self._chunk) == CHUNK:
                self._learn_chunk()
                if time.monotonic() - last_commit >= interval:
                    self._commit()
                    log.info("Saved %d images so far.", self._report.learned)
                    interval = next_commit_interval(interval)
                    last_commit = time.monotonic()

    def _admit(self, outcome: Outcome) -> None:
        model, item = self._model, outcome.item
        assert item.label is not None
        if outcome.rows is None:
            self._pacer.earn(1)
        if outcome.problem:
            self._report.skipped.append(Skipped(item.path, outcome.problem))
        elif (learnt_as := model.ledger.class_of(outcome.sample_id)) is None:
            assert outcome.rows is not None
            class_id = model.class_id(item.label)
            model.ledger.add(outcome.sample_id, class_id)
            self._chunk.append(
                outcome.rows | {"id": np.array([outcome.sample_id]), "label": np.array([class_id])}
            )
        elif learnt_as == model.known_class(item.label):
            self._report.already_seen += 1
        else:
            reason = f"the same picture was learnt as {model.labels[learnt_as]!r}"
            self._report.skipped.append(Skipped(item.path, f"{reason}, not as {item.label!r}"))

    def _learn_chunk(self) -> None:
        if self._chunk:
            new = join(self._chunk) | {"key": self._model.rng.random(len(self._chunk))}
            self._report.learned += len(self._chunk)
            self._pacer.earn(len(self._chunk))
            self._chunk = []
            with stage("chunk"):
                self._model.method.learn(new)

    @stage("commit")
    def _commit(self) -> None:
        with self._model.plan.compute.decoding.lend():
            release_freed_memory()
            self._model.commit(self._folder)
            release_freed_memory()
