"""`unfold` and `fold`, which are each other's gradients."""

from typing import Any

from .._backend import Array, Call
from .._geometry.arguments import Ints, Padding
from .._geometry.dtypes import floating, widened
from .._geometry.patches import folding, unfolding
from .define import ranks
from .operands import finish, fitting, result, shape_of


def _unfold(
    call: Call,
    x: Array,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Padding = 0,
    stride: Ints = 1,
    *,
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Array:
    """Each $rank window's taps as a column: `(..., C * taps, windows)`.

    `x` needs a channel axis. With `channels_last` the result's last two axes are swapped.

    >>> unfold$Nd(np.array([1, 2, 3])$planes, $two).tolist()
    [[[1, 2], [2, 3]]]
    """
    array = call.backend.accept(call.name, "x", x)
    conv, shape = unfolding(
        call.name, call.spatial, array.shape, channels_last, kernel_size, dilation, padding, stride
    )
    y = result(call, out, shape, array.dtype)
    call.backend.unfold(call.backend.dense(array), y, conv)
    return finish(call, y, out)


def _unfold_backward(
    call: Call,
    grad: Array,
    x: Array,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Padding = 0,
    stride: Ints = 1,
    *,
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Array:
    """The gradient of `unfold$Nd` for `x`, whose shape will do.

    >>> x = np.zeros(3)$planes
    >>> unfold${Nd}_backward(np.ones((1, 2, 2)), x.shape, $two).ravel().tolist()
    [1.0, 2.0, 1.0]
    """
    shape = shape_of(call, "x", x)
    conv, unfolded = unfolding(
        call.name, call.spatial, shape, channels_last, kernel_size, dilation, padding, stride
    )
    incoming = fitting(call, "grad", grad, unfolded)
    grad_x = result(call, out, shape, floating(incoming.dtype))
    call.backend.fold(incoming, grad_x, conv)
    return finish(call, grad_x, out)


def _fold(
    call: Call,
    x: Array,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Padding = 0,
    stride: Ints = 1,
    *,
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Array:
    """Add columns, laid out as `unfold$Nd` gives them, into $rank planes.

    >>> fold$Nd(np.array([[1, 2], [2, 3]]), $three, $two).ravel().tolist()
    [1, 4, 3]
    """
    array = call.backend.accept(call.name, "x", x)
    options = output_size, kernel_size, dilation, padding, stride
    conv, shape = folding(call.name, call.spatial, array.shape, channels_last, *options)
    y = result(call, out, shape, widened(array.dtype))
    call.backend.fold(call.backend.dense(array), y, conv)
    return finish(call, y, out)


def _fold_backward(
    call: Call,
    grad: Array,
    x: Array,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Padding = 0,
    stride: Ints = 1,
    *,
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Array:
    """The gradient of `fold$Nd` for `x`, whose shape will do.

    >>> grad = np.array([1.0, 2.0, 3.0])$planes
    >>> fold${Nd}_backward(grad, (1, 2, 2), $three, $two).tolist()
    [[[1.0, 2.0], [2.0, 3.0]]]
    """
    shape = shape_of(call, "x", x)
    options = output_size, kernel_size, dilation, padding, stride
    conv, folded = folding(call.name, call.spatial, shape, channels_last, *options)
    incoming = fitting(call, "grad", grad, folded)
    grad_x = result(call, out, shape, floating(incoming.dtype))
    call.backend.unfold(incoming, grad_x, conv)
    return finish(call, grad_x, out)


unfold1d, unfold2d, unfold3d = ranks("unfoldNd", _unfold)
unfold1d_backward, unfold2d_backward, unfold3d_backward = ranks(
    "unfoldNd_backward", _unfold_backward
)
fold1d, fold2d, fold3d = ranks("foldNd", _fold)
fold1d_backward, fold2d_backward, fold3d_backward = ranks("foldNd_backward", _fold_backward)
