"""Stacks as microscopy and tomography save them: their axes, their parts, and their labels."""

import csv
import gzip
import json
import signal
import struct
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from skimage.measure import label

from array_jobs import assert_same_labels

tifffile = pytest.importorskip("tifffile")

# t, c, z, y, x
CELLS = np.random.default_rng(0).integers(0, 3, (2, 3, 5, 20, 18)).astype("u2")
VOLUME = CELLS[1, 2]
NAMES = ["DAPI", "GFP", "488"]
SIZES = {"PhysicalSizeX": 0.2, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 1.5}


def labels_of(kernos, *words):
    return kernos.result("label", *words)["labels"][...]


def put(folder, files):
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, bytes) else json.dumps(content).encode()
        Path(folder, name).write_bytes(text)


def open_zarr(name, **options):
    zarr = pytest.importorskip("zarr")
    version = {"zarr_format": 2} if zarr.__version__[0] > "2" and "mode" in options else {}
    return zarr.open(name, **version, **options)


def write_ome_zarr(name):
    group = open_zarr(name, mode="w")
    open_zarr(f"{name}/0", mode="w", shape=CELLS.shape, chunks=(1, 1, 2, 8, 8), dtype="u2")[:] = (
        CELLS
    )
    open_zarr(f"{name}/1", mode="w", shape=(2, 3, 5, 10, 9), dtype="u2")[:] = CELLS[..., ::2, ::2]
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": one, "type": "space", "unit": "micrometer"} for one in "zyx"]
    levels = [
        {
            "path": str(i),
            "coordinateTransformations": [
                {"type": "scale", "scale": [1, 1, 1.5, 0.25 * (1 + i), 0.2 * (1 + i)]},
                {"type": "translation", "translation": [0, 0, 10, 20, 30]},
            ],
        }
        for i in range(2)
    ]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": levels}]
    group.attrs["omero"] = {"channels": [{"label": name} for name in NAMES]}


def write_hyperstack(name):
    if name.endswith(".zarr"):
        write_ome_zarr(name)
    elif name.endswith(".h5"):
        with h5py.File(name, "w") as file:
            file["cells"] = CELLS
            file["cells"].attrs["element_size_um"] = [1.5, 0.25, 0.2]
            for axis, letter in zip(file["cells"].dims, "tczyx", strict=True):
                axis.label = letter
    elif name.endswith(".ome.tif"):
        about = {"axes": "TCZYX", "Channel": {"Name": NAMES}, **SIZES}
        tifffile.imwrite(name, CELLS, metadata=about, photometric="minisblack", compression="zlib")
    else:
        about = {"axes": "TZCYX", "unit": "um", "spacing": 1500, "zunit": "nm"}
        tifffile.imwrite(name, CELLS.swapaxes(1, 2), imagej=True, resolution=(5, 4), metadata=about)


@pytest.mark.parametrize("name", ["a.ome.tif", "a.tif", "a.zarr", "a.h5"])
def test_channels_and_times_are_chosen_or_refused(kernos, name):
    write_hyperstack(name)
    kernos.fails(1, "--select t=0,c=0", "label -o o.h5", name)
    kernos.fails(1, "--select c=0, or join", "label -o o.h5 --select t=0,z=2", name)
    kernos.fails(1, "--track-axis t", "label -o o.h5 --select c=0", name)
    kernos.fails(2, "has no axis 'q'", "label -o o.h5 --select t=0,c=0 --slice-axis q", name)
    kernos.fails(2, "has no c=3", "label -o o.h5 --select t=0,c=3", name)
    kernos.fails(2, "has no axis 'q'", "label -o o.h5 --select q=0", name)
    result = kernos.result("label --select t=-1,c=2 --stats", name)
    np.testing.assert_array_equal(result["labels"], label(VOLUME))
    np.testing.assert_allclose(result["labels"].attrs["voxel_size"], [1.5, 0.25, 0.2])
    for selection, part in {
        "c=1,t=0,z=1:4,x=:-3": CELLS[0, 1, 1:4, :, :-3],
        "t=:,c=0,z=3": CELLS[:, 0, 3],
        "t=1,c=1,y=7": CELLS[1, 1, :, 7],
    }.items():
        np.testing.assert_array_equal(labels_of(kernos, name, "--select", selection), label(part))
    apart = labels_of(kernos, name, "--select c=0,z=3 --slice-axis 0")
    assert apart.max() == sum(label(frame).max() for frame in CELLS[:, 0, 3])
    named = kernos.result("label --select c=0,z=3 --slice-axis t", name)
    assert named.attrs["slice_axis"] == 0 and np.array_equal(named["labels"], apart)


