"""A call at which derivatives are taken, and the other calls that its rules make."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from .._backend import Array
from .._dispatch import DEFINITIONS, Options, Public
from .._ops.operands import is_shape
from .._ops.shapes_only import outline, without_out


class Rule(NamedTuple):
    """The derivative of one result in one argument, as a linear map and its transpose."""

    argument: str
    push: Callable[["Point", Array], Array]
    pull: Callable[["Point", Array], Array]
    result: int = 0


class Point:
    """A function and all its arguments by name. `results` outline those that have derivatives."""

    def __init__(self, function: Public, arguments: Options, results: list[Any]) -> None:
        self.function, self.arguments, self.results = function, without_out(arguments), results
        self.pattern, self.call, _ = DEFINITIONS[function]
        self.family = self.pattern.partition("Nd")[0] + "Nd"

    def __getitem__(self, name: str) -> Any:
        return self.arguments[name]

    def shape_of(self, name: str) -> tuple[int, ...]:
        return self[name] if is_shape(self[name]) else outline(self[name]).shape

    def relative(self, suffix: str, **changes: Any) -> Any:
        """Call the family's function of that suffix, with those of these arguments that it has."""
        function = _function_named(self.family + suffix, self.call.rank)
        known = self.arguments | {"return_indices": False} | changes
        return function(
            **{
                name: known[name]
                for name in inspect.signature(function).parameters
                if name in known
            }
        )


@functools.cache
def _function_named(pattern: str, rank: int) -> Public:
    return next(f for f, d in DEFINITIONS.items() if (d.pattern, d.call.rank) == (pattern, rank))
