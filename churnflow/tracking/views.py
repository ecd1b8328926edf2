"""Saved views of the MLflow UI, and links to its pages.

A saved view is an experiment tag in a format that MLflow does not document, so browser tests
guard it.
"""

import json
import time
from collections.abc import Mapping, Sequence
from typing import Any

from mlflow import MlflowClient

from churnflow.tracking.runs import Run
from churnflow.tracking.ui import ui_address

VIEW_TAG = "mlflow.sharedViewState."

MAIN_VIEW = "churnflow.view"
"""A tag of a command's run, with the part of its main link that follows the UI's address."""

PAGE_RUNS = 100
"""The UI loads this many runs, and draws only those, until the user asks for more."""

NAME_COLUMN, CREATED_COLUMN = "attributes.`Run Name`", "runDateAndNestInfo"

Json = dict[str, Any]


def save_table(run: Run, key: str, name: str, runs: str, columns: Sequence[str]) -> str:
    """Save a table of the `runs` that a filter finds, and return its link.

    It is sorted on its first column, from high to low. It replaces a view that has the same `key`.
    """
    widths = {column: max(84, 28 + 7 * len(column.split("`")[1])) for column in columns}
    widths[columns[0]] += 16  # for the arrow of the sort
    state = {
        "searchFilter": runs,
        "orderByKey": columns[0],
        "orderByAsc": False,
        "selectedColumns": columns,
        "columnOrder": [NAME_COLUMN, CREATED_COLUMN, *columns],
        "columnWidths": widths | {NAME_COLUMN: 150, CREATED_COLUMN: 44},
    }
    return _save(run, key, name, state)


def save_charts(
    run: Run, key: str, name: str, runs: str, order: str, sections: Mapping[str, Sequence[Json]]
) -> str:
    """Save charts of the `runs` under each section's heading, and return their link."""
    state = {
        "searchFilter": runs,
        "orderByKey": order,  # in their default order, children are folded into their parent
        "orderByAsc": False,
        "compareRunSections": [
            {"uuid": heading, "name": heading, "display": True, "columns": min(len(charts), 2)}
            for heading, charts in sections.items()
        ],
        "compareRunCharts": [
            chart | {"uuid": f"{heading} {place}", "metricSectionId": heading}
            for heading, charts in sections.items()
            for place, chart in enumerate(charts)
        ],
        "isAccordionReordered": True,  # or the UI would sort the sections by their headings
        "runsHiddenMode": "SHOW_ALL",  # and not only the first ten
        "runListHidden": True,
    }
    return _save(run, key, name, state) + "&compareRunsMode=CHART"


def children_of(run: Run, level: str) -> str:
    """Return the filter that finds a run's children of one level."""
    return f"tags.level = '{level}' AND tags.mlflow.parentRunId = '{run.id}'"


def view_name(run: Run, kind: str) -> str:
    """Name a view of one run. The menu cuts long names, so what tells them apart comes first."""
    info = run.client.get_run(run.id).info
    started = time.strftime("%b %d %H:%M", time.localtime(info.start_time / 1000))
    return f"{started}, {kind} of {info.run_name} ({run.id[:6]})"


def run_link(run: Run) -> str:
    """Return the link to the run's own page, which has its verdict and its report."""
    return f"{_runs_page(run)}/{run.id}?workflowType=machine_learning"


def set_main_view(run: Run, link: str) -> None:
    """Make `link` what `ui` opens, for as long as this is the newest run."""
    run.log(tags={MAIN_VIEW: link[link.index("/#") :]})


def newest_view(client: MlflowClient, port: int) -> str:
    """Return the main link of the newest run that has one, or else the UI's first page."""
    experiments = [each.experiment_id for each in client.search_experiments()]
    newest = client.search_runs(experiments, f"tags.`{MAIN_VIEW}` != ''", max_results=1)
    return ui_address(port) + (newest[0].data.tags[MAIN_VIEW] if newest else "")


def _save(run: Run, key: str, name: str, state: Json) -> str:
    view = {"name": name, "createdAt": int(time.time() * 1000), "state": json.dumps(state)}
    run.client.set_experiment_tag(run.experiment_id, VIEW_TAG + key, json.dumps(view))
    # Without the workflow's type, a new browser opens an empty page for GenAI.
    return f"{_runs_page(run)}?workflowType=machine_learning&viewStateShareKey={key}"


def _runs_page(run: Run) -> str:
    return f"{ui_address()}/#/experiments/{run.experiment_id}/runs"
