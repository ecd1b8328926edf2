import json
from pathlib import Path

import pandas as pd
import pytest

from churnflow.commands.study import Study
from churnflow.evaluation.candidates import Candidate
from churnflow.learners import MultinomialLogit
from churnflow.options.studies import LearnersOptions
from churnflow.progress import SILENT
from churnflow.studies.learners import conclude_ranking
from churnflow.studies.plan import plan_study
from churnflow.tracking.runs import tracked_run
from churnflow.tracking.views import VIEW_TAG
from tests.tables import churners

pytestmark = pytest.mark.integration

STUDY = "undersampling data.csv --target churn --id id --trees 10 --rates 0.5,0.9"


@pytest.fixture(scope="module")
def answer(shared_workspace):
    frame = churners(400)
    shared_workspace.write("data.csv", frame.assign(id="secret-" + frame["id"]))
    return shared_workspace.json(f"{STUDY} --fold-runs --experiment retention")


def test_the_parent_holds_the_verdict_the_evidence_and_the_lineage(shared_workspace, answer):
    run = shared_workspace.client.get_run(answer["run_id"])
    assert run.data.tags["mlflow.note.content"].startswith("Under-sampling is not shown to help.")
    assert run.data.params["resolved.rates"] == "0.5,0.9"
    assert [each.dataset.name for each in run.inputs.dataset_inputs] == ["data.csv"]
    assert shared_workspace.client.get_experiment(run.info.experiment_id).name == "retention"
    for table, rows in {"folds": 60, "significance": 15, "delong_folds": 150}.items():
        assert (
            len(pd.read_csv(shared_workspace.artifact(run.info.run_id, f"tables/{table}.csv")))
            == rows
        )
    for path in ("report.html", "figures/auc_by_rate.png", "options.json"):
        assert shared_workspace.artifact(run.info.run_id, path).stat().st_size


def test_each_candidate_is_a_child_with_its_folds_as_steps_and_as_runs(shared_workspace, answer):
    children = shared_workspace.children(answer["run_id"])
    assert set(children) == {row["name"] for row in answer["leaderboard"]}
    for row in answer["leaderboard"]:
        child = children[row["name"]]
        assert child.data.metrics["auc_mean"] == row["auc"]
        assert child.data.metrics["as_good_as_best"] == row["as_good_as_best"]
        for metric in ("auc", "lift", "error"):
            steps = shared_workspace.client.get_metric_history(child.info.run_id, f"fold/{metric}")
            assert sum(step.value for step in steps) / 10 == pytest.approx(row[metric])
        assert len(shared_workspace.children(child.info.run_id)) == 10
    assert children["RF 50%"].data.params["sampling_rate"] == "0.5"
    own_rate = (churners(400)["churn"] == "Yes").mean()
    assert float(children["RF"].data.params["sampling_rate"]) == own_rate
    assert {child.data.tags["p"] for child in children.values()} >= {"1.000", "< 0.001"}


def test_no_customer_id_reaches_the_store(shared_workspace, answer):
    stored = [
        *(shared_workspace.folder / "mlruns").rglob("*.*"),
        shared_workspace.folder / "mlflow.db",
    ]
    assert len(stored) > 10
    assert not [path for path in stored if b"secret-" in path.read_bytes()]


def test_a_pair_has_one_corrected_p_value_everywhere(shared_workspace, answer):
    def table(name):
        return pd.read_csv(shared_workspace.artifact(answer["run_id"], f"tables/{name}.csv"))

    pairs = {
        frozenset([row.a, row.b]): row.auc_p_holm for row in table("significance").itertuples()
    }
    best, *others = answer["leaderboard"]
    for row in others:
        assert pairs[frozenset([best["name"], row["name"]])] == pytest.approx(row["p_value"])
    for row in table("remedies").itertuples():
        pair = frozenset([row.learner, f"{row.learner} {row.rate:.0%}"])
        assert pairs[pair] == pytest.approx(row.p_holm)


def test_repeated_studies_keep_their_reports_and_tell_their_views_apart(shared_workspace, answer):
    study = "learners data.csv --target churn --id id --learners LR --experiment again"
    answers = [shared_workspace.json(f"{study} --seed {seed}") for seed in (1, 2)]
    pages = [Path(each["report"]).read_text() for each in answers]
    logged = [
        shared_workspace.artifact(each["run_id"], "report.html").read_text() for each in answers
    ]
    assert pages == logged
    assert pages[0] != pages[1] == Path("churnflow-learners.html").read_text()

    tags = shared_workspace.client.get_experiment_by_name("again").tags
    names = {json.loads(view)["name"] for key, view in tags.items() if key.startswith(VIEW_TAG)}
    assert len(names) == 2
    last = shared_workspace.client.get_run(answers[1]["run_id"])
    assert f"/runs/{last.info.run_id}?" in answers[1]["views"]["run"]
    given = {"data=data.csv", "target=churn", "id=id", "learners=LR", "experiment=again", "seed=2"}
    assert set(last.data.tags["options"].split()) == given


def test_a_candidate_that_fails_is_a_failed_run_with_a_reason_and_no_score(
    shared_workspace, answer
):
    options = LearnersOptions(data="data.csv", target="churn")
    study = Study.read("learners", options, SILENT)
    candidates = [Candidate("LR", MultinomialLogit()), Candidate("bad", MultinomialLogit(-1))]
    with study.tracked() as run:
        study.publish(
            run,
            conclude_ranking(
                study.task,
                plan_study(study.task, study.dataset, options, study.resources).compare(candidates),
            ),
        )
    failed = shared_workspace.children(run.id)["bad"]
    assert (failed.info.status, failed.data.metrics) == ("FAILED", {})
    assert "ridge" in failed.data.tags["failure"]


def test_an_error_ends_the_run_and_its_children_but_no_one_elses(shared_workspace):
    def fail():
        with tracked_run("learners", "doomed", "errors") as doomed:
            doomed.child("half logged", {})
            raise RuntimeError

    with tracked_run("learners", "alive", "errors") as alive:
        with pytest.raises(RuntimeError):
            fail()
        runs = shared_workspace.client.search_runs([alive.experiment_id])
    assert [run.info.status for run in runs] == ["FAILED", "FAILED", "RUNNING"]
