"""Every CPU kernel, found by its signature, and calls that between them reach each one."""

import contextlib
import importlib
import inspect
import pkgutil
from unittest import mock

import numpy as np

import numbapool
from numbapool import _cpu
from numbapool._cpu.memory import transposing
from numbapool._cpu.runtime import program, running

from .plans import replanned


def _kernels():
    for found in pkgutil.walk_packages(_cpu.__path__, f"{_cpu.__name__}."):
        for member in vars(importlib.import_module(found.name)).values():
            if inspect.isfunction(member) and member.__code__.co_varnames[:2] == (
                "task",
                "scratch",
            ):
                yield member


KERNELS = {*_kernels()}


def assert_all(reached):
    assert not sorted(f"{kernel.__module__}.{kernel.__name__}" for kernel in KERNELS - reached)
    assert reached == KERNELS


@contextlib.contextmanager
def reaching_every_kernel():
    """Fails unless the calls inside plan a launch of each."""
    reached, launch = set(), program.Launch

    def noted(kernel, *fields):
        reached.add(kernel)
        return launch(kernel, *fields)

    transposing._program.cache_clear()
    with replanned(), mock.patch.object(program, "Launch", noted):
        yield
    assert_all(reached)


def _forward_calls(rng):
    def normal(*shape):
        return rng.standard_normal(shape, "f4")

    x, plane, last = normal(5, 32, 40, 40), normal(700, 700), {"channels_last": True}
    holed = np.where(plane > 1, np.float32(np.nan), plane)
    spiked = normal(300, 300)
    spiked[::100, ::100] = np.inf
    anywhere = rng.integers(0, 4 * plane.size, plane.shape)
    corners = np.arange(1400**2).reshape(1400, 1400)[::2, ::2].copy()
    adding = {"output_size": 1400, "duplicates": "sum"}
    return [
        ("max_pool2d", (x, 3, 2), {}),
        ("max_pool2d", (plane, 3, 1), {}),
        ("max_pool2d", (holed, 3, 1, 1), {"padding_mode": "reflect", "skipna": True}),
        ("avg_pool2d", (plane, 9, 1), {}),
        ("avg_pool2d", (x, 2), {}),
        ("avg_pool2d", (plane, 3, 2, 1), {"padding_mode": "circular", "nodata": 0}),
        ("adaptive_avg_pool2d", (normal(8, 512, 7, 7), 1), {}),
        ("adaptive_avg_pool1d", (plane, 3), {}),
        ("adaptive_avg_pool2d", (holed, 300), {"nodata": 0, "skipna": True}),
        ("fractional_max_pool2d", (x, 2, 27), {"samples": rng.random((5, 32, 2))}),
        ("lp_pool2d", (x, 3, 2), {}),
        ("max_unpool2d", (plane, anywhere, 2), {"output_size": 1400}),
        ("max_unpool2d", (plane, anywhere % 1000, 2), adding),
        ("max_unpool2d", (plane, corners, 2), {}),
        ("batch_norm2d", (x, None, None, normal(32)), {"clip": (0, None)}),
        ("group_norm2d", (normal(1, 300, 300, 4) + 99, 2), last),
        ("interpolate2d", (x, 57), {"mode": "cubic"}),
        ("median_pool2d", (holed, 3, 1, 1), {"skipna": True, "min_count": 4}),
        ("var_pool2d", (plane, 5, 2), {}),
        ("var_pool2d", (holed, 3, 1), {"skipna": True}),
        ("conv2d", (plane, np.outer(*[np.arange(1, 8, dtype="f4")] * 2), None, 2, 3), {}),
        ("conv2d", (holed, abs(normal(3, 3))), {"padding": 1, "skipna": True}),
        ("unfold2d", (x, 2), {}),
        ("conv2d", (x, normal(64, 32, 3, 3), normal(64)), {}),
        ("conv2d", (x, normal(32, 32, 1, 1)), {}),
        ("conv2d", (normal(2, 1000, 1, 1), normal(500, 1000, 1, 1)), {}),
        ("conv2d", (x, normal(32, 32, 3, 3), None, 3), {"algorithm": "direct"}),
        ("conv2d", (normal(5, 40, 40, 32), normal(32, 1, 3, 2)), {"groups": 32, **last}),
        ("conv2d", (x, normal(32, 1, 3, 3), None, 2, 1), {"groups": 32}),
        ("conv2d", (x, normal(64, 1, 3, 2)), {"groups": 32}),
        ("conv2d", (plane, normal(3, 3), normal()), {"padding": 1, "padding_mode": "reflect"}),
        ("conv2d", (spiked, normal(31, 31)), {}),
        ("conv2d", (normal(32, 64, 9, 9), normal(64, 64, 3, 3)), {"padding": 8, "dilation": 8}),
        ("conv2d", (normal(1, 8, 4, 4), normal(8, 8, 63, 63)), {"padding": 31}),
        ("conv_transpose2d", (x, normal(32, 8, 1, 1), normal(8), 2), {}),
    ]


def calls():
    """`(function, args, options)`, each large enough for threads."""
    rng = np.random.default_rng(0)
    for name, args, options in _forward_calls(rng):
        function = getattr(numbapool, name)
        grad = rng.standard_normal(numbapool.output_shape(function, *args, **options), "f4")
        yield function, args, options
        yield getattr(numbapool, f"{name}_backward"), (grad, *args), options
    whole = rng.integers(0, 2**40, (400, 400))
    yield numbapool.conv2d, (whole, whole[:2, :2] % 99), {"dtype": "i8"}
    yield numbapool.conv2d, (np.asfortranarray(whole, "f8"), np.ones((2, 2))), {}
    yield numbapool.adaptive_avg_pool2d, (whole.astype("u1"), 150), {"dtype": "u1", "nodata": 0}
    yield numbapool.avg_pool2d, (np.tile(whole.astype("u1"), (3, 3)), 2), {"dtype": "u1"}
    yield numbapool.median_pool2d, (whole.astype("u1"), 9, 1), {}
    yield numbapool.mode_pool2d, (whole % 5, 11, 3), {}
    picking = {"padding_mode": "reflect", "return_indices": True}
    yield numbapool.max_pool2d, (whole.astype("f4"), 3, 1, 1), picking
    x = rng.standard_normal((2, 8, 100, 100), "f4")
    layer = numbapool.prepare(numbapool.conv_transpose2d, x[0, :, :8, :1, None], stride=2)
    yield layer, (x,), {"add": np.ones((2, 8, 199, 199), "f4")}


def plan_only(function, *args, **options):
    """Make a call, but neither compile nor run its kernels."""
    with mock.patch.multiple(running, _only_compiles=True, load_kernels=lambda launches: None):
        return function(*args, **options)
