import numpy as np
import pandas as pd
import pytest

from churnflow.errors import InputError
from churnflow.sampling import cube
from churnflow.sampling.balanced import MAX_LEVELS, balancing_variables
from churnflow.sampling.flight import fly_and_land
from tests.reference import each_case, reference


def awkward_columns(rng, rows):
    """Few-valued, heavy-tailed, constant, repeated and nearly collinear columns, at odd scales."""
    plain = rng.normal(size=(rows, 4))
    return np.column_stack(
        [
            plain * [1, 1e-200, 1e200, 1] + [0, 0, 0, 1e6],
            np.eye(5)[rng.choice(5, rows, p=[0.6, 0.3, 0.09, 0.009, 0.001])],
            np.exp(3 * rng.normal(size=rows)),
            np.full(rows, 0.1),
            plain[:, 0],
            (plain[:, :3] @ rng.normal(size=(3, 3))).astype(np.float32),
        ]
    )


@each_case("cube")
def test_balance_is_as_good_as_the_references(case):
    known = reference("cube")
    X, size = np.array(known["population"]["X"]), case["input"]["n"]
    probabilities = np.array(case["input"]["pik"] or [size / len(X)] * len(X))
    samples = [cube(X, probabilities, seed) for seed in range(known["draws"])]
    assert {len(set(rows)) for rows in samples} == {size}
    errors = np.array([1 / probabilities[rows] @ X[rows] for rows in samples]) / X.sum(axis=0) - 1
    peer, tolerance = case["expected"]["balancedsampling_cube"], known["tolerance"]
    assert (np.sqrt((errors**2).mean(axis=0)) / peer["rmse"]).max() <= tolerance["rmse_ratio_max"]
    assert np.sqrt((errors**2).mean()) / peer["rmse_overall"] <= tolerance["rmse_overall_ratio_max"]


def test_inclusion_probabilities_are_kept():
    rng, draws = np.random.default_rng(0), 1000
    X, probabilities = rng.exponential(size=(14, 3)), np.r_[0, 1, rng.uniform(0.05, 0.95, 12)]
    samples = [cube(X, probabilities, rng) for _ in range(draws)]
    shares = np.bincount(np.concatenate(samples), minlength=14) / draws
    assert (
        abs(shares - probabilities) <= 3.5 * np.sqrt(probabilities * (1 - probabilities) / draws)
    ).all()
    assert {len(rows) for rows in samples} == {
        int(probabilities.sum()),
        int(probabilities.sum()) + 1,
    }


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("probability", [0.1, 0.5])
def test_awkward_columns_do_no_harm(seed, probability):
    X = awkward_columns(np.random.default_rng(seed), 5000)
    rows = cube(X, np.full(5000, probability), seed)
    assert len(rows) == 5000 * probability
    # Only the landing unbalances: at most one unit for each variable, by at most its range.
    gaps = abs(X[rows].mean(axis=0) - X.mean(axis=0)) * len(rows)
    assert (gaps[:9] <= 3 * np.ptp(X, axis=0)[:9]).all()


@pytest.mark.parametrize(("rows", "columns"), [(1000, 30), (10, 30), (50, 0)])
def test_the_walk_itself_decides_every_unit(rows, columns):
    rng = np.random.default_rng(0)
    values = np.column_stack([np.ones(rows), rng.integers(2, size=(rows, columns))])
    probabilities = np.full(rows, 0.3)
    fly_and_land(values, probabilities, rng)
    assert probabilities == pytest.approx(probabilities.round(), abs=1e-7)
    assert probabilities.sum() == pytest.approx(0.3 * rows)


def test_the_seed_decides_the_sample():
    X, probabilities = np.random.default_rng(0).normal(size=(200, 3)), np.full(200, 0.25)
    assert cube(X, probabilities, 1).tolist() == cube(X, probabilities, 1).tolist()
    assert cube(X, probabilities, 1).tolist() != cube(X, probabilities, 2).tolist()
    assert (probabilities == 0.25).all()


def test_certain_rows_need_no_walk():
    assert cube([[1], [2], [3]], [1, 0, 1]).tolist() == [0, 2]


def test_many_levels_and_shared_gaps_add_few_variables():
    gappy = np.where(np.arange(100) % 3, np.arange(100), np.nan)
    table = pd.DataFrame({"area": [f"a{row}" for row in range(100)], "x": gappy, "y": -gappy})
    assert len(balancing_variables(table)) == MAX_LEVELS + 3


@pytest.mark.parametrize(
    ("X", "probabilities", "message"),
    [
        ([[1], [2]], [0.5, 1.5], "within 0 to 1"),
        ([[1], [2]], [0.5, np.nan], "NaN"),
        ([[1], [2]], [0.5], "shape"),
        ([1, 2], [0.5, 0.5], "shape"),
        ([[1], [np.inf]], [0.5, 0.5], "infinity"),
        ([["a"], ["b"]], [0.5, 0.5], "DataFrame"),
        (pd.DataFrame({"since": pd.to_datetime(["2020", "2021"])}), [0.5, 0.5], "dates"),
    ],
)
def test_bad_input_is_refused(X, probabilities, message):
    with pytest.raises(InputError, match=message):
        cube(X, probabilities)
