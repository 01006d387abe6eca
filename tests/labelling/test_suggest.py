import csv
import json
import runpy

import numpy as np
import pytest
from PIL import Image, ImageDraw
from support import (
    SIZE,
    digits,
    peak_megabytes,
    photo,
    run,
    run_python,
    write_digits,
    write_video,
)

from edge_cl import EdgeCLError, Learner
from edge_cl.labelling.shortlist import Shortlist
from edge_cl.labelling.spots import SIDE, frames_with_spots, thumbnails_of


def frozen(folder, **options):
    return Learner(folder, method="frozen", image_size=SIZE, **options)


def numbers(picks):
    """Of images that were given in memory."""
    return [int(pick.path.strip("<image >")) for pick in picks]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def lamp_frames(count, lit, place=(250, 40)):
    """A scene that a large disc crosses, in changing light. A lamp is on in the frames `lit`."""
    rng, scene, frames = np.random.default_rng(0), photo().resize((320, 240)), []
    for index in range(count):
        pen, left = ImageDraw.Draw(frame := scene.copy()), rng.uniform(0, 240)
        pen.ellipse((left, 120, left + 80, 200), tuple(rng.integers(0, 256, 3)))
        pen.ellipse((*place, place[0] + 7, place[1] + 7), "white" if index in lit else "black")
        seen = np.asarray(frame) * rng.uniform(0.7, 1) + rng.normal(0, 2, (240, 320, 3))
        frames.append(seen.clip(0, 255).astype(np.uint8))
    return frames


def test_without_a_model_it_spreads_over_the_classes_and_creates_nothing(tmp_path):
    common, rare = digits([0], 0, 80), digits([1, 4, 7], 0, 8)
    picks = frozen(tmp_path / "model").suggest(common[0] + rare[0], 8)
    assert {(common[1] + rare[1])[n] for n in numbers(picks)} == {"0", "1", "4", "7"}
    assert {pick.label for pick in picks} == {None}
    assert not list(tmp_path.iterdir())


def test_with_a_model_it_guesses_and_favours_an_untaught_class(model, train, unseen, tmp_path):
    strange, before = write_digits(tmp_path / "pool", [7], 0, 8), contents(model)
    picks = Learner(model).suggest([train, unseen, strange, strange], 88)
    assert sorted(pick.path for pick in picks) == sorted(
        str(path) for folder in (unseen, strange) for path in folder.rglob("*.png")
    )
    assert "/pool/7/" in picks[0].path
    answers = Learner(model).predict([pick.path for pick in picks])
    assert [(p.label, p.confidence, p.unknown) for p in picks] == [
        (a.label, a.confidence, a.unknown) for a in answers
    ]
    assert contents(model) == before


def test_the_likes_of_learnt_images_wait_even_for_a_model_of_one_class(tmp_path):
    learner = frozen(tmp_path)
    learner.learn(*digits([0], 0, 20))
    pool = digits([0], 20, 80)[0] + digits([6], 0, 10)[0]
    assert numbers(learner.suggest(pool, 1))[0] >= 60


def test_a_small_lamp_that_is_seldom_on_is_suggested(tmp_path):
    lit = {17, 40, 77}
    assert lit & set(numbers(frozen(tmp_path).suggest(lamp_frames(90, lit), 3)))


def test_ten_suggestions_on_rare_lamp_include_an_on(data, tmp_path):
    runpy.run_path(str(data / "fixed_camera.py"))["write"](tmp_path, 0)
    picks = Learner(tmp_path / "model").suggest(tmp_path / "rare-lamp/train", 10)
    assert any("/on/" in pick.path for pick in picks)


def test_each_scene_has_its_own_spots_and_varied_photos_have_none():
    noise = np.random.default_rng(0).integers(0, 256, (60, SIDE, SIDE, 3), np.uint8)
    frames = thumbnails_of(np.array(lamp_frames(20, range(0, 20, 2), (30, 30))))
    found = frames_with_spots(np.concatenate([noise, frames]), np.repeat([0, 1], [60, 20]))
    assert len(found) == 1 and found[0] >= 60
    assert not frames_with_spots(thumbnails_of(np.array(lamp_frames(20, ()))), np.zeros(20))


