import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arrays import Array, as_array, empty, export, mask_of, output, readable
from ._options import takes_options

NEIGHBOURS = {1: {1: 4}, 2: {1: 4, 2: 8, 4: 4, 8: 8}, 3: {1: 6, 2: 18, 3: 26, 6: 6, 18: 18, 26: 26}}


def neighbours_for(connectivity: int | None, axes: int, options: dict[str, Any]) -> int | None:
    """From scikit-image's way to say it, or the library's."""
    choices = NEIGHBOURS[2 if axes == 3 and options.get("slice_axis") is not None else axes]
    if connectivity is not None and connectivity not in choices:
        raise _core.OptionError(f"connectivity is {connectivity}; expected one of {list(choices)}")
    return None if connectivity is None else choices[connectivity]


def label_type(shape: tuple[int, ...], dtype: DTypeLike | None) -> str:
    usual = "int32" if math.prod(shape) < 2**31 else "int64"
    return usual if dtype is None else np.dtype(dtype).name


def pixels_of(given: Array, name: str, options: dict[str, Any]) -> tuple[Array, Array]:
    """The image, and the mask of what is missing in it or None."""
    image, missing = readable(given, name), mask_of(given)
    if isinstance(image, np.ndarray) and image.dtype.kind == "b":
        # Programs store True as any byte but 0. Binary mode joins them all, and needs no copy.
        if all(
            options.get(key) is None for key in ("background", "threshold", "tolerance", "mode")
        ):
            options["mode"] = "binary"
        else:
            image = as_array(image, name)
    return image, None if missing is None else readable(missing, name)


@takes_options("label")
def label(
    label_image: Array,
    background: float | None = None,
    return_num: bool = False,
    connectivity: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Array = None,
    **options: Any,
) -> Array:
    """Number the connected regions of equal value, as `skimage.measure.label` does.

    The image has 1 to 3 axes. `connectivity` is the number of axes along which a neighbour may
    differ, or the number of neighbours; the default is all. Returns the labels, or with
    `return_num` the labels and their count. They are int32, or int64 from 2**31 pixels on, unless
    `dtype` or `out` says otherwise. A NaN, and a pixel that a masked array masks, is in no region.
    """
    options["background"] = background
    image, missing = pixels_of(label_image, "label_image", options)
    shape = tuple(image.shape)
    if len(shape) not in NEIGHBOURS:
        raise _core.DataError(f"label_image has {len(shape)} axes; expected 1, 2 or 3")
    options["connectivity"] = neighbours_for(connectivity, len(shape), options)
    if len(shape) == 1:
        wraps = np.ravel(False if options.get("periodic") is None else options["periodic"])
        if len(wraps) != 1:
            raise _core.OptionError(f"periodic has {len(wraps)} entries; expected one")
        image, options["periodic"] = image[None], [False, wraps[0]]
        missing = None if missing is None else missing[None]
    flat = image.shape if len(shape) == 1 else None
    labels, filled = output(out, image, shape, label_type(shape, dtype), flat)
    count = _core.label(options, label_image=export(image), missing=missing, out=export(filled))
    return (labels, count) if return_num else labels


class LabelFaults(NamedTuple):
    """How a labelling differs from the right one. `first_wrong` is a flat index, or -1."""

    split_pairs: int
    merged_labels: int
    wrong_background: int
    misnumbered_labels: int
    first_wrong: int

    @property
    def correct(self) -> bool:
        return self.first_wrong < 0


class Components:
    """The regions of the last image that `find` was given, and the memory to find them in.

    Keep one for a series of images, to label and measure each without allocating again.
    """

    def __init__(self) -> None:
        self.count = 0
        self._components = _core.Components()
        self._shape: tuple[int, ...] = ()
        self._like: Array = None

    @takes_options("label")
    def find(self, image: Array, *, connectivity: int | None = None, **options: Any) -> int:
        """Number the regions of a 2D or 3D image as `label` does, and return their count."""
        image, missing = pixels_of(image, "image", options)
        if image.ndim not in (2, 3):
            raise _core.DataError(f"image has {image.ndim} axes; expected 2 or 3")
        options["connectivity"] = neighbours_for(connectivity, image.ndim, options)
        self.count = int(self._components.find(options, image=export(image), missing=missing))
        self._shape, self._like = tuple(image.shape), empty(image, [0], "uint8")
        return self.count

    def paint(self, *, dtype: DTypeLike | None = None, out: Array = None) -> Array:
        """Each pixel's label."""
        labels, filled = output(out, self._like, self._shape, label_type(self._shape, dtype))
        self._components.paint(out=export(filled))
        return labels

    @takes_options("measure")
    def measure(
        self, image: Array = None, intensity: Array = None, **options: Any
    ) -> dict[str, Array]:
        """The columns of `kernos label --stats`, in which row i describes label i + 1.

        `image` adds each region's first value, and `intensity` its sum, minimum and maximum there.
        """
        # No region begins in a masked pixel, so the image can keep its type.
        given = {"image": image if mask_of(image) is None else image.data, "intensity": intensity}
        arrays = {name: export(as_array(a, name)) for name, a in given.items() if a is not None}
        columns = {
            name: empty(self._like, shape, "bool" if name in ("spans", "wraps") else dtype)
            for name, dtype, shape in self._components.measure(len(self._shape), options, **arrays)
        }
        self._components.read(list(columns), **{name: export(a) for name, a in columns.items()})
        return columns

    def check(self, labels: Array) -> LabelFaults:
        """Compare another labelling of the image with this one."""
        return LabelFaults(*self._components.check(labels=export(as_array(labels, "labels"))))
