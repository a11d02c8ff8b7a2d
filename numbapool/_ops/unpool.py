"""Max unpooling."""

from typing import Any

from .._backend import Array, Call
from .._geometry.arguments import Ints, Padding, choice
from .._geometry.dtypes import Dtype, floating, widened
from .._geometry.windows import unpooling
from .define import ranks
from .operands import check_found, finish, fitting, indices_of, result, shape_of

DUPLICATES = ("last", "sum")


def unpooled_dtype(dtype: Dtype, duplicates: Any) -> Dtype:
    return widened(dtype) if duplicates == "sum" else dtype


def _unpool(
    call: Call,
    x: Array,
    indices: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    output_size: Ints | None = None,
    *,
    dilation: Ints = 1,
    duplicates: str = "last",
    channels_last: bool = False,
    deterministic: bool = False,
    check_indices: bool = True,
    out: Any = None,
) -> Array:
    """Put each value of `x` at its index in a $rank plane of zeros.

    **Pass `output_size`, the size that was pooled, whenever pooling left a remainder** or used
    `'same'` padding. The default size is the least that fits the windows, and in a plane of
    another size the indices land in the wrong cells. It may be spatial, or the whole shape.

    >>> x, indices = np.array([10.0, 20.0])$lift, np.array([1, 1])$lift
    >>> max_unpool$Nd(x, indices, $two, 1).ravel().tolist()
    [0.0, 20.0, 0.0]
    >>> max_unpool$Nd(x, indices, $two, 1, duplicates="sum").ravel().tolist()
    [0.0, 30.0, 0.0]
    """
    array = call.backend.accept(call.name, "x", x)
    adds = choice(call.name, "duplicates", duplicates, DUPLICATES) == 1
    options = kernel_size, stride, padding, dilation, output_size
    planes, shape = unpooling(call.name, call.rank, array.shape, channels_last, *options)
    chosen = indices_of(call, indices, array.shape)
    y = result(call, out, shape, unpooled_dtype(array.dtype, duplicates))
    bad = call.backend.scatter(
        call.backend.dense(array), chosen, y, planes, adds, deterministic, check_indices
    )
    check_found(call, bad, chosen, planes.cells, check_indices)
    return finish(call, y, out)


def _backward(
    call: Call,
    grad: Array,
    x: Array,
    indices: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    output_size: Ints | None = None,
    *,
    dilation: Ints = 1,
    duplicates: str = "last",
    channels_last: bool = False,
    deterministic: bool = False,
    check_indices: bool = True,
    out: Any = None,
) -> Array:
    """The gradient of `max_unpool$Nd` for `x`, whose shape will do.

    With `duplicates="last"` a value that was overwritten gets none.

    >>> grad, indices = np.array([1.0, 2.0, 3.0])$lift, np.array([1, 1])$lift
    >>> max_unpool${Nd}_backward(grad, indices.shape, indices, $two, 1).ravel().tolist()
    [0.0, 2.0]
    """
    pooled = shape_of(call, "x", x)
    last_only = choice(call.name, "duplicates", duplicates, DUPLICATES) == 0
    options = kernel_size, stride, padding, dilation, output_size
    planes, shape = unpooling(call.name, call.rank, pooled, channels_last, *options)
    incoming, chosen = fitting(call, "grad", grad, shape), indices_of(call, indices, pooled)
    grad_x = result(call, out, pooled, floating(incoming.dtype))
    bad = call.backend.gather(incoming, chosen, grad_x, planes, last_only, check_indices)
    check_found(call, bad, chosen, planes.cells, check_indices)
    return finish(call, grad_x, out)


max_unpool1d, max_unpool2d, max_unpool3d = ranks("max_unpoolNd", _unpool)
max_unpool1d_backward, max_unpool2d_backward, max_unpool3d_backward = ranks(
    "max_unpoolNd_backward", _backward
)
