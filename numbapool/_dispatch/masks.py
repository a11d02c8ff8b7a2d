"""A host `x` with a mask: its cells leave their windows, and a forward result is masked too."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._cpu import arrays as host
from .._geometry.dtypes import Dtype, is_float
from .._ops.family import Operation, Options
from .outlines import may_be_masked, stands_in


def _fill_value_of(x: Any) -> Any:
    """That of the first masked array in it, if it has one."""
    if isinstance(x, Sequence) and not isinstance(x, str | bytes | memoryview):
        return next((value for value in map(_fill_value_of, x) if value is not None), None)
    return x.fill_value if np.ma.isMaskedArray(x) else None


def _fitted(value: Any, dtype: Dtype) -> Any:
    """Clipped to the dtype's range. NumPy would let it wrap around, into what looks like data."""
    if value is None or dtype.kind == "b":
        return value
    if is_float(dtype):
        top = float(np.nextafter(*np.array([np.inf, 0], dtype)))
        return dtype.type(min(max(float(value), -top), top) if np.isfinite(value) else value)
    limits = np.iinfo(dtype)
    whole = (
        np.rint(np.nan_to_num(value, nan=np.inf)) if is_float(np.asarray(value).dtype) else value
    )
    return limits.max if whole > limits.max else limits.min if whole < limits.min else int(whole)


def masked_like(x: Any, y: Any, hollow: Any, nodata: Any) -> Any:
    fill = _fill_value_of(x) if nodata is None else nodata
    return np.ma.masked_array(y, hollow, fill_value=_fitted(fill, y.dtype))


def unmasked(operation: Operation, arguments: Options) -> tuple[Options, Any]:
    """The arguments with a plain `x`, and its `mask` if a cell is masked; and `x` as it was."""
    x = arguments["x"]
    if not may_be_masked("x", arguments) or type(x) is np.ndarray or stands_in(operation, "x", x):
        return arguments, x
    x = x if isinstance(x, Sequence) else np.asanyarray(x)  # only once, as it may read a file
    plain, mask = host.split_mask(operation.name, "x", x)
    if mask is None and arguments.get("min_count") and np.ma.isMaskedArray(x):
        mask = np.zeros(plain.shape, bool)  # its result may need one
    return arguments | {"x": plain} | ({} if mask is None else {"mask": mask}), x


def remasked(x: Any, arguments: Options, y: Any, hollow: Any) -> Any:
    """A plain chunk of a masked array stays plain if it can: it has no say in `fill_value`."""
    is_masked = np.ma.isMaskedArray(x) or arguments["mask"].any() or hollow.any()
    return masked_like(x, y, hollow, arguments["nodata"]) if is_masked else y
