import gc
import os
import shutil
import sys
from pathlib import Path

import pytest

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["DO_NOT_TRACK"] = "true"
os.environ["MLFLOW_DISABLE_AGENT_HINT"] = "1"
# The tests share the cores among themselves, so a command has workers only where one gives --jobs.
os.environ["LOKY_MAX_CPU_COUNT"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
gc.set_threshold(50_000)  # as on the command line

pytest_plugins = ["tests.files"]

TESTS = Path(__file__).parent
SHARED_DATA = TESTS.parent.parent / "shared" / "data"


def forget_the_store():
    """MLflow keeps the store's address for the whole process, even if it only loaded a model."""
    if mlflow := sys.modules.get("mlflow"):
        mlflow.set_tracking_uri(None)
        mlflow.set_registry_uri(None)
    for name in "TRACKING_URI", "REGISTRY_URI", "RUN_ID", "EXPERIMENT_ID", "EXPERIMENT_NAME":
        os.environ.pop(f"MLFLOW_{name}", None)


@pytest.fixture(scope="module", autouse=True)
def no_store_of_another_module():
    yield
    forget_the_store()


def pytest_sessionstart():
    forget_the_store()


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, whose licences keep them out of the repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Making a new store takes seconds, and copying one takes none."""
    from mlflow import MlflowClient

    folder = tmp_path_factory.mktemp("empty_store")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        MlflowClient(f"sqlite:///{folder}/mlflow.db").search_experiments()
    return folder / "mlflow.db"


def _work_in(folder, empty_store):
    from tests.workspace import Workspace

    shutil.copy(empty_store, folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("CHURNFLOW_CACHE", str(folder / "cache"))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield Workspace(folder)


@pytest.fixture
def workspace(tmp_path, empty_store):
    """A working directory with a store and a cache of its own."""
    yield from _work_in(tmp_path, empty_store)


@pytest.fixture(scope="module")
def shared_workspace(tmp_path_factory, empty_store):
    """The same, for the tests of one module that build on one slow command."""
    yield from _work_in(tmp_path_factory.mktemp("workspace"), empty_store)


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker is left alone with one at the end."""
    long = {each.path for each in items if each.get_closest_marker("install")}
    items.sort(key=lambda each: (each.path not in long, each.path.parent.name != "docs"))


def pytest_make_parametrize_id(val, argname):
    """Archives hold the time of writing, and parallel workers must agree on each test's id."""
    return argname if isinstance(val, bytes) else None
