from typing import Any

from . import _core
from ._arrays import Array, as_array, empty, export, output
from ._options import takes_options

Pair = tuple[Array, Array]


def room_for(queries: Array, width: int, stride: int, k: int, out: Pair | None) -> Pair:
    count = len(queries) if queries.ndim else 0
    if stride:
        count = _core.count_slices(count, width, stride)
    shape = (count,) if k == 1 else (count, k)
    if out is None:
        return empty(queries, shape, "int64"), empty(queries, shape, "float64")
    index, distance = out
    return output(index, queries, shape, "int64")[0], output(distance, queries, shape, "float64")[0]


@takes_options("match")
def match(patterns: Array, queries: Array, *, out: Pair | None = None, **options: Any) -> Pair:
    """Find the row of `patterns` nearest to each row of `queries`, over the columns start:end.

    Returns the index (int64; the lowest on a tie) and the squared distance (float64) for each, or
    in its place the inner product or the cosine. With `k` above 1 both are (queries, k), the best
    first.
    """
    patterns, queries = as_array(patterns, "patterns"), as_array(queries, "queries")
    stride, k = _core.stride_and_k(options) if options else (0, 1)
    index, distance = room_for(queries, patterns.shape[-1] if patterns.ndim else 1, stride, k, out)
    _core.match(
        options,
        patterns=export(patterns),
        queries=export(queries),
        index=export(index),
        distance=export(distance),
    )
    return index, distance


class Matcher:
    """Patterns made ready for many calls. It keeps its own copy of them, where they are."""

    @takes_options("match")
    def __init__(self, patterns: Array, **options: Any) -> None:
        patterns = as_array(patterns, "patterns")
        self._matcher = _core.make_matcher(options, patterns=export(patterns))
        self._width = patterns.shape[1]
        self._stride, self._k = _core.stride_and_k(options)

    def match(self, queries: Array, *, out: Pair | None = None) -> Pair:
        """Return the indices and distances that `kernos.match` gives for the kept patterns."""
        queries = as_array(queries, "queries")
        index, distance = room_for(queries, self._width, self._stride, self._k, out)
        self._matcher.match(queries=export(queries), index=export(index), distance=export(distance))
        return index, distance
