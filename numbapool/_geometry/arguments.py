"""Turn the accepted spellings of a window's arguments into ints, three axes at a time."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from .errors import Spatial, bad_value
from .portable import portable

Triple: TypeAlias = tuple[int, int, int]
Shape: TypeAlias = tuple[int, ...]
Int: TypeAlias = int | np.integer[Any]
Ints: TypeAlias = Int | Sequence[Int]
Sizes: TypeAlias = Int | Sequence[Int | None] | None
Padding: TypeAlias = Int | str | Sequence[Int | Sequence[Int]]

LIMIT = 2**31
PADDINGS = ("valid", "same", "same_lower")
EXPLICIT, SAME, SAME_LOWER = range(3)

NOT_INTS = "{} must be an int, or a sequence of 1 or {} ints, got {!r}"
NOT_PADDING = (
    "padding must be 'valid', 'same', 'same_lower', an int, or a sequence of 1 or {} "
    "ints or (before, after) pairs, got {!r}"
)
NOT_A_CHOICE = "{} must be one of {}, got {!r}"
NOT_AN_INT = "{} must be an int, got {!r}"
NOT_A_NUMBER = "{} must be a number, got {!r}"


def is_int(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _entries(value: Any) -> list[Any]:
    """A sequence's entries; anything else is one entry."""
    if isinstance(value, np.ndarray) and value.ndim <= 2 and value.size <= 64:
        value = value.tolist()
    return list(value) if isinstance(value, tuple | list | range) else [value]


def _lift(entries: list[Any], rank: int, lead: Any) -> Any:
    return (lead,) * (3 - rank) + tuple(entries * (rank // len(entries)))


def entry_count(value: Any) -> int:
    """How many entries a per-axis argument was given with: 0 for `None`."""
    return 0 if value is None else len(_entries(value))


def integer(name: str, argument: str, value: Any) -> int:
    if not is_int(value):
        bad_value(name, NOT_AN_INT, argument, value)
    return int(value)


def number(name: str, argument: str, value: Any) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        bad_value(name, NOT_A_NUMBER, argument, value)
    return float(value)


def choice(name: str, argument: str, value: Any, choices: tuple[str, ...]) -> int:
    """The position of `value` among `choices`."""
    if not isinstance(value, str) or value not in choices:
        bad_value(name, NOT_A_CHOICE, argument, choices, value)
    return choices.index(value)


def per_axis(name: str, argument: str, value: Any, rank: int, lead: int) -> Triple:
    """One int an axis, with `lead` for the unit axes in front."""
    entries = _entries(value)
    if len(entries) not in (1, rank) or not all(map(is_int, entries)):
        bad_value(name, NOT_INTS, argument, rank, value)
    return _lift([int(entry) for entry in entries], rank, lead)


def sizes_or(name: str, value: Any, rank: int, kept: Triple) -> Triple:
    """An `output_size` in which `None` stands for that axis of `kept`."""
    entries = _entries(value)
    if len(entries) not in (1, rank) or not all(e is None or is_int(e) for e in entries):
        bad_value(name, NOT_INTS, "output_size", rank, value)
    depth, height, width = (
        old if new is None else int(new)
        for old, new in zip(kept, _lift(entries, rank, 1), strict=True)
    )
    return depth, height, width


def int_tuple(name: str, argument: str, value: Any, like: Shape) -> Shape:
    """`value`, which has as many entries as `like`, as a shape."""
    entries = _entries(value)
    if not all(map(is_int, entries)):
        bad_value(name, NOT_INTS, argument, len(like), value)
    return tuple(map(int, entries))


def padding_pairs(name: str, value: Any, rank: int) -> tuple[int, Triple, Triple]:
    """The kind of padding, then the explicit amounts before and after each axis."""
    if isinstance(value, str) and value in PADDINGS:
        return PADDINGS.index(value), (0, 0, 0), (0, 0, 0)
    pairs = [[entry] * 2 if is_int(entry) else _entries(entry) for entry in _entries(value)]
    if len(pairs) not in (1, rank) or not all(len(p) == 2 and all(map(is_int, p)) for p in pairs):
        bad_value(name, NOT_PADDING, rank, value)
    before, after = (_lift([int(pair[side]) for pair in pairs], rank, 0) for side in (0, 1))
    return EXPLICIT, before, after


@portable
def bounded(name: str, argument: str, values: Triple, rank: int, least: int) -> Triple:
    for value in values:
        if value < least:
            rule = "{} must be at least {} on every axis, got {}"
            bad_value(name, rule, argument, least, Spatial(values, rank))
        if value >= LIMIT:
            rule = "{} must be below 2**{} on every axis, got {}"
            bad_value(name, rule, argument, 31, Spatial(values, rank))
    return values


@portable
def positive(name: str, argument: str, value: Any, rank: int) -> Triple:
    return bounded(name, argument, per_axis(name, argument, value, rank, 1), rank, 1)
