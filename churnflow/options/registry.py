# ruff: noqa: F401
from churnflow.options.campaigns import ContactsOptions
from churnflow.options.monitor import MonitorOptions, OutcomeOptions, RecalibrateOptions
from churnflow.options.promote import GateOptions, ModelName, PromoteOptions, RollbackOptions
from churnflow.options.score import ScoreOptions
from churnflow.options.ui import UiOptions
