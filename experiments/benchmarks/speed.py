"""What people wait for, beside an earlier release, on synthetic tables.

    python experiments/benchmarks/speed.py --release FOLDER [--tl2cgen PYTHON] [PART ...]

FOLDER holds that release's source, which runs on this Python. The release trains the model that
both score. PYTHON has `tl2cgen` and `treelite`, and finds gcc. Each time is the least of --repeats.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from measuring import churnflow, generate, measured

HERE = Path(__file__).resolve().parent
ROLES = ["--target", "churn", "--id", "customer"]


@dataclass
class Bench:
    folder: Path
    sources: dict
    repeats: int
    tl2cgen: Path | None

    def table(self, rows, columns=74, suffix="csv", churn_rate=0.063):
        path = self.folder / f"{rows}x{columns}.{suffix}"
        if not path.exists():
            generate(f"customers({rows}, {columns}, {churn_rate})", path)
        return path

    @property
    def model(self):
        """A blend of trees and logits, the slowest kind to score."""
        if not (found := list(self.folder.glob("**/MLmodel"))):
            command = ["run", self.table(10_000), *ROLES, "--trials", "0"]
            trained = churnflow(command, self.folder, PYTHONPATH=self.sources["release"])
            assert trained.answer["winner"] == "Blend", trained.answer["winner"]
            return self.model
        return found[0].parent

    def command(self, who, arguments, repeats=None, compiled=True):
        """Each run has a new store and cache."""
        costs = []
        for _ in range(repeats or self.repeats):
            with tempfile.TemporaryDirectory() as own:
                kernels = {} if compiled else {"NUMBA_CACHE_DIR": f"{own}/kernels"}
                costs.append(churnflow(arguments, own, PYTHONPATH=self.sources[who], **kernels))
        return min(costs, key=lambda cost: cost.wall)

    def score(self, who, table, *options, jobs=1):
        """The release has no --jobs, and scores on one thread."""
        own = ["--jobs", str(jobs)] if who == "ours" else []
        command = ["score", table, "--model", self.model, "--output", "list.csv", *options, *own]
        return self.command(who, command)


def report(name, beside, ours):
    print(f"| {name} | {beside:.3g} | {ours:.3g} | {beside / ours:.2f} |", flush=True)


def predict(bench):
    """Seconds in the library, from features in memory."""

    def timed(what, who, python=sys.executable):
        script = [python, HERE / "speed_calls.py", what, bench.model, bench.table(100_000)]
        return measured(script, bench.folder, PYTHONPATH=bench.sources[who]).answer

    release, ours = (timed("churnflow", who) for who in ("release", "ours"))
    for kind in "blend", "boosted":
        report(f"Predicting 100,000 x 74, {kind}", release[kind], ours[kind])
    report("Its trees, beside LightGBM's predict", ours["LightGBM"], ours["kernel"])
    if bench.tl2cgen:
        compiled = timed("tl2cgen", "ours", bench.tl2cgen)["TL2cgen"]
        report("Its trees, beside TL2cgen", compiled, ours["kernel"])


def score(bench):
    for suffix in "csv", "parquet":
        table = bench.table(1_000_000, suffix=suffix)
        release, one = (bench.score(who, table) for who in ("release", "ours"))
        report(f"`score`, 1,000,000 x 74, {suffix}", release.wall, one.wall)
        report("The same, one worker beside two", one.wall, bench.score("ours", table, jobs=2).wall)


def memory(bench):
    large, small = (
        bench.score("ours", bench.table(rows), "--top", "1000") for rows in (4_000_000, 1_000_000)
    )
    report(
        "`score --top 1000`, GB for 4,000,000 rows beside 1,000,000",
        large.gigabytes,
        small.gigabytes,
    )


def reasons(bench):
    costs = [bench.score(who, bench.table(1000), "--reasons", "3") for who in ("release", "ours")]
    report("`score --reasons 3`, 1,000 x 74", *(cost.wall for cost in costs))
    plain = [bench.score(who, bench.table(1000)) for who in ("release", "ours")]
    extras = (cost.wall - without.wall for cost, without in zip(costs, plain, strict=True))
    report("Its reasons alone", *extras)


def wide(bench):
    for who in bench.sources:
        runs = (["run", bench.table(2000, n, churn_rate=0.2), *ROLES] for n in (500, 50))
        costs = [bench.command(who, [*run, "--jobs", "1"], repeats=1) for run in runs]
        report(f"`run`, 500 columns beside 50, {who}", *(cost.wall for cost in costs))


def start(bench):
    costs = [bench.score(who, bench.table(100)) for who in ("release", "ours")]
    report("`score`, 100 x 74", *(cost.wall for cost in costs))
    run, extras = ["run", bench.table(2000, 20, churn_rate=0.2), *ROLES, "--trials", "0"], []
    for who in "release", "ours":
        first, later = (bench.command(who, run, compiled=each) for each in (False, True))
        extras.append(first.wall - later.wall)
    report("A first `run`, beyond a later one", *extras)


PARTS = {part.__name__: part for part in (predict, score, memory, reasons, wide, start)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--release", type=lambda path: Path(path).absolute(), required=True)
    parser.add_argument("--tl2cgen", type=lambda path: Path(path).absolute())
    parser.add_argument("--repeats", type=int, default=2)
    given = parser.parse_args()
    sources = {"release": given.release, "ours": HERE.parents[1]}
    print("| What | Beside | Ours | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), sources, given.repeats, given.tl2cgen)
        for part in given.parts:
            PARTS[part](bench)


if __name__ == "__main__":
    main()
