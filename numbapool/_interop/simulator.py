"""The arrays of Numba's CUDA simulator are in host memory, so the CPU kernels serve them."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numba import cuda

from .._dispatch.execution import execute, members_of, one_or_all
from .._dispatch.outlines import stand_ins
from .._geometry.errors import bad_type
from .._ops.family import Operation, Options


def values(name: str, argument: str, value: Any) -> Any:
    if isinstance(value, np.ndarray):
        bad_type(name, "{} must be on the same device as the other arrays", argument)
    return getattr(value, "_ary", value)


def are_plain(name: str, arrays: Iterable[Any]) -> bool:
    return True


def run(operation: Operation, arguments: Options, execute: Callable[..., Any] = execute) -> Any:
    name = operation.name
    absent = *stand_ins(operation, arguments), *operation.fixed
    outs = members_of(arguments["out"])
    hosts = {
        key: values(name, key, arguments[key]) for key in operation.arrays if key not in absent
    }
    hosts["out"] = one_or_all([values(name, "out", out) for out in outs])
    results = itertools.zip_longest(members_of(execute(operation, arguments | hosts)), outs)
    return one_or_all(
        [out if y is None or out is not None else cuda.to_device(y) for y, out in results]
    )


apply = run
