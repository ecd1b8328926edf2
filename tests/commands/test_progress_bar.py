"""The time left, on a clock that the test moves."""

from types import SimpleNamespace

import pytest

from churnflow.commands import progress_bar


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(progress_bar, "monotonic", lambda: clock.now)
    return clock


@pytest.fixture
def bar(clock):
    with progress_bar.progress_bar() as bar:
        bar.begin("Fitting", 100)
        yield bar


def test_a_slow_first_step_is_not_taken_for_the_pace(bar, clock):
    clock.now = 5
    bar.advance(1)
    assert bar.seconds_left is None
    clock.now = 25
    bar.advance(24)
    assert bar.seconds_left == 75


def test_steps_from_the_cache_shorten_the_work_but_not_the_pace(bar, clock, capsys):
    bar.advance(50, reused=True)
    clock.now = 40
    bar.advance(10)
    assert "Fitting: 60%, about 0:02:40 left" in capsys.readouterr().err


def test_long_work_does_not_wait_for_a_tenth(bar, clock):
    clock.now = 120
    bar.advance(2)
    assert bar.seconds_left == 49 * 120
