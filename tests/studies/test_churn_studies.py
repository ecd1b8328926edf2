import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from churnflow.errors import InputError
from churnflow.evaluation.runner import Resources
from churnflow.metrics import error_rate, lift
from churnflow.options.config import resolve
from churnflow.options.studies import CubeOptions, LearnersOptions, UndersamplingOptions
from churnflow.stats import combined_f_test, cv_auc_test, delong_test, holm
from churnflow.studies import cube, learners, undersampling
from churnflow.studies.plan import plan_study
from churnflow.tasks import CHURN
from tests.tables import churners, dataset, shoppers
from tests.workspace import PROJECT

OPTIONS = {undersampling: UndersamplingOptions, cube: CubeOptions, learners: LearnersOptions}


def run(study, frame, config=None, test=None, **given):
    options = resolve(OPTIONS[study], {"data": "table", "trees": 20} | given, config)
    data = dataset(frame)
    CHURN.check_tables(data, test, options.base_rate, options.seed)
    return study.study(plan_study(CHURN, data, options, Resources(), test), options)


def table(result, key):
    return next(t for section in result.content.sections for t in section.tables if t.key == key)


@pytest.fixture(scope="module")
def sampled():
    return run(undersampling, churners(3000), rates="0.05,0.5,0.95")


def test_rates_below_the_original_are_skipped(sampled):
    assert list(table(sampled, "table_4").frame) == ["Metric", "Original", "50%", "95%"]
    assert len(sampled.folds) == 6 * 10


def test_a_fold_is_measured_at_the_unsampled_churn_rate_of_its_training_half(sampled):
    y, predictions = sampled.comparison.dataset.y, sampled.comparison.predictions["RF 50%"]
    tested, score = predictions.folds[3].tested, predictions.results[3].scores
    row = sampled.folds.query("name == 'RF 50%'").iloc[3]
    assert row["auc"] == pytest.approx(roc_auc_score(y[tested], score))
    assert row["lift"] == lift(y[tested], score, y[~tested].mean())
    assert row["error"] == error_rate(y[tested], score, y[~tested].mean())


def test_the_significance_tables_hold_the_public_tests(sampled):
    comparison, row = sampled.comparison, sampled.tests.iloc[2]
    a, b = (comparison.predictions[row[side]] for side in "ab")
    y, numbers = comparison.dataset.y, comparison.folds.numbers
    assert row["auc_p"] == pytest.approx(cv_auc_test(y, a.by_row(), b.by_row(), numbers).pvalue)
    over_all = holm(sampled.tests["auc_p"])
    planned = {frozenset(pair) for pair in comparison.planned}
    is_planned = np.array([{*pair} in planned for pair in sampled.tests[["a", "b"]].to_numpy()])
    over_all[is_planned] = np.minimum(
        over_all[is_planned], holm(sampled.tests["auc_p"][is_planned])
    )
    np.testing.assert_allclose(sampled.tests["auc_p_holm"], over_all)
    errors = sampled.folds.pivot_table("error", ["repeat", "fold"], "name")
    differences = (errors[a.name] - errors[b.name]).to_numpy().reshape(5, 2)
    assert row["error_p"] == pytest.approx(combined_f_test(differences).pvalue)
    first = delong_test(y[a.folds[0].tested], a.results[0].scores, b.results[0].scores)
    logged = comparison.fold_tests.query("a == @a.name and b == @b.name").iloc[0]
    assert logged["z"] == pytest.approx(first.statistic, rel=1e-4)


def test_starving_a_model_of_stayers_is_marked_and_called_worse(sampled):
    assert sampled.verdict.startswith("Under-sampling is not shown to help.")
    assert "significantly worse at 95%" in sampled.verdict
    marks = table(sampled, "table_5").marks
    assert "best" in (marks.get((0, "Original")), marks.get((0, "50%")))
    assert (0, "95%") not in marks


