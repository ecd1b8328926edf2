"""The CPU time of a backtest of twelve periods beside one `run`, on the newspaper's tables.

    python experiments/benchmarks/backtest.py FOLDER [OPTION=VALUE ...]

The options, such as trials=0, hold for every training on both sides.
"""

import sys
import tempfile
from pathlib import Path

import yaml
from measuring import churnflow

RECIPE = """
id: CustomerID
horizon: 1 month
cutoffs: {from: 2008-01-01, to: 2010-10-01, every: month}
label: {table: subscriptions, kind: contract, grace: 30}
tables:
  customers: {}
  subscriptions:
    key: SubscriptionID
    date: StartDate
    term_end: EndDate
    keep: [NbrNewspapers, NbrStart, NetNewspaperPrice, NetFormulaPrice, GrossFormulaPrice,
           ProductDiscount, FormulaDiscount]
    drop: [RenewalDate, PaymentDate, PaymentStatus, TotalDiscount, TotalPrice, TotalCredit]
  complaints: {date: ComplaintDate, drop: [ComplaintID]}
  credit: {key: CreditID, date: ProcessingDate, parent: subscriptions}
  delivery: {key: DeliveryID, date: StartDate, parent: subscriptions}
  formula: {key: FormulaID, describes: [subscriptions]}
"""
TERMS = {"value": 200, "offer_cost": 10, "contact_cost": 1, "acceptance": 0.3, "jobs": 1}


def main():
    options = TERMS | dict(each.split("=") for each in sys.argv[2:])
    recipe = yaml.safe_load(RECIPE) | {"source": str(Path(sys.argv[1]).absolute())}
    job = {"name": "news", "recipe": "recipe.yaml", "run": options, "score": {"budget": 1000}}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name, content in {"recipe": recipe, "job": job, "run": options}.items():
            (folder / f"{name}.yaml").write_text(yaml.safe_dump(content))
        churnflow(["snapshot", "--recipe=recipe.yaml", "--output=table.parquet"], folder)
        run = churnflow(["run", "table.parquet", "--target=churn", "--config=run.yaml"], folder)
        # With a cache of its own, so that it reuses nothing of that run.
        replay = churnflow(["backtest", "job.yaml"], folder, CHURNFLOW_CACHE=f"{folder}/other")
    trainings = sum("run" in period["steps"] for period in replay.answer["periods"])
    print(f"run: {run.cpu:.0f} s. backtest: {replay.cpu:.0f} s, with {trainings} trainings.")
    print(f"Ratio: {replay.cpu / run.cpu:.2f}")


if __name__ == "__main__":
    main()
