"""One HTML page that needs no other file, no network and no script."""

import re
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from weakref import WeakKeyDictionary

from jinja2 import Environment, PackageLoader, StrictUndefined

from churnflow.notices import Notice
from churnflow.report.abbreviations import abbreviations_in
from churnflow.report.charts import draw, is_small
from churnflow.report.content import Chart, ReportContent
from churnflow.report.tables import Layout
from churnflow.version import __version__

FLAG = re.compile(r"(?<!\S)(--[a-z-]{1,24})\b")

SEAL_OPENING = "\n<!-- churnflow report "
UNSEALED_END = re.compile(r"Made by churnflow 0\.1\.0\.</footer>\s*</body>\s*</html>\s*$")
"""The reports of that release have no seal."""


_images: WeakKeyDictionary[Chart, bytes] = WeakKeyDictionary()


@dataclass(frozen=True)
class Report:
    html: str
    images: dict[str, bytes]
    """Each chart as PNG, by its key."""


def render(content: ReportContent) -> Report:
    images = {c.key: _image_of(c) for section in content.all_sections for c in section.charts}
    templates = Environment(
        loader=PackageLoader("churnflow.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    remarks = _remarks(content)
    labels = [headline.label for headline in content.headlines]
    first_screen = abbreviations_in(
        " ".join([*content.caveats, *content.verdict, *remarks, *labels])
    )
    html = templates.get_template("page.html").render(
        content=content,
        remarks=remarks,
        warnings=_warnings(content),
        layout_of=Layout.of,
        is_small=is_small,
        split_at_flags=FLAG.split,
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


def _image_of(chart: Chart) -> bytes:
    """Drawing is the slow part, and a page is rendered again once the gate has decided."""
    if chart not in _images:
        _images[chart] = draw(chart)
    return _images[chart]


def _remarks(content: ReportContent) -> list[str]:
    """Return the remarks that no section makes, so that the page says each thing once."""
    texts = " ".join(section.text for section in content.all_sections)
    return [remark for remark in content.remarks if remark not in texts]


def _warnings(content: ReportContent) -> list[Notice]:
    """Return the warnings that no caveat has given already."""
    given = {caveat.code for caveat in content.caveats}
    return [warning for warning in content.warnings if warning.code not in given]


def _words(content: ReportContent) -> Iterator[str]:
    for section in content.all_sections:
        yield section.text
        yield from (chart.title for chart in section.charts)
        for table in section.tables:
            yield from map(str, table.frame)
            yield from (cell for cell in table.frame.to_numpy().flat if isinstance(cell, str))
