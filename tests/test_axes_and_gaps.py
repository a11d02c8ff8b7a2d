"""`axes`, `nodata`, `dtype` and masked arrays."""

import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import numbapool as nbp

from .checks import as_list, assert_close, random_like
from .operations import BY_NAME, OPERATIONS, calls_of, random_cases

WITH_AXES = [operation for operation in OPERATIONS if operation.has_axes]
with_gaps = pytest.mark.parametrize("operation", [op for op in OPERATIONS if op.skips_nan], ids=str)


def calls_along_axes(operation, count, scale=1, seed=0):
    """`calls_of` with the axes moved anywhere, and a function that moves a result likewise."""
    rng = np.random.default_rng(seed)
    cases = (c for c in random_cases(operation, 40 * count, scale, seed) if not c.channels_last)
    bare = [c for c in cases if "conv" not in operation.name or c.arrays[1].ndim == c.rank]
    for case in bare[:count]:
        ndim, case = case.arrays[0].ndim, case.with_floats(lambda a: np.round(2 * a) / 2 + 0.25)
        places = rng.permutation(ndim)[: case.rank] - ndim * rng.integers(2, size=case.rank)

        def move(array, places=places, rank=case.rank, ndim=ndim):
            is_planes = array.ndim == ndim
            return np.moveaxis(array, range(-rank, 0), places).copy() if is_planes else array

        for name, args, options in calls_of(case):
            yield name, args, options, [*map(move, args)], options | {"axes": tuple(places)}, move


@pytest.mark.parametrize("operation", WITH_AXES, ids=str)
def test_axes_are_as_if_moved_last(api, operation):
    for name, args, options, moved, along, move in calls_along_axes(operation, 6):
        expected = as_list(getattr(nbp, name)(*args, **options))
        for actual, wanted in zip(
            as_list(getattr(api, name)(*moved, **along)), expected, strict=True
        ):
            assert_close(actual, move(wanted), (name, along))


def test_ties_and_indices_follow_the_order_of_the_axes(api):
    x = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0]])
    assert api.max_pool2d(x, (2, 3), return_indices=True, axes=(0, 1))[1].item() == 1
    assert api.max_pool2d(x, (3, 2), return_indices=True, axes=(1, 0))[1].item() == 1
    grad = api.max_pool2d_backward(np.ones((1, 1)), x, (3, 2), axes=(1, 0))
    assert grad.tolist() == [[0, 0, 0], [1, 0, 0]]


def test_a_layer_takes_axes_and_dtype(api):
    x, weight = np.arange(24.0).reshape(2, 3, 4), np.array([[0.5, 1.0], [0.0, 2.0]])
    layer = nbp.prepare(nbp.conv2d, weight, axes=(2, 0), dtype="u1", clip=(50, None))
    expected = np.moveaxis(nbp.conv2d(np.moveaxis(x, (2, 0), (1, 2)), weight), (1, 2), (2, 0))
    assert_array_equal(
        api.get(layer(api.put(x))), np.rint(expected.clip(50)).astype("u1"), strict=True
    )


def holed(case, dtype, hole, seed=0):
    """A case on small whole numbers with NaN at its gaps, and its `x` with `hole` there instead."""
    rng = np.random.default_rng(seed)
    gaps = rng.random(case.arrays[0].shape) < rng.choice([0.2, 0.8])
    case = case.with_floats(lambda a: np.where(gaps, np.nan, np.abs(np.round(a)))).with_options(
        skipna=True
    )
    return case, np.where(np.isnan(case.args[0]), hole, case.args[0]).astype(dtype)


def check_gaps(api, case, x, hole, **options):
    """Gives the values, and where no cell is left."""
    options, grad = case.options | options, random_like(case.expected())
    hollow = np.isnan(case.function()(case.args[0], **case.options))
    if case.operation.name == "sum_pool":
        hollow = case.function()(1 - np.isnan(case.args[0]), **case.options) == 0
    y = case.function("", api)(x, **options)
    assert_close(np.ma.filled(y, hole), np.where(hollow, hole, case.expected()), case)
    saved = [{}]
    if case.operation.has_indices:
        indices = case.function("", api)(x, **options, return_indices=True)[1]
        assert_array_equal(indices, case.with_options(return_indices=True).expected()[1])
        saved.append({"indices": indices})
    for more in saved:
        actual = case.function("_backward", api)(grad, x, **options, **more)
        assert_close(actual, case.expected_gradients(grad)[0], case)
    return y, hollow


