import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.numpy
from PIL import Image
from support import EDGE_CL, SIZE, SMALL, digits, error_of

from edge_cl import Learner
from edge_cl.backbones.pipeline import process
from edge_cl.catalogue import METHODS
from edge_cl.settings import Preprocessing
from edge_cl.sources.gather import gather
from edge_cl.store.snapshot import Snapshot
from edge_cl.system.compute import Compute


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_no_command_uses_the_network_once_the_weights_are_here(trained, train, tmp_path):
    # With an empty cache of its own, even the conversion runs.
    environment = {
        k: v for k, v in os.environ.items() if "TELEMETRY" not in k and "OFFLINE" not in k
    }
    environment["EDGE_CL_CACHE"] = str(tmp_path / "cache")
    model, trace = tmp_path / "model", tmp_path / "trace"
    for arguments in (
        ("learn", model, train, *SMALL),
        ("predict", model, train),
        ("export", model, tmp_path / "m.onnx"),
    ):
        # Not `socket`, which urllib3 calls on import to see whether the machine has IPv6.
        calls = "trace=connect,sendto,sendmsg,sendmmsg,execve"
        strace = ["strace", "-f", "--seccomp-bpf", "-e", calls, "-o", trace]
        subprocess.run(
            list(map(str, [*strace, EDGE_CL, *arguments])),
            env=environment,
            check=True,
            capture_output=True,
        )
        assert "execve" in trace.read_text()
        assert "AF_INET" not in trace.read_text()


def holds_row(model, row):
    """Whether this row of grey pixels is stored: in either layout, and in any type or scale."""
    for path in filter(Path.is_file, model.rglob("*")):
        content = path.read_bytes()
        if row.tobytes() in content or row.repeat(3).tobytes() in content:
            return True
        arrays = safetensors.numpy.load(content) if path.suffix == ".safetensors" else {}
        for array in arrays.values():
            if any(has_run_like(array.ravel()[::step], row) for step in (1, 3)):
                return True
    return False


def has_run_like(values, row):
    if len(values) < len(row):
        return False
    # Rises and falls outlast any change of scale or offset.
    return (
        np.sign(np.diff(row.astype(float))).tobytes()
        in np.sign(np.diff(values.astype(float))).tobytes()
    )


@pytest.mark.parametrize("method", METHODS)
def test_only_a_model_that_says_so_holds_pictures_and_none_holds_file_names(method, tmp_path):
    rng, size = np.random.default_rng(0), 32 if METHODS[method].holds_pictures else SIZE
    watermark = 20 + 3 * rng.permutation(size).astype(np.uint8)
    backbone = "mobilenetv3-l" if METHODS[method].inspects else None
    learner = Learner(
        tmp_path / "model", method=method, backbone=backbone, image_size=size, device="cpu"
    )
    # A lesson that trains, and then one that is too small to.
    for lesson, images in (("large", 10 if METHODS[method].steps_on_arrival else 35), ("small", 1)):
        scans, labels = digits([0, 1], images, 2 * images)
        paths = [tmp_path / f"secret-name-{lesson}-{n}.png" for n in range(len(scans))]
        for scan, path in zip(scans, paths, strict=True):
            picture = scan.repeat(size // 8, 0).repeat(size // 8, 1)
            picture[size // 2] = watermark
            Image.fromarray(picture).save(path)
        learner.learn(paths, labels)
    assert holds_row(learner.path, watermark) == (METHODS[method].holds_pictures)
    assert ("no pictures" in learner.status().holds) == (not METHODS[method].holds_pictures)
    for path in filter(Path.is_file, learner.path.rglob("*")):
        assert b"secret-name" not in path.read_bytes()
        assert b"\x89PNG\r\n" not in path.read_bytes()


def test_a_network_that_names_an_outside_file_is_refused(model, unseen, tmp_path):
    snapshot = Snapshot.from_manifest(model / "manifest.json")
    top = onnx.load_from_string(snapshot.read("top"))
    onnx.external_data_helper.set_external_data(top.graph.initializer[0], "../../elsewhere")
    snapshot.write("top", top.SerializeToString())
    (model / "manifest.json").write_bytes(snapshot.to_manifest())
    for command, argument in (
        ("predict", unseen),
        ("learn", unseen),
        ("export", tmp_path / "m.onnx"),
    ):
        assert "outside the model" in error_of(command, model, argument)


def test_a_model_whose_data_is_a_link_writes_nothing_there(model, unseen, tmp_path):
    (model / "data").symlink_to(shutil.move(model / "data", tmp_path / "elsewhere"))
    before = set((tmp_path / "elsewhere").iterdir())
    assert "outside the model" in error_of("learn", model, unseen)
    assert set((tmp_path / "elsewhere").iterdir()) == before


def test_an_edited_manifest_is_an_error_and_no_crash(model, unseen):
    snapshot = Snapshot.from_manifest(model / "manifest.json")
    facts = replace(snapshot.facts, settings=None)
    (model / "manifest.json").write_bytes(replace(snapshot, facts=facts).to_manifest())
    assert "does not describe a model" in error_of("predict", model, unseen)


def test_features_that_are_not_finite_are_stopped():
    def overflowing(pixels):
        return {"features": np.where(pixels.any(), pixels.mean((1, 2)), np.inf)}

    images = [*digits([1], 0, 1)[0], np.zeros((8, 8), np.uint8)]
    good, bad = process(gather(images), Preprocessing(SIZE), overflowing, Compute())
    assert (good.problem, bad.rows) == (None, None)
    assert "not finite" in bad.problem
