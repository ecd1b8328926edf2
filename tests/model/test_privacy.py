"""A freshly stored model's folder holds no pickle, and nothing of any one customer."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from churnflow.data.hashing import hash_texts
from churnflow.data.later_tables import dataset_like
from churnflow.data.seen_rows import seen_rows
from churnflow.evaluation.holdout import holdout_split
from churnflow.evaluation.runner import Resources
from churnflow.io.table import RawTable
from churnflow.learners import MultinomialLogit, RandomForest, RandomNB
from churnflow.learners.boosting import Boosting
from churnflow.learners.uplift import BoostedUplift
from churnflow.model.deployable import Model
from churnflow.model.profile import ColumnProfile
from churnflow.monitoring.drift import DriftDetector
from churnflow.options.files import FileOptions
from churnflow.options.run import RunOptions
from churnflow.schema import personal
from churnflow.schema.levels import pseudonym
from churnflow.tasks import choose_task
from churnflow.tracking.pyfunc import save_pyfunc
from churnflow.training.train import train_model
from scripts.write_model_fixture import model_of_every_kind, subscribers, typed
from tests.tables import churners, dataset

ILLNESSES = [f"Illness {letter}" for letter in "ABCDEFGH"]

LEARNERS = [
    MultinomialLogit(ranks=True),
    RandomForest(3, random_state=0),
    Boosting(n_estimators=20, early_stopping=False),
    RandomNB(3),
]


def planted(rows=400):
    frame, random = churners(rows).astype({"tenure": object}), np.random.default_rng(1)
    frame["salary"] = (random.lognormal(10, 0.5, rows) + 9000 * (frame.churn == "Yes")).round(2)
    frame.loc[::80, "salary"] += random.integers(900_000, 5_000_000, rows // 80)
    frame["note"] = [*ILLNESSES, *[None] * (rows - len(ILLNESSES))]
    frame.loc[9, "tenure"] = "ask Xanthe"
    return frame.assign(churn=frame.pop("churn"))


@pytest.fixture(scope="module")
def model():
    return model_of_every_kind(planted(), LEARNERS)


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fresh") / "model"
    save_pyfunc(model, folder)
    return folder


def contents(folder):
    """The description's text, and the arrays. NumPy refuses to load a pickled one."""
    with np.load(next(folder.rglob("arrays.npz")), allow_pickle=False) as arrays:
        return next(folder.rglob("model.json")).read_text(), list(arrays.values())


def figures(text, arrays):
    written = np.array(re.findall(r"\d+\.?\d*(?:e[-+]\d+)?", text), float)
    return np.concatenate([written, *(array.ravel().astype(float) for array in arrays)])


def confirmed(secrets, among):
    return [secret for secret in secrets if np.isclose(among, secret, rtol=0, atol=1e-4).any()]


def test_a_lifetime_model_holds_nobodys_duration_or_fee(tmp_path):
    frame, random = subscribers(600), np.random.default_rng(0)
    frame["months"] = 100 * frame["months"] + random.uniform(0.1, 0.9, len(frame))
    frame["monthly_fee"] = random.lognormal(10, 0.5, len(frame))
    options = RunOptions(data="table", trials=0)
    split = holdout_split(typed(frame), None, 0)
    train_model(choose_task(split.train), split, options, Resources()).model.save(tmp_path)
    secrets = [*frame["months"], *frame["monthly_fee"]]
    assert len(confirmed(secrets, figures(*contents(tmp_path)))) <= 1  # one may match by chance


