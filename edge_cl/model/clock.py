"""When a writer commits: soon, so that little is at risk, and then seldom, so that cards last."""

import math
import time
from collections.abc import Callable

FIRST_COMMIT_SECONDS, LONGEST_COMMIT_SECONDS = 10.0, 300.0
FIRST_LIVE_COMMIT_SECONDS = 2.0  # Other commands read only what `run` has committed.


class CommitClock:
    """After a quiet spell a commit is due soon. While changes keep coming, the gaps triple."""

    def __init__(self, *, live: bool, clock: Callable[[], float] = time.monotonic) -> None:
        self._first = FIRST_LIVE_COMMIT_SECONDS if live else FIRST_COMMIT_SECONDS
        self._clock, self._gap, self._saved_at = clock, 0.0, -math.inf
        self._due = math.inf

    @property
    def has_unsaved(self) -> bool:
        return self._due < math.inf

    @property
    def is_due_soon(self) -> bool:
        return self.seconds_to_wait() < 0.6 * self._first

    def seconds_to_wait(self) -> float:
        return max(0, self._due - self._clock())

    def note_change(self) -> None:
        if not self.has_unsaved:
            now = self._clock()
            if now - self._saved_at > LONGEST_COMMIT_SECONDS:
                self._gap = self._first
            self._due = max(now + self._first, self._saved_at + self._gap)
            self._gap = min(max(3 * self._gap, FIRST_COMMIT_SECONDS), LONGEST_COMMIT_SECONDS)

    def note_saved(self) -> None:
        if self.has_unsaved:
            self._saved_at, self._due = self._clock(), math.inf
