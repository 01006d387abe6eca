"""Label files: a column that names files, and one of labels or a 0-or-1 column for each class."""

import os
import re
from pathlib import Path

from edge_cl.errors import EdgeCLError
from edge_cl.sources import files, names, spreadsheets, tables
from edge_cl.sources.item import Item
from edge_cl.sources.labels import identity
from edge_cl.sources.readings import AmbiguousSourceError, of_splits

ONE_SPLIT = re.compile(r"(.+)#split=([^/]+)", re.DOTALL)
LABEL_HEADINGS = {
    "labels", "labelname", "class", "classes", "classname", "category", "target", "klasse",
    "kategorie", "classe", "catégorie", "étiquette", "clase", "categoría", "categoria", "etiqueta",
    "etichetta", "класс", "метка", "标签", "类别", "ラベル",
}  # fmt: skip
# A heading with one of these words is never guessed to be that of the labels.
OTHER_WORDS = {
    "caption", "comment", "comments", "confidence", "date", "description", "height", "index",
    "note", "notes", "path", "prompt", "remark", "remarks", "size", "split", "text", "time",
    "timestamp", "unnamed", "url", "width",
}  # fmt: skip
MOST_DIFFERENT_GUESSES = 10
ROBOFLOW_FILE, ROBOFLOW_NO_CLASS = "_classes.csv", "Unlabeled"
BITS = {"": False, "0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}


class NoLabelColumnError(EdgeCLError):
    """The file lists images, but not their labels."""


def is_named(path: Path) -> bool:
    """Whether the path is that of a label file, or of one of its splits: `all.csv#split=train`."""
    file = _file_and_split(path)[0]
    return file.suffix.casefold() in tables.SUFFIXES and (file.exists() or files.is_file(file))


class Manifest:
    """A label file's rows, or with a path such as `all.csv#split=train`, those of one split."""

    def __init__(self, path: Path) -> None:
        self._file, split = _file_and_split(path)
        self.headings, self._rows, self._path_column, self._locator = tables.read(self._file)
        # Every column but the paths, and the empty ones that spreadsheets add.
        self._others = [
            n
            for n, heading in enumerate(self.headings)
            if n != self._path_column and (heading or any(self._column(n)))
        ]
        self._paths = self._located()
        self._splits = self._split_of_rows()
        self._chosen = [n for n, own in enumerate(self._splits) if split in (None, own)]
        if not self._chosen:
            known = ", ".join(sorted(filter(None, set(self._splits)))) or "none"
            raise EdgeCLError(f"{self._file} has no rows of that split. Its splits are: {known}.")

    @property
    def splits(self) -> set[str]:
        return {split for n in self._chosen if (split := self._splits[n])}

    def unlabelled(self) -> list[Item]:
        return [Item(self._paths[n]) for n in self._chosen if self._paths[n]]

    def labelled(self, *, guessing: bool = True) -> list[Item]:
        """The images with labels. `guessing` lets a column of any heading hold the labels."""
        labels = self._labels(guessing)
        if not any(labels):
            raise NoLabelColumnError(
                f"{self._file} has no label in any row. Fill some in and save it, or name the "
                "class with --label."
            )
        self.refuse_splits()
        for n in self._chosen:
            if isinstance(labels[n], tables.Nested):
                raise self._error(n, f"{labels[n]} is not one label. Give each image one.")
            if labels[n] and not self._paths[n]:
                raise self._error(
                    n, f"the label {labels[n]!r} has no path. Fill it in, or remove the row."
                )
        if self._file.suffix.casefold() != ".jsonl":
            labels = list(map(spreadsheets.label_in, labels))
        return [Item(self._paths[n], labels[n] or None) for n in self._chosen if self._paths[n]]

    def refuse_splits(self) -> None:
        if len(self.splits) > 1:
            splits = sorted(self.splits)
            raise AmbiguousSourceError(
                f"{self._file} lists several splits ({' and '.join(splits)}). "
                "Name the one you mean.",
                of_splits({(f"{self._file}#split={split}",): split for split in splits}),
            )

    def _located(self) -> list[str]:
        """Each row's file; an empty text for a row that names none."""
        cells = self._column(self._path_column)
        paths = []
        for n, found in enumerate(self._locator.candidates(cells)):
            if len(found) > 1:
                raise self._error(
                    n, f"{cells[n]!r} may mean {found[0]} or {found[1]}. Write out its path."
                )
            paths.append(found[0] if cells[n] else "")
        return paths

    def _split_of_rows(self) -> list[str | None]:
        """Each row's split, from a column or else from folders such as `train` and `test`."""
        headed = self._headed()
        for column in self._others:
            splits = {cell: names.split_named(cell) for cell in set(self._column(column)) - {""}}
            # A heading need not say so, but `valid` alone may be a verdict.
            is_headed = "split" in names.words(self.headings[column])
            is_evident = all(splits.values()) and names.TRAIN in splits.values()
            is_label = column in headed or len(self._others) == 1
            if any(splits.values()) and (is_headed or (is_evident and not is_label)):
                return [splits.get(cell) or cell or "none" for cell in self._column(column)]
        start = os.path.join(self._file.parent, "")  # noqa: PTH118
        above = [Path(path.removeprefix(start)).parts[:-1] for path in self._paths]
        values = {identity(cell) for row in self._rows for cell in row.cells}
        folders = {name for parts in above for name in parts if identity(name) not in values}
        of_folder = {name: names.split_named(name) for name in folders}
        of_folder |= {name: names.split_mentioned(name) for name in names.splits_among(folders)}
        found = [next(filter(None, map(of_folder.get, reversed(parts))), None) for parts in above]
        # Whatever stands beside a test split is there to be learnt.
        return [split or names.TRAIN for split in found] if names.TEST in found else found

    def _labels(self, guessing: bool) -> list[str]:
        others, headed = self._others, self._headed()
        if self._file.name == ROBOFLOW_FILE and self._are_bits(others):
            return self._one_hot(others)
        if len(headed) == 1:
            return self._column(headed[0])
        if headed:
            raise self._several(headed)
        possible = [column for column in others if self._may_hold_labels(column)]
        if not (possible and guessing):
            raise NoLabelColumnError(
                f"{self._file} has no label column. Add one headed `label`, or name the class "
                "with --label."
            )
        if len(possible) == 1:
            return self._column(possible[0])
        if self._are_bits(possible):
            return self._one_hot(possible)
        raise self._several(possible)

    def _headed(self) -> list[int]:
        """The columns whose heading says that they hold labels."""
        headings = {n: re.sub(r"[\s_-]", "", self.headings[n].casefold()) for n in self._others}
        exact = [n for n in headings if headings[n] == "label"]
        return exact or [n for n in headings if headings[n] in LABEL_HEADINGS]

    def _may_hold_labels(self, column: int) -> bool:
        heading, cells = self.headings[column], self._column(column)
        has_rivals = len(self._others) > 1
        if has_rivals and self._are_bits([column]):
            return True  # A class of a one-hot file may have any name.
        is_row_number = len(cells) > 2 and cells in (
            [str(n + start) for n in range(len(cells))] for start in (0, 1)
        )
        return not (
            not any(cells)
            or len(set(cells)) == len(cells) > MOST_DIFFERENT_GUESSES
            or (is_row_number and has_rivals)
            or heading.casefold() in tables.PATH_HEADINGS
            or OTHER_WORDS.intersection(names.words(heading))
        )

    def _are_bits(self, columns: list[int]) -> bool:
        return all(
            self.headings[n] and any(cells) and all(cell.casefold() in BITS for cell in cells)
            for n, cells in zip(columns, map(self._column, columns), strict=True)
        )

    def _one_hot(self, columns: list[int]) -> list[str]:
        labels = []
        for n, (_, cells) in enumerate(self._rows):
            marked = [self.headings[column] for column in columns if BITS[cells[column].casefold()]]
            if len(marked) > 1:
                raise self._error(
                    n,
                    f"both {marked[0]!r} and {marked[1]!r} are marked. Give each image one class.",
                )
            labels.append("" if marked in ([], [ROBOFLOW_NO_CLASS]) else marked[0])
        return labels

    def _column(self, index: int) -> list[str]:
        return [row.cells[index] for row in self._rows]

    def _several(self, columns: list[int]) -> EdgeCLError:
        named = [repr(self.headings[n]) if self.headings[n] else str(n + 1) for n in columns]
        remedy = "Head" if any(self.headings) else "Add a header row, and head"
        return EdgeCLError(
            f"Any of the columns {', '.join(named)} of {self._file} could hold the labels. "
            f"{remedy} only the right one `label`."
        )

    def _error(self, row: int, problem: str) -> EdgeCLError:
        return EdgeCLError(f"{self._file}, line {self._rows[row].line}: {problem}")


def _file_and_split(path: Path) -> tuple[Path, str | None]:
    match = ONE_SPLIT.fullmatch(str(path))
    if match is None or files.is_file(path):
        return path, None
    return Path(match[1]), names.split_named(match[2]) or match[2]
