"""`unknown`, `--reject-rate`, and the accuracy that `status` estimates."""

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score
from support import SIZE, digits, error_of, run, run_json, square

from edge_cl import Learner
from edge_cl.classifier.solving import solve
from edge_cl.classifier.statistics import Statistics


def drawn(classes, first, last):
    """The scans are in the order of their writers, and this mixes those."""
    pairs = list(zip(*digits(classes, 0, 170), strict=True))
    picked = [pair for index, pair in enumerate(pairs) if first <= index % 10 < last]
    return [Image.fromarray(image) for image, _ in picked], [label for _, label in picked]


@pytest.fixture(scope="module")
def seven(tmp_path_factory):
    learner = Learner(tmp_path_factory.mktemp("seven"), method="frozen", image_size=SIZE)
    learner.learn(*drawn(range(7), 0, 5))
    return learner


def called_unknown(learner):
    return np.mean([answer.unknown for answer in learner.predict(drawn(range(7), 5, 10)[0])])


def test_an_untaught_look_alike_is_less_familiar_and_the_export_agrees(seven, tmp_path):
    taught, untaught = drawn(range(7), 5, 7)[0], drawn([7, 8, 9], 5, 7)[0]
    answers = seven.predict(taught + untaught)
    familiarity = [answer.familiarity for answer in answers]
    assert roc_auc_score(np.arange(len(answers)) < len(taught), familiarity) > 0.93
    seven.export(tmp_path / "m.onnx", precision="fp32")
    batch = np.stack([square(image, SIZE) for image in taught + untaught])
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    unknown, exported = session.run(["unknown", "familiarity"], {"image": batch})
    assert exported == pytest.approx(familiarity, abs=1e-3)
    assert unknown.tolist() == [answer.unknown for answer in answers]


def test_the_reject_rate_sets_the_share_called_unknown_and_is_kept(seven, tmp_path):
    assert 0 < called_unknown(seven) < 0.04
    strict = Learner(tmp_path, method="frozen", image_size=SIZE, reject_rate=0.2)
    strict.learn(*drawn(range(7), 0, 4))
    Learner(tmp_path).learn(*drawn(range(7), 4, 5))
    assert 0.1 < called_unknown(strict) < 0.3


def test_a_percentage_is_no_reject_rate(tmp_path, train):
    assert "give 0.05" in error_of("learn", tmp_path / "m", train, "--reject-rate", 5)


def test_a_blocked_camera_is_unknown(seven):
    night = np.random.default_rng(0).integers(0, 12, (SIZE, SIZE, 3), np.uint8)
    views = [night, 0 * night, 0 * night + 128]
    assert all(answer.unknown for answer in seven.predict(views))


def test_status_estimates_the_accuracy_and_names_the_classes_that_need_more(seven, tmp_path):
    estimates = run_json("status", seven.path)["accuracy"]
    measured = seven.evaluate(*drawn(range(7), 5, 10)).accuracy
    assert measured - 0.05 < np.mean(list(estimates.values())) < measured + 0.01
    learner = Learner(tmp_path, method="frozen", image_size=SIZE)
    learner.learn(*digits([0, 4], 0, 40))
    learner.learn(*digits([7], 0, 2))
    status = learner.status()
    assert (status.accuracy["7"], status.needs_more) == (None, ["7"])
    assert "7  (needs more images)" in run("status", tmp_path).stdout


def test_neighbouring_frames_flatter_neither_the_estimate_nor_the_limit():
    rng, scenes = np.random.default_rng(0), np.repeat(np.arange(30), 40)

    def frames(looks):
        return (looks + rng.normal(size=looks.shape) / 5).astype(np.float32)

    centres, labels = 3 + rng.normal(size=(10, 200)) / 3, scenes % 10
    features = frames(centres[labels] + rng.normal(size=(30, 200))[scenes])
    sample = {"features": features[::7], "label": labels[::7]}
    solution = solve(Statistics.of(features, labels), sample, {}, None)
    answers = solution.readout.answer(frames(centres[labels] + rng.normal(size=(1200, 200))))
    assert solution.accuracy.mean() < (answers["probabilities"].argmax(1) == labels).mean() + 0.05
    assert (answers["familiarity"] < 1).mean() < 0.2
