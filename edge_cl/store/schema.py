"""The stored format: its records, their keys, and the migration from each format to the next.

No other module spells a stored key. A state is migrated in memory as it is read, and its files
change only when a command commits.
"""

import hashlib
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, TypeVar

import numpy as np

from edge_cl.catalogue import Footprint
from edge_cl.settings import USUAL_REJECT_RATE, Budget, Settings

FORMAT = 2
Document = dict[str, Any]
Arrays = dict[str, np.ndarray]
Files = dict[str, str]  # role -> file name
T = TypeVar("T")


class Role:
    """What a file is for. docs/reference/model-folder.md describes each."""

    BACKBONE, TOP, READOUT, TRAINING = "backbone", "top", "readout", "training"
    STATISTICS, SUB_PROTOTYPES, SKETCHES = "statistics", "looks", "sketches"
    LEDGER, HISTORY, BASE, AWAITING = "ledger", "history", "base/", "owed"
    SAMPLE, BUFFER, HOLDOUT = "sample", "buffer", "holdout"
    GOOD_PATCHES, DEFECT_PATCHES = "good-patches", "defect-patches"
    GOOD_IMAGES, PATCH_READOUT = "good-images", "patch-readout"
    # After a reservoir's role:
    SLOTS, EMBEDDINGS = "-slots", "-embeddings"


# The arrays of a file, in the order in which `Snapshot.read_columns` gives them.
ARRAYS = {
    Role.READOUT: (
        *("weights", "bias", "classes", "prototypes", "first_compared"),
        *("axes", "origin", "centres", "centre_bias"),  # Not in format 1.
    ),
    Role.PATCH_READOUT: ("patches", "sizes", "metrics", "gains", "limits"),
    Role.SUB_PROTOTYPES: ("label", "size", "mean"),
    Role.HISTORY: ("changes",),
    Role.AWAITING: ("id",),
    Role.BUFFER + Role.EMBEDDINGS: ("id", "embedding"),
    Role.HOLDOUT + Role.EMBEDDINGS: ("id", "embedding"),
}
# The columns of the tables of samples.
INDEX = ("id", "label", "key")
COLUMNS = {
    Role.SAMPLE: (*INDEX, "features"),
    Role.BUFFER: (*INDEX, "latent", "scale"),
    Role.HOLDOUT: (*INDEX, "latent", "scale", "features"),
    Role.GOOD_PATCHES: (*INDEX, "image", "sketch", "patch"),
    Role.DEFECT_PATCHES: (*INDEX, "image", "patch"),
    Role.GOOD_IMAGES: (*INDEX, "sketch"),
}
LEDGER_COLUMNS = {"id": np.int64, "label": np.int32, "weight": np.float16, "edits": np.uint16}
# In the training state, a trainer names its own weights. These are the names that others read.
HEAD, AVERAGE_HEAD, BODY_ADAM, TOP_ADAM = "head", "head-average", "body-adam", "top-adam"


@dataclass(frozen=True)
class Base:
    """Statistics that another model may share, as a version control system keeps a merge base."""

    name: int  # Of its history.
    labels: list[str]
    role: str
    edits: int | None  # How many labels had been changed, where that is known.


@dataclass(frozen=True)
class Ancestry:
    home: str = ""
    founders: list[int] = field(default_factory=list)  # First changes. They outlast a `forget`.
    has_all_digests: bool = True
    bases: list[Base] = field(default_factory=list)
    counted_changes: dict[str, int] | None = None  # Format 1's, in place of a history file.


@dataclass(frozen=True)
class BufferUse:
    used: int = 0
    capacity: int = 0
    bytes: int = 0


@dataclass(frozen=True)
class UndoPoint:
    command: str
    facts: "Facts | None" = None  # None where the command cannot be undone.
    files: Files = field(default_factory=dict)


@dataclass(frozen=True)
class Facts:
    settings: Settings
    budget: Budget
    footprint: Footprint
    classes: dict[str, int] = field(default_factory=dict)  # label -> images, in the order of ids
    random_state: Document = field(default_factory=dict)
    ancestry: Ancestry = field(default_factory=Ancestry)
    buffer: BufferUse = field(default_factory=BufferUse)
    replay_owed: int = 0
    undo: UndoPoint | None = None
    accuracy: dict[str, float] = field(default_factory=dict)  # Of the labels where it is known.
    defects: list[str] = field(default_factory=list)  # The labels that name one.


class StoredStatistics(NamedTuple):
    tallies: np.ndarray
    means: np.ndarray
    tail: int
    dropped_mass: float | None  # None in format 1.
    strips: dict[int, np.ndarray]


