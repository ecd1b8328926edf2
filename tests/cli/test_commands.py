import json
import runpy
import shutil
import subprocess
import sys

import pytest

from tests.tables import churners
from tests.workspace import PROJECT, QUICK, activated

pytestmark = pytest.mark.integration


def test_help_imports_nothing_heavy():
    timed = [sys.executable, "-X", "importtime", "-m", "churnflow", "run", "--help"]
    result = subprocess.run(timed, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "--base-rate" in result.stdout
    assert "typer" in imported
    assert not imported & {"mlflow", "numba", "pandas", "sklearn"}


def test_a_pipe_that_lacks_a_letter_gets_its_escape(workspace):
    workspace.write("data.csv", churners(300).rename(columns={"spend": "区"}))
    process = workspace.start("audit data.csv --target churn", PYTHONIOENCODING="cp1252")
    assert r"\u533a" in process.communicate()[0]


def test_the_mlproject_file_is_up_to_date():
    script = runpy.run_path(PROJECT / "scripts" / "write_mlproject.py")
    assert (PROJECT / "MLproject").read_text() == script["mlproject"](), "run `make MLproject`"


def test_mlflow_run_keeps_a_configs_values_and_the_callers_paths(workspace):
    workspace.write("my customers.csv", churners(300))
    (workspace.folder / "study.yaml").write_text("trees: 7\nrates: [0.5]\nseed: 3\nstepwise: true")
    given = {"data": "my customers.csv", "target": "churn", "config": "study.yaml", "seed": 4}
    given |= {"fold-runs": "true", "validation": "one-shot", "json": "true"}
    command = [
        shutil.which("mlflow", path=activated()["PATH"]),
        "run",
        PROJECT,
        "-e",
        "undersampling",
    ]
    command += [f"-P{name}={value}" for name, value in given.items()]
    output = subprocess.check_output([*command, "--env-manager", "local"], env=activated())

    (run,) = workspace.runs("tags.level = 'study'")
    assert run.info.run_id == json.loads(output)["run_id"]
    assert run.info.status == "FINISHED"
    assert run.data.tags["mlflow.project.entryPoint"] == "undersampling"
    resolved = {name: run.data.params[f"resolved.{name}"] for name in ("trees", "seed", "stepwise")}
    assert resolved == {"trees": "7", "seed": "4", "stepwise": "True"}
    assert len(workspace.runs("tags.level = 'fold'")) == 4
    assert (workspace.folder / "churnflow-undersampling.html").exists()


def test_audit_prints_one_json_object(workspace):
    frame = churners(300).assign(empty="", left=lambda f: f["churn"] == "Yes")
    workspace.write("data.csv", frame)
    answer = workspace.json("audit data.csv --target churn --id id")
    kinds = {column["name"]: column["kind"] for column in answer["columns"]}
    assert (answer["rows"], answer["positives"]) == (300, frame["left"].sum())
    assert [kinds[name] for name in ("id", "spend", "contract", "empty", "churn")] == [
        *("id", "number", "category", "ignored", "target")
    ]
    assert answer["leaks"] == ["left"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("learners missing.csv --target churn", "missing.csv does not exist"),
        ("learners data.csv", "No target was given"),
        ("learners --target churn", "'data' is required"),
        ("cube data.csv --target chrun", "Did you mean 'churn'"),
        ("run data.csv --target churn --drop tenur", "Did you mean 'tenure'"),
        ("run data.csv --target spend --task next_product", "the limit is"),
        ("run data.csv --target churn --value worth", "worth"),
        ("run data.csv --target churn --jobs 0", "--jobs cannot be '0'"),
        ("run data.csv --target churn --report data.csv", "--report must be an .html file"),
        ("run data.csv --target churn --force", "needs --name"),
        ("run data.csv --target churn --as-of 01/02/2024", "write a day as 2024-01-31"),
        ("run leaky.csv --target churn", "'left' gives the target away"),
        ("run few.csv --target churn", "too few rows have the label 'Yes'"),
        ("demo data.csv", "holds other data"),
        ("rollback nobody", "No model is registered as 'nobody'"),
        ("score data.csv --model models:/nobody@champion --output x.csv", "There is no model at"),
        ("score data.csv --model nowhere --output x.csv", "There is no model at nowhere"),
    ],
)
def test_bad_input_gets_one_message_before_any_run_starts(workspace, command, message):
    frame = churners(200)
    workspace.write("data.csv", frame)
    workspace.write("leaky.csv", frame.assign(left=frame["churn"]))
    workspace.write(
        "few.csv", frame.sort_values("churn").iloc[: (frame["churn"] == "No").sum() + 2]
    )
    error = workspace.error(command)
    assert error.startswith("Error: ")
    assert message in error
    assert workspace.runs() == []


def test_the_demo_says_that_it_is_synthetic_and_leaves_its_file(workspace):
    output = workspace.invoke(f"demo {QUICK}").stdout
    assert "synthetic" in output
    assert "synthetic" in (workspace.folder / "churnflow-demo.html").read_text()
    assert workspace.json("audit demo_customers.csv --target churn")["rows"] == 6000
