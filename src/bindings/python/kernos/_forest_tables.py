"""Columns of categories, as the codes that a forest takes."""

from typing import Any

import numpy as np

from . import _core
from ._arrays import Array, beside, library_of, on_host

Levels = dict[int, list[str]]


def is_frame(table: Array) -> bool:
    return hasattr(table, "iloc") and table.ndim == 2


def categorical_columns(table: Array, chosen: Any) -> list[int]:
    """From numbers, names or a mask; by default, those of pandas' type "category"."""
    if chosen is None:
        kinds = table.dtypes if is_frame(table) else []
        return [column for column, kind in enumerate(kinds) if kind.name == "category"]
    items = np.atleast_1d(chosen)
    if items.dtype.kind == "b":
        return np.flatnonzero(items).tolist()
    names = list(getattr(table, "columns", []))
    columns = set()
    for item in np.atleast_1d(np.asarray(chosen, object)):
        if isinstance(item, str) and item not in names:
            raise _core.OptionError(f"categorical_features has {item!r}, which is no column of X")
        columns.add(names.index(item) if isinstance(item, str) else item)
    return sorted(columns)


def distinct(table: Array, column: int) -> tuple[Array, list[Any]]:
    """Each row's place among the column's values, or -1 if it has none; and those values."""
    if is_frame(table):
        places, values = table.iloc[:, column].factorize()
        return places, list(np.asarray(values))
    cells = table[:, column]
    if cells.dtype != object:
        values, places = np.unique(cells, return_inverse=True)
        return np.where(cells == cells, places, -1), list(values)
    seen: dict[Any, int] = {}
    places = [-1 if c is None or c != c else seen.setdefault(c, len(seen)) for c in cells]
    return np.array(places, int), list(seen)


def has_labels(table: Array) -> bool:
    """An array of numbers has codes instead."""
    return is_frame(table) or (
        isinstance(table, np.ndarray) and table.ndim == 2 and table.dtype.kind in "OU"
    )


def find_levels(table: Array, columns: list[int]) -> Levels:
    if not has_labels(table):
        return {}
    found = {
        column: _core.levels_of([str(value) for value in distinct(table, column)[1]])
        for column in columns
        if 0 <= column < table.shape[1]
    }
    return {column: levels for column, levels in found.items() if levels}


def label_of(value: Any) -> str | float:
    """A real number goes by its spelling, so that a float32's 0.1 is a float64's."""
    if type(value) is str:
        return value
    if isinstance(value, float | np.floating):
        return float(str(value))
    is_whole = isinstance(value, int | np.integer | np.bool_)
    return float(value) if is_whole and abs(int(value)) <= 2**53 else str(value)


def coded(table: Array, levels: Levels) -> Array:
    """With the code of each level, and NaN for a value that is none of them."""
    if not has_labels(table):
        # Numbers cannot spell a text, so there they are its codes already.
        levels = {c: texts for c, texts in levels.items() if _core.levels_are_numbers(texts)}
    if not levels:
        return table
    if library_of(table) is not np:
        return beside(table, coded(on_host(table), levels))
    if is_frame(table):
        result = table.copy(deep=False)
    else:
        result = table.astype(object if has_labels(table) else np.result_type(table.dtype, "f4"))
    for column, texts in levels.items():
        places, values = distinct(table, column)
        codes = np.append(_core.codes_of(texts, [*map(label_of, values)]), np.nan)[places]
        if is_frame(table):
            result.isetitem(column, codes.astype("f4"))
        else:
            result[:, column] = codes
    return result
