"""Compute a pooling's gradient piece by piece, as `_geometry.pieces` cuts it."""

from .._backend import ADD, COPY, Array, Call
from .._geometry.pieces import Piece, Pieces, cut
from .._geometry.portable import portable
from .._geometry.windows import Window


@portable
def pieces_of(call: Call, window: Window) -> Pieces:
    return cut(window, call.backend.piece_elements())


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
