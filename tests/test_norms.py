"""What is particular to batch and group norm. The table of operations covers the rest."""

import itertools
from unittest import mock

import numpy as np
import pytest

import numbapool
from numbapool._cpu.norm import plan
from numbapool.testing import gradcheck

from . import reference_layers
from .checks import assert_close
from .plans import replanned
from .thresholds import small_pieces

KINDS = {"batch_norm": {}, "group_norm": {"num_groups": 2}}
each_kind = pytest.mark.parametrize("kind", KINDS)
each_layout = pytest.mark.parametrize("last", [False, True])
CLIP = -0.637, 0.911


def arrays(shape, dtype="f4"):
    rng = np.random.default_rng(shape)
    return [rng.standard_normal(s).astype(dtype) for s in (shape, shape, shape[1], shape[1])]


def check(api, kind, last, x, grad, weight, bias, hold=np.ascontiguousarray, **options):
    """Forward with its statistics, and backward with and without them."""
    options |= KINDS[kind] | {"weight": weight, "bias": bias}
    wide = {k: a.astype("f8") if isinstance(a, np.ndarray) else a for k, a in options.items()}
    expected, pull = getattr(reference_layers, kind)(2, x, **wide, return_stats=True)

    def laid(array):
        return hold(np.moveaxis(array, 1, -1) if last else array)

    results = getattr(api, f"{kind}2d")(laid(x), **options, return_stats=True, channels_last=last)
    assert_close(results[0], laid(expected[0]))
    assert_close(results[1], expected[1])
    assert_close(results[2], expected[2], scale=expected[2])
    for_x, *others = pull(grad.astype("f8"))
    for stats in None, results[1:]:
        backward = getattr(api, f"{kind}2d_backward")
        gradients = backward(laid(grad), laid(x), **options, stats=stats, channels_last=last)
        for actual, wanted in zip(gradients, (laid(for_x), *others), strict=True):
            assert_close(actual, wanted)


@each_kind
@each_layout
def test_shapes_around_the_vector_width(api, kind, last):
    for shape in itertools.product((3, 70), (2, 6, 34), (1, 3), (2, 17)):
        if api.is_host or shape[0] * shape[1] < 200:
            check(api, kind, last, *arrays(shape), clip=CLIP, eps=0.01)


@each_kind
@each_layout
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_statistic_in_several_boxes(host, kind, last, dtype):
    sizes = {"STREAM_CELLS": 64, "_CACHED_CELLS": 256, "_MOST_CELLS": 512, "_MOST_COLUMNS": 64}
    with replanned(mock.patch.multiple(plan, **sizes)):
        for shape, offset in itertools.product([(2, 6, 19, 23), (150, 70, 1, 3)], (0, 9)):
            x, *others = arrays(shape, dtype)
            check(host, kind, last, x + offset, *others, clip=CLIP)


@each_kind
@each_layout
@pytest.mark.parametrize(("offset", "spread"), [(288, 0.05), (0, 1e18), (-1e6, 1)])
def test_the_variance_is_accurate_to_its_own_size(api, kind, last, offset, spread):
    x, *others = arrays((4, 4, 30, 30))
    x[:, :2] = x[:, :2] * spread + offset  # beside ordinary channels
    check(api, kind, last, x, *others, clip=CLIP)


@each_layout
def test_long_sums(host, last):
    x, *others = arrays((2, 2, 1200, 1200))
    check(host, "batch_norm", last, np.sign(x) * np.float32(0.1) + np.float32(0.27), *others)


def test_equal_cells_have_no_variance(api):
    y, mean, var = api.batch_norm1d(np.full((7, 3, 99), 0.1, "f4"), return_stats=True)
    assert (y.any(), var.any(), (mean == np.float32(0.1)).all()) == (False, False, True)


@each_layout
def test_given_statistics_are_constants(api, last):
    x, grad, weight, bias = arrays((3, 4, 5, 6))
    check(api, "batch_norm", last, x, grad, weight, bias, mean=bias, var=abs(weight), clip=CLIP)
    x.flat[0] = np.nan
    assert np.isfinite(api.batch_norm2d_backward(grad, x, bias, abs(weight))[0]).all()