@pytest.mark.parametrize("name", ["a.ome.tif", "a.zarr"])
def test_one_channel_is_measured_in_the_regions_of_another(kernos, name):
    write_hyperstack(name)
    line = f"label {name} --select t=1,c=dapi --intensity {name} --intensity-select c=488"
    result = kernos.result(line)
    sums = np.bincount(label(CELLS[1, 0]).ravel(), VOLUME.ravel())
    np.testing.assert_array_equal(result["stats/intensity_sum"], sums[1:])


@pytest.mark.parametrize("source", ["a.ome.tif", "a.zarr"])
def test_labels_keep_their_voxel_size_in_ome(kernos, source):
    write_hyperstack(source)
    for name in "o.ome.tif", "o.zarr":
        kernos("label", source, "--select t=1,c=2,z=1: -o", name)
        kernos("label", source, "--select t=1,c=2,z=1: --check", name)
    with tifffile.TiffFile("o.ome.tif") as file:
        assert file.is_ome and file.series[0].axes == "ZYX"
        np.testing.assert_array_equal(file.asarray(), label(VOLUME[1:]))
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
        assert {key: pixels[key] for key in SIZES} == SIZES
    group = open_zarr("o.zarr")
    np.testing.assert_array_equal(group["0"], label(VOLUME[1:]))
    scale, shift = group.attrs["multiscales"][0]["datasets"][0]["coordinateTransformations"]
    assert scale["scale"] == [1.5, 0.25, 0.2]
    assert shift["translation"] == pytest.approx([11.5, 20, 30] if "zarr" in source else [0, 0, 0])


def test_a_level_of_a_pyramid_may_be_named(kernos):
    write_ome_zarr("a.zarr")
    result = kernos.result("label a.zarr/1/ --select t=1,c=2")["labels"]
    np.testing.assert_array_equal(result, label(VOLUME[:, ::2, ::2]))
    assert result.attrs["voxel_size"].tolist() == [1.5, 0.5, 0.4]


@pytest.mark.parametrize("name", ["a.ome.tif", "a.tif"])
def test_stage_positions_are_separate_images(kernos, name):
    with tifffile.TiffWriter(name) as file:
        for stack in VOLUME, CELLS[0, 0, :, :9]:
            file.write(stack, photometric="minisblack", metadata={"axes": "ZYX"})
    kernos.fails(1, "choose one with --select p=0 to p=1", "label -o o.h5", name)
    np.testing.assert_array_equal(labels_of(kernos, name, "--select p=0"), label(VOLUME))
    np.testing.assert_array_equal(
        labels_of(kernos, name, "--select p=1"), label(CELLS[0, 0, :, :9])
    )


