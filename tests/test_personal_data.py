"""Nothing that identifies a customer reaches the store or the report."""

import zipfile

import numpy as np
import pytest

from tests.tables import churners
from tests.workspace import QUICK

pytestmark = pytest.mark.integration

PLANTED = (
    "QZCUST",
    "secret.example",
    "Zebedee",
    "7700 9",
    "88110022",
    "Quillon",
    "Xanthe",
    "Wystan",
)


def planted_table(people, months):
    frame = churners(people * months).astype({"spend": object})
    person = np.arange(len(frame)) // months
    frame["id"] = [f"QZCUST{number:05}" for number in person]
    frame["email"] = [f"p{number}@secret.example" for number in person]
    frame["who"] = [f"Zebedee {number:x}son" for number in person]
    frame["reach"] = [f"+44 7700 9{number:05}" if number % 2 else "" for number in person]
    frame["card"] = [str(88110022_0000 + 13 * number) if number % 3 else "" for number in person]
    frame["notes"] = [f"Quillon rang {number} times" if number < 9 else "" for number in person]
    frame.loc[person == 10, "spend"] = "ask Xanthe"
    frame.loc[person == 11, "contract"] = "see Wystan"
    return frame.assign(month=np.arange(len(frame)) % months + 1)


def contents(path):
    yield path.read_bytes()
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            yield from map(archive.read, archive.namelist())


@pytest.mark.parametrize(
    ("people", "months", "roles"), [(500, 1, "--id id"), (150, 6, "--id id --time month")]
)
def test_a_search_of_the_store_and_the_report_finds_nothing(workspace, people, months, roles):
    workspace.write("table.csv", planted_table(people, months))
    answer = workspace.json(f"run table.csv --target churn {roles} {QUICK}")
    files = [p for p in workspace.folder.rglob("*") if p.is_file() and p.name != "table.csv"]
    assert {"mlflow.db", "model.json", "arrays.npz", "churnflow-run.html"} <= {
        p.name for p in files
    }
    needles = {
        text.lower().encode(encoding) for text in PLANTED for encoding in ("utf-8", "utf-32-le")
    }
    found = {
        (path.name, needle)
        for path in files
        for content in map(bytes.lower, contents(path))
        for needle in needles
        if needle in content
    }
    assert found == set()
    scored = workspace.json(f"score table.csv --model {answer['model_uri']} --output list.csv")
    assert scored["rows"] == people * months
    assert not [warning for warning in scored["warnings"] if "levels" in warning]
