"""The vendors' dialects hold other packages back, so they are installed apart from ours."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.workspace import PROJECT, activated

DIALECTS = [
    "databricks-sqlalchemy>=2.0.8",
    "snowflake-sqlalchemy>=2.1",
    "sqlalchemy-bigquery>=1.19",
]


@pytest.mark.install
def test_statements_keep_the_vendors_rules(tmp_path):
    pins = [line.split()[-1] for line in (PROJECT / "conda.yaml").open() if "==" in line]
    (tmp_path / "pins.txt").write_text("\n".join(pins))
    install = ["uv", "pip", "install", "--quiet", "--python", sys.executable, "--target", "site"]
    subprocess.run(
        [*install, "-c", "pins.txt", *DIALECTS], cwd=tmp_path, env=activated(), check=True
    )
    # Ours come first, as they have been compiled.
    path = os.pathsep.join([*sys.path, str(tmp_path / "site")])
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("dialect_rules.py")]
    subprocess.run(command, cwd=PROJECT, env=activated(PYTHONPATH=path), check=True)
