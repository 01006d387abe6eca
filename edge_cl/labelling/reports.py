"""What `suggest` and `audit` find, and the files in which a person reviews it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from edge_cl.errors import EdgeCLError
from edge_cl.evaluation.contact_sheet import MOST_TILES, check_sheet_target, draw_sheet
from edge_cl.settings import Preprocessing
from edge_cl.sources import spreadsheets
from edge_cl.sources.item import Frame, Item, Skipped
from edge_cl.store.files import check_target, write_target
from edge_cl.system.compute import DecodingMemory


@dataclass(frozen=True, slots=True)
class Suggestion:
    path: str
    label: str | None = None  # The model's guess. It and the rest are None without a model.
    confidence: float | None = None
    unknown: bool | None = None

    def cells(self) -> dict[str, str]:
        # The heading `confidence` also keeps a folder from taking these guesses for its labels.
        return {"confidence": "" if self.confidence is None else f"{self.confidence:.2f}"}

    def caption(self) -> list[str]:
        if self.label is None:
            return []
        return [f"{self.label} {self.confidence:.0%}" + (", unknown" if self.unknown else "")]


@dataclass(frozen=True, slots=True)
class Audited:
    path: str
    label: str
    suggested: str  # The likeliest label, going by the other images alone...
    suspicion: float  # ...and the probability that it is not `label`.

    def cells(self) -> dict[str, str]:
        suggested = spreadsheets.label_cell(self.suggested)
        return {"suggested": suggested, "suspicion": f"{self.suspicion:.3f}"}

    def caption(self) -> list[str]:
        return [self.label, f"{self.suggested}?" if self.suggested != self.label else ""]


Finding = TypeVar("Finding", bound=Suggestion | Audited)


class Ranking(list[Finding]):
    """A list, the most pressing first, that also names the files that could not be used."""

    def __init__(self, findings: Iterable[Finding], skipped: list[Skipped]) -> None:
        super().__init__(findings)
        self.skipped = skipped


class ReviewFiles:
    """A CSV that `learn` reads back, and a contact sheet. Both number the images alike."""

    def __init__(
        self,
        csv: str | os.PathLike[str] | None,
        sheet: str | os.PathLike[str] | None,
        items: list[Item],
    ) -> None:
        """It fails here, before the work, if either could not be written."""
        self._csv, self._sheet = (None if path is None else Path(path) for path in (csv, sheet))
        if self._sheet:
            check_sheet_target(self._sheet, items)
        if self._csv:
            _check_csv_target(self._csv, items)

    def write(
        self,
        findings: Sequence[Finding],
        items: Sequence[Item],
        preprocessing: Preprocessing,
        memory: DecodingMemory,
    ) -> None:
        """`items` are the images of the findings."""
        if self._sheet:
            tiles = [
                (item, [f"{n + 1}. {Path(item.path).name}", *findings[n].caption()])
                for n, item in enumerate(items[:MOST_TILES])
            ]
            draw_sheet(self._sheet, tiles, preprocessing, memory, total=len(items))
        if self._csv:
            path_cell = spreadsheets.PathCells(self._csv)
            rows = (
                {
                    "path": path_cell(finding.path),
                    "label": spreadsheets.label_cell(finding.label or ""),
                    **finding.cells(),
                    "rank": str(rank),
                }
                for rank, finding in enumerate(findings, start=1)
            )
            write_target(self._csv, spreadsheets.as_csv(rows))


def _check_csv_target(path: Path, items: list[Item]) -> None:
    if path.suffix.lower() != ".csv":
        raise EdgeCLError(f"Cannot write {path}. Name a file that ends in .csv.")
    check_target(path)
    if path.exists() and path.stat().st_size:
        raise EdgeCLError(
            f"{path} exists, and may hold your labels. Name a new file, or delete it."
        )
    if any(not isinstance(item.picture, Frame | Exception | None) for item in items):
        raise EdgeCLError("A CSV names files, and some of these images are in memory. Save them.")
