import numpy as np
import pytest

from churnflow.errors import InputError
from churnflow.stats import kaplan_meier
from tests.reference import each_case


@each_case("kaplan_meier")
def test_the_curve_agrees_with_the_reference(case):
    given, expected = case["input"], case["expected"]
    curve = kaplan_meier(given["time"], given["event"], given["entry"])
    names = {"time": "time", "survival": "survival"}
    for ours, theirs in (names | {"low": "loglog_lower", "high": "loglog_upper"}).items():
        wanted = np.array(expected[theirs], float)
        np.testing.assert_allclose(getattr(curve, ours), wanted, rtol=1e-9, atol=1e-12)


def test_without_entries_an_event_at_time_zero_counts():
    assert kaplan_meier([0, 0, 1, 2], [True, False, True, False]).survival.tolist() == [
        0.75,
        0.375,
        0.375,
    ]


def test_the_curve_holds_until_its_next_time():
    curve = kaplan_meier([2, 4, 6, 6], [1, 1, 0, 0]).at([1, 2, 3, 9])
    assert curve.survival.tolist() == pytest.approx([1, 0.75, 0.75, 0.5])


@pytest.mark.parametrize(
    "arguments",
    [
        ([], []),
        ([1, 2], [1]),
        ([1, -2], [1, 0]),
        ([1, np.nan], [1, 0]),
        ([1], [2]),
        ([1], [1], [2]),
    ],
)
def test_impossible_lives_are_refused(arguments):
    with pytest.raises(InputError):
        kaplan_meier(*arguments)
