import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernos
from kernos.ensemble import RandomForestClassifier, RandomForestRegressor

STORED = Path(__file__).parents[1] / "stored"
# scikit-learn's own forests fail it for the same reason.
CANNOT_APPLY = {"check_sample_weight_equivalence_on_dense_data": "the bootstrap draws rows"}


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
    with pytest.raises(kernos.DataError, match="format 2"):
        kind.__new__(kind).__setstate__((2, *state[1:]))
    with pytest.raises(kernos.DataError):
        kind.__new__(kind).__setstate__((*state[:2], 1, *state[3:]))
    for cut in ((), state[:3], (*state[:6], state[6][:-1])):
        with pytest.raises(kernos.DataError, match=r"pickle is (empty|cut short)"):
            kind.__new__(kind).__setstate__(cut)


def test_a_warm_start_gives_the_forest_of_one_fit(xp, table, tmp_path):
    x, y = map(xp, table)
    whole = RandomForestClassifier(9, random_state=4, oob_score=True).fit(x, y)
    forest = RandomForestClassifier(4, random_state=4, oob_score=True, warm_start=True).fit(x, y)
    counts = []
    forest.set_params(n_estimators=9, random_state=None).fit(x, y, progress=counts.append)
    assert counts[0] > 4 and counts[-1] == 9
    assert forest.oob_score_ == whole.oob_score_
    with pytest.warns(UserWarning, match="no tree is grown"):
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
