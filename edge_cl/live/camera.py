"""`--camera`: a device, a network stream, a pipe, or a video that plays at its own speed."""

import logging
import math
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import av
from PIL import Image

from edge_cl.errors import BudgetError, EdgeCLError, UnreadableImageError
from edge_cl.sources import video
from edge_cl.sources.video_reader import MOST_BAD_PACKETS, VideoReader
from edge_cl.system.compute import DecodingMemory

REOPEN_SECONDS, NETWORK_TIMEOUT_SECONDS = 1.0, 10.0
# By default FFmpeg reads several seconds of a stream before it gives the first frame.
PROMPT_START = {"probesize": "100000", "analyzeduration": "200000"}
# A firewall or a container drops RTSP's UDP packets in silence, after the camera has agreed to UDP.
NETWORK_OPTIONS = PROMPT_START | {"rtsp_flags": "prefer_tcp"}
PIPE_OPTIONS = PROMPT_START | {"protocol_whitelist": "file,pipe"}
log = logging.getLogger(__name__)


class Shot(NamedTuple):
    number: int  # From 1.
    name: str
    image: Image.Image


class Camera:
    """One thread reads. Another answers the newest frame, so a slow answer causes no lag."""

    def __init__(self, source: str, fps: float, *, loops: bool = False) -> None:
        """`loops` has a video file start again at its end."""
        if not (isinstance(fps, int | float) and 0 < fps < math.inf):
            raise EdgeCLError(f"The frames a second must be above 0, not {fps}.")
        self._source = f"/dev/video{source}" if source.isdecimal() else source
        self._is_url = "://" in source
        # A camera's address often holds its password.
        self._name = "camera" if self._is_url else self._source
        self._is_file = not self._is_url and Path(self._source).is_file()
        is_device = self._source.startswith("/dev/")  # Which may be plugged in later.
        if not (self._is_url or is_device or source == "-" or Path(source).exists()):
            shown = re.sub(".*@", "…@", source)  # It may be a mistyped address.
            raise EdgeCLError(f"{shown} does not exist. Name a device, a video, a pipe or a URL.")
        self._gap, self._loops = 1 / fps, loops and self._is_file
        self.newest: Shot | None = None
        self.is_lost = False
        self.on_lost_or_found: Callable[[], None] = lambda: None
        self._offered_at, self._is_unanswered, self._has_ended = -math.inf, False, False
        self._arrived = threading.Condition()

    def repeat(self) -> None:
        """Have the newest frame answered again now, unless the next one is overdue."""
        with self._arrived:
            self._is_unanswered |= time.monotonic() - self._offered_at < self._gap
            self._arrived.notify()

    def read(self, ended: threading.Event, memory: DecodingMemory) -> None:
        while not ended.is_set():
            frames, problem = self._play(ended, memory)
            if self._is_file or self._source == "-":
                if not frames:
                    raise EdgeCLError(
                        f"{self._name} cannot be read as a video: {problem or 'it has no frames'}."
                    )
                if problem:
                    raise EdgeCLError(f"{self._name} broke off after {frames} frames: {problem}.")
                if not self._loops:
                    break
            elif not (self.is_lost or ended.is_set()):
                log.warning("Lost %s: %s. Opening it again.", self._name, problem or "it ended")
                self.is_lost = True
                self.on_lost_or_found()
            ended.wait(self._gap if self._loops else REOPEN_SECONDS)
        with self._arrived:
            self._has_ended = True
            self._arrived.notify()

    def shots(self) -> Iterator[Shot]:
        """Always the newest, until the video ends."""
        while True:
            with self._arrived:
                self._arrived.wait_for(lambda: self._is_unanswered or self._has_ended)
                shot, self._is_unanswered = self._is_unanswered and self.newest, False
            if not shot:
                return
            yield shot

    def _play(self, ended: threading.Event, memory: DecodingMemory) -> tuple[int, str | None]:
        """Return how many frames came, and the problem if one stopped them."""
        frames, turn, has_warned = 0, -1, False
        # A stream that stays bad may mend when it is opened again. A file can only be read on.
        patience = math.inf if self._is_file else MOST_BAD_PACKETS
        try:
            with closing(self._open()) as reader, ExitStack() as playing:
                for frame in reader.frames(patience=patience):
                    if not frames:
                        playing.enter_context(self._room_for(frame, memory))
                        started, first = time.monotonic(), frame.time or 0
                    if reader.lost and not has_warned:
                        log.warning("Passing over damaged frames of %s.", self._name)
                        has_warned = True
                    seconds = frames / reader.rate if frame.time is None else frame.time - first
                    frames += 1
                    if not self._is_file:
                        seconds = time.monotonic() - started
                    elif ended.wait(started + seconds - time.monotonic()):
                        break
                    if ended.is_set():
                        break
                    if (now := int(seconds / self._gap + 1e-6)) > turn:
                        turn = now
                        self._offer(f"{self._name}#t={seconds:.3f}", reader.picture(frame))
        except (av.FFmpegError, OSError) as error:
            return frames, str(error.strerror)
        except UnreadableImageError as error:
            return frames, str(error)
        return frames, None

    def _room_for(self, frame: Any, memory: DecodingMemory) -> AbstractContextManager[None]:
        size = video.decoder_bytes(frame.width, frame.height)
        if size > memory.allowance:
            raise BudgetError(
                f"Frames of {frame.width} x {frame.height} take {size / 1e6:.0f} MB to decode, and "
                f"the budget leaves {memory.allowance / 1e6:.0f} MB. Raise --memory."
            )
        return memory.set_aside(size)

    def _offer(self, name: str, image: Image.Image) -> None:
        with self._arrived:
            self.newest = Shot(self.newest.number + 1 if self.newest else 1, name, image)
            self._offered_at, self._is_unanswered = time.monotonic(), True
            self._arrived.notify()
        if self.is_lost:
            self.is_lost = False
            self.on_lost_or_found()

    def _open(self) -> VideoReader:
        source, path = self._source, Path(self._source)
        if self._is_url:
            return VideoReader(
                source, timeout=NETWORK_TIMEOUT_SECONDS, container_options=NETWORK_OPTIONS
            )
        if self._is_file:
            return VideoReader.of_file(path)
        if source != "-" and path.is_char_device():
            return VideoReader(source, format="v4l2")
        pipe = "pipe:0" if source == "-" else f"file:{source}"
        return VideoReader(pipe, container_options=PIPE_OPTIONS)
