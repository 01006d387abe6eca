import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.torch
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, numpy_helper
from support import REPOSITORY, SIZE, digits, error_of, photo, run, run_json, square

from edge_cl import EdgeCLError, Learner
from edge_cl.backbones.weights import load_pretrained
from edge_cl.catalogue import DEFAULT_BACKBONE, SHORT_NAMES, BackboneSpec
from edge_cl.export import exporter, fidelity, probes
from edge_cl.export.rounding import round_weights
from edge_cl.model.predictor import Predictor
from edge_cl.sources.gather import gather
from edge_cl.sources.images import from_array
from edge_cl.store.snapshot import Snapshot
from edge_cl.system.compute import Compute

TENSORRT_OPERATORS = {
    "Add", "AveragePool", "Min",
    "Cast", "Concat", "Constant", "ConstantOfShape", "Conv", "DequantizeLinear", "Div",
    "Equal", "Erf", "Expand", "Flatten", "Gather", "Gemm", "GlobalAveragePool", "HardSigmoid",
    "LayerNormalization", "Less", "MatMul", "Max", "MaxPool", "Mul", "Pow", "QuantizeLinear",
    "ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin",
    "ReduceSum", "Relu", "Reshape", "Shape", "Slice",
    "Softmax", "Split", "Sqrt", "Squeeze", "Sub", "Transpose", "Unsqueeze", "Where",
}  # fmt: skip
DINOV2_SIZE = 56
OUTPUTS = ["probabilities", "unknown", "familiarity"]
CALIBRATION, QUESTIONS = digits(range(3), 30, 60)[0], digits(range(3), 60, 80)[0]


def shallow_dinov2(folder, depth=4):
    """The first blocks, with their real weights. Choosing layers costs the square of the depth."""
    network = load_pretrained(BackboneSpec("dinov2-s", DINOV2_SIZE, 2))
    network.blocks = network.blocks[:depth]
    described = network.pretrained_cfg
    config = {
        "architecture": described["architecture"],
        "model_args": {"depth": depth},
        "pretrained_cfg": {key: described[key] for key in ("mean", "std", "fixed_input_size")},
    }
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    safetensors.torch.save_file(network.state_dict(), folder / "model.safetensors")
    return str(folder)


def taught(folder, **choice):
    size = DINOV2_SIZE if "dinov2" in choice.get("backbone", "") else SIZE
    learner = Learner(folder, image_size=size, device="cpu", **choice)
    learner.learn(*digits(range(3), 0, 25))
    return learner


@pytest.fixture(
    scope="module",
    params=[
        DEFAULT_BACKBONE,
        "frozen",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in SHORT_NAMES
            if name != DEFAULT_BACKBONE
        ),
    ],
)
def learner(request, tmp_path_factory):
    choice = {"method" if request.param == "frozen" else "backbone": request.param}
    return taught(tmp_path_factory.mktemp("model"), **choice)


def assert_answers_alike(path, learner, tolerance):
    session = onnxruntime.InferenceSession(path)
    metadata = session.get_modelmeta().custom_metadata_map
    pixels = np.stack(
        [square(from_array(image), int(metadata["image_size"])) for image in QUESTIONS]
    )
    assert [output.name for output in session.get_outputs()] == OUTPUTS
    ours, unknown, familiarity = session.run(None, {"image": pixels})
    expected = learner.predict(QUESTIONS, top=3)
    theirs = [[dict(p.top)[label] for label in json.loads(metadata["labels"])] for p in expected]
    assert np.abs(ours - theirs).mean() < tolerance
    assert np.abs(familiarity - [p.familiarity for p in expected]).mean() < 4 * tolerance
    assert np.array_equal(unknown, familiarity < 1)


def quantizers(path):
    """Each quantize or dequantize node, with its constant inputs as arrays."""
    graph = onnx.load(path).graph
    constants = {constant.name: numpy_helper.to_array(constant) for constant in graph.initializer}
    return [
        (node, [constants.get(name) for name in node.input])
        for node in graph.node
        if node.op_type.endswith("uantizeLinear")
    ]


@pytest.mark.parametrize(
    ("precision", "tolerance", "shrinkage"),
    [("fp32", 1e-5, 1), ("fp16", 2e-3, 1.9), ("int8", 0.015, 3)],
)
def test_every_precision_follows_the_learner(learner, tmp_path, precision, tolerance, shrinkage):
    report = learner.export(tmp_path / "m.onnx", precision=precision)
    model = onnx.load(report.path)
    onnx.checker.check_model(model, full_check=True)
    assert (model.ir_version, [(o.domain, o.version) for o in model.opset_import]) == (
        8,
        [("", 17)],
    )
    if (precision, learner.status().backbone) == ("int8", "mobilenetv4-s"):
        shrinkage = 2.2  # Its layers are so sensitive that the check may keep many in float16.
    assert report.float_bytes >= shrinkage * Path(report.path).stat().st_size
    assert (report.agreement, report.integer_layers) == (None, [])
    assert_answers_alike(report.path, learner, tolerance)


def test_half_precision_spares_the_pooled_statistics_and_the_read_out(trained, tmp_path):
    model = onnx.load(Learner(trained).export(tmp_path / "m.onnx", precision="fp16").path)
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}

    def inputs_of(*operators):
        return {types[node.input[0]] for node in graph.node if node.op_type in operators}

    assert inputs_of("Conv") == {TensorProto.FLOAT16}
    assert inputs_of("Sub", "Sqrt", "Gemm", "Softmax") == {TensorProto.FLOAT}
    casts = [node for node in graph.node if node.op_type == "Cast"]
    assert [n.input for n in casts if n.attribute[0].i == TensorProto.FLOAT16] == [["image"]]


