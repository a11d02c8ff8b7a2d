"""Errors that name the function, the argument, the rule and the value."""

from typing import NoReturn


def message(name: str, rule: str, *values: object) -> str:
    return f"{name}: {rule.format(*values)}"


def bad_value(name: str, rule: str, *values: object) -> NoReturn:
    raise ValueError(message(name, rule, *values))


def bad_type(name: str, rule: str, *values: object) -> NoReturn:
    raise TypeError(message(name, rule, *values))


def needs_values(name: str, argument: str, shape: object) -> NoReturn:
    bad_type(name, "the values of {} are needed here, got the shape {}", argument, shape)


def bad_index(name: str, cells: int, index: object) -> NoReturn:
    rule = "indices must be at least 0 and below {}, the size of a plane, got {}"
    raise IndexError(message(name, rule, cells, index))
