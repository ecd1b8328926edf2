"""From a company's tables to its retention, by the labeller that a snapshot would use."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from churnflow.arrays import Array, Ints
from churnflow.cohorts.counts import Counts, Revenue, kept_revenue, movements
from churnflow.cohorts.figures import Breakdown, Figures, segment_figures
from churnflow.cohorts.lifetimes import first_with_leavers
from churnflow.cohorts.periods import Periods
from churnflow.cohorts.segments import Segmentation
from churnflow.errors import InputError
from churnflow.notices import Notice
from churnflow.options.retention import RetentionOptions
from churnflow.progress import SILENT, Progress
from churnflow.snapshots.company import Company
from churnflow.snapshots.labels.base import CHURN, Labeller, Plan
from churnflow.snapshots.labels.endings import Endings
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.snapshot import line_warnings
from churnflow.snapshots.tables.store import open_store
from churnflow.snapshots.timeline import Rows

EVERYONE = np.array([0])
"""The one segment of the counts that are not broken down."""


@dataclass(frozen=True, eq=False)
class Retention:
    """How a company's retention stands. It holds no customer's id or row."""

    recipe: Recipe
    periods: Periods
    last_day: int
    """The day on which the data ends."""
    overall: Figures
    breakdowns: list[Breakdown]
    warnings: list[Notice]


def measure_retention(
    recipe: Recipe, options: RetentionOptions, progress: Progress = SILENT
) -> Retention:
    """Count the customers who were won and lost in each period, in all and `by` segment."""
    recipe = _as_counted(recipe, options)
    # The label `none` would allow cutoffs whose outcomes are not known yet.
    options = options.model_copy(update={"label": recipe.label.kind})
    columns = [*options.by, *(name.partition(".")[2] for name in options.by if "." in name)]
    with open_store() as store:
        company = Company(store, recipe, options, progress, event_columns=columns)
        data, labeller = company.period(), company.labeller
        company.check_survivors(data)
        periods = Periods.of(data, recipe, options)
        cutoffs = periods.starts.tolist()
        plan = Plan(cutoffs, True, Endings(cutoffs, recipe.horizon, data.last))
        segmentations = [Segmentation.by(name, company) for name in dict.fromkeys(options.by)]
        overall = Counts(periods, segments=1)
        by_segment = {each: Counts(periods, len(each.names)) for each in segmentations}

        progress.begin("Counting customers", len(company.customers.ids))
        for batch in company.customers.batches(len(cutoffs)):
            _count(batch, labeller, plan, periods, overall, by_segment)
            progress.advance(len(batch))
        plan.endings.check_gaps()

        has_no_label = _label_misses_most(labeller, overall)
        if has_no_label:
            for counts in (overall, *by_segment.values()):
                counts.put_all_at_risk()
        first = 0
        if not recipe.label.is_of_purchases:  # a log has no endings that it could lack
            first = first_with_leavers(overall.lives(EVERYONE), periods)
        figures = Figures.of(overall, EVERYONE, periods, first)
        if not figures.sums["at_risk"].any():
            raise InputError(
                f"{recipe.label.table}: no period has customers. Choose other --cutoffs."
            )
        warnings = [*dict.fromkeys(store.warnings), *line_warnings(labeller.counts)]
        if not has_no_label:
            warnings += labeller.warnings(plan, _as_labelled(figures.periods))
    warnings += _warnings(figures, recipe, first)
    breakdowns = [
        Breakdown(each.column, each.origin, segment_figures(counts, each.names, periods, first))
        for each, counts in by_segment.items()
    ]
    shown = Periods(periods.bounds[first:])
    return Retention(recipe, shown, data.last, figures, breakdowns, warnings)


def _as_counted(recipe: Recipe, options: RetentionOptions) -> Recipe:
    """The recipe with --revenue, and with a label that says who leaves."""
    label = recipe.label
    if options.revenue and label.kind != "contract":
        raise InputError("--revenue is for contracts. The revenue of a log is its --amount.")
    kind = "churn" if label.kind in ("next", "spend") else label.kind
    label = label.model_copy(update={"kind": kind, "revenue": options.revenue or label.revenue})
    return recipe.model_copy(update={"label": label})


def _count(
    batch: range,
    labeller: Labeller,
    plan: Plan,
    periods: Periods,
    overall: Counts,
    by_segment: dict[Segmentation, Counts],
) -> None:
    """Add a batch of customers to the counts."""
    bounds = periods.bounds.tolist()
    members = labeller.membership(batch, bounds)
    figures = movements(members, periods) | _labels(batch, labeller, plan)
    if revenue := _revenue(batch, labeller, periods):
        figures |= kept_revenue(revenue, figures["customers"])
    nowhere = np.zeros(members.present.shape, np.int64)
    overall.add(members, figures, nowhere, nowhere[0])
    # A cohort keeps the segment in which it joined. A later one would be picked by having stayed.
    day_after = np.nan_to_num(members.joined, posinf=0).astype(np.int64) + 1
    for segmentation, counts in by_segment.items():
        segment = segmentation.at(batch, Rows.every(batch, bounds)).reshape(nowhere.shape)
        on_joining = segmentation.at(batch, Rows(np.asarray(batch), day_after))
        counts.add(members, figures, segment, on_joining)


def _labels(batch: range, labeller: Labeller, plan: Plan) -> dict[str, Array]:
    """Who is in the snapshot at each period's start, and who is a churner there."""
    cohort = labeller.cohort(batch, plan)
    cells = np.searchsorted(plan.cutoffs, cohort.rows.cutoff), cohort.rows.customer - batch.start
    at_risk, churners = np.zeros((2, len(plan.cutoffs), len(batch)), bool)
    at_risk[cells], churners[cells] = True, cohort.labels[CHURN]
    return {"at_risk": at_risk, "churners": churners}


