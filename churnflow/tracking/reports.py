"""What every command logs: its options and its report."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from churnflow.io.write import write_table
from churnflow.options.base import Options
from churnflow.redaction import without_secrets
from churnflow.report.content import ReportContent
from churnflow.report.page import Report
from churnflow.tracking.runs import Run


def log_options(run: Run, options: Options) -> None:
    """Log options under "resolved.", since `mlflow run` logs what was typed under their names."""
    given = options.model_dump(mode="json", exclude_none=True)
    values = {name: _redacted(name, value) for name, value in given.items()}
    flat = {k: ",".join(map(str, v)) if isinstance(v, list) else v for k, v in values.items()}
    params = {f"resolved.{name}": value for name, value in flat.items() if value != ""}
    # The few that matter would be lost among the defaults, and the blanks of `mlflow run`.
    chosen = options.model_fields_set
    summary = " ".join(f"{name}={value}" for name, value in flat.items() if name in chosen)
    run.log(params=params, tags={"options": summary})
    run.client.log_dict(run.id, values, "options.json")


def _redacted(option: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_redacted(option, each) for each in value]
    # A cluster's address may have a password and no scheme.
    is_address = isinstance(value, str) and ("://" in value or option == "cluster")
    return without_secrets(value, value) if is_address else value


def log_report(
    run: Run, content: ReportContent, report: Report, more: Mapping[str, pd.DataFrame]
) -> None:
    """Log the verdict and the report, each of its tables and charts, and `more` tables."""
    log_verdict(run, content, report)
    tables = {t.key: t.frame for section in content.all_sections for t in section.tables}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name in ("tables", "figures"):
            (folder / name).mkdir()
        for key, frame in (tables | dict(more)).items():
            write_table([frame], folder / "tables" / f"{key}.csv")
        for key, image in report.images.items():
            (folder / "figures" / f"{key}.png").write_bytes(image)
        run.client.log_artifacts(run.id, temporary)


def log_verdict(run: Run, content: ReportContent, report: Report) -> None:
    run.describe(" ".join(content.sentences))
    run.client.log_text(run.id, report.html, "report.html")
