"""Scoring with PySpark in local mode, on loopback."""

import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.types import DataType

import churnflow
from churnflow.model.deployable import Model
from churnflow.tracking.pyfunc import save_pyfunc
from tests.docs.guides import blocks
from tests.model.test_stored import PREDICTED_ON, STORED, read
from tests.services import installed

SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.sql.session.timeZone": "UTC",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # less compiling, for a short life
    # Even a small table then has several files, and several batches.
    "spark.sql.files.maxRecordsPerFile": "300",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "20",
}


@pytest.fixture(scope="module")
def spark(shared_workspace):
    """Java stays in the folder that it starts in, so all tests work there."""
    installed("Java", shutil.which("java"))
    installed("PySpark", find_spec("pyspark"))
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with SparkSession.builder.master("local[1]").config(map=SETTINGS).getOrCreate() as session:
            yield session


def stored_anew(task, folder):
    """A folder with a task's `rows.csv`, its `predictions.csv`, and its model as stored `today`."""
    archive = f"{task}_4.zip" if task in ("lifetime", "value") else "format_4.zip"
    shutil.unpack_archive(STORED / archive, folder)
    folder /= task
    save_pyfunc(Model.load(folder / "model" / "artifacts" / "model"), folder / "today")
    return folder


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())  # MLflow puts the bundled code on it


def test_the_first_number_is_the_probability_and_no_rank_is_declared(tmp_path):
    stored = stored_anew("churn", tmp_path)
    pyfunc, rows = mlflow.pyfunc.load_model(stored / "today"), pd.read_csv(stored / "rows.csv")
    declared = {each.name: each.type for each in pyfunc.metadata.get_output_schema()}
    assert declared == {"probability": DataType.double}
    for dtype in "int64", "Int64", "float64", "str":
        predicted = pyfunc.predict(sent := rows.astype({"id": dtype}))
        assert list(predicted) == ["id", "probability", "rank"]
        assert list(predicted.select_dtypes(np.number)) == ["probability", "rank"]
        assert len(sent.merge(predicted, on="id")) == len(rows)


@pytest.mark.services
@pytest.mark.parametrize("task", ["churn", "next_product", "uplift", "value", "lifetime"])
def test_a_udf_with_its_defaults_gives_every_output_but_the_rank(spark, task, tmp_path):
    from pyspark.sql.functions import struct

    stored = stored_anew(task, tmp_path)
    rows = spark.read.csv(str(stored / "rows.csv"), header=True, inferSchema=True)

    def assert_gives(expected, **options):
        predict = mlflow.pyfunc.spark_udf(spark, str(stored / "today"), **options)
        found = rows.select(predict(struct("*")).alias("probability"))
        if task != "churn":
            found = found.select("probability.*")
        expected = expected.drop(columns=["id", "rank"], errors="ignore")
        pd.testing.assert_frame_equal(found.toPandas(), expected, rtol=1e-5, check_dtype=False)

    # By default dates are counted from today, and the stored predictions are of another day.
    model = Model.load(stored / "model" / "artifacts" / "model")
    assert_gives(model.predict(read(stored / "rows.csv")))
    assert_gives(read(stored / "predictions.csv"), params={"as_of": PREDICTED_ON})


@pytest.mark.services
def test_sparks_decimals_and_times_are_read_as_a_files_are(spark, tmp_path):
    from pyspark.sql.functions import struct

    stored = stored_anew("churn", tmp_path)
    model, file = str(stored / "today"), stored / "rows.csv"
    typed = "id STRING, joined TIMESTAMP, tenure DOUBLE, complaints SHORT, contract STRING"
    rows = spark.read.csv(str(file), f"{typed}, spend DECIMAL(9,2), noise DOUBLE", header=True)
    rows.write.parquet(str(tmp_path / "rows"))
    options = {"model": model, "as_of": "2020-03-30", "allow_drift": ["contract"]}
    expected = churnflow.score(file, **options).table.set_index("id")["probability"]
    listed = churnflow.score(tmp_path / "rows", **options).table.set_index("id")["probability"]
    pd.testing.assert_series_equal(listed, expected)

    predict = mlflow.pyfunc.spark_udf(spark, model, params={"as_of": options["as_of"]})
    column = dict(rows.select("id", predict(struct("*"))).collect())
    assert column == pytest.approx(expected.to_dict())


@pytest.mark.services
def test_the_guide_makes_the_list_that_score_makes_of_one_file(spark, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path.cwd()}/mlflow.db")
    names = {}
    exec("".join(blocks("spark.md", "python")), names)
    assert len(list(Path("today").glob("*.parquet"))) > 1
    assert names["result"].warnings == []

    own = churnflow.score("customers.parquet", model=names["model"], control=0.1, contacts="other")
    calls = names["calls"].orderBy("rank").toPandas()
    assert 0 < calls["control"].sum() < calls["call"].sum() < 300  # the budget binds
    pd.testing.assert_frame_equal(calls, own.table, check_dtype=False)

    column = names["scored"].toPandas().set_index("customer_id")["probability"]
    np.testing.assert_allclose(column[calls["customer_id"]], calls["probability"], rtol=1e-6)
