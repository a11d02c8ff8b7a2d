"""What is particular to medians, modes, variances and `min_count`, and each path of theirs."""

import itertools
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import numbapool
from numbapool._cpu.statistics import variance

from .checks import check, check_forward
from .operations import BY_NAME, MODE, OPERATIONS, Case, Dice, random_cases
from .plans import replanned
from .test_reference import with_gaps
from .thresholds import small_statistics

MEDIAN, VARIANCE = BY_NAME["median_pool"], BY_NAME["var_pool"]


def test_mode(api):
    for n, case in enumerate(random_cases(MODE, 12 * api.effort, api.scale)):
        check_forward(api, with_gaps(case, (0, 0.02, 0.4)[n % 3]).with_options(skipna=n % 2 == 0))


@pytest.mark.parametrize("dtype", ["?", "i1", "i8", "u8"])
def test_integers_keep_every_bit(api, dtype):
    low, high = (0, 1) if dtype == "?" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    x = np.array([high, high - 1, low, high - 1, high, high, low + 1, low, low], dtype)
    assert_array_equal(api.mode_pool1d(x, 3), np.array([low, high, low], dtype), strict=True)
    if dtype != "?":
        assert_array_equal(api.median_pool1d(x, 3, dtype=dtype), x[[1, 4, 7]], strict=True)
        pairs = np.array([high, high - 2, low, low + 1, low + 1, low + 2], dtype)
        assert api.median_pool1d(pairs, 2, dtype=dtype).tolist() == [high - 1, low, low + 2]


@pytest.mark.parametrize("operation", [MEDIAN, MODE], ids=str)
def test_sorting_networks(host, operation):
    with small_statistics() as kernels:
        for n, case in enumerate(random_cases(operation, 40, 30, seed=31)):
            kernel = [(4, 1, 1), (1, 3, 1), (1, 2, 2)][n % 3][-case.rank :] if case.rank > 1 else 3
            options = {
                "kernel_size": kernel,
                "dilation": 1,
                "padding": "same",
                "skipna": n % 2 == 0,
            }
            check_forward(host, with_gaps(case, 0.2 * (n % 4 < 2)).with_options(**options))
    assert "networks.rank_by_network" in kernels


@pytest.mark.parametrize(("side", "dtype"), [(3, "u1"), (5, "f4")])
def test_sorting_networks_at_their_real_size(host, side, dtype):
    x = (40 * Dice(0).normal(200, 190)).astype("i8").astype(dtype)
    windows = np.lib.stride_tricks.sliding_window_view(x, (side, side))
    assert_array_equal(host.median_pool2d(x, side, 1, dtype=dtype), np.median(windows, (2, 3)))


@pytest.mark.parametrize("dtype", ["u1", "i1"])
def test_histograms(host, dtype):
    x = Dice(0).rng.integers(0, 256, (2, 3, 23, 41)).astype(dtype)
    with small_statistics() as kernels:
        for kernel, mode, last in itertools.product(
            [(3, 3), (4, 5)], [None, "reflect"], (False, True)
        ):
            settings = {"kernel_size": kernel, "stride": 1, "padding": "same", "padding_mode": mode}
            case = Case(MEDIAN, 2, [x], settings, last)
            check_forward(host, case, np.dtype(float))
            masked = np.ma.masked_greater(case.args[0], 30)
            expected = host.median_pool2d(
                masked.astype(float).filled(np.nan), **case.options, skipna=True
            )
            assert_array_equal(
                host.median_pool2d(masked, **case.options, skipna=True).filled(np.nan), expected
            )
    assert "histograms.rank_by_histograms" in kernels


@pytest.mark.parametrize("spread", [1, 1e-13], ids=["apart", "alike in their leading bits"])
def test_long_moving_medians(host, spread):
    x = 1 + spread * Dice(0).normal(6000)
    x[::997] = -1e300
    windows = np.lib.stride_tricks.sliding_window_view(x, 500)
    assert_array_equal(host.median_pool1d(x, 500, 1), np.median(windows, 1))


def test_a_median_of_large_cells_is_finite(api):
    assert api.median_pool1d(np.float32([3e38, 2e38]), 2) == np.float32(2.5e38)


@pytest.mark.parametrize(("dtype", "offset", "bound"), [("f4", 1e5, 1e-4), ("f8", 1e13, 1e-10)])
def test_a_variance_is_accurate_at_any_offset(api, dtype, offset, bound):
    small = np.round(4 * Dice(0).normal(40, 70)) / 4
    small[:20, :50], small[:, 60:] = 0.25, small[:, 60:] - 2 * offset
    x = (small + offset).astype(dtype)
    for kernel, stride in (3, 1), ((5, 45), 1), (4, 2), ((9, 1), 1), ((1, 9), 1):
        windows = np.lib.stride_tricks.sliding_window_view(small, np.broadcast_to(kernel, 2))
        windows = windows[::stride, ::stride]
        assert_allclose(
            api.var_pool2d(x, kernel, stride), (windows - windows[..., :1, :1]).var((2, 3)), bound
        )


def test_a_variance_that_overflows_is_no_gap(api):
    x = np.array([1, 2, -1.7e308, 1, np.inf, 2])
    assert_array_equal(api.var_pool1d(x, 3), [np.inf, np.nan])


def test_variances_in_short_stretches(host):
    with replanned(mock.patch.multiple(variance, _STRETCH=4, _MOST_GROUP=2)):
        for case in random_cases(VARIANCE, 60, 30, seed=32):
            check_forward(host, with_gaps(case, 0.2).with_options(skipna=True))


@pytest.mark.parametrize("operation", [op for op in OPERATIONS if op.skips_nan], ids=str)
def test_min_count(api, operation):
    for n, case in enumerate(random_cases(operation, 3 * api.effort, seed=33)):
        case = with_gaps(case, 0.3 * (n % 2)).with_options(skipna=n % 2 == 1, min_count=2 + n % 3)
        check(api, case)


def test_min_count_needs_a_result_that_shows_gaps():
    x = np.array([1, 0, 3, 4])
    for options in {}, {"skipna": True}:
        with pytest.raises(ValueError, match="sum_pool1d: min_count needs a result that can show"):
            numbapool.sum_pool1d(x, 2, min_count=2, **options)
    assert numbapool.sum_pool1d(x, 2, min_count=2, nodata=0).tolist() == [0, 7]
    unmasked = numbapool.max_pool1d(
        np.ma.masked_array(x), 3, ceil_mode=True, min_count=2, skipna=True
    )
    assert unmasked.tolist() == [3, None]
    with pytest.raises(ValueError, match="min_count must be at least 0"):
        numbapool.avg_pool1d(x, 2, min_count=-1)


def test_no_result_of_valid_cells_becomes_nodata(api):
    x = np.array([-2, 1, -1, 2, 0, 0], "i2")
    assert api.median_pool1d(x, 2, nodata=0, dtype="i2").tolist() == [-1, 1, 0]
    assert api.var_pool1d(np.float32([5, 5, 0, 5]), 2, nodata=0, ddof=1).tolist() == [2.0**-149, 0]


def test_a_mode_has_no_derivative():
    with pytest.raises(ValueError, match="mode_pool1d: it has no derivative"):
        numbapool.vjp(numbapool.mode_pool1d, np.ones(4), 2)
