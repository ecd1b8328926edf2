"""A shop whose customers' true risks and values are known."""

import numpy as np
import pandas as pd
from scipy.special import expit

COSTS = {"offer_cost": 8, "contact_cost": 2, "acceptance": 0.3}


def true_risk(table):
    lapsing = 0.03 * (table["idle_days"] - 30) + 0.7 * table["complaints"]
    return expit(lapsing - 1.6 + 0.8 * (table["channel"] == "app")).to_numpy()


def true_value(table):
    """What a customer spends if they buy at all."""
    return (2 * table["last_spend"] ** 0.8 * np.where(table["club"] == "gold", 2.5, 1)).to_numpy()


def spenders(rows=1500, seed=0, first_id=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "id": [f"{number:06d}" for number in range(first_id, first_id + rows)],
            "last_spend": random.lognormal(4.5, 1.1, rows).round(2),
            "idle_days": random.integers(1, 90, rows),
            "complaints": random.poisson(0.6, rows),
            "club": random.choice(["none", "gold"], rows, p=[0.8, 0.2]),
            "channel": random.choice(["shop", "web", "app"], rows),
            "noise": random.normal(size=rows).round(3),
        }
    )
    buys = random.random(rows) > true_risk(table)
    return table.assign(spend=(buys * true_value(table) * random.gamma(2, 0.5, rows)).round(2))


def quarter(number, rows=1500, season=1.0):
    """The same ids on the first day of that quarter of 2024, who spend `season` times the usual."""
    table = spenders(rows, seed=number)
    day = pd.Timestamp("2024-01-01") + pd.DateOffset(months=3 * (number - 1))
    table.insert(1, "cutoff", day)
    table.insert(2, "label_end", day + pd.DateOffset(months=3))
    return table.assign(spend=(season * table["spend"]).round(2))


def true_profits(table, margin):
    """What a call to each customer earns on average."""
    risk = true_risk(table)
    saved = COSTS["acceptance"] * risk
    offers = COSTS["offer_cost"] * (1 - risk + saved)
    return saved * margin * true_value(table) - offers - COSTS["contact_cost"]
