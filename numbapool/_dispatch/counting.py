"""Find the windows that have too few cells, as for `min_count`, whatever the pooling."""

from collections.abc import Callable
from typing import TypeAlias

from .._backend import Array, Backend
from .._geometry.axes import each_axis, make_axis
from .._geometry.dtypes import FLOAT32, FLOAT64, INT64
from .._geometry.fractional import Fractional
from .._geometry.windows import BY_NOTHING, Window
from .._ops import OPERATIONS
from .._ops.arithmetic import Arithmetic
from .._ops.call import Call, Outline
from .._ops.family import Fit, Options, Part
from .._ops.gaps import marks_if_any

Record: TypeAlias = Callable[[Backend, Call, Options, Options], None]


def least_cells(call: Call) -> int:
    """That a window must have, or 0 if its member sees to that."""
    if not isinstance(call.geometry, Window | Fractional):
        return 0
    least, is_bare = call.given.get("min_count") or 0, call.operation.member.is_bare
    shows_gaps = call.nodata is not None or "mask" in call.arrays
    return max(least, call.setting) if is_bare and (least or shows_gaps) else least


def _sums(backend: Backend, call: Call, ones: Array, fit: Fit, record: Record) -> Array:
    summing, sums = OPERATIONS[f"sum_pool{call.frame.rank}d"], backend.empty(fit.y, ones.dtype)
    given = summing.filled({"x": Outline(ones.shape, ones.dtype)})
    record(backend, Call(summing, given, call.frame, fit), {"x": ones}, {"y": sums})
    return sums


def _fractional_sums(
    backend: Backend, call: Call, ones: Array, samples: Array, record: Record
) -> Array:
    """Of a window at every cell, read where equal cells have their maximum: at each one's start."""
    outer, inner, axes = call.geometry[:3]
    axes = each_axis(lambda a: make_axis(a.size, a.size, a.kernel, 1, 1, 0, a.kernel - 1), axes)
    every = _sums(
        backend, call, ones, Fit(Window(outer, inner, axes), ones.shape, BY_NOTHING), record
    )
    finding = call.operation.relative(Part.FORWARD)
    level = Arithmetic(backend, ones.dtype).full(ones, 0)
    given = {
        "x": Outline(ones.shape, ones.dtype),
        "samples": call["samples"],
        "return_indices": True,
    }
    sums, starts = backend.empty(call.fit.y, ones.dtype), backend.empty(call.fit.y, INT64)
    search = Call(finding, finding.filled(given), call.frame, call.fit)
    record(backend, search, {"x": level, "samples": samples}, {"y": sums, "indices": starts})
    backend.gather(every, starts, sums, call.geometry.planes, False, None)
    return sums


def short_windows(backend: Backend, call: Call, read: Options, record: Record) -> Array:
    """Marks of the windows with fewer than `least_cells`."""
    least, x = least_cells(call), read.get("x")
    work = FLOAT32 if least < 2**16 else FLOAT64
    marks = x and marks_if_any(backend, call, x, read.get("mask"))
    ones = Arithmetic(backend, work).presence(backend.empty(call["x"].shape, work), marks)
    if isinstance(call.geometry, Fractional):
        counts = _fractional_sums(backend, call, ones, read["samples"], record)
    else:
        counts = _sums(backend, call, ones, Fit(call.geometry, call.fit.y, BY_NOTHING), record)
    backend.mark_below(counts, least - 0.5, short := backend.empty(call.fit.y, FLOAT32))
    return short
