"""How often the audit's test for partial leaks stops or warns, on honest tables and on leaks.

python experiments/simulations/leak_alarms.py [TRIALS]
"""

import sys
from itertools import product

import numpy as np
import pandas as pd

from churnflow.data.leakage import leak_scores


def honest_columns(y, random):
    """Each is about as strong as the best columns of real churn tables, or stronger."""
    rows = len(y)

    def by_class(stayers, churners):
        return random.random(rows) < np.where(y, churners, stayers)

    contract = np.where(by_class(0.32, 0.026), "long", random.choice(["a", "b"], rows))
    return {
        "measure of AUC 0.86": random.normal(1.5 * y),
        "count": random.poisson(1 + 1.5 * y).astype(float),
        "complaint": by_class(0.015, 0.4).astype(float),
        "rare event": np.where(by_class(0.01, 0.15), random.random(rows), np.nan),
        "notice, on which 90% leave": by_class(0.1 / 9 * y.mean() / (1 - y.mean()), 0.1) * 1.0,
        "contract": pd.Categorical(contract),
        "region": pd.Categorical(random.zipf(1.3, rows) % 200),
    }


def trial(people, rate, repeats, random):
    """The verdict on the honest columns together, and on each leak: 0, 1 to warn or 2 to stop."""
    y = random.permutation(np.arange(people) < people * rate).astype(np.int64)
    honest = honest_columns(y, random)
    draws = random.random(people)
    shares = {"3/4": (1, 0.75), "1/3": (1, 1 / 3), "1/25": (1, 0.04), "stayers": (0, 0.6)}
    leaks = {
        name: np.where((y == label) & (draws < share), 1.0, np.nan)
        for name, (label, share) in shares.items()
    }
    ids = np.repeat(np.arange(people), repeats)
    found = leak_scores(pd.DataFrame(honest | leaks).iloc[ids], y[ids], ids, ids)
    verdicts = {
        name: 1 + each.partial.certain if each.partial else 0 for name, each in found.items()
    }
    return {"honest": max(verdicts[name] for name in honest)} | {n: verdicts[n] for n in leaks}


def main(trials):
    random = np.random.default_rng(0)
    print("Shares of tables that stop / stop or warn")
    for (people, repeats), rate in product(
        [(500, 1), (500, 6), (2000, 1), (20_000, 1)], [0.02, 0.3]
    ):
        verdicts = pd.DataFrame([trial(people, rate, repeats, random) for _ in range(trials)])
        cells = [f"{n} {(v == 2).mean():.1%} / {(v > 0).mean():.1%}" for n, v in verdicts.items()]
        print(f"{people} x {repeats}, {rate:.0%} churn:", " | ".join(cells), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
