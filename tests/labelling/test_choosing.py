import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge_cl.labelling.choosing import most_useful


def clusters(sizes, seed=0, width=600):
    """Features around one centre for each size, and the cluster of each row."""
    rng, member = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    noise = rng.normal(0, 0.3, (len(member), width))
    return (rng.normal(size=(len(sizes), width))[member] + noise).astype(np.float32), member


def test_picks_spread_over_what_differs_and_start_with_the_commonest():
    features, member = clusters([60, 30, 15, 8, 4])
    assert member[most_useful(features, 5)].tolist() == [0, 1, 2, 3, 4]


def test_the_likes_of_learnt_images_are_passed_over():
    features, member = clusters([60, 30, 15, 8, 4])
    picks = most_useful(features, 3, taught=features[[0, 60]])
    assert member[picks].tolist() == [2, 3, 4]


def test_doubtful_and_unknown_images_come_first():
    features, member = clusters([60, 30, 15, 8])
    sure = np.tile([0.99, 0.01], (len(member), 1))
    unsure = np.where(member[:, None] == 2, 0.5, sure)
    assert member[most_useful(features, 1, probabilities=unsure)] == 2
    familiarity = np.where(member == 3, 0.8, 1.2)
    assert member[most_useful(features, 1, probabilities=sure, familiarity=familiarity)] == 3


def test_a_model_that_is_unsure_of_everything_still_shows_where_most():
    features, member = clusters([60, 30, 15, 8])
    timid = np.where(member[:, None] == 1, 0.5, [0.55, 0.45])
    assert member[most_useful(features, 1, probabilities=timid)] == 1


@given(st.integers(0, 12), st.integers(1, 15), st.integers(1, 3), st.booleans())
def test_any_pool_is_ordered_without_repeats(rows, count, classes, all_alike):
    rng = np.random.default_rng(rows)
    features = (rng.normal(size=(rows, 40)) * (not all_alike)).astype(np.float16)
    probabilities = rng.dirichlet(np.ones(classes), rows)
    picks = most_useful(features, count, probabilities=probabilities, taught=features[:1])
    assert len(set(picks)) == len(picks) == min(rows, count)
    everything = most_useful(features, rows, probabilities=probabilities, taught=features[:1])
    assert picks.tolist() == everything[:count].tolist()
