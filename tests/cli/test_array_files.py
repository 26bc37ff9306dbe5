"""Arrays in the forms that other programs give them. test_array_tools.py runs those programs."""

import gzip
import struct
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest

from array_jobs import ARRAYS, WITH_GAPS, assert_same_labels, assert_same_results
from samples import save, write_nifti


def save_each(name, change=lambda array: array, arrays=ARRAYS, attrs=(), block=0, **options):
    """Chunks, if asked for, divide no axis."""
    with h5py.File(name, "w", userblock_size=block) as file:
        for key, array in arrays.items():
            stored = change(array)
            chunks = tuple(min(n, 4) for n in stored.shape) if options else None
            file.create_dataset(key, data=stored, chunks=chunks, **options).attrs.update(attrs)


def save_as_matlab(name, arrays=ARRAYS, **options):
    attrs = {"MATLAB_class": np.bytes_("double")}
    save_each(name, lambda array: np.atleast_2d(array).T, arrays, attrs, 512, **options)


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("<i2", {"compression": "gzip", "shuffle": True}),
        ("<f4", {"compression": "gzip", "shuffle": True}),
        ("u1", {"compression": "gzip"}),
        (">f8", {"compression": "gzip", "fletcher32": True}),
        ("<f2", {"compression": "gzip", "shuffle": True}),
        (">f2", {}),
        (h5py.enum_dtype({f"code{i}": i for i in range(100)}, ">u2"), {}),
    ],
)
def test_types_and_filters_change_nothing(kernos, dtype, options):
    save_each("a.h5", lambda array: array.astype(dtype), **options)
    assert_same_results(kernos, "a.h5")


@pytest.mark.parametrize("axes", [(0,), (0, -1)])
def test_surplus_axes_of_length_one_are_dropped(kernos, axes):
    save_each("a.h5", lambda array: np.expand_dims(array, axes))
    assert_same_results(kernos, "a.h5")


def test_matlab_has_its_axes_reversed(kernos):
    save_as_matlab("a: é.mat", compression="gzip", shuffle=True)
    assert_same_results(kernos, "a: é.mat")
    np.save("fortran.npy", np.asfortranarray(ARRAYS["image"]))
    np.testing.assert_array_equal(
        kernos.result("label", Path("a: é.mat:/image"), "--order storage")["labels"],
        kernos.result("label fortran.npy --order storage")["labels"],
    )


@pytest.mark.parametrize(
    ("attrs", "text"),
    [
        ({"MATLAB_class": "char"}, "holds a MATLAB char"),
        ({"MATLAB_class": "table"}, "holds a MATLAB table"),
        ({"MATLAB_class": "double", "MATLAB_empty": 1}, "holds an empty MATLAB array"),
    ],
)
def test_what_matlab_stores_as_integers_is_not_taken_for_them(kernos, attrs, text):
    save_each("a.mat", np.uint16, {"x": np.ones((6, 1))}, attrs)
    kernos.fails(1, text, "label a.mat:/x -o o.h5")
    kernos.fails(1, text, "match a.mat:/x a.mat:/x -o o.h5")


def test_a_sparse_matlab_array_is_named(kernos):
    with h5py.File("a.mat", "w") as file:
        file.update({"x/data": [1.0], "x/ir": [0], "x/jc": [0, 1], "#refs#/a": np.eye(2)})
        file["x"].attrs["MATLAB_sparse"] = 1
    kernos.fails(1, "its datasets are: /x (a sparse MATLAB array)\n", "label a.mat -o o.h5")


@pytest.mark.parametrize(
    ("change", "attrs"),
    [
        (
            lambda x: np.nan_to_num(x, nan=1e20).astype("f4"),
            {"missing_value": 1e20, "_FillValue": np.nan},
        ),
        (lambda x: np.nan_to_num(x, nan=-9).astype("i4"), {"_FillValue": [-9]}),
        (
            lambda x: np.nan_to_num(2 * x + 8, nan=255).astype("u1").view("i1"),
            {"scale_factor": 0.5, "add_offset": -4, "_FillValue": -1, "_Unsigned": "true"},
        ),
    ],
)
def test_netcdf_values_are_unpacked(kernos, change, attrs):
    save_each("a.nc", change, WITH_GAPS, attrs)
    assert_same_results(kernos, "a.nc", WITH_GAPS)


def test_netcdf_coordinates_are_no_candidates_and_its_default_fill_is_missing(kernos):
    with h5py.File("a.nc", "w") as file:
        file["signal"] = np.float32([1, 2, 9.9692099683868690e36, 3])
        file["time"] = np.arange(4.0)
        file["time"].make_scale()
        file["signal"].dims[0].attach_scale(file["time"])
        file["patterns"] = [[1], [2], [3]]
    assert kernos.result("match a.nc a.nc --stride 1")["index"][...].tolist() == [0, 1, -1, 2]


