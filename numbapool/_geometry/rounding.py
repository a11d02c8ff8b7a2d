"""Division of whole numbers."""

from .._jit.compiler import inlined


@inlined
def ceil_div(total: int, part: int) -> int:
    return -(-total // part)


@inlined
def round_up(total: int, part: int) -> int:
    return -(-total // part) * part


@inlined
def quick_divmod(total: int, part: int) -> tuple[int, int]:
    """For kernels, of a total from 0 to 2**52. In a loop, the reciprocal is worked out once."""
    quotient = int(total * (1.0 / part))
    quotient += int(total - quotient * part >= part) - int(total < quotient * part)
    return quotient, total - quotient * part
