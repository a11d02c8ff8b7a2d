"""Max and min pooling, with fixed or adaptive windows."""

from typing import Any

from .._backend import MAXIMUM, MINIMUM, Array, Call
from .._geometry.arguments import Ints, Padding, Sizes
from .._geometry.windows import adaptive_pooling, pooling
from .define import ranks
from .operands import shape_of
from .winners import Routing, find, read_winners, route


def _pool(
    call: Call,
    x: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    skipna: bool = False,
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Any:
    """The ${extreme}imum of each $rank window.

    The first in row-major order wins a tie, and padding never wins. A window with NaN gives NaN,
    indexed at its last NaN, unless `skipna` is set.

    >>> x = np.array([1.0, 3.0, 2.0])$lift
    >>> y, indices = ${extreme}_pool$Nd(x, $two, 1, return_indices=True)
    >>> y.ravel().tolist(), indices.ravel().tolist()
    $found
    """
    array = call.backend.accept(call.name, "x", x)
    options = kernel_size, stride, padding, dilation, ceil_mode
    window, pooled = pooling(call.name, call.rank, array.shape, channels_last, *options)
    return find(call, array, window, pooled, skipna, return_indices, out)


def _backward(
    call: Call,
    grad: Array,
    x: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    indices: Array = None,
    skipna: bool = False,
    channels_last: bool = False,
    deterministic: bool = False,
    check_indices: bool = True,
    out: Any = None,
) -> Array:
    """The gradient of `${extreme}_pool$Nd` for `x`.

    Each window's gradient goes to its winner alone, and a cell that wins several gets their sum.
    With saved `indices`, and without `skipna`, the shape of `x` will do; otherwise the winners
    are found again.

    >>> x, grad = np.array([1.0, 3.0, 2.0])$lift, np.array([10.0, 20.0])$lift
    >>> ${extreme}_pool${Nd}_backward(grad, x, $two, 1).ravel().tolist()
    $routed
    """
    shape = shape_of(call, "x", x)
    options = kernel_size, stride, padding, dilation, ceil_mode
    window, pooled = pooling(call.name, call.rank, shape, channels_last, *options)
    routing = Routing(window, shape, pooled, skipna, deterministic, check_indices)
    return route(call, grad, x, indices, routing, out)


def _double_backward(
    call: Call,
    grad_grad: Array,
    x: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    indices: Array = None,
    skipna: bool = False,
    channels_last: bool = False,
    deterministic: bool = False,
    check_indices: bool = True,
    out: Any = None,
) -> Array:
    """The gradient of `${extreme}_pool${Nd}_backward` for `grad`: `grad_grad` at each winner.

    >>> x, grad_grad = np.array([1.0, 3.0, 2.0])$lift, np.array([4.0, 5.0, 6.0])$lift
    >>> ${extreme}_pool${Nd}_double_backward(grad_grad, x, $two, 1).ravel().tolist()
    [5.0, 5.0]
    """
    shape = shape_of(call, "x", x)
    options = kernel_size, stride, padding, dilation, ceil_mode
    window, pooled = pooling(call.name, call.rank, shape, channels_last, *options)
    routing = Routing(window, shape, pooled, skipna, deterministic, check_indices)
    return read_winners(call, grad_grad, x, indices, routing, out)


def _adaptive(
    call: Call,
    x: Array,
    output_size: Sizes,
    return_indices: bool = False,
    *,
    skipna: bool = False,
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Any:
    """$rank max pooling to a given size. `None` keeps an axis.

    Window `i` of `m` runs from `floor(i * n / m)` up to `ceil((i + 1) * n / m)`.

    >>> adaptive_max_pool$Nd(np.arange(5.0)$lift, $three).ravel().tolist()
    [1.0, 3.0, 4.0]
    """
    array = call.backend.accept(call.name, "x", x)
    window, pooled = adaptive_pooling(call.name, call.rank, array.shape, channels_last, output_size)
    return find(call, array, window, pooled, skipna, return_indices, out)


def _adaptive_backward(
    call: Call,
    grad: Array,
    x: Array,
    output_size: Sizes,
    *,
    indices: Array = None,
    skipna: bool = False,
    channels_last: bool = False,
    deterministic: bool = False,
    check_indices: bool = True,
    out: Any = None,
) -> Array:
    """The gradient of `adaptive_max_pool$Nd` for `x`, routed as by `max_pool${Nd}_backward`.

    >>> x, grad = np.arange(5.0)$lift, np.array([10.0, 20.0, 30.0])$lift
    >>> adaptive_max_pool${Nd}_backward(grad, x, $three).ravel().tolist()
    [0.0, 10.0, 0.0, 20.0, 30.0]
    """
    shape = shape_of(call, "x", x)
    window, pooled = adaptive_pooling(call.name, call.rank, shape, channels_last, output_size)
    routing = Routing(window, shape, pooled, skipna, deterministic, check_indices)
    return route(call, grad, x, indices, routing, out)


def _adaptive_double_backward(
    call: Call,
    grad_grad: Array,
    x: Array,
    output_size: Sizes,
    *,
    indices: Array = None,
    skipna: bool = False,
    channels_last: bool = False,
    deterministic: bool = False,
    check_indices: bool = True,
) -> Array:
    shape = shape_of(call, "x", x)
    window, pooled = adaptive_pooling(call.name, call.rank, shape, channels_last, output_size)
    routing = Routing(window, shape, pooled, skipna, deterministic, check_indices)
    return read_winners(call, grad_grad, x, indices, routing, None)


max_pool1d, max_pool2d, max_pool3d = ranks(
    "max_poolNd", _pool, MAXIMUM, extreme="max", found="([3.0, 3.0], [1, 1])"
)
min_pool1d, min_pool2d, min_pool3d = ranks(
    "min_poolNd", _pool, MINIMUM, extreme="min", found="([1.0, 2.0], [0, 2])"
)
max_pool1d_backward, max_pool2d_backward, max_pool3d_backward = ranks(
    "max_poolNd_backward", _backward, MAXIMUM, extreme="max", routed="[0.0, 30.0, 0.0]"
)
min_pool1d_backward, min_pool2d_backward, min_pool3d_backward = ranks(
    "min_poolNd_backward", _backward, MINIMUM, extreme="min", routed="[10.0, 0.0, 20.0]"
)
max_pool1d_double_backward, max_pool2d_double_backward, max_pool3d_double_backward = ranks(
    "max_poolNd_double_backward", _double_backward, MAXIMUM, extreme="max"
)
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = ranks(
    "adaptive_max_poolNd", _adaptive, MAXIMUM
)
adaptive_max_pool1d_backward, adaptive_max_pool2d_backward, adaptive_max_pool3d_backward = ranks(
    "adaptive_max_poolNd_backward", _adaptive_backward, MAXIMUM
)

# Not public: only the derivative rules call these.
ranks("min_poolNd_double_backward", _double_backward, MINIMUM, extreme="min")
ranks("adaptive_max_poolNd_double_backward", _adaptive_double_backward, MAXIMUM)
