import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from edge_cl.methods.calibration import branch_weights, log_softmax
from edge_cl.methods.discriminant import Statistics, _solve_in_place


def blobs(images, width, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(images) % 3
    mixing = np.eye(width) + rng.normal(size=(width, width)) / width**0.5 / 2
    features = rng.normal(size=(images, width)) @ mixing + rng.normal(size=(3, width))[labels] / 2
    return (100 + features).astype(np.float32), labels


def gathered(features, labels, batches=(slice(None),)):
    statistics = Statistics(features.shape[1])
    for batch in batches:
        statistics.add(features[batch], labels[batch])
    return statistics


@given(st.integers(1, 40), st.sampled_from([5, 256, 300]))
def test_any_batching_gives_the_textbook_statistics(batches, width):
    features, labels = blobs(40, width)
    order = np.array_split(np.random.default_rng(batches).permutation(40), batches)
    statistics = gathered(features, labels, order)
    means = np.stack([features[labels == n].mean(0, dtype=float) for n in range(3)])
    deviations = features - means[labels]
    assert np.allclose(statistics.means, means, atol=1e-3)
    assert np.allclose(statistics.scatter(), deviations.T @ deviations, atol=5e-3)


def test_subtracting_equals_never_adding():
    features, labels = blobs(60, 300)
    rest = gathered(features, labels).without(features[50:], labels[50:])
    never = gathered(features[:50], labels[:50])
    assert np.allclose(rest.scatter(), never.scatter(), atol=5e-3)
    assert np.allclose(rest.means, never.means, atol=1e-3)


@pytest.mark.parametrize("width", [3, 256, 700])
def test_block_elimination_equals_lapack(width):
    rng = np.random.default_rng(0)
    samples, targets = rng.normal(size=(width // 2 + 1, width)), rng.normal(size=(width, 4))
    matrix = samples.T @ samples / len(samples) + 0.01 * np.eye(width)
    solved = _solve_in_place(matrix.astype(np.float32), targets.astype(np.float32))
    exact = np.linalg.solve(matrix, targets)
    assert np.abs(solved - exact).max() < 1e-3 * np.abs(exact).max()


def test_with_much_data_it_is_ordinary_discriminant_analysis():
    features, labels = blobs(3000, 10)
    ours = gathered(features, labels).solve().scores(features).argmax(1)
    assert (
        ours == LinearDiscriminantAnalysis().fit(features, labels).predict(features)
    ).mean() > 0.99


def test_one_image_a_class_and_constant_features_are_enough():
    features, labels = blobs(3, 20)
    features[:, :15] = 7
    assert gathered(features, labels).solve().scores(features).argmax(1).tolist() == [0, 1, 2]


def test_calibration_finds_the_true_sharpness_and_drops_a_useless_branch():
    rng = np.random.default_rng(0)
    useful, noise = rng.normal(size=(2, 2000, 5)) / 2
    labels = np.array([rng.choice(5, p=row) for row in np.exp(log_softmax(3 * useful))])
    assert branch_weights([useful, noise], labels, 2000) == pytest.approx([3, 0], abs=0.35)
