"""Options of the search, and of the main job that is built on it."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from churnflow.options.base import Options
from churnflow.options.registry import GateOptions, ModelName
from churnflow.options.studies import ChoiceOptions, Share, StudyOptions

Metric = Literal["auc", "lift", "empc", "wpcc"]


class MoneyOptions(Options):
    """The defaults are the literature's placeholders, and a report that uses them says so."""

    value: float | str = Field(200.0, union_mode="left_to_right")
    """What a retained customer is worth: one figure, or the column that holds it."""
    offer_cost: float = Field(10.0, ge=0)
    """Cost of an offer that is taken."""
    contact_cost: float = Field(1.0, ge=0)
    """Cost of one call."""
    acceptance: Share = 0.3
    """Share of called churners who take the offer and stay."""

    @property
    def value_columns(self) -> tuple[str, ...]:
        return (self.value,) if isinstance(self.value, str) else ()

    @property
    def placeholders(self) -> list[str]:
        """The figures that the user did not give."""
        return [name for name in MoneyOptions.model_fields if name not in self.model_fields_set]


class TuneOptions(MoneyOptions, ChoiceOptions, StudyOptions):
    trees: int = Field(100, ge=1, le=100_000)
    """Trees in a forest. The model averages five forests, one a fold."""
    metric: Metric = "auc"
    """What the search maximises. Lift and EMPC need two classes."""
    trials: int = Field(12, ge=0)
    """Optuna trials after the starting portfolio."""
    timeout: float | None = Field(None, gt=0)
    """Seconds after which no new trial starts. Results then depend on the machine."""


class RunOptions(GateOptions, TuneOptions):
    budget: float | None = Field(None, ge=0)
    """Most that one campaign may cost, should every offer be taken."""
    name: ModelName | None = None
    """Register the model under this name as challenger, and apply the gate."""


class DemoOptions(RunOptions):
    data: Path = Path("demo_customers.csv")
    """Where to write the generated customers. If they are there already, they are used."""
