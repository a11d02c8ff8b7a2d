"""Small calls that between them reach every kernel of a family, so that it gets cached."""

import functools
import itertools
import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from typing import Any

import numba
import numpy as np

import numbapool

from ._cpu.runtime.running import only_compile
from ._geometry.dtypes import floating
from ._jit.target import LEVEL

Ones = Callable[[tuple[int, ...]], Any]

# (cells, kernel, stride): each stride on narrow and wide rows, then overlapping and wide windows
_WINDOWS = [
    *((windows * stride, stride, stride) for windows in (4, 16) for stride in (1, 2, 3, 4)),
    (64, 3, 2),
    (64, 3, 1),
    (64, 5, 5),
    (64, 31, 1),
]
_DEPTHWISE = (3, 1), (3, 2), (5, 1), (5, 2), (7, 1)  # the usual sides and strides
_SHAPES = (2, 16, 64, 64), (1, 1, 1024, 1024)  # many planes, and one that is cut into bands


def _both_ways(name: str, *args: Any, **options: Any) -> None:
    y = getattr(numbapool, name)(*args, **options)
    getattr(numbapool, f"{name}_backward")(y.astype(floating(y.dtype)), *args, **options)


def _windows(name: str, ones: Ones, **choices: tuple[Any, ...]) -> None:
    for (side, kernel, stride), *values in itertools.product(_WINDOWS, *choices.values()):
        options = dict(zip(choices, values, strict=True))
        _both_ways(name, ones((side, side)), (1, kernel), stride, **options)
        _both_ways(name, ones((side, side)), kernel, stride, kernel // 2, **options)
        for channels in 16, 32:
            x = ones((side, side, channels))
            _both_ways(name, x, kernel, stride, channels_last=True, **options)


def _images(name: str, ones: Ones) -> None:
    for stride, skipna in itertools.product((1, 2), (False, True)):
        _both_ways(name, ones((256, 1024)), 5, stride, 2, skipna=skipna, padding_mode="reflect")
    _both_ways(name, ones((8, 8)), 2, nodata=0)
    photo, function = ones((1024, 1024, 3)), getattr(numbapool, name)
    kept = [{}, {"dtype": photo.dtype}] if name == "avg_pool2d" else [{}]
    windows = (2, 2), (3, 2), (4, 4), (8, 8), (3, 1), (15, 1)
    for (kernel, stride), options, nodata in itertools.product(windows, kept, (None, 0)):
        function(photo, kernel, stride, channels_last=True, nodata=nodata, **options)
        function(photo.reshape(1024, -1), kernel, stride, nodata=nodata, **options)


def _extremes(name: str, ones: Ones) -> None:
    _windows(name, ones, skipna=(False, True))
    _images(name, ones)
    for shape in _SHAPES:
        _both_ways(name, ones(shape), 2)
        getattr(numbapool, name)(
            ones(shape).T, 1, 1, 1, padding_mode="reflect", return_indices=True
        )
        numbapool.max_pool2d_double_backward(ones(shape), ones(shape), 2)


def _fractions(ones: Ones) -> None:
    for shape, skipna in itertools.product(_SHAPES, (False, True)):
        _both_ways("fractional_max_pool2d", ones(shape), 2, None, 0.7, samples=0.5, skipna=skipna)


def _averages(ones: Ones) -> None:
    _windows("avg_pool2d", ones, skipna=(False, True), count_include_pad=(False, True))
    _windows("sum_pool2d", ones, skipna=(False, True))
    _images("avg_pool2d", ones)
    x = ones((8, 8))
    numbapool.adaptive_avg_pool2d(x, 5, dtype=x.dtype, nodata=0)
    _both_ways("adaptive_avg_pool1d", ones((1000,)), 3)
    for size in 1, 5:
        _both_ways("adaptive_avg_pool2d", ones((2, 16, 7, 7)), size)


def _norms(ones: Ones) -> None:
    for power in 2, 0.1, math.inf:
        _both_ways("lp_pool2d", ones(_SHAPES[0]), power, 2)
    _both_ways("lp_pool2d", ones((2048, 2048)), 2, 2048)  # too large to hold its powers
    for side, kernel, stride in _WINDOWS:
        _both_ways("lp_pool2d", ones((side, side)), 2, kernel, stride, padding=kernel // 2)
        _both_ways("lp_pool2d", ones((side, side, 16)), 2, kernel, stride, channels_last=True)
        _both_ways("lp_pool2d", ones((side, side)), 2, (1, kernel), stride)


def _unpooling(ones: Ones) -> None:
    for shape, duplicates in itertools.product([(2, 2), *_SHAPES], ("last", "sum")):
        _both_ways("max_unpool2d", ones(shape), np.zeros(shape, np.int64), 2, duplicates=duplicates)


def _convolutions(ones: Ones) -> None:
    _filters(ones)
    x = ones((4, 64, 32, 32))
    if x.dtype.kind in "biu":  # layers have floating weights
        numbapool.conv2d(ones((8, 8)), ones((3, 3)), dtype=np.int64)
        return
    banks = [(64, 64, 3), (64, 64, 1), *((64 * filters, 1, 3) for filters in (1, 2, 3, 4, 24))]
    for (filters, channels, kernel), has_bias in itertools.product(banks, (False, True)):
        weight = ones((filters, channels, kernel, kernel))
        bias = ones((filters,)) if has_bias else None
        _both_ways("conv2d", x, weight, bias, groups=64 // channels)
    _both_ways("conv2d", x, ones((3, 3)), 1.0, 4, 1, padding_mode="reflect")
    for bias in None, 1.0:
        _both_ways(
            "conv2d", ones((256, 256)), np.tril(ones((31, 31))), bias
        )  # by Fourier transform
    _both_ways("conv2d", ones((1, 64, 7, 7)), ones((64, 1, 1, 3)), groups=64)
    for (side, stride), last in itertools.product(_DEPTHWISE, (False, True)):
        options = {"groups": 32, "channels_last": last}
        _both_ways(
            "conv2d", ones((2, 32, 32, 32)), ones((32, 1, side, side)), None, stride, **options
        )
    for stride in 1, 2:  # in half a register
        _both_ways("conv2d", ones((2, 32, 4, 4)), ones((32, 1, 3, 3)), None, stride, 1, groups=32)
    _both_ways("conv2d", ones((1, 512, 1, 1)), ones((64, 512, 1, 1)))  # by dot products
    _both_ways("conv2d", ones((1, 3, 8, 8)), ones((64, 3, 4, 4)), stride=4)
    _both_ways("conv2d", x, ones((64, 64, 32, 32)))  # its input gradient is folded
    _both_ways("conv2d", ones((1, 8, 4, 4)), ones((8, 8, 63, 63)), padding=31)  # clipped
    _both_ways("conv2d", ones((32, 64, 9, 9)), ones((64, 64, 3, 3)), padding=8, dilation=8)  # bands
    add = ones((4, 64, 63, 63))  # no tap reaches some cells, so it is added in a pass of its own
    numbapool.prepare(numbapool.conv_transpose2d, ones((64, 64, 1, 1)), stride=2)(x, add=add)
    _both_ways("conv_transpose2d", x, ones((64, 64, 1, 1)), ones((64,)), 2)


def _filters(ones: Ones) -> None:
    """Of images, whose dtype is often not the filter's."""
    photo = ones((512, 512, 3))
    weights = np.float64 if photo.dtype == np.float64 else np.float32
    for side, dtype in itertools.product((3, 5, 9, 31), (None, photo.dtype)):
        options = {"padding": "same", "padding_mode": "reflect", "dtype": dtype}
        box = np.full((side, side), 0.3, weights)
        for weight in box, box + np.eye(side, dtype=weights):  # separable, and not
            numbapool.conv2d(photo, weight, channels_last=True, **options)
            numbapool.conv2d(photo.reshape(512, -1), weight, **options)
    numbapool.conv2d(photo, np.ones((3, 3)), channels_last=True, dtype=np.int16)
    _both_ways("conv2d", photo.reshape(512, -1), np.ones((5, 5), weights), padding=2, nodata=0)


def _normalising(ones: Ones) -> None:
    x = ones((2, 4, 8, 8))
    for dtype in floating(x.dtype), np.float32, np.float64:
        weight, bias = np.ones((2, 4), dtype)
        for name, args in ("batch_norm2d", (None, None)), ("group_norm2d", (2,)):
            _both_ways(name, x, *args, weight, bias)
            getattr(numbapool, name)(x, *args, return_stats=True)


def _resizing(ones: Ones) -> None:
    x = ones((8, 8))
    for mode in "nearest", "linear":
        _both_ways("interpolate2d", x, 12, mode=mode)
    numbapool.interpolate2d(x, 12, mode="linear", dtype=x.dtype)


def _statistics(ones: Ones) -> None:
    image, small = ones((256, 256)), ones((8, 8))
    for skipna, name in itertools.product((False, True), ("median_pool2d", "var_pool2d")):
        for x, kernel, stride in (small, 2, 2), (small, (2, 1), 1), (image, 3, 1), (image, 15, 1):
            _both_ways(name, x, kernel, stride, skipna=skipna, min_count=1)
    numbapool.var_pool1d(image, 9, 1)
    for side in 3, 5, 15:
        numbapool.median_pool2d(image, side, 1, dtype=image.dtype)
    for x in small, ones((512, 512)):
        numbapool.mode_pool2d(x, 2)


def _patches(ones: Ones) -> None:
    _both_ways("unfold2d", ones(_SHAPES[0]), 2)
    _both_ways("fold2d", ones((4, 4)), 3, 2)


FAMILIES: dict[str, Callable[[Ones], None]] = {
    "max": functools.partial(_extremes, "max_pool2d"),
    "min": functools.partial(_extremes, "min_pool2d"),
    "fractional": _fractions,
    "avg": _averages,
    "lp": _norms,
    "unpool": _unpooling,
    "conv": _convolutions,
    "fold": _patches,
    "norm": _normalising,
    "resize": _resizing,
    "statistics": _statistics,
}


def _compile(family: str, dtype: str) -> str:
    logging.getLogger("numbapool").disabled = True  # it would advise precompiling
    only_compile()
    with np.errstate(all="ignore"):  # results hold whatever their memory did
        FAMILIES[family](functools.partial(np.ones, dtype=dtype))
    return f"{family} for {dtype}"


def precompile(families: list[str], dtypes: list[str]) -> None:
    jobs, began = [*itertools.product(families, dtypes)], time.perf_counter()
    print(f"Compiling {len(jobs)} groups of kernels for {LEVEL.name}", flush=True)
    with ProcessPoolExecutor(min(len(jobs), numba.config.NUMBA_NUM_THREADS)) as pool:
        for n, job in enumerate(as_completed(pool.submit(_compile, *job) for job in jobs), 1):
            seconds = time.perf_counter() - began
            print(f"[{n}/{len(jobs)}] compiled {job.result()}, after {seconds:.0f} s", flush=True)
