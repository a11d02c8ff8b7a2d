"""Convolution, and its transpose: its input gradient as a layer. The setting says which."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._backend import COPY, Array, Backend, Finish
from .._geometry.arguments import Algorithm, Int, Ints, Number, Padding, PaddingMode, Shape, choice
from .._geometry.convolution import Conv, bias_planes, convolution, transposed_convolution
from .._geometry.dtypes import FLOAT64, Dtype, asked_dtype, is_float, joint, precise
from .._geometry.errors import bad_value
from .._geometry.shapes import Frame
from . import gap_filters
from .call import Call
from .family import Chunking, Family, Fit, Linearity, Member, Options, Part, Role, reading
from .gap_filters import is_among_gaps


def _fit(
    frame: Frame, conv: Conv, y: Shape, bias: Shape | None, algorithm: Any, transposed: bool
) -> Fit:
    conv = conv._replace(algorithm=choice(frame.name, "algorithm", algorithm, Algorithm))
    expected = () if conv.bare else (y[frame.channel_axis(len(y))],)
    if bias not in (None, expected):
        bad_value(frame.name, "bias must have shape {}, got {}", expected, bias)
    return Fit(conv, y, transposed, not conv.bare)


def _ordinary(
    frame: Frame,
    x: Shape,
    weight: Shape,
    bias: Shape | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: Int = 1,
    *,
    padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto",
    skipna: bool = False,
    nodata: Number | None = None,
    min_count: Int | None = None,
    dtype: DTypeLike | None = None,
) -> Fit:
    asked_dtype(frame.name, dtype)
    conv, y = convolution(frame, x, weight, groups, padding_mode, stride, padding, dilation)
    gaps = {
        "skipna": skipna,
        "nodata": nodata,
        "min_count": min_count,
        "padding_mode": padding_mode,
    }
    if not conv.bare and is_among_gaps(gaps):
        rule = "skipna, nodata, min_count and padding_mode=None need a bare filter, got shape {}"
        bad_value(frame.name, rule, weight)
    return _fit(frame, conv, y, bias, algorithm, False)


def _transposed(
    frame: Frame,
    x: Shape,
    weight: Shape,
    bias: Shape | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: Int = 1,
    dilation: Ints = 1,
    *,
    algorithm: Algorithm = "auto",
) -> Fit:
    conv, y = transposed_convolution(
        frame, x, weight, groups, output_padding, stride, padding, dilation
    )
    return _fit(frame, conv, y, bias, algorithm, True)


def _dtype(given: Options) -> Dtype:
    if "dtype" in given and given["dtype"] is not None:
        return np.dtype(given["dtype"])
    return joint(given["x"].dtype, given["weight"].dtype)


def _like(backend: Backend, array: Array | None, y: Array) -> Array | None:
    if array is None or array.dtype == y.dtype:
        return array
    backend.combine(array, array, converted := backend.empty(array.shape, y.dtype), COPY)
    return converted


def _finish(backend: Backend, call: Call, y: Array, add: Array | None) -> Finish:
    return Finish(_like(backend, add, y), *call.given.get("clip", ()))


def _forward(
    backend: Backend,
    call: Call,
    y: Array,
    x: Array,
    weight: Array,
    bias: Array | None = None,
    add: Array | None = None,
    factors: Array | None = None,
) -> None:
    conv, work = call.geometry, joint(joint(x.dtype, weight.dtype), y.dtype)
    correlate = backend.conv_grad_input if call.setting else backend.conv
    if factors:
        correlate(x, factors, bias, y, conv, _finish(backend, call, y, add))
        return
    if conv.filtering:
        conv, work = conv._replace(filtering=None), conv.filtering.work
    elif not is_float(x.dtype) and not is_float(y.dtype) and y.dtype.itemsize >= 4:
        work = FLOAT64  # whole numbers must be exact
        if y.dtype.itemsize == 8:
            _in_limbs(backend, call, y, x, weight, bias, add)
            return
    sums = y if work == y.dtype else backend.empty(y.shape, precise(work))
    bias, finish = _like(backend, bias, sums), _finish(backend, call, sums, add)
    correlate(x, weight, bias, sums, conv, finish)
    if sums is not y:
        backend.combine(sums, sums, y, COPY)


def _in_limbs(backend: Backend, call: Call, y: Array, *operands: Any) -> None:
    """64-bit sums have more digits than float64, but their high and low limbs each fit it."""

    def limbs(array: Array | None) -> list[Any]:
        both: list[Any] = [array and backend.empty(array.shape, FLOAT64) for _ in range(2)]
        if array:
            backend.split_whole(array, *both)
        return both

    conv = call.geometry._replace(of_integers=True)
    (x_high, x_low), (w_high, w_low), biases, adds = map(limbs, operands)
    part, high, low = (backend.empty(y.shape, FLOAT64) for _ in range(3))
    backend.conv(x_high, operands[1], biases[0], part, conv, Finish(adds[0]))
    backend.conv(x_low, w_high, None, high, conv, Finish(part))
    backend.conv(x_low, w_low, biases[1], low, conv, Finish(adds[1]))
    backend.join_whole(high, low, y, _finish(backend, call, y, None))


def _for_input(
    backend: Backend,
    call: Call,
    grad_x: Array,
    grad: Array,
    weight: Array,
    add: Array | None = None,
    factors: Array | None = None,
) -> None:
    spread = backend.conv if call.setting else backend.conv_grad_input
    spread(
        grad, factors or weight, None, grad_x, call.geometry, _finish(backend, call, grad_x, add)
    )


def _for_weight(backend: Backend, call: Call, grad_weight: Array, grad: Array, x: Array) -> None:
    results, cells = (x, grad) if call.setting else (grad, x)
    backend.conv_grad_weight(results, cells, grad_weight, call.geometry)


def _for_bias(backend: Backend, call: Call, grad_bias: Array, grad: Array) -> None:
    backend.channel_sum(grad, grad_bias, bias_planes(call.geometry, call.setting))


def _bias_tangent(backend: Backend, call: Call, y: Array, grad_grad: Array) -> None:
    backend.channel_fill(grad_grad, y, bias_planes(call.geometry, call.setting))


def _backward(
    backend: Backend,
    call: Call,
    *results: Array,
    grad: Array,
    x: Array,
    weight: Array,
    factors: Array | None = None,
) -> None:
    _for_input(backend, call, results[0], grad, weight, factors=factors)
    _for_weight(backend, call, results[1], grad, x)
    if results[2] is not None:
        _for_bias(backend, call, results[2], grad)


_ORDINARY = """$rank cross-correlation of `C` channels with `K` filters.

