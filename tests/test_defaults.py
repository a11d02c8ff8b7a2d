"""Results that are easily wrong under default settings, on every device."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import numbapool as nbp

from . import reference


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("last", [False, True], ids=["first", "last"])
def test_unpooling_after_a_remainder_asks_for_output_size(api, rank, last):
    x = np.zeros((5,) * rank + (1,) * last)
    x[(1,) * rank] = 1
    pool, unpool, backward = (
        getattr(api, name.format(rank))
        for name in ("max_pool{}d", "max_unpool{}d", "max_unpool{}d_backward")
    )
    y, indices = pool(x, 2, return_indices=True, channels_last=last)
    with pytest.raises(ValueError, match="output_size"):
        unpool(y, indices, 2, channels_last=last)
    with pytest.raises(ValueError, match="output_size"):
        backward(x[(slice(4),) * rank], y, indices, 2, channels_last=last)
    assert_array_equal(unpool(y, indices, 2, output_size=5, channels_last=last), x)
    assert unpool(y, indices, 2, check_indices=False, channels_last=last).sum() == 1


@pytest.mark.parametrize("last", [False, True], ids=["first", "last"])
@pytest.mark.parametrize("size", [(3, 19), (2, 2, 17)], ids=str)
def test_unpooling_takes_exactly_the_indices_in_their_windows(api, size, last):
    rank, rng = len(size), np.random.default_rng(0)
    window = {"kernel_size": 3, "stride": 2, "padding": 1}
    plane = tuple(2 * n - 1 for n in size)
    taps, unpool = reference.sliding(plane, **window)[1], getattr(api, f"max_unpool{rank}d")
    x = np.ones(size + (1,) * last)
    for pick in rng.integers(len(taps), size=60):
        indices = taps.max(1)
        indices[pick] = rng.choice(taps[pick][taps[pick] >= 0]) + rng.integers(-1, 2)
        is_stray = indices[pick] < 0 or indices[pick] not in taps[pick]
        with pytest.raises(ValueError, match="indices") if is_stray else contextlib.nullcontext():
            unpool(x, indices.reshape(x.shape), **window, channels_last=last)


@pytest.mark.parametrize("options", [{}, {"deterministic": True}, {"skipna": True}], ids=str)
@pytest.mark.parametrize("stride", [2, 1])
def test_an_index_outside_its_window_is_honoured_or_refused(api, stride, options):
    x, rng = np.ones((2, 40, 6)), np.random.default_rng(0)
    grad = rng.normal(size=nbp.output_shape(nbp.max_pool2d, x, 2, stride))
    indices, expected = rng.integers(0, 240, grad.shape), np.zeros((2, 240))
    np.add.at(expected, (np.arange(2)[:, None, None], indices), grad)
    try:
        actual = api.max_pool2d_backward(grad, x, 2, stride, indices=indices, **options)
    except IndexError:
        assert not api.is_host  # the host honours any, unless it works in blocks
    else:
        assert_allclose(actual.reshape(2, -1), expected, atol=1e-12)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("name", "shape", "args", "options"),
    [
        ("avg_pool2d", (2, 2), (2,), {}),
        ("avg_pool2d", (4, 200), (2,), {}),
        ("avg_pool2d", (20, 200), (9, 1), {}),
        ("avg_pool2d", (6, 6, 20), (3, 1), {"channels_last": True, "skipna": True}),
        ("avg_pool2d", (6, 6), (3, 1, 1), {"padding_mode": "reflect", "nodata": 0}),
        ("adaptive_avg_pool2d", (3, 7, 7), (1,), {}),
        ("adaptive_avg_pool2d", (7, 7), (5,), {"nodata": 0}),
    ],
    ids=str,
)
def test_a_mean_of_finite_cells_is_finite(api, name, shape, args, options, dtype):
    for value in np.finfo(dtype).min, np.finfo(dtype).max / 3:
        y = getattr(api, name)(np.full(shape, value, dtype), *args, **options)
        assert_allclose(y, value, 8 * np.finfo(dtype).eps)


@pytest.mark.parametrize("size", [1, 150], ids=["short", "long"])
def test_a_valid_mean_never_becomes_nodata(api, size):
    def means(cells, dtype, nodata):
        x = np.tile(np.array(cells, dtype), size)
        both = api.avg_pool1d(x, len(cells), nodata=nodata, dtype=dtype)
        return {
            *both.tolist(),
            *api.adaptive_avg_pool1d(x, size, nodata=nodata, dtype=dtype).tolist(),
        }

    assert means([-1, 1], "i2", 0) <= {-1, 1}
    assert means([-2, 1, -1, 1], "i2", 0) == {-1}
    assert means([6, 9, 6, 8], "u1", 7) == {8}
    assert means([1, 3], "f4", 2) <= {*np.nextafter(np.float32(2), np.float32([1, 3])).tolist()}
    assert means([0, 0], "i2", 0) == {0}


def test_a_masked_result_keeps_its_fill_value():
    x = np.ma.masked_equal(np.uint8([1, 3, 255, 255]), 255)
    assert nbp.max_pool1d(x, 2, skipna=True).filled().tolist() == [3, 255]
    assert nbp.avg_pool1d(x, 2, skipna=True).filled().tolist() == [2, 255]
    assert nbp.max_pool1d(x, 2, skipna=True, nodata=9).filled().tolist() == [3, 9]
    assert nbp.avg_pool1d(x, 2, skipna=True, dtype="i1").filled().tolist() == [2, 127]


@pytest.mark.parametrize(
    ("value", "source", "dtype"),
    [
        (100_000_001, "i4", "i8"),
        (2**31 + 1, "i8", "i8"),
        (2**32 - 1, "u4", "u8"),
        (46_339, "i4", "i4"),
    ],
)
def test_whole_numbers_are_exact(api, value, source, dtype):
    x = np.array([value], source)
    assert api.conv1d(x, x, dtype=dtype).tolist() == [value**2]
    assert api.conv1d(x, x.astype("f8"), dtype=dtype).tolist() == [value**2]


@pytest.mark.parametrize(("cells", "weights"), [(1e30, 1e-42), (1e-42, 1e30)])
def test_subnormal_operands_of_a_layer(api, cells, weights):
    rng = np.random.default_rng(0)
    x = np.float32(cells * rng.normal(size=(2, 32, 24, 24)))
    weight = np.float32(weights * rng.normal(size=(32, 32, 3, 3)))
    y, scale = (reference.conv(2, *pair)[0] for pair in ((x, weight), (abs(x), abs(weight))))
    assert np.linalg.norm(api.conv2d(x, weight) - y) < 1e-5 * np.linalg.norm(scale)
