"""From an answer for every frame to a state that changes seldom."""

import math
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean

from edge_cl.errors import EdgeCLError

UNKNOWN = "unknown"
FEWEST_TO_HOLD, USUAL_HOLD_SECONDS = 3, 2


@dataclass(frozen=True)
class State:
    state: str  # The label, or "unknown".
    label: str | None  # While it is unknown, the last one that was known.
    unknown: bool
    confidence: float  # The mean of the answers that brought it about; 0 while it is unknown.
    time: str  # Of the first of those answers.
    last_seen: str | None  # While it is unknown, when `label` was last answered.


class StateTracker:
    """The state changes once another answer has come `hold` times, and its own never between."""

    def __init__(self, hold: int) -> None:
        self.state: State | None = None
        self._hold = hold
        self._rivals: dict[str | None, list[tuple[str, float]]] = defaultdict(list)
        self._last_seen: str | None = None

    def note(self, label: str | None, confidence: float) -> State | None:
        """Take an answer, with None for an unknown one. Return the new state, if there is one."""
        before, time = self.state, now()
        if before and label == (None if before.unknown else before.label):
            self._rivals.clear()
            self._last_seen = time if label else self._last_seen
            return None
        self._rivals[label].append((time, confidence))
        if len(self._rivals[label]) < self._hold:
            return None
        times, confidences = zip(*self._rivals[label], strict=True)
        self._rivals.clear()
        if label is None:
            known = before.label if before else None
            self.state = State(UNKNOWN, known, True, 0.0, times[0], self._last_seen)
        else:
            self.state = State(label, label, False, fmean(confidences), times[0], None)
            self._last_seen = time
        return self.state


def answers_to_hold(hold: int | None, fps: float | None) -> int:
    """`fps` is None without a camera."""
    if hold is None:
        return max(FEWEST_TO_HOLD, math.ceil(USUAL_HOLD_SECONDS * (fps or 0)))
    if not (type(hold) is int and hold >= 1):
        raise EdgeCLError(f"--hold must be a whole number of answers from 1, not {hold}.")
    return hold


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="milliseconds")