The kernel is not flipped. The floating arrays among `x` and `weight` set the dtype, so a uint8
image with float32 filters gives float32.

A bare filter without negative weights may skip gaps. The weights that are left are then scaled
up to the whole filter's sum, and with none left the result is a gap.
"""
_TRANSPOSED = """The transpose of `conv$Nd`: each cell of `x` adds its filters to the result.

`'same'` padding gives `stride` results for each cell. Those that no tap reaches hold the bias.
"""
_BACKWARD = "The gradients of `$f` for `x`, `weight` and `bias`."
_FOR_INPUT = "The gradient of `$f` for `x`."
_FOR_WEIGHT = "The gradient of `$f` for `weight`."
_BARE = " A weight of shape `($taps)` is one *bare* filter, which goes over each plane alone."
_WORDS = {
    "y": "A plane for each filter, or for each plane of `x` if the filter is bare",
    "x": "`(..., C, $axes)`, or for a bare filter `(..., $axes)`.",
    "weight": "`(K, C / groups, $taps)`, in both layouts." + _BARE,
    "bias": "`(K,)`, a scalar for a bare filter, or `None`.",
    "padding_mode": (
        "What fills the padding: `'zeros'`, or copies of input cells under `'reflect'`, "
        "`'symmetric'`, `'replicate'` and `'circular'`. With `None` and a bare filter, the padding "
        "is skipped as a gap is. A sequence has a mode for each axis."
    ),
    "skipna": "For a bare filter: leave NaN cells, and those of a mask, out of their windows.",
    "nodata": "For a bare filter: cells of this value are gaps, and a window of gaps gives it.",
    "min_count": "For a bare filter: a window with fewer cells is a gap. Zero padding counts.",
    "axes": "For a bare filter: the spatial axes, in place of the last ones, or their names.",
}
_TRANSPOSED_WORDS = _WORDS | {
    "weight": "`(C, K / groups, $taps)`, in both layouts." + _BARE,
    "stride": "The step in the result from one cell's filter to the next cell's.",
    "padding": "Cells removed from both ends of the result: $spellings",
}


def _or_among_gaps(part: Part, plain: Member) -> Member:
    other = _AMONG_GAPS.members[part]

    def compute(backend: Backend, call: Call, *results: Array, **arrays: Array) -> None:
        (other if is_among_gaps(call.given) else plain).compute(backend, call, *results, **arrays)

    return Member(
        compute, lambda given: (other if is_among_gaps(given) else plain).reads(given), plain.doc
    )


_ARRAYS = {"x": Role.INPUT, "weight": Role.SHARED, "bias": Role.SHARED}
# The derivatives of a filter over gaps follow other rules, so they are calls of this family.
_AMONG_GAPS = Family(
    "conv_among_gaps",
    _ordinary,
    {Part.FORWARD: Member(gap_filters.forward, reading(*_ARRAYS))}
    | {part: Member(f, reading("x", "weight")) for part, f in gap_filters.DERIVATIVES.items()},
    _dtype,
    _ARRAYS,
    tuple(_ARRAYS),
    Linearity.WEIGHED,
    chunking=Chunking.WINDOWS,
)


def _family(
    name: str, settle: Callable[..., Fit], doc: str, chunking: Chunking, words: dict[str, str]
) -> Family:
    members = {
        Part.FORWARD: Member(_forward, reading(*_ARRAYS), doc),
        Part.BACKWARD: Member(_backward, reading("x", "weight"), _BACKWARD),
        Part.BACKWARD_INPUT: Member(_for_input, reading("weight"), _FOR_INPUT),
        Part.BACKWARD_WEIGHT: Member(_for_weight, reading("x"), _FOR_WEIGHT),
        Part.BACKWARD_BIAS: Member(_for_bias),
        Part.BIAS_TANGENT: Member(_bias_tangent),
    }
    among_gaps = _AMONG_GAPS if settle is _ordinary else None
    if among_gaps:
        members = {part: _or_among_gaps(part, member) for part, member in members.items()}
    return Family(
        name, settle, members, _dtype, _ARRAYS,
        tuple(_ARRAYS), Linearity.BILINEAR, chunking=chunking, among_gaps=among_gaps,
        prepares=(Part.FORWARD, Part.BACKWARD_INPUT), words=words,
    )  # fmt: skip


FAMILIES = [
    _AMONG_GAPS,
    _family("conv", _ordinary, _ORDINARY, Chunking.WINDOWS, _WORDS),
    _family("conv_transpose", _transposed, _TRANSPOSED, Chunking.TRANSPOSED, _TRANSPOSED_WORDS),
]
