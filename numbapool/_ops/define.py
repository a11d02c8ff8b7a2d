"""Derive the 1-D, 2-D and 3-D functions from one definition."""

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any, Concatenate, ParamSpec

from .._backend import Call
from .._dispatch import DEFINITIONS, PLAIN, Definition, dispatch, host_call
from .docstrings import docstring

P = ParamSpec("P")


def _renamed(body: Callable[..., Any], name: str) -> Callable[..., Any]:
    """A copy of `body` that Python's own errors about arguments call `name`."""
    copy = FunctionType(body.__code__, body.__globals__, name, body.__defaults__)
    copy.__kwdefaults__, copy.__qualname__ = body.__kwdefaults__, name
    return copy


def _define(
    pattern: str, definition: Callable[..., Any], rank: int, kind: int, **words: str
) -> Any:
    name = pattern.replace("Nd", f"{rank}d")
    call, body = host_call(name, rank, kind), _renamed(definition, name)

    def function(*args: Any, **options: Any) -> Any:
        for value in (*args, *options.values()) if options else args:
            if type(value) not in PLAIN:
                return dispatch(function, args, options)
        if "out" in options:
            return dispatch(function, args, options)
        return body(call, *args, **options)

    signature = inspect.signature(definition)
    signature = signature.replace(parameters=list(signature.parameters.values())[1:])
    function.__name__ = function.__qualname__ = name
    function.__module__ = "numbapool"
    function.__doc__ = docstring(definition.__doc__ or "", rank, signature, words)
    function.__dict__["__signature__"] = signature
    DEFINITIONS[function] = Definition(pattern, call, body)
    return function


def ranks(
    pattern: str, definition: Callable[Concatenate[Call, P], Any], kind: int = 0, **words: str
) -> tuple[Callable[P, Any], Callable[P, Any], Callable[P, Any]]:
    """The three functions that `pattern` names. `words` fill the docstring's `$` fields."""
    first, second, third = (_define(pattern, definition, rank, kind, **words) for rank in (1, 2, 3))
    return first, second, third
