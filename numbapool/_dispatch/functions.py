"""The public functions. A repeated call on plain NumPy arrays goes straight to its program."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from .._geometry.arguments import Shape, is_shape
from .._geometry.dtypes import FLOAT64, INT64
from .._geometry.errors import bad_type
from .._ops import OPERATIONS
from .._ops.call import Outline
from .._ops.docstrings import docstring
from .._ops.family import Operation, Options, Part
from .outlines import checked
from .places import run_if_clean
from .routing import is_compiling, labels_adapter, route, uncompiled

Public: TypeAlias = Callable[..., Any]

# Python then binds the arguments, many times faster than `inspect` would.
_SOURCE = "def {name}{parameters}: return _enter({name!r}, ({arrays},), ({options},), out)"


def _enter(name: str, arrays: tuple[Any, ...], options: tuple[Any, ...], out: Any) -> Any:
    if is_compiling():
        from .._interop.torch.compiling import enter

        return enter(name, arrays, options, out)
    operation = OPERATIONS[name]
    result = run_if_clean(operation, arrays, options) if out is None else None
    return route(operation, arrays, options, out) if result is None else result


def _define(operation: Operation) -> Public:
    signature = operation.signature
    bare = signature.replace(
        parameters=[p.replace(annotation=p.empty) for p in signature.parameters.values()]
    )
    arrays, options = ", ".join(operation.arrays), ", ".join(operation.options)
    source = _SOURCE.format(name=operation.name, parameters=bare, arrays=arrays, options=options)
    scope: Options = {}
    exec(source, globals(), scope)  # torch.compile finds a function's globals by their module
    function = scope[operation.name]
    function.__module__ = "numbapool"
    function.__doc__ = docstring(operation)
    function.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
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
        return operation, operation.defaults | operation.signature.bind(*args, **options).arguments
    except TypeError as error:
        raise TypeError(f"{operation.name}: {error}") from None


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
