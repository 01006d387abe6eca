"""The thread that has the `Writer`: it takes in lessons, trains when idle, and saves."""

import logging
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from edge_cl.backbones.runtime import Runner, open_graph
from edge_cl.budget.growth import with_room_for
from edge_cl.classifier.solving import Solution
from edge_cl.errors import EdgeCLError, ReplacedModelError
from edge_cl.live.errors import TryAgainError, stopped
from edge_cl.model.model import Outcome
from edge_cl.model.predictor import Predictor
from edge_cl.model.schedule import CHUNK
from edge_cl.model.writer import Writer
from edge_cl.sources.camera_level import white_level_of
from edge_cl.sources.item import Item
from edge_cl.sources.labels import identity
from edge_cl.store.journal import Record
from edge_cl.system.compute import DecodingMemory

MOST_WAITING = 2 * CHUNK  # Beyond that the sources are held back, since no image is dropped.
GATHERING_SECONDS = 0.2  # Statistics take many images almost as fast as one.
MOST_JOURNALLED = 1000  # Or as many as the buffer has slots. A full journal brings a save forward.
CHECK_SECONDS = 2.0  # How soon an idle process notices that its model was replaced.
LEAVE_THE_MODEL_ALONE = ("save", "end_step")
log = logging.getLogger(__name__)


class Taught(NamedTuple):
    lesson: Record
    inputs: np.ndarray  # Of the read-out.
    moved_from: str | None = None  # The label that a correction replaces.


