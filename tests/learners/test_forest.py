import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from churnflow.errors import InputError
from churnflow.learners.forest import Binner, RandomForest
from churnflow.learners.kinds import restored
from churnflow.metrics import wpcc
from churnflow.model.formats import upgraded_fold


def customers(rows=1200, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 5))).add_prefix("x")
    X["plan"] = random.choice(list("abcde"), rows)
    X["paperless"] = random.choice(["no", "yes"], rows)
    risk = 1.5 * X["x0"] + 2 * X["plan"].isin(["b", "d"]) - 2.5
    y = (risk + random.logistic(size=rows) > 0).to_numpy(int)
    X.loc[random.random(rows) < 0.1, ["x1", "plan"]] = np.nan
    return X, y


def auc_of(forest, X, y):
    return roc_auc_score(y, forest.predict_proba(X)[:, 1])


def test_is_as_accurate_as_scikit_learn():
    (X, y), (X_new, y_new) = customers(), customers(4000, seed=1)
    ours = auc_of(RandomForest(100).fit(X, y), X_new, y_new)
    peer = RandomForestClassifier(100, max_features=4, random_state=0).fit(pd.get_dummies(X), y)
    assert ours > auc_of(peer, pd.get_dummies(X_new), y_new) - 0.01


def test_threads_and_batches_do_not_change_the_results():
    X, y = customers()
    one, three = (
        RandomForest(20, min_samples_leaf=3, n_jobs=jobs, oob_score=True).fit(X, y)
        for jobs in (1, 3)
    )
    expected = one.predict_proba(X)
    np.testing.assert_array_equal(three.predict_proba(X), expected)
    np.testing.assert_array_equal(three.oob_decision_function_, one.oob_decision_function_)
    np.testing.assert_array_equal(three.permutation_drops(X, y), one.permutation_drops(X, y))
    np.testing.assert_array_equal(one.predict_proba(X[7:8]), expected[7:8])
    many = np.arange(70_000) % len(X)
    np.testing.assert_array_equal(one.predict_proba(X.take(many)), expected[many])


def test_a_binned_table_gives_the_same_forest():
    X, y = customers()
    binned = Binner().fit_transform(X)
    expected = RandomForest(10).fit(X, y).predict_proba(X)
    forest = pickle.loads(pickle.dumps(RandomForest(10).fit(binned, y)))
    assert binned.shape == X.shape
    np.testing.assert_array_equal(forest.predict_proba(X), expected)
    np.testing.assert_array_equal(forest.predict_proba(binned.take([5, 2])), expected[[5, 2]])
    with pytest.raises(InputError, match="same fitted Binner"):
        forest.predict_proba(Binner().fit_transform(X[:100]))


def test_a_frequent_value_leaves_the_bins_to_the_others():
    amounts = np.concatenate([np.zeros(90_000), np.arange(1, 10_001)])[:, np.newaxis]
    sizes = np.bincount(Binner().fit_transform(amounts).codes[0])
    assert len(sizes) == 256
    assert sizes[1] == 90_000
    assert set(sizes[2:]) <= {39, 40}


def test_bins_keep_neighbouring_and_extreme_values_apart():
    values = np.array([-1e308, 0, 1, np.nextafter(1, 2), np.nextafter(1, 2) + 2e-16, 1e308])
    assert Binner().fit_transform(values[:, np.newaxis]).codes.tolist() == [[1, 2, 3, 4, 5, 6]]


def test_learns_that_missing_is_informative():
    random = np.random.default_rng(0)
    y = random.integers(2, size=400)
    X = np.where(y, np.nan, random.normal(size=400))[:, np.newaxis]
    forest = RandomForest(5).fit(X, y)
    assert forest.predict_proba([[np.nan], [-9.0], [9.0]])[:, 1].tolist() == [1, 0, 0]


