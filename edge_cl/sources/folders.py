"""Folders of images. Each sub-folder is a class, with everything below it."""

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
    if labelling:
        _refuse_splits(root)
    return _walk(root, None, frozenset())


def _walk(folder: Path, label: str | None, above: frozenset[Path]) -> Iterator[Item]:
    real = folder.resolve()
    # A link to a folder above would bring in every class again, under this label.
    if any(visited.is_relative_to(real) for visited in above):
        return
    try:
        entries = _entries(folder)
    except OSError:
        # Reading it as an image fails in the same way, which reports it as skipped.
        yield Item(str(folder), label or folder.name)
        return
    for entry in entries:
        if _is_folder(entry):
            yield from _walk(Path(entry), label or entry.name, above | {real})
        elif entry.is_symlink() or entry.is_file():
            yield Item(entry.path, label)


def _refuse_splits(root: Path) -> None:
    splits = [
        entry for entry in _entries(root) if entry.name.casefold() in SPLITS and _is_folder(entry)
    ]
    # One folder of photos called `train`, among other classes, is a vehicle.
    if len(splits) > 1 or any(all(map(_is_folder, _entries(Path(split)))) for split in splits):
        names = " and ".join(split.name for split in splits)
        raise EdgeCLError(
            f"{root} holds splits ({names}), which are not classes. Name the one you mean, "
            f"such as {splits[-1].path}."
        )


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as listing:
        return sorted(filter(_is_wanted, listing), key=_natural_order)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    # For a link that loops, Path answers False where DirEntry raises.
    return Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()


def _is_wanted(entry: os.DirEntry[str]) -> bool:
    name = entry.name.casefold()
    if name.startswith(".") or name in SYSTEM_FOLDERS:
        return False
    return not (name in SIDE_CAR_NAMES or name.endswith(SIDE_CAR_SUFFIXES)) or _is_folder(entry)


def _natural_order(entry: os.DirEntry[str]) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", entry.name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], entry.name
