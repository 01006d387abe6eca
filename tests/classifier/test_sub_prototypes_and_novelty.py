import numpy as np
import onnxruntime
import pytest
from support import SIZE, digits, photo, run_json, square

from edge_cl import Learner
from edge_cl.classifier.sub_prototypes import SubPrototypes
from edge_cl.sources.images import from_array
from edge_cl.store.snapshot import Snapshot


def test_a_new_look_stays_apart_however_long_the_old_one_lasted():
    rng, looks = np.random.default_rng(0), SubPrototypes()
    for centre, images in ((0, 4000), (0.1, 4000), (-0.1, 4000), (1, 30), (0, 400)):
        looks.add(centre + rng.normal(size=(images, 200)).astype(np.float32), np.zeros(images, int))
    assert SubPrototypes(*looks.columns().values()).finished()["mean"].mean(
        1
    ).max() == pytest.approx(1, abs=0.3)


def test_an_old_class_gains_a_look_and_the_export_has_it_too(tmp_path):
    learner = Learner(tmp_path / "model", image_size=SIZE, buffer=40)
    learner.learn(*digits([0, 1, 2, 3], 0, 150))
    learner.learn(digits([8], 0, 30)[0], "0")
    readout = Snapshot.from_manifest(tmp_path / "model/manifest.json").read_arrays("readout")
    assert list(learner.status().classes).index("0") in readout["classes"][4:]
    for look in (0, 8):
        assert learner.evaluate(digits([look], 150, 170)[0], "0").accuracy >= 0.8

    questions = [*map(from_array, digits([0, 1, 8], 150, 155)[0]), photo(), photo("flower.jpg")]
    expected = learner.predict(questions)
    assert sum(p.unknown for p in expected[:15]) <= 1
    assert all(p.unknown for p in expected[15:])
    is_clear = np.array([abs(p.familiarity - 1) > 0.1 for p in expected])
    batch = np.stack([square(question, SIZE) for question in questions])
    for precision, tolerance in (("fp32", 1e-3), ("int8", 0.2)):
        learner.export(tmp_path / "m.onnx", precision=precision)
        session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
        probabilities, unknown = session.run(["probabilities", "unknown"], {"image": batch})
        assert (unknown == [p.unknown for p in expected])[is_clear].all()
        confidences = [p.confidence for p in expected[:15]]
        assert probabilities[:15].max(1) == pytest.approx(confidences, abs=tolerance)


def test_predict_says_what_is_like_nothing_taught(trained, unseen, tmp_path):
    photo().save(tmp_path / "temple.jpg")
    *known, temple = run_json("predict", trained, unseen, tmp_path / "temple.jpg")
    assert temple["unknown"] is True
    assert np.mean([answer["unknown"] for answer in known]) < 0.1
