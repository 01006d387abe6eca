"""`learn --inspect`, on a light backbone. The last test has the default one, and real photos."""

import shutil

import numpy as np
import picture_files as files
import pytest
from parts import HEIGHT, LIGHT, WIDTH, flawed, holds, part, parts, write
from PIL import Image

from edge_cl import EdgeCLError, Learner
from edge_cl.classifier import patch_bank

PLACES = [(40, 40), (170, 50), (120, 120), (200, 125)]


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """Its bank is full, so that patches compete for its rows."""
    folder = tmp_path_factory.mktemp("taught") / "line"
    Learner(folder, **LIGHT).learn(parts(range(60)))
    return folder


@pytest.fixture
def line(taught, tmp_path):
    return Learner(shutil.copytree(taught, tmp_path / "line"))


def unknown(learner, images):
    return [answer.unknown for answer in learner.predict(images)]


def familiarities(learner, images):
    return [answer.familiarity for answer in learner.predict(images)]


def stored(learner):
    return b"".join(path.read_bytes() for path in learner.path.glob("data/*.safetensors"))


def test_a_defect_is_unknown_and_boxed_wherever_it_lies(line):
    assert line.status().classes == {"good": 60}
    good = line.predict(parts(range(100, 120)))
    assert sum(answer.unknown for answer in good) <= 2
    assert all((answer.box is None) != answer.unknown for answer in good)
    for index, place in enumerate(PLACES):
        (answer,) = line.predict(flawed(100 + index, at=place))
        assert answer.unknown
        assert answer.familiarity < min(each.familiarity for each in good)
        assert holds(answer.box, place)
        assert answer.box[2] * answer.box[3] < WIDTH * HEIGHT / 4


def test_the_box_holds_one_flaw_of_two(line):
    image = flawed(100, at=(35, 35))
    image.paste(flawed(100, at=(205, 125)).crop((170, 90, 240, 160)), (170, 90))
    (answer,) = line.predict(image)
    assert holds(answer.box, (35, 35)) != holds(answer.box, (205, 125))


@pytest.mark.parametrize(
    ("fit", "crop"), [("stretch", "0.4,0,0.6,1"), ("pad", "300,0,660,400"), ("centre", None)]
)
def test_the_box_is_in_the_upright_sources_pixels(fit, crop, tmp_path):
    def large(image):  # So that a JPEG is decoded at a smaller scale.
        return image.resize((4 * WIDTH, 4 * HEIGHT))

    learner = Learner(tmp_path / "line", fit=fit, crop=crop, **LIGHT)
    learner.learn([large(image) for image in parts(range(6))])
    for kind, orientation in (("PNG", 1), ("JPEG", 6), ("PNG", 8)):
        path = tmp_path / f"{orientation}.{kind}"
        path.write_bytes(files.turned(large(flawed(100, at=(165, 45))), kind, orientation))
        (answer,) = learner.predict(path)
        left, top, width, height = answer.box
        assert abs(left + width / 2 - 4 * 165) < 60 and abs(top + height / 2 - 4 * 45) < 60


def test_the_reject_rate_sets_the_false_alarms_and_can_change(tmp_path):
    learner, good = Learner(tmp_path, **LIGHT), parts(range(100, 180), "felt")
    learner.learn(parts(range(60), "felt"))
    assert np.mean(unknown(learner, good)) <= 0.08
    Learner(tmp_path, reject_rate=0.3).learn(part(0, "felt"))
    assert 0.15 <= np.mean(unknown(learner, good)) <= 0.45


def test_frames_of_one_part_do_not_vouch_for_each_other(tmp_path):
    frames = [np.array(image) for image in parts(range(5)) for _ in range(8)]
    for index, frame in enumerate(frames):
        frame[0, 0] = index
    learner = Learner(tmp_path, **LIGHT)
    learner.learn(frames)
    assert sum(unknown(learner, parts(range(100, 110)))) <= 2
    assert unknown(learner, flawed(100)) == [True]


def test_a_false_alarm_stops_at_once_and_undo_brings_it_back(line):
    marked, other = flawed(100, "scratch"), flawed(101)
    before = familiarities(line, [marked, other])
    assert max(before) < 1
    usual = familiarities(line, parts(range(102, 106)))
    line.learn(marked)
    assert np.mean(familiarities(line, parts(range(102, 106)))) < np.mean(usual) + 0.03
    assert unknown(line, [marked, other]) == [False, True]
    line.undo()
    assert familiarities(line, [marked, other]) == before


