"""How often each interval holds the truth, and each verdict is false, as one Markdown table.

    python -m experiments.simulations [--trials 1000] [--only profit gate] [--settings 2% ids]

To add rows, write a `table.Trial` and list it in the TRIALS of one of these modules.
"""

import argparse
import sys
import time

from threadpoolctl import threadpool_limits

from experiments.simulations import (
    campaigns,
    comparisons,
    deployed,
    designs,
    groups,
    holdout,
    lifetime,
    monthly,
    pipeline,
    profit,
    retention,
    spend,
)
from experiments.simulations.settings import SETTINGS
from experiments.simulations.table import table

MODULES = (
    holdout,
    profit,
    comparisons,
    deployed,
    monthly,
    campaigns,
    groups,
    designs,
    retention,
    pipeline,
    lifetime,
    spend,
)
TRIALS = {trial.__name__: trial for module in MODULES for trial in module.TRIALS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--only", nargs="+", choices=TRIALS, default=TRIALS, help="groups of rows")
    parser.add_argument("--settings", nargs="+", default=[""], help="parts of the columns' names")
    options = parser.parse_args()
    settings = [each for each in SETTINGS if any(part in each.name for part in options.settings)]
    with threadpool_limits(1):
        for line in table(map(TRIALS.get, options.only), settings, options.trials):
            print(line, flush=True)
    print(f"{time.process_time():.0f} CPU seconds", file=sys.stderr)


if __name__ == "__main__":
    main()
