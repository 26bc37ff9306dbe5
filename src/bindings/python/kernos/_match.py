from . import _core
from ._arrays import Array, as_array, empty, export


def match(
    patterns: Array, queries: Array, *, start: int = 0, end: int | None = None, stride: int = 0
) -> tuple[Array, Array]:
    """Find the row of `patterns` nearest to each row of `queries`, over the columns start:end.

    With a `stride`, `queries` is one signal, with a query every so many samples. Returns the index
    (int64; the lowest on a tie) and the squared distance (float64) for each.
    """
    patterns, queries = as_array(patterns, "patterns"), as_array(queries, "queries")
    count = len(queries) if queries.ndim else 0
    if stride > 0 and patterns.ndim:
        count = len(range(0, count - patterns.shape[-1] + 1, stride))
    index, distance = empty(queries, [count], "int64"), empty(queries, [count], "float64")
    _core.match(
        patterns=export(patterns),
        queries=export(queries),
        index=export(index),
        distance=export(distance),
        start=start,
        end=end,
        stride=stride,
    )
    return index, distance
