"""Refusing a source that can be read in several ways, with the command for each."""

import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from edge_cl.errors import EdgeCLError
from edge_cl.sources.names import TRAIN


class Reading(NamedTuple):
    """One way to understand a source, and the command that asks for it."""

    meaning: str
    arguments: Iterable[str | Path]
    command: str | None = None  # None for the command that was refused.


class AmbiguousSourceError(EdgeCLError):
    def __init__(self, problem: str, readings: Iterable[Reading] = ()) -> None:
        super().__init__(problem)
        self._problem, self._readings = problem, list(readings)

    def __str__(self) -> str:
        return self.describe("learn")

    def describe(self, refused: str) -> str:
        lines = [self._problem]
        for meaning, arguments, command in self._readings:
            if command and refused == "audit":  # Any split may be audited.
                meaning, command = "For this one", None
            words = ["edge-cl", command or refused, "MODEL", *map(str, arguments)]
            lines += [f"  {meaning}:", f"    {shlex.join(words)}"]
        return "\n".join(lines)


def of_splits(splits: Mapping[tuple[str | Path, ...], str | None]) -> list[Reading]:
    """Suggest `learn` for training data and `evaluate` for the rest, from {arguments: split}."""
    return [
        Reading("To teach", arguments, "learn")
        if split == TRAIN
        else Reading("To measure", arguments, "evaluate")
        for arguments, split in sorted(splits.items(), key=lambda pair: pair[1] != TRAIN)
    ]
