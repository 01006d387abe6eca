"""Where a model's statistics came from, so that history that two models share can count once."""

import platform
from pathlib import Path

from edge_cl.store.snapshot import Snapshot, checksum

# Some file systems renumber their folders at every mount, which looks like a copy each time.
MOST_ANCESTORS = 4


def record_origin(snapshot: Snapshot) -> None:
    """Call before new statistics are written.

    A model that learns in a new place is a copy, whose original may learn on too. It keeps the
    statistics that the two have in common, as a version control system keeps a merge base.
    """
    home = _home(snapshot.root)
    if snapshot.facts.get("home", home) != home:
        images = sum(entry["images"] for entry in snapshot.facts["classes"])
        snapshot.files[f"ancestor/{images}"] = snapshot.files["statistics"]
        oldest_first = sorted(snapshot.roles("ancestor/"), key=lambda role: int(role.split("/")[1]))
        for role in oldest_first[:-MOST_ANCESTORS]:
            del snapshot.files[role]
    snapshot.facts["home"] = home


def _home(root: Path) -> str:
    # The inode survives a rename and a reboot, but not a copy.
    machine_id = Path("/etc/machine-id")
    machine = machine_id.read_text() if machine_id.is_file() else platform.system()
    return checksum(f"{machine}:{root.stat().st_ino}".encode())
