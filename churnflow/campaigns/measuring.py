"""From who was assigned what, and what they did, to a measured campaign."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from churnflow.arrays import Floats, Ints, Mask
from churnflow.campaigns.effects import CampaignRows
from churnflow.campaigns.measured import RISK_SCORE, MeasuredCampaign, Outcome
from churnflow.campaigns.randomisation import differential_attrition, risk_imbalance
from churnflow.errors import InputError
from churnflow.evaluation.comparison import ALPHA
from churnflow.notices import Notice
from churnflow.terms import Terms

MOST_MISSING = 0.2
"""The share that may lack an outcome. That is seldom by chance, even in both arms alike."""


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
    """Scores from before the offer, by their names. The RISK_SCORE must be balanced."""
    segments: Mapping[str, pd.Categorical] = field(default_factory=dict)

    @property
    def blocks(self) -> Ints:
        """A code for each set of rows in which everyone had the same chance of the offer."""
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
    """Check that the arms can be compared, and measure the campaign. Every campaign comes here.

    `source` names the outcomes, `flaw` is any that the caller has found in the draw, and `expected`
    is the effect that a list predicted.
    """
    known, treated, blocks = assigned.y >= 0, assigned.treated, assigned.blocks
    _require_outcomes(assigned, known, outcome, source)
    notices = []
    if lost := int((~known).sum()):
        text = f"{lost:,} of the campaign's customers have no outcome, and were left out."
        notices.append(Notice("no_outcome", text))
    flaw = differential_attrition(known, treated, blocks) or flaw

    shares = pd.Series(treated).where(known).groupby(blocks).transform("mean")
    kept = known & np.asarray(shares.astype(float).between(0, 1, "neither"))
    if not kept.any():
        raise InputError(f"No stratum or period of {source} has both treated and controls.")
    if alone := int((known & ~kept & treated).sum()):
        text = f"{alone:,} of the treated have no control in their stratum, and were left out."
        notices.append(Notice("no_controls", text))

    y, groups = assigned.y[kept], None if assigned.groups is None else assigned.groups[kept]
    rows = CampaignRows.stratified(y, treated[kept], outcome.sign, groups, blocks[kept])
    ranked = {name: scores[kept] for name, scores in assigned.ranked.items()}
    segments = {name: values[kept] for name, values in assigned.segments.items()}
    if RISK_SCORE in ranked:
        flaw = flaw or risk_imbalance(ranked[RISK_SCORE], rows.treated, groups, blocks[kept])
    values = assigned.values[kept]
    return MeasuredCampaign(rows, outcome, terms, values, flaw, ranked, segments, expected, notices)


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
