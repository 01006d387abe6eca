"""The names in a MODEL folder, and what a folder is that has no manifest."""

import stat
from contextlib import suppress
from pathlib import Path

from edge_cl.errors import DamagedModelError, EdgeCLError
from edge_cl.store import journal
from edge_cl.store.files import TEMPORARY_SUFFIX, sync_folder, write_inside
from edge_cl.store.lock import GATE, LOCK
from edge_cl.store.snapshot import DATA, FILE_NAME

CURRENT, PREVIOUS, SIGHTINGS = "manifest.json", "previous.json", "sightings"
UNFINISHED = "unfinished"  # Until the first commit, so that its data is known to be worthless.
REGION, REGIONS = "region.json", "regions"  # From the page of `run`; they may precede any lesson.
BESIDE_THE_DATA = (SIGHTINGS, UNFINISHED, GATE, LOCK)


def holds_model(root: Path) -> bool:
    has_manifest = (root / CURRENT).exists() or (root / PREVIOUS).exists()
    return has_manifest and ((root / DATA).is_dir() or (root / LOCK).is_file())


def data_files(root: Path) -> set[str]:
    return {path.name for path in (root / DATA).glob("*") if FILE_NAME.fullmatch(path.name)}


def temporary_files(root: Path) -> list[Path]:
    pattern = f".[0-9]*-*{TEMPORARY_SUFFIX}"
    return [*root.glob(pattern), *(root / DATA).glob(pattern)]


def refuse_lost_manifest(root: Path) -> None:
    if not holds_model(root) and data_files(root) and not (root / UNFINISHED).exists():
        raise DamagedModelError(
            f"{root} holds a model's data, but its {CURRENT} is missing. Restore that file or the "
            "folder from a copy, or name a new folder."
        )


def refuse_unless_writable(root: Path) -> None:
    """Only a model, an empty folder, or what a first lesson left when it was killed."""
    for link in (root / name for name in (DATA, *BESIDE_THE_DATA)):
        if link.is_symlink():
            raise EdgeCLError(f"{link} links outside the model. Put the real one in its place.")
    refuse_unless_model_or_new(root, "learn")


def refuse_unless_model_or_new(root: Path, command: str) -> None:
    if holds_model(root) or not root.exists():
        return
    refuse_lost_manifest(root)
    if root.is_dir():
        ours = {root / name for name in (DATA, *BESIDE_THE_DATA, REGION, REGIONS, "lost+found")}
        ours |= {*root.glob(".*"), *root.glob(journal.PATTERN), *temporary_files(root)}
        ours |= {root / DATA / name for name in data_files(root)}
        if ours >= {*root.iterdir(), *(root / DATA).glob("*")}:
            return
    raise EdgeCLError(
        f"{root} exists and is not a model. Name a new or empty folder first, then the "
        f"photos: edge-cl {command} MODEL PHOTOS"
    )


def make_private(root: Path) -> None:
    """For a new model. Its files then take their permissions from the folder."""
    root.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
    with suppress(PermissionError):  # Another user's folder, or a file system without modes.
        root.chmod(stat.S_IRWXU)


def mark_unfinished(root: Path) -> None:
    write_inside(root / UNFINISHED, b"")
    sync_folder(root)
