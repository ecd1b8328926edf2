import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

from churnflow.learners import MultinomialLogit
from churnflow.learners.blocks import BlockLogit
from churnflow.learners.linear.encoding import LogitEncoding
from churnflow.learners.stepwise import ForwardStepwise, _ForwardSearch, select_forward
from tests.reference import each_case, reference


def aic(X, y, n_terms):
    shares = MultinomialLogit(ridge=0).fit(X, y).predict_proba(X)
    return 2 * log_loss(y, shares, normalize=False) + 2 * n_terms * (shares.shape[1] - 1)


def path(X, y):
    """The columns as they entered, and the AIC of the intercept alone and after each entry."""
    estimator = ForwardStepwise()
    table, labels = estimator._learn(X, y)
    design = LogitEncoding.learn(table, estimator.levels_, clip=False).design(table)
    search = _ForwardSearch(design, labels)
    aics = [search.model.aic]
    while (best := search.best_extension()) and best.aic < aics[-1]:
        search.accept(best)
        aics.append(best.aic)
    order = search.model.features
    assert not order or select_forward(design, labels, range(table.shape[1])) == order
    assert not order or estimator.fit(X, y).selected_.tolist() == sorted(order)
    return order, aics


@each_case("logit", "stepwise")
def test_the_path_matches_the_reference(case):
    X, expected = np.array(case["input"]["X"]), case["expected"]
    model = ForwardStepwise().fit(X, case["input"]["y"])
    order, aics = path(X, case["input"]["y"])
    assert order == expected["order"]
    assert_allclose(aics, expected["aic_path"], **reference("logit")["tolerance"])
    assert model.transform(X).shape == (len(X), max(1, len(expected["order"])))


@pytest.mark.integration
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_shortlist_follows_the_exhaustive_path(n_classes):
    random = np.random.default_rng(n_classes)
    X = random.normal(size=(4000, 13)) + random.normal(size=(4000, 1))
    slopes = random.normal(0, 0.3, (13, n_classes)) * (np.arange(13) < 7)[:, None]
    y = (X @ slopes + random.gumbel(size=(4000, n_classes))).argmax(axis=1)
    order = path(X, y)[0]
    assert len(order) >= 4
    for step, entered in enumerate(order[:4]):
        rest = set(range(13)) - set(order[:step])
        assert entered == min(rest, key=lambda new: aic(X[:, [*order[:step], new]], y, step + 2))


def test_a_category_enters_whole_and_a_copy_never():
    random = np.random.default_rng(0)
    plan, age = random.integers(4, size=900), random.normal(size=900)
    y = np.digitize(2 * (plan % 2) + age / 2 + random.logistic(size=900), [0, 2])
    X = pd.DataFrame({"age": age, "plan": pd.Categorical(plan), "empty": np.nan})
    X = X.assign(months=12 * X["age"] + 3, tariff=X["plan"])
    model = ForwardStepwise().fit(X, y)
    selected, (order, aics) = model.transform(X), path(X, y)
    assert [X.dtypes.iloc[position].name for position in order] == ["category", "float64"]
    assert aics[-1] == pytest.approx(aic(selected, y, n_terms=5), abs=0.01)
    pd.testing.assert_frame_equal(selected, X.iloc[:, sorted(order)])


def test_constant_columns_still_leave_one():
    assert ForwardStepwise().fit_transform(np.ones((20, 3)), [0, 1] * 10).shape == (20, 1)


def test_blocks_are_combined_with_the_first_and_the_useful_one_is_chosen():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(900, 7)), columns=list("abcdefg"))
    y = (X[["a", "e", "g"]].to_numpy() * 2 + random.gumbel(size=(900, 3))).argmax(axis=1)
    blocks = {"general": ["a", "b"], "order": ["c", "d"], "duration": ["e", "f"]}
    model = BlockLogit(blocks).fit(X, y)
    table = pd.DataFrame(model.combinations_).set_index("blocks")
    assert table.index.tolist() == [
        "general",
        "general + order",
        "general + duration",
        "general + order + duration",
    ]
    assert table.columns.tolist() == ["features", "wpcc", "pcc", "auc"]
    assert model.chosen_ == table["wpcc"].idxmax()
    assert table.loc[model.chosen_, "auc"] > table.loc["general + order", "auc"] + 0.05
    assert model.score(X.assign(g=0), y) == model.score(X, y) > 0.6
