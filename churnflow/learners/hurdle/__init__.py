"""Hurdle models of spend: whether a customer spends anything, and how much if they do."""

from churnflow.learners.hurdle.boosted import BoostedHurdle
from churnflow.learners.hurdle.linear import LinearHurdle

__all__ = ["BoostedHurdle", "LinearHurdle"]
