"""Overload every public function with its own definition."""

import functools
import inspect
from types import FunctionType
from typing import Any

from numba import types
from numba.extending import overload

from ..._backend import Call
from ..._dispatch import DEFINITIONS, Public
from ..._geometry.errors import bad_value
from ..._geometry.portable import portable
from ..._geometry.results import OVERLAP
from ..._numba import TypingError, link_as
from ..._ops.shapes_only import ARRAYS
from .twins import Body, Kind, twin

_SOURCE = """
def {name}({parameters}):
    {checks}
    return body(Call(name, rank, spatial, kind, backend), {arguments})
"""


@portable
def _span(array: Any) -> tuple[int, int]:
    low = high = types.int64(array.ctypes.data)
    for axis in range(array.ndim):
        reach = (array.shape[axis] - 1) * array.strides[axis]
        low, high = low + min(reach, 0), high + max(reach, 0)
    return low, high + array.itemsize


def _check_apart(name: str, out: Any, other: Any) -> None:
    """Refuse an `out` that shares memory with `other`."""


@twin(_check_apart)
def _check_apart_twin(name: Kind, out: Kind, other: Kind) -> Body:
    def check(name: str, out: Any, other: Any) -> None:
        mine, theirs = _span(out), _span(other)
        if (
            out.size
            and other.size
            and mine[0] < theirs[1]
            and theirs[0] < mine[1]
            and _interleave_badly(out, other)
        ):
            bad_value(name, OVERLAP)

    both_have_axes = all(isinstance(kind, types.Array) and kind.ndim for kind in (out, other))
    return check if both_have_axes else lambda name, out, other: None


@portable
def _interleave_badly(out: Any, other: Any) -> bool:
    """Whether arrays whose spans overlap may share a cell.

    They cannot if, modulo one of their strides, each keeps to its own range of bytes.
    """
    for period in out.strides:  # noqa: SIM110 - Numba has no generators in `all`
        if period and _is_beside(out, other, abs(period)):
            return False
    return True


@portable
def _width(array: Any, period: int) -> int:
    width = array.itemsize
    for axis in range(array.ndim):
        width += (array.shape[axis] - 1) * (abs(array.strides[axis]) % period)
    return width


@portable
def _is_beside(out: Any, other: Any, period: int) -> bool:
    gap = (_span(other)[0] - _span(out)[0]) % period
    return _width(out, period) <= gap and gap + _width(other, period) <= period


@functools.cache
def _positional(body: Any) -> Body:
    """A definition without keyword-only parameters or defaults, which Numba cannot take."""
    code = body.__code__
    code = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
    copy = FunctionType(code, body.__globals__, body.__name__)
    link_as(copy, copy)
    return copy


def _constant(function: Public, name: str, kind: Kind) -> Any:
    if isinstance(kind, types.Literal):
        return kind.literal_value
    if isinstance(kind, types.Type) and not isinstance(kind, types.Omitted):
        raise TypingError(f"{function.__name__}: {name} must be a constant inside @njit")
    return getattr(kind, "value", kind)


def _implementation(function: Public, kinds: dict[str, Kind]) -> Body:
    pattern, call, body = DEFINITIONS[function]
    parameters = inspect.signature(function).parameters
    arguments = {name: name for name in parameters}
    if "return_indices" in parameters:
        wanted = _constant(function, "return_indices", kinds.get("return_indices", False))
        arguments["return_indices"] = "True" if wanted else "None"
    is_float = isinstance(getattr(kinds.get("x"), "dtype", None), types.Float)
    if pattern == "max_unpoolNd" and not is_float:
        mode = _constant(function, "duplicates, for integers,", kinds.get("duplicates", "last"))
        arguments["duplicates"] = "(duplicates,)" if mode == "sum" else "duplicates"
    out = kinds.get("out")
    outs = (
        [f"out[{n}]" for n in range(len(out))]
        if isinstance(out, types.BaseTuple)
        else ["out"] * isinstance(out, types.Array)
    )
    inputs = [name for name in parameters if name in ARRAYS]
    checks = [
        f"check_apart(name, {o}, {other})"
        for n, o in enumerate(outs)
        for other in inputs + outs[:n]
    ]
    source = _SOURCE.format(
        name=call.name,
        parameters=", ".join(str(p.replace(annotation=p.empty)) for p in parameters.values()),
        checks="; ".join(checks),
        arguments=", ".join(arguments.values()),
    )
    scope = call._asdict() | {
        "__name__": __name__,
        "Call": Call,
        "body": _positional(body),
        "check_apart": _check_apart,
    }
    exec(source, scope)
    implementation: Any = scope[call.name]
    return implementation


def _register(function: Public) -> None:
    def choose(*args: Kind, **options: Kind) -> Body:
        names = inspect.signature(function).parameters
        return _implementation(function, dict(zip(names, args, strict=False)) | options)

    overload(function, strict=False, prefer_literal=True)(choose)


for _function, _definition in DEFINITIONS.items():
    if not _definition.pattern.startswith("_"):
        _register(_function)
