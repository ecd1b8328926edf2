"""The families of learners. Each is described once, for the studies and the search."""

from churnflow.families import (
    bagged,
    boosting,
    conditional_logit,
    forest,
    hazards,
    logistic,
    uplift,
)
from churnflow.families.base import Family, Preset

CLASSIFIERS: list[Family] = [
    *logistic.FAMILIES,
    *conditional_logit.FAMILIES,
    *bagged.FAMILIES,
    *boosting.FAMILIES,
    *forest.FAMILIES,
]
"""Simplest first: of two that are equally good, `run` takes the earlier."""

META_LEARNERS: list[Family] = uplift.FAMILIES

HAZARDS: list[Family] = hazards.FAMILIES

PRESETS: dict[str, Preset] = {
    name: preset for family in CLASSIFIERS for name, preset in family.presets.items()
}