def test_a_scale_factor_outside_netcdf_is_not_applied(kernos):
    save_each("a.h5", attrs={"scale_factor": 0.5})
    assert_same_labels(kernos, "a.h5:/image", ARRAYS["image"])


def test_the_fill_value_of_classes_is_no_class(kernos):
    save_each("a.nc", np.uint8, {"image": ARRAYS["image"]}, {"_FillValue": np.uint8(2)})
    assert_same_labels(kernos, "a.nc", ARRAYS["image"] % 2)


@pytest.mark.parametrize(
    ("name", "start", "text"),
    [
        ("a.mat", b"MATLAB 5.0 MAT-file", "'-v7.3'"),
        ("a.h5", b"CDF\1", "nccopy -k nc4"),
        ("a.csv", b"PK\3\4\0", "Excel's .xlsx"),
        ("a.parquet", b"PAR1\x15\0", "is Parquet; save the table as CSV"),
        ("a.czi", b"ZISRAWFILE\0", "is Zeiss CZI"),
        ("a.csv.gz", gzip.compress(b"x,y\n1,2\n", mtime=0), "is compressed with gzip"),
    ],
)
def test_other_formats_are_named(kernos, name, start, text):
    Path(name).write_bytes(start.ljust(200))
    kernos.fails(1, text, "label -o o.h5", name)
    for line in "info {0}", "forest fit {0} --target 0 -o o.h5", "interpolate {0} --fill -o o.h5":
        kernos.fails(1, text, line.format(name))


def test_a_missing_filter_is_named(kernos):
    with h5py.File("a.h5", "w") as file:
        options = {"chunks": (8, 8), "compression": 32004, "allow_unknown_filter": True}
        file.create_dataset("image", (8, 8), "u1", **options).id.write_direct_chunk((0, 0), b"lz4")
    kernos.fails(1, "the filter 32004", "label a.h5 -o o.h5", env={"HDF5_PLUGIN_PATH": "."})


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"fletcher32": True}])
def test_lzf_needs_no_plugin(kernos, options, monkeypatch):
    """h5py stores a chunk that does not shrink as it is."""
    monkeypatch.setenv("HDF5_PLUGIN_PATH", ".")
    image = np.repeat(ARRAYS["image"], 9, axis=2).astype("u2")
    image[0] = np.random.default_rng(0).integers(0, 2**16, image[0].shape)
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("a", data=image, chunks=(1, 20, 100), compression="lzf", **options)
    assert_same_labels(kernos, "a.h5", image)


@pytest.mark.parametrize(("number", "codec"), [(32001, "Blosc"), (32015, "Zstd")])
@pytest.mark.parametrize("rows", [8, 4])
def test_blosc_and_zstd_need_no_plugin(kernos, number, codec, rows, monkeypatch):
    """With a chunk left out, the library reads the dataset through our filter."""
    monkeypatch.setenv("HDF5_PLUGIN_PATH", ".")
    encode = getattr(pytest.importorskip("numcodecs"), codec)().encode
    image = np.zeros((8, 40), "i4")
    image[:rows] = np.arange(40) // 3
    with h5py.File("a.h5", "w") as file:
        options = {"chunks": (4, 40), "compression": number, "allow_unknown_filter": True}
        dataset = file.create_dataset("a", image.shape, image.dtype, **options)
        for row in range(0, rows, 4):
            dataset.id.write_direct_chunk((row, 0), encode(image[row : row + 4]))
    assert_same_labels(kernos, "a.h5", image)


def test_a_virtual_dataset_needs_its_sources(kernos):
    Path("scan").mkdir()
    layout = h5py.VirtualLayout((2, 4, 4), "u1")
    for i in range(2):
        save(f"scan/part{i}.h5", plane=np.ones((4, 4), "u1"))
        layout[i] = h5py.VirtualSource(f"part{i}.h5", "plane", (4, 4))
    with h5py.File("scan/stack.h5", "w") as file:
        file.create_virtual_dataset("stack", layout)
    assert_same_labels(kernos, "scan/stack.h5", np.ones((2, 4, 4)))
    save("scan/part1.h5", other=[1])
    kernos.fails(1, "its source scan/part1.h5:/plane", "label scan/stack.h5 -o o.h5")
    Path("scan/part1.h5").unlink()
    kernos.fails(1, "its source scan/part1.h5:/plane", "label scan/stack.h5 -o o.h5")


