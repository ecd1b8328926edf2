"""The saved views of a study: its leaderboard, its trials, and charts of those."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from churnflow.tracking.runs import Run
from churnflow.tracking.studies import SETTINGS, family_metric
from churnflow.tracking.views import (
    PAGE_RUNS,
    Json,
    children_of,
    save_charts,
    save_table,
    view_name,
)


@dataclass(frozen=True)
class StudyViews:
    """Each method saves a view, and returns its link."""

    run: Run
    ranking_metric: str

    def leaderboard(self, metrics: Sequence[str]) -> str:
        """Show the candidates, sorted on the first of `metrics`."""
        first, *others = (f"metrics.`{metric}_mean`" for metric in metrics)
        # What decides comes first, to fit a narrow screen.
        columns = [first, "tags.`chosen`", "tags.`as_good_as_best`", "tags.`p`", *others]
        columns.append(f"metrics.`{self.ranking_metric}_std`")
        return self._table("leaderboard", "config", columns)

    def trials(self, objective: str) -> str:
        """Show every trial with its settings, best first."""
        # The UI leaves out a column that no run has.
        columns = [f"metrics.`{name}`" for name in (f"search_{objective}", *SETTINGS)]
        return self._table("trials", "trial", [*columns, "tags.`state`", "params.`family`"])

    def charts(self, objective: str) -> str:
        """Chart each family's objective against each setting that varied within that family."""
        runs, metric = children_of(self.run, "trial"), f"search_{objective}"
        found = self.run.client.search_runs([self.run.experiment_id], runs)
        trials = pd.DataFrame(trial.data.params for trial in found)
        sections: dict[str, list[Json]] = {}
        for family, own in trials.groupby("family"):
            varied = [name for name in SETTINGS if name in own and own[name].nunique() > 1]
            heading = f"{family} trials"
            if len(trials) > PAGE_RUNS:
                heading += f" in the best {PAGE_RUNS} of {len(trials)}"
            if varied:
                sections[heading] = _charts(family_metric(str(family), metric), varied)
        key, name = f"{self.run.id}-charts", view_name(self.run, "charts")
        return save_charts(self.run, key, name, runs, f"metrics.`{metric}`", sections)

    def _table(self, kind: str, level: str, columns: Sequence[str]) -> str:
        key, name = f"{self.run.id}-{kind}", view_name(self.run, kind)
        return save_table(self.run, key, name, children_of(self.run, level), columns)


def _charts(metric: str, settings: Sequence[str]) -> list[Json]:
    """Return a scatter plot for each setting, and parallel coordinates if there are several."""
    charts: list[Json] = [
        {
            "type": "SCATTER",
            "xaxis": {"key": setting, "type": "PARAM"},
            "yaxis": {"key": metric, "type": "METRIC"},
        }
        for setting in settings
    ]
    if len(settings) > 1:
        charts.append({"type": "PARALLEL", "selectedParams": settings, "selectedMetrics": [metric]})
    return charts
