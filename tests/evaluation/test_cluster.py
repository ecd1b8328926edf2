from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, get_task_stream

from churnflow.errors import InputError
from churnflow.evaluation.candidates import Candidate
from churnflow.evaluation.folds import cross_validation
from churnflow.evaluation.runner import Resources
from churnflow.learners import MultinomialLogit, RandomForest
from churnflow.progress import Progress
from churnflow.tasks import CHURN
from tests.services import free_port, running, stop
from tests.tables import churners, dataset
from tests.workspace import QUICK

pytestmark = pytest.mark.integration

DATA = dataset(churners(2000))
CANDIDATES = [
    Candidate("LR", MultinomialLogit()),
    Candidate("RF", RandomForest(100, random_state=None)),
]


def scores(**resources):
    with Resources(**resources).runner(CHURN, DATA, 0) as runner:
        predicted = runner.predict(CANDIDATES, cross_validation(DATA, 5, 2, seed=0))
    return np.array([each.by_row() for each in predicted])


class AtTheThirdFit(Progress):
    def __init__(self, action):
        self.action, self.done = action, 0

    def advance(self, steps, *, reused=False):
        self.done += steps
        if self.done == 3:
            self.action()


@pytest.fixture(scope="module")
def cluster():
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        stack.enter_context(running(["dask", "scheduler", "--port", str(port), *local]))
        worker = ["dask", "worker", address, "--nthreads", "1", "--no-nanny", *local]
        workers = [stack.enter_context(running(worker)) for _ in range(2)]
        client = stack.enter_context(Client(address, timeout=120, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        client.amm.stop()  # every two seconds it would drop the copy of a worker that is idle
        client.run(import_module, "churnflow.tasks")  # or one may finish before the other starts
        yield address, client, workers


def test_a_cluster_gives_the_local_numbers_and_each_worker_gets_the_data_once(cluster):
    address, client, _ = cluster
    held = []
    watch = AtTheThirdFit(lambda: held.extend(client.has_what().values()))
    np.testing.assert_array_equal(scores(cluster=address, progress=watch), scores())
    assert [sum(key.startswith("Rows") for key in keys) for keys in held] == [1, 1]


def test_a_cluster_writes_the_local_list(cluster, workspace):
    address, client, _ = cluster
    workspace.write("all.csv", churners())
    model = workspace.json(f"run all.csv --target churn --id id {QUICK}")["model_uri"]
    score = f"score all.csv --model {model} --reasons 2 --output"
    workspace.invoke(f"{score} here.csv")
    with get_task_stream(client) as stream:
        workspace.invoke(f"{score} there.csv --cluster {address}")
    assert len(stream.data) == 2  # the scores, and the reasons
    assert Path("there.csv").read_text() == Path("here.csv").read_text()


def test_the_numbers_survive_a_worker_that_is_killed_midway(cluster):
    address, _, workers = cluster
    killer = AtTheThirdFit(lambda: stop(workers[0]))
    np.testing.assert_array_equal(scores(cluster=address, progress=killer), scores())
    assert workers[0].returncode == -9


def test_an_address_that_is_none_is_named():
    with pytest.raises(InputError, match="no Dask scheduler answers at nonsense://here"):
        scores(cluster="nonsense://here")
