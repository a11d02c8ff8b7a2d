"""Find each window's winner, and move gradients to and from it."""

from typing import Any, NamedTuple

from .._backend import MASK, Array, Call
from .._geometry.arguments import Shape
from .._geometry.dtypes import INT64, floating
from .._geometry.pieces import Piece, piece_of
from .._geometry.portable import portable
from .._geometry.windows import Planes, Window, planes_of
from .operands import check_found, finish, fitting, indices_of, out_parts, result, values_of
from .piecewise import begin, pieces_of, pooled_shape, restore


class Routing(NamedTuple):
    window: Window
    shape: Shape
    pooled: Shape
    skipna: bool
    deterministic: bool
    check: bool


@portable
def find_values(
    call: Call, x: Array, window: Window, pooled: Shape, skipna: bool, indexed: bool, out: Any
) -> Array:
    y = result(call, out, pooled, x.dtype)
    call.backend.window_extreme(call.backend.dense(x), y, None, window, call.kind, bool(skipna))
    return finish(call, y, out)


@portable
def find_indexed(
    call: Call, x: Array, window: Window, pooled: Shape, skipna: bool, indexed: bool, out: Any
) -> tuple[Array, Array]:
    first, second = out_parts(call, out, (None, None))
    y, indices = result(call, first, pooled, x.dtype), result(call, second, pooled, INT64)
    call.backend.window_extreme(call.backend.dense(x), y, indices, window, call.kind, bool(skipna))
    return finish(call, y, first), finish(call, indices, second)


def find(
    call: Call, x: Array, window: Window, pooled: Shape, skipna: bool, indexed: bool, out: Any
) -> Any:
    return (find_indexed if indexed else find_values)(call, x, window, pooled, skipna, indexed, out)


@portable
def _found_again(call: Call, x: Array, piece: Piece, skipna: bool) -> Array:
    cells = call.backend.section(x, piece.cells)
    return find_indexed(call, cells, piece.window, pooled_shape(piece), skipna, True, None)[1]


@portable
def _route_piece(
    call: Call, grad: Array, x: Array, piece: Piece, routing: Routing, grad_x: Array
) -> None:
    grads = call.backend.section(grad, piece.picks)
    chosen = _found_again(call, x, piece, routing.skipna)
    sums, earlier = begin(call, piece, grad_x)
    call.backend.scatter_add(grads, chosen, sums, piece.window, routing.deterministic, False)
    restore(call, sums, earlier)


@portable
def route_found(
    call: Call, grad: Array, x: Any, indices: None, routing: Routing, grad_x: Array
) -> None:
    cells, pieces = values_of(call, "x", x), pieces_of(call, routing.window)
    for number in range(pieces.total):
        _route_piece(call, grad, cells, piece_of(pieces, number), routing, grad_x)


@portable
def route_saved(
    call: Call, grad: Array, x: Any, indices: Any, routing: Routing, grad_x: Array
) -> None:
    chosen = indices_of(call, indices, routing.pooled)
    bad = call.backend.scatter_add(
        grad, chosen, grad_x, routing.window, routing.deterministic, routing.check
    )
    check_found(call, bad, chosen, planes_of(routing.window).cells, routing.check)


def to_winners(
    call: Call, grad: Array, x: Any, indices: Any, routing: Routing, grad_x: Array
) -> None:
    (route_found if indices is None else route_saved)(call, grad, x, indices, routing, grad_x)


@portable
def route(call: Call, grad: Any, x: Any, indices: Any, routing: Routing, out: Any) -> Array:
    """Add each window's gradient to its winner."""
    incoming = fitting(call, "grad", grad, routing.pooled)
    grad_x = result(call, out, routing.shape, floating(incoming.dtype))
    if routing.skipna:
        cells = values_of(call, "x", x)
        to_winners(call, incoming, cells, indices, routing, grad_x)
        # A window of NaN alone has a winner, but that gets no gradient.
        call.backend.combine(grad_x, cells, grad_x, MASK)
    else:
        to_winners(call, incoming, x, indices, routing, grad_x)
    return finish(call, grad_x, out)


@portable
def _mask_gaps(call: Call, picked: Array, x: Array, chosen: Array, planes: Planes) -> None:
    found = call.backend.empty(call.name, picked.shape, x.dtype)
    call.backend.gather(x, chosen, found, planes, False, False)
    call.backend.combine(picked, found, picked, MASK)


@portable
def read_found(
    call: Call, moves: Array, x: Any, indices: None, routing: Routing, picked: Array
) -> None:
    backend, cells, pieces = call.backend, values_of(call, "x", x), pieces_of(call, routing.window)
    for number in range(pieces.total):
        piece = piece_of(pieces, number)
        chosen, planes = _found_again(call, cells, piece, routing.skipna), planes_of(piece.window)
        part = backend.section(picked, piece.picks)
        backend.gather(backend.section(moves, piece.cells), chosen, part, planes, False, False)
        if routing.skipna:
            _mask_gaps(call, part, backend.section(cells, piece.cells), chosen, planes)


@portable
def _mask_saved_gaps(call: Call, picked: Array, x: Array, chosen: Array, window: Window) -> None:
    """`_mask_gaps` in pieces. Saved indices count in whole planes, so each piece reads those."""
    backend, planes, pieces = call.backend, planes_of(window), pieces_of(call, window)
    size = planes.cells * planes.inner
    for number in range(pieces.total):
        piece = piece_of(pieces, number)
        first, count = piece.picks[0] // max(planes.picks * planes.inner, 1), piece.window.outer
        whole = backend.section(x, (first * size, (first + count) * size))
        part = Planes(count, planes.inner, planes_of(piece.window).picks, planes.cells)
        values, places = backend.section(picked, piece.picks), backend.section(chosen, piece.picks)
        _mask_gaps(call, values, whole, places, part)


@portable
def read_saved(
    call: Call, moves: Array, x: Any, indices: Any, routing: Routing, picked: Array
) -> None:
    chosen, planes = indices_of(call, indices, routing.pooled), planes_of(routing.window)
    if routing.skipna:
        cells = values_of(call, "x", x)
    bad = call.backend.gather(moves, chosen, picked, planes, False, routing.check)
    check_found(call, bad, chosen, planes.cells, routing.check)
    if routing.skipna:
        _mask_saved_gaps(call, picked, cells, chosen, routing.window)


def from_winners(
    call: Call, moves: Array, x: Any, indices: Any, routing: Routing, picked: Array
) -> None:
    (read_found if indices is None else read_saved)(call, moves, x, indices, routing, picked)


@portable
def read_winners(
    call: Call, grad_grad: Any, x: Any, indices: Any, routing: Routing, out: Any
) -> Array:
    """The transpose of `route`."""
    incoming = fitting(call, "grad_grad", grad_grad, routing.shape)
    picked = result(call, out, routing.pooled, floating(incoming.dtype))
    from_winners(call, incoming, x, indices, routing, picked)
    return finish(call, picked, out)
