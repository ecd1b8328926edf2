import numpy as np
import pytest
from scipy.special import softmax

from churnflow.evaluation.scoring import ScoredRows
from churnflow.options.promote import GateOptions
from churnflow.target import Target
from churnflow.tasks import CHURN, NEXT_PRODUCT
from churnflow.training import decisions

BETTER, NOT_WORSE = GateOptions(), GateOptions(policy="not-worse", margin=0.03)


def scores(y, random, separation):
    return separation * y + random.normal(size=len(y))


def against_chance(y, own, task=CHURN):
    return decisions.against_chance(task, ScoredRows(Target(y), own, y.mean()))


def against_champion(y, own, champion, options):
    return decisions.against_champion(
        CHURN, ScoredRows(Target(y), own, y.mean()), champion, options
    )


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_few_gates_pass_a_model_with_no_signal_or_no_edge(random):
    y = np.arange(400) % 10 == 0
    no_signal = [against_chance(y, scores(y, random, 0)).passed for _ in range(1000)]
    no_edge = [
        against_champion(y, scores(y, random, 1), scores(y, random, 1), BETTER).passed
        for _ in range(1000)
    ]
    assert 0.02 < np.mean(no_signal) <= 0.07
    assert 0.02 < np.mean(no_edge) <= 0.07


def test_favouring_the_rarest_class_blindly_does_not_beat_chance(random):
    y = random.choice(3, 3000, p=[0.7, 0.2, 0.1])
    blind = softmax(random.normal(size=(3000, 3)) + np.array([0, 0, 3]), axis=1)
    decision = against_chance(y, blind, NEXT_PRODUCT)
    assert decision.figures["wpcc"] > 1 / 3
    assert not decision.passed


def test_not_worse_lets_an_equal_through_but_not_a_worse_one_or_a_copy(random):
    y = np.arange(20_000) % 4 == 0
    champion, equal, worse = (scores(y, random, each) for each in (1, 1, 0.7))
    assert not against_champion(y, equal, champion, BETTER).passed
    assert against_champion(y, equal, champion, NOT_WORSE).passed
    assert not against_champion(y, worse, champion, NOT_WORSE).passed
    assert not against_champion(y, champion.copy(), champion, NOT_WORSE).passed
