"""Files with chunks of any shape, read in pieces. The bytes that a run reads count its chunks."""

import os
import re
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

from samples import save

SHAPE = (512, 384)
CHUNKS = [(512, 16), (160, 384), (96, 48)]


def to_hdf5(array, chunk):
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("x", data=array, chunks=chunk, compression="gzip")
    return "in.h5"


def to_netcdf(array, chunk):
    with pytest.importorskip("netCDF4").Dataset("in.nc", "w") as file:
        names = [file.createDimension(n, size).name for n, size in zip("ab", SHAPE, strict=True)]
        file.createVariable("x", "f4", names, zlib=True, chunksizes=chunk)[:] = array
    return "in.nc"


def to_zarr(array, chunk):
    zarr = pytest.importorskip("zarr")
    zarr.open("in.zarr", mode="w", shape=SHAPE, chunks=chunk, dtype="f4")[:] = array
    return "in.zarr"


def blocks_of(chunk):
    return {"rowsperstrip": chunk[0]} if chunk[1] == SHAPE[1] else {"tile": chunk}


def to_tiff(array, chunk):
    pytest.importorskip("tifffile").imwrite("in.tif", array, compression="zlib", **blocks_of(chunk))
    return "in.tif"


def to_geotiff(array, chunk):
    """With a scale of its own in each of several bands, which share their blocks."""
    rasterio, bands = pytest.importorskip("rasterio"), array.reshape(-1, *SHAPE)
    form = {"tiled": chunk[1] < SHAPE[1], "blockysize": chunk[0], "blockxsize": chunk[1]}
    place = "EPSG:32633", rasterio.Affine(10, 0, 0, 0, -10, 0)
    with rasterio.open(
        "in.tif",
        "w",
        "GTiff",
        *SHAPE[::-1],
        len(bands),
        *place,
        "float32",
        compress="deflate",
        **form,
    ) as file:
        file.write(bands)
        file.scales = [1 + i / 8 for i in range(len(bands))]
    return "in.tif"


def bytes_read(kernos, *words):
    if not Path("/proc/self/io").exists():
        pytest.skip("only Linux counts a process's reads")
    job = subprocess.Popen(kernos.line(*words, "--force"), stderr=subprocess.PIPE, text=True)
    os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT)
    counts = Path(f"/proc/{job.pid}/io").read_text()
    message = job.communicate()[1]
    assert job.returncode == 0, message
    return int(re.search(r"rchar: (\d+)", counts)[1])


def assert_passes(kernos, passes, name, line, pieces, dataset):
    """In pieces the file is read so many times, and gives what it gives whole."""
    size = sum(part.stat().st_size for part in [Path(name), *Path(name).rglob("*")])
    whole = bytes_read(kernos, line, "-o whole.h5")
    assert bytes_read(kernos, line, pieces, "-o cut.h5") - whole < (passes - 0.5) * size
    with h5py.File("whole.h5") as expected, h5py.File("cut.h5") as found:
        np.testing.assert_array_equal(found[dataset], expected[dataset])


@pytest.fixture
def noise():
    return np.random.default_rng(0).random((3, *SHAPE), "f4")


@pytest.mark.parametrize("chunk", CHUNKS)
@pytest.mark.parametrize("write", [to_hdf5, to_netcdf, to_zarr, to_tiff, to_geotiff])
def test_slabs_read_each_chunk_once_in_a_pass(kernos, noise, write, chunk):
    name = write(noise[0], chunk)
    line = f"label {name} --threshold 0.6 --select 0=7:"
    assert_passes(kernos, 2, name, line, "--slab-bytes 1.5e5", "labels")


@pytest.mark.parametrize("write", [to_hdf5, to_netcdf, to_geotiff])
def test_portions_read_each_chunk_once(kernos, noise, write):
    is_raster = write is to_geotiff
    table = noise[:, 0].T if is_raster else noise[0]
    save("t.h5", x=table, y=(table[:, 0] > 0.5).astype("i4"))
    kernos("forest fit t.h5:/x --labels t.h5:/y --n-estimators 2 -o m.h5")
    name = write(noise if is_raster else table, CHUNKS[0])
    assert_passes(
        kernos, 1, name, f"forest predict m.h5 {name}", "--portion-bytes 1e5", "prediction"
    )


@pytest.mark.parametrize("chunk", [(40, 1), (1, 30), (3, 2)])
@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("u1", {"compression": None}),
        ("<i2", {"compression": "gzip", "shuffle": True}),
        (">i4", {"compression": "gzip"}),
        ("<f8", {"compression": "gzip", "fletcher32": True}),
        ("<u8", {"compression": "lzf"}),
    ],
)
def test_thin_chunks_of_which_some_were_never_written(kernos, chunk, dtype, options):
    image = np.random.default_rng(0).integers(0, 3, (40, 30)).astype(dtype)
    image[20:], image[:, 24:] = 2, 2
    save("plain.h5", x=image)
    with h5py.File("in.h5", "w") as file:
        stored = file.create_dataset("x", image.shape, dtype, chunks=chunk, fillvalue=2, **options)
        stored[:20, :24] = image[:20, :24]
    expected, found = (kernos.result(f"label {name}")["labels"] for name in ("plain.h5", "in.h5"))
    np.testing.assert_array_equal(found, expected)
