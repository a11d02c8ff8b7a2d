"""What is particular to resizing. The table of operations covers the rest."""

import itertools
from unittest import mock

import numpy as np
import pytest

import numbapool
from numbapool._cpu import banded

from .checks import assert_close, check
from .operations import BY_NAME, Case, Dice, random_cases
from .plans import replanned

RESIZE = BY_NAME["interpolate"]


@pytest.mark.parametrize("channels", [1, 3, 9, 40])
def test_small_tiles(host, channels):
    sizes = {"_TILE_CELLS": 64, "_LINE_CELLS": 90, "_TURNED_CELLS": 12}
    modes = {"mode": "cubic"}, {"mode": "linear", "antialias": True}, {"mode": "nearest"}
    x = Dice(0).normal(2, channels, 41, 37).astype("f4")
    with replanned(mock.patch.multiple(banded, **sizes)):
        for size, mode in itertools.product([(97, 11), (9, 80), (41, 5), (70, 37), (1, 1)], modes):
            check(host, Case(RESIZE, 2, [x], {"size": size} | mode, True))


def test_larger_planes(host):
    for case in random_cases(RESIZE, 24, 40, seed=30):
        check(host, case.with_floats(np.float32))


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "i8", "u8", "f4"])
def test_nearest_copies_every_value(api, dtype):
    info = np.iinfo(dtype) if dtype[0] in "iu" else None
    values = [info.min, info.max, info.max - 1] if info else [-0.0, np.inf, np.nan]
    x = np.array([values] * 2, dtype)
    assert api.interpolate2d(x, (4, 6)).tobytes() == x.repeat(2, 0).repeat(2, 1).tobytes()


def test_an_integer_result_is_rounded_and_clipped(api):
    x = np.array([0, 0, 255, 255, 2, 0], "u1")
    for mode in "linear", "cubic":
        exact = api.interpolate1d(x, 12, mode=mode)
        actual = api.interpolate1d(x, 12, mode=mode, dtype="u1")
        np.testing.assert_array_equal(actual, np.rint(exact).clip(0, 255).astype("u1"), strict=True)
    assert exact.min() < 0


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_long_sums(host, dtype):
    x = np.full(999_983, 0.1, dtype)
    assert_close(host.interpolate1d(x, 2, mode="area-exact"), x[:2], scale=x[:2])
    shares = host.interpolate1d_backward(x, (1,), x.size, mode="linear")
    assert_close(shares, [x.size * float(x[0])])


def test_a_long_axis_takes_the_nearest_cell(host):
    cells = np.arange(3 * 6_000_000, dtype="i4")
    np.testing.assert_array_equal(host.interpolate1d(cells, 6_000_000), cells[::3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one of size and scale_factor"),
        ({"size": 2, "scale_factor": 2}, "exactly one of size and scale_factor"),
        ({"size": (2, 0)}, "size must be at least 1"),
        ({"size": 2.5}, "size must be an int"),
        ({"scale_factor": 0.1}, r"scale_factor must give sizes from 1 .* for size \(4, 4\)"),
        ({"scale_factor": np.nan}, "scale_factor must give sizes"),
        ({"scale_factor": (2, 2, 2)}, "scale_factor must be a number, or one for each of 2"),
        ({"size": 2, "mode": "lanczos"}, "mode must be one of"),
        ({"size": 2, "align_corners": False}, "align_corners is only for the linear and cubic"),
        ({"size": 2, "mode": "area", "antialias": True}, "antialias is only for the linear"),
    ],
)
def test_errors(options, message):
    with pytest.raises(ValueError, match=f"^interpolate2d: {message}"):
        numbapool.interpolate2d(np.ones((4, 4)), **options)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_a_result_that_lies_on_a_cell_takes_no_neighbour(api, mode):
    for cells, parts in itertools.product(range(485, 505, 2), (313, 751)):
        x = np.full(cells, np.nan)
        x[cells // 2] = 7
        assert api.interpolate1d(x, parts, mode=mode)[parts // 2] == 7
