"""A task from another package is trained, gated, stored and scored with no edit to churnflow."""

import mlflow
import numpy as np
import pandas as pd
import pytest

import churnflow
from churnflow.errors import InputError
from churnflow.learners.kinds import KINDS
from churnflow.model.outputs import OUTPUTS
from churnflow.tasks import TASKS, add_task
from tests.tasks.toy_spend import Ridge, Spend

pytestmark = pytest.mark.integration

RUN = {"target": "spend", "id": "id", "task": "toy_spend", "name": "shop", "trials": 2, "jobs": 1}
CHAMPION = "models:/shop@champion"


def shop(seed, rows=1000):
    """Visits and income each explain a quarter of the variance."""
    random = np.random.default_rng(seed)
    visits, income, age, luck = random.normal(size=(4, rows)).round(3)
    spend = 100 + 10 * visits + 10 * income + 14 * luck
    ids = [f"{seed}-{number}" for number in range(rows)]
    columns = {"id": ids, "visits": visits, "income": income, "age": age, "spend": spend.round(2)}
    return pd.DataFrame(columns)


@pytest.fixture
def spend_task(workspace):
    add_task(Spend(), {"toy_ridge": Ridge})
    yield
    TASKS.pop("toy_spend"), OUTPUTS.pop("toy_spend", None), KINDS.pop("toy_ridge")


def test_a_regression_is_trained_gated_stored_and_scored(workspace, spend_task):
    past, today = shop(0), shop(1).drop(columns="spend")
    first = churnflow.run(past, drop="income", **RUN)
    better = churnflow.run(past, **RUN)
    worse = churnflow.run(past, drop="visits", **RUN)
    assert [each.promoted for each in (first, better, worse)] == [True, True, False]
    assert better.test["r2_low"] < 0.5 < better.test["r2_high"]
    assert first.test["r2_low"] < 0.25 < first.test["r2_high"]

    churnflow.score(today, model=CHAMPION, top=20, reasons=1, output="list.csv")
    listed = pd.read_csv("list.csv").merge(today)
    assert listed["rank"].tolist() == list(range(1, 21))
    assert listed["expected_spend"].is_monotonic_decreasing
    assert (listed["visits"] + listed["income"]).min() > 2
    assert listed["reason_1"].str.contains("visits|income", case=False).all()

    served = mlflow.pyfunc.load_model(CHAMPION).predict(today).set_index("id")["expected_spend"]
    np.testing.assert_allclose(served[listed["id"]], listed["expected_spend"], rtol=1e-5)

    with pytest.raises(InputError, match="cannot be monitored"):
        churnflow.monitor("list.csv", shop(1), model=CHAMPION)
    del OUTPUTS["toy_spend"]
    with pytest.raises(InputError, match="import the package that adds the task"):
        churnflow.score(today, model=CHAMPION, output="again.csv")


def test_the_audit_and_the_gate_guard_it_too(workspace, spend_task):
    table = shop(0)
    with pytest.raises(InputError, match=r"leak found.*'invoiced'"):
        churnflow.run(table.assign(invoiced=(1.2 * table["spend"]).round(1)), **RUN)
    noise = churnflow.run(table, drop="visits,income", **RUN)
    assert not noise.promoted
    assert noise.verdict.startswith("Do not rely")
