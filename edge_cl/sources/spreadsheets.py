"""Write label files whose text a spreadsheet neither runs as a formula nor turns into a number."""

import csv
import io
import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

MARK = "'"  # The spreadsheets' own sign that a cell is text.
FILE_URL = "file://"
MONTHS = "jan|feb|f[eé]v|m[aä]r|mrz|a[pbv]r|ma[yi]|ju[nli]|aug|ago|ao[uû]|sep|o[ck]t|nov|d[eéi][cz]"
# The letters that a number, a time or a date may have.
NUMERIC_WORD = re.compile(rf"e|[ap]m|(?:{MONTHS})\w{{0,6}}", re.IGNORECASE)
PLAIN_NUMBER = re.compile(r"0|[1-9][0-9]{0,10}")  # It comes back as it went.


def label_cell(label: str) -> str:
    return MARK + label if _needs_mark(label) else label


def label_in(cell: str) -> str:
    """Undo `label_cell`. Any other apostrophe is part of the label, as in 's-Hertogenbosch."""
    return cell[1:] if cell.startswith(MARK) and _needs_mark(cell[1:]) else cell


def _needs_mark(label: str) -> bool:
    return label.startswith(MARK) or (_is_converted(label) and not PLAIN_NUMBER.fullmatch(label))


def _is_converted(text: str) -> bool:
    """Whether a spreadsheet may read it as a formula, an error, a truth value or a number."""
    if text.startswith(tuple("=+-@#")) or text.casefold() in ("true", "false"):
        return True
    words = re.findall(r"[^\W\d]+", text)
    return any(map(str.isdigit, text)) and all(map(NUMERIC_WORD.fullmatch, words))


class PathCells:
    """Names each file from the label file's folder, so that the two can move together."""

    def __init__(self, label_file: Path) -> None:
        self._start = label_file.absolute().parent.resolve()
        self._ways: dict[str, str] = {}

    def __call__(self, path: str) -> str:
        folder, name = os.path.split(path)
        if folder not in self._ways:
            self._ways[folder] = os.path.relpath(Path(folder).resolve(), self._start)
        cell = Path(self._ways[folder], name).as_posix()
        if "\\" in cell or not cell.isprintable() or cell != cell.rstrip():  # No cell keeps these.
            return FILE_URL + quote(os.fsencode(Path(folder).resolve() / name), "/#=")
        return f"./{cell}" if cell[0] in " '" or _is_converted(cell) else cell


def as_csv(rows: Iterable[dict[str, str]]) -> bytes:
    """With the byte-order mark by which Excel knows UTF-8. The rows' keys are the headings."""
    with io.TextIOWrapper(content := io.BytesIO(), "utf-8-sig", newline="") as text:
        # Spreadsheets guess the delimiter, and would split a bare cell at a semicolon.
        writer = csv.writer(text, quoting=csv.QUOTE_ALL)
        for number, row in enumerate(rows):
            writer.writerows([row.values()] if number else [row.keys(), row.values()])
        text.flush()
        return content.getvalue()
