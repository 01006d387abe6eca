"""Writes that survive power loss."""

import hashlib
import os
from pathlib import Path
from typing import BinaryIO

from edge_cl.errors import EdgeCLError

TEMPORARY_SUFFIX = ".tmp"
READ_BYTES = 1 << 18


def digest_file(file: BinaryIO, digest: "hashlib._Hash") -> None:
    while block := file.read(READ_BYTES):
        digest.update(block)


def write_whole(path: Path, content: bytes) -> None:
    """`path` holds either its old content or all of the new, whenever the machine stops.

    The new name is durable only after `sync_folder`.
    """
    temporary = path.with_name(f".{os.getpid()}-{path.name[:100]}{TEMPORARY_SUFFIX}")
    try:
        temporary.unlink(missing_ok=True)
        with temporary.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def check_target(path: Path) -> None:
    """Fail before the work, rather than after it, where a user's output cannot be written."""
    folder = path.absolute().parent
    if path.is_dir():
        raise EdgeCLError(f"Cannot write {path}: it is a folder. Name a file.")
    if not folder.is_dir():
        raise EdgeCLError(f"Cannot write {path}: there is no folder {folder}. Create it first.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise EdgeCLError(f"Cannot write {path}: it is read-only. Choose another place.")


def write_target(path: Path, content: bytes) -> None:
    try:
        write_whole(path, content)
        sync_folder(path.absolute().parent)
    except OSError as error:
        raise EdgeCLError(
            f"Cannot write {path}: {error.strerror}. Choose another place."
        ) from error