@pytest.mark.parametrize("companion", [False, True])
def test_an_ome_tiff_may_lie_in_several_files(kernos, companion):
    Path("set").mkdir()
    runs = "".join(
        f'<TiffData FirstC="{c}" PlaneCount="5">'
        f'<UUID FileName="c{c}.ome.tif">id{c}</UUID></TiffData>'
        for c in range(3)
    )
    sizes = 'DimensionOrder="XYZCT" SizeX="18" SizeY="20" SizeZ="5" SizeC="3" SizeT="1"'
    whole = f"<Image><Pixels {sizes}>{runs}</Pixels></Image>"
    for c in range(3):
        inner = '<BinaryOnly MetadataFile="all.companion.ome"/>' if companion else whole
        text = f'<OME UUID="id{c}">{inner}</OME>'
        tifffile.imwrite(f"set/c{c}.ome.tif", CELLS[1, c], description=text, metadata=None)
    Path("set/all.companion.ome").write_text(f"<OME>{whole}</OME>")
    for name in "set/c0.ome.tif", "set", "set/all.companion.ome":
        np.testing.assert_array_equal(labels_of(kernos, name, "--select c=2"), label(VOLUME))
    kernos.fails(1, "is an input", "label set/c0.ome.tif --select c=2 -o set/c1.ome.tif --force")
    Path("set/c1.ome.tif").unlink()
    kernos.fails(1, "c1.ome.tif: cannot be read", "label set/c0.ome.tif --select c=2 -o o.h5")


def test_a_renamed_ome_tiff_is_still_whole(kernos):
    sizes = 'DimensionOrder="XYZCT" SizeX="18" SizeY="20" SizeZ="5"'
    run = '<TiffData PlaneCount="5"><UUID FileName="old.ome.tif">id</UUID></TiffData>'
    text = f"<OME><Image><Pixels {sizes}>{run}</Pixels></Image></OME>"
    tifffile.imwrite("new.ome.tif", VOLUME, description=text, metadata=None)
    assert_same_labels(kernos, "new.ome.tif", VOLUME)


def test_a_folder_of_slices_is_in_the_order_of_their_numbers(kernos):
    Path("scan").mkdir()
    for z, plane in enumerate(VOLUME):
        tifffile.imwrite(f"scan/rock7_{z + 8}.tif", plane)
    Path("scan/notes.txt").write_text("80 kV")
    Path("scan/._rock7_8.tif").write_text("macOS")
    assert_same_labels(kernos, "scan", VOLUME)
    kernos.fails(1, "is an input", "label scan -o scan/rock7_8.tif --force")
    tifffile.imwrite("scan/rock7_12.tif", VOLUME[0, 1:])
    kernos.fails(1, "a stack needs equal slices", "label scan -o o.h5")
    Path("scan/rock7_10.tif").unlink()
    kernos.fails(1, "goes from rock7_9.tif to rock7_11.tif", "label scan -o o.h5")
    tifffile.imwrite("scan/rock8_10.tif", VOLUME[0])
    kernos.fails(1, "may differ in only one number", "label scan -o o.h5")


def test_slices_that_are_numbered_as_times_are_no_volume(kernos):
    for t in range(3):
        tifffile.imwrite(f"frame_t{t}.tif", VOLUME[t])
    kernos.fails(1, "--select t=0", "label . -o o.h5")


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_a_colour_is_chosen_and_what_is_transparent_is_missing(kernos, name):
    pixels = np.moveaxis(CELLS[0, 0, :4], 0, -1).astype("u1")
    pytest.importorskip("PIL.Image").fromarray(pixels).save(name)
    kernos.fails(1, "c = 3 (red, green, blue)", "label -o o.h5", name)
    expected = label(pixels[..., 1] * (pixels[..., 3] > 0))
    np.testing.assert_array_equal(labels_of(kernos, name, "--select c=green"), expected)


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
@pytest.mark.parametrize("opacity", [[], [VOLUME[1]]])
def test_a_grey_mask_that_was_saved_in_colour_is_one_image(kernos, name, opacity):
    pixels = np.stack([VOLUME[0]] * 3 + opacity, -1).astype("u1")
    pytest.importorskip("PIL.Image").fromarray(pixels).save(name)
    expected = label(VOLUME[0] * (VOLUME[1] > 0) if opacity else VOLUME[0])
    for slabs in "", "--slab-bytes 500" * (name == "a.tif"):
        np.testing.assert_array_equal(labels_of(kernos, name, slabs), expected)


