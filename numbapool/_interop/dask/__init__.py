"""Dask arrays: the same functions, lazily and block by block.

Arguments are checked at once, on the whole arrays' shapes. Forward pooling, unpooling and
convolution keep spatial chunks apart; everything else keeps those of the leading axes.
"""

import math
from typing import Any

from ..._dispatch import DEFINITIONS, Options, Public, outs_of
from ..._geometry.errors import bad_value
from ..._ops.shapes_only import bind, result_outlines
from ..roles import is_public
from . import halos, leading, unpool
from .blocks import Lazy, is_lazy


def apply(function: Public, args: tuple[Any, ...], options: Options) -> Any:
    if outs_of(options):
        bad_value(function.__name__, "out cannot be used with Dask arrays")
    arguments, pattern = bind(function, args, options), DEFINITIONS[function].pattern
    for name, value in arguments.items():
        if is_lazy(value) and math.isnan(value.size):
            bad_value(
                function.__name__, "{} has chunks of unknown size: call compute_chunk_sizes", name
            )
    if not is_public(function):
        return leading.auxiliary(function, arguments)
    call = Lazy(function, arguments, result_outlines(function, arguments))
    if pattern == "max_unpoolNd":
        return unpool.apply(call)
    if pattern == "convNd" or pattern.endswith("poolNd"):
        return halos.apply(call)
    return leading.apply(call)
