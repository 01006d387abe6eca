"""One image in, one answer out, on the thread that brought the image."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from edge_cl.backbones.runtime import Runner
from edge_cl.errors import UnreadableImageError
from edge_cl.live.errors import NotYetError, stopped
from edge_cl.live.worker import Taught, Worker
from edge_cl.model.predictor import DOCUMENTED, Prediction
from edge_cl.samples import marked
from edge_cl.sources.item import Item, load_square
from edge_cl.sources.labels import identity
from edge_cl.store.journal import Record
from edge_cl.system.compute import DecodingMemory

ACCURACY_WINDOW = 100
Answer = dict[str, Any]


class Decoded(NamedTuple):
    path: str
    label: str | None
    sample_id: int
    pixels: np.ndarray
    source_size: tuple[int, int]
    defect: bool = False


class Seen(NamedTuple):
    image: Decoded
    inputs: np.ndarray  # Of the read-out. They start with the backbone's features.
    top: Runner | None  # Which gave the rest of them.
    prediction: Prediction | None  # None while the model has no classes.


class RequestHandler:
    def __init__(self, worker: Worker, on_seen: Callable[[Seen], None], *, defect: bool) -> None:
        """`on_seen` hears of every question and lesson. `defect` marks every lesson as one."""
        self._worker, self._on_seen, self._marks_defects = worker, on_seen, defect
        self._marks: deque[bool] = deque(maxlen=ACCURACY_WINDOW)
        self._serving, self._is_closed, self._left = 0, False, threading.Condition()

    def close(self) -> None:
        """Finish the answers under way. A thread inside a runtime would abort Python's exit."""
        with self._left:
            self._is_closed = True
            self._left.wait_for(lambda: not self._serving)

    @contextmanager
    def serving(self) -> Iterator[None]:
        """`close` waits for whatever is done inside."""
        with self._left:
            if self._is_closed:
                raise stopped()
            self._serving += 1
        try:
            yield
        finally:
            with self._left:
                self._serving -= 1
                self._left.notify_all()

    def decode(self, item: Item, memory: DecodingMemory | None = None) -> Decoded:
        model = self._worker.model
        memory = memory or model.plan.compute.decoding
        with self.serving():
            if item.label:
                self._worker.pin_white_level([item], memory)
            sample_id, square = load_square(item, model.plan.settings.preprocessing, memory)
        assert square is not None
        return Decoded(item.path, item.label, sample_id, *square, item.defect)

    def look(self, image: Decoded) -> Seen:
        """What the model makes of an image, of which nobody else hears."""
        with self.serving():
            return self._look(image, None)[0]

    def answer(
        self,
        item: Item | Decoded,
        top: int | None = None,
        teach: Callable[[Taught], str] | None = None,
        *,
        heatmap: bool = False,
    ) -> Answer:
        """A labelled image is first answered like any other, and then given to `teach`."""
        decoded = item if isinstance(item, Decoded) else self.decode(item)
        with self.serving():
            return self._answer(decoded, top, teach or self._worker.teach, heatmap)

    def _look(self, image: Decoded, top: int | None) -> tuple[Seen, list[np.ndarray]]:
        """With the backbone's outputs, which a lesson needs."""
        worker = self._worker
        outputs = worker.model.backbone.run(image.pixels[None])
        predictor = worker.predictor if image.label else worker.current_predictor()
        inputs, prediction = predictor.inputs(*outputs), None
        if not np.isfinite(inputs).all():
            raise UnreadableImageError("the network's output for it is not finite")
        if predictor.solution:
            answered = predictor.read_out(inputs) | {"source": np.array([image.source_size])}
            prediction = Prediction.of(
                image.path, answered, predictor.labels, top or 1, predictor.preprocessing
            )
        return Seen(image, inputs, predictor.top, prediction), outputs

    def _answer(
        self, image: Decoded, top: int | None, teach: Callable[[Taught], str], heatmap: bool
    ) -> Answer:
        is_defect = image.defect or self._marks_defects
        if image.label and is_defect:
            self._worker.check_defect(image.label)
        seen, outputs = self._look(image, top)
        answer: Answer = dict.fromkeys(DOCUMENTED) | {"path": image.path, "unknown": True}
        if seen.prediction:
            answer = seen.prediction.document(with_top=top is not None, with_heatmap=heatmap)
        if image.label:
            rows = self._worker.model.encode(image.pixels[None], outputs)
            rows = marked(rows) if is_defect else rows
            outcome = teach(Taught(Record(image.sample_id, image.label, rows), seen.inputs))
            if outcome == "learned":
                self._marks.append(identity(answer["label"] or "") == identity(image.label))
            accuracy = self._marks.count(True) / len(self._marks) if self._marks else None
            answer |= {"taught": image.label, "outcome": outcome, "accuracy": accuracy}
        self._on_seen(seen)
        if not (seen.prediction or image.label):
            raise NotYetError("The model has no classes yet. Send an image with a label first.")
        return answer
