"""Long sums keep the promised accuracy. Constant data shows drift that random data hides."""

import itertools

import numpy as np
import pytest

from .checks import assert_close, check
from .operations import BY_NAME, Case

floats = pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])


SIDE = 1000


@floats
@pytest.mark.parametrize("last", [False, True])
def test_a_million_cell_window(api, dtype, last):
    x = np.full((SIDE, SIDE, 2) if last else (2, SIDE, SIDE), 0.1, dtype)
    for y in (
        api.adaptive_avg_pool2d(x, 1, channels_last=last),
        api.avg_pool2d(x, SIDE, skipna=True, channels_last=last),
        api.lp_pool2d(x, 2, SIDE, channels_last=last) / x.dtype.type(SIDE),
    ):
        assert_close(y.ravel(), [float(x.flat[0])] * 2, scale=[0.1, 0.1])


@floats
def test_many_windows_on_one_cell(api, dtype):
    count = SIDE * SIDE // 4
    grad, expected = np.full(count, 0.1, dtype), [float(np.array(0.1, dtype)) * count]
    assert_close(api.adaptive_avg_pool1d_backward(grad, (1,), count), expected)
    assert_close(api.adaptive_max_pool1d_backward(grad, np.ones(1, dtype), count), expected)
    indices, padding = np.zeros(count, int), [(count - 1, 0)]
    assert_close(api.max_unpool1d(grad, indices, 1, 1, padding, duplicates="sum"), expected)
    args = grad, (1,), np.ones(1, dtype), None, 1, padding
    assert_close(api.conv1d_backward_input(*args, padding_mode="replicate"), expected)


@floats
@pytest.mark.parametrize("filters", [1, 16])
def test_a_long_convolution(api, dtype, filters):
    x, weight = np.full((SIDE, 200), 0.1, dtype), np.full((filters, SIDE, 200), 0.3, dtype)
    expected = float(x.flat[0]) * float(weight.flat[0]) * x.size
    assert_close(api.conv1d(x, weight), np.full((filters, 1), expected))


@pytest.mark.parametrize("power", [0.1, 0.25, 3, 16, 300])
def test_lp_at_any_power(api, power):
    x = np.random.default_rng(0).uniform(0.9, 1, (4, 40)).astype("f4")
    check(api, Case(BY_NAME["lp_pool"], 1, [x], {"norm_type": power, "kernel_size": 8}))


@pytest.mark.parametrize("power", [0.5, 1, 2, 2.5, 7.3])
def test_lp_at_any_scale(api, power):
    """A norm grows with the scale of `x`, and its gradient with that of `grad` alone."""
    rng = np.random.default_rng(0)
    x, grad = rng.uniform(0.5, 1, 41) * rng.choice([-1, 1], 41), rng.uniform(1, 2, 20)
    case = Case(BY_NAME["lp_pool"], 1, [x], {"norm_type": power, "kernel_size": 3, "stride": 2})
    y, (grad_x,) = case.expected(), case.expected_gradients(grad)
    exponents = (-1000, -890, -440, -110, 0, 110, 440, 890, 1000)
    for size, force in itertools.product(2.0 ** np.array(exponents), [2.0**-700, 2.0**700]):
        assert_close(api.lp_pool1d(x * size, power, 3, 2) / size, y, size)
        actual = api.lp_pool1d_backward(grad * force, x * size, power, 3, 2)
        assert_close(actual / force, grad_x, (size, force))


@pytest.mark.parametrize("value", [np.nan, np.inf, 5e-324, 1e300])
@pytest.mark.parametrize("place", [0, 40])
def test_an_extreme_cell_reaches_only_its_own_norm(api, value, place):
    x = np.full(41, -2.0)
    x[place] = value
    np.testing.assert_allclose(api.lp_pool1d(x, 2.5, 1), abs(x), 1e-14)