@with_gaps
@pytest.mark.parametrize(("dtype", "nodata"), [("u1", 255), ("f4", -9999.0)])
@pytest.mark.sampled
def test_nodata_leaves_its_window_as_nan_does(api, operation, dtype, nodata):
    for seed, case in enumerate(random_cases(operation, 6, 4)):
        case, x = holed(case, dtype, nodata, seed)
        y, _ = check_gaps(api, case, x, nodata, skipna=False, nodata=nodata)
        assert y.dtype == case.function()(x, **case.options).dtype


@with_gaps
def test_tangents_skip_nodata_and_masked_cells(operation):
    for seed, case in enumerate(random_cases(operation, 6, 2)):
        case, x = holed(case, "f8", -1, seed)
        function, tangents = case.function(), [random_like(x)]
        expected = nbp.jvp(function, case.args, tangents, **case.options)[1]
        for held, options in (x, {"nodata": -1, "skipna": False}), (np.ma.masked_equal(x, -1), {}):
            assert_close(nbp.jvp(function, [held], tangents, **case.options | options)[1], expected)


def test_nodata_beside_nan_and_the_widest_integers(api):
    x = np.array([1, np.nan, -1, 3, -1, -1, -1, np.nan], "f4")
    assert_array_equal(api.avg_pool1d(x, 2, nodata=-1), [np.nan, 3, -1, np.nan])
    assert_array_equal(api.max_pool1d(x, 2, nodata=-1, skipna=True), [1, 3, -1, -1])
    assert_array_equal(api.sum_pool1d(x, 2, nodata=np.nan), [1, 2, -2, -1])
    top = 2**64 - 1
    wide = np.array([top, top - 1, top, top], "u8")
    assert api.max_pool1d(wide, 2, nodata=top).tolist() == [top - 1, top]
    rounded = np.array([0.1, 1], "f4")
    assert api.avg_pool1d(rounded, 2, nodata=0.1).tolist() == [1]


@with_gaps
@pytest.mark.parametrize("dtype", ["u1", "f4"])
@pytest.mark.sampled
def test_masked_cells_leave_their_window(host, operation, dtype):
    for seed, case in enumerate(random_cases(operation, 6, 4)):
        case, x = holed(case, dtype, 200, seed)
        y, hollow = check_gaps(host, case, np.ma.masked_equal(x, 200), 77)
        assert np.ma.isMaskedArray(y) == (x == 200).any()
        assert_array_equal(np.ma.getmaskarray(y), hollow)


def test_whatever_converts_to_a_masked_array():
    class Wrapper:
        def __array__(self, dtype=None, copy=None):
            return masked

    masked = np.ma.masked_equal([1, -9, -9, -9], -9)
    assert nbp.max_pool1d(Wrapper(), 2, skipna=True).tolist() == [1, None]
    assert nbp.max_pool1d([masked, [1, 2, 3, 4]], 2, skipna=True).tolist() == [[1, None], [2, 4]]
    out = np.zeros(2, int)
    assert np.shares_memory(nbp.max_pool1d(masked, 2, skipna=True, out=out), out)
    for call in (
        lambda: nbp.max_pool1d(masked, 2),
        lambda: nbp.max_pool1d_backward(masked[:2], masked, 2, skipna=True),
    ):
        with pytest.raises(TypeError, match="must not be a masked array"):
            call()


def exact_means(x, kernel, dtype, divisor=None):
    sums = np.lib.stride_tricks.sliding_window_view(x.astype(object), kernel).sum(1)
    limits = np.iinfo(dtype)
    return [min(max(round(Fraction(s, divisor or kernel)), limits.min), limits.max) for s in sums]


@pytest.mark.parametrize("size", [40, 300], ids=["short", "long"])
@pytest.mark.parametrize(("source", "target"), [("u1", "u1"), ("i4", "i4"), ("u4", "i2")])
def test_averages_of_integers_round_exactly(api, source, target, size):
    rng, limits = np.random.default_rng(0), np.iinfo(source)
    x = rng.choice([limits.min, limits.min + 1, 0, 1, 2, limits.max - 1, limits.max], size).astype(
        source
    )
    for kernel, divisor in (2, None), (6, None), (6, -4), (30, 2**40):
        y = api.avg_pool1d(x, kernel, 1, divisor_override=divisor, dtype=target)
        assert (y.dtype, y.tolist()) == (target, exact_means(x, kernel, target, divisor))


