"""What `monitor` asks of a task, once the outcomes of a list's customers are known."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from churnflow.arrays import Floats
from churnflow.evaluation.scoring import ScoredRows, Scoring
from churnflow.model.outputs import Probabilities
from churnflow.report.content import Chart, Headline


class MonitoredTask(Scoring, ABC):
    """The defaults suit a task in which only the ranking matters, and no class's rate."""

    output: Probabilities

    @abstractmethod
    def diagnostics(self, name: str, rows: ScoredRows, classes: Sequence[str]) -> Chart:
        """The chart that shows best where one model goes wrong."""

    def outcome_headlines(self, rows: ScoredRows) -> list[Headline]:
        """What happened to a list's customers, beside the metrics."""
        return []

    def rate_shift(self, test_metrics: Mapping[str, float], rows: ScoredRows) -> int:
        """1 if clearly more churned than predicted, -1 if clearly fewer, else 0."""
        return 0

    def could_miss_a_shift(self, test_metrics: Mapping[str, float], rows: ScoredRows) -> bool:
        """Whether these rows are too few to show even a large change of the rate."""
        return False

    def leavers_are_absent(self, absent: Floats, present: Floats) -> bool:
        """Whether the listed customers who have no outcome seem to be the ones who left.

        It is given their scores, and those of the customers who have one.
        """
        return False

    def implied_metrics(self, scores: Floats) -> dict[str, float]:
        """The metrics beside AUC that these scores would reach if they were right."""
        return {}

    def with_unlisted(self, scores: Floats, count: int) -> Floats:
        """A list's scores, with stand-ins for `count` customers that --top may have cut off."""
        return scores  # --top keeps the surest, who are no harder to rank than the rest
