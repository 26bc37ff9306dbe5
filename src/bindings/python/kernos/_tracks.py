from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import DTypeLike

from . import _core
from ._arrays import Array, as_array, export
from ._label import room_for_labels, storage_order
from ._options import takes_options

EVENT_KINDS = np.array(["birth", "death", "split", "merge"])
PAIR = ("before", "after", "cells")


def named(table: ndarray, names: tuple[str, ...]) -> dict[str, ndarray]:
    return dict(zip(names, table.T, strict=True))


def steps(before: list[Array], after: list[Array]) -> dict[str, list[object]]:
    """Two steps' blocks, as the library takes them."""
    given = {"before": before, "after": after}
    return {name: [export(as_array(a, name)) for a in blocks] for name, blocks in given.items()}


def overlaps(before: Array, after: Array) -> dict[str, ndarray]:
    """Count the cells that each label of one image shares with each label of another.

    Returns the NumPy arrays `before`, `after` and `cells`, sorted by the pair. Either label of a
    pair may be 0, but not both.
    """
    return named(_core.overlaps(None, **steps([before], [after])), PAIR)


class Tracker:
    """Follows labelled regions from step to step. Its tables are dicts of NumPy arrays.

    A region continues the track of the earlier region that it overlaps most, unless a larger
    overlap has taken that track. Every other region begins a track; they are numbered from 1.
    """

    @takes_options("track")
    def __init__(self, **options: Any) -> None:
        self._tracks = _core.Tracks(options)

    def advance(self, before: Array, after: Array) -> None:
        """Take the labels of the last step, or None before the first, and those of the next."""
        self._tracks.advance(None, **steps([] if before is None else [before], [after]))

    def paint(self, labels: Array, *, dtype: DTypeLike | None = None, out: Array = None) -> Array:
        """Return each cell's track, for the labels of the last step or any part of them."""
        labels = as_array(labels, "labels")
        dtype = "int32" if dtype is None and self.count < 2**31 else dtype or "int64"
        tracks, filled = room_for_labels(
            labels, tuple(labels.shape), storage_order(labels), dtype, out
        )
        self._tracks.paint(labels=export(labels.reshape(filled.shape)), out=export(filled))
        return tracks

    @property
    def count(self) -> int:
        """The number of tracks that have begun so far."""
        return int(self._tracks.count())

    @property
    def regions(self) -> dict[str, ndarray]:
        """The `label` and the `track` of each region of the last step."""
        return named(self._tracks.table("regions"), ("label", "track"))

    @property
    def overlaps(self) -> dict[str, ndarray]:
        """The overlaps of the last two steps, as `kernos.overlaps` gives them."""
        return named(self._tracks.table("overlaps"), PAIR)

    @property
    def events(self) -> dict[str, ndarray]:
        """The last step's `event` of each `track` that had one: birth, death, split or merge.

        `other` is the track that it split from or merged into, or else 0.
        """
        table = named(self._tracks.table("events"), ("event", "track", "other"))
        return table | {"event": EVENT_KINDS[table["event"]]}
