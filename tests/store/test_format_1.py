"""Models that release 0.1.0 stored. Never write them again: every later release must open them.

Their backbone is a tiny ResNet with random weights, and they were taught synthetic stripes.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import digits

from edge_cl import Learner

STRIPES = np.tile(np.uint8([0] * 6 + [255] * 6), (36, 3))
GREY = np.full((8, 8), 77, np.uint8)


@pytest.mark.parametrize(
    ("method", "doubt", "slots"), [("adapt", 1.32e-8, 26), ("frozen", 7.19e-9, 0)]
)
def test_it_opens_whole_answers_alike_and_learns_on(tmp_path, method, doubt, slots):
    learner = Learner(
        shutil.copytree(Path(__file__).with_name("format_1") / method, tmp_path / "m"), device="cpu"
    )
    status = learner.status()
    assert status.classes == {"level": 40, "upright": 40, "grå": 1}
    assert (status.method, status.buffer["used"], status.budget["memory"]) == (method, slots, 2e9)
    stripes, grey = learner.predict([STRIPES, GREY])
    assert (stripes.label, grey.label) == ("upright", "grå")
    assert (stripes.unknown, grey.unknown, status.undo) == (False, False, "learn")
    assert 1 - stripes.confidence == pytest.approx(doubt, rel=0.05)

    assert learner.learn(GREY, "grå").already_seen == 1
    learner.learn(*digits([0], 0, 60))
    wave = np.tile(128 + 100 * np.sin(np.arange(32) / 2), (32, 1)).astype(np.uint8)
    answers = learner.predict([wave, wave.T, *digits([0], 60, 61)[0]])
    assert [answer.label for answer in answers] == ["upright", "level", "0"]
    assert learner.export(tmp_path / "m.onnx", precision="fp32").bytes > 0
