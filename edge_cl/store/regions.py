"""What the page of `run` keeps beside a model's states: its name, and the regions made there.

Each such region is a whole MODEL folder of its own, inside `regions/`.
"""

import json
import re
import shutil
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path

from edge_cl.errors import EdgeCLError, explaining
from edge_cl.store.files import make_inside, sync_folder, write_inside
from edge_cl.store.layout import REGION, REGIONS
from edge_cl.store.snapshot import verify_inside

LONGEST_FOLDER_NAME = 40


@dataclass(frozen=True)
class Region:
    name: str | None = None  # None for that of the folder.
    crop: str | None = None  # It counts only until the first lesson; then the manifest has it.
    method: str | None = None  # Likewise, if it is to inspect.

    @classmethod
    def read(cls, root: Path) -> "Region":
        path = root / REGION
        if not path.exists():
            return cls()
        with explaining(f"read {path}"):
            try:
                region = cls(**json.loads(verify_inside(root, REGION).read_bytes()))
                if not all(isinstance(value, str | None) for value in asdict(region).values()):
                    raise TypeError("its values must be text")
                return region
            except (ValueError, TypeError) as error:
                raise EdgeCLError(f"{path} is damaged ({error}). Mend it, or delete it.") from error

    def write(self, root: Path) -> None:
        with explaining(f"write to {root}"):
            write_inside(root / REGION, json.dumps(asdict(self)).encode())
            sync_folder(root)


def regions_in(root: Path) -> list[Path]:
    """Never through a link, which would let a stranger's model open, or delete, another."""
    paths = (root.resolve() / REGIONS).glob("[!.]*")
    return sorted(path for path in paths if path.is_dir() and path == path.resolve())


def new_region_folder(root: Path, name: str) -> Path:
    """An empty folder whose name is like the region's, but is safe on any file system."""
    stem = "-".join(re.findall(r"\w+", name.casefold()))[:LONGEST_FOLDER_NAME] or "region"
    with explaining(f"write to {root}"):
        if (parent := make_inside(root / REGIONS)).is_symlink():
            raise EdgeCLError(f"{parent} links outside the model. Put the real one in its place.")
        paths = (parent / (f"{stem}-{number}" if number > 1 else stem) for number in count(1))
        path = make_inside(next(path for path in paths if not path.exists()))
        sync_folder(parent)
        sync_folder(root)
    return path


def remove_region_folder(path: Path) -> None:
    with explaining(f"delete {path}"):
        # Hidden first, so that a power cut leaves no half of a model to be opened.
        shutil.rmtree(hidden := path.with_name(".deleted"), ignore_errors=True)
        path.rename(hidden)
        sync_folder(path.parent)
        shutil.rmtree(hidden)
        sync_folder(path.parent)
