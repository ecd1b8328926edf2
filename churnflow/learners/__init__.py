"""scikit-learn estimators that take numbers, categories and missing values."""

from churnflow.learners.logit import MultinomialLogit

__all__ = ["MultinomialLogit"]
