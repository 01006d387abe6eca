"""Folders of images. An image's label is the name of the folder that directly holds it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from edge_cl.errors import EdgeCLError
from edge_cl.sources.item import Item

SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
SYSTEM_FOLDERS = {"__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found"}
# Every other file is tried as an image, since extensions can be wrong or missing.
SIDE_CAR_NAMES = {"icon\r", "license", "lock", "readme"}
SIDE_CAR_SUFFIXES = (
    ".aae", ".bak", ".csv", ".db", ".dop", ".htm", ".html", ".ini", ".json", ".lnk", ".log", ".md",
    ".onnx", ".pp3", ".py", ".safetensors", ".thm", ".toml", ".tsv", ".txt", ".url", ".xlsx",
    ".xml", ".xmp", ".yaml", ".yml", ":zone.identifier",
)  # fmt: skip


def walk(root: Path, *, labelling: bool) -> Iterator[Item]:
    """Yield the files under `root` in natural order; those directly in it have no label."""
    return _walk(root, None, frozenset(), labelling)


def _walk(
    folder: Path, label: str | None, above: frozenset[Path], labelling: bool
) -> Iterator[Item]:
    real = folder.resolve()
    if real in above:
        return
    above |= {real}
    try:
        with os.scandir(folder) as listing:
            entries = sorted(filter(_is_wanted, listing), key=_natural_order)
    except OSError:
        # Reading it as an image fails in the same way, which reports it as skipped.
        yield Item(str(folder), label or folder.name)
        return
    # os.path answers False for a link that loops, where DirEntry raises.
    folders = {entry.name for entry in entries if os.path.isdir(entry)}  # noqa: PTH112
    splits = sorted(name for name in folders if name.casefold() in SPLITS)
    # A lone `train` among other classes is a vehicle.
    if labelling and len(splits) > 1:
        raise EdgeCLError(
            f"{folder} holds the splits {' and '.join(splits)}, which are not classes. "
            f"Name the one you mean, such as {folder / splits[-1]}."
        )
    for entry in entries:
        if entry.name in folders:
            yield from _walk(Path(entry.path), entry.name, above, labelling)
        elif entry.is_symlink() or entry.is_file():
            yield Item(entry.path, label)


def _is_wanted(entry: os.DirEntry[str]) -> bool:
    name = entry.name.casefold()
    if name.startswith(".") or name in SYSTEM_FOLDERS:
        return False
    return not (name in SIDE_CAR_NAMES or name.endswith(SIDE_CAR_SUFFIXES)) or Path(entry).is_dir()


def _natural_order(entry: os.DirEntry[str]) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", entry.name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], entry.name
