from typing import Any

from . import _core
from ._arrays import Array, as_array, export, output
from ._options import takes_options

Pair = tuple[Array, Array]


def room_for(queries: Array, width: int, options: dict[str, Any], out: Pair | None) -> Pair:
    count = len(queries) if queries.ndim else 0
    k = 1
    if options:
        count, k = _core.count_answers(count, width, options)
    shape = [count] if k == 1 else [count, k]
    index, distance = (None, None) if out is None else out
    return output(index, queries, shape, "int64")[0], output(distance, queries, shape, "float64")[0]


@takes_options("match")
def match(patterns: Array, queries: Array, *, out: Pair | None = None, **options: Any) -> Pair:
    """Find the row of `patterns` nearest to each row of `queries`, over the columns start:end.

    Returns the index (int64; the lowest on a tie) and the squared distance (float64) for each, or
    in its place the inner product or the cosine. With `k` above 1 both are (queries, k), the best
    first.
    """
    patterns, queries = as_array(patterns, "patterns"), as_array(queries, "queries")
    index, distance = room_for(queries, patterns.shape[-1] if patterns.ndim else 1, options, out)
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
        self._width, self._options = patterns.shape[1], options

    def match(self, queries: Array, *, out: Pair | None = None) -> Pair:
        """As `kernos.match`."""
        queries = as_array(queries, "queries")
        index, distance = room_for(queries, self._width, self._options, out)
        self._matcher.match(queries=export(queries), index=export(index), distance=export(distance))
        return index, distance