@pytest.mark.parametrize("dtype", ["i1", "i2", ">u2", "f2", ">f4"])
def test_mrc(kernos, dtype):
    with pytest.importorskip("mrcfile").new("a.mrc") as file:
        file.set_data(VOLUME.astype(dtype))
        file.set_extended_header(np.zeros(24, "u1"))
        file.voxel_size = (2, 2.5, 4)
    assert_same_labels(kernos, "a.mrc", VOLUME)
    attributes = kernos.result("label a.mrc")["labels"].attrs
    assert (attributes["voxel_size"].tolist(), attributes["unit"]) == ([4, 2.5, 2], "angstrom")
    Path("a.mrcs").write_bytes(Path("a.mrc").read_bytes())
    kernos.fails(1, "--select image=0", "label a.mrcs -o o.h5")
    Path("a.mrc").write_bytes(Path("a.mrc").read_bytes()[:-1])
    kernos.fails(1, "is cut off", "label a.mrc -o o.h5")


def test_a_raw_volume_needs_its_exact_shape(kernos):
    Path("a.raw").write_bytes(b"head" + VOLUME.astype(">u2").tobytes())
    line = "label a.raw --raw-offset 4 --raw-type uint16be --raw-shape"
    result = kernos.result(line, "5,20,18 --stats")
    np.testing.assert_array_equal(result["labels"], label(VOLUME))
    assert set(result["stats/value"]) == {1, 2}
    kernos.fails(1, "has 3604 bytes, but 4 x 20 x 18 uint16", line, "4,20,18 -o o.h5")
    kernos.fails(2, "give its --raw-shape", "label a.raw -o o.h5")


@pytest.mark.parametrize("codec", ["Blosc", "Zstd", "GZip", "Zlib", None])
@pytest.mark.parametrize(("dtype", "order"), [(">i2", "C"), ("<f4", "F"), ("?", "C")])
def test_zarr_2(kernos, codec, dtype, order):
    compressor = getattr(pytest.importorskip("numcodecs"), codec)() if codec else None
    options = {"dtype": dtype, "order": order, "compressor": compressor, "fill_value": 1}
    array = open_zarr("a.zarr", mode="w", shape=VOLUME.shape, chunks=(2, 7, 8), **options)
    array[:4] = VOLUME[:4]
    assert_same_labels(kernos, "a.zarr", array[...])


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return struct.pack("<I", crc ^ 0xFFFFFFFF)


def test_zarr_3_in_a_shard(kernos):
    """By the specification: two transposed chunks, of which the second is left out."""
    inner = [{"name": "transpose", "configuration": {"order": [2, 0, 1]}}]
    inner += [{"name": "bytes", "configuration": {"endian": "big"}}, {"name": "gzip"}]
    index = [{"name": "bytes"}, {"name": "crc32c"}]
    shard = {"chunk_shape": [3, 20, 18], "codecs": inner, "index_codecs": index}
    about = {"zarr_format": 3, "node_type": "array", "shape": [5, 20, 18], "data_type": "uint16"}
    about["chunk_grid"] = {"name": "regular", "configuration": {"chunk_shape": [6, 20, 18]}}
    about |= {"chunk_key_encoding": {"name": "default"}, "fill_value": 2}
    about["codecs"] = [{"name": "sharding_indexed", "configuration": shard}]
    chunk = gzip.compress(VOLUME[:3].transpose(2, 0, 1).astype(">u2").tobytes())
    table = struct.pack("<4q", 0, len(chunk), -1, -1)
    put("a.zarr", {"zarr.json": about, "c/0/0/0": chunk + table + crc32c(table)})
    assert_same_labels(kernos, "a.zarr", np.concatenate([VOLUME[:3], np.full((2, 20, 18), 2)]))
    put("a.zarr", {"c/0/0/0": chunk + table + crc32c(b"other")})
    kernos.fails(1, "c/0/0/0: is cut off or damaged", "label a.zarr -o o.h5")
    put("a.zarr", {"zarr.json": about | {"codecs": [{"name": "bytes"}, {"name": "zfp"}]}})
    kernos.fails(1, "has the codec zfp", "label a.zarr -o o.h5")
    put("a.zarr", {"zarr.json": about | {"shape": "round"}})
    kernos.fails(1, "has damaged metadata", "label a.zarr -o o.h5")


