"""The public functions. A repeated call on plain NumPy arrays goes straight to its program."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeAlias, TypeVar

from .._geometry.arguments import Shape, is_shape
from .._geometry.dtypes import FLOAT64, INT64
from .._geometry.errors import bad_type
from .._ops import OPERATIONS
from .._ops.call import Outline
from .._ops.docstrings import docstring
from .._ops.family import Operation, Options, Part
from .execution import run_if_clean
from .outlines import checked
from .routing import labels_adapter, route

Public: TypeAlias = Callable[..., Any]
_P = ParamSpec("_P")
_R = TypeVar("_R")

# Python then binds the arguments, many times faster than `inspect` would.
_SOURCE = "def {name}{parameters}: return _enter({name!r}, ({arrays},), ({options},), out)"


def _is_compiling() -> bool:
    """Whether `torch.compile` is reading this code. It must get no further into it."""
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def uncompiled(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """`torch.compile` ends its graph here, and calls the function as it is."""

    @functools.wraps(function)
    def guarded(*args: _P.args, **options: _P.kwargs) -> _R:
        if _is_compiling():
            from .compiling import outside

            return outside(function, *args, **options)
        return function(*args, **options)

    return guarded


def _enter(name: str, arrays: tuple[Any, ...], options: tuple[Any, ...], out: Any) -> Any:
    if _is_compiling():
        from .compiling import enter

        return enter(name, arrays, options, out)
    operation = OPERATIONS[name]
    result = run_if_clean(operation, arrays, options, out)
    return route(operation, arrays, options, out) if result is None else result


def _define(operation: Operation) -> Public:
    """Its types are in the stub alone: spelled out, they would bury the signature in `help`."""
    signature = operation.signature
    bare = signature.replace(
        parameters=[p.replace(annotation=p.empty) for p in signature.parameters.values()]
    )
    arrays, options = ", ".join(operation.arrays), ", ".join(operation.options)
    if operation.pair:
        both = f"*OPERATIONS[{operation.name!r}].unpaired({operation.pair})"
        arrays = arrays.replace(", ".join(operation.family.saved), both)
    source = _SOURCE.format(name=operation.name, parameters=bare, arrays=arrays, options=options)
    scope: Options = {}
    exec(source, globals(), scope)  # torch.compile finds a function's globals by their module
    function = scope[operation.name]
    function.__module__ = "numbapool"
    function.__doc__ = docstring(operation)
    return function


PUBLIC = {
    _define(operation): operation for operation in OPERATIONS.values() if operation.member.doc
}


def bind(
    caller: str, function: Any, args: Sequence[Any], options: Options
) -> tuple[Operation, Options]:
    """A public function's operation, and every argument of a call by name."""
    if not inspect.isfunction(function) or function not in PUBLIC:
        bad_type(caller, "f must be one of numbapool's operations, got {!r}", function)
    operation = PUBLIC[function]
    try:
        given = operation.signature.bind(*args, **options).arguments
    except TypeError as error:
        raise TypeError(f"{operation.name}: {error}") from None
    if operation.pair in given:
        given |= zip(
            operation.family.saved, operation.unpaired(given.pop(operation.pair)), strict=True
        )
    return operation, operation.defaults | given


@uncompiled
def output_shape(f: Callable[..., Any], *args: Any, **options: Any) -> Shape:
    """The shape of `f(*args, **options)` for a forward function `f`, without computing it.

    A tuple of ints may stand in for any of the arrays. Bad arguments raise as they would in `f`.

    Returns
    -------
    shape : tuple of int
        That of the values, if `f` would return indices too.

    Examples
    --------
    >>> output_shape(conv2d, (8, 3, 32, 32), (16, 3, 5, 5), stride=2)
    (8, 16, 14, 14)
    """
    operation, arguments = bind("output_shape", f, args, options)
    if operation.part is not Part.FORWARD:
        bad_type("output_shape", "f must be a forward function, got {}", operation.name)
    if adapter := labels_adapter(arguments["x"]):
        arguments = adapter.by_position(operation, arguments)
    for name in operation.arrays:
        if is_shape(arguments[name]):
            dtype = INT64 if name == "indices" else FLOAT64
            arguments[name] = Outline(tuple(map(int, arguments[name])), dtype)
    return checked(operation, arguments).fit.y
