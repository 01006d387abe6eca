"""The MODEL folder: one writer, any number of readers, and commits that swap one manifest."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from safetensors import SafetensorError

from edge_cl.errors import BusyError, DamagedModelError, EdgeCLError
from edge_cl.store.files import TEMPORARY_SUFFIX, sync_folder, write_whole
from edge_cl.store.snapshot import DATA, FILE_NAME, Snapshot

CURRENT, PREVIOUS, LOCK = "manifest.json", "previous.json", "lock"
T = TypeVar("T")
log = logging.getLogger(__name__)


class ModelFolder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def holds_model(self) -> bool:
        has_manifest = (self.root / CURRENT).exists() or (self.root / PREVIOUS).exists()
        return has_manifest and (self.root / DATA).is_dir()

    def revision(self) -> bytes | None:
        """Differs after every commit, by whichever process."""
        manifest = self.root / CURRENT
        return manifest.read_bytes() if manifest.is_file() else None

    def require_model(self) -> None:
        if not self.holds_model():
            raise EdgeCLError(
                f"There is no model at {self.root} yet. Teach one with: "
                f"edge-cl learn {self.root} PHOTOS"
            )

    def open(self, load: Callable[[Snapshot], T]) -> T:
        """Load the current state or, if that is damaged, the previous one."""
        self.require_model()
        while True:
            revision = self.revision()
            try:
                return self._load(CURRENT, load)
            except DamagedModelError as damage:
                if revision == self.revision():  # Otherwise a writer moved on; read its state.
                    return self._open_previous(load, damage)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the writer's lock. A model that is never committed leaves nothing behind."""
        import filelock  # Readers start faster without it.

        self._refuse_foreign_folder()
        made = [folder for folder in (self.root, *self.root.parents) if not folder.exists()]
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self.root / LOCK, timeout=0):
                try:
                    (self.root / DATA).mkdir(exist_ok=True)
                    yield
                finally:
                    self._tidy(made)
        except filelock.Timeout as error:
            raise BusyError(
                f"Another process is teaching {self.root}. Try again when it has finished."
            ) from error
        except BrokenPipeError:
            raise  # Of the answers that `run` prints.
        except OSError as error:
            raise EdgeCLError(
                f"Cannot write to {self.root}: {error.strerror or error}. Whatever was saved "
                "before is intact; make room or allow writing, and run the command again."
            ) from error

    def commit(self, snapshot: Snapshot, parent: Snapshot, *, erasing: bool = False) -> None:
        """Make `snapshot`, whose files are written, the current state and keep `parent`."""
        sync_folder(self.root / DATA)
        if erasing:
            # First, so that a crash leaves either the whole class or nothing that names it.
            (self.root / PREVIOUS).unlink(missing_ok=True)
            sync_folder(self.root)
        elif parent.labels:
            write_whole(self.root / PREVIOUS, parent.to_manifest())
        write_whole(self.root / CURRENT, snapshot.to_manifest())
        sync_folder(self.root)
        if not parent.labels:
            sync_folder(self.root.resolve().parent)
        self._remove_unused()
        if erasing:
            sync_folder(self.root / DATA)

    def _load(self, manifest: str, load: Callable[[Snapshot], T]) -> T:
        try:
            return load(Snapshot.from_manifest(self.root / manifest))
        except (LookupError, TypeError, ValueError, SafetensorError) as error:
            # Checksums catch accidents, but not a model that was edited and signed again.
            raise DamagedModelError(
                f"{self.root / manifest} does not describe a model ({error!r})"
            ) from error

    def _open_previous(self, load: Callable[[Snapshot], T], damage: DamagedModelError) -> T:
        try:
            loaded = self._load(PREVIOUS, load)
        except DamagedModelError:
            raise DamagedModelError(
                f"{damage}, and no earlier state is whole. Restore {self.root} from a copy."
            ) from damage
        log.warning("%s. Using the previous state; teach the last lesson again.", damage)
        return loaded

    def _refuse_foreign_folder(self) -> None:
        for link in (self.root / DATA, self.root / LOCK):
            if link.is_symlink():
                raise EdgeCLError(f"{link} links outside the model. Put the real one in its place.")
        if self.holds_model() or not self.root.exists():
            return
        if self.root.is_dir():
            names = {path.name for path in self.root.iterdir() if not path.name.startswith(".")}
            data = (self.root / DATA).glob("*")
            if names <= {DATA, LOCK, "lost+found"} and all(
                _is_data_file(path) or _is_temporary(path) for path in data
            ):
                return
        raise EdgeCLError(
            f"{self.root} exists and is not a model. Name a new or empty folder first, then the "
            "photos: edge-cl learn MODEL PHOTOS"
        )

    def _remove_unused(self) -> None:
        try:
            manifests = [self.root / name for name in (CURRENT, PREVIOUS)]
            states = [Snapshot.from_manifest(path) for path in manifests if path.exists()]
        except EdgeCLError:
            return  # What an unreadable manifest needs is unknown.
        states += [before for state in states[:1] if (before := state.before_last_command())]
        used = {name for state in states for name in state.files.values()}
        for path in (self.root / DATA).iterdir():
            if _is_data_file(path) and path.name not in used:
                path.unlink()
        for folder in (self.root, self.root / DATA):
            for path in filter(_is_temporary, folder.iterdir()):
                path.unlink()

    def _tidy(self, made: list[Path]) -> None:
        if self.holds_model():
            self._remove_unused()
            return
        shutil.rmtree(self.root / DATA, ignore_errors=True)
        (self.root / LOCK).unlink(missing_ok=True)
        for folder in made:
            if not any(folder.iterdir()):
                folder.rmdir()


def _is_data_file(path: Path) -> bool:
    return bool(FILE_NAME.fullmatch(path.name))


def _is_temporary(path: Path) -> bool:
    return path.match(f".[0-9]*-*{TEMPORARY_SUFFIX}")
