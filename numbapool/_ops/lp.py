"""Lp pooling, and the pieces of its first and second derivatives.

With `r = abs(x) / norm`, a window's Jacobian is `J = sign(x) * r ** (p - 1)`, and its Hessian is
`(p - 1) / norm * (diag(r ** (p - 2)) - J' J)`. For `p = inf` it is max pooling of `abs(x)`.
"""

import functools
import math

from .._backend import ADD, DIVIDE, KEEP_NAN, MAGNITUDE, MULTIPLY, SIGN, SUBTRACT, Array, Backend
from .._geometry.arguments import Ints, Padding, PoolingMode, Shape, number
from .._geometry.dtypes import FLOAT64, INT64, Dtype, floating, joint
from .._geometry.errors import bad_value
from .._geometry.shapes import Frame
from .._geometry.windows import BY_NOTHING, Planes, Window, pooling
from .call import Call
from .family import Chunking, Family, Fit, Holds, Linearity, Member, Options, Part, reading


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


def _norms(backend: Backend, call: Call, x: Array, pooled: Array, dtype: Dtype) -> Array:
    norms = backend.empty(pooled.shape, backend.lp_dtype(joint(x.dtype, dtype), call.setting))
    backend.lp_norm(x, norms, call.geometry, call.setting)
    return norms


def _greatest(backend: Backend, x: Array, pooled: Array, window: Window) -> Array:
    sizes, indices = (backend.empty(pooled.shape, dtype) for dtype in (floating(x.dtype), INT64))
    backend.window_extreme(x, sizes, indices, window, MAGNITUDE, False)
    return indices


def _forward(backend: Backend, call: Call, y: Array, x: Array) -> None:
    if call.setting == math.inf:
        backend.window_extreme(x, y, None, call.geometry, MAGNITUDE, False)
    else:
        backend.lp_norm(x, y, call.geometry, call.setting)


def _backward(backend: Backend, call: Call, grad_x: Array, grad: Array, x: Array) -> None:
    window, power = call.geometry, call.setting
    if power == math.inf:
        indices = _greatest(backend, x, grad, window)
        backend.scatter_add(grad, indices, grad_x, window, call["deterministic"], None)
        backend.combine(grad_x, x, grad_x, SIGN)
    else:
        norms = _norms(backend, call, x, grad, grad_x.dtype)
        backend.lp_spread(x, norms, grad, grad_x, window, power - 1, 1.0, True)


def _tangent(backend: Backend, call: Call, y: Array, grad_grad: Array, x: Array) -> None:
    """`J @ grad_grad`"""
    window, power = call.geometry, call.setting
    if power == math.inf:
        backend.combine(grad_grad, x, signed := backend.empty(x.shape, y.dtype), SIGN)
        backend.gather(signed, _greatest(backend, x, y, window), y, window.planes, False, None)
    else:
        backend.lp_slope(x, _norms(backend, call, x, y, y.dtype), grad_grad, y, window, power)


def _curvature(
    backend: Backend, call: Call, bent: Array, grad_grad: Array, grad: Array, x: Array
) -> None:
    """The sum over the windows of `grad * Hessian @ grad_grad`."""
    if _is_straight(call.given):
        backend.channel_fill(None, bent, Planes(1, 1, 0, 1))
        return
    window, power, norms = call.geometry, call.setting, _norms(backend, call, x, grad, FLOAT64)
    scaled, slopes = (backend.empty(norms.shape, FLOAT64) for _ in range(2))
    backend.combine(grad, norms, scaled, DIVIDE)
    backend.lp_slope(x, norms, grad_grad, slopes, window, power)
    backend.combine(scaled, slopes, slopes, MULTIPLY)
    outer, diagonal = (backend.empty(x.shape, FLOAT64) for _ in range(2))
    backend.lp_spread(x, norms, slopes, outer, window, power - 1, 1 - power, True)
    backend.lp_spread(x, norms, scaled, diagonal, window, power - 2, power - 1, False)
    backend.combine(diagonal, grad_grad, diagonal, MULTIPLY)
    backend.combine(diagonal, outer, bent, ADD)


def _form(backend: Backend, call: Call, y: Array, grad_grad: Array, other: Array, x: Array) -> None:
    """Each window's `grad_grad' @ Hessian @ other`."""
    if _is_straight(call.given):
        backend.channel_fill(None, y, Planes(1, 1, 0, 1))
        return
    window, power, norms = call.geometry, call.setting, _norms(backend, call, x, y, FLOAT64)
    outer, diagonal = (backend.empty(y.shape, FLOAT64) for _ in range(2))
    backend.lp_slope(x, norms, grad_grad, outer, window, power)
    backend.lp_slope(x, norms, other, diagonal, window, power)
    backend.combine(outer, diagonal, outer, MULTIPLY)
    backend.combine(grad_grad, other, products := backend.empty(x.shape, FLOAT64), MULTIPLY)
    if power == 2:  # zero cells count too
        backend.window_sum(products, diagonal, window, BY_NOTHING, KEEP_NAN)
    else:
        backend.combine(products, x, products, SIGN)
        backend.lp_slope(x, norms, products, diagonal, window, power - 1)
    backend.combine(diagonal, outer, diagonal, SUBTRACT)
    backend.combine(diagonal, norms, diagonal, DIVIDE)
    backend.combine(diagonal, norms, diagonal, SIGN)  # 0 for a zero norm
    backend.channel_fill(backend.scalar(power - 1, FLOAT64), outer, Planes(1, y.size, 0, 1))
    backend.combine(diagonal, outer, y, MULTIPLY)


_FORWARD = "The norm of each $rank window, `sum(abs(x) ** p) ** (1 / p)`, without overflow."
_BACKWARD = "The gradient of `$f` for `x`. It is 0 at a zero cell."
_member = functools.partial(Member, reads=reading("x"), holds=lambda given: Holds.CELLS)
_MEMBERS = {
    Part.FORWARD: _member(_forward, doc=_FORWARD, is_separable=True),
    Part.BACKWARD: _member(_backward, doc=_BACKWARD),
    Part.TANGENT: _member(_tangent),
    Part.CURVATURE: _member(_curvature),
    Part.FORM: _member(_form),
}

FAMILIES = [
    Family(
        "lp_pool",
        _settle,
        _MEMBERS,
        lambda given: floating(given["x"].dtype),
        linearity=Linearity.CURVED,
        is_straight=_is_straight,
        chunking=Chunking.WINDOWS,
        words={"y": "Each window's norm"},
    )
]
