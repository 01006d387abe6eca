import runpy

import numpy as np
import onnxruntime
import picture_files as files
import pytest
from parts import LIGHT, flawed, holds, part, parts
from PIL import Image
from support import REPOSITORY, square

from edge_cl import Learner

HOW = {"fit": "pad", "crop": "0.1,0,0.9,1"}
IMAGES = [
    part(100),
    part(100, "tile"),
    flawed(100),
    flawed(101, "scratch", (80, 120)),
    flawed(102, product="tile"),
    flawed(50),
]


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    learner = Learner(tmp_path_factory.mktemp("line"), **LIGHT, **HOW)
    learner.learn(parts(range(10)), "cloth")
    learner.learn([flawed(50), flawed(51, "scratch")], ["hole", "scratch"], defect=True)
    learner.learn(parts(range(10), "tile"), "tile")
    return learner


def outputs_of(path):
    batch = np.stack([square(image, LIGHT["image_size"], **HOW) for image in IMAGES])
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {"image": batch}), strict=True))


def test_the_export_and_its_runner_answer_as_predict_does(line, tmp_path, capsys, monkeypatch):
    path = line.export(tmp_path / "line.onnx", precision="fp32").path
    answers, outputs = line.predict(IMAGES, top=4), outputs_of(path)
    assert [answer.label for answer in answers][:4] == ["cloth", "tile", "hole", "scratch"]
    assert outputs["unknown"].tolist() == [False, False, True, True, True, True]
    assert not outputs["box"][:2].any()
    for index, answer in enumerate(answers):
        probabilities = [dict(answer.top)[label] for label in line.status().classes]
        assert outputs["probabilities"][index] == pytest.approx(probabilities, abs=1e-2)
        assert outputs["familiarity"][index] == pytest.approx(answer.familiarity, rel=1e-3)
        assert outputs["heatmap"][index] == pytest.approx(answer.heatmap.cells, abs=1e-2)

    photos = [tmp_path / f"{index}.jpg" for index in range(len(IMAGES))]
    for photo, image in zip(photos, IMAGES, strict=True):
        photo.write_bytes(files.turned(image.resize((720, 480)), "JPEG", 6))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS)  # The runner sets it.
    runpy.run_path(REPOSITORY / "export/run_onnx.py")["main"](path, list(map(str, photos)))
    printed = [row.split("\t")[4:] for row in capsys.readouterr().out.splitlines()]
    boxes = [answer.box for answer in line.predict(photos)]
    assert printed == [[",".join(map(str, box))] if box else [] for box in boxes]
    assert holds(boxes[2], (3 * 170, 3 * 50))


@pytest.mark.parametrize("options", [{"calibrate": parts(range(5, 13))}, {"precision": "fp16"}])
def test_a_smaller_export_finds_the_same_defects(line, tmp_path, options):
    outputs = outputs_of(line.export(tmp_path / "line.onnx", **options).path)
    assert outputs["unknown"].tolist() == [False, False, True, True, True, True]
