"""The environment that `mlflow run` builds from conda.yaml, whose MLflow must suit the caller's.

The caller's MLflow makes the store, and the environment's opens it. No pin can match every caller,
and MLflow builds an environment only once, so it is brought in line at the start of each command.
Nothing here imports MLflow, which may be about to be replaced.
"""

import os
import re
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

from filelock import FileLock

OLDEST = "3.16"
"""The bound in pyproject.toml. An older MLflow would take pandas 3 out of the environment."""


def match_the_callers_mlflow() -> None:
    """Install the release of MLflow that opens the caller's store, if this one does not.

    If none does, the command itself goes on to say so.
    """
    prefix = Path(sys.prefix)
    # Only an environment that `mlflow run` built may be changed, never a user's own.
    is_built_by_mlflow = re.fullmatch("mlflow-[0-9a-f]{40}", prefix.name)
    if not (is_built_by_mlflow and "MLFLOW_RUN_ID" in os.environ):
        return
    with FileLock(prefix / "churnflow.lock"):
        schema = _schema()
        if schema == "newer" and _install("mlflow>{installed}"):
            schema = _schema()
        # A store does not say which release made it, so they are tried from the newest down.
        while schema == "older" and _install(f"mlflow>={OLDEST},<{{installed}}"):
            schema = _schema()


def _schema() -> str:
    """Return whether the store's schema is "older", "same" or "newer", or "" if it cannot tell."""
    # A new process sees the release that has just been installed.
    asking = [sys.executable, "-m", "churnflow.tracking.compatibility"]
    return subprocess.run(asking, capture_output=True, text=True, check=False).stdout.strip()


def _install(requirement: str) -> bool:
    """Install with the tool that built the environment, whose settings name the package index."""
    mlflow = distribution("mlflow")
    wanted = requirement.format(installed=mlflow.version)
    if (mlflow.read_text("INSTALLER") or "").strip() == "uv":
        command = ["uv", "pip", "install", "--python", sys.executable]
    else:
        command = [sys.executable, "-m", "pip", "install"]
    print(f"MLflow {mlflow.version} cannot open the store. Installing {wanted}.", file=sys.stderr)
    done = subprocess.run([*command, "--quiet", wanted], stdout=sys.stderr, check=False)
    return done.returncode == 0