def test_a_shortlist_keeps_the_few_frames_that_differ():
    rng, kinds = np.random.default_rng(0), np.zeros(3000, int)
    kinds[500:1100], kinds[[5, 6]], kinds[2000] = 1, 2, 3
    features = rng.normal(size=(4, 600))[kinds] + rng.normal(0, 0.02, (3000, 600))
    shortlist, blank = Shortlist(64, len(kinds)), np.zeros((1, SIDE, SIDE, 3), np.uint8)
    for place, row in enumerate(features.astype(np.float16)):
        cells = {"place": np.array([place]), "scene": np.zeros(1), "thumbnail": blank}
        shortlist.add(cells | {"features": row[None]})
    everything = shortlist.best(3000, None)
    assert sorted(everything) == list(range(3000))
    assert sorted(kinds[everything[:4]]) == [0, 1, 2, 3]


def test_a_long_pool_keeps_to_the_models_budget(tmp_path):
    (pool := tmp_path / "pool").mkdir()
    for index, pixels in enumerate(
        np.random.default_rng(0).integers(0, 256, (1200, 4, 4), np.uint8)
    ):
        Image.fromarray(pixels).save(pool / f"{index}.png")
    learner = Learner(tmp_path / "model", method="frozen", image_size=32, memory="200MB")
    learner.learn(*digits([0, 1], 0, 3))
    sheet = tmp_path / "sheet.png"
    peak, picks = peak_megabytes("suggest", learner.path, pool, "--count", 100, "--sheet", sheet)
    assert peak <= 200 and len(picks) == 100
    with pytest.raises(EdgeCLError, match=r"too little.*--memory \d+MB"):
        Learner(learner.path, memory="100MB").suggest(pool)


def test_the_csv_teaches_photos_and_frames_by_name(tmp_path):
    write_digits(tmp_path / "photos", [0], 0, 2)
    write_video(tmp_path / "clip.mp4", photo())
    (tmp_path / "photos/broken.jpg").write_text("no")
    (tmp_path / "out").mkdir()
    arguments = "suggest model photos clip.mp4 --csv out/picks.csv --sheet out/picks.png --json"

    done = run(*arguments.split(), "--image-size", SIZE, cwd=tmp_path)

    picks = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(pick["label"], "#t=" in pick["path"]) for pick in picks].count((None, True)) == 5
    assert len(picks) == 7 and "Skipped photos/broken.jpg" in done.stderr
    assert Image.open(tmp_path / "out/picks.png").width > 900
    table = tmp_path / "out/picks.csv"
    rows = list(csv.reader(table.read_text("utf-8-sig").splitlines()))
    assert [row[0] for row in rows[1:]] == ["../" + pick["path"] for pick in picks]
    for row in rows[1:-1]:  # The last stays without a label.
        row[1] = "door" if "#t=" in row[0] else "zero"
    with table.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    learner, sources = frozen(tmp_path / "model"), [tmp_path / "photos", tmp_path / "clip.mp4"]
    assert learner.learn(table).learned == 6
    assert [pick.path for pick in learner.suggest(sources)] == [f"{tmp_path}/{picks[-1]['path']}"]


def test_mistakes_are_named_and_change_nothing(model, train, tmp_path):
    photos = write_digits(tmp_path / "photos", [5], 0, 2)
    (tmp_path / "labels.csv").write_text("path,label\n")
    (tmp_path / "bad.jpg").write_text("no")
    before = contents(tmp_path)
    for message, source, options in [
        ("only 2 images\\.", photos, {"count": 3}),
        ("only 2 images to choose", [photos, train / "0"], {"count": 3, "csv": tmp_path / "a.csv"}),
        ("whole number", photos, {"count": 0}),
        ("learnt every one", train / "0", {}),
        ("No image could be used", tmp_path / "bad.jpg", {}),
        ("may hold your labels", photos, {"csv": tmp_path / "labels.csv"}),
        ("ends in .csv", photos, {"csv": tmp_path / "bad.jpg"}),
        ("in memory", photo(), {"csv": tmp_path / "a.csv"}),
        ("one of the images", photos, {"sheet": photos / "5/0-0.png"}),
    ]:
        with pytest.raises(EdgeCLError, match=message):
            Learner(model).suggest(source, **options)
    with pytest.raises(EdgeCLError, match=r"is not a model.*edge-cl suggest"):
        Learner(photos).suggest(train)
    with pytest.raises(EdgeCLError, match="cannot change"):
        Learner(model, crop="0,0,4,4").suggest(photos)
    assert contents(tmp_path) == before


def test_neither_suggest_nor_audit_imports_torch(trained, unseen):
    code = (
        "import sys; from edge_cl import Learner; learner = Learner(sys.argv[1]); "
        "learner.suggest(sys.argv[2]); learner.audit(sys.argv[2], '0'); "
        "print('torch' in sys.modules)"
    )
    assert run_python(code, trained, unseen / "0") == "False\n"
