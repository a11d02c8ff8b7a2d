"""Large filters at their real sizes, on the data that a transform gets wrong or slow."""

import math

import numpy as np
import pytest

import numbapool as nbp

from . import reference
from .plans import watched

FOURIER, DIRECT = "results.correlate_pairs", "direct.sum_deferred"
SEPARABLE = "separable.filter_strip"


def gaussian(side, sigma):
    taps = np.exp(-0.5 * np.square((np.arange(side) - side // 2) / sigma))
    return np.outer(taps, taps) / taps.sum() ** 2


@pytest.mark.parametrize("side", [17, 31])
@pytest.mark.parametrize("path", [FOURIER, SEPARABLE])
def test_smoothing_a_raster_with_gaps(side, path):
    rows, columns = np.indices((400, 500))
    is_sea = np.sin(rows / 31) + np.cos(columns / 47) < 0.3
    cells = np.where(is_sea, 288 + np.sin(rows / 9), 0).astype("f4")
    weight = gaussian(side, side / 12).astype("f4")
    weight[0, 0] *= 1 + (path == FOURIER)  # so it is no outer product
    with watched() as kernels:
        sums, shares = (nbp.conv2d(x, weight) for x in (cells, is_sea))
    assert path in kernels
    right_sums, right_shares = (reference.conv(2, x, weight)[0] for x in (cells, 1.0 * is_sea))
    reached = right_shares > 0
    assert ((shares > 0) == reached).all()
    np.testing.assert_allclose(
        sums[reached] / shares[reached], right_sums[reached] / right_shares[reached], 2e-4
    )


@pytest.mark.parametrize(("dtype", "bound"), [("f4", 1e-4), ("f8", 1e-12)])
def test_probabilities_keep_their_tails(dtype, bound):
    chances = np.array([math.comb(2000, k) / 2**2000 for k in range(2001)], dtype)
    y = nbp.conv1d(chances, chances, padding="full")
    assert y.min() >= 0
    right = np.convolve(*[chances.astype("f8")] * 2)
    np.testing.assert_allclose(y, right, bound, np.finfo(dtype).smallest_normal)


@pytest.mark.parametrize("radius", [5, 20])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i4", bool])
def test_counting_under_a_disk_is_exact(radius, dtype):
    disk = np.hypot(*(np.indices((2 * radius + 1,) * 2) - radius)) <= radius
    image = np.random.default_rng(0).random((300, 300)) < 0.995
    counts = reference.conv(2, 1.0 * image, 1.0 * disk)[0]
    np.testing.assert_array_equal(nbp.conv2d(image, disk.astype(dtype)), counts)


def test_a_large_filter_of_large_integers_is_exact():
    rng = np.random.default_rng(0)
    x, weight = rng.integers(-(2**22), 2**22, 20_000), rng.integers(-(2**20), 2**20, 1000)
    with watched() as kernels:
        y = nbp.conv1d(x.astype("i4"), weight.astype("i4"))
    assert FOURIER in kernels
    np.testing.assert_array_equal(y, np.correlate(x, weight))
    wider = nbp.conv1d(x << 9, weight, dtype="i8")
    np.testing.assert_array_equal(wider, np.correlate(x << 9, weight))


@pytest.mark.parametrize(
    ("dtypes", "scale", "stride"),
    [("f4 f4", 1e-16, 1), ("f4 f4", 1e10, 1), ("f2 f2", 1 / 64, 2), ("u1 i4", 9, 1)],
)
def test_these_are_transformed_as_plain_floats_are(dtypes, scale, stride):
    rng, (cells, taps) = np.random.default_rng(0), dtypes.split()
    x = (255 * rng.random((1024, 1024))).astype(cells)
    weight = (scale * rng.random((65, 65))).astype(taps)
    with watched() as kernels:
        y = nbp.conv2d(x, weight, None, stride)
    assert FOURIER in kernels
    assert DIRECT not in kernels
    assert y[0, 0] == pytest.approx(np.sum(x[:65, :65] * weight.astype("f8")), 1e-3, 0)