def test_another_product_changes_nothing_for_the_first(line):
    cloth = [*parts(range(100, 105)), flawed(100)]
    before = familiarities(line, cloth)
    assert all(unknown(line, parts(range(100, 103), "tile")))
    line.learn(parts(range(12), "tile"), "tile")
    assert familiarities(line, cloth) == pytest.approx(before, rel=1e-4)
    mixed = part(101)
    mixed.paste(part(101, "tile").crop((0, 0, 60, 60)), (100, 50))
    answers = line.predict([part(100, "tile"), flawed(100, product="tile"), mixed])
    assert [(each.label, each.unknown) for each in answers] == [
        ("tile", False),
        ("tile", True),
        ("good", True),
    ]
    with pytest.raises(EdgeCLError, match="has no label"):
        line.learn(part(102))
    line.forget("tile")
    assert unknown(line, part(100, "tile")) == [True]


def test_a_taught_defect_is_named_stays_unknown_and_spares_good_parts(line):
    good = parts(range(100, 120))
    before = unknown(line, good)
    for kind in ("hole", "scratch"):
        line.learn(flawed(100, kind), kind, defect=True)
        line.learn(flawed(101, kind, PLACES[0]), kind)  # The label is marked already.
    assert line.status().defects == ["hole", "scratch"]
    for kind in ("hole", "scratch"):
        for answer in line.predict([flawed(100, kind), flawed(130, kind, PLACES[2])]):
            assert (answer.label, answer.unknown) == (kind, True)
    assert unknown(line, good) == before
    assert {each.label for each in line.predict(good) if not each.unknown} == {"good"}
    line.rename("hole", "tear")
    line.forget("scratch")
    assert line.status().defects == ["tear"]


def test_a_missed_defect_is_caught_once_taught_and_its_good_twin_can_be_cleared(line):
    subtle, twin = np.array(part(100)), np.array(part(100))
    subtle[70:76, 100:106] -= 30
    assert unknown(line, [subtle, twin]) == [False, False]
    line.learn(subtle, "dent", defect=True)
    (answer,) = line.predict(subtle)
    assert (answer.label, answer.unknown) == ("dent", True)
    line.learn(twin)
    assert unknown(line, [subtle, twin]) == [True, False]


def test_a_defect_that_was_taught_as_good_can_be_corrected(line):
    line.learn(flawed(100))
    assert unknown(line, flawed(100)) == [False]
    assert line.learn(flawed(100), defect=True).corrected == 1
    assert [(each.label, each.unknown) for each in line.predict(flawed(100))] == [("defect", True)]


def test_a_forgotten_image_leaves_no_patch(line):
    line.learn(flawed(100))
    model = line._writer.model
    rows = model.knowledge.good.rows
    patch = rows["patch"][np.where(np.isfinite(rows["key"]), rows["key"], 0).argmin()].tobytes()
    line.learn(part(61))
    assert patch in stored(line)
    assert line.forget(images=flawed(100)).images == 1
    assert patch not in stored(line)
    assert unknown(line, flawed(100)) == [True]
    assert line.status().classes == {"good": 61}


def test_a_merge_knows_what_each_was_taught_and_counts_it_once(line, tmp_path):
    other = Learner(shutil.copytree(line.path, tmp_path / "other"))
    third = Learner(tmp_path / "third", like=line.path)
    line.learn(flawed(100, "scratch"))  # A mark that is allowed.
    other.learn(flawed(101), "hole", defect=True)
    third.learn(parts(range(8), "tile"), "tile")
    third.learn(parts(range(70, 74)), "good")
    fleet = Learner(tmp_path / "fleet")
    assert fleet.merge(third.path, line.path, other.path).shared == 60
    status = fleet.status()
    assert (status.classes, status.defects) == ({"tile": 8, "good": 65, "hole": 1}, ["hole"])
    answers = fleet.predict([flawed(100, "scratch"), flawed(102), part(100, "tile"), part(103)])
    assert [(each.label, each.unknown) for each in answers] == [
        ("good", False),
        ("hole", True),
        ("tile", False),
        ("good", False),
    ]
    with pytest.raises(EdgeCLError, match="no statistics"):
        Learner(tmp_path / "out").merge(line.path, statistics_only=True)
    third.learn(flawed(103), "hole")
    with pytest.raises(EdgeCLError, match="a defect in one and a good part in another"):
        Learner(tmp_path / "out").merge(third.path, other.path)


def test_the_bank_is_bounded_for_each_product_and_in_all(tmp_path, monkeypatch):
    monkeypatch.setattr(patch_bank, "PATCHES_A_PRODUCT", 300)
    monkeypatch.setattr(patch_bank, "GOOD_PATCHES", 400)
    learner, sizes = Learner(tmp_path, **LIGHT), []
    for product in ("cloth", "tile"):
        learner.learn(parts(range(20), product), product)
        sizes.append(learner._writer.model.solve().readout.sizes.tolist())
    assert sizes == [[300], [200, 200]]
    assert unknown(learner, [part(100), part(100, "tile"), flawed(100)]) == [False, False, True]