def test_it_holds_no_pickle(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    data = {path.name for path in files if folder / "code" not in path.parents}
    environment = {"conda.yaml", "python_env.yaml", "requirements.txt"}
    assert data == {"MLmodel", "served.py", "model.json", "arrays.npz", *environment}
    assert not [path for path in files if path.read_bytes().startswith(b"\x80")]
    text, arrays = contents(folder)
    assert json.loads(text)["ensemble"]["members"]
    assert {array.dtype.kind for array in arrays} <= set("biuf")


def test_no_id_or_rare_text_can_be_confirmed(folder):
    text, arrays = contents(folder)
    stored = text.encode() + b"".join(array.tobytes() for array in arrays)
    assert not [id for id in hash_texts(planted()["id"]) if id.tobytes() in stored]
    for secret in *ILLNESSES, "ask Xanthe":
        assert secret.lower() not in text.lower()
        assert pseudonym(secret) not in text


def test_no_salary_is_stored_nor_follows_from_the_next_one(folder):
    salaries, stored = np.sort(planted()["salary"]), figures(*contents(folder))
    secrets = np.r_[salaries, (salaries[1:] + salaries[:-1]) / 2].round(3)
    with_cents = secrets[secrets * 8 % 1 > 0]  # a rounded figure may equal the others by chance
    assert confirmed(with_cents, stored) == []


def test_nor_by_boosted_uplift():
    frame = planted()
    y, arm = (frame["churn"] == "Yes").astype(int), frame.index % 2
    state = BoostedUplift(n_estimators=4).fit(frame[["salary"]], y, arm).to_state()
    assert confirmed(frame["salary"], figures(str(state), [])) == []


def test_a_profile_counts_customers_and_not_their_rows():
    salaries = np.r_[np.full(40, 1999.95), np.linspace(3000.01, 9000.03, 59), 987654.25]
    customers = np.arange(100).repeat(12)
    profile = ColumnProfile.of(pd.Series(salaries[customers]), customers=customers)
    assert confirmed(salaries, profile.edges) == [1999.95] * 40
    assert profile.edges[-1] < 9000
    assert profile.counts.sum() == 1200


def test_customers_with_rare_values_are_scored_as_in_training_and_are_no_drift(model):
    raw = RawTable.from_frame(planted())
    pooled = dataset_like(raw, model.schema, FileOptions()).X
    assert model.predict(planted())["probability"].tolist() == list(model.ensemble.scores(pooled))
    drift = DriftDetector(model.profiles)
    drift.see(model.schema.features_of(raw))
    assert drift.warnings() == []
    drift.see(model.schema.features_of(RawTable.from_frame(planted().assign(note="moved"))))
    assert "'moved'" in " ".join(drift.warnings())


def test_refitting_on_a_test_file_keeps_its_rare_values_out():
    train = dataset(churners(300))
    later = RawTable.from_frame(churners(50, first_id=300).replace({"yearly": "see Wystan"}))
    both = train.followed_by(dataset_like(later, train.schema, FileOptions()))
    assert set(both.X["contract"]) == {"monthly", "yearly", "None", "(rare)"}


@pytest.mark.integration
def test_a_model_of_format_3_forgets_its_rare_values_when_stored_anew(monkeypatch, tmp_path):
    def hashed(levels, cells, customers):
        return tuple(pseudonym(level) if level in ILLNESSES else level for level in levels)

    frame = planted().drop(columns="id")
    with monkeypatch.context() as patch:
        patch.setattr(personal, "shared_levels", hashed)
        old = replace(model_of_every_kind(frame, LEARNERS), format_version=3)
    assert pseudonym(ILLNESSES[0]) in old.schema.columns[-1].levels
    before = old.predict(frame)["probability"]

    old.save(tmp_path)
    old.fingerprints.save_hashes(tmp_path / "hashes.npz")
    new, (text, _) = Model.load(tmp_path), contents(tmp_path)
    assert not [illness for illness in ILLNESSES if pseudonym(illness) in text]
    assert old.predict(frame)["probability"].equals(before)
    assert new.predict(frame)["probability"][8:].equals(before[8:])

    raw, whole = RawTable.from_frame(frame), new.fingerprints.with_hashes(tmp_path / "hashes.npz")
    seen = seen_rows(old.fingerprints, dataset_like(raw, old.schema, FileOptions()))
    still_seen = seen_rows(whole, dataset_like(raw, new.schema, FileOptions()))
    assert still_seen[:8].all()
    assert still_seen[8:].tolist() == seen[8:].tolist()