def test_many_levels_are_learned_but_not_overfitted():
    random = np.random.default_rng(0)
    signal, area = random.normal(size=8000), random.integers(400, size=8000)
    noise, effects = random.integers(3000, size=8000), 1.5 * random.normal(size=400)
    y = signal + effects[area] + random.logistic(size=8000) > 0
    X = pd.DataFrame(random.normal(size=(8000, 4))).add_prefix("x")
    X = X.assign(signal=signal, area=area.astype(str), noise=noise.astype(str))

    def aucs(table):
        forest = RandomForest(60, oob_score=True).fit(table[:4000], y[:4000])
        out_of_bag = roc_auc_score(y[:4000], forest.oob_decision_function_[:, 1])
        return auc_of(forest, table[4000:], y[4000:]), out_of_bag

    tested, out_of_bag = aucs(X)
    assert tested > aucs(X.drop(columns="noise"))[0] - 0.01
    assert tested > aucs(X.drop(columns="area"))[0] + 0.08
    assert out_of_bag == pytest.approx(tested, abs=0.025)


def test_unseen_levels_give_probabilities():
    X, y = customers()
    new = X[:9].assign(plan="z", paperless="maybe", x0=np.nan)
    np.testing.assert_allclose(RandomForest(10).fit(X, y).predict_proba(new).sum(axis=1), 1)


def test_a_hundred_classes_keep_their_columns():
    y = np.append(np.arange(1000) % 99, 99)
    X = y[:, np.newaxis]
    probabilities = RandomForest(30).fit(X, y).predict_proba(X)
    assert probabilities.shape == (1001, 100)
    assert np.mean(probabilities.argmax(axis=1) == y) > 0.99


@pytest.mark.parametrize(("weights", "share"), [(None, 0.1), ("balanced", 0.5), ({1: 3}, 0.25)])
def test_weights_count_in_the_votes(weights, share):
    X, y = np.zeros((2000, 1)), np.arange(2000) % 10 == 0
    forest = RandomForest(50, class_weight=weights).fit(X, y)
    assert forest.predict_proba(X[:1])[0, 1] == pytest.approx(share, abs=0.01)


def test_a_tree_counts_by_the_mean_weight_in_its_leaf():
    X, y = customers(300)
    weights = np.array([1, 4])
    forest = RandomForest(1, class_weight={1: 4}, min_samples_leaf=5)
    forest.set_params(random_state=np.random.RandomState(0))
    votes = np.zeros((300, 2))
    for _ in range(9):
        weighted_shares = forest.fit(X, y).predict_proba(X)
        mean_weight = 1 / (weighted_shares / weights).sum(axis=1, keepdims=True)
        votes += weighted_shares * mean_weight
    whole = forest.set_params(n_estimators=9, random_state=0).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(whole, votes / votes.sum(axis=1, keepdims=True))


def test_weights_help_the_rare_classes_though_leaves_are_pure():
    random = np.random.default_rng(0)
    y = random.choice(5, 3000, p=[0.5, 0.25, 0.12, 0.08, 0.05])
    X = random.normal(size=(3000, 5)) + 0.8 * np.eye(5)[y]

    def tested_and_out_of_bag(weights):
        forest = RandomForest(60, class_weight=weights, oob_score=True).fit(X[:1500], y[:1500])
        out_of_bag = forest.oob_decision_function_.argmax(axis=1)
        return np.array([wpcc(y[1500:], forest.predict(X[1500:])), wpcc(y[:1500], out_of_bag)])

    assert (tested_and_out_of_bag("balanced") > tested_and_out_of_bag(None) + 0.05).all()


@pytest.mark.parametrize("class_weight", [None, "balanced", "oob"])
@pytest.mark.parametrize("groups", [np.arange(400), np.arange(400) % 70], ids=["rows", "groups"])
@pytest.mark.parametrize("values", [[0, 7], [0, 0.5, 3]], ids=["equal", "unequal"])
def test_a_row_of_weight_zero_is_absent(class_weight, groups, values):
    X, y = customers(400)
    weights = np.random.default_rng(0).choice(values, 400)
    used = weights > 0
    forest = RandomForest(10, class_weight=class_weight, oob_score=True)
    expected = forest.fit(
        X[used], y[used], groups[used], sample_weight=weights[used]
    ).predict_proba(X)
    out_of_bag, drops = forest.oob_decision_function_, forest.permutation_drops(X[used], y[used])
    forest.fit(X, y, groups, sample_weight=weights)
    np.testing.assert_array_equal(forest.predict_proba(X), expected)
    np.testing.assert_array_equal(forest.permutation_drops(X, y), drops)
    np.testing.assert_array_equal(forest.oob_decision_function_[used], out_of_bag)
    np.testing.assert_array_equal(forest.oob_decision_function_[~used], expected[~used])