@pytest.mark.parametrize(
    ("source", "target"), [("f4", "u1"), ("f4", "i4"), ("f8", "i8"), ("f8", "u8")]
)
def test_an_integer_dtype_rounds_half_to_even_and_clips(api, source, target):
    cells = [0.5, 1.5, 2.5, -0.5, -1.5, 254.5, 255.5, 2.0**31, 2.0**63, 2.0**64, 1e30, -1e30]
    x, limits = np.array([*cells, math.inf, -math.inf, math.nan] * 2, source), np.iinfo(target)
    expected = [
        *(min(max(round(v), limits.min), limits.max) for v in cells),
        limits.max,
        limits.min,
        0,
    ]
    assert api.avg_pool1d(x, 1, dtype=target).tolist() == expected * 2
    assert api.conv1d(x, np.ones(1, source), dtype=target).tolist() == expected * 2


@pytest.mark.parametrize("name", ["avg_pool", "adaptive_avg_pool", "conv"])
@pytest.mark.parametrize(("source", "target"), [("f4", "f8"), ("f8", "f4")])
def test_a_floating_dtype_is_the_results_and_backward_ignores_it(api, name, source, target):
    for case in random_cases(BY_NAME[name], 2):
        case = case.with_floats(lambda a: a.astype(source))
        y = case.function("", api)(*case.args, **case.options, dtype=target)
        grad = random_like(case.expected())
        assert y.dtype == target
        assert_close(y, case.expected(), case)
        backward = case.function("_backward", api)
        np.testing.assert_equal(
            *(backward(grad, *case.args, **case.options, dtype=d) for d in (None, "u1"))
        )


def test_an_integer_dtype_has_no_derivative_but_the_backward_function_that_ignores_it_has():
    x = np.arange(4.0)
    with pytest.raises(ValueError, match="avg_pool1d: dtype must be a floating one"):
        nbp.vjp(nbp.avg_pool1d, x, 2, dtype="u1")
    pullback = nbp.vjp(nbp.avg_pool1d_backward, x[:2], (4,), 2, dtype="u1")[1]
    assert pullback(x)[0].tolist() == [0.5, 2.5]


@pytest.mark.parametrize(
    ("name", "args", "options", "error", "text"),
    [
        ("max_pool2d", (2,), {"axes": 0}, ValueError, "axes must name 2"),
        ("max_pool2d", (2,), {"axes": (0, -3)}, ValueError, "each once"),
        ("max_pool1d", (2,), {"axes": 3}, ValueError, r"got 3 for shape \(4, 4, 4\)"),
        ("max_pool1d", (2,), {"axes": "time"}, ValueError, "Names are for an xarray"),
        (
            "max_pool1d",
            (2,),
            {"axes": 0, "channels_last": True},
            ValueError,
            "cannot be given with",
        ),
        ("conv1d", (np.ones((1, 4, 2)),), {"axes": 0}, ValueError, "needs a bare filter"),
        ("max_pool1d", (2,), {"padding_mode": "zeros"}, ValueError, "padding_mode must be one of"),
        ("max_pool1d", (2,), {"padding_mode": [None] * 2}, ValueError, "for all axes or for each"),
        ("max_pool1d", (2,), {"nodata": 256}, ValueError, "must fit uint8, the dtype of x"),
        ("max_pool1d", (2,), {"nodata": 0.5}, ValueError, "must fit uint8"),
        ("max_pool1d", (2,), {"nodata": math.nan}, ValueError, "must fit uint8"),
        ("max_pool1d", (2,), {"nodata": "0"}, ValueError, "nodata must be a number"),
        ("avg_pool1d", (2,), {"nodata": 255, "dtype": "i1"}, ValueError, "dtype of the result"),
        ("avg_pool1d", (2,), {"dtype": complex}, TypeError, "dtype must be float16"),
        ("avg_pool1d", (2,), {"dtype": "pixel"}, TypeError, "dtype must be float16"),
        ("avg_pool1d", (2,), {"dtype": bool}, TypeError, "dtype must be float16"),
    ],
)
def test_bad_options(name, args, options, error, text):
    with pytest.raises(error, match=f"^{name}: .*{text}"):
        getattr(nbp, name)(np.ones((4, 4, 4), "u1"), *args, **options)