def test_every_exhibit_gives_a_candidate_the_leaderboards_answer(sampled):
    board = sampled.leaderboard.set_index("name")["as_good_as_best"]
    assert board.is_monotonic_decreasing
    harmed = table(sampled, "remedies").frame.query("p_holm < 0.05 and auc_gain < 0")
    assert not board[[f"{row.learner} {row.rate:.0%}" for row in harmed.itertuples()]].any()
    lines = sampled.content.sections[0].charts[0].lines
    for line, key in zip(lines, ("table_4", "table_5"), strict=True):
        as_good = board[[line.name, f"{line.name} 50%", f"{line.name} 95%"]]
        marks = table(sampled, key).marks
        shaded = [marks.get((0, column)) == "good" for column in ("Original", "50%", "95%")]
        assert line.stressed.tolist() == as_good.tolist()
        assert shaded == (as_good & (as_good.index != board.index[0])).tolist()
        assert {mark for (row, _), mark in marks.items() if row in (1, 3)} == {"best"}  # lifts


def test_a_remedy_that_helps_is_named_with_its_rate():
    gains = {"learner": ["LR", "RF", "RF"], "rate": [0.3, 0.3, 0.5]}
    gains |= {"auc_gain": [0.001, 0.02, 0.01], "p_holm": [0.9, 0.01, 0.02]}
    verdict = undersampling._verdict(pd.DataFrame(gains))
    assert verdict[0] == "Under-sampling helps the random forest (most at 30% churners)."


@pytest.mark.integration
def test_with_shuffled_labels_every_learner_is_at_chance_even_with_selection():
    frame = churners(3000)
    frame["churn"] = np.random.default_rng(1).permutation(frame["churn"])
    result = run(learners, frame, stepwise=True)
    assert len(result.leaderboard) == 6
    assert (result.leaderboard["auc"] - 0.5).abs().max() < 0.035
    assert result.verdict.startswith("No candidate is clearly better than guessing")


def test_logistic_regression_is_always_in_and_wins_where_it_is_the_truth():
    result = run(learners, churners(1500), learners="RF", validation="one-shot")
    assert result.leaderboard["name"].tolist() == ["LR", "RF"]
    assert result.verdict.endswith("Nothing is shown to beat logistic regression here.")
    assert result.tests["error_test"].tolist() == ["McNemar"]


def test_a_test_file_is_scored_once_and_whole():
    train = churners(500)
    test = dataset(churners(300, seed=1, first_id=1000))
    result = run(learners, train, test=test, learners="RF")
    assert [len(each.scores) for each in result.comparison.predictions["RF"].results] == [300]
    assert result.leaderboard["auc"].min() > 0.65


def test_cube_stands_beside_random_sampling_and_no_remedy():
    result = run(cube, churners(), balance="tenure,contract")
    assert list(table(result, "table_6_RF").frame)[1:] == ["CUBE, 50%", "Random, 50%", "Original"]
    assert result.verdict.startswith("CUBE is not shown to beat random under-sampling.")
    assert not result.failed


@pytest.mark.parametrize("study", [undersampling, cube, learners])
def test_the_papers_configs_run(study):
    config = PROJECT / "experiments" / f"burez_{study.__name__.rpartition('.')[2]}.yaml"
    result = run(study, churners(400), config, validation="one-shot")
    assert not result.failed
    assert result.leaderboard["auc"].max() > 0.7


@pytest.mark.parametrize(
    ("study", "frame", "given", "message"),
    [
        (undersampling, churners(300), {"rates": "0.05"}, "--rates must have a higher one"),
        (cube, churners(300), {"balance": "tenur"}, "Did you mean 'tenure'"),
        (learners, shoppers(300), {}, "has 3 classes, and this study needs two"),
    ],
)
def test_a_study_that_makes_no_sense_says_so(study, frame, given, message):
    with pytest.raises(InputError, match=message):
        run(study, frame, **given)
