"""The copy of a command's HTML report that is written beside the user's files."""

from pathlib import Path

from churnflow.errors import InputError
from churnflow.io.atomic import atomic, check_not_read, check_writable
from churnflow.options.reports import TrackingOptions
from churnflow.report.content import ReportContent
from churnflow.report.page import Report, is_report, render


def report_path(command: str, options: TrackingOptions) -> Path:
    """Return the report's path, unless it cannot be written or holds anything but a report."""
    path = (options.report or Path(f"churnflow-{command}.html")).absolute()
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report must be an .html file in a folder that exists, not {path}.")
    check_not_read(path, _files_read(options))
    try:
        check_writable(path)
    except InputError as error:
        raise InputError(f"--report: {error}") from error
    page = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    if page.strip() and not is_report(page) and not options.overwrite:
        raise InputError(
            f"{path} is not a report as churnflow wrote it. Name another --report, or replace it "
            "with --overwrite."
        )
    return path


def write_report(
    command: str, options: TrackingOptions, content: ReportContent
) -> tuple[Report, Path]:
    """Render and write the report. The path is checked again, since the work may take hours."""
    report, path = render(content), report_path(command, options)
    with atomic(path) as draft:
        draft.write_text(report.html, encoding="utf-8")
    return report, path


def _files_read(options: TrackingOptions) -> list[Path]:
    """Return the files that the options name, alone or in a list."""
    values = [value for name, value in options if name != "report"]
    values += [item for value in values if isinstance(value, tuple) for item in value]
    return [value for value in values if isinstance(value, Path) and value.is_file()]
