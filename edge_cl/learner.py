"""The Python interface: the commands' verbs on one class."""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from edge_cl.budget.answering import compute_for_answers
from edge_cl.budget.profiles import load_profile
from edge_cl.catalogue import DEFECT_LABEL, GOOD_LABEL, PRECISIONS, TARGETS
from edge_cl.errors import BusyError, EdgeCLError
from edge_cl.evaluation.contact_sheet import check_sheet_target
from edge_cl.evaluation.heatmaps import HeatmapFolder
from edge_cl.evaluation.report import Evaluation, check_plot_target
from edge_cl.export.report import ExportFormat, ExportReport
from edge_cl.labelling.auditing import audit
from edge_cl.labelling.reports import Audited, Ranking, ReviewFiles, Suggestion
from edge_cl.labelling.suggesting import suggest
from edge_cl.live.handover import hand_over
from edge_cl.live.service import Live
from edge_cl.model.forgetting import ForgottenImages
from edge_cl.model.lesson import ORDERS
from edge_cl.model.predictor import Prediction, Predictor
from edge_cl.model.recovery import Reader
from edge_cl.model.reports import Forgotten, LessonReport, Merged, Renamed, Reviewed, Undone
from edge_cl.model.status import Status
from edge_cl.model.writer import Writer
from edge_cl.profiling.profiler import profile
from edge_cl.profiling.report import ProfileReport
from edge_cl.profiling.sweep import sweep
from edge_cl.settings import Options, check_choice, method_of
from edge_cl.sources.crop import parse_crop
from edge_cl.sources.gather import Source, gather, gather_labelled
from edge_cl.sources.item import Item, split_unlabelled
from edge_cl.sources.labels import clean
from edge_cl.store.files import check_target
from edge_cl.store.folder import ModelFolder
from edge_cl.store.snapshot import Snapshot
from edge_cl.system.machine import detect
from edge_cl.system.progress import with_bar
from edge_cl.system.units import parse_size


