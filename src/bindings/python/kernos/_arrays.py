"""What differs between NumPy, CuPy and PyTorch."""

import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from . import _core

Array: TypeAlias = Any

DLPACK_HOST = (1, 3, 11)  # plain, and pinned by CUDA or ROCm
DLPACK_ROCM = 10


def library_of(array: Array) -> ModuleType:
    for name, kind in (("torch", "Tensor"), ("cupy", "ndarray")):
        if name in sys.modules and isinstance(array, getattr(sys.modules[name], kind)):
            return sys.modules[name]
    return np


def is_on_gpu(array: Array) -> bool:
    return library_of(array) is not np and array.__dlpack_device__()[0] not in DLPACK_HOST


def mask_of(given: Array) -> Array:
    """True where a masked array is masked; None if nothing is."""
    return given.mask if hasattr(given, "mask") and np.ma.is_masked(given) else None


def with_nan(given: Array) -> Array:
    """A masked array as real numbers, with NaN where it is masked. Any other stays."""
    if mask_of(given) is None or given.dtype.kind not in "biuf":
        return given
    return given.astype(np.result_type(given.dtype, "f4")).filled(np.nan)


def as_array(given: Array, name: str) -> Array:
    """As `readable`, with NaN for what is masked, and 1 for every True."""
    array = readable(with_nan(given), name)
    if isinstance(array, np.ndarray) and array.dtype.kind == "b":
        stored = array.view("u1")
        return stored != 0 if stored.max(initial=0) > 1 else array
    return array


def readable(given: Array, name: str) -> Array:
    """Copies only what no kernel can read: 16-bit reals, swapped bytes, reversed axes."""
    library = library_of(given)
    if library.__name__ == "torch":
        if given.is_complex():
            raise TypeError(f"{name} holds {given.dtype}; expected real numbers")
        narrow = given.is_floating_point() and given.element_size() < 4
        return given.detach().float() if narrow else given.detach()
    array = library.asarray(given)
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind not in "biuf":
        raise TypeError(f"{name} holds {array.dtype}; expected real numbers")
    wanted = np.dtype(f"{kind}{min(max(size, 4), 8) if kind == 'f' else size}")
    misplaced = library is np and not array.flags.aligned
    if array.dtype != wanted or misplaced or any(step < 0 or step % size for step in array.strides):
        return array.astype(wanted, order="C")
    return array


def export(array: Array) -> object:
    """On a GPU, DLPack has the default stream, and so Kernos's, wait for the array's own."""
    if array is None or not is_on_gpu(array):
        return array
    return array.__dlpack__(stream=0 if array.__dlpack_device__()[0] == DLPACK_ROCM else 1)


def empty(like: Array, shape: Sequence[int], dtype: str) -> Array:
    library = library_of(like)
    if library.__name__ == "torch":
        return library.empty(tuple(shape), dtype=getattr(library, dtype), device=like.device)
    return library.empty(tuple(shape), dtype)


def output(
    out: Array, like: Array, shape: Sequence[int], dtype: str, flat: Sequence[int] | None = None
) -> tuple[Array, Array]:
    """The caller's `out` or a new array, and the same memory as the library is to fill it."""
    if out is None:
        out = empty(like, shape, dtype)
        return out, out if flat is None else out.reshape(tuple(flat))
    if library_of(out) is np and not (isinstance(out, np.ndarray) and out.flags.writeable):
        raise _core.DataError("out is not a writable array")
    if str(out.dtype).endswith("bool"):
        raise _core.DataError(f"out holds bool; expected numbers such as {dtype}")
    if tuple(out.shape) != tuple(shape):
        raise _core.DataError(f"out is {tuple(out.shape)}; expected {tuple(shape)}")
    filled = readable(out, "out").reshape(tuple(shape if flat is None else flat))
    if 0 not in shape and address_of(filled) != address_of(out):
        raise _core.DataError("out cannot be filled in place, because of its type or its strides")
    return out, filled


def address_of(array: Array) -> int:
    name = library_of(array).__name__
    if name == "numpy":
        return int(array.ctypes.data)
    return int(array.data_ptr() if name == "torch" else array.data.ptr)


def beside(like: Array, array: Array) -> Array:
    """A NumPy array, as one of that kind and place."""
    library = library_of(like)
    if library.__name__ == "torch":
        return library.tensor(array, device=like.device)
    return library.asarray(array)


def on_host(array: Array) -> Array:
    name = library_of(array).__name__
    return (
        array.detach().cpu().numpy()
        if name == "torch"
        else array.get()
        if name == "cupy"
        else array
    )
