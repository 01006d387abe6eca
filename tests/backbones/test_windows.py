from dataclasses import replace

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import digits, run_python, with_settings

from edge_cl import Learner
from edge_cl.backbones.cache import converted
from edge_cl.backbones.tracing import trace
from edge_cl.backbones.windows import window_share
from edge_cl.catalogue import BackboneSpec
from edge_cl.store.folder import ModelFolder
from edge_cl.training.top import random_windows

SPEC = BackboneSpec("mobilenetv3-l", 128, 9)


def numbered(*shape):
    return torch.arange(float(np.prod(shape))).view(shape)


@given(st.integers(1, 17), st.integers(1, 17), st.integers(0, 9))
def test_a_window_is_a_square_of_its_own_map(side, size, seed):
    maps, size = numbered(5, 2, side, side), min(size, side)
    windows = random_windows(maps, (size / side) ** 2, np.random.default_rng(seed))
    for whole, window in zip(maps, windows, strict=True):
        top, left = divmod(int(window[0, 0, 0] - whole[0, 0, 0]), side)
        assert torch.equal(window, whole[:, top : top + size, left : left + size])


@given(st.integers(5, 17), st.integers(0, 5))
def test_tokens_keep_the_leading_ones_and_a_square_of_the_rest(side, leading):
    tokens = numbered(3, leading + side**2, 2)
    as_maps = tokens[:, leading:].mT.unflatten(2, (side, side))
    ours, squares = (random_windows(x, 0.3, np.random.default_rng(0)) for x in (tokens, as_maps))
    assert torch.equal(ours, torch.cat([tokens[:, :leading], squares.flatten(2).mT], 1))


def test_a_top_with_a_fixed_size_takes_whole_latents(capfd):
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(2 * 8 * 8, 3))
    top = trace(network, torch.zeros(2, 2, 8, 8), "latent", ["embedding"])
    assert window_share(top.SerializeToString(), 224) == 1
    assert capfd.readouterr().err == ""
    assert window_share(converted(SPEC).top.read_bytes(), 224) == 0.25
    assert window_share(converted(SPEC).top.read_bytes(), 128) == 0.5625


def test_a_pooling_larger_than_the_window_does_not_crash_the_probe():
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 32, 1), torch.nn.AvgPool2d(5))
    top = trace(network, torch.zeros(2, 3, 8, 8), "latent", ["embedding"]).SerializeToString()
    code = f"from edge_cl.backbones import windows; print(windows.window_share({top}, 224))"
    assert 0 < float(run_python(code)) <= 1


def test_a_model_from_before_windows_takes_them_up(tmp_path):
    Learner(tmp_path, image_size=SPEC.image_size).learn(*digits([0, 4], 0, 10))
    folder = ModelFolder(tmp_path)
    with folder.writing():
        before = folder.open(lambda snapshot: snapshot)
        old = with_settings(before, replayed=16)
        old.facts = replace(old.facts, footprint=replace(old.facts.footprint, window_share=0))
        folder.commit(old, parent=before)
    learner = Learner(tmp_path)
    assert learner.predict(digits([4], 10, 11)[0])[0].label == "4"
    assert learner.learn(*digits([3], 0, 50)).plan["replayed"] == 32
    assert learner.status().replay_owed == 0
    assert learner.evaluate(*digits([0, 3, 4], 50, 70)).accuracy >= 0.9
