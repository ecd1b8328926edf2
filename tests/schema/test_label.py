"""A label's horizon, as it is read off a table's windows."""

import numpy as np
import pandas as pd
import pytest

from churnflow.schema.label import Label


def days(*texts):
    return np.array([(pd.Timestamp(text) - pd.Timestamp(0)).days for text in texts], float)


def label(starts, ends=None):
    return Label.of(days(*starts), ends and days(*ends), is_date=True)


MONTHLY = label(["2025-01-01", "2025-02-01"], ["2025-02-01", "2025-03-01"])


@pytest.mark.parametrize(
    ("known", "start", "end"),
    [
        (MONTHLY, "2025-03-01", "2025-04-01"),
        (
            label(["2025-01-01", "2025-02-01"], ["2025-03-03", "2025-03-31"]),
            "2025-06-01",
            "2025-07-31",
        ),
        (label(["2025-04-01"], ["2025-05-01"]), "2026-02-01", "2026-03-01"),
        (label(["2025-01-01", "2025-02-01", "2025-03-01"]), "2025-05-01", "2025-06-01"),
        (label(["2025-01-06", "2025-01-13"]), "2025-05-05", "2025-05-12"),
        (Label(), "2025-05-01", "2025-05-29"),
    ],
    ids=["a month", "and a grace", "30 days or a month", "monthly", "weekly", "unknown"],
)
def test_when_a_window_ends(known, start, end):
    assert known.window_end(*days(start)) == days(end)[0]
    assert Label.from_state(known.to_state()) == known


@pytest.mark.parametrize(("end", "fits"), [("04-01", True), ("03-29", False), ("03-31", False)])
def test_a_month_is_not_28_or_30_days(end, fits):
    assert (MONTHLY.difference(label(["2025-03-01"], [f"2025-{end}"])) is None) == fits
