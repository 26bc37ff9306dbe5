"""What the two estimators of kernos.ensemble share."""

import numbers
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, make_dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, MultiOutputMixin, clone
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from . import _core
from ._arrays import (
    READABLE,
    Array,
    as_array,
    beside,
    export,
    library_of,
    on_host,
    output,
    with_nan,
)
from ._forest_tables import Levels, categorical_columns, coded, find_levels
from ._forest_trees import ClassificationTree, RegressionTree
from ._options import Path, takes_options
from ._sklearn_trees import paths_of, to_sklearn_tree, trees_of

Watcher = Callable[[int], object] | None
Options = dict[str, Any]

# The estimator's class says the task, and scikit-learn has its own forms of the other two.
ROWS = {
    name: None if default == [] else default
    for name, default, _ in _core.tables["forest"]
    if name not in ("task", "seed", "class_weight")
}
Parameters: Any = make_dataclass(
    "Parameters",
    [(name, Any, field(default=d, kw_only=name != "n_estimators")) for name, d in ROWS.items()],
    bases=(MultiOutputMixin, BaseEstimator),
    repr=False,
    eq=False,
)
CRITERIA = {"log_loss": "entropy", "friedman_mse": "squared_error"}
OUT_OF_BAG = ("oob_score_", "oob_prediction_", "oob_decision_function_", "oob_importances_")


class PermutationImportance(NamedTuple):
    """The score with nothing shuffled, and for each feature how far shuffling it lowers that."""

    score: float
    importances_mean: Array
    importances_std: Array


class Training(NamedTuple):
    """The arguments of a fit, as the library takes them."""

    table: Array
    targets: Array
    weights: Array
    options: Options

    def arrays(self) -> dict[str, object]:
        given = {"y": self.targets, "sample_weight": self.weights}
        return arguments_of(self.table) | {
            name: export(beside(self.table, as_array(array, name)))
            for name, array in given.items()
            if array is not None
        }


def arguments_of(table: Array) -> dict[str, object]:
    """The library takes a sparse table as its three arrays, with each row's columns rising."""
    if type(table) is np.ndarray or not sparse.issparse(table):
        return {"X": export(table)}
    if not table.has_canonical_format:
        table = table.copy()
        table.sum_duplicates()
    arrays = {"X": table.data, "indices": table.indices, "indptr": table.indptr}
    return {"columns": table.shape[1]} | {name: as_array(a, name) for name, a in arrays.items()}


def dense(table: Array) -> Array:
    """Of a sparse table; it never narrows."""
    return table.astype(np.result_type(table.dtype, "f4"), copy=False).toarray()


