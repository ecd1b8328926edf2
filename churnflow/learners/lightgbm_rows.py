"""A table as LightGBM takes it, for every learner that boosts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from churnflow.arrays import Array, Floats, State

BINNING_ROWS = 20_000
"""Finding the bins takes as long as boosting, unless it is done on a sample."""

SHARED_PARAMS: State = {
    # LightGBM's defaults overfit a category of many levels.
    "cat_smooth": 50,
    "cat_l2": 50,
    "max_cat_threshold": 8,
    "bin_construct_sample_cnt": BINNING_ROWS,
    # One binned table then serves any `min_data_in_leaf`.
    "feature_pre_filter": False,
    # The same trees on every run. The runner has the other cores busy with other folds.
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}


def binned_rows(
    table: Floats,
    target: Array,
    levels: Sequence[object],
    params: State,
    start: Floats | None = None,
) -> Any:
    """Return LightGBM's data set. `levels` is None for a number, and `start` are the first margins.

    A bare matrix keeps users' column names, which LightGBM may refuse, away from it.
    """
    import lightgbm  # here, since predicting does without it

    categories = [column for column, each in enumerate(levels) if each is not None]
    shared: State = {"categorical_feature": categories, "params": params}
    if categories:
        # Unless it sees a blank, LightGBM gives no bin to a category's rarest level of under 1%.
        sample = table[np.random.default_rng(params["seed"]).permutation(len(table))[:BINNING_ROWS]]
        sample[0, categories] = np.nan
        shared["reference"] = lightgbm.Dataset(sample, **shared)
    return lightgbm.Dataset(table, target, init_score=start, **shared).construct()
