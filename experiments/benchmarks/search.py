"""How much of a full grid's gain the default searches of `tune` and `run` reach.

    python experiments/benchmarks/search.py [--rows 2500] [--seeds 10]

A gain is over the family's best initial trial: in the search's own AUC, and on fresh rows.
"""

import argparse
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from synthetic import needles

from churnflow.data.loading import dataset_from
from churnflow.evaluation.runner import Resources
from churnflow.io.table import RawTable
from churnflow.metrics import auc
from churnflow.model.ensemble import Member
from churnflow.options.run import RunOptions, TuneOptions
from churnflow.tasks import CHURN
from churnflow.training.tune import FULL_SWEEP, SHORT_SWEEP, run_search

FRESH_ROWS = 10_000
SEARCHES = {"tune": (TuneOptions, FULL_SWEEP), "run": (RunOptions, SHORT_SWEEP)}
FAMILIES = ("RF", "RMNL")


def table(rows, seed):
    options = TuneOptions(data="needles", target="churn")
    return dataset_from(RawTable.from_frame(needles(rows, seed=seed)), options)


def best_of_grid(search, family):
    """Every m, or every mtry with every weight and two leaf sizes. Full trees are rarely best."""
    axes = {name: grid.values for name, grid in family.grids.items()}
    if "mtry" in axes:
        axes["sampling_rate"] = axes["sampling_rate"][:1]
        axes["min_samples_leaf"] = [10, 40]
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    candidates = [replace(family.candidate(str(each), each), extract=None) for each in points]
    values = [mean_auc(search, each) for each in search.runner.stream(candidates, search.folds)]
    return points[np.argmax(values)]


def mean_auc(search, predictions):
    tested = zip(search.folds, predictions.results, strict=True)
    return np.mean([search.objective.value(fold.tested, fit.scores) for fold, fit in tested])


def measure(search, family, params, fresh):
    (found,) = search.runner.predict([family.candidate("it", params)], search.folds)
    member = Member.from_state({"name": "it", "folds": [fit.extras for fit in found.results]})
    scores = np.mean([each.predict_proba(fresh.X)[:, 1] for each in member.learners], axis=0)
    return {"search": mean_auc(search, found), "fresh": auc(fresh.y, scores)}


def one_seed(rows, seed):
    fresh = table(FRESH_ROWS, seed + 1000)
    with Resources().runner(CHURN, table(rows, seed), seed) as runner:

        def searched(command, families=""):
            options, sweep = SEARCHES[command]
            given = options(data="needles", seed=seed, families=families)
            search = run_search(CHURN, runner, given, sweep)
            return search, {family.name: trial for family, trial in search.leaders().items()}

        everything = {command: searched(command)[1] for command in SEARCHES}
        for name in FAMILIES:
            picks = {command: everything[command][name].params for command in SEARCHES}
            for command in SEARCHES:
                search, leaders = searched(command, name)
                picks[f"{command} --families"] = leaders[name].params
            family = leaders[name].family
            initial = [trial for trial in search.of(family) if trial.stage == "initial"]
            picks["default"] = max(initial, key=lambda trial: trial.value).params
            picks["grid"] = best_of_grid(search, family)
            for pick, params in picks.items():
                figures = measure(search, family, params, fresh)
                yield {"family": name, "pick": pick, "seed": seed} | params | figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--rows", type=int, default=2500)
    given = parser.parse_args()
    results = pd.DataFrame(row for seed in range(given.seeds) for row in one_seed(given.rows, seed))
    by_pick = results.groupby(["family", "pick"], sort=False)
    summary = by_pick[["churner_weight", "mtry", "m"]].median()
    for rows in "search", "fresh":
        aucs = summary[f"{rows} AUC"] = by_pick[rows].mean()
        gains = aucs.sub(aucs.xs("default", level="pick"), level="family")
        summary[f"{rows} share"] = gains.div(gains.xs("grid", level="pick"), level="family")
    print(summary.round(4).to_string())


if __name__ == "__main__":
    main()
