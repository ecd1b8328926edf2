"""scikit-learn estimators that take numbers, categories and missing values."""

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
