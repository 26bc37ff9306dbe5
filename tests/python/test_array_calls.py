"""Each job beside the library that its users come from."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import LinearOperator, lsqr
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from skimage.measure import label

import kernos
import plain_pages
import plain_teletext
from kernos.commit import Operator


@pytest.mark.parametrize("shape", [(40,), (30, 70), (5, 9, 20), (0, 4)])
def test_label_is_scikit_images(xp, random, shape):
    image = random.integers(0, 3, shape)
    for connectivity in (None, *range(1, len(shape) + 1)):
        for background in (None, np.int64(2), -1):
            ours, count = kernos.label(xp(image), background, True, connectivity)
            theirs, their_count = label(image, background, True, connectivity)
            assert_array_equal(xp.host(ours), theirs)
            assert count == their_count


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_labels_are_stored_in_the_images_order(random, axes):
    image = (random.random((5, 9, 70)) < 0.2).transpose(axes)
    regions = kernos.Components()
    regions.find(image)
    for labels in (kernos.label(image), regions.paint()):
        assert_array_equal(labels, label(image))
        assert labels.strides == tuple(4 * step for step in image.strides)


def test_a_stack_is_numbered_frame_after_frame(xp, random):
    stack = random.random((6, 20, 30)) < 0.3
    labels, before = xp.host(kernos.label(xp(stack), slice_axis=0)), 0
    for frame, ours in zip(stack, labels, strict=True):
        theirs, count = label(frame, return_num=True)
        assert_array_equal(ours, np.where(frame, theirs + before, 0))
        before += count


def test_label_has_the_librarys_options():
    row = [7, 0, 5, 6, 0, 8, 8]
    assert kernos.label(row, threshold=1, periodic=[True]).tolist() == [1, 0, 2, 2, 0, 1, 1]
    assert kernos.label(row, tolerance=1, clear_border=True).tolist() == [0, 0, 1, 1, 0, 0, 0]
    assert kernos.label(row, min_size=2, dtype=np.uint8).tobytes() == bytes([0] * 5 + [1, 1])


@pytest.mark.parametrize(
    "change",
    [
        np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=1)[:, ::2],
        lambda a: a[::-1].copy()[::-1],
        lambda a: a.astype(">i4"),
        lambda a: a.astype(np.float16),
        lambda a: a.astype(bool),
        lambda a: np.broadcast_to(a, a.shape),
        lambda a: np.rec.fromarrays([a.astype("u1"), a.astype("i4")]).f1,
    ],
)
def test_any_layout_and_type_gives_the_same(random, change):
    image = random.integers(0, 2, (20, 30))
    assert_array_equal(kernos.label(change(image)), label(image))


def test_what_is_masked_is_missing(random):
    image = np.ma.array(random.integers(1, 4, (20, 70)), mask=random.random((20, 70)) < 0.3)
    expected = label(image.filled(0))
    assert_array_equal(kernos.label(image), expected)
    assert_array_equal(kernos.label(image.astype("f4").filled(np.nan)), expected)
    regions = kernos.Components()
    regions.find(np.ones(image.shape))
    assert regions.measure(intensity=image)["intensity_sum"].tolist() == [image.sum()]

    index = kernos.NeighborIndex([[0.0, 0], [1, 0], [3, 0]])
    values = np.ma.array([-9, 5, 7], mask=[True, False, False])
    for method in "idw", "majority":
        assert index.interpolate(values, [[0.0, 0]], k=1, method=method).tolist() == [5]


@pytest.mark.parametrize("holder", ["variable", "list of rows"])
def test_a_mask_is_kept_when_an_array_is_made(holder, tmp_path):
    given = np.ma.masked_equal([[3, 99, 3], [99, 99, 5]], 99)
    with pytest.importorskip("netCDF4").Dataset(tmp_path / "field.nc", "w") as file:
        axes = file.createDimension("y", 2), file.createDimension("x", 3)
        variable = file.createVariable("field", "i4", axes, fill_value=99)
        variable[:] = given
        field = variable if holder == "variable" else list(given)

        assert kernos.label(field, threshold=1).tolist() == [[1, 0, 2], [0, 0, 2]]
        assert kernos.measure(field)["label"].tolist() == [3, 5]
        assert kernos.measure(np.ones((2, 3)), field)["intensity_sum"].tolist() == [11]
        index = kernos.NeighborIndex(kernos.Grid(origin=(0, 0), step=(1, 1), size=(3, 2)))
        for method in "idw", "majority":
            assert index.interpolate(field, [[1.6, 1.5]], k=1, method=method).tolist() == [5]


def test_any_byte_but_zero_is_true():
    image = np.array([[1, 255, 0, 2]], "u1").view(bool)
    assert kernos.label(image).tolist() == [[1, 1, 0, 2]]
    assert kernos.label(image, background=1).tolist() == [[0, 0, 1, 0]]


def test_arrays_cross_without_a_copy(xp, random):
    image = xp(random.integers(0, 2, (2000, 4000), np.int32))[:, ::2].T
    if xp.name == "numpy":
        tracemalloc.start()
        kernos.label(image)
        taken = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    elif xp.name == "cupy":
        pool = xp.module.cuda.MemoryPool()
        with xp.module.cuda.using_allocator(pool.malloc):
            kernos.label(image)
        taken = pool.total_bytes()
    elif xp.on_gpu:
        xp.module.cuda.reset_peak_memory_stats()
        before = xp.module.cuda.memory_allocated()
        kernos.label(image)
        taken = xp.module.cuda.max_memory_allocated() - before
    else:
        assert kernos.NeighborIndex(image[:, :2]).data.data_ptr() == image.data_ptr()
        return
    assert taken == pytest.approx(4 * 2000 * 2000, rel=0.1)


def test_a_call_waits_for_the_stream_that_fills_its_array(xp):
    if not xp.on_gpu:
        pytest.skip("only a GPU has streams")
    cuda, image = xp.module.cuda, xp(np.zeros((4000, 4000), np.float32))
    with cuda.Stream(non_blocking=True) if xp.name == "cupy" else cuda.stream(cuda.Stream()):
        for _ in range(200):
            image += 1
        assert kernos.label(image, threshold=199, return_num=True)[1] == 1


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_queries_are_scipys(xp, random, dims):
    data, x = random.random((300, dims)), random.random((4, 5, dims))
    index = pickle.loads(pickle.dumps(kernos.NeighborIndex(xp(data))))
    for options in [{}, {"k": 3}, {"k": [1, 7]}, {"k": 400}, {"k": 9, "distance_upper_bound": 0.1}]:
        ours, theirs = index.query(xp(x), **options), KDTree(data).query(x, **options)
        assert_allclose(xp.host(ours[0]), theirs[0], rtol=1e-14)
        assert_array_equal(xp.host(ours[1]), theirs[1])
    assert index.query(xp(data[7])) == (0, 7)


def test_scipys_tree_options_and_a_point_that_is_not_finite(xp):
    points = xp([[0.0, 0], [np.nan, 1], [5, 5]])
    index = kernos.NeighborIndex(points, 16, compact_nodes=False, copy_data=True)
    points[2] = 0
    assert xp.host(index.data)[2, 0] == 5
    distance, nearest = index.query(xp([5.0, 4]))
    assert (distance, nearest) == (1, 2) and nearest.dtype == np.intp
    assert xp.host(index.query(xp([0.0, 1]), k=3)[1]).tolist() == [0, 2, 3]


def test_interpolation(xp, random):
    data, values = random.random((200, 2)), random.random((200, 3))
    index, grid = kernos.NeighborIndex(xp(data)), kernos.Grid((0, 0), (0.1, 0.2), (10, 5))
    cells = np.stack(np.meshgrid(0.1 * np.arange(10) + 0.05, 0.2 * np.arange(5) + 0.1), -1)
    distance, near = KDTree(data).query(cells, 4)
    expected = np.einsum("yxk,yxkf->fyx", distance**-2, values[near]) / (distance**-2).sum(-1)
    for targets in (grid, xp(cells)):
        assert_allclose(xp.host(index.interpolate(xp(values), targets, k=4)), expected, rtol=1e-9)
    votes = index.interpolate(xp(np.arange(200)), grid, method="majority", k=1)
    assert_array_equal(xp.host(votes), near[..., 0])


def test_matching(xp, random):
    patterns, signal = random.integers(0, 9, (50, 6)), random.integers(0, 9, 100)
    queries = np.lib.stride_tricks.sliding_window_view(signal, 6)[::4]
    squares = cdist(queries[:, 1:5], patterns[:, 1:5], "sqeuclidean")
    for given, stride in ((queries.copy(), 0), (signal, 4)):
        index, distance = kernos.match(xp(patterns), xp(given), start=1, end=5, stride=stride)
        assert_array_equal(xp.host(index), squares.argmin(1))
        assert_array_equal(xp.host(distance), squares.min(1))


@pytest.mark.parametrize("measure", ["squared_distance", "inner_product", "cosine"])
def test_the_best_k_by_each_measure(xp, random, measure):
    patterns, queries = random.normal(size=(300, 40)), random.normal(size=(25, 40))
    values = {
        "squared_distance": cdist(queries, patterns, "sqeuclidean"),
        "inner_product": queries @ patterns.T,
        "cosine": 1 - cdist(queries, patterns, "cosine"),
    }[measure]
    best = np.argsort(values if measure == "squared_distance" else -values)[:, :5]
    options = {"k": 5, "measure": measure}
    kept = kernos.Matcher(xp(patterns), **options)
    for index, value in kernos.match(xp(patterns), xp(queries), **options), kept.match(xp(queries)):
        assert_array_equal(xp.host(index), best)
        assert_allclose(xp.host(value), np.take_along_axis(values, best, 1))
    for k in 0, 301:
        with pytest.raises(kernos.OptionError, match=f"k is {k}"):
            kernos.match(xp(patterns), xp(queries), k=k)


def test_teletext(xp, random):
    lines = plain_teletext.make_capture(random, 40).reshape(-1, 2048)
    lines[3] = 20
    found = kernos.teletext.deconvolve(xp(lines))
    verdicts = xp.host(found.verdicts)
    assert verdicts[3] == 1 and (verdicts == 0).sum() > 20
    assert_array_equal(xp.host(found.packets).any(1), verdicts == 0)

    sent = np.array([*map(list, plain_pages.page(0x123, plain_pages.prose(0), crc=True))], np.uint8)
    (page,) = kernos.teletext.squash(xp(np.tile(sent, (3, 1))))
    assert page[:4] == (0x123, 0, 3, True)
    assert_array_equal(page.packets, sent)


def test_the_operator_serves_scipys_solvers(xp, random):
    streamline, voxel, direction = (random.integers(0, n, 90) for n in (8, 6, 4))
    length, tables = random.random(90, np.float32), random.random((1, 4, 5), np.float32)
    dense = np.zeros((6, 8, 5))
    np.add.at(dense, (voxel, streamline), length[:, None].astype(float) * tables[0, direction])
    dense = dense.transpose(0, 2, 1).reshape(30, 8)
    arrays = {"streamline": streamline, "voxel": voxel, "direction": direction, "length": length}
    a = Operator(8, 6, ic_tables=xp(tables), **{f"ic_{k}": xp(v) for k, v in arrays.items()})
    assert isinstance(a, LinearOperator) and a.shape == dense.shape
    x = random.random(8)
    assert_allclose(a @ np.eye(8), dense, rtol=1e-6)
    assert_allclose(lsqr(a, a @ x, atol=1e-12, btol=1e-12)[0], x, rtol=1e-7)
    assert_allclose(xp.host(a.apply_transpose(a.apply(xp(x)))), dense.T @ dense @ x, rtol=1e-6)
    assert xp.host(a.apply(xp(x.astype(np.float32)))).dtype == np.float32


@pytest.mark.parametrize(
    ("error", "text", "call"),
    [
        (TypeError, "label_image holds complex", lambda a: kernos.label(a * 1j)),
        (TypeError, "label_image holds", lambda a: kernos.label("scan.tif")),
        (TypeError, "min_size is 'two'", lambda a: kernos.label(a, min_size="two")),
        (kernos.DataError, "label_image has 4 axes", lambda a: kernos.label(a[None, None])),
        (kernos.OptionError, "min_size is -1", lambda a: kernos.label(a, min_size=-1)),
        (kernos.OptionError, "mode is 'any'", lambda a: kernos.label(a, mode="any")),
        (ValueError, "labels are float32", lambda a: kernos.label(a, dtype="f4")),
        (ValueError, "queries is 3 x 2", lambda a: kernos.match(a, a[:, :2])),
        (ValueError, "x is \\(3, 2\\)", lambda a: kernos.NeighborIndex(a).query(a[:, :2])),
        (ValueError, "values is 2", lambda a: kernos.NeighborIndex(a).interpolate([1, 2], a)),
        (ValueError, "a line has 3 samples", lambda a: kernos.teletext.deconvolve(a)),
        (ValueError, "ic_", lambda a: Operator(1, 1, ic_streamline=[5], ic_tables=a[None])),
    ],
)
def test_errors_name_the_argument(error, text, call):
    with pytest.raises(error, match=text):
        call(np.eye(3))


def test_arrays_on_two_devices_are_refused(xp):
    if not xp.on_gpu:
        pytest.skip("it takes a GPU")
    with pytest.raises(kernos.DataError, match="queries is on the host, but patterns is on a"):
        kernos.match(xp(np.eye(2)), np.eye(2))
