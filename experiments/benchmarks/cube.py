"""What a CUBE draw from 55,000 stayers x 74 columns costs, counted in trees of our forest.

python experiments/benchmarks/cube.py
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from synthetic import customers
from threadpoolctl import threadpool_limits

from churnflow.learners.forest import Binner, RandomForest
from churnflow.sampling import CubeSampler, UnderSampler

ROWS, STAYERS, FEATURES = 58_904, 55_000, 74
TREES = 30


def cpu_seconds(work: Callable[[], object]) -> float:
    """The best of three runs, which leaves out compiling."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    table = customers(ROWS, FEATURES, churn_rate=1 - STAYERS / ROWS)
    X, y = table.drop(columns=["customer", "churn"]), table["churn"].to_numpy()
    binned = Binner().fit_transform(X)
    tree = cpu_seconds(lambda: RandomForest(TREES, max_features=8).fit(binned, y)) / TREES
    stayers = X[y == 0].select_dtypes("number")
    standardised = (stayers - stayers.mean()) / stayers.std()

    print(f"One tree on {ROWS:,} binned rows takes {1000 * tree:.1f} ms.")
    print("Imbalance is the RMS gap between the drawn and all stayers' standardised means.\n")
    print("| Sampler | Rate | CPU ms | In trees | Imbalance |\n|---|---|---|---|---|")
    for rate in 0.1, 0.5, 0.9:
        for sampler in UnderSampler(rate), CubeSampler(rate):
            seconds = cpu_seconds(partial(sampler.fit, X, y))
            means = standardised[standardised.index.isin(sampler.sample_indices_)].mean()
            print(
                f"| {type(sampler).__name__} | {rate:.0%} | {1000 * seconds:.0f} "
                f"| {seconds / tree:.1f} | {np.sqrt(np.mean(means**2)):.4f} |"
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
