"""Learners of the hazard of leaving, from durations that may be censored or entered late."""

from churnflow.learners.hazards.boosted import BoostedHazard
from churnflow.learners.hazards.linear import LinearHazard

__all__ = ["BoostedHazard", "LinearHazard"]
