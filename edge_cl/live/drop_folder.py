"""`--watch`: files that appear in a folder. They are never moved or deleted."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge_cl.errors import EdgeCLError, UnreadableImageError
from edge_cl.live.desk import Desk
from edge_cl.sources import folders
from edge_cl.sources.item import Item, frames_of
from edge_cl.sources.labels import clean

POLL_SECONDS, MOST_SHARE_POLLING = 0.25, 0.05
SETTLING_SECONDS = 0.7
# A copy can stall, so a file that does not decode is awaited for longer.
LONGEST_STALL_SECONDS = 10.0
UNFINISHED_SUFFIXES = (".tmp", ".part", ".partial", ".crdownload", ".filepart", "~")


@dataclass
class Sighting:
    signature: tuple[int, int]
    due: float | None  # None once it has been answered.
    is_last_try: bool = False


class DropFolder:
    def __init__(
        self, root: Path, desk: Desk, emit: Callable[[dict[str, Any]], None], last_saved: float
    ) -> None:
        self._root, self._desk, self._emit, self._last_saved = root, desk, emit, last_saved
        self._sightings: dict[str, Sighting] = {}

    def watch(self, ended: threading.Event) -> None:
        pause = 0.0
        while not ended.wait(pause):
            started = time.monotonic()
            ready = self._scan()
            pause = max(POLL_SECONDS, (time.monotonic() - started) / MOST_SHARE_POLLING)
            for item in sorted(ready, key=lambda item: item.label is not None):  # Questions first.
                if not ended.is_set():
                    self._handle(item, self._sightings[item.path], ended)

    def _scan(self) -> list[Item]:
        now, sightings, ready = time.monotonic(), {}, []
        for item in folders.walk(self._root, labelling=False):
            if item.path.casefold().endswith(UNFINISHED_SUFFIXES) or not os.path.isfile(item.path):  # noqa: PTH113
                continue
            with suppress(OSError):  # It has gone again.
                signature, sighting = _signature(item.path), self._sightings.get(item.path)
                if sighting is None or sighting.signature != signature:
                    sighting = Sighting(signature, now + SETTLING_SECONDS)
                elif sighting.due is not None and sighting.due <= now:
                    ready.append(item)
                sightings[item.path] = sighting
        self._sightings = sightings
        return ready

    def _handle(self, file: Item, sighting: Sighting, ended: threading.Event) -> None:
        with suppress(OSError):
            if _signature(file.path) != sighting.signature:
                return
        # A file that was here before must not take back a later correction or rename.
        may_correct = sighting.signature[1] / 1e9 > self._last_saved
        sighting.due = None
        for item in frames_of(file):
            if ended.is_set():
                return
            try:
                item = item._replace(label=item.label and clean(item.label))
                self._emit(self._desk.answer(item, may_correct=may_correct))
            except EdgeCLError as error:
                is_whole_file = item.path == file.path and isinstance(error, UnreadableImageError)
                if is_whole_file and not sighting.is_last_try:
                    sighting.due = time.monotonic() + LONGEST_STALL_SECONDS
                    sighting.is_last_try = True
                else:
                    self._emit({"path": item.path, "error": str(error)})


def _signature(path: str) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_size, status.st_ctime_ns
