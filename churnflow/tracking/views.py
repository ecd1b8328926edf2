"""Saved views of a study in the MLflow UI: its leaderboard, its trials, and charts of those.

A saved view is an experiment tag in a format that MLflow does not document, so a browser test
guards it.
"""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from mlflow import MlflowClient

from churnflow.tracking.runs import Run
from churnflow.tracking.ui import ui_address

VIEW_TAG = "mlflow.sharedViewState."

MAIN_VIEW = "churnflow.view"
"""A tag of a command's run, with the part of its main link that follows the UI's address."""

NAME_COLUMN, CREATED_COLUMN = "attributes.`Run Name`", "runDateAndNestInfo"


@dataclass(frozen=True)
class StudyViews:
    """The views of one study. Each method saves a view, and returns its link."""

    run: Run
    name: str
    ranking_metric: str
    settings: Sequence[str]
    """The papers' hyperparameters, which a search varies."""

    def leaderboard(self, metrics: Sequence[str]) -> str:
        """Show the candidates, sorted on the first of `metrics`."""
        first, *others = (f"metrics.`{metric}_mean`" for metric in metrics)
        verdict = ["tags.`chosen`", "tags.`as_good_as_best`", "tags.`p`"]
        # What decides comes first, to fit a narrow screen.
        columns = [first, *verdict, *others, f"metrics.`{self.ranking_metric}_std`"]
        return self._save(self.run.id, "leaderboard", _table(self._filter("config"), columns))

    def trials(self, objective: str) -> str:
        """Show every trial with its settings, best first."""
        columns = [f"metrics.`search_{objective}`", *(f"params.`{each}`" for each in self.settings)]
        columns += ["tags.`state`", "params.`family`", f"metrics.`{self.ranking_metric}_mean`"]
        return self._save(f"{self.run.id}-trials", "trials", _table(self._filter("trial"), columns))

    def charts(self, objective: str) -> str:
        """Chart the objective against each setting that varied."""
        metric, settings = f"search_{objective}", self._varied()
        # Parallel coordinates show only the runs that have every axis, so they are the forest's.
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

    def _varied(self) -> list[str]:
        """Return the settings that varied within some family."""
        trials = self.run.client.search_runs([self.run.experiment_id], self._filter("trial"))
        families = pd.DataFrame(trial.data.params for trial in trials).groupby("family")
        counts = families.nunique().max()
        return [setting for setting in self.settings if counts.get(setting, 0) > 1]

    def _filter(self, level: str) -> str:
        return f"tags.level = '{level}' AND tags.mlflow.parentRunId = '{self.run.id}'"

    def _save(self, key: str, kind: str, state: dict[str, Any]) -> str:
        now = int(time.time() * 1000)
        view = {"name": f"{self.name}, {kind}", "createdAt": now, "state": json.dumps(state)}
        self.run.client.set_experiment_tag(self.run.experiment_id, VIEW_TAG + key, json.dumps(view))
        query = f"workflowType=machine_learning&viewStateShareKey={key}"
        return f"{ui_address()}/#/experiments/{self.run.experiment_id}/runs?{query}"


def set_main_view(run: Run, link: str) -> None:
    """Make `link` what `ui` opens, for as long as this is the newest run."""
    run.log(tags={MAIN_VIEW: link[link.index("/#") :]})


def newest_view(client: MlflowClient, port: int) -> str:
    """Return the main link of the newest run that has one, or else the UI's first page."""
    experiments = [each.experiment_id for each in client.search_experiments()]
    newest = client.search_runs(experiments, f"tags.`{MAIN_VIEW}` != ''", max_results=1)
    return ui_address(port) + (newest[0].data.tags[MAIN_VIEW] if newest else "")


def _table(runs: str, columns: Sequence[str]) -> dict[str, Any]:
    """Return a table that is sorted on its first column, each as narrow as its name allows."""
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
