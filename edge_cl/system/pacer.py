"""Give replay only the time, and the memory, that the stream leaves over."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from edge_cl.system.process_memory import release_freed_memory, resident_bytes

# Time saved earlier counts for only so long, so that a slowdown stops replay promptly.
MOST_SAVED_SECONDS = 2.0
START_SECONDS, TORCH_START_SECONDS = 0.5, 1.5
log = logging.getLogger(__name__)


class Pacer:
    """A token bucket of seconds: each image learnt adds `seconds_each`, and time drains it."""

    def __init__(
        self,
        seconds_each: float | None = None,
        most_memory: int | None = None,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._seconds_each, self._most_memory, self._clock = seconds_each, most_memory, clock
        self._caught_up_at = clock()
        self._step_seconds = 0.0
        self._out_of_memory = False
        self.steps = 0

    @property
    def is_timed(self) -> bool:
        return self._seconds_each is not None

    def earn(self, images: int) -> None:
        earned = images * (self._seconds_each or 0)
        self._caught_up_at = min(self._caught_up_at, self._clock() + MOST_SAVED_SECONDS) + earned

    def allows_starting(self) -> bool:
        return self._has(TORCH_START_SECONDS / 2)

    def allows_steps(self, steps: int) -> bool:
        return self._has(steps * self._step_seconds)

    @contextmanager
    def stepping(self) -> Iterator[None]:
        started = self._clock()
        yield
        self.steps += 1
        # An estimate that outgrew the bucket would stop replay for good.
        self._step_seconds = min(self._clock() - started, MOST_SAVED_SECONDS)
        self._check_memory()

    def _has(self, seconds: float) -> bool:
        on_time = self._seconds_each is None or self._caught_up_at - self._clock() >= seconds
        return on_time and not self._out_of_memory

    def _check_memory(self) -> None:
        if self._most_memory and resident_bytes() > self._most_memory:
            release_freed_memory()
            if resident_bytes() > self._most_memory:
                self._out_of_memory = True
                log.warning(
                    "Replay takes more memory here than planned, and rests for this lesson."
                )
