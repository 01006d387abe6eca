"""Models that release 0.1.0 stored. Never write them again: every later release must open them.

Each was taught level and upright stripes, and then one grey picture, which `undo` takes back.
`answers.json` has what that release said of each, before and after the `undo`.

`scratch`, `er` and `aser` have their usual networks, with most channels zeroed so that they
compress. The others have a tiny ResNet with random weights. `adapt` still owes all its replay;
`adapt-trained` has a trained top, and images that were held out.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from stripes import GREY, QUESTIONS, WIDE, barcodes
from support import digits, square

from edge_cl import Learner
from edge_cl.catalogue import METHODS
from edge_cl.store.snapshot import Snapshot

FIXTURES = Path(__file__).with_name("format_1")
RELEASED = json.loads((FIXTURES / "answers.json").read_bytes())


@pytest.fixture(params=RELEASED)
def name(request):
    return request.param


@pytest.fixture
def learner(name, tmp_path):
    if (FIXTURES / name).is_dir():
        shutil.copytree(FIXTURES / name, tmp_path / name)
    else:
        shutil.unpack_archive(FIXTURES / f"{name}.zip", tmp_path / name)
    learner = Learner(tmp_path / name, device="cpu")
    assert format_of(learner) == 1
    return learner


def format_of(learner):
    return json.loads((learner.path / "manifest.json").read_bytes())["format"]


def assert_is_as_released(learner, released):
    status = learner.status()
    assert (status.method, status.classes) == (released["method"], released["classes"])
    assert (status.buffer["used"], status.budget["memory"]) == (released["slots"], 2e9)
    for answer, then in zip(learner.predict(QUESTIONS, top=3), released["answers"], strict=True):
        assert (answer.label, answer.unknown) == (next(iter(then["top"])), then["unknown"])
        assert dict(answer.top) == pytest.approx(then["top"], rel=0.02, abs=1e-12)
        assert answer.familiarity == pytest.approx(then["familiarity"], rel=0.01)


def assert_knows_its_stripes(learner):
    if not METHODS[learner.status().method].steps_on_arrival:  # Their first steps are erratic.
        assert learner.evaluate(*barcodes(30, 1)).accuracy >= 0.7


def test_every_method_has_a_model():
    assert {states["stored"]["method"] for states in RELEASED.values()} == set(METHODS) - {
        "inspect"
    }


def test_it_opens_whole_and_answers_as_the_release_did(name, learner):
    assert_is_as_released(learner, RELEASED[name]["stored"])
    assert learner.status().undo == "learn"


def test_it_undoes_and_redoes(name, learner):
    for state in ("undone", "stored"):
        learner.undo()
        assert_is_as_released(learner, RELEASED[name][state])
        assert format_of(learner) == 2


def test_it_learns_on_and_can_take_that_back(name, learner):
    old, old_labels = barcodes(20, 2)
    new, new_labels = digits([0], 0, 80)
    learner.learn(old + new, old_labels + new_labels)
    assert (format_of(learner), learner.status().classes["0"]) == (2, 80)
    assert learner.evaluate(*digits([0], 80, 100)).accuracy >= 0.5
    assert_knows_its_stripes(learner)
    wide, centre = learner.predict([WIDE, WIDE[:, 72:108]])
    assert (wide.label, wide.confidence) == (centre.label, pytest.approx(centre.confidence, 0.05))
    learner.undo()
    assert_is_as_released(learner, RELEASED[name]["stored"])
    assert learner.learn(GREY, "grå").already_seen == 1


def test_it_takes_a_correction(name, learner):
    before = RELEASED[name]["stored"]["classes"]
    assert learner.learn(GREY, "level").corrected == 1
    assert learner.status().classes == {"level": before["level"] + 1, "upright": before["upright"]}
    assert format_of(learner) == 2
    assert_knows_its_stripes(learner)


def test_its_export_answers_alike(learner, tmp_path):
    learner.export(tmp_path / "m.onnx", precision="fp32")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert session.get_modelmeta().custom_metadata_map["fit"] == "centre"
    images = [square(Image.fromarray(q).convert("RGB"), 32, fit="centre") for q in QUESTIONS]
    (probabilities,) = session.run(["probabilities"], {"image": np.stack(images)})
    confidences = [answer.confidence for answer in learner.predict(QUESTIONS)]
    assert probabilities.max(1) == pytest.approx(confidences, abs=0.01)


@pytest.mark.parametrize("name", ["adapt-trained", "scratch", "er", "aser"])
def test_training_goes_on_from_its_stored_state(learner):
    def training():
        return Snapshot.from_manifest(learner.path / "manifest.json").read_arrays("training")

    before = training()
    learner.learn(*digits(range(4), 0, 25))
    after = training()
    counters = [key for key in before if key.endswith(("adam/steps", "num_batches_tracked"))]
    assert counters
    assert all(after[key] > before[key] for key in counters if not key.startswith("average"))
    assert any((after[key] != before[key]).any() for key in before if before[key].ndim == 4)
