"""How a twin is registered, and how it raises."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import overload

from ..._geometry import errors
from ..._numba import link_chosen

Kind = Any
"""The Numba type of an argument."""

Body = Callable[..., Any]


def twin(name: Body) -> Callable[[Body], Body]:
    """Compiled code that calls `name` runs what the decorated function picks for the types."""

    def register(choose: Body) -> Body:
        link_chosen(name, choose)
        return choose

    return register


def is_int(kind: Kind) -> bool:
    return isinstance(kind, types.Integer)


def is_sequence(kind: Kind) -> bool:
    return isinstance(kind, types.BaseTuple | types.List) or (
        isinstance(kind, types.Array) and kind.ndim == 1
    )


def members(kind: Kind) -> list[Kind]:
    return list(kind) if isinstance(kind, types.BaseTuple) else [kind.dtype]


class _Unformatted(Exception):
    """Compiled code cannot afford to format, so its errors carry `(name, rule, values)`."""

    def __str__(self) -> str:
        return errors.message(self.args[0], self.args[1], self.args[2])


class BadValue(_Unformatted, ValueError):
    pass


class BadType(_Unformatted, TypeError):
    pass


class BadIndex(_Unformatted, IndexError):
    pass


@overload(errors.bad_value, strict=False)
def _bad_value(name: Kind, rule: Kind, *values: Kind) -> Body:
    def fail(name: str, rule: str, *values: Any) -> None:
        raise BadValue(name, rule, values)

    return fail


@overload(errors.bad_type, strict=False)
def _bad_type(name: Kind, rule: Kind, *values: Kind) -> Body:
    def fail(name: str, rule: str, *values: Any) -> None:
        raise BadType(name, rule, values)

    return fail


@overload(errors.bad_index, strict=False)
def _bad_index(name: Kind, rule: Kind, *values: Kind) -> Body:
    def fail(name: str, rule: str, *values: Any) -> None:
        raise BadIndex(name, rule, values)

    return fail
