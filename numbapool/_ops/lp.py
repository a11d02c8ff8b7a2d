"""Lp pooling, and the pieces of its first and second derivatives.

With `r = abs(x) / norm`, a window's Jacobian is `J = sign(x) * r ** (p - 1)`, and its Hessian is
`(p - 1) / norm * (diag(r ** (p - 2)) - J' J)`. For `p = inf` it is max pooling of `abs(x)`.
"""

import math

from .._backend import ADD, DIVIDE, KEEP_NAN, MAGNITUDE, MULTIPLY, SIGN, SUBTRACT, Array, Backend
from .._geometry.arguments import Ints, Padding, PoolingMode, Shape, number
from .._geometry.dtypes import FLOAT64, INT64, Dtype, floating, joint
from .._geometry.errors import bad_value
from .._geometry.pieces import cut
from .._geometry.shapes import Frame
from .._geometry.windows import BY_NOTHING, Planes, Window, pooling
from .call import Call
from .family import Chunking, Family, Fit, Linearity, Member, Options, Part, reading
from .piecewise import adding, pooled_pieces


def _settle(
    frame: Frame,
    x: Shape,
    norm_type: float,
    kernel_size: Ints,
    stride: Ints | None = None,
    ceil_mode: bool = False,
    *,
    padding: Padding = 0,
    dilation: Ints = 1,
    padding_mode: PoolingMode = None,
) -> Fit:
    power = number(frame.name, "norm_type", norm_type)
    if not power > 0:
        bad_value(frame.name, "norm_type must be above 0, got {}", norm_type)
    window = kernel_size, stride, padding, dilation, ceil_mode, padding_mode
    return Fit(*pooling(frame, x, *window), power)


def _is_straight(given: Options) -> bool:
    return given["norm_type"] in (1, math.inf)


def _norms(
    backend: Backend, x: Array, pooled: Array, window: Window, power: float, dtype: Dtype
) -> Array:
    norms = backend.empty(pooled.shape, backend.lp_dtype(joint(x.dtype, dtype), power))
    backend.lp_norm(x, norms, window, power)
    return norms


def _greatest(backend: Backend, x: Array, pooled: Array, window: Window) -> Array:
    sizes, indices = (backend.empty(pooled.shape, dtype) for dtype in (floating(x.dtype), INT64))
    backend.window_extreme(x, sizes, indices, window, MAGNITUDE, False)
    return indices


def _forward(backend: Backend, call: Call, y: Array, x: Array) -> None:
    if call.setting == math.inf:
        backend.window_extreme(x, y, None, call.geometry, MAGNITUDE, False)
        return
    for window, norms, cells in pooled_pieces(backend, call.geometry, y, x):
        backend.lp_norm(cells, norms, window, call.setting)


def _backward(backend: Backend, call: Call, grad_x: Array, grad: Array, x: Array) -> None:
    pieces = cut(call.geometry, backend.piece_elements(), True)
    for piece, sums in adding(backend, pieces, grad_x):
        grads, cells = backend.section(grad, piece.picks), backend.section(x, piece.cells)
        window, power = piece.window, call.setting
        if power == math.inf:
            indices = _greatest(backend, cells, grads, window)
            backend.scatter_add(grads, indices, sums, window, call["deterministic"], None)
            backend.combine(sums, cells, sums, SIGN)
        else:
            norms = _norms(backend, cells, grads, window, power, sums.dtype)
            backend.lp_spread(cells, norms, grads, sums, window, power - 1, 1.0, True)


def _tangent(backend: Backend, call: Call, y: Array, grad_grad: Array, x: Array) -> None:
    """`J @ grad_grad`"""
    for window, out, cells, moves in pooled_pieces(backend, call.geometry, y, x, grad_grad):
        if call.setting == math.inf:
            signed = backend.empty(moves.shape, out.dtype)
            backend.combine(moves, cells, signed, SIGN)
            backend.gather(
                signed, _greatest(backend, cells, out, window), out, window.planes, False, None
            )
        else:
            norms = _norms(backend, cells, out, window, call.setting, out.dtype)
            backend.lp_slope(cells, norms, moves, out, window, call.setting)