class Learner:
    """A MODEL folder, which the first `learn` creates.

    The settings are those of `edge-cl learn`. A source is a path (an image, a video, a folder or a
    CSV manifest), a PIL image, an RGB array, or a list of these.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        method: str | None = None,
        inspect: bool = False,
        retrieval: str | None = None,
        backbone: str | os.PathLike[str] | None = None,
        image_size: int | None = None,
        crop: str | Sequence[float] | None = None,
        fit: str | None = None,
        depth: int | None = None,
        like: str | os.PathLike[str] | None = None,
        buffer: int | None = None,
        replay: int | None = None,
        reject_rate: float | None = None,
        seed: int | None = None,
        profile: str | os.PathLike[str] | None = None,
        memory: str | int | None = None,
        rate: float | None = None,
        device: str = "auto",
        progress: bool = False,
    ) -> None:
        self.path = None if path is None else Path(path).absolute()
        self._options = Options(
            method=method_of(method, inspect=inspect),
            retrieval=retrieval,
            backbone=None if backbone is None else os.fspath(backbone),
            image_size=image_size,
            depth=depth,
            buffer=buffer,
            replay=replay,
            reject_rate=reject_rate,
            seed=seed,
            profile=None if profile is None else os.fspath(profile),
            memory=None if memory is None else parse_size(memory),
            rate=rate,
            device=device,
            crop=None if crop is None else parse_crop(crop),
            fit=fit,
            like=None if like is None else os.fspath(like),
        )
        self._progress = progress
        self._predictor: tuple[bytes | None, Predictor] | None = None  # With its revision.

    @cached_property
    def _folder(self) -> ModelFolder:
        if self.path is None:
            raise EdgeCLError(
                "This learner has no MODEL folder, so it can only profile. Give a path."
            )
        return ModelFolder(self.path)

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self._folder.root)

    @cached_property
    def _writer(self) -> Writer:
        return Writer(self._folder, self._options, progress=self._progress)

    def learn(
        self, source: Source, label: object = None, *, order: str = "shuffled", defect: bool = False
    ) -> LessonReport:
        """Learn and save. `label` is one for all images, or a list with one for each.

        For a model that inspects, `defect` says that the labels name defects.
        """
        started = time.perf_counter()
        check_choice("order", order, ORDERS)
        usual = DEFECT_LABEL if defect else self._good_label() if label is None else None
        items = gather_labelled(source, label, usual)
        items = [item._replace(defect=True) for item in items] if defect else items
        report: LessonReport = self._change("learn", items=items, order=order)
        report.seconds = time.perf_counter() - started
        return report

    def predict(
        self, source: Source, top: int = 1, *, heatmaps: str | os.PathLike[str] | None = None
    ) -> list[Prediction]:
        """One prediction for each image, in order. `heatmaps` is a folder to draw them in."""
        return list(self.predictions(source, top, heatmaps=heatmaps))

    def predictions(
        self, source: Source, top: int = 1, *, heatmaps: str | os.PathLike[str] | None = None
    ) -> Iterator[Prediction]:
        """As `predict`, but each as soon as it is ready."""
        if top < 1:
            raise EdgeCLError(f"The number of labels to show must be at least 1, not {top}.")
        items = gather(source)
        predictor = self._current_predictor(len(items))
        answers = self._answer(predictor, items, top, "Predicting")
        if heatmaps is None:
            return answers
        return map(HeatmapFolder(Path(heatmaps), predictor).draw, items, answers)

    def evaluate(
        self, source: Source, label: object = None, *, sheet: str | os.PathLike[str] | None = None
    ) -> Evaluation:
        """`sheet` is a file to draw the mistakes in."""
        items, sheet = gather_labelled(source, label), None if sheet is None else Path(sheet)
        if sheet:
            check_sheet_target(sheet, items)
        items, skipped = split_unlabelled(items)
        predictor = self._current_predictor(len(items))
        answers = self._answer(predictor, items, 1, "Evaluating")
        return Evaluation.of(zip(items, answers, strict=True), predictor, skipped, sheet)

    def suggest(
        self,
        source: Source,
        count: int | None = None,
        *,
        csv: str | os.PathLike[str] | None = None,
        sheet: str | os.PathLike[str] | None = None,
    ) -> Ranking[Suggestion]:
        """The images most worth a label, by default up to 20. The model need not exist."""
        items = gather(source)
        files = ReviewFiles(csv, sheet, items)
        self._unload()
        folder = self._reader.folder()
        return suggest(folder, self._options, items, count, files, progress=self._progress)

    def audit(
        self,
        source: Source,
        label: object = None,
        *,
        csv: str | os.PathLike[str] | None = None,
        sheet: str | os.PathLike[str] | None = None,
    ) -> Ranking[Audited]:
        """Every labelled image, the one with the most doubtful label first."""
        folder = self._reader.folder()
        folder.require_model()
        items = gather_labelled(source, label)
        files = ReviewFiles(csv, sheet, items)
        self._unload()
        return audit(folder, self._options, items, files, progress=self._progress)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        precision: str | None = None,
        target: str | None = None,
        calibrate: Source | None = None,
        labels: bool = False,
    ) -> ExportReport:
        """Write one ONNX file, if it passes its check; `labels` adds labels.txt beside it.

        The learner's `profile` gives the defaults; without one they are int8, for a CPU.
        """
        from edge_cl.export.exporter import Exporter

        check_choice("precision", precision, PRECISIONS)
        check_choice("target", target, TARGETS)
        usual = ExportFormat(
            **load_profile(self._options.profile).export if self._options.profile else {}
        )
        form = ExportFormat(precision or usual.precision, target or usual.target, usual.opset)
        path, labels_path = Path(path), Path(path).parent / "labels.txt"
        if path.suffix.lower() != ".onnx":  # Which also keeps a slip from overwriting a photo.
            raise EdgeCLError(f"Cannot export to {path}. Name a file that ends in .onnx.")
        for written in (path, labels_path) if labels else (path,):
            check_target(written)
        images = None if calibrate is None else gather(calibrate)
        exporter = self._reader.folder().open(Exporter)
        report = exporter.write(path, form, images)
        if labels:
            exporter.write_labels(labels_path)
        return report

    def profile(self, data: Source | None = None) -> ProfileReport:
        """Run the real learner on a scratch copy, on these labelled files or on drawn images."""
        return profile(self._reader.folder() if self.path else None, self._options, data)

    def sweep(
        self, data: str | os.PathLike[str], plot: str | os.PathLike[str] | None = None
    ) -> list[dict[str, Any]]:
        """Accuracy, speed and memory of new models under several budgets, on a folder of images."""
        from edge_cl.evaluation.plots import draw_sweep

        if plot:
            check_plot_target(Path(plot))
        points = sweep(Path(data), self._options)
        if plot:
            draw_sweep(points, Path(plot))
        return points

    def run(
        self,
        *,
        watch: str | os.PathLike[str] | None = None,
        camera: str | os.PathLike[str] | None = None,
        fps: float = 5,
        on_answer: Callable[[dict[str, Any]], None] = lambda answer: None,
        others: Sequence[str | os.PathLike[str]] = (),
        http: str | int | None = None,
        token: str | None = None,
        cert: str | os.PathLike[str] | None = None,
        key: str | os.PathLike[str] | None = None,
        defect: bool = False,
        changes: bool = False,
        hold: int | None = None,
        mqtt: str | None = None,
        mqtt_ca: str | os.PathLike[str] | None = None,
    ) -> Live:
        """Use it in a `with` block: it answers at once, and learns on a thread of its own.

        The options are those of `edge-cl run`, and `others` are its further MODEL folders.
        """
        self._unload()
        folder = ModelFolder(self._folder.root)
        return Live(
            folder, self._options, watch, camera, fps, on_answer, others=others, http=http,
            token=token, cert=cert, key=key, changes=changes, hold=hold, mqtt=mqtt, mqtt_ca=mqtt_ca,
            defect=defect,
        )  # fmt: skip

    def review(self, seconds: float = 60) -> Reviewed:
        """Train on the buffer for up to this long, and keep the result only if it is better."""
        if not (isinstance(seconds, int | float) and 0 < seconds < math.inf):
            raise EdgeCLError(f"The time to review must be above 0 seconds, not {seconds}.")
        return self._change("review", seconds=seconds)

    def rename(self, old: object, new: object) -> Renamed:
        """If `new` is another class's label, the two become one."""
        return self._change("rename", old=clean(old), new=clean(new))

    def forget(
        self, label: object = None, *, images: Source | None = None
    ) -> Forgotten | ForgottenImages:
        """Remove a class, or else single images, for good: from the earlier states too."""
        if (label is None) == (images is None):
            raise EdgeCLError("Say what to forget: either a LABEL, or --images SOURCE...")
        if images is not None:
            return self._change("forget_images", images=gather(images))
        return self._change("forget", label=clean(label))

    def undo(self) -> Undone:
        """Take back the last command that changed the model, which may itself be an `undo`."""
        return self._change("undo")

    def merge(self, *models: str | os.PathLike[str], statistics_only: bool = False) -> Merged:
        """Make this model of what the others learnt. It must be new, or one of them."""
        self._predictor = None
        sources = [Reader(Path(model)).folder() for model in models]
        return self._writer.merge(sources, statistics_only=statistics_only)

    def status(self) -> Status:
        return self._reader.folder().open(Status.of)

    def _good_label(self) -> str | None:
        """What a model that inspects takes unlabelled images for. Among products it cannot tell."""
        is_new = not self._folder.holds_model()
        if is_new and not self._options.like:
            return GOOD_LABEL if self._options.traits.inspects else None
        folder = ModelFolder(Path(str(self._options.like))) if is_new else self._folder
        facts = folder.open(lambda stored: stored.facts)
        self._options.check_against(facts.settings)
        products = [GOOD_LABEL] if is_new else list(facts.classes.keys() - facts.defects)
        return products[0] if facts.settings.traits.inspects and len(products) == 1 else None

    def _unload(self) -> None:
        """For work that takes the whole budget for itself."""
        self._predictor = None
        self._writer.release()

    def _change(self, verb: str, **arguments: Any) -> Any:
        """While `run` has the model, that process makes the change."""
        self._predictor = None
        try:
            return getattr(self._writer, verb)(**arguments)
        except BusyError as busy:
            return hand_over(self._folder.root, self._options, verb, arguments, busy)

    def _answer(
        self, predictor: Predictor, items: list[Item], top: int, action: str
    ) -> Iterator[Prediction]:
        yield from with_bar(predictor.predict(items, top), len(items), action, show=self._progress)

    def _current_predictor(self, images: int) -> Predictor:
        def load(snapshot: Snapshot) -> Predictor:
            compute = compute_for_answers(snapshot, detect(), self._options.device, images)
            if compute.decoding.is_tight:
                self._writer.release()  # The budget covers learning or answering, not both.
            return Predictor.load(snapshot, compute)

        folder = self._reader.folder()
        revision = folder.revision()
        if self._predictor is None or self._predictor[0] != revision:
            self._predictor = None
            self._predictor = revision, folder.open(load)
        return self._predictor[1]
