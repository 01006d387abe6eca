"""The one owner of a MODEL that is being changed: its lock, its plan and its commits."""

import difflib
import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from edge_cl.classifier.solving import Solution
from edge_cl.errors import EdgeCLError, ReplacedModelError
from edge_cl.model import merge
from edge_cl.model.clock import CommitClock
from edge_cl.model.forgetting import ForgottenImages, remove_images
from edge_cl.model.lesson import Lesson
from edge_cl.model.model import Model
from edge_cl.model.opening import Opener
from edge_cl.model.reports import Forgotten, LessonReport, Merged, Renamed, Reviewed, Undone
from edge_cl.model.review import review
from edge_cl.model.schedule import CHUNK, Schedule
from edge_cl.samples import join
from edge_cl.settings import Options
from edge_cl.sources.item import Item, nothing_usable
from edge_cl.store.folder import ModelFolder
from edge_cl.store.journal import Record
from edge_cl.store.schema import UndoPoint
from edge_cl.store.snapshot import Snapshot
from edge_cl.system.pacer import Pacer
from edge_cl.system.process_memory import release_freed_memory
from edge_cl.system.signals import deferred_interrupts
from edge_cl.system.timing import stage

UNDO_SECONDS = 600.0  # Single lessons within this time of the first count as one command.
NEVER_REFUSED = ("forget", "rename")  # They are the way back under a budget.
log = logging.getLogger(__name__)


