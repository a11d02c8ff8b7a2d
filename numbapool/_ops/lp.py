"""Lp pooling, and the pieces of its first and second derivatives.

With `r = abs(x) / norm`, a window's Jacobian is `J = sign(x) * r ** (p - 1)`, and its Hessian is
`(p - 1) / norm * (diag(r ** (p - 2)) - J' J)`. For `p = inf` it is max pooling of `abs(x)`.
"""

import math
from typing import Any

from .._backend import ADD, DIVIDE, KEEP_NAN, MAGNITUDE, MULTIPLY, SIGN, SUBTRACT, Array, Call
from .._geometry.arguments import Ints, Padding, Shape, number
from .._geometry.dtypes import FLOAT64, INT64, Dtype, floating, joint
from .._geometry.errors import bad_value
from .._geometry.pieces import Piece, piece_of
from .._geometry.portable import portable
from .._geometry.windows import BY_NOTHING, Planes, Window, planes_of, pooling
from .define import ranks
from .operands import finish, fitting, result, shape_of, values_of
from .piecewise import begin, pool_tangents, pooled_shape, restore, small_pieces_of


@portable
def power_of(name: str, norm_type: Any) -> float:
    power = number(name, "norm_type", norm_type)
    if not power > 0:
        bad_value(name, "norm_type must be above 0, got {}", norm_type)
    return power


@portable
def _norms(call: Call, x: Array, fit: tuple[Window, Shape], power: float, dtype: Dtype) -> Array:
    norms = call.backend.empty(
        call.name, fit[1], call.backend.lp_dtype(joint(x.dtype, dtype), power)
    )
    call.backend.lp_norm(x, norms, fit[0], power)
    return norms


@portable
def _greatest(call: Call, x: Array, fit: tuple[Window, Shape]) -> Array:
    sizes = call.backend.empty(call.name, fit[1], floating(x.dtype))
    indices = call.backend.empty(call.name, fit[1], INT64)
    call.backend.window_extreme(x, sizes, indices, fit[0], MAGNITUDE, False)
    return indices


