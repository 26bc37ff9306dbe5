"""Writers for small inputs, independent of Kernos's own."""

import gzip
import struct
from pathlib import Path

import h5py
import numpy as np


def save(name, **arrays):
    with h5py.File(name, "w") as file:
        file.update(arrays)


def cut_off(name, keep=0.6):
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[: int(keep * len(content))])


def attributes(group):
    return {k: v.decode() if isinstance(v, bytes) else v for k, v in group.attrs.items()}


def joined(values):
    return ",".join(map(str, values))


def write_nifti(name, volumes, affine, dtype="<f4", slope=0.0):
    """`volumes` is [volume, z, y, x]."""
    order, code = dtype[0], {"i2": 4, "f4": 16, "f8": 64}[dtype[1:]]
    header = bytearray(352)
    struct.pack_into(order + "i", header, 0, 348)
    struct.pack_into(order + "8h", header, 40, 4, *volumes.shape[::-1], 1, 1, 1)
    struct.pack_into(order + "2h", header, 70, code, 8 * int(dtype[2]))
    sizes = np.linalg.norm(affine[:3, :3], axis=0)
    struct.pack_into(order + "10f", header, 76, 1, *sizes, 1, 1, 1, 1, 352, slope)
    struct.pack_into(order + "h", header, 254, 1)
    struct.pack_into(order + "12f", header, 280, *affine[:3].ravel())
    header[344:347] = b"n+1"
    content = bytes(header) + (volumes / (slope or 1)).astype(dtype).tobytes()
    Path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)


def write_tck(name, streamlines, dtype="<f4", count=None):
    datatype = f"Float{8 * int(dtype[2])}{'LE' if dtype[0] == '<' else 'BE'}"
    header = f"mrtrix tracks  \ncount: {count or len(streamlines)}\ndatatype: {datatype}\n"
    parts = [part for points in streamlines for part in (points, np.full((1, 3), np.nan))]
    points = np.concatenate([*parts, np.full((1, 3), np.inf)]).astype(dtype)
    Path(name).write_bytes(f"{header}file: . 100\nEND\n".encode().ljust(100) + points.tobytes())


def write_dat(name, patterns, labels, start, end):
    header = struct.pack(">IIIBB", patterns.shape[1], 1, len(patterns), start, end)
    Path(name).write_bytes(header + patterns.astype("u1").tobytes() + labels.astype("u1").tobytes())
