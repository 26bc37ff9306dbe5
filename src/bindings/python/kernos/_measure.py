import itertools
from collections.abc import Sequence
from typing import Any

from ._arrays import Array
from ._label import Components
from ._options import take_options, takes_options


def flattened(table: dict[str, Array]) -> dict[str, Array]:
    """A column for each entry of a row, such as centroid_0, as in the command's CSV files."""
    return {
        "_".join([name, *map(str, entry)]): column[(slice(None), *entry)]
        for name, column in table.items()
        for entry in itertools.product(*map(range, column.shape[1:]))
    }


@takes_options("regions", "measure")
def measure(
    labels: Array,
    intensity: Array = None,
    *,
    weight: Array = None,
    columns: str | Sequence[str] | None = None,
    **options: Any,
) -> dict[str, Array]:
    """Measure each region of a 2D or 3D label image, as `skimage.measure.regionprops_table` does.

    Each number above 0 is a region, connected or not. Returns a dict of arrays of one length, which
    `pandas.DataFrame` takes, with the columns of `kernos measure`; `label` comes first, and rises.

    `intensity` is an image, one with a last axis of channels, or a list of images. What is NaN or
    masked in it is left out. `weight` is each pixel's own area or volume, and is broadcast.
    """
    regions = Components()
    regions.assign(labels, **take_options(options, "regions"))
    return flattened(regions.measure(None, intensity, weight=weight, columns=columns, **options))


@takes_options("regions", without=["connectivity"])
def contacts(
    labels: Array, *, voxel_size: Sequence[float] | None = None, **options: Any
) -> dict[str, Array]:
    """Find the pairs of regions of a label image that share faces of pixels.

    Returns `label_0` and `label_1`, the lesser first, with the number of `faces` and their `area`.
    """
    regions = Components()
    regions.assign(labels, **options)
    return flattened(regions.contacts(voxel_size=voxel_size))
