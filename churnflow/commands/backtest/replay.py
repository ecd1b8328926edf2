"""Running the pipeline's periods again, with a store and a contact history of their own."""

from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from churnflow.commands.backtest.rule import Rule
from churnflow.commands.pipeline.champion import Champion, barring_caveats
from churnflow.commands.pipeline.job import Job
from churnflow.commands.pipeline.journal import Journal, Record
from churnflow.commands.pipeline.listing import write_list
from churnflow.commands.pipeline.period import Period
from churnflow.commands.pipeline.report import caveats_among
from churnflow.errors import InputError
from churnflow.io.table import RawTable
from churnflow.lists.columns import CALL
from churnflow.notices import Notice
from churnflow.progress import Progress

RULE_ROWS = 20_000
"""The rule is chosen on so many of the latest rows."""

MOST_SUSPECTED = 3
"""When so many first models seem to rest on a leak, the recipe is at fault, and not their luck."""


@dataclass(frozen=True, eq=False)
class Lists:
    """A period's list and its rivals', made with no knowledge of what came after."""

    customers: pd.DataFrame
    """The snapshot that was scored."""
    champion: Champion
    frozen: Champion
    """The first champion, as if it had never been retrained or recalibrated."""
    rule: Rule | None
    calls: pd.DataFrame
    """For each of the `customers`, whether the `pipeline`, the `frozen` model and the rule, which
    is the `baseline`, call them. It has no columns where a list makes no calls."""


@dataclass(frozen=True, eq=False)
class Replayed:
    cutoff: date
    steps: list[str]
    lists: Lists | None
    problem: str | None
    """Why there is no list, if so."""
    warnings: list[Notice]
    facts: dict[str, str]
    """The outcome and the costs that its list rests on."""


@dataclass
class WithoutNotes(Progress):
    """The steps' notes link to the scratch store, which nobody can open."""

    shown: Progress

    def begin(self, stage: str, steps: float | None = None) -> None:
        self.shown.begin(stage, steps)

    def advance(self, steps: float, *, reused: bool = False) -> None:
        self.shown.advance(steps, reused=reused)


@dataclass(eq=False)
class Replay:
    job: Job
    journal: Journal
    progress: Progress
    frozen: Champion | None = None
    suspected: int = 0
    """How many first models were refused as too good to be true."""
    busy_until: dict[object, date] = field(default_factory=dict)
    """By id, the end of the window of those whom the rule has called."""

    @classmethod
    def in_folder(cls, job: Job, scratch: Path, progress: Progress) -> Self:
        """Nobody is really called, so training and monitoring go by the real contact history.

        They only read it. The replay's own calls go to one in `scratch`, so that here too nobody
        is called twice within a window.
        """
        # These are of today, so they would bring in what a past period could not have known.
        run = {"test": None, "against": (), "report": None, "experiment": None}
        score = {"exclude": (), "control": None, "reasons": 0, "carry": ()}
        job = replace(job, run=job.run.model_copy(update=run))
        job = replace(job, score=job.score.model_copy(update=score))
        return cls(
            _writing_to(scratch / "pipeline", job),
            Journal(scratch, job.name),
            WithoutNotes(progress),
        )

    def period(self, cutoff: date) -> Replayed:
        period = Period(
            self.job, self.journal, Record(cutoff=cutoff, store=""), cutoff, self.progress
        )
        lists, problem = None, None
        try:
            period.work()
            if period.record.listing:
                lists = self._lists(period)
        except InputError as error:  # the real pipeline would have had no list on that day either
            problem = str(error)
        if lists is None and problem is None:
            problem = self._refusal(period)
        failures = [
            Notice("step_failed", f"{cutoff}: {each}") for each in period.failure_sentences()
        ]
        return Replayed(
            cutoff,
            period.steps,
            lists,
            problem,
            [*caveats_among(period.warnings), *(failures if lists else [])],
            period.record.listing.facts if period.record.listing else {},
        )

    def _refusal(self, period: Period) -> str | None:
        """Return why the gate refused a first model. Stop if more periods would not cure that."""
        change = period.record.change
        assert change is not None
        if change.version and barring_caveats(self.job.name, change.version) - {"unreliable"}:
            self.suspected += 1
        if self.suspected == MOST_SUSPECTED:
            raise InputError(f"The pipeline would have had no model. {change.outcome}")
        return change.outcome

    def _lists(self, period: Period) -> Lists:
        champion, id = period.champion, self.job.recipe.id
        assert champion is not None
        self.frozen = frozen = self.frozen or champion
        customers = pd.read_parquet(self.journal.today)
        if champion.model.call_policy is None:
            return Lists(customers, champion, frozen, None, pd.DataFrame(index=customers.index))

        frozen_job = _writing_to(self.journal.folder / "frozen", self.job)
        write_list(frozen_job, period.cutoff, frozen.uri, self.journal.today, self.progress)
        calls = pd.DataFrame(index=customers.index)
        for name, job in {"pipeline": self.job, "frozen": frozen_job}.items():
            listed = pd.read_parquet(str(job.output_of(period.cutoff)))
            calls[name] = customers[id].astype(str).isin(listed[id][listed[CALL]].astype(str))
        rule = self._rule(champion)
        calls["baseline"] = self._calls_by(rule, customers, calls["pipeline"].sum(), period.cutoff)
        return Lists(customers, champion, frozen, rule, calls)

    def _rule(self, champion: Champion) -> Rule:
        """Choose it from the history that the pipeline had on the same day."""
        model, history = champion.model, pd.read_parquet(self.journal.history)
        schema, policy = model.schema, model.call_policy
        assert policy is not None
        y = schema.labels_of(RawTable.from_frame(history.drop(columns=schema.features)))
        latest = np.flatnonzero(y >= 0)[-RULE_ROWS:]
        rows, lost = history.take(latest), y[latest].astype(float)
        terms = policy.with_terms(dict(self.job.score)).terms
        if isinstance(terms.value, str):
            # By risk alone it would call those who are worth least, and be too easy to beat.
            values = (model.predict(rows) if terms.is_predicted else rows)[terms.value]
            lost *= terms.for_rows({terms.value: values.to_numpy(float, na_value=0)}).value
        return Rule.best(rows[schema.features], lost)

    def _calls_by(self, rule: Rule, customers: pd.DataFrame, count: int, cutoff: date) -> pd.Series:
        """Call as many as the pipeline did, and as it does, nobody whose window is open."""
        ids = customers[self.job.recipe.id]
        busy = [id for id, end in self.busy_until.items() if end > cutoff]
        scores = pd.Series(rule.scores(customers), customers.index)[~ids.isin(busy)]
        # Ties are broken by lot, since the order of ids often says something of tenure.
        shuffled = scores.sample(frac=1, random_state=np.random.default_rng(self.job.run.seed))
        chosen = shuffled.sort_values(ascending=False, kind="stable").index[:count]
        self.busy_until |= dict.fromkeys(ids[chosen], self.job.timetable.known_on(cutoff))
        return pd.Series(customers.index.isin(chosen), customers.index)


def _writing_to(folder: Path, job: Job) -> Job:
    folder.mkdir(exist_ok=True)
    places = {"output": folder / "{as_of}.parquet", "contacts": folder / "contacts"}
    return replace(job, score=job.score.model_copy(update=places))
