"""Find each window's winner, and move gradients to and from it."""

from typing import Any, NamedTuple

from .._backend import MASK, Array, Call
from .._geometry.arguments import Shape
from .._geometry.dtypes import INT64, floating
from .._geometry.portable import portable
from .._geometry.windows import Window, planes_of
from .operands import check_found, finish, fitting, indices_of, out_parts, result, values_of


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
def found_again(call: Call, x: Any, indices: None, routing: Routing) -> Array:
    array = values_of(call, "x", x)
    return find_indexed(call, array, routing.window, routing.pooled, routing.skipna, True, None)[1]


@portable
def saved(call: Call, x: Any, indices: Any, routing: Routing) -> Array:
    return indices_of(call, indices, routing.pooled)


def winners(call: Call, x: Any, indices: Any, routing: Routing) -> Array:
    return (found_again if indices is None else saved)(call, x, indices, routing)


@portable
def route(call: Call, grad: Any, x: Any, indices: Any, routing: Routing, out: Any) -> Array:
    """Add each window's gradient to its winner."""
    incoming = fitting(call, "grad", grad, routing.pooled)
    grad_x = result(call, out, routing.shape, floating(incoming.dtype))
    if routing.skipna:
        cells = values_of(call, "x", x)
    chosen, check = winners(call, x, indices, routing), routing.check and indices is not None
    bad = call.backend.scatter_add(
        incoming, chosen, grad_x, routing.window, routing.deterministic, check
    )
    check_found(call, bad, chosen, planes_of(routing.window).cells, check)
    if routing.skipna:  # a window of NaN alone has a winner, but that gets no gradient
        call.backend.combine(grad_x, cells, grad_x, MASK)
    return finish(call, grad_x, out)


@portable
def read_winners(
    call: Call, grad_grad: Any, x: Any, indices: Any, routing: Routing, out: Any
) -> Array:
    """The transpose of `route`."""
    incoming, planes = (
        fitting(call, "grad_grad", grad_grad, routing.shape),
        planes_of(routing.window),
    )
    picked = result(call, out, routing.pooled, floating(incoming.dtype))
    if routing.skipna:
        cells = values_of(call, "x", x)
    chosen, check = winners(call, x, indices, routing), routing.check and indices is not None
    bad = call.backend.gather(incoming, chosen, picked, planes, False, check)
    check_found(call, bad, chosen, planes.cells, check)
    if routing.skipna:
        found = call.backend.empty(call.name, routing.pooled, cells.dtype)
        call.backend.gather(cells, chosen, found, planes, False, False)
        call.backend.combine(picked, found, picked, MASK)
    return finish(call, picked, out)
