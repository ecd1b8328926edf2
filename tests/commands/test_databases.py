"""The commands, from a database and to it."""

from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa
import yaml
from sklearn.metrics import roc_auc_score

import churnflow
from churnflow.datasets import demo_customers
from churnflow.datasets.company import DemoCompany
from tests.services import postgres
from tests.workspace import QUICK

PASSWORD = "op@n/se:same#42"


def engine(url):
    return sa.create_engine(url, poolclass=sa.NullPool)


@pytest.mark.integration
def test_a_table_gives_what_its_file_gives(workspace):
    customers, url = demo_customers(600), "sqlite:///crm.db"
    workspace.write("customers.csv", customers)
    customers.to_sql("customers", engine(url), index=False)
    command = f"--target churn --id customer_id --families LR {QUICK}"
    from_file = workspace.json(f"run customers.csv {command}")
    from_table = workspace.json(f"run {url} --table customers {command}")
    assert from_table["test"] == from_file["test"]
    scoring = f"--model {from_table['model_uri']} --output"
    workspace.json(f"score customers.csv {scoring} calls.csv")
    workspace.json(
        f"score {url} --query 'SELECT * FROM customers' {scoring} {url} --output-table c"
    )
    pd.testing.assert_frame_equal(pd.read_sql("c", engine(url)), pd.read_csv("calls.csv"))


@pytest.mark.services
def test_a_month_on_postgresql_leaves_no_password_behind(workspace, monkeypatch):
    with postgres(PASSWORD) as address:
        for name, table in DemoCompany(400).tables.items():
            table.to_sql(name, engine(address), index=False)
        url = f"postgresql://test:{PASSWORD}@{address.rpartition('@')[2]}"
        monkeypatch.setenv("DATABASE_PASSWORD", PASSWORD)
        to = f"--output '{url}' --output-table"
        commands = [
            f"snapshot '{url}' --output recipe.yaml",
            f"snapshot --recipe recipe.yaml {to} history",
            f"run '{url}' --table history --target churn --id customer_id --time cutoff "
            f"--families LR {QUICK} --name crm --force",
            f"snapshot --recipe recipe.yaml --cutoffs 2025-11-01 --label none {to} today",
            f"score '{url}' --table today --model models:/crm@champion {to} calls",
        ]
        said = "".join(workspace.invoke(command).output for command in commands)
        said += workspace.invoke(
            f"audit '{url.replace('42@', '43@')}' --table a --target b", 1
        ).output
        assert "password authentication failed" in " ".join(said.split())
        joined = "SELECT * FROM calls JOIN customers USING (customer_id)"
        assert len(pd.read_sql(joined, engine(address))) > 100
    written = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    for text in [said.encode(), *written]:
        assert b"se:same" not in text
        assert b"se%3Asame" not in text


@pytest.mark.integration
@pytest.mark.slow
def test_run_finds_drivers_that_are_planted_in_three_tables(workspace):
    company = DemoCompany(12_000, seed=1)
    for name, table in company.tables.items():
        table.to_parquet(f"{name}.parquet")
    recipe = yaml.safe_load(churnflow.snapshot(".").recipe)
    recipe["cutoffs"] = {"from": "2025-01-01", "to": "2025-07-01"}
    history = churnflow.snapshot(recipe=recipe).table
    found = churnflow.run(history, target="churn", id="customer_id", time="cutoff", trials=0)
    later = churnflow.snapshot(recipe=recipe, cutoffs="2025-09-01,2025-10-01,2025-11-01").table
    risks = company.risks.astype({"customer_id": str, "cutoff": str})
    later = later.merge(risks.rename(columns={"probability": "truth"}))
    later = pd.concat(
        month.merge(churnflow.score(month, model=found.model_uri).table, on="customer_id")
        for _, month in later.groupby("cutoff")
    )
    truth, auc = (roc_auc_score(later["churn"], later[each]) for each in ("truth", "probability"))
    assert truth > 0.75
    assert auc > truth - 0.02
