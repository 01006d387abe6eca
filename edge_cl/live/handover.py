"""Another command hands its work to the `run` that has the model.

They meet on an abstract Unix socket, which leaves no file in the folder and no way in from the
network. Each side talks only to its own user, or to root.
"""

import base64
import json
import logging
import os
import socket
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from edge_cl.errors import BusyError, EdgeCLError, UnreadableImageError
from edge_cl.live.worker import Worker
from edge_cl.model.forgetting import ForgottenImages
from edge_cl.model.reports import Forgotten, LessonReport, Renamed, Reviewed, Undone
from edge_cl.settings import Options, Settings
from edge_cl.sources.item import Frame, Item, Skipped, Square, load
from edge_cl.store.lock import lock_identity
from edge_cl.system.compute import DecodingMemory

REPORTS = {
    "learn": LessonReport,
    "rename": Renamed,
    "forget": Forgotten,
    "forget_images": ForgottenImages,
    "undo": Undone,
    "review": Reviewed,
}
ITEM_ARGUMENTS = {"items", "images"}
log = logging.getLogger(__name__)


def hand_over(
    root: Path, options: Options, command: str, arguments: dict[str, Any], busy: BusyError
) -> Any:
    """Raises `busy` if it is not `run` that has the lock."""
    if sys.platform != "linux":
        raise busy
    with socket.socket(socket.AF_UNIX) as connection:
        if connection.connect_ex(_address(root)) or not _is_trusted(connection, root):
            raise busy
        with connection.makefile("rwb") as stream:
            running = _receive(stream)
            settings = Settings(**running["settings"])
            _check_options(options, settings, running["budget"])
            for name in ITEM_ARGUMENTS.intersection(arguments):
                arguments = arguments | {
                    name: [(*_pack(item, settings), item.defect) for item in arguments[name]]
                }
            log.info("Handing this to the edge-cl run that has the model.")
            _send(stream, {"command": command, "arguments": arguments})
            report = _receive(stream)["report"]
    if "skipped" in report:
        report["skipped"] = [Skipped(*pair) for pair in report["skipped"]]
    return REPORTS[command](**report)


@contextmanager
def accepting(root: Path, worker: Worker) -> Iterator[None]:
    """Meanwhile, other commands on this model are carried out by the worker."""
    with ExitStack() as stack:
        if sys.platform == "linux":
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            try:
                listener.bind(_address(root))
            except OSError as error:
                log.warning("Other commands cannot hand their work over: %s.", error.strerror)
            else:
                listener.listen()
                stack.callback(listener.shutdown, socket.SHUT_RDWR)
                threading.Thread(target=_accept, args=(listener, worker), daemon=True).start()
        yield


def _accept(listener: socket.socket, worker: Worker) -> None:
    with suppress(OSError):  # The listener was closed.
        while True:
            connection, _ = listener.accept()
            threading.Thread(target=_serve, args=(connection, worker), daemon=True).start()


def _serve(connection: socket.socket, worker: Worker) -> None:
    """A command whose sender has gone is still finished."""
    with suppress(OSError), connection, connection.makefile("rwb") as stream:
        try:
            if _peer(connection) not in (os.getuid(), 0):
                raise EdgeCLError(
                    "Another user's edge-cl run has this model. Run this as that user."
                )
            plan = worker.model.plan
            _send(stream, {"settings": asdict(plan.settings), "budget": asdict(plan.budget)})
            request = _receive(stream)
            command, arguments = request["command"], request["arguments"]
            for name in ITEM_ARGUMENTS.intersection(arguments):
                size = plan.settings.image_size
                arguments[name] = [
                    _unpack(*packed, size=size)._replace(defect=defect)
                    for *packed, defect in arguments[name]
                ]
            _send(stream, {"report": asdict(worker.call(command, arguments))})
        except EdgeCLError as error:
            _send(stream, {"error": str(error)})


def _address(root: Path) -> str:
    return f"\0edge-cl/{lock_identity(root)}"


def _peer(connection: socket.socket) -> int:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return int(struct.unpack("3i", credentials)[1])


def _is_trusted(connection: socket.socket, root: Path) -> bool:
    return _peer(connection) in (os.getuid(), root.stat().st_uid, 0)


def _send(stream: Any, message: dict[str, Any]) -> None:
    stream.write(json.dumps(message).encode() + b"\n")
    stream.flush()


def _receive(stream: Any) -> dict[str, Any]:
    line = stream.readline()
    if not line.endswith(b"\n"):
        raise EdgeCLError("edge-cl run stopped before it had answered. Run this command again.")
    message: dict[str, Any] = json.loads(line)
    if "error" in message:
        raise EdgeCLError(message["error"])
    return message


def _check_options(options: Options, settings: Settings, budget: dict[str, Any]) -> None:
    options.check_against(settings)
    running = budget | asdict(settings)
    for name in ("retrieval", "buffer", "replay", "seed", "profile", "memory", "rate"):
        if getattr(options, name) not in (None, running[name]):
            raise EdgeCLError(
                f"--{name} cannot change while edge-cl run has the model. Leave it out, or stop "
                "that process first."
            )


def _pack(item: Item, settings: Settings) -> tuple[str, str | None, str, Any]:
    """Files go by their path, so that nothing is decoded twice."""
    picture = item.picture
    if picture is None:
        return str(Path(item.path).absolute()), item.label, "file", None
    if isinstance(picture, Frame):
        return item.path, item.label, "frame", (str(Path(picture.video).absolute()), *picture[1:])
    try:
        _, pixels = load(item, settings.preprocessing, DecodingMemory())
    except UnreadableImageError as error:
        return item.path, item.label, "error", str(error)
    return item.path, item.label, "square", base64.b64encode(np.asarray(pixels).tobytes()).decode()


def _unpack(path: str, label: str | None, kind: str, content: Any, *, size: int) -> Item:
    if kind == "frame":
        return Item(path, label, Frame(*content))
    if kind == "square":
        pixels = np.frombuffer(base64.b64decode(content), np.uint8).reshape(size, size, 3)
        return Item(path, label, Square(pixels))
    return Item(path, label, UnreadableImageError(content) if kind == "error" else None)
