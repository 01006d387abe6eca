import csv
import json
import shutil

import numpy as np
import pytest
from support import SIZE, digits, error_of, run, stored_files, write_digits

from edge_cl import EdgeCLError, Learner

SWAPPED = {3: "2", 34: "0", 65: "3", 96: "1"}


@pytest.fixture(scope="module")
def noisy():
    images, labels = digits(range(4), 0, 30)
    return images, [SWAPPED.get(n, label) for n, label in enumerate(labels)], labels


def frozen(folder):
    return Learner(folder, method="frozen", image_size=SIZE)


def check(found, noisy):
    """The swapped labels lead, each with its right one."""
    _, given, right = noisy
    assert len(found) == len(given)
    assert {(each.path, each.label, each.suggested) for each in found[:4]} == {
        (f"<image {n}>", given[n], right[n]) for n in SWAPPED
    }
    suspicions = [each.suspicion for each in found]
    assert suspicions == sorted(suspicions, reverse=True)
    assert 1 >= suspicions[3] > 0.5 > np.median(suspicions) >= 0


def test_a_wrong_label_is_found_whether_or_not_the_model_learnt_it(tmp_path, noisy):
    (images, labels, right), suspicions = noisy, []
    lessons = {"all": (images, labels), "one": (images[0], "0"), "other labels": (images, right)}
    for name, lesson in lessons.items():
        (learner := frozen(tmp_path / name)).learn(*lesson)
        before = stored_files(learner.path)
        check(found := learner.audit(images, labels), noisy)
        assert stored_files(learner.path) == before
        suspicions.append([each.suspicion for each in sorted(found, key=lambda each: each.path)])
    assert np.ptp(suspicions, axis=0).max() < 0.05


def test_a_model_that_cannot_subtract_an_image_judges_by_the_source_alone(tmp_path, noisy):
    frozen(tmp_path / "whole").learn(*noisy[:2])
    Learner(tmp_path / "sent").merge(tmp_path / "whole", statistics_only=True)
    check(Learner(tmp_path / "sent").audit(*noisy[:2]), noisy)


def test_one_image_is_judged_by_what_the_model_knows(trained):
    (zero,), _ = digits([0], 40, 41)
    (wrong,), (right,) = (Learner(trained).audit(zero, label) for label in "20")
    assert (wrong.suggested, right.suggested) == ("0", "0")
    assert wrong.suspicion > 0.5 > right.suspicion


def test_a_class_of_one_image_and_a_picture_with_two_labels_are_suspect(trained):
    images, labels = digits([0, 1], 28, 33)
    found = Learner(trained).audit([*images, images[0]], [*labels[:-1], "one", "3"])
    assert {(each.label, each.suggested) for each in found[:2]} == {("one", "1"), ("3", "0")}


def test_the_edited_csv_corrects_the_model(tmp_path):
    photos = write_digits(tmp_path / "photos", [0, 1], 0, 12)
    shutil.move(photos / "0/0-0.png", photos / "1")
    (photos / "1/broken.jpg").write_text("no")
    learner, table = frozen(tmp_path / "model"), tmp_path / "doubts.csv"
    learner.learn(photos)

    done = run(
        "audit", learner.path, photos, "--csv", table, "--sheet", tmp_path / "a.pdf", "--json"
    )

    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(lines) == 24 and "broken.jpg" in done.stderr
    assert lines[0].pop("suspicion") > 0.5
    assert lines[0] == {"path": str(photos / "1/0-0.png"), "label": "1", "suggested": "0"}
    assert learner.learn(table).already_seen == 24
    rows = list(csv.reader(table.read_text("utf-8-sig").splitlines()))
    rows[1][1] = rows[1][2]
    with table.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    assert learner.learn(table).corrected == 1
    assert learner.status().classes == {"0": 12, "1": 12}


def test_mistakes_are_named(tmp_path):
    (learner := frozen(tmp_path / "model")).learn(*digits([0], 0, 2))
    photos = write_digits(tmp_path / "photos", [0], 2, 4)
    (tmp_path / "bad.jpg").write_text("no")
    for message, path, source, label in [
        ("no model", tmp_path / "absent", photos, None),
        ("has no label", learner.path, photos / "0", None),
        ("only the class '0'", learner.path, photos, None),
        ("No image could be used", learner.path, tmp_path / "bad.jpg", "1"),
    ]:
        with pytest.raises(EdgeCLError, match=message):
            Learner(path).audit(source, label)
    for split in ("train", "test"):
        write_digits(tmp_path / "set" / split, [0], 0, 1)
    assert error_of("audit", learner.path, tmp_path / "set").count("edge-cl audit MODEL") == 2
