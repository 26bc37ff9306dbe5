"""What differs between NumPy, CuPy and PyTorch.

A small call spends much of its time here, so each function first deals with the usual case: a NumPy
array without gaps.
"""

import functools
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy import ndarray

from . import _core

Array: TypeAlias = Any

DLPACK_HOST = (1, 3, 11)  # plain, and pinned by CUDA or ROCm
DLPACK_ROCM = 10
NUMBERS = frozenset(map(np.dtype, "bBhHiIlLqQfd"))
READABLE = NUMBERS | {np.dtype(bool)}


@functools.lru_cache
def library_for(kind: type) -> ModuleType:
    for name, base in (("torch", "Tensor"), ("cupy", "ndarray")):
        if name in sys.modules and issubclass(kind, getattr(sys.modules[name], base)):
            return sys.modules[name]
    return np


def library_of(array: Array) -> ModuleType:
    return np if type(array) is ndarray else library_for(array.__class__)


def device_of(array: Array) -> int:
    """DLPack's number for its kind of device."""
    library = library_of(array)
    if library is np or (library.__name__ == "torch" and array.is_cpu):
        return DLPACK_HOST[0]
    return int(array.__dlpack_device__()[0])


def is_on_gpu(array: Array) -> bool:
    return type(array) is not ndarray and device_of(array) not in DLPACK_HOST


def holds(array: Array, dtype: str) -> bool:
    library = library_of(array)
    return bool(array.dtype == (getattr(library, dtype) if library.__name__ == "torch" else dtype))


def loaded(given: Array) -> Array:
    """As an array, with the mask that `asarray` drops: a netCDF4 variable's, or a list's items'."""
    if isinstance(given, ndarray) or library_of(given) is not np:
        return given
    if isinstance(given, list | tuple) and any(hasattr(item, "mask") for item in given):
        return np.ma.stack([loaded(item) for item in given])
    return np.asanyarray(given)


def mask_of(given: Array) -> Array:
    """True where a masked array is masked; None if nothing is."""
    return given.mask if hasattr(given, "mask") and np.ma.is_masked(given) else None


def filled_with_nan(masked: Array) -> Array:
    return masked.astype(np.result_type(masked.dtype, "f4")).filled(np.nan)


def with_nan(given: Array) -> Array:
    """A masked array as real numbers, with NaN where it is masked. Any other stays."""
    if mask_of(given) is None or given.dtype.kind not in "biuf":
        return given
    return filled_with_nan(given)


def as_array(given: Array, name: str) -> Array:
    """As `readable`, with NaN for what is masked, and 1 for every True."""
    if type(given) is ndarray and given.dtype in NUMBERS and given.flags.carray:
        return given
    array = readable(with_nan(loaded(given)), name)
    if isinstance(array, ndarray) and array.dtype.kind == "b":
        stored = array.view("u1")
        return stored != 0 if stored.max(initial=0) > 1 else array
    return array


def readable(given: Array, name: str) -> Array:
    """Copies only what no kernel can read: 16-bit reals, swapped bytes, reversed axes."""
    if type(given) is ndarray and given.dtype in READABLE and given.flags.carray:
        return given
    library = library_of(given)
    if library.__name__ == "torch":
        return readable_tensor(given, name)
    array = library.asarray(given)
    if array.dtype in READABLE and has_plain_strides(array):
        return array
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind not in "biuf":
        raise TypeError(f"{name} holds {array.dtype}; expected real numbers")
    return array.astype(f"{kind}{min(max(size, 4), 8) if kind == 'f' else size}", order="C")


def readable_tensor(tensor: Array, name: str) -> Array:
    dtype = tensor.dtype
    if dtype.is_complex:
        raise TypeError(f"{name} holds {dtype}; expected real numbers")
    if tensor.requires_grad:
        tensor = tensor.detach()
    return tensor.float() if dtype.is_floating_point and tensor.element_size() < 4 else tensor


def has_plain_strides(array: Array) -> bool:
    """Whether its elements are aligned, and no axis is reversed."""
    size = array.itemsize
    for step in array.strides:
        if step < 0 or step % size:
            return False
    return type(array) is not ndarray or array.flags.aligned


def export(array: Array) -> object:
    """On a GPU, DLPack has the default stream, and so Kernos's, wait for the array's own."""
    if type(array) is ndarray or array is None or (device := device_of(array)) in DLPACK_HOST:
        return array
    return array.__dlpack__(stream=0 if device == DLPACK_ROCM else 1)


def empty(like: Array, shape: Sequence[int], dtype: str) -> Array:
    if type(like) is ndarray:
        return np.empty(shape, dtype)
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
    elif not (
        type(out) is ndarray and out.dtype in NUMBERS and out.flags.carray and out.shape == shape
    ):
        return out, in_place(out, tuple(shape), dtype, tuple(shape if flat is None else flat))
    return out, out if flat is None or flat == shape else out.reshape(tuple(flat))


def in_place(out: Array, shape: tuple[int, ...], dtype: str, flat: tuple[int, ...]) -> Array:
    """Check the caller's array, and give it the shape `flat` without a copy."""
    if library_of(out) is np and not (isinstance(out, ndarray) and out.flags.writeable):
        raise _core.DataError("out is not a writable array")
    if holds(out, "bool"):
        raise _core.DataError(f"out holds bool; expected numbers such as {dtype}")
    if tuple(out.shape) != shape:
        raise _core.DataError(f"out is {tuple(out.shape)}; expected {shape}")
    filled = readable(out, "out")
    if flat != shape:
        filled = filled.reshape(flat)
    if filled is not out and 0 not in shape and address_of(filled) != address_of(out):
        raise _core.DataError("out cannot be filled in place, because of its type or its strides")
    return filled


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
