"""scikit-learn estimators that take numbers, categories and missing values.

The `learners` command has this package's name, so calling `churnflow.learners(...)` runs it.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from churnflow.learners.bagging import RandomMNL, RandomNB
from churnflow.learners.bayes import NaiveBayes
from churnflow.learners.conditional import ConditionalLogit
from churnflow.learners.forest import RandomForest
from churnflow.learners.logit import MultinomialLogit
from churnflow.learners.mdlp import MDLPDiscretizer

__all__ = [
    "ConditionalLogit",
    "MDLPDiscretizer",
    "MultinomialLogit",
    "NaiveBayes",
    "RandomForest",
    "RandomMNL",
    "RandomNB",
]


class _AlsoTheCommand(ModuleType):
    """Importing this package binds `churnflow.learners`, which would hide the function."""

    def __call__(self, *tables: Any, **options: Any) -> Any:
        return import_module("churnflow.api").learners(*tables, **options)


sys.modules[__name__].__class__ = _AlsoTheCommand
