"""What only a GPU can show. `asv_bench/card.py` runs these first.

In a rehearsal on the emulator, PyTorch and JAX are on the CPU, which tries out only the tests.
"""

import importlib

import numpy as np
import pytest
from ml_dtypes import bfloat16

import numbapool as nbp

from ..checks import assert_close

RNG = np.random.default_rng(0)
X, WEIGHT = (RNG.normal(size=shape).astype("f4") for shape in ((2, 16, 12, 12), (32, 16, 3, 3)))


def network(x, weight):
    return nbp.max_pool2d(nbp.conv2d(x, weight), 3, 2)


def gradients():
    """Of the sum of the network's squares."""
    y = nbp.conv2d(X, WEIGHT)
    grad = nbp.max_pool2d_backward(2 * nbp.max_pool2d(y, 3, 2), y, 3, 2)
    return nbp.conv2d_backward(grad, X, WEIGHT)[:2]


def assert_near(actual, expected, bound=1e-5):
    assert np.linalg.norm(np.asarray(actual, "f8") - expected) < bound * np.linalg.norm(expected)


@pytest.fixture
def is_real(api, request):
    return request.node.callspec.params["api"] != "emulator"


@pytest.fixture
def tensors(is_real):
    import torch

    return [torch.tensor(array, device="cuda" if is_real else "cpu") for array in (X, WEIGHT)]


@pytest.mark.filterwarnings("ignore:.*Grid size")
def test_a_call_waits_for_each_arrays_stream(api, is_real):
    from numba import cuda

    @cuda.jit
    def copy_late(source, target, turns):
        one = source[0] * 0 + 1
        for _ in range(turns):
            one = one * one
        for n in range(len(source)):
            target[n] = source[n] * one

    def late(array, turns):
        stream = cuda.stream()
        source, target = (cuda.to_device(a.ravel(), stream) for a in (array, 0 * array))
        return target, lambda: copy_late[1, 1, stream](source, target, turns * is_real)

    for delays in (2 * 10**7, 0), (0, 2 * 10**7):  # about a tenth of a second
        (x, fill_x), (weight, fill_weight) = map(late, (X[0, 0, 0], WEIGHT[0, 0, 0]), delays)
        out = nbp.conv1d(x, weight)  # compiling and allocating might wait by themselves
        cuda.synchronize()
        fill_x(), fill_weight()
        nbp.conv1d(x, weight, out=out)
        cuda.synchronize()
        assert_close(out.copy_to_host(), nbp.conv1d(X[0, 0, 0], WEIGHT[0, 0, 0]))


def test_bfloat16(api):
    x, weight = X.astype(bfloat16), WEIGHT.astype(bfloat16)
    assert_near(api.conv2d(x, weight), nbp.conv2d(x.astype("f8"), weight.astype("f8")), 4e-3)
    assert_near(api.avg_pool2d(x, 3), nbp.avg_pool2d(x.astype("f8"), 3), 4e-3)


def test_axes_and_nodata(api):
    x, options = np.round(X).astype("i2"), {"axes": (3, 1), "nodata": 0}
    np.testing.assert_array_equal(api.min_pool2d(x, 2, **options), nbp.min_pool2d(x, 2, **options))


@pytest.mark.parametrize("is_compiled", [False, True], ids=["autograd", "compiled"])
def test_gradients_on_pytorchs_own_thread(tensors, is_compiled):
    import torch

    def loss(x, weight):
        return network(x, weight).square().sum()

    leaves = [tensor.requires_grad_() for tensor in tensors]
    (torch.compile(loss, fullgraph=True) if is_compiled else loss)(*leaves).backward()
    for leaf, right in zip(leaves, gradients(), strict=True):
        assert_near(leaf.grad.cpu().numpy(), right)


def test_a_graph_replays_a_call(tensors, is_real):
    import torch

    if not is_real:
        pytest.skip("the emulator has no graphs")
    network(*tensors)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = network(*tensors)
    tensors[0].neg_()
    graph.replay()
    assert_near(y.cpu().numpy(), network(-X, WEIGHT))


def test_an_array_with_dlpack_alone(tensors, is_real):
    class Lender:
        __dlpack__, __dlpack_device__ = tensors[0].__dlpack__, tensors[0].__dlpack_device__

    lender = (
        Lender() if is_real else importlib.import_module("tests.gpu_runtime.stand_ins").Lender(X)
    )
    np.testing.assert_array_equal(nbp.max_pool2d(lender, 2).copy_to_host(), nbp.max_pool2d(X, 2))


def test_jax(is_real):
    import jax

    x, weight = jax.device_put((X, WEIGHT), jax.devices("gpu" if is_real else "cpu")[0])
    y, coarse = network(x, weight), nbp.max_pool2d(x.astype(bfloat16), 2)
    for _ in range(30):  # by now, Numba has freed what it no longer holds
        network(-x, weight)
    assert y.devices() == x.devices()
    assert_near(y, network(X, WEIGHT))
    assert_near(coarse, nbp.max_pool2d(X, 2), 4e-3)
    found = jax.jit(jax.grad(lambda *arrays: (network(*arrays) ** 2).sum(), (0, 1)))(x, weight)
    for gradient, right in zip(found, gradients(), strict=True):
        assert_near(gradient, right)
