"""Fit BG/NBD with Gamma-Gamma, and print its CPU time and each customer's expected spend as JSON.

    python value_peer.py LOG.csv CUTOFF DAYS

The log has the purchases as `id`, `day` and `amount`. value.py runs this.
"""

import json
import sys
import time

import pandas as pd
from lifetimes import BetaGeoFitter, GammaGammaFitter
from lifetimes.utils import ConvergenceError

PENALTIES = (0.0, 0.001, 0.01, 0.1)
"""The first with which a fit converges is used."""


def fitted(fitter, *columns):
    for penalty in PENALTIES:
        try:
            return fitter(penalizer_coef=penalty).fit(*columns)
        except ConvergenceError:
            continue
    raise SystemExit(f"{fitter.__name__} did not converge")


def main(file, cutoff, days):
    log, cutoff = pd.read_csv(file, dtype={"id": str}, parse_dates=["day"]), pd.Timestamp(cutoff)
    visits = log[log["day"] < cutoff].groupby(["id", "day"], as_index=False)["amount"].sum()
    each = visits.groupby("id").agg(
        first=("day", "min"), last=("day", "max"), visits=("day", "size"), mean=("amount", "mean")
    )
    repeats, recency = each["visits"] - 1, (each["last"] - each["first"]).dt.days
    age = (cutoff - each["first"]).dt.days
    started = time.process_time()
    buying = fitted(BetaGeoFitter, repeats, recency, age)
    spending = fitted(GammaGammaFitter, each["visits"], each["mean"])
    seconds = time.process_time() - started
    purchases = buying.conditional_expected_number_of_purchases_up_to_time(
        int(days), repeats, recency, age
    )
    spend = purchases * spending.conditional_expected_average_profit(each["visits"], each["mean"])
    print(json.dumps({"seconds": seconds, "spend": spend.fillna(0).to_dict()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