def test_a_model_of_one_blank_image_or_of_defects_alone_still_answers(tmp_path):
    learner, blank = Learner(tmp_path, **LIGHT), Image.new("RGB", (50, 50), "white")
    learner.learn(blank)
    assert unknown(learner, [blank, part(0)]) == [False, True]
    learner.learn(blank, defect=True)
    assert unknown(learner, [blank, part(0)]) == [True, True]


def test_what_cannot_be_done_is_explained_and_changes_nothing(line, model, tmp_path):
    line.learn(flawed(100), "hole", defect=True)
    plain, new = Learner(model), tmp_path / "new"
    manifests = [(each.path / "manifest.json").read_bytes() for each in (line, plain)]
    for attempt, message in [
        (lambda: Learner(model, inspect=True).learn(part(0)), "cannot become one that inspects"),
        (lambda: plain.learn(part(0), "dent", defect=True), "created with --inspect knows"),
        (lambda: plain.predict(part(0), heatmaps=new), "created with --inspect has heat maps"),
        (lambda: line.learn(flawed(101), "Good", defect=True), "is a good part in this model"),
        (lambda: line.rename("hole", "good"), "cannot become one class"),
        (lambda: line.forget("good"), "only good part"),
        (lambda: Learner(new, **LIGHT).learn(flawed(0), defect=True), "Teach those first"),
        (lambda: Learner(new, inspect=True, method="frozen"), "a method of its own"),
        (lambda: Learner(new, inspect=True, depth=2), "Leave --depth out"),
        (lambda: Learner(tmp_path / "out").merge(line.path, model), "cannot merge"),
    ]:
        with pytest.raises(EdgeCLError, match=message):
            attempt()
    assert [(each.path / "manifest.json").read_bytes() for each in (line, plain)] == manifests
    assert not new.exists()


def test_heatmaps_mark_the_defect_on_the_photo_and_never_share_a_name(line, tmp_path):
    sources = [
        write(tmp_path / "monday/parts", [flawed(100)]),
        write(tmp_path / "tuesday/parts", [part(100)]),
    ]
    answers = line.predict(sources, heatmaps=tmp_path / "maps/new")
    assert len(list((tmp_path / "maps/new").iterdir())) == 2
    for answer, photo, is_marked in zip(
        answers, (flawed(100), part(100)), (True, False), strict=True
    ):
        change = np.abs(np.array(Image.open(answer.heatmap_file), int) - photo).max(2)
        assert (change[40:60, 160:180].mean() > 50) == is_marked
        assert is_marked or change.mean() < 15


def test_evaluate_gives_the_auroc_the_share_caught_and_the_false_alarms(line, tmp_path):
    from sklearn.metrics import roc_auc_score

    line.rename("good", "cloth")  # The folder is called good, whatever the product is.
    assert not line.learn(part(60)).new_classes
    good = [*parts(range(100, 104)), flawed(104, "scratch")]
    bad = [flawed(105), flawed(106), flawed(107), part(108)]
    write(tmp_path / "test/good", good)
    write(tmp_path / "test/hole", bad)
    result = line.evaluate(tmp_path / "test")
    found, scores = result.inspection, familiarities(line, good + bad)
    assert (found.caught, found.false_alarms, result.untaught) == (0.75, 0.2, [])
    assert found.auroc == pytest.approx(roc_auc_score([1] * 5 + [0] * 4, scores))
    assert {(each.label, each.predicted) for each in result.mistakes} == {
        ("good", "defect"),
        ("hole", "cloth"),
    }
    assert line.evaluate(tmp_path / "test/good", "good").inspection.auroc is None


def test_run_answers_with_a_box_and_knows_a_lesson_at_once(line):
    with line.run() as live:
        assert holds(live.predict(flawed(100))["box"], (170, 50))
        live.learn(flawed(100), "good")
        assert live.predict(flawed(100))["box"] is None


def test_four_good_bottles_are_enough_for_the_default_backbone(data, tmp_path):
    bottles, learner = data / "inspection/bottle", Learner(tmp_path, inspect=True, device="cpu")
    learner.learn(sorted(bottles.glob("train/good/*"))[:4])
    paths = sorted(bottles.glob("test/*/*"))[::3]
    found = learner.evaluate(paths, [path.parent.name for path in paths]).inspection
    assert found.auroc >= 0.98
    assert found.caught >= 0.9
