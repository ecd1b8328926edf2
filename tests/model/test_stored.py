"""Models that an earlier release stored must open whole, and predict as they did."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import mlflow
import pandas as pd
import pytest

from churnflow.data.seen_rows import seen_rows
from churnflow.errors import InputError
from churnflow.learners.kinds import KINDS
from churnflow.model.deployable import Model
from churnflow.model.formats import FORMAT_VERSION
from tests.tables import churners, dataset

STORED = Path(__file__).parent / "stored"

FORMATS = range(1, len(list(STORED.glob("format_*.zip"))) + 1)

PREDICTED_ON = "2026-12-31"
"""Without a day, dates are counted from the clock's, and the predictions would age."""

PREDICT_WITH_THE_BUNDLED_CODE = """
import sys, mlflow, pandas
model = mlflow.pyfunc.load_model("model")
assert "/model/code/" in sys.modules["churnflow"].__file__
rows = pandas.read_csv("rows.csv", dtype=str, keep_default_na=False)
model.predict(rows).to_csv("out.csv", index=False)
"""


@pytest.fixture(scope="module", params=FORMATS)
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    for archive in STORED.glob(f"*_{request.param}.zip"):
        shutil.unpack_archive(archive, folder)
    return folder


def read(path):
    return pd.read_csv(path, dtype={"id": str}, keep_default_na=False, na_values="")


def assert_as_it_was(predicted, folder):
    pd.testing.assert_frame_equal(
        predicted, read(folder / "predictions.csv"), rtol=1e-5, check_dtype=False
    )


@pytest.mark.parametrize(
    ("stored", "task"),
    [
        *product(FORMATS, ["churn", "next_product"]),
        *product(FORMATS[2:], ["uplift"]),
        *product(FORMATS[3:], ["lifetime", "value"]),
    ],
    indirect=["stored"],
)
def test_the_installed_code_predicts_as_the_model_did(stored, workspace, task):
    folder = stored / task
    model = Model.load(folder / "model" / "artifacts" / "model")
    assert_as_it_was(model.predict(read(folder / "rows.csv"), PREDICTED_ON), folder)
    unseen = "--allow-drift contract" if task in ("churn", "uplift") else ""
    # The rows are the earliest to join, so their latest date is not the table's day.
    day = "--as-of 2020-03-30" if model.format_version >= 4 else ""
    answer = workspace.json(
        f"score {folder}/rows.csv --model {folder}/model --output l.csv --reasons 1 {unseen} {day}"
    )
    assert answer["rows"] == 30


@pytest.mark.integration
def test_the_bundled_code_predicts_as_the_model_did(stored):
    folder = stored / "churn"
    subprocess.run([sys.executable, "-c", PREDICT_WITH_THE_BUNDLED_CODE], cwd=folder, check=True)
    assert_as_it_was(read(folder / "out.csv"), folder)


def test_the_stored_script_works_with_the_installed_code(stored, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())  # MLflow puts the bundled code on it
    folder = stored / "churn"
    assert_as_it_was(
        mlflow.pyfunc.load_model(folder / "model").predict(read(folder / "rows.csv")), folder
    )


def test_it_still_knows_its_training_customers(stored):
    model = Model.load(stored / "churn" / "model" / "artifacts" / "model")
    if not model.fingerprints.known:
        hashes = stored / "churn" / "fingerprints.npz"
        model = replace(model, fingerprints=model.fingerprints.with_hashes(hashes))
    assert 0.7 < seen_rows(model.fingerprints, dataset(churners(300))).mean() < 0.9
    assert not seen_rows(model.fingerprints, dataset(churners(300, first_id=300))).any()


@pytest.mark.parametrize("stored", FORMATS[-1:], indirect=True)
def test_todays_format_has_a_fixture_with_every_kind_of_member(stored):
    states = [json.loads(path.read_text()) for path in stored.rglob("model.json")]
    members = [member for state in states for member in state["ensemble"]["members"]]
    assert {member["folds"][0]["kind"] for member in members} == set(KINDS)
    assert {state["format_version"] for state in states} == {FORMAT_VERSION}


def test_stored_anew_it_predicts_as_it_did_without_the_extremes_of_its_profiles(stored, tmp_path):
    for folder in stored.iterdir():
        if not (files := folder / "model" / "artifacts" / "model").is_dir():
            continue
        old = Model.load(files)
        old.save(tmp_path)
        new = Model.load(tmp_path)
        assert_as_it_was(new.predict(read(folder / "rows.csv"), PREDICTED_ON), folder)
        assert (new.format_version, new.fingerprints.known) == (FORMAT_VERSION, False)
        if old.format_version < 4:
            assert "feature_infos=[" not in (tmp_path / "model.json").read_text()
            lasts = [
                [p.edges[-1] for p in each.profiles if p.levels is None] for each in (old, new)
            ]
            assert lasts[0] != lasts[1]


def test_a_newer_format_asks_for_an_upgrade(stored, tmp_path):
    files = shutil.copytree(stored / "churn" / "model" / "artifacts" / "model", tmp_path / "m")
    state = json.loads((files / "model.json").read_text()) | {"format_version": 99}
    (files / "model.json").write_text(json.dumps(state))
    with pytest.raises(InputError, match="Upgrade churnflow"):
        Model.load(files)
