"""Average and sum pooling, with fixed or adaptive windows. The setting is the divisor."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._backend import SUM
from .._geometry.arguments import Int, Ints, Number, Padding, PoolingMode, Shape, Sizes
from .._geometry.dtypes import FLOAT64, Dtype, asked_dtype, floating, widened
from .._geometry.shapes import Frame
from .._geometry.windows import BY_CELLS, BY_NOTHING, Divisor, adaptive_pooling, divisor_of, pooling
from . import sums
from .call import Call
from .family import Chunking, Family, Fit, Holds, Linearity, Member, Options, Part, Role, reading
from .gaps import has_gaps


def _average(
    frame: Frame,
    x: Shape,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: Int | None = None,
    *,
    dilation: Ints = 1,
    padding_mode: PoolingMode = None,
    skipna: bool = False,
    nodata: Number | None = None,
    min_count: Int | None = None,
    dtype: DTypeLike | None = None,
) -> Fit:
    window, y = pooling(frame, x, kernel_size, stride, padding, dilation, ceil_mode, padding_mode)
    asked_dtype(frame.name, dtype)
    return Fit(window, y, divisor_of(frame.name, count_include_pad, divisor_override))


def _sum(
    frame: Frame,
    x: Shape,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    *,
    dilation: Ints = 1,
    padding_mode: PoolingMode = None,
    skipna: bool = False,
    nodata: Number | None = None,
    min_count: Int | None = None,
) -> Fit:
    window = kernel_size, stride, padding, dilation, ceil_mode, padding_mode
    return Fit(*pooling(frame, x, *window), BY_NOTHING)


def _adaptive(
    frame: Frame,
    x: Shape,
    output_size: Sizes,
    *,
    skipna: bool = False,
    nodata: Number | None = None,
    min_count: Int | None = None,
    dtype: DTypeLike | None = None,
) -> Fit:
    asked_dtype(frame.name, dtype)
    return Fit(*adaptive_pooling(frame, x, output_size), BY_CELLS)


def _adaptive_sum(
    frame: Frame,
    x: Shape,
    output_size: Sizes,
    skipna: bool,
    nodata: Any,
    counts: bool = False,
    shrink: int = 1,
) -> Fit:
    """Sums are divided by `shrink`, or else `counts` are given."""
    return Fit(*adaptive_pooling(frame, x, output_size), sums.shrunk_by(shrink))


def mean_dtype(given: Options) -> Dtype:
    return floating(given["x"].dtype) if given["dtype"] is None else np.dtype(given["dtype"])


def _settle_mean(frame: Frame, x: Shape, counts: Shape, dtype: str, hollow: Any) -> Fit:
    return Fit(None, x)


def _gaps(given: Options) -> tuple[str, ...]:
    return ("x",) if has_gaps(given) else ()


def _divisors_held(given: Options) -> Holds:
    return Holds.WINDOWS if has_gaps(given) else Holds.NOTHING


def _pooling(call: Call) -> tuple[int, Divisor]:
    return SUM, call.setting


_AVERAGE = """The mean of each $rank window. Integers give float64, unless `dtype` is given.

With `skipna` each NaN cell lowers the divisor by one, unless that is overridden, and a window
with no cell left gives NaN. With `count_include_pad=False` too, that is `np.nanmean`.
"""
_SUM = "The sum of each $rank window. Integers and bool widen as in `np.sum`."
_ADAPTIVE = """$rank average pooling to a given size. `None` keeps an axis.

Window `i` of `m` runs from `floor(i * n / m)` up to `ceil((i + 1) * n / m)`.
"""
_BACKWARD = """The gradient of `$f` for `x`."""


_DERIVATIVES = {
    Part.BACKWARD: Member(sums.backward, _gaps, is_separable=True, holds=_divisors_held),
    Part.TANGENT: Member(sums.tangent, _gaps, is_separable=True, holds=lambda _: Holds.CELLS),
}


def _family(
    name: str, settle: Callable[..., Fit], doc: str, dtype: Any, result: str = "mean", **fields: Any
) -> Family:
    members = _DERIVATIVES | {Part.BACKWARD: _DERIVATIVES[Part.BACKWARD]._replace(doc=_BACKWARD)}
    members = {Part.FORWARD: Member(sums.forward, reading("x"), doc, _pooling, True)} | members
    words = {"y": f"Each window's {result}"}
    return Family(name, settle, members, dtype, words=words, **fields)


# A window that is cut into pieces is the sum of their sums, over the sum of their counts.
_SUMS = Family(
    "adaptive_sum_pool",
    _adaptive_sum,
    {Part.FORWARD: Member(sums.partial, reading("x"))} | _DERIVATIVES,
    lambda given: FLOAT64 if given["counts"] else sums.exact_dtype(given["x"].dtype),
    chunking=Chunking.SUMMED,
)
_MEANS = Family(
    "mean",
    _settle_mean,
    {Part.FORWARD: Member(sums.mean, reading("x"))},
    mean_dtype,
    dict.fromkeys(("x", "counts"), Role.INPUT),
    linearity=Linearity.CONSTANT,
    ranks=(0,),
)
MEAN = _MEANS.operations[Part.FORWARD, 0]

FAMILIES = [
    _family("avg_pool", _average, _AVERAGE, mean_dtype, chunking=Chunking.WINDOWS),
    _family(
        "sum_pool",
        _sum,
        _SUM,
        lambda given: widened(given["x"].dtype),
        "sum",
        chunking=Chunking.WINDOWS,
    ),
    _family(
        "adaptive_avg_pool", _adaptive, _ADAPTIVE, mean_dtype, chunking=Chunking.WINDOWS, sums=_SUMS
    ),
    _SUMS,
    _MEANS,
]
