"""What a model is and holds."""

from dataclasses import asdict, dataclass
from typing import Any

from edge_cl.store.schema import FORMAT, Facts, Role
from edge_cl.store.snapshot import Snapshot

ENOUGH_IMAGES, ENOUGH_ACCURACY = 10, 0.9


@dataclass(frozen=True)
class Status:
    method: str
    retrieval: str | None
    backbone: str
    image_size: int
    crop: str | None
    fit: str
    fingerprint: str
    classes: dict[str, int]  # label -> images seen
    accuracy: dict[str, float | None]  # Estimated, on new images of the scenes that were taught.
    needs_more: list[str]  # The labels that more images would help, the neediest first.
    defects: list[str]  # The labels that name one, in a model that inspects.
    buffer: dict[str, int]  # used, capacity, bytes
    replay_owed: int
    replay_paused: bool
    budget: dict[str, Any]  # profile, memory, rate, threads
    holds: str
    undo: str | None  # The command that `undo` would take back.
    disk_bytes: int
    format: int

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Status":
        facts, settings = snapshot.facts, snapshot.facts.settings
        trains, budget = settings.traits.trains, asdict(facts.budget)
        return cls(
            method=settings.method,
            retrieval=settings.retrieval if trains else None,
            backbone=settings.backbone,
            image_size=settings.image_size,
            crop=settings.crop,
            fit=settings.fit,
            fingerprint=snapshot.path(Role.BACKBONE).stem,
            classes=facts.classes,
            accuracy={label: facts.accuracy.get(label) for label in facts.classes},
            needs_more=_needing_more(facts),
            defects=facts.defects,
            buffer=asdict(facts.buffer),
            replay_owed=facts.replay_owed,
            replay_paused=trains and not settings.replay_steps,
            budget={key: budget[key] for key in ("profile", "memory", "rate", "threads")},
            holds=settings.traits.holds.value,
            undo=facts.undo.command if facts.undo and facts.undo.facts else None,
            disk_bytes=snapshot.verify(),
            format=FORMAT,
        )


def _needing_more(facts: Facts) -> list[str]:
    needy = [
        (facts.accuracy.get(label, 0), images, label)
        for label, images in facts.classes.items()
        if images < ENOUGH_IMAGES or facts.accuracy.get(label, 1) < ENOUGH_ACCURACY
    ]
    return [label for *_, label in sorted(needy)]
