"""All that `monitor` finds of a past list: on its model, its segments and its campaign."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from churnflow.campaigns.measured import MeasuredCampaign
from churnflow.inspection.segments import Segments
from churnflow.monitoring.advice import Advice, Verdict
from churnflow.monitoring.joined_list import JoinedList
from churnflow.monitoring.outcomes import TRAINING_ROWS, TooFewOutcomesError, untreated_outcomes
from churnflow.monitoring.verdict import ListCheck
from churnflow.tasks import task_of


@dataclass(frozen=True, eq=False)
class Review:
    verdict: Verdict
    campaign: MeasuredCampaign | None
    check: ListCheck | None = None
    """None if there are too few outcomes to judge the model."""
    segments: Segments | None = None

    @classmethod
    def of(cls, joined: JoinedList, by: Sequence[str]) -> Self:
        campaign, check, segments = joined.campaign(by), None, None
        try:
            outcomes = untreated_outcomes(joined, by)
        except TooFewOutcomesError as error:
            if not (campaign or joined.is_mostly_trained_on):  # then there is nothing to report
                raise
            cause = TRAINING_ROWS if joined.is_mostly_trained_on else str(error)
            verdict = Verdict.cannot_tell(cause)
        else:
            check = ListCheck(joined.task, joined.model.test_metrics, outcomes)
            verdict = check.verdict
            if verdict.advice is Advice.RECALIBRATE and not task_of(joined.model).recalibrates:
                verdict = Verdict.of(Advice.RETRAIN, *verdict.reasons)
            if by:
                rows = check.performance.rows
                segments = Segments(joined.task, rows, outcomes.segments, outcomes.called)
                verdict = replace(verdict, reasons=[*verdict.reasons, segments.sentence])

        policy = joined.model.call_policy
        if campaign and campaign.fell_short and policy and policy.predicts_effects:
            verdict = Verdict.of(Advice.RETRAIN, "The offer did less than it predicted.")
        elif campaign and campaign.should_stop and verdict.holds:
            opening = "The model still finds who leaves, so it is the offer that must change."
            verdict = replace(verdict, opening=opening)
        return cls(verdict, campaign, check, segments)

    @property
    def promised(self) -> dict[str, float]:
        return self.check.promised if self.check else {}

    @property
    def realised(self) -> dict[str, float]:
        if self.check is None:
            return {}
        return self.check.performance.realised.figures | {"p_value": self.check.performance.pvalue}
