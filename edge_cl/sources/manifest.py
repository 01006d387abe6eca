"""CSV manifests: a `path` column and a `label` column."""

import csv
from collections.abc import Iterator
from pathlib import Path

from edge_cl.errors import EdgeCLError
from edge_cl.sources.item import Item

SUFFIXES = (".csv", ".tsv")
DELIMITERS = ",;\t"


def read(manifest: Path) -> Iterator[Item]:
    try:
        with manifest.open(encoding="utf-8-sig", newline="") as file:
            lines = (line.replace("\0", "") for line in file)  # Fixed-width exports pad with them.
            delimiter, header, header_line = _find_header(lines, manifest)
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            for cells in reader:
                if any(cell.strip() for cell in cells[len(header) :]):
                    raise EdgeCLError(
                        f"{manifest}, line {header_line + reader.line_num}: there are more cells "
                        f"than columns. Put quotes around a value that holds {delimiter!r}."
                    )
                row = dict(zip(header, map(str.strip, cells), strict=False))
                if row.get("path"):
                    path = manifest.parent / row["path"].replace("\\", "/")
                    yield Item(str(path), row.get("label") or None)
                elif row.get("label"):
                    raise EdgeCLError(
                        f"{manifest}, line {header_line + reader.line_num}: the label "
                        f"{row['label']!r} has no path. Fill it in, or remove the row."
                    )
    except (UnicodeDecodeError, csv.Error) as error:
        raise EdgeCLError(f"{manifest} cannot be read ({error}). Save it as CSV UTF-8.") from error


def _find_header(lines: Iterator[str], manifest: Path) -> tuple[str, list[str], int]:
    """Pass over title rows. The header also shows which delimiter the spreadsheet used."""
    for number, line in enumerate(lines, start=1):
        splits = {
            delimiter: next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            for delimiter in DELIMITERS
        }
        for delimiter, cells in splits.items():
            header = [cell.strip().casefold() for cell in cells]
            if "path" in header:
                if header.count("path") > 1 or header.count("label") > 1:
                    raise EdgeCLError(f"{manifest} has two path or label columns. Remove one.")
                return delimiter, header, number
    raise EdgeCLError(f"{manifest} has no header row. Start it with the line: path,label")
