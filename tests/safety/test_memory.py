"""No kernel reaches past an array: each lies flush against an unreadable page.

With `_NUMBAPOOL_CHECKED=1` every access to scratch is checked too, and scratch starts as NaN.
"""

import contextlib
import ctypes
import mmap
from unittest import mock

import numpy as np
import pytest

import numbapool
from numbapool._cpu import arrays
from numbapool._cpu.runtime import running

from .. import census, test_fourier, test_large_arrays
from ..operations import OPERATIONS, Dice, calls_of, random_cases
from ..test_arrays import poisoned

PAGE = mmap.PAGESIZE


def guarded(array, at_end):
    pages = -(-array.nbytes // PAGE) + 2
    memory = np.frombuffer(mmap.mmap(-1, pages * PAGE), np.uint8)
    for page in 0, pages - 1:
        address = ctypes.c_void_p(memory.ctypes.data + page * PAGE)
        assert ctypes.CDLL(None).mprotect(address, PAGE, 0) == 0
    start = (pages - 1) * PAGE - array.nbytes if at_end else PAGE
    view = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    view[...] = array
    return view


@contextlib.contextmanager
def flush_results(at_end):
    """Results lie against a page too. They and the temporaries start poisoned."""

    def allocate(name, shape, dtype):
        return guarded(poisoned(np.empty(shape, dtype)), at_end)

    with (
        mock.patch.object(arrays, "allocate", allocate),
        mock.patch.multiple(running, CHECKED=True, _replay=lambda: lambda *_: 1),
    ):
        yield


def check_flush(case, at_end):
    for name, args, options in calls_of(case):
        function = getattr(numbapool, name)
        expected = function(*args, **options)
        with flush_results(at_end):
            actual = function(*(guarded(array, at_end) for array in args), **options)
        np.testing.assert_equal(actual, expected)


ends = pytest.mark.parametrize("at_end", [False, True], ids=["start", "end"])


@ends
@pytest.mark.parametrize("operation", OPERATIONS, ids=str)
def test_every_operation(operation, at_end, request):
    for case in random_cases(operation, 600 if request.config.getoption("long") else 24, 12):
        check_flush(case.with_floats(np.float32), at_end)


@ends
def test_every_kernel(at_end):
    def flush(value):
        is_dense = isinstance(value, np.ndarray) and value.flags.c_contiguous
        is_turned = isinstance(value, np.ndarray) and not is_dense
        return (
            guarded(value, at_end)
            if is_dense
            else guarded(value.T, at_end).T
            if is_turned
            else value
        )

    with census.reaching_every_kernel():
        for function, args, options in census.calls():
            with flush_results(at_end):
                actual = function(*map(flush, args), **{k: flush(v) for k, v in options.items()})
            np.testing.assert_equal(actual, function(*args, **options))


@ends
def test_every_fast_path(host, at_end):
    from .. import test_paths

    with mock.patch.object(test_paths, "check", lambda _, case: check_flush(case, at_end)):
        test_paths.test_depthwise_at_tile_edges(host, "f4")
        test_paths.test_each_form_of_the_transform_at_tile_edges(host, "f4", -1)
        test_paths.test_zones_that_skip_padding(host, "conv")
        for path in "summed", "scaled":
            test_paths.test_each_path_of_lp(host, path)
        for way in "clipped", "folded":
            test_paths.test_the_ways_around_wasted_taps(host, "conv", way)
        for cells in 8, 9, 49:
            test_paths.test_sums_of_blocks_at_tile_edges(host, cells)
        for last in False, True:
            for wanted in "gemm", "stencil", "winograd":
                with test_paths.forced(wanted):
                    test_paths.test_convolution_at_tile_edges(host, wanted, last, "f4")
            for name in "max_pool", "avg_pool":
                for window in test_paths.WINDOWS:
                    test_paths.test_pooling_at_tile_edges(host, name, *window, last)


@ends
def test_the_paths_of_layers(host, at_end):
    from .. import test_layer_paths as layers

    with mock.patch.object(layers, "check", lambda _, case: check_flush(case, at_end)):
        layers.test_dot_products_at_tile_edges(host, 33)
        layers.test_strips_at_tile_edges_on_repeated_cells(host, "reflect", 2)
        for last in False, True:
            layers.test_products_at_tile_edges(host, "f4", last)
            for stride in 1, 2:
                layers.test_strips_at_tile_edges(host, 3, stride, "f4", last)


@ends
def test_fourier_tiles(host, at_end):
    with mock.patch.object(test_fourier, "check", lambda _, case: check_flush(case, at_end)):
        test_fourier.test_at_tile_edges(host, "f4")


@ends
def test_lines(at_end):
    dice = Dice(0)
    with test_large_arrays.by_lines():
        for stride, channels in [(1, 1), (2, 3), (5, 6)] * 4:
            case = test_large_arrays.long_rows(dice, "avg_pool", stride, channels, skipna=True)
            check_flush(case.with_floats(np.float32), at_end)
