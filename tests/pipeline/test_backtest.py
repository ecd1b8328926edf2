import numpy as np
import pandas as pd
import pytest

import churnflow
from churnflow.commands.backtest.replay import Replay
from churnflow.commands.backtest.rule import Rule
from churnflow.errors import InputError
from churnflow.metrics import auc
from tests.pipeline.gym import RECIPE, tables


def backtest_with_lists(gym, monkeypatch, **options):
    """Return the result, and by period the list and whom its rivals called."""
    period, lists = Replay.period, {}

    def watched(replay, cutoff):
        replayed = period(replay, cutoff)
        listed = pd.read_parquet(replay.job.output_of(cutoff)).drop(columns="model")
        lists[str(cutoff)] = listed, replayed.lists.calls
        return replayed

    with monkeypatch.context() as patch:
        patch.setattr(Replay, "period", watched)
        return churnflow.backtest(gym.file, **options), lists


@pytest.mark.integration
def test_a_period_is_replayed_blind_and_judged_by_a_plain_count(new_gym, workspace, monkeypatch):
    new_gym.describe(cutoffs=RECIPE["cutoffs"] | {"to": "2024-12-01"})
    result, lists = backtest_with_lists(new_gym, monkeypatch, periods=3)
    periods = result.periods.set_index("cutoff")
    assert list(periods.index) == ["2024-10-01", "2024-11-01", "2024-12-01"]
    assert periods["steps"].tolist() == ["run, score", "score", "monitor, score"]
    outcomes = churnflow.snapshot(recipe="recipe.yaml").table
    for cutoff, (listed, _) in lists.items():
        rows = listed.merge(outcomes.query("cutoff == @cutoff")[["member", "churn"]])
        churners, calls = rows["churn"][rows["call"]].sum(), rows["call"].sum()
        profit = 0.3 * churners * (400 - 15) - 15 * (calls - churners) - 2 * calls
        expected = [calls, profit, auc(rows["churn"], rows["probability"])]
        assert list(periods.loc[cutoff, ["calls", "profit", "auc"]]) == pytest.approx(expected)
    assert result.profit_low < result.profit < result.profit_high
    assert result.profit == pytest.approx(periods["profit"].sum()) == result.frozen_profit
    assert set(periods["rule"]) == {"the highest contracts_distance_current"}
    assert set(workspace.children(result.run_id)) == {*periods.index, "trend"}
    assert not workspace.client.search_registered_models()
    assert "A retained customer is worth 400" in result.html

    # From 1 December on, other members leave, join and visit.
    changed, december = tables(), pd.Timestamp("2024-12-01")
    contracts, visits = changed["contracts"], changed["visits"]
    ends_later = ~(contracts["ends"] < december) & (contracts["starts"] < december)
    contracts.loc[ends_later, "ends"] = np.roll(contracts["ends"][ends_later], 1)
    contracts.loc[contracts["starts"] >= december, "distance"] = 99
    changed["visits"] = pd.concat([visits, visits[visits["day"] >= december][::2]])
    new_gym.export(changed)
    other, its_lists = backtest_with_lists(new_gym, monkeypatch, periods=3)
    assert other.periods["auc"][2] < periods["auc"].iloc[2] - 0.1
    for cutoff, frames in lists.items():
        for frame, its in zip(frames, its_lists[cutoff], strict=True):
            pd.testing.assert_frame_equal(frame, its)


@pytest.mark.integration
def test_the_real_champion_and_history_are_left_alone(gym):
    def state():
        folders = ["churnflow-contacts", "churnflow-pipeline", "lists"]
        files = [file for name in folders for file in (gym.folder / name).rglob("*.*")]
        return {file: file.read_bytes() for file in files}

    gym.describe(cutoffs=RECIPE["cutoffs"] | {"to": "2024-11-01"})
    before = state()
    result = churnflow.backtest(gym.file, periods=1)
    assert state() == before
    assert result.periods["calls"].tolist() == [500 // 17]
    with pytest.raises(InputError, match="no version 2"):
        churnflow.promote("gym", version=2, force=True, directory=gym.folder)
    with pytest.raises(InputError, match="--periods 4 or fewer"):
        churnflow.backtest(gym.file, periods=12)


def test_the_rule_is_the_best_column_in_its_best_direction():
    random = np.random.default_rng(0)
    y = (random.random(500) < 0.2).astype(int)
    features = pd.DataFrame(
        {
            "noise": random.normal(size=500),
            "name": list(map(str, range(500))),
            "plan": np.where(random.random(500) < 0.3 + 0.3 * y, "basic", "plus"),
            "usage": np.where(y & (random.random(500) < 0.3), np.nan, random.normal(-y)),
        }
    )
    rule = Rule.best(features, y)
    assert (rule.column, rule.direction, rule.blanks_first) == ("usage", -1, True)
    assert Rule.best(features.drop(columns="usage"), y).column == "plan"

    features["fee"] = random.lognormal(3, 2, 500)
    assert Rule.best(features[["plan", "fee"]], y).column == "plan"
    assert (
        str(Rule.best(features[["plan", "fee"]], y * features["fee"].to_numpy()))
        == "the highest fee"
    )
