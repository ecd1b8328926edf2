import pytest

import churnflow
from churnflow.errors import InputError
from tests.tables import churners, offers, shoppers

QUICK = {"id": "id", "families": "LR", "trials": 0, "jobs": 1}


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (churners, {"task": "chrun"}, "--task takes churn, next_product, .*'churn'"),
        (churners, {"task": "uplift"}, "Name it in --treatment"),
        (offers, {"task": "churn", "treatment": "offer"}, "--treatment is for uplift"),
        (shoppers, {"task": "churn", "target": "bought"}, "has 3 classes"),
    ],
)
def test_a_task_that_does_not_suit_the_table_is_refused(workspace, table, options, message):
    with pytest.raises(InputError, match=message):
        churnflow.run(table(600), **QUICK | {"target": "churn"} | options)


@pytest.mark.integration
def test_two_classes_can_be_two_products(workspace):
    table = shoppers(900).query("bought != 'tv'")
    trained = churnflow.run(table, target="bought", task="next_product", **QUICK)
    listed = churnflow.score(table, model=trained.model_uri).table.merge(table, on="id")
    assert set(listed["prediction"]) == {"fridge", "oven"}
    assert (listed["prediction"] == listed["bought"]).mean() > 0.6
    assert "call" not in listed
