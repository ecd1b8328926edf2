"""What a model of spend needs to predict and to write its list.

A row's scores are its chance of spending nothing, and what it spends if it buys at all.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from churnflow.arrays import Floats, State
from churnflow.lists.columns import EXPECTED_SPEND
from churnflow.model.blends import LEAST_CHANCE, Blend
from churnflow.model.policies.calls import CallPolicy
from churnflow.text import number


def expected_spend(scores: Floats) -> Floats:
    return np.asarray((1 - scores[:, 0]) * scores[:, 1])


def margins(scores: Floats) -> Floats:
    """Return the log-odds of spending nothing and the log of a buyer's spend, as (2, rows)."""
    return np.array(
        [logit(scores[:, 0].clip(LEAST_CHANCE, 1 - LEAST_CHANCE)), np.log(scores[:, 1])]
    )


class HurdleBlend(Blend):
    """A weighted sum of the members' `margins`, which also calibrates them.

    The weights are those of the spend. The offsets are the spend's intercept, and then the risk's
    intercept and its weights.
    """

    def apply(self, scores: Sequence[Floats]) -> Floats:
        log_odds, log_spend = np.stack(list(map(margins, scores)), axis=-1)
        risk = expit(self.offsets[1] + log_odds @ self.offsets[2:])
        return np.column_stack([risk, np.exp(self.offsets[0] + log_spend @ self.weights)])


def errors_in_words(errors: Collection[float]) -> str:
    """Word how far some totals were off, each as a share of the real one.

    >>> errors_in_words([0.12, -0.3]), errors_in_words([0.04])
    ('between 30% too low and 12% too high', '4% too high')
    """
    ends = (min(errors), max(errors))
    low, high = (f"{abs(each):.0%} too {'low' if each < 0 else 'high'}" for each in ends)
    return low if low == high else f"between {low} and {high}"


def past_errors_in_words(errors: Mapping[str, float]) -> str:
    """Return the sentence that follows any total."""
    periods = "one past period" if len(errors) == 1 else f"{len(errors)} past periods"
    return f"In {periods}, the predicted total was {errors_in_words(errors.values())}."


@dataclass(frozen=True)
class SpendPolicy(CallPolicy):
    """It calls by the risk times the value if retained. The expected spend has the risk in it."""

    past_errors: Mapping[str, float] = field(default_factory=dict)
    """Of the total spend, in each past period that was predicted from earlier ones."""

    @classmethod
    def from_state(cls, state: State) -> Self:
        return replace(super().from_state(state), past_errors=state["past_errors"])

    def to_state(self) -> State:
        return super().to_state() | {"past_errors": dict(self.past_errors)}

    def outlook(self, listed: pd.DataFrame, unlisted: Floats) -> tuple[dict[str, float], list[str]]:
        figures, sentences = super().outlook(listed, unlisted)
        # Seasons move a total far more than sampling does, so an untested one is not given.
        if self.past_errors:
            total = float(listed[EXPECTED_SPEND].sum())
            errors = self.past_errors.values()
            figures |= {EXPECTED_SPEND: total, "least_past_error": min(errors)}
            figures["greatest_past_error"] = max(errors)
            sentences.append(f"The listed customers are expected to spend {number(total, 3)}.")
            sentences.append(past_errors_in_words(self.past_errors))
        return figures, sentences
