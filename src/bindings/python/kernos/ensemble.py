"""Random forests as scikit-learn estimators; docs/forest.md has the definition."""

import functools
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn import ensemble
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils.class_weight import compute_class_weight, compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted

from . import _core
from ._arrays import Array, beside, library_of, on_host
from ._forest import CRITERIA, Forest, Options, PermutationImportance, copy_fitted
from ._options import Path
from ._sklearn_trees import forest_of, from_sklearn_tree

__all__ = [
    "PermutationImportance",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "from_sklearn",
    "load",
]

ClassWeight = Literal["balanced", "balanced_subsample"] | dict[Any, float] | list[dict[Any, float]]


def _places(labels: Array, classes: Array) -> Array:
    """Of each label among the classes, or -1."""
    distinct, codes = np.unique(labels, return_inverse=True)
    places = {label: place for place, label in enumerate(classes.tolist())}
    if places.keys().isdisjoint(distinct.tolist()):
        raise _core.DataError(f"y has none of the model's classes, which are {classes}")
    return np.array([places.get(label, -1) for label in distinct.tolist()])[codes]


@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestClassifier(ClassifierMixin, Forest):  # type: ignore[misc]
    """A random forest for classes, with the parameters of scikit-learn's estimator of this name.

    It fits and predicts where X is, on the host or on a GPU. `splitter` chooses between `max_bins`
    bins and exact splits, and `categorical_features` names the columns of categories. `n_jobs` has
    no effect. The C++ reference describes each option under ForestOptions.
    """

    # Several outputs are a regression on a column of 0 and 1 for each of their classes. Its
    # squared error is their gini impurity.

    class_weight: ClassWeight | None = None

    _counterpart = ensemble.RandomForestClassifier

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _classes(self) -> list[Array]:
        return self.classes_ if isinstance(self.classes_, list) else [self.classes_]

    def _widths(self) -> list[int]:
        return [len(classes) for classes in self._classes()]

    def _mean_shape(self) -> list[int]:
        return [sum(self._widths())]

    def _apart(self, shares: Array) -> list[Array]:
        """Those of each output."""
        ends = np.cumsum(self._widths()).tolist()
        return [shares[:, begin:end] for begin, end in zip([0, *ends], ends, strict=False)]

    def _encode(self, y: Array, weights: Array) -> tuple[Array, Array, Options]:
        y = self._columns(y, None)
        check_classification_targets(y)
        found = [np.unique(column, return_inverse=True) for column in y.reshape(len(y), -1).T]
        classes = [own for own, _ in found]
        if not hasattr(self, "_forest"):
            self.classes_: Any = classes if y.ndim == 2 else classes[0]
            self.n_classes_: Any = self._widths() if y.ndim == 2 else len(classes[0])
        elif [{*own.tolist()} for own in classes] != [{*c.tolist()} for c in self._classes()]:
            raise _core.DataError(f"y has the classes {classes}; warm_start needs {self.classes_}")
        if y.ndim == 2:
            return self._targets(y), self._weights_of_outputs(y, weights), self._as_regression(y)
        by_class = self.class_weight
        if by_class is not None and not isinstance(by_class, str):
            by_class = compute_class_weight(by_class, classes=self.classes_, y=y)
        codes = self._targets(y) if hasattr(self, "_forest") else found[0][1]
        return codes, weights, {"task": "classification", "class_weight": by_class}

    def _weights_of_outputs(self, y: Array, weights: Array) -> Array:
        """The classes' weights multiply."""
        if self.class_weight is None:
            return weights
        given = np.ones(len(y)) if weights is None else weights
        if self.class_weight not in ("balanced", "balanced_subsample"):
            return given * compute_sample_weight(self.class_weight, y)
        codes = [np.unique(column, return_inverse=True)[1] for column in y.T]
        totals = np.array([np.bincount(own, given)[own] / given.sum() for own in codes]).prod(0)
        return given / np.where(totals > 0, totals, 1)

    def _as_regression(self, y: Array) -> Options:
        if self.oob_score and type_of_target(y) == "multiclass-multioutput":
            raise _core.DataError(
                "The type of target cannot be used to compute OOB estimates; "
                "expected one column of classes, or several of 0 and 1"
            )
        if self.criterion not in ("gini", "entropy", "log_loss"):
            raise _core.OptionError(f"criterion is {self.criterion!r}; expected gini or entropy")
        # The library averages an impurity over its columns, and scikit-learn over the outputs.
        unit = y.shape[1] / sum(self._widths())
        return {
            "task": "regression",
            "criterion": "squared_error" if self.criterion == "gini" else "entropy",
            "min_impurity_decrease": self.min_impurity_decrease * unit,
            "ccp_alpha": self.ccp_alpha * unit,
        }

    def _targets(self, y: Array) -> Array:
        y = self._columns(y, None)
        if not isinstance(self.classes_, list):
            return _places(y, self.classes_)
        pairs = zip(y.T, self.classes_, strict=True)
        return np.hstack([_places(own, c)[:, None] == np.arange(len(c)) for own, c in pairs])

    def _keep_out_of_bag(self, means: Array, targets: Array) -> tuple[Array, Array]:
        if targets.ndim == 1:
            self.oob_decision_function_ = means
            return targets, means.argmax(1)
        width = max(self._widths())
        truth, shares = (
            np.dstack([np.pad(own, [(0, 0), (0, width - own.shape[1])]) for own in self._apart(a)])
            for a in (targets, means)
        )
        self.oob_decision_function_ = shares
        return truth.argmax(1), shares.argmax(1)

    def _names(self) -> dict[str, Any]:
        if isinstance(self.classes_, list):
            outputs = [f"{i}={label}" for i, own in enumerate(self.classes_) for label in own]
            return {"outputs": outputs, **super()._names()}
        labels = self.classes_.tolist()
        if all(
            isinstance(c, int | float) and c == int(c) and -(2**31) <= c < 2**31 for c in labels
        ):
            return {"classes": [int(label) for label in labels], **super()._names()}
        return {"class_names": [str(label) for label in labels], **super()._names()}

    def predict(self, X: Array) -> Array:
        """The most probable class of each row. Text, and several outputs, come as a NumPy array."""
        self._require_fitted()
        if isinstance(self.classes_, list):
            pairs = zip(self.classes_, self.predict_proba(X), strict=True)
            return np.column_stack([own[on_host(shares).argmax(1)] for own, shares in pairs])
        codes = self._predict(X, "prediction", "int64")
        if self.classes_.dtype.kind not in "biuf":
            return self.classes_[on_host(codes)]
        return beside(codes, self.classes_)[codes]

    def predict_proba(self, X: Array, *, out: Array = None) -> Array:
        """The mean of the trees' shares, with a column for each of `classes_`.

        With several outputs, a list of those.
        """
        self._require_fitted()
        if isinstance(self.classes_, list):
            shares = self._predict(X, "prediction", "float64", *self._mean_shape(), out=out)
            return self._apart(shares)
        return self._predict(X, "probability", "float64", self.n_classes_, out=out)

    def predict_log_proba(self, X: Array) -> Array:
        """The logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            if isinstance(shares, list):
                return [library_of(own).log(own) for own in shares]
            return library_of(shares).log(shares)


@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestRegressor(RegressorMixin, Forest):  # type: ignore[misc]
    """A random forest for numbers, with the parameters of scikit-learn's estimator of this name.

    It lacks the criterion of absolute error. Its further parameters are those of
    `RandomForestClassifier`.
    """

    criterion: str = "squared_error"
    max_features: float | Literal["sqrt", "log2"] | None = 1.0

    _counterpart = ensemble.RandomForestRegressor

    def _widths(self) -> list[int]:
        return [1] * int(self._forest.outputs)

    def _mean_shape(self) -> list[int]:
        return [self._forest.outputs] if self._forest.outputs > 1 else []

    def _targets(self, y: Array) -> Array:
        return self._columns(y, "f8")

    def _encode(self, y: Array, weights: Array) -> tuple[Array, Array, Options]:
        targets = self._targets(y)
        if CRITERIA.get(str(self.criterion), self.criterion) not in ("squared_error", "poisson"):
            raise _core.OptionError(
                f"criterion is {self.criterion!r}; expected squared_error or poisson"
            )
        # In scikit-learn's words, which its users' programs match.
        if self.criterion == "poisson" and targets.min() < 0:
            raise _core.DataError(
                "Some value(s) of y are negative which is not allowed for Poisson regression."
            )
        if self.criterion == "poisson" and targets.max() == 0:
            raise _core.DataError(
                "Sum of y is not strictly positive which is necessary for Poisson regression."
            )
        if targets.ndim == 2 and hasattr(y, "columns"):
            self._file["outputs"] = [str(name) for name in y.columns]
        return targets, weights, {"task": "regression"}

    def _keep_out_of_bag(self, means: Array, targets: Array) -> tuple[Array, Array]:
        self.oob_prediction_ = means.reshape(targets.shape)
        return targets, self.oob_prediction_

    def predict(self, X: Array, *, out: Array = None) -> Array:
        """The mean of the trees: [rows], or [rows, outputs]."""
        self._require_fitted()
        return self._predict(X, "prediction", "float64", *self._mean_shape(), out=out)

    def predict_quantiles(self, X: Array, quantiles: Any, *, out: Array = None) -> Array:
        """Quantiles, from 0 to 1, of the targets that each row may have, along a last axis."""
        self._require_fitted()
        wanted = np.ravel(quantiles).astype(float).tolist()
        call = functools.partial(self._forest.predict_quantiles, wanted)
        shape = (*self._mean_shape(), len(wanted))
        return self._predict(X, "quantiles", "float64", *shape, out=out, call=call)


def load(path: Path) -> RandomForestClassifier | RandomForestRegressor:
    """Read a model that any interface has saved, ready to predict.

    Of its parameters, only `n_estimators` and `random_state` are the fit's.
    """
    forest, about = _core.load_forest(path)
    kind: Any = RandomForestClassifier if about["classes"] else RandomForestRegressor
    model = kind(forest.trees, random_state=forest.seed)
    model._forest, model._file, model.n_features_in_ = forest, about, about.pop("n_features")
    if about["features"]:
        model.feature_names_in_ = np.array(about["features"], object)
    if about["classes"]:
        model.classes_ = np.array(about["class_names"] or about["classes"])
        model.n_classes_ = len(model.classes_)
    return model  # type: ignore[no-any-return]


def from_sklearn(other: Any) -> RandomForestClassifier | RandomForestRegressor:
    """scikit-learn's fitted random forest or extra trees, to predict with, save or export."""
    classifiers = ensemble.RandomForestClassifier | ensemble.ExtraTreesClassifier
    regressors = ensemble.RandomForestRegressor | ensemble.ExtraTreesRegressor
    if not isinstance(other, classifiers | regressors):
        raise TypeError(f"expected scikit-learn's random forest or extra trees; got {type(other)}")
    check_is_fitted(other)
    model: Any = RandomForestClassifier() if is_classifier(other) else RandomForestRegressor()
    model.set_params(**{name: getattr(other, name) for name in model._counterpart().get_params()})
    copy_fitted(other, model)
    width = int(other.estimators_[0].tree_.n_classes.sum())
    classes = width if is_classifier(other) and other.n_outputs_ == 1 else 0
    trees = [from_sklearn_tree(tree.tree_, classes > 0) for tree in other.estimators_]
    model._forest = forest_of(trees, other.n_features_in_, classes, 1 if classes else width)
    model._file, model._imported = {}, True
    return model  # type: ignore[no-any-return]
