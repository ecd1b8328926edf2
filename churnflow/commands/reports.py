"""The copy of a command's HTML report that is written beside the user's files."""

from contextlib import suppress
from datetime import date
from itertools import count
from pathlib import Path
from typing import NamedTuple

from churnflow.errors import InputError
from churnflow.io.atomic import atomic, check_not_read, check_writable
from churnflow.options.reports import TrackingOptions
from churnflow.report.content import ReportContent
from churnflow.report.page import Report, is_report, render

KEPT = Path("churnflow-reports")
"""The folder that keeps each report for which no --report was given."""


class WrittenReport(NamedTuple):
    report: Report
    path: Path


def report_path(command: str, options: TrackingOptions) -> Path:
    """Return where the newest report goes, unless that is unwritable or holds something else."""
    path = (options.report or Path(f"churnflow-{command}.html")).absolute()
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report must be an .html file in a folder that exists, not {path}.")
    check_not_read(path, _files_read(options))
    try:
        check_writable(path)
        if options.report is None and KEPT.exists():
            check_writable(KEPT / path.name)
    except InputError as error:
        raise InputError(f"--report: {error}") from error
    page = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    if page.strip() and not is_report(page) and not options.overwrite:
        raise InputError(
            f"{path} is not a report as churnflow wrote it. Name another --report, or replace it "
            "with --overwrite."
        )
    return path


def write_report(command: str, options: TrackingOptions, content: ReportContent) -> WrittenReport:
    """Render the report, and write it to --report or else under a name that no other report has."""
    path = options.report.absolute() if options.report else _new_path(command)
    return WrittenReport(rewrite_report(command, options, content, path), path)


def rewrite_report(
    command: str, options: TrackingOptions, content: ReportContent, path: Path
) -> Report:
    """Write a report to its own `path`, and to where the command's newest report always is."""
    # That place is checked again, since the work may have taken hours.
    report, newest = render(content), report_path(command, options)
    for each in {path, newest}:
        with atomic(each) as draft:
            draft.write_text(report.html, encoding="utf-8")
    return report


def _new_path(command: str) -> Path:
    """Reserve the day's next number, which two commands at once cannot both do."""
    KEPT.mkdir(exist_ok=True)
    for number in count(1):
        path = KEPT.absolute() / f"{command}-{date.today()}-{number}.html"
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            break
    return path


def _files_read(options: TrackingOptions) -> list[Path]:
    """Return the files that the options name, alone or in a list."""
    values = [value for name, value in options if name != "report"]
    values += [item for value in values if isinstance(value, tuple) for item in value]
    return [value for value in values if isinstance(value, Path) and value.is_file()]
