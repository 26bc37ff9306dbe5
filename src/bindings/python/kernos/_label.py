import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray
from numpy.typing import DTypeLike

from . import _core
from ._arrays import (
    READABLE,
    Array,
    as_array,
    empty,
    export,
    holds,
    loaded,
    mask_of,
    output,
    readable,
)
from ._options import takes_options

NEIGHBOURS = {1: {1: 4}, 2: {1: 4, 2: 8, 4: 4, 8: 8}, 3: {1: 6, 2: 18, 3: 26, 6: 6, 18: 18, 26: 26}}
VALUE_OPTIONS = ("background", "threshold", "below", "otsu", "tolerance", "mode")
AXIS_FLAGS = ("periodic", "clear_ends", "spanning", "wrapping")
IS_BOOL = {dtype: dtype.kind == "b" for dtype in READABLE}
INT32, INT32_PIXELS = np.dtype("int32"), 2**31


def neighbours_for(connectivity: int, axes: int, options: dict[str, Any]) -> int:
    """From scikit-image's way to say it, or the library's."""
    choices = NEIGHBOURS[2 if axes == 3 and options.get("slice_axis") is not None else axes]
    if connectivity not in choices:
        raise _core.OptionError(f"connectivity is {connectivity}; expected one of {list(choices)}")
    return choices[connectivity]


def storage_order(image: Array) -> list[int]:
    """Its axes, from the slowest in memory to the fastest. One that repeats a pixel stays first."""
    strides = image.strides if hasattr(image, "strides") else image.stride()
    return sorted(range(image.ndim), key=lambda axis: (strides[axis] != 0, -strides[axis]))


def room_for_labels(
    like: Array, shape: tuple[int, ...], order: list[int], dtype: DTypeLike | None, out: Array
) -> tuple[Array, Array]:
    """As `output`. A new array stores its axes in that order."""
    usual = "int32" if math.prod(shape) < INT32_PIXELS else "int64"
    name = usual if dtype is None else np.dtype(dtype).name
    if out is not None or order == sorted(order):
        return output(out, like, shape, name, (1, *shape) if len(shape) == 1 else None)
    stored = empty(like, [shape[axis] for axis in order], name)
    permute = stored.permute if hasattr(stored, "permute") else stored.transpose
    labels = permute([order.index(axis) for axis in range(len(order))])
    return labels, labels


def pixels_of(given: Array, name: str, options: dict[str, Any]) -> tuple[Array, Array, bool]:
    """The image, the mask of what is missing in it or None, and whether it must be binary."""
    given = loaded(given)
    image, missing = readable(given, name), mask_of(given)
    # Programs store True as any byte but 0. Binary mode joins them all, and needs no copy.
    binary = holds(image, "bool")
    if binary and any(options.get(key) is not None for key in VALUE_OPTIONS):
        image, binary = as_array(image, name), False
    return image, None if missing is None else readable(missing, name), binary


def labels_of(given: Array) -> tuple[Array, Array]:
    """Given labels in their own type, and the mask of what is missing in them or None."""
    given = loaded(given)
    missing = mask_of(given)
    if missing is None:
        return as_array(given, "labels"), None
    return as_array(given.data, "labels"), readable(missing, "labels")


def type_name(array: Array) -> str:
    return str(array.dtype).removeprefix("torch.")


def is_image(limit: object) -> bool:
    return isinstance(limit, list | tuple) or getattr(limit, "ndim", 0) > 0


def broadcastable(given: Array, name: str, axes: int) -> Array:
    """With leading axes of length 1, which the library repeats."""
    array = as_array(given, name)
    return array[(None,) * (axes - array.ndim)]


def take_limits(options: dict[str, Any], axes: int) -> dict[str, Array]:
    """Remove the thresholds that are images."""
    names = [name for name in ("threshold", "below") if is_image(options.get(name))]
    return {name: export(broadcastable(options.pop(name), name, axes)) for name in names}


def needs_conversions(options: dict[str, Any]) -> bool:
    get = options.get
    return "keep_values" in options or is_image(get("threshold")) or is_image(get("below"))


