"""The Python interface: the commands' verbs on one class."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from edge_cl.backbones.runtime import DEVICES, choose_device
from edge_cl.errors import EdgeCLError
from edge_cl.evaluation.report import Evaluation
from edge_cl.export.report import PRECISIONS, TARGETS, ExportReport
from edge_cl.lesson import ORDERS, Lesson, LessonReport
from edge_cl.model import Model
from edge_cl.predictor import Prediction, Predictor
from edge_cl.progress import with_bar
from edge_cl.settings import Options, check_choice
from edge_cl.sources.gather import Source, gather, gather_labelled
from edge_cl.sources.item import Item, split_unlabelled
from edge_cl.status import Status
from edge_cl.store.files import check_target
from edge_cl.store.folder import ModelFolder
from edge_cl.store.snapshot import Snapshot

# A CPU finishes fewer images than this before torch and CUDA have started.
IMAGES_WORTH_A_GPU = 500


class Learner:
    """A MODEL folder, which the first `learn` creates.

    The settings are those of `edge-cl learn`. A source is a path (an image, a folder or a CSV
    manifest), a PIL image, an RGB array, or a list of these.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        method: str | None = None,
        retrieval: str | None = None,
        backbone: str | os.PathLike[str] | None = None,
        image_size: int | None = None,
        buffer: int | None = None,
        seed: int | None = None,
        device: str = "auto",
        progress: bool = False,
    ) -> None:
        check_choice("device", device, DEVICES)
        self._folder = ModelFolder(Path(path).absolute())
        backbone_name = None if backbone is None else os.fspath(backbone)
        self._options = Options(method, retrieval, backbone_name, image_size, buffer, seed)
        self._device, self._progress = device, progress
        # What is loaded, with the revision that it was loaded at.
        self._model: tuple[bytes | None, Model] | None = None
        self._predictor: tuple[bytes | None, Predictor] | None = None

    def learn(
        self, source: Source, label: object = None, *, order: str = "shuffled"
    ) -> LessonReport:
        """Learn and save. `label` is one for all images, or a list with one for each."""
        started = time.perf_counter()
        check_choice("order", order, ORDERS)
        items = gather_labelled(source, label)
        with self._folder.writing():
            model = self._take_model()
            device = choose_device(self._device, worth_torch=model.settings.method != "frozen")
            report = Lesson(model, self._folder, device).teach(
                items, order, progress=self._progress
            )
            self._model = self._folder.revision(), model
        report.seconds = time.perf_counter() - started
        return report

    def predict(self, source: Source, top: int = 1) -> list[Prediction]:
        """One prediction for each image, in order."""
        return list(self.predictions(source, top))

    def predictions(self, source: Source, top: int = 1) -> Iterator[Prediction]:
        """As `predict`, but each as soon as it is ready."""
        if top < 1:
            raise EdgeCLError(f"The number of labels to show must be at least 1, not {top}.")
        items = gather(source)
        return self._answer(self._current_predictor(len(items)), items, top, "Predicting")

    def evaluate(self, source: Source, label: object = None) -> Evaluation:
        items, skipped = split_unlabelled(gather_labelled(source, label))
        predictor = self._current_predictor(len(items))
        answers = self._answer(predictor, items, 1, "Evaluating")
        return Evaluation.of(zip(items, answers, strict=True), predictor.labels, skipped)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        precision: str = "int8",
        target: str = "cpu",
        calibrate: Source | None = None,
        labels: bool = False,
    ) -> ExportReport:
        """Write one ONNX file, if it passes its check; `labels` adds labels.txt beside it."""
        from edge_cl.export.exporter import Exporter

        check_choice("precision", precision, PRECISIONS)
        check_choice("target", target, TARGETS)
        path, labels_path = Path(path), Path(path).parent / "labels.txt"
        if path.suffix.lower() != ".onnx":  # Which also keeps a slip from overwriting a photo.
            raise EdgeCLError(f"Cannot export to {path}. Name a file that ends in .onnx.")
        for written in (path, labels_path) if labels else (path,):
            check_target(written)
        images = None if calibrate is None else gather(calibrate)
        exporter = self._folder.open(Exporter)
        report = exporter.write(path, precision, target, images)
        if labels:
            exporter.write_labels(labels_path)
        return report

    def status(self) -> Status:
        return self._folder.open(Status.of)

    def _answer(
        self, predictor: Predictor, items: list[Item], top: int, action: str
    ) -> Iterator[Prediction]:
        yield from with_bar(predictor.predict(items, top), len(items), action, show=self._progress)

    def _take_model(self) -> Model:
        """Forget the kept model meanwhile: a lesson that fails leaves it ahead of its folder."""
        kept, self._model = self._model, None
        if not self._folder.holds_model():
            return Model.create(self._folder, self._options)
        if kept and kept[0] == self._folder.revision():
            return kept[1]
        return self._folder.open(lambda snapshot: Model.load(snapshot, self._options))

    def _current_predictor(self, images: int) -> Predictor:
        revision = self._folder.revision()
        if self._predictor is None or self._predictor[0] != revision:
            self._predictor = None

            def load(snapshot: Snapshot) -> Predictor:
                worth_torch = images >= IMAGES_WORTH_A_GPU and "top" in snapshot.files
                return Predictor(snapshot, choose_device(self._device, worth_torch=worth_torch))

            self._predictor = revision, self._folder.open(load)
        return self._predictor[1]