@pytest.mark.parametrize("options", [{}, {"shards": (4, 14, 16)}, {"compressors": None}])
def test_zarr_3_as_its_library_writes_it(kernos, options):
    zarr = pytest.importorskip("zarr", "3")
    zarr.create_array("a.zarr", data=VOLUME, chunks=(2, 7, 8), **options)
    assert_same_labels(kernos, "a.zarr", VOLUME)


@pytest.mark.parametrize("source", ["a.ome.tif", "a.zarr", "a.h5"])
@pytest.mark.parametrize("name", ["o.h5", "o.npy", "o.tif", "o.ome.tif", "o.zarr", "o.nc"])
def test_any_chunked_format_is_labelled_in_slabs(kernos, source, name):
    write_hyperstack(source)
    for selection in "t=1,c=2", "t=1,c=2,z=0":
        line = f"label {source} --select {selection}"
        assert kernos.report(line, "--slab-bytes 500 --table o.csv -o", name)["slabs"] > 2
        kernos(line, "--check", name)
        kernos(line, "-o whole.csv --force")
        assert Path("o.csv").read_text() == Path("whole.csv").read_text()


def test_labels_in_hdf5_are_compressed(kernos):
    np.save("a.npy", np.kron(VOLUME, np.ones((10, 20, 20), "u1")))
    kernos("label a.npy -o o.h5")
    assert Path("o.h5").stat().st_size < 4 * np.load("a.npy").size / 20


def test_a_store_is_replaced_whole_or_not_at_all(kernos):
    write_ome_zarr("a.zarr")
    np.save("b.npy", VOLUME)
    kernos.fails(1, "give --force", "label b.npy -o a.zarr")
    kernos.fails(1, "is an input", "label a.zarr/0 --select t=0,c=0 -o a.zarr --force")
    kernos.fails(
        1,
        "use a wider",
        "label a.zarr --select t=0,c=0 --background 9 "
        "--slice-axis 0 --connectivity 4 --label-type uint8 -o o.zarr",
    )
    put("mine.zarr", {"thesis.tex": b"years"})
    kernos.fails(1, "is not a Zarr store", "label b.npy -o mine.zarr --force")
    kernos("label b.npy -o a.zarr/ --force")
    assert sorted(p.name for p in Path().iterdir()) == ["a.zarr", "b.npy", "mine.zarr"]
    assert not Path("a.zarr/1").exists()
    kernos("label b.npy --check a.zarr")


def test_a_signal_leaves_no_part_of_a_store(kernos):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("a", (3000, 300, 300), "u1", chunks=(10, 300, 300), fillvalue=1)
    with subprocess.Popen(kernos.line("label a.h5 --slab-bytes 1e7 -o o.zarr --quiet")) as run:
        while run.poll() is None and not any(Path().glob(".kernos-*.partial/0/1")):
            time.sleep(0.001)
        run.terminate()
    assert run.returncode == -signal.SIGTERM
    assert [path.name for path in Path().iterdir()] == ["a.h5"]