def label_any(
    given: Array,
    connectivity: int | None,
    dtype: DTypeLike | None,
    out: Array,
    options: dict[str, Any],
) -> tuple[Array, int]:
    image, missing, binary = pixels_of(given, "label_image", options)
    shape = tuple(image.shape)
    if len(shape) not in NEIGHBOURS:
        raise _core.DataError(f"label_image has {len(shape)} axes; expected 1, 2 or 3")
    neighbours = 0 if connectivity is None else neighbours_for(connectivity, len(shape), options)
    stored = dtype
    if options.get("keep_values") and dtype is None:
        stored = type_name(image)
    labels, filled = room_for_labels(image, shape, storage_order(image), stored, out)
    if len(shape) == 1:
        for name in AXIS_FLAGS:
            flags = np.ravel(False if options.get(name) is None else options[name])
            if len(flags) != 1:
                raise _core.OptionError(f"{name} has {len(flags)} entries; expected one")
            options[name] = [False, flags[0]]
        image = image[None]
        missing = None if missing is None else missing[None]
    tests = {"missing": missing} | take_limits(options, image.ndim)
    return labels, _core.label(export(image), export(filled), neighbours, binary, options, tests)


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
    `dtype` or `out` says otherwise, and are stored in the image's order, such as Fortran's. A NaN,
    and a pixel that a masked array masks, is in no region.

    `threshold` and `below` may be arrays, which are broadcast to give each pixel its own. With
    `keep_values`, the result has the image's type. With `slice_axis`, one call labels a whole stack
    of frames.
    """
    if background is not None:
        options["background"] = background
    # The usual call needs no conversions, which would cost more than a small image's labels.
    binary = IS_BOOL.get(label_image.dtype) if type(label_image) is ndarray else None
    if (
        binary is None
        or (options and (binary or needs_conversions(options)))
        or out is not None
        or dtype is not None
        or not (
            (in_c_order := (flags := label_image.flags).carray) or (flags.fnc and flags.behaved)
        )
        or not 1 < len(shape := label_image.shape) < 4
        or label_image.size >= INT32_PIXELS
    ):
        labels, count = label_any(label_image, connectivity, dtype, out, options)
    else:
        neighbours = (
            0 if connectivity is None else neighbours_for(connectivity, len(shape), options)
        )
        labels = np.empty(shape, INT32) if in_c_order else np.empty(shape, INT32, "F")
        count = _core.label(label_image, labels, neighbours, binary, options, {})
    return (labels, count) if return_num else labels


def named_images(given: Array, axes: int) -> dict[str, Array]:
    """One image, or a list of them. A list of rows or of planes is one image."""
    if given is None:
        return {}
    if isinstance(given, list | tuple) and all(getattr(a, "ndim", 0) >= axes for a in given):
        return {f"intensity[{i}]": image for i, image in enumerate(given)}
    return {"intensity": given}


def choose_columns(options: dict[str, Any], columns: str | Sequence[str] | None) -> None:
    if columns is not None:
        options["columns"] = columns if isinstance(columns, str) else ",".join(columns)


def room_for_columns(like: Array, columns: list[tuple[str, str, list[int]]]) -> dict[str, Array]:
    return {
        name: empty(like, shape, "bool" if name in ("spans", "wraps") else dtype)
        for name, dtype, shape in columns
    }


def read_columns(
    components: Any, like: Array, columns: list[tuple[str, str, list[int]]]
) -> dict[str, Array]:
    """Copies of those that the library's object holds."""
    table = room_for_columns(like, columns)
    components.read(list(table), **{name: export(array) for name, array in table.items()})
    return table


