"""Twins of the functions that read window arguments and build shapes.

An argument of the wrong type compiles, and raises when it runs, as in Python.
"""

from typing import Any

from numba import int64, types

from ..._geometry import arguments, shapes
from ..._geometry.arguments import (
    EXPLICIT,
    NOT_A_CHOICE,
    NOT_A_NUMBER,
    NOT_AN_INT,
    NOT_INTS,
    NOT_PADDING,
    PADDINGS,
    Triple,
)
from ..._geometry.errors import bad_value
from ..._geometry.portable import portable
from ..._numba import tuple_setitem
from .twins import Body, Kind, is_int, is_sequence, members, twin


@portable
def _lifted(first: int, second: int, third: int, count: int, rank: int, lead: int) -> Triple:
    """Three axes from the first `count` entries, which is 1 or `rank`."""
    if count == 1:
        second = third = first
    if rank == 3:
        return first, second, third
    return (lead, first, second) if rank == 2 else (lead, lead, first)


def _entries(value: Any) -> Any:
    """The first three entries, of which a missing one repeats an earlier."""


@twin(_entries)
def _entries_twin(value: Kind) -> Body:
    if not is_sequence(value):
        return lambda value: (value, value, value)
    if isinstance(value, types.BaseTuple):
        second, third = min(1, len(value) - 1), min(2, len(value) - 1)
        return lambda value: (value[0], value[second], value[third])
    return lambda value: (value[0], value[min(1, len(value) - 1)], value[min(2, len(value) - 1)])


def _holds(kind: Kind, fits: Body) -> bool:
    """Whether `kind` fits, or is a sequence with entries that all do."""
    if is_sequence(kind):
        return members(kind) != [] and all(map(fits, members(kind)))
    return fits(kind)


@twin(arguments.entry_count)
def _entry_count(value: Kind) -> Body:
    if is_sequence(value):
        return lambda value: len(value)
    count = int(value != types.none)
    return lambda value: count


def _refusing(rule: str, result: Any) -> Body:
    def refuse(name: str, argument: str, value: Any) -> Any:
        bad_value(name, rule, argument, value)
        return result

    return refuse


@twin(arguments.integer)
def _integer(name: Kind, argument: Kind, value: Kind) -> Body:
    if is_int(value):
        return lambda name, argument, value: int64(value)
    return _refusing(NOT_AN_INT, 1)


@twin(arguments.number)
def _number(name: Kind, argument: Kind, value: Kind) -> Body:
    if isinstance(value, types.Integer | types.Float):
        return lambda name, argument, value: types.float64(value)
    return _refusing(NOT_A_NUMBER, 1.0)


@twin(arguments.choice)
def _choice(name: Kind, argument: Kind, value: Kind, choices: Kind) -> Body:
    def search(name: str, argument: str, value: Any, choices: tuple[str, ...]) -> int:
        for number in range(len(choices)):
            if _is_word(value, choices[number]):
                return number
        bad_value(name, NOT_A_CHOICE, argument, choices, value)
        return 0

    return search


def _is_word(value: Any, word: str) -> Any:
    """`value == word`, for a value of any type."""


@twin(_is_word)
def _is_word_twin(value: Kind, word: Kind) -> Body:
    if value == types.unicode_type:
        return lambda value, word: value == word
    if value == types.UniTuple(types.unicode_type, 1):  # a constant that decides a type
        return lambda value, word: value[0] == word
    return lambda value, word: False


@twin(arguments.per_axis)
def _per_axis(name: Kind, argument: Kind, value: Kind, rank: Kind, lead: Kind) -> Body:
    def refuse(name: str, argument: str, value: Any, rank: int, lead: int) -> Triple:
        bad_value(name, NOT_INTS, argument, rank, value)
        return lead, lead, lead

    def read(name: str, argument: str, value: Any, rank: int, lead: int) -> Triple:
        count = arguments.entry_count(value)
        if count != 1 and count != rank:
            bad_value(name, NOT_INTS, argument, rank, value)
        first, second, third = _entries(value)
        return _lifted(int64(first), int64(second), int64(third), count, rank, lead)

    return read if _holds(value, is_int) else refuse


