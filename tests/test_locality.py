"""Transforms keep errors local: each cell errs in proportion to what lies under its own window."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import numbapool as nbp

from .checks import assert_close
from .plans import replanned
from .test_paths import forced

BOUND = {"f4": 1e-4, "f8": 1e-12}
TILE = 4


@pytest.fixture
def transforms():
    with forced("winograd"):
        yield


def exactly(function, *arrays, **options):
    return function(*(array.astype("f8") for array in arrays), **options, algorithm="direct")


def assert_local(actual, function, x, weight, dtype, **options):
    """`function` is linear in `x`, and its weight's `axis` is that of the result's channels."""
    axis, taps = int("transpose" in function.__name__), (1, 1, *weight.shape[2:])
    greatest = abs(x).max(1, keepdims=True).astype("f8")
    under = [
        function(greatest, np.eye(np.prod(taps))[tap].reshape(taps), **options, algorithm="direct")
        for tap in range(np.prod(taps))
    ]
    acting = exactly(function, np.ones_like(x), abs(weight), **options)
    expected = exactly(function, x, weight, **options)
    assert weight.shape[axis] == actual.shape[1]
    assert np.all(abs(actual - expected) <= BOUND[dtype] * np.max(under, 0) * acting)


@st.composite
def disturbed(draw, shape, dtype):
    """Noise with fill values, zeros, spikes and ramps, which start at any offset within a tile."""
    rng = np.random.default_rng(draw(st.integers(0, 3)))
    x = draw(st.sampled_from([rng.normal(size=shape), np.ones(shape), np.zeros(shape)]))
    for _ in range(draw(st.integers(1, 3))):
        starts = [draw(st.integers(0, min(2 * TILE, size - 1))) for size in shape[2:]]
        box = [slice(n, n + draw(st.sampled_from([1, 1, 2, 3, 5, 99]))) for n in starts]
        part = x[draw(st.integers(0, 1)), draw(st.sampled_from([slice(None), slice(1)])), *box]
        if draw(st.booleans()):
            part[...] = draw(st.sampled_from([0, 0, 31, 300, -9999, -32768, 1e6, 1e9, 1e15, 1e-15]))
        else:
            ramp = draw(st.sampled_from([0.1, 0.5, 2.0, 3.0, 10.0])) ** np.arange(part.shape[-1])
            part[...] = np.minimum(abs(part) + 1, 9) * ramp
    return x.astype(dtype)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("sizes", "kernel", "stride", "dilation"),
    [
        ((11, 13), 3, 1, 1),
        ((4, 9, 10), 3, 1, 1),
        ((11, 13), 2, 1, 1),
        ((11, 13), 5, 1, 1),
        ((17, 15), 3, 2, 1),
        ((16, 14), 4, 2, 1),
        ((13, 15), 3, 1, 2),
        ((16,), 7, 1, 1),
    ],
    ids=str,
)
@pytest.mark.sampled
def test_every_cell_in_all_three_directions(transforms, sizes, kernel, stride, dilation, dtype):
    rank, rng = len(sizes), np.random.default_rng(0)
    conv, transposed = getattr(nbp, f"conv{rank}d"), getattr(nbp, f"conv_transpose{rank}d")
    for_input = getattr(nbp, f"conv{rank}d_backward_input")
    for_weight = getattr(nbp, f"conv{rank}d_backward_weight")
    shape = (5, 5, *[kernel] * rank)
    lopsided = rng.normal(size=shape) * np.logspace(0, 8, kernel)
    weights = [w.astype(dtype) for w in (rng.normal(size=shape), np.ones(shape), lopsided)]

    @settings(max_examples=150)
    @given(st.data(), st.integers(0, kernel - 1), st.integers(0, 2))
    def holds(data, padding, number):
        x, weight = data.draw(disturbed((2, 5, *sizes), dtype)), weights[number]
        options = {"padding": padding, "stride": stride, "dilation": dilation}
        y = conv(x, weight, **options)
        assert_local(y, conv, x, weight, dtype, **options)
        grad = data.draw(disturbed(y.shape, dtype))
        if data.draw(st.booleans()):  # a loss that masks the fill values out
            grad *= exactly(conv, abs(x) > 99, np.ones(shape), **options) == 0
        grad_x = for_input(grad, x.shape, weight, **options)
        assert_local(grad_x, transposed, grad, weight, dtype, **options)
        for actual, function, arrays in (
            (y, conv, (x, weight)),
            (for_weight(grad, x, shape, **options), for_weight, (grad, x, weight)),
        ):
            scale = exactly(function, *map(abs, arrays), **options)
            assert_close(actual, exactly(function, *arrays, **options), scale=scale)

    holds()


@pytest.mark.parametrize("fill", [1e30, -9999, -32768])
def test_a_fill_value_that_the_loss_masks_out(fill):
    x, grad = np.random.default_rng(0).normal(size=(2, 2, 64, 32, 32)).astype("f4")
    x[0, :, 13, 13], grad[0, :, 12:15, 12:15] = fill, 0
    with replanned() as kernels:
        actual = nbp.conv2d_backward_weight(grad, x, (64, 64, 3, 3), padding=1)
    assert "gradient.weight_gradient_part" in kernels
    expected = exactly(nbp.conv2d_backward_weight, grad, x, actual, padding=1)
    np.testing.assert_allclose(actual, expected, atol=0.01)


def test_a_window_of_zeros_gives_exactly_the_bias(transforms):
    x, bias = np.zeros((4, 32, 16, 16), "f4"), np.linspace(0, 1, 32, dtype="f4")
    x[1, 2, 7, 9] = 1e6
    y = nbp.conv2d(x, np.ones((32, 32, 3, 3), "f4"), bias, padding=1)
    np.testing.assert_allclose(y[1, :, 6:9, 8:11], 1e6, 1e-5)
    y[1, :, 6:9, 8:11] = bias[:, None, None]
    assert_array_equal(y, np.broadcast_to(bias[:, None, None], y.shape))


def test_a_spike_leaves_the_other_windows_of_its_tile_alone(transforms):
    x = np.ones((8, 32, 6, 6), "f4")
    x[:, 0, 2, 2] = 1e9
    assert_array_equal(nbp.conv2d(x, np.ones((32, 32, 3, 3), "f4"))[..., -1, :], 288)


@pytest.mark.parametrize("algorithm", ["auto", "fast"])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30, 3e38, 0])
def test_one_sample_never_changes_the_bits_of_another(transforms, value, algorithm):
    rng = np.random.default_rng(0)
    x, weight = (rng.standard_normal(shape, "f4") for shape in [(3, 20, 9, 9), (20, 20, 3, 3)])
    spoiled = x.copy()
    spoiled[1, :, 2:7, 3:] = value
    for function in nbp.conv2d, nbp.conv_transpose2d:
        before, after = (function(a, weight, padding=1, algorithm=algorithm) for a in (x, spoiled))
        assert_array_equal(before[::2], after[::2])
        assert np.isfinite(after[1, :, 0]).all()
        assert np.isfinite(after[1, :, :, :2]).all()


def test_fast_leaves_the_check_out(transforms):
    x, weight = np.ones((1, 8, 6, 6), "f4"), np.ones((8, 8, 3, 3), "f4")
    np.testing.assert_allclose(nbp.conv2d(x, weight, algorithm="fast"), 72, 1e-5)
    x[:, 0, 2, 2] = 1e9
    assert np.max(abs(nbp.conv2d(x, weight, algorithm="fast")[..., -1, :] - 72)) > 0.1


@pytest.mark.parametrize("kernel", [2, 3, 5])
def test_a_corner_window_with_one_tap_beside_a_spike_that_the_check_allows(transforms, kernel):
    rng = np.random.default_rng(0)
    for _ in range(300):
        x = rng.normal(size=(1, 5, *[rng.integers(14, 20)] * 2)).astype("f4")
        x[..., -rng.integers(2, 4), -rng.integers(2, 4)] = 31
        weight = rng.normal(size=(5, 5, kernel, kernel)).astype("f4")
        y = nbp.conv2d(x, weight, padding=kernel - 1)
        error = abs(y - exactly(nbp.conv2d, x, weight, padding=kernel - 1))[0, :, -1, -1]
        assert np.all(
            error <= BOUND["f4"] * abs(x[..., -1, -1]).max() * abs(weight[..., 0, 0]).sum(1)
        )
