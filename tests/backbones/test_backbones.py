import os

import numpy as np
import pytest
import torch
from random_backbones import save_backbone
from support import SMALL, digits, error_of, photo, run_json, square
from torch.utils.flop_counter import FlopCounterMode

from edge_cl import Learner
from edge_cl.backbones.cache import converted
from edge_cl.backbones.convert import convert
from edge_cl.backbones.runtime import Session
from edge_cl.backbones.taps import Tapped
from edge_cl.backbones.torch_graph import TorchGraph
from edge_cl.backbones.torch_ops import conv
from edge_cl.backbones.weights import load_pretrained
from edge_cl.budget.candidates import default_spec
from edge_cl.catalogue import SHORT_NAMES, BackboneSpec, canonical
from edge_cl.settings import Options


def assert_graphs_equal_timm(spec, backbone, top):
    pixels = np.stack(
        [square(photo(name), spec.image_size) for name in ("china.jpg", "flower.jpg")] * 2
    )[:3]
    with torch.no_grad():
        expected = Tapped(load_pretrained(spec))(torch.tensor(pixels))
    for runtime in (Session, lambda graph: TorchGraph(graph, "cpu")):
        features, latent = runtime(backbone).run(pixels)
        for ours, theirs in zip((features, *runtime(top).run(latent)), expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=2e-3 * float(theirs.abs().max()))


@pytest.mark.parametrize("name", SHORT_NAMES)
def test_named_backbones_equal_timm_and_learn(name, tmp_path):
    size = 56 if name == "dinov2-s" else 64
    spec = default_spec(Options(backbone=name, image_size=size))
    assert_graphs_equal_timm(spec, *(path.read_bytes() for path in converted(spec)[:2]))
    learner = Learner(tmp_path, backbone=name, image_size=size)
    learner.learn(*digits(range(3), 0, 25))
    assert learner.status().replay_owed == 0
    assert learner.evaluate(*digits(range(3), 25, 45)).accuracy > 0.85


@pytest.mark.parametrize(("name", "size"), [("mobilenetv3-l", 64), ("dinov2-s", 56)])
def test_the_surveyed_flops_are_torchs(name, size):
    entry = converted(default_spec(Options(backbone=name, image_size=size)))
    batch, counted = np.zeros((1, size, size, 3), np.uint8), []
    for path in (entry.backbone, entry.top):
        with FlopCounterMode(display=False) as counter:
            batch = TorchGraph(path.read_bytes(), "cpu").run(batch)[-1]
        counted.append(counter.get_total_flops())
    assert counted == [entry.footprint().backbone_flops, entry.footprint().top_flops]


@pytest.mark.parametrize(
    "architecture",
    [
        "convnext_atto",
        "tf_efficientnet_lite0",
        "regnety_002",
        "mobilevit_xxs",
        "resnet10t",
        "deit_tiny_patch16_224",
    ],
)
@pytest.mark.slow
def test_other_architectures_convert_from_a_folder(architecture, tmp_path):
    spec = BackboneSpec(str(save_backbone(tmp_path / "weights", architecture)), 64, 2)
    assert_graphs_equal_timm(spec, *(graph.SerializeToString() for graph in convert(spec)[:2]))


@pytest.mark.parametrize("name", ["ResNet-18", "resnet18", "timm/resnet18.a1_in1k"])
def test_spellings_of_one_backbone(name):
    assert canonical(name) == "resnet-18"


def test_a_model_needs_neither_its_backbone_folder_nor_the_cache(tmp_path, train):
    weights, model = save_backbone(tmp_path / "weights", "resnet10t"), tmp_path / "model"
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "EDGE_CL_CACHE": str(tmp_path / "cache")}
    run_json(
        "learn", model, train / "0", "--label", "0", "--backbone", weights, *SMALL, env=offline
    )
    weights.rename(tmp_path / "gone")
    offline["EDGE_CL_CACHE"] = str(tmp_path / "no-cache")
    assert run_json("learn", model, train, "--backbone", weights, env=offline)["learned"] == 90
    assert not (tmp_path / "no-cache").exists()
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in model.rglob("*.*"))


def test_a_failed_download_says_how_to_bring_the_weights(tmp_path, train):
    bare = {
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "EDGE_CL_CACHE": str(tmp_path / "cache"),
    }
    message = error_of("learn", tmp_path / "model", train, env=os.environ | bare)
    assert "model.safetensors" in message
    assert "--backbone FOLDER" in message
    assert not (tmp_path / "model").exists()


def test_an_unknown_backbone_lists_the_known(tmp_path, train):
    assert "mobilenetv3-l" in error_of("learn", tmp_path / "model", train, "--backbone", "alexnot")


@pytest.mark.parametrize(("side", "stride", "kernel"), [(7, 1, 5), (7, 2, 5), (8, 2, 3), (2, 2, 5)])
def test_the_depthwise_gradient_is_torchs(side, stride, kernel):
    noise = torch.Generator().manual_seed(0)
    x, weight = (
        torch.randn(s, generator=noise) for s in ((2, 6, side, side), (6, 1, kernel, kernel))
    )
    x.requires_grad_()
    ours = conv(
        x, weight, strides=[stride] * 2, pads=[kernel // 2] * 4, dilations=[1, 1], group=6,
        kernel_shape=[kernel] * 2,
    )  # fmt: skip
    theirs = torch.nn.functional.conv2d(x, weight, None, stride, kernel // 2, 1, 6)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), x) for y in (ours, theirs)))
