"""A host `x` with a mask: its cells leave their windows, and a forward result is masked too."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._cpu import arrays as host
from .._geometry.dtypes import Dtype, is_float
from .._ops.family import Operation, Options
from .places import run_at, taken_apart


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
        np.rint(np.nan_to_num(value, nan=np.inf))
        if isinstance(value, float | np.floating)
        else value
    )
    return min(max(int(np.nan_to_num(whole)), limits.min), limits.max)


def masked_like(x: Any, y: Any, hollow: Any, nodata: Any) -> Any:
    fill = _fill_value_of(x) if nodata is None else nodata
    return np.ma.masked_array(y, hollow, fill_value=_fitted(fill, y.dtype))


def run_masked(operation: Operation, arguments: Options, is_a_part: bool = False) -> Any:
    """An `x` with no masked cell counts as plain, unless it `is_a_part` of a masked array."""
    given = arguments["x"]
    given = given if isinstance(given, Sequence) else np.asanyarray(given)  # it may read a file
    x, mask = host.split_mask(operation.name, "x", given)
    masking, out = operation.masking, arguments["out"]
    gives_mask = masking.results(arguments)[-1] == "hollow"
    if mask is None and not (is_a_part and gives_mask):
        return run_at(host, operation, *taken_apart(operation, arguments | {"x": x}))
    if gives_mask and out is not None:
        is_pair = arguments.get("return_indices") and isinstance(out, tuple)
        out = (*out, None) if is_pair else (out, None)
    mask = np.zeros(x.shape, bool) if mask is None else mask
    changes = {"x": x, "mask": mask, "out": out}
    result = run_at(host, masking, *taken_apart(masking, arguments | changes))
    if not gives_mask:
        return result
    y, *indices, hollow = result
    if (
        np.ma.isMaskedArray(given) or mask.any() or hollow.any()
    ):  # else it has no say in `fill_value`
        y = masked_like(given, y, hollow, arguments["nodata"])
    return (y, *indices) if indices else y
