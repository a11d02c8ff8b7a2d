"""Errors that name the function, the argument, the rule and the value."""

from typing import Any, NoReturn


def message(name: str, rule: str, *values: object) -> str:
    return f"{name}: {rule.format(*values)}"


def bad_value(name: str, rule: str, *values: object) -> NoReturn:
    raise ValueError(message(name, rule, *values))


def bad_type(name: str, rule: str, *values: object) -> NoReturn:
    raise TypeError(message(name, rule, *values))


def needs_values(name: str, argument: str, shape: object) -> NoReturn:
    bad_type(name, "the values of {} are needed here, got the shape {}", argument, shape)


_OUTSIDE = "indices must be at least 0 and below {}, the size of a plane, got {}"
_STRAY = "indices must each be in their own window, got {}"


class StrayIndexError(IndexError, ValueError):
    """Both a bad index and the sign of a bad argument."""


def bad_index(name: str, cells: int, index: Any) -> NoReturn:
    if 0 <= index < cells:
        raise StrayIndexError(message(name, _STRAY, index))
    raise IndexError(message(name, _OUTSIDE, cells, index))


def needs_output_size(name: str, cells: int, index: Any) -> NoReturn:
    """For an index that is outside its window, and perhaps outside its plane."""
    rule, values = (_STRAY, [index]) if 0 <= index < cells else (_OUTSIDE, [cells, index])
    advice = "pass the size that was pooled as output_size. Without it, " * bool(index >= 0)
    raise StrayIndexError(message(name, advice + rule, *values))
