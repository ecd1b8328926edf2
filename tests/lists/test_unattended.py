"""What `pipeline` asks of `score`: every list is remembered, and nobody who has left is called."""

import pytest

import churnflow
from churnflow.commands.score import score_command
from churnflow.errors import InputError
from churnflow.options.config import resolve
from churnflow.options.score import ScoreOptions
from churnflow.progress import Progress
from tests.tables import called, controls, month, unlabelled
from tests.workspace import PLAIN, TERMS

pytestmark = pytest.mark.integration

MAY = month(5, 1500)


@pytest.fixture(scope="module")
def score(shared_workspace):
    model = churnflow.run(month(1), **PLAIN, **TERMS).model_uri

    def score(contacts, control=None, **more):
        given = {"data": unlabelled(MAY), "model": model, "contacts": contacts, "control": control}
        return score_command(resolve(ScoreOptions, given | {"jobs": 1}), Progress(), **more)

    return score


def test_a_list_without_controls_is_recorded_once_and_is_no_experiment(score):
    first = score("plain", always_record=True)
    # Controls among latecomers alone would be no random part of the period's campaign.
    again = score("plain", control=0.3, always_record=True)
    assert called(again.table) == called(first.table)
    assert [each.code for each in again.warnings] == ["share_kept"]
    lists = churnflow.contacts(contacts="plain").lists
    assert lists[["called", "controls"]].to_numpy().tolist() == [[first.calls, 0]]
    with pytest.raises(InputError, match="no list with controls"):
        churnflow.campaign(MAY, target="churn", contacts="plain")


def test_those_who_have_left_keep_their_arm_but_are_not_called(score):
    gone = set(MAY["id"][MAY["churn"] == 1])
    punctual, late = score("none", control=0.2).table, score("late", control=0.2, gone=gone)
    assert called(late.table) == called(punctual) - gone
    assert controls(late.table) == controls(punctual)
    assert late.calls == len(called(late.table))
    measured = churnflow.campaign(MAY, target="churn", lists=[late.table])
    assert (measured.treated, measured.finding) == (len(called(punctual)), "inconclusive")