# The key of each field, in the order of the fields.
KEYS = {
    Settings: "method backbone image_size depth retrieval buffer batch replayed replay_steps seed "
    "crop fit white_level is_moved reject_rate",
    Budget: "profile memory rate threads buffer replay",
    Footprint: "features embedding latent_bytes backbone_bytes top_bytes trained_bytes "
    "largest_activation_bytes top_activation_bytes backbone_flops top_flops window_share grid "
    "patches",
    Base: "name labels role edits",
    Ancestry: "home founders has_all_digests bases counted_changes",
    BufferUse: "used capacity bytes",
    UndoPoint: "command facts files",
    Facts: "settings budget footprint classes random_state lineage buffer replay_owed undo "
    "accuracy defects",
}
RECORD_UNDER = {
    "facts": Facts,
    "settings": Settings,
    "budget": Budget,
    "footprint": Footprint,
    "lineage": Ancestry,
    "bases": Base,
    "buffer": BufferUse,
    "undo": UndoPoint,
}


def encode_state(facts: Facts, files: Files) -> Document:
    return {"facts": _encoded(facts), "files": dict(sorted(files.items()))}


def decode_state(state: Document, version: int) -> tuple[Facts, Files]:
    state = _from_format_1(state) if version == 1 else state
    return _decoded(Facts, state["facts"]), state["files"]


def encode_statistics(statistics: StoredStatistics) -> Arrays:
    tallies, means, tail, dropped_mass, strips = statistics
    return {f"scatter/{start}": strip for start, strip in strips.items()} | {
        "tallies": tallies,
        "means": means,
        "tail": np.array(tail),
        "dropped_mass": np.array(dropped_mass),
    }


def decode_statistics(arrays: Arrays) -> StoredStatistics:
    """Files of format 1 live on as merge bases. They also had a tally of distinct images."""
    strips = {int(key[8:]): arrays[key] for key in arrays if key.startswith("scatter/")}
    dropped_mass = float(arrays["dropped_mass"]) if "dropped_mass" in arrays else None
    tallies = np.delete(arrays["tallies"], [2] if dropped_mass is None else [], axis=1)
    return StoredStatistics(tallies, arrays["means"], int(arrays["tail"]), dropped_mass, strips)


def changes_of(counted: dict[str, int]) -> np.ndarray:
    """Format 1 counted the changes made in each place. Every device derives the same ids."""
    ids = [_change_id(place, n) for place, count in counted.items() for n in range(count)]
    return np.unique(np.array(ids, np.int64))


def name_of(changes: np.ndarray) -> int:
    """One number for a set of random ids."""
    return int(np.bitwise_xor.reduce(changes))


def _encoded(value: Any) -> Any:
    if isinstance(value, list):
        return [_encoded(each) for each in value]
    if type(value) not in KEYS:
        return value
    parts = [_encoded(getattr(value, each.name)) for each in fields(value)]
    return dict(zip(KEYS[type(value)].split(), parts, strict=True))


def _decoded(record: type[T], document: Document) -> T:
    def part(key: str, value: Any) -> Any:
        if key in RECORD_UNDER and isinstance(value, list):
            return [part(key, each) for each in value]
        is_record = key in RECORD_UNDER and isinstance(value, dict)
        return _decoded(RECORD_UNDER[key], value) if is_record else value

    return record(*(part(key, document[key]) for key in KEYS[record].split()))


def _change_id(place: str, number: int) -> int:
    digest = hashlib.sha256(f"{place}:{number}".encode()).digest()
    return int.from_bytes(digest[:8], "big", signed=True)


def _from_format_1(state: Document) -> Document:
    facts = {"buffer": _encoded(BufferUse()), "replay_owed": 0, "undo": None} | state["facts"]
    facts |= {"accuracy": {}, "defects": []}
    files, lineage, undo = dict(state["files"]), facts["lineage"], facts["undo"]
    facts["settings"] = facts["settings"] | {"fit": "centre", "white_level": None}
    facts["settings"] |= {"is_moved": False, "reject_rate": USUAL_REJECT_RATE}
    unmeasured = 0.0 if facts["settings"]["method"] == "adapt" else 1.0
    facts["footprint"] = {"window_share": unmeasured, "grid": 0, "patches": 0} | facts["footprint"]
    facts["classes"] = {entry["label"]: entry["images"] for entry in facts["classes"]}
    facts["lineage"] = lineage | {
        "counted_changes": lineage["history"],
        "founders": [_change_id(place, 0) for place in lineage["family"]],
        "bases": [
            base | {"name": name_of(changes_of(base["history"])), "edits": None}
            for base in lineage["bases"]
        ],
    }
    if undo and "facts" in undo:
        facts["undo"] = undo | _from_format_1(undo)
    else:
        facts["undo"] = _encoded(UndoPoint(undo["command"])) if undo else None
    # The holdout's features start the sample. Only a model with a top still needs a holdout.
    for role in [role for role in files if role.startswith(("holdout/", "holdout-slots"))]:
        files[role.replace("holdout", "sample")] = files[role]
        if "top" not in files:
            del files[role]
    return {"facts": facts, "files": files}
