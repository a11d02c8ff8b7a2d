# Written by .ci/write_stub.py.
# fmt: off
# mypy: disable-error-code="overload-overlap"
# pyright: reportOverlappingOverload=false
from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeVar, overload

from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import testing as testing
from ._autodiff.products import jvp as jvp
from ._autodiff.products import vjp as vjp
from ._config import show_config as show_config
from ._dispatch.functions import output_shape as output_shape
from ._dispatch.layers import prepare as prepare
from ._geometry.arguments import (
    Algorithm,
    Bounds,
    Duplicates,
    Int,
    Ints,
    Number,
    Numbers,
    Padding,
    PaddingMode,
    Places,
    PoolingMode,
    Resampling,
    Sizes,
)

__version__: str

class _OnDevice(Protocol):
    @property
    def __cuda_array_interface__(self) -> Any: ...

class _Lazy(Protocol):
    def __dask_graph__(self) -> Any: ...
    @property
    def numblocks(self) -> Any: ...

# Tensors, device arrays and Dask arrays give their own kind. Anything else gives NumPy's.
_Kind = TypeVar("_Kind", bound=_OnDevice | _Lazy)

@overload
def avg_pool1d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: Int | None = None,
    *, dilation: Ints = 1, padding_mode: PoolingMode = None, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, dtype: DTypeLike | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The mean of each 1-D window. Integers give float64, unless `dtype` is given.

    With `skipna` each NaN cell lowers the divisor by one, unless that is overridden, and a window
    with no cell left gives NaN. With `count_include_pad=False` too, that is `np.nanmean`.

    Returns
    -------
    y : array
        Each window's mean.
    """
@overload
def avg_pool1d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: Int | None = None,
    *, dilation: Ints = 1, padding_mode: PoolingMode = None, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, dtype: DTypeLike | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def avg_pool2d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: Int | None = None,
    *, dilation: Ints = 1, padding_mode: PoolingMode = None, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, dtype: DTypeLike | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The mean of each 2-D window. Integers give float64, unless `dtype` is given.

    With `skipna` each NaN cell lowers the divisor by one, unless that is overridden, and a window
    with no cell left gives NaN. With `count_include_pad=False` too, that is `np.nanmean`.

    Returns
    -------
    y : array
        Each window's mean.
    """
@overload
def avg_pool2d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: Int | None = None,
    *, dilation: Ints = 1, padding_mode: PoolingMode = None, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, dtype: DTypeLike | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def avg_pool3d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: Int | None = None,
    *, dilation: Ints = 1, padding_mode: PoolingMode = None, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, dtype: DTypeLike | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The mean of each 3-D window. Integers give float64, unless `dtype` is given.

    With `skipna` each NaN cell lowers the divisor by one, unless that is overridden, and a window
    with no cell left gives NaN. With `count_include_pad=False` too, that is `np.nanmean`.

    Returns
    -------
    y : array
        Each window's mean.
    """
@overload
def avg_pool3d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: Int | None = None,
    *, dilation: Ints = 1, padding_mode: PoolingMode = None, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, dtype: DTypeLike | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def avg_pool1d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: Int | None = None,
    *, dilation: Ints = 1, padding_mode: PoolingMode = None, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, dtype: DTypeLike | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `avg_pool1d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def avg_pool1d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: Int | None = None,
    *, dilation: Ints = 1, padding_mode: PoolingMode = None, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, dtype: DTypeLike | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def avg_pool2d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: Int | None = None,
    *, dilation: Ints = 1, padding_mode: PoolingMode = None, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, dtype: DTypeLike | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `avg_pool2d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def avg_pool2d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: Int | None = None,
    *, dilation: Ints = 1, padding_mode: PoolingMode = None, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, dtype: DTypeLike | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def avg_pool3d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: Int | None = None,
    *, dilation: Ints = 1, padding_mode: PoolingMode = None, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, dtype: DTypeLike | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `avg_pool3d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def avg_pool3d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: Int | None = None,
    *, dilation: Ints = 1, padding_mode: PoolingMode = None, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, dtype: DTypeLike | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def sum_pool1d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The sum of each 1-D window. Integers and bool widen as in `np.sum`.

    Returns
    -------
    y : array
        Each window's sum.
    """
@overload
def sum_pool1d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def sum_pool2d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The sum of each 2-D window. Integers and bool widen as in `np.sum`.

    Returns
    -------
    y : array
        Each window's sum.
    """
@overload
def sum_pool2d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def sum_pool3d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The sum of each 3-D window. Integers and bool widen as in `np.sum`.

    Returns
    -------
    y : array
        Each window's sum.
    """
@overload
def sum_pool3d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def sum_pool1d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `sum_pool1d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def sum_pool1d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def sum_pool2d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `sum_pool2d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def sum_pool2d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def sum_pool3d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `sum_pool3d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def sum_pool3d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def adaptive_avg_pool1d(
    x: _Kind, output_size: Sizes, *, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """1-D average pooling to a given size. `None` keeps an axis.

    Window `i` of `m` runs from `floor(i * n / m)` up to `ceil((i + 1) * n / m)`.

    Returns
    -------
    y : array
        Each window's mean.
    """
@overload
def adaptive_avg_pool1d(
    x: ArrayLike, output_size: Sizes, *, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def adaptive_avg_pool2d(
    x: _Kind, output_size: Sizes, *, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """2-D average pooling to a given size. `None` keeps an axis.

    Window `i` of `m` runs from `floor(i * n / m)` up to `ceil((i + 1) * n / m)`.

    Returns
    -------
    y : array
        Each window's mean.
    """
@overload
def adaptive_avg_pool2d(
    x: ArrayLike, output_size: Sizes, *, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def adaptive_avg_pool3d(
    x: _Kind, output_size: Sizes, *, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """3-D average pooling to a given size. `None` keeps an axis.

    Window `i` of `m` runs from `floor(i * n / m)` up to `ceil((i + 1) * n / m)`.

    Returns
    -------
    y : array
        Each window's mean.
    """
@overload
def adaptive_avg_pool3d(
    x: ArrayLike, output_size: Sizes, *, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def adaptive_avg_pool1d_backward(
    grad: _Kind, x: Any, output_size: Sizes, *, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `adaptive_avg_pool1d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def adaptive_avg_pool1d_backward(
    grad: ArrayLike, x: Any, output_size: Sizes, *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, dtype: DTypeLike | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def adaptive_avg_pool2d_backward(
    grad: _Kind, x: Any, output_size: Sizes, *, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `adaptive_avg_pool2d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def adaptive_avg_pool2d_backward(
    grad: ArrayLike, x: Any, output_size: Sizes, *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, dtype: DTypeLike | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def adaptive_avg_pool3d_backward(
    grad: _Kind, x: Any, output_size: Sizes, *, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `adaptive_avg_pool3d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def adaptive_avg_pool3d_backward(
    grad: ArrayLike, x: Any, output_size: Sizes, *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, dtype: DTypeLike | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def max_pool1d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[False] = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The maximum of each 1-D window.

    The first in row-major order wins a tie, and padding wins only with a `padding_mode`. A window
    with NaN gives NaN, indexed at its last NaN, unless `skipna` is set.

    Returns
    -------
    y : array
        Each window's maximum.
    indices : array
        With `return_indices`, the result is a pair: `y`, and each winner's flat position.
    """
@overload
def max_pool1d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[True] = ..., *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind]: ...
@overload
def max_pool1d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: bool = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind | tuple[_Kind, _Kind]: ...
@overload
def max_pool1d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[False] = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
@overload
def max_pool1d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[True] = ..., *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any]]: ...
@overload
def max_pool1d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: bool = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[Any]]: ...

@overload
def max_pool2d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[False] = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The maximum of each 2-D window.

    The first in row-major order wins a tie, and padding wins only with a `padding_mode`. A window
    with NaN gives NaN, indexed at its last NaN, unless `skipna` is set.

    Returns
    -------
    y : array
        Each window's maximum.
    indices : array
        With `return_indices`, the result is a pair: `y`, and each winner's flat position.
    """
@overload
def max_pool2d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[True] = ..., *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind]: ...
@overload
def max_pool2d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: bool = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind | tuple[_Kind, _Kind]: ...
@overload
def max_pool2d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[False] = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
@overload
def max_pool2d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[True] = ..., *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any]]: ...
@overload
def max_pool2d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: bool = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[Any]]: ...

