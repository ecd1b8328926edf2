import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_circles

from churnflow.learners.svm import RadialSVM


@pytest.mark.parametrize("grid", [pytest.param("full", marks=pytest.mark.integration), "light"])
def test_the_search_finds_a_kernel_that_bends(grid):
    X, y = make_circles(400, noise=0.1, factor=0.4, random_state=0)
    model = RadialSVM(max_rows=100, grid=grid).fit(X[:200] * [1, 1000], y[:200])
    assert model.score(X[200:] * [1, 1000], y[200:]) > 0.95
    assert "left out" in model.notes_[0]
    assert "sample of 100 of" in model.notes_[1]


def test_a_wide_table_is_clipped_in_place_of_emptied():
    X, y = make_blobs(210, 150, centers=3, random_state=0)
    model = RadialSVM(grid="light").fit(X, y)
    (note,) = model.notes_
    assert "clipped" in note
    assert model.score(np.tile(X, (11, 1)), np.tile(y, 11)) == 1  # more than one chunk


def test_the_sample_keeps_a_rare_class():
    X, y = make_blobs([1000, 1000, 6], centers=[[0, 0], [9, 9], [0, 9]], random_state=0)
    shares = RadialSVM(max_rows=60, grid="light").fit(X, y).predict_proba(X)
    assert shares[y == 2, 2].min() > shares[y != 2, 2].mean()
