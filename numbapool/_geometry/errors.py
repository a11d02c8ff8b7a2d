"""Errors that name the function, the argument, the rule and the value."""

from typing import NamedTuple


class Spatial(NamedTuple):
    """Three per-axis values, of which a message shows the `rank` that the caller gave."""

    values: tuple[int, int, int]
    rank: int

    def __repr__(self) -> str:
        return repr(self.values[3 - self.rank :])


def message(name: str, rule: str, values: tuple[object, ...]) -> str:
    return f"{name}: {rule.format(*values)}"


def bad_value(name: str, rule: str, *values: object) -> None:
    raise ValueError(message(name, rule, values))


def bad_type(name: str, rule: str, *values: object) -> None:
    raise TypeError(message(name, rule, values))


def bad_index(name: str, rule: str, *values: object) -> None:
    raise IndexError(message(name, rule, values))
