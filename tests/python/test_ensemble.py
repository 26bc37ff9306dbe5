import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import balanced_accuracy_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernos
from kernos.ensemble import RandomForestClassifier, RandomForestRegressor

pytestmark = pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")

STORED = Path(__file__).parents[1] / "stored"
# scikit-learn's own forests fail them for the same reason.
CANNOT_APPLY = {
    f"check_sample_weight_equivalence_on_{kind}_data": "the bootstrap draws rows"
    for kind in ("dense", "sparse")
}


@parametrize_with_checks(
    [RandomForestClassifier(10), RandomForestRegressor(10)],
    expected_failed_checks=lambda _: CANNOT_APPLY,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture
def table(random):
    x = random.random((400, 3))
    return x, np.where(x[:, 1] > 0.5, 7, 3)


def test_a_forest_is_the_same_wherever_it_grows(xp, table):
    x, y = table
    options = {"n_estimators": 9, "random_state": 4, "oob_score": True, "class_weight": {7: 2}}
    here = RandomForestClassifier(**options).fit(x, y)
    there = pickle.loads(pickle.dumps(RandomForestClassifier(**options).fit(xp(x), xp(y))))
    assert there.oob_score_ == here.oob_score_ > 0.95
    assert there.feature_importances_.argmax() == 1
    assert_array_equal(xp.host(there.predict(xp(x))), y)
    assert_array_equal(xp.host(there.predict_proba(xp(x))), here.predict_proba(x))
    assert_array_equal(xp.host(there.apply(xp(x))), here.apply(x))
    numbers = RandomForestRegressor(5, min_samples_leaf=0.01, max_samples=0.5).fit(xp(x), x[:, 0])
    assert np.abs(xp.host(numbers.predict(xp(x))) - x[:, 0]).max() < 0.1


@pytest.mark.parametrize(
    ("name", "value"), [("max_features", "half"), ("criterion", "poisson"), ("n_estimators", 0)]
)
def test_a_bad_parameter_is_named(table, name, value):
    with pytest.raises((TypeError, kernos.OptionError), match=name):
        RandomForestClassifier(**{name: value}).fit(*table)


def test_a_pickle_of_format_1_still_predicts_and_a_later_one_is_refused():
    stored = (STORED / "forest-1.pickle").read_bytes()
    # scikit-learn warns of its own version.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        forest = pickle.loads(stored)
    assert forest.predict([[0, 0], [0, 1]]).tolist() == ["same", "other"]
    kind, state = type(forest._forest), forest._forest.__getstate__()
    with pytest.raises(kernos.DataError, match="format 3"):
        kind.__new__(kind).__setstate__((3, *state[1:]))
    with pytest.raises(kernos.DataError):
        kind.__new__(kind).__setstate__((*state[:2], 1, *state[3:]))
    for cut in ((), state[:3], (*state[:6], state[6][:-1], *state[7:])):
        with pytest.raises(kernos.DataError, match=r"pickle is (empty|cut short)"):
            kind.__new__(kind).__setstate__(cut)


def test_a_pickle_of_format_2_still_has_its_sets_outputs_and_quantiles():
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        forest = pickle.loads((STORED / "forest-2.pickle").read_bytes())
    x = np.array([["blue", 1], ["green", 1], ["green", 9]], object)
    assert forest.predict(x).tolist() == [[2, 10], [8, 20], [8, 50]]
    assert forest.predict_quantiles(x, [0, 1])[0].tolist() == [[1, 3], [10, 10]]


def test_a_warm_start_gives_the_forest_of_one_fit(xp, table, tmp_path):
    x, y = map(xp, table)
    whole = RandomForestClassifier(9, random_state=4, oob_score=True).fit(x, y)
    forest = RandomForestClassifier(4, random_state=4, oob_score=True, warm_start=True).fit(x, y)
    counts = []
    forest.set_params(n_estimators=9, random_state=None).fit(x, y, progress=counts.append)
    assert counts[0] > 4 and counts[-1] == 9
    assert forest.oob_score_ == whole.oob_score_
    with pytest.warns(UserWarning, match="does not fit new trees"):
        forest.fit(x, y)
    with pytest.raises(kernos.OptionError, match="at least the 9 trees"):
        forest.set_params(n_estimators=8).fit(x, y)
    with pytest.raises(kernos.DataError, match="warm_start needs"):
        forest.set_params(n_estimators=12).fit(x, y + 1)
    assert_array_equal(xp.host(forest.apply(x)), xp.host(whole.apply(x)))


def test_progress_may_call_kernos_or_end_the_fit(table):
    x, _ = table
    forest, seen = RandomForestRegressor(3, random_state=0).fit(x, x.sum(1)), []
    forest.permutation_importance(
        *table, progress=lambda done: seen.append((done, kernos.label([1, 0, 1]).max()))
    )
    assert seen == [(1, 2), (2, 2), (3, 2)]
    with pytest.raises(ZeroDivisionError):
        forest.fit(*table, progress=lambda trees: trees / 0)
    with pytest.raises(TypeError, match="progress"):
        forest.fit(*table, progress=True)


ONE_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": None, "random_state": 0}
LIMITS = [
    {"max_leaf_nodes": 7},
    {"ccp_alpha": 0.002},
    {"min_impurity_decrease": 0.002},
    {"min_weight_fraction_leaf": 0.1},
]
PAIRS = {
    "classes": (RandomForestClassifier, sklearn.ensemble.RandomForestClassifier),
    "numbers": (RandomForestRegressor, sklearn.ensemble.RandomForestRegressor),
}


def problem(random, kind, outputs=1):
    """With weights, so that no two splits of a large node tie. scikit-learn adds them exactly."""
    x = random.random((300, 3)).astype("f4")
    y = np.squeeze(x @ random.random((3, outputs)) + random.random((300, outputs)))
    return x, (y > y.mean(0)) if kind == "classes" else y, random.integers(512, 1536, 300) / 1024


def means_of(forest, x):
    return np.array(getattr(forest, "predict_proba", forest.predict)(x))


@pytest.mark.parametrize(
    ("kind", "outputs", "options"),
    [
        *((kind, outputs, limit) for kind in PAIRS for outputs in (1, 3) for limit in LIMITS),
        *((kind, 1, {"monotonic_cst": [1, 0, -1]}) for kind in PAIRS),
        *(("classes", n, {"criterion": "log_loss", "ccp_alpha": 0.02}) for n in (1, 3)),
        *(("numbers", n, {"criterion": "poisson", "ccp_alpha": 0.001}) for n in (1, 3)),
        ("classes", 2, {"class_weight": [{False: 1, True: 3}, {False: 2, True: 1}]}),
    ],
    ids=str,
)
def test_a_tree_is_scikit_learns(random, kind, outputs, options):
    x, y, weights = problem(random, kind, outputs)
    options = {**ONE_TREE, "min_samples_leaf": 8, **options}
    ours = PAIRS[kind][0](splitter="exact", **options).fit(x, y, weights)
    theirs = PAIRS[kind][1](**options).fit(x, y, weights)
    assert ours[0].tree_.node_count == theirs[0].tree_.node_count > 3
    assert_allclose(means_of(ours, x), means_of(theirs, x), atol=1e-9)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    if "monotonic_cst" not in options:  # which moves the leaves that the copy's gains come from
        copy = ours.to_sklearn()
        assert_allclose(copy.feature_importances_, theirs.feature_importances_, atol=1e-6)


@pytest.mark.parametrize("kind", PAIRS)
@pytest.mark.parametrize("outputs", [1, 2])
def test_a_model_goes_to_scikit_learn_and_comes_from_it(random, kind, outputs):
    x, y, _ = problem(random, kind, outputs)
    x[random.random(x.shape) < 0.1] = np.nan
    ours = PAIRS[kind][0](5, min_samples_leaf=2).fit(x, y)
    copy, whole = ours.to_sklearn(), np.nan_to_num(x)
    assert_allclose(means_of(copy, x), means_of(ours, x), atol=1e-15)
    assert (copy.decision_path(whole)[0] != ours.decision_path(whole)[0]).nnz == 0
    assert copy[0].tree_.weighted_n_node_samples[0] == 300

    theirs = PAIRS[kind][1](5, max_leaf_nodes=40, random_state=0).fit(x, y)
    taken = pickle.loads(pickle.dumps(kernos.ensemble.from_sklearn(theirs)))
    # scikit-learn rounds a float64 before it compares it.
    edges = theirs[0].tree_.threshold
    near = edges[np.isfinite(edges), None] * (1 + np.linspace(-1e-7, 1e-7, 21))
    for rows in x, np.repeat(near.reshape(-1, 1), 3, 1):
        assert_allclose(means_of(taken, rows), means_of(theirs, rows), atol=1e-15)
    assert_allclose(taken.feature_importances_, theirs.feature_importances_)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "?"])
