"""Opening a model by its folder or its URI."""

import shutil
from pathlib import Path

import pytest

from churnflow.errors import InputError
from churnflow.tracking.opening import open_model

STORED = Path(__file__).parents[1] / "model" / "stored"


def unpacked(version, folder):
    shutil.rmtree(folder, ignore_errors=True)
    shutil.unpack_archive(STORED / f"format_{version}.zip", folder)
    return next(folder.rglob("MLmodel")).parent


def test_a_folder_needs_no_store_and_its_uri_never_means_another_model(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir(tmp_path)
    home = tmp_path / "why? 100%41 #1"
    folder = unpacked(1, home)
    opened = open_model(str(folder))
    assert opened.uri == f"{folder.as_uri()}#{opened.digest}"
    assert open_model(opened.uri).uri == open_model(folder.as_uri()).uri == opened.uri
    assert list(tmp_path.iterdir()) == [home]

    assert unpacked(2, home) == folder
    with pytest.raises(InputError, match="now holds another model"):
        open_model(opened.uri)
    with pytest.raises(InputError, match="There is no model at"):
        open_model("absent")