@overload
def max_pool3d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[False] = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The maximum of each 3-D window.

    The first in row-major order wins a tie, and padding wins only with a `padding_mode`. A window
    with NaN gives NaN, indexed at its last NaN, unless `skipna` is set.

    Returns
    -------
    y : array
        Each window's maximum.
    indices : array
        With `return_indices`, the result is a pair: `y`, and each winner's flat position.
    """
@overload
def max_pool3d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[True] = ..., *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind]: ...
@overload
def max_pool3d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: bool = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind | tuple[_Kind, _Kind]: ...
@overload
def max_pool3d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[False] = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
@overload
def max_pool3d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[True] = ..., *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any]]: ...
@overload
def max_pool3d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: bool = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[Any]]: ...

@overload
def max_pool1d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, *, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    indices: Any = None, check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `max_pool1d` for `x`.

    Each window's gradient goes to its winner alone, and a cell that wins several gets their sum.
    With saved `indices`, and without `skipna` or `nodata`, the shape of `x` will do; otherwise the
    winners are found again.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def max_pool1d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, *, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    indices: Any = None, check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def max_pool2d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, *, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    indices: Any = None, check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `max_pool2d` for `x`.

    Each window's gradient goes to its winner alone, and a cell that wins several gets their sum.
    With saved `indices`, and without `skipna` or `nodata`, the shape of `x` will do; otherwise the
    winners are found again.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def max_pool2d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, *, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    indices: Any = None, check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def max_pool3d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, *, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    indices: Any = None, check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `max_pool3d` for `x`.

    Each window's gradient goes to its winner alone, and a cell that wins several gets their sum.
    With saved `indices`, and without `skipna` or `nodata`, the shape of `x` will do; otherwise the
    winners are found again.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def max_pool3d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, *, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    indices: Any = None, check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def max_pool1d_double_backward(
    grad_grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, *, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    indices: Any = None, check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `max_pool1d_backward` for `grad`: `grad_grad` at each winner.

    Returns
    -------
    y : array
        The gradient for `grad`.
    """
@overload
def max_pool1d_double_backward(
    grad_grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None,
    padding: Padding = 0, dilation: Ints = 1, ceil_mode: bool = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, indices: Any = None, check_indices: bool = True,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def max_pool2d_double_backward(
    grad_grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, *, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    indices: Any = None, check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `max_pool2d_backward` for `grad`: `grad_grad` at each winner.

    Returns
    -------
    y : array
        The gradient for `grad`.
    """
@overload
def max_pool2d_double_backward(
    grad_grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None,
    padding: Padding = 0, dilation: Ints = 1, ceil_mode: bool = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, indices: Any = None, check_indices: bool = True,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def max_pool3d_double_backward(
    grad_grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, *, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    indices: Any = None, check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `max_pool3d_backward` for `grad`: `grad_grad` at each winner.

    Returns
    -------
    y : array
        The gradient for `grad`.
    """
@overload
def max_pool3d_double_backward(
    grad_grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None,
    padding: Padding = 0, dilation: Ints = 1, ceil_mode: bool = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, indices: Any = None, check_indices: bool = True,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def min_pool1d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[False] = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The minimum of each 1-D window.

    The first in row-major order wins a tie, and padding wins only with a `padding_mode`. A window
    with NaN gives NaN, indexed at its last NaN, unless `skipna` is set.

    Returns
    -------
    y : array
        Each window's minimum.
    indices : array
        With `return_indices`, the result is a pair: `y`, and each winner's flat position.
    """
@overload
def min_pool1d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[True] = ..., *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind]: ...
@overload
def min_pool1d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: bool = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind | tuple[_Kind, _Kind]: ...
@overload
def min_pool1d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[False] = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
@overload
def min_pool1d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[True] = ..., *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any]]: ...
@overload
def min_pool1d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: bool = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[Any]]: ...

@overload
def min_pool2d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[False] = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The minimum of each 2-D window.

    The first in row-major order wins a tie, and padding wins only with a `padding_mode`. A window
    with NaN gives NaN, indexed at its last NaN, unless `skipna` is set.

    Returns
    -------
    y : array
        Each window's minimum.
    indices : array
        With `return_indices`, the result is a pair: `y`, and each winner's flat position.
    """
@overload
def min_pool2d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[True] = ..., *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind]: ...
@overload
def min_pool2d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: bool = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind | tuple[_Kind, _Kind]: ...
@overload
def min_pool2d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[False] = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
@overload
def min_pool2d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[True] = ..., *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any]]: ...
@overload
def min_pool2d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: bool = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[Any]]: ...