class LabelFaults(NamedTuple):
    """How a labelling differs from the right one.

    `split_pairs` counts twice each two neighbours that belong together but have different labels.
    `merged_labels` lie on more than one component, and `misnumbered_labels` are out of order or
    follow a gap. `wrong_background` counts the background pixels with a label and the others
    without one. `first_wrong` is the flat index of the first wrong pixel, or -1.
    """

    split_pairs: int
    merged_labels: int
    wrong_background: int
    misnumbered_labels: int
    first_wrong: int

    @property
    def correct(self) -> bool:
        """Whether every pixel has the right label."""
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
        self._order: list[int] = []

    @takes_options("label")
    def find(self, image: Array, *, connectivity: int | None = None, **options: Any) -> int:
        """Number the regions of a 2D or 3D image as `label` does, and return their count."""
        image, missing, binary = pixels_of(image, "image", options)
        if image.ndim not in (2, 3):
            raise _core.DataError(f"image has {image.ndim} axes; expected 2 or 3")
        neighbours = (
            0 if connectivity is None else neighbours_for(connectivity, image.ndim, options)
        )
        arrays = {"image": export(image), "missing": missing} | take_limits(options, image.ndim)
        self.count = int(self._components.find(neighbours, binary, options, **arrays))
        self._remember(image)
        return self.count

    @property
    def otsu_threshold(self) -> float:
        """The threshold that `otsu` chose in the last `find`, and otherwise NaN."""
        return float(self._components.otsu_threshold())

    @takes_options("regions")
    def assign(self, labels: Array, *, connectivity: int | None = None, **options: Any) -> int:
        """Take each number above 0 for one region, connected or not, and return their count.

        Rows follow those numbers upwards, and `paint` gives the rows' own, from 1.
        """
        labels, missing = labels_of(labels)
        if labels.ndim not in (2, 3):
            raise _core.DataError(f"labels has {labels.ndim} axes; expected 2 or 3")
        if connectivity is not None:
            options["connectivity"] = neighbours_for(connectivity, labels.ndim, options)
        self.count = int(self._components.assign(options, labels=export(labels), missing=missing))
        self._remember(labels)
        return self.count

    def _remember(self, image: Array) -> None:
        self._order = storage_order(image)
        self._shape, self._like = tuple(image.shape), empty(image, [0], "uint8")

    def paint(self, *, dtype: DTypeLike | None = None, out: Array = None) -> Array:
        """Return each pixel's label, in a new array of `dtype` or in `out`."""
        labels, filled = room_for_labels(self._like, self._shape, self._order, dtype, out)
        self._components.paint(out=export(filled))
        return labels

    @takes_options("measure")
    def measure(
        self,
        image: Array = None,
        intensity: Array = None,
        *,
        weight: Array = None,
        columns: str | Sequence[str] | None = None,
        **options: Any,
    ) -> dict[str, Array]:
        """Return the columns of `kernos label --stats`, in which row i describes label i + 1.

        A column keeps its axes, so `centroid` is (regions, axes). `image` adds each region's first
        value. The other arguments are those of `kernos.measure`.
        """
        choose_columns(options, columns)
        axes, intensities = len(self._shape), named_images(intensity, len(self._shape))
        # No region begins in a masked pixel, so the image can keep its type.
        given = {"image": image if mask_of(image) is None else image.data, **intensities}
        arrays = {name: as_array(a, name) for name, a in given.items() if a is not None}
        if weight is not None:
            arrays["weight"] = broadcastable(weight, "weight", axes)

        def call(table: dict[str, Array]) -> list[tuple[str, str, list[int]]]:
            exported = {name: export(array) for name, array in (arrays | table).items()}
            names = list(intensities)
            return list(self._components.measure(axes, names, bool(table), options, **exported))

        table = room_for_columns(self._like, call({}))
        call(table)
        return table

    def contacts(self, *, voxel_size: Sequence[float] | None = None) -> dict[str, Array]:
        """Return `label` (n, 2), `faces` and `area` for each two regions that share faces."""
        columns = self._components.contacts(len(self._shape), {"voxel_size": voxel_size})
        return read_columns(self._components, self._like, columns)

    def check(self, labels: Array) -> LabelFaults:
        """Compare another labelling of the image with this one."""
        return LabelFaults(*self._components.check(labels=export(as_array(labels, "labels"))))
