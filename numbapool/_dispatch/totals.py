"""A result that pieces add their parts to."""

import collections
import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from .._geometry.dtypes import FLOAT32

Runs: TypeAlias = list[list[range]]
"""For each axis of an array, the runs of it that a piece has, in the piece's order."""

Finish: TypeAlias = Callable[[Any, tuple[Any, ...]], None]
"""Changes some sums in place into results, given where they are in the whole."""


def slices_of(runs: Any) -> tuple[Any, ...]:
    return ..., *(slice(run.start, run.stop) for run in runs)


def _boxes(runs: Runs, part: Any) -> Iterator[tuple[tuple[range, ...], Any]]:
    """Each box of the whole array that a piece has, and that box of the piece's `part`."""
    ends = ([*itertools.accumulate(map(len, own), initial=0)] for own in runs)
    sources = itertools.product(*([*map(range, own, own[1:])] for own in ends))
    for target, source in zip(itertools.product(*runs), sources, strict=True):
        yield target, part[slices_of(source)]


class Total:
    def __init__(self, result: Any, finish: Finish) -> None:
        self.result, self.finish = result, finish
        result[...] = 0

    def add(self, runs: Runs, part: Any) -> None:
        for box, values in _boxes(runs, part):
            self.result[slices_of(box)] += values

    def close(self) -> None:
        self.finish(self.result, (...,))


def _by_count(runs: list[range], size: int) -> Iterator[tuple[range, int]]:
    """An axis in stretches, each with the number of `runs` that cover it."""
    changes = collections.Counter({0: 0, size: 0})
    for run in runs:
        changes.update({run.start: 1})
        changes.subtract({run.stop: 1})
    edges = sorted(changes)
    counts = itertools.accumulate(changes[edge] for edge in edges)
    return zip(map(range, edges, edges[1:]), counts, strict=False)


class RoundedOnce:
    """A `Total` of halves, from parts in float32.

    A float32 copy would be twice the result's size. So it holds only the *seams*: the slabs that
    several pieces reach, or none. Every other cell is final as soon as its one piece is.
    """

    def __init__(self, result: Any, finish: Finish, sides: dict[int, list[range]]) -> None:
        """`sides` has all pieces' runs along each axis on which they may overlap."""
        self.result, self.finish, whole = result, finish, [*map(range, result.shape)]
        boxes = [
            (*whole[:axis], stretch, *whole[axis + 1 :])
            for axis, runs in sides.items()
            for stretch, count in _by_count(runs, result.shape[axis])
            if count != 1
        ]
        self.seams = [(box, np.zeros([*map(len, box)], FLOAT32)) for box in boxes]

    def _store(self, box: tuple[range, ...], sums: Any) -> None:
        self.finish(sums, slices_of(box))
        self.result[slices_of(box)] = sums

    def add(self, runs: Runs, part: Any) -> None:
        for box, values in _boxes(runs, part):
            for seam, sums in self.seams:
                both = [
                    range(max(a.start, b.start), min(a.stop, b.stop))
                    for a, b in zip(box, seam, strict=True)
                ]
                if all(both):
                    sums[_within(both, seam)] += values[_within(both, box)]
            self._store(box, values)

    def close(self) -> None:
        for box, sums in self.seams:
            self._store(box, sums)


def _within(inner: list[range], outer: tuple[range, ...]) -> tuple[Any, ...]:
    pairs = zip(inner, outer, strict=True)
    return slices_of(range(a.start - b.start, a.stop - b.start) for a, b in pairs)
