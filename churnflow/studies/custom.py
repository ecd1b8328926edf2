"""A comparison of the user's own estimators, on a table in memory."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from churnflow.data.dataset import dataset_from
from churnflow.data.reading import Export
from churnflow.errors import InputError
from churnflow.evaluation.candidates import Candidate
from churnflow.evaluation.runner import Resources
from churnflow.learners.tables import TableEstimator
from churnflow.options.config import resolve
from churnflow.options.studies import LearnersOptions
from churnflow.studies.catalogue import learner
from churnflow.studies.learners import conclude_ranking
from churnflow.studies.plan import plan_study
from churnflow.studies.result import StudyResult

MOST_LEVELS = 50


def compare(
    frame: pd.DataFrame,
    target: str,
    candidates: Mapping[str, Any] | None = None,
    *,
    positive: Any = None,
    id: str | None = None,
    group: str | None = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    keep: Sequence[str] = (),
    base_rate: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> StudyResult:
    """Compare scikit-learn classifiers by 5x2 cross-validation, with paired tests.

    `frame` is audited and typed as a file would be. Logistic regression joins as "LR", and without
    `candidates` churnflow's own learners are compared. A `Pipeline`, like our own estimators, gets
    the typed table as it is. Any other classifier gets numbers imputed and standardised and
    categories one-hot encoded, all learned on its training rows. Nothing is cached or logged.
    """
    roles = {"target": target, "positive": None if positive is None else str(positive)}
    columns = {"id": id, "group": group, "drop": drop, "categorical": categorical, "keep": keep}
    settings = {"data": "", "base_rate": base_rate, "seed": seed, "jobs": jobs}
    options = resolve(LearnersOptions, roles | columns | settings)

    own = options.learners if candidates is None else ("LR",)
    entered = {str(name): learner(name, options) for name in own}
    entered |= {str(name): _candidate(str(name), each) for name, each in (candidates or {}).items()}
    dataset = dataset_from(Export.from_frame(frame), options)
    plan = plan_study(dataset, options, Resources(options.jobs))
    return conclude_ranking(plan.compare(list(entered.values())))


def _candidate(name: str, estimator: Any) -> Candidate:
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise InputError(
            f"Candidate {name!r} must be a scikit-learn classifier, not {estimator!r}."
        )
    if isinstance(estimator, TableEstimator | Pipeline):
        return Candidate(name, estimator)
    numbers = make_pipeline(
        SimpleImputer(add_indicator=True, keep_empty_features=True), StandardScaler()
    )
    categories = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=MOST_LEVELS, sparse_output=False
    )
    encoder = ColumnTransformer(
        [("categories", categories, make_column_selector(dtype_include="category"))],
        remainder=numbers,
    )
    return Candidate(name, estimator, prepare=[encoder])
