"""The store knows which rows trained a model, and the model's folder does not."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from churnflow.data.seen_rows import fingerprints_of, seen_rows
from churnflow.evaluation.cache import PredictionCache
from churnflow.evaluation.candidates import FoldResult
from churnflow.model.deployable import Model
from churnflow.tracking.models import download_model, load_model, log_model
from churnflow.tracking.opening import open_model
from churnflow.tracking.runs import tracked_run
from tests.tables import churners, dataset

ROWS = dataset(churners(200))

TRAINED = [True] * 120 + [False] * 80


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    shutil.unpack_archive(Path(__file__).parents[1] / "model" / "stored" / "format_3.zip", folder)
    stored = Model.load(folder / "churn" / "model" / "artifacts" / "model")
    return replace(stored, fingerprints=fingerprints_of(ROWS.take(TRAINED)))


@pytest.fixture
def usual_umask():
    former = os.umask(0o022)
    yield
    os.umask(former)


def logged(model):
    with tracked_run("run", "table", None) as run:
        return f"models:/{log_model(run, model, 'churn')}"


def assert_knows_its_rows(opened):
    assert opened.model.fingerprints.known
    assert seen_rows(opened.model.fingerprints, ROWS).tolist() == TRAINED


def assert_takes_no_row_for_fresh(opened):
    assert not opened.model.fingerprints.known
    assert seen_rows(opened.model.fingerprints, ROWS).all()


def test_only_with_its_store_does_a_model_know_its_rows(workspace, model, usual_umask):
    uri, client = logged(model), workspace.client
    assert_knows_its_rows(opened := open_model(uri))
    assert_knows_its_rows(open_model(f"runs:/{opened.run_id}/model"))

    copy = shutil.copytree(download_model(client, uri, workspace.folder), "copy")
    assert_takes_no_row_for_fresh(open_model(copy))
    assert_knows_its_rows(load_model(client, copy))
    first_id = ROWS.id_hashes[0].tobytes()
    files = (path for path in Path("mlruns").rglob("*") if path.is_file())
    (holder,) = [path for path in files if first_id in path.read_bytes()]
    assert holder.parent.name == "fingerprints"
    assert holder.stat().st_mode & 0o777 == 0o600

    holder.write_bytes(holder.read_bytes()[:500])
    assert_takes_no_row_for_fresh(open_model(uri))
    holder.unlink()
    assert_takes_no_row_for_fresh(open_model(uri))


@pytest.mark.parametrize(("found", "mode"), [(None, 0o700), ("a.outcome", 0o700), ("a.txt", 0o755)])
def test_the_cache_is_private_and_closes_no_folder_of_the_users(tmp_path, usual_umask, found, mode):
    folder = tmp_path / "cache"
    if found:
        folder.mkdir()
        (folder / found).touch()
    PredictionCache(folder, 1e9).put("key", FoldResult(ROWS.y / 2, 0.1))
    (written,) = (path for path in folder.iterdir() if path.name != found)
    assert (folder.stat().st_mode & 0o777, written.stat().st_mode & 0o777) == (mode, 0o600)
