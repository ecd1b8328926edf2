"""From who was assigned what, and what they did, to a measured campaign."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from churnflow.arrays import Floats, Ints, Mask
from churnflow.campaigns.effects import CampaignRows
from churnflow.campaigns.measured import MeasuredCampaign, Outcome
from churnflow.campaigns.randomisation import differential_attrition, risk_imbalance
from churnflow.errors import InputError
from churnflow.evaluation.comparison import ALPHA
from churnflow.notices import Notice
from churnflow.terms import Terms

MOST_MISSING = 0.2
"""Of the assigned. Who lacks an outcome is seldom a matter of chance, even in both arms alike."""


@dataclass(frozen=True, eq=False)
class Assigned:
    """A row for each customer in an arm of a campaign, whether or not they were reached."""

    y: Ints
    """-1 where the outcome is unknown."""
    treated: Mask
    values: Floats
    groups: Ints | None = None
    draws: Ints | None = None
    """Lists or periods. Each had a draw of its own, perhaps with another share of controls."""
    strata: Ints | None = None
    """What the user says that the draw was made within."""
    ranked: Mapping[str, Floats] = field(default_factory=dict)
    """Scores from before the offer, by their names. The one named "risk" must be balanced."""
    segments: Mapping[str, pd.Categorical] = field(default_factory=dict)

    def take(self, rows: Mask) -> Self:
        arrays = {name: getattr(self, name) for name in ("groups", "draws", "strata")}
        return replace(
            self,
            y=self.y[rows],
            treated=self.treated[rows],
            values=self.values[rows],
            ranked={name: scores[rows] for name, scores in self.ranked.items()},
            segments={name: values[rows] for name, values in self.segments.items()},
            **{name: codes[rows] for name, codes in arrays.items() if codes is not None},
        )

    @property
    def cells(self) -> Ints:
        """Within each of these, everyone had the same chance of the offer."""
        codes = np.zeros(len(self.y), int) if self.strata is None else self.strata
        if self.draws is None or _same_share(self.draws, self.treated):
            return codes
        return np.asarray(pd.factorize(codes * (self.draws.max() + 1) + self.draws)[0])


def measure(
    assigned: Assigned,
    terms: Terms,
    outcome: Outcome,
    source: str,
    *,
    flaw: str | None = None,
    expected: float | None = None,
) -> MeasuredCampaign:
    """`source` names the outcomes, and `flaw` is any that the caller has found in the draw.
    `expected` is the effect that a list predicted."""
    known = assigned.y >= 0
    _require_outcomes(assigned, known, outcome, source)
    notices = []
    if lost := int((~known).sum()):
        text = f"{lost:,} of the campaign's customers have no outcome, and were left out."
        notices.append(Notice("no_outcome", text))
    flaw = differential_attrition(known, assigned.treated, assigned.cells) or flaw

    shares = pd.Series(assigned.treated).where(known).groupby(assigned.cells).transform("mean")
    compared = known & np.asarray(shares.astype(float).between(0, 1, "neither"))
    if not compared.any():
        raise InputError(f"No stratum or period of {source} has both treated and controls.")
    if alone := int((known & ~compared & assigned.treated).sum()):
        text = f"{alone:,} of the treated have no control in their stratum, and were left out."
        notices.append(Notice("no_controls", text))
    cells, own = assigned.cells[compared], assigned.take(compared)
    rows = CampaignRows.stratified(own.y, own.treated, outcome.sign, own.groups, cells)
    if "risk" in own.ranked:
        flaw = flaw or risk_imbalance(own.ranked["risk"], own.treated, own.groups, cells)
    return MeasuredCampaign(
        rows, outcome, terms, own.values, flaw, own.ranked, own.segments, expected, notices
    )


def _same_share(draws: Ints, treated: Mask) -> bool:
    """Shares that differ only by chance need no weights, and the figures stay plain counts."""
    return bool(chi2_contingency(pd.crosstab(draws, treated)).pvalue >= ALPHA)


def _require_outcomes(assigned: Assigned, known: Mask, outcome: Outcome, source: str) -> None:
    treated, labels = assigned.treated, np.unique(assigned.y[known])
    found = (
        f"{source} has the outcomes of {(treated & known).sum():,} of the {treated.sum():,}"
        f" treated, and {(~treated & known).sum():,} of the {(~treated).sum():,} controls"
    )
    if treated.all() or not treated.any():
        raise InputError(f"{found}. An effect needs both: `score --control` holds a group out.")
    if len(labels) == 1 and not known.all():
        raise InputError(
            f"{found}, and every one is {outcome.classes[labels[0]]!r}. Add the customers who did"
            " otherwise: one who is absent is not taken to have any outcome."
        )
    if (~known).mean() > MOST_MISSING or treated[known].all() or not treated[known].any():
        raise InputError(
            f"{found}. That cannot show what the offer did. Add the others, those who left and"
            " those who were not reached too, with the ids written alike."
        )
