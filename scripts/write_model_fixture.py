"""Store small models in today's format, with their predictions, for the compatibility tests.

Run it once for each new format or task, from the project's folder:

    python -m scripts.write_model_fixture
"""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from sklearn.base import clone

from churnflow.datasets import demo_subscribers
from churnflow.evaluation.holdout import holdout_split
from churnflow.evaluation.runner import Resources
from churnflow.learners import ConditionalLogit, MultinomialLogit, RandomForest, RandomMNL, RandomNB
from churnflow.learners.boosting import Boosting
from churnflow.learners.hazards import BoostedHazard, LinearHazard
from churnflow.learners.hazards.bands import Bands
from churnflow.learners.hurdle import BoostedHurdle, LinearHurdle
from churnflow.learners.uplift import BoostedUplift, LinearUplift
from churnflow.model.ensemble import Member
from churnflow.model.formats import FORMAT_VERSION
from churnflow.options.run import RunOptions
from churnflow.tasks import choose_task
from churnflow.tasks.blending import fit_effect_stack, fit_logit_blend
from churnflow.tracking.pyfunc import save_pyfunc
from churnflow.training.train import train_model
from tests.model.test_stored import PREDICTED_ON
from tests.tables import amounts, campaign, churners, dataset, lives, offers, shoppers
from tests.tasks.shop import spenders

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
BANDS = Bands(ends=(4.0, 11.0, 12.0, 45.0), stages=(0, 1, 2, 1))
HAZARDS = [LinearHazard(bands=BANDS, stage_ridge=100, ranks=True), BoostedHazard(bands=BANDS)]
HURDLES = [LinearHurdle(), BoostedHurdle(), BoostedHurdle(from_linear=False)]
PRICES = ConditionalLogit({"price": ["price.fridge", "price.oven", "price.tv"]})


def typed(frame):
    if frame.columns[-1] == "spend":
        return amounts(frame)
    if "months" in frame:
        return lives(frame, id="id", revenue="monthly_fee")
    return (campaign if "offer" in frame else dataset)(frame)


def subscribers(rows):
    frame = demo_subscribers(rows).drop(columns="customer_id").astype({"age": float})
    return frame.assign(id=[f"s{row}" for row in range(rows)])[
        ["id", "age", *frame.drop(columns="age")]
    ]


def model_of_every_kind(frame, learners):
    """What `run` makes, but with two folds, and one member of each kind that can be stored."""
    split = holdout_split(typed(frame), None, seed=0)
    task, options = choose_task(split.train), RunOptions(data="table", trees=5, trials=0)
    model = train_model(task, split, options, Resources()).model
    X, target = split.train.X, split.train.target
    halves = [(X[half::2], target.take(np.arange(half, len(X), 2))) for half in (0, 1)]
    members = [
        Member(type(each).__name__, [task.fit(clone(each), *half, None) for half in halves])
        for each in learners
    ]
    scores = [task.predict(member.learners[0], X) for member in members]
    if task.name == "uplift":
        blend = fit_effect_stack(scores, target)
    elif task.name in ("lifetime", "value"):
        useful, blend = task.fit_blend(scores, target)
        members = [members[each] for each in useful]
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
    model.predict(rows, PREDICTED_ON).to_csv(folder / "predictions.csv", index=False)


FIXTURES = {
    "churn": (churners(300).astype({"tenure": float}), LEARNERS),
    "next_product": (shoppers(300), [*LEARNERS, PRICES]),
    "uplift": (offers(900).astype({"tenure": float}), UPLIFT_LEARNERS),
    "lifetime": (subscribers(900), HAZARDS),
    "value": (spenders(900).astype({"idle_days": float}), HURDLES),
}


def main():
    """An archive stands for models that users have stored, so a later task gets one of its own."""
    folder = Path("tests/model/stored")
    archives = list(folder.glob(f"*_{FORMAT_VERSION}.zip"))
    stored = {name.partition("/")[0] for each in archives for name in ZipFile(each).namelist()}
    lacking = [task for task in FIXTURES if task not in stored]
    if not lacking:
        raise SystemExit(f"Every task has a fixture of format {FORMAT_VERSION}.")
    with tempfile.TemporaryDirectory() as temporary:
        for task in lacking:
            write(Path(temporary, task), *FIXTURES[task])
        name = "_".join(lacking) if archives else "format"
        shutil.make_archive(folder / f"{name}_{FORMAT_VERSION}", "zip", temporary)


if __name__ == "__main__":
    main()
