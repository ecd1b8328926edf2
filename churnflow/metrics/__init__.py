"""Metrics of a ranking, of a choice among many classes, and of a campaign's profit."""

from churnflow.metrics.multiclass import wpcc
from churnflow.metrics.profit import empc
from churnflow.metrics.ranking import auc, error_rate, lift
from churnflow.metrics.spend import gini
from churnflow.metrics.survival import concordance
from churnflow.metrics.uplift import autoc, qini

__all__ = ["auc", "autoc", "concordance", "empc", "error_rate", "gini", "lift", "qini", "wpcc"]
