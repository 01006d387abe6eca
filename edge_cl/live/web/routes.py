"""What HTTP offers. Each docstring is published in the OpenAPI description."""

import io
import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, cast
from urllib.parse import quote

import msgspec
from PIL import Image, ImageOps
from starlette.responses import Response

from edge_cl.live.errors import NotFoundError, NotYetError, TryAgainError
from edge_cl.live.handler import Decoded
from edge_cl.live.requests import USUAL_TEACHING_SECONDS
from edge_cl.live.served import ServedModel
from edge_cl.live.web import documents
from edge_cl.live.web.documents import Answer, FrameView, ModelView
from edge_cl.live.web.endpoints import Endpoint, ImageFile
from edge_cl.live.web.exporting import exported
from edge_cl.live.web.grouping import grouped
from edge_cl.live.web.recent import RecentFrames
from edge_cl.model.reports import Forgotten, Renamed, Undone
from edge_cl.model.status import Status
from edge_cl.sources.item import Item
from edge_cl.sources.labels import clean
from edge_cl.system.process_memory import resident_bytes

if TYPE_CHECKING:
    from edge_cl.live.service import Live

F = TypeVar("F", bound=Callable[..., Any])
Count = Annotated[int, msgspec.Meta(ge=1)]
Crop = Annotated[str, msgspec.Meta(description="LEFT,TOP,WIDTH,HEIGHT", examples=["0,0,0.5,1"])]
JPEG, ONNX = "image/jpeg", "application/octet-stream"
LESSON_PATIENCE_SECONDS = 10
POLL_SECONDS, LONGEST_POLL_SECONDS = 0.025, 1.0
PREVIEW_SIDE, PREVIEW_QUALITY = 960, 80
ENDPOINTS: list[Endpoint] = []


@dataclass
class Site:
    live: "Live"
    recent: RecentFrames
    started: float = field(default_factory=time.time)
    exporting: threading.Lock = field(default_factory=threading.Lock)
    preview: tuple[int, bytes] = 0, b""  # With its frame's number, for several viewers.


def route(method: str, path: str, media_type: str = "application/json") -> Callable[[F], F]:
    def register(function: F) -> F:
        ENDPOINTS.append(Endpoint(method, path, function, media_type))
        return function

    return register


@route("POST", "/predict")
def predict(
    site: Site,
    served: ServedModel,
    image: ImageFile,
    top: Count | None = None,
    heatmap: bool = False,
) -> Answer:
    """Say what an image shows.

    A model that inspects adds the `box` of a defect, and if asked its `heatmap`.
    """
    answer = served.handler.answer(Item("<bytes>", None, image), top, heatmap=heatmap)
    return cast(Answer, site.live.signed(served, answer))


@route("POST", "/learn")
def learn(
    site: Site, served: ServedModel, image: ImageFile, label: str, defect: bool = False
) -> Answer:
    """Answer an image, and then learn it.

    The next request knows it. Another label for a known image corrects it. For a model that
    inspects, `defect` says that the label names one.
    """
    answer = _teach(served, Item("<bytes>", clean(label), image, defect))
    return cast(Answer, site.live.signed(served, answer))


@route("POST", "/teach")
def teach_camera(
    site: Site,
    served: ServedModel,
    label: str | None = None,
    seconds: float = USUAL_TEACHING_SECONDS,
    defect: bool = False,
) -> documents.Teaching:
    """Learn what the camera sees for some seconds or, without a label, stop."""
    answer = site.live.teach_camera(label, seconds, defect=defect, model=served.name)
    return cast(documents.Teaching, answer)


@route("GET", "/status")
def status(served: ServedModel) -> Status:
    """What the model knows and holds.

    `classes` counts every lesson so far. The rest is of the last save.
    """
    return served.status()


@route("POST", "/save")
def save(served: ServedModel, end_step: bool = False) -> documents.Saved:
    """Wait until every lesson is on the disk.

    With `end_step`, the next lesson starts a new step of undo.
    """
    if end_step:
        served.change("end_step")
    return {"saved": served.change("save")}


@route("POST", "/rename")
def rename(served: ServedModel, old: str, new: str) -> Renamed:
    """Rename a class. If `new` is another class, the two become one."""
    _require_classes(served)
    return served.change("rename", old=clean(old), new=clean(new))


@route("POST", "/forget")
def forget(site: Site, served: ServedModel, label: str) -> Forgotten:
    """Remove a class for good."""
    _require_classes(served)
    site.recent.refresh(served)
    frames = site.recent.taught(served)
    report: Forgotten = served.change("forget", label=clean(label))
    site.recent.drop(each for each in frames if not served.worker.label_of(each.image.sample_id))
    return report


@route("POST", "/undo")
def undo(site: Site, served: ServedModel) -> Undone:
    """Take back the last step, which may itself be an undo."""
    _require_classes(served)
    report: Undone = served.change("undo")
    site.recent.refresh(served)
    return report


@route("GET", "/export", ONNX)
def export(
    site: Site,
    served: ServedModel,
    precision: Literal["int8", "fp16", "fp32"] = "int8",
    target: Literal["cpu", "tensorrt"] = "cpu",
) -> Response:
    """The model as one ONNX file, with every lesson so far."""
    _require_classes(served)
    if not site.exporting.acquire(blocking=False):
        raise TryAgainError("Another export is under way. Ask again when it has finished.")
    try:
        served.change("save")
        content = exported(served.folder.root, precision, target)
    finally:
        site.exporting.release()
    disposition = f"attachment; filename*=UTF-8''{quote(served.name, safe='')}.onnx"
    return Response(content, headers={"content-disposition": disposition}, media_type=ONNX)


