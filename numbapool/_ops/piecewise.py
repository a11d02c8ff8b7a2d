"""Compute a pooling or its derivative piece by piece, as `_geometry.pieces` cuts it."""

import contextlib
from collections.abc import Iterator
from typing import Any

from .._backend import ADD, COPY, Array, Backend
from .._geometry.pieces import Piece, cut
from .._geometry.windows import Window


@contextlib.contextmanager
def adding(backend: Backend, piece: Piece, grad_x: Array) -> Iterator[Array]:
    """The part of `grad_x` for a piece to overwrite. What earlier ones put there is kept."""
    part = backend.section(grad_x, piece.cells)
    shared = backend.section(part, (0, piece.shared))
    earlier = backend.empty((piece.shared,), grad_x.dtype)
    backend.combine(shared, shared, earlier, COPY)
    yield part
    backend.combine(shared, earlier, shared, ADD)


def pooled_pieces(
    backend: Backend, window: Window, y: Array, *cells: Array
) -> Iterator[tuple[Any, ...]]:
    """For work that holds something for each cell: a piece's window, and its part of each array."""
    for piece in cut(window, backend.piece_elements(), True):
        parts = (backend.section(array, piece.cells) for array in cells)
        yield piece.window, backend.section(y, piece.picks), *parts
