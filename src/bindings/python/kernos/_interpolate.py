import math
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._arrays import Array, as_array, export, output
from ._places import Shape, Targets, fields_of


class PredictionErrors(NamedTuple):
    """Of predicted - measured, over the `count` points that have both. Each is a NumPy array."""

    rmse: Array
    mae: Array
    bias: Array
    count: Array


def errors_of(rows: list[Any], shape: Shape) -> PredictionErrors:
    columns = np.array(rows, "f8").reshape(*shape, 4)
    rmse, mae, bias, count = np.moveaxis(columns, -1, 0)
    return PredictionErrors(rmse, mae, bias, count.astype("i8"))


def prediction_errors(
    measured: Array, predicted: Array, nodata: float = math.nan
) -> PredictionErrors:
    """Compare (n,) with (n,), or for each field (n, fields) with (fields, n)."""
    measured, predicted = as_array(measured, "measured"), as_array(predicted, "predicted")
    rows = _core.prediction_errors(nodata, measured=export(measured), predicted=export(predicted))
    return errors_of(rows, tuple(measured.shape[1:]))


class IdwWeights:
    """The neighbours and weights of fixed targets, from `NeighborIndex.weights`."""

    def __init__(self, weights: Any, sources: Shape, targets: Targets) -> None:
        self._weights, self._sources = weights, sources
        self._shape, self._flat = targets.shape, targets.flat

    def apply(self, values: Array, *, out: Array = None) -> Array:
        """What `NeighborIndex.interpolate` gives for these values, to rounding, in one pass."""
        values = as_array(values, "values")
        fields = fields_of(values, self._sources)
        result, filled = output(out, values, fields + self._shape, "float64", fields + self._flat)
        self._weights.apply(values=export(values), out=export(filled))
        return result
