"""Private operations that the derivative rules need of every kind of array."""

from collections.abc import Callable
from typing import Any

from .._backend import ADD, COPY, Array, Backend
from .._geometry.arguments import Shape
from .._geometry.dtypes import dtype_named
from .._geometry.shapes import Frame
from .._geometry.windows import Planes
from .call import Call
from .family import Family, Fit, Linearity, Member, Part, Role, reading


def _settle_total(frame: Frame, x: Shape, dtype: str, other: Shape | None = None) -> Fit:
    return Fit(None, x)


def _total(backend: Backend, call: Call, y: Array, x: Array, other: Array | None = None) -> None:
    backend.combine(x, x if other is None else other, y, COPY if other is None else ADD)


def _settle_zeros(frame: Frame, x: Shape, shape: Shape, dtype: str) -> Fit:
    """`x` only says which kind of array, and where."""
    return Fit(None, shape)


def _zeros(backend: Backend, call: Call, y: Array) -> None:
    backend.channel_fill(None, y, Planes(1, 1, 0, 1))


def _family(name: str, settle: Callable[..., Fit], member: Member, **fields: Any) -> Family:
    members, dtype = {Part.FORWARD: member}, lambda given: dtype_named(given["dtype"])
    return Family(name, settle, members, dtype, ranks=(0,), **fields)


FAMILIES = [
    _family(
        "total",
        _settle_total,
        Member(_total, reading("x")),
        linearity=Linearity.SUM,
        arrays=dict.fromkeys(("x", "other"), Role.INPUT),
    ),
    _family("zeros", _settle_zeros, Member(_zeros), linearity=Linearity.CONSTANT),
]
TOTAL, ZERO_FILL = (family.operations[Part.FORWARD, 0] for family in FAMILIES)
