"""The champion's trend and a backtest's periods, as MLflow stores them."""

import json

import numpy as np
import pandas as pd
import pytest

from churnflow.tracking.follow_ups import log_follow_up
from churnflow.tracking.registry import Registry
from churnflow.tracking.runs import tracked_run
from churnflow.tracking.trends import log_backtest, save_trend
from churnflow.tracking.views import VIEW_TAG
from tests.tracking.follow_ups import follow_up, train

pytestmark = pytest.mark.integration


def runs_shown(workspace, link):
    experiment = link.partition("/experiments/")[2].partition("/")[0]
    key = link.partition("viewStateShareKey=")[2].partition("&")[0]
    view = json.loads(workspace.client.get_experiment(experiment).tags[VIEW_TAG + key])
    return workspace.client.search_runs([experiment], json.loads(view["state"])["searchFilter"])


def line(workspace, link, metric):
    """The points that the link draws, by day."""
    (run,) = runs_shown(workspace, link)
    points = workspace.client.get_metric_history(run.info.run_id, metric)
    days = (str(pd.Timestamp(point.timestamp, unit="ms").date()) for point in points)
    return dict(zip(days, (point.value for point in points), strict=True))


def registered(name, *, champion=True):
    """The id of a new version's logged model."""
    with tracked_run("run", "table", None) as run:
        model_id = run.client.create_logged_model(run.experiment_id).model_id
        version = Registry(run.client, name).register(model_id, run.id)
        if champion:
            run.client.set_registered_model_alias(name, "champion", str(version))
    return model_id


def followed(model_id, period, auc, **more):
    """The views, after a follow-up with these figures."""
    with tracked_run("monitor", "list.csv", None) as run:
        name = log_follow_up(run, model_id, {"realised/auc": auc, **more}, {"period": period})
        return save_trend(run, name) if name else {}


def test_monitor_logs_its_period_and_version_and_links_to_the_trend(workspace):
    trained = train("crm")
    march, april = follow_up("models:/crm/1", 3), follow_up("models:/crm/1", 4, control=0.4)
    tags = workspace.client.get_run(april.run_id).data.tags
    assert (tags["period"], tags["model_name"], tags["model_version"]) == ("2025-04-01", "crm", "1")
    assert march.link == april.link
    assert april.link in repr(april)
    for metric in ("auc", "churn_rate"):
        figures = {"2025-03-01": march.realised[metric], "2025-04-01": april.realised[metric]}
        assert line(workspace, april.link, metric) == figures
    assert line(workspace, april.link, "campaign_profit") == {
        "2025-04-01": april.campaign["profit"]
    }

    model = workspace.client.get_logged_model(trained.model_uri.removeprefix("models:/"))
    assert json.loads(model.tags["mlflow.modelVersions"]) == [{"name": "crm", "version": "1"}]
    assert f"AUC {trained.test['auc']:.3f}" in model.tags["mlflow.note.content"]
    assert all(metric.dataset_name for metric in model.metrics if metric.key.startswith("test/"))


def test_each_period_has_one_point_in_its_place_and_only_from_a_champion(workspace):
    first, other = registered('Ann\'s "model"'), registered("other")
    followed(first, "2025-03-01", 0.3)
    followed(first, "2025-01-01", 0.9)
    corrected = followed(first, "2025-01-01", 0.1)
    others = followed(other, "2025-02-01", 0.7)
    assert not followed(registered('Ann\'s "model"', champion=False), "2025-03-01", 0.8)
    second = registered('Ann\'s "model"')
    followed(second, "2025-02-01", 0.2, **{"campaign/profit": 50})
    views = followed(second, "2025-02-01", 0.6)  # a trial list

    assert views == corrected
    months = ["2025-01-01", "2025-02-01", "2025-03-01"]
    assert list(line(workspace, views["trend"], "auc").items()) == list(
        zip(months, [0.1, 0.2, 0.3], strict=True)
    )
    assert list(line(workspace, views["trend"], "version").values()) == [1, 3, 1]
    assert (
        sorted(run.data.tags["period"] for run in runs_shown(workspace, views["periods"])) == months
    )
    assert line(workspace, others["trend"], "auc") == {"2025-02-01": 0.7}


def test_numbered_periods_are_in_order(workspace):
    model = registered("crm")
    followed(model, "10", 0.7)
    (trend,) = runs_shown(workspace, followed(model, "9", 0.6)["trend"])
    for metric, values in {"period": [9, 10], "auc": [0.6, 0.7]}.items():
        points = workspace.client.get_metric_history(trend.info.run_id, metric)
        assert [point.value for point in points] == values


def test_a_backtests_periods_are_runs_and_lines(workspace):
    periods = pd.DataFrame({"cutoff": ["2025-01-01", "2025-02-01"], "version": [None, 1]})
    periods = periods.assign(auc=[np.nan, 0.7], profit=[0, 20], baseline_profit=[5, 6])
    with tracked_run("backtest", "crm", None) as run:
        views = log_backtest(run, periods)
    shown = {
        each.info.run_name: each.data.metrics for each in runs_shown(workspace, views["periods"])
    }
    assert shown == {
        "2025-01-01": {"profit": 0, "baseline_profit": 5},
        "2025-02-01": {"version": 1, "auc": 0.7, "profit": 20, "baseline_profit": 6},
    }
    assert line(workspace, views["trend"], "auc") == {"2025-02-01": 0.7}
    assert line(workspace, views["trend"], "baseline_profit") == {"2025-01-01": 5, "2025-02-01": 6}
