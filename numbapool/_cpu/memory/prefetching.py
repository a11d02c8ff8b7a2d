"""Prefetch a strided matrix a few lines at a time, between stretches of arithmetic."""

from typing import NamedTuple

from ..._geometry.rounding import ceil_div
from ..._jit.compiler import inlined, routine
from ..simd.buffers import (
    ALIGNMENT,
    Buffer,
    address,
    as_bytes,
    length,
    memory_at,
    prefetch,
    section,
)


class Runs(NamedTuple):
    """Evenly spaced runs of bytes, and how far prefetching has come."""

    start: int  # the address of the present run
    done: int
    size: int
    pitch: int
    left: int  # runs, with the present one
    burst: int  # lines at a time


@routine
def runs_of(
    buffer: Buffer, at: int, sides: tuple[int, int], steps: tuple[int, int], bursts: int
) -> Runs:
    """A matrix, to be fetched in so many `bursts`. With none, or no step of 1, nothing is."""
    item, inner = length(as_bytes(buffer)) // length(buffer), 0 if steps[0] == 1 else 1
    size, count, pitch = sides[inner] * item, sides[1 - inner], steps[1 - inner] * item
    if size == pitch:
        size, count = size * count, 1
    size += ALIGNMENT - item  # a run may start anywhere in a line
    burst = (
        ceil_div(count * ceil_div(size, ALIGNMENT), bursts) if bursts and steps[inner] == 1 else 0
    )
    return Runs(address(buffer) + at * item, 0, size, pitch, count, burst)


@inlined
def fetch_lines(runs: Runs) -> Runs:
    """One burst."""
    start, done, left = runs.start, runs.done, runs.left
    for _ in range(runs.burst if left > 0 else 0):
        prefetch(memory_at(start, 0), done)
        done += ALIGNMENT
        if done >= runs.size:
            start, done, left = start + runs.pitch, 0, left - 1
    return Runs(start, done, runs.size, runs.pitch, left, runs.burst)


@inlined
def prefetch_run(array: Buffer, at: int, count: int) -> None:
    """All at once. The elements may be outside the array."""
    item = length(as_bytes(section(array, 0, 1)))
    for n in range(0, count * item + ALIGNMENT, ALIGNMENT):
        prefetch(array, at * item + n)
