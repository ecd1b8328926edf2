from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from threadpoolctl import threadpool_info

from churnflow.errors import StorageError
from churnflow.evaluation.cache import PredictionCache
from churnflow.evaluation.candidates import Candidate, FoldResult
from churnflow.evaluation.folds import cross_validation
from churnflow.evaluation.runner import Resources
from churnflow.learners import MultinomialLogit, RandomForest
from churnflow.learners.boosting import Boosting
from churnflow.learners.linear import lbfgs
from churnflow.progress import Progress
from churnflow.tasks import CHURN
from tests.tables import churners, dataset

DATA = dataset(churners(400))
FOLDS = cross_validation(DATA, 2, 2, seed=0)
LR, RF = Candidate("LR", MultinomialLogit()), Candidate("RF", RandomForest(10, random_state=None))


class Counter(Progress):
    computed = 0

    def advance(self, steps, *, reused=False):
        self.computed += 0 if reused else steps


class Spy(ClassifierMixin, BaseEstimator):
    """Scores a row 1 if it was trained on it, plus the number of native threads beyond one."""

    def fit(self, X, y):
        self.seen_ = X.index
        return self

    def decision_function(self, X):
        return X.index.isin(self.seen_) + max(p["num_threads"] for p in threadpool_info()) - 1


def predict(candidates, data=DATA, seed=0, **resources):
    with Resources(**resources).runner(CHURN, data, seed) as runner:
        return runner.predict(candidates, FOLDS)


def fits_needed(cache, candidates=(LR, RF), **changes):
    counter = Counter()
    predict(candidates, cache=cache, progress=counter, **changes)
    return counter.computed


def test_numbers_depend_on_neither_the_workers_nor_the_other_candidates():
    boosting = Candidate("GBM", Boosting(n_estimators=30, random_state=None))
    one = predict([LR, RF, boosting], jobs=1)
    two = predict([boosting, RF, LR], jobs=2)[::-1]
    for first, second in zip(one, two, strict=True):
        np.testing.assert_array_equal(first.by_row(), second.by_row())
    np.testing.assert_array_equal(predict([RF], jobs=8)[0].by_row(), one[1].by_row())
    assert not np.array_equal(predict([RF], seed=1)[0].by_row(), one[1].by_row())


def test_a_task_never_sees_its_test_rows_and_has_one_native_thread():
    assert (predict([Candidate("spy", Spy())], jobs=2)[0].by_row() == 0).all()


def test_a_failure_is_reported_and_the_others_go_on():
    broken, fine = predict([Candidate("broken", RandomForest(max_features=999)), LR])
    assert "max_features" in broken.failure
    assert not broken.results
    assert fine.failure is None


def test_the_cache_answers_for_the_same_data_seed_and_candidate_only(tmp_path):
    cache = PredictionCache(tmp_path, 1e9)
    assert fits_needed(cache) == 8
    assert fits_needed(cache) == 0
    np.testing.assert_array_equal(predict([RF], cache=cache)[0].by_row(), predict([RF])[0].by_row())
    assert fits_needed(cache, [Candidate("renamed", MultinomialLogit())]) == 0
    assert fits_needed(cache, [Candidate("LR", MultinomialLogit(ridge=2))]) == 4
    assert fits_needed(cache, seed=1) == 8
    frame = churners(400)
    frame.loc[399, "spend"] += 1
    assert fits_needed(cache, data=dataset(frame)) == 8


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.99])
def test_a_truncated_entry_is_computed_again(tmp_path, kept):
    cache = PredictionCache(tmp_path, 1e9)
    fits_needed(cache)
    entry = next(tmp_path.iterdir())
    entry.write_bytes(entry.read_bytes()[: int(kept * entry.stat().st_size)])
    assert fits_needed(cache) == 1
    assert fits_needed(cache) == 0


def test_an_entry_with_a_hole_from_a_power_cut_is_never_believed(tmp_path):
    cache = PredictionCache(tmp_path, 1e9)
    scores = np.random.default_rng(0).random(500)
    cache.put("key", FoldResult(scores, 1.0))
    (entry,) = tmp_path.iterdir()
    whole = entry.read_bytes()
    for start in range(0, len(whole) - 64, 32):
        entry.write_bytes(whole[:start] + bytes(64) + whole[start + 64 :])
        found = cache.get("key")
        assert found is None or np.array_equal(found.scores, scores)


def test_the_cache_keeps_to_its_cap_and_spares_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    cache = PredictionCache(tmp_path, 10_000)
    fits_needed(cache, [LR])
    fits_needed(cache, [RF])
    assert 0 < sum(path.stat().st_size for path in tmp_path.glob("*.outcome")) <= 10_000
    assert fits_needed(cache, [RF]) == 0
    assert (tmp_path / "notes.txt").exists()


def test_a_cache_that_cannot_be_written_says_what_to_do(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StorageError, match="set CHURNFLOW_CACHE"):
        fits_needed(PredictionCache(tmp_path / "file" / "cache", 1e9))


def test_a_fit_is_told_its_own_rows_groups():
    class GroupSpy(Spy):
        def fit(self, X, y, groups=None):
            np.testing.assert_array_equal(groups, X.index // 4)
            return super().fit(X, y)

    panel = replace(DATA, groups=np.arange(len(DATA)) // 4)
    (predictions,) = predict([Candidate("spy", GroupSpy())], panel)
    assert predictions.failure is None


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_a_fit_that_does_not_converge_says_so_once_and_again_from_the_cache(tmp_path, monkeypatch):
    resources = {"cache": PredictionCache(tmp_path, 1e9), "jobs": 2}
    with monkeypatch.context() as patch:
        patch.setattr(lbfgs, "MAX_STEPS", 1)
        logit, forest = predict([LR, RF], **resources)
    (warning,) = logit.warnings
    assert warning.startswith("LR: The logit did not converge")
    assert forest.warnings == []
    assert predict([LR], **resources)[0].warnings == [warning]
