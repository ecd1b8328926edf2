"""Saved views of a study in the MLflow UI: its leaderboard, its trials, and charts of those.

A saved view is an experiment tag in a format that MLflow does not document, so a browser test
guards it.
"""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from mlflow import MlflowClient

from churnflow.tracking.failures import MISSING, ignoring
from churnflow.tracking.runs import Run
from churnflow.tracking.ui import ui_address

VIEW_TAG = "mlflow.sharedViewState."

OUR_TAG = re.compile(re.escape(VIEW_TAG) + "(([0-9a-f]{32})(?:-trials)?)")

NAME_COLUMN, CREATED_COLUMN = "attributes.`Run Name`", "runDateAndNestInfo"


@dataclass(frozen=True)
class StudyViews:
    """Each method saves a view, and returns its link."""

    run: Run
    name: str
    ranking_metric: str

    def leaderboard(self, metrics: Sequence[str], *, chosen: bool) -> str:
        """Sorted on the first of `metrics`. What decides comes first, to fit a narrow screen."""
        first, *others = (f"metrics.`{metric}_mean`" for metric in metrics)
        verdict = ["tags.`chosen`"] * chosen + ["tags.`as_good_as_best`", "tags.`p`"]
        columns = [first, *verdict, *others, f"metrics.`{self.ranking_metric}_std`"]
        return self._save(self.run.id, "leaderboard", _table(self._filter("config"), columns))

    def trials(self, objective: str, settings: Sequence[str]) -> str:
        columns = [f"metrics.`search_{objective}`", *(f"params.`{each}`" for each in settings)]
        columns += ["tags.`state`", "params.`family`", f"metrics.`{self.ranking_metric}_mean`"]
        return self._save(f"{self.run.id}-trials", "trials", _table(self._filter("trial"), columns))

    def charts(self, objective: str, settings: Sequence[str]) -> str:
        """The objective against each setting that varied. Parallel coordinates show only the runs
        that have every axis, so they are the forest's."""
        metric, settings = f"search_{objective}", self._varied(settings)
        axes = [setting for setting in settings if setting != "m"]
        scatters = [
            {
                "type": "SCATTER",
                "uuid": setting,
                "metricSectionId": "settings",
                "xaxis": {"key": setting, "type": "PARAM"},
                "yaxis": {"key": metric, "type": "METRIC"},
            }
            for setting in settings
        ]
        parallel = {
            "type": "PARALLEL",
            "uuid": "parallel",
            "metricSectionId": "forest",
            "selectedParams": axes,
            "selectedMetrics": [metric],
        }
        state = _table(self._filter("trial"), [f"metrics.`{metric}`"]) | {
            "compareRunCharts": [*scatters, parallel] if axes else scatters,
            "compareRunSections": [
                {"uuid": "settings", "name": "Each setting", "display": True, "columns": 2},
                {"uuid": "forest", "name": "The forest's settings", "display": True, "columns": 1},
            ],
            "isAccordionReordered": True,
            "runsHiddenMode": "SHOW_ALL",
            "runListHidden": True,
        }
        return self._save(f"{self.run.id}-charts", "charts", state) + "&compareRunsMode=CHART"

    def _varied(self, settings: Sequence[str]) -> list[str]:
        """Within some family."""
        trials = self.run.client.search_runs([self.run.experiment_id], self._filter("trial"))
        families = pd.DataFrame(trial.data.params for trial in trials).groupby("family")
        counts = families.nunique().max()
        return [setting for setting in settings if counts.get(setting, 0) > 1]

    def _filter(self, level: str) -> str:
        return f"tags.level = '{level}' AND tags.mlflow.parentRunId = '{self.run.id}'"

    def _save(self, key: str, kind: str, state: dict[str, Any]) -> str:
        now = int(time.time() * 1000)
        view = {"name": f"{self.name}, {kind}", "createdAt": now, "state": json.dumps(state)}
        self.run.client.set_experiment_tag(self.run.experiment_id, VIEW_TAG + key, json.dumps(view))
        return _link(self.run.experiment_id, key)


def newest_view(client: MlflowClient, port: int) -> str:
    """The link to the table that was saved last for a study that has not been deleted since."""
    views = [
        (json.loads(view)["createdAt"], experiment.experiment_id, *ours.groups())
        for experiment in client.search_experiments()
        for tag, view in experiment.tags.items()
        if (ours := OUR_TAG.fullmatch(tag)) and "parentRunId" in view
    ]
    for _, experiment_id, key, run_id in sorted(views, reverse=True):
        with ignoring(MISSING):
            if client.get_run(run_id).info.lifecycle_stage == "active":
                return _link(experiment_id, key, port)
    return ui_address(port)


def _table(runs: str, columns: Sequence[str]) -> dict[str, Any]:
    """Sorted on its first column, and with each column as narrow as its name allows."""
    widths = {column: max(84, 28 + 7 * len(column.split("`")[1])) for column in columns}
    widths[columns[0]] += 16  # for the arrow of the sort
    return {
        "searchFilter": runs,
        "orderByKey": columns[0],
        "orderByAsc": False,
        "selectedColumns": columns,
        "columnOrder": [NAME_COLUMN, CREATED_COLUMN, *columns],
        "columnWidths": widths | {NAME_COLUMN: 150, CREATED_COLUMN: 44},
    }


def _link(experiment_id: str, key: str, port: int | None = None) -> str:
    query = f"workflowType=machine_learning&viewStateShareKey={key}"
    return f"{ui_address(port)}/#/experiments/{experiment_id}/runs?{query}"
