"""JAX's transforms, against the reference and JAX's own gradient checker."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

import numbapool

from ..checks import as_list
from ..operations import OPERATIONS, random_cases


@pytest.mark.parametrize("operation", OPERATIONS, ids=str)
def test_jit_vmap_and_two_orders(operation):
    for case in random_cases(operation, 2, seed=3):
        count = sum(array.dtype.kind == "f" for array in case.args)
        floats, rest = case.args[:count], case.args[count:]

        def function(*floats, case=case, rest=rest):
            return jnp.asarray(case.function()(*floats, *rest, **case.options))

        with jax.enable_x64():
            y, pullback = jax.vjp(jax.jit(function), *floats)
            grad = np.random.default_rng(0).normal(size=y.shape)
            np.testing.assert_allclose(y, case.expected(), atol=1e-12)
            for pair in zip(pullback(grad), case.expected_gradients(grad), strict=False):
                np.testing.assert_allclose(*pair, atol=1e-9)
            check_grads(function, floats, 2, eps=1e-6, atol=1e-3, rtol=1e-3)
            mapped = jax.vmap(function, -1)(*(np.stack([a, -a], -1) for a in floats))
            np.testing.assert_allclose(mapped, [y, function(*(-a for a in floats))], atol=1e-12)


def test_a_hessian_and_gradients_for_each_sample_match_jaxs_own_layers():
    def ours(weight, x):
        return jnp.sin(numbapool.avg_pool2d(jnp.tanh(numbapool.conv2d(x, weight)), 2)).sum()

    def theirs(weight, x):
        y = jnp.tanh(jax.lax.conv(x[None], weight, (1, 1), "VALID"))
        return jnp.sin(y.reshape(3, 2, 2, 2, 2).mean((2, 4))).sum()

    rng = np.random.default_rng(0)
    weight, x = rng.normal(size=(3, 2, 2, 2)), rng.normal(size=(4, 2, 5, 5))
    for transform in jax.grad, jax.hessian, lambda f: jax.jacrev(jax.jacrev(f)):
        pair = (jax.jit(jax.vmap(transform(f), (None, 0)))(weight, x) for f in (ours, theirs))
        np.testing.assert_allclose(*pair, atol=1e-4)


def test_indices_ties_and_a_backward_function():
    def function(x):
        y, indices = numbapool.max_pool1d(x, 2, 1, return_indices=True)
        return numbapool.max_pool1d_backward(y, x.shape, 2, 1, indices=indices), indices

    x = jnp.array([1.0, 3.0, 3.0, 2.0])
    assert [a.tolist() for a in jax.jit(function)(x)] == [[0, 6, 3, 0], [1, 1, 2]]
    assert jax.grad(lambda x: function(x)[0].sum())(x).tolist() == [0, 2, 1, 0]
    x = x.reshape(1, 4)
    gradients = jax.jit(numbapool.conv1d_backward)(x, x, jnp.ones((1, 1, 1)))
    assert (gradients[1].item(), gradients[2]) == (23, None)


@pytest.mark.parametrize(
    ("given", "options", "result"),
    [("uint8", {}, "float32"), ("bfloat16", {}, "bfloat16"), ("float32", {"dtype": "u1"}, "uint8")],
)
def test_dtypes_are_those_that_jax_has(given, options, result):
    y = jax.jit(lambda x: numbapool.avg_pool1d(x, 2, **options))(jnp.array([1, 3], given))
    assert (y.dtype, as_list(y)[0].tolist()) == (result, [2])


def test_refusals_and_concrete_arrays():
    x = jnp.ones(4)
    assert type(numbapool.max_pool1d(x, 2)) is np.ndarray
    with pytest.raises(ValueError, match="max_pool1d: out cannot"):
        jax.jit(lambda x: numbapool.max_pool1d(x, 2, out=np.empty(2)))(x)
    with pytest.raises(ValueError, match="max_pool2d"):
        jax.vmap(lambda x: numbapool.max_pool2d(x, 2))(jnp.ones((4, 4)))
    with pytest.raises(Exception, match="max_unpool1d"):
        jax.jit(lambda x, i: numbapool.max_unpool1d(x, i, 2))(x, jnp.full(4, 8)).block_until_ready()


@pytest.mark.parametrize("size", [1, 200])
@pytest.mark.parametrize(("cells", "nodata"), [(np.float32([1, -1]), 0), (np.int16([4, 6]), 5)])
def test_a_valid_mean_is_not_nodata_though_jax_flushes_and_narrows(cells, nodata, size):
    def mean(x):
        return numbapool.avg_pool1d(x, 2, nodata=nodata)

    x = np.tile(cells, size)
    assert jax.jit(lambda x: (mean(x) != nodata).all())(x)
    assert (mean(x) == np.nextafter(nodata, 9, dtype=mean(x).dtype)).all()
