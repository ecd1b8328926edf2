"""The type that a new column gets, and whether an existing one can hold values unchanged."""

import re
from datetime import date, datetime
from decimal import Decimal
from typing import Any, TypeVar
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects import mssql, mysql
from sqlalchemy.types import NullType, TypeEngine

from churnflow.io.raw_column import text_of

Value = TypeVar("Value")

TYPES: dict[str, TypeEngine[Any]] = {
    "b": sa.Boolean(),
    "i": sa.BigInteger(),
    "u": sa.BigInteger(),
    "f": sa.Double(),
    "M": sa.DateTime()
    .with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
    .with_variant(mssql.DATETIME2(), "mssql"),  # type: ignore[no-untyped-call]
}
"""The column's type for each kind of dtype. Any other is text."""
TEXT = sa.Text().with_variant(sa.NVARCHAR(), "mssql")
"""SQL Server's own TEXT has only the letters of one code page."""

CODE = re.compile(r"\s*(\+|0\d)")
"""Digits that are no number, such as a phone's."""


def type_for(cells: pd.Series, dialect: sa.Dialect) -> TypeEngine[Any]:
    """Return the type of a new column for these cells."""
    if cells.dtype == object and dialect.supports_native_uuid and UUID in set(map(type, cells)):
        return sa.Uuid()
    return TYPES.get(cells.dtype.kind, TEXT)


def wider_type(kind: TypeEngine[Any], cells: pd.Series) -> TypeEngine[Any] | None:
    """Return a type that holds more, or None if `type_for` did not give this one: somebody did."""
    if isinstance(kind, sa.BigInteger) and cells.dtype.kind == "f":
        return sa.Double()
    is_flag = isinstance(kind, sa.Boolean | mysql.TINYINT)
    is_double = isinstance(kind, sa.Double) and getattr(kind, "scale", None) is None
    if is_flag or is_double or isinstance(kind, sa.BigInteger | sa.DateTime | sa.Uuid):
        return TEXT
    return None


def takes_any(kind: TypeEngine[Any], cells: pd.Series) -> bool:
    """Whether a column holds every value that these cells' dtype can."""
    usual = TYPES.get(cells.dtype.kind, TEXT)
    has_limit = any(getattr(kind, limit, None) is not None for limit in ("scale", "length"))
    return isinstance(kind, type(usual)) and not (has_limit or isinstance(kind, mysql.DATETIME))


def arrow_of(cells: pd.Series) -> pa.Array:
    """Return the values as a new column would hold them."""
    return pa.array(cells if cells.dtype.kind in TYPES else cells.astype("str"), from_pandas=True)


def values_for(cells: pd.Series, kind: TypeEngine[Any], dialect: sa.Dialect) -> list[Any]:
    """Return what to insert in a column of this type. Raises ValueError if a value would change."""
    values: list[Any] = arrow_of(cells).to_pylist()
    if takes_any(kind, cells):
        return values
    try:
        stored = {value: _stored(value, kind, dialect) for value in set(values)}
    except (ArithmeticError, TypeError) as error:
        raise ValueError from error
    return [stored[value] for value in values]


def _stored(value: Any, kind: TypeEngine[Any], dialect: sa.Dialect) -> Any:
    if value is None or isinstance(kind, NullType):
        return value
    if isinstance(kind, sa.String):
        text = text_of(value)
        return _unchanged(dialect.name == "sqlite" or len(text) <= (kind.length or len(text)), text)
    if value == "":
        return None
    if isinstance(kind, sa.Boolean):
        return _unchanged(value in (True, False), bool(value))
    if isinstance(kind, sa.Integer | sa.Numeric | sa.Float):
        return _number(value, kind, dialect)
    if isinstance(kind, sa.Date | sa.DateTime):
        return _moment(value, kind)
    if isinstance(kind, sa.Uuid):
        return UUID(str(value))
    return _unchanged(isinstance(value, str), value)


def _number(value: Any, kind: TypeEngine[Any], dialect: sa.Dialect) -> int | float | Decimal:
    """A database refuses a number that is too large, but rounds one that is too fine."""
    text = str(int(value) if isinstance(value, bool) else value)
    number = _unchanged(not CODE.match(text), Decimal(text))
    is_whole = number == number.to_integral_value()
    if dialect.name == "sqlite":  # which keeps integers and doubles, whatever a column declares
        if is_whole and abs(number) < 2**63 and not isinstance(kind, sa.Float):
            return int(number)
        return _unchanged(Decimal(repr(float(number))) == number, float(number))
    if isinstance(kind, sa.Integer):
        too_large = isinstance(kind, mysql.TINYINT) and abs(number) > 127
        return _unchanged(is_whole and not too_large, int(number))
    if (scale := getattr(kind, "scale", None)) is not None:
        _unchanged(number == round(number, scale), number)
    if isinstance(kind, sa.Float):
        width = np.float32 if isinstance(kind, sa.REAL | mysql.FLOAT) else np.float64
        return _unchanged(Decimal(str(width(number))) == number, float(number))
    return number


def _moment(value: Any, kind: TypeEngine[Any]) -> date:
    moment = value if isinstance(value, datetime) else datetime.fromisoformat(value)
    if isinstance(kind, sa.Date):
        return _unchanged(moment.time() == datetime.min.time(), moment.date())
    # MySQL and PostgreSQL each have their own name for the digits of a second.
    digits = (kind.fsp or 0) if hasattr(kind, "fsp") else getattr(kind, "precision", None)
    return _unchanged(digits is None or moment.microsecond % 10 ** max(6 - digits, 0) == 0, moment)


def _unchanged(condition: bool, value: Value) -> Value:
    """Return `value` if the condition holds under which a column stores it unchanged."""
    if not condition:
        raise ValueError
    return value