def test_a_sparse_table_gives_the_dense_ones_forest(random, dtype):
    x = (9 * sparse.random(300, 2000, 0.01, "csc", random_state=0)).astype(dtype)
    y = random.random(300)
    options = {"max_features": 50, "random_state": 0, "oob_importance": True}
    ours, dense = (RandomForestRegressor(3, **options).fit(t, y) for t in (x, x.toarray()))
    assert_array_equal(ours.oob_prediction_, dense.oob_prediction_)
    assert_array_equal(ours.oob_importances_, dense.oob_importances_)
    assert_array_equal(ours.apply(x), dense.apply(x.toarray()))
    assert_array_equal(ours.predict_quantiles(x, 0.3), dense.predict_quantiles(x.toarray(), 0.3))


def test_a_sparse_table_is_not_made_dense_and_may_have_its_columns_in_any_order():
    rows, columns = 100_000, 5_000_000  # 4 TB if it were
    y = np.arange(rows) % 2
    indices = np.tile([columns - 1, 7, 7], rows)
    x = sparse.csr_matrix((np.repeat(y, 3) / 2, indices, np.arange(rows + 1) * 3))
    forest = RandomForestClassifier(1).fit(x, y)
    assert_array_equal(forest.predict(x), y)
    assert_array_equal(x.indices[:3], [columns - 1, 7, 7])


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_a_tree_grows_again_from_the_rows_that_it_drew(random, kind):
    x, y = random.random((200, 6)), random.integers(0, 2, 200)
    forest = kind(4, max_features=2).fit(x, y)
    rows, tree = forest.estimators_samples_[3], forest.estimators_[3]
    again = sklearn.base.clone(tree).fit(x[rows], y[rows])
    assert_array_equal(again.tree_.threshold, tree.tree_.threshold)
    assert_array_equal(again.predict(x), tree.predict(x))
    assert type(forest.to_sklearn()[3]).__module__.startswith("sklearn.")


