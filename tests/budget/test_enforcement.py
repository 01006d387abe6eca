import json

import numpy as np
import pytest
from PIL import Image
from support import (
    SIZE,
    SMALL,
    digits,
    error_of,
    peak_megabytes,
    photo,
    run,
    run_json,
    stored_files,
    write_digits,
    write_video,
)

from edge_cl import Learner


@pytest.fixture(scope="module")
def large_photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    for name in ("china", "flower"):
        (folder / name).mkdir()
        large = photo(f"{name}.jpg").resize((4000, 3000))
        large.save(folder / name / "plain.jpg")
        large.save(folder / name / "progressive.jpg", progressive=True)
        large.save(folder / name / "lossless.png", compress_level=1)
    photo().resize((8660, 5773)).save(folder / "china/50-megapixels.jpg")
    return folder


def test_a_stored_budget_holds_with_large_photos(tmp_path, large_photos, train):
    model = tmp_path / "model"
    run_json("learn", model, train, "--memory", "200MB")  # Converting may take more.
    peak, (report,) = peak_megabytes("learn", model, large_photos)
    assert (report["learned"], report["skipped"]) == (7, [])
    assert peak < 200
    for command in ("predict", "evaluate"):
        # With small images first, every thread has its working memory before the large ones come.
        assert peak_megabytes(command, model, train, large_photos, large_photos)[0] < 200
    lines = [
        json.dumps({"path": str(path), "label": label, "save": True})
        for label in ("one", "other")
        for path in large_photos.glob("*/*")
    ]
    peak, answers = peak_megabytes("run", model, input="\n".join(lines))
    assert ([answer["outcome"] for answer in answers], peak < 200) == (["corrected"] * 14, True)
    assert run_json("status", model)["budget"]["memory"] == 200e6


def test_a_camera_keeps_to_the_budget_or_is_refused(tmp_path, train):
    model, line = tmp_path / "model", '{"label": "temple", "seconds": 9}'
    run_json("learn", model, train, "--memory", "220MB", "--method", "frozen", *SMALL)
    clip = write_video(tmp_path / "hd.mp4", photo(), size=(1920, 1080))
    peak, answers = peak_megabytes("run", model, "--camera", clip, input=line)
    assert (peak < 220, answers[-1]["taught"]) == (True, "temple")
    assert peak_megabytes("predict", model, clip)[0] < 220
    clip = write_video(tmp_path / "4k.mp4", photo(), size=(3840, 2160))
    assert "Raise --memory" in error_of("run", model, "--camera", clip, input="")


def test_an_image_that_cannot_be_decoded_in_the_budget_is_named(model, tmp_path):
    Image.new("RGB", (9000, 9000)).save(tmp_path / "poster.png", compress_level=1)
    assert "memory budget leaves" in error_of(
        "learn", model, tmp_path / "poster.png", "--label", "poster", "--memory", "250MB"
    )


def test_a_smaller_budget_pauses_replay_and_a_larger_one_resumes_it(model, tmp_path):
    top = stored_files(model)["top"]
    peak, (report,) = peak_megabytes(
        "learn", model, write_digits(tmp_path / "a", [5, 6], 0, 60), "--memory", "230MB"
    )
    assert peak < 230
    assert (report["learned"], stored_files(model)["top"]) == (120, top)
    assert "paused" in run("status", model).stdout
    assert Learner(model).evaluate(*digits([0, 5, 6], 60, 80)).accuracy > 0.9

    peak, _ = peak_megabytes(
        "learn",
        model,
        write_digits(tmp_path / "b", [7], 0, 60),
        "--memory",
        "900MB",
        "--device",
        "cpu",
    )
    assert peak < 900
    assert stored_files(model)["top"] != top


def test_a_budget_that_nothing_fits_changes_nothing(model, train, tmp_path):
    before = stored_files(model)
    for folder in (model, tmp_path / "new"):
        assert "smallest that would do" in error_of("learn", folder, train, "--memory", "40MB")
    assert stored_files(model) == before
    assert not (tmp_path / "new").exists()


def test_an_impossible_rate_drops_replay_but_no_image(tmp_path, train):
    done = run("learn", tmp_path / "m", train, "--rate", 1e6, "--method", "adapt", *SMALL)
    assert "short of" in done.stderr
    status = run_json("status", tmp_path / "m")
    assert sum(status["classes"].values()) == 120
    assert status["replay_owed"] > 0


@pytest.mark.slow
def test_a_thousand_classes(tmp_path):
    rng = np.random.default_rng(0)
    patterns = rng.integers(20, 235, (1000, 4, 4, 3))
    taught, asked = (
        (patterns + rng.integers(-8, 9, patterns.shape)).astype(np.uint8) for _ in range(2)
    )
    learner = Learner(tmp_path, image_size=SIZE)
    learner.learn(taught, range(1000))
    assert learner.evaluate(asked, range(1000)).accuracy > 0.95
