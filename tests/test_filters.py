"""Bare filters: those that are separable, those on integers, and those that skip gaps."""

import dataclasses
import functools
import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import numbapool

from .checks import check, check_forward, random_like
from .operations import BY_NAME, Dice, random_case
from .plans import replanned
from .test_derivatives import check_products
from .thresholds import small_filters

SEPARABLE = "separable.filter_strip"
IMAGE = Dice(0).rng.integers(0, 256, (260, 300)).astype("u1")
PLACES = np.arange(-4, 5)
GAUSSIAN = np.exp(-(PLACES[:, None] ** 2 + PLACES**2) / 8) / 25


def bare_cases(name, count, scale, seed):
    dice = Dice(seed, scale)
    cases = (random_case(BY_NAME[name], dice) for _ in itertools.count())
    return itertools.islice((case for case in cases if case.arrays[1].ndim == case.rank), count)


def with_weight(case, weight):
    return dataclasses.replace(case, arrays=[case.arrays[0], weight, *case.arrays[2:]])


@pytest.mark.parametrize("name", ["conv", "conv_transpose"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_outer_products_of_any_geometry(host, name, dtype):
    rng = np.random.default_rng(0)
    with small_filters() as kernels:
        for case in bare_cases(name, 60, 40, 34):
            factors = (rng.normal(size=n) for n in case.arrays[1].shape)
            weight = functools.reduce(np.multiply.outer, factors)
            check(host, with_weight(case, weight).with_floats(lambda a: a.astype(dtype)))
    assert SEPARABLE in kernels


@pytest.mark.parametrize("result", ["u1", "i2", "f8"])
def test_whole_filters_of_any_geometry_are_exact(host, result):
    rng = np.random.default_rng(0)
    with small_filters() as kernels:
        for n, case in enumerate(bare_cases("conv", 40, 40, 35)):
            shape, x = case.arrays[1].shape, rng.integers(0, 256, case.arrays[0].shape, "u1")
            weight = functools.reduce(
                np.multiply.outer, (3 * rng.integers(-2, 4, n) for n in shape)
            )
            case = dataclasses.replace(
                case, arrays=[x, rng.integers(-1, 3, shape) if n % 2 else weight]
            )
            limits = (np.finfo if result == "f8" else np.iinfo)(result)
            actual = case.function()(*case.args, **case.options, dtype=result)
            assert_array_equal(actual, case.expected().clip(limits.min, limits.max), repr(case))
    assert SEPARABLE in kernels


def test_only_an_outer_product_to_rounding_is_taken_apart():
    x, bent = IMAGE / 255, GAUSSIAN.copy()
    bent[0, 0] *= 1 + 1e-9  # in a tail
    for weight, options, is_apart in (
        (GAUSSIAN, {}, True),
        (bent, {}, False),
        (GAUSSIAN, {"algorithm": "direct"}, False),
    ):
        with replanned() as kernels:
            numbapool.conv2d(x, weight, **options)
        assert (SEPARABLE in kernels) == is_apart


def test_a_filter_may_change_between_calls():
    weight = np.outer([1.0, 2, 1], [1, 0, -1])
    for change in 0, 0.5:
        weight[0, 0] += change
        assert_array_equal(
            numbapool.conv2d(IMAGE, weight), numbapool.conv2d(IMAGE, weight, algorithm="direct")
        )


@pytest.mark.parametrize(("dtype", "gain"), [("u1", 1), ("u2", 257)])
def test_a_narrow_result_is_off_only_near_a_half(dtype, gain):
    x, steep = IMAGE.astype(dtype) * gain, 3e3 * np.outer(PLACES, PLACES) + np.eye(9) / 10
    for weight in GAUSSIAN, GAUSSIAN + np.eye(9) / 99, steep:
        exact = numbapool.conv2d(x.astype(float), weight, algorithm="direct")
        assert (
            abs(numbapool.conv2d(x, weight, dtype=dtype) - exact.clip(0, 255 * gain)).max() < 0.55
        )


def test_a_separable_filter_keeps_what_is_not_finite_local():
    x = IMAGE.astype("f4") * np.float32(1e36)
    x[50, 50], x[99, 200] = np.nan, np.inf
    y, expected = (
        numbapool.conv2d(x, GAUSSIAN.astype("f4"), algorithm=a) for a in ("auto", "direct")
    )
    np.testing.assert_allclose(y, expected, 1e-5)
    assert np.isfinite(y).sum() == y.size - 2 * 81


def gap_cases(count, scale, seed):
    rng = np.random.default_rng(seed)
    for n, case in enumerate(bare_cases("conv", count, scale, seed)):
        case.arrays[0][rng.random(case.arrays[0].shape) < (0.2, 0.8)[n % 2]] = np.nan
        options = {"skipna": True, "min_count": (None, None, 3)[n % 3]}
        if n % 4 == 0:
            options["padding_mode"] = (None, "zeros", "reflect")[: case.rank]
        yield with_weight(case, abs(case.arrays[1]) + 0.1).with_options(**options)


def test_filters_over_gaps(api):
    for case in gap_cases(8 * api.effort, 4, 36):
        check(api, case.with_floats(np.float32))


def test_a_separable_filter_over_gaps(host):
    with small_filters() as kernels:
        for case in gap_cases(20, 40, 37):
            check(host, with_weight(case, np.ones(case.arrays[1].shape)))
    assert SEPARABLE in kernels


def test_both_orders_of_derivatives_over_gaps(host):
    for case in gap_cases(12, 2, 38):
        name = f"conv{case.rank}d"
        check_products(host, name, case.args, case.options)
        args = [random_like(check_forward(host, case)), *case.args]
        for suffix in "", "_input", "_weight":
            check_products(host, f"{name}_backward{suffix}", args, case.options)


def test_nodata_masks_and_weights_of_zero():
    x, weight = np.array([9, 0, 0, 0, 7, 1], "u1"), np.array([1, 0, 3]) / 4
    assert numbapool.conv1d(x, weight, nodata=0, dtype="u1").tolist() == [9, 0, 7, 1]
    assert numbapool.conv1d(x, weight / 9, nodata=0, dtype="u1").tolist() == [1, 0, 1, 1]
    assert numbapool.conv1d(np.ma.masked_equal(x, 0), weight, skipna=True).tolist() == [
        9,
        None,
        7,
        1,
    ]


def test_a_prepared_filter_over_gaps():
    layer = numbapool.prepare(numbapool.conv1d, np.ones(2), skipna=True, clip=(0, 5))
    assert_array_equal(layer(np.array([1, np.nan, np.nan, 3]), add=np.ones(3)), [3, np.nan, 5])
    back = numbapool.prepare(
        numbapool.conv1d_backward_input, [1, np.nan, 3], np.ones(2), skipna=True, clip=(0, 6)
    )
    assert back(np.array([1.0, 4]), add=np.ones(3)).tolist() == [3, 1, 6]


def test_what_a_filter_over_gaps_refuses(api):
    with pytest.raises(ValueError, match=r"conv1d: a filter that skips gaps .* at least 0, got -1"):
        api.conv1d(np.ones(4), np.array([2.0, -1]), skipna=True)
    with pytest.raises(ValueError, match="padding_mode=None need a bare filter"):
        api.conv1d(np.ones((1, 4)), np.ones((1, 1, 2)), nodata=0)
