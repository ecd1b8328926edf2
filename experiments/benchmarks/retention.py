"""The CPU time of `retention` beside `snapshot` on the same tables, each as a whole process.

    python experiments/benchmarks/retention.py [LINES ...]

`retention` also loads MLflow and draws its charts, which takes the same few seconds at any size.
"""

import sys
import tempfile
from pathlib import Path

from measuring import churnflow
from snapshot import LOG, RECIPE, write_company, write_log

MONTHS = ",".join(f"2023-{month:02}-01" for month in range(2, 13))
CASES = {
    "Company": (write_company, ["--recipe=recipe.yaml"]),
    "Log": (write_log, [*LOG, "--horizon=30", f"--cutoffs={MONTHS}"]),
}


def main():
    print("| Tables | Lines | `snapshot` | `retention` | Ratio |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "recipe.yaml").write_text(RECIPE)
        write_company(folder, 20_000)
        churnflow(["retention", "--recipe=recipe.yaml"], folder)  # a store is made only once
        for lines in map(int, sys.argv[1:] or [100_000, 3_000_000]):
            for name, (write, options) in CASES.items():
                write(folder, lines)
                output = ["--output=table.parquet", "--overwrite"]
                theirs = churnflow(["snapshot", *options, *output], folder).cpu
                ours = churnflow(["retention", *options], folder).cpu
                figures = f"{theirs:.1f} | {ours:.1f} | {ours / theirs:.2f}"
                print(f"| {name} | {lines:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
