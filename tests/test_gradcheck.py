"""The gradient checker passes right gradients, and catches planted errors."""

import numpy as np
import pytest

import numbapool
from numbapool.testing import gradcheck

from .operations import OPERATIONS, random_cases

X = np.random.default_rng(0).normal(size=(3, 4))


@pytest.mark.parametrize("operation", OPERATIONS, ids=str)
def test_every_backward_function_passes(operation):
    for case in random_cases(operation, 6, seed=11):
        gradcheck(case.function(), case.function("_backward"), *case.args, **case.options)


def test_padding_may_be_a_list_of_ints_and_pairs():
    args = X, 2, 1, [(1, 0), 1]
    gradcheck(numbapool.avg_pool2d, numbapool.avg_pool2d_backward, *args)
    with pytest.raises(AssertionError, match="argument 0"):
        gradcheck(numbapool.avg_pool2d, numbapool.sum_pool2d_backward, *args)


def test_a_callers_own_pair_with_extra_gradients():
    gradcheck(lambda a, b: a * b, lambda g, a, b: (g * b, g * a, None), X, X.astype("f4"))


@pytest.mark.parametrize(
    "backward",
    [
        lambda g, x: 1.001 * g * np.cos(x),
        lambda g, x: np.cos(x),
        lambda g, x: g[::-1] * np.cos(x),
        lambda g, x: np.where(x == x.max(), np.nan, g * np.cos(x)),
        lambda g, x: (g * np.cos(x)).ravel(),
        lambda g, x: None,
    ],
    ids=["scaled", "ignores grad", "permuted", "NaN", "shape", "missing"],
)
def test_planted_errors(backward):
    with pytest.raises(AssertionError, match="argument 0"):
        gradcheck(np.sin, backward, X)


def test_the_message_names_the_argument_the_element_and_both_values():
    def backward(grad, a, b):
        wrong = grad.copy()
        wrong[1, 2] = 7
        return grad, wrong

    with pytest.raises(
        AssertionError, match=r"argument 1 .* \(1, 2\): backward gives 7, finite .* 1\.30"
    ):
        gradcheck(np.add, backward, X, X)


def test_overwriting_where_windows_overlap_is_caught():
    def backward(grad, x, *window):
        grad_x = np.zeros_like(x)
        grad_x[numbapool.max_pool1d(x, *window, return_indices=True)[1]] = grad
        return grad_x

    with pytest.raises(AssertionError):
        gradcheck(numbapool.max_pool1d, backward, np.array([1.0, 3, 2]), 2, 1)


def test_it_refuses_to_check_nothing():
    with pytest.raises(TypeError, match="floating-point"):
        gradcheck(np.negative, lambda g, x: -g, np.arange(3))


@pytest.mark.parametrize("bias", [0.5, np.float32(0.5), np.array(0.5)], ids=repr)
def test_a_scalar_argument_is_checked_too(bias):
    def doubled_bias(*args):
        grad_x, grad_weight, grad_bias = numbapool.conv2d_backward(*args)
        return grad_x, grad_weight, 2 * grad_bias

    gradcheck(numbapool.conv2d, numbapool.conv2d_backward, X, X[:2, :2], bias)
    with pytest.raises(AssertionError, match="argument 2"):
        gradcheck(numbapool.conv2d, doubled_bias, X, X[:2, :2], bias)


def test_a_float_without_a_gradient_is_a_setting():
    gradcheck(np.multiply, lambda g, x, scale: (g * scale, None), X, 2.5)


def test_a_mask_is_not_dropped():
    with pytest.raises(TypeError, match="masked array"):
        gradcheck(numbapool.avg_pool2d, numbapool.avg_pool2d_backward, np.ma.masked_less(X, 0), 2)
