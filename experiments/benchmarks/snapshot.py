"""How the time and memory of a snapshot grow with the log: 0.8 to 8 million lines.

Each log is shaped like a grocer's, with 25 lines a customer over a year and 45 product groups, so
the table grows with it. A fresh process reads the CSV, takes the snapshot and writes it as CSV.

    python experiments/benchmarks/snapshot.py
"""

import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from churnflow.features.snapshot import take_snapshot
from churnflow.io.write import write_table
from churnflow.options.snapshot import SnapshotOptions

SIZES = (800_000, 2_500_000, 8_000_000)
OPTIONS = SnapshotOptions(
    id="customer", date="date", amount="amount", category="product", category_digits=2
)


def write_log(path: Path, lines: int) -> None:
    random = np.random.default_rng(0)
    visits = np.sort(random.integers(lines // 5, size=lines))
    days = np.sort(random.integers(19_000, 19_365, lines // 5, dtype=np.int32))
    groups = 10 + np.minimum(random.geometric(0.12, lines), 45)
    log = {
        "customer": random.integers(lines // 25, size=lines // 5)[visits],
        "date": pa.array(days[visits], pa.date32()),
        "amount": random.lognormal(2, 1, lines).round(2)
        * random.choice([1, -1], lines, p=[0.98, 0.02]),
        "product": groups * 10_000 + random.integers(50, size=lines),
    }
    pa.csv.write_csv(pa.table(log), path)


def measure(path: Path) -> tuple[tuple[int, int], float, float, float]:
    """The table's shape, the CPU seconds to make it and to write it, and the peak memory in GB."""
    start = time.process_time()
    table = take_snapshot(path, OPTIONS).table
    made = time.process_time()
    write_table([table], path.with_name("snapshot.csv"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return table.shape, made - start, time.process_time() - made, peak


def in_fresh_process(function: Callable, *arguments: object):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    print("| Lines | Table | Snapshot, CPU s | Writing, CPU s | s a million lines | Peak GB |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        for lines in SIZES:
            in_fresh_process(write_log, path, lines)
            (rows, columns), making, writing, peak = in_fresh_process(measure, path)
            print(
                f"| {lines:,} | {rows:,} x {columns} | {making:.1f} | {writing:.1f} "
                f"| {(making + writing) / lines * 1e6:.1f} | {peak:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
