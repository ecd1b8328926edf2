"""How the time and memory of a snapshot grow with the data.

    python experiments/benchmarks/snapshot.py

A single log has 25 lines a customer and 45 product groups, and one cutoff. A company has a hundred
events and two contracts a customer, and twelve cutoffs. So the table grows with the data. The
command reads CSV and writes Parquet.
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from measuring import churnflow

FIRST_DAY = 19_358
RECIPE = """
id: customer
horizon: 30
cutoffs: {from: 2023-10-01, to: 2024-09-01}
label: {table: contracts, grace: 30}
tables:
  contracts: {date: start, term_end: end}
  events: {date: time}
"""
LOG = ["events.csv", "--id=customer", "--date=time", "--amount=amount", "--category=product"]


def write_log(folder, lines):
    random = np.random.default_rng(0)
    visits = np.sort(random.integers(lines // 5, size=lines))
    days = np.sort(FIRST_DAY + random.integers(365, size=lines // 5, dtype=np.int32))
    signs = random.choice([1, -1], lines, p=[0.98, 0.02])
    log = {
        "customer": random.integers(lines // 25, size=lines // 5)[visits],
        "time": pa.array(days[visits], pa.date32()),
        "amount": random.lognormal(2, 1, lines).round(2) * signs,
        "product": np.minimum(random.geometric(0.12, lines), 45),
    }
    pa.csv.write_csv(pa.table(log), folder / "events.csv")


def write_company(folder, lines):
    random, customers = np.random.default_rng(0), lines // 100
    first = FIRST_DAY + random.integers(365, size=customers, dtype=np.int32)
    who = np.r_[np.arange(customers), np.flatnonzero(random.random(customers) < 0.8)]
    start = np.r_[first, first[who[customers:]] + 365]
    contracts = {
        "customer": who,
        "start": pa.array(start, pa.date32()),
        "end": pa.array(start + 364, pa.date32()),
        "price": random.integers(10, 20, len(who)),
    }
    seconds = np.sort(FIRST_DAY * 86_400 + random.integers(730 * 86_400, size=lines))
    events = {
        "customer": random.integers(customers, size=lines),
        "time": pa.array(seconds, pa.timestamp("s")),
        "amount": random.lognormal(2, 1, lines).round(2),
        "kind": pa.array(["call", "data", "text", "shop", "help"]).take(
            random.integers(5, size=lines)
        ),
    }
    pa.csv.write_csv(pa.table(contracts), folder / "contracts.csv")
    pa.csv.write_csv(pa.table(events), folder / "events.csv")
    (folder / "recipe.yaml").write_text(RECIPE)


CASES = {
    "Log": (write_log, LOG, (800_000, 8_000_000)),
    "Company": (write_company, ["--recipe=recipe.yaml"], (5_000_000, 50_000_000)),
}


def main():
    print("| Data | Events | Table | CPU s | Wall s | Peak GB |\n" + "|---" * 6 + "|")
    for name, (write, arguments, sizes) in CASES.items():
        for lines in sizes:
            with tempfile.TemporaryDirectory() as folder:
                # A child process would be charged with the memory that its parent used for this.
                with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
                    pool.submit(write, Path(folder), lines).result()
                cost = churnflow(["snapshot", *arguments, "--output=table.parquet"], folder)
                table = pa.parquet.read_metadata(f"{folder}/table.parquet")
            print(
                f"| {name} | {lines:,} | {table.num_rows:,} x {table.num_columns} | {cost.cpu:.1f} "
                f"| {cost.wall:.1f} | {cost.gigabytes:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
