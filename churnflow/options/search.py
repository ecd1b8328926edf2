# ruff: noqa: F401
from churnflow.options.campaigns import CampaignOptions
from churnflow.options.demo import DemoOptions
from churnflow.options.run import RunOptions, TuneOptions
