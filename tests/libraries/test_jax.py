"""JAX's transforms, against the reference and JAX's own gradient checker."""

import subprocess
import sys
import textwrap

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


def test_a_jax_array_gives_jax_arrays():
    x, taps = jnp.arange(4.0), jnp.ones(2)
    y, pullback = numbapool.vjp(numbapool.conv1d, x, taps)
    results = [y, *pullback(y), numbapool.prepare(numbapool.conv1d, taps)(x)]
    results += numbapool.max_pool1d(x, 2, return_indices=True)
    assert all(isinstance(result, jax.Array) for result in results)
    assert [r.tolist() for r in results] == [
        [1, 3, 5],
        [1, 4, 8, 5],
        [13, 22],
        [1, 3, 5],
        [1, 3],
        [1, 3],
    ]
    assert type(numbapool.conv1d(np.ones(4), taps)) is np.ndarray
    assert numbapool.max_pool1d(x, 2, out=(out := np.empty(2, "f4"))) is out


def printed(program, first=""):
    head = first + "import jax, jax.numpy as jnp, numpy as np, numbapool as nbp\n"
    command = [sys.executable, "-c", head + textwrap.dedent(program)]
    return subprocess.check_output(command, text=True, timeout=200).splitlines()


def test_gradients_over_two_devices():
    program = """
        jax.config.update("jax_num_cpu_devices", 2)
        P, Kind = jax.P, jax.sharding.AxisType
        x, w = np.float32([[1, 2, 3], [10, 20, 30]]), np.ones(2, "f4")

        def show(f, x, w):
            loss = lambda x, w: f(x, w).sum()
            for g in jax.grad(loss, (0, 1)), jax.jit(jax.grad(loss, (0, 1))):
                print(loss(x, w), *(a.tolist() for a in g(x, w)))

        for kind in Kind.Auto, Kind.Explicit:
            with jax.set_mesh(jax.make_mesh((2,), ("batch",), (kind,))):
                placed = jax.device_put(x, P("batch")), jax.device_put(w, P())
                specs = {"in_specs": (P("batch"), P()), "out_specs": P("batch")}
                show(jax.shard_map(nbp.conv1d, **specs), *placed)
                show(nbp.conv1d, *placed)
    """
    assert printed(program) == ["88.0 [[1.0, 2.0, 1.0], [1.0, 2.0, 1.0]] [33.0, 55.0]"] * 8


@pytest.mark.skipif(sys.platform != "linux", reason="sets the process's cores")
def test_several_callbacks_on_one_core():
    program = """
        f = jax.jit(lambda x: sum(nbp.max_pool2d(x + n, 2) for n in range(4)))
        print({np.asarray(f(jnp.ones((720, 720)))).max().item() for _ in range(20)})
    """
    one = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
    assert printed(program, one) == ["{10.0}"]


def test_64_bits_within_a_context():
    with jax.enable_x64(True):
        pool = jax.jit(lambda x: numbapool.max_pool1d(x + 1e-12, 2, return_indices=True))
        results = [pool(jnp.ones(2**18)) for _ in range(20)]
        for y, indices in results:
            assert (y.dtype, indices.dtype, y[0], indices[1]) == ("float64", "int64", 1 + 1e-12, 2)


def test_refusals():
    x = jnp.ones(4)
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
