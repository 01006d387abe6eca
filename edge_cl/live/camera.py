"""`--camera`: a device, a network stream, a pipe, or a video that plays at its own speed."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

import av

from edge_cl.compute import DecodingMemory
from edge_cl.errors import BudgetError, EdgeCLError
from edge_cl.live.desk import Desk
from edge_cl.sources import video
from edge_cl.sources.item import Item

REOPEN_SECONDS, NETWORK_TIMEOUT_SECONDS = 1.0, 10.0
# By default FFmpeg reads several seconds of a stream before it gives the first frame.
PROMPT_START = {"probesize": "100000", "analyzeduration": "200000"}
log = logging.getLogger(__name__)


class Camera:
    """One thread reads. Another answers the newest frame, so a slow answer causes no lag."""

    def __init__(self, source: str, fps: float) -> None:
        if not (isinstance(fps, int | float) and 0 < fps < math.inf):
            raise EdgeCLError(f"The frames a second must be above 0, not {fps}.")
        self._source = f"/dev/video{source}" if source.isdecimal() else source
        self._is_url = "://" in source
        # A camera's address often holds its password.
        self._name = "camera" if self._is_url else self._source
        self._is_file = not self._is_url and Path(self._source).is_file()
        is_device = self._source.startswith("/dev/")  # Which may be plugged in later.
        if not (self._is_url or is_device or source == "-" or Path(source).exists()):
            raise EdgeCLError(f"{source} does not exist. Name a device, a video, a pipe or a URL.")
        self._gap = 1 / fps
        self._lesson: tuple[str | None, float] = None, 0.0
        self._newest: Item | None = None
        self._has_ended = False
        self._arrived = threading.Condition()

    def teach(self, label: str | None, seconds: float) -> None:
        self._lesson = label, time.monotonic() + seconds

    def read(self, ended: threading.Event, memory: DecodingMemory) -> None:
        is_lost = False
        while not ended.is_set():
            frames, problem = self._play(ended, memory)
            if self._is_file or self._source == "-":
                if not frames:
                    raise EdgeCLError(f"{self._name} cannot be read as a video: {problem}.")
                break
            if (frames or not is_lost) and not ended.is_set():
                log.warning("Lost %s: %s. Opening it again.", self._name, problem)
            is_lost = True
            ended.wait(REOPEN_SECONDS)
        with self._arrived:
            self._has_ended = True
            self._arrived.notify()

    def answer(self, desk: Desk, emit: Callable[[dict[str, Any]], None]) -> None:
        """Until the video ends."""
        while True:
            with self._arrived:
                self._arrived.wait_for(lambda: self._newest or self._has_ended)
                item, self._newest = self._newest, None
            if item is None:
                return
            try:
                emit(desk.answer(item))
            except EdgeCLError as error:
                emit({"path": item.path, "error": str(error)})

    def _play(self, ended: threading.Event, memory: DecodingMemory) -> tuple[int, str]:
        """Return how many frames came, and why no more did."""
        frames, turn = 0, -1
        try:
            with self._open() as container, ExitStack() as playing:
                if not container.streams.video:
                    return 0, "it has no picture track"
                stream, started = container.streams.video[0], time.monotonic()
                rate = float(stream.guessed_rate or 25)
                for frame in container.decode(stream):
                    if not frames:
                        playing.enter_context(self._room_for(frame, memory))
                        started, first = time.monotonic(), frame.time or 0
                    seconds = frames / rate if frame.time is None else frame.time - first
                    frames += 1
                    if not self._is_file:
                        seconds = time.monotonic() - started
                    elif ended.wait(started + seconds - time.monotonic()):
                        break
                    if ended.is_set():
                        break
                    if (now := int(seconds / self._gap + 1e-6)) > turn:
                        turn = now
                        self._offer(f"{self._name}#t={seconds:.3f}", video.upright(frame, stream))
        except (av.FFmpegError, OSError) as error:
            return frames, str(error.strerror)
        return frames, "the stream ended"

    def _room_for(self, frame: Any, memory: DecodingMemory) -> AbstractContextManager[None]:
        size = video.decoder_bytes(frame.width, frame.height)
        if size > memory.allowance:
            raise BudgetError(
                f"Frames of {frame.width} x {frame.height} take {size / 1e6:.0f} MB to decode, and "
                f"the budget leaves {memory.allowance / 1e6:.0f} MB. Raise --memory."
            )
        return memory.set_aside(size)

    def _offer(self, name: str, image: Any) -> None:
        label, until = self._lesson
        with self._arrived:
            self._newest = Item(name, label if time.monotonic() < until else None, image)
            self._arrived.notify()

    def _open(self) -> Any:
        source, path = self._source, Path(self._source)
        if self._is_url:
            return av.open(source, timeout=NETWORK_TIMEOUT_SECONDS, container_options=PROMPT_START)
        if self._is_file:
            return video.open_file(path)
        if source != "-" and path.is_char_device():
            return av.open(source, format="v4l2")
        local = PROMPT_START | {"protocol_whitelist": "file,pipe"}
        return av.open("pipe:0" if source == "-" else f"file:{source}", container_options=local)
