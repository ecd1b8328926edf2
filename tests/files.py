import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def clean_table():
    """Longer than the stretch in which the header is sought, so that both parsers see it."""
    random, rows = np.random.default_rng(0), 130
    days = pd.to_timedelta(random.integers(0, 999, rows), "D")
    return pd.DataFrame(
        {
            "customer": [f"{number:05}" for number in range(rows)],
            "plan": random.choice(["None", "Basic", "Pro plus"], rows),
            "city": random.choice(["Zürich", "Köln", "Paris, Nord"], rows),
            "signup": pd.Timestamp("2019-01-01") + days,
            "charge": random.gamma(2, 400, rows).round(2),
            "visits": random.integers(0, 3000, rows),
            "balance": np.where(random.random(rows) < 0.1, np.nan, random.normal(0, 3e3, rows)),
            "share": random.random(rows).round(3),
            "churn": random.choice(["Yes", "No"], rows),
        }
    ).round({"balance": 2})


@pytest.fixture
def table(clean_table):
    return clean_table.copy()


@pytest.fixture
def save(tmp_path):
    """Write a DataFrame, text or bytes to a file."""

    def saved(content, name="export.csv"):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return saved
