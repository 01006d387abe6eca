"""What `suggest` and `audit` write must come back through `learn` as it was."""

import csv
import os
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from edge_cl import EdgeCLError
from edge_cl.sources.gather import gather_labelled
from edge_cl.sources.labels import clean
from edge_cl.sources.spreadsheets import PathCells, as_csv, label_cell

CONVERTED = ["=1+1", "+5", "-x", "@a", "#N/A", "007", "3.10", "1e3", "1-2", "1/2", "10:30", "5%"]
CONVERTED += [
    "$5",
    "(5)",
    "TRUE",
    "MARCH1",
    "2 Okt",
    "3 pm",
    "123456789012345678",
    "'007",
    "'s",
    "'",
]
KEPT = ["apple", "7", "42", "class_1", "it's", "May", "苹果", 'a "b", c; d', "a=b"]
NAMES = ["=a.png", "-b.png", " c.png", "007", "d\\e.png", "f\ng.png", "h.png ", 'é, "i";.png']
NAMES += [os.fsdecode(b"\xe9.png"), "'j.png", "%41.png"]


def written(folder, names, labels):
    for name in names:
        (folder / name).touch()
    cell, file = PathCells(folder / "labels.csv"), folder / "labels.csv"
    rows = zip(names, labels, strict=True)
    file.write_bytes(
        as_csv({"path": cell(f"{folder}/{n}"), "label": label_cell(x)} for n, x in rows)
    )
    return file


def read(file):
    return [(Path(item.path), item.label) for item in gather_labelled(file)]


def test_only_labels_that_a_spreadsheet_would_change_are_marked():
    assert [label_cell(label) for label in CONVERTED] == ["'" + label for label in CONVERTED]
    assert [label_cell(label) for label in KEPT] == KEPT


@pytest.mark.parametrize(
    ("delimiter", "quoting", "drops_marks"),
    [(",", csv.QUOTE_MINIMAL, False), (";", csv.QUOTE_ALL, False), (",", csv.QUOTE_MINIMAL, True)],
)
def test_labels_come_back_as_spreadsheets_save_them(tmp_path, delimiter, quoting, drops_marks):
    labels = [label for label in CONVERTED + KEPT if not (drops_marks and label == "'007")]
    file = written(tmp_path, [f"{n}.png" for n in range(len(labels))], labels)
    rows = csv.reader(file.read_text("utf-8-sig").splitlines())
    with file.open("w", encoding="utf-8", newline="") as saved:
        csv.writer(saved, delimiter=delimiter, quoting=quoting).writerows(
            [cell.removeprefix("'" * drops_marks) for cell in row] for row in rows
        )
    assert [label for _, label in read(file)] == labels


def test_an_apostrophe_in_another_tools_file_is_part_of_the_label(tmp_path):
    (tmp_path / "labels.csv").write_text("path,label\na.png,'57 Chevy\n")
    assert read(tmp_path / "labels.csv")[0][1] == "'57 Chevy"


def test_a_file_that_was_not_filled_in_says_so(tmp_path):
    with pytest.raises(EdgeCLError, match="no label in any row"):
        read(written(tmp_path, ["a.png"], [""]))


@given(st.text("'=-07.eMar ,;\"é", max_size=6) | st.text(max_size=6))
def test_any_label_comes_back(tmp_path_factory, label):
    assume(label.strip() and "\0" not in label)
    file = written(tmp_path_factory.mktemp("any"), ["a.png"], [clean(label)])
    assert read(file)[0][1] == clean(label)


def test_any_file_name_comes_back_and_none_is_a_formula(tmp_path):
    file = written(tmp_path, NAMES, "x" * len(NAMES))
    assert [path for path, _ in read(file)] == [tmp_path / name for name in NAMES]
    lines = file.read_text("utf-8-sig").splitlines()
    assert all(line[0] == '"' and line[1] not in "=-0" for line in lines)


def test_a_path_leads_out_of_a_linked_folder(tmp_path):
    (tmp_path / "deep/er").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "deep/er")
    assert PathCells(tmp_path / "link/a.csv")(f"{tmp_path}/a.mp4#t=1.000") == "../../a.mp4#t=1.000"
