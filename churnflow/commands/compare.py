"""A comparison of the user's own estimators, on a table in memory."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from churnflow.data.loading import load_dataset
from churnflow.errors import InputError
from churnflow.evaluation.candidates import Candidate
from churnflow.evaluation.comparison import Comparison
from churnflow.evaluation.runner import Resources
from churnflow.io.raw_column import text_of
from churnflow.learners.base import TableEstimator
from churnflow.notices import Notice
from churnflow.options.config import resolve
from churnflow.options.studies import LearnersOptions
from churnflow.schema.levels import level_key
from churnflow.studies.candidates import learner
from churnflow.studies.learners import conclude_ranking
from churnflow.studies.plan import plan_study
from churnflow.studies.result import StudyResult
from churnflow.tasks import choose_task
from churnflow.tracking import autologging_paused

MOST_LEVELS = 50
"""A category is one-hot encoded into this many columns at most."""

BY_CLASS = ("class_weight", "sampling_strategy")
"""The parameters of scikit-learn and imbalanced-learn that may be a dict by label."""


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

    `frame` has one row a customer, and is audited and typed as a file would be. `target` names its
    column of outcomes, and `candidates` maps names to unfitted classifiers. Logistic regression
    joins as "LR", and without `candidates` churnflow's own learners are compared. The keywords are
    those of `learners`. Nothing is cached or logged.

    A pipeline, one of our estimators or a wrapper of either gets the typed table. Any other
    classifier, and a pipeline or wrapper that fails on that, gets numbers imputed and standardised
    and categories one-hot encoded. Those steps and any sampler see the training rows only.

    >>> from churnflow.datasets import demo_customers
    >>> from sklearn.naive_bayes import GaussianNB
    >>> result = compare(demo_customers(300), "churn", {"Bayes": GaussianNB()}, id="customer_id")
    >>> sorted(result.leaderboard["name"])
    ['Bayes', 'LR']
    """
    given = {"data": frame, "target": target, "positive": positive, "id": id, "group": group}
    given |= {"drop": drop, "categorical": categorical, "keep": keep, "base_rate": base_rate}
    options = resolve(LearnersOptions, given | {"seed": seed, "jobs": jobs})

    if not isinstance(candidates, Mapping | None):
        raise InputError('candidates must be a dict from names to classifiers: {"mine": model}.')
    dataset = load_dataset(options.data, options)
    own = options.learners if candidates is None else ("LR",)
    entered = {str(name): learner(name, options) for name in own}
    notes = []
    for key, estimator in (candidates or {}).items():
        name = str(key)
        while name in entered:
            name += " (yours)"
        if name != str(key):
            text = f"The name {key!r} is taken, so your candidate is listed as {name!r}."
            notes.append(Notice("candidate_renamed", text))
        entered[name] = _candidate(name, estimator, dataset.schema.classes)

    task = choose_task(dataset)
    task.check_tables(dataset, None, options.base_rate, options.seed)
    plan = plan_study(task, dataset, options, Resources(options.jobs))
    with autologging_paused(), plan.resources.runner(task, dataset, plan.seed) as runner:
        predicted = runner.predict(list(entered.values()), plan.folds)
        for place, (candidate, first) in enumerate(zip(entered.values(), predicted, strict=True)):
            if first.failure and _may_need_numbers(candidate.estimator):
                (second,) = runner.predict([_encoded(candidate)], plan.folds)
                if not second.failure:
                    predicted[place] = second
                    text = (
                        f"{first.name} was given encoded numbers, since on the typed table it"
                        f" failed with {textwrap.shorten(first.failure, 200)}"
                    )
                    notes.append(Notice("candidate_encoded", text))
    comparison = Comparison(task, dataset, plan.folds, predicted, plan.base_rate)
    result = conclude_ranking(task, comparison)
    return replace(result, content=replace(result.content, warnings=[*result.warnings, *notes]))


def _candidate(name: str, estimator: Any, classes: Sequence[str]) -> Candidate:
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise InputError(
            f"Candidate {name!r} must be a scikit-learn classifier, not {estimator!r}."
        )
    # imbalanced-learn's pipeline is a subclass, and the only one that runs a sampler.
    steps = dict(estimator.steps).values() if type(estimator) is Pipeline else ()
    alone = () if isinstance(estimator, Pipeline) else (estimator,)
    if any(hasattr(part, "fit_resample") for part in (*steps, *alone)):
        raise InputError(
            f"Candidate {name!r}: put the sampler before a classifier in imbalanced-learn's own"
            " pipeline, as in imblearn.pipeline.make_pipeline(SMOTE(), LogisticRegression())."
        )
    candidate = Candidate(name, _with_class_codes(estimator, classes))
    return candidate if _has_part(estimator, TableEstimator, Pipeline) else _encoded(candidate)


def _with_class_codes(estimator: Any, classes: Sequence[str]) -> Any:
    """Recode the parameters that name labels, since a fit sees each class as its position."""
    codes, recoded = {level_key(label): code for code, label in enumerate(classes)}, {}
    for name, value in estimator.get_params().items():
        if name.endswith(BY_CLASS) and isinstance(value, Mapping):
            by_label = {level_key(text_of(label)): each for label, each in value.items()}
            if by_label.keys() <= codes.keys():
                recoded[name] = {codes[label]: each for label, each in by_label.items()}
    return clone(estimator).set_params(**recoded) if recoded else estimator


def _may_need_numbers(estimator: Any) -> bool:
    """Return whether it is a pipeline or a wrapper that encoding may help, as one with SMOTE.

    Encoding moves the columns, so it must not be done for one that selects some.
    """
    return (
        _has_part(estimator, TableEstimator, Pipeline)
        and not isinstance(estimator, TableEstimator)
        and not _has_part(estimator, ColumnTransformer)
    )


def _has_part(estimator: Any, *kinds: type) -> bool:
    """Return whether it is of one of these kinds, or holds one at any depth."""
    return any(isinstance(part, kinds) for part in (estimator, *estimator.get_params().values()))


def _encoded(candidate: Candidate) -> Candidate:
    numbers = make_pipeline(
        SimpleImputer(add_indicator=True, keep_empty_features=True), StandardScaler()
    )
    categories = make_pipeline(
        FunctionTransformer(_level_positions),
        OneHotEncoder(
            handle_unknown="infrequent_if_exist", max_categories=MOST_LEVELS, sparse_output=False
        ),
    )
    encoder = ColumnTransformer(
        [("categories", categories, make_column_selector(dtype_include="category"))],
        remainder=numbers,
    )
    return replace(candidate, prepare=[encoder])


def _level_positions(table: pd.DataFrame) -> pd.DataFrame:
    """Number the levels, since the encoder would sort their texts by their case too."""
    return table.apply(lambda column: column.cat.codes).where(table.notna())
