import os

import numpy as np
import onnxruntime
from support import digits, error_of, run_json, stored_files, write_digits

from edge_cl import Learner
from edge_cl.sources.images import from_array, to_square


def test_it_learns_class_by_class_with_no_download_and_exports(tmp_path):
    offline = os.environ | {"HF_HOME": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    model, first = tmp_path / "model", write_digits(tmp_path / "first", [0, 1], 0, 60)
    plan = run_json("learn", model, first, "--method", "scratch", "--replay", 12, env=offline)[
        "plan"
    ]
    assert (plan["backbone"], plan["image_size"], plan["replayed"]) == ("small-net", 32, 12)
    learner, top = Learner(model), stored_files(model)["top"]
    for digit in (2, 3):
        assert learner.learn(*digits([digit], 0, 60)).plan["replayed"] == 12
    assert stored_files(model)["top"] != top
    assert "pictures in its buffer" in learner.status().holds
    images, labels = digits(range(4), 60, 85)
    assert min(learner.evaluate(images, labels).per_class.values()) >= 0.8

    learner.export(tmp_path / "m.onnx")
    batch = np.stack([to_square(from_array(image), 32) for image in images])
    answers = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"image": batch})[0]
    exported = np.array(list(learner.status().classes))[answers.argmax(1)]
    assert np.mean(exported == [p.label for p in learner.predict(images)]) >= 0.97
    assert "holds pictures" in error_of("merge", tmp_path / "out", model)


def test_a_reload_changes_nothing(tmp_path, monkeypatch):
    lessons, settings = (
        (digits([0, 1], 0, 40), digits([2], 0, 60)),
        {"method": "scratch", "replay": 6},
    )
    kept = Learner(tmp_path / "kept", **settings)
    for lesson in lessons:
        kept.learn(*lesson)
    monkeypatch.setattr("edge_cl.lesson.FIRST_COMMIT_SECONDS", 0)
    for lesson in lessons:
        Learner(tmp_path / "reloaded", **settings).learn(*lesson)
    assert stored_files(tmp_path / "kept")["top"] == stored_files(tmp_path / "reloaded")["top"]
