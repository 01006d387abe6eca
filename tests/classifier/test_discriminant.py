import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from edge_cl.classifier.discriminant import Discriminant
from edge_cl.classifier.factors import Factors
from edge_cl.classifier.statistics import Statistics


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
    rest = gathered(features, labels)
    rest.remove(features[50:], labels[50:])
    never = gathered(features[:50], labels[:50])
    assert np.allclose(rest.scatter(), never.scatter(), atol=5e-3)
    assert np.allclose(rest.means, never.means, atol=1e-3)


def assert_alike(one, other):
    assert np.allclose(one.tallies, other.tallies, rtol=1e-4)
    assert np.allclose(one.means, other.means, atol=1e-3)
    assert np.allclose(one.scatter(), other.scatter(), atol=2e-2)


@given(st.integers(3, 50), st.integers(51, 57))
def test_two_devices_less_what_they_share_equal_one(shared, first_end):
    features, labels = blobs(60, 20)
    total = gathered(features, labels, [slice(first_end)])
    total.absorb(gathered(features, labels, [slice(shared), slice(first_end, None)]), np.arange(3))
    total.absorb(gathered(features, labels, [slice(shared)]), np.arange(3), -1)
    assert_alike(total, gathered(features, labels))


def test_joining_classes_equals_having_taught_them_as_one():
    features, labels = blobs(60, 20)
    joined, new_ids = gathered(features, labels), np.array([1, 0, 1])
    joined.regroup(new_ids)
    assert_alike(joined, gathered(features, new_ids[labels]))


def test_a_dropped_class_leaves_a_scatter_from_which_the_rest_can_go():
    features, labels = blobs(30, 40)
    statistics, kept = gathered(features, labels), np.flatnonzero(labels < 2)[2:]
    statistics.regroup(np.array([0, 1, -1]))
    statistics.remove(features[kept], labels[kept])
    assert np.linalg.eigvalsh(statistics.scatter()).min() > -0.01


@pytest.mark.parametrize("width", [3, 256, 700])
def test_block_elimination_equals_lapack(width):
    rng = np.random.default_rng(0)
    samples, targets = rng.normal(size=(width // 2 + 1, width)), rng.normal(size=(width, 4))
    matrix = samples.T @ samples / len(samples) + 0.01 * np.eye(width)
    holder, exact = Statistics(width), np.linalg.solve(matrix, targets)
    holder.replace_scatter(matrix)
    factors = Factors(holder.strips)
    assert np.abs(factors.solve(targets) - exact).max() < 1e-3 * np.abs(exact).max()
    factors.halve()
    assert np.abs(factors.solve(targets) - exact).max() < 1e-2 * np.abs(exact).max()


def test_without_shrinkage_it_is_ordinary_discriminant_analysis(monkeypatch):
    monkeypatch.setattr("edge_cl.classifier.discriminant.LEAST_SHRINKAGE", 0.001)
    features, labels = blobs(3000, 10)
    ours = Discriminant(gathered(features, labels)).linear.scores(features).argmax(1)
    assert (
        ours == LinearDiscriminantAnalysis().fit(features, labels).predict(features)
    ).mean() > 0.99


def test_a_class_of_five_holds_its_own_beside_classes_of_hundreds():
    rng = np.random.default_rng(0)
    centres, labels = rng.normal(size=(3, 400)) / 4, np.repeat(np.arange(3), [300, 300, 5])
    taught, asked = (
        centres[n] + rng.normal(size=(len(n), 400)) for n in (labels, np.arange(600) % 3)
    )
    answers = (
        Discriminant(gathered(taught.astype(np.float32), labels)).linear.scores(asked).argmax(1)
    )
    assert min((answers[n::3] == n).mean() for n in range(3)) > 0.75


def test_one_image_a_class_and_constant_features_are_enough():
    features, labels = blobs(3, 20)
    features[:, :15] = 7
    assert Discriminant(gathered(features, labels)).linear.scores(features).argmax(1).tolist() == [
        0,
        1,
        2,
    ]