def _curvature(
    backend: Backend, call: Call, bent: Array, grad_grad: Array, grad: Array, x: Array
) -> None:
    """The sum over the windows of `grad * Hessian @ grad_grad`."""
    if _is_straight(call.given):
        backend.channel_fill(None, bent, Planes(1, 1, 0, 1))
        return
    pieces = cut(call.geometry, backend.piece_elements(), True)
    for piece, sums in adding(backend, pieces, bent):
        moves, cells = backend.section(grad_grad, piece.cells), backend.section(x, piece.cells)
        grads, window, power = backend.section(grad, piece.picks), piece.window, call.setting
        norms = _norms(backend, cells, grads, window, power, FLOAT64)
        scaled, slopes = (backend.empty(norms.shape, FLOAT64) for _ in range(2))
        backend.combine(grads, norms, scaled, DIVIDE)
        backend.lp_slope(cells, norms, moves, slopes, window, power)
        backend.combine(scaled, slopes, slopes, MULTIPLY)
        outer, diagonal = (backend.empty(cells.shape, FLOAT64) for _ in range(2))
        backend.lp_spread(cells, norms, slopes, outer, window, power - 1, 1 - power, True)
        backend.lp_spread(cells, norms, scaled, diagonal, window, power - 2, power - 1, False)
        backend.combine(diagonal, moves, diagonal, MULTIPLY)
        backend.combine(diagonal, outer, sums, ADD)


def _form(backend: Backend, call: Call, y: Array, grad_grad: Array, other: Array, x: Array) -> None:
    """Each window's `grad_grad' @ Hessian @ other`."""
    if _is_straight(call.given):
        backend.channel_fill(None, y, Planes(1, 1, 0, 1))
        return
    power, pieces = call.setting, pooled_pieces(backend, call.geometry, y, x, grad_grad, other)
    for window, out, cells, first, second in pieces:
        norms = _norms(backend, cells, out, window, power, FLOAT64)
        outer, diagonal = (backend.empty(out.shape, FLOAT64) for _ in range(2))
        backend.lp_slope(cells, norms, first, outer, window, power)
        backend.lp_slope(cells, norms, second, diagonal, window, power)
        backend.combine(outer, diagonal, outer, MULTIPLY)
        products = backend.empty(cells.shape, FLOAT64)
        backend.combine(first, second, products, MULTIPLY)
        if power == 2:  # zero cells count too
            backend.window_sum(products, diagonal, window, BY_NOTHING, KEEP_NAN)
        else:
            backend.combine(products, cells, products, SIGN)
            backend.lp_slope(cells, norms, products, diagonal, window, power - 1)
        backend.combine(diagonal, outer, diagonal, SUBTRACT)
        backend.combine(diagonal, norms, diagonal, DIVIDE)
        backend.combine(diagonal, norms, diagonal, SIGN)  # 0 for a zero norm
        backend.channel_fill(backend.scalar(power - 1, FLOAT64), outer, Planes(1, out.size, 0, 1))
        backend.combine(diagonal, outer, out, MULTIPLY)


_FORWARD = """The norm of each $rank window, `sum(abs(x) ** p) ** (1 / p)`, without overflow.

>>> $f(np.array([3.0, -4.0])$lift, 2, $two).ravel().tolist()
[5.0]
"""
_BACKWARD = """The gradient of `$f` for `x`. It is 0 at a zero cell.

>>> x, grad = np.array([3.0, -4.0])$lift, np.array([10.0])$lift
>>> ${f}_backward(grad, x, 2, $two).ravel().tolist()
[6.0, -8.0]
"""
_MEMBERS = {
    Part.FORWARD: Member(_forward, reading("x"), _FORWARD, is_separable=True),
    Part.BACKWARD: Member(_backward, reading("x"), _BACKWARD),
    Part.TANGENT: Member(_tangent, reading("x")),
    Part.CURVATURE: Member(_curvature, reading("x")),
    Part.FORM: Member(_form, reading("x")),
}

FAMILIES = [
    Family(
        "lp_pool",
        _settle,
        _MEMBERS,
        lambda given: floating(given["x"].dtype),
        linearity=Linearity.CURVED,
        is_straight=_is_straight,
        chunking=Chunking.SLIDING,
        words={"y": "Each window's norm"},
    )
]
