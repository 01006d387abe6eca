"""How many pixels a lesson's images have to offer."""

import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from edge_cl.errors import UnreadableImageError
from edge_cl.sources import files, images, video
from edge_cl.sources.crop import stored_box
from edge_cl.sources.item import Frame, Item
from edge_cl.system.compute import DecodingMemory

IMAGES_READ = 15
ANY_FRAME = 10**5, 10**5


def typical_sides(items: Sequence[Item], crop: str | None) -> list[float]:
    """The region's sides, longer first, as the median of a sample. Of a file it reads the header.

    Without images, only a crop in pixels tells. Otherwise the result is a large square.
    """
    # Sorted, so that the order of the sources cannot change the model.
    ordered, sides = sorted(items, key=lambda item: item.path), []
    for item in ordered[:: max(1, len(ordered) // IMAGES_READ)]:
        with suppress(UnreadableImageError, OSError):  # Learning reports these.
            sides.append(_sides(*_extent(item), crop))
    guess = _sides(ANY_FRAME, 1, crop)
    sides = sorted(sides) or [guess if guess[0] < ANY_FRAME[0] / 100 else list(ANY_FRAME)]
    return sides[len(sides) // 2]


def _sides(size: tuple[int, int], orientation: int, crop: str | None) -> list[float]:
    left, top, right, bottom = stored_box(crop, size, orientation)
    return sorted([(right - left) * size[0], (bottom - top) * size[1]], reverse=True)


def _extent(item: Item) -> tuple[tuple[int, int], int]:
    """The stored size, and the EXIF orientation."""
    picture = item.picture
    if isinstance(picture, Image.Image):
        return picture.size, picture.getexif().get(images.ORIENTATION, 1)
    if isinstance(picture, np.ndarray):
        height, width, *_ = images.picture_values(picture).shape
        return (width, height), 1
    if isinstance(picture, Frame):
        with video.frame_of(Path(picture.video), picture.time, DecodingMemory()) as frame:
            return _extent(Item(item.path, picture=frame))
    if not (isinstance(picture, bytes) or (picture is None and files.is_file(item.path))):
        raise UnreadableImageError("its size is not known")
    file = files.open_binary(item.path) if picture is None else io.BytesIO(picture)
    with file as content, images.opened(content) as image:
        # Asking a PNG for its EXIF would decode it.
        exif = Image.Exif()
        exif.load(image.info.get("exif", b""))
        return image.size, exif.get(images.ORIENTATION, 1)