def test_a_single_group_with_weight_counts_as_no_groups():
    X, y = customers(200)
    used = np.arange(200) < 100
    expected = RandomForest(5).fit(X[used], y[used]).predict_proba(X)
    forest = RandomForest(5).fit(X, y, used, sample_weight=used)
    np.testing.assert_array_equal(forest.predict_proba(X), expected)


def test_unequal_weights_within_a_group_keep_it_whole():
    X, y = customers(300)
    groups, weights = np.arange(300) % 50, np.random.default_rng(0).lognormal(0, 2, 300)
    forest = RandomForest(1, oob_score=True).fit(X, y, groups, sample_weight=weights)
    out_of_bag = pd.Series(forest.oob_decision_function_[:, 0]).notna()
    assert set(out_of_bag.groupby(groups).mean()) == {0, 1}


@pytest.mark.parametrize("light", [1e-300, 1e-12, 1])
def test_one_row_may_outweigh_all_others(light):
    X, y = customers(300)
    weights = np.append(1e30, np.full(299, light))
    one, two = (
        RandomForest(20, n_jobs=jobs).fit(X, y, sample_weight=weights).predict_proba(X)
        for jobs in (1, 2)
    )
    np.testing.assert_array_equal(one, two)
    np.testing.assert_allclose(one.sum(axis=1), 1)
    assert (one[:, y[0]] > 0.4).all()


def test_equal_sample_weights_change_nothing():
    X, y = customers(300)
    forest = RandomForest(10, class_weight="balanced", min_weight_fraction_leaf=0.02)
    expected = forest.fit(X, y).predict_proba(X)
    forest.fit(X, y, sample_weight=np.full(300, 1e300))
    np.testing.assert_array_equal(forest.predict_proba(X), expected)


@pytest.mark.parametrize(
    ("weight", "class_weight", "share"),
    [
        (0, None, 0),
        (0, "balanced", 0),
        (11, None, 0.1),
        (297, None, 0.75),  # 75 draws a row, which is more than one entry holds
        (11, {1: 9}, 0.5),
        (11, "balanced", 0.5),
    ],
)
def test_sample_weights_on_one_class_move_its_probability(weight, class_weight, share):
    X, y = np.zeros((4000, 1)), np.arange(4000) % 100 == 0
    forest = RandomForest(100, class_weight=class_weight)
    forest.fit(X, y, sample_weight=np.where(y, weight, 1))
    assert forest.predict_proba(X[:1])[0, 1] == pytest.approx(share, abs=0.015)


def test_sample_weights_choose_the_splits_as_in_scikit_learn():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    heavy = np.arange(1000) < 300
    y, weights = np.where(heavy, X[:, 0], X[:, 1]) > 0, np.where(heavy, 20, 1)
    ours, peer = (
        kind(50, max_features=2, min_weight_fraction_leaf=0.3, random_state=0)
        .fit(X, y, sample_weight=weights)
        .predict_proba([[1, -1], [-1, 1]])
        for kind in (RandomForest, RandomForestClassifier)
    )
    assert ours[0, 1] > 0.9
    np.testing.assert_allclose(ours, peer, atol=0.03)


def test_sample_weights_leak_nothing_into_the_out_of_bag_votes():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1000, 3)), random.integers(2, size=1000)
    forest = RandomForest(40, oob_score=True).fit(X, y, sample_weight=random.lognormal(0, 2, 1000))
    assert roc_auc_score(y, forest.oob_decision_function_[:, 1]) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("weights", [[1, 1], [1, -1, 1], [1, np.nan, 1], [0, 0, 0], list("abc"), 2])
def test_bad_sample_weights_are_refused(weights):
    with pytest.raises(InputError, match="sample_weight"):
        RandomForest(1).fit(np.eye(3), [0, 1, 0], sample_weight=weights)


