import numpy as np
import pytest
from scipy import stats

from edge_cl.benchmark.metrics import cl_scores, interval, summarise


def test_a_worked_matrix():
    figures = summarise(np.array([(0.9, 0.1, 0), (0.6, 0.8, 0.2), (0.5, 0.4, 0.7)]))
    assert list(figures.values()) == pytest.approx([8 / 15, 32 / 45, 4 / 15, 0.4, -11 / 30, 0.1])


def test_rows_that_were_not_measured_give_no_figure():
    figures = summarise(np.array([(np.nan, np.nan), (0.5, 0.7)]))
    assert figures.pop("accuracy") == pytest.approx(0.6)
    assert set(figures.values()) == {None}


@pytest.mark.parametrize("runs", [2, 3, 5, 15, 200])
def test_intervals_are_students(runs):
    values = list(range(1, runs + 1))
    assert interval(values)[1] == pytest.approx(
        stats.t.ppf(0.975, runs - 1) * stats.sem(values), rel=1e-4
    )


def test_the_cl_score_is_relative_to_the_field():
    accurate = {"test": [0.9], "validation": [0.8], "time": [90], "ram": [5, 9], "disk": [1, 1]}
    cheap = {"test": [0.5], "validation": [0.4], "time": [10], "ram": [6, 7], "disk": [1, 1]}
    assert cl_scores([accurate, cheap]) == pytest.approx(
        [0.4 + 0.0625 + 0.125, 0.15 + 0.0625 + 0.125]
    )