@overload
def min_pool3d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[False] = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The minimum of each 3-D window.

    The first in row-major order wins a tie, and padding wins only with a `padding_mode`. A window
    with NaN gives NaN, indexed at its last NaN, unless `skipna` is set.

    Returns
    -------
    y : array
        Each window's minimum.
    indices : array
        With `return_indices`, the result is a pair: `y`, and each winner's flat position.
    """
@overload
def min_pool3d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[True] = ..., *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind]: ...
@overload
def min_pool3d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: bool = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind | tuple[_Kind, _Kind]: ...
@overload
def min_pool3d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[False] = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
@overload
def min_pool3d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: Literal[True] = ..., *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any]]: ...
@overload
def min_pool3d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, return_indices: bool = False, *,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[Any]]: ...

@overload
def min_pool1d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, *, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    indices: Any = None, check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `min_pool1d` for `x`.

    Each window's gradient goes to its winner alone, and a cell that wins several gets their sum.
    With saved `indices`, and without `skipna` or `nodata`, the shape of `x` will do; otherwise the
    winners are found again.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def min_pool1d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, *, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    indices: Any = None, check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def min_pool2d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, *, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    indices: Any = None, check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `min_pool2d` for `x`.

    Each window's gradient goes to its winner alone, and a cell that wins several gets their sum.
    With saved `indices`, and without `skipna` or `nodata`, the shape of `x` will do; otherwise the
    winners are found again.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def min_pool2d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, *, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    indices: Any = None, check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def min_pool3d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, *, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    indices: Any = None, check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `min_pool3d` for `x`.

    Each window's gradient goes to its winner alone, and a cell that wins several gets their sum.
    With saved `indices`, and without `skipna` or `nodata`, the shape of `x` will do; otherwise the
    winners are found again.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def min_pool3d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    dilation: Ints = 1, ceil_mode: bool = False, *, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    indices: Any = None, check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def adaptive_max_pool1d(
    x: _Kind, output_size: Sizes, return_indices: Literal[False] = False, *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """1-D max pooling to a given size. `None` keeps an axis.

    Window `i` of `m` runs from `floor(i * n / m)` up to `ceil((i + 1) * n / m)`.

    Returns
    -------
    y : array
        Each window's maximum.
    indices : array
        With `return_indices`, the result is a pair: `y`, and each winner's flat position.
    """
@overload
def adaptive_max_pool1d(
    x: _Kind, output_size: Sizes, return_indices: Literal[True] = ..., *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind]: ...
@overload
def adaptive_max_pool1d(
    x: _Kind, output_size: Sizes, return_indices: bool = False, *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind | tuple[_Kind, _Kind]: ...
@overload
def adaptive_max_pool1d(
    x: ArrayLike, output_size: Sizes, return_indices: Literal[False] = False, *,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
@overload
def adaptive_max_pool1d(
    x: ArrayLike, output_size: Sizes, return_indices: Literal[True] = ..., *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any]]: ...
@overload
def adaptive_max_pool1d(
    x: ArrayLike, output_size: Sizes, return_indices: bool = False, *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[Any]]: ...

@overload
def adaptive_max_pool2d(
    x: _Kind, output_size: Sizes, return_indices: Literal[False] = False, *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """2-D max pooling to a given size. `None` keeps an axis.

    Window `i` of `m` runs from `floor(i * n / m)` up to `ceil((i + 1) * n / m)`.

    Returns
    -------
    y : array
        Each window's maximum.
    indices : array
        With `return_indices`, the result is a pair: `y`, and each winner's flat position.
    """
@overload
def adaptive_max_pool2d(
    x: _Kind, output_size: Sizes, return_indices: Literal[True] = ..., *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind]: ...
@overload
def adaptive_max_pool2d(
    x: _Kind, output_size: Sizes, return_indices: bool = False, *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind | tuple[_Kind, _Kind]: ...
@overload
def adaptive_max_pool2d(
    x: ArrayLike, output_size: Sizes, return_indices: Literal[False] = False, *,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
@overload
def adaptive_max_pool2d(
    x: ArrayLike, output_size: Sizes, return_indices: Literal[True] = ..., *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any]]: ...
@overload
def adaptive_max_pool2d(
    x: ArrayLike, output_size: Sizes, return_indices: bool = False, *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[Any]]: ...

@overload
def adaptive_max_pool3d(
    x: _Kind, output_size: Sizes, return_indices: Literal[False] = False, *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """3-D max pooling to a given size. `None` keeps an axis.

    Window `i` of `m` runs from `floor(i * n / m)` up to `ceil((i + 1) * n / m)`.

    Returns
    -------
    y : array
        Each window's maximum.
    indices : array
        With `return_indices`, the result is a pair: `y`, and each winner's flat position.
    """
@overload
def adaptive_max_pool3d(
    x: _Kind, output_size: Sizes, return_indices: Literal[True] = ..., *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind]: ...
@overload
def adaptive_max_pool3d(
    x: _Kind, output_size: Sizes, return_indices: bool = False, *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind | tuple[_Kind, _Kind]: ...
@overload
def adaptive_max_pool3d(
    x: ArrayLike, output_size: Sizes, return_indices: Literal[False] = False, *,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
@overload
def adaptive_max_pool3d(
    x: ArrayLike, output_size: Sizes, return_indices: Literal[True] = ..., *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any]]: ...
@overload
def adaptive_max_pool3d(
    x: ArrayLike, output_size: Sizes, return_indices: bool = False, *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[Any]]: ...

@overload
def adaptive_max_pool1d_backward(
    grad: _Kind, x: Any, output_size: Sizes, *, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, indices: Any = None, check_indices: bool = True,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `adaptive_max_pool1d` for `x`, routed as by `max_pool1d_backward`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def adaptive_max_pool1d_backward(
    grad: ArrayLike, x: Any, output_size: Sizes, *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, indices: Any = None,
    check_indices: bool = True, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def adaptive_max_pool2d_backward(
    grad: _Kind, x: Any, output_size: Sizes, *, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, indices: Any = None, check_indices: bool = True,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `adaptive_max_pool2d` for `x`, routed as by `max_pool2d_backward`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def adaptive_max_pool2d_backward(
    grad: ArrayLike, x: Any, output_size: Sizes, *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, indices: Any = None,
    check_indices: bool = True, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def adaptive_max_pool3d_backward(
    grad: _Kind, x: Any, output_size: Sizes, *, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, indices: Any = None, check_indices: bool = True,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `adaptive_max_pool3d` for `x`, routed as by `max_pool3d_backward`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def adaptive_max_pool3d_backward(
    grad: ArrayLike, x: Any, output_size: Sizes, *, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, indices: Any = None,
    check_indices: bool = True, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def fractional_max_pool1d(
    x: _Kind, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: Literal[False] = False, *,
    samples: Any, skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """1-D max pooling to any smaller size, over windows that `samples` shift.

    Give exactly one of `output_size` and `output_ratio`. On an axis of `n` cells and `m` windows,
    with a sample `u` and `a = (n - kernel) / (m - 1)`, window `i` starts at
    `int((i + u) * a) - int(u * a)`, and the last at `n - kernel`.

    Ties and NaN are as in `max_pool1d`.

    Returns
    -------
    y : array
        Each window's maximum.
    indices : array
        With `return_indices`, the result is a pair: `y`, and each winner's flat position.
    """
@overload
def fractional_max_pool1d(
    x: _Kind, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: Literal[True] = ..., *,
    samples: Any, skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind]: ...
@overload
def fractional_max_pool1d(
    x: _Kind, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: bool = False, *,
    samples: Any, skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind | tuple[_Kind, _Kind]: ...
@overload
def fractional_max_pool1d(
    x: ArrayLike, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: Literal[False] = False, *,
    samples: Any, skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
@overload
def fractional_max_pool1d(
    x: ArrayLike, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: Literal[True] = ..., *,
    samples: Any, skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any]]: ...
@overload
def fractional_max_pool1d(
    x: ArrayLike, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: bool = False, *,
    samples: Any, skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[Any]]: ...

@overload
def fractional_max_pool2d(
    x: _Kind, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: Literal[False] = False, *,
    samples: Any, skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """2-D max pooling to any smaller size, over windows that `samples` shift.

    Give exactly one of `output_size` and `output_ratio`. On an axis of `n` cells and `m` windows,
    with a sample `u` and `a = (n - kernel) / (m - 1)`, window `i` starts at
    `int((i + u) * a) - int(u * a)`, and the last at `n - kernel`.

    Ties and NaN are as in `max_pool2d`.

    Returns
    -------
    y : array
        Each window's maximum.
    indices : array
        With `return_indices`, the result is a pair: `y`, and each winner's flat position.
    """
@overload
def fractional_max_pool2d(
    x: _Kind, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: Literal[True] = ..., *,
    samples: Any, skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind]: ...
@overload
def fractional_max_pool2d(
    x: _Kind, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: bool = False, *,
    samples: Any, skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind | tuple[_Kind, _Kind]: ...
@overload
def fractional_max_pool2d(
    x: ArrayLike, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: Literal[False] = False, *,
    samples: Any, skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
@overload
def fractional_max_pool2d(
    x: ArrayLike, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: Literal[True] = ..., *,
    samples: Any, skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any]]: ...
@overload
def fractional_max_pool2d(
    x: ArrayLike, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: bool = False, *,
    samples: Any, skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[Any]]: ...

@overload
def fractional_max_pool3d(
    x: _Kind, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: Literal[False] = False, *,
    samples: Any, skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """3-D max pooling to any smaller size, over windows that `samples` shift.

    Give exactly one of `output_size` and `output_ratio`. On an axis of `n` cells and `m` windows,
    with a sample `u` and `a = (n - kernel) / (m - 1)`, window `i` starts at
    `int((i + u) * a) - int(u * a)`, and the last at `n - kernel`.

    Ties and NaN are as in `max_pool3d`.

    Returns
    -------
    y : array
        Each window's maximum.
    indices : array
        With `return_indices`, the result is a pair: `y`, and each winner's flat position.
    """
@overload
def fractional_max_pool3d(
    x: _Kind, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: Literal[True] = ..., *,
    samples: Any, skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind]: ...
@overload
def fractional_max_pool3d(
    x: _Kind, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: bool = False, *,
    samples: Any, skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind | tuple[_Kind, _Kind]: ...
@overload
def fractional_max_pool3d(
    x: ArrayLike, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: Literal[False] = False, *,
    samples: Any, skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
@overload
def fractional_max_pool3d(
    x: ArrayLike, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: Literal[True] = ..., *,
    samples: Any, skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any]]: ...
@overload
def fractional_max_pool3d(
    x: ArrayLike, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, return_indices: bool = False, *,
    samples: Any, skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[Any]]: ...

@overload
def fractional_max_pool1d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, *, samples: Any, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, indices: Any = None,
    check_indices: bool = True, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `fractional_max_pool1d` for `x`, routed as by `max_pool1d_backward`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def fractional_max_pool1d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, *, samples: Any, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, indices: Any = None,
    check_indices: bool = True, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def fractional_max_pool2d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, *, samples: Any, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, indices: Any = None,
    check_indices: bool = True, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `fractional_max_pool2d` for `x`, routed as by `max_pool2d_backward`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def fractional_max_pool2d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, *, samples: Any, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, indices: Any = None,
    check_indices: bool = True, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def fractional_max_pool3d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, *, samples: Any, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, indices: Any = None,
    check_indices: bool = True, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `fractional_max_pool3d` for `x`, routed as by `max_pool3d_backward`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def fractional_max_pool3d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None, *, samples: Any, skipna: bool = False,
    nodata: Number | None = None, min_count: Int | None = None, indices: Any = None,
    check_indices: bool = True, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def lp_pool1d(
    x: _Kind, norm_type: float, kernel_size: Ints, stride: Ints | None = None,
    ceil_mode: bool = False, *, padding: Padding = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The norm of each 1-D window, `sum(abs(x) ** p) ** (1 / p)`, without overflow.

    Returns
    -------
    y : array
        Each window's norm.
    """
