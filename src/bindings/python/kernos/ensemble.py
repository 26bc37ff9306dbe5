"""Random forests as scikit-learn estimators; docs/forest.md has the definition."""

import math
import numbers
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from . import _core
from ._arrays import Array, as_array, beside, empty, export, library_of, on_host

__all__ = ["RandomForestClassifier", "RandomForestRegressor"]


def _count_of(amount: Any, whole: int, rounding: Any = math.floor) -> Any:
    """A real number is a share of the whole."""
    is_share = isinstance(amount, numbers.Real) and not isinstance(amount, numbers.Integral)
    return (
        max(1, rounding(float(amount) * whole)) if is_share and 0 < float(amount) <= 1 else amount
    )


@dataclass(repr=False, eq=False)
class _Forest(BaseEstimator):  # type: ignore[misc]
    n_estimators: int = 100
    _: KW_ONLY
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    max_features: float | Literal["sqrt", "log2"] | None = "sqrt"
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool = False
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None
    splitter: Literal["binned", "exact"] = "binned"
    max_bins: int = 255

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _table(self, X: Array, reset: bool) -> Array:
        if library_of(X) is np:
            # Kernos finds infinities itself, on all threads.
            X = validate_data(self, X, reset=reset, ensure_all_finite=False)
            return as_array(X, "X")
        if X.ndim != 2:
            raise _core.DataError(f"X is {tuple(X.shape)}; expected a sample in each row")
        return as_array(validate_data(self, X, reset=reset, skip_check_array=True), "X")

    def _column(self, y: Array, dtype: Any) -> Array:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        checked = check_array(on_host(y), ensure_2d=False, dtype=dtype, input_name="y")
        return column_or_1d(checked, warn=True)

    def _grow(self, X: Array, y: Array, sample_weight: Array, **options: object) -> None:
        rows, features = X.shape
        by_rule = {None: features, "sqrt": math.isqrt(features), "log2": features.bit_length() - 1}
        if sample_weight is not None:
            weights = check_array(
                on_host(sample_weight), ensure_2d=False, dtype="f8", input_name="sample_weight"
            )
            sample_weight = beside(X, as_array(weights, "sample_weight"))
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31)
        self._forest = _core.fit_forest(
            bool(self.oob_score),
            X=export(X),
            y=export(beside(X, as_array(y, "y"))),
            sample_weight=export(sample_weight),
            n_estimators=self.n_estimators,
            criterion="entropy" if self.criterion == "log_loss" else self.criterion,
            max_depth=self.max_depth,
            min_samples_split=_count_of(
                self.min_samples_split, rows, lambda n: max(2, math.ceil(n))
            ),
            min_samples_leaf=_count_of(self.min_samples_leaf, rows, math.ceil),
            max_features=max(1, by_rule[self.max_features])
            if self.max_features in by_rule
            else _count_of(self.max_features, features),
            bootstrap=bool(self.bootstrap),
            max_samples=_count_of(self.max_samples, rows),
            random_state=seed,
            splitter=self.splitter,
            max_bins=self.max_bins,
            **options,
        )
        if self.oob_score:
            self.oob_score_ = self._forest.oob_score

    def _predict(self, X: Array, output: str, dtype: str, *width: int) -> Array:
        table = self._table(X, reset=False)
        result = empty(table, [len(table), *width], dtype)
        self._forest.predict(X=export(table), **{output: export(result)})
        return result

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_forest")

    def apply(self, X: Array) -> Array:
        """The node that each row ends in, for each tree."""
        check_is_fitted(self)
        return self._predict(X, "leaves", "int32", self._forest.trees)

    @property
    def feature_importances_(self) -> Array:
        """Each feature's share of the gain in purity."""
        check_is_fitted(self)
        return np.array(self._forest.importance())


@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestClassifier(ClassifierMixin, _Forest):  # type: ignore[misc]
    """As scikit-learn's, for one output. It fits and predicts where X is.

    `splitter` chooses between `max_bins` bins and exact splits. `n_jobs` has no effect.
    """

    class_weight: Literal["balanced"] | dict[Any, float] | None = None

    def fit(self, X: Array, y: Array, sample_weight: Array = None) -> Self:
        """Grow the forest. Ctrl-C is seen between batches of trees."""
        table, y = self._table(X, reset=True), self._column(y, None)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.n_classes_ = len(self.classes_)
        weights = None
        if self.class_weight is not None:
            weights = compute_class_weight(self.class_weight, classes=self.classes_, y=y).tolist()
        self._grow(table, codes, sample_weight, task="classification", class_weight=weights)
        return self

    def predict(self, X: Array) -> Array:
        """The most probable class of each row. Classes that are text come as a NumPy array."""
        check_is_fitted(self)
        codes = self._predict(X, "prediction", "int64")
        if self.classes_.dtype.kind not in "biuf":
            return self.classes_[on_host(codes)]
        return beside(codes, self.classes_)[codes]

    def predict_proba(self, X: Array) -> Array:
        """The mean of the trees' shares, with a column for each of `classes_`."""
        check_is_fitted(self)
        return self._predict(X, "probability", "float64", self.n_classes_)

    def predict_log_proba(self, X: Array) -> Array:
        """The logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return library_of(shares).log(shares)


@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestRegressor(RegressorMixin, _Forest):  # type: ignore[misc]
    """As scikit-learn's, for one output and the squared error. It fits and predicts where X is.

    `splitter` chooses between `max_bins` bins and exact splits. `n_jobs` has no effect.
    """

    criterion: str = "squared_error"
    max_features: float | Literal["sqrt", "log2"] | None = 1.0

    def fit(self, X: Array, y: Array, sample_weight: Array = None) -> Self:
        """Grow the forest. Ctrl-C is seen between batches of trees."""
        table = self._table(X, reset=True)
        self._grow(table, self._column(y, "f8"), sample_weight, task="regression")
        if self.oob_score:
            self.oob_prediction_ = np.array(self._forest.oob_prediction)
        return self

    def predict(self, X: Array) -> Array:
        """The mean of the trees."""
        check_is_fitted(self)
        return self._predict(X, "prediction", "float64")
