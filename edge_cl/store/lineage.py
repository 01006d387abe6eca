"""Where a model's statistics came from, so that history that two models share can count once."""

import os
import platform
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from edge_cl.store.snapshot import Snapshot, checksum

# Some file systems renumber their folders at every mount, which looks like a copy each time.
MOST_BASES = 8
History = dict[str, int]  # For each place where it learnt, how many changes it made there.


@dataclass
class Lineage:
    home: str = ""
    origin: str = ""
    history: History = field(default_factory=dict)
    family: list[str] = field(default_factory=list)  # Outlasts a history that had to start again.
    bases: list[dict[str, Any]] = field(default_factory=list)  # history, labels, role
    has_all_digests: bool = True

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Lineage":
        return cls(**snapshot.facts.get("lineage", {}))

    def advance(self, snapshot: Snapshot) -> None:
        """Call before changed statistics are written.

        A model that learns in a new place is a copy, whose original may learn on too. It keeps the
        statistics that the two have in common, as a version control system keeps a merge base.
        """
        home = _home(snapshot.root)
        if self.home != home:
            if self.history:
                self.keep_base(
                    self.history, snapshot.labels, snapshot.files["statistics"], snapshot
                )
            self.home, self.origin = home, os.urandom(8).hex()
        self.family = self.family or [self.origin]
        self.history = self.history | {self.origin: self.history.get(self.origin, 0) + 1}

    def keep_base(self, history: History, labels: list[str], file: str, snapshot: Snapshot) -> None:
        role = f"base/{Path(file).stem}"
        snapshot.files[role] = file
        others = [base for base in self.bases if base["history"] != history]
        self.bases = [*others, {"history": history, "labels": labels, "role": role}][-MOST_BASES:]

    def start_again(self) -> None:
        self.home, self.history, self.bases = "", {}, []

    def save(self, snapshot: Snapshot) -> None:
        for role in set(snapshot.roles("base/")) - {base["role"] for base in self.bases}:
            del snapshot.files[role]
        snapshot.facts["lineage"] = asdict(self)


def shared_history(one: History, other: History) -> History:
    return {origin: min(one[origin], other[origin]) for origin in one.keys() & other.keys()}


def _home(root: Path) -> str:
    # The inode survives a rename and a reboot, but not a copy.
    machine_id = Path("/etc/machine-id")
    machine = machine_id.read_text() if machine_id.is_file() else platform.system()
    return checksum(f"{machine}:{root.stat().st_ino}".encode())
