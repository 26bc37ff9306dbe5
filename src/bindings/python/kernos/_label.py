import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arrays import Array, as_array, empty, export

NEIGHBOURS = {1: {1: 4}, 2: {1: 4, 2: 8, 4: 4, 8: 8}, 3: {1: 6, 2: 18, 3: 26, 6: 6, 18: 18, 26: 26}}


def label(
    label_image: Array,
    background: float | None = None,
    return_num: bool = False,
    connectivity: int | None = None,
    *,
    mode: Literal["multi", "binary"] | None = None,
    threshold: float | None = None,
    tolerance: float = 0,
    periodic: Sequence[bool] | None = None,
    fill_holes: bool = False,
    clear_border: bool = False,
    min_size: int = 0,
    keep_largest: int = 0,
    dtype: DTypeLike | None = None,
) -> Array:
    """Number the connected regions of equal value, as `skimage.measure.label` does.

    The image has 1 to 3 axes. `connectivity` is the number of axes along which a neighbour may
    differ, or the number of neighbours; the default is all. The further options are those of
    docs/label.md. Returns the labels, or with `return_num` the labels and their count. They are
    int32, or int64 from 2**31 pixels on, unless `dtype` says otherwise.
    """
    image = as_array(label_image, "label_image")
    shape = tuple(image.shape)
    if len(shape) not in NEIGHBOURS:
        raise _core.DataError(f"label_image has {len(shape)} axes; expected 1, 2 or 3")
    choices = NEIGHBOURS[len(shape)]
    if connectivity is not None and connectivity not in choices:
        raise _core.OptionError(f"connectivity is {connectivity}; expected one of {list(choices)}")
    wraps = [False] * len(shape) if periodic is None else [bool(axis) for axis in periodic]
    if len(wraps) != len(shape):
        raise _core.OptionError(f"periodic has {len(wraps)} entries; expected one for each axis")
    if len(shape) == 1:
        # Periodic across, the one row has no border there.
        image, wraps = image[None], [True, *wraps]

    usual = "int32" if math.prod(shape) < 2**31 else "int64"
    labels = empty(image, image.shape, usual if dtype is None else np.dtype(dtype).name)
    count = _core.label(
        label_image=export(image),
        labels=export(labels),
        connectivity=choices[connectivity or len(shape)],
        mode=mode,
        background=background.item() if isinstance(background, np.generic) else background,
        threshold=threshold.item() if isinstance(threshold, np.generic) else threshold,
        tolerance=tolerance,
        periodic=[*wraps, False][:3],
        fill_holes=bool(fill_holes),
        clear_border=bool(clear_border),
        min_size=min_size,
        keep_largest=keep_largest,
    )
    return (labels.reshape(shape), count) if return_num else labels.reshape(shape)
