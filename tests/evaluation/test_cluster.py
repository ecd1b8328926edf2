import os
import pickle
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import yaml
from distributed import Client, get_task_stream

import churnflow
from churnflow.datasets import demo_purchases
from churnflow.errors import InputError, StorageError
from churnflow.evaluation import cluster as dask
from churnflow.evaluation.candidates import Candidate
from churnflow.evaluation.folds import cross_validation
from churnflow.evaluation.runner import Resources
from churnflow.learners import MultinomialLogit, RandomForest
from churnflow.progress import Progress
from churnflow.snapshots.tables import customers
from churnflow.tasks import CHURN
from tests.services import free_port, running, stop
from tests.snapshots.companies import TABLES, random_company
from tests.tables import churners, dataset
from tests.workspace import PLAIN, QUICK

pytestmark = pytest.mark.services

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


def a_company():
    tables = {name: TABLES[name] | {"source": f"secret-{name}.csv"} for name in TABLES}
    for name, table in random_company(0).items():
        table.to_csv(tables[name]["source"], index=False)
    label = {"table": "contracts", "kind": "contract"}
    recipe = {"id": "who", "horizon": 30, "tables": tables, "label": label}
    Path("recipe.yaml").write_text(yaml.safe_dump(recipe))
    return "--recipe recipe.yaml --cutoffs 2023-12-01,2024-01-01"


def a_log():
    demo_purchases(60).to_csv("secret-log.csv", index=False)
    return "secret-log.csv --id customer_id --date day --amount paid --category category"


@pytest.mark.parametrize("write", [a_company, a_log])
def test_a_cluster_makes_the_local_snapshot_and_is_told_of_no_source(
    cluster, workspace, monkeypatch, write
):
    address, client, _ = cluster
    snapshot, sent, remotely = f"snapshot {write()} --output", [], dask.remotely
    here = workspace.json(f"{snapshot} here.csv")
    monkeypatch.setattr(customers, "BATCH_ROWS", 700)
    monkeypatch.setattr(dask, "remotely", lambda work, on: sent.append(work) or remotely(work, on))
    with get_task_stream(client) as stream:
        there = workspace.json(f"{snapshot} there.csv --cluster {address}")
    assert Path("there.csv").read_text() == Path("here.csv").read_text()
    assert there | {"output": None} == here | {"output": None}
    assert len({task["worker"] for task in stream.data}) == 2
    assert b"secret" not in pickle.dumps(sent)
    assert Path.cwd() not in client.run(Path.cwd).values()


@contextmanager
def older_workers(client, workers=None):
    def pretend(version):
        import_module("churnflow").__version__ = version

    client.run(pretend, "0.1.0", workers=workers)
    try:
        yield
    finally:
        client.run(pretend, churnflow.__version__)


def test_one_worker_of_another_version_stops_every_kind_of_work(cluster, workspace):
    address, client, _ = cluster
    workspace.write("all.csv", churners(300))
    model = churnflow.run("all.csv", **PLAIN).model_uri
    with older_workers(client, list(client.nthreads())[:1]):
        for command in (
            "run all.csv --target churn",
            f"score all.csv --model {model} --output out.csv",
            f"snapshot {a_log()} --output out.csv",
        ):
            assert "has churnflow 0.1.0" in workspace.error(f"{command} --cluster {address}")
    assert not Path("out.csv").exists()


def test_so_does_one_that_turns_up_during_the_work(cluster):
    address, client, _ = cluster
    with ExitStack() as later, pytest.raises(InputError, match=r"has churnflow 0\.1\.0"):
        scores(
            cluster=address,
            progress=AtTheThirdFit(lambda: later.enter_context(older_workers(client))),
        )


def test_the_numbers_survive_a_worker_that_is_killed_midway(cluster):
    address, _, workers = cluster
    killer = AtTheThirdFit(lambda: stop(workers[0]))
    np.testing.assert_array_equal(scores(cluster=address, progress=killer), scores())
    assert workers[0].returncode == -9


def test_a_call_that_kills_its_workers_is_an_error_and_no_endless_wait(cluster):
    address, _, _ = cluster
    with pytest.raises(StorageError, match="no worker left"), dask.connected(address) as client:
        list(dask.in_any_order(client, [(os._exit, client.scatter(1))]))


def test_an_address_that_is_none_is_named():
    with pytest.raises(InputError, match="no Dask scheduler answers at nonsense://here"):
        scores(cluster="nonsense://here")