@route("GET", "/live")
def overview(site: Site, after: int | None = None) -> documents.Overview:
    """The camera, and each model with its newest answer.

    Given the last `tick` as `after`, it waits up to a second for something to change.
    """
    live, deadline = site.live, time.monotonic() + LONGEST_POLL_SECONDS
    while True:
        camera, models = _camera_view(live), [_view(site, served) for served in live.models]
        tick = zlib.crc32(msgspec.json.encode([camera, models]))
        if tick != after or time.monotonic() > deadline or live.ended.wait(POLL_SECONDS):
            memory = documents.Memory(resident_bytes(), live.sharing.budget)
            return documents.Overview(tick, site.started, camera, models, memory)


@route("GET", "/frame", JPEG)
def frame(site: Site) -> bytes:
    """The camera's newest frame, scaled down."""
    if not (shot := site.live.camera and site.live.camera.newest):
        raise NotFoundError("There is no frame. Check the --camera.")
    if site.preview[0] != shot.number:
        image, content = shot.image, io.BytesIO()
        if max(image.size) > PREVIEW_SIDE:
            image = ImageOps.contain(image, (PREVIEW_SIDE,) * 2, Image.Resampling.BOX)
        image.save(content, "JPEG", quality=PREVIEW_QUALITY)
        site.preview = shot.number, content.getvalue()
    return site.preview[1]


@route("POST", "/regions")
def add_region(site: Site, name: str, crop: Crop | None = None, inspect: bool = False) -> ModelView:
    """Make a new, empty model for a region of the frame."""
    return _view(site, site.live.models.add_region(name, crop, inspect=inspect))


@route("PATCH", "/regions")
def change_region(
    site: Site, served: ServedModel, name: str | None = None, crop: Crop | None = None
) -> ModelView:
    """Rename a region, or move it.

    It keeps what it has learnt, which suits a rectangle that still frames the same thing.
    """
    before = served.crop
    site.live.models.change_region(served, name, crop)
    if served.crop != before:
        site.recent.clear(served)
    return _view(site, served)


@route("DELETE", "/regions")
def remove_region(site: Site, served: ServedModel) -> documents.Removed:
    """Delete a region that was made here, with all that it has learnt."""
    site.live.models.remove_region(served)
    site.recent.clear(served)
    return {"removed": served.name}


@route("GET", "/queue")
def queue(site: Site, served: ServedModel) -> documents.Queue:
    """The frames that are worth a label: alike ones together, and the most useful first."""
    site.recent.refresh(served)
    groups = [
        documents.Group(frames[0].guess, list(map(FrameView.of, frames)))
        for frames in grouped(served, site.recent.waiting(served))
    ]
    return documents.Queue(groups, site.recent.room(served))


@route("POST", "/queue")
def add_to_queue(
    site: Site, served: ServedModel, image: ImageFile, name: str | None = None
) -> FrameView:
    """Put a photo into the queue, to be labelled there."""
    seen = served.handler.look(served.handler.decode(Item("<bytes>", None, image)))
    return FrameView.of(site.recent.add(served, seen, name))


@route("POST", "/queue/label")
def label_frames(site: Site, served: ServedModel, body: documents.Labelling) -> documents.Labelled:
    """Teach these frames as one class. Any that were taught before are corrected."""
    label, frames = clean(body.label), site.recent.find(served, body.frames)
    outcomes = Counter(
        _teach(served, each.image._replace(label=label, defect=body.defect))["outcome"]
        for each in frames
    )
    return documents.Labelled(**outcomes, gone=len(set(body.frames)) - len(frames))


@route("POST", "/queue/dismiss")
def dismiss_frames(
    site: Site, served: ServedModel, body: documents.Selection
) -> documents.Dismissed:
    """Drop these frames from memory. Nothing is learnt or unlearnt."""
    frames = site.recent.find(served, body.frames)
    site.recent.drop(frames)
    return {"dismissed": len(frames)}


@route("GET", "/taught")
def taught(site: Site, served: ServedModel) -> documents.Lessons:
    """The recent lessons that are still in memory, the newest first."""
    site.recent.refresh(served)
    return documents.Lessons(list(map(FrameView.of, site.recent.taught(served))))


@route("GET", "/thumbnail", JPEG)
def thumbnail(site: Site, id: int) -> bytes:
    """A frame of the queue or of the recent lessons, as its model sees it."""
    return site.recent.frame(id).thumbnail()


def _teach(served: ServedModel, image: Item | Decoded) -> dict[str, Any]:
    teach = partial(served.worker.teach, patience=LESSON_PATIENCE_SECONDS)
    return served.handler.answer(image, teach=teach)


def _require_classes(served: ServedModel) -> None:
    if not served.worker.classes:
        raise NotYetError("The model has no classes yet. Teach it first.")


def _camera_view(live: "Live") -> documents.CameraView | None:
    if not live.camera:
        return None
    if not (shot := live.camera.newest):
        return documents.CameraView(0, None, None, live.camera.is_lost)
    return documents.CameraView(shot.number, *shot.image.size, live.camera.is_lost)


def _view(site: Site, served: ServedModel) -> ModelView:
    classes = served.worker.classes
    return ModelView(
        name=served.name,
        crop=served.crop,
        inspect=served.model.traits.inspects,
        removable=served.is_region,
        classes=classes,
        saved=served.worker.is_saved,
        teaching=served.teaching,
        answer=cast(Answer | None, served.answer),
        error=served.error if classes or served.teaching else None,
        state=served.tracker.state,
        queued=len(site.recent.waiting(served)),
    )
