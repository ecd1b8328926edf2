"""Store small models in today's format, with their predictions, for the compatibility tests.

Run it once for each new format, from the project's folder: python -m scripts.write_model_fixture
"""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.base import clone

from churnflow.evaluation.holdout import holdout_split
from churnflow.evaluation.runner import Resources
from churnflow.learners import ConditionalLogit, MultinomialLogit, RandomForest, RandomMNL, RandomNB
from churnflow.learners.boosting import Boosting
from churnflow.learners.uplift import BoostedUplift, LinearUplift
from churnflow.model.ensemble import Member
from churnflow.model.formats import FORMAT_VERSION
from churnflow.options.run import RunOptions
from churnflow.tasks import choose_task
from churnflow.tasks.blending import fit_effect_stack, fit_logit_blend
from churnflow.tracking.pyfunc import save_pyfunc
from churnflow.training.train import train_model
from tests.tables import campaign, churners, dataset, offers, shoppers

LEARNERS = [
    MultinomialLogit(ranks=True),
    RandomForest(3, class_weight="balanced", min_samples_leaf=3),
    Boosting(n_estimators=4, early_stopping=False),
    RandomMNL(3),
    RandomNB(3),
]
UPLIFT_LEARNERS = [
    *(LinearUplift(method=method) for method in ("risk", "T", "X", "DR")),
    *(BoostedUplift(method=method, n_estimators=4) for method in ("S", "X", "DR")),
]
PRICES = ConditionalLogit({"price": ["price.fridge", "price.oven", "price.tv"]})


def model_of_every_kind(frame, learners):
    """What `run` makes, but with two folds, and one member of each kind that can be stored."""
    split = holdout_split((campaign if "offer" in frame else dataset)(frame), None, seed=0)
    task, options = choose_task(split.train), RunOptions(data="table", trees=5, trials=0)
    model = train_model(task, split, options, Resources()).model
    X, target = split.train.X, split.train.target
    halves = [(X[half::2], target.take(np.arange(half, len(X), 2))) for half in (0, 1)]
    members = [
        Member(type(each).__name__, [task.fit(clone(each), *half, None) for half in halves])
        for each in learners
    ]
    scores = [task.predict(member.learners[0], X) for member in members]
    if "offer" in frame:
        blend = fit_effect_stack(scores, target)
    else:
        blend = fit_logit_blend(task.output, scores, target.values, least=0.1)
    return replace(model, ensemble=replace(model.ensemble, members=members, blend=blend))


def write(folder, frame, learners):
    frame.insert(1, "joined", np.datetime64("2020-01-01") + np.arange(len(frame)) % 90)
    frame.iloc[::9, 2 + ("offer" in frame)] = np.nan
    model = model_of_every_kind(frame, learners)
    save_pyfunc(model, folder / "model")
    model.fingerprints.save_hashes(folder / "fingerprints.npz")
    rows = frame[:30].replace({"yearly": "unseen", "south": "unseen"})
    rows.to_csv(folder / "rows.csv", index=False)
    model.predict(rows).to_csv(folder / "predictions.csv", index=False)


if __name__ == "__main__":
    archive = Path(f"tests/model/stored/format_{FORMAT_VERSION}")
    if archive.with_suffix(".zip").exists():
        raise SystemExit(f"{archive}.zip exists, and stands for models that users have stored.")
    with tempfile.TemporaryDirectory() as temporary:
        write(Path(temporary, "churn"), churners(300).astype({"tenure": float}), LEARNERS)
        write(Path(temporary, "next_product"), shoppers(300), [*LEARNERS, PRICES])
        write(Path(temporary, "uplift"), offers(900).astype({"tenure": float}), UPLIFT_LEARNERS)
        shutil.make_archive(archive, "zip", temporary)
