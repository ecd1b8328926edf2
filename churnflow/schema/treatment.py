"""Who got a campaign's offer, and who was held out of it."""

import re
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from churnflow.arrays import Ints, Mask, State
from churnflow.errors import InputError, did_you_mean
from churnflow.io.headers import listing
from churnflow.io.raw_column import RawColumn
from churnflow.io.table import RawTable
from churnflow.options.campaigns import TreatmentOptions
from churnflow.options.table_spec import TableSpec
from churnflow.schema.classes import CHURNS, class_codes, class_position
from churnflow.schema.goals import should_raise
from churnflow.schema.levels import Levels, learn_levels, level_key

CALL, CONTROL = "call", "control"

LISTED_ARM = "arm_in_lists"
"""The column that joining lists adds to a table."""

NO_YES = ("no", "yes")

MARKS_CONTROLS = re.compile(r"(?i)control|ctrl|h[eo]ld.?(out|back)|untreated|placebo|no.?offer")
"""In the name of a column whose yes may mean no offer."""

OUTSIDE, HELD_OUT, TREATED = -1, 0, 1


@dataclass(frozen=True)
class Treatment:
    """The column that says who got an offer, and what it means."""

    column: str
    randomised: bool
    """Whether the offer's effect is learned. If not, the rows that got it are only left out."""
    labels: tuple[str, ...] = ()
    """The controls' and the offer's, unless they are no and yes."""
    raises: bool = False
    """Whether the offer is meant to bring the positive label about."""
    selective: bool = False
    """Whether a list chose who was in the campaign."""

    @classmethod
    def learn(cls, raw: RawTable, given: TreatmentOptions) -> Self | None:
        """What the options and the table say of a campaign. None if there was none."""
        options = TableSpec.of(given)
        offered = options.offered
        if options.treatment is None:
            if options.untreated or options.offer or options.goal == "raise":
                raise InputError("--untreated, --offer and --goal need --treatment.")
            if offered and (offered != CALL or raw.find(CALL) or not raw.find(LISTED_ARM)):
                return cls(raw.require([offered])[0], randomised=False)
            return cls.of_lists(raw)
        if offered:
            raise InputError(
                "--treatment learns from the customers who got the offer, and --offered leaves them"
                " out. Give one."
            )
        if raw.find(LISTED_ARM):
            has_others = bool((raw.cells[LISTED_ARM] == OUTSIDE).any())
            return cls(CALL, True, raises=wants_more(raw, options), selective=has_others)
        cells = RawColumn(raw, options.treatment)
        treatment = cls(cells.name, True, _labels(cells, options), wants_more(raw, options))
        selective = treatment.control_column(raw) and (treatment.arms(raw) == OUTSIDE).any()
        return replace(treatment, selective=bool(selective))

    @classmethod
    def of_lists(cls, raw: RawTable) -> Self | None:
        """The treatment that leaves out those whom the lists called, if any were joined."""
        return cls(LISTED_ARM, randomised=False) if raw.find(LISTED_ARM) else None

    def to_state(self) -> State:
        return asdict(self) | {"labels": list(self.labels)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return replace(cls(**state), labels=tuple(state["labels"]))

    @property
    def sign(self) -> int:
        """Turns a change of the positive label's rate into an effect."""
        return 1 if self.raises else -1

    def columns_in(self, raw: RawTable) -> dict[str, str]:
        """The columns that say who got the offer, and a note on each."""
        notes = dict.fromkeys(map(raw.find, (self.column, LISTED_ARM)), "who got the offer")
        notes[self.control_column(raw)] = "the control group"
        return {name: note for name, note in notes.items() if name}

    def arms(self, raw: RawTable) -> Ints:
        """Beside a column of controls, those who are in neither are outside the campaign."""
        if raw.find(LISTED_ARM):
            return self._with_listed(raw)
        arms = self._stated(raw)
        if self.control_column(raw):
            return np.select([arms == TREATED, marked(raw, CONTROL)], [TREATED, HELD_OUT], OUTSIDE)
        return arms if self.randomised else np.where(arms == TREATED, TREATED, OUTSIDE)

    def control_column(self, raw: RawTable) -> str | None:
        """A column of that name may be about something else. Then some of the treated have it."""
        name = raw.find(CONTROL)
        if name is None or name == raw.find(self.column) or raw.find(LISTED_ARM):
            return None
        try:
            return None if marked(raw, name)[self._stated(raw) == TREATED].any() else name
        except InputError:
            return None

    def _with_listed(self, raw: RawTable) -> Ints:
        """A column of the table's own knows better who got the offer, but not who was held out."""
        listed = np.asarray(raw.cells[LISTED_ARM], np.int64)
        if self.randomised or self.column == LISTED_ARM or not raw.find(self.column):
            return listed
        conditions = [self._stated(raw) == TREATED, listed == HELD_OUT]
        return np.select(conditions, [TREATED, HELD_OUT], OUTSIDE)

    def _stated(self, raw: RawTable) -> Ints:
        cells = RawColumn(raw, self.column)
        return class_codes(cells, self.labels, others=True) if self.labels else _yes_or_no(cells)


def wants_more(raw: RawTable, options: TreatmentOptions) -> bool:
    """Whether the offer should bring the positive label about."""
    spec = TableSpec.of(options)
    if spec.target is None:
        return spec.goal == "raise"
    return should_raise(RawColumn(raw, spec.target), spec.positive, spec.goal)


def marked(raw: RawTable, column: str) -> Mask:
    """The rows with a yes. A blank is no."""
    return np.asarray(_yes_or_no(RawColumn(raw, column)) == 1)


def _yes_or_no(cells: RawColumn) -> Ints:
    strays = np.array([class_position(text, NO_YES) is None for text in cells.texts.to_pylist()])
    if strays.any():
        raise InputError(f"{cells.cite(strays)} is neither yes nor no. Correct it, or blank it.")
    return class_codes(cells, NO_YES)


def _labels(cells: RawColumn, options: TreatmentOptions) -> tuple[str, ...]:
    levels = learn_levels(cells)
    found = f"{cells.raw.name}: the treatment {cells.name!r} has the labels {listing(levels)}"
    if options.untreated is None:
        is_yes_or_no = all(level_key(level) in CHURNS for level in levels)
        if options.offer or not is_yes_or_no or MARKS_CONTROLS.search(cells.name):
            raise InputError(f"{found}. Name that of those who got no offer in --untreated.")
        return ()

    def level(flag: str, given: str) -> str:
        if (position := Levels(levels).position(given)) is None:
            raise InputError(f"{found}, but {flag} is {given!r}.{did_you_mean(given, levels)}")
        return levels[position]

    untreated = level("--untreated", options.untreated)
    offers = [level("--offer", options.offer)] if options.offer else levels
    offers = [each for each in offers if each != untreated]
    if len(offers) != 1:
        raise InputError(f"{found}. Name one in --offer, to compare with {untreated!r}.")
    return untreated, offers[0]
