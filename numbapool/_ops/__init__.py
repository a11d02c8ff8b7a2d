"""The operations: one file a family, each function defined once for every rank and device.

A definition checks its arguments, allocates its results, and calls primitives. It has no loops
over cells, and compiles unchanged inside `@njit`.
"""
