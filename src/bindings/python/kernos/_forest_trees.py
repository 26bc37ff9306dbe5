"""The trees in a forest's estimators_: scikit-learn's objects, which Kernos fits."""

import numbers
from typing import Any, Self

from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import check_random_state

from ._arrays import Array


class ForestTree:
    """Its `random_state` is its number in the forest, whose seed it keeps.

    A fit thus makes the random choices that the tree made in the forest.
    """

    _alone: Any  # the forest's class, seed and splitter, without the bootstrap
    get_params: Any
    random_state: Any

    def __sklearn_clone__(self) -> Self:
        copy = type(self)(**self.get_params())
        copy._alone = self._alone
        return copy

    def fit(self, X: Array, y: Array, sample_weight: Array = None) -> Self:
        number = self.random_state
        if not isinstance(number, numbers.Integral):
            number = check_random_state(number).randint(2**30)
        own = self.get_params()
        del own["random_state"], own["splitter"]
        forest = clone(self._alone).set_params(n_estimators=int(number) % 2**30 + 1, **own)
        forest._first_tree = forest.n_estimators - 1
        forest.fit(X, y, sample_weight)
        self.tree_ = forest[0].tree_
        for name in "n_features_in_", "feature_names_in_", "n_outputs_", "classes_", "n_classes_":
            self.__dict__.pop(name, None)
            if hasattr(forest, name):
                setattr(self, name, getattr(forest, name))
        return self


class ClassificationTree(ForestTree, DecisionTreeClassifier):  # type: ignore[misc]
    pass


class RegressionTree(ForestTree, DecisionTreeRegressor):  # type: ignore[misc]
    pass
