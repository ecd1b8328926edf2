"""Time a stored model's boosted trees on one thread, and print the CPU seconds as JSON.

speed.py runs the first, which also times LightGBM, and then the second in TL2cgen's environment:

    python speed_trees.py churnflow MODEL TABLE.parquet
    python speed_trees.py tl2cgen
"""

import json
import pickle
import sys
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np

TREES = Path("trees.pickle")
"""The LightGBM text of the boosted members' folds, a matrix, and their margins on it."""


def seconds(scorers, matrix, margins):
    """Check that the scorers give these margins, and return how long they take together."""
    np.testing.assert_allclose([np.ravel(each(matrix)) for each in scorers], margins, atol=1e-9)
    timer = timeit.Timer(lambda: [each(matrix) for each in scorers], timer=time.process_time)
    return min(timer.repeat(3, number=1))


def churnflow(folder, table):
    import lightgbm
    import pandas as pd

    from churnflow.io.table import RawTable
    from churnflow.model.deployable import Model

    model = Model.load(Path(folder, "artifacts/model"))
    X = model.schema.features_of(RawTable.from_frame(pd.read_parquet(table)))
    boosted = (member for member in model.ensemble.members if member.name.startswith("GBM"))
    learners = [learner for member in boosted for learner in member.learners]
    texts = [each.trees_.text for each in learners]
    rows = np.ascontiguousarray(learners[0]._read_table(X))
    boosters = [lightgbm.Booster(model_str=text) for text in texts]
    scorers = [partial(each.predict, raw_score=True, num_threads=1) for each in boosters]
    margins = [each(rows) for each in scorers]
    TREES.write_bytes(pickle.dumps((texts, rows, margins)))
    kernels = [each.trees_.margins for each in learners]
    return {
        "ours": seconds(kernels, np.asfortranarray(rows), margins),
        "LightGBM": seconds(scorers, rows, margins),
    }


def tl2cgen():
    """Each is given the order of cells that suits it, and compiling is not counted."""
    import tl2cgen
    import treelite

    texts, rows, margins = pickle.loads(TREES.read_bytes())
    scorers = []
    for number, text in enumerate(texts):
        Path("trees.txt").write_text(text)
        trees, library = treelite.frontend.load_lightgbm_model("trees.txt"), f"./{number}.so"
        tl2cgen.export_lib(trees, "gcc", library, options=["-march=native"])
        predictor = tl2cgen.Predictor(library, nthread=1)
        scorers.append(lambda X, own=predictor: own.predict(X, pred_margin=True))
    return {"TL2cgen": seconds(scorers, tl2cgen.DMatrix(rows), margins)}


if __name__ == "__main__":
    print(json.dumps({"churnflow": churnflow, "tl2cgen": tl2cgen}[sys.argv[1]](*sys.argv[2:])))
