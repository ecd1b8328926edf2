"""What all option models share."""

import csv
from enum import StrEnum
from inspect import get_annotations
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def split_commas(value: Any) -> Any:
    """Read a flag's comma-separated list. An item that holds a comma is quoted, as in CSV.

    >>> split_commas('age, "a,b"')
    ['age', 'a,b']
    """
    if isinstance(value, str):
        return [item.strip() for item in next(csv.reader([value], skipinitialspace=True)) if item]
    return [value] if isinstance(value, int | float) else value


def flag(name: str) -> str:
    """Spell an option as the command line does.

    >>> flag("offer_cost")
    '--offer-cost'
    """
    return "--" + name.replace("_", "-")


Commas = BeforeValidator(split_commas)
Names = Annotated[tuple[str, ...], Commas]
Share = Annotated[float, Field(gt=0, lt=1)]


class Heading(StrEnum):
    """The groups of options, in the order in which `--help` and the reference show them."""

    OWN = "More options"
    LIST = "The list"
    SNAPSHOT = "The snapshot"
    COLUMNS = "Columns"
    MONEY = "Money"
    CAMPAIGNS = "Campaigns"
    PRODUCTS = "Next product"
    LIFETIME = "Time to churn"
    SEARCH = "The search"
    STUDY = "Training and testing"
    GATE = "The gate"
    DRIFT = "Drift"
    FILES = "If a file is ambiguous"
    DATABASES = "Databases"
    OUTPUT = "Output"
    RUNNING = "How it runs"


class Options(BaseModel):
    """A field is a flag, a config key and an entry-point parameter; its docstring is the help."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,  # a column or a label may be called 1
        allow_inf_nan=False,
        defer_build=True,  # a command needs the validators of only a few of these models
    )

    heading: ClassVar[Heading] = Heading.OWN
    """The group of the options that this very class declares. Subclasses do not inherit it."""
    everyday: ClassVar[tuple[str, ...]] = ()
    """The few options that a command's help shows first, ahead of the groups."""

    @classmethod
    def heading_of(cls, name: str) -> Heading:
        """Return an option's group, which is that of the first class to declare it."""
        declarer = next(each for each in reversed(cls.__mro__) if name in get_annotations(each))
        return Heading(vars(declarer).get("heading", Heading.OWN))
