"""Calls that between them launch every kernel, with each of its flags."""

import math

import numpy as np

import numbapool as nbp

from .driverless import Unbacked


def _both_ways(name, arrays, *args, **options):
    y = getattr(nbp, name)(*arrays, *args, **options)
    getattr(nbp, f"{name}_backward")(y, *arrays, *args, **options)


def every_kernel(dtype, batch):
    """A `batch` of 2**28 takes the 64-bit route."""

    def array(*shape, dtype=dtype):
        return Unbacked(shape, dtype)

    x, indices = array(batch, 2, 32, 32), array(batch, 2, 32, 32, dtype="i8")
    for kernel, stride in (2, 2), (3, 2), (32, 1):
        _both_ways("max_pool2d", [x], kernel, stride)
        _both_ways("avg_pool2d", [x], kernel, stride, 1, count_include_pad=False)
    _both_ways("max_pool2d", [x], 3, 2, deterministic=True)
    _both_ways("min_pool2d", [x], 2, skipna=True)
    _both_ways("avg_pool2d", [x], 3, skipna=True)
    _both_ways("adaptive_avg_pool2d", [x], 1)
    _both_ways("fractional_max_pool2d", [x], 2, 20, samples=array(2, 1))
    nbp.max_pool2d_double_backward(x, x, 1, indices=indices)
    for options in {}, {"duplicates": "sum"}, {"duplicates": "sum", "deterministic": True}:
        _both_ways(
            "max_unpool2d", [array(batch, 8, 8), array(batch, 8, 8, dtype="i8")], 2, **options
        )
    for power in 2.5, math.inf:
        _both_ways("lp_pool2d", [x], power, 2)
    nbp.jvp(nbp.lp_pool2d, (x, 3, 2), (x, None, None))
    for channels_last in False, True:
        _both_ways("unfold2d", [x], 2, channels_last=channels_last)
    for filters in 2, 32, 64, 128:
        _both_ways("conv2d", [x, array(filters, 2, 3, 3), array(filters)])
    _both_ways("conv2d", [x, array(17, 17)], 1.0, padding=1, padding_mode="reflect")
    _both_ways("conv2d", [array(batch, 128, 4, 4), array(128, 128, 1, 1)])
    item = np.dtype(dtype).itemsize
    nbp.sum_pool1d(Unbacked((batch, 8), dtype, strides=(item, batch * item)), 2)


def other_dtypes():
    for dtype in "?", "i1", "u2", "i4", "u8":
        for x in Unbacked((2, 2, 32, 32), dtype), Unbacked((2, 2, 4, 4), dtype):
            nbp.adaptive_max_pool2d(x, 1, return_indices=True)
            nbp.adaptive_avg_pool2d(x, 1)
        nbp.sum_pool2d(x, 2)
        nbp.max_unpool2d(x, Unbacked(x.shape, "u1"), 2, duplicates="sum")
    nbp.conv2d(Unbacked((2, 3, 8, 8), "u1"), Unbacked((32, 3, 3, 3), "f4"))
