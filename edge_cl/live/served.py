"""One model of `run`: its lock, its worker, and what it last made of the camera."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image

from edge_cl.errors import EdgeCLError
from edge_cl.live import handover
from edge_cl.live.changes import State, StateTracker
from edge_cl.live.errors import TryAgainError
from edge_cl.live.handler import Answer, RequestHandler, Seen
from edge_cl.live.sharing import Sharing
from edge_cl.live.worker import Worker
from edge_cl.model.model import Model
from edge_cl.model.status import Status
from edge_cl.model.writer import Writer
from edge_cl.sources.item import Item
from edge_cl.sources.labels import clean
from edge_cl.store.folder import ModelFolder
from edge_cl.store.regions import Region
from edge_cl.store.snapshot import Snapshot

SHOWN_LABELS = 5


class Listener:
    """An adapter that follows the models. It is called on their threads, and must not wait."""

    def on_named(self, served: "ServedModel") -> None:
        """The model is new, or has a new name."""

    def on_unnamed(self, served: "ServedModel") -> None:
        """The model is about to be removed, or to get a new name."""

    def on_seen(self, served: "ServedModel", seen: Seen) -> None:
        """It has answered a question, or taken a lesson."""

    def on_change(self, served: "ServedModel", state: State) -> None:
        """Its state has changed."""


class Spawn(Protocol):
    def __call__(
        self, work: Callable[[], object], *, background: bool = ...
    ) -> threading.Thread: ...


@dataclass(frozen=True)
class Host:
    """What the process gives each of its models."""

    sharing: Sharing
    listeners: list[Listener]
    spawn: Spawn
    is_hurried: Callable[[], bool]  # Whether a stop should leave replay unpaid.
    hold: int
    has_camera: bool  # Without one, the state follows the questions.
    defect: bool  # Whether every label that is taught names a defect.


class Teaching(NamedTuple):
    label: str | None = None
    until: float = -math.inf
    defect: bool = False


class ServedModel:
    def __init__(self, writer: Writer, host: Host, *, is_region: bool) -> None:
        """Take the model's lock, and start its worker. `is_region` if the page made it."""
        self.folder, self.is_region, self._host = writer.folder, is_region, host
        self.tracker, self._tracking = StateTracker(host.hold), threading.Lock()
        self.answer: Answer | None = None  # Of the camera's newest frame...
        self.error: str | None = None  # ...or why it got none.
        self._teaching = Teaching()
        self._status: tuple[Snapshot, Status] | None = None
        with ExitStack() as stack:
            self.model = model = stack.enter_context(writer.holding())
            region = Region.read(self.folder.root)
            self.name = region.name or clean(self.folder.root.resolve().name)
            if not model.labels and (is_region or (region.crop and not self.crop)):
                writer.move(region.crop)
            if host.defect and not model.traits.inspects:
                raise EdgeCLError(
                    f"--defect needs a model made with --inspect. {self.name!r} is not."
                )
            host.sharing.join(model)
            stack.callback(host.sharing.leave, model)
            _warm_up(model)
            self.worker = Worker(writer)
            self.handler = RequestHandler(self.worker, self._note, defect=host.defect)
            stack.enter_context(handover.accepting(self.folder.root, self.worker))
            self._working = host.spawn(self.worker.work, background=True)
            self._held = stack.pop_all()

    @property
    def crop(self) -> str | None:
        return self.model.plan.settings.crop

    @property
    def teaching(self) -> str | None:
        """The label that the camera's frames are being learnt as."""
        teaching = self._teaching
        return teaching.label if time.monotonic() < teaching.until else None

    def teach_camera(self, label: str | None, seconds: float, *, defect: bool) -> None:
        if label and defect:
            self.worker.check_defect(label)
        self._teaching = Teaching(label, time.monotonic() + seconds, defect)

    def answer_frame(self, name: str, image: Image.Image) -> Answer | None:
        """None for an error that the frame before had too."""
        try:
            item = Item(name, self.teaching, image, self._teaching.defect)
            answer = self.handler.answer(item, SHOWN_LABELS, heatmap=True)
        except TryAgainError:  # It is stopping, or being removed.
            return None
        except EdgeCLError as error:
            is_news, self.answer, self.error = str(error) != self.error, None, str(error)
            return {"path": name, "error": self.error} if is_news else None
        if "taught" in answer and self.worker.predictor.needs_solving:
            self.worker.ask_for_solve()  # Or the answer would not change until the teaching ends.
        if answer["label"] is not None:
            self.answer, self.error = answer, None
            self._track(answer["label"], answer["confidence"], answer["unknown"])
        return {key: value for key, value in answer.items() if key not in ("top", "heatmap")}

    def status(self) -> Status:
        """That of the saved state, but with the classes and the settings as they are now."""
        model, snapshot = self.model, self.model.snapshot
        if not snapshot.labels:
            saved = Status.of(replace(snapshot, facts=model.plan.facts()))
        elif self._status and self._status[0] is snapshot:
            saved = self._status[1]
        else:
            with self._host.sharing.decoding.lend(model.plan.shape.footprint.backbone_bytes):
                saved = ModelFolder(self.folder.root).open(Status.of)
            self._status = snapshot, saved
        budget = asdict(model.plan.budget)
        budget = {key: budget[key] for key in saved.budget}
        return replace(saved, classes=self.worker.classes, defects=model.defects, budget=budget)

    def change(self, verb: str, **arguments: Any) -> Any:
        """A verb of the `Writer`, after the lessons so far."""
        return self.worker.call(verb, arguments)

    def stop(self, *, abandoning: bool = False) -> None:
        """Finish the answers under way, and save. It may be called again after an interrupt."""
        self.handler.close()
        self.worker.stop(lambda: abandoning or self._host.is_hurried())
        self._working.join()

    def release(self) -> None:
        """Give up the lock, after `stop`."""
        self._held.close()

    def _note(self, seen: Seen) -> None:
        for listener in self._host.listeners:
            listener.on_seen(self, seen)
        if (answer := seen.prediction) and not (self._host.has_camera or seen.image.label):
            self._track(answer.label, answer.confidence, answer.unknown)

    def _track(self, label: str | None, confidence: float, is_unknown: bool) -> None:
        with self._tracking:
            if state := self.tracker.note(None if is_unknown else label, confidence):
                for listener in self._host.listeners:
                    listener.on_change(self, state)


def _warm_up(model: Model) -> None:
    """Do now what would otherwise hold up an answer."""
    size = model.plan.settings.image_size
    model.import_torch()
    model.backbone.run(np.zeros((1, size, size, 3), np.uint8))