def test_calibrated_for_cpus_cannot_saturate(learner, tmp_path):
    if learner.status().backbone == "dinov2-s":
        learner = taught(tmp_path / "model", backbone=shallow_dinov2(tmp_path / "shallow-dinov2"))
    report = learner.export(tmp_path / "m.onnx", calibrate=CALIBRATION)
    assert report.agreement >= 0.95
    assert report.integer_layers
    weights = {node.output[0]: inputs[0] for node, inputs in quantizers(report.path)}
    assert all(np.abs(weights[f"{name}/weights"]).max() <= 64 for name in report.integer_layers)
    assert_answers_alike(report.path, learner, 0.02)


def test_calibrated_for_tensorrt_keeps_its_rules(learner, tmp_path, monkeypatch):
    # With every layer quantized, every layer is held to the rules.
    monkeypatch.setattr(exporter, "NOISE_BUDGETS", (1e9,))
    for check in ("label_fault", "output_fault"):
        monkeypatch.setattr(fidelity, check, lambda *_: None)
    report = learner.export(tmp_path / "m.onnx", target="tensorrt", calibrate=CALIBRATION)
    graph = onnx.load(report.path).graph
    assert {node.op_type for node in graph.node} <= TENSORRT_OPERATORS
    assert [node.op_type for node in graph.node if "image" in node.input] == ["Cast"]
    assert any(node.op_type == "QuantizeLinear" for node, _ in quantizers(report.path))
    for _, (levels, scale, zero) in quantizers(report.path):
        assert (zero.dtype, zero.any(), (scale > 0).all()) == (np.int8, False, True)
        assert levels is None or (levels.dtype, scale.ndim) == (np.int8, 1)
    floats = {
        constant.name for constant in graph.initializer if constant.data_type == TensorProto.FLOAT
    }
    assert all(
        set(node.input[2:]) <= floats for node in graph.node if node.op_type in ("Conv", "Gemm")
    )
    assert_answers_alike(report.path, learner, 0.2)


def test_the_jetson_nano_gets_half_precision_at_opset_13(learner, tmp_path):
    exporting = Learner(learner.path, profile="jetson-nano")
    if learner.status().backbone == "dinov2-s":
        with pytest.raises(EdgeCLError, match="opset 13"):
            exporting.export(tmp_path / "m.onnx")
        return
    assert exporting.export(tmp_path / "m.onnx").precision == "fp16"
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    assert onnx.load(tmp_path / "m.onnx").opset_import[0].version == 13
    assert_answers_alike(tmp_path / "m.onnx", learner, 2e-3)


def test_the_command_writes_labels_and_no_path(model, unseen, tmp_path):
    Learner(model).learn(photo(), '芒果, "ripe"')
    report = run_json("export", model, tmp_path / "m.onnx", "--calibrate", unseen, "--labels")
    content = (tmp_path / "m.onnx").read_bytes()
    assert (report["precision"], report["bytes"], report["checked_images"]) == (
        "int8",
        len(content),
        40,
    )
    labels = json.loads(onnx.load_from_string(content).metadata_props[0].value)
    assert (tmp_path / "labels.txt").read_text().splitlines() == labels
    assert labels[-1] == '芒果, "ripe"'
    assert not any(
        str(path).encode() in content for path in (tmp_path, REPOSITORY, "site-packages")
    )
    assert "--calibrate" in run("export", model, tmp_path / "m.onnx").stderr


def test_a_failed_check_returns_layers_to_float_or_writes_nothing(
    trained, unseen, tmp_path, monkeypatch, caplog
):
    target = tmp_path / "m.onnx"
    monkeypatch.setattr(exporter, "NOISE_BUDGETS", (1e9, 0.01))
    with caplog.at_level("INFO"):
        assert Learner(trained).export(target, calibrate=unseen).float_layers
    assert "Rejected" in caplog.text
    passed = target.read_bytes()
    monkeypatch.setattr(exporter, "NOISE_BUDGETS", (1e9,))
    with pytest.raises(EdgeCLError, match="Nothing was written"):
        Learner(trained).export(target, calibrate=unseen)
    assert target.read_bytes() == passed


def test_no_image_both_tunes_and_checks(trained, unseen):
    predictor = Predictor.load(Snapshot.from_manifest(trained / "manifest.json"), Compute())
    tuning, checking = probes.split(gather([unseen, unseen]), predictor, predictor.preprocessing)
    assert len({item.path for item in tuning.items + checking.items}) == 80 == 2 * len(tuning.items)


@given(st.sampled_from([((4, 5, 3, 3), 0), ((4, 1, 5, 5), 0), ((30, 4), 1)]), st.integers(0, 99))
def test_rounding_stays_within_a_step_and_keeps_sums(layout, seed):
    shape, axis = layout
    weights = np.random.default_rng(seed).normal(size=shape).astype(np.float32)
    levels, scales = round_weights(weights, axis, 64)
    errors = np.moveaxis(levels, axis, -1) - np.moveaxis(weights, axis, -1) / scales
    assert np.abs(errors).max() <= 1
    assert np.abs(errors.reshape(-1, 4).sum(0)).max() <= 0.501


@pytest.mark.parametrize(
    ("target", "cause"),
    [("missing/m.onnx", "no folder"), ("folder.onnx", "is a folder"), ("photo.jpg", ".onnx")],
)
def test_an_unwritable_target_is_named(trained, tmp_path, target, cause):
    (tmp_path / "folder.onnx").mkdir()
    assert cause in error_of("export", trained, tmp_path / target)


def test_an_empty_model_leaves_the_old_file(tmp_path):
    (tmp_path / "m.onnx").write_text("deployed")
    assert "edge-cl learn" in error_of("export", tmp_path / "nothing", tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").read_text() == "deployed"
