"""Compute a pooling or its derivative piece by piece, as `_geometry.pieces` cuts it."""

from collections.abc import Callable

from .._backend import ADD, COPY, Array, Call
from .._geometry.arguments import Shape
from .._geometry.dtypes import floating
from .._geometry.pieces import Piece, Pieces, cut, piece_of
from .._geometry.portable import portable
from .._geometry.windows import Window
from .operands import values_of


@portable
def pieces_of(call: Call, window: Window) -> Pieces:
    """For work that holds something for each window."""
    return cut(window, call.backend.piece_elements(), False)


@portable
def small_pieces_of(call: Call, window: Window) -> Pieces:
    """For work that holds something for each cell too."""
    return cut(window, call.backend.piece_elements(), True)


@portable
def pooled_shape(piece: Piece) -> tuple[int]:
    return (piece.picks[1] - piece.picks[0],)


@portable
def begin(call: Call, piece: Piece, grad_x: Array) -> tuple[Array, Array]:
    """The part of `grad_x` that a piece overwrites, and a copy of what earlier pieces put there."""
    part = call.backend.section(grad_x, piece.cells)
    earlier = call.backend.empty(call.name, (piece.shared,), grad_x.dtype)
    if piece.shared:
        shared = call.backend.section(part, (0, piece.shared))
        call.backend.combine(shared, shared, earlier, COPY)
    return part, earlier


@portable
def restore(call: Call, part: Array, earlier: Array) -> None:
    """Add back what `begin` copied."""
    if earlier.size:
        shared = call.backend.section(part, (0, earlier.size))
        call.backend.combine(shared, earlier, shared, ADD)


def pool_tangents(
    call: Call, pool: Callable[..., None], fit: tuple[Window, Shape], x: Array, *tangents: Array
) -> Array:
    """The pooled array that `pool(fit, out, x, *tangents)` writes for each small piece."""
    backend, pieces = call.backend, small_pieces_of(call, fit[0])
    arrays = [values_of(call, "x", x), *(values_of(call, "tangent", t) for t in tangents)]
    pooled = backend.empty(call.name, fit[1], floating(arrays[1].dtype))
    for number in range(pieces.total):
        piece = piece_of(pieces, number)
        parts = (backend.section(array, piece.cells) for array in arrays)
        pool((piece.window, pooled_shape(piece)), backend.section(pooled, piece.picks), *parts)
    return pooled
