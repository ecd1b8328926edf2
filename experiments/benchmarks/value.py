"""`run --target spend` beside BG/NBD with Gamma-Gamma and last period's spend: test Gini.

    python experiments/benchmarks/value.py --data FOLDER --lifetimes PYTHON

The peer has the Python of its own environment. Everyone who has bought is scored at the last
cutoff, by a model that has learned only from the windows that had closed by then.
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from measuring import churnflow, measured

from churnflow.metrics import gini


class Design(NamedTuple):
    horizon: int
    first_cutoff: str
    days_between: int
    test_cutoff: str

    @property
    def cutoffs(self):
        last = pd.Timestamp(self.test_cutoff) - pd.Timedelta(days=self.horizon)
        days = pd.date_range(self.first_cutoff, last, freq=f"{self.days_between}D")
        return [*days.strftime("%Y-%m-%d"), self.test_cutoff]


DESIGNS = {
    "Online Retail": Design(90, "2011-03-14", 30, "2011-09-10"),
    "Ta-Feng": Design(28, "2000-12-07", 14, "2001-02-01"),
    "Complete Journey": Design(28, "2017-03-27", 28, "2017-12-04"),
}


def read(name, folder):
    """Return a log as `id`, `day`, `amount` and, if its lines have one, a product `category`."""
    more = {}
    if name == "Online Retail":
        log = pd.read_csv(folder / "online_retail.csv.gz").dropna(subset="CustomerID")
        log = log["CustomerID"], log["InvoiceDate"], log["Quantity"] * log["UnitPrice"]
    elif name == "Ta-Feng":
        log = pd.read_csv(folder / "ta_feng.csv.gz")
        more = {"category": log["PRODUCT_SUBCLASS"] // 10000}
        log = log["CUSTOMER_ID"], log["TRANSACTION_DT"], log["SALES_PRICE"]
    else:
        log = pd.read_csv(folder / "complete_journey" / "transactions.csv.gz")
        log = log["household_id"], log["transaction_timestamp"], log["sales_value"]
    ids, days, amounts = log
    ids, days = ids.astype(int).astype(str), pd.to_datetime(days).dt.normalize()
    return pd.DataFrame({"id": ids, "day": days, "amount": amounts.round(2), **more})


def contest(log, design, python, folder):
    log.to_csv(folder / "log.csv", index=False)
    log[log["amount"] > 0].to_csv(folder / "purchases.csv", index=False)
    snapshot = "snapshot log.csv --id id --date day --amount amount --label spend --active 1000"
    if "category" in log:
        snapshot += " --category category"
    when = f"--horizon {design.horizon} --cutoffs {','.join(design.cutoffs)}"
    churnflow(f"{snapshot} {when} --output table.csv".split(), folder)
    run = churnflow(["run", "table.csv", "--target", "spend", "--jobs", "1"], folder)

    table = pd.read_csv(folder / "table.csv", dtype={"id": str}, index_col="id")
    spend = table["spend"][table["cutoff"] == design.test_cutoff]
    script = Path(__file__).resolve().with_name("value_peer.py")
    arguments = ["purchases.csv", design.test_cutoff, str(design.horizon)]
    peer = measured([python, script, *arguments], folder).answer
    ago = (pd.Timestamp(design.test_cutoff) - log["day"]).dt.days
    last = log[ago.between(1, design.horizon)].groupby("id")["amount"].sum().clip(lower=0)
    test = run.answer["test"]
    return {
        "Last period's spend": gini(spend, last.reindex(spend.index, fill_value=0)),
        "BG/NBD with Gamma-Gamma": gini(spend, pd.Series(peer["spend"])[spend.index]),
        "Linear baseline": test["baseline_gini"],
        "churnflow": test["gini"],
        "Its total's error": test["total_error"],
        "Its CPU seconds": run.cpu,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--lifetimes", type=lambda path: Path(path).absolute(), required=True)
    arguments, results = parser.parse_args(), {}
    for name, design in DESIGNS.items():
        with tempfile.TemporaryDirectory() as folder:
            log = read(name, arguments.data)
            results[name] = contest(log, design, arguments.lifetimes, Path(folder))
    print(pd.DataFrame(results).round(4).to_string())


if __name__ == "__main__":
    main()