@overload
def lp_pool1d(
    x: ArrayLike, norm_type: float, kernel_size: Ints, stride: Ints | None = None,
    ceil_mode: bool = False, *, padding: Padding = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def lp_pool2d(
    x: _Kind, norm_type: float, kernel_size: Ints, stride: Ints | None = None,
    ceil_mode: bool = False, *, padding: Padding = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The norm of each 2-D window, `sum(abs(x) ** p) ** (1 / p)`, without overflow.

    Returns
    -------
    y : array
        Each window's norm.
    """
@overload
def lp_pool2d(
    x: ArrayLike, norm_type: float, kernel_size: Ints, stride: Ints | None = None,
    ceil_mode: bool = False, *, padding: Padding = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def lp_pool3d(
    x: _Kind, norm_type: float, kernel_size: Ints, stride: Ints | None = None,
    ceil_mode: bool = False, *, padding: Padding = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The norm of each 3-D window, `sum(abs(x) ** p) ** (1 / p)`, without overflow.

    Returns
    -------
    y : array
        Each window's norm.
    """
@overload
def lp_pool3d(
    x: ArrayLike, norm_type: float, kernel_size: Ints, stride: Ints | None = None,
    ceil_mode: bool = False, *, padding: Padding = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def lp_pool1d_backward(
    grad: _Kind, x: Any, norm_type: float, kernel_size: Ints, stride: Ints | None = None,
    ceil_mode: bool = False, *, padding: Padding = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `lp_pool1d` for `x`. It is 0 at a zero cell.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def lp_pool1d_backward(
    grad: ArrayLike, x: Any, norm_type: float, kernel_size: Ints, stride: Ints | None = None,
    ceil_mode: bool = False, *, padding: Padding = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def lp_pool2d_backward(
    grad: _Kind, x: Any, norm_type: float, kernel_size: Ints, stride: Ints | None = None,
    ceil_mode: bool = False, *, padding: Padding = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `lp_pool2d` for `x`. It is 0 at a zero cell.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def lp_pool2d_backward(
    grad: ArrayLike, x: Any, norm_type: float, kernel_size: Ints, stride: Ints | None = None,
    ceil_mode: bool = False, *, padding: Padding = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def lp_pool3d_backward(
    grad: _Kind, x: Any, norm_type: float, kernel_size: Ints, stride: Ints | None = None,
    ceil_mode: bool = False, *, padding: Padding = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `lp_pool3d` for `x`. It is 0 at a zero cell.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def lp_pool3d_backward(
    grad: ArrayLike, x: Any, norm_type: float, kernel_size: Ints, stride: Ints | None = None,
    ceil_mode: bool = False, *, padding: Padding = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def median_pool1d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The median of each 1-D window: of an even count, the mean of the middle two.

    Integers give float64, unless `dtype` is given. NaN gives NaN, unless `skipna` is set.

    Returns
    -------
    y : array
        Each window's median.
    """
@overload
def median_pool1d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def median_pool2d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The median of each 2-D window: of an even count, the mean of the middle two.

    Integers give float64, unless `dtype` is given. NaN gives NaN, unless `skipna` is set.

    Returns
    -------
    y : array
        Each window's median.
    """
@overload
def median_pool2d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def median_pool3d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The median of each 3-D window: of an even count, the mean of the middle two.

    Integers give float64, unless `dtype` is given. NaN gives NaN, unless `skipna` is set.

    Returns
    -------
    y : array
        Each window's median.
    """
@overload
def median_pool3d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def median_pool1d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `median_pool1d` for `x`.

    It goes to each window's middle cell, or half to each of two. Ties are ordered row-major.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def median_pool1d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def median_pool2d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `median_pool2d` for `x`.

    It goes to each window's middle cell, or half to each of two. Ties are ordered row-major.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def median_pool2d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def median_pool3d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `median_pool3d` for `x`.

    It goes to each window's middle cell, or half to each of two. Ties are ordered row-major.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def median_pool3d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def mode_pool1d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The most frequent value of each 1-D window, and of several the smallest.

    It keeps the dtype, so it suits labels. It has no derivative. NaN gives NaN, unless `skipna`
    is set.

    Returns
    -------
    y : array
        Each window's mode.
    """
@overload
def mode_pool1d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def mode_pool2d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The most frequent value of each 2-D window, and of several the smallest.

    It keeps the dtype, so it suits labels. It has no derivative. NaN gives NaN, unless `skipna`
    is set.

    Returns
    -------
    y : array
        Each window's mode.
    """
@overload
def mode_pool2d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def mode_pool3d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The most frequent value of each 3-D window, and of several the smallest.

    It keeps the dtype, so it suits labels. It has no derivative. NaN gives NaN, unless `skipna`
    is set.

    Returns
    -------
    y : array
        Each window's mode.
    """
@overload
def mode_pool3d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, dilation: Ints = 1, padding_mode: PoolingMode = None,
    skipna: bool = False, nodata: Number | None = None, min_count: Int | None = None,
    axes: Places = None, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def var_pool1d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, ddof: Int = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The variance of each 1-D window, as by `np.var`. Integers give float64.

    It is accurate to its own size at any offset, never negative, and exactly 0 for equal cells.

    Returns
    -------
    y : array
        Each window's variance.
    """
@overload
def var_pool1d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, ddof: Int = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def var_pool2d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, ddof: Int = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The variance of each 2-D window, as by `np.var`. Integers give float64.

    It is accurate to its own size at any offset, never negative, and exactly 0 for equal cells.

    Returns
    -------
    y : array
        Each window's variance.
    """
@overload
def var_pool2d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, ddof: Int = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def var_pool3d(
    x: _Kind, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, ddof: Int = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The variance of each 3-D window, as by `np.var`. Integers give float64.

    It is accurate to its own size at any offset, never negative, and exactly 0 for equal cells.

    Returns
    -------
    y : array
        Each window's variance.
    """
@overload
def var_pool3d(
    x: ArrayLike, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, ddof: Int = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def var_pool1d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, ddof: Int = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `var_pool1d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def var_pool1d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, ddof: Int = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def var_pool2d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, ddof: Int = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `var_pool2d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def var_pool2d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, ddof: Int = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def var_pool3d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, ddof: Int = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `var_pool3d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def var_pool3d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    ceil_mode: bool = False, *, ddof: Int = 0, dilation: Ints = 1,
    padding_mode: PoolingMode = None, skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def max_unpool1d(
    x: _Kind, indices: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    output_size: Ints | None = None, *, dilation: Ints = 1, duplicates: Duplicates = "last",
    check_indices: bool = True, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """Put each value of `x` at its index in a 1-D plane of zeros.

    Pass `output_size`, the size that was pooled, whenever pooling left a remainder or used `'same'`
    padding. It may be spatial, or the whole shape. The default is the least size that fits the
    windows, and then in 2-D and 3-D an index outside its own window is a `ValueError`.

    Returns
    -------
    y : array
        The unpooled planes.
    """
@overload
def max_unpool1d(
    x: ArrayLike, indices: Any, kernel_size: Ints, stride: Ints | None = None,
    padding: Padding = 0, output_size: Ints | None = None, *, dilation: Ints = 1,
    duplicates: Duplicates = "last", check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def max_unpool2d(
    x: _Kind, indices: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    output_size: Ints | None = None, *, dilation: Ints = 1, duplicates: Duplicates = "last",
    check_indices: bool = True, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """Put each value of `x` at its index in a 2-D plane of zeros.

    Pass `output_size`, the size that was pooled, whenever pooling left a remainder or used `'same'`
    padding. It may be spatial, or the whole shape. The default is the least size that fits the
    windows, and then in 2-D and 3-D an index outside its own window is a `ValueError`.

    Returns
    -------
    y : array
        The unpooled planes.
    """
@overload
def max_unpool2d(
    x: ArrayLike, indices: Any, kernel_size: Ints, stride: Ints | None = None,
    padding: Padding = 0, output_size: Ints | None = None, *, dilation: Ints = 1,
    duplicates: Duplicates = "last", check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def max_unpool3d(
    x: _Kind, indices: Any, kernel_size: Ints, stride: Ints | None = None, padding: Padding = 0,
    output_size: Ints | None = None, *, dilation: Ints = 1, duplicates: Duplicates = "last",
    check_indices: bool = True, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """Put each value of `x` at its index in a 3-D plane of zeros.

    Pass `output_size`, the size that was pooled, whenever pooling left a remainder or used `'same'`
    padding. It may be spatial, or the whole shape. The default is the least size that fits the
    windows, and then in 2-D and 3-D an index outside its own window is a `ValueError`.

    Returns
    -------
    y : array
        The unpooled planes.
    """
@overload
def max_unpool3d(
    x: ArrayLike, indices: Any, kernel_size: Ints, stride: Ints | None = None,
    padding: Padding = 0, output_size: Ints | None = None, *, dilation: Ints = 1,
    duplicates: Duplicates = "last", check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def max_unpool1d_backward(
    grad: _Kind, x: Any, indices: Any, kernel_size: Ints, stride: Ints | None = None,
    padding: Padding = 0, output_size: Ints | None = None, *, dilation: Ints = 1,
    duplicates: Duplicates = "last", check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `max_unpool1d` for `x`.

    With `duplicates="last"` a value that was overwritten gets none.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def max_unpool1d_backward(
    grad: ArrayLike, x: Any, indices: Any, kernel_size: Ints, stride: Ints | None = None,
    padding: Padding = 0, output_size: Ints | None = None, *, dilation: Ints = 1,
    duplicates: Duplicates = "last", check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def max_unpool2d_backward(
    grad: _Kind, x: Any, indices: Any, kernel_size: Ints, stride: Ints | None = None,
    padding: Padding = 0, output_size: Ints | None = None, *, dilation: Ints = 1,
    duplicates: Duplicates = "last", check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `max_unpool2d` for `x`.

    With `duplicates="last"` a value that was overwritten gets none.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def max_unpool2d_backward(
    grad: ArrayLike, x: Any, indices: Any, kernel_size: Ints, stride: Ints | None = None,
    padding: Padding = 0, output_size: Ints | None = None, *, dilation: Ints = 1,
    duplicates: Duplicates = "last", check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def max_unpool3d_backward(
    grad: _Kind, x: Any, indices: Any, kernel_size: Ints, stride: Ints | None = None,
    padding: Padding = 0, output_size: Ints | None = None, *, dilation: Ints = 1,
    duplicates: Duplicates = "last", check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `max_unpool3d` for `x`.

    With `duplicates="last"` a value that was overwritten gets none.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def max_unpool3d_backward(
    grad: ArrayLike, x: Any, indices: Any, kernel_size: Ints, stride: Ints | None = None,
    padding: Padding = 0, output_size: Ints | None = None, *, dilation: Ints = 1,
    duplicates: Duplicates = "last", check_indices: bool = True, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def conv1d(
    x: _Kind, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """1-D cross-correlation of `C` channels with `K` filters.

    The kernel is not flipped. The floating arrays among `x` and `weight` set the dtype, so a uint8
    image with float32 filters gives float32.

    A bare filter without negative weights may skip gaps. The weights that are left are then scaled
    up to the whole filter's sum, and with none left the result is a gap.

    Returns
    -------
    y : array
        A plane for each filter, or for each plane of `x` if the filter is bare.
    """
@overload
def conv1d(
    x: ArrayLike, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def conv2d(
    x: _Kind, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """2-D cross-correlation of `C` channels with `K` filters.

    The kernel is not flipped. The floating arrays among `x` and `weight` set the dtype, so a uint8
    image with float32 filters gives float32.

    A bare filter without negative weights may skip gaps. The weights that are left are then scaled
    up to the whole filter's sum, and with none left the result is a gap.

    Returns
    -------
    y : array
        A plane for each filter, or for each plane of `x` if the filter is bare.
    """
@overload
def conv2d(
    x: ArrayLike, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def conv3d(
    x: _Kind, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """3-D cross-correlation of `C` channels with `K` filters.

    The kernel is not flipped. The floating arrays among `x` and `weight` set the dtype, so a uint8
    image with float32 filters gives float32.

    A bare filter without negative weights may skip gaps. The weights that are left are then scaled
    up to the whole filter's sum, and with none left the result is a gap.

    Returns
    -------
    y : array
        A plane for each filter, or for each plane of `x` if the filter is bare.
    """
@overload
def conv3d(
    x: ArrayLike, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def conv1d_backward(
    grad: _Kind, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind, _Kind | None]:
    """The gradients of `conv1d` for `x`, `weight` and `bias`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    grad_weight : array
        The gradient for `weight`, and of its shape.
    grad_bias : array
        The gradient for `bias`, or `None` without one. The three come as a tuple.
    """
@overload
def conv1d_backward(
    grad: ArrayLike, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any] | None]: ...

@overload
def conv2d_backward(
    grad: _Kind, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind, _Kind | None]:
    """The gradients of `conv2d` for `x`, `weight` and `bias`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    grad_weight : array
        The gradient for `weight`, and of its shape.
    grad_bias : array
        The gradient for `bias`, or `None` without one. The three come as a tuple.
    """
@overload
def conv2d_backward(
    grad: ArrayLike, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any] | None]: ...

@overload
def conv3d_backward(
    grad: _Kind, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind, _Kind | None]:
    """The gradients of `conv3d` for `x`, `weight` and `bias`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    grad_weight : array
        The gradient for `weight`, and of its shape.
    grad_bias : array
        The gradient for `bias`, or `None` without one. The three come as a tuple.
    """
@overload
def conv3d_backward(
    grad: ArrayLike, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any] | None]: ...

@overload
def conv1d_backward_input(
    grad: _Kind, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `conv1d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def conv1d_backward_input(
    grad: ArrayLike, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def conv2d_backward_input(
    grad: _Kind, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `conv2d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def conv2d_backward_input(
    grad: ArrayLike, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def conv3d_backward_input(
    grad: _Kind, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `conv3d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def conv3d_backward_input(
    grad: ArrayLike, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def conv1d_backward_weight(
    grad: _Kind, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `conv1d` for `weight`.

    Returns
    -------
    grad_weight : array
        The gradient for `weight`, and of its shape.
    """
@overload
def conv1d_backward_weight(
    grad: ArrayLike, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def conv2d_backward_weight(
    grad: _Kind, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `conv2d` for `weight`.

    Returns
    -------
    grad_weight : array
        The gradient for `weight`, and of its shape.
    """
@overload
def conv2d_backward_weight(
    grad: ArrayLike, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def conv3d_backward_weight(
    grad: _Kind, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `conv3d` for `weight`.

    Returns
    -------
    grad_weight : array
        The gradient for `weight`, and of its shape.
    """
@overload
def conv3d_backward_weight(
    grad: ArrayLike, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    dilation: Ints = 1, groups: Int = 1, *, padding_mode: PaddingMode = "zeros",
    algorithm: Algorithm = "auto", skipna: bool = False, nodata: Number | None = None,
    min_count: Int | None = None, dtype: DTypeLike | None = None, axes: Places = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def conv_transpose1d(
    x: _Kind, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The transpose of `conv1d`: each cell of `x` adds its filters to the result.

    `'same'` padding gives `stride` results for each cell. Those that no tap reaches hold the bias.

    Returns
    -------
    y : array
        A plane for each filter, or for each plane of `x` if the filter is bare.
    """
@overload
def conv_transpose1d(
    x: ArrayLike, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def conv_transpose2d(
    x: _Kind, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The transpose of `conv2d`: each cell of `x` adds its filters to the result.

    `'same'` padding gives `stride` results for each cell. Those that no tap reaches hold the bias.

    Returns
    -------
    y : array
        A plane for each filter, or for each plane of `x` if the filter is bare.
    """
@overload
def conv_transpose2d(
    x: ArrayLike, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def conv_transpose3d(
    x: _Kind, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The transpose of `conv3d`: each cell of `x` adds its filters to the result.

    `'same'` padding gives `stride` results for each cell. Those that no tap reaches hold the bias.

    Returns
    -------
    y : array
        A plane for each filter, or for each plane of `x` if the filter is bare.
    """
@overload
def conv_transpose3d(
    x: ArrayLike, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def conv_transpose1d_backward(
    grad: _Kind, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind, _Kind | None]:
    """The gradients of `conv_transpose1d` for `x`, `weight` and `bias`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    grad_weight : array
        The gradient for `weight`, and of its shape.
    grad_bias : array
        The gradient for `bias`, or `None` without one. The three come as a tuple.
    """
@overload
def conv_transpose1d_backward(
    grad: ArrayLike, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any] | None]: ...

@overload
def conv_transpose2d_backward(
    grad: _Kind, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind, _Kind | None]:
    """The gradients of `conv_transpose2d` for `x`, `weight` and `bias`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    grad_weight : array
        The gradient for `weight`, and of its shape.
    grad_bias : array
        The gradient for `bias`, or `None` without one. The three come as a tuple.
    """
@overload
def conv_transpose2d_backward(
    grad: ArrayLike, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any] | None]: ...

@overload
def conv_transpose3d_backward(
    grad: _Kind, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind, _Kind | None]:
    """The gradients of `conv_transpose3d` for `x`, `weight` and `bias`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    grad_weight : array
        The gradient for `weight`, and of its shape.
    grad_bias : array
        The gradient for `bias`, or `None` without one. The three come as a tuple.
    """
@overload
def conv_transpose3d_backward(
    grad: ArrayLike, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any] | None]: ...

@overload
def conv_transpose1d_backward_input(
    grad: _Kind, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `conv_transpose1d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def conv_transpose1d_backward_input(
    grad: ArrayLike, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def conv_transpose2d_backward_input(
    grad: _Kind, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `conv_transpose2d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def conv_transpose2d_backward_input(
    grad: ArrayLike, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def conv_transpose3d_backward_input(
    grad: _Kind, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `conv_transpose3d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def conv_transpose3d_backward_input(
    grad: ArrayLike, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def conv_transpose1d_backward_weight(
    grad: _Kind, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `conv_transpose1d` for `weight`.

    Returns
    -------
    grad_weight : array
        The gradient for `weight`, and of its shape.
    """
@overload
def conv_transpose1d_backward_weight(
    grad: ArrayLike, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def conv_transpose2d_backward_weight(
    grad: _Kind, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `conv_transpose2d` for `weight`.

    Returns
    -------
    grad_weight : array
        The gradient for `weight`, and of its shape.
    """
@overload
def conv_transpose2d_backward_weight(
    grad: ArrayLike, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def conv_transpose3d_backward_weight(
    grad: _Kind, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `conv_transpose3d` for `weight`.

    Returns
    -------
    grad_weight : array
        The gradient for `weight`, and of its shape.
    """
@overload
def conv_transpose3d_backward_weight(
    grad: ArrayLike, x: Any, weight: Any, bias: Any = None, stride: Ints = 1, padding: Padding = 0,
    output_padding: Ints = 0, groups: Int = 1, dilation: Ints = 1, *,
    algorithm: Algorithm = "auto", axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def batch_norm1d(
    x: _Kind, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None, *,
    eps: float = 1e-05, clip: Bounds = None, return_stats: Literal[False] = False,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """Normalise each channel of a 1-D batch, then scale, shift and clip it.

    The result is `clip((x - mean) / sqrt(var + eps) * weight + bias)`. Unless both are given,
    `mean` and the biased `var` are each channel's own, over all other axes of `x`, which is
    `(..., C, *spatial)`. No running statistics are kept. Features of shape `(N, C)` need a spatial
    axis: pass `x[..., None]` to the 1-D function.

    Returns
    -------
    y : array
        The normalised cells, in the dtype of `x`, or float64 for integers.
    mean : array
        With `return_stats`: each mean, of shape `(C,)`.
    var : array
        Each biased variance, likewise. Both are float32 for half precision.
    """
@overload
def batch_norm1d(
    x: _Kind, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None, *,
    eps: float = 1e-05, clip: Bounds = None, return_stats: Literal[True] = ...,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind, _Kind]: ...
@overload
def batch_norm1d(
    x: _Kind, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None, *,
    eps: float = 1e-05, clip: Bounds = None, return_stats: bool = False,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind | tuple[_Kind, _Kind, _Kind]: ...
@overload
def batch_norm1d(
    x: ArrayLike, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None, *,
    eps: float = 1e-05, clip: Bounds = None, return_stats: Literal[False] = False,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
@overload
def batch_norm1d(
    x: ArrayLike, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None, *,
    eps: float = 1e-05, clip: Bounds = None, return_stats: Literal[True] = ...,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]: ...
@overload
def batch_norm1d(
    x: ArrayLike, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None, *,
    eps: float = 1e-05, clip: Bounds = None, return_stats: bool = False,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[Any], NDArray[Any]]: ...

@overload
def batch_norm2d(
    x: _Kind, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None, *,
    eps: float = 1e-05, clip: Bounds = None, return_stats: Literal[False] = False,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """Normalise each channel of a 2-D batch, then scale, shift and clip it.

    The result is `clip((x - mean) / sqrt(var + eps) * weight + bias)`. Unless both are given,
    `mean` and the biased `var` are each channel's own, over all other axes of `x`, which is
    `(..., C, *spatial)`. No running statistics are kept. Features of shape `(N, C)` need a spatial
    axis: pass `x[..., None]` to the 1-D function.

    Returns
    -------
    y : array
        The normalised cells, in the dtype of `x`, or float64 for integers.
    mean : array
        With `return_stats`: each mean, of shape `(C,)`.
    var : array
        Each biased variance, likewise. Both are float32 for half precision.
    """
@overload
def batch_norm2d(
    x: _Kind, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None, *,
    eps: float = 1e-05, clip: Bounds = None, return_stats: Literal[True] = ...,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind, _Kind]: ...
@overload
def batch_norm2d(
    x: _Kind, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None, *,
    eps: float = 1e-05, clip: Bounds = None, return_stats: bool = False,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind | tuple[_Kind, _Kind, _Kind]: ...
@overload
def batch_norm2d(
    x: ArrayLike, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None, *,
    eps: float = 1e-05, clip: Bounds = None, return_stats: Literal[False] = False,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
@overload
def batch_norm2d(
    x: ArrayLike, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None, *,
    eps: float = 1e-05, clip: Bounds = None, return_stats: Literal[True] = ...,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]: ...
@overload
def batch_norm2d(
    x: ArrayLike, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None, *,
    eps: float = 1e-05, clip: Bounds = None, return_stats: bool = False,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[Any], NDArray[Any]]: ...

@overload
def batch_norm3d(
    x: _Kind, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None, *,
    eps: float = 1e-05, clip: Bounds = None, return_stats: Literal[False] = False,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """Normalise each channel of a 3-D batch, then scale, shift and clip it.

    The result is `clip((x - mean) / sqrt(var + eps) * weight + bias)`. Unless both are given,
    `mean` and the biased `var` are each channel's own, over all other axes of `x`, which is
    `(..., C, *spatial)`. No running statistics are kept. Features of shape `(N, C)` need a spatial
    axis: pass `x[..., None]` to the 1-D function.

    Returns
    -------
    y : array
        The normalised cells, in the dtype of `x`, or float64 for integers.
    mean : array
        With `return_stats`: each mean, of shape `(C,)`.
    var : array
        Each biased variance, likewise. Both are float32 for half precision.
    """
@overload
def batch_norm3d(
    x: _Kind, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None, *,
    eps: float = 1e-05, clip: Bounds = None, return_stats: Literal[True] = ...,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind, _Kind]: ...
@overload
def batch_norm3d(
    x: _Kind, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None, *,
    eps: float = 1e-05, clip: Bounds = None, return_stats: bool = False,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind | tuple[_Kind, _Kind, _Kind]: ...
@overload
def batch_norm3d(
    x: ArrayLike, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None, *,
    eps: float = 1e-05, clip: Bounds = None, return_stats: Literal[False] = False,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
@overload
def batch_norm3d(
    x: ArrayLike, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None, *,
    eps: float = 1e-05, clip: Bounds = None, return_stats: Literal[True] = ...,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]: ...
@overload
def batch_norm3d(
    x: ArrayLike, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None, *,
    eps: float = 1e-05, clip: Bounds = None, return_stats: bool = False,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[Any], NDArray[Any]]: ...

@overload
def batch_norm1d_backward(
    grad: _Kind, x: Any, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None,
    *, eps: float = 1e-05, clip: Bounds = None, stats: Any = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind | None, _Kind | None]:
    """The gradients of `batch_norm1d` for `x`, `weight` and `bias`.

    A cell at or beyond a bound of `clip` passes no gradient back.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    grad_weight : array
        The gradient for `weight`, and of its shape. `None` without one.
    grad_bias : array
        The gradient for `bias`, or `None` without one. The three come as a tuple.
    """
@overload
def batch_norm1d_backward(
    grad: ArrayLike, x: Any, mean: Any = None, var: Any = None, weight: Any = None,
    bias: Any = None, *, eps: float = 1e-05, clip: Bounds = None, stats: Any = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any] | None, NDArray[Any] | None]: ...

@overload
def batch_norm2d_backward(
    grad: _Kind, x: Any, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None,
    *, eps: float = 1e-05, clip: Bounds = None, stats: Any = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind | None, _Kind | None]:
    """The gradients of `batch_norm2d` for `x`, `weight` and `bias`.

    A cell at or beyond a bound of `clip` passes no gradient back.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    grad_weight : array
        The gradient for `weight`, and of its shape. `None` without one.
    grad_bias : array
        The gradient for `bias`, or `None` without one. The three come as a tuple.
    """
@overload
def batch_norm2d_backward(
    grad: ArrayLike, x: Any, mean: Any = None, var: Any = None, weight: Any = None,
    bias: Any = None, *, eps: float = 1e-05, clip: Bounds = None, stats: Any = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any] | None, NDArray[Any] | None]: ...

@overload
def batch_norm3d_backward(
    grad: _Kind, x: Any, mean: Any = None, var: Any = None, weight: Any = None, bias: Any = None,
    *, eps: float = 1e-05, clip: Bounds = None, stats: Any = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind | None, _Kind | None]:
    """The gradients of `batch_norm3d` for `x`, `weight` and `bias`.

    A cell at or beyond a bound of `clip` passes no gradient back.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    grad_weight : array
        The gradient for `weight`, and of its shape. `None` without one.
    grad_bias : array
        The gradient for `bias`, or `None` without one. The three come as a tuple.
    """
@overload
def batch_norm3d_backward(
    grad: ArrayLike, x: Any, mean: Any = None, var: Any = None, weight: Any = None,
    bias: Any = None, *, eps: float = 1e-05, clip: Bounds = None, stats: Any = None,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any] | None, NDArray[Any] | None]: ...

@overload
def group_norm1d(
    x: _Kind, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05, *,
    clip: Bounds = None, return_stats: Literal[False] = False, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """Normalise each sample's groups of 1-D channels, then scale, shift and clip.

    `x` is `(..., C, *spatial)`. The result is `clip((x - mean) / sqrt(var + eps) * weight + bias)`,
    with each group's own mean and biased variance. `num_groups=C` is instance norm.

    Returns
    -------
    y : array
        The normalised cells, in the dtype of `x`, or float64 for integers.
    mean : array
        With `return_stats`: each mean, of shape `(..., num_groups)`.
    var : array
        Each biased variance, likewise. Both are float32 for half precision.
    """
@overload
def group_norm1d(
    x: _Kind, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05, *,
    clip: Bounds = None, return_stats: Literal[True] = ..., channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind, _Kind]: ...
@overload
def group_norm1d(
    x: _Kind, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05, *,
    clip: Bounds = None, return_stats: bool = False, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind | tuple[_Kind, _Kind, _Kind]: ...
@overload
def group_norm1d(
    x: ArrayLike, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05, *,
    clip: Bounds = None, return_stats: Literal[False] = False, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
@overload
def group_norm1d(
    x: ArrayLike, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05, *,
    clip: Bounds = None, return_stats: Literal[True] = ..., channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]: ...
@overload
def group_norm1d(
    x: ArrayLike, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05, *,
    clip: Bounds = None, return_stats: bool = False, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[Any], NDArray[Any]]: ...

@overload
def group_norm2d(
    x: _Kind, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05, *,
    clip: Bounds = None, return_stats: Literal[False] = False, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """Normalise each sample's groups of 2-D channels, then scale, shift and clip.

    `x` is `(..., C, *spatial)`. The result is `clip((x - mean) / sqrt(var + eps) * weight + bias)`,
    with each group's own mean and biased variance. `num_groups=C` is instance norm.

    Returns
    -------
    y : array
        The normalised cells, in the dtype of `x`, or float64 for integers.
    mean : array
        With `return_stats`: each mean, of shape `(..., num_groups)`.
    var : array
        Each biased variance, likewise. Both are float32 for half precision.
    """
@overload
def group_norm2d(
    x: _Kind, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05, *,
    clip: Bounds = None, return_stats: Literal[True] = ..., channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind, _Kind]: ...
@overload
def group_norm2d(
    x: _Kind, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05, *,
    clip: Bounds = None, return_stats: bool = False, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind | tuple[_Kind, _Kind, _Kind]: ...
@overload
def group_norm2d(
    x: ArrayLike, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05, *,
    clip: Bounds = None, return_stats: Literal[False] = False, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
@overload
def group_norm2d(
    x: ArrayLike, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05, *,
    clip: Bounds = None, return_stats: Literal[True] = ..., channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]: ...
@overload
def group_norm2d(
    x: ArrayLike, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05, *,
    clip: Bounds = None, return_stats: bool = False, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[Any], NDArray[Any]]: ...

@overload
def group_norm3d(
    x: _Kind, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05, *,
    clip: Bounds = None, return_stats: Literal[False] = False, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """Normalise each sample's groups of 3-D channels, then scale, shift and clip.

    `x` is `(..., C, *spatial)`. The result is `clip((x - mean) / sqrt(var + eps) * weight + bias)`,
    with each group's own mean and biased variance. `num_groups=C` is instance norm.

    Returns
    -------
    y : array
        The normalised cells, in the dtype of `x`, or float64 for integers.
    mean : array
        With `return_stats`: each mean, of shape `(..., num_groups)`.
    var : array
        Each biased variance, likewise. Both are float32 for half precision.
    """
@overload
def group_norm3d(
    x: _Kind, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05, *,
    clip: Bounds = None, return_stats: Literal[True] = ..., channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind, _Kind]: ...
@overload
def group_norm3d(
    x: _Kind, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05, *,
    clip: Bounds = None, return_stats: bool = False, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind | tuple[_Kind, _Kind, _Kind]: ...
@overload
def group_norm3d(
    x: ArrayLike, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05, *,
    clip: Bounds = None, return_stats: Literal[False] = False, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
@overload
def group_norm3d(
    x: ArrayLike, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05, *,
    clip: Bounds = None, return_stats: Literal[True] = ..., channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]: ...
@overload
def group_norm3d(
    x: ArrayLike, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05, *,
    clip: Bounds = None, return_stats: bool = False, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any] | tuple[NDArray[Any], NDArray[Any], NDArray[Any]]: ...

@overload
def group_norm1d_backward(
    grad: _Kind, x: Any, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05,
    *, clip: Bounds = None, stats: Any = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind | None, _Kind | None]:
    """The gradients of `group_norm1d` for `x`, `weight` and `bias`.

    A cell at or beyond a bound of `clip` passes no gradient back.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    grad_weight : array
        The gradient for `weight`, and of its shape. `None` without one.
    grad_bias : array
        The gradient for `bias`, or `None` without one. The three come as a tuple.
    """
@overload
def group_norm1d_backward(
    grad: ArrayLike, x: Any, num_groups: Int, weight: Any = None, bias: Any = None,
    eps: float = 1e-05, *, clip: Bounds = None, stats: Any = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any] | None, NDArray[Any] | None]: ...

@overload
def group_norm2d_backward(
    grad: _Kind, x: Any, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05,
    *, clip: Bounds = None, stats: Any = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind | None, _Kind | None]:
    """The gradients of `group_norm2d` for `x`, `weight` and `bias`.

    A cell at or beyond a bound of `clip` passes no gradient back.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    grad_weight : array
        The gradient for `weight`, and of its shape. `None` without one.
    grad_bias : array
        The gradient for `bias`, or `None` without one. The three come as a tuple.
    """
@overload
def group_norm2d_backward(
    grad: ArrayLike, x: Any, num_groups: Int, weight: Any = None, bias: Any = None,
    eps: float = 1e-05, *, clip: Bounds = None, stats: Any = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any] | None, NDArray[Any] | None]: ...

@overload
def group_norm3d_backward(
    grad: _Kind, x: Any, num_groups: Int, weight: Any = None, bias: Any = None, eps: float = 1e-05,
    *, clip: Bounds = None, stats: Any = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[_Kind, _Kind | None, _Kind | None]:
    """The gradients of `group_norm3d` for `x`, `weight` and `bias`.

    A cell at or beyond a bound of `clip` passes no gradient back.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    grad_weight : array
        The gradient for `weight`, and of its shape. `None` without one.
    grad_bias : array
        The gradient for `bias`, or `None` without one. The three come as a tuple.
    """
@overload
def group_norm3d_backward(
    grad: ArrayLike, x: Any, num_groups: Int, weight: Any = None, bias: Any = None,
    eps: float = 1e-05, *, clip: Bounds = None, stats: Any = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> tuple[NDArray[Any], NDArray[Any] | None, NDArray[Any] | None]: ...

@overload
def unfold1d(
    x: _Kind, kernel_size: Ints, dilation: Ints = 1, padding: Padding = 0, stride: Ints = 1, *,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """Each 1-D window's taps as a column: `(..., C * taps, windows)`.

    `x` needs a channel axis. With `channels_last` the result's last two axes are swapped.

    Returns
    -------
    y : array
        The columns.
    """
@overload
def unfold1d(
    x: ArrayLike, kernel_size: Ints, dilation: Ints = 1, padding: Padding = 0, stride: Ints = 1, *,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def unfold2d(
    x: _Kind, kernel_size: Ints, dilation: Ints = 1, padding: Padding = 0, stride: Ints = 1, *,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """Each 2-D window's taps as a column: `(..., C * taps, windows)`.

    `x` needs a channel axis. With `channels_last` the result's last two axes are swapped.

    Returns
    -------
    y : array
        The columns.
    """
@overload
def unfold2d(
    x: ArrayLike, kernel_size: Ints, dilation: Ints = 1, padding: Padding = 0, stride: Ints = 1, *,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def unfold3d(
    x: _Kind, kernel_size: Ints, dilation: Ints = 1, padding: Padding = 0, stride: Ints = 1, *,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """Each 3-D window's taps as a column: `(..., C * taps, windows)`.

    `x` needs a channel axis. With `channels_last` the result's last two axes are swapped.

    Returns
    -------
    y : array
        The columns.
    """
@overload
def unfold3d(
    x: ArrayLike, kernel_size: Ints, dilation: Ints = 1, padding: Padding = 0, stride: Ints = 1, *,
    channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def unfold1d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, dilation: Ints = 1, padding: Padding = 0,
    stride: Ints = 1, *, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `unfold1d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def unfold1d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, dilation: Ints = 1, padding: Padding = 0,
    stride: Ints = 1, *, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def unfold2d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, dilation: Ints = 1, padding: Padding = 0,
    stride: Ints = 1, *, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `unfold2d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def unfold2d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, dilation: Ints = 1, padding: Padding = 0,
    stride: Ints = 1, *, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def unfold3d_backward(
    grad: _Kind, x: Any, kernel_size: Ints, dilation: Ints = 1, padding: Padding = 0,
    stride: Ints = 1, *, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `unfold3d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def unfold3d_backward(
    grad: ArrayLike, x: Any, kernel_size: Ints, dilation: Ints = 1, padding: Padding = 0,
    stride: Ints = 1, *, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def fold1d(
    x: _Kind, output_size: Ints, kernel_size: Ints, dilation: Ints = 1, padding: Padding = 0,
    stride: Ints = 1, *, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """Add columns, laid out as `unfold1d` gives them, into 1-D planes.

    Returns
    -------
    y : array
        The planes that the columns add up to. Integers widen as in `np.sum`.
    """
@overload
def fold1d(
    x: ArrayLike, output_size: Ints, kernel_size: Ints, dilation: Ints = 1, padding: Padding = 0,
    stride: Ints = 1, *, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def fold2d(
    x: _Kind, output_size: Ints, kernel_size: Ints, dilation: Ints = 1, padding: Padding = 0,
    stride: Ints = 1, *, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """Add columns, laid out as `unfold2d` gives them, into 2-D planes.

    Returns
    -------
    y : array
        The planes that the columns add up to. Integers widen as in `np.sum`.
    """
@overload
def fold2d(
    x: ArrayLike, output_size: Ints, kernel_size: Ints, dilation: Ints = 1, padding: Padding = 0,
    stride: Ints = 1, *, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def fold3d(
    x: _Kind, output_size: Ints, kernel_size: Ints, dilation: Ints = 1, padding: Padding = 0,
    stride: Ints = 1, *, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> _Kind:
    """Add columns, laid out as `unfold3d` gives them, into 3-D planes.

    Returns
    -------
    y : array
        The planes that the columns add up to. Integers widen as in `np.sum`.
    """
@overload
def fold3d(
    x: ArrayLike, output_size: Ints, kernel_size: Ints, dilation: Ints = 1, padding: Padding = 0,
    stride: Ints = 1, *, channels_last: bool = False, deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def fold1d_backward(
    grad: _Kind, x: Any, output_size: Ints, kernel_size: Ints, dilation: Ints = 1,
    padding: Padding = 0, stride: Ints = 1, *, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `fold1d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def fold1d_backward(
    grad: ArrayLike, x: Any, output_size: Ints, kernel_size: Ints, dilation: Ints = 1,
    padding: Padding = 0, stride: Ints = 1, *, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def fold2d_backward(
    grad: _Kind, x: Any, output_size: Ints, kernel_size: Ints, dilation: Ints = 1,
    padding: Padding = 0, stride: Ints = 1, *, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `fold2d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def fold2d_backward(
    grad: ArrayLike, x: Any, output_size: Ints, kernel_size: Ints, dilation: Ints = 1,
    padding: Padding = 0, stride: Ints = 1, *, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def fold3d_backward(
    grad: _Kind, x: Any, output_size: Ints, kernel_size: Ints, dilation: Ints = 1,
    padding: Padding = 0, stride: Ints = 1, *, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `fold3d` for `x`.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def fold3d_backward(
    grad: ArrayLike, x: Any, output_size: Ints, kernel_size: Ints, dilation: Ints = 1,
    padding: Padding = 0, stride: Ints = 1, *, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def interpolate1d(
    x: _Kind, size: Ints | None = None, scale_factor: Numbers | None = None,
    mode: Resampling = "nearest", align_corners: bool | None = None, *, antialias: bool = False,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """Resize 1-D planes, with the modes and coordinates of PyTorch's `interpolate`.

    Give exactly one of `size` and `scale_factor`. The nearest modes keep the dtype. In the others,
    integers give float64 unless `dtype` is given.

    Returns
    -------
    y : array
        The resized planes.
    """
@overload
def interpolate1d(
    x: ArrayLike, size: Ints | None = None, scale_factor: Numbers | None = None,
    mode: Resampling = "nearest", align_corners: bool | None = None, *, antialias: bool = False,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def interpolate2d(
    x: _Kind, size: Ints | None = None, scale_factor: Numbers | None = None,
    mode: Resampling = "nearest", align_corners: bool | None = None, *, antialias: bool = False,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """Resize 2-D planes, with the modes and coordinates of PyTorch's `interpolate`.

    Give exactly one of `size` and `scale_factor`. The nearest modes keep the dtype. In the others,
    integers give float64 unless `dtype` is given.

    Returns
    -------
    y : array
        The resized planes.
    """
@overload
def interpolate2d(
    x: ArrayLike, size: Ints | None = None, scale_factor: Numbers | None = None,
    mode: Resampling = "nearest", align_corners: bool | None = None, *, antialias: bool = False,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def interpolate3d(
    x: _Kind, size: Ints | None = None, scale_factor: Numbers | None = None,
    mode: Resampling = "nearest", align_corners: bool | None = None, *, antialias: bool = False,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """Resize 3-D planes, with the modes and coordinates of PyTorch's `interpolate`.

    Give exactly one of `size` and `scale_factor`. The nearest modes keep the dtype. In the others,
    integers give float64 unless `dtype` is given.

    Returns
    -------
    y : array
        The resized planes.
    """
@overload
def interpolate3d(
    x: ArrayLike, size: Ints | None = None, scale_factor: Numbers | None = None,
    mode: Resampling = "nearest", align_corners: bool | None = None, *, antialias: bool = False,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def interpolate1d_backward(
    grad: _Kind, x: Any, size: Ints | None = None, scale_factor: Numbers | None = None,
    mode: Resampling = "nearest", align_corners: bool | None = None, *, antialias: bool = False,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `interpolate1d` for `x`. It is the exact transpose.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def interpolate1d_backward(
    grad: ArrayLike, x: Any, size: Ints | None = None, scale_factor: Numbers | None = None,
    mode: Resampling = "nearest", align_corners: bool | None = None, *, antialias: bool = False,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def interpolate2d_backward(
    grad: _Kind, x: Any, size: Ints | None = None, scale_factor: Numbers | None = None,
    mode: Resampling = "nearest", align_corners: bool | None = None, *, antialias: bool = False,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `interpolate2d` for `x`. It is the exact transpose.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def interpolate2d_backward(
    grad: ArrayLike, x: Any, size: Ints | None = None, scale_factor: Numbers | None = None,
    mode: Resampling = "nearest", align_corners: bool | None = None, *, antialias: bool = False,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...

@overload
def interpolate3d_backward(
    grad: _Kind, x: Any, size: Ints | None = None, scale_factor: Numbers | None = None,
    mode: Resampling = "nearest", align_corners: bool | None = None, *, antialias: bool = False,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> _Kind:
    """The gradient of `interpolate3d` for `x`. It is the exact transpose.

    Returns
    -------
    grad_x : array
        The gradient for `x`, and of its shape.
    """
@overload
def interpolate3d_backward(
    grad: ArrayLike, x: Any, size: Ints | None = None, scale_factor: Numbers | None = None,
    mode: Resampling = "nearest", align_corners: bool | None = None, *, antialias: bool = False,
    dtype: DTypeLike | None = None, axes: Places = None, channels_last: bool = False,
    deterministic: bool = False, out: Any = None
) -> NDArray[Any]: ...
