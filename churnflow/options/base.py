"""What all option models share."""

import csv
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict


def split_commas(value: Any) -> Any:
    """Read a flag's comma-separated list. An item that holds a comma is quoted, as in CSV.

    >>> split_commas('age, "a,b"')
    ['age', 'a,b']
    """
    if isinstance(value, str):
        return [item.strip() for item in next(csv.reader([value], skipinitialspace=True)) if item]
    return [value] if isinstance(value, int | float) else value


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


Commas = BeforeValidator(split_commas)
Names = Annotated[tuple[str, ...], Commas]


class Options(BaseModel):
    """A field is a flag, a config key and an entry-point parameter; its docstring is the help."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )
