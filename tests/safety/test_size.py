"""Huge arrays, proportional growth, bounded scratch, and no leaks."""

import gc
import sys
import tempfile
import tracemalloc
from unittest import mock

import numpy as np
import pytest

import numbapool as nbp
from numbapool._cpu.runtime import running

from ..checks import as_list

MB = 2**20


@pytest.fixture
def long(request):
    return request.config.getoption("long")


def measured(function, *args, **options):
    """The result, the most scratch that was held beside it, and the kernels' tasks."""
    run, peaks, tasks = running._run_tasks, [0], []

    def spy(launch, workers, first, end, slots):
        held = workers * launch.job.scratch_bytes  # by malloc, which is not traced
        peaks.append(tracemalloc.get_traced_memory()[0] + held)
        tasks.append(end - first)
        return run(launch, workers, first, end, slots)

    function(*args, **options)  # compiling allocates too
    tracemalloc.start()
    with mock.patch.multiple(running, _run_tasks=spy, _replay=lambda: lambda *_: 1):
        result = function(*args, **options)
    peak = max(*peaks, tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    return result, peak - sum(part.nbytes for part in as_list(result)), sum(tasks)


PLANE, SIGNAL, IMAGE = (5000, 5000), (25_000_000,), (1, 16, 1250, 1250)
LAST = {"channels_last": True}
LARGE = [
    ("max_pool2d", PLANE, (2,), {}),
    ("max_pool2d", PLANE, (3, 1, 1), {"skipna": True}),
    ("max_pool2d", PLANE, (1001, 1, 500), {}),
    ("max_pool2d", PLANE, (2, 1, 0, 3000), {}),
    ("max_pool2d", (2500, 2500, 3), (3, 2), LAST),
    ("max_pool1d", SIGNAL, (2, 5, 0, 10**7), {}),
    ("max_pool3d", (100, 500, 500), (3, 1, 1), {}),
    ("avg_pool2d", PLANE, (3, 1, 1), {"skipna": True}),
    ("avg_pool2d", (3000, 3000), (1001, 1, 500, False, False), {}),
    ("avg_pool2d", PLANE, (3, 1, 2000), {"dilation": 2000}),
    ("avg_pool2d", (8, 8), (3, 1, 10**5), {"dilation": 10**5, "padding_mode": "reflect"}),
    ("lp_pool2d", PLANE, (2, 2, 1), {}),
    ("lp_pool2d", PLANE, (2, 100), {}),
    ("adaptive_max_pool2d", PLANE, (1,), {}),
    ("adaptive_max_pool2d", PLANE, (4999,), {}),
    ("adaptive_avg_pool2d", PLANE, (4999,), {}),
    ("adaptive_avg_pool2d", PLANE, (4999,), {"skipna": True}),
    ("unfold2d", (1, 3000, 3000), (2, 1000, 500), {}),
    ("conv2d", IMAGE, ((16, 16, 3, 3), None, 1, 1), {}),
    ("conv2d", IMAGE, ((16, 16, 3, 3), None, 1, 1), {"padding_mode": "reflect"}),
    ("conv2d", IMAGE, ((16, 16, 3, 3), None, 1, 600, 600), {}),
    ("conv2d", (1250, 1250, 16), ((16, 1, 3, 3), None, 1, 100, 100, 16), LAST),
    ("conv2d", PLANE, ((3, 3), None, 1, 2000, 2000), {"padding_mode": "circular"}),
    ("conv2d", (4, 4), ((2, 2), None, 1, 10**8, 2 * 10**8), {}),
    ("conv3d", (1, 2, 64, 64, 64), ((128, 2, 3, 3, 3), None, 1, 1), {}),
    ("fractional_max_pool2d", (25, 1000, 1000), (2, 900), {"samples": 0.5}),
    ("conv_transpose2d", (1, 16, 600, 600), ((16, 16, 4, 4), None, 2), {}),
]


def assert_bounded(function, *args, **options):
    result, scratch, _ = measured(function, *args, **options)
    assert scratch < max(64 * MB, sum(part.nbytes for part in as_list(result)) / 4)
    return result


@pytest.mark.parametrize(("name", "shape", "args", "options"), LARGE, ids=str)
def test_scratch_is_bounded(name, shape, args, options):
    args = np.ones(shape, "f4"), *(np.ones(a, "f4") if isinstance(a, tuple) else a for a in args)
    y = assert_bounded(getattr(nbp, name), *args, **options)
    assert_bounded(getattr(nbp, f"{name}_backward"), y, *args, **options)
    if name.startswith("max_pool"):
        assert_bounded(getattr(nbp, name), *args, **options, return_indices=True)
        assert_bounded(getattr(nbp, f"{name}_double_backward"), args[0], *args, **options)


@pytest.mark.parametrize(
    ("name", "args", "options"),
    [
        ("avg_pool2d", (3, 1, 1), {"skipna": True}),
        ("avg_pool2d", (100,), {"skipna": True}),
        ("lp_pool2d", (3, 2, 1), {}),
        ("lp_pool2d", (np.inf, 4), {}),
    ],
    ids=str,
)
def test_scratch_of_tangents_is_bounded(name, args, options):
    x, none = np.ones(PLANE, "f4"), [None] * len(args)
    function, backward = getattr(nbp, name), getattr(nbp, f"{name}_backward")
    y, _ = assert_bounded(nbp.jvp, function, (x, *args), (x, *none), **options)
    assert_bounded(nbp.jvp, backward, (y, x, *args), (None, x, *none), **options)


@pytest.mark.parametrize("dtype", ["u1", "f2"])
def test_no_dtype_makes_a_float_copy(dtype):
    x = np.ones((8000, 8000), dtype)
    for name, *args in (
        ("max_pool2d", 4),
        ("avg_pool2d", 4),
        ("conv2d", np.ones((3, 3), "f4"), None, 4),
    ):
        assert_bounded(getattr(nbp, name), x, *args)


def mapped(x):
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, x.dtype, "w+", shape=x.shape).T


VIEWS = {
    "Fortran": lambda x: x.T,
    "crop": lambda x: x[1:-1, 3:-1],
    "big-endian": lambda x: x.view(x.dtype.newbyteorder()),
    "mapped": mapped,
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    ("name", "args"),
    [("max_pool2d", (2,)), ("adaptive_avg_pool2d", (1,)), ("conv2d", (np.ones((3, 3), "f4"),))],
    ids=["max", "global", "conv"],
)
def test_a_view_is_not_copied_whole(view, name, args):
    x = VIEWS[view](np.zeros(PLANE, "f4"))
    y = assert_bounded(getattr(nbp, name), x, *args)
    assert_bounded(getattr(nbp, f"{name}_backward"), np.asfortranarray(y), x, *args)


@pytest.mark.parametrize(
    ("name", "args", "options"),
    [
        ("avg_pool2d", (5, 1, 2), {"padding_mode": "circular", "nodata": 0, "dtype": "u2"}),
        ("max_pool2d", (3, 2, 1), {"padding_mode": "reflect", "nodata": 0, "return_indices": True}),
        ("adaptive_avg_pool2d", (1,), {"nodata": 0, "dtype": "u2"}),
        ("conv2d", (np.ones((31, 31), "f4"),), {"dtype": "u2"}),
    ],
    ids=str,
)
def test_no_option_makes_a_padded_or_wider_copy(name, args, options):
    assert_bounded(getattr(nbp, name), np.ones((6000, 6000), "u2"), *args, **options)


def test_scratch_is_bounded_on_many_threads():
    with mock.patch.object(running, "thread_count", return_value=256):
        assert_bounded(nbp.max_pool2d, np.ones(PLANE, "f4"), 301, 1)


@pytest.mark.parametrize(
    ("name", "weight"),
    [("max_pool2d", 3), ("avg_pool2d", 9), ("conv2d", np.ones((32, 32, 3, 3), "f4"))],
    ids=["max", "avg", "conv"],
)
def test_work_and_scratch_grow_in_proportion(name, weight):
    (_, scratch, tasks), (_, more_scratch, more_tasks) = (
        measured(getattr(nbp, name), np.ones((batch, 32, 56, 56), "f4"), weight)
        for batch in (16, 160)
    )
    assert more_scratch < 10 * scratch
    assert more_tasks < 12 * tasks


@pytest.mark.parametrize("shape", [(2**16 + 2, 2**15), (2**21 + 1, 32, 32)], ids=["plane", "batch"])
def test_more_cells_than_an_int32_counts(shape):
    x = np.zeros(shape, np.uint8)  # pages that are never written take no memory
    x.flat[-3], plane = 9, x.shape[-1] * x.shape[-2]
    y, indices = nbp.max_pool2d(x, (2, 32), return_indices=True)
    assert (y.flat[-1], indices.flat[-1], np.count_nonzero(y)) == (9, plane - 3, 1)
    assert nbp.sum_pool2d(x, (2, 32)).flat[-1] == 9
    filtered = nbp.conv2d(x, np.ones((1, 2), "f4"), None, (1, shape[-1] - 3))
    assert (filtered.flat[-1], np.count_nonzero(filtered)) == (9, 1)
    unpooled = nbp.max_unpool2d(y, indices, (2, 32))
    assert (unpooled.flat[-3], np.count_nonzero(unpooled)) == (9, 1)
    assert nbp.max_unpool2d_backward(unpooled, y, indices, (2, 32)).flat[-1] == 9


def test_changing_shapes_leak_nothing(long):
    cells, weight = np.ones(400), np.ones((1, 1, 2))

    def calls(first, count):
        for size in range(first, first + count // 4):
            x = cells[: size % 101 + 200].reshape(1, -1)
            y = nbp.max_pool1d(x, size % 100 + 1, 1000 + size)
            nbp.max_pool1d_backward(y, x, size % 100 + 1, 1000 + size)
            nbp.conv1d_backward(
                nbp.conv1d(x, weight, None, 1000 + size), x, weight, None, 1000 + size
            )
        gc.collect()
        return sys.getallocatedblocks()

    filled = calls(0, 10_000)
    assert calls(2500, 100_000 if long else 10_000) - filled < 2000


@pytest.mark.parametrize("name", ["max_pool2d", "avg_pool2d"])
@pytest.mark.parametrize("mode", ["replicate", "reflect", "circular"])
@pytest.mark.parametrize("options", [{}, {"nodata": 0}], ids=str)
def test_a_window_far_larger_than_its_padded_plane(name, mode, options):
    x, options = np.arange(1, 65, dtype="f4").reshape(8, 8), options | {"padding_mode": mode}
    y = assert_bounded(getattr(nbp, name), x, 20001, 1, "same", **options)
    assert y.min() == 64 if name == "max_pool2d" else abs(y - 32.5).max() < 0.1
    grad = assert_bounded(getattr(nbp, f"{name}_backward"), y, x, 20001, 1, "same", **options)
    assert grad.sum() == pytest.approx(y.sum(), 1e-4)


@pytest.mark.parametrize("name", ["adaptive_max_pool2d", "adaptive_avg_pool2d"])
def test_global_pooling_with_gaps(name):
    x = np.ones((6000, 6000), "f4")
    y = assert_bounded(getattr(nbp, name), x, 1, nodata=0)
    assert_bounded(getattr(nbp, f"{name}_backward"), y, x, 1, nodata=0)
    assert_bounded(
        getattr(nbp, name), np.ma.masked_array(x, np.eye(6000, dtype=bool)), 1, skipna=True
    )
    assert_bounded(nbp.max_pool2d, x, 6000, nodata=0)
