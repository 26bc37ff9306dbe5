"""Sources and targets, as the library takes them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from . import _core
from ._arrays import Array, as_array, export, library_of, on_host

Shape = tuple[int, ...]


class Grid(NamedTuple):
    """A regular grid of cells. `origin`, `step` and `size` each list x, y and in 3D z.

    Cell i of an axis lies at origin + (i + 0.5) * step.
    """

    origin: Sequence[float]
    step: Sequence[float]
    size: Sequence[int]

    @classmethod
    def covering(cls, points: Array, resolution: float) -> Self:
        """Return the north-up grid of square cells over the points that are finite."""
        rows = np.atleast_2d(on_host(as_array(points, "points"))).astype("f8", copy=False)
        rows = rows[np.isfinite(rows).all(axis=1)]
        low, high = rows.min(axis=0, initial=np.inf), rows.max(axis=0, initial=-np.inf)
        return cls(*map(tuple, _core.covering_grid(low.tolist(), high.tolist(), resolution)))

    @property
    def shape(self) -> Shape:
        """The shape of an array on the grid: (ny, nx) or (nz, ny, nx)."""
        return tuple(self.size)[::-1]


class Targets(NamedTuple):
    arguments: dict[str, Any]
    shape: Shape  # as they came
    flat: Shape  # as the library sees them
    rows: Array = None


def points_of(given: Array, name: str) -> Array:
    points = as_array(given, name)
    if points.ndim != 2 or not 1 <= points.shape[1] <= 3:
        shape = tuple(points.shape)
        raise _core.DataError(f"{name} is {shape}; expected rows of 1 to 3 coordinates")
    return points


def rows_of(points: Array, axes: int) -> Array:
    """As a matrix of 2 or 3 columns."""
    if points.ndim == 0 or points.shape[-1] != axes:
        shape = tuple(points.shape)
        raise _core.DataError(f"x is {shape}; expected {axes} coordinates on its last axis")
    rows = points if points.ndim == 2 else points.reshape(-1, axes)
    if axes == 1:
        library = library_of(rows)
        rows = library.hstack([rows, library.zeros_like(rows)])
    return rows


def targets_of(x: Array | Grid | None, axes: int, sources: Shape) -> Targets:
    if x is None:
        return Targets({}, sources, sources)
    if isinstance(x, Grid):
        return Targets(x._asdict(), x.shape, x.shape)
    points = as_array(x, "x")
    rows = rows_of(points, axes)
    return Targets({"x": export(rows)}, tuple(points.shape[:-1]), (len(rows),), rows)


def fields_of(values: Array, sources: Shape) -> Shape:
    """The axis of fields that a result has in front, or none."""
    return () if values.ndim < 2 or tuple(values.shape) == sources else (values.shape[-1],)
