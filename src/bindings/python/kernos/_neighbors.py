import copy
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _core
from ._arrays import (
    Array,
    as_array,
    beside,
    empty,
    export,
    is_on_gpu,
    loaded,
    mask_of,
    on_host,
    output,
)
from ._interpolate import PredictionErrors, errors_of
from ._options import take_options, takes_options
from ._places import Grid, Shape, fields_of, points_of, rows_of, targets_of

EXTRAS = {"count": "int32", "distance": "float64", "share": "float64"}


def ranks_of(k: int | Sequence[int]) -> tuple[int, list[int] | None]:
    """The highest rank, and the columns of those that are listed."""
    ranks = np.asarray(k)
    if ranks.dtype.kind not in "iu" or ranks.ndim > 1 or ranks.size == 0 or ranks.min() < 1:
        raise _core.OptionError(f"k is {k!r}; expected whole numbers of 1 or more")
    return int(ranks.max()), (ranks - 1).tolist() if ranks.ndim == 1 else None


def require_euclidean(p: float) -> None:
    if p != 2:
        raise _core.OptionError(f"p is {p}; only the Euclidean distance, 2, is supported")


class NeighborIndex:
    """Exact nearest neighbours among points of up to 3 coordinates, like `scipy.spatial.KDTree`.

    `data` may also be a Grid, whose cells are then the points, as a raster's are. Points that are
    not finite are never found. `leafsize`, `compact_nodes` and `balanced_tree` are accepted and
    have no effect. The index has its own copy; `copy_data` gives `data` one too. With a `boxsize`,
    points may lie in any copy of the box.

    Targets are points, a Grid, or None for each source with itself left out.
    """

    @takes_options("index")
    def __init__(
        self,
        data: Array | Grid,
        leafsize: int | None = None,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: float | Sequence[float] | None = None,
        **options: Any,
    ) -> None:
        self.boxsize = None if boxsize is None else np.asarray(boxsize, "f8")
        self.sphere_radius, self._options = options.get("sphere_radius"), options
        self.data: Any = data if isinstance(data, Grid) else points_of(data, "data")
        if copy_data:
            self.data = copy.deepcopy(self.data)
        if self.boxsize is not None:
            periods = self.boxsize.ravel().tolist()
            options["boxsize"] = periods
        self._shape: Shape
        if isinstance(data, Grid):
            self._shape, self.m, self._like = data.shape, len(data.size), None
            self._index = _core.make_index(options, **data._asdict())
        else:
            self._shape, self.m, self._like = (len(self.data),), self.data.shape[1], self.data
            self._index = _core.make_index(options, data=export(rows_of(self.data, self.m)))
        self.n = math.prod(self._shape)
        self._on_gpu: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {"data": self.data, **self._options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        NeighborIndex.__init__(self, **state)

    def _beside(self, array: Array) -> Any:
        """A grid has no place of its own, so it is indexed wherever it is first needed."""
        if self._like is not None or not is_on_gpu(array):
            return self._index
        if self._on_gpu is None:
            like = export(empty(array, [1], "uint8"))
            self._on_gpu = _core.make_index(self._options, like=like, **self.data._asdict())
        return self._on_gpu

    @takes_options("neighbors", without=["k", "radius"])
    def query(
        self,
        x: Array | Grid | None,
        k: int | Sequence[int] = 1,
        eps: float = 0,
        p: float = 2,
        distance_upper_bound: float = math.inf,
        workers: int | None = None,
        *,
        out: tuple[Array, Array] | None = None,
        **options: Any,
    ) -> tuple[Array, Array]:
        """Return the distances and indices of the `k` nearest, or of those with the ranks listed.

        Where there is none below the bound, they are infinity and `n`. Ties go to the lowest index.
        The search is exact whatever `eps` is, `p` must be 2, and `workers` has no effect.
        """
        require_euclidean(p)
        most, columns = (k, None) if type(k) is int and k >= 1 else ranks_of(k)
        if (columns is not None and out is not None) or "radius" in options:
            raise _core.OptionError("out needs one k, and the radius is distance_upper_bound")
        arguments, shape, flat, rows = targets_of(x, self.m, self._shape)
        like = self._like if rows is None else rows
        if columns is not None or most > 1:
            shape += (most,)
        flat += (most,)
        given = (None, None) if out is None else out
        distances, distance = output(given[0], like, shape, "float64", flat)
        indices, index = output(given[1], like, shape, "int64", flat)
        options["k"] = most
        self._beside(like).query(
            self.n,
            float(distance_upper_bound),
            options,
            **arguments,
            index=export(index),
            distance=export(distance),
        )
        if columns is not None:
            return distances[..., columns], indices[..., columns]
        if not shape and out is None:
            return float(distances), np.intp(int(indices))
        return distances, indices

    def neighbors_within(
        self, x: Array | Grid | None, r: float | Array
    ) -> tuple[Array, Array, Array]:
        """All the points within `r` of each target, as arrays where the targets are.

        Returns offsets, indices and squared distances. Those of target t, in the order of their
        indices, are the entries from offsets[t] up to offsets[t + 1].
        """
        index, arguments, _, offsets, total = self._count_within(x, r)
        indices, dist2 = empty(offsets, [total], "int64"), empty(offsets, [total], "float64")
        index.list_within(**arguments(), index=export(indices), dist2=export(dist2))
        return offsets, indices, dist2

    def query_ball_point(
        self,
        x: Array | Grid | None,
        r: float | Array,
        p: float = 2,
        eps: float = 0,
        workers: int | None = None,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Array:
        """The list of the points within `r` of a target, or an array of such lists.

        `r` may differ from target to target. Lists are always sorted and exact, `p` must be 2, and
        `workers` has no effect. With `return_length`, it returns only their lengths.
        """
        require_euclidean(p)
        index, arguments, shape, offsets, total = self._count_within(x, r)
        if return_length:
            lengths = (offsets[1:] - offsets[:-1]).reshape(shape)
            return lengths if shape else int(lengths)
        indices = empty(offsets, [total], "int64")
        index.list_within(**arguments(), index=export(indices))
        flat, bounds = on_host(indices).tolist(), on_host(offsets).tolist()
        if not shape:
            return flat
        lists = (flat[begin:end] for begin, end in itertools.pairwise(bounds))
        return np.fromiter(lists, object, len(bounds) - 1).reshape(shape)

    def _count_within(
        self, x: Array | Grid | None, r: float | Array
    ) -> tuple[Any, Callable[[], dict[str, Any]], Shape, Array, int]:
        """Also returns a function for the arguments, since an export serves only one call."""
        _, shape, flat, rows = targets_of(x, self.m, self._shape)
        like = self._like if rows is None else rows
        offsets = empty(like, [math.prod(shape) + 1], "int64")
        each = None
        if not isinstance(r, int | float):
            try:
                each = np.broadcast_to(on_host(as_array(r, "r")), shape)
            except ValueError:
                raise _core.DataError(f"r is {np.shape(r)}; expected one, or {shape}") from None
            each = beside(offsets, each.astype("f8").reshape(flat))

        def arguments() -> dict[str, Any]:
            radius = {"radius": float(r)} if each is None else {"radii": export(each)}
            places = targets_of(x if rows is None else rows[:, : self.m], self.m, self._shape)
            return {**places.arguments, **radius, "offsets": export(offsets)}

        index = self._beside(like)
        return index, arguments, shape, offsets, index.count_within(**arguments())

    @takes_options("method", "interpolate")
    def interpolate(
        self,
        values: Array,
        x: Array | Grid | None,
        *,
        extras: Sequence[str] = (),
        out: Array = None,
        **options: Any,
    ) -> Array:
        """Blend the nearest sources' values, or let their classes vote, at each target.

        `values` has the sources' shape, and perhaps a last axis of fields, which the result then
        has first. With any of "count", "distance" and "share" as `extras`, it returns the result
        and a dict of those.
        """
        names = [extras] if isinstance(extras, str) else extras
        if unknown := set(names) - EXTRAS.keys():
            raise _core.OptionError(f"extras has {sorted(unknown)}; expected {list(EXTRAS)}")
        votes = "method" in options and str(options["method"]).lower() == "majority"
        values = loaded(values)
        if votes and mask_of(values) is not None:
            if options.get("nodata") is None or math.isnan(options["nodata"]):
                options["nodata"] = -(2**31)
            values = values.astype(np.result_type(values.dtype, "i8")).filled(options["nodata"])
        values = as_array(values, "values")
        targets, fields = targets_of(x, self.m, self._shape), fields_of(values, self._shape)
        shape, flat = fields + targets.shape, fields + targets.flat
        result, filled = output(out, values, shape, "int32" if votes else "float64", flat)
        more = {name: empty(values, flat, EXTRAS[name]) for name in names}
        self._beside(values).interpolate(
            options,
            **targets.arguments,
            values=export(values),
            out=export(filled),
            **{name: export(array) for name, array in more.items()},
        )
        return (result, {name: a.reshape(shape) for name, a in more.items()}) if more else result

    @takes_options("method", "interpolate")
    def weights(self, x: Array | Grid | None, *, like: Array = None, **options: Any) -> "Remap":
        """Return the `Remap` from these points to the targets."""
        return Remap(self, x, like=like, **options)

    @takes_options("method", "interpolate")
    def cross_validate(
        self,
        values: Array,
        *,
        k: int | Sequence[int] | None = None,
        power: float | Sequence[float] | None = None,
        **options: Any,
    ) -> PredictionErrors:
        """The leave-one-out errors of the method "idw" or "linear", from one search.

        `k` and `power` may be lists. The errors have an axis for the fields and for each such list.
        """
        values = as_array(values, "values")
        sweep = {"k": k, "power": power}
        lists = {name: np.ravel(one).tolist() for name, one in sweep.items() if one is not None}
        rows = self._beside(values).cross_validate(options, values=export(values), **lists)
        axes = tuple(len(lists[name]) for name in lists if np.ndim(np.asarray(sweep[name])) > 0)
        return errors_of(rows, fields_of(values, self._shape) + axes)


class Remap:
    """A kept map from sources to targets: it searches once, and is then called with the values.

    `sources` are points, a Grid or a NeighborIndex, and `method` is "idw" or "linear". Between two
    grids, `like` is an array in the place where the fields will be.
    """

    @takes_options("method", "interpolate", "index")
    def __init__(
        self,
        sources: Array | Grid | NeighborIndex,
        targets: Array | Grid | None,
        *,
        like: Array = None,
        **options: Any,
    ) -> None:
        if not isinstance(sources, NeighborIndex):
            sources = NeighborIndex(sources, **take_options(options, "index"))
        places = targets_of(targets, sources.m, sources._shape)
        index = sources._beside(like if places.rows is None else places.rows)
        self._map, self._sources = index.remap(options, **places.arguments), sources._shape
        self._shape, self._flat = places.shape, places.flat

    def __call__(self, values: Array, *, out: Array = None) -> Array:
        """Return what `NeighborIndex.interpolate` gives for these values, to rounding."""
        values = as_array(values, "values")
        fields = fields_of(values, self._sources)
        result, filled = output(out, values, fields + self._shape, "float64", fields + self._flat)
        self._map.apply(values=export(values), out=export(filled))
        return result

    apply = __call__
