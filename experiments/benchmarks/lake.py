"""What a snapshot costs from monthly partitions, and beside a wide column that it does not use.

    python experiments/benchmarks/lake.py [EVENTS]

The same fifty million purchases of two years lie in one Parquet file, in 24 Hive partitions, and
in those partitions with 64 more random characters in each row. All three give the same snapshot.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from measuring import churnflow

MONTHS = np.arange("2023-01", "2025-01", dtype="datetime64[M]")
WIDTH = 64
CASES = {"One file": "one.parquet", "Monthly partitions": "monthly", "With a wide column": "wide"}
LOG = ["--id=customer", "--date=day", "--amount=amount"]


def purchases(random, month, rows, customers):
    first, end = np.array([month, month + 1], "datetime64[D]")
    days = np.sort(first + random.integers((end - first).astype(int), size=rows))
    amounts = random.lognormal(2, 1, rows).round(2)
    who = (customers * random.random(rows) ** 4).astype(int)  # Most buy seldom, so some churn.
    return pa.table({"customer": who, "day": days, "amount": amounts})


def notes(random, rows):
    letters = random.integers(ord("a"), ord("z") + 1, rows * WIDTH, dtype=np.uint8)
    offsets = np.arange(rows + 1, dtype=np.int64) * WIDTH
    return pa.LargeStringArray.from_buffers(rows, pa.py_buffer(offsets), pa.py_buffer(letters))


def write(folder, events):
    random, rows, months = np.random.default_rng(0), events // len(MONTHS), []
    for month in MONTHS:
        months.append(purchases(random, month, rows, customers=events // 100))
        wide = months[-1].append_column("notes", notes(random, rows))
        for name, table in ("monthly", months[-1]), ("wide", wide):
            partition = folder / name / f"month={month}"
            partition.mkdir(parents=True)
            pa.parquet.write_table(table, partition / "part-0.parquet")
    pa.parquet.write_table(pa.concat_tables(months), folder / "one.parquet")


def main(events=50_000_000):
    with tempfile.TemporaryDirectory() as name:
        folder, costs = Path(name), {}
        # A child process would be charged with the memory that its parent used for this.
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
            pool.submit(write, folder, events).result()
        print("| Events in | CPU s | Times one file | Wall s | Peak GB |\n" + "|---" * 5 + "|")
        for number, (case, source) in enumerate(CASES.items()):
            output = f"--output=snapshot{number}.parquet"
            cost = costs[case] = churnflow(["snapshot", source, *LOG, output], folder)
            print(
                f"| {case} | {cost.cpu:.1f} | {cost.cpu / costs['One file'].cpu:.2f} "
                f"| {cost.wall:.1f} | {cost.gigabytes:.2f} |",
                flush=True,
            )
        first, *others = (pa.parquet.read_table(each) for each in folder.glob("snapshot*"))
        if not all(first.to_pandas().equals(other.to_pandas()) for other in others):
            raise SystemExit("The snapshots differ.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
