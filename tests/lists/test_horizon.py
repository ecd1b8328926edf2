"""A list, and what is said of it, state how far ahead it predicts."""

import pandas as pd
import pytest

import churnflow
from tests.tables import month, unlabelled
from tests.workspace import PLAIN, TERMS


@pytest.mark.integration
def test_the_horizon_is_in_the_list_and_in_all_that_is_said_of_it(workspace):
    model = churnflow.run(month(1, days=45), **PLAIN, **TERMS).model_uri
    later = month(5, days=45)
    for _ in range(2):  # the second replaces the first, and so must know its columns
        scored = churnflow.score(unlabelled(later), model=model, output="list.csv", jobs=1)
    assert {scored.horizon_days, *pd.read_csv("list.csv")["horizon_days"]} == {45}
    assert "within 45 days of 2025-05-01" in scored.summary

    # The odds treble. The ranking is as good as ever, though its lift must fall.
    moved = churnflow.monitor("list.csv", month(5, days=45, shift=1.1))
    assert "within 45 days" in moved.html
    assert (moved.advice, "`" in moved.reason) == ("recalibrate", False)
    lifts = [each["top_decile_lift"] for each in (moved.promised, moved.realised)]
    assert lifts[0] == pytest.approx(lifts[1], rel=0.15)
