import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score
from support import SIZE, digits

from edge_cl import Learner
from edge_cl.classifier import calibration
from edge_cl.classifier.cross_validation import OutOfFold, out_of_fold, scene_folds
from edge_cl.classifier.discriminant import Discriminant, floored_spread
from edge_cl.classifier.solving import solve
from edge_cl.classifier.statistics import Statistics


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@given(st.integers(0, 100))
def test_the_folds_are_wards_clusters(seed):
    features = normal(60, 5, seed=seed)
    standard = features / floored_spread(features.var(0))
    expected = AgglomerativeClustering(16).fit_predict(standard)
    assert adjusted_rand_score(scene_folds(features, np.arange(60) % 2), expected) == 1


@given(st.integers(0, 100))
def test_out_of_fold_scores_are_those_of_statistics_without_the_fold(seed):
    labels = np.arange(30) % 3
    features = normal(30, 50, seed=seed) + normal(3, 50)[labels]
    folds = np.random.default_rng(seed).permutation(30) % 4
    statistics = Statistics.of(features, labels)
    whole = Discriminant(statistics)
    (tested,) = out_of_fold(whole, statistics, features, labels, folds)

    rest = Statistics.of(features[folds > 0], labels[folds > 0])
    covariance = np.linalg.inv(whole.whitened(np.eye(50)))
    covariance -= whole.image_share * (statistics.scatter() - rest.scatter())
    offsets = features[folds == 0, None] - rest.means
    expected = -np.einsum("icf,fg,icg->ic", offsets, np.linalg.inv(covariance), offsets) / 2
    errors = tested.scores[folds == 0] - expected - whole.small_sample_correction(rest.counts)
    assert np.ptp(errors, axis=1).max() < 1e-2


@pytest.mark.parametrize("truth", [2, 5, 10])
def test_the_true_temperature_is_found(truth):
    rng, scores = np.random.default_rng(0), normal(3000, 5) / 4
    odds = np.exp(calibration.log_softmax(truth * scores.astype(float)))
    labels = np.array([rng.choice(5, p=row) for row in odds])
    fitted = calibration.inverse_temperature(OutOfFold(scores, labels, np.arange(3000)))
    assert fitted == pytest.approx(truth, rel=0.15)


def test_a_rare_class_is_boosted_until_a_common_one_would_lose_an_image():
    def boost(closest):
        tested = OutOfFold(np.array([[1, 0], [1, closest]]), np.zeros(2, int), np.arange(2))
        return calibration.correction_boost(tested, np.array([0, 0.4])).tolist()

    assert [boost(0), boost(0.78), boost(0.99)] == [[0, 0.4], [0, 0.2], [0, 0]]


def test_a_useless_top_has_no_share():
    labels = np.arange(500) % 5
    frozen = np.eye(5)[labels] / 2 + normal(500, 5) / 4
    assert calibration.top_share(frozen, 2 * normal(500, 5, seed=1), labels, 2000) < 0.06
    assert calibration.top_share(normal(500, 5, seed=1), frozen, labels, 2000) > 0.55


@pytest.mark.parametrize("sampled", [1, 10], ids=["whole sample", "a tenth sampled"])
def test_bursts_with_arbitrary_labels_earn_no_confidence(sampled):
    scenes = np.repeat(np.arange(40), 25)
    features, labels = normal(40, 100)[scenes] + normal(1000, 100, seed=1) / 20, scenes % 2
    sample = {"features": features[::sampled], "label": labels[::sampled]}
    readout = solve(Statistics.of(features, labels), sample, {}, None).readout
    assert readout.answer(normal(200, 100, seed=2))["probabilities"].max(1).mean() < 0.6


@pytest.mark.parametrize("method", ["frozen", "adapt", "scratch"])
def test_confidence_is_at_chance_where_the_labels_are_arbitrary(tmp_path, method):
    learner = Learner(tmp_path, method=method, image_size=None if method == "scratch" else SIZE)
    learner.learn(digits([3], 0, 80)[0], np.random.default_rng(0).permutation(80) % 2)
    assert max(p.confidence for p in learner.predict(digits([3], 80, 120)[0])) < 0.7


def test_confidence_is_high_where_the_images_decide(trained, unseen):
    assert np.mean([p.confidence for p in Learner(trained).predict(unseen)]) > 0.9
