"""Find the file that a cell of a label file names."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote_to_bytes

from edge_cl.sources import files, names, spreadsheets, video
from edge_cl.sources.listing import files_under
from edge_cl.sources.video import split_frame_name

SEARCH_DEPTH = 3
IMAGE_SUFFIXES = (
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".jp2", ".jpeg", ".jpg", ".mpo", ".pgm", ".png",
    ".ppm", ".tif", ".tiff", ".webp",
)  # fmt: skip


def looks_like_file(cell: str) -> bool:
    return split_frame_name(cell)[0].casefold().endswith(IMAGE_SUFFIXES + video.SUFFIXES)


def _as_path(cell: str) -> str:
    """Spell a cell as the file system does: label files are UTF-8, whatever the locale."""
    if cell.startswith(spreadsheets.FILE_URL):
        return os.fsdecode(unquote_to_bytes(cell.removeprefix(spreadsheets.FILE_URL)))
    return os.fsdecode(cell.replace("\\", "/").encode(errors="surrogateescape"))


class Locator:
    """Finds files by their path from the label file's folder, or else by name anywhere below it.

    The choice is made once for the whole file, from a sample of its cells, so that a file which
    is missing is never replaced by another of the same name.
    """

    def __init__(self, label_file: Path, sample: Iterable[str]) -> None:
        self._folder = label_file.parent
        self._split = names.split_mentioned(label_file.stem) or names.TRAIN
        self._searches = not any(map(self._is_path, sample))

    def path(self, cell: str) -> str:
        return str(self._folder / _as_path(cell))

    def exists(self, cell: str) -> bool:
        return self._is_path(cell) or bool(self._search(cell))

    def candidates(self, cells: list[str]) -> list[list[str]]:
        """For each cell, the files that it may mean; its own path if there is none."""
        found = [{path: self._rank(path) for path in self._search(cell)} for cell in cells]
        if any(len(set(ranks.values())) > 1 for ranks in found):
            # Names repeat, as where train/ and test/ both count from 1, so keep to one place.
            best = min(rank for ranks in found for rank in ranks.values())
            found = [{path: best for path in ranks if ranks[path] == best} for ranks in found]
        return [list(paths) or [self.path(cell)] for cell, paths in zip(cells, found, strict=True)]

    def _is_path(self, cell: str) -> bool:
        path = self.path(cell)
        return files.is_file(path) or files.is_file(split_frame_name(path)[0])

    def _search(self, cell: str) -> list[str]:
        if not self._searches:
            return []
        name = split_frame_name(cell)[0]
        key = _as_path(name).removeprefix("./")
        return [path + cell[len(name) :] for path in self._index.get(key, ())]

    @cached_property
    def _index(self) -> dict[str, list[str]]:
        """Each file under every ending of its path, with and without its extension."""
        index: dict[str, list[str]] = {}
        for item in files_under(self._folder, SEARCH_DEPTH):
            path = Path(item.path)
            above = path.relative_to(self._folder).parts[:-1]
            for start in range(len(above) + 1):
                for name in {path.name, path.stem}:
                    index.setdefault("/".join([*above[start:], name]), []).append(str(path))
        return index

    def _rank(self, path: str) -> tuple[bool, ...]:
        """Lowest for the likeliest place: here, in the label file's own split, or in `images`."""
        above = Path(path).relative_to(self._folder).parts[:-1]
        splits = set(map(names.split_mentioned, above)) - {None}
        return (
            bool(above),
            bool(splits - {self._split}),
            self._split not in splits,
            not all(names.is_generic(name) or names.split_named(name) for name in above),
        )
