"""A pipeline's file, its periods, and what is due in one. Nothing is trained here."""

from datetime import date

import pytest

from churnflow.commands.pipeline.due import change_due
from churnflow.commands.pipeline.job import Job
from churnflow.commands.pipeline.journal import Change, FollowUp, Journal, Pooled, Record
from churnflow.commands.pipeline.offers import measured_acceptance
from churnflow.errors import InputError
from tests.pipeline.gym import RUN, Gym


@pytest.fixture
def planned(tmp_path):
    gym = Gym(tmp_path)
    for table in "contracts", "visits":
        (tmp_path / f"{table}.csv").touch()
    gym.describe()
    gym.plan()
    return gym


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"scores": {}}, "no key `scores`. Did you mean 'score'"),
        ({"budget": 5}, "belongs under `score`"),
        ({"name": ""}, "needs `name`"),
        ({"name": "a/b"}, "name cannot"),
        ({"recipe": "other.yaml"}, "Cannot read the recipe"),
        ({"run": "quickly"}, "write `run` as"),
        ({"run": {"trails": 3}}, "Under `run`.*'trails'. Did you mean 'trials'"),
        ({"run": {"acceptance": 30}}, "Under `run`.*acceptance cannot be"),
        ({"score": {"model": "models:/x/1"}}, "take `model` out"),
        ({"score": {"output": "{month}.csv"}}, r"placeholder \{month\}"),
        ({"score": {"output": "calls.pdf"}}, "must end in"),
        ({"score": {"exclude": "absent.csv"}}, "absent.csv, which does not exist"),
        ({"score": {"contacts": "none"}}, "needs the contact history"),
        ({"run": {"contacts": "a"}, "score": {"contacts": "b"}}, "two contact histories"),
    ],
)
def test_a_wrong_file_is_refused_before_anything_is_written(planned, changes, cause):
    planned.plan(**changes)
    before = set(planned.folder.iterdir())
    with pytest.raises(InputError, match=cause):
        planned.on("2024-10-01")
    assert set(planned.folder.iterdir()) == before


@pytest.mark.parametrize(
    ("cutoffs", "day", "cause"),
    [
        (["2024-04-01"], "2024-10-01", "when periods start"),
        ({"from": "2024-04-01", "to": "2024-09-01"}, "2024-10-01", "Take `to` out"),
        ({"from": "2024-04-01"}, "2024-03-31", "before the recipe's first cutoff"),
        ({"from": "2024-04-01"}, f"{date.today().year + 2}-01-01", "has not begun"),
    ],
)
def test_a_day_outside_the_periods_is_refused(planned, cutoffs, day, cause):
    planned.describe(cutoffs=cutoffs)
    with pytest.raises(InputError, match=cause):
        planned.on(day)


@pytest.mark.parametrize(
    ("first", "every", "day", "cutoff"),
    [
        ("2024-01-01", "month", "2024-10-31", "2024-10-01"),
        ("2024-01-31", "month", "2024-03-30", "2024-02-29"),
        ("2024-01-01", "week", "2024-01-14", "2024-01-08"),
        ("2024-02-01", "quarter", "2025-01-31", "2024-11-01"),
    ],
)
def test_a_day_is_in_the_period_that_began_last(planned, first, every, day, cutoff):
    planned.describe(cutoffs={"from": first, "every": every})
    assert str(Job.read(planned.file).timetable.cutoff_of(date.fromisoformat(day))) == cutoff


def test_costs_reach_the_list_without_retraining_and_other_options_retrain(planned):
    first = Job.read(planned.file)
    planned.plan(run=RUN | {"offer_cost": 25, "jobs": 2})
    dearer = Job.read(planned.file)
    planned.plan(run=RUN | {"drop": "distance"})
    assert (dearer.score.offer_cost, dearer.training_digest) == (25, first.training_digest)
    assert Job.read(planned.file).training_digest != first.training_digest


def due_in(tmp_path, month, advice, changed=(), year=2024):
    """`advice` is by the list's month, and each list was followed up two months later."""
    journal = Journal(tmp_path, "gym")
    for number in range(1, 13):
        record = journal.records[date(2024, number, 1)] = Record(
            cutoff=date(2024, number, 1), store=""
        )
        if number in advice:
            made_in, found = date(2024, number + 2, 1), advice[number]
            record.follow_up = FollowUp(
                made_in=made_in, advice=found or "keep", conclusive=found != ""
            )
        if number in changed:
            record.change = Change(
                step="run", why="", against=1, training_digest="", outcome="done"
            )
    due = change_due(journal, date(year, month, 1), "", has_champion=True)
    return due and due.step


def test_the_latest_advice_that_could_tell_stands_until_it_is_acted_on(tmp_path):
    assert due_in(tmp_path, 3, {1: "retrain"}) == "run"
    assert due_in(tmp_path, 4, {1: "retrain", 2: ""}) == "run"
    assert due_in(tmp_path, 4, {1: "retrain", 2: ""}, changed=[3]) is None
    assert due_in(tmp_path, 4, {1: "retrain", 2: "keep"}) is None
    assert due_in(tmp_path, 4, {1: "retrain", 2: "recalibrate"}, changed=[3]) == "recalibrate"


@pytest.mark.parametrize(
    ("realised", "month", "step"), [(0.87, 5, None), (0.7, 5, "run"), (0.87, 10, "run")]
)
def test_a_slight_fall_is_not_answered_every_month(tmp_path, realised, month, step):
    journal, march, day = Journal(tmp_path, "gym"), date(2024, 3, 1), date(2024, month, 1)
    figures = {"expected": {"auc": 0.9}, "realised": {"auc": realised}}
    fall = FollowUp(made_in=day, advice="retrain", conclusive=True, **figures)
    tried = Change(
        step="run", why="", list_of=date(2024, 1, 1), against=1, training_digest="", outcome="kept"
    )
    journal.records[march] = Record(cutoff=march, store="", change=tried, follow_up=fall)
    due = change_due(journal, day, "", has_champion=True)
    assert (due and due.step) == step


def test_a_model_that_no_list_has_confirmed_for_a_year_is_challenged(tmp_path):
    assert due_in(tmp_path, 12, {1: ""}, changed=[1]) is None
    assert due_in(tmp_path, 1, {1: ""}, changed=[1], year=2025) == "run"
    assert due_in(tmp_path, 1, {1: "keep"}, changed=[1], year=2025) is None


@pytest.mark.parametrize(
    ("measured", "should_stop", "used"),
    [
        ((0.5, 0.1, 0.7), False, None),
        ((0.6, 0.4, 0.75), False, 0.6),
        ((0.33, 0.25, 0.41), False, 0.33),
        ((-0.05, -0.5, 0.24), False, 0.12),
        ((-0.05, -0.2, 0.08), True, 0.001),
    ],
)
def test_a_measured_acceptance_replaces_the_guess_once_it_is_known(measured, should_stop, used):
    figures = dict(zip(("acceptance", "acceptance_low", "acceptance_high"), measured, strict=True))
    offer = Pooled(campaigns=3, figures=figures, should_stop=should_stop, on_placeholders=False)
    assert measured_acceptance(offer, guess=0.3) == used