def test_a_cell_on_a_bound_gets_no_gradient(api):
    x, one = np.arange(-2.0, 4)[None], np.ones(1)
    args = x, 0 * one, one, one, 0 * one
    assert api.batch_norm1d(*args, eps=0, clip=(-1, 2)).tolist() == [[-1, -1, 0, 1, 2, 2]]
    gradients = api.batch_norm1d_backward(x + 10, *args, eps=0, clip=(-1, 2))
    assert [g.tolist() for g in gradients] == [[[0, 0, 10, 11, 0, 0]], [11], [21]]


@each_kind
def test_gradients_that_are_left_out(api, kind):
    x, grad, weight, bias = arrays((2, 4, 3, 3))
    backward = getattr(api, f"{kind}2d_backward")
    whole = backward(grad, x, **KINDS[kind], weight=np.ones(4, "f4"), bias=bias)
    _, no_weight, for_bias = backward(grad, x, **KINDS[kind], bias=bias.shape)
    assert no_weight is None
    np.testing.assert_array_equal(for_bias, whole[2])
    assert backward(grad, x, **KINDS[kind], weight=weight)[2] is None


def test_dtypes(api):
    x, _, weight, _ = arrays((2, 4, 3, 3), "f8")
    for given, y, stats in ("f2", "f2", "f4"), ("f4", "f4", "f4"), ("i2", "f8", "f8"):
        results = api.group_norm2d((9 * x).astype(given), 2, weight, return_stats=True)
        assert [result.dtype for result in results] == [y, stats, stats]


def test_an_empty_batch(api):
    x = np.ones((0, 2, 3))
    assert np.isnan(api.batch_norm1d(x, return_stats=True)[1]).all()
    assert api.batch_norm1d_backward(x, x, weight=np.ones(2))[1].tolist() == [0, 0]
    assert api.group_norm1d(x, 2, return_stats=True)[1].shape == (0, 2)


@each_kind
@each_layout
def test_views_in_pieces(host, kind, last):
    x, grad, weight, bias = arrays((6, 4, 5, 7))
    with small_pieces(600):
        check(host, kind, last, x, grad, weight, bias, np.asfortranarray, clip=CLIP)


def test_gradcheck_knows_which_arguments_the_gradients_are_for():
    x, _, weight, bias = arrays((2, 4, 3), "f8")
    gradcheck(
        numbapool.batch_norm1d, numbapool.batch_norm1d_backward, x, bias, abs(bias), weight, bias
    )
    gradcheck(
        numbapool.group_norm1d, numbapool.group_norm1d_backward, x, 2, weight, bias, clip=CLIP
    )

    def swapped(*args):
        for_x, for_weight, for_bias = numbapool.group_norm1d_backward(*args)
        return for_x, for_bias, for_weight

    with pytest.raises(AssertionError, match="argument 2"):
        gradcheck(numbapool.group_norm1d, swapped, x, 2, weight, bias)


X, ONES = np.ones((2, 4, 3)), np.ones(4)


@pytest.mark.parametrize(
    ("name", "args", "options", "message"),
    [
        ("batch_norm1d", (X, ONES), {}, "mean and var must be given together, got only mean"),
        (
            "batch_norm1d",
            (X,),
            {"weight": ONES[:3]},
            r"weight must have shape \(4,\).*channels_last",
        ),
        ("batch_norm1d", (ONES,), {}, "x must have a channel axis"),
        ("batch_norm1d", (X,), {"eps": -1}, "eps must be finite and at least 0, got -1"),
        ("batch_norm1d", (X,), {"clip": (1, 0)}, "clip must have low <= high"),
        ("batch_norm1d_backward", (X, X), {"stats": ONES}, "stats must be the pair"),
        ("group_norm1d", (X, 3), {}, "num_groups must divide the 4 channels of x, got 3"),
        ("group_norm1d", (X, 0), {}, "num_groups must divide"),
        ("group_norm1d_backward", (X, X, 2), {"stats": (ONES, ONES)}, r"each of stats .* \(2, 2\)"),
    ],
)
def test_errors(name, args, options, message):
    with pytest.raises(ValueError, match=f"^{name}: {message}"):
        getattr(numbapool, name)(*args, **options)
