"""`vjp` and `jvp` of every function, and of what their rules call, against finite differences."""

from unittest import mock

import numpy as np
import pytest

import numbapool
from numbapool import _cpu, jvp, vjp

from .checks import as_list, random_like
from .operations import BY_NAME, OPERATIONS, calls_of, random_cases
from .plans import replanned

STEP = 1e-6


def dot(firsts, seconds):
    pairs = zip(firsts, seconds, strict=True)
    return sum(np.nansum(a * b) for a, b in pairs if a is not None and b is not None)


def members(result):
    return result if isinstance(result, tuple) else (result,)


def check_products(api, name, args, options):
    """`jvp` matches a central difference, and `vjp` is its transpose."""
    function, placed = getattr(numbapool, name), api.put(tuple(args))
    tangents = tuple(
        random_like(a, 2 + n) if a.dtype.kind == "f" else None for n, a in enumerate(args)
    )

    def moved(step):
        shifted = (
            a if t is None else np.asarray(a + step * t)
            for a, t in zip(args, tangents, strict=True)
        )
        return members(getattr(api, name)(*shifted, **options))

    y, y_dot = api.get(jvp(function, placed, api.put(tangents), **api.put(options)))
    np.testing.assert_allclose(as_list(y)[0], moved(0)[0], atol=1e-12)
    for actual, above, below in zip(members(y_dot), moved(STEP), moved(-STEP), strict=False):
        if above is not None:
            slope = np.nan_to_num(above - below) / (2 * STEP)
            np.testing.assert_allclose(
                actual, slope, 1e-4, 1e-6 * max(1, abs(slope).max()), err_msg=name
            )
    grads = tuple(None if part is None else random_like(part, 9) for part in members(y_dot))
    pullback = vjp(function, *placed, **api.put(options))[1]
    pulled = api.get(pullback(api.put(grads if len(grads) > 1 else grads[0])))
    assert [p is None for p in pulled] == [t is None for t in tangents]
    assert dot(pulled, tangents) == pytest.approx(dot(grads, members(y_dot)), rel=1e-9, abs=1e-9)


def with_gaps(case):
    case.arrays[0][np.random.default_rng(0).random(case.arrays[0].shape) < 0.3] = np.nan
    return case.with_options(skipna=True)


@pytest.mark.parametrize("operation", OPERATIONS, ids=str)
def test_first_and_second_order(api, operation):
    """The derivatives of a backward function are the second of its forward function."""
    cases = random_cases(operation, 3 * api.effort, seed=12)
    if operation.skips_nan:
        cases += map(with_gaps, random_cases(operation, 3, seed=13))
    for case in cases:
        for name, args, options in calls_of(case):
            check_products(api, name, args, options)
            if name.startswith("conv") and name.endswith("backward"):
                check_products(api, f"{name}_input", args, options)
                check_products(api, f"{name}_weight", args, options)


def test_third_order_of_convolution():
    """`sum(g * conv(x, w))` is trilinear, so its third derivative is the same sum of tangents."""
    for case in random_cases(BY_NAME["conv"], 6, seed=14):
        (x, weight), options = case.args[:2], case.options
        grad, backward = random_like(case.expected()), case.function("_backward_input")
        dx, dw, dg = (random_like(a, 5) for a in (x, weight, grad))

        def second(g, x=x, weight=weight, backward=backward, options=options, dx=dx):
            return vjp(backward, g, x, weight, **options)[1](dx)[2]

        measured = np.sum(dw * (second(grad + STEP * dg) - second(grad - STEP * dg))) / (2 * STEP)
        exact = jvp(
            case.function("_backward_weight"), (grad, dx, weight), (dg, None, None), **options
        )[1]
        assert np.sum(dw * exact) == pytest.approx(measured, rel=1e-6, abs=1e-6)
        assert np.sum(dg * case.function()(dx, dw, **options)) == pytest.approx(
            measured, rel=1e-6, abs=1e-6
        )


