"""Writers of small rasters and lidar files, independent of Kernos's own, and GDAL as a reader."""

import json
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest


def write_geotiff(name, cells, corner, step, epsg=32612, nodata=None):
    """One band, north-up, in one strip."""
    cells = np.ascontiguousarray(cells)
    model, key = (2, 2048) if epsg == 4326 else (1, 3072)
    tags = {
        256: ("I", [cells.shape[1]]),
        257: ("I", [cells.shape[0]]),
        258: ("H", [8 * cells.itemsize]),
        262: ("H", [1]),
        273: ("I", [8]),
        279: ("I", [cells.nbytes]),
        339: ("H", ["uif".index(cells.dtype.kind) + 1]),
        33550: ("d", [step, step, 0]),
        33922: ("d", [0, 0, 0, *corner, 0]),
        34735: ("H", [1, 1, 0, 3, 1024, 0, 1, model, 1025, 0, 1, 1, key, 0, 1, epsg]),
    }
    if nodata is not None:
        tags[42113] = ("B", f"{nodata}\0".encode())
    body, entries = cells.tobytes(), b""
    for tag, (code, values) in tags.items():
        packed = struct.pack(f"<{len(values)}{code}", *values)
        body += bytes(len(body) % 2)
        inline = packed.ljust(4, b"\0") if len(packed) <= 4 else struct.pack("<I", 8 + len(body))
        kind = {"B": 2, "H": 3, "I": 4, "d": 12}[code]
        entries += struct.pack("<HHI", tag, kind, len(values)) + inline
        body += packed
    body += bytes(len(body) % 2)
    directory = struct.pack("<H", len(tags)) + entries + bytes(4)
    Path(name).write_bytes(b"II*\0" + struct.pack("<I", 8 + len(body)) + body + directory)


def write_las(name, points):
    """LAS 1.2, format 0, from rows of x, y, z and class; to the centimetre."""
    header = bytearray(227)
    header[:4], header[24:26] = b"LASF", bytes([1, 2])
    struct.pack_into("<HIIBHI", header, 94, 227, 227, 0, 0, 20, len(points))
    struct.pack_into("<3d", header, 131, 0.01, 0.01, 0.01)
    records = [
        struct.pack("<3iHBBbBH", *(round(100 * x) for x in xyz), 0, 9, code, 0, 0, 0)
        for *xyz, code in points
    ]
    Path(name).write_bytes(bytes(header) + b"".join(records))


def gdal(*words):
    if not shutil.which(words[0]):
        pytest.skip(f"{words[0]} is not installed")
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout


def read_with_gdal(name):
    """What gdalinfo says, and the cells as [band, y, x]."""
    info = json.loads(gdal("gdalinfo", "-json", name))
    options = ("-q", "-of", "ENVI", "-co", "INTERLEAVE=BSQ", "-ot", "Float64")
    gdal("gdal_translate", *options, name, "gdal.raw")
    return info, np.fromfile("gdal.raw").reshape(-1, *info["size"][::-1])
