"""Converted backbones, kept for every model that this user creates."""

import hashlib
import json
import logging
import os
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from edge_cl.catalogue import BackboneSpec, Footprint
from edge_cl.errors import EdgeCLError
from edge_cl.store.files import digest_file
from edge_cl.system import subprocesses

RECIPE = 4  # Raise it when conversion gives other graphs.
log = logging.getLogger(__name__)


class Converted(NamedTuple):
    backbone: Path
    top: Path
    footprint_file: Path  # Written last.

    @classmethod
    def at(cls, folder: Path) -> "Converted":
        return cls(folder / "backbone.onnx", folder / "top.onnx", folder / "footprint.json")

    def footprint(self) -> Footprint:
        return Footprint(**json.loads(self.footprint_file.read_bytes()))


def pass_mark(graph: Path) -> Path:
    """Exists once the graph has worked in torch. A failure leaves none: an upgrade may cure it."""
    return graph.with_suffix(".passed")


def cache_root() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("EDGE_CL_CACHE") or user_cache / "edge-cl").absolute()


def converted(spec: BackboneSpec) -> Converted:
    folder = _folder(spec)
    if not _is_whole(folder):
        _convert(spec, folder)
    return Converted.at(folder)


def is_converted(spec: BackboneSpec) -> bool:
    return _is_whole(_folder(spec))


def _is_whole(folder: Path) -> bool:
    return all(path.is_file() for path in Converted.at(folder))


def _folder(spec: BackboneSpec) -> Path:
    name = spec.public_name
    if spec.folder:  # Its files can change under the same name.
        digest = hashlib.sha256()
        for path in (spec.folder / "config.json", *spec.folder.glob("model.safetensors")):
            with path.open("rb") as file:
                digest_file(file, digest)
        name += f"-{digest.hexdigest()[:16]}"
    return cache_root() / f"{name}-{spec.image_size}px-depth{spec.depth}-recipe{RECIPE}"


def _convert(spec: BackboneSpec, folder: Path) -> None:
    elsewhere = f"It can be done on another machine; copy that machine's cache to {folder.parent}."
    log.warning(
        "Converting %s for %d px images. This happens once and needs up to 2 GB of memory, "
        "whatever the budget. %s",
        spec.public_name,
        spec.image_size,
        elsewhere,
    )
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EdgeCLError(
            f"Cannot write to the backbone cache {folder.parent}: {error.strerror}. "
            "Set EDGE_CL_CACHE to a folder that you can write to."
        ) from error
    request = {"spec": asdict(spec), "folder": str(folder)}
    subprocesses.call(
        "edge_cl.backbones.convert", request, f"Converting {spec.name} failed. {elsewhere}"
    )
