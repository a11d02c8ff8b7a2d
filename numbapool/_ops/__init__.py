"""The operations: one file a family, each function defined once for every rank and device.

A definition checks its arguments, allocates its results, and calls primitives. It has no loops
over cells, and compiles unchanged inside `@njit`.
"""

# Importing any family defines them all, so `_dispatch.DEFINITIONS` is always whole.
from . import auxiliary, average, conv, conv_transpose, extreme, lp, patches, unpool

__all__ = ["auxiliary", "average", "conv", "conv_transpose", "extreme", "lp", "patches", "unpool"]