def test_a_forest_that_float32_would_spoil_is_not_handed_on(random, tmp_path):
    seconds = 10 * np.arange(400.0)
    x, y = np.c_[random.random(400), 1.7e9 + seconds], np.sin(seconds / 30)
    forest = RandomForestRegressor(3, random_state=0).fit(x, y)
    for hand_on in forest.to_sklearn, lambda: forest.export(tmp_path / "model.onnx"):
        with pytest.raises(kernos.DataError, match="too coarse for feature 1"):
            hand_on()
    x[:, 1] = seconds
    assert_allclose(forest.fit(x, y).to_sklearn().predict(x), forest.predict(x))


def test_pandas_categories_are_split_as_sets_and_matched_by_value(random):
    pandas = pytest.importorskip("pandas")
    level = random.integers(0, 40, 400)
    frame = pandas.DataFrame({"soil": pandas.Categorical(10 * level), "noise": random.random(400)})
    forest = RandomForestRegressor(**ONE_TREE, max_depth=1).fit(frame, level % 2)
    other = pandas.DataFrame({"soil": pandas.Categorical([30.0, 20.0], [30.0, 20.0]), "noise": 0})
    for table in other, other.astype(str), other.astype(float):
        assert forest.predict(table).tolist() == [1, 0]
    with pytest.warns(UserWarning, match="feature names"):
        assert forest.predict([[30, 0], [20, 0]]).tolist() == [1, 0]
        assert forest.predict(np.array([[30.0, 0]])).tolist() == [1]
    with pytest.raises(kernos.DataError, match="sets of levels"):
        forest.to_sklearn()
    two = pandas.DataFrame({"soil": pandas.Categorical([10, 20])})
    with pytest.raises(kernos.DataError, match="column 0 by sets"):
        RandomForestRegressor(1).fit(two, [0, 1]).to_sklearn()
    frame["soil"] = [f"s{i}" for i in level]
    with pytest.raises(ValueError, match="convert string"):
        forest.fit(frame, level % 2)
    forest.set_params(categorical_features=["soil"]).fit(frame, level % 2)
    assert_array_equal(forest.predict(frame), level % 2)


def test_out_of_bag_results_come_from_the_trees_that_did_not_draw_a_row(table):
    x, y = table
    options = {"class_weight": "balanced", "oob_importance": True, "random_state": 0}
    forest = RandomForestClassifier(4, oob_score=balanced_accuracy_score, **options)
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        forest.fit(x, y, x[:, 0])
    out = np.array([~np.isin(np.arange(400), rows) for rows in forest.estimators_samples_])
    votes = np.array([tree.predict_proba(x) for tree in forest]) * out[..., None]
    voted = out.any(0)
    shares = votes.sum(0)[voted] / out.sum(0)[voted, None]
    assert_allclose(forest.oob_decision_function_[voted], shares)
    assert np.isnan(forest.oob_decision_function_[~voted]).all()
    assert forest.oob_score_ == balanced_accuracy_score(y[voted] == 7, shares.argmax(1))
    assert forest.oob_importances_.argmax() == 1


def test_an_interval_of_quantiles_covers_what_it_says(xp, random):
    x = random.random((6000, 2))
    y = x[:, 0] + x[:, 1] * random.normal(size=6000)
    forest = RandomForestRegressor(min_samples_leaf=20, random_state=0).fit(x[:3000], y[:3000])
    low, high = xp.host(forest.predict_quantiles(xp(x[3000:]), [0.1, 0.9])).T
    assert np.mean((low <= y[3000:]) & (y[3000:] <= high)) == pytest.approx(0.8, abs=0.04)
