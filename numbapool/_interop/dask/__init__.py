"""Dask arrays: the same functions, lazily, with a task for each piece.

Arguments are checked at once, on the whole arrays' shapes. Spatial chunks stay apart if the family
says how, and those of the leading axes always do.
"""

import math
from typing import Any

from ..._cpu.arrays import refuse_mask
from ..._dispatch.means import through_sums
from ..._dispatch.outlines import checked, may_be_masked
from ..._dispatch.routing import call_with, outs_of
from ..._geometry.errors import bad_value
from ..._ops.family import Chunking, Operation, Options, Part
from . import pieces, unpool
from .lazy import Lazy, is_lazy, with_mask

_PARTS = {"x": Part.BACKWARD_INPUT, "weight": Part.BACKWARD_WEIGHT, "bias": Part.BACKWARD_BIAS}


def _cuts_windows(lazy: Lazy) -> bool:
    chunks = lazy.cell_chunks
    return bool(lazy.operation.family.sums and chunks) and any(
        axis.kernel > max(chunks[place]) for place, axis in lazy.call.window_axes.items()
    )


def apply(operation: Operation, arguments: Options) -> Any:
    if outs_of(arguments):
        bad_value(operation.name, "out cannot be used with Dask arrays")
    for name in operation.arrays:
        if is_lazy(array := arguments[name]) and math.isnan(array.size):
            bad_value(
                operation.name, "{} has chunks of unknown size: call compute_chunk_sizes", name
            )
        if is_lazy(array) and hasattr(array._meta, "mask") and not may_be_masked(name, arguments):
            refuse_mask(operation.name, name)
    lazy = Lazy(checked(operation, arguments), arguments)
    names, known = operation.results(lazy.settings), lazy.settings | lazy.planes | lazy.arrays
    if operation.part is Part.BACKWARD and len(names) > 1:
        return tuple(
            result and call_with(operation.relative(_PARTS[name]), known)
            for name, result in zip(names, lazy.call.results, strict=True)
        )
    if _cuts_windows(lazy):
        y, counts = through_sums(lazy.call, known, call_with)
        return with_mask(lazy, y, counts == 0) if lazy.may_be_masked else y
    if operation.family.chunking is Chunking.SCATTERED:
        return unpool.apply(lazy)
    return pieces.apply(lazy)
