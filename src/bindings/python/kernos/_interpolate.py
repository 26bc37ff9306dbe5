import math
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._arrays import Array, as_array, export
from ._places import Shape


class PredictionErrors(NamedTuple):
    """Statistics of predicted - measured, each as a NumPy array.

    `rmse` is the root of the mean square, `mae` the mean of the absolute values and `bias` the
    mean, over the `count` points that have both values.
    """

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
    """Compare predicted values with measured ones, and return their `PredictionErrors`.

    Both are (n,), or `measured` is (n, fields) and `predicted` is (fields, n). NaN and `nodata`
    mark what is missing.
    """
    measured, predicted = as_array(measured, "measured"), as_array(predicted, "predicted")
    rows = _core.prediction_errors(nodata, measured=export(measured), predicted=export(predicted))
    return errors_of(rows, tuple(measured.shape[1:]))