def _size_or_kept(value: Any) -> Any:
    """An entry of `output_size`, and whether it is `None`."""


@twin(_size_or_kept)
def _size_or_kept_twin(value: Kind) -> Body:
    return (lambda value: (0, 1)) if value == types.none else lambda value: (int64(value), 0)


@twin(arguments.sizes_or)
def _sizes_or(name: Kind, value: Kind, rank: Kind, kept: Kind) -> Body:
    def read(name: str, value: Any, rank: int, kept: Triple) -> Triple:
        count = 1 if value is None else arguments.entry_count(value)
        if count != 1 and count != rank:
            bad_value(name, NOT_INTS, "output_size", rank, value)
        first, second, third = _entries(value)
        a, b, c = _size_or_kept(first), _size_or_kept(second), _size_or_kept(third)
        sizes = _lifted(a[0], b[0], c[0], count, rank, 1)
        keeps = _lifted(a[1], b[1], c[1], count, rank, 0)
        return (
            sizes[0] + keeps[0] * kept[0],
            sizes[1] + keeps[1] * kept[1],
            sizes[2] + keeps[2] * kept[2],
        )

    if _holds(value, lambda kind: is_int(kind) or kind == types.none):
        return read
    return lambda name, value, rank, kept: arguments.per_axis(name, "output_size", value, rank, 1)


@twin(arguments.int_tuple)
def _int_tuple(name: Kind, argument: Kind, value: Kind, like: Kind) -> Body:
    def read(name: str, argument: str, value: Any, like: Any) -> Any:
        for axis in range(len(like)):
            like = tuple_setitem(like, axis, int64(value[axis]))
        return like

    def refuse(name: str, argument: str, value: Any, like: Any) -> Any:
        bad_value(name, NOT_INTS, argument, len(like), value)
        return like

    return read if is_sequence(value) and _holds(value, is_int) else refuse


def _pair(value: Any) -> Any:
    """An entry of `padding`."""


@twin(_pair)
def _pair_twin(value: Kind) -> Body:
    if is_int(value):
        return lambda value: (int64(value), int64(value))
    return lambda value: (int64(value[0]), int64(value[1]))


def _is_padding_entry(kind: Kind) -> bool:
    return is_int(kind) or (
        isinstance(kind, types.BaseTuple) and len(kind) == 2 and _holds(kind, is_int)
    )


@twin(arguments.padding_pairs)
def _padding_pairs(name: Kind, value: Kind, rank: Kind) -> Body:
    def named(name: str, value: Any, rank: int) -> tuple[int, Triple, Triple]:
        for kind in range(len(PADDINGS)):
            if _is_word(value, PADDINGS[kind]):
                return kind, (0, 0, 0), (0, 0, 0)
        bad_value(name, NOT_PADDING, rank, value)
        return EXPLICIT, (0, 0, 0), (0, 0, 0)

    def explicit(name: str, value: Any, rank: int) -> tuple[int, Triple, Triple]:
        count = arguments.entry_count(value)
        if count != 1 and count != rank:
            bad_value(name, NOT_PADDING, rank, value)
        first, second, third = _entries(value)
        a, b, c = _pair(first), _pair(second), _pair(third)
        return (
            EXPLICIT,
            _lifted(a[0], b[0], c[0], count, rank, 0),
            _lifted(a[1], b[1], c[1], count, rank, 0),
        )

    return explicit if _holds(value, _is_padding_entry) else named


@twin(shapes.with_entry)
def _with_entry(shape: Kind, axis: Kind, size: Kind) -> Body:
    return lambda shape, axis, size: tuple_setitem(shape, axis, size)


@twin(shapes.flattened)
def _flattened(shape: Kind, axes: Kind, rows: Kind, columns: Kind) -> Body:
    lead = max(len(shape) - len(axes) - 1, 0)
    return lambda shape, axes, rows, columns: shape[:lead] + (rows, columns)  # noqa: RUF005


@twin(shapes.unflattened)
def _unflattened(shape: Kind, axes: Kind) -> Body:
    lead, ones = max(len(shape) - 2, 0), (1,) * (len(axes) + 1)
    return lambda shape, axes: shape[:lead] + ones
