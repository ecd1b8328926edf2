import numpy as np
import pytest

from churnflow.errors import InputError
from churnflow.metrics import auc
from churnflow.stats.bootstrap import bootstrap_interval
from churnflow.stats.paired import holdout_influence

Y = np.arange(600) < 150
SCORE = Y + np.random.default_rng(0).normal(size=600)


@pytest.mark.parametrize("copies", [1, 4])
def test_the_interval_of_an_auc_is_near_delongs(copies):
    y, score = Y.repeat(copies), SCORE.repeat(copies)
    groups = np.arange(600).repeat(copies) if copies > 1 else None
    interval = bootstrap_interval(lambda rows: auc(y[rows], score[rows]), y, groups)
    assert interval == pytest.approx(holdout_influence("auc", Y, SCORE).interval(), abs=0.01)


@pytest.mark.parametrize("groups", [None, np.arange(600) // 3])
def test_no_draw_loses_the_churners(groups):
    y = np.arange(600) == 17
    assert bootstrap_interval(lambda rows: y[rows].sum(), y, groups) == (1, 1)


def test_groups_are_drawn_whole():
    balance = np.tile([1, -1], 300)
    assert bootstrap_interval(lambda rows: balance[rows].sum(), Y, np.arange(600) // 2) == (0, 0)


def test_the_seed_decides_the_interval():
    first, again, other = (bootstrap_interval(np.mean, Y, draws=20, seed=s) for s in (1, 1, 2))
    assert first == again != other


def test_an_undefined_statistic_is_refused():
    with pytest.raises(InputError, match="statistic is NaN"):
        bootstrap_interval(lambda rows: np.nan, Y, draws=5)
