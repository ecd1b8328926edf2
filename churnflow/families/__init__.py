"""The families of learners. Each is described once, for the studies, the search and storage."""

from importlib import import_module

from churnflow.families.base import Family, Preset

MODULES = ("logistic", "conditional_logit", "bagged", "boosting", "forest", "uplift")
"""Simplest first: of two that are equally good, `run` takes the earlier."""

FAMILIES: list[Family] = [
    family for module in MODULES for family in import_module(f"{__name__}.{module}").FAMILIES
]

PRESETS: dict[str, Preset] = {name: each for f in FAMILIES for name, each in f.presets.items()}
