"""Time the prediction of a stored blend on one thread, and print the seconds as JSON.

speed.py runs this with each release on the path, and then in TL2cgen's environment:

    python speed_calls.py churnflow|tl2cgen MODEL TABLE.csv
"""

import json
import pickle
import sys
import timeit
from dataclasses import replace
from pathlib import Path

import numpy as np

TREES = Path("trees.pickle")
"""The LightGBM text of the boosted members' folds, a matrix, and their margins on it."""


def seconds(call):
    return min(timeit.repeat(call, number=1, repeat=3))


def beside(scorers, matrix, margins):
    np.testing.assert_allclose([np.ravel(each(matrix)) for each in scorers], margins, atol=1e-9)
    return seconds(lambda: [each(matrix) for each in scorers])


def churnflow(folder, table):
    import lightgbm
    import pandas as pd

    from churnflow.model.deployable import Model

    model = Model.load(Path(folder, "artifacts/model"))
    X, blend = pd.read_csv(table)[list(model.schema.features)].astype(float), model.ensemble
    own = [at for at, member in enumerate(blend.members) if member.name.startswith("GBM")]
    weights = replace(blend.blend, weights=blend.blend.weights[own])
    boosted = replace(blend, members=[blend.members[at] for at in own], blend=weights)
    found = {
        "blend": seconds(lambda: blend.scores(X)),
        "boosted": seconds(lambda: boosted.scores(X)),
    }
    learners = [learner for member in boosted.members for learner in member.learners]
    if hasattr(learners[0], "trees_"):
        texts, rows = [each.trees_.text for each in learners], np.ascontiguousarray(X)
        boosters = [lightgbm.Booster(model_str=text) for text in texts]
        scorers = [lambda X, b=b: b.predict(X, raw_score=True, num_threads=1) for b in boosters]
        margins = [each(rows) for each in scorers]
        TREES.write_bytes(pickle.dumps((texts, rows, margins)))
        found["LightGBM"] = beside(scorers, rows, margins)
        kernels = [each.trees_.margins for each in learners]
        found["kernel"] = beside(kernels, np.asfortranarray(rows), margins)
    return found


def tl2cgen(*_):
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
    return {"TL2cgen": beside(scorers, tl2cgen.DMatrix(rows), margins)}


if __name__ == "__main__":
    print(json.dumps({"churnflow": churnflow, "tl2cgen": tl2cgen}[sys.argv[1]](*sys.argv[2:])))
