"""Converted backbones, kept for every model that this user creates."""

import json
import logging
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from edge_cl.backbones.catalog import BackboneSpec
from edge_cl.errors import EdgeCLError
from edge_cl.store.snapshot import checksum

BACKBONE_FILE, TOP_FILE = "backbone.onnx", "top.onnx"
RECIPE = 1  # Raise it when conversion gives other graphs.
log = logging.getLogger(__name__)


class Graphs(NamedTuple):
    backbone: bytes
    top: bytes


def cache_root() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("EDGE_CL_CACHE") or user_cache / "edge-cl")


def converted(spec: BackboneSpec) -> Graphs:
    name = spec.public_name
    if spec.folder:  # Its files can change under the same name.
        files = [spec.folder / "config.json", *spec.folder.glob("model.safetensors")]
        name += "-" + checksum("".join(checksum(file.read_bytes()) for file in files).encode())
    entry = cache_root() / f"{name}-{spec.image_size}px-depth{spec.depth}-recipe{RECIPE}"
    if not all((entry / file).is_file() for file in (BACKBONE_FILE, TOP_FILE)):
        _convert(spec, entry)
    return Graphs((entry / BACKBONE_FILE).read_bytes(), (entry / TOP_FILE).read_bytes())


def _convert(spec: BackboneSpec, entry: Path) -> None:
    log.info(
        "Converting %s for %d px images. This happens once, and needs over 1 GB of memory.",
        spec.public_name,
        spec.image_size,
    )
    try:
        entry.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EdgeCLError(
            f"Cannot write to the backbone cache {entry.parent}: {error.strerror}. "
            "Set EDGE_CL_CACHE to a folder that you can write to."
        ) from error
    command = [
        sys.executable,
        "-m",
        "edge_cl.backbones.convert",
        json.dumps(asdict(spec)),
        str(entry.resolve()),
    ]
    # `python -m` imports from its working folder, which must not be one of the user's.
    package_parent = Path(__file__).parents[2]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, cwd=package_parent)
    if result.returncode:
        if not any(entry.iterdir()):
            entry.rmdir()
        raise EdgeCLError(
            result.stdout.strip()
            or f"Converting {spec.name} failed with status {result.returncode}. Run the command "
            f"on a machine with more memory, and copy its cache folder to {entry.parent}."
        )
