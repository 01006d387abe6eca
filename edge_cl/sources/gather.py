"""Turn whatever the user names into a list of items."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from edge_cl.errors import EdgeCLError
from edge_cl.sources import files, folders, manifest, tables, video
from edge_cl.sources.item import Item, frames_of, item_at
from edge_cl.sources.labels import clean

Source = str | os.PathLike[str] | Image.Image | np.ndarray | Iterable["Source"]
Reader = Callable[[Path], list[Item]]  # Lists the images of a folder or a label file.


def gather(source: Source) -> list[Item]:
    return _with_frames(_named(source, _plain))


def gather_labelled(source: Source, label: object = None, usual: str | None = None) -> list[Item]:
    """Gather with labels: `label` is one for all, one for each, or None for the source's own.

    If no image has one, all get `usual`.
    """
    items = _named(source, _labelled if label is None else _one_split)
    if label is None:
        given: list[object] = [item.label for item in items]
    elif isinstance(label, Iterable) and not isinstance(label, str):
        given = label.tolist() if hasattr(label, "tolist") else list(label)
    else:
        given = [label] * len(items)
    if len(given) != len(items):
        raise EdgeCLError(f"There are {len(items)} images but {len(given)} labels.")
    if all(name is None for name in given):
        given = [usual] * len(items)
    if all(name is None for name in given):
        raise EdgeCLError(
            f"{items[0].path} has no label. Name the class with --label, keep each class in a "
            "sub-folder of its name, or give a CSV manifest with the columns path,label."
        )
    cleaned = {name: clean(name) for name in set(given) if name is not None}
    for index, name in enumerate(given):
        items[index] = items[index]._replace(label=cleaned.get(name))
    return _with_frames(items)


def _named(source: Source, read: Reader) -> list[Item]:
    items = list(_expand(source, read))
    if not items:
        raise EdgeCLError("No images were given. Name an image, a folder or a CSV manifest.")
    return [
        item if item.picture is None else item._replace(path=f"<image {index}>")
        for index, item in enumerate(items)
    ]


def _with_frames(items: list[Item]) -> list[Item]:
    return [frame for item in items for frame in frames_of(item)]


def _expand(source: Source, read: Reader) -> Iterator[Item]:
    if isinstance(source, str | os.PathLike):
        yield from _expand_path(Path(source), read)
    elif isinstance(source, Image.Image) or (
        isinstance(source, np.ndarray) and source.dtype.kind not in "OU" and source.ndim < 4
    ):
        yield Item("", picture=source)
    elif isinstance(source, Iterable):
        for part in source:
            yield from _expand(part, read)
    else:
        raise EdgeCLError("An image must be a path, a PIL image or a NumPy array.")


def _expand_path(path: Path, read: Reader) -> list[Item]:
    try:
        if files.is_folder(path) or manifest.is_named(path):
            items = read(path)
        elif path.exists():
            items = [Item(str(path))]
        elif files.is_file(video.split_frame_name(str(path))[0]):
            items = [item_at(str(path))]
        else:
            raise EdgeCLError(f"{path} does not exist. Name an image, a folder or a CSV manifest.")
    except tables.NoFilesError:
        if path.suffix.casefold() != ".txt":
            raise
        items = [Item(str(path))]  # A note that `photos/*` took in, which is skipped as no image.
    except OSError as error:
        raise EdgeCLError(str(error)) from error
    if not items:
        raise EdgeCLError(f"{path} holds no images. Add some, in one sub-folder for each class.")
    return items


def _plain(path: Path) -> list[Item]:
    if files.is_folder(path):
        return list(folders.walk(path, labelling=False))
    return manifest.Manifest(path).unlabelled()


def _labelled(path: Path) -> list[Item]:
    if files.is_folder(path):
        return list(folders.walk(path, labelling=True))
    return manifest.Manifest(path).labelled()


def _one_split(path: Path) -> list[Item]:
    """For images that the caller labels: ignore classes, but still keep test images apart."""
    if files.is_folder(path):
        items = _plain(path)
        folders.refuse_splits(path, items)
        return items
    listed = manifest.Manifest(path)
    listed.refuse_splits()
    return listed.unlabelled()
