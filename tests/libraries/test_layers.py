"""Norms with all their operands, and resizing, where an adapter has something of its own to do."""

import dask.array as da
import jax
import numpy as np
import pytest
import torch
import xarray as xr
from numba import njit
from numpy.testing import assert_allclose

import numbapool as nbp

X, GRAD = np.random.default_rng(0).standard_normal((2, 4, 6, 5))
WEIGHT, BIAS = np.random.default_rng(1).standard_normal((2, 6))
CLIP = -0.637, 0.911
NORMS = {
    "batch": lambda x, w, b, **more: nbp.batch_norm1d(x, None, None, w, b, clip=CLIP, **more),
    "given": lambda x, w, b, **more: nbp.batch_norm1d(x, BIAS, BIAS**2, w, b, clip=CLIP, **more),
    "group": lambda x, w, b, **more: nbp.group_norm1d(x, 2, w, b, clip=CLIP, **more),
}
each_norm = pytest.mark.parametrize("norm", NORMS.values(), ids=NORMS)


def tensors(*arrays):
    return [torch.tensor(array, requires_grad=True) for array in arrays]


@each_norm
def test_pytorchs_checks_of_both_orders(norm):
    given = tensors(X[:2, :, :3], WEIGHT, BIAS)
    assert torch.autograd.gradcheck(norm, given, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(norm, given, check_fwd_over_rev=True, fast_mode=True)


@each_norm
def test_a_hessian_in_each_order_of_modes(norm):
    def loss(point):
        return (norm(point[:12].reshape(1, 6, 2), point[12:18], point[18:]) ** 3).sum()

    point = np.concatenate([X[0, :, :2].ravel(), WEIGHT / 2, BIAS / 2])
    expected = torch.autograd.functional.hessian(loss, torch.tensor(point))
    assert expected[:12, 12:18].any()
    with jax.enable_x64(True):
        for outer, inner in (jax.jacfwd, jax.jacfwd), (jax.jacrev, jax.jacfwd), (jax.jacrev,) * 2:
            assert_allclose(jax.jit(outer(inner(loss)))(point), expected, atol=1e-9)


def test_a_third_derivative_is_refused():
    (x,) = tensors(X)
    (first,) = torch.autograd.grad((nbp.batch_norm1d(x) ** 3).sum(), x, create_graph=True)
    (second,) = torch.autograd.grad((first**2).sum(), x, create_graph=True)
    with pytest.raises(ValueError, match="batch_norm1d: it has derivatives up to the second"):
        second.sum().backward()


@each_norm
def test_vmap_keeps_each_calls_statistics_apart(norm):
    stack, weight, bias = map(torch.tensor, (np.stack([X, GRAD + 5]), WEIGHT, BIAS))
    mapped = torch.vmap(lambda x: norm(x, None, None))(stack)
    assert_allclose(mapped[1], norm(GRAD + 5, None, None))
    with jax.enable_x64(True):
        assert_allclose(jax.vmap(lambda x: norm(x, None, None))(stack.numpy()), mapped)
    assert_allclose(torch.vmap(lambda x: norm(x, weight, bias))(stack)[0], norm(X, WEIGHT, BIAS))


def test_a_compiled_norm_with_a_dynamic_batch():
    def call(x, bias):
        return nbp.group_norm1d(x, 2, None, bias, return_stats=True)

    compiled = torch.compile(call, backend="aot_eager", fullgraph=True, dynamic=True)
    for count in 3, 4:
        x, bias = tensors(X[:count], BIAS)
        y, mean, _ = compiled(x, bias)
        y.backward(torch.tensor(GRAD[:count]))
        expected = nbp.group_norm1d_backward(GRAD[:count], X[:count], 2, None, BIAS)
        assert (mean.shape, mean.requires_grad) == ((count, 2), False)
        assert_allclose(x.grad, expected[0])
        assert_allclose(bias.grad, expected[2])


@pytest.mark.parametrize(
    ("name", "chunks"),
    [
        ("batch", ((4,), (3, 3), (5,))),
        ("given", ((2, 2), (3, 3), (4, 1))),
        ("group", ((2, 2), (6,), (5,))),
    ],
)
def test_dask_merges_only_what_a_statistic_spans(name, chunks):
    y = NORMS[name](da.from_array(X, (2, 3, 4)), WEIGHT, BIAS)
    assert y.chunks == chunks
    assert_allclose(y.compute(), NORMS[name](X, WEIGHT, BIAS))


def test_resizing_keeps_spatial_chunks_apart():
    y = nbp.interpolate2d(da.from_array(X, (2, 3, 3)), scale_factor=2, mode="cubic")
    assert y.numblocks == (2, 2, 2)
    assert_allclose(y.compute(), nbp.interpolate2d(X, scale_factor=2, mode="cubic"))


def test_resized_labels_are_the_centres_of_the_new_cells():
    series = xr.DataArray(np.arange(3.0), {"t": [10.0, 20, 30]})
    resized = nbp.interpolate1d(series, 6, axes="t", mode="linear")
    assert resized.t.values.tolist() == [7.5, 12.5, 17.5, 22.5, 27.5, 32.5]
    aligned = nbp.interpolate1d(series, 5, axes="t", mode="linear", align_corners=True)
    assert aligned.t.values.tolist() == [10, 15, 20, 25, 30]


def test_saved_statistics_in_njit():
    @njit
    def step(grad, x, bias):
        _, mean, var = nbp.group_norm1d(x, 2, None, bias, clip=(0, None), return_stats=True)
        return nbp.group_norm1d_backward(grad, x, 2, None, bias, clip=(0, None), stats=(mean, var))

    for x in X, np.asfortranarray(X):
        np.testing.assert_equal(step(GRAD, x, BIAS), step.py_func(GRAD, x, BIAS))