def test_any_byte_but_zero_is_true(kernos):
    mask = np.array([[255, 1, 7, 0, 1]] * 2, "u1")
    np.save("a.npy", mask.view(bool))
    save("a.h5", mask=mask.view(bool))
    for name in "a.npy", "a.h5":
        assert_same_labels(kernos, name, mask > 0)


def test_a_file_that_is_being_written_is_named(kernos):
    with h5py.File("a.h5", "w") as file:
        file["image"] = np.eye(3)
        file.flush()
        kernos.fails(1, "another program has it open", "label a.h5 -o o.h5")


def test_a_bit_field_is_bool(kernos):
    mask = np.uint8(ARRAYS["image"] > 0)
    with h5py.File("a.h5", "w") as file:
        bits, space = h5py.h5t.NATIVE_B8, h5py.h5s.create_simple(mask.shape)
        h5py.h5d.create(file.id, b"mask", bits, space).write(space, space, mask, bits)
    assert_same_labels(kernos, "a.h5", mask)


def test_chunks_may_be_absent_or_unfiltered_but_not_short(kernos):
    image = np.ones((8, 8), "u1")
    with h5py.File("a.h5", "w") as file:
        for name in "absent", "unfiltered", "short":
            file.create_dataset(name, (8, 8), "u1", chunks=(4, 8), compression="gzip", fillvalue=1)
            file[name][:4] = 1
        file["unfiltered"].id.write_direct_chunk((4, 0), image[4:].tobytes(), filter_mask=1)
        file["short"].id.write_direct_chunk((4, 0), zlib.compress(bytes(31)))
    assert_same_labels(kernos, "a.h5:/absent", image)
    assert_same_labels(kernos, "a.h5:/unfiltered", image)
    kernos.fails(1, "a compressed chunk is damaged", "label a.h5:/short -o o.h5")


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}])
def test_a_damaged_extent_is_not_believed(kernos, options):
    save_each("a.h5", np.uint8, {"image": np.ones((123, 45))}, **options)
    extents, damaged = struct.pack("<2q", 123, 45), struct.pack("<2q", 123 << 20, 45)
    # The greatest extents follow, and without chunks are changed too.
    Path("a.h5").write_bytes(Path("a.h5").read_bytes().replace(extents, damaged, 2 - len(options)))
    kernos.fails(1, "is damaged", "label a.h5 -o o.h5")


def test_large_arrays_are_read_and_written_in_pieces(kernos):
    image = np.random.default_rng(1).integers(0, 3, (90, 110), "u2").repeat(17, 0).repeat(19, 1)
    np.save("image.npy", image)
    expected = kernos.result("label image.npy")["labels"][...]
    save_each("block.h5", arrays={"image": image[None, None]}, block=1024)
    with h5py.File("chunks.h5", "w") as file:
        file.create_dataset("image", data=image, chunks=(100, 300), compression=1)
    for line in "block.h5", "block.h5 --slab-bytes 1e7", "chunks.h5 --slab-bytes 1e7":
        np.testing.assert_array_equal(np.squeeze(kernos.result("label", line)["labels"]), expected)
    for name in "o.npy", "o.nii", "o.nii.gz", "o.tif":
        kernos("label chunks.h5 -o", name)
        kernos("label image.npy --threads 3 --check", name)
    assert gzip.decompress(Path("o.nii.gz").read_bytes()) == Path("o.nii").read_bytes()
    np.testing.assert_array_equal(np.load("o.npy"), expected)


def test_a_gzip_file_may_have_several_members_and_more_than_the_voxels(kernos):
    write_nifti("a.nii", ARRAYS["image"].T[None], np.eye(4))
    content = Path("a.nii").read_bytes() + bytes(50000)
    Path("a.nii.gz").write_bytes(gzip.compress(content[:99]) + gzip.compress(content[99:]) + b"\0")
    assert_same_labels(kernos, "a.nii.gz", ARRAYS["image"])


@pytest.mark.parametrize("name", ["o.h5", "o.h5:/a b:ü", "o.npy", "o.tif", "o.nii.gz"])
def test_paths_may_have_blanks_colons_and_any_letters(kernos, name):
    folder = Path("scan 12:30 größe 画像")
    folder.mkdir()
    save(folder / "in: ä.h5", **{"a b:ü": ARRAYS["image"]})
    kernos("label", Path(f"{folder}/in: ä.h5:/a b:ü"), "-o", Path(f"{folder}/é: {name}"))
    kernos("label", folder / "in: ä.h5", "--check", Path(f"{folder}/é: {name}"))
    assert kernos("info", Path(f"{folder}/é: {name}")).stdout
