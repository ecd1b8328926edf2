"""What a whole process costs, for the benchmarks that run commands as a user does."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ONE_NATIVE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

AS_INSTALLED = {"PYTHONDONTWRITEBYTECODE": ""}
"""pip gives every peer its bytecode, which a checkout writes on its first use."""


@dataclass
class Cost:
    cpu: float
    wall: float
    gigabytes: float
    answer: dict
    """The JSON on the last line that the process printed."""


def measured(command, folder, **variables):
    """Run `command` in `folder`, which holds its store and its cache."""
    own = {"CHURNFLOW_CACHE": f"{folder}/cache", "MLFLOW_TRACKING_URI": ""}
    environment = os.environ | ONE_NATIVE_THREAD | AS_INSTALLED | own | variables
    started = time.monotonic()
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    cpu, wall = usage.ru_utime + usage.ru_stime, time.monotonic() - started
    return Cost(cpu, wall, usage.ru_maxrss * 1024 / 1e9, json.loads(output.splitlines()[-1]))


def churnflow(arguments, folder, **variables):
    return measured([sys.executable, "-m", "churnflow", *arguments, "--json"], folder, **variables)


def generate(table, path):
    """Write `table`, a call into synthetic.py, as CSV or Parquet.

    It has a process of its own, as a child would be charged with its parent's peak memory.
    """
    write = "parquet.write_table" if Path(path).suffix == ".parquet" else "csv.write_csv"
    script = (
        "import sys, pyarrow as pa, pyarrow.csv, pyarrow.parquet; import synthetic;"
        f"pa.{write}(pa.Table.from_pandas(synthetic.{table}), sys.argv[1])"
    )
    subprocess.run(
        [sys.executable, "-c", script, Path(path).absolute()], cwd=Path(__file__).parent, check=True
    )
