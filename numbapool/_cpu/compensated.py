"""Sums whose accuracy does not depend on their length, of scalars or of vectors."""

from typing import Any

from .._jit.compiler import inlined


@inlined
def two_sum(old: Any, new: Any) -> tuple[Any, Any]:
    """A sum, and what its rounding lost. That is NaN if the sum is not finite."""
    both = old + new
    taken = both - old
    return both, (old - (both - taken)) + (new - taken)


@inlined
def settled(total: float, error: float) -> float:
    return total + error if error == error else total
