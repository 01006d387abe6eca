"""One image on its way in, as a file or in memory."""

import hashlib
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from edge_cl.compute import DecodingMemory
from edge_cl.errors import EdgeCLError, UnreadableImageError
from edge_cl.sources import images
from edge_cl.store.files import digest_file

NAMED_IN_ERROR = 10


class Item(NamedTuple):
    path: str  # For an image in memory, a name such as "<image 3>".
    label: str | None = None
    picture: Image.Image | np.ndarray | None = None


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


def load(
    item: Item, size: int, memory: DecodingMemory, known: Container[int] = ()
) -> tuple[int, np.ndarray | None]:
    """Return the content digest and the pixels. A file whose digest is known is not decoded."""
    digest = hashlib.sha256()
    try:
        if item.picture is not None:
            picture = item.picture
            image = images.from_array(picture) if isinstance(picture, np.ndarray) else picture
            pixels = images.to_square(image, size)
            return _shorten(hashlib.sha256(pixels.tobytes()).digest()), pixels
        with Path(item.path).open("rb") as file:
            digest_file(file, digest)
            sample_id = _shorten(digest.digest())
            return sample_id, None if sample_id in known else images.decode(file, size, memory)
    except OSError as error:
        raise UnreadableImageError(f"it cannot be read: {error.strerror or error}") from error


def _shorten(digest: bytes) -> int:
    return int.from_bytes(digest[:8], "big", signed=True)
