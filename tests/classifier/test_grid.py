"""The grid of features, which says where things are."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import SIZE, digits

from edge_cl import Learner
from edge_cl.classifier.statistics import Statistics
from edge_cl.classifier.validation import validate


@given(st.sampled_from([0, 5, 256, 300]), st.integers(1, 39))
def test_each_block_has_its_own_scatter_through_adding_merging_and_subtracting(grid, cut):
    features = np.random.default_rng(cut).normal(size=(50, 600)).astype(np.float32)
    labels, first, second = np.arange(50) % 3, Statistics(600, 0, grid), Statistics(600, 0, grid)
    first.add(features[:cut], labels[:cut])
    second.add(features[cut:], labels[cut:])
    first.absorb(second, np.arange(3))
    first.remove(features[40:], labels[40:])
    stored = Statistics.from_arrays(first.to_arrays())
    assert [span.stop for span in stored.spans] == [grid, 600][not grid :]
    for span in stored.spans:
        expected = Statistics.of(features[:40, span], labels[:40]).scatter()
        assert np.allclose(stored.block(span).scatter(), expected, atol=5e-3)


@pytest.mark.parametrize("sampled", [1, 2], ids=["whole sample", "half sampled"])
@pytest.mark.parametrize(("telling", "least", "most"), [(0, 0.7, 1), (1, 0, 0.2)])
def test_the_block_that_tells_the_classes_apart_gets_the_say(telling, least, most, sampled):
    rng, labels = np.random.default_rng(0), np.arange(300) % 5
    features = rng.normal(size=(300, 2, 60)).astype(np.float32)
    features[:, telling] += rng.normal(size=(5, 60))[labels] / 2
    statistics, features = Statistics(120, 0, 60), features.reshape(300, 120)
    statistics.add(features, labels)
    sample = {"features": features[::sampled], "label": labels[::sampled]}
    assert least <= validate(statistics, sample).grid_share <= most


def placed(start, stop):
    """Any digit, labelled by the cell in the middle of the picture where it lies."""
    pictures, labels = [], []
    for index, scan in enumerate(digits(range(10), start, stop)[0]):
        left, top = (8, 8, 32, 32)[index % 4], (8, 32)[index % 2]
        picture = Image.new("L", (SIZE, SIZE), 255)
        picture.paste(Image.fromarray(scan).resize((24, 24)), (left, top))
        pictures.append(picture)
        labels.append(f"{left} {top}")
    return pictures, labels


def test_position_is_learnt_from_three_images_a_class(tmp_path):
    learner, (pictures, labels) = Learner(tmp_path, method="frozen", image_size=SIZE), placed(0, 2)
    learner.learn(pictures[:12], labels[:12])
    assert learner.evaluate(*placed(2, 12)).accuracy >= 0.99
