"""Start and stop the parts of `run`, and pass each request to the right one."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from PIL import Image

from edge_cl.backbones.pipeline import single_threaded_blas
from edge_cl.errors import EdgeCLError, UnreadableImageError
from edge_cl.live import requests
from edge_cl.live.changes import State, answers_to_hold
from edge_cl.live.drop_folder import DropFolder
from edge_cl.live.handler import Answer
from edge_cl.live.lines import Line
from edge_cl.live.models import ServedModels
from edge_cl.live.served import Host, Listener, ServedModel
from edge_cl.live.sharing import Sharing
from edge_cl.model.status import Status
from edge_cl.settings import Options
from edge_cl.sources.item import Item
from edge_cl.sources.labels import clean
from edge_cl.store.folder import ModelFolder
from edge_cl.store.sightings import Sightings

if TYPE_CHECKING:
    from edge_cl.live.camera import Camera

File = str | os.PathLike[str]
Picture = File | bytes | Image.Image | np.ndarray
BACKGROUND_NICENESS = 10
# An answer takes the interpreter's lock dozens of times, and must not wait 5 ms for it each time.
SWITCH_SECONDS = 0.0001
SURVEY_SECONDS = 5.0  # That a stop waits for the drop folder, whose output may be blocked.


class Live:
    """Any thread may call its methods. Leaving the `with` block saves.

    Where there are several models, `model` names one.
    """

    def __init__(
        self,
        folder: ModelFolder,
        options: Options,
        watch: File | None,
        camera: File | None,
        fps: float,
        on_answer: Callable[[Answer], None],
        *,
        others: Sequence[File] = (),
        http: str | int | None = None,
        token: str | None = None,
        cert: File | None = None,
        key: File | None = None,
        defect: bool = False,
        changes: bool = False,
        hold: int | None = None,
        mqtt: str | None = None,
        mqtt_ca: File | None = None,
    ) -> None:
        others = [others] if isinstance(others, str | os.PathLike) else others
        self._folders = [folder, *(ModelFolder(Path(other).absolute()) for other in others)]
        self._watched = None if watch is None else _watchable(Path(watch), self._folders)
        self.ended = threading.Event()  # By the end of a video, or by a failure.
        self.is_hurried: Callable[[], bool] = lambda: False  # Whether to leave replay unpaid.
        self._failures: list[BaseException] = []
        self._on_answer, self._reports_changes = on_answer, changes
        self.camera: Camera | None = None
        if camera is not None:
            from edge_cl.live import camera as cameras

            self.camera = cameras.Camera(os.fspath(camera), fps, loops=http is not None)
        listeners: list[Listener] = [_ChangeLines(on_answer)] if changes else []
        self._server = self._publisher = None
        if http is not None:
            from edge_cl.live.web.server import Server

            self._server = Server(http, token, cert, key, folder.root)
            listeners.append(self._server.recent)
        elif cert or key:
            raise EdgeCLError("--cert and --key are for HTTPS, so they need --http.")
        if mqtt is not None:
            from edge_cl.live.mqtt import Publisher

            listeners.append(publisher := Publisher(mqtt, mqtt_ca, self.camera))
            self._publisher = publisher
        elif mqtt_ca:
            raise EdgeCLError("--mqtt-ca needs --mqtt.")
        adapters = sum(each.BYTES for each in (self._server, self._publisher) if each)
        self.sharing = Sharing(adapters, self._server.shares if self._server else ())
        host = Host(
            self.sharing,
            listeners,
            self.spawn,
            is_hurried=lambda: bool(self._failures) or self.is_hurried(),
            hold=answers_to_hold(hold, fps if self.camera else None),
            has_camera=bool(self.camera),
            defect=defect,
        )
        self.models = ServedModels(options, host)

    def __enter__(self) -> "Live":
        with ExitStack() as stack:
            stack.callback(self._raise_failure)
            if self._server:  # First, so that a busy port is reported at once.
                stack.enter_context(self._server.listening())
            if self._publisher:
                stack.callback(self._publisher.close)
            stack.enter_context(single_threaded_blas())
            stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(SWITCH_SECONDS)
            stack.callback(self.models.release)
            watching = stack.enter_context(ExitStack())
            stack.callback(self._stop)
            self.models.open(self._folders, expects_regions=bool(self._server and self.camera))
            if self._watched:
                watching.callback(self._watch(self._watched).join, SURVEY_SECONDS)
            if self.camera:
                self.spawn(partial(self.camera.read, self.ended, self.sharing.decoding))
                self.spawn(partial(self._answer_camera, self.camera))
            if self._server:
                stack.enter_context(self._server.serving(self))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        if exception[0]:
            self.is_hurried = lambda: True
        self._stack.close()

    @property
    def url(self) -> str | None:
        """Where it serves HTTP."""
        return self._server.url if self._server else None

    @property
    def token(self) -> str | None:
        """What HTTP requests must send, if anything."""
        return self._server.token if self._server else None

    def predict(
        self,
        image: Picture,
        top: int | None = None,
        *,
        heatmap: bool = False,
        model: str | None = None,
    ) -> Answer:
        return self._answer(model, _item(image, None), requests.top_of({"top": top}), heatmap)

    def learn(
        self, image: Picture, label: object, *, defect: bool = False, model: str | None = None
    ) -> Answer:
        """The next `predict` knows it, and it outlasts a kill."""
        return self._answer(model, _item(image, clean(label))._replace(defect=defect))

    def teach_camera(
        self,
        label: object,
        seconds: float = requests.USUAL_TEACHING_SECONDS,
        *,
        defect: bool = False,
        model: str | None = None,
    ) -> Answer:
        """Learn what the camera sees as `label`, for this long. None stops at once."""
        if self.camera is None:
            raise EdgeCLError("A label needs an image, unless there is a --camera.")
        served, label = self.models.named(model), None if label is None else clean(label)
        is_new = label != served.teaching
        served.teach_camera(label, requests.seconds_of({"seconds": seconds}), defect=defect)
        if is_new:
            self.camera.repeat()
        return self.signed(served, {"teaching": label, "seconds": seconds if label else 0})

    def save(self, *, model: str | None = None) -> int:
        """Return the model's number of images, once all of them are on the disk."""
        return int(self.models.named(model).change("save"))

    def status(self, *, model: str | None = None) -> Status:
        """Its `classes` count every lesson so far, and are empty before the first."""
        return self.models.named(model).status()

    def signed(self, served: ServedModel, answer: Answer) -> Answer:
        """With the name of its model, if there are several."""
        return {"model": served.name} | answer if len(self.models) > 1 else answer

    def answer_lines(self, stream: BinaryIO) -> Iterator[Answer]:
        """One for each line that is not blank. The answer to a bad line has an `error`."""
        while True:
            with Line(stream, self.sharing.decoding, self.ended) as line:
                if not line.length or self.ended.is_set():
                    return
                if line.is_blank:
                    continue
                answer = self._answer_line(line)
            yield answer

    def spawn(self, work: Callable[[], object], *, background: bool = False) -> threading.Thread:
        """If it fails, the whole run ends with its error."""

        def guarded() -> None:
            if background and sys.platform == "linux":  # Where each thread has its own niceness.
                os.nice(BACKGROUND_NICENESS)
            try:
                work()
            except BaseException as error:
                self._failures.append(error)
                self.ended.set()

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def _answer_line(self, line: Line) -> Answer:
        known: Answer = {}
        try:
            request = line.parse()
            known = {"id": request["id"]} if "id" in request else {}
            line.add_image(request)
            return known | self._answer_request(request, line)
        except EdgeCLError as error:
            return known | {"error": str(error)}
        except (OSError, ValueError) as error:  # A path that the system will not take.
            return known | {"error": f"The line cannot be used: {error}"}

    def _answer_request(self, request: dict[str, Any], line: Line) -> Answer:
        requests.check_keys(request)
        served = self.models.named(request.get("model"))
        has_image = "path" in request or "bytes" in request
        answer: Answer = {}
        if "label" in request and not has_image:
            label, seconds = requests.label_of(request), requests.seconds_of(request)
            defect = requests.flag_of(request, "defect")
            answer = self.teach_camera(label, seconds, defect=defect, model=served.name)
        elif has_image or not request.get("save"):
            top, item = requests.top_of(request), requests.item_of(request)
            heatmap = requests.flag_of(request, "heatmap")
            request.pop("bytes", None)
            with _naming(item.path):
                decoded = served.handler.decode(item, line.memory_beside(item.picture))
                del item
                line.close()  # What follows may wait for a solve, which needs that memory.
                answer = served.handler.answer(decoded, top, heatmap=heatmap)
        line.close()
        saved = {"saved": served.change("save")} if request.get("save") else {}
        return self.signed(served, answer | saved)

    def _answer(
        self, model: str | None, item: Item, top: int | None = None, heatmap: bool = False
    ) -> Answer:
        served = self.models.named(model)
        with _naming(item.path):
            return self.signed(served, served.handler.answer(item, top, heatmap=heatmap))

    def _watch(self, root: Path) -> threading.Thread:
        served = self.models.first
        seen, emit = Sightings(served.folder), partial(self._emit, served)
        folder = DropFolder(root, served.handler, served.worker, seen, emit)
        return self.spawn(partial(folder.watch, self.ended), background=True)

    def _answer_camera(self, camera: "Camera") -> None:
        for shot in camera.shots():
            for served in self.models:
                if answer := served.answer_frame(shot.name, shot.image):
                    self._emit(served, answer)
        if not (self._watched or self._server):
            self.ended.set()

    def _emit(self, served: ServedModel, answer: Answer) -> None:
        """An answer that nobody waits for."""
        if "error" in answer or not self._reports_changes:
            self._on_answer(self.signed(served, answer))

    def _stop(self) -> None:
        self.ended.set()
        while True:  # The locks must outlast a commit that is under way.
            try:
                return self.models.stop()
            except KeyboardInterrupt as interrupt:
                self._failures.append(interrupt)

    def _raise_failure(self) -> None:
        if self._failures:
            raise self._failures[0]


class _ChangeLines(Listener):
    def __init__(self, emit: Callable[[Answer], None]) -> None:
        self._emit = emit

    def on_change(self, served: ServedModel, state: State) -> None:
        self._emit({"model": served.name} | asdict(state))


def _watchable(path: Path, models: list[ModelFolder]) -> Path:
    if not path.is_dir():
        raise EdgeCLError(f"There is no folder {path} to watch. Create it first.")
    if len(models) > 1:
        raise EdgeCLError("A dropped file cannot name its model, so --watch takes one MODEL.")
    if models[0].root.resolve().is_relative_to(path.resolve()):
        raise EdgeCLError(f"The model is inside {path}. Keep it outside the watched folder.")
    return path


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except UnreadableImageError as error:
        raise EdgeCLError(f"{path}: {error}") from error


def _item(image: Picture, label: str | None) -> Item:
    if isinstance(image, str | os.PathLike):
        return requests.item_of({"path": os.fspath(image), "label": label})
    if not isinstance(image, bytes | Image.Image | np.ndarray):
        raise EdgeCLError("An image must be a path, a file's bytes, a PIL image or a NumPy array.")
    return Item("<image>", label, image)
