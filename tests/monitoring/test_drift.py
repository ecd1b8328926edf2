import numpy as np
import pandas as pd
import pytest

from churnflow.model.profile import ColumnProfile
from churnflow.monitoring.drift import DriftDetector
from churnflow.training.profiling import profile_columns
from tests.tables import dataset


def population(rows, random):
    """With what makes false alarms: a long tail of levels, blanks, ties and heavy tails."""
    return pd.DataFrame(
        {
            "contract": pd.Categorical(random.choice(["monthly", "yearly"], rows, p=[0.6, 0.4])),
            "town": pd.Categorical(random.zipf(1.4, rows).astype(str)),
            "spend": np.where(random.random(rows) < 0.1, np.nan, random.lognormal(4, 1, rows)),
            "calls": random.poisson(1, rows).astype(float),
            "refunds": np.where(random.random(rows) < 0.92, 0, random.uniform(5, 50, rows)),
        }
    )


def warnings(train, *chunks):
    watch = DriftDetector([ColumnProfile.of(cells) for _, cells in train.items()])
    for chunk in chunks:
        watch.see(chunk)
    return watch.warnings()


@pytest.mark.parametrize(("trained", "scored"), [(300, 3000), (3000, 30)])
@pytest.mark.integration
def test_at_most_one_fresh_sample_in_twenty_raises_any_warning(trained, scored):
    random = np.random.default_rng(0)
    alarms = [warnings(population(trained, random), population(scored, random)) for _ in range(120)]
    assert np.mean([bool(each) for each in alarms]) <= 0.05


@pytest.mark.parametrize(
    ("column", "change", "message"),
    [
        ("contract", lambda c: c.cat.rename_categories({"monthly": "M2M"}), "%): 'M2M'"),
        ("contract", lambda c: c.where(c.index % 2 == 0, "yearly"), "is distributed otherwise"),
        ("spend", lambda c: c * 100, "outside its training range"),
        ("refunds", lambda c: c * 100, "outside its training range"),
        ("spend", lambda c: c / 2, "is distributed otherwise"),
        ("calls", lambda c: c.where(c.index >= 200), "is blank in 200 of 1,000 rows"),
    ],
)
def test_a_change_is_named_with_its_column_and_rows(column, change, message):
    random = np.random.default_rng(0)
    train, later = population(3000, random), population(1000, random)
    later[column] = change(later[column])
    (warning,) = warnings(train, later[:400], later[400:])
    assert warning.startswith(f"Column {column!r}")
    assert message in warning


def test_when_everything_moves_the_worst_come_first_and_no_column_is_left_out():
    train = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 12))).add_prefix("x")
    later = train.mask(np.arange(1000)[:, None] < 50 * np.arange(1, 13))
    found = warnings(train, later)
    assert found[0].startswith("Column 'x11' is blank in 600 of 1,000 rows")
    assert found[8:] == [
        "More has drifted, in this many rows: 'x3' (200), 'x2' (150), 'x1' (100), 'x0' (50)."
    ]


def test_a_column_that_grows_with_time_may_rise_but_not_fall_or_change_its_unit():
    random = np.random.default_rng(0)
    orders = random.poisson(2, (6, 500)).cumsum(axis=0)
    panel = pd.DataFrame({"id": np.tile(range(500), 5), "month": np.repeat(range(5), 500)})
    panel["orders"], panel["tenure"] = orders[:5].ravel(), panel["id"] % 24 + panel["month"]
    panel["renewals"] = (panel["id"] % 100 + panel["month"]) // 100
    panel["lifetime_value"] = panel["id"] % 50
    panel["spend"], panel["churn"] = random.normal(size=2500), random.integers(2, size=2500)
    train, later = dataset(panel, time="month"), np.arange(500) % 24 + 5.0

    def drifted(**changes):
        watch = DriftDetector(profile_columns(train, None))
        watch.see(train.X[:500].assign(orders=orders[5] * 1.0, tenure=later).assign(**changes))
        return [warning.split("'")[1] for warning in watch.warnings()]

    assert drifted(tenure=lambda X: X["tenure"] + 6) == []
    assert drifted(tenure=lambda X: X["tenure"] * 30) == ["tenure"]
    assert drifted(lifetime_value=lambda X: X["lifetime_value"] * 2.5) == ["lifetime_value"]
    assert drifted(renewals=lambda X: X.index % 2) == []
    assert drifted(orders=0.0) == ["orders"]
    assert drifted(spend=lambda X: X["spend"] + 1) == ["spend"]


def test_without_a_history_the_name_says_whether_a_column_grows():
    names = ["Tenure", "signup_date", "customer_age", "signup_discount", "usage", "joined_offers"]
    grows = [ColumnProfile.of(pd.Series([1.0, 2.0], name=name)).grows for name in names]
    assert grows == [True] * 3 + [False] * 3
