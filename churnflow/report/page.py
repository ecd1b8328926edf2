"""One HTML page that needs no other file, no network and no script."""

from base64 import b64encode
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from churnflow import __version__
from churnflow.report.charts import draw
from churnflow.report.content import ReportContent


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
    templates.filters["cell"] = format_cell
    html = templates.get_template("page.html").render(
        content=content,
        images={key: b64encode(image).decode() for key, image in images.items()},
        version=__version__,
    )
    return Report(html, images)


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
