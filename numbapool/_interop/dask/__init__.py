"""Dask arrays: the same functions, lazily and block by block.

Arguments are checked at once, on the whole arrays' shapes. A forward function keeps spatial chunks
apart if its family says how; everything else keeps those of the leading axes.
"""

import math
from typing import Any

from ..._cpu.arrays import refuse_mask
from ..._dispatch.outlines import checked
from ..._dispatch.routing import outs_of
from ..._geometry.errors import bad_value
from ..._ops.family import Chunking, Operation, Options, Part
from . import halos, leading, unpool
from .blocks import Lazy, is_lazy

_CUTS = {Chunking.SLIDING: halos, Chunking.ADAPTIVE: halos, Chunking.SCATTERED: unpool}


def apply(operation: Operation, arguments: Options) -> Any:
    if outs_of(arguments):
        bad_value(operation.name, "out cannot be used with Dask arrays")
    for name in operation.arrays:
        if is_lazy(array := arguments[name]) and math.isnan(array.size):
            bad_value(
                operation.name, "{} has chunks of unknown size: call compute_chunk_sizes", name
            )
        if is_lazy(array) and hasattr(array._meta, "mask"):
            refuse_mask(operation.name, name)
    chunking = operation.family.chunking if operation.part is Part.FORWARD else Chunking.NONE
    module: Any = _CUTS.get(chunking, leading)
    return module.apply(Lazy(checked(operation, arguments), arguments))