@pytest.mark.parametrize("duplicates", ["last", "sum"])
def test_third_order_through_overlap_and_repeated_indices(duplicates):
    """`sum(unpool(pool(x)) ** 4) / 24`, differentiated by hand through `vjp` and `jvp`."""
    rng = np.random.default_rng(0)
    x, v, w = rng.normal(size=(3, 2, 7, 7))
    indices = numbapool.max_pool2d(x, 3, 1, return_indices=True)[1]
    assert len(np.unique(indices[0])) < indices[0].size

    def chain(x, tangent):
        y, y_dot = jvp(numbapool.max_pool2d, (x, 3, 1), (tangent, None, None))
        return jvp(
            numbapool.max_unpool2d, (y, indices, 3, 1), (y_dot, *[None] * 3), duplicates=duplicates
        )

    def back(x, grad, grad_dot):
        args, none = (indices.shape, indices, 3, 1), [None] * 4
        middle = jvp(
            numbapool.max_unpool2d_backward, (grad, *args), (grad_dot, *none), duplicates=duplicates
        )
        return jvp(numbapool.max_pool2d_backward, (middle[0], x, 3, 1), (middle[1], *none[1:]))

    def orders(x):
        (z, z_v), z_w = chain(x, v), chain(x, w)[1]
        first, second = back(x, z**3 / 6, z**2 / 2 * z_v)
        return np.sum(z**4) / 24, first, second, back(x, z**2 / 2 * z_v, z * z_v * z_w)[1]

    def difference(order, along):
        return (orders(x + STEP * along)[order] - orders(x - STEP * along)[order]) / (2 * STEP)

    _, first, second, third = orders(x)
    assert np.sum(first * v) == pytest.approx(difference(0, v), rel=1e-6)
    np.testing.assert_allclose(second, difference(1, v), 1e-5, 1e-5)
    np.testing.assert_allclose(third, difference(2, w), 1e-5, 1e-5)


X, WEIGHT = np.random.default_rng(0).normal(size=(2, 2, 2, 5))


def test_max_pooling_saves_its_indices():
    y, pullback = vjp(numbapool.max_pool1d, X, 2)
    with replanned(mock.patch.object(_cpu, "window_extreme", side_effect=AssertionError)):
        assert pullback(y)[0].sum() == pytest.approx(y.sum())


def test_a_pullback_computes_only_what_is_needed():
    y, pullback = vjp(numbapool.conv1d, X, weight=WEIGHT)
    with replanned(mock.patch.object(_cpu, "conv_grad_weight", side_effect=AssertionError)):
        (grad_x,) = pullback(y)
    np.testing.assert_array_equal(grad_x, numbapool.conv1d_backward_input(y, X, WEIGHT))


def test_a_pullback_holds_references_and_may_be_called_again():
    weight = WEIGHT.copy()
    y, pullback = vjp(numbapool.conv1d, X, weight)
    before = pullback(y)[0]
    weight *= 2
    np.testing.assert_allclose(pullback(y)[0], 2 * before)


def test_none_means_zero_and_unused_floats_get_zeros(api):
    args = api.put((np.ones((2, 2, 1)), X, WEIGHT, np.ones(2)))
    pullback = vjp(numbapool.conv1d_backward, *args)[1]
    gradients = api.get(pullback((None, None, api.put(np.array([3.0, 4.0])))))
    assert gradients[0].tolist() == [[[3], [4]]] * 2
    assert [(g.shape, g.any()) for g in gradients[1:]] == [(a.shape, False) for a in args[1:]]
    assert not api.get(jvp(numbapool.conv1d, args[1:], (None,) * 3)[1]).any()


def test_integer_arrays_have_no_gradient():
    y, pullback = vjp(numbapool.conv1d, X.astype(int), WEIGHT)
    assert [g is None for g in pullback(y)] == [True, False]


def test_a_pullback_with_every_argument_by_keyword():
    y, pullback = vjp(numbapool.avg_pool1d, x=X, kernel_size=2)
    assert pullback(y) == ()


def test_a_pullback_keeps_its_own_copy_of_the_options():
    kernel = [2]
    y, pullback = vjp(numbapool.sum_pool1d, np.ones(5), kernel)
    kernel[0] = 4
    assert pullback(y)[0].tolist() == [2, 2, 2, 2, 0]


def test_misuse():
    with pytest.raises(TypeError, match="vjp: f must be one of numbapool's"):
        vjp(np.sin, X)
    with pytest.raises(ValueError, match="same length"):
        jvp(numbapool.max_pool1d, (X, 2), (X,))
    with pytest.raises(ValueError, match="the tangent of x must have shape"):
        jvp(numbapool.max_pool1d, (X, 2), (X[0], None))
    with pytest.raises(ValueError, match="grad must have shape"):
        vjp(numbapool.max_pool1d, X, 2)[1](X)
    with pytest.raises(ValueError, match="tuple of 3"):
        vjp(numbapool.conv1d_backward, np.ones((2, 2, 1)), X, WEIGHT)[1](X)
    with pytest.raises(TypeError, match="forward function"):
        numbapool.output_shape(numbapool.avg_pool1d_backward, X, X, 1)
