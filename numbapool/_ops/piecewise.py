"""Compute a pooling or its derivative piece by piece, as `_geometry.pieces` cuts it."""

from collections.abc import Iterable, Iterator
from typing import Any

from .._backend import ADD, COPY, Array, Backend
from .._geometry.dtypes import FLOAT32, is_half, precise
from .._geometry.pieces import Piece, cut
from .._geometry.windows import Window


def adding(
    backend: Backend, pieces: Iterable[Piece], grad_x: Array
) -> Iterator[tuple[Piece, Array]]:
    """Each piece, and an array for it to overwrite, which is then added to its part of `grad_x`.

    Where pieces share cells, their sums are held in float32 at least.
    """
    pieces = [*pieces]
    sums: Array = None
    is_wider = is_half(grad_x.dtype) and any(piece.shared for piece in pieces)
    for piece in pieces:
        part, earlier = backend.section(grad_x, piece.cells), None
        if piece.shared:
            earlier = backend.empty((piece.shared,), precise(grad_x.dtype))
            tail = backend.section(sums, (sums.size - piece.shared, sums.size))
            backend.combine(tail, tail, earlier, COPY)
        sums = backend.empty(part.shape, FLOAT32) if is_wider else part
        yield piece, sums
        if earlier:
            shared = backend.section(sums, (0, piece.shared))
            backend.combine(shared, earlier, shared, ADD)
        if is_wider:
            backend.combine(sums, sums, part, COPY)


def pooled_pieces(
    backend: Backend, window: Window, y: Array, *cells: Array
) -> Iterator[tuple[Any, ...]]:
    """For work that holds something for each cell: a piece's window, and its part of each array."""
    for piece in cut(window, backend.piece_elements(), True):
        parts = (backend.section(array, piece.cells) for array in cells)
        yield piece.window, backend.section(y, piece.picks), *parts
