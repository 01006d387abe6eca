"""The thread that owns the model: it takes in lessons, replays when idle, and saves."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from edge_cl.backbones.runtime import Runner, open_graph
from edge_cl.budget.pacer import Pacer
from edge_cl.editing.editor import Editor
from edge_cl.editing.undo import undo
from edge_cl.errors import EdgeCLError
from edge_cl.lesson import CHUNK, Lesson
from edge_cl.live.saving import SavingClock
from edge_cl.live.view import View
from edge_cl.methods.adapt import Adapt
from edge_cl.methods.solving import Solution
from edge_cl.model import Model
from edge_cl.rows import Rows, join
from edge_cl.sources.labels import identity
from edge_cl.store.folder import ModelFolder

MOST_WAITING = 2 * CHUNK  # Beyond that the sources are held back, since no image is dropped.
GATHERING_SECONDS = 0.2  # Statistics take many images almost as fast as one.
log = logging.getLogger(__name__)


class Taught(NamedTuple):
    sample_id: int
    rows: Rows
    inputs: np.ndarray
    label: str
    old_label: str | None


class Workshop:
    def __init__(self, model: Model, folder: ModelFolder, pacer: Callable[[int], Pacer]) -> None:
        """`pacer` makes one for a lesson of that many images."""
        self.model, self._folder, self._pacer = model, folder, pacer
        self._changed = threading.Condition()
        self._waiting: deque[Taught] = deque()
        self._jobs: deque[tuple[str, dict[str, Any], Future[Any]]] = deque()
        self._unrehearsed = np.empty(0, np.int64)
        self._clock = SavingClock()
        self._top: tuple[bytes, Runner | None] = b"", None
        # Counts of lessons: received, taken in, solved, and needed solved by a question.
        self._received = self._absorbed = self._solved = self._awaited = 0
        self._is_over = False
        self._is_hurried: Callable[[], bool] | None = None  # Set once it is to stop.
        model.begin("run")
        self.view = View(None, None, [])
        self._publish(model.solve() if model.images else None)

    def teach(self, taught: Taught, *, may_correct: bool) -> str:
        """From any thread. Return what becomes of the image."""
        with self._changed:
            self._wait_for(lambda: len(self._waiting) < MOST_WAITING)
            if self._is_over:
                raise stopped()
            earlier = (t.label for t in reversed(self._waiting) if t.sample_id == taught.sample_id)
            known = next(earlier, None) or self.model.label_of(taught.sample_id)
            if known and (identity(known) == identity(taught.label) or not may_correct):
                return "already_seen"
            self._waiting.append(taught._replace(old_label=known))
            self._received += 1
            self.view.teach(taught.inputs, taught.label, known)
            if len(self._waiting) in (1, CHUNK):
                self._changed.notify_all()
        return "corrected" if known else "learned"

    def current_view(self) -> View:
        """One that knows every lesson so far."""
        if self.view.needs_solving:
            with self._changed:
                self._awaited = needed = self._received
                self._changed.notify_all()
                self._wait_for(lambda: self._solved >= needed)
        return self.view

    def call(self, command: str, arguments: dict[str, Any]) -> Any:
        """From any thread. Wait for the command, which comes after the lessons so far."""
        future: Future[Any] = Future()
        with self._changed:
            self._jobs.append((command, arguments, future))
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
            while not self._is_hurried() and self._rehearse():
                pass
            self._save()
        finally:
            with self._changed:
                self._is_over = True
                self._changed.notify_all()

    def _take_turn(self) -> None:
        self._attend()
        if self._jobs:
            self._do(*self._jobs.popleft())
        elif self._clock.seconds_to_wait() == 0:
            self._save()
        elif self._waiting or not self._rehearse():
            with self._changed:
                if not (self._waiting or self._is_urgent()):
                    self._changed.wait(self._clock.seconds_to_wait())
                self._changed.wait_for(self._is_urgent, GATHERING_SECONDS)

    def _is_urgent(self) -> bool:
        return bool(
            self._jobs
            or self._awaited > self._solved
            or self._is_hurried
            or len(self._waiting) >= CHUNK
        )

    def _attend(self) -> bool:
        """Take in what is waiting. Return whether long work may go on."""
        is_awaited, backlog = self._awaited > self._solved, len(self._waiting)
        while backlog > 0:
            backlog -= self._absorb()
        model = self.model
        has_doubled = (
            model.is_changed and self._solved_images and model.images >= 2 * self._solved_images
        )
        if is_awaited or has_doubled:
            self._publish(model.solve() if model.images else None)
        return not self._is_hurried

    def _absorb(self) -> int:
        chunk: dict[int, Taught] = {}
        with self._changed:
            for taught in self._waiting:
                if taught.sample_id in chunk or len(chunk) == CHUNK:
                    break
                chunk[taught.sample_id] = taught
        model, ids = self.model, np.array(list(chunk))
        if self._clock.note_lesson():
            self._save()
            model.begin("run")
        self._clock.note_change()
        defers = isinstance(model.method, Adapt)
        rows = join([taught.rows for taught in chunk.values()]) | {"id": ids}
        pacer = Pacer(seconds_each=0) if defers else self._pacer(0)
        model.learn(rows, [taught.label for taught in chunk.values()], pacer)
        if defers and model.method.buffer.used:
            owed = np.append(self._unrehearsed, ids)
            self._unrehearsed = owed[np.isin(owed, model.method.buffer.rows["id"])]
        with self._changed:
            for _ in chunk:
                self._waiting.popleft()
            self._absorbed += len(chunk)
            self._changed.notify_all()
        return len(chunk)

    def _rehearse(self) -> bool:
        """One step on images that have had none. Return whether there was one to take."""
        method, batch = self.model.method, self.model.plan.settings.batch
        if not (isinstance(method, Adapt) and method.can_train and len(self._unrehearsed) >= batch):
            return False
        owed = self.model.rng.permutation(self._unrehearsed)
        slots = np.flatnonzero(np.isin(method.buffer.rows["id"], owed[:batch]))
        self._unrehearsed = owed[batch:]
        self._clock.note_change()
        method.rehearse(slots, self._pacer(0))
        return True

    def _do(self, command: str, arguments: dict[str, Any], future: "Future[Any]") -> None:
        model = self.model
        self._attend()
        self._save()
        try:
            report = self._command(command, arguments)
        except EdgeCLError as error:
            report = error
        if command != "save":
            self._save()
            if model.images and model.snapshot.to_manifest() != self._folder.revision():
                self._folder.open(model.restore)
            self._unrehearsed = self._unrehearsed[:0]  # Its replay would pass for a new command.
            model.begin("run")
            self._clock.end_command()
            self._publish(model.solve() if model.images else None)
        (future.set_exception if isinstance(report, EdgeCLError) else future.set_result)(report)
        with self._changed:
            self._changed.notify_all()

    def _command(self, command: str, arguments: dict[str, Any]) -> Any:
        model, folder = self.model, self._folder
        if command == "save":
            return model.images
        if command == "undo":
            return undo(folder)
        model.begin(command)
        self._clock.start_command()
        if command != "learn":
            folder.require_model()
            return getattr(Editor(model, folder, self._pacer(0), self._attend), command)(
                **arguments
            )
        lesson = Lesson(model, folder, self._pacer(len(arguments["items"])), self._attend)
        report = lesson.teach(**arguments, progress=False)
        if self._is_hurried:
            raise EdgeCLError(
                f"edge-cl run was stopped. It saved {report.learned} images; the same command "
                "learns the rest."
            )
        return report

    def _save(self) -> None:
        if self._clock.has_unsaved and self.model.images:
            self._publish(self.model.commit(self._folder))
            log.info("Saved; the model has %d images.", self.model.images)
        self._clock.note_saved()

    def _publish(self, solution: Solution | None) -> None:
        model = self.model
        top = solution.top if solution else model.method.top
        if top != self._top[0]:
            self._top = top, open_graph(top, model.plan.compute.device)
        view, self._solved_images = View(self._top[1], solution, model.labels), model.images
        with self._changed:
            for taught in self._waiting:
                view.teach(taught.inputs, taught.label, taught.old_label)
            self.view, self._solved = view, self._absorbed
            self._changed.notify_all()

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        self._changed.wait_for(lambda: condition() or self._is_over)
        if not condition():
            raise stopped()


def stopped() -> EdgeCLError:
    return EdgeCLError("edge-cl run is stopping. Send this again when it is back.")
