"""When the top trains, and for how long."""

import numpy as np
import pytest
import torch
from support import SIZE, digits

from edge_cl import Learner
from edge_cl.backbones.torch_graph import TorchGraph
from edge_cl.store.snapshot import Snapshot
from edge_cl.training import top
from edge_cl.training.data_parallel import DataParallel


@pytest.fixture
def batches(monkeypatch):
    """The labels of each step's new images."""
    seen, learn = [], top.TopTrainer.learn

    def noting(trainer, samples):
        seen.append(samples["label"])
        learn(trainer, samples)

    monkeypatch.setattr(top.TopTrainer, "learn", noting)
    return seen


def teach(folder, images, labels, **options):
    Learner(folder, image_size=SIZE, **options).learn(images, labels, order="given")


def test_a_lesson_in_class_order_is_trained_on_shuffled(tmp_path, batches):
    teach(tmp_path, *digits([0, 1, 2], 0, 34))
    assert 2 in np.concatenate(batches[:2])


def test_a_hard_lesson_gets_more_steps_than_an_easy_one(tmp_path, batches):
    scans, labels = digits([0, 1], 0, 70)
    teach(tmp_path / "easy", [*scans[:70], *(255 - scan for scan in scans[70:])], labels)
    easy = len(batches)
    teach(tmp_path / "hard", scans, np.arange(140) % 5)
    assert len(batches) - easy > 1.3 * easy


def test_images_that_win_no_slot_still_get_a_step(tmp_path, batches):
    Learner(tmp_path, image_size=SIZE, buffer=4).learn(*digits([0, 1], 0, 64))
    assert sum(map(len, batches)) >= 100


def test_a_long_stream_is_held_to_the_pretrained_weights(tmp_path, monkeypatch):
    def drift(folder):
        teach(folder, *digits([3, 8], 0, 32))
        state = Snapshot.from_manifest(folder / "manifest.json")
        ours = TorchGraph(state.read("top"), "cpu").dense_weights()
        pretrained = TorchGraph(state.read("backbone"), "cpu").constants
        return sum(float((ours[name] - pretrained[name]).norm()) for name in ours)

    free = drift(tmp_path / "short")
    monkeypatch.setattr(top, "ANCHORING_STEPS", (0, 1))
    monkeypatch.setattr(top, "ANCHORING", 0.7)
    assert drift(tmp_path / "long") < free / 2


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("rows", [1, 7])
def test_threads_give_the_gradients_of_one_pass(threads, rows):
    torch.manual_seed(0)
    layer, inputs, upstream = torch.nn.Linear(4, 3), torch.randn(rows, 4), torch.randn(rows, 3)
    weights = list(layer.parameters())
    shared = torch.autograd.grad(DataParallel(layer, weights, threads)(inputs), weights, upstream)
    torch.testing.assert_close(shared, torch.autograd.grad(layer(inputs), weights, upstream))
