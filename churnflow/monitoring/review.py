"""All that `monitor` finds of a past list: on its model, its segments and its campaign."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from churnflow.inspection.segments import Segments
from churnflow.monitoring.advice import Advice, Verdict
from churnflow.monitoring.joined_list import JoinedList
from churnflow.monitoring.outcomes import TRAINING_ROWS, TooFewOutcomesError, untreated_outcomes
from churnflow.monitoring.verdict import ListCheck
from churnflow.tasks import task_of
from churnflow.tasks.base import Findings


class Review:
    """It has no `check`, and no figures of the model, if there are too few outcomes for one."""

    def __init__(self, joined: JoinedList, by: Sequence[str]) -> None:
        self.joined, self.campaign = joined, joined.campaign(by)
        self.check: ListCheck | None = None
        self.segments: Segments | None = None
        self.findings = Findings()
        try:
            self.verdict = self._judge_the_model(by)
        except TooFewOutcomesError as error:
            if not (self.campaign or joined.is_mostly_trained_on):  # there is nothing to report
                raise
            cause = TRAINING_ROWS if joined.is_mostly_trained_on else str(error)
            self.verdict = Verdict.cannot_tell(cause)

        campaign, policy = self.campaign, joined.model.call_policy
        holds = self.verdict.advice is Advice.KEEP and self.verdict.is_conclusive
        if campaign and campaign.fell_short and policy and policy.predicts_effects:
            self.verdict = Verdict.of(
                Advice.RETRAIN, "The offer did less than the model predicted."
            )
        elif campaign and campaign.should_stop and holds:
            opening = "The model still finds who leaves, so it is the offer that must change."
            self.verdict = replace(self.verdict, opening=opening)

    @property
    def figures(self) -> dict[str, Mapping[str, float]]:
        """What was promised, what was realised, and how many ids matched."""
        if self.check is None:
            return {"promised": {}, "realised": {}, "ids": self.joined.counts}
        performance = self.check.performance
        realised = performance.realised.figures | {"p_value": performance.pvalue}
        realised |= self.findings.figures
        return {"promised": self.check.promised, "realised": realised, "ids": self.joined.counts}

    def _judge_the_model(self, by: Sequence[str]) -> Verdict:
        joined, used, task = self.joined, self.joined.untreated, task_of(self.joined.model)
        self.check = ListCheck(joined.task, joined.model.test_metrics, untreated_outcomes(joined))
        verdict = self.check.verdict
        if verdict.advice is Advice.RECALIBRATE and joined.doubt:
            verdict = Verdict.cannot_tell(joined.doubt, verdict.reasons)
        elif verdict.advice is Advice.RECALIBRATE and not task.recalibrates:
            verdict = Verdict.of(Advice.RETRAIN, *verdict.reasons)
        table, target = joined.outcomes.table, joined.outcomes.outcome.target
        listed, later = joined.listed.take(used), table.raw.take(joined.found[used])
        self.findings = task.follow_up(listed, later, target, table.options)
        if self.findings.fault and verdict.is_conclusive:
            verdict = Verdict.of(Advice.RETRAIN, self.findings.fault, *verdict.reasons)
        verdict = replace(verdict, reasons=[*verdict.reasons, *self.findings.sentences])
        if not by:
            return verdict
        columns = joined.outcomes.segments(by, joined.found[used], listed)
        rows = self.check.performance.rows
        self.segments = Segments(joined.task, rows, columns, joined.called[used])
        return replace(verdict, reasons=[*verdict.reasons, self.segments.sentence])
