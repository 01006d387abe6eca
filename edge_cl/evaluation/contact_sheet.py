"""A contact sheet: small pictures in a grid, each with a caption."""

import io
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from edge_cl.errors import EdgeCLError, UnreadableImageError
from edge_cl.evaluation.lettering import LINE_HEIGHT, Lettering
from edge_cl.settings import Preprocessing
from edge_cl.sources.item import Item, load
from edge_cl.store.files import check_target, write_target
from edge_cl.system.compute import DecodingMemory

FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".pdf": "PDF"}
TILES_A_PAGE, MOST_TILES = 100, 1000
PAGE_WIDTH, LARGEST_TILE, GAP = 1600, 320, 8
Tile = tuple[Item, Sequence[str]]  # An image, and the lines of its caption.


def check_sheet_target(path: Path, items: Iterable[Item]) -> None:
    """`items` are the command's images, none of which the sheet may overwrite."""
    if path.suffix.lower() not in FORMATS:
        raise EdgeCLError(f"Cannot draw to {path}. End its name in {', '.join(FORMATS)}.")
    check_target(path)
    for item in items if path.exists() else ():
        with suppress(OSError):  # A frame, or a file that is missing.
            if path.samefile(item.path):
                raise EdgeCLError(
                    f"Cannot draw to {path}: it is one of the images. Name a file elsewhere."
                )


def draw_sheet(
    path: Path,
    tiles: Sequence[Tile],
    preprocessing: Preprocessing,
    memory: DecodingMemory | None = None,
    *,
    total: int = 0,
) -> None:
    """Show the region that the model sees, in its own shape. Only a PDF has several pages.

    `total` counts all the images, for a caller that gives only the first `MOST_TILES`.
    """
    kind, content, lettering = FORMATS[path.suffix.lower()], io.BytesIO(), Lettering()
    shown, total = (
        min(len(tiles), MOST_TILES if kind == "PDF" else TILES_A_PAGE),
        total or len(tiles),
    )
    footer = f"The first {shown:,} of {total:,}." if shown < total else ""
    for start in range(0, max(shown, 1), TILES_A_PAGE):
        on_page = tiles[start : start + TILES_A_PAGE]
        with _page(on_page, footer if tiles else "None.", preprocessing, memory, lettering) as page:
            page.save(content, kind, append=bool(start), quality=90)
    write_target(path, content.getvalue())
    lettering.warn_of_missing()


def _page(
    tiles: Sequence[Tile],
    footer: str,
    preprocessing: Preprocessing,
    memory: DecodingMemory | None,
    lettering: Lettering,
) -> Image.Image:
    columns = max(1, math.ceil(math.sqrt(len(tiles))))
    side = min(LARGEST_TILE, (PAGE_WIDTH - GAP) // columns - GAP)
    row_height = side + GAP + LINE_HEIGHT * max((len(lines) for _, lines in tiles), default=0)
    bottom = GAP + math.ceil(len(tiles) / columns) * row_height
    size = GAP + columns * (side + GAP), bottom + LINE_HEIGHT * bool(footer)
    page, preprocessing = (
        Image.new("RGB", size, "white"),
        replace(preprocessing, size=side, fit="pad"),
    )
    for index, (item, lines) in enumerate(tiles):
        left, top = GAP + index % columns * (side + GAP), GAP + index // columns * row_height
        try:
            _, pixels = load(item, preprocessing, memory or DecodingMemory())
            page.paste(Image.fromarray(np.asarray(pixels)), (left, top))
        except UnreadableImageError:
            lettering.write(page, "It cannot be shown.", left, top + side // 2, side)
        for number, line in enumerate(lines):
            lettering.write(page, line, left, top + side + number * LINE_HEIGHT, side)
    lettering.write(page, footer, GAP, bottom, size[0] - GAP)
    return page