class Writer:
    """Each verb takes the lock, unless it is called inside `holding`.

    The model stays loaded between verbs, until another process changes the folder.
    """

    def __init__(
        self,
        folder: ModelFolder,
        options: Options,
        *,
        steady: bool = False,
        live: bool = False,
        progress: bool = False,
    ) -> None:
        self.folder, self.opener = folder, Opener(options, steady=steady, live=live)
        self.clock, self._progress = CommitClock(live=live), progress
        self.hyperparameters: dict[str, Any] = {}
        # Long verbs call it between their steps. It may `add` lessons too.
        self.may_go_on: Callable[[], bool] = lambda: True
        self.on_commit: Callable[[Solution], None] = lambda solution: None
        self._model: Model | None = None
        self._is_holding = False
        self._undone_as: str | None = None  # The command that the next change will start.
        self._command_ends = -math.inf

    @property
    def model(self) -> Model:
        assert self._model is not None
        return self._model

    def release(self) -> None:
        self._model = None

    @contextmanager
    def holding(self, items: Iterable[Item] = (), *, must_fit: bool = True) -> Iterator[Model]:
        """Keep the lock and the model, planned for these items, over several verbs."""
        with self._locked():
            self._open(list(items), must_fit)
            self._is_holding = True
            try:
                yield self.model
            finally:
                self._is_holding = False

    def learn(self, items: list[Item], order: str, pacer: Pacer | None = None) -> LessonReport:
        with self._command("learn", items) as model, deferred_interrupts() as interrupts:
            for label in {item.label for item in items if item.defect and item.label}:
                model.check_defect(label)
            started, known_before, goes_on = time.perf_counter(), set(model.labels), True

            def attend() -> bool:
                nonlocal goes_on
                if not self.clock.seconds_to_wait():
                    self.save()
                    log.info("Saved %d images so far.", report.learned)
                goes_on = goes_on and self.may_go_on()
                return goes_on and not interrupts

            def attend_to_training() -> bool:
                self.clock.note_change()
                return attend()

            pacer = pacer or self.opener.pacer(model.plan, len(items))
            lesson = Lesson(
                model, pacer, lambda: bool(interrupts) or not goes_on, progress=self._progress
            )
            schedule = Schedule(model, pacer, attend_to_training, progress=self._progress)
            report = lesson.report
            for samples, labels in lesson.chunks(items, order):
                self.clock.note_change()
                with stage("chunk"):
                    report.thinned += model.add(samples, labels)
                    schedule.keep_up()
                attend()
            if (report.learned or report.already_seen) and goes_on and not interrupts:
                if self.clock.is_due_soon:  # Once the top has moved, a commit costs twice as much.
                    self.save()
                schedule.finish()
            if model.top.is_behind_trainer:
                self.clock.note_change()
            model.top.stop_training()
            if report.already_seen and model.plan.differs_from(model.snapshot.facts):
                self.clock.note_change()
            self.save()
            if interrupts:
                log.warning(
                    "Stopped. Saved %d images; the same command learns the rest.", report.learned
                )
        if not (report.learned or report.already_seen):
            raise nothing_usable(report.skipped)
        report.new_classes = [label for label in model.labels if label not in known_before]
        report.note_rate(model.plan.budget.rate, time.perf_counter() - started)
        return report

    def add(self, lessons: Iterable[Record], pacer: Pacer | None = None) -> None:
        """Single lessons that are encoded already. Training that can wait is left to `train`."""
        model = self.model
        if time.monotonic() > self._command_ends:
            self.save()
            self._undone_as, self._command_ends = "run", time.monotonic() + UNDO_SECONDS
        for chunk in _chunks(lessons):
            if new := [each for each in chunk if model.outcome(*each[:2]) != "already_seen"]:
                ids, labels, samples = zip(*new, strict=True)
                self.clock.note_change()
                model.add(join(samples) | {"id": np.array(ids)}, list(labels))
                if model.traits.steps_on_arrival:
                    model.train(pacer or self.opener.pacer(model.plan))

    def train(self) -> bool:
        """Train on one batch of the slots that await it. Return whether there were enough."""
        if has_trained := Schedule(self.model, self.opener.pacer(self.model.plan)).one_batch():
            self.clock.note_change()
        return has_trained

    def rename(self, old: str, new: str) -> Renamed:
        with self._command("rename") as model:
            renamed, target = self._class_of(old), model.known_class(new)
            old, merges = model.labels[renamed], target not in (None, renamed)
            new = model.labels[target] if merges and target is not None else new
            if old != new:
                model.ledger.note_edit(renamed)
                model.relabel([new if label == old else label for label in model.labels])
                self._commit()
            return Renamed(old, new, merges, int(model.counts[model.class_id(new)]))

    def forget(self, label: str) -> Forgotten:
        with self._command("forget") as model:
            unwanted = self._class_of(label)
            report = Forgotten(model.labels[unwanted], int(model.counts[unwanted]))
            if len(model.labels) == 1:
                raise EdgeCLError(
                    f"{report.label!r} is the model's only class. Delete the folder "
                    f"{self.folder.root}."
                )
            if {*model.labels} - {*model.defects} == {report.label}:
                raise EdgeCLError(
                    f"{report.label!r} is the model's only good part. Teach another first, or "
                    f"delete the folder {self.folder.root}."
                )
            model.relabel([None if known == report.label else known for known in model.labels])
            self._erase_the_past()
            return report

    def forget_images(self, images: list[Item]) -> ForgottenImages:
        with self._command("forget") as model:
            report = remove_images(model, images, progress=self._progress)
            self._erase_the_past()
            return report

    def move(self, crop: str | None) -> None:
        """While holding: look at another region from now on, and keep what was learnt."""
        model = self.model
        settings = replace(model.plan.settings, crop=crop, is_moved=bool(model.labels))
        model.plan = replace(model.plan, settings=settings)
        if model.labels:
            self.clock.note_change()
            self.save()

    def end_step(self) -> None:
        """The next single lesson starts a new step of `undo`."""
        self._command_ends = -math.inf

    def review(self, seconds: float) -> Reviewed:
        with self._command("review") as model:
            report = review(model, seconds, self.opener.pacer(model.plan), self.may_go_on)
            if report.improved:
                self._commit()
            return report

    def undo(self) -> Undone:
        """The state that it leaves is kept, for a second `undo`."""
        self.folder.require_model()
        with nullcontext() if self._is_holding else self._locked():
            self.save()
            now = self.folder.open(Snapshot.copy)
            point, before = now.facts.undo, now.before_last_command()
            if not (point and before):
                raise EdgeCLError(
                    "forget cannot be undone: what it removed has left the folder. Teach it again."
                    if point
                    else f"There is nothing to undo: one command made {now.root}. To start again, "
                    "delete that folder."
                )
            # Other copies may hold what was undone, so it keeps a merge base, as a copy would.
            ancestry = replace(before.verified().facts.ancestry, home="")
            before.facts = replace(before.facts, ancestry=ancestry, undo=now.as_undo_point("undo"))
            region = {key: getattr(now.facts.settings, key) for key in ("crop", "is_moved")}
            before.facts = replace(before.facts, settings=replace(before.facts.settings, **region))
            self.folder.commit(before, parent=now)
            if self._is_holding:
                self._reload()
            return Undone(point.command, before.images, len(before.labels))

    def merge(self, sources: list[ModelFolder], *, statistics_only: bool) -> Merged:
        merge.require_models(sources)
        self.release()
        with self._locked():
            snapshots = merge.open_sources(self.folder, sources, statistics_only)
            self._model = merge.empty_model(self.folder, snapshots, self.opener, statistics_only)
            pacer = self.opener.pacer(self.model.plan)
            report = merge.merge_into(self.model, snapshots, pacer, statistics_only)
            self._undone_as = "merge"
            self._commit()
        self.release()
        return report

    def save(self) -> Solution | None:
        """Commit what is unsaved. Training alone, or a new plan, leaves `undo` as it is."""
        if not (self.clock.has_unsaved and self._model and self._model.labels):
            return None
        return self._commit(is_command=self.model.is_changed)

    def recover(self) -> None:
        """Commit the journal that a killed `run` left, so that readers see its lessons."""
        with self._locked(briefly=True):
            pass

    @contextmanager
    def _locked(self, *, briefly: bool = False) -> Iterator[None]:
        with self.folder.writing(briefly=briefly):
            try:
                if self.folder.journal.size and self.folder.holds_model():
                    self.release()
                    Writer(self.folder, Options(device="cpu"))._commit_journal()
                self.folder.journal.clear()  # Before a first commit, no lesson is acknowledged.
                yield
            except BaseException:
                self.release()  # The model may be ahead of its folder.
                self.clock.note_saved()
                raise

    def _commit_journal(self) -> None:
        def replay(pacer: Pacer | None) -> None:
            self.clock.note_saved()
            self._model = self.folder.open(lambda at: self.opener.load(at, [], must_fit=False))
            self.add(self.folder.journal.records(), pacer)

        try:
            replay(None)
        except (RuntimeError, EdgeCLError):
            replay(Pacer(seconds_each=0))  # Training may be what ended that `run`.
        if self.model.is_changed:
            self.folder.journal.note_recovered()
            self._commit()
            log.info("Saved the last lessons of edge-cl run: %d images in all.", self.model.images)

    def _open(self, items: list[Item], must_fit: bool) -> None:
        model, self._model = self._model, None
        if model and model.snapshot.to_manifest() == self.folder.revision():
            plan, before = self.opener.plan(items, model.snapshot, must_fit=must_fit), model.plan
            if (plan.settings, plan.compute.device) == (before.settings, before.compute.device):
                model.plan, self._model = plan, model
                return
        del model
        if self.folder.holds_model():
            self._model = self.folder.open(
                lambda at: self.opener.load(at, items, must_fit=must_fit)
            )
        else:
            self._model = self.opener.create(self.folder, items)
        self.model.hyperparameters = self.hyperparameters

    @contextmanager
    def _command(self, name: str, items: Iterable[Item] = ()) -> Iterator[Model]:
        """All that is committed inside is one step of `undo`."""
        if name != "learn" and not (self._is_holding and self.model.labels):
            self.folder.require_model()
        was_holding, must_fit = self._is_holding, name not in NEVER_REFUSED
        with nullcontext() if was_holding else self.holding(items, must_fit=must_fit):
            self.save()
            self._undone_as, self._command_ends = name, math.inf
            try:
                yield self.model
                self.save()
            except EdgeCLError as error:
                self._command_ends = -math.inf
                if (
                    was_holding
                    and self.model.snapshot.labels
                    and not isinstance(error, ReplacedModelError)
                ):
                    # Drop what the command half did, and keep the lessons that came meanwhile.
                    self._reload()
                    self.add(self.folder.journal.absorbed_records())
                raise
            self._undone_as, self._command_ends = None, -math.inf

    def _erase_the_past(self) -> None:
        """What is forgotten is also in the trained top, the merge bases and the earlier states."""
        model = self.model
        model.lineage.start_again()
        model.retrain(self.opener.pacer(model.plan))
        model.top.stop_training()
        self._commit(erasing=True)

    def _reload(self) -> None:
        self.folder.open(self.model.load)
        self.clock.note_saved()
        self._undone_as, self._command_ends = None, -math.inf

    @stage("commit")
    def _commit(self, *, is_command: bool = True, erasing: bool = False) -> Solution:
        """`erasing` keeps no earlier state."""
        model, parent = self.model, self.model.snapshot
        solution, undo = model.solve(), parent.facts.undo
        if self.opener.is_live:
            solution.lighten()
        else:
            solution.branches = ()  # Only lessons between solves need them, and saving needs room.
        if erasing:
            undo, self._undone_as = UndoPoint("forget"), None
        elif is_command and self._undone_as:
            undo = parent.as_undo_point(self._undone_as) if parent.labels else None
            self._undone_as = None
        with (
            model.plan.compute.decoding.lend(3 * model.plan.memory["statistics"]),
            self.folder.drafting(parent) as snapshot,
        ):
            release_freed_memory()
            snapshot.facts = replace(model.save(snapshot, solution), undo=undo)
            release_freed_memory()
        self.folder.commit(snapshot, parent=parent, erasing=erasing)
        model.snapshot, model.is_changed = snapshot, False
        self.clock.note_saved()
        self.on_commit(solution)
        return solution

    def _class_of(self, label: str) -> int:
        if (known := self.model.known_class(label)) is not None:
            return known
        near = difflib.get_close_matches(label, self.model.labels, 1)
        hint = f"Did you mean {near[0]!r}?" if near else "edge-cl status lists its classes."
        raise EdgeCLError(f"The model has no class {label!r}. {hint}")


def _chunks(lessons: Iterable[Record]) -> Iterator[list[Record]]:
    """In order, and with no image twice in a chunk."""
    chunk: dict[int, Record] = {}
    for lesson in lessons:
        if lesson.sample_id in chunk or len(chunk) == CHUNK:
            yield list(chunk.values())
            chunk = {}
        chunk[lesson.sample_id] = lesson
    yield list(chunk.values())
