"""`snapshot --recipe` beside Featuretools, on the newspaper and Complete Journey folders.

    python experiments/benchmarks/features.py --data FOLDER --featuretools PYTHON

The peer has the Python of its own environment: `featuretools==1.31.0 "pandas<3" "setuptools<80"
pyarrow`. Each tool has a process of its own, and goes from the files to a Parquet file with the
same customers and cutoffs. A default `run` then trains on the earlier cutoffs, and is tested on the
later ones.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import pandas as pd
import yaml
from measuring import churnflow, measured

RECIPES = yaml.safe_load("""
newspaper:
  id: CustomerID
  horizon: 30
  cutoffs: {from: 2008-01-01, to: 2010-10-01}
  label: {table: subscriptions, kind: contract, grace: 30}
  tables:
    customers:
    subscriptions:
      {key: SubscriptionID, date: StartDate, term_end: EndDate, drop: [PaymentStatus, TotalCredit]}
    complaints: {date: ComplaintDate}
    credit: {date: ProcessingDate, parent: subscriptions}
    delivery: {date: StartDate, parent: subscriptions}
    formula: {key: FormulaID, describes: subscriptions}
complete_journey:
  id: household_id
  horizon: 30
  cutoffs: {from: 2017-03-01, to: 2017-12-01}
  label: {table: transactions, kind: churn, amount: sales_value}
  tables:
    demographics:
    transactions: {date: transaction_timestamp, drop: [week]}
    campaigns:
    coupon_redemptions: {date: redemption_date}
    products: {key: product_id, describes: transactions}
    campaign_descriptions:
      key: campaign_id
      date: start_date
      describes: [campaigns, coupon_redemptions]
      drop: [end_date]
""")
FIRST_TESTED = {"newspaper": "2010-01-01", "complete_journey": "2017-09-01"}
TIMED = """
import churnflow.api, churnflow.commands.snapshot, json, sys, time
start = time.process_time()
churnflow.snapshot(sys.argv[1], recipe="recipe.yaml", output="churnflow.parquet")
print(json.dumps({"seconds": time.process_time() - start}))
"""


def tested(tool, name, folder):
    table, day = pd.read_parquet(folder / f"{tool}.parquet"), FIRST_TESTED[name]
    table[table["label_end"] <= day].to_parquet(folder / "train.parquet")
    table[table["cutoff"] >= day].to_parquet(folder / "test.parquet")
    roles = ["--target", "churn", "--id", RECIPES[name]["id"], "--time", "cutoff"]
    run = churnflow(["run", "train.parquet", "--test", "test.parquet", *roles], folder)
    return table.shape, run.answer["test"]["auc"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--featuretools", required=True)
    arguments = parser.parse_args()
    peer = Path(__file__).resolve().with_name("features_peer.py")
    print(
        "| Folder | Tool | Table | CPU s | With imports | Peak GB | Test AUC |\n" + "|---" * 7 + "|"
    )
    for name, recipe in RECIPES.items():
        data = str(arguments.data.resolve() / name)
        theirs = [arguments.featuretools, "-Wignore", peer, data, "churnflow.parquet"]
        commands = {
            "churnflow": [sys.executable, "-c", TIMED, data],
            "Featuretools": [*theirs, "Featuretools.parquet"],
        }
        if name == "complete_journey":  # on the newspaper's 34 cutoffs it takes too long
            commands["With windows"] = [*theirs, "With windows.parquet", "windows"]
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))
            for tool, command in commands.items():
                cost = measured(command, folder)
                (rows, columns), auc = tested(tool, name, folder)
                print(
                    f"| {name} | {tool} | {rows:,} x {columns} | {cost.answer['seconds']:.1f} "
                    f"| {cost.cpu:.1f} | {cost.gigabytes:.2f} | {auc:.4f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