def _lp_pool(
    call: Call,
    x: Array,
    norm_type: float,
    kernel_size: Ints,
    stride: Ints | None = None,
    ceil_mode: bool = False,
    *,
    padding: Padding = 0,
    dilation: Ints = 1,
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Array:
    """The norm of each $rank window, `sum(abs(x) ** p) ** (1 / p)`, without overflow.

    >>> lp_pool$Nd(np.array([3.0, -4.0])$lift, 2, $two).ravel().tolist()
    [5.0]
    """
    array, power = call.backend.accept(call.name, "x", x), power_of(call.name, norm_type)
    options = kernel_size, stride, padding, dilation, ceil_mode
    window, pooled = pooling(call.name, call.rank, array.shape, channels_last, *options)
    y = result(call, out, pooled, floating(array.dtype))
    backend, cells = call.backend, call.backend.dense(array)
    if power == math.inf:
        backend.window_extreme(cells, y, None, window, MAGNITUDE, False)
        return finish(call, y, out)
    pieces = small_pieces_of(call, window)
    for place in range(pieces.total):
        piece = piece_of(pieces, place)
        values, norms = backend.section(cells, piece.cells), backend.section(y, piece.picks)
        backend.lp_norm(values, norms, piece.window, power)
    return finish(call, y, out)


def _backward(
    call: Call,
    grad: Array,
    x: Array,
    norm_type: float,
    kernel_size: Ints,
    stride: Ints | None = None,
    ceil_mode: bool = False,
    *,
    padding: Padding = 0,
    dilation: Ints = 1,
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Array:
    """The gradient of `lp_pool$Nd` for `x`. It is 0 at a zero cell.

    >>> x, grad = np.array([3.0, -4.0])$lift, np.array([10.0])$lift
    >>> lp_pool${Nd}_backward(grad, x, 2, $two).ravel().tolist()
    [6.0, -8.0]
    """
    shape, power = shape_of(call, "x", x), power_of(call.name, norm_type)
    options = kernel_size, stride, padding, dilation, ceil_mode
    fit = pooling(call.name, call.rank, shape, channels_last, *options)
    incoming, cells = fitting(call, "grad", grad, fit[1]), values_of(call, "x", x)
    grad_x = result(call, out, shape, floating(incoming.dtype))
    backend, pieces = call.backend, small_pieces_of(call, fit[0])
    for place in range(pieces.total):
        piece = piece_of(pieces, place)
        grads, values = backend.section(incoming, piece.picks), backend.section(cells, piece.cells)
        (sums, earlier), part = begin(call, piece, grad_x), (piece.window, pooled_shape(piece))
        if power == math.inf:
            backend.scatter_add(
                grads, _greatest(call, values, part), sums, piece.window, deterministic, False
            )
            backend.combine(sums, values, sums, SIGN)
        else:
            norms = _norms(call, values, part, power, sums.dtype)
            backend.lp_spread(values, norms, grads, sums, piece.window, power - 1, 1.0, True)
        restore(call, sums, earlier)
    return finish(call, grad_x, out)


def slope(call: Call, tangent: Array, x: Array, fit: tuple[Window, Shape], power: float) -> Array:
    """`J @ tangent`: the transpose of the backward function."""
    backend = call.backend

    def pool(part: tuple[Window, Shape], out: Array, cells: Array, moves: Array) -> None:
        if power == math.inf:
            signed, planes = backend.empty(call.name, moves.shape, out.dtype), planes_of(part[0])
            backend.combine(moves, cells, signed, SIGN)
            backend.gather(signed, _greatest(call, cells, part), out, planes, False, False)
        else:
            norms = _norms(call, cells, part, power, out.dtype)
            backend.lp_slope(cells, norms, moves, out, part[0], power)

    return pool_tangents(call, pool, fit, x, tangent)


def curvature(
    call: Call, tangent: Array, grad: Array, x: Array, fit: tuple[Window, Shape], power: float
) -> Array:
    """The sum over the windows of `grad * Hessian @ tangent`, for a finite power."""
    backend, pieces = call.backend, small_pieces_of(call, fit[0])
    arrays = values_of(call, "tangent", tangent), values_of(call, "x", x)
    grads = values_of(call, "grad", grad)
    bent = backend.empty(call.name, arrays[1].shape, floating(arrays[0].dtype))

    def add(piece: Piece) -> None:
        moves, cells = (backend.section(array, piece.cells) for array in arrays)
        norms = _norms(call, cells, (piece.window, pooled_shape(piece)), power, FLOAT64)
        scaled, slopes = (backend.empty(call.name, norms.shape, FLOAT64) for _ in range(2))
        backend.combine(backend.section(grads, piece.picks), norms, scaled, DIVIDE)
        backend.lp_slope(cells, norms, moves, slopes, piece.window, power)
        backend.combine(scaled, slopes, slopes, MULTIPLY)
        outer = backend.empty(call.name, cells.shape, FLOAT64)
        backend.lp_spread(cells, norms, slopes, outer, piece.window, power - 1, 1 - power, True)
        diagonal = backend.empty(call.name, cells.shape, FLOAT64)
        backend.lp_spread(cells, norms, scaled, diagonal, piece.window, power - 2, power - 1, False)
        backend.combine(diagonal, moves, diagonal, MULTIPLY)
        sums, earlier = begin(call, piece, bent)
        backend.combine(diagonal, outer, sums, ADD)
        restore(call, sums, earlier)

    for place in range(pieces.total):
        add(piece_of(pieces, place))
    return bent


def form(
    call: Call, tangent: Array, other: Array, x: Array, fit: tuple[Window, Shape], power: float
) -> Array:
    """Each window's `tangent' @ Hessian @ other`, for a finite power."""
    backend = call.backend

    def pool(
        part: tuple[Window, Shape], out: Array, cells: Array, first: Array, second: Array
    ) -> None:
        window, norms = part[0], _norms(call, cells, part, power, FLOAT64)
        outer, diagonal = (backend.empty(call.name, part[1], FLOAT64) for _ in range(2))
        backend.lp_slope(cells, norms, first, outer, window, power)
        backend.lp_slope(cells, norms, second, diagonal, window, power)
        backend.combine(outer, diagonal, outer, MULTIPLY)
        products = backend.empty(call.name, cells.shape, FLOAT64)
        backend.combine(first, second, products, MULTIPLY)
        if power == 2:  # zero cells count too
            backend.window_sum(products, diagonal, window, BY_NOTHING, KEEP_NAN)
        else:
            backend.combine(products, cells, products, SIGN)
            backend.lp_slope(cells, norms, products, diagonal, window, power - 1)
        backend.combine(diagonal, outer, diagonal, SUBTRACT)
        backend.combine(diagonal, norms, diagonal, DIVIDE)
        backend.combine(diagonal, norms, diagonal, SIGN)  # 0 for a zero norm
        backend.channel_fill(backend.scalar(power - 1), outer, Planes(1, out.size, 0, 1))
        backend.combine(diagonal, outer, out, MULTIPLY)

    return pool_tangents(call, pool, fit, x, tangent, other)


lp_pool1d, lp_pool2d, lp_pool3d = ranks("lp_poolNd", _lp_pool)
lp_pool1d_backward, lp_pool2d_backward, lp_pool3d_backward = ranks("lp_poolNd_backward", _backward)
