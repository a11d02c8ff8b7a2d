"""Whole-number division that rounds up."""

from .._jit.compiler import inlined


@inlined
def ceil_div(total: int, part: int) -> int:
    return -(-total // part)


@inlined
def round_up(total: int, part: int) -> int:
    return -(-total // part) * part
