"""One state of a model: its facts, and named files that are addressed by their checksum."""

import hashlib
import json
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import safetensors.numpy

from edge_cl.errors import DamagedModelError, EdgeCLError, explaining
from edge_cl.store import schema
from edge_cl.store.files import make_inside, write_inside
from edge_cl.store.schema import FORMAT, Arrays, Facts, Files, UndoPoint

DATA = "data"
FILE_NAME = re.compile(r"[0-9a-f]{32}\.(onnx|safetensors)")


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


@dataclass
class Snapshot:
    root: Path
    facts: Facts
    files: Files = field(default_factory=dict)

    @classmethod
    def from_manifest(cls, manifest: Path) -> "Snapshot":
        content = _read_inside(manifest.parent, manifest.name)
        try:
            document = json.loads(content)
            if (version := document["format"]) > FORMAT:
                raise EdgeCLError(
                    f"{manifest.parent} is a model of format {version}, and this edge-cl reads "
                    f"formats up to {FORMAT}. Upgrade edge-cl."
                )
            state = document["state"]
            if document["checksum"] != checksum(json.dumps(state).encode()):
                raise ValueError("wrong checksum")
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedModelError(f"{manifest} is damaged ({error})") from error
        snapshot = cls(manifest.parent, *schema.decode_state(state, version))
        if not all(map(FILE_NAME.fullmatch, snapshot.files_in_use())):
            raise EdgeCLError(f"{manifest} names a file outside the model.")
        return snapshot

    def to_manifest(self) -> bytes:
        state = schema.encode_state(self.facts, self.files)
        digest = checksum(json.dumps(state).encode())
        document = {"format": FORMAT, "checksum": digest, "state": state}
        return json.dumps(document, indent=1, ensure_ascii=False).encode()

    def copy(self) -> "Snapshot":
        return Snapshot(self.root, self.facts, dict(self.files))

    def copy_to(self, manifest: Path) -> "Snapshot":
        """This state alone, as a scratch model in an existing folder."""
        copy = Snapshot(manifest.parent, replace(self.facts, undo=None), dict(self.files))
        make_inside(copy.root / DATA)
        for role in self.files:
            copy.path(role).write_bytes(self.read(role))
        manifest.write_bytes(copy.to_manifest())
        return copy

    def files_in_use(self) -> set[str]:
        """With those that `undo` needs."""
        undo = self.facts.undo
        return {*self.files.values(), *(undo.files.values() if undo else ())}

    def as_undo_point(self, command: str) -> UndoPoint:
        return UndoPoint(command, replace(self.facts, undo=None), dict(self.files))

    def before_last_command(self) -> "Snapshot | None":
        point = self.facts.undo
        return (
            Snapshot(self.root, point.facts, dict(point.files)) if point and point.facts else None
        )

    @property
    def images(self) -> int:
        return sum(self.facts.classes.values())

    def roles(self, prefix: str) -> list[str]:
        return sorted(role for role in self.files if role.startswith(prefix))

    @property
    def labels(self) -> list[str]:
        return list(self.facts.classes)

    def path(self, role: str) -> Path:
        return self.root / DATA / self.files[role]

    def read(self, role: str) -> bytes:
        name = self.files[role]
        content = _read_inside(self.root, f"{DATA}/{name}")
        if not name.startswith(checksum(content)):
            raise DamagedModelError(f"{self.path(role)} ({role}) fails its checksum")
        # ONNX names an outside file under this key. Parsing for it would slow every start.
        if name.endswith(".onnx") and b"location" in content:
            raise EdgeCLError(f"{self.path(role)} refers to a file outside the model.")
        return content

    def verified_path(self, role: str) -> Path:
        """For a large file that its reader opens itself, rather than hold it twice."""
        self.read(role)
        return self.path(role)

    def verify(self) -> int:
        """Check every file, and return their size."""
        return sum(len(self.read(role)) for role in self.files)

    def verified(self) -> "Snapshot":
        self.verify()
        return self

    def read_arrays(self, role: str) -> Arrays:
        """Empty for a role that this state has no use for."""
        return safetensors.numpy.load(self.read(role)) if role in self.files else {}

    def read_columns(self, role: str) -> list[np.ndarray]:
        arrays = self.read_arrays(role)
        return [arrays.get(key, np.empty(0, np.int64)) for key in schema.ARRAYS[role]]

    def write_columns(self, role: str, arrays: Iterable[np.ndarray]) -> None:
        self.write_arrays(role, dict(zip(schema.ARRAYS[role], arrays, strict=True)))

    def write(self, role: str, content: bytes, suffix: str = "onnx") -> None:
        name = f"{checksum(content)}.{suffix}"
        if self.files.get(role) != name:
            write_inside(self.root / DATA / name, content)
            self.files[role] = name

    def write_arrays(self, role: str, arrays: Arrays) -> None:
        self.write(role, packed(arrays), "safetensors")


def packed(arrays: Arrays) -> bytes:
    """A safetensors file. The library would hold it twice, which is the peak of a small budget."""
    header, parts, start = {}, [], 0
    for name in sorted(arrays):
        array = np.asarray(arrays[name], order="C")
        kind = f"{array.dtype.kind.upper()}{8 * array.itemsize}".replace("B8", "BOOL")
        span = start, (start := start + array.nbytes)
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": span}
        parts.append(array.reshape(-1).view(np.uint8).data)
    text = json.dumps(header).encode()
    return b"".join([len(text).to_bytes(8, "little"), text, *parts])


def verify_inside(root: Path, name: str) -> Path:
    path = root / name
    with _expecting(path):
        if not stat.S_ISREG(path.stat().st_mode):  # Reading a pipe might never end.
            raise FileNotFoundError
    if not path.resolve().is_relative_to(root.resolve()):
        raise EdgeCLError(f"{path} links to a file outside the model. Put the real one there.")
    return path


def _read_inside(root: Path, name: str) -> bytes:
    with _expecting(root / name):  # A writer may have just removed it.
        return verify_inside(root, name).read_bytes()


@contextmanager
def _expecting(path: Path) -> Iterator[None]:
    with explaining(f"read {path}"):
        try:
            yield
        except (FileNotFoundError, NotADirectoryError) as error:
            raise DamagedModelError(f"{path} is missing") from error
