"""Alike frames, a rare class and a small detail, all under default settings."""

import runpy

import numpy as np
import pytest

from edge_cl import Learner


@pytest.fixture(
    scope="module", params=[0, 1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 10))]
)
def sets(request, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fixed-camera")
    runpy.run_path(str(data / "fixed_camera.py"))["write"](folder, request.param)
    return folder


def taught(model, folder):
    learner = Learner(model)
    learner.learn(folder / "train")
    return learner


def test_a_rare_lamp_is_told_apart(sets, tmp_path):
    lamp = sets / "rare-lamp"
    assert taught(tmp_path, lamp).evaluate(lamp / "test").accuracy >= 0.9


def test_three_frames_of_the_lamp_do_not_take_over(sets, tmp_path):
    learner, lamp = Learner(tmp_path), sets / "rare-lamp"
    learner.learn(lamp / "train/off", "off")
    learner.learn(sorted((lamp / "train/on").iterdir())[:3], "on")
    assert learner.evaluate(lamp / "test").accuracy >= 0.9


def test_a_coin_toss_gets_no_confidence(sets, tmp_path):
    answers = taught(tmp_path, sets / "coin-toss").predict(sets / "coin-toss/test")
    assert np.mean([answer.confidence for answer in answers]) < 0.7


def test_a_door_at_the_edge_is_seen(sets, tmp_path):
    door = sets / "edge-door"
    assert taught(tmp_path, door).evaluate(door / "test").accuracy >= 0.95


@pytest.mark.parametrize("part", ["bottle", "transistor"])
def test_three_defects_do_not_condemn_good_parts(data, tmp_path, part):
    learner, folder = Learner(tmp_path), data / "inspection" / part
    defects = [path for path in sorted(folder.glob("test/*/*")) if path.parent.name != "good"]
    shown = defects[:: len(defects) // 3][:3]
    learner.learn(folder / "train/good", "good")
    learner.learn(shown, "defect")
    assert learner.evaluate(folder / "test/good", "good").accuracy >= 0.9
    assert learner.evaluate([p for p in defects if p not in shown], "defect").accuracy > 0.3
