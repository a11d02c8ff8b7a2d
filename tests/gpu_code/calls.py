"""Calls that between them launch each kind of kernel. Each function yields its launches."""

import functools
import math

import numbapool as nbp

from ..plans import unmade
from .machine_code import launches_of, layer_launches_of


def _both_ways(name, x, *args, **options):
    forward = getattr(nbp, name)
    grad = unmade(*nbp.output_shape(forward, x, *args, **options), dtype=x.dtype)
    yield from launches_of(forward, x, *args, **options)
    yield from launches_of(getattr(nbp, f"{name}_backward"), grad, x, *args, **options)


def _pooling(dtype, batch):
    x = unmade(batch, 16, 32, 32, dtype=dtype)
    for kernel, stride in (3, 2), (9, 1):
        yield from _both_ways("max_pool2d", x, kernel, stride, deterministic=kernel == 9)
        yield from _both_ways("avg_pool2d", x, kernel, stride, 1, count_include_pad=False)
    yield from _both_ways("avg_pool2d", x, 2, skipna=True)
    yield from _both_ways("max_pool2d", x, 9, 1, 4, padding_mode="symmetric", nodata=0)
    yield from _both_ways("lp_pool2d", x, 2.5, 2)
    yield from _both_ways("lp_pool2d", x, math.inf, 32)
    yield from _both_ways("fractional_max_pool2d", x, 2, 20, samples=unmade(2, dtype=dtype))


def _moving(dtype, batch):
    x = unmade(batch, 16, 32, 32, dtype=dtype)
    for options in {}, {"duplicates": "sum"}, {"duplicates": "sum", "deterministic": True}:
        yield from _both_ways("max_unpool2d", x, unmade(*x.shape, dtype="i8"), 2, **options)
    yield from _both_ways("unfold2d", x, 2)


def _layers(dtype, batch):
    x, weight = unmade(batch, 16, 32, 32, dtype=dtype), unmade(16, dtype=dtype)
    yield from _both_ways("group_norm2d", x, 4, weight, weight, clip=(0, None))
    yield from _both_ways("interpolate2d", x, 57, mode="cubic")
    yield from _both_ways("median_pool2d", x, 3, skipna=True, min_count=2)
    yield from launches_of(nbp.mode_pool2d, x, 2)
    yield from launches_of(nbp.var_pool2d, x, 3, 1)


def _convolution(dtype, batch):
    array = functools.partial(unmade, dtype=dtype)
    x = array(batch, 16, 32, 32)
    for filters in 32, 64, 128:
        yield from _both_ways("conv2d", x, array(filters, 16, 3, 3), array(filters))
    yield from _both_ways("conv2d", x, array(16, 4, 3, 3), padding=1, groups=4)
    yield from _both_ways("conv2d", x, array(17, 17), padding=8, padding_mode="reflect")
    yield from launches_of(nbp.conv_transpose2d, x, array(9, 9), stride=9, padding=130)
    for weight, stride in (
        (array(16, 64, 1, 1), 1),
        (array(16, 4, 3, 3), 1),
        (array(16, 4, 1, 1), 2),
    ):
        y = array(*nbp.output_shape(nbp.conv_transpose2d, x, weight, stride=stride))
        yield from layer_launches_of(nbp.conv_transpose2d, x, weight, stride=stride, add=y)


FAMILIES = {"pooling": _pooling, "moving": _moving, "layers": _layers, "convolution": _convolution}


def other_dtypes():
    for dtype in "?", "i1", "u8":
        x = unmade(2, 16, 32, 32, dtype=dtype)
        yield from launches_of(nbp.max_pool2d, x, 2, return_indices=True)
        yield from launches_of(nbp.sum_pool2d, x, 2)
    for dtype in "u2", "f4":
        yield from launches_of(nbp.avg_pool2d, unmade(8, 8, dtype=dtype), 2, nodata=0, dtype="u2")
    yield from launches_of(nbp.conv2d, *[unmade(8, 8, dtype="i4")] * 2, dtype="i8")
    yield from launches_of(nbp.conv2d, unmade(2, 3, 8, 8, dtype="u1"), unmade(32, 3, 3, 3))
