"""The default `run` on large panels, beside a script with one LightGBM fit, and AutoGluon.

    python experiments/benchmarks/panels.py --data FOLDER [--autogluon PYTHON] [--growth]

A split tests one of the three latest cutoffs, and trains on those whose outcomes were known by
then. AutoGluon, whose environment is that of accuracy.py with pyarrow, gets the latest split alone,
and is stopped once it has taken ten times as long as `run`.
--growth sets three million generated rows beside 300,000 instead.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import yaml
from measuring import churnflow, generate, measured

RECIPES = yaml.safe_load("""
Ta-Feng:
  id: CUSTOMER_ID
  horizon: 28
  cutoffs: {from: 2000-12-07, to: 2001-02-01, every: week}
  label: {table: ta_feng, kind: churn, amount: SALES_PRICE, category: PRODUCT_SUBCLASS,
          category_digits: 2}
  tables:
    ta_feng: {date: TRANSACTION_DT, drop: [AGE_GROUP, PIN_CODE, PRODUCT_ID, AMOUNT, ASSET]}
Complete Journey:
  id: household_id
  horizon: 28
  cutoffs: {from: 2017-01-23, to: 2017-12-04, every: week}
  label: {table: transactions, kind: churn, amount: sales_value, active: 365}
  tables:
    demographics:
    transactions: {date: transaction_timestamp, drop: [week]}
    coupon_redemptions: {date: redemption_date}
    products: {key: product_id, describes: transactions}
""")
FOLDERS = {"Ta-Feng": ".", "Complete Journey": "complete_journey"}
COMPANY = """
from churnflow.datasets.company import DemoCompany
for name, table in DemoCompany(30_000).tables.items():
    table.to_csv(f"{name}.csv", index=False)
"""
PEER = Path(__file__).resolve().with_name("panels_peer.py")
PATIENCE = 10
RUN = ["--target=churn", "--jobs=1"]


def panel(name, data, folder):
    if name in RECIPES:
        recipe = RECIPES[name] | {"source": str(data.absolute() / FOLDERS[name])}
        (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    else:
        (folder / "tables").mkdir()
        subprocess.run([sys.executable, "-c", COMPANY], cwd=folder / "tables", check=True)
        churnflow(["snapshot", "tables", "--output=recipe.yaml"], folder)
    churnflow(["snapshot", "--recipe=recipe.yaml", "--output=all.parquet"], folder)
    return folder / "all.parquet"


def splits(file):
    """Yield the panel up to each of its three latest cutoffs, in a folder of its own."""
    cutoffs = pd.read_parquet(file, columns=["cutoff"])["cutoff"]
    for cutoff in sorted(set(cutoffs), reverse=True)[:3]:
        with tempfile.TemporaryDirectory() as folder:
            rows = pd.read_parquet(file, filters=[("cutoff", "<=", cutoff)])
            rows.to_parquet(f"{folder}/panel.parquet")
            yield folder


def compare(name, file, autogluon):
    results = []
    for number, folder in enumerate(splits(file)):
        ours = churnflow(["run", "panel.parquet", *RUN], folder)
        results.append(("run", ours.answer["test"]["auc"], ours.cpu))
        peers = {"script": sys.executable}
        if autogluon and number == 0:
            peers["autogluon"] = autogluon
        for peer, python in peers.items():
            cost = measured([python, PEER, peer, "panel.parquet", str(PATIENCE * ours.cpu)], folder)
            results.append((peer, cost.answer["auc"], cost.cpu))
    by_tool = pd.DataFrame(results, columns=[name, "AUC", "CPU s"]).groupby(name)
    print(by_tool.agg(["first", "mean"]).round(4), flush=True)


def growth():
    for rows in 300_000, 3_000_000:
        with tempfile.TemporaryDirectory() as folder:
            generate(f"customers({rows}, 100, 0.05)", f"{folder}/table.parquet")
            cost = churnflow(["run", "table.parquet", "--id=customer", *RUN], folder)
        auc = cost.answer["test"]["auc"]
        print(f"{rows:,} rows: {cost.cpu:.0f} CPU s, {cost.gigabytes:.2f} GB, AUC {auc:.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--autogluon", type=lambda path: Path(path).absolute())
    parser.add_argument("--growth", action="store_true")
    arguments = parser.parse_args()
    if arguments.growth:
        growth()
        return
    for name in [*(RECIPES if arguments.data else []), "Generated company"]:
        with tempfile.TemporaryDirectory() as folder:
            compare(name, panel(name, arguments.data, Path(folder)), arguments.autogluon)


if __name__ == "__main__":
    main()