class Worker:
    def __init__(self, writer: Writer) -> None:
        """`writer` is holding its model."""
        self._writer, self.model, self._folder = writer, writer.model, writer.folder
        writer.may_go_on, writer.on_commit = self._attend, self._note_commit
        self._changed = threading.Condition()
        self._waiting: deque[Taught] = deque()
        self._jobs: deque[tuple[str, dict[str, Any], Future[Any]]] = deque()
        self._top: tuple[bytes, Runner | None] = b"", None
        # Counts of lessons: received, taken in, solved, and needed solved by a question.
        self._received = self._absorbed = self._solved = self._awaited = 0
        self._commits = 0
        self._is_over = False
        self._is_hurried: Callable[[], bool] | None = None  # Set once it is to stop.
        self._publish()

    def teach(self, taught: Taught, patience: float | None = None) -> Outcome:
        """From any thread. Return what becomes of the image, which by then outlasts a kill.

        It is refused if the lessons before it hold it back for more than `patience` seconds.
        """
        sample_id, label, _ = taught.lesson
        with self._changed:
            if not self._changed.wait_for(lambda: self._has_room or self._is_over, patience):
                raise TryAgainError(
                    "Lessons come faster than the model takes them in. Send this one again."
                )
            if self._is_over:
                raise stopped()
            known = self.label_of(sample_id)
            outcome = self.model.outcome(sample_id, label, known)
            if outcome != "already_seen":
                self._make_room([label])
                self._folder.note(taught.lesson)
                self._waiting.append(taught._replace(moved_from=known))
                self._received += 1
                self.predictor.teach(taught.inputs, label, is_correction=outcome == "corrected")
                if len(self._waiting) in (1, CHUNK) or self._is_journal_full:
                    self._changed.notify_all()
        # A journal continues a saved state, and holds no settings.
        saved, level = self.model.snapshot.facts, self.model.plan.settings.white_level
        if not saved.classes or saved.settings.white_level != level:
            self.call("save", {})
        return outcome

    def check_defect(self, label: str) -> None:
        """A class's first image decides its kind, so that one must have been taken in."""

        def is_decided() -> bool:
            waiting = (identity(each.lesson.label) for each in self._waiting)
            return self.model.known_class(label) is not None or identity(label) not in waiting

        with self._changed:
            self._wait_for(is_decided)
        self.model.check_defect(label)

    def label_of(self, sample_id: int) -> str | None:
        with self._changed:
            pending = {each.lesson.sample_id: each.lesson.label for each in self._waiting}
            return pending.get(sample_id) or self.model.label_of(sample_id)

    @property
    def classes(self) -> dict[str, int]:
        """The images of each class, with those that are still waiting to be taken in."""
        with self._changed:
            counts, waiting = Counter(self._classes), list(self._waiting)
        spelling = {identity(label): label for label in counts} if waiting else {}
        for (_, label, _), _, moved_from in waiting:
            counts[spelling.setdefault(identity(label), label)] += 1
            if moved_from:
                counts[spelling.get(identity(moved_from), moved_from)] -= 1
        return dict(+counts)

    @property
    def is_saved(self) -> bool:
        """Whether every lesson is in a saved state. Training since then does not count."""
        return not (self._waiting or self.model.is_changed)

    def pin_white_level(self, items: list[Item], memory: DecodingMemory) -> None:
        """Call it before a lesson is decoded. The next `teach` saves a new level."""
        if not self.model.plan.settings.white_level and (level := white_level_of(items, memory)):
            with self._changed:
                self.model.pin_white_level(self.model.plan.settings.white_level or level)

    def current_predictor(self) -> Predictor:
        """One that knows every lesson so far."""
        if self.predictor.needs_solving:
            with self._changed:
                needed = self.ask_for_solve()
                self._wait_for(lambda: self._solved >= needed)
        return self.predictor

    def ask_for_solve(self) -> int:
        """Without waiting for it. Return how many lessons it will know."""
        with self._changed:
            self._awaited = self._received
            self._changed.notify_all()
            return self._awaited

    def call(self, verb: str, arguments: dict[str, Any]) -> Any:
        """From any thread. Wait for a verb of the `Writer`, after the lessons so far."""
        future: Future[Any] = Future()
        with self._changed:
            self._jobs.append((verb, arguments, future))
            self._changed.notify_all()
            self._wait_for(future.done)
        return future.result()

    def stop(self, is_hurried: Callable[[], bool]) -> None:
        with self._changed:
            self._is_hurried = is_hurried
            self._changed.notify_all()

    def work(self) -> None:
        try:
            while not self._is_hurried or self._waiting:
                self._take_turn()
            while self._received and not self._is_hurried() and self._writer.train():
                pass
            self._save()
        finally:
            with self._changed:
                self._is_over = True
                self._changed.notify_all()

    @property
    def _has_room(self) -> bool:
        return len(self._waiting) < MOST_WAITING and not self._is_journal_full

    @property
    def _is_journal_full(self) -> bool:
        slots = self.model.plan.settings.buffer or MOST_JOURNALLED
        return self._folder.journal.lessons >= min(slots, MOST_JOURNALLED)

    def _make_room(self, labels: Iterable[str]) -> None:
        """Refuse new classes that would pass the budget."""
        model = self.model
        with self._changed:
            if new := [label for label in labels if model.known_class(label) is None]:
                waiting = [taught.lesson.label for taught in self._waiting]
                classes = set(map(identity, [*new, *waiting, *model.labels]))
                model.plan = with_room_for(model.plan, len(classes))

    def _take_turn(self) -> None:
        clock = self._writer.clock
        self._folder.check_held()
        self._attend()
        if self._jobs:
            self._do(*self._jobs.popleft())
        elif clock.seconds_to_wait() == 0 or self._is_journal_full:
            self._save()
        elif self._waiting or not self._writer.train():
            with self._changed:
                if not (self._waiting or self._is_urgent()):
                    self._changed.wait(min(clock.seconds_to_wait(), CHECK_SECONDS))
                self._changed.wait_for(self._is_urgent, GATHERING_SECONDS)

    def _is_urgent(self) -> bool:
        return bool(
            self._jobs
            or self._awaited > self._solved
            or self._is_hurried
            or len(self._waiting) >= CHUNK
            or self._is_journal_full
        )

    def _attend(self) -> bool:
        """Take in what is waiting. Return whether long work may go on."""
        with self._changed:
            is_awaited, lessons = self._awaited > self._solved, [t.lesson for t in self._waiting]
        if lessons:
            self._folder.journal.sync()
            self._writer.add(lessons)
        with self._changed:
            for _ in lessons:
                self._waiting.popleft()
            self._folder.journal.note_absorbed(len(lessons))
            self._absorbed += len(lessons)
            self._count_classes()
            self._changed.notify_all()  # A command's commit may have emptied the journal too.
        if is_awaited or (
            self.model.is_changed and self.model.images >= 2 * self._solved_images > 0
        ):
            self._publish()
        return not self._is_hurried

    def _do(self, verb: str, arguments: dict[str, Any], future: "Future[Any]") -> None:
        self._attend()
        self._save()
        commits = self._commits
        try:
            report: Any = self.model.images if verb == "save" else self._command(verb, arguments)
        except EdgeCLError as error:
            has_no_way_back = self.model.is_changed and not self.model.snapshot.labels
            if has_no_way_back or isinstance(error, ReplacedModelError):
                raise
            report = error
        # Each commit publishes. Without one at its end, a command may have put back an older state.
        has_committed = self._commits > commits and not isinstance(report, EdgeCLError)
        if not (has_committed or verb in LEAVE_THE_MODEL_ALONE):
            self._publish()
        (future.set_exception if isinstance(report, EdgeCLError) else future.set_result)(report)
        with self._changed:
            self._changed.notify_all()

    def _command(self, verb: str, arguments: dict[str, Any]) -> Any:
        if items := arguments.get("items", []):
            self._make_room({item.label for item in items if item.label})
            self.pin_white_level(items, self.model.plan.compute.decoding)
        report = getattr(self._writer, verb)(**arguments)
        if items and self._is_hurried:
            raise EdgeCLError(
                f"edge-cl run was stopped. It saved {report.learned} images; the same command "
                "learns the rest."
            )
        return report

    def _save(self) -> None:
        if self._writer.save():
            log.info("Saved; the model has %d images.", self.model.images)

    def _note_commit(self, solution: Solution) -> None:
        self._commits += 1
        self._publish(solution)

    def _count_classes(self) -> None:
        self._classes = dict(zip(self.model.labels, self.model.counts.tolist(), strict=False))

    def _publish(self, solution: Solution | None = None) -> None:
        model, plan = self.model, self.model.plan
        solution = solution or (model.solve() if model.labels else None)
        if model.top.graph != self._top[0]:
            self._top = model.top.graph, open_graph(model.top.graph, plan.compute.device)
        networks, preprocessing = (model.backbone, self._top[1]), plan.settings.preprocessing
        predictor = Predictor(list(model.labels), solution, *networks, preprocessing, plan.compute)
        self._solved_images = model.images
        with self._changed:
            for lesson, inputs, moved_from in self._waiting:
                predictor.teach(inputs, lesson.label, is_correction=bool(moved_from))
            self._count_classes()
            self.predictor, self._solved = predictor, self._absorbed
            self._changed.notify_all()

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        self._changed.wait_for(lambda: condition() or self._is_over)
        if not condition():
            raise stopped()
