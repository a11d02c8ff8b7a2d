"""Options that make the values of `x` matter, wherever a call is checked on shapes alone."""

import functools

import autograd
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import numbapool

NAN = float("nan")
CASES = {  # the options, a row of x, its means over pairs, and the gradient of their sum
    "skipna": ({"skipna": True}, [1, NAN, 3, 5], [1, 4], [1, 0, 0.5, 0.5]),
    "nodata": ({"nodata": -9}, [1, -9, 3, 5], [1, 4], [1, 0, 0.5, 0.5]),
    "padding_mode": (
        {"padding": [(2, 0)], "padding_mode": "replicate"},
        [1, 2, 3, 5],
        [1, 1.5, 4],
        [1.5, 0.5, 0.5, 0.5],
    ),
}


@pytest.fixture(params=CASES)
def case(request):
    options, *rows = CASES[request.param]
    pool = functools.partial(numbapool.avg_pool1d, kernel_size=2, **options)
    return pool, *(np.float32([row] * 3) for row in rows)


def test_output_shape(case):
    pool, x, y, _ = case
    assert numbapool.output_shape(pool.func, x.shape, **pool.keywords) == y.shape


def test_torch(case):
    pool, x, y, grad = case
    x, func = torch.tensor(x), torch.func
    assert pool(x.to("meta")).shape == y.shape
    np.testing.assert_array_equal(func.vmap(pool)(x), y)
    np.testing.assert_array_equal(func.vmap(func.grad(lambda x: pool(x).sum()))(x), grad)
    compiled = torch.compile(lambda x: pool(x), fullgraph=True, backend="aot_eager")
    (result := compiled(x.requires_grad_())).sum().backward()
    np.testing.assert_array_equal(result.detach(), y)
    np.testing.assert_array_equal(x.grad, grad)


def test_jax(case):
    pool, x, y, grad = case
    np.testing.assert_array_equal(jax.jit(jax.vmap(pool))(jnp.asarray(x)), y)
    np.testing.assert_array_equal(jax.jit(jax.vmap(jax.grad(lambda x: pool(x).sum())))(x), grad)


def test_autograd(case):
    pool, x, _, grad = case
    np.testing.assert_array_equal(autograd.grad(lambda x: pool(x).sum())(x), grad)