def test_an_axis_of_length_one_is_no_border(kernos):
    ring = np.pad(np.pad(np.zeros((1, 1), "u1"), 1, constant_values=1), 2)
    for shape in (1, 7, 7), (7, 1, 7), (7, 7, 1):
        np.save("a.npy", ring.reshape(shape))
        kernos("label a.npy --clear-border --fill-holes -o o.csv --force")
        rows = csv.DictReader(Path("o.csv").read_text().splitlines())
        assert [row["area"] for row in rows] == ["9"]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_a_second_nifti_image_is_turned_onto_the_first(kernos, order):
    nibabel = pytest.importorskip("nibabel")
    affine = np.array([[0, -2, 0, 9], [3, 0, 0, -4], [0, 0, 1.5, 7], [0, 0, 0, 1]])
    nibabel.save(nibabel.Nifti1Image(VOLUME, affine), "a.nii")
    other = nibabel.Nifti1Image(CELLS[0, 0], affine)
    nibabel.save(other.as_reoriented(np.c_[order, [-1, 1, -1]]), "b.nii")
    sums = np.bincount(label(VOLUME).ravel(), CELLS[0, 0].ravel())[1:]
    for more in "", "--slab-bytes 3000":
        result = kernos.result("label a.nii --intensity b.nii", more)
        np.testing.assert_array_equal(result["stats/intensity_sum"], sums)
    nibabel.save(nibabel.Nifti1Image(CELLS[0, 0], affine + np.eye(4, k=3)), "b.nii")
    kernos.fails(1, "but a.nii lies 5 x 20 x 18", "label a.nii --intensity b.nii -o o.h5")


def test_nifti_labels_lie_where_the_voxels_were(kernos):
    nibabel = pytest.importorskip("nibabel")
    affine = np.array([[0, -2, 0, 9], [3, 0, 0, -4], [0, 0, 1.5, 7], [0, 0, 0, 1]])
    image = nibabel.Nifti1Image(np.moveaxis(CELLS[:, 2], 0, -1), affine)
    image.set_qform(affine, "scanner")
    nibabel.save(image, "a.nii.gz")
    kernos.fails(1, "--select t=0", "label a.nii.gz -o o.nii")
    for options, expected in {
        "t=1": affine,
        "t=1,i=2:,z=5:9": image.slicer[2:, :, 5:9].affine,
        "t=1 --voxel-size 6,1,3": affine * [2, 0.5, 2, 1],
    }.items():
        kernos("label a.nii.gz -o o.nii --force --select", options)
        for form in nibabel.load("o.nii").get_sform(), nibabel.load("o.nii").get_qform():
            np.testing.assert_allclose(form, expected, atol=1e-5)


def test_many_images_are_labelled_in_one_run(kernos):
    for i in range(3):
        tifffile.imwrite(f"well{i}.ome.tif", VOLUME[i])
        np.save(f"well{i}_gfp.npy", CELLS[0, 0, i])
    line = "label well0.ome.tif well1.ome.tif well2.ome.tif"
    kernos.fails(2, "there are 3 inputs, so --output needs {}", line, "-o o.h5")
    kernos.fails(2, "--table needs {}", line, "-o {}.npy --table all.csv")
    kernos.fails(2, "is an input", line, "-o {}_gfp.npy --intensity {}_gfp.npy --force")
    kernos.fails(2, "would both be written to", "label well0.ome.tif out/well0.npy -o {}.h5")
    done = kernos(line, "--min-size 2 --intensity {}_gfp.npy -o out/{}.npy --table out/{}.csv")
    assert done.stderr.count(b"kernos label: well") == 3
    for i in range(3):
        kernos(f"label well{i}.ome.tif --min-size 2 --intensity well{i}_gfp.npy -o one.csv --force")
        assert Path(f"out/well{i}.csv").read_text() == Path("one.csv").read_text()


def test_a_damaged_image_does_not_hold_up_the_others(kernos):
    for name in "ac":
        np.save(f"{name}.npy", VOLUME)
    Path("b.npy").write_bytes(Path("a.npy").read_bytes()[:-9])
    done = kernos("label a.npy b.npy c.npy --quiet -o out/{}/regions.csv", status=1)
    assert b"b.npy: is cut off" in done.stderr and b"1 of 3 inputs failed" in done.stderr
    assert sorted(path.name for path in Path("out").iterdir()) == ["a", "c"]
    assert Path("out/c/regions.csv").read_text() == Path("out/a/regions.csv").read_text()
