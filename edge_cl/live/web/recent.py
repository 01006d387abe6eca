"""Recent frames that are worth a label, and recent lessons. They are kept in memory only."""

import math
import threading
from collections.abc import Iterable
from itertools import count
from time import monotonic

from edge_cl.budget.memory_model import MB
from edge_cl.live.errors import NotFoundError, NotYetError
from edge_cl.live.handler import Seen
from edge_cl.live.served import Listener, ServedModel
from edge_cl.live.sharing import Share
from edge_cl.live.web.frame import Frame, Reason

LEAST_BYTES, MOST_BYTES = 8 * MB, 90 * MB
TAUGHT_SHARE, ADDED_SHARE = 0.2, 0.7  # Of the bytes. The camera gets whatever is left.
MOST_WATCHED = 200  # Frames that came by themselves, for each model.
SURE_FROM, GAP_SECONDS, KEPT_SECONDS = 0.8, 1.0, 24 * 3600


class RecentFrames(Listener):
    """When it is full, the frame most like another goes first, so that a rare one stays."""

    def __init__(self) -> None:
        self.memory = Share(LEAST_BYTES, MOST_BYTES)
        self._frames: dict[tuple[ServedModel, int], Frame] = {}  # The oldest first.
        self._last_guess: dict[ServedModel, str | None] = {}
        self._last_taken: dict[tuple[ServedModel, bool], float] = {}
        self._ids, self._lock = count(1), threading.RLock()

    def on_named(self, served: ServedModel) -> None:
        with self._lock:
            self._make_room(served)  # A new model takes some of this memory.

    def on_seen(self, served: ServedModel, seen: Seen) -> None:
        with self._lock:
            if seen.image.label:
                self._keep(served, seen, "taught", seen.image.label)
            elif (reason := self._reason(served, seen)) and self._is_due(served, reason):
                self._keep(served, seen, reason, served.worker.label_of(seen.image.sample_id))

    def add(self, served: ServedModel, seen: Seen, name: str | None) -> Frame:
        """A photo that the user brought. It stays until it is labelled or dismissed."""
        label = served.worker.label_of(seen.image.sample_id)
        with self._lock:
            if not (label or self.room(served)):
                raise NotYetError("The queue is full. Label or dismiss some of its photos first.")
            frame = self._keep(served, seen, "added", label)
            frame.reason, frame.name = "added", name
            return frame

    def room(self, served: ServedModel) -> int:
        """How many more photos can be added."""
        sizes, side = served.model.plan.shape.footprint, served.model.plan.settings.image_size
        with self._lock:
            left = ADDED_SHARE * self.memory.size - _bytes(self._of_kind("added"))
        return max(0, int(left // (3 * side**2 + 4 * (sizes.features + sizes.embedding))))

    def waiting(self, served: ServedModel) -> list[Frame]:
        return [frame for frame in self._of(served) if frame.kind != "taught"]

    def taught(self, served: ServedModel) -> list[Frame]:
        return [frame for frame in reversed(self._of(served)) if frame.label]

    def find(self, served: ServedModel, ids: Iterable[int]) -> list[Frame]:
        """Those of them that are still here."""
        wanted = set(ids)
        return [frame for frame in self._of(served) if frame.id in wanted]

    def frame(self, number: int) -> Frame:
        with self._lock:
            for frame in self._frames.values():
                if frame.id == number:
                    return frame
        raise NotFoundError(f"Frame {number} is no longer in memory. List the queue again.")

    def refresh(self, served: ServedModel) -> None:
        """Ask the model for each frame's label, which any command may have changed."""
        frames = self._of(served)
        for frame in frames:
            frame.label = served.worker.label_of(frame.image.sample_id)
        self.drop([each for each in frames if each.reason == "taught" and not each.label])

    def drop(self, frames: Iterable[Frame]) -> None:
        with self._lock:
            for frame in frames:
                self._frames.pop((frame.served, frame.image.sample_id), None)

    def clear(self, served: ServedModel) -> None:
        with self._lock:
            self.drop(self._of(served))
            self._last_guess.pop(served, None)
            for is_change in (False, True):
                self._last_taken.pop((served, is_change), None)

    def _reason(self, served: ServedModel, seen: Seen) -> Reason | None:
        answer = seen.prediction
        guess = None if answer is None or answer.unknown else answer.label
        before, self._last_guess[served] = self._last_guess.get(served, guess), guess
        if answer is None or answer.unknown:
            return "unknown"
        return "changed" if guess != before else "unsure" if answer.confidence < SURE_FROM else None

    def _is_due(self, served: ServedModel, reason: Reason) -> bool:
        key, moment = (served, reason == "changed"), monotonic()
        if is_due := moment - self._last_taken.get(key, -math.inf) >= GAP_SECONDS:
            self._last_taken[key] = moment
        return is_due

    def _keep(self, served: ServedModel, seen: Seen, reason: Reason, label: str | None) -> Frame:
        key = served, seen.image.sample_id
        if frame := self._frames.get(key):
            frame.label = label
            if label:  # It is now the newest lesson.
                self._frames[key] = self._frames.pop(key)
            return frame
        frame = Frame(next(self._ids), served, seen, reason, label)
        if frame.kind == "watched":
            gaps = (other.features - frame.features for other in self.waiting(served))
            nearest = min((float(gap @ gap) for gap in gaps), default=math.inf)
            frame.novelty = nearest / (float(frame.features @ frame.features) or 1)
        self._frames[key] = frame
        self._make_room(served)
        return frame

    def _make_room(self, served: ServedModel) -> None:
        taught, watched = self._of_kind("taught"), self._of_kind("watched")
        while _bytes(taught) > TAUGHT_SHARE * self.memory.size:
            self.drop([taught.pop(0)])
        stale = monotonic() - KEPT_SECONDS
        watched.sort(key=lambda frame: frame.novelty if frame.arrived > stale else -math.inf)
        self.drop([frame for frame in watched if frame.served is served][:-MOST_WATCHED])
        while watched and _bytes(self._frames.values()) > self.memory.size:
            self.drop([watched.pop(0)])

    def _of(self, served: ServedModel) -> list[Frame]:
        with self._lock:
            return [frame for frame in self._frames.values() if frame.served is served]

    def _of_kind(self, kind: str) -> list[Frame]:
        return [frame for frame in self._frames.values() if frame.kind == kind]


def _bytes(frames: Iterable[Frame]) -> int:
    return sum(frame.size for frame in frames)
