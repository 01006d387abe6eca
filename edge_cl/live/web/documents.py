"""The JSON that HTTP takes and gives, beyond the reports of the commands."""

from dataclasses import dataclass
from typing import TypedDict

import msgspec

from edge_cl.live.changes import State
from edge_cl.live.web.frame import Frame, Reason


class Ranked(TypedDict):
    label: str
    confidence: float


class Heatmap(TypedDict):
    """A grid over this box of the source. Above 1, a cell is a defect's."""

    region: list[int]
    cells: list[list[float]]


class _EveryAnswer(TypedDict):
    path: str
    label: str | None
    confidence: float | None
    unknown: bool
    familiarity: float | None


class Answer(_EveryAnswer, total=False):
    """`taught`, `outcome` and `accuracy` are a lesson's. The first ever has no label."""

    model: str
    top: list[Ranked]
    box: list[int] | None
    heatmap: Heatmap
    taught: str
    outcome: str
    accuracy: float | None


class Teaching(TypedDict):
    teaching: str | None
    seconds: float


class Refusal(TypedDict):
    error: str


class Saved(TypedDict):
    saved: int


class Removed(TypedDict):
    removed: str


class Dismissed(TypedDict):
    dismissed: int


@dataclass
class CameraView:
    frame: int  # The newest one's number; 0 before the first.
    width: int | None
    height: int | None
    lost: bool


@dataclass
class ModelView:
    name: str
    crop: str | None
    inspect: bool
    removable: bool
    classes: dict[str, int]
    saved: bool
    teaching: str | None
    answer: Answer | None
    error: str | None
    state: State | None
    queued: int


@dataclass
class Memory:
    used: int
    limit: int | None


@dataclass
class Overview:
    """`tick` differs whenever `camera` or `models` does, and `started` after a restart."""

    tick: int
    started: float
    camera: CameraView | None
    models: list[ModelView]
    memory: Memory


@dataclass
class FrameView:
    id: int
    reason: Reason
    time: str
    name: str | None
    guess: str | None
    confidence: float | None
    label: str | None

    @classmethod
    def of(cls, frame: Frame) -> "FrameView":
        return cls(*(getattr(frame, name) for name in cls.__annotations__))


@dataclass
class Group:
    guess: str | None
    frames: list[FrameView]


@dataclass
class Queue:
    groups: list[Group]
    room: int


@dataclass
class Lessons:
    frames: list[FrameView]


class Selection(msgspec.Struct, forbid_unknown_fields=True):
    frames: list[int]


class Labelling(Selection):
    label: str
    defect: bool = False


@dataclass
class Labelled:
    learned: int = 0
    corrected: int = 0
    already_seen: int = 0
    gone: int = 0
