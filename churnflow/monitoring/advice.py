"""What `monitor` advises, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self


class Advice(StrEnum):
    KEEP = "keep"
    RETRAIN = "retrain"
    RECALIBRATE = "recalibrate"


OPENINGS = {
    Advice.KEEP: "Keep the model.",
    Advice.RETRAIN: "Retrain the model.",
    Advice.RECALIBRATE: "Only the churn rate has moved: run churnflow recalibrate on these files.",
}

CANNOT_TELL = "Cannot tell whether the model held."


@dataclass(frozen=True)
class Verdict:
    advice: Advice
    opening: str
    reasons: Sequence[str]
    obstacle: str | None = None
    """Why the list cannot tell, if the model is kept for want of evidence and not on evidence."""

    @classmethod
    def of(cls, advice: Advice, *reasons: str) -> Self:
        return cls(advice, OPENINGS[advice], reasons)

    @classmethod
    def cannot_tell(cls, obstacle: str, findings: Sequence[str] = ()) -> Self:
        return cls(Advice.KEEP, CANNOT_TELL, [*findings, obstacle], obstacle)

    @property
    def is_conclusive(self) -> bool:
        return self.obstacle is None

    @property
    def sentences(self) -> list[str]:
        return [self.opening, *self.reasons]
