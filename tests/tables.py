"""Small seeded tables whose truth is known."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from churnflow.data.amounts import read_spend
from churnflow.data.loading import dataset_from
from churnflow.io.table import RawTable
from churnflow.options.files import TableOptions
from churnflow.options.run import TuneOptions


def churners(rows=900, seed=0, strength=1.0, first_id=0):
    """Risk rises with `complaints` and a monthly `contract`, and falls with `tenure`."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": [f"{number:06d}" for number in range(first_id, first_id + rows)],
            "tenure": random.integers(1, 60, rows),
            "complaints": random.poisson(1.0, rows),
            "contract": random.choice(["monthly", "yearly", "None"], rows),
            "spend": random.lognormal(4, 0.5, rows).round(2),
            "noise": random.normal(size=rows).round(3),
        }
    )
    risk = 0.8 * (frame.complaints - 1) - 0.04 * (frame.tenure - 30)
    risk += 1.2 * ((frame.contract == "monthly") - 1 / 3)
    frame["churn"] = np.where(random.random(rows) < expit(strength * risk - 1.7), "Yes", "No")
    return frame


def offers(rows=4000, seed=0, effect=1.0, controls=0.5, first_id=0):
    """A randomised offer keeps big spenders, and drives away those on a yearly `contract`."""
    frame, random = churners(rows, seed, first_id=first_id), np.random.default_rng([seed, 1])
    treated, yearly = random.random(rows) > controls, frame.contract == "yearly"
    response = np.select([yearly, frame.spend > 55], [1.2, -2.5])
    risk = expit(0.6 * (frame.complaints - 1) - 0.9 + effect * response * treated)
    frame.insert(1, "offer", np.where(treated, "yes", "no"))
    return frame.assign(churn=np.where(random.random(rows) < risk, "Yes", "No"))


def mixed(rows=1500, classes=2, seed=0):
    """Features of every kind that a learner takes, and labels that depend on most of them."""
    random = np.random.default_rng(seed)
    amount, zip_code = random.normal(size=rows), random.integers(70, size=rows)
    plan, count = random.integers(4, size=rows), random.poisson(1, rows)
    X = pd.DataFrame(
        {
            "amount": np.where(random.random(rows) < 0.1, np.nan, amount),
            "count": count - 1.0,
            "plan": pd.Categorical.from_codes(plan - 1, ["a", "b", "c"]),
            "zip": pd.Categorical(zip_code.astype(str)),
            "paper": pd.Categorical(random.choice(["no", "yes"], rows)),
            "constant": 1.0,
        }
    )
    signal = amount * (plan - 1) + (zip_code % 3) + count + (X["paper"] == "yes")
    return X, np.asarray(pd.qcut(signal + random.normal(size=rows), classes, labels=False))


def surprising(X):
    """With blanks, levels and sizes that training did not have."""
    X = X.astype({"plan": object, "zip": object, "paper": object})
    X.loc[::5, ["count", "zip", "paper", "constant"]] = np.nan
    X.loc[1::7, ["plan", "zip", "paper"]] = "new"
    X.loc[2::9, ["amount", "count"]] = 1e30, -1e30
    return X


def shoppers(rows=600, seed=0):
    """Three products, chosen by `age`, `region` and each one's price."""
    random = np.random.default_rng(seed)
    products = ["fridge", "oven", "tv"]
    prices = random.normal(5, 1, (rows, 3)).round(2)
    frame = pd.DataFrame(prices, columns=[f"price.{product}" for product in products])
    frame.insert(0, "id", [f"c{number}" for number in range(rows)])
    frame["age"] = random.normal(size=rows).round(2)
    frame["region"] = random.choice(["north", "south"], rows)
    frame[["noise1", "noise2", "noise3"]] = random.normal(size=(rows, 3)).round(2)
    utility = (
        np.outer(frame.age, [2, 0, -2]) + np.outer(frame.region == "north", [0, 1, 0]) - prices
    )
    draws = (softmax(utility, axis=1).cumsum(axis=1) < random.random((rows, 1))).sum(axis=1)
    frame["bought"] = np.array(products)[draws]
    return frame


def dataset(frame, extra=(), **options):
    roles = {"target": frame.columns[-1], "id": "id" if "id" in frame else None} | options
    return dataset_from(RawTable.from_frame(frame), TableOptions(**roles), extra)


def campaign(frame, **options):
    roles = {"data": "", "target": "churn", "id": "id", "treatment": "offer"} | options
    return dataset_from(RawTable.from_frame(frame), TuneOptions(**roles))


def amounts(frame):
    roles = TableOptions(target="spend", id="id")
    return dataset_from(RawTable.from_frame(frame), roles, read_target=read_spend)


def lives(frame, **options):
    roles = {"data": "", "target": "churn", "id": "customer_id", "duration": "months"} | options
    return dataset_from(RawTable.from_frame(frame), TuneOptions(**roles))


def logins(day, rows=600, seed=0):
    """An export made on `day`. Risk rises with the days since `last_login`."""
    random, day = np.random.default_rng(seed), pd.Timestamp(day)
    ago = random.exponential(30, rows).astype(int)
    return pd.DataFrame(
        {
            "id": [f"{number:06d}" for number in range(rows)],
            "joined": day - pd.to_timedelta(ago + random.integers(1, 2000, rows), "D"),
            "contract_end": day + pd.to_timedelta(random.integers(1, 365, rows), "D"),
            "last_login": day - pd.to_timedelta(ago, "D"),
            "plan": random.choice(["basic", "Gold", "plus"], rows),
            "churn": np.where(random.random(rows) < expit(0.04 * ago - 2.6), "Yes", "No"),
        }
    )


def month(number, rows=3000, shift=0.0, days=28, slopes=(1.0, 0.6, 0.0)):
    """The same ids on the first of that month of 2025, with labels over so many days."""
    random = np.random.default_rng(number)
    day = pd.Timestamp("2025-01-01") + pd.DateOffset(months=number - 1)
    frame = pd.DataFrame(random.normal(size=(rows, 3)).round(3), columns=["a", "b", "c"])
    churn = random.random(rows) < expit(shift - 2 + frame.to_numpy() @ slopes)
    frame.insert(0, "id", [f"0{number:05d}" for number in range(rows)])
    frame.insert(1, "cutoff", day)
    return frame.assign(label_end=day + pd.Timedelta(days=days), churn=churn.astype(int))


def unlabelled(frame):
    return frame.drop(columns=["churn", "label_end"], errors="ignore")


def after_calls(frame, listed, saved):
    """The outcomes, if a call keeps that share of the churners."""
    luck = np.random.default_rng(99).random(len(frame)) < saved
    return frame.assign(churn=frame["churn"].mask(luck & frame["id"].isin(called(listed)), 0))


def called(listed):
    return set(listed["id"][listed["call"]])


def controls(listed):
    return set(listed["id"][listed["control"]])
