"""A new learner takes its estimator, its family and three lines."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.workspace import PROJECT, QUICK

LINES = {
    "families/__init__.py": (
        "CLASSIFIERS: list[Family] = [\n    *logistic.FAMILIES,",
        "from . import nearest_means\nCLASSIFIERS = [*logistic.FAMILIES, *nearest_means.FAMILIES,",
    ),
    "learners/kinds.py": (
        "KINDS: dict[str, type[Learner]] = {",
        "from .nearest_means import NearestMeans\nKINDS = {'nearest_means': NearestMeans,",
    ),
    "options/studies.py": ('Learner = Literal["LR",', 'Learner = Literal["LR", "NM",'),
}


def two_clouds(rows=400, columns=60):
    """Many weak, independent columns, where class means are hard to beat."""
    random = np.random.default_rng(0)
    churn = random.random(rows) < 0.5
    frame = pd.DataFrame(random.normal(size=(rows, columns)) + 0.22 * churn[:, None])
    return frame.add_prefix("x").round(3).assign(churn=churn)


@pytest.mark.integration
def test_it_is_compared_searched_stored_and_scored(workspace):
    package = shutil.copytree(PROJECT / "churnflow", workspace.folder / "churnflow")
    example = Path(__file__).with_name("nearest_means.py").read_text()
    estimator, record = example.split("def search_space")
    (record_import,) = re.findall("from churnflow.families.*\n", estimator)
    (package / "learners/nearest_means.py").write_text(estimator.replace(record_import, ""))
    imports = f"{record_import}from churnflow.learners.nearest_means import NearestMeans\n"
    (package / "families/nearest_means.py").write_text(f"{imports}def search_space{record}")
    for name, (old, new) in LINES.items():
        (package / name).write_text((package / name).read_text().replace(old, new))
    workspace.write("data.csv", two_clouds())

    def answer(command):
        printed, errors = workspace.start(f"{command} --json").communicate()
        assert printed, errors
        return json.loads(printed)

    compared = answer("learners data.csv --target churn --trees 5 --validation one-shot")
    assert {row["name"]: row["auc"] for row in compared["leaderboard"]}["NM"] > 0.75
    trained = answer(f"run data.csv --target churn {QUICK}")
    (stored,) = Path("mlruns").glob("*/models/**/model.json")
    assert '"kind": "nearest_means"' in stored.read_text()
    assert answer(f"score data.csv --model {trained['model_uri']} --output l.csv")["rows"] == 400
