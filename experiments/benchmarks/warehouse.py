"""What an unused column costs a snapshot from PostgreSQL, and a list's writing beside COPY.

    python experiments/benchmarks/warehouse.py postgresql+psycopg2://user@localhost/scratch

It makes the schema churnflow_benchmark there, and drops it. Times are on the clock, so that they
include the server's, and each is the best of three turns. COPY is given its CSV ready-made.
"""

import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import sqlalchemy as sa
from measuring import churnflow

from churnflow.io.sql.write import write_database
from churnflow.options.source import Database

SCHEMA, ROWS, TURNS = "churnflow_benchmark", 1_000_000, 3
EVENTS = f"""
SELECT (random() * {ROWS // 25})::int AS customer, date '2023-01-01' + n % 365 AS day,
    round(random()::numeric * 50, 2)::float AS amount
FROM generate_series(1, {ROWS}) n
"""
RECIPE = """
id: customer
label: {{table: events, amount: amount}}
tables:
  events: {{table: {table}, date: day, drop: [{drop}]}}
"""


def execute(engine, *statements):
    with engine.begin() as connection:
        for statement in statements:
            connection.execute(sa.text(statement))


def best_times(jobs):
    """Each job is a step that prepares it, and one that is timed."""
    times = {name: [] for name in jobs}
    for _ in range(TURNS):
        for name, (prepare, job) in jobs.items():
            prepare()
            started = time.monotonic()
            job()
            times[name].append(time.monotonic() - started)
    return {name: min(each) for name, each in times.items()}


def show(times):
    first = next(iter(times.values()))
    for name, seconds in times.items():
        print(f"{name:50} {seconds:6.2f} s {seconds / first:5.2f}", flush=True)


def reading(engine, url, folder):
    execute(
        engine,
        f"CREATE TABLE {SCHEMA}.narrow AS {EVENTS}",
        f"CREATE TABLE {SCHEMA}.wide AS "
        f"SELECT *, repeat(md5(random()::text), 32) AS notes FROM {SCHEMA}.narrow",
    )
    jobs = {}
    for name, table, drop in [
        ("snapshot of three columns", "narrow", ""),
        ("with an unused one of 1 kB", "wide", "notes"),
    ]:
        recipe = Path(folder, f"{table}.yaml")
        recipe.write_text(RECIPE.format(table=f"{SCHEMA}.{table}", drop=drop))
        command = ["snapshot", url, f"--recipe={recipe}", "--output=out.parquet", "--overwrite"]
        jobs[name] = (lambda: None, partial(churnflow, command, folder))
    show(best_times(jobs))


def call_list():
    random = np.random.default_rng(0)
    reasons = [f"Few visits in the last {days} days" for days in range(100)]
    columns = {
        "customer": [f"C{number:08}" for number in random.permutation(ROWS)],
        "rank": np.arange(ROWS) + 1,
        "probability": random.random(ROWS).round(6),
        "expected_profit": random.normal(5, 20, ROWS).round(2),
        "call": random.random(ROWS) < 0.1,
        "reason_1": random.choice(reasons, ROWS),
        "scored_on": "2025-01-31",
    }
    return pd.DataFrame(columns)


def writing(engine, url):
    rows, table = call_list(), f"{SCHEMA}.calls"
    lines = rows.to_csv(index=False, header=False).encode()

    def ours(frame=rows):
        write_database([frame], Database(url, table))

    def copy(first="SELECT"):
        with closing(engine.raw_connection()) as connection:
            cursor = connection.cursor()
            cursor.execute(first)
            cursor.copy_expert(f"COPY {table} FROM STDIN (FORMAT csv)", BytesIO(lines), 1 << 20)
            connection.commit()

    drop = partial(execute, engine, f"DROP TABLE IF EXISTS {table}")
    empty = partial(execute, engine, f"TRUNCATE {table}")
    ours(rows[:1])
    jobs = {
        "COPY of a million rows": (empty, copy),
        "DELETE of as many, and COPY": (lambda: None, partial(copy, f"DELETE FROM {table}")),
        "churnflow, to a new table": (drop, ours),
        "churnflow, over as many old rows": (lambda: None, ours),
    }
    show(best_times(jobs))


def main(url):
    engine = sa.create_engine(url)
    execute(engine, f"CREATE SCHEMA {SCHEMA}")
    try:
        writing(engine, url)
        with tempfile.TemporaryDirectory() as folder:
            reading(engine, url, folder)
    finally:
        execute(engine, f"DROP SCHEMA {SCHEMA} CASCADE")


if __name__ == "__main__":
    main(sys.argv[1])
