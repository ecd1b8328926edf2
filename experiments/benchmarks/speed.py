"""`score` beside a script with one LightGBM model, on the generated company of panels.py.

    python experiments/benchmarks/speed.py [--kept FOLDER] [--tl2cgen PYTHON] [PART ...]

FOLDER keeps the tables and the models for the next time. PYTHON has `tl2cgen` and `treelite`, and
finds gcc. Those that are compared take turns, and each figure is the least of --repeats.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from measuring import churnflow, measured
from panels import RUN, panel

HERE = Path(__file__).resolve().parent
MILLION = 1_000_000
MODELS = {"default": "the default model", "slowest": "the slowest blend"}


@dataclass
class Bench:
    folder: Path
    repeats: int
    tl2cgen: Path | None

    def call(self, script, *arguments, python=sys.executable):
        return measured([python, HERE / script, *map(str, arguments)], self.folder)

    def train(self):
        """Make the panel, and our two models and the script's, unless they were kept."""
        if not (self.folder / "all.parquet").exists():
            panel("Generated company", None, self.folder)
        if not (self.folder / "lightgbm.txt").exists():
            self.call("speed_peer.py", "train", "all.parquet")
        if not (self.folder / "default").exists():
            churnflow(["run", "all.parquet", *RUN], self.folder)
            next(self.folder.glob("mlruns/*/*/artifacts/model")).rename(self.folder / "default")
        if not (self.folder / "slowest").exists():
            self.call("speed_inputs.py", "slowest_blend")

    def table(self, rows):
        path = self.folder / f"{rows}.parquet"
        if not path.exists():
            self.call("speed_inputs.py", "customers", rows)
        return path

    def script(self, rows=MILLION):
        return partial(self.call, "speed_peer.py", "score", self.table(rows), "script.csv")

    def score(self, model="default", *options, rows=MILLION, jobs=1):
        command = ["score", self.table(rows), f"--model={model}", f"--jobs={jobs}", *options]
        return partial(churnflow, [*command, "--output=list.csv"], self.folder)

    def compare(self, what, figure, ours, beside):
        """Print a row with one `figure` of the two processes' costs."""
        costs = []
        for _ in range(self.repeats):
            for each in ours, beside:
                # A list that is to be replaced would be read first.
                (self.folder / "list.csv").unlink(missing_ok=True)
                costs.append(getattr(each(), figure))
        report(what, min(costs[::2]), min(costs[1::2]))


def report(what, ours, beside):
    print(f"| {what} | {ours:.3g} | {beside:.3g} | {ours / beside:.2f} |", flush=True)


def million(bench):
    for model, name in MODELS.items():
        what = f"A million rows with {name}, beside the script: CPU s"
        bench.compare(what, "cpu", bench.score(model), bench.script())


def workers(bench):
    """This part needs two idle cores."""
    for model, name in MODELS.items():
        what = f"Two workers with {name}, beside one: wall s"
        bench.compare(what, "wall", bench.score(model, jobs=2), bench.score(model))


def start(bench):
    what = "100 rows, beside the script: CPU s"
    bench.compare(what, "cpu", bench.score(rows=100), bench.script(100))
    reasons, plain = bench.score("default", "--reasons=3", rows=1000), bench.score(rows=1000)
    bench.compare("1,000 rows with `--reasons 3`, beside none: CPU s", "cpu", reasons, plain)


def memory(bench):
    large, small = (bench.score("default", "--top=1000", rows=n * MILLION) for n in (4, 1))
    bench.compare("`--top 1000` of four million rows, beside one: GB", "gigabytes", large, small)


def trees(bench):
    seconds = bench.call("speed_trees.py", "churnflow", "slowest", bench.table(100_000)).answer
    if bench.tl2cgen:
        seconds |= bench.call("speed_trees.py", "tl2cgen", python=bench.tl2cgen).answer
    ours = seconds.pop("ours")
    for peer, beside in seconds.items():
        report(f"Boosted trees on 100,000 rows, beside {peer}: CPU s", ours, beside)


PARTS = {part.__name__: part for part in (million, workers, start, memory, trees)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--kept", type=Path)
    parser.add_argument("--tl2cgen", type=lambda path: Path(path).absolute())
    parser.add_argument("--repeats", type=int, default=2)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        bench = Bench(Path(given.kept or temporary).absolute(), given.repeats, given.tl2cgen)
        bench.folder.mkdir(exist_ok=True)
        bench.train()
        bench.score("slowest", "--reasons=1", rows=100)()  # which compiles the kernels
        print("| What | Ours | Beside | Ratio |\n|---|--:|--:|--:|")
        for part in given.parts:
            PARTS[part](bench)


if __name__ == "__main__":
    main()
