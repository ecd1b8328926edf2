"""Time and memory of whole commands on large synthetic tables, with two workers.

python experiments/benchmarks/scale.py [learners] [multiclass]
"""

import math
import sys
import tempfile

from measuring import churnflow, generate

CHURN = ["--target", "churn", "--id", "customer", "--jobs", "2"]


def report(name, cost):
    print(f"| {name} | {cost.cpu:.0f} | {cost.wall:.0f} | {cost.gigabytes:.2f} |", flush=True)
    return cost


def learners(folder):
    """All six learners at their defaults, on one split: 5x2 is ten times the same work."""
    costs, sizes = [], (118_000, 1_200_000)
    for rows in sizes:
        generate(f"customers({rows}, 74, 0.063)", f"{folder}/table.csv")
        cost = churnflow(["learners", "table.csv", *CHURN, "--validation", "one-shot"], folder)
        costs.append(report(f"learners, {rows:,} x 74", cost).cpu)
    allowed = sizes[1] * math.log(sizes[1]) / (sizes[0] * math.log(sizes[0]))
    return f"learners: {costs[1] / costs[0]:.1f} times the time; n log n allows {allowed:.1f}."


def multiclass(folder):
    generate("next_product(74_386, 441)", f"{folder}/table.csv")
    roles = ["--target", "next_product", "--id", "customer", "--jobs", "2"]
    cost = report(
        "multiclass, 74,386 x 441", churnflow(["multiclass", "table.csv", *roles], folder)
    )
    return f"multiclass: {cost.answer['verdict']}"


def main():
    print("| Command | CPU s | Wall s | Peak GB |\n|---|--:|--:|--:|")
    summaries = []
    for job in (learners, multiclass):
        if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                summaries.append(job(folder))
    print("", *summaries, sep="\n")


if __name__ == "__main__":
    main()
