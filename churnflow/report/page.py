"""One HTML page that needs no other file, no network and no script."""

import math
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import blake2b
from numbers import Integral, Real

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from churnflow.report.abbreviations import abbreviations_in
from churnflow.report.charts import draw
from churnflow.report.content import ReportContent, Table
from churnflow.version import __version__

PLAIN_EMS, BOLD_EMS = 0.64, 0.7
"""A character's mean width in a wide font."""

SEAL_OPENING = "\n<!-- churnflow report "
UNSEALED_END = re.compile(r"Made by churnflow 0\.1\.0\.</footer>\s*</body>\s*</html>\s*$")
"""The reports of that release have no seal."""


@dataclass(frozen=True)
class Report:
    html: str
    images: dict[str, bytes]
    """Each chart as PNG, by its key."""


def render(content: ReportContent) -> Report:
    images = {c.key: draw(c) for section in content.all_sections for c in section.charts}
    templates = Environment(
        loader=PackageLoader("churnflow.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"cells": _cells, "texts": _text_columns, "ems": _width_in_ems}
    first_screen = abbreviations_in(
        " ".join([*content.verdict, *(h.label for h in content.headlines)])
    )
    html = templates.get_template("page.html").render(
        content=content,
        images={key: b64encode(image).decode() for key, image in images.items()},
        first_terms=first_screen,
        terms=first_screen | abbreviations_in(" ".join(_words(content))),
        version=__version__,
    )
    return Report(html + _seal(html), images)


def is_report(html: str) -> bool:
    """Whether `render` made this page, and nobody has changed it since."""
    page, opening, seal = html.rpartition(SEAL_OPENING)
    if opening:
        return opening + seal.rstrip() == _seal(page)
    return UNSEALED_END.search(html[-200:]) is not None


def _seal(page: str) -> str:
    """White space does not count, since copying may change a file's line ends."""
    digest = blake2b("".join(page.split()).encode(), digest_size=8).hexdigest()
    return f"{SEAL_OPENING}{digest} -->"


def _cells(table: Table) -> pd.DataFrame:
    return table.frame[list(table.shown or table.frame)].astype(object).map(format_cell)


def _text_columns(table: Table) -> list[str]:
    return [name for name, column in table.frame.items() if pd.api.types.is_string_dtype(column)]


def _width_in_ems(cells: pd.DataFrame) -> int:
    """About the narrowest that a table can be with no word broken. The page scales it to fit."""
    widths = (
        max(BOLD_EMS * _longest_word([str(name)]), PLAIN_EMS * _longest_word(column))
        for name, column in cells.items()
    )
    return math.ceil(sum(1 + width for width in widths)) or 1


def _longest_word(texts: Iterable[str]) -> int:
    return max(map(len, " ".join(texts).split()), default=0)


def _words(content: ReportContent) -> Iterator[str]:
    for section in content.all_sections:
        yield section.text
        yield from (chart.title for chart in section.charts)
        for table in section.tables:
            yield from map(str, table.frame)
            yield from (cell for cell in table.frame.to_numpy().flat if isinstance(cell, str))


def format_cell(value: object) -> str:
    """A table cell as a person wants it.

    >>> [format_cell(value) for value in (0.73219, 3e-7, 0.0, 12000, 1234.5, True, None, "a")]
    ['0.7322', '3e-07', '0.0000', '12,000', '1,234.5', 'yes', '', 'a']
    """
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if not isinstance(value, Real):
        return str(value)
    number = float(value)
    if abs(number) >= 100:
        return f"{number:,.1f}"
    return f"{number:.0e}" if 0 < abs(number) < 5e-5 else f"{number:.4f}"
