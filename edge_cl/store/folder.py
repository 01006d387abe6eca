"""The MODEL folder: one writer, any number of readers, and commits that swap one manifest."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from safetensors import SafetensorError

from edge_cl.errors import DamagedModelError, EdgeCLError, ReplacedModelError, explaining
from edge_cl.store import damage, journal, layout
from edge_cl.store.files import make_inside, sync_folder, write_inside
from edge_cl.store.journal import Journal, Record
from edge_cl.store.layout import CURRENT, PREVIOUS
from edge_cl.store.lock import lock_identity, locked
from edge_cl.store.snapshot import DATA, Snapshot

T = TypeVar("T")
log = logging.getLogger(__name__)


class ModelFolder:
    journal: Journal  # While writing.

    def __init__(self, root: Path) -> None:
        self.root = root
        self._held: tuple[object, bytes | None] | None = None  # The lock and manifest expected.
        self._own_files: set[str] = set()  # Any others belong to a model that is being copied in.
        self._swapping = threading.RLock()

    def holds_model(self) -> bool:
        with explaining(f"read {self.root}"):
            return layout.holds_model(self.root)

    def revision(self) -> bytes | None:
        """Differs after every commit, by whichever process."""
        manifest = self.root / CURRENT
        with explaining(f"read {manifest}"), suppress(FileNotFoundError):
            if manifest.is_file():
                return manifest.read_bytes()
        return None

    def require_model(self) -> None:
        if not self.holds_model():
            layout.refuse_lost_manifest(self.root)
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
            except EdgeCLError as error:
                if revision != self.revision():
                    continue  # A writer moved on; read its state.
                if not isinstance(error, DamagedModelError):
                    raise
                return self._open_previous(load, error)

    @contextmanager
    def writing(self, *, briefly: bool = False) -> Iterator[None]:
        """Hold the writer's lock. A model that is never committed leaves nothing behind."""
        with explaining(f"write to {self.root}", "Whatever was saved before is intact. "):
            layout.refuse_unless_writable(self.root)
            made = [folder for folder in (self.root, *self.root.parents) if not folder.exists()]
            if not self.holds_model():
                layout.make_private(self.root)
            with locked(self.root, briefly=briefly):
                try:
                    self._take_over()
                    yield
                except Exception as error:
                    if not isinstance(error, ReplacedModelError):
                        self.check_held()  # That would be the cause of whatever else failed.
                    raise
                finally:
                    is_ours, self._held = self._is_held(), None
                    if is_ours:
                        self._tidy(made)

    def check_held(self) -> None:
        """Call it before each write: a lock does not stop `mv`, `cp` or `rsync`."""
        if self._held and not self._is_held():
            raise ReplacedModelError(
                f"{self.root} was moved, deleted or replaced while this command had it open. "
                "Whatever is there now was left alone. Run the command again."
            )

    def note(self, lesson: Record) -> None:
        """Put a lesson in the journal, from any thread."""
        with self._swapping, explaining(f"write to {self.root}"):
            self.check_held()
            self.journal.append(lesson)

    @contextmanager
    def drafting(self, parent: Snapshot) -> Iterator[Snapshot]:
        """A copy to write the next state's files to. They are removed if it is not committed."""
        self.check_held()
        snapshot = parent.copy()
        try:
            yield snapshot
        finally:
            self._own_files |= set(snapshot.files.values())

    def commit(self, snapshot: Snapshot, parent: Snapshot, *, erasing: bool = False) -> None:
        """Make `snapshot`, whose files are written, the current state and keep `parent`."""
        sync_folder(self.root / DATA)
        self.check_held()
        if erasing:
            # First, so that a crash leaves either all that is erased or nothing of it.
            (self.root / PREVIOUS).unlink(missing_ok=True)
            sync_folder(self.root)
        elif parent.labels:
            write_inside(self.root / PREVIOUS, parent.to_manifest())
        self._swap(snapshot.to_manifest())
        if not parent.labels:
            sync_folder(self.root.resolve().parent)
        self._remove_unused()
        if erasing:
            sync_folder(self.root / DATA)
            sync_folder(self.root)
            for aside in self.root.glob(damage.PATTERN):
                log.warning("The damaged state in %s may still hold it. Delete it.", aside)

    def _take_over(self) -> None:
        self._held = lock_identity(self.root), self.revision()
        self.journal = Journal(self.root, self._held[1])
        self._own_files = layout.data_files(self.root)
        for path in layout.temporary_files(self.root):  # Of a writer that was killed.
            path.unlink()
        if not self.holds_model():
            layout.mark_unfinished(self.root)
        make_inside(self.root / DATA)

    def _is_held(self) -> bool:
        with self._swapping:
            return self._held == (lock_identity(self.root), self.revision())

    def _swap(self, manifest: bytes) -> None:
        with self._swapping:
            self.check_held()
            with self.journal.moving_to(manifest):
                write_inside(self.root / CURRENT, manifest)
                self._held = self._held and (self._held[0], manifest)
                try:
                    sync_folder(self.root)
                except OSError:
                    self.journal = Journal(self.root, manifest)  # The old one no longer counts.
                    raise

    def _load(self, manifest: str, load: Callable[[Snapshot], T]) -> T:
        try:
            with explaining(f"read {self.root}"):
                return load(Snapshot.from_manifest(self.root / manifest))
        except (LookupError, TypeError, ValueError, AttributeError, SafetensorError) as error:
            # Its checksums hold, so it was edited, or the fault is ours: no reason to give it up.
            raise EdgeCLError(
                f"{self.root / manifest} does not describe a model that this edge-cl can load "
                f"({error!r}). It was left as it is."
            ) from error

    def _open_previous(self, load: Callable[[Snapshot], T], error: DamagedModelError) -> T:
        try:
            loaded, whole = self._load(PREVIOUS, lambda state: (load(state), state))
        except DamagedModelError:
            raise DamagedModelError(
                f"{error}, and no earlier state is whole. Restore {self.root} from a copy."
            ) from error
        log.warning("%s. Using the previous state; teach the last lesson again.", error)
        if self._held:
            self.check_held()
            aside = damage.set_aside(whole, self.revision(), kept_journal=self.journal.path)
            self._swap(whole.to_manifest())
            log.warning("What is left of the damaged state is in %s.", aside)
        return loaded

    def _remove_unused(self) -> None:
        try:
            used = Snapshot.from_manifest(self.root / CURRENT).files_in_use()
            if (self.root / PREVIOUS).exists():
                used |= set(Snapshot.from_manifest(self.root / PREVIOUS).files.values())
        except (EdgeCLError, LookupError, TypeError, AttributeError):
            return  # What an unreadable manifest needs is unknown.
        with self._swapping:
            stale = set(self.root.glob(journal.PATTERN)) - {self.journal.path}
        self._remove(used, [*stale, self.root / layout.UNFINISHED])

    def _remove(self, used: set[str], others: list[Path]) -> None:
        unused = [self.root / DATA / name for name in self._own_files - used]
        for path in (*unused, *others):
            path.unlink(missing_ok=True)
        self._own_files &= used

    def _tidy(self, made: list[Path]) -> None:
        if self.holds_model():
            self._remove_unused()
            return
        self._own_files = layout.data_files(self.root)
        self._remove(set(), [self.journal.path])
        with suppress(OSError):  # What is not empty stays.
            if (self.root / DATA).exists():
                (self.root / DATA).rmdir()
            self._remove(set(), [self.root / name for name in layout.BESIDE_THE_DATA])
            for folder in made:
                folder.rmdir()
