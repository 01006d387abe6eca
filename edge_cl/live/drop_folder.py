"""`--watch`: files that appear in a folder. They are never moved or deleted."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from edge_cl.errors import EdgeCLError, UnreadableImageError
from edge_cl.live.errors import TryAgainError
from edge_cl.live.handler import RequestHandler
from edge_cl.live.worker import Taught, Worker
from edge_cl.sources import folders
from edge_cl.sources.item import Item, frames_of
from edge_cl.sources.labels import clean, identity
from edge_cl.store.sightings import Sightings, mark_of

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
    marks: tuple[bytes, ...] = ()  # Of its picture or frames, once they have been read.


class DropFolder:
    """A picture is a lesson when it is first seen under a label. Times only say when to read it."""

    def __init__(
        self,
        root: Path,
        handler: RequestHandler,
        worker: Worker,
        seen: Sightings,
        emit: Callable[[dict[str, Any]], None],
    ) -> None:
        self._root, self._handler, self._worker = root, handler, worker
        self._seen, self._emit = seen, emit
        self._sightings: dict[str, Sighting] = {}
        self._is_settled = False

    def watch(self, ended: threading.Event) -> None:
        """Keep the model's lock until this returns: a survey is recorded after its last answer."""
        pause = 0.0
        while not ended.wait(pause):
            started = time.monotonic()
            ready = self._scan()
            pause = max(POLL_SECONDS, (time.monotonic() - started) / MOST_SHARE_POLLING)
            for item in sorted(ready, key=lambda item: item.label is not None):  # Questions first.
                if not self._handle(item, self._sightings[item.path], ended):
                    return
            # Until a file has been read, it may hold a picture that seems to have left its label.
            if ready or not (self._is_settled or any(s.due for s in self._sightings.values())):
                self._settle()

    def _settle(self) -> None:
        self._seen.settle(mark for each in self._sightings.values() for mark in each.marks)
        self._is_settled = True

    def _scan(self) -> list[Item]:
        now, sightings, ready = time.monotonic(), {}, []
        for item in folders.walk(self._root, labelling=False):
            if item.path.casefold().endswith(UNFINISHED_SUFFIXES) or not os.path.isfile(item.path):  # noqa: PTH113
                continue
            with suppress(OSError):  # It has gone again.
                signature, sighting = _signature(item.path), self._sightings.get(item.path)
                if sighting is None or sighting.signature != signature:
                    marks = sighting.marks if sighting else ()
                    sighting = Sighting(signature, now + SETTLING_SECONDS, marks=marks)
                elif sighting.due is not None and sighting.due <= now:
                    ready.append(item)
                sightings[item.path] = sighting
        self._is_settled &= self._sightings.keys() <= sightings.keys()
        self._sightings = sightings
        return ready

    def _handle(self, file: Item, sighting: Sighting, ended: threading.Event) -> bool:
        """Return whether to go on."""
        with suppress(OSError):
            if _signature(file.path) != sighting.signature:
                return True
        sighting.due, sighting.marks = None, ()
        for item in frames_of(file):
            if ended.is_set():
                return False
            try:
                item = item._replace(label=item.label and clean(item.label))
                self._emit(self._handler.answer(item, teach=partial(self._teach, sighting)))
            except TryAgainError:  # It is stopping.
                return False
            except EdgeCLError as error:
                is_whole_file = item.path == file.path and isinstance(error, UnreadableImageError)
                if is_whole_file and not sighting.is_last_try:
                    sighting.due = time.monotonic() + LONGEST_STALL_SECONDS
                    sighting.is_last_try = True
                else:
                    self._emit({"path": item.path, "error": str(error)})
        return True

    def _teach(self, sighting: Sighting, taught: Taught) -> str:
        sample_id, label, _ = taught.lesson
        mark, outcome = mark_of(sample_id, identity(label)), "already_seen"
        if mark not in self._seen:
            # The files that are there at the first start may be older than a correction or rename.
            entry = self._worker.model.ledger.entry(sample_id)
            if self._seen.has_surveyed or not (entry and entry.edits):
                outcome = self._worker.teach(taught)
            self._seen.add(mark)
        sighting.marks += (mark,)
        return outcome


def _signature(path: str) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_size, status.st_ctime_ns
