"""Learners of an offer's effect on each customer."""

from churnflow.learners.uplift.boosted import BoostedUplift
from churnflow.learners.uplift.linear import LinearUplift

__all__ = ["BoostedUplift", "LinearUplift"]