def _revenue(batch: range, labeller: Labeller, periods: Periods) -> Revenue | None:
    ends = periods.revenue_ends(labeller.recipe)
    days: Ints = np.union1d(periods.bounds, ends)
    amounts = labeller.revenue(batch, Rows.every(batch, days.tolist()))
    if amounts is None:
        return None
    amounts = amounts.reshape(len(days), -1)
    at_bounds, a_year_on = amounts[np.searchsorted(days, periods.bounds)], periods.a_year_on()
    return Revenue(
        start=at_bounds[:-1],
        end=amounts[np.searchsorted(days, ends)],
        a_year_on=np.where(a_year_on[:, None] >= 0, at_bounds[a_year_on], np.nan),
    )


def _label_misses_most(labeller: Labeller, overall: Counts) -> bool:
    """Whether most customers are between two terms at the cutoffs, as with calendar months.

    A snapshot needs other cutoffs then, but the spells still tell who leaves.
    """
    total = overall.sums(EVERYONE).sum()
    are_few = total["at_risk"] < (total["customers"] - total["other_leavers"]) / 2
    return labeller.terms_end_on_the_eve or bool(are_few and not labeller.recipe.label.due)


def _as_labelled(periods: pd.DataFrame) -> pd.DataFrame:
    """The rates as a snapshot has them, for the labeller's checks."""
    rates = periods.set_index("period")[["at_risk", "churners", "churn_rate"]]
    return rates.rename(columns={"at_risk": "customers"})


def _warnings(figures: Figures, recipe: Recipe, periods_left_out: int) -> Iterator[Notice]:
    if periods_left_out:
        text = (
            f"The figures start on {figures.periods['period'].iloc[0]}. Before that nobody leaves, "
            "though many would have, so the data seems to lack its earlier leavers. Any of "
            "them who come back count as won, not won back."
        )
        yield Notice("earlier_leavers_missing", text)
    if recipe.label.revenue and figures.sums["unknown_revenue"].any():
        share = figures.sums["unknown_revenue"].sum() / figures.sums["customers"].sum()
        text = (
            f"{recipe.label.revenue!r} is blank for {share:.1%} of the customers, who are left out "
            "of the revenue and its retention. If a blank means free, fill it with 0."
        )
        yield Notice("blank_revenue", text)
