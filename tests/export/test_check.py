"""The check that stands between a built graph and the file."""

import numpy as np
import onnxruntime
import pytest
from onnx import numpy_helper
from support import SIZE, digits, square

from edge_cl import EdgeCLError, Learner
from edge_cl.export import exporter
from edge_cl.export.assemble import assemble
from edge_cl.export.fidelity import Answers, label_fault
from edge_cl.sources.images import from_array
from edge_cl.store.snapshot import Snapshot


def invert_unknown(graph):
    next(node for node in graph.node if "unknown" in node.output).op_type = "Greater"


def scaling(product, factor):
    """The read-out's products are the logits, the cosines, the places and their distances."""

    def scale(graph):
        name = [node for node in graph.node if node.op_type == "Gemm"][product].input[1]
        constant = next(constant for constant in graph.initializer if constant.name == name)
        constant.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(constant) * factor, name))

    return scale


@pytest.mark.parametrize(
    ("damage", "cause", "calibrated"),
    [
        (invert_unknown, "`unknown`", False),
        (invert_unknown, "`unknown`", True),
        (scaling(-3, 1.4), "familiarity differs", False),
        (scaling(-3, 0.7), "familiarity differs", True),
        (scaling(-2, 2), "familiarity differs", True),
        (scaling(-2, np.nan), "familiarity differs", False),
        (scaling(0, -1), "logits differ", False),
        (scaling(0, -1), "logits differ|agrees", True),
    ],
)
def test_a_fault_in_any_output_is_caught(
    trained, unseen, tmp_path, monkeypatch, damage, cause, calibrated
):
    def damaged(snapshot):
        model = assemble(snapshot)
        damage(model.graph)
        return model

    monkeypatch.setattr(exporter, "assemble", damaged)
    with pytest.raises(EdgeCLError, match=cause):
        Learner(trained).export(
            tmp_path / "m.onnx", precision="fp32", calibrate=unseen if calibrated else None
        )
    assert not (tmp_path / "m.onnx").exists()


def test_a_model_that_decides_nothing_exports_and_keeps_its_familiarity(
    trained, unseen, tmp_path, monkeypatch
):
    read_arrays = Snapshot.read_arrays

    def undecided(snapshot, role):
        arrays = read_arrays(snapshot, role)
        return arrays | {key: arrays[key] * 1e-7 for key in ("weights", "bias") if key in arrays}

    monkeypatch.setattr(Snapshot, "read_arrays", undecided)
    learner, questions = Learner(trained), digits(range(4), 60, 70)[0]
    learner.export(tmp_path / "m.onnx", calibrate=unseen)
    pixels = np.stack([square(from_array(image), SIZE) for image in questions])
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    probabilities, _, familiarity = session.run(None, {"image": pixels})
    assert probabilities == pytest.approx(0.25, abs=1e-3)
    assert np.abs(familiarity - [p.familiarity for p in learner.predict(questions)]).mean() < 0.08


def fault_of(probabilities, reference):
    known, familiar = np.zeros(len(reference), bool), np.ones(len(reference))
    ours, theirs = (Answers(np.array(p), known, familiar) for p in (probabilities, reference))
    return label_fault(ours, theirs, ["common", "rare"])


def test_one_fallen_class_fails_a_model_that_agrees_overall():
    assert "'rare'" in fault_of([[0.6, 0.4]] * 206, [[0.6, 0.4]] * 200 + [[0.4, 0.6]] * 6)


def test_a_tie_may_fall_either_way():
    assert fault_of([[0.501, 0.499]] * 50, [[0.499, 0.501]] * 50) is None
    assert "only 0.0%" in fault_of([[0.55, 0.45]] * 50, [[0.45, 0.55]] * 50)
