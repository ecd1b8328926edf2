"""Tests of whether one model is really better than another on the same rows; offers; survival."""

from churnflow.stats.classical import combined_f_test, holm, mcnemar_test
from churnflow.stats.delong import delong_test
from churnflow.stats.effects import aipw_scores, rate_difference
from churnflow.stats.paired import cv_auc_test
from churnflow.stats.survival import kaplan_meier

__all__ = [
    "aipw_scores",
    "combined_f_test",
    "cv_auc_test",
    "delong_test",
    "holm",
    "kaplan_meier",
    "mcnemar_test",
    "rate_difference",
]