@dataclass(repr=False, eq=False, kw_only=True)
class Forest(Parameters):  # type: ignore[misc]
    criterion: str = "gini"
    max_depth: int | None = None
    max_features: float | Literal["sqrt", "log2"] | None = "sqrt"
    max_leaf_nodes: int | None = None
    oob_score: bool | Callable[[Array, Array], float] = False
    oob_importance: bool = False
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None
    verbose: int = 0
    warm_start: bool = False

    _counterpart: ClassVar[Any]  # scikit-learn's class
    _first_tree = 0

    def __post_init__(self) -> None:
        if isinstance(self.criterion, str) and self.criterion == "friedman_mse":
            message = "scikit-learn is dropping the criterion friedman_mse; it is squared_error"
            warnings.warn(message, FutureWarning, stacklevel=3)

    # What each estimator adds.

    def _encode(self, y: Array, weights: Array) -> tuple[Array, Array, Options]:
        """The targets, weights and options that the library takes for these."""
        raise NotImplementedError

    def _keep_out_of_bag(self, means: Array, targets: Array) -> tuple[Array, Array]:
        """Sets its attribute, and returns what a metric compares: the truth and the prediction."""
        raise NotImplementedError

    def _targets(self, y: Array) -> Array:
        """As the forest numbers them."""
        raise NotImplementedError

    def _widths(self) -> list[int]:
        """How many numbers the forest gives for each output."""
        raise NotImplementedError

    def _mean_shape(self) -> list[int]:
        raise NotImplementedError

    # Tables

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _levels(self) -> Levels:
        levels: Levels = getattr(self, "_file", {}).get("levels", {})
        return levels

    def _is_plain(self, X: Array) -> bool:
        """Whether scikit-learn's checks, which outlast a small prediction, would find nothing."""
        return (
            (X.dtype in READABLE if type(X) is np.ndarray else library_of(X) is not np)
            and X.ndim == 2
            and X.shape[0] > 0
            and X.shape[1] == self.n_features_in_
            and not hasattr(self, "feature_names_in_")
            and not self._levels()
        )

    def _checked(self, X: Array, reset: bool = False) -> Array:
        """As numbers, with codes for its levels. A sparse table stays so."""
        if not reset and self._is_plain(X):
            return as_array(X, "X")
        X = with_nan(X)
        if self._levels():
            X = (
                dense(X)
                if sparse.issparse(X)
                else X
                if hasattr(X, "shape")
                else np.array(X, object)
            )
            if reset or X.shape[1:] == (self.n_features_in_,):
                X = coded(X, self._levels())
        if library_of(X) is np:
            # Kernos finds infinities itself, on all threads.
            X = validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)
            return X if sparse.issparse(X) else as_array(X, "X")
        if X.ndim != 2:
            raise _core.DataError(f"X is {tuple(X.shape)}; expected a sample in each row")
        return as_array(validate_data(self, X, reset=reset, skip_check_array=True), "X")

    def _columns(self, y: Array, dtype: Any) -> Array:
        """One column as a vector, or several as a matrix."""
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        if sparse.issparse(y):
            raise _core.DataError("sparse multilabel-indicator for y is not supported.")
        y = check_array(with_nan(on_host(y)), ensure_2d=False, dtype=dtype, input_name="y")
        return y if y.ndim == 2 and y.shape[1] > 1 else column_or_1d(y, warn=True)

    # Fitting

    def fit(
        self, X: Array, y: Array, sample_weight: Array = None, *, progress: Watcher = None
    ) -> Self:
        """Grow the forest. After each batch of trees, `progress` gets their count so far."""
        return self._fit(X, y, sample_weight, progress)

    def _fit(
        self, X: Array, y: Array, sample_weight: Array, progress: Watcher, ranks: Any = None
    ) -> Self:
        self._check_bootstrap()
        earlier = getattr(self, "_forest", None) if self.warm_start else None
        grows = earlier is None or self._grows_beyond(earlier.trees)
        scores = self.oob_score or self.oob_importance
        if not grows and (not scores or hasattr(self, "oob_score_")):
            return self
        if scores and earlier is not None and hasattr(self, "_imported"):
            raise _core.OptionError("the rows that scikit-learn's trees drew are not known")
        if earlier is None:
            for name in "_file", "_forest", "_imported":
                self.__dict__.pop(name, None)
        training = self._training(X, y, sample_weight, earlier)
        if ranks is not None and self.random_state is None:
            training.options["seed"] = _core.mpi.largest(ranks, training.options["seed"])
        if grows:
            watcher = progress or (self._say_progress if self.verbose else None)
            options = training.options
            given = {"progress": watcher, "first_tree": self._first_tree, **training.arrays()}
            self._forest = _core.fit_forest(ranks, earlier, options, **given)
            # Only class weights make the draws depend on the targets.
            targets = None if options.get("class_weight") is None else training.targets
            self._draws = (training.table.shape[0], targets, training.weights, options)
            for name in "_trees", *OUT_OF_BAG:
                self.__dict__.pop(name, None)
        if scores:
            self._set_oob_score_and_attributes(training)
        return self

    def _say_progress(self, trees: int) -> None:
        print(f"{trees} of {self.n_estimators} trees", file=sys.stderr)

    def _check_bootstrap(self) -> None:
        """In scikit-learn's words, which its users' programs match."""
        if not self.bootstrap and self.max_samples is not None:
            raise _core.OptionError(
                "`max_sample` cannot be set if `bootstrap=False`. "
                "Either switch to `bootstrap=True` or set `max_sample=None`."
            )
        if not self.bootstrap and (self.oob_score or self.oob_importance):
            raise _core.OptionError("Out of bag estimation only available if bootstrap=True")

    def _grows_beyond(self, trees: int) -> bool:
        if self.n_estimators < trees:
            raise _core.OptionError(
                f"n_estimators is {self.n_estimators}; with warm_start it must be at least "
                f"the {trees} trees that are grown"
            )
        if self.n_estimators == trees:
            message = "Warm-start fitting without increasing n_estimators does not fit new trees."
            warnings.warn(message, stacklevel=4)
        return bool(self.n_estimators > trees)

    def _seed(self) -> Any:
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            return check_random_state(seed).randint(2**31)
        if not 0 <= int(seed) < 2**64:
            raise _core.OptionError(f"random_state is {seed}; expected 0 to 2**64 - 1")
        return seed

    def _training(self, X: Array, y: Array, weights: Array, earlier: Any) -> Training:
        categorical = categorical_columns(X, self.categorical_features)
        if earlier is None:
            self._file: dict[str, Any] = {"levels": find_levels(X, categorical)}
        table = self._checked(X, reset=earlier is None)
        if weights is not None:
            weights = check_array(
                on_host(weights), ensure_2d=False, dtype="f8", input_name="sample_weight", copy=True
            )
        targets, weights, own = self._encode(y, weights)
        options = {name: getattr(self, name) for name in ROWS} | {
            "seed": self._seed() if earlier is None else earlier.seed,
            "criterion": CRITERIA.get(str(self.criterion), self.criterion),
            "categorical_features": sorted({*categorical, *self._levels()}) or None,
        }
        if self.max_features is None:
            options["max_features"] = "all"
        if isinstance(self.max_samples, float) and self.max_samples > 1:
            options["max_samples"] = int(self.max_samples * table.shape[0])
        return Training(table, targets, weights, options | own)

    def _set_oob_score_and_attributes(self, training: Training) -> None:
        score, means, importances = self._forest.out_of_bag(
            training.options, importance=bool(self.oob_importance), **training.arrays()
        )
        means = means.reshape(training.table.shape[0], -1)
        voted = ~np.isnan(means[:, 0])
        if not voted.all():
            message = "Some inputs do not have OOB scores, since every tree drew them"
            warnings.warn(f"{message}; they are NaN, and left out of oob_score_", stacklevel=4)
        truth, predicted = (own[voted] for own in self._keep_out_of_bag(means, training.targets))
        if callable(self.oob_score) and voted.any():
            score = self.oob_score(truth, predicted)
        elif hasattr(self, "classes_") and truth.ndim == 2:
            score = float((truth == predicted).all(1).mean())
        self.oob_score_ = score
        if self.oob_importance:
            self.oob_importances_ = importances

    # Predicting

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_forest")

    def _require_fitted(self) -> None:
        if not hasattr(self, "_forest"):
            check_is_fitted(self)

    def _predict(
        self, X: Array, what: str, dtype: str, *width: int, out: Array = None, call: Any = None
    ) -> Array:
        table, call = self._checked(X), call or self._forest.predict
        result, filled = output(out, table, (table.shape[0], *width), dtype)
        call(**arguments_of(table), **{what: export(filled)})
        return result

    def apply(self, X: Array, *, out: Array = None) -> Array:
        """The node that each row ends in, for each tree."""
        self._require_fitted()
        return self._predict(X, "leaves", "int32", self._forest.trees, out=out)

    def decision_path(self, X: Array) -> tuple[Any, Array]:
        """A sparse matrix of the nodes that each row passes, and where each tree's begin in it."""
        leaves, blocks = on_host(self.apply(X)), []
        for tree, own in zip(trees_of(self._forest), leaves.T, strict=True):
            rows, nodes = paths_of(tree, own)
            shape = (len(own), len(tree.feature))
            blocks.append(sparse.csr_matrix((np.ones_like(rows), (rows, nodes)), shape))
        return sparse.hstack(blocks, "csr"), np.cumsum([0, *(block.shape[1] for block in blocks)])

    def spread(self, X: Array, *, out: Array = None) -> Array:
        """The standard deviation over the trees: of each number, or of each class's probability."""
        self._require_fitted()
        return self._predict(X, "spread", "float64", *self._mean_shape(), out=out)

    @takes_options("permutation")
    def permutation_importance(
        self, X: Array, y: Array, *, progress: Watcher = None, **options: Any
    ) -> PermutationImportance:
        """Score the forest on a table, and again with each column shuffled in turn.

        `progress` is called with the number of columns that are done.
        """
        self._require_fitted()
        table = self._checked(X)
        if sparse.issparse(table):
            table = dense(table)
        targets = beside(table, as_array(self._targets(y), "y"))
        return PermutationImportance(
            *self._forest.permute(options, X=export(table), y=export(targets), progress=progress)
        )

    @property
    def feature_importances_(self) -> Array:
        """Each feature's share of the gain in purity."""
        self._require_fitted()
        return np.array(self._forest.importance())

    @property
    def n_outputs_(self) -> int:
        """The number of targets that the forest predicts for each row."""
        self._require_fitted()
        return len(self._widths())

    # Files

    def _names(self) -> dict[str, Any]:
        """What a file says of the columns and classes."""
        return {
            "features": list(getattr(self, "feature_names_in_", [])),
            **getattr(self, "_file", {}),
        }

    def save(self, path: Path) -> None:
        """Write the model file that the command, C++, C and Fortran read too."""
        self._require_fitted()
        self._forest.save(path, False, **self._names())

    def export(self, path: Path) -> None:
        """Write the forest for other programs, by the extension: .onnx, or .tl for Treelite."""
        self._require_fitted()
        self._forest.save(path, True, **self._names())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_trees"}

    # As scikit-learn's objects

    @property
    def estimator(self) -> Any:
        """A tree of scikit-learn's with this forest's parameters, not fitted."""
        forest = self._counterpart()
        return forest.estimator.set_params(
            **{name: getattr(self, name) for name in forest.estimator_params}
        )

    @property
    def estimators_(self) -> list[Any]:
        """Copies of the trees, as scikit-learn's. They take the codes of any levels."""
        self._require_fitted()
        if "_trees" not in self.__dict__:
            kind = ClassificationTree if hasattr(self, "classes_") else RegressionTree
            tree = kind(**self.estimator.get_params())
            tree._alone = type(self)(
                bootstrap=False,
                random_state=self._forest.seed,
                splitter=self.splitter,
                max_bins=self.max_bins,
                categorical_features=[],
            )
            self._trees = self._copies_as(tree)
        return self._trees

    def _copies_as(self, tree: Any) -> list[Any]:
        return [self._as_estimator(tree, *item) for item in enumerate(trees_of(self._forest))]

    def _as_estimator(self, like: Any, number: int, lists: Any) -> Any:
        tree, widths = clone(like).set_params(random_state=number), self._widths()
        tree.tree_ = to_sklearn_tree(lists, self.n_features_in_, widths, self.criterion)
        tree.n_features_in_, tree.n_outputs_ = self.n_features_in_, len(widths)
        if hasattr(self, "classes_"):
            codes = [np.arange(width, dtype=float) for width in widths]
            tree.classes_ = codes if len(codes) > 1 else codes[0]
            tree.n_classes_ = np.array(widths) if len(codes) > 1 else widths[0]
        return tree

    @property
    def estimators_samples_(self) -> list[Array]:
        """The rows that each tree drew, with repeats."""
        self._require_fitted()
        rows, targets, weights, options = self._draws
        if not options["bootstrap"]:
            return [np.arange(rows, dtype="i4")] * len(self)
        if targets is None:
            targets = np.zeros(rows)
        training = Training(np.zeros((rows, 1)), targets, weights, options)
        return list(_core.drawn_rows(options, **training.arrays()).reshape(len(self), -1))

    def __len__(self) -> int:
        self._require_fitted()
        return int(self._forest.trees)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def to_sklearn(self) -> Any:
        """The same forest as scikit-learn's estimator, for SHAP and whatever else reads those."""
        for column, texts in self._levels().items():
            if _core.levels_are_numbers(texts) and texts != [*map(str, range(len(texts)))]:
                raise _core.DataError(
                    f"scikit-learn's trees cannot split column {column} by sets of levels; "
                    "fit with categorical_features=[]"
                )
        self._require_fitted()
        self._forest.require_float32_suffices()
        model = self._counterpart()
        model.set_params(**{name: getattr(self, name) for name in model.get_params()})
        model.estimators_, model.estimator_ = self._copies_as(self.estimator), self.estimator
        copy_fitted(self, model)
        model.n_outputs_ = self.n_outputs_
        return model


def copy_fitted(source: Any, target: Any) -> None:
    for name in "n_features_in_", "feature_names_in_", "classes_", "n_classes_", *OUT_OF_BAG:
        if hasattr(source, name):
            setattr(target, name, getattr(source, name))
