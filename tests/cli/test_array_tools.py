"""Arrays that each field's own programs wrote. A test skips if its program is not installed."""

import shutil
import subprocess

import numpy as np
import pytest

from array_jobs import ARRAYS, WITH_GAPS, assert_same_labels, assert_same_results
from plain_commit import COMMAND, Scan

VOLUME = ARRAYS["image"]


def tool(line):
    words = line.split()
    if shutil.which(words[0]) is None:
        pytest.skip(f"{words[0]} is not installed")
    subprocess.run(words, check=True, capture_output=True, timeout=120)


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF4_CLASSIC"])
@pytest.mark.parametrize(
    ("dtype", "options", "attrs"),
    [
        ("f8", {}, {}),
        ("f4", {"compression": "zlib", "fill_value": -1}, {}),
        (">f4", {"endian": "big", "fletcher32": True}, {}),
        ("i2", {"compression": "zlib"}, {"scale_factor": 0.25, "add_offset": 50.0}),
        ("i4", {"fill_value": -9999}, {}),
    ],
)
def test_netcdf4(kernos, form, dtype, options, attrs):
    netcdf = pytest.importorskip("netCDF4")
    with netcdf.Dataset("a.nc", "w", format=form) as file:
        file.createDimension("time", None)
        for name, array in WITH_GAPS.items():
            axes = [file.createDimension(f"{name}_{i}", n).name for i, n in enumerate(array.shape)]
            file.createVariable(axes[0], "f4", axes[:1])[:] = range(len(array))
            variable = file.createVariable(name, dtype, ["time", *axes], **options)
            variable.setncatts(attrs)
            variable[0] = np.ma.array(np.nan_to_num(array), mask=np.isnan(array))
    assert_same_results(kernos, "a.nc", WITH_GAPS)


@pytest.mark.parametrize("engine", ["netcdf4", "h5netcdf"])
@pytest.mark.parametrize("encoding", [{}, {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}])
def test_xarray(kernos, engine, encoding):
    xarray = pytest.importorskip("xarray")
    pytest.importorskip(engine.replace("netcdf4", "netCDF4"))
    arrays = {k: ([f"{k}_{i}" for i in range(a.ndim)], a) for k, a in WITH_GAPS.items()}
    encodings = {name: {**encoding, "zlib": True} for name in arrays}
    xarray.Dataset(arrays).to_netcdf("a.nc", engine=engine, encoding=encodings)
    assert_same_results(kernos, "a.nc", WITH_GAPS)


@pytest.mark.parametrize("dtype", ["f8", "f4", "u1", "i8"])
@pytest.mark.parametrize("vectors", ["row", "column"])
def test_hdf5storage(kernos, dtype, vectors):
    storage = pytest.importorskip("hdf5storage")
    options = storage.Options(oned_as=vectors, compress_size_threshold=300)
    arrays = {f"/{name}": array.astype(dtype) for name, array in ARRAYS.items()}
    storage.writes(
        {**arrays, "/note": "text", "/cell": [np.eye(3)]}, filename="a.mat", options=options
    )
    assert_same_results(kernos, "a.mat")
    storage.savemat("mask.mat", {"mask": VOLUME > 0, "note": "text", "cell": [np.eye(3)]})
    assert_same_labels(kernos, "mask.mat", VOLUME > 0)


@pytest.mark.parametrize("name", ["BZip2", "Zstd", "LZ4", "Bitshuffle"])
def test_hdf5plugin(kernos, name):
    plugins, h5py = pytest.importorskip("hdf5plugin"), pytest.importorskip("h5py")
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("image", data=np.ones((99, 99)), **getattr(plugins, name)())
    text = f"the filter {getattr(plugins, name).filter_id} ("
    kernos.fails(1, text, "label a.h5 -o o.h5", env={"HDF5_PLUGIN_PATH": "."})


@pytest.mark.parametrize("dtype", ["?", "u1", ">u2", "i4", "f2", ">f4", "f8"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "zlib", "tile": (16, 16), "bigtiff": True},
        {"compression": "lzw", "rowsperstrip": 4},
        {"compression": "zstd"},
        {"ome": True, "metadata": {"axes": "TZCYX"}},
        {"imagej": True, "metadata": {"axes": "TZCYX"}},
        {"truncate": True},
    ],
    ids=lambda options: next(iter(options), "plain"),
)
def test_tifffile(kernos, dtype, options):
    pytest.importorskip("imagecodecs")
    tifffile = pytest.importorskip("tifffile")
    image = VOLUME.astype(dtype)
    stored = image[None, :, None] if "metadata" in options else image
    try:
        tifffile.imwrite("a.tif", stored, photometric="minisblack", **options)
    except (ValueError, tifffile.OmeXmlError) as error:
        pytest.skip(f"tifffile does not write this: {error}")
    assert_same_labels(kernos, "a.tif", image)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("dtype", ["u1", ">i2", "i8", ">f8"])
def test_nibabel(kernos, name, version, dtype):
    nibabel = pytest.importorskip("nibabel")
    header = getattr(nibabel, f"Nifti{version}Header")(
        endianness=np.dtype(dtype).str[0].replace("|", "<")
    )
    header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"an extension"))
    image = getattr(nibabel, f"Nifti{version}Image")
    nibabel.save(image(VOLUME[..., None, None].astype(dtype), np.eye(4), header, dtype=dtype), name)
    assert_same_labels(kernos, name, VOLUME)
    kernos("label", name, "-o", f"out{name}")
    np.testing.assert_array_equal(
        nibabel.load(f"out{name}").dataobj, kernos.result("label", name)["labels"]
    )


@pytest.mark.parametrize("name", ["m.nii", "m.nii.gz"])
@pytest.mark.parametrize(
    "options",
    [
        "",
        "-datatype float64be",
        "-datatype int32 -scaling 0,1e-5",
        "-config NIfTIAlwaysUseVer2 true",
        "-axes 0,1,2,3,-1",
    ],
)
def test_mrtrix(kernos, name, options):
    tool("mrconvert -version")
    Scan().write()
    kernos(COMMAND, "-o clean")
    tool(f"mrconvert dwi.nii {name} {options}")
    kernos(COMMAND.replace("dwi.nii", name), "-o fit")
    ours, clean = (np.loadtxt(f"{folder}/streamline_weights.txt") for folder in ("fit", "clean"))
    np.testing.assert_allclose(ours, clean, atol=1e-4 * clean.max())


@pytest.mark.parametrize(
    "options",
    [
        "a.tif -ot Byte -co NBITS=2",
        "a.tif -ot Int16 -co COMPRESS=LZW -co PREDICTOR=2 -co ENDIANNESS=BIG",
        "a.tif -ot Float32 -co NBITS=16 -co COMPRESS=DEFLATE",
        "a.tif -ot Float64 -co COMPRESS=ZSTD -co PREDICTOR=3 -co TILED=YES -co BIGTIFF=YES",
        "a.tif -of COG -ot UInt16 -co COMPRESS=LERC",
        "a.png -ot UInt16",
        "a.nc -ot Byte -co FORMAT=NC4C -co COMPRESS=DEFLATE -co WRITE_BOTTOMUP=NO",
        "a.nc -ot Float32 -co FORMAT=NC4 -co WRITE_BOTTOMUP=NO",
    ],
)
def test_gdal(kernos, options):
    header = "ncols 17\nnrows 23\nxllcorner 0\nyllcorner 0\ncellsize 1"
    np.savetxt("a.asc", VOLUME[0], "%d", header=header, comments="")
    tool(f"gdal_translate a.asc {options}")
    assert_same_labels(kernos, options.split()[0], VOLUME[0])