def test_a_forest_of_an_older_format_gives_each_tree_an_equal_vote():
    X, y = customers(300)
    state = RandomForest(8, class_weight="balanced").fit(X, y).to_state()
    del state["vote_weights"]
    forest = restored(upgraded_fold({"kind": "forest", "learner": state}))
    trees_for_churn = 8 * forest.predict_proba(X)[:, 1]
    assert set(trees_for_churn) == set(range(9))


def test_oob_weights_are_the_best_of_their_grid():
    X, y = customers(500)

    def out_of_bag_auc(weights):
        forest = RandomForest(40, class_weight=weights, oob_score=True).fit(X, y)
        return roc_auc_score(y, forest.oob_decision_function_[:, 1])

    assert out_of_bag_auc("oob") >= max(out_of_bag_auc(None), out_of_bag_auc("balanced"))


def test_a_row_in_every_bag_has_no_out_of_bag_vote():
    forest = RandomForest(1, oob_score=True).fit(*customers())
    assert np.isnan(forest.oob_decision_function_[:, 0]).mean() == pytest.approx(0.632, abs=0.03)


def test_importance_finds_the_planted_features():
    X, y = customers()
    X["constant"] = 1.0
    forest = RandomForest(60).fit(X, y)
    drops = pd.DataFrame(forest.permutation_drops(X, y), columns=X.columns)
    assert len(drops) == 60
    assert drops.mean().nlargest(2).index.tolist() == ["x0", "plan"]
    assert (drops["constant"] == 0).all()
    with pytest.raises(InputError, match="given to fit"):
        forest.permutation_drops(X[:50], y[:50])


def test_permuting_the_only_feature_drops_to_random_guessing():
    y = np.arange(2000) % 4
    X = y[:, np.newaxis]
    drops = RandomForest(30).fit(X, y).permutation_drops(X, y)
    assert drops.mean() == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize(("setting", "count"), [(None, 8), ("sqrt", 8), (0.5, 37), (74, 74)])
def test_max_features(setting, count):
    forest = RandomForest(1, setting).fit(np.eye(4, 74), [0, 1, 0, 1])
    assert forest.max_features_ == count


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_estimators", 0),
        ("max_features", 8),
        ("max_features", 1.5),
        ("max_features", "log"),
        ("min_samples_leaf", 0.5),
        ("min_weight_fraction_leaf", 0.6),
        ("class_weight", "even"),
        ("class_weight", {1: -1}),
        ("class_weight", {"yes": 2}),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(InputError, match=name):
        RandomForest(**{name: value}).fit(*customers(50))


def test_a_stored_forest_predicts_the_same():
    X, y = customers()
    forest = RandomForest(10, class_weight="balanced", min_samples_leaf=4).fit(X, y)
    restored = RandomForest.from_state(forest.to_state())
    np.testing.assert_array_equal(restored.predict_proba(X), forest.predict_proba(X))


def test_a_stored_forest_whose_nodes_share_children_is_refused():
    state = RandomForest(1).fit(*customers(200)).to_state()
    second, third = np.flatnonzero(state["node_features"] >= 0)[1:3]
    state["node_links"][second] = state["node_links"][third]
    with pytest.raises(InputError, match="no parent, or several"):
        RandomForest.from_state(state)


@pytest.mark.parametrize(
    ("key", "damage"),
    [
        ("node_links", np.zeros_like),
        ("node_links", lambda links: links + 10_000),
        ("node_links", lambda links: links.astype(float)),
        ("node_features", lambda features: np.where(features < 0, features, features + 7)),
        ("node_cuts", lambda cuts: cuts[1:]),
        ("tree_sizes", lambda sizes: sizes + 1),
        ("ballot_starts", np.flip),
        ("ballot_classes", lambda classes: classes + 1),
        ("ballot_shares", lambda shares: shares * np.nan),
        ("level_ranks", lambda ranks: ranks[:, 1:]),
        ("bin_edges", lambda edges: edges[1:]),
        ("bin_edges", np.zeros_like),
        ("vote_weights", np.zeros_like),
        ("vote_weights", lambda weights: weights[1:]),
    ],
)
def test_a_damaged_forest_is_refused(key, damage):
    state = RandomForest(3, min_samples_leaf=4).fit(*customers(200)).to_state()
    with pytest.raises(InputError, match="damaged"):
        RandomForest.from_state(state | {key: damage(state[key])})
