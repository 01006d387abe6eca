"""One image on its way in: a file, a frame of a video, or a picture in memory."""

import hashlib
import io
from bisect import bisect_left
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from edge_cl.errors import EdgeCLError, UnreadableImageError
from edge_cl.settings import Preprocessing
from edge_cl.sources import files, images, video
from edge_cl.sources.images import Square
from edge_cl.store.files import digest_file
from edge_cl.system.compute import DecodingMemory

NAMED_IN_ERROR = 10
NAME_ROUNDING_SECONDS = 0.000501


class Frame(NamedTuple):
    video: str
    time: float
    number: int  # Its place among the video's sampled frames.


class Item(NamedTuple):
    path: str  # For an image in memory, a name such as "<image 3>".
    label: str | None = None
    # Bytes are a file's content. An error stands for a source that is known to be unreadable.
    picture: Image.Image | np.ndarray | bytes | Frame | Square | UnreadableImageError | None = None
    defect: bool = False  # Whether its label names a defect, for a model that inspects.


class Skipped(NamedTuple):
    path: str
    reason: str


def split_unlabelled(items: list[Item]) -> tuple[list[Item], list[Skipped]]:
    reason = "it has no label; move it into a class's folder, or give it with --label"
    skipped = [Skipped(item.path, reason) for item in items if item.label is None]
    return [item for item in items if item.label is not None], skipped


def nothing_usable(skipped: list[Skipped]) -> EdgeCLError:
    lines = [f"  {path}: {reason}" for path, reason in skipped[:NAMED_IN_ERROR]]
    if len(skipped) > NAMED_IN_ERROR:
        lines.append(f"  and {len(skipped) - NAMED_IN_ERROR} more")
    return EdgeCLError("\n".join(["No image could be used. Check these files:", *lines]))


def item_at(path: str, label: str | None = None) -> Item:
    """The file at this path, or else the frame that a name such as `clip.mp4#t=3.000` stands for.

    Raises EdgeCLError if there is neither.
    """
    clip, time = video.split_frame_name(path)
    try:
        if files.is_file(path):
            return Item(path, label)
        if time is None or not files.is_file(clip):  # Reading a pipe might never end.
            raise EdgeCLError(f"{path} is no file. Give the path of an image.")
        return Item(path, label, _frame_at(clip, time))
    except (UnreadableImageError, OSError) as error:
        raise EdgeCLError(f"{path}: {error}") from error


def frames_of(item: Item) -> list[Item]:
    """A video's frames, the one frame that the item names, or else the item itself."""
    clip, time = video.split_frame_name(item.path)
    if item.picture is not None or not clip.casefold().endswith(video.SUFFIXES):
        return [item]
    try:
        if time is None:
            return [
                Item(f"{clip}#t={sampled:.3f}", item.label, Frame(clip, sampled, number))
                for number, sampled in enumerate(video.sampled_times(Path(clip)))
            ]
        return [item if files.is_file(item.path) else item._replace(picture=_frame_at(clip, time))]
    except UnreadableImageError as error:
        return [item._replace(picture=error)]


def _frame_at(clip: str, time: float) -> Frame:
    times = video.sampled_times(Path(clip))
    index = bisect_left(times, time - NAME_ROUNDING_SECONDS)
    if index == len(times):
        raise UnreadableImageError(f"the video's last frame is #t={times[-1]:.3f}")
    # A printed time is rounded, and one that was rounded up would give the next frame.
    is_printed = times[index] <= time + NAME_ROUNDING_SECONDS
    return Frame(clip, times[index] if is_printed else time, index)


def load(
    item: Item, preprocessing: Preprocessing, memory: DecodingMemory, known: Container[int] = ()
) -> tuple[int, np.ndarray | None]:
    """Return the content digest and the pixels. A file whose digest is known is not decoded."""
    sample_id, square = load_square(item, preprocessing, memory, known)
    return sample_id, square.pixels if square else None


def load_square(
    item: Item, preprocessing: Preprocessing, memory: DecodingMemory, known: Container[int] = ()
) -> tuple[int, Square | None]:
    """As `load`, with the size of the source."""
    picture, digest = item.picture, hashlib.sha256()
    with images.unreadable("it cannot be read", OSError):
        if not (picture is None or isinstance(picture, bytes)):
            square = _square(picture, preprocessing, memory)
            return _shorten(hashlib.sha256(square.pixels.tobytes()).digest()), square
        with files.open_binary(item.path) if picture is None else io.BytesIO(picture) as file:
            digest_file(file, digest)
            if preprocessing.is_moved:  # Or a correction would subtract what was never added.
                digest.update(str(preprocessing.crop).encode())
            if (sample_id := _shorten(digest.digest())) in known:
                return sample_id, None
            return sample_id, images.decode(file, preprocessing, memory)


def _square(
    picture: Image.Image | np.ndarray | Frame | Square | UnreadableImageError,
    preprocessing: Preprocessing,
    memory: DecodingMemory,
) -> Square:
    if isinstance(picture, UnreadableImageError):
        raise picture
    if isinstance(picture, Square):
        return picture
    if isinstance(picture, Frame):
        with video.frame_of(Path(picture.video), picture.time, memory) as frame:
            return images.fitted(frame, preprocessing)
    if isinstance(picture, np.ndarray):
        picture = images.from_array(picture, preprocessing.white_level)
    return images.fitted(picture, preprocessing)


def _shorten(digest: bytes) -> int:
    return int.from_bytes(digest[:8], "big", signed=True)
