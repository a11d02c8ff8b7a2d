"""Turn the accepted spellings of a window's arguments into ints, three axes at a time."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal, NoReturn, TypeAlias, get_args

import numpy as np

from .errors import bad_value

Triple: TypeAlias = tuple[int, int, int]
Shape: TypeAlias = tuple[int, ...]
Int: TypeAlias = int | np.integer[Any]
Ints: TypeAlias = Int | Sequence[Int]
Sizes: TypeAlias = Int | Sequence[Int | None] | None
NamedPadding: TypeAlias = Literal["valid", "same", "same_lower", "full"]
Padding: TypeAlias = Int | NamedPadding | Sequence[Int | Sequence[Int]]
Repeating: TypeAlias = Literal["reflect", "replicate", "circular", "symmetric"]
PaddingMode: TypeAlias = (
    Literal["zeros", Repeating] | Sequence[Literal["zeros", Repeating] | None] | None
)
PoolingMode: TypeAlias = Repeating | Sequence[Repeating | None] | None
Places: TypeAlias = Int | str | Sequence[Int] | Sequence[str] | None
Number: TypeAlias = float | np.integer[Any] | np.floating[Any]
Numbers: TypeAlias = Number | Sequence[Number]
Bounds: TypeAlias = tuple[Number | None, Number | None] | None
Resampling: TypeAlias = Literal[
    "nearest", "nearest-exact", "linear", "bilinear", "trilinear", "cubic", "bicubic", "area",
    "area-exact",
]  # fmt: skip
Algorithm: TypeAlias = Literal["auto", "direct", "fast", "tf32"]
Duplicates: TypeAlias = Literal["last", "sum"]

LIMIT = 2**31


def is_int(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def is_shape(value: object) -> bool:
    """Under `torch.compile` a size may be symbolic."""
    return isinstance(value, tuple) and all(
        is_int(n) or type(n).__name__ == "SymInt" for n in value
    )


def entries_of(value: Any) -> list[Any]:
    """A sequence's entries; anything else is one entry."""
    return list(value) if isinstance(value, tuple | list) else [value]


def _lift(entries: list[Any], rank: int, lead: Any) -> Any:
    return (lead,) * (3 - rank) + tuple(entries * (rank // len(entries)))


def entry_count(value: Any) -> int:
    """How many entries a per-axis argument was given with: 0 for `None`."""
    return 0 if value is None else len(entries_of(value))


def integer(name: str, argument: str, value: Any) -> int:
    if not is_int(value):
        bad_value(name, "{} must be an int, got {!r}", argument, value)
    return int(value)


def number(name: str, argument: str, value: Any) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        bad_value(name, "{} must be a number, got {!r}", argument, value)
    return float(value)


def clip_bounds(name: str, clip: Any) -> tuple[float, float]:
    clip = (None, None) if clip is None else clip
    if entry_count(clip) != 2 or not all(b is None or isinstance(b, Real) for b in clip):
        bad_value(name, "clip must be (low, high), each a number or None, got {!r}", clip)
    low, high = (
        float(e if b is None else b) for b, e in zip(clip, (-math.inf, math.inf), strict=True)
    )
    if not low <= high:
        bad_value(name, "clip must have low <= high, and no NaN, got {!r}", clip)
    return low, high


def choice(name: str, argument: str, value: Any, literal: Any) -> str:
    choices = get_args(literal)
    if not isinstance(value, str) or value not in choices:
        bad_value(name, "{} must be one of {}, got {!r}", argument, choices, value)
    return value


def _ints(rank: int) -> str:
    return "one int" if rank == 1 else f"1 or {rank} ints"


def _refuse_ints(name: str, argument: str, rank: int, value: Any) -> NoReturn:
    bad_value(
        name, "{} must be an int, or a sequence of {}, got {!r}", argument, _ints(rank), value
    )


def per_axis(name: str, argument: str, value: Any, rank: int, lead: int) -> Triple:
    """One int an axis, with `lead` for the unit axes in front."""
    entries = entries_of(value)
    if len(entries) not in (1, rank) or not all(map(is_int, entries)):
        _refuse_ints(name, argument, rank, value)
    return _lift([int(entry) for entry in entries], rank, lead)


def sizes_or(name: str, value: Any, rank: int, kept: Triple) -> Triple:
    """An `output_size` in which `None` stands for that axis of `kept`."""
    entries = entries_of(value)
    if len(entries) not in (1, rank) or not all(e is None or is_int(e) for e in entries):
        _refuse_ints(name, "output_size", rank, value)
    depth, height, width = (
        old if new is None else int(new)
        for old, new in zip(kept, _lift(entries, rank, 1), strict=True)
    )
    return depth, height, width


def int_tuple(name: str, argument: str, value: Any, like: Shape) -> Shape:
    """`value`, which has as many entries as `like`, as a shape."""
    entries = entries_of(value)
    if not all(map(is_int, entries)):
        _refuse_ints(name, argument, len(like), value)
    return tuple(map(int, entries))


def padding_pairs(name: str, value: Any, rank: int) -> tuple[str | None, Triple, Triple]:
    """The name of a padding that is not yet known, then the amounts on each side of the axes."""
    if isinstance(value, str) and value in get_args(NamedPadding):
        return None if value == "valid" else value, (0, 0, 0), (0, 0, 0)
    pairs = [[entry] * 2 if is_int(entry) else entries_of(entry) for entry in entries_of(value)]
    if len(pairs) not in (1, rank) or not all(len(p) == 2 and all(map(is_int, p)) for p in pairs):
        rule = (
            "padding must be 'valid', 'same', 'same_lower', 'full', an int, or a sequence of {} "
            "or (before, after) pairs, got {!r}"
        )
        if len(pairs) == 2 and all(map(is_int, entries_of(value))):
            rule += f". For one pair, write {[tuple(map(int, value))]}"
        bad_value(name, rule, _ints(rank), value)
    before, after = (_lift([int(pair[side]) for pair in pairs], rank, 0) for side in (0, 1))
    return None, before, after


def bounded(name: str, argument: str, values: Triple, rank: int, least: int) -> Triple:
    for value in values:
        if value < least:
            rule = "{} must be at least {} on every axis, got {}"
            bad_value(name, rule, argument, least, values[-rank:])
        if value >= LIMIT:
            rule = "{} must be below 2**31 on every axis, got {}"
            bad_value(name, rule, argument, values[-rank:])
    return values


def positive(name: str, argument: str, value: Any, rank: int) -> Triple:
    return bounded(name, argument, per_axis(name, argument, value, rank, 1), rank, 1)
