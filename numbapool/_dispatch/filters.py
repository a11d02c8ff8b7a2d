"""Look at a bare filter's values before a large call on the host, to find a quicker way to run it.

A program holds no decision about data, so this one picks the plan. It may find an outer product,
few taps that are not 0, or that a narrower dtype computes the result well enough.
"""

import functools
import math
from typing import Any

import numpy as np

from .._geometry.axes import extent, kernel_of
from .._geometry.convolution import GENERAL, SEPARABLE, SPARSE, Conv, Filtering
from .._geometry.dtypes import FLOAT32, FLOAT64, Dtype, computed_as, is_float, joint, precise
from .._ops.call import Call
from .._ops.family import Part
from .._ops.gap_filters import is_among_gaps

_INT16 = np.dtype("i2")
LEAST_CELLS = 2**16  # below which the look costs more than it saves
LEAST_LINE = 128  # elements
_MOST_INNER, _MOST_EXTENT = 64, 128  # beyond that, the Fourier transform is quicker
_MOST_SPARSE = {_INT16: 256, FLOAT32: 100, FLOAT64: 50}  # likewise
_TOLERANCE = {FLOAT32: 2e-6, FLOAT64: 1e-13}  # of each tap: a fifth and a tenth of the accuracy
_MOST_ROUNDED = 2**18  # a sum of magnitudes whose error in float32 is well below 0.05


def is_worth_a_look(call: Call) -> bool:
    conv, part = call.geometry, call.operation.part
    return (
        isinstance(conv, Conv)
        and conv.bare
        and part in (Part.FORWARD, Part.BACKWARD, Part.BACKWARD_INPUT)
        and conv.algorithm != "direct"
        and min(math.prod(call["x"].shape), math.prod(call.fit.y)) >= LEAST_CELLS
        and (is_float(call.result.dtype) or call.result.dtype.itemsize < 8)
    )


def _odd_divisor(values: Any) -> int:
    """The greatest odd number that divides each significand."""
    common = int(np.gcd.reduce(np.ldexp(np.frexp(values)[0], 53).astype(np.int64)))
    return common // (common & -common)


def _factors(weight: Any, tolerance: float, is_whole: bool) -> list[Any] | None:
    """One for each axis, whose outer product is `weight`. They are exact if they can be."""
    pivot = np.unravel_index(np.abs(weight).argmax(), weight.shape)
    factors = [weight[(*pivot[:n], slice(None), *pivot[n + 1 :])] for n in range(3)]
    for n in 0, 1:
        if is_whole:
            factors[n] = factors[n] / np.gcd.reduce(factors[n].astype(np.int64))
        else:  # with magnitudes that add up to 1 at most, so that no pass overflows early
            factors[n] = factors[n] / _odd_divisor(factors[n])
            factors[n] = np.ldexp(factors[n], -np.frexp(np.abs(factors[n]).sum())[1])
    factors[2] = factors[2] / (factors[0][pivot[0]] * factors[1][pivot[1]])
    error = np.abs(functools.reduce(np.multiply.outer, factors) - weight)
    return factors if (error <= tolerance * np.abs(weight)).all() else None


def _work(call: Call, cells: Dtype, weight: Any, is_whole: bool) -> Dtype:
    """The narrowest dtype that keeps the promised accuracy. `is_whole` is of the cells as well."""
    y, sizes = call.result.dtype, np.abs(weight)
    if call.operation.part is not Part.FORWARD:
        return precise(y)
    usual = precise(joint(cells, call["weight"].dtype, y))
    usual = FLOAT64 if not (is_float(cells) or is_float(y)) and y.itemsize >= 4 else usual
    if computed_as(cells).itemsize > (4 if is_float(cells) else 2):
        return usual
    limits = None if is_float(cells) else np.iinfo(computed_as(cells))
    low, high = (0, 1) if limits is None or cells.kind == "b" else (limits.min, limits.max)
    bound = max(-low, high) * sizes.sum()
    if is_whole and call["bias"] is None:
        least, most = (pick(low * weight, high * weight).sum() for pick in (np.minimum, np.maximum))
        is_held = is_float(y) or np.iinfo(y).min <= least <= most <= np.iinfo(y).max
        if bound < 2**24:
            return _INT16 if bound < 2**15 and is_held else FLOAT32
    if is_float(y):
        is_enough = y.itemsize <= 4 and sizes[sizes > 0].min() > 1e-36 and sizes.max() < 1e36
    else:
        is_enough = y.itemsize <= 2 and bound <= _MOST_ROUNDED
    return FLOAT32 if is_enough else usual


def _has_lines(call: Call) -> bool:
    """Whether the kernel of `_cpu/convolve/separable` suits the call's shapes."""
    conv = call.geometry
    is_finished = "add" in call.arrays or any(map(math.isfinite, call.given.get("clip", ())))
    inner, across = conv.groups if conv.channels_last else 1, conv.axes[2]
    return (
        inner <= _MOST_INNER
        and min(across.size, across.windows) * inner >= LEAST_LINE
        and all(max(extent(a), a.before, a.after, 16 * a.stride) <= _MOST_EXTENT for a in conv.axes)
        and (call.result.dtype in (FLOAT32, FLOAT64) or not is_finished)
    )


@np.errstate(all="ignore")
def look_at(call: Call, weight: Any) -> tuple[Filtering, Any] | None:
    """How to run the call, and the float64 table that then stands for `weight`, if there is one."""
    kernel, is_forward = kernel_of(call.geometry.axes), call.operation.part is Part.FORWARD
    weight = np.asarray(weight, FLOAT64).reshape(kernel)
    if not 1e-290 < (top := np.abs(weight).max()) < 1e290:
        return None
    cells, is_plain = call[call.operation.arrays[0]].dtype, not is_among_gaps(call.given)
    is_exact = is_plain and not is_float(cells)  # so a tap of 0 can be left out
    is_whole = is_exact and top < 2**53 and bool((weight == np.rint(weight)).all())
    work = _work(call, cells, weight, is_whole)
    has_integers = not (is_float(cells) and is_float(call.result.dtype))
    if _has_lines(call):
        is_narrowed = is_forward and work != precise(joint(cells, call["weight"].dtype))
        if has_integers or is_narrowed or math.prod(kernel) > 2 * sum(kernel):
            factors = _factors(weight, 0 if is_whole else _TOLERANCE[work], is_whole)
            if factors is not None:
                return Filtering(SEPARABLE, work), np.concatenate(factors)
        is_flat = kernel[0] == call.geometry.axes[2].stride == 1 and is_forward and not call.setting
        if is_exact and is_flat and (count := np.count_nonzero(weight)) <= _MOST_SPARSE[work]:
            rows, columns = np.nonzero(weight[0])
            table = np.stack([weight[0, rows, columns], rows, columns], 1).ravel()
            return Filtering(SPARSE, work, int(count)), table
    # Whole numbers take more Fourier transforms in float32, so they keep their usual dtype.
    is_narrow = is_forward and work == FLOAT32 and not is_whole
    return (Filtering(GENERAL, work), None) if is_narrow else None
