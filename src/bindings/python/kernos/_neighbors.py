import copy
import math
import numbers
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _core
from ._arrays import Array, as_array, empty, export, library_of


class Grid(NamedTuple):
    """Regular cells, as x, y and in 3D z. Cell i lies at origin + (i + 0.5) * step."""

    origin: Sequence[float]
    step: Sequence[float]
    size: Sequence[int]


class NeighborIndex:
    """Exact nearest neighbours among points of up to 3 coordinates, like `scipy.spatial.KDTree`.

    With `sphere_radius`, points are longitudes and latitudes in degrees, and distances are arcs.
    Points that are not finite are never found. `leafsize`, `compact_nodes` and `balanced_tree` are
    accepted and have no effect. The index has its own copy; `copy_data` gives `data` one too.
    """

    def __init__(
        self,
        data: Array,
        leafsize: int | None = None,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        *,
        sphere_radius: float | None = None,
    ) -> None:
        self.data = as_array(data, "data")
        if copy_data:
            self.data = copy.deepcopy(self.data)
        if self.data.ndim != 2 or not 1 <= self.data.shape[1] <= 3:
            shape = tuple(self.data.shape)
            raise _core.DataError(f"data is {shape}; expected rows of 1 to 3 coordinates")
        self.n, self.m = self.data.shape
        self.sphere_radius = sphere_radius
        rows, _ = self._rows(self.data)
        self._index = _core.Index(data=export(rows), sphere_radius=sphere_radius)

    def __getstate__(self) -> dict[str, Any]:
        return {"data": self.data, "sphere_radius": self.sphere_radius}

    def __setstate__(self, state: dict[str, Any]) -> None:
        NeighborIndex.__init__(self, **state)

    def query(
        self,
        x: Array,
        k: int | Sequence[int] = 1,
        eps: float = 0,
        p: float = 2,
        distance_upper_bound: float = math.inf,
        workers: int | None = None,
    ) -> tuple[Array, Array]:
        """Return the distances and indices of the `k` nearest, or of those with the ranks listed.

        Where there is none below the bound, they are infinity and `n`. Ties go to the lowest index.
        The search is exact whatever `eps` is, `p` must be 2, and `workers` has no effect.
        """
        if p != 2:
            raise _core.OptionError(f"p is {p}; only the Euclidean distance, 2, is supported")
        ranks = np.asarray(k)
        if ranks.dtype.kind not in "iu" or ranks.ndim > 1 or ranks.size == 0 or ranks.min() < 1:
            raise _core.OptionError(f"k is {k!r}; expected whole numbers of 1 or more")
        rows, shape = self._rows(as_array(x, "x"))
        most = int(ranks.max())
        index = empty(rows, [len(rows), most], "int64")
        distance = empty(rows, [len(rows), most], "float64")
        radius = max(distance_upper_bound, math.ulp(0))
        self._index.query(
            x=export(rows), index=export(index), dist2=export(distance), k=most, radius=radius
        )
        library_of(rows).sqrt(distance, out=distance)
        # Lists are sorted, so the last column shows whether any has a gap.
        if bool((distance[:, -1] >= distance_upper_bound).any()):
            missing = distance >= distance_upper_bound
            distance[missing], index[missing] = math.inf, self.n

        if not isinstance(k, numbers.Integral) and ranks.ndim == 1:
            distance, index = (a[:, (ranks - 1).tolist()] for a in (distance, index))
        if ranks.ndim == 1 or most > 1:
            shape = (*shape, index.shape[1])
        if not shape:
            return float(distance[0, 0]), np.intp(int(index[0, 0]))
        return distance.reshape(shape), index.reshape(shape)

    def interpolate(
        self,
        values: Array,
        x: Array | Grid,
        *,
        method: Literal["idw", "majority"] = "idw",
        k: int = 12,
        radius: float = math.inf,
        power: float = 2,
        smoothing: float = 0,
        min_count: int = 0,
        max_per_quadrant: int = 0,
        min_per_quadrant: int = 0,
        nodata: float = math.nan,
    ) -> Array:
        """Blend the nearest points' values, or let their classes vote, at points or on a Grid.

        `values` is (n,), or (n, fields), and the result then has the fields first. A Grid gives
        (ny, nx) or (nz, ny, nx). docs/interpolate.md defines the options.
        """
        if method not in ("idw", "majority"):
            raise _core.OptionError(f"method is {method!r}; expected idw or majority")
        values = as_array(values, "values")
        if isinstance(x, Grid):
            targets, shape = x._asdict(), tuple(x.size)[::-1]
            flat = shape
        else:
            rows, shape = self._rows(as_array(x, "x"))
            targets, flat = {"x": export(rows)}, (len(rows),)
        fields = tuple(values.shape[1:])
        result = empty(values, fields + flat, "float64" if method == "idw" else "int32")
        self._index.blend(
            method == "majority",
            **targets,
            values=export(values),
            result=export(result),
            k=k,
            radius=radius,
            power=power,
            smoothing=smoothing,
            min_count=min_count,
            max_per_quadrant=max_per_quadrant,
            min_per_quadrant=min_per_quadrant,
            nodata=nodata,
        )
        return result.reshape(fields + shape)

    def _rows(self, points: Array) -> tuple[Array, tuple[int, ...]]:
        """As a matrix of 2 or 3 columns, and the shape that they came in."""
        if points.ndim == 0 or points.shape[-1] != self.m:
            shape = tuple(points.shape)
            raise _core.DataError(f"x is {shape}; expected {self.m} coordinates on its last axis")
        rows = points.reshape(-1, self.m)
        if self.m == 1:
            library = library_of(rows)
            rows = library.hstack([rows, library.zeros_like(rows)])
        return rows, tuple(points.shape[:-1])
