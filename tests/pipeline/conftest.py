import shutil

import pytest

from tests.pipeline.gym import Gym


@pytest.fixture(scope="session")
def running_gym(tmp_path_factory, empty_store):
    """It has written the lists of October and November."""
    folder = tmp_path_factory.mktemp("gym")
    shutil.copy(empty_store, folder)
    gym = Gym.open(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHURNFLOW_CACHE", str(tmp_path_factory.mktemp("cache")))
        gym.on("2024-10-01")
        gym.on("2024-11-01")
    return gym


@pytest.fixture
def gym(running_gym, workspace):
    """A copy of that, in a folder below the working one."""
    return Gym(shutil.copytree(running_gym.folder, workspace.folder / "gym"))


@pytest.fixture
def new_gym(workspace):
    """It has tables and a pipeline's file, and nothing else."""
    return Gym.open(workspace.folder)
