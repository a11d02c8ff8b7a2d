"""An adaptive average whose windows are larger than a piece: sums and counts, and then a quotient.

The arrays are NumPy's or Dask's.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .._geometry.axes import cells_in, shrinking_of
from .._geometry.dtypes import FLOAT16, precise
from .._ops.average import MEAN
from .._ops.call import Call
from .._ops.family import Options, Part
from .._ops.gaps import has_gaps
from .._ops.sums import shrink_for


def _window_sizes(call: Call) -> Any:
    sizes = np.ones(())
    for place, axis in call.window_axes.items():
        lengths = [cells_in(axis, window)[1] for window in range(axis.windows)]
        sizes = sizes * np.reshape(lengths, (-1, *[1] * (len(call.fit.y) - 1 - place)))
    return np.broadcast_to(sizes, call.fit.y)


def through_sums(
    call: Call, known: Options, call_with: Callable[..., Any], out: Any = None
) -> tuple[Any, Any]:
    """The result, and each window's number of cells. Only a gradient goes into `out`."""
    operation, dtype = call.operation, call.result.dtype
    family: Any = operation.family.sums
    forward, own = (
        functools.partial(call_with, family.operations[part, operation.rank])
        for part in (Part.FORWARD, operation.part)
    )
    counts = forward(known | {"counts": True}) if has_gaps(known) else _window_sizes(call)
    # Only arithmetic: under its query planning, Dask has no `np.where`.
    counts = counts * (counts >= (known["min_count"] or 0))
    is_hollow = counts == 0
    divisors = (counts + is_hollow) * np.inf**is_hollow  # infinite there, or else the counts
    if operation.part is Part.BACKWARD:
        shares = (known["grad"] / divisors).astype(dtype)
        return own(known | {"grad": shares, "out": out}), counts
    if operation.part is Part.FORWARD:
        shrink = shrink_for(call["x"].dtype, call.geometry)
        sums = own(known | {"shrink": shrink})
        given = {"x": sums, "counts": counts / shrink, "dtype": dtype, "hollow": call.nodata}
        return call_with(MEAN, given), counts
    shrink = shrinking_of(call.geometry.axes) if dtype != FLOAT16 else 1
    moves = known["grad_grad"].astype(precise(dtype), copy=False)  # a sum of halves may overflow
    sums = own(known | {"grad_grad": moves, "shrink": shrink})
    return (sums / (divisors / shrink)).astype(dtype), counts
