"""Compiling the usual kernels ahead of their first use, and side by side.

numba compiles on one thread of a process, and the forest takes as long as all the rest. So another
process grows a tiny one, and this process then finds its kernels in the cache on disk.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

from churnflow.kernels import awaits_compiling
from churnflow.learners import MultinomialLogit, RandomForest, RandomMNL, RandomNB
from churnflow.learners.base import TableClassifier, predictions_of
from churnflow.learners.boosting import Boosting
from churnflow.learners.forest import growing
from churnflow.progress import Progress


def compile_kernels(progress: Progress) -> None:
    """Should the other process fail, the forest is compiled here when it is needed."""
    if not awaits_compiling(growing):
        return
    progress.begin("Compiling, which is needed only once")
    command, folder = [sys.executable, "-m", __name__], Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as forest:
        try:
            _exercise(MultinomialLogit(), RandomMNL(1), RandomNB(1), Boosting(n_estimators=1))
            forest.wait()
        finally:
            forest.kill()


def _exercise(*learners: TableClassifier) -> None:
    X, y = np.random.default_rng(0).random((40, 2)), np.arange(40) % 2
    for learner in learners:
        learner.fit(X, y).predict_proba(X)
        predictions_of(learner, X, X[:2])


if __name__ == "__main__":
    _exercise(RandomForest(1))
