"""Decorators for code that is written once and runs in Python and under Numba."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types

from .._numba import link_as, link_chosen

Function = TypeVar("Function", bound=Callable[..., Any])

CACHE_ENTRIES = 1024
_SCALARS = frozenset({int, bool, str, type(None)})


def portable(function: Function) -> Function:
    """Let compiled code call `function`, which stays an ordinary function for Python."""
    link_as(function, function)
    return function


def _absent(others: int) -> Any:
    return {2: lambda given, a, b: None, 3: lambda given, a, b, c: None}[others]


def unless_none(function: Function) -> Function:
    """`portable`, and the result is `None` whenever the first argument is, in its type too."""

    @functools.wraps(function)
    def guarded(given: Any, *args: Any) -> Any:
        return None if given is None else function(given, *args)

    link_chosen(
        guarded, lambda given, *kinds: _absent(len(kinds)) if given == types.none else function
    )
    return cast(Function, guarded)


def remembered(function: Function) -> Function:
    """`portable`, with a bounded cache in Python. For arguments that are already checked."""
    cached = functools.lru_cache(CACHE_ENTRIES)(function)
    link_as(cached, function)
    return cast(Function, cached)


def _is_exact(value: object) -> bool:
    if type(value) is tuple:
        return all(type(item) is int or (type(item) is tuple and _is_exact(item)) for item in value)
    return type(value) in _SCALARS


def remembered_after(trusted: int) -> Callable[[Function], Function]:
    """`remembered`, for a function whose arguments after the first `trusted` are a user's.

    Those skip the cache unless their types are exact, since `(2.0, True) == (2, 1)`.
    """

    def decorate(function: Function) -> Function:
        cached = functools.lru_cache(CACHE_ENTRIES, typed=True)(function)

        @functools.wraps(function)
        def look_up(*args: Any) -> Any:
            for value in args[trusted:]:
                if type(value) not in _SCALARS and not _is_exact(value):
                    return function(*args)
            return cached(*args)

        link_as(look_up, function)
        return cast(Function, look_up)

    return decorate


@portable
def ceil_div(total: int, part: int) -> int:
    return -(-total // part)


@portable
def round_up(total: int, part: int) -> int:
    return -(-total // part) * part
