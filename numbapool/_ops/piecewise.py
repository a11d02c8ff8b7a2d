"""Compute a pooling's gradient piece by piece, as `_geometry.pieces` cuts it."""

from .._backend import COPY, Array, Call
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
def begin(call: Call, piece: Piece, grad_x: Array) -> Array:
    """The array that a piece's gradient is computed in."""
    if piece.cells == piece.owned:
        return call.backend.section(grad_x, piece.cells)
    return call.backend.empty(call.name, (piece.cells[1] - piece.cells[0],), grad_x.dtype)


@portable
def keep(call: Call, piece: Piece, computed: Array, grad_x: Array) -> None:
    """Move the owned cells of what `begin` gave to their place."""
    if piece.cells != piece.owned:
        start = piece.cells[0]
        owned = call.backend.section(computed, (piece.owned[0] - start, piece.owned[1] - start))
        call.backend.combine(owned, owned, call.backend.section(grad_x, piece.owned), COPY)
